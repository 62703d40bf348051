"""Reading a list of edges."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from w2v_hs.corpus.blocks import BLOCK_BYTES, Block, Share
from w2v_hs.corpus.lexicon import Lexicon
from w2v_hs.corpus.tokens import Rules, TokenStream
from w2v_hs.errors import DataError
from w2v_hs.kernels.constants import LINE_END, UNKNOWN
from w2v_hs.model.spelling import Spelling
from w2v_hs.storage.decoding import Encoding, utf8_pieces
from w2v_hs.storage.inputs import display_name, open_members, whole_lines

_log = logging.getLogger(__name__)
_COMMENT = re.compile(rb"(?m)^[#%].*")
_NODE_NAME = (
    rb'"?(?:source|target|from|to|src|dst|dest|head|tail|u|v'
    rb"|(?:\w*_)?(?:node|id|user|item)(?:_?id)?[ _]?[12ab]?)"
    rb'(?:[ _]?(?:node)?[ _]?id)?"?'
)
_HEADER = re.compile(rb"(?i)^(\s*)%b[\t,; ]+%b(?:[\t,; ].*)?(?=\n)" % (_NODE_NAME, _NODE_NAME))


class Graph(NamedTuple):
    """Nodes are token ids. Node n's edges are those from starts[n] to starts[n + 1], sorted by their ends."""

    starts: np.ndarray  # int64
    ends: np.ndarray  # int32
    weights: (
        np.ndarray
    )  # float64: the running total of all the edges' weights, from 0. Empty if there are none


class _EdgeText:
    """A `Source` whose tokens are the fields. Comments and a header become blank lines."""

    def __init__(self, path: Path, encoding: Encoding) -> None:
        self.name, self.files, self._encoding = display_name(path), [path], encoding
        self.location: list[str] | None = None

    def blocks(self, spelling: Spelling, share: Share) -> Iterator[Block]:
        for member in open_members(self.files[0]):
            separator, begun = None, False
            for text, _ in whole_lines(
                member.name, utf8_pieces(member.name, member.pieces(BLOCK_BYTES), self._encoding)
            ):
                text = _COMMENT.sub(b"", text) if b"#" in text or b"%" in text else text
                if not begun and text.strip():
                    first_line = text.lstrip().partition(b"\n")[0].rstrip()
                    separator = next((sign for sign in (b"\t", b";", b",") if sign in first_line), None)
                    text, begun = _HEADER.sub(rb"\1", text), True
                if separator and (b'"' in text or b" " in text):
                    text = re.sub(rb'(?m)(?:^|(?<=%b)) *"?|"? *(?=%b|$)' % (separator, separator), b"", text)
                yield Block(text.replace(separator, b"\0"), presplit=True) if separator else Block(text)


def read_graph(path: Path, encoding: Encoding, directed: bool, threads: int) -> tuple[Graph, Lexicon]:
    """Lines of two nodes and perhaps a weight. Repeated edges add up their weights, or else count once."""
    source = _EdgeText(path, encoding)
    stream = TokenStream(source, Rules(Spelling()), threads)
    ids = np.concatenate([np.empty(0, np.int32), *stream])
    sizes = np.diff(np.flatnonzero(ids == LINE_END), prepend=-1) - 1
    if not len(lines := np.flatnonzero(sizes)):
        raise DataError(f"Found no edges in {source.name}.")
    width = min(max(int(sizes[lines[0]]), 2), 3)
    if len(odd := lines[sizes[lines] != width]) or (ids == UNKNOWN).any():
        line = odd[0] if len(odd) else np.count_nonzero(ids[: (ids == UNKNOWN).argmax()] == LINE_END)
        raise DataError(
            f"{source.name}, line {line + 1:,}: expected two nodes{' and a weight' * (width == 3)}, "
            "each an id of ordinary length."
        )
    edges = ids[ids != LINE_END].reshape(-1, width).astype(np.int64)
    weights = _weights(source.name, edges[:, 2], stream.lexicon, lines) if width == 3 else None
    return _index(edges[:, 0], edges[:, 1], weights, directed, len(stream.lexicon)), stream.lexicon


def _weights(file: str, tokens: np.ndarray, lexicon: Lexicon, lines: np.ndarray) -> np.ndarray:
    is_weight, values = np.bincount(tokens, minlength=len(lexicon)) > 0, np.zeros(len(lexicon))
    number = re.compile(r"\+?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d{1,2})?")
    values[is_weight] = [
        float(text.replace(",", ".")) if number.fullmatch(text) else -1 for text in lexicon.words(is_weight)
    ]
    if (weights := values[tokens]).min() < 0:
        raise DataError(
            f"{file}, line {lines[weights.argmin()] + 1:,}: the third field is a weight, "
            "so it must be a number of 0 or more."
        )
    _log.info("Reading the third field of %s as each edge's weight.", file)
    return weights


def _index(
    tails: np.ndarray, heads: np.ndarray, weights: np.ndarray | None, directed: bool, n_ids: int
) -> Graph:
    back = (tails != heads) & (not directed)
    keys = np.concatenate([tails << 32 | heads, (heads << 32 | tails)[back]])
    if weights is None:
        keys.sort()
        keys, totals = keys[np.diff(keys, prepend=-1) != 0], np.empty(0)
    else:
        keys, same = np.unique(keys, return_inverse=True)
        sums = np.bincount(same, np.concatenate([weights, weights[back]]))
        keys, sums = keys[sums > 0], sums[sums > 0]
        # Each node's weights sum to 1, so that the running total loses no small ones.
        totals = np.append(0, np.cumsum(sums / np.bincount(keys >> 32, sums)[keys >> 32]))
    return Graph(np.searchsorted(keys >> 32, np.arange(n_ids + 1)), keys.astype(np.int32), totals)
