"""Reading a corpus a whole line at a time: in order, or shuffled."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from w2v_hs.corpus.encoded import Chunks, EncodedCorpus
from w2v_hs.corpus.lexicon import grown
from w2v_hs.corpus.tokens import TokenStream, report_overlong
from w2v_hs.kernels.constants import LINE_END, NO_WORD, RESERVED_IDS
from w2v_hs.kernels.jit import kernel


def in_whole_lines(stream: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The same ids, in arrays that each end a line."""
    unfinished: list[np.ndarray] = []
    for ids in stream:
        if len(ends := np.flatnonzero(ids == LINE_END)):
            yield np.concatenate([*unfinished, ids[: ends[-1] + 1]])
            unfinished, ids = [], ids[ends[-1] + 1 :]
        unfinished.append(ids)


def numbered_lines(
    stream: TokenStream, number: Callable[[np.ndarray], np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Whole lines of ids, with a table of each id's number. `number` is given each token once, packed."""
    numbers, known = np.full(RESERVED_IDS, NO_WORD, np.int32), RESERVED_IDS
    for ids in in_whole_lines(stream):
        if known < (size := len(stream.lexicon)):
            numbers = grown(numbers, size)
            numbers[known:size], known = number(stream.lexicon.packed(known)), size
        yield ids, numbers
    report_overlong(stream.source.name, stream.overlong, stream.overlong_bytes, stream.bytes)


class ShuffledLines(EncodedCorpus):
    """Each chunk takes its lines from all over the corpus, so a file that is sorted by label does no harm."""

    def __init__(self, corpus: EncodedCorpus) -> None:
        super().__init__(**vars(corpus))
        sizes = (np.diff(np.flatnonzero(ids == LINE_END), prepend=-1) for ids in in_whole_lines(self.spool))
        self._starts = np.cumsum(np.concatenate([[0], *sizes]))
        self._ids, self._n_lines = self.spool.mapped(), len(self._starts) - 1
        # Strides of the golden ratio spread the most evenly. One with no common factor visits every line.
        self._stride = round(0.618034 * self._n_lines)
        while math.gcd(self._stride, self._n_lines) > 1:
            self._stride += 1

    def chunk_bounds(self, numbers: np.ndarray, of: int, margin: int) -> np.ndarray:
        """Each chunk's first place in the shuffled order, and the next one's."""
        return (numbers[:, None] + [0, 1]) * self._n_lines // of

    def read(self, bounds: np.ndarray) -> Chunks:
        lines = np.concatenate([np.arange(*own) for own in bounds.tolist()]) * self._stride % self._n_lines
        begins, ends = self._starts[lines], self._starts[lines + 1]
        ids = np.empty((ends - begins).sum(), np.int32)
        _gather(self._ids, begins, ends, ids)
        return Chunks.one(ids)


@kernel
def _gather(ids: np.ndarray, begins: np.ndarray, ends: np.ndarray, gathered: np.ndarray) -> None:
    count = 0
    for line in range(len(begins)):
        for at in range(begins[line], ends[line]):
            gathered[np.uint64(count)] = ids[np.uint64(at)]
            count += 1
