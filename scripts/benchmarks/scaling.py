"""More threads and more ranks. These want a machine with many cores."""

import json
from pathlib import Path
from statistics import median

from benchmarks.harness import CORES, in_child, in_children, measure, python
from benchmarks.quality import SCORES, format_scores, score_file, train_and_score

_RUN = """
import dataclasses, json, os, w2v_hs
summary = w2v_hs.train({corpus!r}, output="out.w2v", **{options}).summary
if os.environ.get("PMI_RANK", "0") == "0":
    json.dump(dataclasses.asdict(summary), open("out.json", "w"))
"""


def workers(bench):
    """Simulated workers are repeatable, and as stale as real ones on that many cores."""
    yield "Interleaved workers", *SCORES
    counts, corpus = (1, 4, 16, 64), bench.input("full.txt")
    in_child(train_and_score, bench.input("1m.txt"), bench.sets, {"epochs": 1})  # compile
    jobs = [
        (corpus, bench.sets, {"threads": n, "interleave": True, "seed": seed + 1})
        for seed in range(bench.repeats)
        for n in counts
    ]
    scores = [scores for scores, _ in in_children(train_and_score, jobs, CORES)]
    for number, count in enumerate(counts):
        yield str(count), *format_scores(scores[number :: len(counts)])


def _train(bench, launcher, **options):
    """The speed, the seconds in all, the bytes sent for each word, and the scores."""
    runs = []
    for seed in range(bench.repeats):
        measure(
            launcher
            + python(
                _RUN.format(corpus=bench.input("full.txt"), options=options | {"seed": seed + 1, "epochs": 4})
            )
        )
        summary = json.loads(Path("out.json").read_text())
        words, seconds = 4 * summary["tokens"], summary["seconds"]
        runs.append(
            (
                words / seconds["epochs"],
                seconds["total"],
                summary["bytes_sent"] / words,
                in_child(score_file, "out.w2v", bench.sets),
            )
        )
    speed, seconds, sent, scores = zip(*runs, strict=True)
    return (
        f"{median(speed) / 1e6:.1f}",
        f"{median(seconds):.1f}",
        f"{median(sent):.0f}",
        format_scores(scores),
    )


def threads(bench):
    yield "Threads", "Million words/s", "Seconds in all", *SCORES
    in_child(train_and_score, bench.input("1m.txt"), bench.sets, {"epochs": 1})  # compile
    for (count,) in bench.wanted([(str(n),) for n in (1, 2, 4, 8, 16, 64)]):
        speed, seconds, _, scores = _train(bench, "", threads=int(count))
        yield count, speed, seconds, *scores


def ranks(bench):
    yield "Ranks of one thread", "Million words/s", "Bytes sent per word", *SCORES
    compiling = _RUN.format(corpus=bench.input("1m.txt"), options={"mpi": True, "epochs": 1})
    measure(f"mpiexec -n 2 {python(compiling)}")
    for (count,) in bench.wanted([(str(n),) for n in (1, 2, 4, 8)]):
        speed, _, sent, scores = _train(bench, f"mpiexec -n {count} ", threads=1, mpi=True)
        yield count, speed, sent, *scores
