"""Reading any tool's word2vec text, word2vec binary, GloVe and fastText files."""

import codecs
import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.model.vectors import Vectors, WordIndex
from w2v_hs.settings import ENCODING, MAX_DIM, MAX_VOCABULARY, STRICT
from w2v_hs.storage.binary_vectors import binary_rows
from w2v_hs.storage.decoding import Encoding, utf8_pieces
from w2v_hs.storage.fasttext import is_fasttext, read_fasttext
from w2v_hs.storage.inputs import Member, is_compressed, read_one
from w2v_hs.storage.text_vectors import BLOCK_BYTES, Rows, TextRows, count_numbers

_log = logging.getLogger(__name__)
_HEADER = re.compile(rb"[ \t]*(\d{1,30})[ \t]+(\d{1,30})[ \t]*(\r\n|\r|\n|$)")
_CUT_WORD_BYTES = 40  # the C tool and its forks cut no shorter word


def read_vectors(path: Path, encoding: Encoding) -> Vectors:
    """The format is told from the content. `encoding` is that of the words."""
    size = path.stat().st_size if path.is_file() and not is_compressed(path) else None
    return read_one(path, lambda member: _read(member, encoding, size))


def _read(member: Member, encoding: Encoding, size: int | None) -> Vectors:
    name, blocks = member.name, member.pieces(BLOCK_BYTES)
    if is_fasttext(member.start):
        raw_words, matrix, subwords = read_fasttext(name, blocks, size, encoding.name)
        if b"" in raw_words:  # fastText can take one from pretrained vectors, but no text holds it
            matrix = np.delete(matrix, raw_words.index(b""), axis=0)
            raw_words.remove(b"")
        return replace(
            _without_repeats(name, _decode_words(name, raw_words, encoding), matrix), subwords=subwords
        )
    if not "0 \n".encode(encoding.name).endswith(b"0 \n"):  # such as UTF-16, whose numbers need decoding too
        blocks, encoding = utf8_pieces(name, blocks, encoding), Encoding()
    start = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise DataError(f"{name} is UTF-16 text. Convert it with: w2v-hs export --encoding utf-16")
    if header := _HEADER.match(start):
        expected, dim, body = int(header[1]), int(header[2]), start[header.end() :]
    else:
        expected, dim, body = None, count_numbers(start), start
    _check_size(name, expected, dim, size)
    if expected is not None and _is_binary(body, dim):
        rows = binary_rows(name, body, blocks, expected, dim)
    else:
        rows = TextRows(name, dim, header[3] if header else None).read(chain([body], blocks))
    words, matrix = _collect(name, rows, dim)
    # GloVe adds a row for unknown words, and leaves it out of its header.
    if expected not in (None, len(words), len(words) - (words[-1:] == [b"<unk>"])):
        raise DataError(f"{name}, line 1: the header says {expected:,} rows; found {len(words):,}.")
    if not words:
        raise DataError(f"{name} holds no vectors.")
    if len(words) > 2 and all(word.endswith((b" ", b"\t")) for word in words):  # a wide separator
        words = [word.rstrip(b" \t") for word in words]
    return _without_repeats(name, _decode_words(name, words, encoding), matrix)


def _check_size(name: str, expected: int | None, dim: int, size: int | None) -> None:
    if dim == 0:
        raise DataError(f"{name} is not a w2v-hs model, nor a word2vec, GloVe or fastText file of vectors.")
    if dim > MAX_DIM:
        raise DataError(f"{name} has {dim:,} dimensions, and the limit is {MAX_DIM:,}.")
    room = MAX_VOCABULARY if size is None else min(MAX_VOCABULARY, size // (2 * dim))
    if expected and expected > room:
        raise DataError(
            f"{name}, line 1: the header says {expected:,} rows of {dim} numbers, "
            f"but the file can hold {room:,} at most. It is damaged or cut short."
        )


def _is_binary(body: bytes, dim: int) -> bool:
    """Text has a first row of numbers, or at least of what a botched number is made of."""
    if count_numbers(body) >= max(2, dim):
        return False
    return not re.match(
        rb"\s*[^\0\n]*?[ \t][-+.,0-9eEnaif \t]{%d,}([\r\n]|$)" % min(3, dim),
        body[:2000] + b"?" * (len(body) > 2000),
    )


def _collect(name: str, parts: Iterable[Rows], dim: int) -> Rows:
    words: list[bytes] = []
    matrix = np.empty((0, dim), np.float32)
    for new_words, rows in parts:
        words += new_words
        if len(words) > MAX_VOCABULARY:
            raise DataError(f"{name} has more than {MAX_VOCABULARY:,} words, which is the limit.")
        matrix.resize((len(words), dim), refcheck=False)  # in place, as rows arrive: the header may lie
        matrix[len(words) - len(rows) :] = rows
    return words, matrix


def _decode_words(name: str, raw_words: list[bytes], encoding: Encoding) -> list[str]:
    """The C tool cuts long words at a byte limit, even within a character. Such words may load."""
    words = [
        raw.decode(encoding.name, "replace" if encoding.errors == STRICT else encoding.errors)
        for raw in raw_words
    ]
    wide = [row for row, word in enumerate(words) if not word.isascii() or not word or "\0" in word]
    if empty := [row for row in wide if not words[row] or "\0" in words[row]]:
        raise DataError(f"{name}, row {empty[0] + 1:,}: expected a word; found {raw_words[empty[0]][:40]!r}.")
    if encoding.errors != STRICT:
        return words
    broken = [
        row
        for row in wide
        if "\ufffd" in words[row] and words[row].encode(encoding.name, "replace") != raw_words[row]
    ]
    # Any other may be in another encoding. Two such could merge, and many are no accident.
    odd = [row for row in broken if len(raw_words[row]) < _CUT_WORD_BYTES or "\ufffd" in words[row][:-1]]
    if (
        len({words[row] for row in odd}) < len({raw_words[row] for row in odd})
        or len(odd) > 2 + len(wide) // 10
    ):
        row = odd[0]
        raise DataError(
            f"{name}, row {row + 1:,}: the word {raw_words[row][:40]!r} is not {encoding.name} text. "
            "Convert the file with w2v-hs export, and either --encoding NAME or --encoding-errors replace."
        )
    if broken:
        _log.warning(
            "%s: %d word(s) were cut within a character, which is now U+FFFD. If the file is not %s, "
            "convert it with: w2v-hs export --encoding NAME",
            name,
            len(broken),
            ENCODING,
        )
    return words


def _without_repeats(name: str, words: list[str], matrix: np.ndarray) -> Vectors:
    index = WordIndex(words)
    if repeats := len(words) - len(index.numbers):
        _log.warning("%s: %d row(s) repeat an earlier word. The first of each is kept.", name, repeats)
        first_rows = sorted({word: row for row, word in reversed(list(enumerate(words)))}.values())
        return Vectors(WordIndex([words[row] for row in first_rows]), matrix[first_rows])
    return Vectors(index, matrix)
