"""The tile on a tree with wide nodes: a line's pooled words against all the children of a node.

A child's score z = v . h + prior estimates t, which is 1 if a label of the line lies below it, and else 0.
The loss is the modified Huber loss (Zhang 2004), whose slope with respect to z is clip(z, 0, 1) - t, so the
step is the tile's with that error. It learns rare labels better than the logistic loss does, and most
children have no error at all. A line trains only the nodes above its own labels.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.layouts import Bags
from w2v_hs.kernels.rows import DECAY_PERIOD, HotRows, Rows, aligned_zeros, prefetch_row, shrink_row, tick
from w2v_hs.kernels.simd import LANES, part
from w2v_hs.kernels.tile import STEP_PADDING, WeightedTile, Workspace, apply_errors, find_logits, pool_inputs

TICKS_PER_LINE = 16  # a line changes far more than a window does, so private rows are merged sooner
_PREFETCHED_WORDS = 24


class Branches(NamedTuple):
    """A `LabelTree`, with its children's rows."""

    starts: np.ndarray  # int32
    parents: np.ndarray  # int32
    steps: np.ndarray  # int32, padded: 2 * each child's row
    priors: np.ndarray  # float32: each child's share of the lines that reach its node

    @classmethod
    def of(cls, tree: Any, priors: np.ndarray, rows: np.ndarray) -> Self:
        return cls(np.array(tree.starts), tree.parents, np.pad(2 * rows, (0, STEP_PADDING)), np.array(priors))


class Lines(NamedTuple):
    bags: Bags
    tree: Branches
    scratch: Scratch
    paces: np.ndarray  # float32: what each line's rate is multiplied by
    decay: float  # of a child, in proportion to its error
    least_error: float  # a child with less is left alone


class Scratch(NamedTuple):
    """One thread's own."""

    space: Workspace
    scores: np.ndarray  # float32: of one node's children
    is_true: np.ndarray  # float32: 1 for each child with a label of this line below it
    nodes: np.ndarray  # int32: the nodes above those labels
    wrong: np.ndarray  # int32: the children that are to learn, and then their steps

    @classmethod
    def of(cls, n_children: int, dim: int) -> Self:
        size = n_children + LANES + STEP_PADDING
        paces, errors, scores, is_true = np.zeros((4, size), np.float32)
        space = Workspace(aligned_zeros(1, dim)[0], np.zeros(size, np.int64), paces, errors)
        return cls(space, scores, is_true, np.zeros(size, np.int32), np.zeros(size, np.int32))


@kernel
def learn_lines(
    rows: Rows, hot: HotRows, batch: Lines, first: int, last: int, rate: float, slope: float
) -> tuple[float, int, int]:
    """As `sgd.learn`. A line is one prediction, and each child on its paths counts as two decisions."""
    bags, tree, scratch = batch.bags, batch.tree, batch.scratch
    loss, predictions, decisions = 0.0, 0, 0
    for i in range(first, last):
        labels = part(bags.labels, bags.label_starts[i], bags.label_starts[i + 1])
        if not (len(labels) and batch.paces[i]):
            continue
        for _ in range(TICKS_PER_LINE):
            tick(hot)
        n_nodes, n_wrong = _mark_paths(tree, labels, scratch), 0
        pool_line(rows, bags, i, scratch)
        for node in part(scratch.nodes, 0, n_nodes):
            size = score_children(rows, tree, node, scratch)
            is_true = part(scratch.is_true, tree.starts[node], tree.starts[node + 1])
            loss += _find_errors(is_true, scratch.scores)
            n_wrong = _list_wrong(tree.starts[node], size, np.float32(batch.least_error), scratch, n_wrong)
        predictions, decisions = predictions + 1, decisions + 2 * (n_nodes - 1 + len(labels))
        if rate > 0 and n_wrong:
            decay = batch.decay * DECAY_PERIOD * (i % DECAY_PERIOD == 0)
            tile = _tile(bags, i, part(scratch.wrong, 0, n_wrong))
            _descend(rows, tile, batch, (rate + slope * i) * batch.paces[i], decay)
    return loss, predictions, decisions


@kernel
def add_to_labels(rows: Rows, bags: Bags, scratch: Scratch, sums: np.ndarray) -> None:
    """Add each line's pooled words to the row of each of its labels."""
    for i in range(len(bags.starts) - 1):
        pool_line(rows, bags, i, scratch)
        for label in part(bags.labels, bags.label_starts[i], bags.label_starts[i + 1]):
            for k in range(sums.shape[1]):
                sums[np.uint32(label), k] += scratch.space.hidden[k]


@helper
def pool_line(rows: Rows, bags: Bags, i: int, scratch: Scratch) -> None:
    """Make line i the hidden vector, and start loading the words that follow."""
    pool_inputs(rows, _tile(bags, i, scratch.wrong), scratch.space.hidden)
    end = bags.starts[i + 1]
    next_end = bags.starts[min(i + 2, len(bags.starts) - 1)]
    for word in part(bags.words, end, min(end + _PREFETCHED_WORDS, next_end)):
        prefetch_row(rows, word)


@helper
def score_children(rows: Rows, tree: Branches, node: int, scratch: Scratch) -> int:
    """Leave the score of each of a node's children in `scores`, and return how many there are."""
    first, stop = int(tree.starts[node]), int(tree.starts[node + 1])
    scores, priors = scratch.scores, part(tree.priors, first, stop)
    tile = WeightedTile(scratch.wrong, scores, part(tree.steps, first, stop))
    find_logits(rows, tile, scratch.space, scores)
    for j in range(len(priors)):
        scores[j] += priors[j]
    return len(priors)


@helper
def _tile(bags: Bags, i: int, steps: np.ndarray) -> WeightedTile:
    begin, end = bags.starts[i], bags.starts[i + 1]
    return WeightedTile(part(bags.words, begin, end), part(bags.weights, begin, end), steps)


@helper
def _mark_paths(tree: Branches, labels: np.ndarray, scratch: Scratch) -> int:
    """Set `is_true` and `nodes`, and return how many nodes there are."""
    count = scratch.nodes[0] = 0
    for label in labels:
        child, count = len(tree.starts) - 2 + label, max(count, 1)
        while child >= 0 and not scratch.is_true[child]:
            scratch.is_true[child] = 1
            if child < len(tree.starts) - 2:
                scratch.nodes[count], count = child + 1, count + 1
            child = tree.parents[child] - 1
    return count


@helper
def _find_errors(is_true: np.ndarray, scores: np.ndarray) -> np.float32:
    """Replace the scores with their errors, clear the marks, and return the loss."""
    loss = np.float32(0)
    for j in range(len(is_true)):
        error = is_true[j] - min(max(scores[j], np.float32(0)), np.float32(1))
        loss += error * (is_true[j] - scores[j] - error / np.float32(2))
        scores[j], is_true[j] = error, 0
    return loss


@helper
def _list_wrong(first: int, size: int, least: np.float32, scratch: Scratch, count: int) -> int:
    """Append the children whose errors matter, and return the new count."""
    for j in range(size):
        scratch.wrong[np.uint64(count)], scratch.space.errors[np.uint64(count)] = first + j, scratch.scores[j]
        count += abs(scratch.scores[j]) > least
    return count


@helper
def _descend(rows: Rows, tile: WeightedTile, batch: Lines, rate: float, decay: float) -> None:
    tree, space, errors = batch.tree, batch.scratch.space, batch.scratch.space.errors
    for j in range(len(tile.steps)):
        tile.steps[j], errors[j] = tree.steps[np.uint32(tile.steps[j])], errors[j] * np.float32(rate)
    apply_errors(rows, tile, space)
    for j in range(len(tile.steps) if decay else 0):
        shrink_row(rows, tile.steps[j] >> 1, decay * abs(errors[j]))
