"""The constants and arrays that compiled code shares between packages. An edit here recompiles it."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

# Every lexicon begins with these two token ids, so any id can index a table.
UNKNOWN = 0  # a token that is too long to keep
LINE_END = 1
RESERVED_IDS = 2

NO_WORD = -1  # in place of a word's number, for a token outside the vocabulary

CORNER = 0.02  # how gently a label's probability levels off at 0 and 1
SEPARATE, MEAN, SUM = range(3)  # how an example's inputs make hidden vectors: one each, or one between them
DRAWS = 256
LOOKAHEAD = 8  # the kernel prefetches for this many examples past the last


class CharacterKind(IntEnum):
    """What a character does in a tokenizer."""

    SEPARATOR = 0
    LETTER = 1
    MARK = 2  # continues a word
    JOINER = 3  # part of a word if a letter follows
    DIGIT_JOINER = 4  # part of a word between two digits
    NEWLINE = 5


class WindowColumns(NamedTuple):
    """Examples as int32 arrays. All but `inputs` have an entry for each example."""

    inputs: np.ndarray  # row numbers, which neighbouring examples may share
    begins: np.ndarray  # where an example's inputs begin among them
    sizes: np.ndarray  # how many inputs it has
    gaps: np.ndarray  # a place among the inputs that it steps over, such as that of a window's own centre
    places: np.ndarray  # the index in `inputs` of its own word or, if that is no input, of the next
    targets: np.ndarray  # what it predicts
    draws: np.ndarray  # a random number below DRAWS


class Paths(NamedTuple):
    """Path k is steps[offsets[k]:offsets[k + 1]]. A step is 2 * row, plus 1 if it goes right."""

    offsets: np.ndarray  # int64
    steps: np.ndarray  # int32, padded at the end
    skips: np.ndarray = np.zeros(DRAWS, np.int32)  # for each draw, how many leading steps to leave out
    cached: int = 0  # this many leading steps of a path are too busy to need prefetching


class Windowed(NamedTuple):
    """Examples, and the path that each is to take."""

    columns: WindowColumns
    keys: np.ndarray  # int32: the number of each example's path
    paths: Paths
    pooling: int
    reach: int  # how many examples later the inputs that one uses may have been brought
    decay: tuple[float, float]  # of an input's row for each use, and of a step's for each prediction
    losses: np.ndarray  # float32, written: each example's loss, or 0 if it skips part of its path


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
