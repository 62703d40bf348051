"""fastText's model file, against gensim's reader and on gensim's sample files."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from helpers import write

import w2v_hs
from w2v_hs.matrices import unit

gensim = pytest.importorskip("gensim.models.fasttext")
datapath = pytest.importorskip("gensim.test.utils").datapath
UNKNOWN = ["kingly", "mayoress", "guitarist"]


@pytest.mark.parametrize("name", ["lee_fasttext_new.bin", "crime-and-punishment.bin", "toy-model.bin"])
def test_known_and_unknown_words_agree_with_gensim(name):
    theirs = gensim.load_facebook_vectors(datapath(name))
    ours = w2v_hs.load(write("a.bin.gz", gzip.compress(Path(datapath(name)).read_bytes())))
    ours.save("a.w2v"), ours.save("again.bin", format="fasttext")
    words = [*(word for word in theirs.index_to_key if word != "</s>"), "zzkingly", "непонятно"]
    for model in ours, w2v_hs.load("a.w2v"), w2v_hs.load("again.bin"):
        np.testing.assert_allclose([model[word] for word in words], theirs[words], atol=1e-5)


@pytest.mark.parametrize("subwords", [False, True])
def test_gensim_reads_ours(model, subwords):
    ours = model.with_subwords() if subwords else model
    ours.save("a.bin", format="fasttext")
    theirs = gensim.load_facebook_vectors("a.bin")
    np.testing.assert_allclose(theirs[ours.words], ours.vectors, atol=1e-5)
    for word in UNKNOWN * subwords:
        assert np.prod(unit(np.array([theirs[word], ours[word]])), axis=0).sum() > 0.95


def patched(at, number):
    content = Path(datapath("toy-model.bin")).read_bytes()
    return content[:at] + struct.pack("<i", number) + content[at + 4 :]


@pytest.mark.parametrize(
    "content, message",
    [
        (lambda: Path(datapath("lee_fasttext.bin")).read_bytes(), "layout from before"),
        (lambda: patched(36, 3), "supervised"),
        (lambda: patched(4, 13), "version 13"),
        (lambda: patched(40, 2**31 - 1), "more than the file"),
        (lambda: patched(40, 99), "damaged"),
        (lambda: patched(48, 10**9), "damaged"),
        (lambda: patched(4, 12)[:52] + bytes(8) + patched(4, 12)[52:], "floret"),
        (lambda: patched(4, 12)[:1200], "cut short"),
    ],
    ids=range(8),
)
def test_other_kinds_and_false_sizes_are_refused(content, message):
    with pytest.raises(w2v_hs.DataError, match=message):
        w2v_hs.load(write("a.bin", content()))


def test_a_model_with_an_empty_word_loads_without_it():
    path = pytest.importorskip("gensim.test.utils").datapath("toy-model-pretrained.bin")
    theirs = pytest.importorskip("gensim.models.fasttext").load_facebook_vectors(path)
    model = w2v_hs.load(path)
    assert model.words == [word for word in theirs.index_to_key if word]
    np.testing.assert_allclose(model.vectors, theirs[model.words], atol=1e-5)
