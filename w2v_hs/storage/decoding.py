"""From a file's bytes to checked text."""

import codecs
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from w2v_hs.errors import DataError, SettingsError
from w2v_hs.settings import ENCODING, ENCODING_ERRORS, STRICT, check_choice

# Bad bytes decode to a NUL, which no text holds, so that one search finds both and gives the line.
_BAD_BYTES = "\0\ud800"
codecs.register_error("w2v_hs.mark", lambda error: (_BAD_BYTES, error.end))


@dataclass(frozen=True)
class Encoding:
    """The values of --encoding and --encoding-errors."""

    name: str = ENCODING
    errors: str = STRICT

    def __post_init__(self) -> None:
        check_choice("encoding_errors", self.errors, ENCODING_ERRORS)
        try:
            "".encode(self.name)
        except LookupError:
            raise SettingsError(
                f"--encoding {self.name} is not a text encoding. Try utf-16 or gb18030."
            ) from None
        object.__setattr__(self, "name", codecs.lookup(self.name).name)


def decode(name: str, pieces: Iterable[bytes], encoding: Encoding | None) -> Iterator[str]:
    """The text of the pieces, with plain newlines and no byte order marks.

    An encoding of None is for files that --encoding does not apply to, which are UTF-8.
    """
    chosen = encoding or Encoding()
    errors = "w2v_hs.mark" if chosen.errors == STRICT else chosen.errors
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(chosen.name)(errors), translate=True)
    line, column = 1, 0
    for piece in chain(pieces, [b""]):
        try:
            text = decoder.decode(piece, final=not piece)
        except UnicodeError as error:
            raise DataError(f"{name} has no byte order mark. Try --encoding {chosen.name}-le.") from error
        good = text.partition("\0")[0]
        last_newline = good.rfind("\n")
        line += good.count("\n", 0, last_newline + 1)
        column = len(good) - last_newline - 1 + (column if last_newline < 0 else 0)
        if len(good) < len(text):
            fault = _explain(text.startswith(_BAD_BYTES, len(good)), encoding)
            raise DataError(f"{name}, line {line:,}, column {column + 1:,}: {fault}")
        yield text.replace("\ufeff", "")  # files that were joined have one in the middle


def _explain(bad_bytes: bool, encoding: Encoding | None) -> str:
    if not bad_bytes:
        advice = "give --encoding utf-16-le" if encoding else "save it as UTF-8"
        return f"a NUL character, which no text holds. Remove it or, if the file is UTF-16, {advice}."
    if encoding is None:
        return f"not {ENCODING} text. Save it as UTF-8."
    return (
        f"not {encoding.name} text. Name its encoding with --encoding (such as utf-16, cp1252 or gb18030). "
        "If only a few bytes are bad, add --encoding-errors replace."
    )


def utf8_pieces(name: str, pieces: Iterable[bytes], encoding: Encoding | None) -> Iterator[bytes]:
    return map(str.encode, decode(name, pieces, encoding))
