"""How to read a user's files: the options that every command with an input shares."""

from dataclasses import dataclass, field
from typing import Self, TypedDict

from w2v_hs.errors import SettingsError
from w2v_hs.settings import ENCODING, STRICT, Columns
from w2v_hs.storage.decoding import Encoding


class Decoding(TypedDict, total=False):
    """The keywords of a function that reads a table whose columns other keywords name."""

    separator: str | None
    encoding: str
    encoding_errors: str


class Reading(Decoding, total=False):
    """The keywords of a function that reads text."""

    column: Columns


@dataclass(frozen=True)
class Reader:
    columns: tuple[str, ...] = ()
    """The columns that hold the text, by name or by position."""
    separator: str | None = None
    encoding: Encoding = field(default_factory=Encoding)
    aside: tuple[str, ...] = ()
    """Further columns that are carried beside the text, such as its labels."""
    by_row: bool = False
    """True if each row gets an answer, so that a header must never be taken for a row or the reverse."""

    @classmethod
    def of(
        cls,
        column: Columns = None,
        separator: str | None = None,
        encoding: str = ENCODING,
        encoding_errors: str = STRICT,
    ) -> Self:
        if separator is not None and (not separator or set(separator) & set('"\r\n')):
            raise SettingsError("--separator cannot be empty, or hold a quote or a line break.")
        separator = "\t" if separator in ("tab", "\\t") else separator
        return cls(column_names(column), separator, Encoding(encoding, encoding_errors))


def column_names(given: Columns) -> tuple[str, ...]:
    """Positions become their digits."""
    names = () if given is None else (given,) if isinstance(given, str | int) else given
    if any(str(name).isdecimal() and not int(name) for name in names):
        raise SettingsError("Columns are counted from 1.")
    return tuple(map(str, names))
