"""The binary tree whose leaves are the words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Tree:
    """`children[node]` is (left, right), int32. Node 0 is the root; a child is a later node, or ~word.

    A link names a branch: 2 * node for the left one, whose code bit is 0, and 2 * node + 1 for the right.
    A table of every child is indexed by the child itself, so its words count back from the end.
    """

    children: np.ndarray

    @classmethod
    def balanced(cls, n_words: int) -> Self:
        """Path lengths differ by one at most, and the first words get the shorter ones."""
        places = np.arange(1, 2 * n_words - 1, dtype=np.int32).reshape(-1, 2)
        return cls(np.where(places < n_words - 1, places, ~(places - (n_words - 1))))

    @property
    def n_words(self) -> int:
        return len(self.children) + 1

    def is_valid(self) -> bool:
        """Whether each word and each node but the root has exactly one parent, which precedes it."""
        children, n_nodes = self.children, len(self.children)
        if children.min() < -self.n_words or children.max() >= n_nodes:
            return False
        later = (children < 0) | (children > np.arange(n_nodes)[:, None])
        return bool(later.all() and np.bincount(children.ravel() + self.n_words).max() == 1)

    @cached_property
    def links(self) -> np.ndarray:
        """The link into each child."""
        links = np.full(2 * self.n_words - 1, -1, np.int32)
        links[self.children.ravel()] = np.arange(self.children.size, dtype=np.int32)
        return links

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """The nodes at each depth."""
        levels, nodes = [], np.zeros(1, np.int32)
        while len(nodes):
            levels.append(nodes)
            nodes = self.children.take(nodes, axis=0).ravel()
            nodes = nodes[nodes > 0]
        return levels

    def sum_down(self, branch_values: np.ndarray) -> np.ndarray:
        """For each word, the sum along its path of values shaped like `children`."""
        totals = np.zeros(2 * self.n_words - 1, branch_values.dtype)
        for nodes in self.levels:
            children, values = self.children.take(nodes, axis=0), branch_values.take(nodes, axis=0)
            totals[children] = totals[nodes, None] + values
        return totals[: -self.n_words - 1 : -1].copy()

    def sum_up(self, word_values: np.ndarray) -> np.ndarray:
        """For each node, the sum of the values of the words under it."""
        return self.reduce_up(np.add, word_values)[: len(self.children)]

    def reduce_up(self, combine: np.ufunc, word_values: np.ndarray) -> np.ndarray:
        """For each child, the values of the words under it, combined."""
        totals = np.concatenate([np.zeros(len(self.children), word_values.dtype), word_values[::-1]])
        for nodes in reversed(self.levels):
            totals[nodes] = combine(*totals[self.children.take(nodes, axis=0).T])
        return totals

    @cached_property
    def lengths(self) -> np.ndarray:
        """Each word's code length."""
        return self.sum_down(np.ones_like(self.children))

    def mean_length(self, counts: np.ndarray) -> float:
        return float(np.average(self.lengths, weights=counts))

    def path(self, word: int) -> np.ndarray:
        """The links from the root to a word."""
        links = [self.links[~word]]
        while links[-1] > 1:
            links.append(self.links[links[-1] >> 1])
        return np.array(links[::-1])

    def codes(self) -> list[str]:
        """Each word's path as a string of 0 and 1."""
        codes = [""] * (2 * self.n_words - 1)
        for node, (left, right) in enumerate(self.children.tolist()):
            codes[left], codes[right] = codes[node] + "0", codes[node] + "1"
        return codes[: -self.n_words - 1 : -1]

    def first_words(self, child: int, count: int) -> np.ndarray:
        """The lowest-numbered, and so most frequent, words under a child."""
        found, frontier = [], np.array([child])
        while len(frontier):
            found.append(~frontier[frontier < 0])
            frontier = self.children[frontier[frontier >= 0]].ravel()
        return np.sort(np.concatenate(found))[:count]

    def renumbered(self, new_numbers: np.ndarray) -> Self:
        """The same tree, in which word w is called new_numbers[w]."""
        children = self.children.copy()
        leaves = children < 0
        children[leaves] = ~new_numbers[~children[leaves]]
        return type(self)(children)
