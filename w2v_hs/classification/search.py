"""The exact search for each line's likeliest labels. No label is likelier than the subtree that holds it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from w2v_hs.corpus.bags import Bagger
from w2v_hs.corpus.blocks import Source
from w2v_hs.corpus.encoder import Encoded, Encoder, report_reading
from w2v_hs.corpus.labels import Unmarked
from w2v_hs.corpus.tokens import Rules
from w2v_hs.kernels.batch import Bags
from w2v_hs.kernels.constants import CORNER
from w2v_hs.kernels.heap import Heap, pop, push
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.rows import Rows
from w2v_hs.kernels.simd import LANES, Emitter, Pointer, emitted, part
from w2v_hs.kernels.vector_maths import exp_of_minus
from w2v_hs.kernels.wide import Branches, Scratch, pool_line, score_children
from w2v_hs.model.trained import TrainedModel
from w2v_hs.training.examples.documents import LabelTargets
from w2v_hs.training.parameters import NO_COPIES, Parameters

_RESULTS_AT_ONCE = 1 << 16


class Answers(NamedTuple):
    """Line i has sizes[i] of the labels, best first, after those of the lines before it."""

    sizes: np.ndarray  # int64
    labels: np.ndarray  # int32
    probabilities: np.ndarray  # float64

    @property
    def lines(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def ranks(self) -> np.ndarray:
        """From 0."""
        return np.arange(len(self.labels)) - np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)


class _Link(NamedTuple):
    sharpness: float
    exclusive: bool


class Labeller:
    """A classifier's arrays, laid out for the kernels. Any thread may use it."""

    def __init__(self, model: TrainedModel) -> None:
        self.model, self._n_words = model, len(model.learnt)
        parameters = Parameters(self._n_words, len(model.node_vectors), model.settings.dim, 1)
        parameters.load(model)
        targets = LabelTargets(model)
        targets.locate(parameters.aliases(NO_COPIES)[self._n_words :])
        link = _Link(float(model.arrays["sharpness"][0]), model.settings.labels == "one")
        self._fixed = parameters.view(0, NO_COPIES)[0], targets.branches, link
        self.encoder = Encoder(model.arrays["words"], Rules.of(model.settings, model.phrases), lenient=True)
        self.bags = Bagger(model.arrays["word_weights"])

    def answer(
        self, source: Source, k: int, threshold: float, threads: int
    ) -> Iterator[tuple[np.ndarray, Answers]]:
        """The numbers of some lines at a time, and their answers."""

        def label(encoded: Encoded) -> tuple[Answers, int]:
            bags = self.bags(encoded.ids)
            return self.search(bags, k, threshold), np.count_nonzero(np.diff(bags.starts) == 0)

        lines = wordless = 0
        for numbers, (answers, empty) in self.encoder.answer(Unmarked(source), label, threads):
            lines, wordless = lines + len(numbers), wordless + empty
            yield numbers, answers
        report_reading(source, lines, wordless, "got no label")

    def search(self, bags: Bags, k: int, threshold: float = 0.0) -> Answers:
        """Up to `k` labels for each line, with at least this probability. A line with no word gets none."""
        k, tree, n_lines = min(k, len(self.model.labels)), self.model.label_tree, len(bags.starts) - 1
        scratch = Scratch.of(int(np.diff(tree.starts).max()), self.model.settings.dim)
        heaps, sizes = (Heap.of_size(len(tree.starts)), Heap.of_size(k + 1)), np.zeros(n_lines, np.int64)
        labels, probabilities, done = [np.empty(0, np.int32)], [np.empty(0)], 0
        while done < n_lines:
            room = min(_RESULTS_AT_ONCE, n_lines * k) + k
            found = Answers(sizes, np.empty(room, np.int32), np.empty(room))
            done, count = _search(*self._fixed, bags, scratch, *heaps, threshold, done, found)
            labels.append(found.labels[:count])
            probabilities.append(found.probabilities[:count])
        return Answers(sizes, np.concatenate(labels), np.concatenate(probabilities))


@kernel
def _search(
    rows: Rows,
    tree: Branches,
    link: _Link,
    bags: Bags,
    scratch: Scratch,
    nodes: Heap,
    best: Heap,
    threshold: float,
    line: int,
    found: Answers,
) -> tuple[int, int]:
    """Answer from this line on, until `found` is full. Returns the next line and the number of answers."""
    count = 0
    while line < len(found.sizes) and count + len(best.entries) <= len(found.labels):
        size = 0
        if bags.starts[line] < bags.starts[line + 1]:
            pool_line(rows, bags, line, scratch)
            size = found.sizes[line] = _find_best(rows, tree, link, scratch, nodes, best, threshold)
        line, count = line + 1, count + size
        for at in range(count - 1, count - 1 - size, -1):
            found.labels[at], found.probabilities[at] = best.entries[0], -best.bounds[0]
            size = pop(best, size)
    return line, count


@helper
def _find_best(
    rows: Rows,
    tree: Branches,
    link: _Link,
    scratch: Scratch,
    nodes: Heap,
    best: Heap,
    bar: float,
) -> int:
    """Open the likeliest node until none can pass the bar. `best` keeps the worst of its labels on top."""
    first_leaf, k = len(tree.starts) - 2, len(best.entries) - 1
    waiting, size = push(nodes, 0, 1.0, 0), 0
    while waiting and nodes.bounds[0] >= bar:
        reached, node = nodes.bounds[0], nodes.entries[0]
        waiting = pop(nodes, waiting)
        chances = part(scratch.scores, 0, score_children(rows, tree, node, scratch))
        _to_probabilities(chances, link)
        for j in range(len(chances)):
            chance = reached * chances[j]
            if chance >= bar:
                child = tree.starts[node] + j
                if child < first_leaf:
                    waiting = push(nodes, waiting, chance, child + 1)
                else:
                    size = push(best, size, -chance, child - first_leaf)
                    size = pop(best, size) if size > k else size
                    bar = -best.bounds[0] * (1 + 1e-15) if size == k else bar
    return size


@helper
def _to_probabilities(scores: np.ndarray, link: _Link) -> None:
    """`label_tree.probabilities`, in place."""
    scale, total = 1.0 if link.exclusive else link.sharpness, np.float32(0)
    for j in range(len(scores)):
        low, high = scale * scores[j], scale * scores[j] - 1
        scores[j] = max(0, 1 + math.sqrt(low * low + CORNER**2) - math.sqrt(high * high + CORNER**2)) / 2
    if link.exclusive:
        for j in range(len(scores)):
            scores[j] = np.float32(link.sharpness) * (np.float32(1) - np.sqrt(scores[j]))
        _exp_of_minus(scores)
        for j in range(len(scores)):
            total += scores[j]
        for j in range(len(scores)):
            scores[j] /= total


@emitted("void")
def _exp_of_minus(emit: Emitter, values: Pointer) -> None:
    with emit.loop(0, values.length, LANES) as at:
        values[at] = exp_of_minus(values.vector(at))
