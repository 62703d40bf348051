"""Words and their vectors: all that similarity queries and exports need."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from w2v_hs.errors import DataError, UnknownWordError
from w2v_hs.matrices import inverse_norms, unit
from w2v_hs.model.spelling import Spelling

_log = logging.getLogger(__name__)


@dataclass
class WordIndex:
    """Finds a word's number from the way a user writes it."""

    words: list[str]
    spelling: Spelling = field(default_factory=Spelling)
    _scans_left = 8

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    def find(self, query: str) -> int | None:
        if (number := self.find_exact(query)) is not None:
            return number
        return next(
            (self.numbers[word] for word in self.spelling.variants(query) if word in self.numbers), None
        )

    def find_exact(self, word: str) -> int | None:
        """The first few words are found by scanning the list, which is far quicker than indexing it."""
        if self._scans_left:
            self._scans_left -= 1
            with suppress(ValueError):
                return self.words.index(word)
        return self.numbers.get(word)

    def require(self, query: str) -> int:
        number = self.find(query)
        if number is None:
            raise UnknownWordError(query, self._near_spellings(query))
        return number

    def require_all(self, queries: Iterable[str]) -> np.ndarray:
        return np.array([self.require(query) for query in queries], np.int64)

    def find_candidates(self, candidates: Iterable[str]) -> np.ndarray:
        """The sorted numbers of those that are known. The others are noted."""
        found = {candidate: self.find(candidate) for candidate in candidates}
        unknown = [candidate for candidate, number in found.items() if number is None]
        if len(unknown) == len(found):
            raise DataError("None of the candidates is in the vocabulary. Give one word a line.")
        if unknown:
            _log.warning(
                "Ignored %d candidate(s) outside the vocabulary, such as %r.", len(unknown), unknown[0]
            )
        return np.unique([number for number in found.values() if number is not None])

    def _near_spellings(self, query: str) -> list[str]:
        """Words with a tag, in another case or one edit away, the most frequent first."""
        if len(query) > 100:
            return []
        letters = self._common_letters | set(query)
        near = {query.upper(), query.title()}
        for word in {query, query.lower()}:
            for head, tail in ((word[:at], word[at:]) for at in range(len(word) + 1)):
                near |= {word, head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
                near |= {head + letter + tail[skip:] for letter in letters for skip in (0, 1)}
        known = sorted(
            near & self.numbers.keys(), key=lambda word: (word.lower() != query.lower(), self.numbers[word])
        )
        return [*self._tagged.get(query.lower(), ()), *known][:3]

    @cached_property
    def _tagged(self) -> dict[str, list[str]]:
        """Words such as river_NOUN and /c/en/river, under their bare spelling."""
        tagged = defaultdict(list)
        for word, *bare in re.findall(r"^((.+)[_|/][A-Z]+|.*/(.+))$", "\n".join(self.words), re.MULTILINE):
            tagged["".join(bare).lower()].append(word)
        return tagged

    @cached_property
    def _common_letters(self) -> set[str]:
        return set("".join(self.words[:2000]))


@dataclass
class Vectors:
    """A float32 row for each word."""

    index: WordIndex
    matrix: np.ndarray

    @property
    def words(self) -> list[str]:
        return self.index.words

    @cached_property
    def inverse_norms(self) -> np.ndarray:
        """0 for a zero vector, which is therefore similar to nothing."""
        return inverse_norms(self.matrix)

    def unit(self, rows: np.ndarray | slice) -> np.ndarray:
        return unit(self.matrix[rows])
