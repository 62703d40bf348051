"""Analogy sets and word-pair sets."""

import zipfile

import numpy as np
import pytest
from helpers import QUESTIONS, SAMPLE, quick, vectors_only, write

import w2v_hs


@pytest.mark.parametrize("restrict", [300, 300_000])
def test_evaluation_agrees_with_gensim(restrict, gensim, datapath):
    corpus = [SAMPLE, datapath("lee_background.cor")]
    model = quick(corpus, lowercase=True, dim=16, epochs=2, output="a.bin")
    gensim("k = KeyedVectors.load_word2vec_format('a.bin', binary=True); None")
    for questions in (
        write("q.txt", QUESTIONS.read_text().partition("\n")[2]),
        datapath("questions-words.txt"),
    ):
        ours = {row.section: row for row in model.evaluate(questions, restrict=restrict)}
        for section in gensim(f"k.evaluate_word_analogies({str(questions)!r}, restrict_vocab={restrict})[1]"):
            row, right = ours[section["section"].replace("Total accuracy", "total")], len(section["correct"])
            assert (round((row.value or 0) * row.answered), row.answered) == (
                right,
                right + len(section["incorrect"]),
            )
    for name in ("wordsim353.tsv", "simlex999.txt") if restrict > 300 else ():
        pearson, spearman, unknown = gensim("k.evaluate_word_pairs(datapath(name))", name=name)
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


@pytest.mark.parametrize("content", ["x y z w\n", "x y 1\nz w 2\n"])
def test_nothing_answerable_is_an_error_that_shows_what_was_read(model, content):
    with pytest.raises(w2v_hs.DataError, match=r"\['x', 'y'.*--columns"):
        model.evaluate(write("a.txt", content))


def line_of(*words):
    """Vectors that turn ever further from the first."""
    angles = np.linspace(0, 1.5, len(words))
    return vectors_only(words, np.stack([np.cos(angles), np.sin(angles)], axis=1))


def test_the_exact_spelling_wins():
    model = line_of("Polish", "Czech", "Busse", "wax", "Buße", "polish")
    pairs = "polish Buße 9\npolish wax 5\npolish busse 3\npolish CZECH 1\n"
    assert model.evaluate(write("a.txt", pairs))[0].value == pytest.approx(1)


@pytest.mark.parametrize(
    "header, row, columns",
    [
        ("ID,Word 1,Word 2,PoS,Annotator 1,Annotator 2", "{n},{a},{b},noun,{wrong},{twice}", None),
        ("word1,word2,Rater A,Rater B,Average Score", "{a},{b},{wrong},{wrong},{rating}", None),
        ("Word 1,Word 2,Human (mean),1,2", "{a},{b},{rating},{wrong},{wrong}", None),
        (",similarity,word1,word2", "{n},{rating},{a},{b}", None),
        (",a,b,score", "{n},1{a_id},1{b_id},{rating}", None),
        ("x;y;z;w", "{a};{wrong};{b};{rating}", "x,z,w"),
        ("", "1{a_id} 1{b_id} {rating}", None),
        ("", "{a}\t{b}\t{rating}\t{wrong}{ragged}", None),
        ("", "{n}\t{a}\tn\t{b}\tn\t{rating}", "2,4,6"),
    ],
)
def test_the_right_columns_are_scored(header, row, columns):
    words = list("pqrs") if "{a}" in row else ["10", "11", "12", "13"]
    cells = (
        {
            "n": n,
            "b": words[n + 1],
            "b_id": n + 1,
            "rating": 9 - n,
            "wrong": n,
            "twice": 9 - 2 * n,
            "ragged": "\t1" * n,
        }
        for n in range(3)
    )
    lines = [
        header,
        *(row.format(a=words[0], a_id=0, **own) for own in cells),
        "3,,," * header.startswith(","),
    ]
    spearman, _ = line_of(*words).evaluate(write("a.txt", "\n".join(lines)), columns=columns)
    assert spearman[2:] == ("spearman", pytest.approx(1), 3, 3)


@pytest.mark.parametrize(
    "content",
    [
        "10 11 12 13\n",
        "1 p n q n 9\n2 p n r n 5\n",
        "p q 1 9\np r 2 5\n",
        "word1,word2,x,y\np,q,1,9\np,r,2,5\n",
    ],
)
def test_a_layout_with_two_readings_is_refused(content):
    with pytest.raises(w2v_hs.DataError, match=r"Cannot tell.*--columns"):
        line_of("p", "q", "r", "10", "11", "12", "13").evaluate(write("a.txt", content))


def test_analogies_from_pandas_in_a_zip_or_of_ids(model):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("README.txt", "One question, about a king.\n")
        archive.writestr("a.csv", ",type,word1,word2,word3,target\n0,royal,man,king,woman,queen\n")
    assert [row[1:] for row in model.evaluate("a.zip")] == [
        (name, "accuracy", 1, 1, 1) for name in ("royal", "total")
    ]
    assert line_of(*"1234").evaluate(write("a.txt", "1 2 3 4\n"), columns=[1, 2, 3, 4])[0].value == 1
