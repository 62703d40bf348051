"""The arrays of a classifier, ours or fastText's, and the wide tree whose leaves are its labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from w2v_hs.errors import DataError, SettingsError
from w2v_hs.kernels.layouts import LINE_END, NO_WORD, RESERVED_IDS, Link
from w2v_hs.labels.settings import LabelSettings
from w2v_hs.matrices import product
from w2v_hs.model.spelling import FASTTEXT_RULES
from w2v_hs.model.trained import MaybeStored, Sizes, Stored, Trained, are_counts, word_list
from w2v_hs.model.vectors import Vectors, pack, unpack
from w2v_hs.settings import StrPath
from w2v_hs.trees.tree import Tree
lazy from w2v_hs.labels.features import Features
lazy from w2v_hs.storage.fasttext import LAST_TOKEN, Supervised
lazy from w2v_hs.trees.building import huffman_tree

MARK = "__label__"
FLAT_LABELS = 256  # up to so many labels are all children of the root
_LEAF_WIDTH, _WIDTH = 128, 16  # the most children of a lowest node, and of any other
# The power of a label's rarity by which its odds grow, with one label a line and with several. A power of 1
# would be right for true probabilities, but it magnifies the noise in the scores of rare labels.
_BALANCING = 0.6, 0.22
_LOSSES = {1: "hs", 2: "ns", 3: "softmax", 4: "ova"}


@dataclass(frozen=True)
class LabelTree:
    """Node n has the children from starts[n] to starts[n + 1], int32. Node 0 is the root.

    The first children are the other nodes, so child c is node c + 1. The rest are the labels, in order.
    """

    starts: np.ndarray

    @classmethod
    def from_balanced(cls, tree: Tree) -> tuple[Self, np.ndarray]:
        """Keep only a few of a binary tree's levels. Also returns its leaves, from left to right."""
        lowest = math.ceil(math.log2(tree.n_words / _LEAF_WIDTH))
        n_levels = math.ceil(lowest / math.log2(_WIDTH)) + 1
        depths = np.linspace(0, lowest, n_levels).round().astype(int).tolist()
        leaves = tree.sum_up(np.ones(tree.n_words, np.int64))
        sizes = [np.full(2**upper, 2 ** (lower - upper)) for upper, lower in pairwise(depths)]
        starts = np.cumsum(np.concatenate([[0], *sizes, leaves[tree.levels[depths[-1]]]]))
        left = tree.children[:, :1]
        places = tree.sum_down(np.where(left < 0, 1, leaves[np.maximum(left, 0)]) * [0, 1])
        return cls(starts.astype(np.int32)), np.argsort(places)

    @property
    def first_leaf(self) -> int:
        return len(self.starts) - 2

    @cached_property
    def parents(self) -> np.ndarray:
        """Each child's node."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    def is_valid(self, n_children: int) -> bool:
        """Whether every node has children, and they come after it."""
        starts = self.starts.astype(np.int64)
        return bool(starts[0] == 0 and starts[-1] == n_children and np.diff(starts).min() > 0)

    def sum_up(self, label_values: np.ndarray) -> np.ndarray:
        """For each child, the sum of the values of the labels at or under it."""
        totals = np.concatenate([np.zeros(self.first_leaf), label_values])
        for node in range(self.first_leaf, 0, -1):
            totals[node - 1] = totals[self.starts[node] : self.starts[node + 1]].sum()
        return totals

    def path(self, label: int) -> list[int]:
        """The children from the root down to a label."""
        children = [self.first_leaf + label]
        while self.parents[children[-1]]:
            children.append(int(self.parents[children[-1]]) - 1)
        return children[::-1]

    def labels_under(self, child: int) -> slice:
        first, stop = child, child + 1
        while first < self.first_leaf:
            first, stop = int(self.starts[first + 1]), int(self.starts[stop + 1])
        return slice(first - self.first_leaf, stop - self.first_leaf)

    def priors(self, shares: np.ndarray, exclusive: bool) -> np.ndarray:
        """For each child, its share of the lines that reach its node, given each label's share of all."""
        # Several labels are taken to be independent, for the chance that a subtree has any.
        reached = self.sum_up(shares) if exclusive else -np.expm1(self.sum_up(np.log1p(-0.9999 * shares)))
        return (reached / np.append(1, reached)[self.parents]).astype(np.float32)


@dataclass
class LabelModel(Trained):
    """`node_vectors` has a row for each child in the tree. In `word_vectors`, n-grams follow the words."""

    KIND: ClassVar[str] = "labels"
    SETTINGS: ClassVar = LabelSettings
    settings: LabelSettings
    multi_label: bool = False
    label_separator: str | None = None  # what parted the labels in a cell of its training data

    threshold: float = 0.5  # the probability from which a further label is worth giving
    n_buckets: int = 0
    shares: Sequence[float] = (1.0, 0.0, 0.0)  # see `Features`, for this and the next
    enough_known: float = 0.0
    last_token = LINE_END

    word_vectors = Stored("<f4", ["inputs", "dim"])
    buckets = MaybeStored("<i4", ["ngrams"], lambda own, n: 0 <= own.min() <= own.max() < n["buckets"])
    packed_labels = word_list("labels", "labels")
    label_counts = Stored("<i8", ["labels"], are_counts)
    label_tree = Stored("<i4", ["starts"], lambda own, sizes: LabelTree(own).is_valid(sizes["nodes"]))
    priors = Stored("<f4", ["nodes"])
    sharpness = Stored("<f4", [1])
    word_weights = Stored("<f4", ["inputs"])

    def sizes(self, lengths: Sizes) -> Sizes:
        labels, inputs = lengths["label_counts"], lengths["counts"] + lengths.get("buckets", 0)
        nodes = labels + max(2, lengths["label_tree"]) - 2
        own = {"labels": labels, "nodes": nodes, "inputs": inputs, "buckets": self.n_buckets}
        return {**super().sizes(lengths), **own}

    @property
    def n_inputs(self) -> int:
        return len(self.counts) + (0 if self.buckets is None else len(self.buckets))

    @cached_property
    def vectors(self) -> Vectors:
        return self.learnt_rows(self.word_vectors[: len(self.counts)])

    @property
    def features(self) -> Features:
        rows = np.full(max(1, self.n_buckets), NO_WORD, np.int32)
        if self.buckets is not None:
            rows[self.buckets] = len(self.counts) + np.arange(len(self.buckets))
        (shortest, longest), (a, b, c) = self.settings.lengths, self.shares
        weighting = np.array(self.word_weights), (a, b, c), self.enough_known
        return Features(self.settings.word_ngrams, shortest, longest, rows, *weighting, self.last_token)

    @property
    def link(self) -> Link:
        link = Link(float(self.sharpness[0]), not self.multi_label)
        if not self.settings.balance:
            return link
        power = np.float32(_BALANCING[self.multi_label])
        return link._replace(gains=(self.priors.mean() / self.priors) ** power)

    @cached_property
    def labels(self) -> list[str]:
        """In the order of the tree's leaves."""
        return unpack(self.packed_labels)

    @cached_property
    def tree(self) -> LabelTree:
        return LabelTree(self.label_tree)

    def describe(self) -> dict[str, Any]:
        labels = {
            "labels": len(self.label_counts),
            "on_a_line": "several" if self.multi_label else "one",
            "threshold": self.threshold,
            "ngrams": self.n_inputs - len(self.counts),
            "lowest_count": int(self.label_counts.min()),
            "highest_count": int(self.label_counts.max()),
        }
        tree = {"depth": len(self.tree.path(0)), "widest_node": int(np.diff(self.tree.starts).max())}
        return super().describe() | {"labels": labels, "tree": tree}


def check_holds_classifier(format: str, path: StrPath) -> None:
    if format != "model":
        advice = "Name a classifier .w2v, or export them with --format."
        raise SettingsError(f"{path} would hold only word vectors. {advice}")


@dataclass
class FastTextModel(LabelModel):
    """One of fastText's. As there, a line is the plain mean of its rows, and a label's score is a logit."""

    loss: str = "softmax"
    last_token: int = 0

    @classmethod
    def of(cls, found: Supervised, name: str) -> Self:
        header, entries, counts, buckets, inputs, outputs = found
        n_labels, loss = len(outputs), _LOSSES[header.loss]
        words, labels = entries[:-n_labels], entries[-n_labels:]
        if LAST_TOKEN not in words or counts.min() < 1:
            raise DataError(f"{name} is a fastText model whose dictionary is damaged, or lacks </s>.")
        if loss == "hs":  # fastText numbers the root last
            outputs[_forks(counts[-n_labels:])[:, 1]] = outputs[-2::-1].copy()
        if n_labels < header.dim:  # scoring each row once leaves far less to add up for each line
            inputs, outputs = product(inputs, outputs.T), np.eye(n_labels, dtype=np.float32)
        shortest = max(1, header.shortest)
        lengths = f"{shortest}-{header.longest}" if shortest <= header.longest else "none"
        settings = LabelSettings(inputs.shape[1], word_ngrams=max(1, header.word_ngrams), char_ngrams=lengths)
        model = cls(settings, made_by="fastText", spelling_rules=FASTTEXT_RULES, loss=loss)
        model.multi_label, model.n_buckets = loss in ("ns", "ova"), header.buckets
        model.last_token = RESERVED_IDS + words.index(LAST_TOKEN)
        model.shares = 1.0, float(settings.word_ngrams > 1), float(lengths != "none")
        # No text holds an empty word, nor a space, which stands in for one.
        model.packed_words = np.frombuffer(b"".join((word or b" ") + b"\0" for word in words), np.uint8)
        model.packed_labels = pack([label.decode(errors="replace").removeprefix(MARK) for label in labels])
        model.counts, model.label_counts = np.split(counts, [len(words)])
        model.learnt, model.buckets = np.ones(len(words), bool), buckets
        model.word_vectors, model.node_vectors = inputs, outputs
        model.word_weights, model.priors = np.zeros(0, np.float32), np.zeros(n_labels, np.float32)
        model.label_tree = np.array([0, n_labels], np.int32)
        return model

    @property
    def link(self) -> Link:
        link = Link(0.0, not self.multi_label)
        return link._replace(forks=_forks(self.label_counts)) if self.loss == "hs" else link

    @property
    def vectors(self) -> NoReturn:
        raise DataError("A fastText classifier can only label texts. It has no word vectors here.")

    def finished(self) -> NoReturn:
        raise DataError("A fastText classifier cannot be saved in another format. Keep its own file.")

    def describe(self) -> dict[str, Any]:
        settings = {name: getattr(self.settings, name) for name in ("word_ngrams", "char_ngrams")}
        facts = super().describe() | {"settings": {"loss": self.loss, **settings}}
        return {section: own for section, own in facts.items() if section != "tree"}


def _forks(counts: np.ndarray) -> np.ndarray:
    """For each node of fastText's Huffman tree, the leftmost label under each of its two children."""
    if len(counts) < 2:
        return np.zeros((0, 2), np.int32)
    tree = huffman_tree(2 * len(counts) * counts - 1)  # the - 1 puts a node before a label of equal weight
    leftmost = tree.children.copy()
    while (are_nodes := leftmost >= 0).any():
        leftmost[are_nodes] = tree.children[leftmost[are_nodes], 0]
    return ~leftmost
