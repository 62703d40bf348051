"""Getting a model from a file or a matrix."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from w2v_hs.api.model import Model
from w2v_hs.errors import DataError
from w2v_hs.matrices import is_finite
from w2v_hs.model.trained import TrainedModel
from w2v_hs.model.vectors import Vectors, Word, WordIndex, words_of
from w2v_hs.settings import (
    ENCODING,
    MAX_DIM,
    STRICT,
    StrPath,
)
from w2v_hs.storage.decoding import Encoding
from w2v_hs.storage.model_file import is_model_file, load_model


def load(
    path: StrPath, *, encoding: str = ENCODING, encoding_errors: str = STRICT, mmap: bool = False
) -> Model:
    """Open a model, a `Classifier`, a checkpoint, or any tool's word2vec, GloVe or fastText file.

    `encoding` is that of the words in another tool's file. With `mmap`, a model's arrays are mapped rather
    than read, so that processes share one copy. Nothing may then write into the file while it is in use.
    """
    if is_model_file(Path(path)):
        content, origin = load_model(Path(path), mmap)
        return model_of(content, str(path), origin=origin)
    from w2v_hs.storage.vector_reader import read_vectors

    return Model(read_vectors(Path(path), Encoding(encoding, encoding_errors)), str(path))


def from_vectors(words: Iterable[Word], matrix: ArrayLike) -> Model:
    """A model of your own vectors, which are copied: a row for each word, the most frequent first."""
    index, rows = WordIndex(list(words_of(words))), np.array(matrix, np.float32, order="C")
    if rows.ndim != 2 or len(rows) != len(index) or not rows.size or rows.shape[1] > MAX_DIM:
        raise DataError(
            f"Expected a row of up to {MAX_DIM:,} numbers for each of {len(index):,} words; "
            f"found the shape {rows.shape}."
        )
    if not is_finite(rows):
        raise DataError("The matrix holds NaN, or a number too large for float32.")
    for row, word in enumerate(index.words):
        if not word or "\0" in word or index.numbers[word] != row:
            raise DataError(f"The word {word!r} is empty, holds a NUL, or occurs twice.")
    return Model(Vectors(index, rows))


def model_of(content: TrainedModel | Vectors, *arguments: Any, **keywords: Any) -> Model:
    """A `Model`, or the `Classifier` that the content is."""
    if isinstance(content, TrainedModel) and content.is_classifier:
        from w2v_hs.api.classifier import Classifier

        return Classifier(content, *arguments, **keywords)
    return Model(content, *arguments, **keywords)


def as_model(given: StrPath | Model) -> Model:
    return given if isinstance(given, Model) else load(given)
