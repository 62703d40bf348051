"""The rows of a word2vec binary file: a word, a space and its float32 numbers, then perhaps a newline."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.matrices import is_finite
from w2v_hs.storage.text_vectors import BLOCK_BYTES, Rows

_TEXT = rb"(?:[\x01-\x7f]|[\xc2-\xf4][\x80-\xbf]+)"
_TEXT_THEN_SPACE = re.compile(_TEXT + rb"*? ")
_WILD, _DOUBT = 48, 4  # powers of two


def binary_rows(name: str, start: bytes, blocks: Iterator[bytes], expected: int, dim: int) -> Iterator[Rows]:
    if _holds_doubles(start, expected, dim):
        raise DataError(f"{name} holds float64 numbers, and the word2vec binary format has float32.")
    ending = re.match(rb"(?s)(?:[^ ]* .{%d}(\r?\n))?" % (4 * dim), start)[1] or b""  # type: ignore[index]
    pattern = _row_pattern(4 * dim, ending)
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
        if len(rest) > BLOCK_BYTES:
            break
    if rest.strip():
        raise DataError(
            f"{name} is damaged or cut short in row {done + 1:,}, or the word there holds a space or a "
            f"line break; the header says {expected:,} rows of {dim} numbers."
        )


def _row_pattern(size: int, ending: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"([^ \n]*) (.{%d})%b" % (size, ending), re.DOTALL)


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
        return float(
            np.nan_to_num(np.abs(np.log2(np.abs(values[values != 0])) + 2), nan=np.inf).max(initial=0)
        )


def _holds_doubles(start: bytes, expected: int, dim: int) -> bool:
    """Whether the first rows read well with 8 bytes for a number, and not with 4."""

    def reads_well(size: int) -> bool:
        row = re.compile(rb"\s*%b+? (.{%d})(?:\s*\Z)?" % (_TEXT, size * dim), re.DOTALL)
        rows = list(iter(row.scanner(start[: 40 * (size * dim + 100)]).match, None))  # type: ignore[attr-defined]
        whole = len(rows) >= 10 or (len(rows) == expected and rows[-1].end() == len(start))
        return whole and all(_wildness(found[1], f"<f{size}") <= _WILD for found in rows[:10])

    return reads_well(8) and not reads_well(4)
