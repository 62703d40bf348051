"""The arrays of a word model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from w2v_hs.errors import OnProgress, ignore
from w2v_hs.model.spelling import Rules
from w2v_hs.model.subwords import Ngrams, Subwords
from w2v_hs.model.trained import MaybeStored, Sizes, Trained
from w2v_hs.model.vectors import Vectors, entropy, keep_probabilities, subsampled
from w2v_hs.trees.tree import Tree
from w2v_hs.words.settings import WordSettings
lazy from w2v_hs.vectors.subwords import fit_subwords


@dataclass
class WordModel(Trained):
    """`node_vectors` has a row for each inner node of the tree or, under negative sampling, for each word."""

    KIND: ClassVar[str] = "words"
    SETTINGS: ClassVar = WordSettings
    settings: WordSettings

    children = MaybeStored("<i4", ["nodes", 2], lambda own, _: Tree(own).is_valid(), name="tree")
    blended_vectors = MaybeStored("<f4", ["words", "dim"])
    """The vectors that users query, if their contexts or their spelling have been blended in."""
    unspelled_vectors = MaybeStored("<f4", ["words", "dim"])
    """If both have been, the vectors with only their contexts."""
    subword_keys = MaybeStored("<i8", ["ngrams"])
    subword_vectors = MaybeStored("<f2", ["ngrams", "dim"])
    anchors = MaybeStored("<f4", ["anchored", "dim"])
    """During an update, where each row that has `news` began."""
    news = MaybeStored("<f4", ["rows"])
    """During an update, how far each row is to move from its anchor."""

    def sizes(self, lengths: Sizes) -> Sizes:
        words, nodes = lengths["counts"], lengths["tree" if self.settings.objective == "hs" else "counts"]
        if nodes != words - (self.settings.objective == "hs"):
            raise ValueError("The tree is of other words.")
        own = {"nodes": nodes, "rows": words + nodes, "ngrams": lengths.get("subword_keys", -1)}
        return {**super().sizes(lengths), **own}

    @property
    def rules(self) -> Rules:
        return replace(super().rules, collapse_repeats=self.settings.collapse_repeats)

    @cached_property
    def tree(self) -> Tree | None:
        return None if self.children is None else Tree(self.children)

    def set_tree(self, tree: Tree) -> None:
        self.tree, self.children = tree, tree.children

    @cached_property
    def keep(self) -> np.ndarray:
        return keep_probabilities(self.counts, self.settings.sample)

    @cached_property
    def vectors(self) -> Vectors:
        if self.blended_vectors is None:
            return self.plain_vectors
        subwords = Subwords(Ngrams(), self.arrays) if "subword_keys" in self.arrays else None
        return self.learnt_rows(self.blended_vectors, subwords)

    @cached_property
    def plain_vectors(self) -> Vectors:
        """As the tree knows them, with nothing of their spelling or their contexts blended in."""
        return self.learnt_rows(self.word_vectors)

    @property
    def with_contexts(self) -> np.ndarray | None:
        """The vectors that have their contexts blended in, but not their spelling, if there are any."""
        return self.unspelled_vectors if "subword_keys" in self.arrays else self.blended_vectors

    @property
    def has_borrowed_start(self) -> bool:
        return any(event["phase"] == "init-from" for event in self.history)

    def spelled_arrays(self, threads: int, on_progress: OnProgress = ignore) -> dict[str, np.ndarray]:
        """The arrays to add to this model, so that it has subwords."""
        before = self.with_contexts
        unspelled = self.learnt_rows(self.word_vectors if before is None else before)
        fitted, blended = fit_subwords(unspelled, threads, on_progress), np.zeros_like(self.word_vectors)
        assert fitted.subwords is not None
        blended[self.learnt] = fitted.matrix
        kept = {} if before is None else {"unspelled_vectors": before}
        return {"blended_vectors": blended, **fitted.subwords.arrays, **kept}

    def finished(self) -> Self:
        model = super().finished()
        model.anchors = model.news = None
        return model

    def describe(self) -> dict[str, Any]:
        if self.tree is None:
            return super().describe()
        counts = subsampled(self.counts, self.settings.sample)
        tree = {
            "depth": len(self.tree.levels),
            "mean_path_length": self.tree.mean_length(counts),
            "entropy_bits": entropy(counts),
            "balanced_path_length": Tree.balanced(len(counts)).mean_length(counts),
        }
        return super().describe() | {"tree": tree}
