import math
from collections import Counter
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import TEXT, quick, read, write
from hypothesis import given
from hypothesis import strategies as st

import w2v_hs
from w2v_hs.model.spelling import Rules, Spelling
from w2v_hs.storage.lists import read_phrases

WORDS = st.sampled_from("abc")


def prose():
    generator = np.random.default_rng(0)
    pieces = ["New York", "New York City", "such as", "it is", "as", "as", "is", "is", "it", "such", "new"]
    pieces += [f"w{i}" for i in range(60)]
    return "".join(" ".join(generator.choice(pieces, 12)) + ".\n" for _ in range(1500))


@given(
    st.lists(st.lists(WORDS, max_size=12), min_size=1, max_size=4),
    st.lists(st.lists(WORDS, min_size=2, max_size=4).map(tuple), min_size=1, unique=True),
    st.integers(1, 30),
)
def test_longest_phrase_wins_from_the_left(lines, phrases, block):
    def joined(line):
        while line:
            size = max((len(phrase) for phrase in phrases if tuple(line[: len(phrase)]) == phrase), default=1)
            yield "_".join(line[:size])
            line = line[size:]

    path = write("a.txt", "".join(" ".join(line) + "\n" for line in lines))
    assert read(path, Rules(Spelling(), phrases), block) == [list(joined(line)) for line in lines]


def test_scores_match_the_formula_across_batches():
    lines = [line.split() for line in TEXT.splitlines()]
    words, pairs = Counter(TEXT.split()), Counter(pair for line in lines for pair in pairwise(line))
    total, links = words.total(), {"the", "of", "in"}
    longer = (
        tuple(line[at : at + size]) for line in lines for size in (3, 4) for at in range(len(line) - size + 1)
    )
    pairs.update(own for own in longer if {*own[1:-1]} <= links and not {own[0], own[-1]} & links)
    expected = {
        own: math.log(n * total / words[own[0]] / words[own[-1]]) / math.log(total / n)
        for own, n in pairs.items()
        if n >= 2
    }
    with (
        mock.patch("w2v_hs.text.phrases._BATCH_PAIRS", 300),
        mock.patch("w2v_hs.text.spool._BLOCK_IDS", 100),
    ):
        found = w2v_hs.phrases(lines, min_count=2, threshold=-1, connectors=links)
    assert {phrase.words: phrase.score for phrase in found} == pytest.approx(expected)
    assert all(phrase.occurrences == pairs[phrase.words] for phrase in found)


def test_phrases_from_prose_to_query(cli):
    options = write("prose.txt", prose()), "--tokenizer=words", "--lowercase"
    cli("phrases", *options, "--passes=2", "--threshold=0.3", "-o", "phrases.tsv")
    listed = [" ".join(phrase) for phrase in read_phrases(Path("phrases.tsv"), Spelling())]
    assert listed.index("new york") < min(listed.index("such as"), listed.index("it is"))
    assert "new york city" in listed
    cli("train", *options, "--phrases=phrases.tsv", "--epochs=1")
    model = w2v_hs.load("prose.w2v")
    assert np.array_equal(model["New York"], model.vectors[model.words.index("new_york")])
    assert next(model.score([["New", "York", "w1"]])).predictions == 2
    assert len(cli("neighbours", "prose.w2v", "New York").rows) == 10


@pytest.mark.parametrize(
    "content",
    [
        "new york\t12\t0.8\n1,000 years\t7\t1\nboeing 747 400\n",
        '\ufeffphrase,count,score\r\nnew york,12,0.8\r\n"1,000 years",7,1\r\n,,\r\nboeing 747 400,,\r\n',
        "new york;12;0,8\n1,000 years;7;1\nboeing 747 400;;",
        "New York\n\n1,000 years \nboeing 747 400\nnew york",
    ],
)
def test_edited_phrase_files(content):
    expected = [("new", "york"), ("1,000", "years"), ("boeing", "747", "400")]
    assert read_phrases(write("p.txt", content), Spelling(lowercase=True)) == expected


def test_a_phrase_of_one_word_is_refused():
    with pytest.raises(w2v_hs.DataError, match="line 2"):
        quick(write("a.txt", TEXT), phrases=write("p.txt", "new york\nlos_angeles\n"))


def test_rare_tokens_stay_out_of_the_model_file():
    path = write("a.txt", TEXT + "mail someone@example.org now\n")
    quick(path, min_count=2, phrases=["mail someone@example.org", "the mayor"], output="a.w2v")
    assert b"example.org" not in Path("a.w2v").read_bytes()
    assert "the mayor" in w2v_hs.load("a.w2v")


def test_our_own_files_stay_utf8_beside_a_corpus_that_is_not():
    corpus = write("a.txt", ("café crème et thé vert\n" * 9).encode("cp1252"))
    options = {"encoding": "cp1252"}
    w2v_hs.vocab(corpus, output="v.txt", phrases=write("p.txt", "café crème"), **options)
    assert "café_crème" in quick(corpus, vocab="v.txt", phrases="p.txt", sample=0, **options)
    with pytest.raises(w2v_hs.DataError, match=r"line 1, column 4: not utf-8 text\. Save it as UTF-8"):
        quick(corpus, phrases=write("p.txt", "café crème".encode("cp1252")), **options)


def test_connectors_may_stand_inside_a_phrase():
    lines = ["gulf of mexico", "lord of the rings", "war of of of roses", "x of", "y z"] * 10
    sentences = [[f"a{n}", *line.split(), f"b{n}"] for n, line in enumerate(lines)] + [
        ["of", f"c{n}", "the"] for n in range(900)
    ]
    found = {" ".join(phrase.words): phrase.occurrences for phrase in w2v_hs.phrases(sentences)}
    assert found == {"gulf of mexico": 10, "lord of the rings": 10, "y z": 10}
    assert [phrase.words for phrase in w2v_hs.phrases(sentences, connectors="")] == [("y", "z")]
