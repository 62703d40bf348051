"""Words with their counts and their vectors: all that similarity queries and exports need."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import cast

import numpy as np

from w2v_hs.errors import DataError, UnknownWordError, log
from w2v_hs.matrices import inverse_norms
from w2v_hs.model.spelling import Rules, Spelling, as_written
from w2v_hs.model.subwords import Subwords
from w2v_hs.settings import MAX_TOKEN_BYTES

_HALF_WEIGHT_FREQUENCY = 0.01  # a word of frequency f weighs this / (this + f) (Arora et al. 2017)
Word = str | int
Words = Word | Iterable[Word]


@dataclass(frozen=True)
class Vocabulary:
    """Words, most frequent first, and their int64 counts."""

    words: list[str]
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.words)


def rank(words: list[str], counts: np.ndarray) -> np.ndarray:
    """The order of falling count, with ties in code point order, so that nothing else affects it."""
    alphabetical = np.array(sorted(range(len(words)), key=words.__getitem__), np.int64)
    return alphabetical[np.argsort(-counts[alphabetical], kind="stable")]


def keep_probabilities(counts: np.ndarray, sample: float) -> np.ndarray:
    """The chance that subsampling keeps each word: min(1, sqrt(t/f) + t/f) at frequency f."""
    if sample == 0:
        return np.ones(len(counts))
    ratio = sample * float(counts.sum()) / counts
    return np.minimum(1, np.sqrt(ratio) + ratio)


def subsampled(counts: np.ndarray, sample: float) -> np.ndarray:
    """The counts that subsampling leaves. A tree is a code for these, because they are what it predicts."""
    return np.ceil(counts * keep_probabilities(counts, sample)).astype(np.int64) if sample else counts


def entropy(counts: np.ndarray) -> float:
    """In bits: the least mean path length that any tree can have."""
    shares = counts / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def pack(words: list[str]) -> np.ndarray:
    """UTF-8 bytes with a NUL after each word."""
    return np.frombuffer("\0".join([*words, ""]).encode(), np.uint8)


def unpack(packed: np.ndarray) -> list[str]:
    return str(packed.data, "utf-8").split("\0")[:-1]


def as_word(given: object) -> str:
    """An integer id means its digits, as in a corpus."""
    if isinstance(given, str):
        return given
    if not isinstance(given, Integral) or isinstance(given, bool):
        raise TypeError(f"Expected a string or an integer id, not the {type(given).__name__} {given!r:.40}.")
    return str(given)


def words_of(words: Words) -> Iterable[str]:
    """A lone string means one word, never its letters."""
    is_one = isinstance(words, str | bytes) or not isinstance(words, Iterable)
    return map(as_word, [words] if is_one else cast(Iterable[Word], words))


@dataclass
class WordIndex:
    """Finds a word's number from the way a user writes it."""

    words: list[str]
    spelling: Spelling = field(default_factory=Spelling)
    whole: WordIndex | None = None
    """If these words are only those with a vector, all the words of their model."""
    _scans_left = 8

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def names(self) -> list[str]:
        """The words as answers give them: an id has its own blanks again."""
        is_respelt = self.spelling.are_ids and re.search("[␣␛]", "".join(self.words))
        return list(map(as_written, self.words)) if is_respelt else self.words

    def find(self, query: str) -> int | None:
        if (number := self.find_exact(query)) is not None:
            return number
        known = (self.numbers[word] for word in self.spelling.variants(query) if word in self.numbers)
        return next(known, None)

    def find_exact(self, word: str) -> int | None:
        """The first few words are found by scanning the list, which is far quicker than indexing it."""
        if self._scans_left:
            self._scans_left -= 1
            with suppress(ValueError):
                return self.words.index(word)
        return self.numbers.get(word)

    def require(self, query: str) -> int:
        if (number := self.find(query)) is None:
            raise self.unknown(query)
        return number

    def unknown(self, query: str, advice: str = "") -> UnknownWordError:
        if self.whole is not None and self.whole.find(query) is not None:
            return UnknownWordError(query, advice="It only ever stood alone, so it had no context.")
        return UnknownWordError(query, self._near_spellings(query), advice)

    def require_all(self, queries: Iterable[str]) -> np.ndarray:
        return np.array([self.require(query) for query in queries], np.int64)

    def find_candidates(self, candidates: Iterable[str]) -> np.ndarray:
        """The sorted numbers of those that are known. The others are noted."""
        found = {candidate: self.find(candidate) for candidate in candidates}
        unknown = [candidate for candidate, number in found.items() if number is None]
        if len(unknown) == len(found):
            raise DataError("None of the candidates is in the vocabulary. Give one word a line.")
        if unknown:
            log.warning(f"Ignored {len(unknown)} unknown candidate(s), such as {unknown[0]!r}.")
        return np.unique([number for number in found.values() if number is not None])

    def _near_spellings(self, query: str) -> list[str]:
        """Words with a tag, in another case or one edit away, the most frequent first."""
        if len(query) > 100:
            return []
        letters = set("".join([query, *self.words[:2000]]))
        near = {query.upper(), query.title()}
        for word in {query, query.lower()}:
            for head, tail in ((word[:at], word[at:]) for at in range(len(word) + 1)):
                near |= {word, head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
                near |= {head + letter + tail[skip:] for letter in letters for skip in (0, 1)}
        known = sorted(near & self.numbers.keys(), key=self.numbers.__getitem__)
        known.sort(key=lambda word: word.lower() != query.lower())
        return [*self._tagged.get(query.lower(), ()), *known][:3]

    @cached_property
    def _tagged(self) -> dict[str, list[str]]:
        """Words such as river_NOUN and /c/en/river, under their bare spelling."""
        tagged = defaultdict(list)
        for word, *bare in re.findall(r"^((.+)[_|/][A-Z]+|.*/(.+))$", "\n".join(self.words), re.MULTILINE):
            tagged["".join(bare).lower()].append(word)
        return tagged


@dataclass
class Vectors:
    """A float32 row for each word."""

    index: WordIndex
    matrix: np.ndarray
    subwords: Subwords | None = None
    counts: np.ndarray | None = None  # another tool's vectors have none
    rules: Rules = field(default_factory=Rules)

    @property
    def words(self) -> list[str]:
        return self.index.words

    def resolve(self, query: str) -> int | np.ndarray:
        """A word's row or, for an unknown word, the vector that its spelling gives."""
        if (row := self.index.find(query)) is not None:
            return row
        if self.subwords is None:
            raise self.index.unknown(query, "A model trained with --subwords has vectors for unknown words.")
        if not (vector := self.spell([query])[0]).any():
            raise self.index.unknown(query, "It shares no n-gram with the known words.")
        return vector

    def spell(self, queries: Sequence[str]) -> np.ndarray:
        """Vectors from spelling alone, which are zero where it tells nothing."""
        if self.subwords is None:
            return np.zeros((len(queries), self.matrix.shape[1]), np.float32)
        words = ([*self.index.spelling.variants(query)][-1] for query in queries)
        return self.subwords.spell(word if len(word) <= MAX_TOKEN_BYTES else "" for word in words)

    def including(self, queries: Iterable[str]) -> Vectors:
        """These vectors, and after them those that spelling gives to any unknown ones among the queries."""
        unknown = [query for query in dict.fromkeys(queries) if self.index.find(query) is None]
        spelled = self.spell(unknown)
        if not (kept := np.flatnonzero(spelled.any(axis=1))).size:
            return self
        index = WordIndex([*self.words, *(unknown[n] for n in kept)], self.index.spelling)
        return Vectors(index, np.concatenate([self.matrix, spelled[kept]]))

    @property
    def weights(self) -> np.ndarray:
        """Each word's in a text. Without counts, the words are taken to follow Zipf's law in their order."""
        counts = 1 / np.arange(1, len(self.words) + 1) if self.counts is None else self.counts
        return (1 / (1 + counts / counts.sum() / _HALF_WEIGHT_FREQUENCY)).astype(np.float32)

    @property
    def likely_counts(self) -> np.ndarray:
        """The counts or, without any, those of a corpus in which the rarest word occurs five times."""
        ranks = np.arange(1, len(self.words) + 1)
        return 5 * (len(ranks) / ranks) ** 1.25 if self.counts is None else self.counts

    @cached_property
    def inverse_norms(self) -> np.ndarray:
        """0 for a zero vector, which is therefore similar to nothing."""
        return inverse_norms(self.matrix)
