"""Exact token counts, and the vocabulary that follows from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.model.vocabulary import Vocabulary, rank
from w2v_hs.progress import Callback, Progress
from w2v_hs.settings import MAX_VOCABULARY
from w2v_hs.text.lexicon import Lexicon, grown
from w2v_hs.text.scan import count_ids
from w2v_hs.text.spool import Spool
from w2v_hs.text.tokens import TokenStream, report_overlong


@dataclass
class Census:
    """How often each token of a lexicon occurs."""

    name: str
    lexicon: Lexicon
    counts: np.ndarray
    lines: int = 0

    @classmethod
    def take(cls, stream: TokenStream, progress: Callback, spool: Spool | None = None) -> Self:
        """Read the stream to its end, copying it to the spool if there is one."""
        counts, tokens = np.zeros(RESERVED_IDS, np.int64), 0
        for ids in stream:
            counts = grown(counts, len(stream.lexicon))
            count_ids(ids, counts)
            if spool is not None:
                spool.append(ids)
            tokens += len(ids)
            progress(Progress("reading", tokens - int(counts[LINE_END])))
        lines, size, counts[:RESERVED_IDS] = int(counts[LINE_END]), len(stream.lexicon), 0
        return cls(stream.source.name, stream.lexicon, grown(counts, size)[:size], lines)

    @classmethod
    def of(cls, stream: TokenStream, progress: Callback, spool: Spool | None = None) -> Self:
        """`take`, for a stream that is a whole corpus rather than one rank's share."""
        census = cls.take(stream, progress, spool)
        report_overlong(census.name, stream.overlong, stream.overlong_bytes, stream.bytes)
        stream.source.report(census.lines, f"{census.tokens:,} tokens")
        return census

    @classmethod
    def combine(cls, name: str, parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> Self:
        """Add up other censuses, each given as its packed tokens and their counts."""
        lexicon, counts = Lexicon(), np.zeros(0, np.int64)
        for packed, more in parts:
            ids = lexicon.add(lexicon.find_packed(packed))
            counts = grown(counts, len(lexicon))
            counts[ids] += more
        return cls(name, lexicon, counts[: len(lexicon)])

    @property
    def tokens(self) -> int:
        return int(self.counts.sum())

    def counts_of(self, words: list[str]) -> np.ndarray:
        return self.counts[self.lexicon.ids(words)]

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
            + ("If it has no spaces, give --tokenizer segment." if unspaced else f"Try --min-count {second}.")
        )

    def check_has_words(self) -> None:
        if (distinct := np.count_nonzero(self.counts)) < 2:
            found = "only one distinct word" if distinct else "no words"
            raise DataError(f"Found {found} in {self.name}. It needs two or more, with spaces between them.")
