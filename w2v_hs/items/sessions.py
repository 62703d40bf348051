"""From an event log, in any order, to each user's sessions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from w2v_hs.errors import DataError, command_line, log
from w2v_hs.kernels.helpers import Ragged
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.model.vectors import unpack
from w2v_hs.settings import MAX_TOKEN_BYTES
from w2v_hs.storage.tables.table import NO_VALUE, Batch, Part, Table, parse_ahead, refuse_floats
from w2v_hs.text.lexicon import Lexicon

NUMBER, LOCAL, ZONED, DURATION = "a number", "a time without a zone", "a time with a zone", "a duration"
UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "days": 1 / 86_400}  # in a second
_EPOCH_TIMES = 3.2e8, 4.1e9  # the seconds from 1970 to 1980, and to 2100
_ADVICE = "Give --time-format: a strptime pattern such as '%d/%m/%Y %H:%M', or s, ms, us, ns or days."
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T]+(\d\d?)(?=:))?(.*)")
_SESSIONS_AT_ONCE = 1 << 13


class Times(NamedTuple):
    values: np.ndarray  # float64: seconds, or numbers whose unit is not yet known. NaN where there is no time
    kind: str | None  # times of different kinds cannot be compared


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


class EventLog:
    """Users and items as token ids, and times in seconds. With no column of times, all are 0.

    The chosen columns are those of the user, the item and any time. `missing` cells count as empty.
    """

    def __init__(self, tables: Iterable[Table], chosen: Sequence[str], format: str | None, missing: set[str]):
        self.item_names, self.user_names = Lexicon(), Lexicon()
        self._format, self._missing, self._rows = format, missing, 0
        self.kind: str | None = None
        parts, names, columns = list[Any](), list[str](), ""
        for table in tables:
            parts += self._read(table.parts(chosen))
            names.append(table.name)
            columns = table.describe(chosen) if table.header else columns
        name = names[0] if len(names) == 1 else f"{len(names):,} files"
        if not any(len(users) for users, _, _ in parts):
            raise DataError(f"Found no event with a user, an item and any time asked for in {name}.")
        self.users, self.items, self.times = map(np.concatenate, zip(*parts, strict=True))
        del parts
        if self.kind == NUMBER:
            self.times /= units_in_a_second(name, self.times, format)
        self.are_dates = self.kind not in (None, DURATION) and format not in UNITS
        self._report(f"{name}{columns}")

    def _parse(self, batch: Batch) -> tuple[Batch, np.ndarray, np.ndarray, Times]:
        times = Times(np.zeros(len(batch.columns[0])), None)
        if len(batch.columns) > 2:
            times = parse_times(batch, 2, self._format, self._missing)
        return batch, batch.packed_ids(0), batch.packed_ids(1), times

    def _read(self, parts: Iterable[Part]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for batch, users, items, (times, kind) in parse_ahead(parts, self._parse):
            if kind and self.kind not in (None, kind):
                raise DataError(f"{batch.where(0)}: this is {kind}, unlike those before it.")
            users = self.user_names.add(self.user_names.find_packed(users))
            items = self.item_names.add(self.item_names.find_packed(items, MAX_TOKEN_BYTES))
            whole = ~np.isnan(times)
            for ids, names in (users, self.user_names), (items, self.item_names):
                whole &= (ids >= RESERVED_IDS) & ~np.isin(ids, names.ids([*self._missing]))
            self.kind, self._rows = kind or self.kind, self._rows + len(whole)
            yield users[whole], items[whole], times[whole]

    def _report(self, name: str) -> None:
        found = []
        for what, ids, names in ("user", self.users, self.user_names), ("item", self.items, self.item_names):
            counts = np.bincount(ids, minlength=len(names))
            found.append(f"{np.count_nonzero(counts):,} {what}(s)")
            for sign, count in zip(NO_VALUE, counts[names.ids(NO_VALUE)].tolist(), strict=True):
                if count:
                    advice = command_line("--missing", sign)
                    log.warning(f"{count:,} row(s) have the {what} {sign}. If that means none, add {advice}")
            if b".0\0" in names.packed().tobytes():
                refuse_floats(name, what, names.words(counts > 0))
        if self.are_dates:
            first, last = (np.datetime64(int(time), "s") for time in (self.times.min(), self.times.max()))
            found.append(f"from {first} to {last}".replace("T", " "))
        elif self.kind:
            found.append(f"over {np.ptp(self.times) / 86_400:,.4g} days")
        log.info("Read %s rows of %s: %s.", f"{self._rows:,}", name, ", ".join(found))
        if skipped := self._rows - len(self.users):
            log.warning("Skipped %s row(s) with an empty cell or an overlong id.", f"{skipped:,}")


class Sessions(NamedTuple):
    """The `chosen` ones among all the sessions of a log, in order of their first event's time."""

    events: EventLog
    items: Ragged
    chosen: np.ndarray
    firsts: np.ndarray  # the number in the log of each chosen one's first event

    def lines(self) -> Iterator[np.ndarray]:
        for some in np.array_split(self.chosen, 1 + len(self.chosen) // _SESSIONS_AT_ONCE):
            starts, items = self.items.take(some)
            yield np.insert(items, starts[1:], LINE_END)

    def rows(self) -> Iterator[tuple[str, Any, list[str]]]:
        """Each one's user, start and items."""
        events, starts = self.events, self.events.times[self.firsts]
        users = np.array(unpack(events.user_names.packed()), object)
        names, bounds = np.array(unpack(events.item_names.packed()), object), self.items.starts
        if events.are_dates:
            unit: Any = "us" if (starts % 1).any() else "s"
            times = (starts * 1e6).round().astype("datetime64[us]")
            starts = np.datetime_as_string(times, unit, "naive" if events.kind == LOCAL else "UTC")
        items = (names[self.items.values[bounds[n] : bounds[n + 1]]].tolist() for n in self.chosen)
        shown = starts.tolist() if events.kind else [None] * len(starts)
        return zip(users[events.users[self.firsts]], shown, items, strict=True)


def cut_sessions(events: EventLog, gap: float, split_time: float) -> list[Sessions]:
    """The sessions before `split_time` and those from then on. Events at one time keep the log's order."""
    order = np.argsort(events.times, kind="stable")
    order = order[np.sort(events.users[order].astype(np.int64) << 32 | np.arange(len(order))) & 0xFFFFFFFF]
    times = events.times[order]
    ends_one = (np.diff(times) > gap) | np.diff(times >= split_time) | (np.diff(events.users[order]) != 0)
    items = Ragged(np.flatnonzero(np.concatenate([[True], ends_one, [True]])), events.items[order])
    starts = times[items.starts[:-1]]
    parts = np.split(np.argsort(starts, kind="stable"), [np.count_nonzero(starts < split_time)])
    return [Sessions(events, items, part, order[items.starts[part]]) for part in parts]


def start_of_hold_out(times: np.ndarray, seconds: float | None, share: float) -> float:
    """When the latest so many `seconds` begin, or else the latest `share` of the events."""
    start = float(np.quantile(times, 1 - share) if seconds is None else times.max() - seconds)
    held = np.count_nonzero(times >= start) / len(times)
    if held == 1:
        raise DataError("--hold-out would take every event, and leave none to train on. Hold out less.")
    if seconds is None and abs(held - share) > share / 4:
        log.warning("Held out %.0f%% of the events, since those at one time stay together.", 100 * held)
    else:
        log.info("Held out %.1f%% of the events.", 100 * held)
    return start
