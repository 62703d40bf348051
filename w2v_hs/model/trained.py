"""Everything that a model file holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from w2v_hs.model.spelling import PHRASE_JOINER, Spelling
from w2v_hs.model.subwords import Ngrams, Subwords
from w2v_hs.model.vectors import Vectors, WordIndex
from w2v_hs.model.vocabulary import Vocabulary, keep_probabilities, pack, unpack
from w2v_hs.settings import Settings
from w2v_hs.trees.label_tree import LabelTree
from w2v_hs.trees.tree import Tree
from w2v_hs.version import __version__

Phrase = tuple[str, ...]
Event = dict[str, Any]
UPDATE_ARRAYS = "anchors", "news"  # only while an update is under way


@dataclass
class TrainedModel:
    """Named arrays with the settings and history that made them. docs/model-format.md lists them.

    A loaded model's `arrays` reads and checks each array only when it is first used.
    """

    arrays: Mapping[str, np.ndarray]
    settings: Settings
    history: list[Event] = field(default_factory=list)
    run: dict[str, Any] | None = None
    """In a checkpoint, where the run stopped."""
    made_by: str = __version__
    """The release that last trained it."""

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(unpack(self.arrays["words"]), self.arrays["counts"])

    @cached_property
    def tree(self) -> Tree | None:
        return Tree(self.arrays["tree"]) if "tree" in self.arrays else None

    @property
    def is_classifier(self) -> bool:
        return self.settings.labels != "none"

    @cached_property
    def labels(self) -> list[str]:
        """A classifier's, in the order of its tree's leaves."""
        return unpack(self.arrays["labels"])

    @cached_property
    def label_tree(self) -> LabelTree:
        return LabelTree(self.arrays["label_tree"])

    @property
    def word_vectors(self) -> np.ndarray:
        return self.arrays["word_vectors"]

    @property
    def node_vectors(self) -> np.ndarray:
        """A row for each inner node, or each word under negative sampling, or each child of a label tree."""
        return self.arrays["node_vectors"]

    @property
    def learnt(self) -> np.ndarray:
        """Whether each word has had a context. The others' vectors are still random."""
        return self.arrays["learnt"]

    @cached_property
    def phrases(self) -> list[Phrase]:
        return [tuple(phrase.split(" ")) for phrase in unpack(self.arrays["phrases"])]

    @property
    def spelling(self) -> Spelling:
        return Spelling.of(self.settings)

    @cached_property
    def keep(self) -> np.ndarray:
        return keep_probabilities(self.arrays["counts"], self.settings.sample)

    @cached_property
    def index(self) -> WordIndex:
        """All the words, learnt or not."""
        return WordIndex(self.vocabulary.words, self.spelling)

    @cached_property
    def vectors(self) -> Vectors:
        """The learnt words and their vectors."""
        if "blended_vectors" in self.arrays:
            return self.learnt_rows(
                "blended_vectors", Subwords(Ngrams(), self.arrays) if "subword_keys" in self.arrays else None
            )
        return self.plain_vectors

    @cached_property
    def plain_vectors(self) -> Vectors:
        """As the tree knows them, with nothing of their spelling or their contexts blended in."""
        return self.learnt_rows("word_vectors", None)

    @property
    def before_spelling(self) -> str:
        """The name of the vectors that have their contexts blended in, if any do, but not their spelling."""
        name = "unspelled_vectors" if "subword_keys" in self.arrays else "blended_vectors"
        return name if name in self.arrays else "word_vectors"

    def learnt_rows(self, name: str, subwords: Subwords | None) -> Vectors:
        if self.learnt.all():
            return Vectors(self.index, self.arrays[name], subwords)
        words = list(compress(self.vocabulary.words, self.learnt))
        return Vectors(WordIndex(words, self.spelling, self.index), self.arrays[name][self.learnt], subwords)

    def finished(self) -> Self:
        """Fit to share: without the run's paths, or the unused phrases that may hold rare tokens."""
        used = [phrase for phrase in self.phrases if PHRASE_JOINER.join(phrase) in self.index.numbers]
        arrays = {name: self.arrays[name] for name in self.arrays if name not in UPDATE_ARRAYS}
        return replace(self, arrays={**arrays, "phrases": _pack_phrases(used)}, run=None)


def vocabulary_arrays(vocabulary: Vocabulary, phrases: list[Phrase]) -> dict[str, np.ndarray]:
    return {"words": pack(vocabulary.words), "counts": vocabulary.counts, "phrases": _pack_phrases(phrases)}


def _pack_phrases(phrases: list[Phrase]) -> np.ndarray:
    return pack([" ".join(phrase) for phrase in phrases])
