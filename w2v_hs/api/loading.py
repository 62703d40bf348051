"""Getting a model from a file or a matrix, and comparing two."""

from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike

from w2v_hs.api.classifier import Classifier
from w2v_hs.api.model import Model
from w2v_hs.errors import DataError, SettingsError, log
from w2v_hs.items.model import ItemModel
from w2v_hs.labels.model import LabelModel
from w2v_hs.matrices import is_finite, product, top
from w2v_hs.model.trained import Trained
from w2v_hs.model.vectors import Vectors, WordIndex, Words, words_of
from w2v_hs.settings import MAX_DIM, MOVED_WORDS, StrPath, check_number
from w2v_hs.storage.exports import Outputs, parse_outputs
from w2v_hs.storage.model_file import is_model_file, load_model
from w2v_hs.storage.outputs import paths_among
from w2v_hs.storage.reader import Decoding, Reader
from w2v_hs.vectors.comparison import Compared, Comparison, Shift, Stability
from w2v_hs.words.model import WordModel
lazy from w2v_hs.labels.model import FastTextModel
lazy from w2v_hs.storage.vector_reader import read_vectors


def load(path: StrPath, *, mmap: bool = False, **decoding: Unpack[Decoding]) -> Model:
    """Open a model, a `Classifier`, a checkpoint, or any tool's word2vec, GloVe or fastText file.

    `encoding` is that of the words in another tool's file. With `mmap`, a model's arrays are mapped rather
    than read, so that processes share one copy. Nothing may then write into the file while it is in use.
    """
    reader = Reader(**decoding)
    if is_model_file(Path(path)):
        content, origin = load_model(Path(path), (WordModel, ItemModel, LabelModel), mmap)
        return model_of(content, str(path), origin=origin)
    found = read_vectors(Path(path), reader)
    return model_of(found if isinstance(found, Vectors) else FastTextModel.of(found, str(path)), str(path))


def from_vectors(words: Words, matrix: ArrayLike) -> Model:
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


def model_of(content: Trained | Vectors, *arguments: Any, **keywords: Any) -> Model:
    """A `Model`, or the `Classifier` that the content is."""
    held = Classifier if isinstance(content, LabelModel) else Model
    return cast(Model, held(content, *arguments, **keywords))


def as_model(given: StrPath | Model) -> Model:
    return given if isinstance(given, Model) else load(given)


def compare(
    a: StrPath | Model,
    b: StrPath | Model,
    words: Words = (),
    k: int | None = MOVED_WORDS,
    *,
    summary: bool = False,
    output: Outputs = None,
    format: str | None = None,
) -> Compared[Shift] | Compared[Stability]:
    """The `k` words that moved most from `a` to `b`, or all if `k` is None, or else the `words` given.

    Each is (word, shift, overlap, neighbours_a, neighbours_b). With `summary`, the rows are instead
    (ranks, words, similarity, overlap) for each band of frequency. `output` gets `b` in `a`'s space.
    The list's `difference` says how far the two differ overall, from 0 to about 1.
    """
    outputs, named = parse_outputs(output, format), list(words_of(words))
    if summary and named:
        raise SettingsError("Give either words or --summary.")
    for target in outputs:
        target.check(paths_among(a, b))
    first, second = (as_model(model)._vectors for model in (a, b))
    for word in named:
        first.index.require(word)
        second.index.require(word)
    comparison = Comparison(first, second)
    for target in outputs:
        target.write(Vectors(second.index, product(second.matrix, comparison.rotation)))
    if summary:
        rows: Compared[Any] = Compared(comparison.by_band())
    elif named:
        rows = Compared(comparison.shifts(comparison.index.require_all(named)))
    else:
        most = len(comparison.index) if k is None else check_number("k", k)
        rows = Compared(comparison.shifts(top(comparison.moves, most)))
    rows.difference = comparison.difference
    log.info(
        f"The models share {len(comparison.index):,} words, and differ overall by {rows.difference:.3f}. "
        "To see what chance gives, compare models of two random halves of one corpus."
    )
    return rows
