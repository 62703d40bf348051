"""What surrounds each word: the sum of the directions of the words in its windows."""

from dataclasses import replace

import numpy as np

from w2v_hs.corpus.encoded import EncodedCorpus
from w2v_hs.kernels.jit import kernel
from w2v_hs.settings import Settings
from w2v_hs.training.examples.windows import windows_of
from w2v_hs.training.parallel.merging import count_workers
from w2v_hs.training.parallel.team import Team
from w2v_hs.training.parameters import NO_COPIES, Parameters
from w2v_hs.training.passes import Pass, Schedule, count_chunks
from w2v_hs.training.run import Position, Totals
from w2v_hs.training.worker import WindowWorker

_BLOCK_NUMBERS = 1 << 16


def context_sums(
    directions: np.ndarray,
    settings: Settings,
    counts: np.ndarray,
    corpus: EncodedCorpus,
    team: Team,
    first: int = 0,
) -> np.ndarray:
    """A row for each word from `first` on. `directions` has a row for each of the leading words."""
    parameters = Parameters(
        len(counts), len(counts) - first, settings.dim, count_workers(team.threads, len(corpus.spool))
    )
    parameters.word_vectors[: len(directions)] = directions
    examples, rows = (
        windows_of(replace(settings, arch="cbow", context="sum"), counts, corpus),
        parameters.aliases(NO_COPIES),
    )
    adders = [
        _Adder(*parameters.view(number, NO_COPIES), rows, examples, None)
        for number in range(parameters.n_workers)
    ]
    for adder in adders:
        adder.first, adder.sums = first, parameters.matrix[len(counts) :]
    work = Pass(
        corpus,
        examples.margin(),
        settings,
        Schedule(settings.seed),
        Position(chunks=count_chunks(settings, max(corpus.lengths))),
    )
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
