"""Skip-gram and CBOW: each word is a target, and the words around it on its line are the inputs.

Every random choice is a hash of a seed and the token's position, so chunks agree about the tokens
where they overlap. A target becomes binary decisions: its path in the tree, or itself and noise words.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.kernels.helpers import ALWAYS, bit_field, random_bits
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.layouts import LINE_END, NO_WORD, RESERVED_IDS
from w2v_hs.kernels.sgd import DRAWS, LOOKAHEAD, POOLINGS, SEPARATE, Paths, WindowColumns, Windowed, learn
from w2v_hs.kernels.simd import prefetch
from w2v_hs.kernels.tile import STEP_PADDING
from w2v_hs.learning import PLAIN, Examples, Recipe, Worker
from w2v_hs.model.vectors import keep_probabilities
from w2v_hs.text.spool import Chunks, EncodedCorpus
from w2v_hs.trees.tree import Tree
from w2v_hs.words.model import WordModel

# Each epoch shifts a token's random numbers by a fixed irrational amount, so that over the epochs they cover
# their range evenly. Fresh random numbers would clump.
_EPOCH_TURN = np.uint64(int(0.618034 * 2**31) << 33 | int(0.414214 * 2**17) << 16 | int(0.302776 * 2**16))
_NO_GAP = 2**31 - 1
_CACHED_LEVELS = 9  # the top 511 nodes stay in the nearest caches by themselves
_DRAWS_AHEAD = 32

Router = Callable[[np.ndarray, int], tuple[np.ndarray, Paths]]
"""Given some targets and a seed, it returns the number of each one's path, and the paths."""


class Windows(Examples):
    """With no corpus, the token ids are an `Encoder`'s. The `changes` apply to the model's settings."""

    def __init__(
        self, model: WordModel, corpus: EncodedCorpus | None = None, recipe: Recipe = PLAIN, **changes: Any
    ) -> None:
        self._model, self._corpus, self.recipe = model, corpus, recipe
        settings = self.settings = replace(model.settings, **changes)
        self.pooling = SEPARATE if settings.arch == "skipgram" else POOLINGS[settings.context]
        self.predictions_per_example = settings.mean_contexts if self.pooling == SEPARATE else 1
        self._keep = keep_probabilities(model.counts, settings.sample)
        self.learnt, self.kernel = np.zeros_like(model.learnt), learn
        # Windows count only the tokens that stay, so they reach further when few do.
        kept_share = self.uses()[0].sum() / (corpus.tokens if corpus else model.counts.sum())
        self.margin = min(1 << 20, math.ceil((4 * settings.window + 32) / max(kept_share, 1e-6)))

    def uses(self) -> tuple[np.ndarray, np.ndarray]:
        kept = (self._corpus or self._model).counts * self._keep
        return kept, kept

    def node_uses(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if (tree := self._model.tree) is None:
            return counts, counts + self.settings.negative * counts.sum() * self._noise_chances()
        written = (reached := tree.sum_up(counts)).copy()
        for level, share in zip(tree.levels, self.recipe.level_shares(tree, counts), strict=False):
            written[level] *= share
        return reached, written

    def locate(self, node_rows: np.ndarray) -> Router:
        if (tree := self._model.tree) is None:
            return _noise_router(self._noise_chances(), self.settings.negative, node_rows)
        return tree_router(tree, self.recipe.level_shares(tree, self.uses()[1]), node_rows)

    def frame(self, worker: Worker, chunks: Chunks, seed: int, epoch: int) -> tuple[Windowed, int]:
        sampler, reach = self.sampler._replace(seed=seed, epoch=epoch), self.settings.window
        size = len(chunks.ids) + reach + LOOKAHEAD + 1
        columns = WindowColumns(*np.empty((len(WindowColumns._fields), size), np.int32))
        count = _frame_windows(*chunks, sampler, worker.input_rows, columns)
        noise_seed = seed + 0x5851F42D4C957F2D * (chunks.bounds.item(4) + 1 + (epoch << 44))
        keys, paths = worker.nodes(columns.targets[: count + LOOKAHEAD], noise_seed % 2**63)
        losses = np.empty(count, np.float32)
        return Windowed(columns, keys, paths, self.pooling, reach, self.recipe.decay, losses), count

    def _noise_chances(self) -> np.ndarray:
        return (weights := self._model.counts**0.75) / weights.sum()

    @cached_property
    def sampler(self) -> Sampler:
        n_words = len(self._keep)
        table = np.zeros((n_words + 1, 3), np.uint32)  # the last row is NO_WORD's
        table[:-1, 0], table[:-1, 1] = np.arange(n_words), np.ceil(self._keep * ALWAYS)
        table[:-1, 2] = np.ceil(self._keep * self.recipe.input_shares(self.uses()[0]) * ALWAYS)
        words = self._corpus.word_numbers if self._corpus else np.arange(-RESERVED_IDS, n_words)
        tokens = table.take(np.maximum(words, NO_WORD), axis=0)
        backward = round(256 * self.recipe.backward)
        return Sampler(tokens, self.settings.window, not self.settings.fixed_window, backward, self.learnt)


class Sampler(NamedTuple):
    """How tokens become windows."""

    tokens: np.ndarray  # uint32, for each token id: its word, and its chances to stay and to be an input
    window: int
    shrink: bool
    backward: int  # the chance, out of 256, that a token is also predicted from those after it
    has_context: np.ndarray  # bool, set for each word that gets one
    seed: int = 0
    epoch: int = 0


@kernel
def _frame_windows(
    ids: np.ndarray, bounds: np.ndarray, sampler: Sampler, input_rows: np.ndarray, columns: WindowColumns
) -> int:
    """Make an example of each token that subsampling keeps, and return how many.

    The tokens in a chunk's margins are there only to be inputs, so their own examples are empty.
    """
    count = columns.places[0] = columns.inputs[0] = 0
    for chunk in range(len(bounds)):
        start = count
        first, last, count = _keep_tokens(ids, bounds[chunk], sampler, columns, start)
        for i in range(start, count):
            at = np.uint64(i)
            word = np.uint32(columns.targets[at])
            # If this word is no input, the next overwrites it.
            columns.inputs[np.uint32(columns.places[at])] = input_rows[word]
            has_context = first <= i < last and columns.begins[at] + columns.sizes[at] > 0
            if has_context and not sampler.has_context[word]:  # reading first keeps the cache line shared
                sampler.has_context[word] = True
            _find_inputs(columns, i, has_context)
    for i in range(count, count + sampler.window + LOOKAHEAD):  # for the prefetcher to read
        columns.places[i] = columns.targets[i] = columns.draws[i] = 0
    return count


@helper
def _keep_tokens(
    ids: np.ndarray, bounds: np.ndarray, sampler: Sampler, columns: WindowColumns, count: int
) -> tuple[int, int, int]:
    """Append a chunk's tokens. For now `begins` and `sizes` hold each one's reach before and after it.

    Returns where the chunk's own examples begin and end, and where those of its margin end.
    """
    _, before, after, _, places, targets, draws = columns
    start, begin, end, stop, origin = bounds[0], bounds[1], bounds[2], bounds[3], bounds[4]
    turned, n_inputs = np.uint64(sampler.epoch) * _EPOCH_TURN, int(places[count])
    line_start = first = last = count
    for i in range(start, stop):
        token = np.uint32(ids[np.uint64(i)])
        prefetch(sampler.tokens, 3 * ids[np.uint64(min(i + 32, stop - 1))])
        if token == LINE_END:
            _end_line(after, max(line_start, count - sampler.window), count)
            line_start = count
        else:
            bits, at = random_bits(sampler.seed, origin + i - start) + turned, np.uint64(count)
            reach = 1 + (bit_field(bits, 16, 17) * sampler.window >> 17) if sampler.shrink else sampler.window
            before[at], after[at], places[at] = min(reach, count - line_start), reach, n_inputs
            after[at] *= bit_field(bits, 0, 8) < sampler.backward
            targets[at], draws[at] = sampler.tokens[token, 0], bit_field(bits, 8, 8)
            chance = bit_field(bits, 33, 31)  # one for both, so that every input stays
            count += chance < sampler.tokens[token, 1]
            n_inputs += chance < sampler.tokens[token, 2]
        first = count if i < begin else first
        last = count if i < end else last
    _end_line(after, max(line_start, count - sampler.window), count)
    places[count] = n_inputs
    return first, last, count


@helper
def _end_line(after: np.ndarray, first: int, end: int) -> None:
    for i in range(first, end):
        after[i] = min(after[i], end - 1 - i)


@helper
def _find_inputs(columns: WindowColumns, i: int, wanted: bool) -> None:
    """Turn an example's reach among the tokens into its range among the inputs."""
    _, begins, sizes, gaps, places, _, _ = columns
    at = np.uint64(i)
    is_input = places[np.uint64(i + 1)] - places[at]
    begin, end = places[np.uint64(i - begins[at])], places[np.uint64(i + 1 + sizes[at])]
    begins[at], sizes[at] = begin, (end - begin - is_input) * wanted
    gaps[at] = places[at] if is_input else _NO_GAP


def tree_router(tree: Tree, level_shares: tuple[float, ...], rows: np.ndarray) -> Router:
    """Hierarchical softmax: a target is its path from the root. For `level_shares`, see `Recipe`."""
    offsets = np.concatenate([[0], np.cumsum(tree.lengths, dtype=np.int64)])
    steps = np.zeros(offsets[-1] + STEP_PADDING, np.int32)
    _write_paths(tree.children, rows, offsets, steps, np.empty((2, len(tree.levels)), np.int32))
    skips = np.searchsorted(level_shares, (np.arange(DRAWS) + 0.5) / DRAWS)
    paths = Paths(offsets, steps, skips.astype(np.int32), _CACHED_LEVELS)
    return lambda targets, seed: (targets, paths)


@kernel
def _write_paths(
    children: np.ndarray, node_rows: np.ndarray, offsets: np.ndarray, steps: np.ndarray, trail: np.ndarray
) -> None:
    """Fill each word's steps, root first, in one walk of the tree.

    `trail` is int32 (2, the longest path) scratch, for the links and the steps from the root to here.
    A link is 2 * node, plus 1 for its right branch.
    """
    links, path = trail[0], trail[1]
    depth = links[0] = 0
    while depth >= 0:
        node, side = links[depth] >> 1, links[depth] & 1
        child, path[depth] = children[node, side], 2 * node_rows[node] + side
        if child >= 0:
            depth += 1
            links[depth] = 2 * child
            continue
        start = offsets[~child]
        for level in range(depth + 1):
            steps[np.uint64(start + level)] = path[level]
        while depth >= 0 and links[depth] & 1:
            depth -= 1
        if depth >= 0:
            links[depth] += 1


def _noise_router(chances: np.ndarray, n_noise: int, rows: np.ndarray) -> Router:
    """Negative sampling: each example draws fresh noise words, which all its inputs share."""

    def route(targets: np.ndarray, seed: int) -> tuple[np.ndarray, Paths]:
        steps = np.zeros(len(targets) * (n_noise + 1) + STEP_PADDING, np.int32)
        paths = Paths(np.empty(len(targets) + 1, np.int64), steps)
        _draw_noise(targets, n_noise, table, seed, paths)
        return np.arange(len(targets), dtype=np.int32), paths

    table = np.empty((len(chances), 3), np.uint32)
    _build_alias_table(chances * len(chances), rows, table, np.empty(len(chances), np.int32))
    return route


@kernel
def _build_alias_table(weights: np.ndarray, rows: np.ndarray, table: np.ndarray, stack: np.ndarray) -> None:
    """Vose's alias method: table[i] = (the chance of word i out of ALWAYS, its row, the other word's row).

    `weights` average 1 and are overwritten. In the scratch `stack`, light words grow from the start
    and heavy ones from the end.
    """
    light, heavy = 0, len(weights)
    for word in range(len(weights)):
        table[word, 0], table[word, 1], table[word, 2] = ALWAYS, rows[word], rows[word]
        if weights[word] < 1:
            stack[light] = word
            light += 1
        else:
            heavy -= 1
            stack[heavy] = word
    while light > 0 and heavy < len(weights):
        word, donor = stack[light - 1], stack[heavy]
        table[word, 0], table[word, 2] = weights[word] * ALWAYS, rows[donor]
        weights[donor] -= 1 - weights[word]
        if weights[donor] < 1:
            stack[light - 1] = donor
            heavy += 1
        else:
            light -= 1


@kernel
def _draw_noise(words: np.ndarray, n_noise: int, table: np.ndarray, seed: int, paths: Paths) -> None:
    """Make path i for words[i]: that word going left, then noise words other than it going right."""
    offsets, steps = paths.offsets, paths.steps
    end = 0
    for i in range(len(words)):
        target = table[np.uint32(words[i]), 1]
        offsets[i], steps[end] = end, 2 * target
        end += 1
        for draw in range(i * n_noise, (i + 1) * n_noise):
            prefetch(table, 3 * _slot(random_bits(seed, draw + _DRAWS_AHEAD), table))
            bits = random_bits(seed, draw)
            slot = np.uint64(_slot(bits, table))
            noise = table[slot, np.uint64(1 + (bit_field(bits, 33, 31) >= table[slot, 0]))]
            steps[np.uint64(end)] = 2 * noise + 1
            end += noise != target
    offsets[len(words)] = end


@helper
def _slot(bits: np.uint64, table: np.ndarray) -> np.int64:
    return bit_field(bits, 0, 33) * len(table) >> 33
