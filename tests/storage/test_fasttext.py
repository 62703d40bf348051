"""fastText's model file, against gensim's reader and on gensim's sample files."""

import gzip
import struct

import numpy as np
import pytest
from helpers import write

import w2v_hs
from w2v_hs.matrices import unit

UNKNOWN = ["kingly", "mayoress", "guitarist"]


@pytest.mark.parametrize("name", ["lee_fasttext_new.bin", "crime-and-punishment.bin", "toy-model.bin"])
def test_known_and_unknown_words_agree_with_gensim(name, gensim, datapath):
    known = gensim("k = load_facebook_vectors(datapath(name)); k.index_to_key", name=name)
    ours = w2v_hs.load(write("a.bin.gz", gzip.compress(datapath(name).read_bytes())))
    ours.save("a.w2v"), ours.save("again.bin", format="fasttext")
    words = [*(word for word in known if word != "</s>"), "zzkingly", "непонятно"]
    for model in ours, w2v_hs.load("a.w2v"), w2v_hs.load("again.bin"):
        np.testing.assert_allclose(
            [model[word] for word in words], gensim("k[words]", words=words), atol=1e-5
        )


@pytest.mark.parametrize("subwords", [False, True])
def test_gensim_reads_ours(model, subwords, gensim):
    ours = model.with_subwords() if subwords else model
    ours.save("a.bin", format="fasttext")
    theirs = gensim("k = load_facebook_vectors('a.bin'); k[words]", words=ours.words)
    np.testing.assert_allclose(theirs, ours.vectors, atol=1e-5)
    for word in UNKNOWN * subwords:
        assert np.prod(unit(np.array([gensim("k[word]", word=word), ours[word]])), axis=0).sum() > 0.95


def patched(content, at, number):
    return content[:at] + struct.pack("<i", number) + content[at + 4 :]


@pytest.mark.parametrize(
    "content, message",
    [
        (lambda toy: patched(toy, 36, 3), "damaged"),
        (lambda toy: patched(toy, 4, 13), "version 13"),
        (lambda toy: patched(toy, 40, 2**31 - 1), "damaged"),
        (lambda toy: patched(toy, 40, 99), "damaged"),
        (lambda toy: patched(toy, 48, 10**9), "damaged"),
        (lambda toy: patched(toy, 4, 12)[:52] + bytes(8) + toy[52:], "floret"),
        (lambda toy: patched(toy, 4, 12)[:1200], "cut short"),
    ],
    ids=range(7),
)
def test_other_kinds_and_false_sizes_are_refused(content, message, datapath):
    with pytest.raises(w2v_hs.DataError, match=message):
        w2v_hs.load(write("a.bin", content(datapath("toy-model.bin").read_bytes())))


def test_the_oldest_layout_is_refused(datapath):
    with pytest.raises(w2v_hs.DataError, match="layout from before"):
        w2v_hs.load(datapath("lee_fasttext.bin"))


def test_a_model_with_an_empty_word_loads_without_it(gensim, datapath):
    model = w2v_hs.load(path := datapath("toy-model-pretrained.bin"))
    known = gensim("k = load_facebook_vectors(path); k.index_to_key", path=str(path))
    assert model.words == [word for word in known if word]
    np.testing.assert_allclose(model.vectors, gensim("k[words]", words=model.words), atol=1e-5)
