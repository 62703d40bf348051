"""Times and durations in an event log, as seconds."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_hs.errors import DataError

_NUMBER, _LOCAL, _ZONED = "a number", "a time without a zone", "a time with a zone"
_EPOCH_UNITS = (1e17, 1e9), (1e14, 1e6), (1e11, 1e3)  # past these sizes, the year would be absurd


class Times(NamedTuple):
    values: np.ndarray
    """float64: seconds, or numbers whose unit is not yet known. NaN where there is no time."""
    kind: str | None
    """Times of different kinds cannot be compared."""


class BadTimeError(ValueError):
    """Its arguments are the place of the cell in its column, and what is wrong."""


def parse_times(column: pa.Array) -> Times:
    if column.null_count == len(column):
        return Times(np.full(len(column), np.nan), None)
    if (
        pa.types.is_temporal(column.type)
        or pa.types.is_integer(column.type)
        or pa.types.is_floating(column.type)
    ):
        return _typed(column)
    text = column.cast(pa.string())
    text = pc.if_else(pc.equal(text, ""), None, text)
    for kind in pa.float64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC"):
        with suppress(pa.ArrowInvalid):
            text[:100].cast(kind)  # a failure is slow, because it is found for every cell
            return _typed(text.cast(kind))
    return _one_by_one(text.to_pylist())


def _typed(column: pa.Array) -> Times:
    if not pa.types.is_temporal(column.type):
        return Times(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), _NUMBER)
    zone = getattr(column.type, "tz", None)
    ticks = column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False)
    return Times(ticks.to_numpy(zero_copy_only=False) / 1e6, _ZONED if zone else _LOCAL)


def _one_by_one(cells: list[str | None]) -> Times:
    """For the spellings that pyarrow refuses, and to find the cell that nothing can read."""
    values, kinds = np.full(len(cells), np.nan), set()
    for place, cell in enumerate(cells):
        if cell := (cell or "").strip():
            try:
                values[place], kind = _parse(cell)
            except ValueError:
                has_parts = re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", cell)
                fault = "may have its day or its month first" if has_parts else "is no time"
                raise BadTimeError(place, f"{cell[:40]!r} {fault}") from None
            kinds.add(kind)
            if len(kinds) > 1:
                raise BadTimeError(place, f"{cell[:40]!r} is {kind}, unlike those before it")
    return Times(values, next(iter(kinds), None))


def _parse(cell: str) -> tuple[float, str]:
    if re.fullmatch(r"[-+]?\d+(\.\d*)?", cell):
        return float(cell), _NUMBER
    time = datetime.fromisoformat(re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", re.sub(r" ?UTC$", "Z", cell)))
    return (time.timestamp(), _ZONED) if time.tzinfo else (time.replace(tzinfo=UTC).timestamp(), _LOCAL)


def to_seconds(file: str, times: np.ndarray, kind: str | None) -> None:
    """Scale numbers in place. Their size tells whether they count seconds, milliseconds and so on."""
    if kind != _NUMBER:
        return
    low, high = times.min(), times.max()
    packed = [scale for scale in (1, 1e4, 1e6) if 1990_01_01 * scale <= low <= high < 2100_00_00 * scale]
    is_date = packed and all(
        101 <= time // packed[0] % 1e4 <= 1231 and 1 <= time // packed[0] % 100 <= 31 for time in times[:1000]
    )
    if is_date or (3e4 < low <= high < 6e4 and (times % 1).any()) or not math.isfinite(high - low):
        raise DataError(
            f"{file}, row 1: the time {times[0]:.15g} may be a date's digits or a spreadsheet's days, "
            "and not seconds. Write times as 2024-12-31 23:59:59."
        )
    times /= next((unit for size, unit in _EPOCH_UNITS if high >= size), 1)
