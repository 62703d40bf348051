"""Words with their counts."""

from dataclasses import dataclass

import numpy as np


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
