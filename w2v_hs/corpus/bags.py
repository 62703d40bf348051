"""Lines as bags of words with TF-IDF weights."""

import math
import threading

import numpy as np

from w2v_hs.kernels.batch import Bags
from w2v_hs.kernels.constants import LINE_END, RESERVED_IDS, UNKNOWN
from w2v_hs.kernels.jit import kernel


class Bagger:
    """Any thread may call it."""

    def __init__(self, word_weights: np.ndarray) -> None:
        self._weights, self._scratch = np.array(word_weights), threading.local()
        self._rows = np.arange(-RESERVED_IDS, len(word_weights), dtype=np.int32)

    def __call__(self, ids: np.ndarray, numbers: np.ndarray | None = None) -> Bags:
        """`ids` are whole lines. They are an `Encoder`'s, unless `numbers` gives the word of each."""
        if not hasattr(self._scratch, "places"):
            self._scratch.places = np.zeros(len(self._weights), np.int64)
        starts, label_starts = np.zeros((2, np.count_nonzero(ids == LINE_END) + 1), np.int64)
        words, weights = np.empty(len(ids), np.int32), np.empty(len(ids), np.float32)
        bags = Bags(starts, words, weights, label_starts, words[:0])
        _fill(ids, self._rows if numbers is None else numbers, self._weights, self._scratch.places, bags)
        return bags._replace(words=words[: starts[-1]], weights=weights[: starts[-1]])


@kernel
def _fill(
    ids: np.ndarray, numbers: np.ndarray, word_weights: np.ndarray, places: np.ndarray, bags: Bags
) -> None:
    """`places` says where each word was last put. Checking that spares clearing it for each line."""
    starts, words, weights = bags.starts, bags.words, bags.weights
    line = begin = end = 0
    for token in ids:
        word = numbers[np.uint32(token if token < len(numbers) else UNKNOWN)]
        if word >= 0:
            at = places[np.uint32(word)]
            if begin <= at < end and words[np.uint64(at)] == word:
                weights[np.uint64(at)] += 1
            else:
                words[np.uint64(end)], weights[np.uint64(end)] = word, 1
                places[np.uint32(word)] = end
                end += 1
        elif token == LINE_END:
            squares = 0.0
            for at in range(begin, end):
                times, rarity = weights[np.uint64(at)], word_weights[np.uint32(words[np.uint64(at)])]
                weight = rarity * (1 + math.log(times) if times > 1 else 1)
                weights[np.uint64(at)], squares = weight, squares + weight * weight
            for at in range(begin, end):
                weights[np.uint64(at)] *= np.float32(1 / math.sqrt(squares))
            line, begin = line + 1, end
            starts[line] = end
