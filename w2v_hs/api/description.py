"""What `info` shows: a model's figures, and how well its tree fits other text."""

from typing import Any

import numpy as np

from w2v_hs.corpus.blocks import Source
from w2v_hs.errors import DataError
from w2v_hs.model.trained import TrainedModel
from w2v_hs.model.vocabulary import entropy, subsampled
from w2v_hs.progress import ignore
from w2v_hs.settings import ClassifierOptions, Options
from w2v_hs.trees.tree import Tree


def describe(model: TrainedModel) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "settings": {name: getattr(model.settings, name) for name in Options.__annotations__}
    }
    if model.tree is not None:
        counts = subsampled(model.arrays["counts"], model.settings.sample)
        facts["tree"] = {
            "depth": len(model.tree.levels),
            "mean_path_length": model.tree.mean_length(counts),
            "entropy_bits": entropy(counts),
            "balanced_path_length": Tree.balanced(len(counts)).mean_length(counts),
        }
    return _with_common_facts(model, facts)


def describe_classifier(model: TrainedModel) -> dict[str, Any]:
    counts, tree = model.arrays["label_counts"], model.label_tree
    facts = {
        "labels": {
            "labels": len(counts),
            "on_a_line": model.settings.labels,
            "lowest_count": int(counts.min()),
            "highest_count": int(counts.max()),
        },
        "settings": {name: getattr(model.settings, name) for name in ClassifierOptions.__annotations__},
        "tree": {"depth": len(tree.path(0)), "widest_node": int(np.diff(tree.starts).max())},
    }
    return _with_common_facts(model, facts)


def _with_common_facts(model: TrainedModel, facts: dict[str, Any]) -> dict[str, Any]:
    counts, learnt = model.arrays["counts"], int(model.learnt.sum())
    vocabulary = {
        "words": learnt,
        "words_without_context": len(counts) - learnt,
        "tokens": int(counts.sum()),
        "lowest_count": int(counts.min()),
        "phrases": len(model.phrases),
    }
    if model.run is not None:
        facts["checkpoint"] = {name: model.run.get(name) for name in ("step", "chunk", "chunks")}
    return (
        {"model": {"made_by": model.made_by}, "vocabulary": vocabulary}
        | facts
        | {"history": [dict(event) for event in model.history]}
    )


def drift(model: TrainedModel, source: Source, threads: int) -> dict[str, Any]:
    """The unknown share of a corpus, and the paths of its known words against a tree made for them."""
    from w2v_hs.corpus.counting import Census
    from w2v_hs.corpus.tokens import Rules, TokenStream
    from w2v_hs.trees.huffman import huffman_tree

    census = Census.of(TokenStream(source, Rules.of(model.settings, model.phrases), threads), ignore)
    if not census.tokens:
        raise DataError(f"Found no words in {source.name}.")
    counts = census.counts_of(model.vocabulary.words)
    facts = {"tokens": census.tokens, "unknown_share": 1 - int(counts.sum()) / census.tokens}
    if model.tree is not None and np.count_nonzero(counts) > 1:
        counts = np.ceil(counts * model.keep).astype(np.int64)
        present = counts[counts > 0]
        facts["mean_path_length"] = model.tree.mean_length(counts)
        facts["fresh_path_length"] = huffman_tree(present).mean_length(present)
    return facts
