"""Building trees: Huffman's, the learned one, and a trained one with further words.

Huffman's algorithm fixes only how long each word's path is. Any tree with those lengths is as optimal
a code and costs the same to train, but one whose nodes ask meaningful questions teaches better vectors.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import OnProgress
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.rows import aligned_zeros
from w2v_hs.kernels.simd import LANES, Emitter, Pointer, Value, Variable, emitted, lane_sums, part, prefetch
from w2v_hs.machine import ThreadPool
from w2v_hs.matrices import inverse_norms
from w2v_hs.trees.tree import Tree

_WORDS_PER_CALL = 16_384
_MAX_STEPS = 4
_TOKENS_PER_STEP = 10  # for each word. Vectors from less text are too rough to deserve careful splits
_WORD = 0xFFFFFFFF
_AHEAD, _CACHED_WORDS = 8, 2048
_AXIS_WORDS = 16_384  # an even sample of so many words finds a group's principal axis
_INSERTION_KEYS = 48


def huffman_tree(counts: np.ndarray) -> Tree:
    """The lighter child goes left, and a word goes before a node of equal weight."""
    order = np.argsort(-counts, kind="stable")
    children = np.empty((len(counts) - 1, 2), np.int32)
    _join_lightest(counts[order], children, np.empty(len(children), np.int64))
    return Tree(children).renumbered(order)


@kernel
def _join_lightest(counts: np.ndarray, children: np.ndarray, weights: np.ndarray) -> None:
    """Huffman's algorithm for counts in falling order. Fills `children` and the nodes' `weights`.

    Nodes are made in order of weight, so the lightest item is the last unused word or the oldest
    unused node.
    """
    word, oldest = len(counts) - 1, len(children) - 1
    for node in range(len(children) - 1, -1, -1):
        weights[node] = 0
        for side in range(2):
            if word >= 0 and (oldest == node or counts[word] <= weights[oldest]):
                children[node, side] = ~word
                weights[node] += counts[word]
                word -= 1
            else:
                children[node, side] = oldest
                weights[node] += weights[oldest]
                oldest -= 1


def graft(tree: Tree, counts: np.ndarray, candidates: np.ndarray) -> Tree:
    """Hang each new word beside whichever of its candidates lengthens the paths least.

    A new node takes that word's place. Old nodes keep their numbers, their vectors and the words under them.
    """
    children, added = tree.children.copy(), []
    n_nodes = len(children)
    for host, guests in _choose_hosts(tree, counts, candidates).items():
        children.flat[tree.links[~host]] = n_nodes
        if len(guests) == 1:
            added.append(np.array([[~host, ~guests[0]]], np.int32))
        else:  # a Huffman tree, not a chain
            subtree = huffman_tree(counts[guests]).renumbered(np.array(guests)).children
            subtree[subtree >= 0] += n_nodes + 1
            added += [np.array([[~host, n_nodes + 1]], np.int32), subtree]
        n_nodes += len(guests)
    return Tree(np.concatenate([children, *added]))


def _choose_hosts(tree: Tree, counts: np.ndarray, candidates: np.ndarray) -> dict[int, list[int]]:
    """Greedily, for new words in falling order of count, by the growth in count-weighted path length."""
    guests: dict[int, list[int]] = defaultdict(list)
    lodged = np.zeros(tree.n_words)  # the total count of each host's guests
    for word, hosts in enumerate(candidates, tree.n_words):
        count, others = float(counts[word]), lodged[hosts]
        # The first guest pushes the host down. Later ones share a subtree, at the cost of its entropy.
        sharing = others * np.log2(1 + count / np.maximum(others, 1)) + count * np.log2(1 + others / count)
        cost = count * (tree.lengths[hosts] + 1) + np.where(others, sharing, counts[hosts])
        host = int(hosts[cost.argmin()])
        guests[host].append(word)
        lodged[host] += count
    return guests


class _Job(NamedTuple):
    """A group is a range of `words`. Its nodes are numbered depth-first, so groups share nothing."""

    points: np.ndarray  # float32 (words, whole SIMD vectors), of length 1
    mass: np.ndarray  # float32, at most 1
    lengths: np.ndarray  # int32
    words: np.ndarray  # int64, reordered: a word in the low half, and its cost or side in the high half
    children: np.ndarray  # int32, written
    spare: np.ndarray  # int64 scratch, one for each word
    items: np.ndarray  # int64 scratch, two for each word
    steps: int  # of power iteration, and again of 2-means


def regroup(
    tree: Tree, vectors: np.ndarray, counts: np.ndarray, points: np.ndarray, threads: int, tell: OnProgress
) -> Tree:
    """Group the words by their vectors. `points` is scratch, with a zero-padded row for each."""
    # Points are centred directions, weighted by the square root of frequency.
    n_words, dim = vectors.shape
    mass = np.sqrt(counts / counts.max()).astype(np.float32)
    np.subtract(vectors, np.einsum("i,ij->j", mass, vectors) / mass.sum(), out=points[:, :dim])
    points *= inverse_norms(points)[:, None]
    by_length = np.argsort(tree.lengths, kind="stable")
    spare, items = np.empty(n_words, np.int64), np.empty(2 * n_words, np.int64)
    steps = int(np.clip(counts.mean() / _TOKENS_PER_STEP, 1, _MAX_STEPS))
    job = _Job(points, mass, tree.lengths, by_length, np.empty_like(tree.children), spare, items, steps)

    def split(group: np.ndarray) -> tuple[np.ndarray, int]:
        stack = np.tile(group, (len(tree.levels) + 1, 1))
        axes, bins = aligned_zeros(4, points.shape[1]), np.empty(256, np.int64)  # this thread's scratch
        left = stack[: split_groups(job, stack, axes, bins)]
        return left, int(group[1] - group[0] - (left[:, 1] - left[:, 0]).sum())

    with ThreadPool(threads) as pool:
        waiting, placed = [np.array([0, tree.n_words, 0, 0])], 0
        while waiting:
            calls, waiting = pool.map(split, waiting, buffersize=4 * threads), []
            for groups, words in calls:
                waiting.extend(groups)
                tell((placed := placed + words) / n_words)
    return Tree(job.children)


@kernel
def split_groups(job: _Job, groups: np.ndarray, axes: np.ndarray, bins: np.ndarray) -> int:
    """Split the group in groups[0], then its parts, until `_WORDS_PER_CALL` words have been looked at.

    `groups` is a stack of (start, stop, node, depth). Returns how many groups are left on it.
    """
    size, budget = 1, _WORDS_PER_CALL
    while size > 0 and budget > 0:
        size -= 1
        start, stop, node, depth = groups[size, 0], groups[size, 1], groups[size, 2], groups[size, 3]
        budget -= stop - start
        # A word that must be this node's child is a whole side, so there is no choice.
        forced = job.lengths[job.words[start] & _WORD] == depth + 1
        middle = start + 1 if forced else _two_means(job, start, stop, depth, axes, bins)
        for side in range(2):
            low, high, child = (middle, stop, node + middle - start) if side else (start, middle, node + 1)
            job.children[node, side] = child if high - low > 1 else ~(job.words[low] & _WORD)
            if high - low > 1:
                groups[size, 0] = low
                groups[size, 1] = high
                groups[size, 2] = child
                groups[size, 3] = depth + 1
                size += 1
    return size


@helper
def _two_means(job: _Job, start: int, stop: int, depth: int, axes: np.ndarray, bins: np.ndarray) -> int:
    """Weighted 2-means from the principal axis. Moves the left side to the front, and returns its end."""
    words = part(job.words, start, stop)
    spare = part(job.spare, start, stop)
    stride = len(words) // _AXIS_WORDS + 1
    centre, direction = axes[0], axes[1]
    sample = part(spare, 0, len(words) // stride)
    for i in range(len(sample)):
        sample[i] = words[i * stride]
    _find_principal_axis(job, sample, axes)
    for step in range(job.steps):
        if step:
            _find_means(job, words, axes)
            for k in range(len(centre)):
                centre[k], direction[k] = (axes[2, k] + axes[3, k]) / 2, axes[3, k] - axes[2, k]
        offset = _dot(centre, direction)
        for i in range(len(words)):
            word = _next_word(job, words, i)
            cost = job.mass[word] * (_dot(job.points[word], direction) - offset)
            words[i] = np.int64(cost * 2**28) << 32 | word
        _mark_cheapest_half(job, start, stop, depth, bins)
    n_left = n_right = 0
    for word in words:
        words[n_left] = spare[n_right] = word & _WORD
        n_left, n_right = n_left + 1 - (word >> 32), n_right + (word >> 32)
    for i in range(n_right):
        words[n_left + i] = spare[i]
    return start + n_left


@helper
def _find_principal_axis(job: _Job, words: np.ndarray, axes: np.ndarray) -> None:
    """Leave the centre in axes[0] and, by power iteration, the direction of most spread in axes[1]."""
    centre, direction, total = axes[0], axes[1], axes[2]
    _find_means(job, words, axes)  # no word is marked yet, so all are on the left
    for k in range(len(centre)):
        centre[k], direction[k] = total[k], job.points[words[0], k] - total[k]
    for _ in range(job.steps):
        offset = _dot(centre, direction)
        total[:] = 0
        for i in range(len(words)):
            word = _next_word(job, words, i)
            _add(total, job.mass[word] * (_dot(job.points[word], direction) - offset), job.points[word])
        scale = np.float32(1) / np.sqrt(_dot(total, total) + np.float32(1e-30))
        for k in range(len(total)):
            direction[k] = scale * total[k]


@helper
def _find_means(job: _Job, words: np.ndarray, axes: np.ndarray) -> None:
    """Leave the left side's weighted mean in axes[2], and the right side's in axes[3]."""
    left = right = np.float32(1e-30)
    axes[2:] = 0
    for i in range(len(words)):
        word, side = _next_word(job, words, i), words[i] >> 32
        mass = job.mass[word]
        _add(axes[2 + side], mass, job.points[word])
        left, right = left + mass - mass * np.float32(side), right + mass * np.float32(side)
    for k in range(axes.shape[1]):
        axes[2, k], axes[3, k] = axes[2, k] / left, axes[3, k] / right


@helper
def _next_word(job: _Job, words: np.ndarray, i: int) -> int:
    """Word i, after prefetching a later one's point: a large group's points are all over memory."""
    if i + _AHEAD < len(words) and len(words) > _CACHED_WORDS:
        width, later = job.points.shape[1], words[i + _AHEAD] & _WORD
        for column in range(0, width, 16):
            prefetch(job.points, later * width + column)
    return words[i] & _WORD


@helper
def _mark_cheapest_half(job: _Job, start: int, stop: int, depth: int, bins: np.ndarray) -> None:
    """Replace each word's cost with its side: 0 for the cheapest words whose 2**-length sum to a half.

    This is package-merge. From the deepest level up, a level's items are its words and pairs of the
    level below, in order of cost. Two are left at the top, and the cheaper one is the answer.
    An item is 2 * cost, plus 1 if it is a word.
    """
    lengths, words, items = job.lengths, part(job.words, start, stop), part(job.items, 2 * start, 2 * stop)
    deepest = lengths[words[-1] & _WORD]
    end, pair, filled = len(words), 0, 0
    for level in range(deepest, depth, -1):
        begin, pairs_end = end, filled
        while begin > 0 and lengths[words[begin - 1] & _WORD] == level:
            begin -= 1
        _sort(part(words, begin, end), part(job.spare, start + begin, start + end), bins)
        word = begin
        while word < end or pair < pairs_end:
            pair_cost = (items[pair] >> 1) + (items[pair + 1] >> 1) if pair < pairs_end else 2**62
            if word < end and words[word] >> 32 <= pair_cost:
                items[filled], word = 2 * (words[word] >> 32) + 1, word + 1
            else:
                items[filled], pair = 2 * pair_cost, pair + 2
            filled += 1
        end = begin
    # Going back down, the chosen pairs are the first ones, and so hold the first items of the next level.
    word, size, chosen = 0, 2, 1
    while size:
        filled -= size
        pairs = chosen_pairs = 0
        for i in range(size):
            if items[filled + i] & 1:
                words[word] = np.int64(i >= chosen) << 32 | words[word] & _WORD
                word += 1
            else:
                pairs, chosen_pairs = pairs + 1, chosen_pairs + (i < chosen)
        size, chosen = 2 * pairs, 2 * chosen_pairs


@helper
def _sort(keys: np.ndarray, spare: np.ndarray, bins: np.ndarray) -> None:
    """By the signed high half: an insertion sort or else a radix sort. Numba's own sorts allocate."""
    if len(keys) <= _INSERTION_KEYS:
        for i in range(1, len(keys)):
            key, at = keys[i], i
            while at and keys[at - 1] > key:
                keys[at], at = keys[at - 1], at - 1
            keys[at] = key
        return
    for shift in range(32, 64, 8):
        sign, total = 128 if shift == 56 else 0, 0
        bins[:] = 0
        for key in keys:
            bins[np.uint8(key >> shift ^ sign)] += 1
        for digit in range(256):
            bins[digit], total = total, total + bins[digit]
        for key in keys:
            spare[np.uint64(bins[np.uint8(key >> shift ^ sign)])] = key
            bins[np.uint8(key >> shift ^ sign)] += 1
        keys, spare = spare, keys


@emitted("float32")
def _dot(emit: Emitter, x: Pointer, y: Pointer) -> Value:
    total = Variable(emit.floats(0.0))
    with emit.loop(0, x.length, LANES) as k:
        total.value += x.vector(k) * y.vector(k)
    return lane_sums([total.value]).lane(0)


@emitted("void")
def _add(emit: Emitter, total: Pointer, weight: Value, x: Pointer) -> None:
    with emit.loop(0, x.length, LANES) as k:
        total[k] = total.vector(k) + weight * x.vector(k)
