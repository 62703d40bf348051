"""Measure w2v-hs beside gensim, the C tool and fastText, and rewrite the figures in the docs.

    pip install -e ".[bench,mpi]" mpich
    python scripts/benchmark.py text8 --write

CORPUS is plain, lower-case text of about 17M tokens. Tools run in turn, and ratios are medians over the
repeats. Peers that are not installed are left out. Run nothing else meanwhile. Needs Linux or macOS.
"""

import argparse
import compileall
import os
import tempfile
from pathlib import Path

from benchmarks import classifiers, commands, contest, items, quality, report, scaling, training, trees
from benchmarks.harness import Bench

SECTIONS = {
    "whole-run": contest.whole_run,
    "subwords": contest.subwords,
    "shapes": training.other_shapes,
    "commands": commands.beside_peers,
    "lookups": commands.lookups,
    "tables": commands.tables,
    "growth": commands.growth,
    "trees": trees.operations,
    "quality": quality.variants,
    "small-corpus": quality.small_corpus,
    "calibration": quality.calibration,
    "updates": quality.updates,
    "recommendations": items.recommendations,
    "graphs": items.graphs,
    "classifiers": classifiers.classifiers,
    "single-calls": classifiers.single_calls,
    "workers": scaling.workers,
    "threads": scaling.threads,
    "ranks": scaling.ranks,
}


def absolute(name):
    return Path(name).resolve()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=SECTIONS,
        default=list(SECTIONS),
        metavar="SECTION",
        help=", ".join(SECTIONS),
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--peer-repeats", type=int, default=1, help="in the whole run, where they take longest"
    )
    parser.add_argument("--rows", default="", metavar="TEXT", help="only the rows whose name holds this")
    parser.add_argument("--sets", type=Path, help="the folder of evaluation sets; default: gensim's copies")
    parser.add_argument("--sequences", type=absolute, nargs="*", default=[], help="files of click sequences")
    parser.add_argument(
        "--graph", type=absolute, nargs=2, action="append", default=[], metavar=("EDGES", "LABELS")
    )
    parser.add_argument(
        "--labels", type=absolute, nargs="*", default=[], metavar="STEM", help="of STEM.train and STEM.test"
    )
    parser.add_argument("--scratch", type=Path, help="keep the derived inputs (8 GB) here for the next run")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/")
    options = parser.parse_args()
    if options.rows and options.write:
        parser.error("--write replaces whole tables, so it cannot go with --rows.")
    compileall.compile_dir(report.ROOT / "w2v_hs", quiet=1)  # as pip did for the peers
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[name]  # let every tool's BLAS choose its own kernels
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.scratch or Path(temporary)).resolve()
        bench = Bench(
            options.corpus.resolve(),
            scratch,
            options.repeats,
            options.peer_repeats,
            options.rows,
            options.sets and options.sets.resolve(),
            options.sequences,
            options.graph,
            options.labels,
        )
        scratch.mkdir(exist_ok=True)
        os.chdir(scratch)
        for name in options.only:
            report.publish(name, SECTIONS[name](bench), options.write)
        os.chdir(Path(__file__).parent)


if __name__ == "__main__":
    main()
