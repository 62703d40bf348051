"""Preparing a corpus: its words and phrases, sessions from an event log, and walks on a graph."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from w2v_hs import settings
from w2v_hs.errors import Callback, SettingsError, ignore, unfailing
from w2v_hs.items.edge_lists import load_edges
from w2v_hs.items.model import untrained
from w2v_hs.items.sessions import UNITS, EventLog, cut_sessions, start_of_hold_out
from w2v_hs.items.walks import Walks, make_graph, walk
from w2v_hs.machine import thread_count
from w2v_hs.model.spelling import Phrase, Rules, Spelling
from w2v_hs.model.vectors import words_of
from w2v_hs.settings import Settings, StrPath, Threads, check_number, given_only
from w2v_hs.storage.inputs import open_members
from w2v_hs.storage.lists import read_phrases, write_phrases, write_vocabulary
from w2v_hs.storage.outputs import check_writable, is_stream, paths_among, real_path
from w2v_hs.storage.reader import Decoding, Reader, Reading, column_names
from w2v_hs.storage.table_writer import check_name, check_table_name, table_suffix, write_table
from w2v_hs.storage.tables import open_table
from w2v_hs.storage.tables.table import Frame
from w2v_hs.text.blocks import Source
from w2v_hs.text.phrases import Collocation, learn_phrases
from w2v_hs.text.prose import fit_spelling, tokenizer_for
from w2v_hs.text.rows import Sequences
from w2v_hs.text.sources import Corpus, Files, open_source
from w2v_hs.text.spool import Census, Spool
from w2v_hs.text.tokens import TokenStream
from w2v_hs.trees.building import huffman_tree
from w2v_hs.words.settings import COUNTING

Phrases = StrPath | Iterable[Collocation | Sequence[str]]
_SESSION_TABLES = ".jsonl", ".parquet"
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


def vocab(
    corpus: Corpus,
    *,
    output: StrPath | None = None,
    codes: bool = False,
    phrases: Phrases | None = None,
    threads: Threads = None,
    progress: Callback = ignore,
    **options: Any,
) -> dict[str, int]:
    """The words that `train` would keep, with their counts, most frequent first.

    `output` gets "word count" lines, followed by the word's Huffman code if `codes`.
    The other keywords are those of `train` that read the text and choose its words.
    """
    model, given = untrained(given_only(**{name: options.pop(name, None) for name in COUNTING}))
    source = _checked_source(corpus, Reader(**options), output, paths_among(phrases))
    model.set_phrases(listed := phrase_list(phrases, model.spelling))
    tokenizer = tokenizer_for(source.preview())
    chosen = model.settings = fit_spelling(model.settings, tokenizer, given, "--phrases" * bool(listed))
    census = Census.of(TokenStream(source, model.rules, thread_count(threads)), unfailing(progress))
    vocabulary = census.vocabulary(chosen.min_count, chosen.max_vocab)
    if output is not None:
        write_vocabulary(Path(output), vocabulary, huffman_tree(vocabulary.counts).codes() if codes else None)
    return dict(zip(vocabulary.words, vocabulary.counts.tolist(), strict=True))


def phrases(
    corpus: Corpus,
    *,
    output: StrPath | None = None,
    passes: int = 1,
    min_count: int = Settings.min_count,
    threshold: float = settings.PHRASE_THRESHOLD,
    connectors: str | Iterable[str] = settings.CONNECTORS,
    lowercase: bool | None = None,
    tokenizer: str | None = None,
    threads: Threads = None,
    progress: Callback = ignore,
    **reading: Unpack[Reading],
) -> list[Collocation]:
    """Words that belong together, best first. Give the list or the `output` file to `train(phrases=...)`.

    A phrase needs `min_count` occurrences and a score of `threshold`, from 0 for chance to 1 for words that
    are never apart. One or two `connectors` may stand inside, as in "gulf of mexico". Further `passes` find
    longer phrases.
    """
    given = given_only(min_count=min_count, lowercase=lowercase, tokenizer=tokenizer)
    chosen, passes = Settings(**given), check_number("passes", passes, 1, 10)
    threshold = check_number("threshold", threshold, -1, 1, float)
    source = _checked_source(corpus, Reader(**reading), output, [])
    chosen = fit_spelling(chosen, tokenizer_for(source.preview()), given, "")
    spelling, progress = Spelling(chosen.tokenizer, chosen.lowercase), unfailing(progress)
    listed = connectors.replace(",", " ").split() if isinstance(connectors, str) else connectors
    if len(links := list(dict.fromkeys(map(spelling.fold, listed)))) > settings.MAX_CONNECTORS:
        raise SettingsError(f"--connectors takes up to {settings.MAX_CONNECTORS} words.")
    folder = None if output is None or is_stream(Path(output)) else Path(output).absolute().parent
    with closing(Spool(folder)) as spool:
        census = Census.of(TokenStream(source, Rules(spelling), thread_count(threads)), progress, spool)
        census.check_has_words()
        found = learn_phrases(census, spool, passes, min_count, threshold, links, progress)
    if output is not None:
        write_phrases(Path(output), found)
    return found


def phrase_list(phrases: Phrases | None, spelling: Spelling) -> list[Phrase]:
    if isinstance(phrases, str | os.PathLike):
        return read_phrases(Path(phrases), spelling)
    given = [phrase.words if isinstance(phrase, Collocation) else phrase for phrase in phrases or ()]
    split = [tuple(spelling.split(own if isinstance(own, str) else " ".join(own))) for own in given]
    if any(len(phrase) < 2 for phrase in split):
        raise SettingsError("Each phrase needs two or more words.")
    return list(dict.fromkeys(split))


def _checked_source(corpus: Corpus, reader: Reader, output: StrPath | None, others: list[Path]) -> Source:
    source = open_source(corpus, reader, others)
    for path in paths_among(output):
        check_table_name(path)
        check_writable(path, [*source.files, *others])
    return source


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
    An output named .jsonl or .parquet has each session's user, start and items.
    """
    if time is None and (gap is not None or hold_out is not None or time_format is not None):
        raise SettingsError("--gap, --hold-out and --time-format need --time.")
    if (hold_out is None) != (held_out_output is None):
        raise SettingsError("--hold-out and --held-out-output go together.")
    if time_format is not None and "%" not in time_format and time_format not in UNITS:
        raise SettingsError(f"--time-format must be a strptime pattern, or one of {', '.join(UNITS)}.")
    gap = settings.SESSION_GAP if gap is None else gap
    seconds = math.inf if gap == "none" else _duration("--gap", gap)
    share = re.fullmatch(r"(\d\d?(?:\.\d+)?)%", str(hold_out))
    latest = None if share or hold_out is None else _duration("--hold-out", hold_out)
    reader = Reader([user, item] if time is None else [user, item, time], **reading)
    paths = [] if hasattr(events, "columns") else paths_among(events) or list(events)
    if len(paths_among(*paths)) < len(paths):
        raise TypeError("sessions() takes the paths of table files, or a data frame.")
    files = Files(paths_among(*paths), reader).files
    _check_outputs(paths_among(output, held_out_output), files, _SESSION_TABLES)
    tables = (open_table(member, reader) for file in files for member in open_members(file))
    given = tables if paths else [Frame.of(events)]
    read = EventLog(given, reader.columns, time_format, {*words_of(missing)})
    part = float(share[1]) / 100 if share else 0
    split_time = math.inf if hold_out is None else start_of_hold_out(read.times, latest, part)
    earlier, later = cut_sessions(read, seconds, split_time)
    for own, target in (later, held_out_output), (earlier, output):
        if target is not None and table_suffix(Path(target)) in _SESSION_TABLES:
            write_table(Path(target), ("user", "start", "items"), own.rows())
        elif target is not None:
            Sequences(read.item_names, own.lines).save(target)
    return Sequences(read.item_names, earlier.lines)


def walks(
    edges: Any,
    *,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | None = None,
    bipartite: bool = False,
    walks: int = settings.WALKS,
    length: int = settings.WALK_LENGTH,
    p: float = 1.0,
    q: float = 1.0,
    directed: bool = False,
    seed: int = Settings.seed,
    output: StrPath | None = None,
    threads: Threads = None,
    **reading: Unpack[Decoding],
) -> Sequences:
    """So many `walks` of `length` nodes from each node. A seed gives the same ones on any number of threads.

    `edges` is a table file, a data frame, or tuples of two nodes and perhaps a weight. `p` and `q` are
    node2vec's biases: a high `p` avoids stepping back, and a high `q` stays near.
    """
    biases = (check_number(name, value, 0.001, 1000, float) for name, value in (("p", p), ("q", q)))
    length = check_number("length", length, 2, settings.MAX_WALK_LENGTH)
    chosen = Walks(check_number("walks", walks), length, *biases)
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


def _check_outputs(outputs: list[Path], inputs: Sequence[Path], tables: Sequence[str] = ()) -> None:
    if len(set(map(real_path, outputs))) < len(outputs):
        raise SettingsError("Two of the outputs are the same file.")
    for path in outputs:
        check_name(path, f"For sequences, use {' or '.join(['.txt', *tables])}.", tables)
        check_writable(path, inputs)


def _duration(option: str, given: str | float) -> float:
    found = re.fullmatch(r"(\d+\.?\d*) ?([a-z]*)", str(given))
    if not found or found[2] not in _UNITS:
        raise SettingsError(f"{option} must be a duration such as 90s, 30m, 12h, 7d or 2w, not {given!r}.")
    return float(found[1]) * _UNITS[found[2]]
