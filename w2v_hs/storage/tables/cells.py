"""A table's cells as text. The same cell gives the same text in every format."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain, repeat
from typing import Any
from uuid import UUID

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.storage.tables.table import Batch, Column

_MISSING = "None", "nan", "<NA>", "NaT"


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


def values_of(column: Column) -> list[Any]:
    return column if isinstance(column, list) else column.to_pylist()


def texts_of(batch: Batch, place: int) -> list[str]:
    """The cells of one of its columns."""
    texts = values_of(batch.columns[place])
    if set(map(type, texts)) == {str}:
        return texts
    done: list[str] = []
    try:
        done += map(cell_text, texts)
    except TypeError as error:
        raise DataError(f"{batch.where(len(done))}: {error}.") from None
    return done


def as_strings(column: Column) -> Any:
    """A pyarrow column of strings or integers as strings with none missing. None for any other column."""
    if isinstance(column, list):
        return None
    import pyarrow as pa

    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if column.type == pa.float64():
        with suppress(pa.ArrowInvalid):  # a fraction, or a number too large to be exact
            column = column.cast(pa.int64()).cast(pa.float64()).cast(pa.int64())
    is_plain = pa.types.is_integer(column.type) or column.type in (pa.string(), pa.large_string())
    return column.cast(pa.string()).fill_null("") if is_plain else None


def joined_bytes(columns: list[Any], gap: str) -> tuple[bytearray, np.ndarray]:
    """The cells of pyarrow string columns, row by row, with the gap after each. Also where each row ends."""
    import pyarrow.compute as pc

    rows = pc.binary_join_element_wise(*columns, "", gap)
    _, offsets, data = rows.buffers()
    ends = np.frombuffer(offsets, np.int32, len(rows) + 1)
    return bytearray(memoryview(data or b"")[: ends[-1]]), ends[1:]


def packed_ids(batch: Batch, *places: int) -> np.ndarray:
    """The cells of these columns, row by row, without spaces around them and with a NUL after each."""
    strings = [as_strings(batch.columns[place]) for place in places]
    if all(own is not None for own in strings):
        import pyarrow.compute as pc

        text, _ = joined_bytes([pc.ascii_trim(own, " ") for own in strings], "\0")
    else:
        cells = chain.from_iterable(zip(*(texts_of(batch, place) for place in places), strict=True))
        text = bytearray("\0".join([*map(str.strip, cells, repeat(" ")), ""]), "utf-8")
    if text.count(0) != len(places) * len(batch.columns[0]):
        raise DataError(f"{batch.where(0)} or later: an id holds a NUL character.")
    return np.frombuffer(text, np.uint8)
