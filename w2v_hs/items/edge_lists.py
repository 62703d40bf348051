"""Reading the edges of a graph from a table, in the forms that graph tools and collections write."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import DataError, log
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.model.vectors import unpack
from w2v_hs.settings import MAX_TOKEN_BYTES
from w2v_hs.storage.inputs import Member, read_one
from w2v_hs.storage.reader import Reader
from w2v_hs.storage.tables import open_table, table_format
from w2v_hs.storage.tables.delimited import Delimited
from w2v_hs.storage.tables.layout import BLANKS, Layout, are_numbers, filled, shape
from w2v_hs.storage.tables.table import NUMBER, Batch, Frame, Table, is_list, parse_ahead, refuse_floats
from w2v_hs.text.lexicon import Lexicon

_ID = r"([ _-]?node)?([ _-]?(id|name))?"
_ROLES = (
    re.compile(rf"(?i)(source|src|from|start){_ID}"),
    re.compile(rf"(?i)(target|dst|dest|destination|to|end){_ID}"),
    re.compile(r"(?i)(edge[ _])?weights?|w|value|count|score|strength|rating"),
)
_NODE = re.compile(rf"(?i)#?(u|v|head|tail|column_?\d|(\w*_)?(node|id|user|item){_ID}[ _]?[12ab]?)")
_KIND = re.compile(r"(?i)(\D+?)[ _-]?id|(user|item)")
_NO_WEIGHT = re.compile(r"(?i)index|key|(edge[ _]?)?id|.*(time|date|year|type|label).*|ts")
_THOUSANDS = re.compile(r"\+?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_COMMENT = re.compile(rb"(?m)^(%(?!\w)|#(?![^\s#])).*")
_MAY_BE_COMMENT = re.compile(r"#|%(?![\dA-F]{2})")  # %41 is a letter of a URL
_WEIGHT_ENTRY = rb"""['"]weight['"]+: ?(?:np\.\w+\()?([^,)}]+)"""
_ATTRIBUTES = re.compile(rb'(?m)(?<=[ \t,;|])("?)\{(?:.*?%s)?.*\}\1$' % _WEIGHT_ENTRY)
_NEIGHBOUR = re.compile(rb"""(?m)^[^\s,;|{]+[ \t,;|]\{(['"].*)?\}$""")
_NAMED = "Name the columns with --source, --target and any --weight, or number them if there is no header."


class Edges(NamedTuple):
    """The nodes are ids in `names`."""

    names: Lexicon
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None


class _EdgeList(Delimited):
    """Rewrites what is peculiar to edge lists, and notes what their comments say of the graph."""

    long_row_advice = "Give every edge a weight or none, and quote a node that holds the separator."
    is_bipartite = is_symmetric = _has_begun = False

    def __init__(self, member: Member, reader: Reader) -> None:
        super().__init__(member, reader, self._rewrite)
        while self.header and _starts_with_title(self.layout):
            self.start_at(1)

    def _rewrite(self, text: bytes) -> bytes:
        if not self._has_begun:
            text = re.sub(rb"(?im)^# ?(?=source\W+target\b)", b"", text, count=1)
            self.is_bipartite, self._has_begun = bool(re.match(rb"% ?bip\b", text)), True
            if matrix := re.match(rb"(?i)(%%MatrixMarket.*\n(?:%.*\n|\n)*) *(\d+) +(\d+)( +\d+)?", text):
                if not matrix[4]:
                    raise DataError("This Matrix Market file is a dense array. Save it in coordinate form.")
                self.is_bipartite = matrix[2] != matrix[3]
                self.is_symmetric = b"symmetric" in text.partition(b"\n")[0]
                text = b"\n" * matrix[1].count(b"\n") + text[matrix.end() :]
        text = _COMMENT.sub(b"", text) if b"#" in text or b"%" in text else text
        if b"}" in text:  # networkx writes a dictionary after each edge
            if _NEIGHBOUR.search(text):
                raise DataError("This is a multiline adjacency list. Save it with networkx.write_edgelist.")
            text = _ATTRIBUTES.sub(lambda found: found[2] or b"1", text)
        return text


def _starts_with_title(layout: Layout) -> bool:
    """A title names no node, and is one cell, or else more words than a row of numbers has fields."""
    first, *below = (filled(row.fields) for row in layout.rows)
    if not (first and below) or NUMBER.fullmatch(first[0]) or any(set(first) & set(own) for own in below):
        return False
    return len(first) == 1 < layout.width or (len(first) > layout.width and are_numbers(below[-1]))


def load_edges(given: Any, reader: Reader, weight: Sequence[str], bipartite: bool) -> tuple[Edges, bool]:
    """The edges of a file, a data frame or a list, and whether the file says that each runs both ways."""
    edges_of = partial(_edges_of, given=reader.columns, weight=weight, bipartite=bipartite)

    def from_file(member: Member) -> tuple[Edges, bool]:
        if table_format(member, reader) not in (None, "csv"):
            return edges_of(open_table(member, reader)), False
        table = _EdgeList(member, reader)
        if table.is_bipartite and not bipartite:
            raise DataError(f"{member.name} says that its columns are two kinds of node. Add --bipartite.")
        return edges_of(table), table.is_symmetric

    if isinstance(given, str | os.PathLike):
        return read_one(Path(given), from_file)
    if hasattr(given, "columns"):
        return edges_of(Frame.of(given)), False
    rows = list(given)
    if not all(map(is_list, rows)) or {len(row) for row in rows} not in ({2}, {3}):
        raise TypeError("walks() takes a path, a data frame, or tuples of two nodes and perhaps a weight.")
    header = ["source", "target", "weight"][: len(rows[0])]
    return edges_of(Frame("the edges", header, lambda place: [row[place] for row in rows])), False


def _edges_of(table: Table, given: Sequence[str], weight: Sequence[str], bipartite: bool) -> Edges:
    """`given` are the columns of the source and the target, if the user has named them."""
    columns = [*given, *weight] if given else _columns(table, weight)
    ends, edges = columns[:2], _read(table, columns)
    if not (rows := len(edges.sources)):
        raise DataError(f"Found no edges in {table.name}.")
    if isinstance(table, Delimited) and not (given or weight) and columns[0] == "1":
        edges = _check_unnamed(table, edges)
        ends = table.layout.header.fields[:2] if len(edges.sources) < rows else ends
    edges = _as_integers(table.name, edges)
    if not (given or bipartite) and _are_two_kinds(ends) and np.isin(edges.sources, edges.targets).any():
        raise DataError(
            f"The columns {ends} of {table.name} have some of the same ids. If they are different nodes, add "
            "--bipartite. If not, name the columns with --source and --target."
        )
    edges = _renamed(edges, "{}:{}".format) if bipartite else edges
    nodes = np.count_nonzero(np.bincount(np.append(edges.sources, edges.targets)))
    table.skipped += rows - len(edges.sources)
    found = f"{nodes:,} nodes and {len(edges.sources):,} {'weighted ' * (len(columns) > 2)}edges"
    log.info("Read %s%s: %s.", table.name, table.describe(columns), found)
    return edges


def _are_two_kinds(ends: list[str]) -> bool:
    """As with userId and movieId, but not with source_id and target_id."""
    found = [_KIND.fullmatch(name) for name in ends if not any(role.fullmatch(name) for role in _ROLES)]
    return len({(kind[1] or kind[2]).lower() for kind in found if kind}) == 2


def _columns(table: Table, weight: Sequence[str]) -> list[str]:
    """By the names in the header, or else by position where that has one reading."""
    if not table.header:
        return ["1", "2"]
    first = table.header
    header = [name for name in first if name.lower() not in ("", "unnamed: 0")]  # less an index
    sources, targets, weights = ([*filter(role.fullmatch, header)] for role in _ROLES)
    weights = [*weight] or weights
    ends = [name for name in header if name not in weights]
    if len(sources) == len(targets) == 1:
        ends = [*sources, *targets]
    elif isinstance(table, Delimited) and not _must_be_header(table.layout):
        first = filled(table.layout.rows[0].fields)
        width = max(len(filled(row.fields)) for row in table.layout.rows[:2])
        weights, header = [*weight] or ["3"] * (width == 3), []
        ends = [str(place + 1) for place in range(width) if str(place + 1) not in weights]
    others = [name for name in header if name not in (*ends, *weights) and not _NO_WEIGHT.fullmatch(name)]
    if len(ends) != 2 or len(weights) > 1 or (others and not weights):
        raise DataError(
            f"Cannot tell which columns of {table.name} hold the edges. Its first row reads {first[:12]}. "
            f"{_NAMED} An adjacency list must first be rewritten with one edge on each line."
        )
    return [*ends, *weights]


def _must_be_header(layout: Layout) -> bool:
    """False if the first row could be an edge."""
    names = filled(layout.header.fields)
    if layout.is_numbered:
        return layout.has_names and layout.dialect.separator != BLANKS
    is_wide = len(names) > 2 or (layout.width > 2 and layout.has_names)
    return is_wide and not any(map(NUMBER.fullmatch, names))


def _read(table: Table, columns: Sequence[str]) -> Edges:
    names, ends, weights = Lexicon(), [np.empty((2, 0), np.int32)], [np.empty(0)]
    for batch, packed in parse_ahead(table.parts(columns), lambda batch: (batch, batch.packed_ids(0, 1))):
        ids = names.add(names.find_packed(packed, MAX_TOKEN_BYTES)).reshape(-1, 2).T
        is_edge = (ids != LINE_END).any(axis=0)  # an empty cell is read as that id
        for row in np.flatnonzero(is_edge & (ids < RESERVED_IDS).any(axis=0)).tolist():
            raise DataError(f"{batch.where(row)}: expected two nodes, each an id of ordinary length.")
        ends.append(ids[:, is_edge])
        if len(columns) > 2:
            weights.append(_weights(batch, is_edge))
    sources, targets = np.hstack(ends)
    return Edges(names, sources, targets, np.concatenate(weights) if len(columns) > 2 else None)


def _weights(batch: Batch, is_edge: np.ndarray) -> np.ndarray:
    """1,200 is 1.2 only beside another weight, such as 0,5, that has a decimal comma."""
    cells = batch.texts(2)
    values = {cell: float(cell.replace(",", ".")) for cell in set(cells) if NUMBER.fullmatch(cell.strip())}
    if all(_THOUSANDS.fullmatch(cell.strip()) for cell in values if "," in cell):
        values = {cell: value for cell, value in values.items() if "," not in cell}
    weights = np.fromiter(map(values.get, cells, repeat(-1)), float, len(cells))
    for row in np.flatnonzero(is_edge & ((weights < 0) | np.isinf(weights))).tolist():
        fault = f"a weight must be a number of 0 or more, not {cells[row][:40]!r}. {_NAMED}"
        if not cells[row]:
            fault = "this edge has no weight. Give it one, or choose only --source and --target."
        elif _THOUSANDS.fullmatch(cells[row].strip()):
            fault = f"a comma, as in {cells[row]!r}, may mark decimals or thousands. Write weights without."
        raise DataError(f"{batch.where(row)}: {fault}")
    return weights[is_edge]


def _check_unnamed(table: Delimited, edges: Edges) -> Edges:
    """Edges that were read by position, less a header. That is certain only if the other nodes show it."""
    (names, sources, targets, weights), file, layout = edges, table.name, table.layout
    if weights is not None and weights.min() >= 3.2e8:  # the seconds from 1970 to 1980
        raise DataError(f"The third column of {file} may hold weights or times. {_NAMED}")
    words = unpack(names.packed())
    first = [words[sources[0]], words[targets[0]]]
    if layout.is_numbered and layout.dialect.separator == ",":
        raise DataError(
            f"The first row of {file} may be an edge or the header that pandas writes. For an edge, give "
            "--source 1 --target 2. For a header, give --source 0 --target 1. Add any --weight likewise."
        )
    if weights is not None and len(sources) > 1 and layout.dialect.separator != BLANKS:
        is_index = all(words[node] == str(row) for row, node in enumerate(sources))
        if is_index and not (weights % 1).any():
            raise DataError(f"The first column of {file} may hold nodes or the rows' numbers. {_NAMED}")
    is_other = (sources != sources[0]) | (targets != targets[0])  # files that were joined repeat a header
    if weights is None and is_other.any() and not are_numbers(first):
        others = np.flatnonzero(np.bincount(np.append(sources[is_other], targets[is_other])))
        shapes = {shape(words[number]) for number in others.tolist()}
        stands_out, are_names = shapes.isdisjoint(map(shape, first)), all(map(_NODE.fullmatch, first))
        if stands_out and (are_names or shapes <= {"0", "0.0"}):
            edges = Edges(names, sources[is_other], targets[is_other], None)
        elif stands_out or (are_names and [name[-1] for name in first] == ["1", "2"]):
            raise DataError(f"The first row of {file}, {first}, may be a header or an edge. {_NAMED}")
    marked = [number for number, word in enumerate(words) if _MAY_BE_COMMENT.match(word)]
    if np.isin(edges.sources, marked).any() and not np.isin(targets, marked).any():
        raise DataError(f"The lines of {file} that start with # or % may be comments or edges. {_NAMED}")
    return edges


def _as_integers(file: str, edges: Edges) -> Edges:
    """pandas writes a column that has a gap as floats, so 7.0 there is the 7 of the other column."""
    if b".0\0" not in edges.names.packed().tobytes():
        return edges
    words = unpack(edges.names.packed())
    sides = [[words[node] for node in np.unique(ids).tolist()] for ids in (edges.sources, edges.targets)]
    endings = [{re.sub(r"^-?\d+", "", word) for word in side} for side in sides]
    if {""} in endings and {".0"} in endings:
        return _renamed(edges, lambda side, word: word.removesuffix(".0"))
    refuse_floats(file, "node", {*sides[0], *sides[1]})
    return edges


def _renamed(edges: Edges, name: Callable[[str, str], str]) -> Edges:
    words, names, ends = unpack(edges.names.packed()), Lexicon(), []
    for side, ids in ("source", edges.sources), ("target", edges.targets):
        distinct, places = np.unique(ids, return_inverse=True)
        ends.append(names.intern([name(side, words[number]) for number in distinct.tolist()])[places])
    return Edges(names, ends[0], ends[1], edges.weights)
