"""The constants and arrays that compiled code shares between packages. An edit here recompiles it."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

# Every lexicon begins with these two token ids, so any id can index a table.
UNKNOWN = 0  # a token that is too long to keep
LINE_END = 1
RESERVED_IDS = 2

NO_WORD = -1  # in place of a word's number, for a token outside the vocabulary


class CharacterKind(IntEnum):
    """What a character does in a tokenizer."""

    SEPARATOR = 0
    LETTER = 1
    MARK = 2  # continues a word
    JOINER = 3  # part of a word if a letter follows
    DIGIT_JOINER = 4  # part of a word between two digits
    NEWLINE = 5


class Bags(NamedTuple):
    """Lines as sets. Line i has words[starts[i]:starts[i + 1]], and likewise labels."""

    starts: np.ndarray  # int64
    words: np.ndarray  # int32
    weights: np.ndarray  # float32, one for each of `words`
    label_starts: np.ndarray  # int64
    labels: np.ndarray  # int32


class Link(NamedTuple):
    """How a classifier's scores become probabilities."""

    sharpness: float  # 0 if the scores are logits
    exclusive: bool
    gains: np.ndarray = np.empty(0, np.float32)  # for each child, any factor for its odds
    forks: np.ndarray = np.empty((0, 2), np.int32)
    """For a binary tree over logits, from the root down: the leftmost label under each child of a node.

    The node's logit, of going right, is the score of the second.
    """
