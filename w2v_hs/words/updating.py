"""Starting from an earlier model or from another tool's vectors, and staying near them."""

from dataclasses import replace
from typing import Any

import numpy as np

from w2v_hs.errors import DataError, ignore, log
from w2v_hs.kernels.rows import aligned_zeros
from w2v_hs.matrices import unit
from w2v_hs.model.vectors import Vectors, Vocabulary, WordIndex, rank, subsampled
from w2v_hs.text.blocks import Source
from w2v_hs.text.spool import Census, EncodedCorpus
from w2v_hs.text.tokens import TokenStream
from w2v_hs.training.job import CountedCorpus, Job
from w2v_hs.training.trainer import Start, Trainer
from w2v_hs.trees.building import graft, huffman_tree, regroup
from w2v_hs.trees.tree import Tree
from w2v_hs.vectors.neighbours import nearest
from w2v_hs.words.contexts import place_new_words
from w2v_hs.words.model import WordModel

_ADVISE_AT_DRIFT = 0.10
_CANDIDATES = 16
_MAX_COMPARISONS = 2e9  # past this, new words are compared with an even sample of the old
_BLEND_POWER = 0.7  # below 1, because training starts from the old vector and so keeps some of it anyway
_NEW_WORD_BLEND = 0.5  # unlike an item's, its place by its contexts is as good as a little training
_LEAST_BLEND = 0.1  # so that an old model still follows change
_OWN_LENGTH = 3.0  # of the vectors that the recipe is tuned for
BORROWED_PACE = 0.5  # of the usual learning rate
_LEAST_COVERED = 0.25


def new_words(census: Census, known: WordIndex, min_count: int) -> list[str]:
    return [word for word in census.frequent(min_count).words if word not in known.numbers]


def grown_start(job: Job, old: WordModel, counted: CountedCorpus, min_count: int) -> Start:
    """The words end up in order of count."""
    added = new_words(counted.census, old.index, min_count)
    words, n_old, tree = old.index.words + added, len(old.counts), old.tree
    counts = counted.census.counts_of(words) + np.pad(old.counts, (0, len(added)))
    order = rank(words, counts)
    numbers, event = np.argsort(order), {"phase": "update", "words_added": len(added)}
    model = replace(old, arrays={}, history=[*old.history, event], run=None).set_phrases(old.rules.phrases)
    model.set_words(Vocabulary([words[word] for word in order.tolist()], counts[order]))
    model.learnt[numbers[:n_old]] = old.learnt
    start = job.allocate(model, counted.in_windows(model.index.words), len(old.node_vectors) + len(added))
    model.word_vectors[numbers[:n_old]] = old.word_vectors
    model.node_vectors[numbers[:n_old] if tree is None else slice(n_old - 1)] = old.node_vectors
    if added:
        place_new_words(model, numbers[n_old:], start.corpus, job.team)
    if tree is not None:
        if added:
            candidates = job.team.from_leader(_similar_words(old, model.word_vectors[numbers[n_old:]]))
            tree = graft(tree, subsampled(counts, old.settings.sample), candidates)
        model.set_tree(tree := tree.renumbered(numbers))
        kept = subsampled(model.counts, old.settings.sample)
        event["drift"] = _drift(tree, kept, advise=old.settings.tree != "balanced")
    if old.with_contexts is not None:
        blended = model.blended_vectors = model.word_vectors.copy()
        blended[numbers[:n_old]] = old.with_contexts
    anchor(start, model.counts, len(old.node_vectors))
    return start


def anchor(start: Start, all_counts: np.ndarray, old_nodes: int) -> None:
    """Note where the rows begin, and how far to trust the corpus about each: by its share of examples.

    A new node or item, or a row that the corpus cannot move, needs no anchor. Its `news` is 0.
    """
    model, parameters, corpus, _ = start
    words = corpus.counts / all_counts * model.learnt
    if model.tree is None:  # any word may be drawn as noise
        nodes = np.maximum(words, 1e-9) * model.learnt * bool(old_nodes)
    else:
        nodes = model.tree.sum_up(corpus.counts) / model.tree.sum_up(all_counts)
        nodes[old_nodes:] = 0
    shares = np.append(words, nodes)
    model.news = np.where(shares, np.maximum(shares**_BLEND_POWER, _LEAST_BLEND), 0).astype(np.float32)
    model.news[: len(words)][~model.learnt] = 0 if model.spelling.are_ids else _NEW_WORD_BLEND
    model.anchors = parameters.vectors[model.news > 0]


def settle(trainer: Trainer) -> None:
    """End an update by moving each row only part of the way from its anchor to where training took it.

    Training on the new text alone forgets the old. But it gives a second estimate of each vector in the
    same space, and the two together come close to training on all the text.
    """
    model, vectors, rows = trainer.model, trainer.parameters.vectors, np.flatnonzero(trainer.model.news)
    moves = (vectors[rows] - model.anchors) * model.news[rows, None]
    vectors[rows] = model.anchors + moves
    if model.blended_vectors is not None:
        model.blended_vectors, is_word = model.blended_vectors.copy(), rows < len(model.counts)
        model.blended_vectors[rows[is_word]] += moves[is_word]
    model.anchors = model.news = None


def _similar_words(old: WordModel, vectors: np.ndarray) -> np.ndarray:
    """For each of the vectors, the old words that are most like it, best first."""
    known = np.flatnonzero(old.learnt)
    known = known[:: int(len(known) * len(vectors) / _MAX_COMPARISONS) + 1]
    centre = old.word_vectors[known].mean(axis=0)
    centred = Vectors(WordIndex([]), old.word_vectors[known] - centre)
    found = nearest(centred, unit(vectors - centre), min(_CANDIDATES, len(known)))
    return known[np.array([rows for rows, _ in found])]


def _drift(tree: Tree, counts: np.ndarray, advise: bool) -> float:
    """By what fraction the mean path is longer than in a fresh Huffman code."""
    drift = tree.mean_length(counts) / huffman_tree(counts).mean_length(counts) - 1
    if advise and drift > _ADVISE_AT_DRIFT:
        log.warning("Paths are %.0f%% longer than in a fresh tree. Consider training afresh.", 100 * drift)
    return drift


def corpus_drift(model: WordModel, source: Source, threads: int) -> dict[str, Any]:
    """The unknown share of a corpus, and the paths of its known words against a tree made for them."""
    census = Census.of(TokenStream(source, model.rules, threads), ignore)
    if not census.tokens:
        raise DataError(f"Found no words in {source.name}.")
    counts = census.counts_of(model.index.words)
    facts = {"tokens": census.tokens, "unknown_share": 1 - int(counts.sum()) / census.tokens}
    if model.tree is not None and np.count_nonzero(counts) > 1:
        counts = np.ceil(counts * model.keep).astype(np.int64)
        present = counts[counts > 0]
        facts["mean_path_length"] = model.tree.mean_length(counts)
        facts["fresh_path_length"] = huffman_tree(present).mean_length(present)
    return facts


def covers(rows: np.ndarray, corpus: EncodedCorpus) -> bool:
    """Whether the words with a row make up enough of the corpus to place the others by."""
    return bool(corpus.counts[rows >= 0].sum() > _LEAST_COVERED * corpus.counts.sum())


def held_near(job: Job, start: Start, earlier_counts: np.ndarray) -> Start:
    """Prepare to train a model as if it were an update of the vectors that have been copied into it.

    `earlier_counts` say how much text lay behind each.
    """
    model, _, corpus, _ = start
    shared = model.word_vectors[model.learnt & (corpus.counts > 0)]
    model.history[0]["scale"] = float(np.median(np.linalg.norm(shared, axis=1))) / _OWN_LENGTH or 1.0
    place_new_words(model, np.flatnonzero(~model.learnt), corpus, job.team)
    if model.settings.has_pilot:
        model.set_tree(job.team.from_leader(_tree_for(model, corpus, job.team.threads)))
    anchor(start, corpus.counts + earlier_counts, old_nodes=0)
    job.run = replace(job.run, fits_nodes=True)
    return start


def _tree_for(model: WordModel, corpus: EncodedCorpus, threads: int) -> Tree:
    """The corpus's words are grouped by their vectors. All the others hang under one leaf, ungrouped."""
    counts, is_used = subsampled(model.counts, model.settings.sample), corpus.counts > 0
    used, unused = np.flatnonzero(is_used), np.flatnonzero(~is_used)
    leaves, weights = np.append(used, unused[:1]), np.append(counts[used], counts[unused].sum())
    vectors, weights = model.word_vectors[leaves], weights[: len(leaves)]
    tree = regroup(huffman_tree(weights), vectors, weights, aligned_zeros(*vectors.shape), threads, ignore)
    children = tree.renumbered(leaves).children
    if len(unused) < 2:
        return Tree(children)
    rest = huffman_tree(counts[unused]).renumbered(unused).children
    children[children == ~unused[0]] = len(children)
    return Tree(np.concatenate([children, np.where(rest < 0, rest, rest + len(children))]))
