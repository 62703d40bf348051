"""From an event log, in any order, to each user's sessions."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from w2v_hs.corpus.lexicon import Lexicon
from w2v_hs.corpus.sequences import Sequences
from w2v_hs.errors import DataError
from w2v_hs.kernels.constants import LINE_END, RESERVED_IDS
from w2v_hs.kernels.jit import kernel
from w2v_hs.machine import thread_count
from w2v_hs.parallel import map_ahead
from w2v_hs.settings import MAX_TOKEN_BYTES
from w2v_hs.storage.decoding import Encoding
from w2v_hs.storage.inputs import open_members
from w2v_hs.storage.tables.columns import Part, read_parts, table_format

_log = logging.getLogger(__name__)
_SESSIONS_AT_ONCE = 1 << 13


class EventLog:
    """Users and items as token ids, and times in seconds. With no column of times, all are 0."""

    def __init__(self, files: Sequence[Path], columns: Sequence[str], encoding: Encoding) -> None:
        self.lexicon, self._user_names = Lexicon(), Lexicon()
        self._parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._kind: str | None = None
        self._skipped = 0
        for member in (member for file in files for member in open_members(file)):
            self._read(
                member.name, read_parts(member, table_format(member, True) or "csv", columns, encoding)
            )
        if not any(len(users) for users, _, _ in self._parts):
            raise DataError(f"Found no event with a user, an item and any time asked for in {files[0]}.")
        if self._skipped:
            _log.warning("Skipped %s row(s) with an empty cell or an overlong id.", f"{self._skipped:,}")
        self.users, self.items, self.times = map(np.concatenate, zip(*self._parts, strict=True))
        self.n_users = len(self._user_names)
        del self._parts, self._user_names
        from w2v_hs.recommendation.times import to_seconds

        to_seconds(str(files[0]), self.times, self._kind)

    def _read(self, file: str, parts: Iterator[Part]) -> None:
        from w2v_hs.corpus.rows import cell_spans
        from w2v_hs.recommendation.times import BadTimeError, Times, parse_times

        def parse(part: Part) -> tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray], Times]:
            users, items, *times = part()
            return (
                cell_spans(file, users),
                cell_spans(file, items),
                parse_times(*times) if times else Times(np.zeros(len(users)), None),
            )

        row = 1
        try:
            for user_spans, item_spans, (times, kind) in map_ahead(parse, parts, min(thread_count(), 4)):
                if kind and self._kind not in (None, kind):
                    raise BadTimeError(0, f"this is {kind}, unlike those before it")
                users = self._user_names.add(self._user_names.find(*user_spans))
                items = self.lexicon.add(self.lexicon.find(*item_spans, MAX_TOKEN_BYTES))
                whole = (users >= RESERVED_IDS) & (items >= RESERVED_IDS) & ~np.isnan(times)
                self._parts.append((users[whole], items[whole], times[whole]))
                self._kind, self._skipped = kind or self._kind, self._skipped + len(whole) - int(whole.sum())
                row += len(users)
        except BadTimeError as error:
            place, fault = error.args
            raise DataError(
                f"{file}, row {row + place:,} below the header: {fault}. Write times as 2024-12-31 23:59:59, "
                "or as seconds since 1970."
            ) from None


class Sessions(NamedTuple):
    """Session n is items[begins[n]:ends[n]]. They are in order of their first event's time."""

    items: np.ndarray
    begins: np.ndarray
    ends: np.ndarray

    def lines(self) -> Iterator[np.ndarray]:
        for first in range(0, len(self.begins), _SESSIONS_AT_ONCE):
            begins, ends = (bounds[first : first + _SESSIONS_AT_ONCE] for bounds in (self.begins, self.ends))
            stops = np.cumsum(ends - begins + 1)
            ids = self.items.take(
                np.arange(stops[-1]) + np.repeat(ends + 1 - stops, ends - begins + 1), mode="clip"
            )
            ids[stops - 1] = LINE_END
            yield ids


def cut_sessions(log: EventLog, gap: float, split_time: float) -> tuple[Sequences, Sequences]:
    """The sessions before `split_time` and those from then on. Events at one time keep the log's order."""
    by_time, order = np.argsort(log.times, kind="stable"), np.empty(len(log.times), np.int64)
    counts = np.bincount(log.users, minlength=log.n_users)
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
    earlier, later = (
        Sequences(log.lexicon, Sessions(items, begins[part], ends[part]).lines) for part in parts
    )
    return earlier, later


@kernel
def _group(events: np.ndarray, users: np.ndarray, places: np.ndarray, grouped: np.ndarray) -> None:
    """A counting sort by user. `places` says where each user's events are to begin."""
    for event in events:
        user = np.uint32(users[np.uint64(event)])
        grouped[np.uint64(places[user])] = event
        places[user] += 1
