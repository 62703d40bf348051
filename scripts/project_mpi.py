"""Project the seconds of an epoch on a cluster, for docs/mpi.md. Nothing here is measured."""

import argparse

import numpy as np

from w2v_hs.model.vocabulary import keep_probabilities
from w2v_hs.settings import Settings
from w2v_hs.training.examples.targets import TreeTargets
from w2v_hs.training.examples.windows import SkipGram
from w2v_hs.training.parallel.merging import plan_for_ranks, round_length
from w2v_hs.training.passes import count_chunks
from w2v_hs.trees.huffman import huffman_tree

TOKENS, WORDS, THREADS = 10**11, 3 * 10**6, 64
WORDS_PER_SECOND = 200e6  # for each machine: half of 64 times one thread's speed
RECORD_BYTES = 404


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measured", type=float, help="bytes sent per word by 8 ranks, from the benchmark")
    measured, settings = parser.parse_args().measured, Settings()
    zipf = 1 / np.arange(1, WORDS + 1)
    counts = (TOKENS * zipf / zipf.sum()).astype(np.int64)
    kept, tree = counts * keep_probabilities(counts, settings.sample), huffman_tree(counts)
    traffic = np.append(
        kept, TreeTargets(tree, SkipGram.RECIPES["text"].level_shares(tree, kept)).traffic(kept)
    )
    print("| Machines | Gbit/s | Computing | Network, by the schedule | Network, at the measured rate |")
    print("| ---: " * 5 + "|")
    for machines in (8, 32):
        rounds = count_chunks(settings, TOKENS // machines) / round_length(machines, THREADS)
        plan = plan_for_ranks(traffic / machines, machines, rounds, np.ones(len(traffic)))
        scheduled = 2 * RECORD_BYTES * rounds * (1 / plan.periods).sum()  # to the owners, and back
        for gigabits in (10, 100):
            network = (size * 8 / gigabits / 1e9 for size in (scheduled, TOKENS * measured / 8))
            seconds = (f"{time:,.0f} s" for time in (TOKENS / machines / WORDS_PER_SECOND, *network))
            print(f"| {machines} | {gigabits} |", " | ".join(seconds), "|")


if __name__ == "__main__":
    main()
