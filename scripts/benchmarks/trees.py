"""What the tree saves over computing every leaf, as the vocabulary grows."""

import time
from statistics import median

from benchmarks.harness import in_child
from w2v_hs.words.distribution import beam, best, best_first, greedy

SIZES = 10_000, 100_000, 1_000_000


def _seconds(function, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return median(times)


def _measure(n_words, corpus):
    """The real text, cut to its most frequent words or extended with rare made-up ones."""
    import numpy as np

    import w2v_hs
    from w2v_hs.trees.building import huffman_tree

    rare = [[f"x{n}" for n in range(n_words)]]
    with corpus.open(encoding="utf-8") as file:
        lines = [line.split() for line in file]
    w2v_hs.train(lines[:50], epochs=1)  # load the compiled code
    model = w2v_hs.train(lines + rare, min_count=1, max_vocab=n_words, threads=1, epochs=2)
    seconds, held = model.summary.seconds, lines[:2000]
    contexts = model.words[100:5100:100]
    given = [model._predictor.given(model._context(word), raw=False) for word in contexts]
    exact = [best(np.arange(n_words), one.every_word(), 10)[0] for one in given]

    def each(function):
        return 1e3 * _seconds(lambda: [function(one) for one in given]) / len(given)

    def recall(found, k):
        return np.mean(
            [np.isin(best[:k], found(one)[0]).mean() for one, best in zip(given, exact, strict=True)]
        )

    building = _seconds(lambda: huffman_tree(model._trained.counts))
    scoring = _seconds(lambda: list(model.score(held, threads=1))) / sum(map(len, held))
    return {
        "Build the Huffman tree, ms": f"{1e3 * building:.1f}",
        "Regroup it, ms": f"{1e3 * seconds['regrouping']:.0f}",
        "Every leaf for one context, ms": f"{each(lambda one: one.every_word()):.2f}",
        "Top 10 by pruned search, ms": f"{each(lambda one: best_first(one, 10)):.2f}",
        "Top 10 by beam search, ms": f"{each(lambda one: beam(one, 10, 32)):.2f}",
        "Recall of beam search, width 32": f"{recall(lambda one: beam(one, 10, 32), 10):.0%}",
        "Recall of greedy search, top 1": f"{recall(greedy, 1):.0%}",
        "Train on one word, µs": f"{1e6 * seconds['epochs'] / 2 / model.summary.tokens:.2f}",
        "Score one word's window, µs": f"{1e6 * scoring:.2f}",
        "Draw one of 100,000 samples, µs": f"{10 * _seconds(lambda: model.sample(contexts[0], 100_000)):.2f}",
    }


def operations(bench):
    yield "Words", *(f"{size:,}" for size in SIZES)
    columns = [in_child(_measure, size, bench.scratch / bench.input("5m.txt")) for size in SIZES]
    for name in columns[0]:
        yield name, *(column[name] for column in columns)
