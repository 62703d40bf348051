"""The order of work: stages, their shuffled chunks, and the learning rate."""

import math
from dataclasses import dataclass, replace

import numpy as np

from w2v_hs.corpus.spool import Spool
from w2v_hs.engine.worker import Chunk
from w2v_hs.settings import Settings
from w2v_hs.training.run import Run

FINAL_RATE = 1e-4  # of the starting rate
_CHUNK_TOKENS = 1 << 16
_CHUNK_WORK = 1 << 27  # keeps a chunk, and so the wait after Ctrl-C, well under a second
_CHUNKS = 2048  # long runs of one topic cost accuracy
_FEWEST_CHUNKS, _SMALL_CHUNK_TOKENS = 16, 4096
_PILOT_RATE, _PILOT_SAMPLE, _PILOT_WINDOW = 0.1, 1e-4, 5
_PILOT_TOKENS = 50_000_000
_PILOT_TOKENS_PER_WORD = 250


@dataclass(frozen=True)
class Stage:
    """One sweep over all of the corpus or, in a pilot, a random part. Rates are at its start and end."""

    name: str
    settings: Settings
    seed: int
    rates: tuple[float, float] = (0.0, 0.0)
    share: float = 1.0
    epoch: int = 0
    """From 1, or 0 outside the epochs."""

    def rate(self, fraction: float) -> float:
        return self.rates[0] + (self.rates[1] - self.rates[0]) * fraction


def plan_stages(settings: Settings, run: Run, tokens: int, n_words: int) -> list[Stage]:
    pilot_seed, seed = np.random.default_rng([settings.seed, run.salt]).integers(2**63, size=2).tolist()
    rates = np.linspace(run.learning_rate, run.learning_rate * FINAL_RATE, run.epochs + 1).tolist()
    stages = [
        Stage(f"epoch {n}/{run.epochs}", settings, seed, (rates[n - 1], rates[n]), epoch=n)
        for n in range(1, run.epochs + 1)
    ]
    if run.pilot:
        share = min(1.0, max(_PILOT_TOKENS, _PILOT_TOKENS_PER_WORD * n_words) / tokens)
        # Below the mean frequency, subsampling would thin out every word of a small vocabulary.
        sample = min(settings.sample, max(_PILOT_SAMPLE, 1 / n_words))
        window = min(settings.window, _PILOT_WINDOW)
        pilot = replace(settings, arch="cbow", context="mean", sample=sample, window=window)
        rate = _PILOT_RATE * min(1, run.learning_rate / settings.default_rate)
        stages.insert(0, Stage("pilot", pilot, pilot_seed, (rate, rate * FINAL_RATE), share))
    return stages


def count_chunks(settings: Settings, tokens: int) -> int:
    """Small enough to shuffle well and stop soon. The threads have no say, so any number can resume."""
    nodes = settings.negative + 1 if settings.objective == "negative" else 16
    work = settings.mean_contexts * max(settings.dim, 64) * nodes / 16
    small = min(_SMALL_CHUNK_TOKENS, max(256, tokens / _FEWEST_CHUNKS))
    size = min(_CHUNK_TOKENS, _CHUNK_WORK / work, max(tokens / _CHUNKS, small))
    return max(1, min(tokens, math.ceil(tokens / size)))


class Sweep:
    """A stage's chunks in its own random order."""

    def __init__(self, stage: Stage, spool: Spool, n_chunks: int, kept_share: float) -> None:
        self.stage, self._spool, self._n_chunks = stage, spool, n_chunks
        self._order = np.random.default_rng([stage.seed, stage.epoch]).permutation(n_chunks)[
            : math.ceil(stage.share * n_chunks)
        ]
        # Windows count only the tokens that stay, so reach further when few do.
        self._margin = min(1 << 20, math.ceil((4 * stage.settings.window + 32) / max(kept_share, 1e-6)))

    def __len__(self) -> int:
        return len(self._order)

    def chunk(self, turn: int) -> Chunk:
        begin, end = ((int(self._order[turn]) + k) * len(self._spool) // self._n_chunks for k in (0, 1))
        origin = max(0, begin - self._margin)
        return Chunk(self._spool.read(origin, end + self._margin), origin, begin - origin, end - origin)

    def rates(self, turn: int) -> tuple[float, float]:
        return self.stage.rate(turn / len(self)), self.stage.rate((turn + 1) / len(self))
