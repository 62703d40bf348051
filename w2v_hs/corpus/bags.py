"""Lines as bags of words with TF-IDF weights, and their labels."""

import math
import threading

import numpy as np

from w2v_hs.kernels.batch import Bags
from w2v_hs.kernels.constants import LINE_END
from w2v_hs.kernels.jit import kernel


class Bagger:
    """Numbers below len(word_weights) are words, and the next are labels. Any thread may call it."""

    def __init__(self, word_weights: np.ndarray, n_labels: int) -> None:
        self._weights, self._n_labels, self._scratch = np.array(word_weights), n_labels, threading.local()

    def __call__(self, ids: np.ndarray, numbers: np.ndarray) -> Bags:
        """`ids` are whole lines, and `numbers` has an entry for each token id."""
        if not hasattr(self._scratch, "places"):
            self._scratch.places = np.zeros(len(self._weights) + self._n_labels, np.int64)
        starts, label_starts = np.zeros((2, np.count_nonzero(ids == LINE_END) + 1), np.int64)
        words, labels = np.empty((2, len(ids)), np.int32)
        bags = Bags(starts, words, np.empty(len(ids), np.float32), label_starts, labels)
        _fill(ids, numbers, self._weights, self._scratch.places, bags)
        return Bags(
            starts, words[: starts[-1]], bags.weights[: starts[-1]], label_starts, labels[: label_starts[-1]]
        )


@kernel
def _fill(
    ids: np.ndarray, numbers: np.ndarray, word_weights: np.ndarray, places: np.ndarray, bags: Bags
) -> None:
    """`places` says where each word or label was last put. Checking that spares clearing it for each line."""
    line = begin = end = label_begin = label_end = 0
    for token in ids:
        number = numbers[np.uint32(token)]
        if 0 <= number < len(word_weights):
            at = places[np.uint32(number)]
            if begin <= at < end and bags.words[np.uint64(at)] == number:
                bags.weights[np.uint64(at)] += 1
            else:
                places[np.uint32(number)], bags.words[np.uint64(end)], bags.weights[np.uint64(end)] = (
                    end,
                    number,
                    1,
                )
                end += 1
        elif 0 <= number < len(places):
            at, label = places[number], number - len(word_weights)
            if not (label_begin <= at < label_end and bags.labels[at] == label):
                places[number], bags.labels[label_end] = label_end, label
                label_end += 1
        elif token == LINE_END:
            squares = 0.0
            for at in range(begin, end):
                times = bags.weights[np.uint64(at)]
                weight = word_weights[np.uint32(bags.words[np.uint64(at)])] * (
                    1 + math.log(times) if times > 1 else 1
                )
                bags.weights[np.uint64(at)], squares = weight, squares + weight * weight
            for at in range(begin, end):
                bags.weights[np.uint64(at)] *= np.float32(1 / math.sqrt(squares))
            line, begin, label_begin = line + 1, end, label_end
            bags.starts[line], bags.label_starts[line] = end, label_end
