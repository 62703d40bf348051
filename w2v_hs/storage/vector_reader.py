"""Reading any tool's word2vec text, word2vec binary, GloVe and fastText files."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path

import numpy as np

from w2v_hs.errors import DataError, log
from w2v_hs.machine import map_ahead, thread_count
from w2v_hs.matrices import is_finite
from w2v_hs.model.vectors import Vectors, WordIndex
from w2v_hs.settings import ENCODING, MAX_DIM, MAX_VOCABULARY, STRICT
from w2v_hs.storage.fasttext import Supervised, is_fasttext, read_fasttext
from w2v_hs.storage.inputs import Member, is_compressed, read_one, reading, whole_lines
from w2v_hs.storage.reader import Reader, utf8_pieces
lazy from w2v_hs.storage.decimals import parse_rows

_HEADER = re.compile(rb"[ \t]*(\d{1,30})[ \t]+(\d{1,30})[ \t]*(\r\n|\r|\n|$)")
_CUT_WORD_BYTES = 40  # the C tool and its forks cut no shorter word
_BLOCK_BYTES = 1 << 21  # far more than the longest row within the limits
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE)
_BLANKS = b" \t\r"

_Rows = tuple[list[bytes], np.ndarray]
_TEXT = rb"(?:[\x01-\x7f]|[\xc2-\xf4][\x80-\xbf]+)"
_TEXT_THEN_SPACE = re.compile(_TEXT + rb"*? ")
_WILD, _DOUBT = 48, 4  # powers of two


def read_vectors(path: Path, reader: Reader) -> Vectors | Supervised:
    """The format is told from the content. The reader's encoding is that of the words."""
    size = path.stat().st_size if path.is_file() and not is_compressed(path) else None
    return read_one(path, lambda member: _read(member, reader, size))


def _read(member: Member, reader: Reader, size: int | None) -> Vectors | Supervised:
    name, blocks = member.name, member.pieces(_BLOCK_BYTES)
    if is_fasttext(member.start):
        with reading(name):
            found = read_fasttext(member, size, reader.encoding)
        if isinstance(found, Supervised):
            return found
        raw_words, matrix, subwords = found
        if b"" in raw_words:  # fastText can take one from pretrained vectors, but no text holds it
            matrix = np.delete(matrix, raw_words.index(b""), axis=0)
            raw_words.remove(b"")
        return replace(_vectors(name, raw_words, matrix, reader), subwords=subwords)
    if not "0 \n".encode(reader.encoding).endswith(b"0 \n"):  # in UTF-16, the numbers need decoding too
        blocks, reader = utf8_pieces(name, blocks, reader), Reader()
    start = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise DataError(f"{name} is UTF-16 text. Convert it with: w2v-hs export --encoding utf-16")
    if header := _HEADER.match(start):
        expected, dim, body = int(header[1]), int(header[2]), start[header.end() :]
    else:
        expected, dim, body = None, _count_numbers(start), start
    _check_size(name, expected, dim, size)
    if expected is not None and _is_binary(body, dim):
        rows = _binary_rows(name, chain([body], blocks), dim, expected)
    else:
        end = b"\r" if b"\n" not in body and b"\r" in body else b"\n"
        lines = (block.replace(end, b"\n") for block in chain([body], blocks))
        rows = _text_rows(name, lines, dim, header[3] if header else None)
    words, matrix = _collect(name, rows, dim)
    # GloVe adds a row for unknown words, and leaves it out of its header.
    if expected not in (None, len(words), len(words) - (words[-1:] == [b"<unk>"])):
        raise DataError(f"{name}, line 1: the header says {expected:,} rows; found {len(words):,}.")
    if not words:
        raise DataError(f"{name} holds no vectors.")
    if len(words) > 2 and all(word.endswith((b" ", b"\t")) for word in words):  # a wide separator
        words = [word.rstrip(b" \t") for word in words]
    return _vectors(name, words, matrix, reader)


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
    if _count_numbers(body) >= max(2, dim):
        return False
    text_row = rb"\s*[^\0\n]*?[ \t][-+.,0-9eEnaif \t]{%d,}([\r\n]|$)" % min(3, dim)
    return not re.match(text_row, body[:2000] + b"?" * (len(body) > 2000))


def _collect(name: str, parts: Iterable[_Rows], dim: int) -> _Rows:
    words: list[bytes] = []
    matrix = np.empty((0, dim), np.float32)
    for new_words, rows in parts:
        words += new_words
        if len(words) > MAX_VOCABULARY:
            raise DataError(f"{name} has more than {MAX_VOCABULARY:,} words, which is the limit.")
        matrix.resize((len(words), dim), refcheck=False)  # in place, as rows arrive: the header may lie
        matrix[len(words) - len(rows) :] = rows
    return words, matrix


def _decode_words(name: str, raw_words: list[bytes], reader: Reader) -> list[str]:
    """The C tool cuts long words at a byte limit, even within a character. Such words may load."""
    errors = "replace" if reader.encoding_errors == STRICT else reader.encoding_errors
    words = [raw.decode(reader.encoding, errors) for raw in raw_words]
    wide = [row for row, word in enumerate(words) if not word.isascii() or not word or "\0" in word]
    if empty := [row for row in wide if not words[row] or "\0" in words[row]]:
        raise DataError(f"{name}, row {empty[0] + 1:,}: expected a word; found {raw_words[empty[0]][:40]!r}.")
    if reader.encoding_errors != STRICT:
        return words
    marked = (row for row in wide if "\ufffd" in words[row])
    broken = [row for row in marked if words[row].encode(reader.encoding, "replace") != raw_words[row]]
    # Any other may be in another encoding. Two such could merge, and many are no accident.
    odd = [row for row in broken if len(raw_words[row]) < _CUT_WORD_BYTES or "\ufffd" in words[row][:-1]]
    merges = len({words[row] for row in odd}) < len({raw_words[row] for row in odd})
    if merges or len(odd) > 2 + len(wide) // 10:
        raise DataError(
            f"{name}, row {odd[0] + 1:,}: the word {raw_words[odd[0]][:40]!r} is not {reader.encoding} text. "
            "Convert the file with w2v-hs export, and either --encoding NAME or --encoding-errors replace."
        )
    if broken:
        advice = f"If the file is not {ENCODING}, convert it with: w2v-hs export --encoding NAME"
        message = "%s: %d word(s) were cut within a character, which is now U+FFFD. %s"
        log.warning(message, name, len(broken), advice)
    return words


def _vectors(name: str, raw_words: list[bytes], matrix: np.ndarray, reader: Reader) -> Vectors:
    index = WordIndex(words := _decode_words(name, raw_words, reader))
    if repeats := len(words) - len(index.numbers):
        log.warning("%s: %d row(s) repeat an earlier word. The first of each is kept.", name, repeats)
        first_rows = sorted({word: row for row, word in reversed(list(enumerate(words)))}.values())
        return Vectors(WordIndex([words[row] for row in first_rows]), matrix[first_rows])
    return Vectors(index, matrix)


def _count_numbers(text: bytes) -> int:
    """How many numbers end the first line, not counting its word."""
    line = re.split(rb"\n|\r(?! )", text.lstrip(b"\r\n")[:_BLOCK_BYTES], maxsplit=1)[0].rstrip(_BLANKS)
    _, tab, after_tab = line.partition(b"\t")
    fields = re.split(rb"[ \t]+", tab + after_tab if b" " in after_tab and b"\t" not in after_tab else line)
    return sum(1 for _ in takewhile(_NUMBER.fullmatch, fields[:0:-1]))


def _text_rows(name: str, blocks: Iterator[bytes], dim: int, header_end: bytes | None) -> Iterator[_Rows]:
    """`header_end` is the line ending of the header, if there is one."""

    def parse(lines: tuple[bytes, int]) -> _Rows:
        text, first_line = lines[0], lines[1] + (header_end is not None)
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        bounds = np.stack([np.append(0, ends[:-1] + 1), ends], axis=1)
        filled = np.flatnonzero([bool(text[start:end].strip(_BLANKS)) for start, end in bounds.tolist()])
        if header_end == b"\n" and len(filled) and filled[-1] >= len(filled):
            # gensim writes a word that begins with a line break in just this way.
            blank = first_line + (filled != np.arange(len(filled))).argmax()
            raise DataError(f"{name}, line {blank:,}: a blank line, or a word with a line break. Remove it.")
        spans = bounds[filled[: len(text) // (2 * dim)]]  # past these, some line must be short
        rows = np.empty((len(spans), dim), np.float32)
        parsed = spans[: parse_rows(np.frombuffer(text, np.uint8), spans, rows)].tolist()
        words = [text[start:end] for start, end in takewhile(lambda span: _is_word(text, *span), parsed)]
        if len(words) < len(filled):
            bad = filled[len(words)]
            number, found = first_line + bad, _fault(text[bounds[bad, 0] : bounds[bad, 1]])
            raise DataError(f"{name}, line {number:,}: expected a word and {dim} numbers; found {found}.")
        return words, rows

    return map_ahead(parse, whole_lines(name, blocks), thread_count())


def _fault(line: bytes) -> str:
    """The last field that is no finite number, or else how many numbers there are."""
    fields = line.split()[1:]
    odd = [field for field in fields if not _NUMBER.fullmatch(field) or not abs(float(field)) < 3.4e38]
    return repr(odd[-1][:40].decode(errors="replace")) if odd else f"{len(fields)} numbers"


def _is_word(text: bytes, start: int, end: int) -> bool:
    """A word may hold spaces, as GloVe's ". . ." does. If it ends in a number, its row may be too long."""
    word = text[start:end]
    if b"\t" not in word and (b" " not in word or text[end] == ord("\t")):
        return True
    return not _NUMBER.fullmatch(re.split(rb"[ \t]+", word.rstrip(_BLANKS))[-1]) or len(word.split()) == 1


def _binary_rows(name: str, blocks: Iterator[bytes], dim: int, expected: int) -> Iterator[_Rows]:
    start = next(blocks)
    if _holds_doubles(start, expected, dim):
        raise DataError(f"{name} holds float64 numbers, and the word2vec binary format has float32.")
    ending = re.match(rb"(?s)(?:[^ ]* .{%d}(\r?\n))?" % (4 * dim), start)[1] or b""  # type: ignore[index]
    pattern = re.compile(rb"([^ \n]*) (.{%d})%b" % (4 * dim, ending), re.DOTALL)
    rest, done = b"", 0
    # Some writers leave out the last newline. In a file of a row or two, that has another reading.
    for block in chain([start], blocks, [ending * (expected > 3)]):
        rest += block
        matches = list(iter(pattern.scanner(rest).match, None))  # type: ignore[attr-defined]
        rows = np.frombuffer(b"".join([match[2] for match in matches]), "<f4").reshape(-1, dim)
        for number, match in enumerate(matches if not ending else (), done + 1):
            if _TEXT_THEN_SPACE.match(match[2]) and _word_goes_on(match):
                raise DataError(
                    f"{name}, row {number:,}: the word that begins {match[1][:40]!r} seems to hold a space, "
                    "so the file has two readings. Save the vectors as text, or without such words."
                )
        if not is_finite(rows):
            bad = done + 1 + np.isfinite(rows).all(axis=1).argmin()
            raise DataError(f"{name}, row {bad:,}: expected finite numbers; found nan or inf.")
        yield [match[1] for match in matches], rows
        rest, done = rest[matches[-1].end() if matches else 0 :], done + len(matches)
        if len(rest) > _BLOCK_BYTES:
            break
    if rest.strip():
        raise DataError(
            f"{name} is damaged or cut short in row {done + 1:,}, or the word there holds a space or a "
            f"line break; the header says {expected:,} rows of {dim} numbers."
        )


def _word_goes_on(row: re.Match[bytes]) -> bool:
    """Whether the numbers are as believable if they start after a later space.

    With no newline to end a row, only this shows that a word holds a space. Floats that are read from the
    wrong byte have wild exponents, and a space in a float's top byte makes it tiny.
    """
    text, size, at = row.string, len(row[2]), row.start(2)
    here = _wildness(row[2])
    while later := _TEXT_THEN_SPACE.match(text, at, row.end(2)):
        at = later.end()
        if here > _WILD or _wildness(text[at : at + size]) <= here + _DOUBT:
            return True
    return False


def _wildness(numbers: bytes, kind: str = "<f4") -> float:
    """By how many powers of two the strangest number differs from a typical one."""
    with np.errstate(all="ignore"):
        values = np.frombuffer(numbers, kind, len(numbers) // np.dtype(kind).itemsize)
        distances = np.abs(np.log2(np.abs(values[values != 0])) + 2)
    return float(np.nan_to_num(distances, nan=np.inf).max(initial=0))


def _holds_doubles(start: bytes, expected: int, dim: int) -> bool:
    """Whether the first rows read well with 8 bytes for a number, and not with 4."""

    def reads_well(size: int) -> bool:
        row = re.compile(rb"\s*%b+? (.{%d})(?:\s*\Z)?" % (_TEXT, size * dim), re.DOTALL)
        rows = list(iter(row.scanner(start[: 40 * (size * dim + 100)]).match, None))  # type: ignore[attr-defined]
        whole = len(rows) >= 10 or (len(rows) == expected and rows[-1].end() == len(start))
        return whole and all(_wildness(found[1], f"<f{size}") <= _WILD for found in rows[:10])

    return reads_well(8) and not reads_well(4)
