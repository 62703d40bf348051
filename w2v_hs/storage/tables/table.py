"""What every table has: a header, and batches of rows whose cells give the same text in any format."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from itertools import chain, repeat
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from w2v_hs.errors import DataError, SettingsError
from w2v_hs.machine import map_ahead, thread_count

os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # the default one keeps what it has freed

Column = Any  # a pyarrow array, or a list of Python values
_ROWS_AT_ONCE, _MAX_PARSERS = 1 << 13, 4
_MISSING = "None", "nan", "<NA>", "NaT"
NO_VALUE = ["NA", "N/A", "NULL", "null", "None", "NaN", "nan", "NaT", "\\N"]
"""What programs write in a cell that has no value. Each could also be an id."""
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?")


class Batch(NamedTuple):
    """The chosen columns of some rows."""

    columns: list[Column]
    where: Callable[[int], str]  # the file and line of a row of this batch, for an error message
    lines: np.ndarray | None = None
    """Each row's line in its file, for a format in which users know a row by its line."""

    whole: Any = None  # if the reader keeps rows: each row's bytes, or a pyarrow table

    @classmethod
    def numbered(cls, columns: list[Column], name: str, first: int) -> Batch:
        """Rows that have no lines, and are known by their numbers."""
        return cls(columns, lambda row: f"{name}, row {first + row + 1:,}")

    def values(self, place: int) -> list[Any]:
        column = self.columns[place]
        return column if isinstance(column, list) else column.to_pylist()

    def texts(self, place: int) -> list[str]:
        if set(map(type, cells := self.values(place))) == {str}:
            return cells
        done: list[str] = []
        try:
            done += map(cell_text, cells)
        except TypeError as error:
            raise DataError(f"{self.where(len(done))}: {error}.") from None
        return done

    def joined(self, places: Iterable[int], gap: str, trim: bool) -> tuple[bytearray, np.ndarray] | None:
        """The cells row by row, with the gap after each, and where each row ends. None without pyarrow."""
        strings = [_as_strings(self.columns[place]) for place in places]
        if any(own is None for own in strings):
            return None
        strings = [pc.ascii_trim(own, " ") for own in strings] if trim else strings
        rows = pc.binary_join_element_wise(*strings, "", gap)
        _, offsets, data = rows.buffers()
        ends = np.frombuffer(offsets, np.int32, len(rows) + 1)
        return bytearray(memoryview(data or b"")[: ends[-1]]), ends[1:]

    def packed_ids(self, *places: int) -> np.ndarray:
        """The cells of these columns, row by row, without spaces around them and with a NUL after each."""
        if joined := self.joined(places, "\0", trim=True):
            text, _ = joined
        else:
            cells = chain.from_iterable(zip(*map(self.texts, places), strict=True))
            text = bytearray("\0".join([*map(str.strip, cells, repeat(" ")), ""]), "utf-8")
        if text.count(0) != len(places) * len(self.columns[0]):
            raise DataError(f"{self.where(0)} or later: an id holds a NUL character.")
        return np.frombuffer(text, np.uint8)


Part = Callable[[], Batch]  # some rows that are yet to be parsed. Any thread may call it


class Table(ABC):
    name: str
    header: list[str]
    head: tuple[str, Any] = "", b""  # the suffix of a file of its rows, and that file's header or schema
    skipped = 0  # how many lines of titles and comments lie above the header
    repeats: Collection[int] = ()  # the lines that repeat the header, as in files that were joined
    advice = ""  # what else to try if a column is not found

    @abstractmethod
    def parts(self, chosen: Sequence[str]) -> Iterator[Part]:
        """The rows of these columns. With none, the table must have only one."""

    def places(self, chosen: Sequence[str]) -> list[int]:
        return find_columns(self.name, self.header, chosen, self.advice)

    def describe(self, chosen: Sequence[str]) -> str:
        """The columns that were read and the lines that were not, as the end of a sentence."""
        names = ", ".join(name if name.isdecimal() else repr(name[:40]) for name in chosen or self.header)
        skipped = f"; skipped {self.skipped} line(s) at the top" if self.skipped else ""
        skipped += f"; skipped {len(self.repeats)} repeated header(s)" if self.repeats else ""
        return f" (column{'s' * (len(chosen) > 1)} {names}{skipped})"


def parse_ahead[T](parts: Iterable[Part], convert: Callable[[Batch], T]) -> Iterator[T]:
    """Each part, parsed and converted on one of a few threads."""
    return map_ahead(lambda part: convert(part()), parts, min(thread_count(), _MAX_PARSERS))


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
        if name not in header and name.isdecimal() and not int(name):
            raise SettingsError(f"Columns are counted from 1, and {file} has none called {name}.")
        if name not in header and not (name.isdecimal() and int(name) <= len(header)):
            raise DataError(f"{file} has no column {name!r}. Its columns are {listed}.{advice}")
        places.append(header.index(name) if name in header else int(name) - 1)
    return places or [0]


@cache
def has_pyarrow() -> bool:
    return find_spec("pyarrow") is not None


class Frame(Table):
    """Columns in memory."""

    def __init__(self, name: str, header: list[str], column: Callable[[int], list[Any]]) -> None:
        self.name, self.header, self._column = name, header, column

    @classmethod
    def of(cls, frame: Any) -> Frame:
        """A data frame of pandas or Polars."""
        return cls("the data frame", [*map(str, frame.columns)], lambda n: frame[frame.columns[n]].to_list())

    def parts(self, chosen: Sequence[str]) -> Iterator[Part]:
        columns = [self._column(place) for place in self.places(chosen)]
        for first in range(0, len(columns[0]), _ROWS_AT_ONCE):
            rows = [column[first : first + _ROWS_AT_ONCE] for column in columns]
            yield partial(Batch.numbered, rows, self.name, first)


def flattened(table: pa.Table) -> pa.Table:
    """With a column such as metadata.topic for each nested field."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def is_list(cell: Any) -> bool:
    return not isinstance(cell, (str, bytes, Mapping)) and isinstance(cell, Iterable)


def cell_text(cell: Any) -> str:
    """A missing value is empty. pandas makes floats of integers beside one, so 1.0 is written 1."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes) and len(cell) == 16:  # how Parquet stores a UUID
        return str(UUID(bytes=cell))
    if isinstance(cell, bytes | Iterable):
        raise TypeError(f"expected text; found {repr(cell)[:60]}")
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        if abs(float(cell)) > 2**53:
            raise TypeError(f"{cell} is stored as a float, which has lost its last digits")
        return str(int(cell))
    return "" if str(cell) in _MISSING else str(cell)


def refuse_floats(file: str, what: str, names: Collection[str]) -> None:
    """pandas writes 501 as 501.0 in any column that has a gap. Among words, the two may well differ."""
    twins = {name.removesuffix(".0") for name in names if name.endswith(".0")}
    if twins and 2 * sum(bool(NUMBER.fullmatch(name)) for name in names) > len(names):
        for number in sorted(twins.intersection(names)):
            raise DataError(
                f"Found both the {what} {number} and the {what} {number}.0 in {file}. "
                "If they are one, save the column as integers. If not, rename one."
            )


def _as_strings(column: Column) -> Any:
    """A pyarrow column of strings or integers as strings with none missing. None for any other column."""
    if isinstance(column, list):
        return None
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if column.type == pa.float64():
        with suppress(pa.ArrowInvalid):  # a fraction, or a number too large to be exact
            column = column.cast(pa.int64()).cast(pa.float64()).cast(pa.int64())
    is_plain = pa.types.is_integer(column.type) or column.type in (pa.string(), pa.large_string())
    return column.cast(pa.string()).fill_null("") if is_plain else None
