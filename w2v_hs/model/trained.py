"""What every kind of trained model holds, and how a kind declares its own arrays."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, ClassVar, Self, cast

import numpy as np

from w2v_hs.model.spelling import PHRASE_JOINER, SPELLING_RULES, Phrase, Rules, Spelling
from w2v_hs.model.subwords import Subwords
from w2v_hs.model.vectors import Vectors, Vocabulary, WordIndex, pack, unpack
from w2v_hs.settings import MAX_TOTAL_COUNT, Settings, __version__

Event = dict[str, Any]
Sizes = Mapping[str, int]


@dataclass
class Array[Held]:
    """An attribute that is one of a model's stored arrays. docs/model-format.md lists them."""

    dtype: str
    shape: list[str | int]  # a name stands for one of the model's `sizes`, or else for any length
    check: Callable[[np.ndarray, Sizes], object] = lambda *_: True  # whether an array from a file makes sense
    name: str = ""
    optional: bool = False

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = self.name or name

    def __get__(self, model: Trained, owner: type) -> Held:
        is_absent = self.optional and self.name not in model.arrays
        return cast(Held, None if is_absent else model.arrays[self.name])

    def __set__(self, model: Trained, array: Held) -> None:
        """Only a model that is being made or trained may be changed."""
        arrays = cast(dict[str, Any], model.arrays)
        arrays[self.name] = array
        if array is None:
            del arrays[self.name]


Stored, MaybeStored = Array[np.ndarray], partial(Array[np.ndarray | None], optional=True)


def word_list(name: str, size: str | None = None) -> Array[np.ndarray]:
    """Declare an array of words, which must be UTF-8, and none of which is empty or unfinished."""

    def check(packed: np.ndarray, sizes: Sizes) -> bool:
        text = "\0" + str(packed.data, "utf-8", "ignore")
        are_whole = text.endswith("\0") and "\0\0" not in text and len(text.encode()) == len(packed) + 1
        return are_whole and (not size or text.count("\0") - 1 == sizes[size])

    return Stored("|u1", ["bytes"], check, name)


def are_counts(counts: np.ndarray, _: Sizes) -> bool:
    return bool(len(counts) > 1 and counts.min() > 0 and counts.sum(dtype=float) <= MAX_TOTAL_COUNT)


@dataclass
class Trained:
    """A kind of model is a subclass. A loaded model reads and checks an array when it is first used."""

    KIND: ClassVar[str]
    SETTINGS: ClassVar[type[Settings]]

    settings: Settings
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    history: list[Event] = field(default_factory=list)
    run: dict[str, Any] | None = None  # in a checkpoint, where the run stopped
    made_by: str = __version__  # the release that last trained it
    spelling_rules: int = SPELLING_RULES

    packed_words = word_list("words", "words")
    packed_phrases = word_list("phrases")
    counts = Stored("<i8", ["words"], are_counts)
    learnt = Stored("|b1", ["words"])
    """Whether each word has been in an example. The others' vectors are still random."""
    word_vectors = Stored("<f4", ["words", "dim"])
    node_vectors = Stored("<f4", ["nodes", "dim"])  # the rows that the word vectors are trained against

    @classmethod
    def declared(cls) -> dict[str, Array]:
        attributes = (value for own in reversed(cls.__mro__) for value in vars(own).values())
        return {array.name: array for array in attributes if isinstance(array, Array)}

    def sizes(self, lengths: Sizes) -> Sizes:
        """The lengths that its arrays must agree on, given how long each one is."""
        return {"words": lengths["counts"], "dim": self.settings.dim}

    def set_words(self, vocabulary: Vocabulary) -> None:
        self.packed_words, self.counts = pack(vocabulary.words), vocabulary.counts
        self.learnt = np.zeros(len(vocabulary), bool)

    def set_phrases(self, phrases: Iterable[Phrase]) -> Self:
        self.packed_phrases = pack(list(map(" ".join, phrases)))
        return self

    @property
    def n_inputs(self) -> int:
        return len(self.counts)

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.settings.tokenizer, self.settings.lowercase, self.spelling_rules)

    @property
    def rules(self) -> Rules:
        phrases = unpack(self.packed_phrases) if "phrases" in self.arrays else []
        return Rules(self.spelling, [tuple(phrase.split(" ")) for phrase in phrases])

    @cached_property
    def index(self) -> WordIndex:
        """All the words, learnt or not."""
        return WordIndex(unpack(self.packed_words), self.spelling)

    @cached_property
    def vectors(self) -> Vectors:
        """The learnt words, and the vectors that users query."""
        return self.learnt_rows(self.word_vectors)

    def learnt_rows(self, matrix: np.ndarray, subwords: Subwords | None = None) -> Vectors:
        if self.learnt.all():
            return Vectors(self.index, matrix, subwords, self.counts, self.rules)
        index = WordIndex(list(compress(self.index.words, self.learnt)), self.spelling, self.index)
        return Vectors(index, matrix[self.learnt], subwords, self.counts[self.learnt], self.rules)

    def finished(self) -> Self:
        """Fit to share: without the run's paths, or the unused phrases that may hold rare tokens."""
        used = (phrase for phrase in self.rules.phrases if PHRASE_JOINER.join(phrase) in self.index.numbers)
        return replace(self, arrays=dict(self.arrays), run=None).set_phrases(used)

    def describe(self) -> dict[str, Any]:
        """What `info` shows, by section."""
        vocabulary = {
            "words": int(self.learnt.sum()),
            "words_without_context": int((~self.learnt).sum()),
            "tokens": int(self.counts.sum()),
            "lowest_count": int(self.counts.min()),
            "phrases": len(self.rules.phrases),
        }
        facts: dict[str, Any] = {"model": {"made_by": self.made_by}, "vocabulary": vocabulary}
        facts["settings"] = asdict(self.settings)
        if self.run is not None:
            facts["checkpoint"] = {name: self.run.get(name) for name in ("step", "chunk", "chunks")}
        return facts | {"history": [dict(event) for event in self.history]}
