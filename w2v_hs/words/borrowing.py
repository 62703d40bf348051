"""Starting from vectors that were trained elsewhere, and so come with no tree."""

from typing import Any

import numpy as np

from w2v_hs.kernels.rows import aligned_zeros
from w2v_hs.model.vectors import Vectors
from w2v_hs.model.vocabulary import subsampled
from w2v_hs.text.blocks import Block
from w2v_hs.text.prose import tokenizer_for
from w2v_hs.text.spool import EncodedCorpus
from w2v_hs.training.team import Team
from w2v_hs.training.trainer import Start
from w2v_hs.trees.building import huffman_tree
from w2v_hs.trees.regrouping import regroup
from w2v_hs.trees.tree import Tree
from w2v_hs.words.contexts import place_new_words
from w2v_hs.words.model import WordModel
from w2v_hs.words.updating import anchor

_OWN_LENGTH = 3.0  # of the vectors that the recipe is tuned for
BORROWED_PACE = 0.5  # of the usual learning rate
_LEAST_COVERED = 0.25


def spelling_of(vectors: Vectors, tokenizer: str) -> dict[str, Any]:
    """How to read text for which this tokenizer is best, so that its words match those of the vectors."""
    words = [word for word in vectors.words[:50_000] if word.isalpha()]
    lower, cased = sum(map(str.islower, words)), sum(word != word.lower() for word in words)
    has_punctuation = tokenizer_for([Block(" ".join(vectors.words[:20_000]).encode())]) == "words"
    return {"tokenizer": "whitespace" if has_punctuation else tokenizer, "lowercase": 100 * cased < lower}


def covers(rows: np.ndarray, corpus: EncodedCorpus) -> bool:
    """Whether the words with a row make up enough of the corpus to place the others by."""
    return bool(corpus.counts[rows >= 0].sum() > _LEAST_COVERED * corpus.counts.sum())


def hold_near(start: Start, earlier_counts: np.ndarray, team: Team) -> None:
    """Prepare to train a model as if it were an update of the vectors that have been copied into it.

    `earlier_counts` say how much text lay behind each.
    """
    model, _, corpus, _ = start
    shared = model.word_vectors[model.learnt & (corpus.counts > 0)]
    model.history[0]["scale"] = float(np.median(np.linalg.norm(shared, axis=1))) / _OWN_LENGTH or 1.0
    place_new_words(model, np.flatnonzero(~model.learnt), corpus, team)
    if model.settings.has_pilot:
        model.set_tree(team.from_leader(_tree_for(model, corpus, team.threads)))
    anchor(start, corpus.counts + earlier_counts, old_nodes=0)


def _tree_for(model: WordModel, corpus: EncodedCorpus, threads: int) -> Tree:
    """The corpus's words are grouped by their vectors. All the others hang under one leaf, ungrouped."""
    counts, is_used = subsampled(model.counts, model.settings.sample), corpus.counts > 0
    used, unused = np.flatnonzero(is_used), np.flatnonzero(~is_used)
    leaves, weights = np.append(used, unused[:1]), np.append(counts[used], counts[unused].sum())
    vectors, weights = model.word_vectors[leaves], weights[: len(leaves)]
    tree = regroup(
        huffman_tree(weights), vectors, weights, aligned_zeros(*vectors.shape), threads, lambda _: False
    )
    assert tree is not None
    children = tree.renumbered(leaves).children
    if len(unused) < 2:
        return Tree(children)
    rest = huffman_tree(counts[unused]).renumbered(unused).children
    children[children == ~unused[0]] = len(children)
    return Tree(np.concatenate([children, np.where(rest < 0, rest, rest + len(children))]))
