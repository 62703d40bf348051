"""What surrounds each word: the sum of the directions of the words in its windows."""

import numpy as np

from w2v_hs.kernels.jit import kernel
from w2v_hs.learning import NO_COPIES, Parameters, Totals
from w2v_hs.text.spool import EncodedCorpus
from w2v_hs.training.merging import count_workers
from w2v_hs.training.passes import Pass
from w2v_hs.training.team import Team
from w2v_hs.words.model import WordModel
from w2v_hs.words.windows import Windows, WindowWorker

_BLOCK_NUMBERS = 1 << 16


def context_sums(
    directions: np.ndarray, model: WordModel, corpus: EncodedCorpus, team: Team, first: int = 0
) -> np.ndarray:
    """A row for each word from `first` on. `directions` has a row for each of the leading words."""
    n_words, workers = len(model.counts), count_workers(team.threads, corpus.size)
    parameters = Parameters(n_words, n_words - first, model.settings.dim, workers)
    parameters.word_vectors[: len(directions)] = directions
    examples, rows = Windows(model, corpus, arch="cbow", context="sum"), parameters.aliases(NO_COPIES)
    adders = [_Adder(*parameters.view(number, NO_COPIES), rows, examples, None) for number in range(workers)]
    for adder in adders:
        adder.first, adder.sums = first, parameters.matrix[n_words:]
    work = Pass.measuring(corpus, examples, model.settings)
    work.advance(team, [*adders], len(work), lambda: False)
    return sum(team.each(parameters.node_vectors), np.zeros_like(parameters.node_vectors))


class _Adder(WindowWorker):
    """In place of learning a window, it adds the pooled inputs to the target's sum."""

    first: int
    sums: np.ndarray

    def learn(self, chosen: range, rate: float = 0.0, slope: float = 0.0) -> Totals:
        places = self.batch.columns.targets - np.int32(self.first)
        wanted = chosen.start + np.flatnonzero(places[chosen.start : chosen.stop] >= 0)
        for some in np.array_split(wanted, len(wanted) * self.sums.shape[1] // _BLOCK_NUMBERS + 1):
            _add_rows(self.sums, places[some], self.pool(some))
        return Totals()


@kernel
def _add_rows(sums: np.ndarray, places: np.ndarray, rows: np.ndarray) -> None:
    for n in range(len(places)):
        total, row = sums[places[n]], rows[n]
        for k in range(len(row)):
            total[k] += row[k]
