"""From an event log, in any order, to each user's sessions."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import DataError, command_line
from w2v_hs.items.sequences import Sequences
from w2v_hs.items.times import DURATION, NUMBER, UNITS, Times, describe_span, parse_times, units_in_a_second
from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.settings import MAX_TOKEN_BYTES
from w2v_hs.storage.tables.table import NO_VALUE, Batch, Part, Table, parse_ahead, refuse_floats
from w2v_hs.text.lexicon import Lexicon

_log = logging.getLogger(__name__)
_SESSIONS_AT_ONCE = 1 << 13


class EventLog:
    """Users and items as token ids, and times in seconds. With no column of times, all are 0.

    The chosen columns are those of the user, the item and any time. `missing` cells count as empty.
    """

    def __init__(self, tables: Iterable[Table], chosen: Sequence[str], format: str | None, missing: set[str]):
        self.item_names, self.user_names = Lexicon(), Lexicon()
        self._format, self._missing, self._rows = format, missing, 0
        self._kind: str | None = None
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
        if self._kind == NUMBER:
            self.times /= units_in_a_second(name, self.times, format)
        self._report(f"{name}{columns}")

    def _parse(self, batch: Batch) -> tuple[Batch, np.ndarray, np.ndarray, Times]:
        times = Times(np.zeros(len(batch.columns[0])), None)
        if len(batch.columns) > 2:
            times = parse_times(batch, 2, self._format, self._missing)
        return batch, batch.packed_ids(0), batch.packed_ids(1), times

    def _read(self, parts: Iterable[Part]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for batch, users, items, (times, kind) in parse_ahead(parts, self._parse):
            if kind and self._kind not in (None, kind):
                raise DataError(f"{batch.where(0)}: this is {kind}, unlike those before it.")
            users = self.user_names.add(self.user_names.find_packed(users))
            items = self.item_names.add(self.item_names.find_packed(items, MAX_TOKEN_BYTES))
            whole = ~np.isnan(times)
            for ids, names in (users, self.user_names), (items, self.item_names):
                whole &= (ids >= RESERVED_IDS) & ~np.isin(ids, names.ids([*self._missing]))
            self._kind, self._rows = kind or self._kind, self._rows + len(whole)
            yield users[whole], items[whole], times[whole]

    def _report(self, name: str) -> None:
        found = []
        for what, ids, names in ("user", self.users, self.user_names), ("item", self.items, self.item_names):
            counts = np.bincount(ids, minlength=len(names))
            found.append(f"{np.count_nonzero(counts):,} {what}(s)")
            for sign, count in zip(NO_VALUE, counts[names.ids(NO_VALUE)].tolist(), strict=True):
                if count:
                    advice = command_line("--missing", sign)
                    _log.warning(f"{count:,} row(s) have the {what} {sign}. If that means none, add {advice}")
            if b".0\0" in names.packed().tobytes():
                refuse_floats(name, what, names.words(counts > 0))
        if self._kind:
            are_dates = self._kind != DURATION and self._format not in UNITS
            found.append(describe_span(self.times.min(), self.times.max(), are_dates))
        _log.info("Read %s rows of %s: %s.", f"{self._rows:,}", name, ", ".join(found))
        if skipped := self._rows - len(self.users):
            _log.warning("Skipped %s row(s) with an empty cell or an overlong id.", f"{skipped:,}")


class Sessions(NamedTuple):
    """Session n is items[begins[n]:ends[n]]. They are in order of their first event's time."""

    items: np.ndarray
    begins: np.ndarray
    ends: np.ndarray

    def lines(self) -> Iterator[np.ndarray]:
        for first in range(0, len(self.begins), _SESSIONS_AT_ONCE):
            begins, ends = (bounds[first : first + _SESSIONS_AT_ONCE] for bounds in (self.begins, self.ends))
            sizes = ends - begins + 1  # with the end of the line
            stops = np.cumsum(sizes)
            ids = self.items.take(np.arange(stops[-1]) + np.repeat(ends + 1 - stops, sizes), mode="clip")
            ids[stops - 1] = LINE_END
            yield ids


def cut_sessions(log: EventLog, gap: float, split_time: float) -> tuple[Sequences, Sequences]:
    """The sessions before `split_time` and those from then on. Events at one time keep the log's order."""
    by_time, order = np.argsort(log.times, kind="stable"), np.empty(len(log.times), np.int64)
    counts = np.bincount(log.users, minlength=len(log.user_names))
    user_starts = np.cumsum(counts) - counts
    _group(by_time, log.users, user_starts.copy(), order)
    del by_time
    items, times = log.items[order], log.times[order]
    del order
    is_first = np.concatenate([[True], np.diff(times) > gap])
    is_first[1:] |= np.diff(times >= split_time)
    is_first[user_starts[counts > 0]] = True
    begins = np.flatnonzero(is_first)
    ends, in_order = np.append(begins[1:], len(items)), np.argsort(times[begins], kind="stable")
    parts = np.split(in_order, [np.count_nonzero(times[begins] < split_time)])
    earlier, later = (Sessions(items, begins[part], ends[part]) for part in parts)
    return Sequences(log.item_names, earlier.lines), Sequences(log.item_names, later.lines)


@kernel
def _group(events: np.ndarray, users: np.ndarray, places: np.ndarray, grouped: np.ndarray) -> None:
    """A counting sort by user. `places` says where each user's events are to begin."""
    for event in events:
        user = np.uint32(users[np.uint64(event)])
        grouped[np.uint64(places[user])] = event
        places[user] += 1


def start_of_hold_out(times: np.ndarray, seconds: float | None, share: float) -> float:
    """When the latest so many `seconds` begin, or else the latest `share` of the events."""
    start = float(np.quantile(times, 1 - share) if seconds is None else times.max() - seconds)
    held = np.count_nonzero(times >= start) / len(times)
    if held == 1:
        raise DataError("--hold-out would take every event, and leave none to train on. Hold out less.")
    if seconds is None and abs(held - share) > share / 4:
        _log.warning("Held out %.0f%% of the events, since those at one time stay together.", 100 * held)
    else:
        _log.info("Held out %.1f%% of the events.", 100 * held)
    return start
