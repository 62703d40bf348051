"""Each line's likeliest labels by an exact search, and the reasons for one of them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.kernels.helpers import Heap, pop, push
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.layouts import LINE_END, NO_WORD, RESERVED_IDS, Bags, Link
from w2v_hs.kernels.rows import Rows
from w2v_hs.kernels.simd import LANES, Emitter, Pointer, emitted, exp_of_minus, part
from w2v_hs.kernels.wide import Branches, Scratch, pool_line, score_children
from w2v_hs.labels.features import Bagger, Spellings, fill
from w2v_hs.labels.model import MARK, LabelModel
from w2v_hs.labels.texts import unmarked
from w2v_hs.learning import NO_COPIES, Parameters
from w2v_hs.matrices import product, top
from w2v_hs.model.spelling import FASTTEXT_RULES
from w2v_hs.text.blocks import Source
from w2v_hs.text.encoder import SHORT_BYTES, Encoded, Encoder, Short, Shortcut, encode_short, report_reading
from w2v_hs.text.rows import one_line

CORNER = 0.02  # how gently a label's probability levels off at 0 and 1
_RESULTS_AT_ONCE = 1 << 16
_SHOWN_LABELS, _SHOWN_WORDS = 3, 5


class Answers(NamedTuple):
    """Line i has sizes[i] of the labels, best first, after those of the lines before it."""

    sizes: np.ndarray  # int64
    labels: np.ndarray  # int32
    probabilities: np.ndarray  # float64
    ranks: np.ndarray  # int32, from 0

    @classmethod
    def empty(cls, sizes: np.ndarray, room: int) -> Self:
        return cls(sizes, np.empty(room, np.int32), np.empty(room), np.empty(room, np.int32))

    @property
    def lines(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def pairs(self) -> np.ndarray:
        return self.lines << 32 | self.labels


class Wanted(NamedTuple):
    """The `k` likeliest labels that reach the `threshold`, less any that are not `shown`."""

    k: int
    threshold: float = 0.0
    shown: np.ndarray = np.empty(0, bool)  # a mask, or empty for all


class Choice(NamedTuple):
    level: int
    labels: list[str]  # the most frequent ones under the child that is taken
    probability: float  # of that child, once its node is reached
    log_probability: float  # the running sum
    words_for: list[str]
    words_against: list[str]


class _Search(NamedTuple):
    rows: Rows
    tree: Branches
    link: Link
    scratch: Scratch
    nodes: Heap  # those that wait to be opened
    best: Heap  # of labels, with the worst on top


class Labeller:
    """A classifier's arrays, laid out for the kernels. Any thread may use it."""

    def __init__(self, model: LabelModel) -> None:
        self.model, n_inputs = model, len(model.word_vectors)
        parameters = Parameters(n_inputs, len(model.node_vectors), model.settings.dim, 1)
        parameters.load(model)
        self._branches = Branches.of(model.tree, model.priors, parameters.aliases(NO_COPIES)[n_inputs:])
        self._rows, self._link = parameters.view(0, NO_COPIES)[0], model.link
        self.encoder = Encoder(model.packed_words, model.rules, model.spelling_rules != FASTTEXT_RULES)
        numbers = np.full(self.encoder.size, NO_WORD, np.int32)
        numbers[RESERVED_IDS:][: self.encoder.n_words] = np.arange(self.encoder.n_words)
        self.bags = Bagger(model.features, self.encoder.known, numbers)
        self._shortcut = Shortcut(self.encoder, self._prepare)

    def _prepare(self, short: Short) -> tuple[Any, ...]:
        """One thread's buffers."""
        tree, n_labels = self.model.tree, len(self.model.labels)
        scratch = Scratch.of(int(np.diff(tree.starts).max()), self.model.settings.dim)
        heaps = Heap.of_size(len(tree.starts)), Heap.of_size(n_labels + 1)
        search = _Search(self._rows, self._branches, self._link, scratch, *heaps)
        filling = self.bags.room(SHORT_BYTES, SHORT_BYTES, 1, Spellings(short.spans.text, short.edges))
        return search, Answers.empty(np.zeros(1, np.int64), n_labels), short, filling, Wanted(1).shown

    def answer(self, source: Source, wanted: Wanted, threads: int) -> Iterator[tuple[np.ndarray, Answers]]:
        """The numbers of some lines at a time, and their answers."""

        def label(encoded: Encoded) -> tuple[Answers, int]:
            bags = self.bags(*encoded[:2])
            return self.search(bags, wanted), np.count_nonzero(np.diff(bags.starts) == 0)

        lines = wordless = 0
        for numbers, (answers, empty) in self.encoder.answer(source.through(unmarked), label, threads):
            lines, wordless = lines + len(numbers), wordless + empty
            yield numbers, answers
        report_reading(source, lines, wordless, "got no label")

    def answer_one(self, text: str, k: int, threshold: float) -> Iterator[tuple[int, float]]:
        """Its labels, with their probabilities."""
        _, found, *_ = self._shortcut.state
        if MARK in text or (count := self._shortcut(_label_one, text, k, threshold)) < 0:
            bags = self.bags(*self.encoder.encode_one(unmarked(one_line(text)))[:2])
            count = len((found := self.search(bags, Wanted(k, threshold))).labels)
        return zip(found.labels[:count].tolist(), found.probabilities[:count].tolist(), strict=True)

    def explain(self, text: str, label: int) -> list[Choice]:
        """A word weighs what it and its n-grams add to the child's score, beyond its rival's."""
        if len(self._link.forks):
            raise DataError("A fastText classifier with the loss hs has no score of a label to explain.")
        model, encoded = self.model, self.encoder.encode_one(one_line(text))
        bags, tree, choices, total = self.bags(*encoded[:2]), model.tree, [], 0.0
        parts = bags.weights[:, None] * model.word_vectors[bags.words].astype(float)
        names, sources = np.unique(self._sources(encoded, bags.words), return_inverse=True)
        for level, child in enumerate(tree.path(label), 1):
            siblings = np.arange(*tree.starts[tree.parents[child] :][:2])
            effects = product(parts, model.node_vectors[siblings].T)
            scores, own = effects.sum(axis=0) + model.priors[siblings], child - siblings[0]
            bounds = np.array([0, len(scores)])
            chances = probabilities(scores, bounds, self._link, siblings[0]) if len(parts) else scores
            rival = np.where(siblings == child, -np.inf, scores).argmax()
            effect = np.bincount(sources, effects[:, own] - (not model.multi_label) * effects[:, rival])
            log_probability = float(np.log(max(float(chances[own]), 1e-300)))
            under, total = tree.labels_under(child), total + log_probability
            frequent = under.start + np.argsort(-model.label_counts[under], kind="stable")[:_SHOWN_LABELS]
            words = ([str(names[n]) for n in top(s, _SHOWN_WORDS) if s[n] > 0] for s in (effect, -effect))
            labels = [model.labels[n] for n in frequent]
            choices.append(Choice(level, labels, math.exp(log_probability), total, *words))
        return choices

    def _sources(self, encoded: Encoded, rows: np.ndarray) -> list[str]:
        """For each row of one text, the shortest run of its words that has that row."""
        ids, found = encoded.ids[:-1], dict[int, str]()
        words = self.encoder.spelled(encoded, ids)
        for size in range(self.model.settings.word_ngrams + 1):
            for first in range(len(ids) + 1 - size if size else 1):
                run = self.bags(np.append(ids[first : first + size], np.int32(LINE_END)), encoded.unknown)
                name = " ".join(words[first : first + size]) or "</s>"
                found = dict.fromkeys(run.words.tolist(), name) | found
        return [found[row] for row in rows.tolist()]

    def search(self, bags: Bags, wanted: Wanted) -> Answers:
        """A line with no word gets no label."""
        n_lines, wanted = len(bags.starts) - 1, wanted._replace(k=min(wanted.k, len(self.model.labels)))
        sizes, parts, done = np.zeros(n_lines, np.int64), list[list[np.ndarray]](), 0
        while done < n_lines or not parts:
            found = Answers.empty(sizes, min(_RESULTS_AT_ONCE, n_lines * wanted.k) + wanted.k)
            done, count = _search(self._shortcut.state[0], bags, wanted, done, found)
            parts.append([column[:count] for column in found[1:]])
        return Answers(sizes, *map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _label_one(state: Any, size: int, k: int, threshold: float) -> int:
    search, found, short, filling, shown = state
    ids, wanted = part(short.spans.ids, 0, encode_short(short, size)), Wanted(k, threshold, shown)
    fill(ids, filling)
    found.sizes[0] = 0
    return _search(search, filling.bags, wanted, np.int64(0), found)[1] if len(ids) else -1


@kernel
def _search(search: _Search, bags: Bags, wanted: Wanted, line: int, found: Answers) -> tuple[int, int]:
    """Answer from this line on, until `found` is full. Returns the next line and the number of answers."""
    best, count = search.best, 0
    while line < len(found.sizes) and count + wanted.k <= len(found.labels):
        size = 0
        if bags.starts[line] < bags.starts[line + 1]:
            pool_line(search.rows, bags, line, search.scratch)
            size = _find_best(search, wanted.k, wanted.threshold)
        for label in part(best.entries, 0, size):
            found.sizes[line] += not len(wanted.shown) or wanted.shown[label]
        at = count = count + found.sizes[line]
        while size:  # from the worst
            if not len(wanted.shown) or wanted.shown[best.entries[0]]:
                at -= 1
                found.labels[at], found.probabilities[at] = best.entries[0], -best.bounds[0]
                found.ranks[at] = size - 1
            size = pop(best, size)
        line += 1
    return line, count


@helper
def _find_best(search: _Search, k: int, bar: float) -> int:
    """Open the likeliest node until none can pass the bar. Returns how many labels are in `best`."""
    rows, tree, link, scratch, nodes, best = search
    first_leaf = len(tree.starts) - 2
    waiting, size = push(nodes, 0, 1.0, 0), 0
    while waiting and nodes.bounds[0] >= bar:
        reached, node = nodes.bounds[0], nodes.entries[0]
        waiting = pop(nodes, waiting)
        chances = part(scratch.scores, 0, score_children(rows, tree, node, scratch))
        _to_probabilities(chances, link, tree.starts[node])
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


def probabilities(scores: np.ndarray, starts: np.ndarray, link: Link, first_child: int = 0) -> np.ndarray:
    """Node n has the scores from starts[n] to starts[n + 1]."""
    chances = scores.astype(np.float32)
    _each_node(chances, starts, np.zeros(np.diff(starts).max() + LANES, np.float32), link, first_child)
    return chances


@kernel
def _each_node(scores: np.ndarray, starts: np.ndarray, padded: np.ndarray, link: Link, first: int) -> None:
    for node in range(len(starts) - 1):
        own = part(scores, starts[node], starts[node + 1])
        for j in range(len(own)):
            padded[j] = own[j]
        _to_probabilities(part(padded, 0, len(own)), link, first + starts[node])
        for j in range(len(own)):
            own[j] = padded[j]


@helper
def _to_probabilities(scores: np.ndarray, link: Link, first_child: int) -> None:
    """Turn the scores of a node's children into their probabilities, in place.

    Scores are clipped to lie between 0 and 1, with rounded corners so that no two tie. Exclusive labels
    share a softmax, whose logits are the square roots of those, which calibrate better.
    """
    if not link.sharpness:
        return _from_logits(scores, link)
    if len(link.gains):
        _multiply_odds(scores, part(link.gains, first_child, first_child + len(scores)), link.exclusive)
    scale = 1.0 if link.exclusive else link.sharpness
    for j in range(len(scores)):
        low, high = scale * scores[j], scale * scores[j] - 1
        scores[j] = max(0, 1 + math.sqrt(low * low + CORNER**2) - math.sqrt(high * high + CORNER**2)) / 2
    if link.exclusive:
        for j in range(len(scores)):
            scores[j] = np.float32(link.sharpness) * (np.float32(1) - np.sqrt(scores[j]))
        _softmax_of_minus(scores)


@helper
def _from_logits(scores: np.ndarray, link: Link) -> None:
    if link.exclusive and not len(link.forks):
        highest = scores[0]
        for score in scores:
            highest = max(highest, score)
        for j in range(len(scores)):
            scores[j] = highest - scores[j]
        return _softmax_of_minus(scores)
    _exp_of_minus(scores)
    for j in range(len(scores)):
        scores[j] = np.float32(1) / (np.float32(1) + scores[j])
    for node in range(len(link.forks)):
        left, right = np.uint32(link.forks[node, 0]), np.uint32(link.forks[node, 1])
        reached = scores[left] if node else np.float32(1)
        scores[left], scores[right] = reached * (np.float32(1) - scores[right]), reached * scores[right]


@helper
def _softmax_of_minus(scores: np.ndarray) -> None:
    _exp_of_minus(scores)
    total = np.float32(0)
    for j in range(len(scores)):
        total += scores[j]
    for j in range(len(scores)):
        scores[j] /= total


@helper
def _multiply_odds(scores: np.ndarray, gains: np.ndarray, exclusive: bool) -> None:
    total = 1e-9
    for j in range(len(scores)):
        total += max(scores[j], 0) * gains[j]
    for j in range(len(scores)):
        scores[j] *= gains[j] / (total if exclusive else 1 + min(max(scores[j], 0), 1) * (gains[j] - 1))


@emitted("void")
def _exp_of_minus(emit: Emitter, values: Pointer) -> None:
    with emit.loop(0, values.length, LANES) as at:
        values[at] = exp_of_minus(values.vector(at))
