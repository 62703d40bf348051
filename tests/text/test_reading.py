"""A corpus, however it was saved, becomes the right tokens."""

import bz2
import gzip
import lzma
import os
import zipfile
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest
from helpers import LINES, ROOT, TEXT, posix_only, quick, read, same_vectors, write
from hypothesis import given
from hypothesis import strategies as st

import w2v_hs
from w2v_hs import DataError, SettingsError
from w2v_hs.model.spelling import Rules, Spelling
from w2v_hs.text.blocks import Share

AWKWARD = st.sampled_from(" \n\r\t\u3000\u00a0\u2009\x1c\x85aAΣİé\u0301'’-.,1_中😀\u00ad")
TEXTS = st.text(
    AWKWARD | st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufeff"), max_size=80
)


def lines_of(text):
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n") if text else []


@pytest.fixture(scope="module")
def clean():
    return quick([line.split() for line in TEXT.splitlines()])


@given(TEXTS, st.integers(1, 20), st.booleans())
def test_tokens_equal_str_split(text, block, lowercase):
    expected = [(line.lower() if lowercase else line).split() for line in lines_of(text)]
    assert read(write("a.txt", " " + text), Rules(Spelling(lowercase=lowercase)), block) == (expected or [[]])


@given(TEXTS, st.integers(1, 20), st.booleans())
def test_corpus_and_query_tokenizers_agree(text, block, lowercase):
    spelling = Spelling("words", lowercase)
    expected = [spelling.split(line) for line in lines_of(" " + text)]
    assert read(write("a.txt", " " + text), Rules(spelling), block) == expected


def test_words_tokenizer():
    text = (
        "“Don’t,” said the B-52's crew--in 1984. Cafe\u0301 CAFÉ (3.14, 1,000) हिन्दी। 'twas end.Next ПРИВЕТ!"
    )
    expected = "don't said the b-52's crew in 1984 café café 3.14 1,000 हिन्दी twas end next привет"
    assert read(write("a.txt", text), Rules(Spelling("words", True))) == [expected.split()]


RESAVED = {
    "bom.txt": ("\ufeff" + TEXT).encode(),
    "joined-boms.txt": TEXT.replace("\n", "\n\ufeff", 3).encode(),
    "crlf.txt": TEXT.replace("\n", "\r\n").encode(),
    "cr.txt": TEXT.replace("\n", "\r").encode(),
    "blank-lines.txt": ("\n" + TEXT.replace("\n", "\n \n\n")).encode(),
    "tabs.txt": TEXT.replace(" ", "\t").encode(),
    "unended.txt": TEXT.rstrip().encode(),
    "wide.txt": TEXT.replace(" ", "\u3000", 50).replace(" ", "\u00a0", 50).replace(" ", "\u2009").encode(),
    "a.txt.gz": gzip.compress(TEXT.encode(), mtime=0),
    "a.BZ2": bz2.compress(TEXT.encode()),
    "a.xz": lzma.compress(TEXT.encode()),
}


@pytest.mark.parametrize("name", RESAVED)
def test_resaved_file_gives_the_same_model(name, clean):
    assert same_vectors(quick(write(name, RESAVED[name])), clean)


def test_folders_archives_and_several_files(clean):
    parts = {
        "a/1.txt": LINES[:100],
        "a/2.txt": LINES[100:200],
        "b.txt": LINES[200:300],
        ".hidden/x": ["junk junk"],
    }
    with zipfile.ZipFile("all.zip", "w") as archive:
        for name, lines in reversed(parts.items()):
            archive.write(write(f"texts/{name}", "\n".join(lines)), name)
    assert same_vectors(quick("all.zip"), clean)
    assert same_vectors(quick(["texts/a", "texts/b.txt"]), clean)
    for _ in range(2):  # the second run finds the first one's outputs in the folder
        assert same_vectors(quick("texts", output=["texts/out.w2v", "texts/out.vec"]), clean)
    for job in quick, w2v_hs.vocab:
        with pytest.raises(SettingsError, match="also an input"):
            job("texts", output="texts/b.txt")


@pytest.mark.skipif(os.name == "nt", reason="needs /dev/stdin")
@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_pipes(cli, clean, name):
    cli("train", name, "--threads=1", "--epochs=1", "--min-count=1", "--dim=8", input=TEXT)
    assert same_vectors(w2v_hs.load("model.w2v"), clean)


@pytest.mark.parametrize(
    "encoding, word", [("utf-16", "中文"), ("utf-16-le", "x"), ("gb18030", "中文"), ("latin-1", "café")]
)
def test_other_encodings_are_refused_until_named(encoding, word):
    text = f"{TEXT}one {word} two\n"
    path, line = write("a.txt", text.encode(encoding)), 1 if "16" in encoding else 301
    with pytest.raises(DataError, match=rf"a.txt, line {line}, column \d.*--encoding"):
        quick(path)
    assert same_vectors(quick(path, encoding=encoding), quick(write("b.txt", text)))


def test_bad_encoding_names():
    with pytest.raises(SettingsError, match="not a text encoding"):
        quick(write("a.txt", TEXT), encoding="base64")


@pytest.mark.parametrize("name", ["a.txt.gz", "a.BZ2", "a.xz"])
def test_truncated_or_misnamed_archives(name):
    with pytest.raises(DataError, match=f"{name}.*cut short"):
        quick(write(name, RESAVED[name][:-30]))
    with pytest.raises(DataError, match=r"plain.txt holds \w+ data"):
        quick(write("plain.txt", RESAVED[name]))


def test_long_tokens_are_whole_or_skipped(caplog):
    twins = ["é" * 100 + "a", "é" * 100 + "b", "x" * 1000]
    path = write("a.txt", " ".join([*twins, "y" * 1001, "z" * 200_000, "end\n"]) + TEXT * 20)
    assert [token for token in read(path, block=30_000)[0] if token] == [*twins, "end"]
    with mock.patch("w2v_hs.text.sources.BLOCK_BYTES", 30_000):
        w2v_hs.vocab(path)
    assert "Skipped 2 token(s)" in caplog.text
    with pytest.raises(DataError, match="--tokenizer segment"):
        quick(write("b.txt", ("中文" * 400 + "\n") * 9), tokenizer="words")


def test_counts_and_order_do_not_depend_on_threads():
    tokens = [f"token-number-{i * i % 30_011}" for i in range(200_000)] + ["</s>"] * 3
    path = write("a.txt", " ".join(tokens))
    expected = sorted(Counter(tokens).items(), key=lambda x: (-x[1], x[0]))
    for threads in (1, 5):
        assert list(w2v_hs.vocab(path, min_count=1, threads=threads).items()) == expected
    assert list(w2v_hs.vocab(path, max_vocab=77).items()) == expected[:77]


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_repeats_collapse_within_a_line(block):
    rules = Rules(Spelling(), collapse_repeats=True)
    assert read(write("a.txt", "a a a b b a\n\na a"), rules, block) == [["a", "b", "a"], [], ["a"]]


@pytest.mark.parametrize("ranks", [2, 3, 7])
def test_shares_cover_the_corpus_once(ranks):
    files = [
        write("a.txt", TEXT),
        write("line.txt", TEXT.replace("\n", " ")),
        write("b.gz", RESAVED["a.txt.gz"]),
    ]
    files += [write(f"small{i}.txt", "tiny file") for i in range(3)]
    shares = [read(files, block=999, share=Share(rank, ranks)) for rank in range(ranks)]
    assert Counter(token for lines in shares for line in lines for token in line) == Counter(
        (TEXT * 3 + "tiny file " * 3).split()
    )
    assert min(sum(map(len, lines)) for lines in shares) > 0.6 * 3 * len(TEXT.split()) / ranks


def test_token_lists_keep_spaces_and_are_read_once():
    assert read(iter([("new york", "a"), [], iter(["b"])])) == [["new york", "a"], [], ["b"]]


@pytest.mark.parametrize(
    "corpus, message",
    [
        (["the cat sat down", "on the mat"], "lists of tokens"),
        ([["a", "b"], "c d"], "Sentence 2"),
        ([[1.5, 2]], "strings"),
        ([["a\n", "b"]], "newline"),
        ([], "no words"),
    ],
)
def test_mistaken_iterables(corpus, message):
    with pytest.raises(DataError, match=message):
        quick(corpus)


@pytest.mark.parametrize("start", ["Chapter 1\n", "\n", "It cost 2.5\n", "2 8\n"])
@pytest.mark.parametrize("job", [quick, w2v_hs.vocab, w2v_hs.phrases])
def test_no_output_replaces_a_text_in_the_corpus_folder(job, start):
    write("books/a.txt", TEXT)
    book = write("books/b.txt", start + TEXT)
    with pytest.raises(SettingsError, match="also an input"):
        job("books", output=book)
    assert book.read_text() == start + TEXT


def test_earlier_vectors_in_the_corpus_folder_are_never_read_as_text(clean, caplog):
    caplog.set_level("INFO")
    write("books/a.txt", TEXT)
    quick("books", output=["books/1.vec", "books/1.bin.gz", "books/1.npy"])
    assert same_vectors(quick("books", output="books/2.txt"), clean)
    assert "Left out 4 file(s)" in caplog.text
    with pytest.raises(DataError, match=r"2\.txt holds word vectors"):
        quick("books")


@pytest.mark.parametrize("name, compress", [("a.bz2", bz2.compress), ("a.xz", lzma.compress)])
def test_joined_streams_are_read_whole_or_refused(name, compress):
    first, second = compress(b"a b\n"), compress(TEXT.encode() * 40)
    assert len(read(write(name, first + bytes(4) + second + bytes(8)))) == 1 + 300 * 40
    for damaged in second[:20] + bytes([second[20] ^ 255]) + second[21:], b"junk" + second:
        with pytest.raises(DataError, match="damaged"):
            read(write(name, first + damaged))


@pytest.mark.parametrize("name", ["a.gz", "a.bz2", "a.xz"])
def test_an_empty_archive_among_good_files_is_refused(name):
    with pytest.raises(DataError, match=f"{name}.*empty"):
        read([write("a.txt", TEXT), write(name, b"")])


@pytest.mark.parametrize(
    "content, message", [(b"7z\xbc\xaf\x27\x1c\0\4", "7z archive"), (b"a b\nc \0", "line 2, column 3: a NUL")]
)
def test_what_is_no_text_is_named(content, message):
    with pytest.raises(DataError, match=message):
        read(write("a.txt", content))


def test_a_stray_byte_can_be_replaced_or_ignored():
    path = write("a.txt", "café x".encode() + b"\xa35")
    with pytest.raises(DataError, match="--encoding-errors replace"):
        w2v_hs.vocab(path)
    assert list(w2v_hs.vocab(path, min_count=1, encoding_errors="replace")) == ["café", "x\ufffd5"]
    assert list(w2v_hs.vocab(path, min_count=1, encoding_errors="ignore")) == ["café", "x5"]


@pytest.mark.parametrize("text", ['<doc id="1" title="A">\na b\n</doc>\n', "['a', 'b']\n['c', 'd']\n"])
def test_markup_earns_one_warning(text, caplog):
    read([write("a.txt", text), write("b.txt", text), write("c.txt", TEXT)])
    assert caplog.text.count("has markup") == 1


@posix_only
def test_odd_folders(cli):
    write("texts/2024/a.txt", "a b\n")
    Path("texts/latest").symlink_to("2024")
    assert read("texts") == [["a", "b"]]
    os.mkfifo("texts/pipe")
    with pytest.raises(DataError, match="pipe is a pipe"):
        read("texts")
    with pytest.raises(DataError, match="empty"):
        read("")
    assert "empty" in cli("train", "", status=2).err


def test_look_alike_spellings_are_one_word_except_in_a_model_of_format_1():
    path = write("a.txt", "İstanbul istanbul main\u2060tain maintain")
    assert read(path, Rules(Spelling("words", True))) == [["istanbul"] * 2 + ["maintain"] * 2]
    assert read(path, Rules(Spelling("words", True, 1))) == [
        ["i\u0307stanbul", "istanbul", "main", "tain", "maintain"]
    ]
    assert w2v_hs.load(ROOT / "tests" / "fixtures" / "format-1.w2v")._trained.spelling_rules == 1
