"""Making corpora: sessions from an event log, and walks from a graph."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from w2v_hs.errors import SettingsError
from w2v_hs.items.edge_lists import load_edges
from w2v_hs.items.sequences import Sequences
from w2v_hs.items.sessions import EventLog, cut_sessions, start_of_hold_out
from w2v_hs.items.times import UNITS
from w2v_hs.items.walks import Walks, make_graph, walk
from w2v_hs.machine import thread_count
from w2v_hs.model.vectors import words_of
from w2v_hs.settings import MAX_WALK_LENGTH, SESSION_GAP, WALK_LENGTH, WALKS, Settings, StrPath, check_number
from w2v_hs.storage.inputs import open_members
from w2v_hs.storage.outputs import check_writable
from w2v_hs.storage.reader import Decoding, Reader, column_names
from w2v_hs.storage.streams import paths_among, real_path
from w2v_hs.storage.table_writer import check_name
from w2v_hs.storage.tables.opening import open_table
from w2v_hs.storage.tables.table import Frame
from w2v_hs.text.sources import Files

_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


def sessions(
    events: Any,
    *,
    user: str | int,
    item: str | int,
    time: str | int | None = None,
    time_format: str | None = None,
    missing: str | Iterable[str] = (),
    gap: str | float | None = None,
    output: StrPath | None = None,
    hold_out: str | None = None,
    held_out_output: StrPath | None = None,
    **reading: Unpack[Decoding],
) -> Sequences:
    """Each user's items in order of `time`, cut wherever more than `gap` passes between two events.

    `user`, `item` and `time` are columns of the table files, or of a data frame. `gap` is seconds, a
    duration such as "30m", which is the default, or "none". `hold_out` is the latest part, as a duration or
    a share such as "10%". It is left out of the result and written to `held_out_output`.
    """
    if time is None and (gap is not None or hold_out is not None or time_format is not None):
        raise SettingsError("--gap, --hold-out and --time-format need --time.")
    if (hold_out is None) != (held_out_output is None):
        raise SettingsError("--hold-out and --held-out-output go together.")
    if time_format is not None and "%" not in time_format and time_format not in UNITS:
        raise SettingsError(f"--time-format must be a strptime pattern, or one of {', '.join(UNITS)}.")
    seconds = math.inf if gap == "none" else _duration("--gap", SESSION_GAP if gap is None else gap)
    share = re.fullmatch(r"(\d\d?(?:\.\d+)?)%", str(hold_out))
    latest = None if share or hold_out is None else _duration("--hold-out", hold_out)
    reader = Reader([user, item] if time is None else [user, item, time], **reading)
    paths = [] if hasattr(events, "columns") else paths_among(events) or list(events)
    if len(paths_among(*paths)) < len(paths):
        raise TypeError("sessions() takes the paths of table files, or a data frame.")
    files = Files(paths_among(*paths), reader).files
    _check_outputs(paths_among(output, held_out_output), files)
    tables = (open_table(member, reader) for file in files for member in open_members(file))
    log = EventLog(tables if paths else [Frame.of(events)], reader.columns, time_format, {*words_of(missing)})
    split_time = math.inf
    if hold_out is not None:
        split_time = start_of_hold_out(log.times, latest, float(share[1]) / 100 if share else 0)
    earlier, later = cut_sessions(log, seconds, split_time)
    for part, target in (later, held_out_output), (earlier, output):
        if target is not None:
            part.save(target)
    return earlier


def walks(
    edges: Any,
    *,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | None = None,
    bipartite: bool = False,
    walks: int = WALKS,
    length: int = WALK_LENGTH,
    p: float = 1.0,
    q: float = 1.0,
    directed: bool = False,
    seed: int = Settings.seed,
    output: StrPath | None = None,
    threads: int | None = None,
    **reading: Unpack[Decoding],
) -> Sequences:
    """So many `walks` of `length` nodes from each node. A seed gives the same ones on any number of threads.

    `edges` is a table file, a data frame, or tuples of two nodes and perhaps a weight. `p` and `q` are
    node2vec's biases: a high `p` avoids stepping back, and a high `q` stays near.
    """
    biases = (check_number(name, value, 0.001, 1000, float) for name, value in (("p", p), ("q", q)))
    chosen = Walks(check_number("walks", walks), check_number("length", length, 2, MAX_WALK_LENGTH), *biases)
    seed, threads = check_number("seed", seed, 0), thread_count(threads)
    if (source is None) != (target is None):
        raise SettingsError("--source and --target go together.")
    reader = Reader([column for column in (source, target) if column is not None], **reading)
    _check_outputs(paths_among(output), paths_among(edges))
    found, is_symmetric = load_edges(edges, reader, column_names(weight), bipartite)
    graph = make_graph(found, directed and not is_symmetric)
    made = Sequences(found.names, partial(walk, graph, chosen, seed, threads))
    if output is not None:
        made.save(output)
    return made


def _check_outputs(outputs: list[Path], inputs: Sequence[Path]) -> None:
    if len(set(map(real_path, outputs))) < len(outputs):
        raise SettingsError("Two of the outputs are the same file.")
    for path in outputs:
        check_name(path, "Sequences are lines of text, so use .txt.")
        check_writable(path, inputs)


def _duration(option: str, given: str | float) -> float:
    found = re.fullmatch(r"(\d+\.?\d*) ?([a-z]*)", str(given))
    if not found or found[2] not in _UNITS:
        raise SettingsError(f"{option} must be a duration such as 90s, 30m, 12h, 7d or 2w, not {given!r}.")
    return float(found[1]) * _UNITS[found[2]]
