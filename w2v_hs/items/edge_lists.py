"""Reading the edges of a graph from a table, in the forms that graph tools and collections write."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.machine import map_ahead, thread_count
from w2v_hs.model.vocabulary import unpack
from w2v_hs.settings import MAX_TOKEN_BYTES
from w2v_hs.storage.inputs import Member, read_one
from w2v_hs.storage.reader import Reader
from w2v_hs.storage.tables.delimited import Delimited
from w2v_hs.storage.tables.layout import filled
from w2v_hs.storage.tables.opening import describe_columns, open_table, table_format
from w2v_hs.storage.tables.table import Batch, Frame, Part, Table, is_list, packed_ids, texts_of
from w2v_hs.text.lexicon import Lexicon

_log = logging.getLogger(__name__)
_ID = r"([ _-]?node)?([ _-]?(id|name))?"
_ROLES = (
    re.compile(rf"(?i)(source|src|from|start){_ID}"),
    re.compile(rf"(?i)(target|dst|dest|destination|to|end){_ID}"),
    re.compile(r"(?i)(edge[ _])?weights?|w|value|count|score|strength|rating"),
)
_NODE = re.compile(rf"(?i)u|v|head|tail|(\w*_)?(node|id|user|item){_ID}[ _]?[12ab]?")
_NO_WEIGHT = re.compile(r"(?i)|unnamed: 0|index|key|(edge[ _]?)?id|.*(time|date|year|type|label).*|ts")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_DIGITS = re.compile(r"\d+")
_COMMENT = re.compile(rb"(?m)^(%|#(?![^\s#])).*")
_ATTRIBUTES = re.compile(rb"(?m)(?<=[ \t,;])\{(?:.*?'weight': (?:np\.\w+\()?([^,)}]+))?.*\}$")
_NAMED = "Name the columns with --source, --target and any --weight, or number them if there is no header."


class Edges(NamedTuple):
    """The nodes are ids in `names`."""

    names: Lexicon
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None


class _Syntax:
    """Rewrites what is peculiar to edge lists, and notes what their comments say of the graph."""

    def __init__(self) -> None:
        self.is_bipartite = self.is_symmetric = self._has_begun = False

    def open(self, member: Member, reader: Reader) -> Table:
        is_text = table_format(member, reader) in (None, "csv")
        return Delimited(member, reader, self._rewrite) if is_text else open_table(member, reader)

    def _rewrite(self, text: bytes) -> bytes:
        if not self._has_begun:
            text = re.sub(rb"(?im)^# ?(?=source\W+target\b)", b"", text, count=1)
            self.is_bipartite, self._has_begun = bool(re.match(rb"% ?bip\b", text)), True
            if matrix := re.match(rb"(?i)(%%MatrixMarket.*\n(?:%.*\n|\n)*) *(\d+) +(\d+)( +\d+)?", text):
                if not matrix[4]:
                    raise DataError("This Matrix Market file is a dense array. Save it in coordinate form.")
                self.is_bipartite = matrix[2] != matrix[3]
                self.is_symmetric = b"symmetric" in text.partition(b"\n")[0]
                text = matrix[1] + text[matrix.end() :]
        if b"}\n" in text:  # networkx writes a dictionary after each edge
            text = _ATTRIBUTES.sub(lambda found: found[1] or b"1", text)
        return _COMMENT.sub(b"", text) if b"#" in text or b"%" in text else text


def load_edges(given: Any, reader: Reader, weight: Sequence[str], bipartite: bool) -> tuple[Edges, bool]:
    """The edges of a file, a data frame or a list, and whether the file says that each runs both ways."""

    def from_file(member: Member) -> tuple[Edges, bool]:
        table = (syntax := _Syntax()).open(member, reader)
        if syntax.is_bipartite and not bipartite:
            raise DataError(f"{member.name} says that its columns are two kinds of node. Add --bipartite.")
        return _edges_of(table, reader.columns, weight, bipartite), syntax.is_symmetric

    if isinstance(given, str | os.PathLike):
        return read_one(Path(given), from_file)
    if hasattr(given, "columns"):
        return _edges_of(Frame.of(given), reader.columns, weight, bipartite), False
    rows = list(given)
    if not all(map(is_list, rows)) or {len(row) for row in rows} not in ({2}, {3}):
        raise TypeError("walks() takes a path, a data frame, or tuples of two nodes and perhaps a weight.")
    header = ["source", "target", "weight"][: len(rows[0])]
    table = Frame("the edges", header, lambda place: [row[place] for row in rows])
    return _edges_of(table, reader.columns, weight, bipartite), False


def _edges_of(table: Table, given: Sequence[str], weight: Sequence[str], bipartite: bool) -> Edges:
    """`given` are the columns of the source and the target, if the user has named them."""
    first = (
        filled(table.layout.rows[0].fields) if isinstance(table, Delimited) and table.header else table.header
    )
    columns = [*(given or (_columns(table, first, weight) if first else ["1", "2"])), *weight]
    edges = _read(table, columns)
    if not (rows := len(edges.sources)):
        raise DataError(f"Found no edges in {table.name}.")
    if not (given or weight) and columns[0] == "1":
        edges = _check_unnamed(table.name, edges)
    kinds = {re.sub(r"[ _]?id", "", name.lower()) for name in first[:2]}
    if not (given or bipartite) and kinds == {"user", "item"} and np.isin(edges.sources, edges.targets).any():
        raise DataError(
            f"Users and items in {table.name} have some of the same ids. If they are different nodes, add "
            "--bipartite. If not, name the columns with --source and --target."
        )
    edges = _two_sides(edges) if bipartite else edges
    nodes = np.count_nonzero(np.bincount(np.append(edges.sources, edges.targets)))
    table.skipped += rows - len(edges.sources)
    found = f"{nodes:,} nodes and {len(edges.sources):,} {'weighted ' * (len(columns) > 2)}edges"
    _log.info("Read %s%s: %s.", table.name, describe_columns(table, tuple(columns)), found)
    return edges


def _columns(table: Table, first: list[str], weight: Sequence[str]) -> list[str]:
    """By the names in the header, or else by position where that has one reading."""
    header, is_text = table.header, isinstance(table, Delimited)
    sources, targets, weights = ([*filter(role.fullmatch, header)] for role in _ROLES)
    weights = [*weight] or weights
    if len(sources) == len(targets) == 1:
        ends = [*sources, *targets]
    elif not is_text or (len(header) > 2 and not any(map(_NUMBER.fullmatch, header))):
        ends = header[:2] if len(header) == 2 + len(weights) else []
    else:
        ends, header, weights = ["1", "2", "3"][: len(first)] if len(first) in (2, 3) else [], [], []
    others = [name for name in header if name not in (*ends, *weights) and not _NO_WEIGHT.fullmatch(name)]
    if not ends or len(weights) > 1 or (others and not weights):
        raise DataError(
            f"Cannot tell which columns of {table.name} hold the edges. Its first row reads {first[:12]}. "
            f"{_NAMED} An adjacency list must first be rewritten with one edge on each line."
        )
    return ends[:2] if weight else [*ends, *weights]


def _read(table: Table, columns: Sequence[str]) -> Edges:
    def parse(part: Part) -> tuple[Batch, np.ndarray]:
        return (batch := part()), packed_ids(batch, 0, 1)

    names, ends, weights = Lexicon(), [np.empty((2, 0), np.int32)], [np.empty(0)]
    for batch, packed in map_ahead(parse, table.parts(columns), min(thread_count(), 4)):
        ids = names.add(names.find_packed(packed, MAX_TOKEN_BYTES)).reshape(-1, 2).T
        is_edge = (ids != LINE_END).any(axis=0)  # an empty cell is read as that id
        for row in np.flatnonzero(is_edge & (ids < RESERVED_IDS).any(axis=0)).tolist():
            raise DataError(f"{batch.where(row)}: expected two nodes, each an id of ordinary length.")
        ends.append(ids[:, is_edge])
        if len(columns) > 2:
            cells = texts_of(batch, 2)
            values = {cell: _weight(cell.strip()) for cell in set(cells)}
            own = np.fromiter(map(values.__getitem__, cells), float, len(cells))
            for row in np.flatnonzero(is_edge & (own < 0)).tolist():
                raise DataError(f"{batch.where(row)}: a weight must be a number of 0 or more. {_NAMED}")
            weights.append(own[is_edge])
    sources, targets = np.hstack(ends)
    return Edges(names, sources, targets, np.concatenate(weights) if len(columns) > 2 else None)


def _weight(cell: str) -> float:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else -1


def _check_unnamed(file: str, edges: Edges) -> Edges:
    """Edges that were read by position, less a header. That is certain only if the other nodes show it."""
    names, sources, targets, weights = edges
    if weights is not None and weights.min() >= 3.2e8:  # the seconds from 1970 to 1980
        raise DataError(f"The third column of {file} may hold weights or times. {_NAMED}")
    words = unpack(names.packed())
    marked = [number for number, word in enumerate(words) if word.startswith("#")]
    first = [words[sources[0]], words[targets[0]]]
    if weights is None and len(sources) > 1 and not all(map(_NUMBER.fullmatch, first)):
        others = np.flatnonzero(np.bincount(np.append(sources[1:], targets[1:])))
        shapes = {_DIGITS.sub("0", words[number]) for number in others.tolist()}
        if shapes.isdisjoint(_DIGITS.sub("0", name) for name in first):
            if shapes != {"0"} and not all(_NODE.fullmatch(name.removeprefix("#")) for name in first):
                raise DataError(f"The first row of {file}, {first}, may be a header or an edge. {_NAMED}")
            edges = Edges(names, sources[1:], targets[1:], None)
    if np.isin(edges.sources, marked).any() and not np.isin(targets, marked).any():
        raise DataError(f"The lines of {file} that start with # may be comments or edges. {_NAMED}")
    return edges


def _two_sides(edges: Edges) -> Edges:
    words, names, ends = unpack(edges.names.packed()), Lexicon(), []
    for side, ids in ("source", edges.sources), ("target", edges.targets):
        distinct, places = np.unique(ids, return_inverse=True)
        ends.append(names.intern([f"{side}:{words[number]}" for number in distinct.tolist()])[places])
    return Edges(names, ends[0], ends[1], edges.weights)
