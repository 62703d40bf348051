"""The times of an event log, as seconds."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from w2v_hs.errors import DataError, command_line
from w2v_hs.storage.tables.table import NO_VALUE, Batch

NUMBER, LOCAL, ZONED, DURATION = "a number", "a time without a zone", "a time with a zone", "a duration"
UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "days": 1 / 86_400}  # in a second
_EPOCH_TIMES = 3.2e8, 4.1e9  # the seconds from 1970 to 1980, and to 2100
_ADVICE = "Give --time-format: a strptime pattern such as '%d/%m/%Y %H:%M', or s, ms, us, ns or days."
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T]+(\d\d?)(?=:))?(.*)")


class Times(NamedTuple):
    values: np.ndarray
    """float64: seconds, or numbers whose unit is not yet known. NaN where there is no time."""
    kind: str | None
    """Times of different kinds cannot be compared."""


def parse_times(batch: Batch, place: int, format: str | None, missing: set[str]) -> Times:
    pattern = None if format in UNITS else format
    column = batch.columns[place]
    times = None if isinstance(column, list) else _with_pyarrow(column, pattern, missing)
    values, kind = times or _cell_by_cell(batch, place, pattern, missing)
    for text in missing:  # in a column of numbers or of typed times, it is no longer text
        with suppress(ValueError):
            values = np.where(values == _parse(text, pattern)[0], np.nan, values)
    return Times(values, kind)


def _cell_by_cell(batch: Batch, place: int, pattern: str | None, missing: set[str]) -> Times:
    cells = [cell.strip() for cell in batch.texts(place)]
    seconds, kind = dict.fromkeys(["", *missing], np.nan), None
    for cell in (cell for cell in dict.fromkeys(cells) if cell not in seconds):
        try:
            seconds[cell], own = _parse(cell, pattern)
            if kind not in (None, own):
                raise ValueError(f"is {own}, unlike those before it")
            kind = own
        except ValueError as error:
            advice = f"If it means none, add {command_line('--missing', cell)}"
            advice = advice if cell in NO_VALUE else _ADVICE
            raise DataError(f"{batch.where(cells.index(cell))}: {cell[:40]!r} {error}. {advice}") from None
    return Times(np.fromiter(map(seconds.__getitem__, cells), float), kind)


def _with_pyarrow(column: Any, pattern: str | None, missing: set[str]) -> Times | None:
    """Typed times, and text that is all numbers or all ISO times."""
    if column.type in (pa.string(), pa.large_string()) and not pattern:
        text = pc.if_else(pc.is_in(column, pa.array(["", *missing], column.type)), None, column)
        for kind in pa.float64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC"):
            with suppress(pa.ArrowInvalid):
                text[:100].cast(kind)  # a failure is slow, because it is found for every cell
                typed = text.cast(kind)
                if kind != pa.float64() or pc.all(pc.is_finite(typed)).as_py():  # it reads "NaN" as a number
                    return _with_pyarrow(typed, None, missing)
    if column.null_count == len(column):
        return Times(np.full(len(column), np.nan), None)
    if (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)) and not pattern:
        return Times(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), NUMBER)
    if pa.types.is_duration(column.type):
        unit, name = pa.duration("us"), DURATION
    elif pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        unit = pa.timestamp("us", getattr(column.type, "tz", None))
        name = ZONED if unit.tz else LOCAL
    else:
        return None
    ticks = column.cast(unit, safe=False).cast(pa.int64()).cast(pa.float64(), safe=False)
    return Times(ticks.to_numpy(zero_copy_only=False) / 1e6, name)


def _parse(cell: str, pattern: str | None) -> tuple[float, str]:
    if not pattern and re.fullmatch(r"[-+]?\d+(\.\d*)?([eE][-+]?\d\d?)?", cell):
        return float(cell), NUMBER
    if not pattern and re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", cell):
        raise ValueError("may have its day or its month first")
    if not pattern and re.search(r"[ T]\d\d?[.,]\d", cell):
        raise ValueError("may have minutes or a fraction after its hour")
    try:
        time = datetime.strptime(cell, pattern) if pattern else datetime.fromisoformat(_as_iso(cell))
    except ValueError, re.error:
        raise ValueError(f"does not fit {pattern!r}" if pattern else "is no time with a date") from None
    return (time.timestamp(), ZONED) if time.tzinfo else (time.replace(tzinfo=UTC).timestamp(), LOCAL)


def _as_iso(cell: str) -> str:
    if found := _YEAR_FIRST.fullmatch(cell):
        year, month, day, hour, rest = found.groups()
        cell = f"{year}-{month:0>2}-{day:0>2}{f'T{hour:0>2}' if hour else ''}{rest}"
    return re.sub(r" ?(?:UTC|GMT)$| (?=[-+]\d)", lambda zone: "Z" * zone[0][-1].isalpha(), cell)


def units_in_a_second(name: str, numbers: np.ndarray, format: str | None) -> float:
    """Numbers tell their own unit only if they are all plausible times since 1970."""
    low, high = float(numbers.min()), float(numbers.max())
    if format in UNITS and np.isfinite(high - low):
        return UNITS[format]
    # As in 2024010209, which has a year, a month, a day and an hour.
    is_digits = 1990e6 <= low < 2100e6 and (numbers[:1000, None] // [1e4, 100, 1] % 100 <= [12, 31, 23]).all()
    for unit in 1.0, 1e3, 1e6, 1e9:
        if _EPOCH_TIMES[0] <= low / unit <= high / unit <= _EPOCH_TIMES[1] and not is_digits:
            return unit
    raise DataError(
        f"The times of {name} run from {low:.15g} to {high:.15g}, so they are not plainly in one unit "
        f"since 1970. They may be a date's digits, a spreadsheet's days or offsets. {_ADVICE}"
    )


def describe_span(first: float, last: float, are_dates: bool) -> str:
    if not are_dates:
        return f"over {(last - first) / 86_400:,.4g} days"
    return f"from {np.datetime64(int(first), 's')} to {np.datetime64(int(last), 's')}".replace("T", " ")
