"""The model that users hold: loading it, saving it, describing it and drawing it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from w2v_hs.api.probabilities import TreeProbabilities
from w2v_hs.api.vectors import words_of
from w2v_hs.corpus.sources import Corpus, Source
from w2v_hs.errors import DataError, SettingsError
from w2v_hs.machine import thread_count
from w2v_hs.model.trained import Event, TrainedModel
from w2v_hs.model.vectors import Vectors
from w2v_hs.query.description import describe, drift
from w2v_hs.settings import ENCODING, Settings, StrPath, check_number
from w2v_hs.storage.model_file import Origin, is_model_file, load_model, save_model
from w2v_hs.storage.outputs import check_writable
from w2v_hs.storage.vector_writer import choose_format, files_of, write_vectors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from w2v_hs.training.jobs import Summary


def load(path: StrPath, *, encoding: str = ENCODING, mmap: bool = False) -> "Model":
    """Open a model, a checkpoint, or any tool's word2vec text, word2vec binary or GloVe file.

    `encoding` is that of the words in another tool's file. With `mmap`, a model's arrays are mapped rather
    than read, so that processes share one copy. Nothing may then write into the file while it is in use.
    """
    if is_model_file(Path(path)):
        trained, origin = load_model(Path(path), mmap)
        return Model(trained, str(path), origin=origin)
    from w2v_hs.storage.vector_reader import read_vectors

    return Model(read_vectors(Path(path), encoding), str(path))


class Model(TreeProbabilities):
    """Word vectors and, if they came from w2v-hs, the model behind them. Get one from `train` or `load`."""

    def __init__(
        self,
        content: TrainedModel | Vectors,
        name: str = "The model",
        summary: "Summary | None" = None,
        origin: Origin | None = None,
    ):
        self._content, self._name, self._origin = content, name, origin
        self._trained = content if isinstance(content, TrainedModel) else None
        self.summary = summary
        """Token counts and timings, on a model that `train`, `update` or `resume` has just returned."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out whatever was cached."""
        return Model, (replace(self._content), self._name, self.summary, self._origin)

    def __repr__(self) -> str:
        return f"<w2v_hs.Model: {len(self):,} words, {self.vectors.shape[1]} dimensions>"

    @cached_property
    def _vectors(self) -> Vectors:
        return self._content if isinstance(self._content, Vectors) else self._content.vectors

    @property
    def settings(self) -> Settings | None:
        """What it was trained with, or None for another tool's vectors."""
        return self._trained.settings if self._trained else None

    @property
    def history(self) -> list[Event]:
        """A dictionary for each phase so far, with the loss of each epoch."""
        return [dict(event) for event in self._trained.history] if self._trained else []

    def save(self, path: StrPath, *, format: str | None = None, top: int | None = None) -> None:
        """Write the model, or export its `top` most frequent vectors. Any old file is replaced atomically.

        The suffix picks the format, unless `format` does: model, text, binary, glove, npy or projector.
        """
        format = choose_format(Path(path), format)
        for file in files_of(Path(path), format):
            check_writable(file)
        if format != "model":
            rows = slice(None if top is None else check_number("top", top))
            write_vectors(self._vectors.words[rows], self.vectors[rows], Path(path), format)
        elif top is not None:
            raise SettingsError("--top needs a vector format: a model's tree must keep every word.")
        else:
            save_model(self._whole("saved as a .w2v model").finished(), Path(path), origin=self._origin)

    def info(self, corpus: Corpus | None = None, *, encoding: str = ENCODING) -> dict[str, Any]:
        """Vocabulary and tree figures, settings and history. With a corpus, how far it drifts from them."""
        if corpus is not None:
            source = Source.of(corpus, encoding)
            trained = self._whole("compared with a corpus")
            return describe(trained) | {"corpus": drift(trained, source, thread_count())}
        if self._trained is None:
            return {"vocabulary": {"words": len(self)}, "settings": {"dim": self.vectors.shape[1]}}
        return describe(self._trained)

    def plot_words(
        self,
        words: Iterable[str] = (),
        k: int = 5,
        *,
        pairs: Iterable[tuple[str, str]] = (),
        output: StrPath | None = None,
        coordinates: StrPath | None = None,
    ) -> "Figure":
        """Draw words with their `k` neighbours, or else `pairs` joined by arrows, in two dimensions.

        `output` is a PNG, SVG or PDF file, and `coordinates` a file for tab-separated word, x and y.
        """
        from w2v_hs.plots.words import plot_neighbourhoods, plot_pairs

        words = list(words_of(words))
        pairs = list(pairs)
        index = self._vectors.index
        if bool(words) == bool(pairs):
            raise SettingsError("Give either words or --pair to draw.")
        if pairs:
            return plot_pairs(self._vectors, [index.require_all(pair) for pair in pairs], output, coordinates)
        return plot_neighbourhoods(
            self._vectors, index.require_all(words), check_number("k", k, 0), output, coordinates
        )

    def plot_tree(
        self,
        target: str | None = None,
        given: Iterable[str] = (),
        *,
        depth: int = 3,
        output: StrPath | None = None,
    ) -> "Figure":
        """Draw the top of the tree and the path to `target`, with raw probabilities if `given` words."""
        from w2v_hs.plots.tree import plot_tree

        model, given = self._predictor.model, list(words_of(given))
        if given and target is None:
            raise SettingsError("--given needs a target word.")
        word = None if target is None else model.index.require(target)
        steps = self.explain(target, given, raw=True) if target is not None and given else []
        return plot_tree(self._predictor, check_number("depth", depth, 1, 6), word, given, steps, output)

    def plot_loss(self, *, output: StrPath | None = None) -> "Figure":
        """Draw the training and validation loss of each epoch."""
        from w2v_hs.plots.loss import plot_loss

        return plot_loss(self._whole("plotted as a loss curve").history, output)

    def _whole(self, purpose: str) -> TrainedModel:
        if self._trained is None:
            raise DataError(
                f"{self._name} holds only word vectors, with no tree or history, so it cannot be {purpose}."
            )
        return self._trained
