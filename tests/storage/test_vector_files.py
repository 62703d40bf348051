"""Vector files, ours and other tools'."""

import contextlib
import gzip
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import quick, random_model, same_vectors, vectors_only, write
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import w2v_hs
from w2v_hs import DataError, SettingsError

WORDS = st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0 \t\r\n\ufeff"), min_size=1, max_size=6
)
FLOATS = st.floats(width=32, allow_nan=False, allow_infinity=False)


def binary(rows, end=b"\n", claimed=None):
    body = b"".join(word + b" " + struct.pack("<2f", *values) + end for word, values in rows)
    return b"%d 2\n" % (claimed or len(rows)) + body


@given(st.lists(WORDS, min_size=1, max_size=5, unique=True), st.integers(2, 9), st.data())
def test_every_export_round_trips(words, dim, data):
    model = vectors_only(words, data.draw(arrays(np.float32, (len(words), dim), elements=FLOATS)))
    for name, format in ("a.txt", None), ("a.bin", None), ("a.vec.gz", None), ("a.glove", "glove"):
        model.save(name, format=format)
        assert same_vectors(w2v_hs.load(name), model)
    model.save("a.npy")
    model.save("a.tsv", format="projector")
    assert np.array_equal(np.load("a.npy"), model.vectors)
    assert np.array_equal(np.loadtxt("a.tsv", np.float32, delimiter="\t", ndmin=2), model.vectors)
    assert Path("a.words.txt").read_bytes() == "\n".join([*words, ""]).encode()


def test_text_holds_any_float32_exactly_and_briefly():
    bits = np.random.default_rng(0).integers(2**32, size=400_000, dtype=np.uint32)
    values = np.append(bits.view(np.float32), np.float32([0, -0.0, 1e-45, *(10.0 ** np.arange(-44, 39))]))
    values = values[np.isfinite(values)][-380_000:].reshape(-1, 100)
    vectors_only(map(str, range(len(values))), values).save("a.txt")
    assert np.loadtxt("a.txt", np.float32, skiprows=1)[:, 1:].tobytes() == values.tobytes()
    assert w2v_hs.load("a.txt").vectors.tobytes() == values.tobytes()
    vectors_only("a", [[0.418, -1, 100, 0.00012, 1e-9, 0]]).save("b.txt")
    assert Path("b.txt").read_text() == "1 6\na 0.418 -1 100 0.00012 1e-09 0\n"


ROWS = [(b"caf\xc3\xa9", (1.5, -2)), (b"1984", (0.25, 1e-3))]


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.bin", binary(ROWS)),
        ("no-newlines.bin", binary(ROWS, b"")),
        ("crlf.bin", binary(ROWS, b"\r\n").replace(b"2 2\n", b"2 2\r\n")),
        ("aligned.txt", "café   1.5  -2\n1984  0.25  0.001\n"),
        ("misnamed.txt", binary(ROWS)),
        ("a.bin.gz", gzip.compress(binary(ROWS), mtime=0)),
        ("spaces.bin", "2 2\ncafé 1.500000 -2.000000 \n1984 .25 1E-3 \n\n"),
        ("windows.txt", "\ufeff2 2\r\ncafé +1.5 -2\r\n\r\n1984 0.25 0.001"),
        ("mac.txt", "2 2\rcafé 1.5 -2\r1984 0.25 0.001\r"),
        ("glove.txt", "café\t1.5\t-2\n1984 0.2500000000000000000000001 1.0e-003\n"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_foreign_files_load(name, content):
    assert same_vectors(
        w2v_hs.load(write(name, content)), vectors_only(["café", "1984"], [row for _, row in ROWS])
    )


def test_foreign_words_with_spaces():
    model = w2v_hs.load(write("glove.txt", "7 1 2\n. . . 3 4\n1\u00a01/2 5 6\n"))
    assert same_vectors(model, vectors_only(["7", ". . .", "1\u00a01/2"], [[1, 2], [3, 4], [5, 6]]))
    with pytest.raises(DataError, match=r"cannot hold the word '\. \. \.'"):
        model.save("a.bin")
    model.save("a.bin", replace_spaces=True)
    assert w2v_hs.load("a.bin").words == ["7", "._._.", "1\u00a01/2"]


@pytest.mark.parametrize(
    "content, words",
    [
        ("1 2\na 1 2\n<unk> 3 4\n", ["a", "<unk>"]),
        ("E/Route 66\t1 2\nb\t3 4\n", ["E/Route 66", "b"]),
        ("2 2\n  1 2\nb 3 4\n", [" ", "b"]),
    ],
)
def test_odd_words_in_text_files(content, words):
    assert same_vectors(w2v_hs.load(write("a.txt", content)), vectors_only(words, [[1, 2], [3, 4]]))


def test_the_one_member_of_a_zip_that_fits_is_read():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("README", "These are vectors.\n")
        archive.writestr("a.txt", "a 1 2\n")
    assert w2v_hs.load("a.zip").words == ["a"]
    with zipfile.ZipFile("a.zip", "a") as archive:
        archive.writestr("b.txt", "b 1 2\n")
    with pytest.raises(DataError, match=r"README, a\.txt, b\.txt"):
        w2v_hs.load("a.zip")


@settings(max_examples=400)
@given(
    st.lists(st.text("ab1. \t\n\r\u00a0é中", max_size=9) | WORDS, min_size=1, max_size=5, unique=True),
    st.integers(1, 6),
    st.integers(0, 999),
    st.booleans(),
)
def test_whatever_gensim_writes_loads_exactly_or_is_refused(gensim, words, dim, seed, is_binary):
    matrix = np.random.default_rng(seed).normal(size=(len(words), dim)).round(1 + seed % 8)
    gensim(f"k = KeyedVectors({dim}); k.add_vectors(words, rows)", words=words, rows=matrix.tolist())
    gensim(f"k.save_word2vec_format('theirs', binary={is_binary})")
    with contextlib.suppress(DataError):
        assert same_vectors(w2v_hs.load("theirs"), vectors_only(words, matrix))


@pytest.mark.parametrize("dim", [16, 100])
def test_a_large_binary_without_newlines_is_not_taken_for_one_with_spaces(dim):
    matrix = np.random.default_rng(0).normal(0, 0.2, (20_000, dim)).astype(np.float32)
    body = b"".join(b"%d %b" % (n, row.tobytes()) for n, row in enumerate(matrix))
    assert np.array_equal(w2v_hs.load(write("a.bin", b"20000 %d\n%b" % (dim, body))).vectors, matrix)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1251"])
def test_foreign_encodings_are_refused_until_named(encoding):
    path = write("a.txt", "3 1\nдом 1\nкот 2\nон 3\n".encode(encoding))
    with pytest.raises(DataError, match="--encoding"):
        w2v_hs.load(path)
    assert w2v_hs.load(path, encoding=encoding).words == ["дом", "кот", "он"]


def test_cut_and_repeated_words_load_with_a_note(caplog):
    model = w2v_hs.load(write("a.bin", binary([(b"a", (1, 2)), (b"b\xe4\xb8", (3, 4)), (b"a", (5, 6))])))
    assert same_vectors(model, vectors_only(["a", "b\ufffd"], [[1, 2], [3, 4]]))
    assert "1 word(s) were cut" in caplog.text
    assert "1 row(s) repeat" in caplog.text


@pytest.mark.parametrize(
    "content, message",
    [
        ("3 2\na 1.0 2.0\nb 3 4\n", "says 3 rows; found 2"),
        ("1 2\na 1 2\nb 3 4\n", "says 1 rows; found 2"),
        ("2 2\na 1 2\nb 3\n", "line 3: expected a word and 2 numbers; found 1"),
        ("2 2\na 1 2\nb 3 4 5\n", "line 3: expected a word and 2 numbers; found 3"),
        ("a 1 2\nb nan 4\n", "line 2.*'nan'"),
        ("a 1 2\nb 1e99 4\n", "line 2.*'1e99'"),
        ("2 2\na 1,5 2,5\nb 3 4\n", "line 2.*'2,5'"),
        ("99999999999 300\na 1\n", "can hold"),
        ("1 99999\na 1\n", "limit is 10,000"),
        ("just some prose\n", "not a w2v-hs model"),
        ("", "not a w2v-hs model"),
        (b"2 2\ncaf\xe9 1 2\ncaf\xe8 3 4\n", "--encoding"),
        (b"2 2\na " + struct.pack("<2d", 0.1, 0.7) + b"b " + struct.pack("<2d", 0.3, 2), "float64"),
        (pickle.dumps({"vectors": 1}), "pickle"),
        (f"version https://git-lfs.example/spec/v1\noid sha256:{'0' * 64}\nsize 9\n", "LFS pointer"),
        (binary([(b"a", (0.1, 0.2)), (b"vitamin b", (0.4, 0.75)), (b"c", (0.7, 0.8))], b""), "row 2.*space"),
        (binary(ROWS)[:-4], "cut short in row 2"),
        (binary(ROWS, claimed=3), "says 3 rows; found 2"),
        (binary([(b"a", (1, 2)), (b"b", (float("nan"), 2))]), "row 2.*nan"),
    ],
)
def test_bad_vector_files(content, message):
    with pytest.raises(DataError, match=message):
        w2v_hs.load(write("bad", content))


@given(st.sampled_from(["a.txt", "a.bin", "a.w2v"]), st.data())
def test_mangled_files_fail_cleanly_and_a_model_is_never_wrong(name, data):
    model = random_model(20, 0)
    model.save(name)
    content = Path(name).read_bytes()
    for _ in range(10):
        at, gone = data.draw(st.integers(0, len(content))), data.draw(st.sampled_from([0, 1, 1, 1, 9, 10**6]))
        with contextlib.suppress(DataError):
            loaded = w2v_hs.load(
                write(
                    f"mangled-{name}", content[:at] + data.draw(st.binary(max_size=1)) + content[at + gone :]
                )
            )
            assert np.isfinite(loaded.vectors).all()
            if name == "a.w2v":
                assert list(loaded.score([model.words])) == list(model.score([model.words]))


def test_a_word_with_a_space_fits_only_some_formats():
    sentences = [["new york", "b"]] * 9
    assert quick(sentences, sample=0, output="a.w2v").words == w2v_hs.load("a.w2v").words == ["b", "new york"]
    with pytest.raises(DataError, match="cannot hold"):
        quick(sentences, sample=0, output="a.txt")
    with pytest.raises(SettingsError, match="--top"):
        w2v_hs.load("a.w2v").save("b.w2v", top=1)
