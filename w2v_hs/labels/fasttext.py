"""One of fastText's classifiers as one of ours, which reads text and gives probabilities as fastText does."""

from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.kernels.layouts import RESERVED_IDS, Link
from w2v_hs.labels.cells import MARK
from w2v_hs.labels.model import LabelModel
from w2v_hs.labels.settings import LabelSettings
from w2v_hs.matrices import product
from w2v_hs.model.spelling import FASTTEXT_RULES
from w2v_hs.model.vocabulary import pack
from w2v_hs.storage.fasttext import LAST_TOKEN, Supervised
from w2v_hs.trees.building import huffman_tree

_LOSSES = {1: "hs", 2: "ns", 3: "softmax", 4: "ova"}


@dataclass
class FastTextModel(LabelModel):
    """A line is the plain mean of its rows, and a label's score is a logit."""

    loss: str = "softmax"
    last_token: int = 0

    @classmethod
    def of(cls, found: Supervised, name: str) -> Self:
        header, entries, counts, buckets, inputs, outputs = found
        n_labels, loss = len(outputs), _LOSSES[header.loss]
        words, labels = entries[:-n_labels], entries[-n_labels:]
        if LAST_TOKEN not in words or counts.min() < 1:
            raise DataError(f"{name} is a fastText model whose dictionary is damaged, or lacks </s>.")
        if loss == "hs":  # fastText numbers the root last
            outputs[_forks(counts[-n_labels:])[:, 1]] = outputs[-2::-1].copy()
        if n_labels < header.dim:  # scoring each row once leaves far less to add up for each line
            inputs, outputs = product(inputs, outputs.T), np.eye(n_labels, dtype=np.float32)
        shortest = max(1, header.shortest)
        lengths = f"{shortest}-{header.longest}" if shortest <= header.longest else "none"
        settings = LabelSettings(
            dim=inputs.shape[1], word_ngrams=max(1, header.word_ngrams), char_ngrams=lengths
        )
        model = cls(settings, made_by="fastText", spelling_rules=FASTTEXT_RULES, loss=loss)
        model.multi_label, model.n_buckets = loss in ("ns", "ova"), header.buckets
        model.last_token = RESERVED_IDS + words.index(LAST_TOKEN)
        model.shares = 1.0, float(settings.word_ngrams > 1), float(lengths != "none")
        # No text holds an empty word, nor a space, which stands in for one.
        model.packed_words = np.frombuffer(b"".join((word or b" ") + b"\0" for word in words), np.uint8)
        model.packed_labels = pack([label.decode(errors="replace").removeprefix(MARK) for label in labels])
        model.counts, model.label_counts = np.split(counts, [len(words)])
        model.learnt, model.buckets = np.ones(len(words), bool), buckets
        model.word_vectors, model.node_vectors = inputs, outputs
        model.word_weights, model.priors = np.zeros(0, np.float32), np.zeros(n_labels, np.float32)
        model.label_tree = np.array([0, n_labels], np.int32)
        return model

    @property
    def link(self) -> Link:
        link = Link(0.0, not self.multi_label)
        return link._replace(forks=_forks(self.label_counts)) if self.loss == "hs" else link

    @property
    def vectors(self) -> NoReturn:
        raise DataError("A fastText classifier can only label texts. It has no word vectors here.")

    def finished(self) -> NoReturn:
        raise DataError("A fastText classifier cannot be saved in another format. Keep its own file.")

    def describe(self) -> dict[str, Any]:
        settings = {name: getattr(self.settings, name) for name in ("word_ngrams", "char_ngrams")}
        facts = super().describe() | {"settings": {"loss": self.loss, **settings}}
        return {section: own for section, own in facts.items() if section != "tree"}


def _forks(counts: np.ndarray) -> np.ndarray:
    """For each node of fastText's Huffman tree, the leftmost label under each of its two children."""
    if len(counts) < 2:
        return np.zeros((0, 2), np.int32)
    tree = huffman_tree(2 * len(counts) * counts - 1)  # the - 1 puts a node before a label of equal weight
    leftmost = tree.children.copy()
    while (are_nodes := leftmost >= 0).any():
        leftmost[are_nodes] = tree.children[leftmost[are_nodes], 0]
    return ~leftmost
