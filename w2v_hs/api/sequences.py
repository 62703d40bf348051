"""Making corpora: sessions from an event log, and walks from a graph."""

import math
import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from w2v_hs.corpus.files import Files
from w2v_hs.corpus.sequences import Sequences
from w2v_hs.errors import SettingsError
from w2v_hs.machine import thread_count
from w2v_hs.recommendation.graphs import read_graph
from w2v_hs.recommendation.sessions import EventLog, cut_sessions
from w2v_hs.recommendation.walks import Walks, walk
from w2v_hs.settings import (
    ENCODING,
    MAX_WALK_LENGTH,
    SESSION_GAP,
    STRICT,
    WALK_LENGTH,
    WALKS,
    Settings,
    StrPath,
    check_number,
    flag,
)
from w2v_hs.storage.decoding import Encoding
from w2v_hs.storage.outputs import check_writable
from w2v_hs.storage.streams import real_path
from w2v_hs.storage.tables.columns import column_names

_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


def sessions(
    events: StrPath | Iterable[StrPath],
    *,
    user: str | int,
    item: str | int,
    time: str | int | None = None,
    gap: str | float | None = None,
    output: StrPath | None = None,
    hold_out: str | None = None,
    held_out_output: StrPath | None = None,
    encoding: str = ENCODING,
    encoding_errors: str = STRICT,
) -> Sequences:
    """Each user's items in order of `time`, cut wherever more than `gap` passes between two events.

    `user`, `item` and `time` are columns of the CSV, TSV, JSON Lines or Parquet files. `gap` is seconds, a
    duration such as "30m", which is the default, or "none". `hold_out` is the latest part, as a duration or
    a share such as "10%". It is left out of the result and written to `held_out_output`.
    """
    if time is None and (gap is not None or hold_out is not None):
        raise SettingsError("--gap and --hold-out need --time.")
    if (hold_out is None) != (held_out_output is None):
        raise SettingsError("--hold-out and --held-out-output go together.")
    seconds = math.inf if gap == "none" else _duration("gap", SESSION_GAP if gap is None else gap)
    share = re.fullmatch(r"(\d\d?(?:\.\d+)?)%", str(hold_out))
    latest = None if share or hold_out is None else _duration("hold_out", hold_out)
    paths = [Path(path) for path in ([events] if isinstance(events, str | os.PathLike) else events)]
    reading = Encoding(encoding, encoding_errors)
    files, outputs = (
        Files(paths, reading, (), ()).files,
        [Path(path) for path in (output, held_out_output) if path is not None],
    )
    if len(set(map(real_path, outputs))) < len(outputs):
        raise SettingsError("Two of the outputs are the same file.")
    for path in outputs:
        check_writable(path, files)
    log = EventLog(files, column_names([user, item] if time is None else [user, item, time]), reading)
    split_time = math.inf if latest is None else log.times.max() - latest
    if share:
        split_time = float(np.quantile(log.times, 1 - float(share[1]) / 100))
    earlier, later = cut_sessions(log, seconds, split_time)
    for part, target in (later, held_out_output), (earlier, output):
        if target is not None:
            part.save(target)
    return earlier


def walks(
    edges: StrPath,
    *,
    walks: int = WALKS,
    length: int = WALK_LENGTH,
    p: float = 1.0,
    q: float = 1.0,
    directed: bool = False,
    seed: int = Settings.seed,
    output: StrPath | None = None,
    encoding: str = ENCODING,
    encoding_errors: str = STRICT,
    threads: int | None = None,
) -> Sequences:
    """So many `walks` of `length` nodes from each node. A seed gives the same ones on any number of threads.

    A line of `edges` is two nodes and perhaps a weight. `p` and `q` are node2vec's biases: a high `p` avoids
    stepping back, and a high `q` stays near.
    """
    biases = (check_number(name, value, 0.001, 1000, float) for name, value in (("p", p), ("q", q)))
    chosen = Walks(check_number("walks", walks), check_number("length", length, 2, MAX_WALK_LENGTH), *biases)
    seed, threads = check_number("seed", seed, 0), thread_count(threads)
    if output is not None:
        check_writable(Path(output), [Path(edges)])
    graph, lexicon = read_graph(Path(edges), Encoding(encoding, encoding_errors), directed, threads)
    made = Sequences(lexicon, partial(walk, graph, chosen, seed, threads))
    if output is not None:
        made.save(output)
    return made


def _duration(name: str, given: str | float) -> float:
    found = re.fullmatch(r"(\d+\.?\d*) ?([a-z]*)", str(given))
    if not found or found[2] not in _UNITS:
        raise SettingsError(
            f"{flag(name)} must be a duration such as 90s, 30m, 12h, 7d or 2w, not {given!r}."
        )
    return float(found[1]) * _UNITS[found[2]]
