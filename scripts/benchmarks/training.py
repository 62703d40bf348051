"""Training beside the peers. Speed is corpus tokens x epochs / training seconds."""

from dataclasses import replace
from statistics import median

from benchmarks.harness import measure, ratio
from benchmarks.tools import Job


def _compare(bench, job):
    commands = job.commands()
    measure(replace(job, corpus=bench.input("100kb.txt"), source="file").ours())  # compile
    return bench.alternate(commands), bench.tokens(job.corpus.removesuffix(".gz")) * job.epochs / 1e6


def _row(name, runs, millions):
    peers = [tool for tool in runs if tool != "w2v-hs"]
    speeds = [
        f"{millions / median(one.inner for one in runs[tool]):.2f}" if tool in runs else ""
        for tool in ("w2v-hs", "gensim", "C tool")
    ]

    def lead(figure):
        ours = [getattr(one, figure) for one in runs["w2v-hs"]]
        return (
            f"{min(ratio([getattr(one, figure) for one in runs[tool]], ours) for tool in peers):.1f}x"
            if peers
            else ""
        )

    whole = f"{median(one.seconds for one in runs['w2v-hs']):.1f} s", lead("seconds")
    return name, *speeds, lead("inner"), *whole


def other_shapes(bench):
    yield "Million words/s", "w2v-hs", "gensim", "C tool", "Against the faster", "Our whole process", "Ratio"
    rows = [
        ("Skip-gram", "3m.txt", {}),
        ("Skip-gram, 1 thread", "3m.txt", {"threads": 1}),
        ("CBOW", "3m.txt", {"arch": "cbow"}),
        ("Negative sampling, skip-gram", "3m.txt", {"objective": "negative"}),
        ("Negative sampling, CBOW", "3m.txt", {"objective": "negative", "arch": "cbow"}),
        ("Dimension 16", "3m.txt", {"dim": 16}),
        ("Dimension 300, 1 thread", "1m.txt", {"dim": 300, "threads": 1}),
        ("Dimension 300", "3m.txt", {"dim": 300}),
        ("Dimension 1,000", "500k.txt", {"dim": 1000}),
        ("Window 2", "3m.txt", {"window": 2}),
        ("Window 50", "500k.txt", {"window": 50}),
        ("3-word lines", "3-word-lines.txt", {}),
        ("500 words", "500-words.txt", {}),
        ("2M words", "2000000-distinct.txt", {"min_count": 1}),
        ("100 KB, 5 epochs", "100kb.txt", {"epochs": 5}),
        ("gzip", "3m.txt.gz", {"source": "gzip"}),
        ("Python lists", "3m.txt", {"source": "iterable"}),
        ("One line", "one-line.txt", {}),
    ]
    for name, corpus, options in bench.wanted(rows):
        job = Job(bench.input(corpus), **{"threads": 2} | options)
        runs, millions = _compare(bench, job)
        if name == "One line":
            runs.pop("gensim", None)  # it skips most of the line
        yield _row(name, runs, millions)
