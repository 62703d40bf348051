"""Exact token counts, and the vocabulary that follows from them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from w2v_hs.corpus.lexicon import Lexicon, grown
from w2v_hs.corpus.spool import Spool
from w2v_hs.corpus.tokens import TokenStream, report_overlong
from w2v_hs.errors import DataError
from w2v_hs.kernels.scan import count_ids
from w2v_hs.kernels.windows import LINE_END, UNKNOWN
from w2v_hs.model.vocabulary import Vocabulary, rank
from w2v_hs.progress import Callback, Progress
from w2v_hs.settings import MAX_VOCABULARY


class Tally(NamedTuple):
    """A census as plain arrays, to send to another process."""

    packed: np.ndarray
    counts: np.ndarray


@dataclass
class Census:
    """How often each token of a lexicon occurs."""

    name: str
    lexicon: Lexicon
    counts: np.ndarray

    @classmethod
    def take(cls, stream: TokenStream, progress: Callback, spool: Spool | None = None) -> Self:
        """Read the stream to its end, copying it to the spool if there is one."""
        counts, tokens = np.zeros(2, np.int64), 0
        for ids in stream:
            counts = grown(counts, len(stream.lexicon) + 2)
            count_ids(ids, counts)
            if spool is not None:
                spool.append(ids)
            tokens += len(ids)
            progress(Progress("reading", tokens - int(counts[LINE_END + 2])))
        size = len(stream.lexicon) + 2
        return cls(stream.source.name, stream.lexicon, grown(counts, size)[2:size])

    @classmethod
    def of(cls, stream: TokenStream, progress: Callback, spool: Spool | None = None) -> Self:
        """`take`, for a stream that is a whole corpus rather than one rank's share."""
        census = cls.take(stream, progress, spool)
        report_overlong(census.name, stream.overlong, stream.overlong_bytes, stream.bytes)
        return census

    @classmethod
    def combine(cls, name: str, tallies: Iterable[Tally]) -> Self:
        lexicon, counts = Lexicon(), np.zeros(0, np.int64)
        for tally in tallies:
            ids = lexicon.add(lexicon.find_packed(tally.packed))
            counts = grown(counts, len(lexicon))
            counts[ids] += tally.counts
        return cls(name, lexicon, counts[: len(lexicon)])

    @property
    def tally(self) -> Tally:
        return Tally(self.lexicon.packed(), self.counts)

    @property
    def tokens(self) -> int:
        return int(self.counts.sum())

    def counts_of(self, words: list[str]) -> np.ndarray:
        return np.append(self.counts, 0)[np.maximum(self.lexicon.ids(words), -1)]

    def word_numbers(self, words: list[str]) -> np.ndarray:
        """For each token id + 2, its place among the words, or else UNKNOWN or LINE_END."""
        numbers = np.full(len(self.lexicon) + 2, UNKNOWN, np.int32)
        numbers[LINE_END + 2] = LINE_END
        ids = self.lexicon.ids(words)
        numbers[ids[ids >= 0] + 2] = np.flatnonzero(ids >= 0)
        return numbers

    def frequent(self, min_count: int, max_vocab: int | None = None) -> Vocabulary:
        """The words that occur often enough, however few they are."""
        if max_vocab is not None and max_vocab < len(self.counts):
            min_count = max(min_count, int(np.partition(self.counts, -max_vocab)[-max_vocab]))
        chosen = self.counts >= min_count
        if min(np.count_nonzero(chosen), max_vocab or np.inf) > MAX_VOCABULARY:
            raise DataError(f"{self.name} has over {MAX_VOCABULARY:,} words, the limit. Raise --min-count.")
        words, counts = self.lexicon.words(chosen), self.counts[chosen]
        order = rank(words, counts)[:max_vocab]
        return Vocabulary([words[i] for i in order.tolist()], counts[order])

    def vocabulary(self, min_count: int, max_vocab: int | None) -> Vocabulary:
        """The words that occur often enough, if there are enough of them for a tree."""
        vocabulary = self.frequent(min_count, max_vocab)
        if len(vocabulary) >= 2:
            return vocabulary
        self.check_has_words()
        second, first = np.partition(self.counts, -2)[-2:]
        unspaced = len(self.lexicon.packed()) > 30 * len(self.lexicon)
        raise DataError(
            f"{'Only one word' if len(vocabulary) else 'No word'} in {self.name} occurs {min_count:,} "
            f"times or more (the highest count is {first:,}), and a model needs two. "
            + (
                "Its tokens are long: does it need a word segmenter?"
                if unspaced
                else f"Try --min-count {second}."
            )
        )

    def check_has_words(self) -> None:
        if (distinct := np.count_nonzero(self.counts)) < 2:
            found = "only one distinct word" if distinct else "no words"
            raise DataError(f"Found {found} in {self.name}. It needs two or more, with spaces between them.")

    def looks_like_prose(self) -> bool:
        """Whether many tokens are a word with punctuation attached, judging by the first distinct ones."""
        words = self.lexicon.packed()[:100_000].tobytes().decode(errors="ignore").split("\0")[:-1]
        attached = np.array([bool(re.search(r"[^\W\d_][.,;:!?)\"”»]+$", word)) for word in words], bool)
        counts = self.counts[: len(words)]
        return bool(counts[attached].sum() > 0.015 * counts.sum())
