"""Analogy sets and word-pair sets."""

import numpy as np
import pytest
from helpers import QUESTIONS, SAMPLE, quick, write

import w2v_hs


@pytest.mark.parametrize("restrict", [300, 300_000])
def test_evaluation_agrees_with_gensim(restrict):
    keyed = pytest.importorskip("gensim.models").KeyedVectors
    datapath = pytest.importorskip("gensim.test.utils").datapath
    mixed_case = SAMPLE.read_text().replace("e king", "e King").replace("queen ", "QUEEN ", 60)
    model = quick(
        [write("a.txt", mixed_case), datapath("lee_background.cor")], dim=16, epochs=2, output="a.bin"
    )
    theirs = keyed.load_word2vec_format("a.bin", binary=True)
    for questions in (
        write("q.txt", QUESTIONS.read_text().partition("\n")[2]),
        datapath("questions-words.txt"),
    ):
        ours = {row.section: row for row in model.evaluate(questions, restrict=restrict)}
        for section in theirs.evaluate_word_analogies(str(questions), restrict_vocab=restrict)[1]:
            row, right = ours[section["section"].replace("Total accuracy", "total")], len(section["correct"])
            assert (round((row.value or 0) * row.answered), row.answered) == (
                right,
                right + len(section["incorrect"]),
            )
    for name in ("wordsim353.tsv", "simlex999.txt") if restrict > 300 else ():
        pearson, spearman, unknown = theirs.evaluate_word_pairs(datapath(name))
        rows = model.evaluate(datapath(name))
        assert [row.value for row in rows] == pytest.approx([spearman[0], pearson[0]], abs=1e-4)
        assert rows[0].answered / rows[0].total == pytest.approx(1 - unknown / 100)


PAIRS = [
    ("king", "crown", "9.5"),
    ("King", "paris", "1"),
    ("dog", "bone", "8.25"),
    ("dog", "zzz", "3"),
    ("cat", "seine", "1"),
]


@pytest.mark.parametrize(
    "head, layout",
    [
        ("", "{} {} {}\n"),
        ("# a comment\nWord 1 Word 2 Human (mean)\n", "{}  {}  {}\n"),
        ("\ufeffWord 1,Word 2,Human (mean)\r\n", '"{}","{}",{},\r\n'),
        ("Ratings for 2024;;\n\nfirst;second;score\n", "{};{};{comma}\n"),
        ("word1\tword2\tPOS\tSimLex\tconc\n", "{}\t{}\tN\t{}\t4.4\n"),
        ("id,a,b,score\n", "{number}, {}, {}, {}\n"),
    ],
)
def test_pair_files_as_people_save_them(model, head, layout):
    lines = [layout.format(*pair, comma=pair[2].replace(".", ","), number=n) for n, pair in enumerate(PAIRS)]
    spearman, pearson = model.evaluate(write("pairs", head + "".join(lines)))
    known = [pair for pair in PAIRS if pair[1] != "zzz"]
    cosines = [model.similarity(a.lower(), b) for a, b, _ in known]
    assert pearson.value == pytest.approx(
        np.corrcoef(cosines, [float(pair[2]) for pair in known])[0, 1], abs=1e-6
    )
    assert (spearman.metric, spearman.answered, spearman.total) == ("spearman", 4, 5)


@pytest.mark.parametrize(
    "content",
    [
        "a b 1\nc d 2\ne f\ng h 3\n",
        ": s\na b c d\na b c\n",
        "a b 1\nc d 2\ne f n/a\n",
        "\n# no header\na b NaN\nc d 2\ne f 3\n",
        "\nx,y,score\na,b,\nc,d,1\ne,f,2\n",
    ],
)
def test_bad_evaluation_rows_are_refused_by_line(model, content):
    with pytest.raises(w2v_hs.DataError, match="line 3"):
        model.evaluate(write("bad.txt", content))


def test_nothing_answerable_is_no_score(model):
    results = model.evaluate(write("q", "x y z w\n"), write("p", "x y 1\nz w 2\n"))
    assert [(row.value, row.answered) for row in results] == [(None, 0)] * 3
