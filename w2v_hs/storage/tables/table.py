"""What every kind of table has: a header, and rows that come in batches."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import DataError

Column = Any
"""A pyarrow array, or a list of Python values."""
_ROWS_AT_ONCE = 1 << 13


class Batch(NamedTuple):
    """The chosen columns of some rows."""

    columns: list[Column]
    where: Callable[[int], str]
    """The file and line of a row of this batch, for an error message."""
    lines: np.ndarray | None = None
    """Each row's line in its file, for a format in which users know a row by its line."""


Part = Callable[[], Batch]
"""Some rows that are yet to be parsed. Any thread may call it."""


class Table(ABC):
    name: str
    header: list[str]
    skipped = 0
    """How many lines of titles and comments lie above the header."""
    advice = ""
    """What else to try if a column is not found."""

    @abstractmethod
    def parts(self, chosen: Sequence[str]) -> Iterator[Part]:
        """The rows of these columns. With none, the table must have only one."""

    def places(self, chosen: Sequence[str]) -> list[int]:
        return find_columns(self.name, self.header, chosen, self.advice)


def find_columns(file: str, header: Sequence[str], chosen: Sequence[str], advice: str = "") -> list[int]:
    """The places of the chosen columns, from 0. A number that names no column is a position."""
    listed = ", ".join(repr(name[:30]) for name in header[:30]) + ", ..." * (len(header) > 30)
    if not chosen and len(header) != 1:
        raise DataError(f"{file} is a table with the columns {listed}. Name the one to read with --column.")
    places = []
    for name in chosen:
        name = next((own for own in header if name not in header and own.lower() == name.lower()), name)
        if header.count(name) > 1:
            raise DataError(f"{file} has {header.count(name)} columns called {name!r}. Rename all but one.")
        if name not in header and not (name.isdecimal() and int(name) <= len(header)):
            raise DataError(f"{file} has no column {name!r}. Its columns are {listed}.{advice}")
        places.append(header.index(name) if name in header else int(name) - 1)
    return places or [0]


@cache
def has_pyarrow() -> bool:
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # the default one keeps what it has freed
    return find_spec("pyarrow") is not None


class Frame(Table):
    """Columns in memory."""

    def __init__(self, name: str, header: list[str], column: Callable[[int], list[Any]]) -> None:
        self.name, self.header, self._column = name, header, column

    @classmethod
    def of(cls, frame: Any) -> "Frame":
        """A data frame of pandas or Polars."""
        return cls("the data frame", [*map(str, frame.columns)], lambda n: frame[frame.columns[n]].to_list())

    def parts(self, chosen: Sequence[str]) -> Iterator[Part]:
        columns = [self._column(place) for place in self.places(chosen)]
        for first in range(0, len(columns[0]), _ROWS_AT_ONCE):
            rows = [column[first : first + _ROWS_AT_ONCE] for column in columns]
            yield partial(Batch, rows, partial(name_row, self.name, first))


def name_row(name: str, first: int, row: int) -> str:
    return f"{name}, row {first + row + 1:,}"
