"""Synthetic shopping sessions with a known structure, for trying `--preset items` and `update`.

Items sit on shelves of ten, and their popularity follows Zipf's law. A session mostly stays on one shelf,
sometimes strays to a bestseller, and often clicks the same item again. An item's true neighbours are
the rest of its shelf.

    python scripts/clicks.py 2000 50000 > clicks.txt
"""

import argparse

import numpy as np

SHELF = 10


def sessions(n_items, n_sessions, n_shelves=None, seed=0):
    """Item i is on shelf i % n_shelves, so a catalogue that grows adds to the old shelves."""
    generator, n_shelves = np.random.default_rng(seed), n_shelves or n_items // SHELF
    popularity = 1 / (1 + 1000 * (np.arange(n_items) * 0.6180339887 % 1))
    anywhere = popularity / popularity.sum()
    shelves = [np.arange(shelf, n_items, n_shelves) for shelf in range(n_shelves)]
    totals = [np.cumsum(popularity[items]) for items in shelves]
    strays = iter(generator.choice(n_items, 30 * n_sessions, p=anywhere).tolist())
    for first in generator.choice(n_items, n_sessions, p=anywhere).tolist():
        shelf, session = first % n_shelves, [first]
        for kind, place in generator.random((min(29, generator.geometric(1 / 7)), 2)).tolist():
            nearby = shelves[shelf][np.searchsorted(totals[shelf], place * totals[shelf][-1])]
            session.append(session[-1] if kind < 0.25 else next(strays) if kind < 0.45 else nearby)
        yield [f"SKU-{item}" for item in session]


def precision(model, n_shelves, items=None, k=5):
    """The share of the items' nearest neighbours that are on their shelf."""

    def shelf(word):
        return int(word.removeprefix("SKU-")) % n_shelves

    answers = model.neighbours_of(items, k)
    return float(np.mean([shelf(word) == shelf(item) for item, found in answers for word, _ in found]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("items", type=int)
    parser.add_argument("sessions", type=int)
    parser.add_argument("--shelves", type=int, help="default: a tenth of the items")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for session in sessions(options.items, options.sessions, options.shelves, options.seed):
        print(*session)
