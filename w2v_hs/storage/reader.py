"""How to read a user's files: the options that all commands share, and the way from bytes to checked text."""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TypedDict

import numpy as np

from w2v_hs.errors import DataError, SettingsError
from w2v_hs.settings import ENCODING, ENCODING_ERRORS, STRICT, Columns, Threads, check_choice

# Bad bytes decode to a NUL, which no text holds, so that one search finds both and gives the line.
_BAD_BYTES = "\0\ud800"
codecs.register_error("w2v_hs.mark", lambda error: (_BAD_BYTES, error.end))


class Decoding(TypedDict, total=False):
    """The keywords of a function that reads a table whose columns other keywords name."""

    separator: str | None
    encoding: str
    encoding_errors: str


class Reading(Decoding, total=False):
    """The keywords of a function that reads text."""

    column: Columns


class Answering(Reading, total=False):
    """The keywords of a function that answers each row. With an `id_column`, an answer ends with its id."""

    id_column: Columns
    threads: Threads


@dataclass(frozen=True)
class Reader:
    column: Columns = None
    separator: str | None = None
    encoding: str = ENCODING
    encoding_errors: str = STRICT
    aside: Sequence[str] = ()  # further columns that are carried beside the text, such as its labels
    keeps_rows: bool = False  # True if the rows are carried whole, to be written out again
    by_row: bool = False
    """True if each row gets an answer, so that a header must never be taken for a row or the reverse."""
    is_fixed: bool = False  # True for a file that is always UTF-8, whatever the options say

    def __post_init__(self) -> None:
        check_choice("encoding_errors", self.encoding_errors, ENCODING_ERRORS)
        if self.separator is not None and (not self.separator or set(self.separator) & set('"\r\n')):
            raise SettingsError("--separator cannot be empty, or hold a quote or a line break.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise SettingsError(f"--encoding {self.encoding} is not a text encoding. Try utf-16.") from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that hold the text, by name or by position."""
        return column_names(self.column)


def column_names(given: Columns) -> tuple[str, ...]:
    """Positions become their digits."""
    names = () if given is None else (given,) if isinstance(given, str | int) else given
    return tuple(map(str, names))


def utf8_pieces(
    name: str, pieces: Iterable[bytes], reader: Reader, verbatim: bool = False
) -> Iterator[bytes]:
    """The pieces as valid UTF-8 in whole characters and, unless `verbatim`, as `plain_text`."""
    line, column, after_return = 1, 0, False
    for text, characters in _transcoded(name, pieces, reader):
        if not verbatim:
            text = text.removeprefix(b"\n" * after_return)
            text, after_return = plain_text(text), text.endswith(b"\r")
        good = text.partition(b"\0")[0]
        line += count_lines(good)
        if (start := good.rfind(b"\n") + 1) or len(good) < len(text):
            column, characters = 0 if start else column, len(good[start:].decode())
        column += characters
        if len(good) < len(text):
            fault = _explain(text.startswith(_BAD_BYTES.encode(errors="surrogatepass"), len(good)), reader)
            raise DataError(f"{name}, line {line:,}, column {column + 1:,}: {fault}")
        yield text


def plain_text(text: bytes) -> bytes:
    """With plain newlines and no byte order marks, which files that were joined have in the middle too."""
    text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
    return text.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[0] in text else text


def count_lines(text: bytes) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _transcoded(name: str, pieces: Iterable[bytes], reader: Reader) -> Iterator[tuple[bytes, int]]:
    """Pieces of UTF-8, each with its length in characters. Valid UTF-8 is checked but not encoded again."""
    decoder = codecs.getincrementaldecoder(reader.encoding)(reader.encoding_errors)
    for piece in chain(pieces, [b""]):
        state = decoder.getstate()
        try:
            text = decoder.decode(piece, final=not piece)
        except UnicodeError as error:
            if "BOM" in str(error):
                advice = f"Try --encoding {reader.encoding}-le."
                raise DataError(f"{name} has no byte order mark. {advice}") from error
            decoder.setstate(state)
            decoder.errors = "w2v_hs.mark"
            text = decoder.decode(piece, final=not piece)
        if reader.encoding == ENCODING and decoder.errors == STRICT:
            yield (state[0] + piece).removesuffix(decoder.getstate()[0]), len(text)
        elif text:
            yield text.encode(errors="surrogatepass"), len(text)


def _explain(bad_bytes: bool, reader: Reader) -> str:
    if not bad_bytes:
        advice = "save it as UTF-8" if reader.is_fixed else "give --encoding utf-16-le"
        return f"a NUL character, which no text holds. Remove it or, if the file is UTF-16, {advice}."
    if reader.is_fixed:
        return f"not {ENCODING} text. Save it as UTF-8."
    return (
        f"not {reader.encoding} text. Name its encoding with --encoding (such as utf-16, cp1252 or gb18030). "
        "If only a few bytes are bad, add --encoding-errors replace."
    )
