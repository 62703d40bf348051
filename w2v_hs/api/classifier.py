"""The classifier that users hold."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Unpack

import numpy as np

from w2v_hs.api.description import describe_classifier
from w2v_hs.api.model import Model
from w2v_hs.corpus.label_cells import MARK
from w2v_hs.corpus.labels import Labelled, Labelling, open_labelled
from w2v_hs.corpus.sources import Corpus, open_texts
from w2v_hs.errors import DataError, SettingsError
from w2v_hs.machine import thread_count
from w2v_hs.model.trained import TrainedModel
from w2v_hs.model.vectors import WordIndex, words_of
from w2v_hs.settings import Columns, StrPath, check_number
from w2v_hs.similarity.evaluation import Result
from w2v_hs.storage.exports import Output
from w2v_hs.storage.reader import Reader, Reading, column_names

if TYPE_CHECKING:
    from w2v_hs.classification.explanation import Choice
    from w2v_hs.classification.search import Answers, Labeller


class Label(NamedTuple):
    label: str
    probability: float


class Classifier(Model):
    """Labels texts. Get one from `train_classifier` or `load`. Its word vectors answer as a `Model`'s do."""

    _content: TrainedModel

    def __repr__(self) -> str:
        return f"<w2v_hs.Classifier: {len(self._content.labels):,} labels, {len(self):,} words>"

    @property
    def labels(self) -> list[str]:
        """The most frequent first."""
        order = np.argsort(-self._content.arrays["label_counts"], kind="stable")
        return [self._content.labels[label] for label in order.tolist()]

    def classify(
        self, texts: Any, k: int | None = None, *, threshold: float | None = None, **reading: Any
    ) -> list[Any]:
        """For each text, its `k` likeliest labels, or all with a probability of `threshold` or more.

        `texts` is a list of strings or of token lists, a pandas column, or a `Path`. A lone string gets just
        its own labels. With neither limit, `k` is 1. A text with no known word gets none.
        The other keywords are those of `classify_rows`.
        """
        names, found = self._content.labels, list[list[Label]]()
        for _, answers in self._answers(texts, k, threshold, **reading):
            labels = map(
                Label, map(names.__getitem__, answers.labels.tolist()), answers.probabilities.tolist()
            )
            found += [list(islice(labels, size)) for size in answers.sizes.tolist()]
        return found[0] if isinstance(texts, str) and not reading.get("column") else found

    def classify_rows(
        self,
        texts: Any,
        k: int | None = None,
        *,
        threshold: float | None = None,
        threads: int | None = None,
        **reading: Unpack[Reading],
    ) -> Iterator[tuple[Any, ...]]:
        """`classify` as a stream of (line, rank, label, probability), with Nones where there is no label."""
        names = self._content.labels
        for lines, answers in self._answers(texts, k, threshold, threads, **reading):
            labels = map(names.__getitem__, answers.labels.tolist())
            columns = (
                lines[answers.lines].tolist(),
                (answers.ranks + 1).tolist(),
                labels,
                answers.probabilities.tolist(),
            )
            rows: Iterable[tuple[Any, ...]] = zip(*columns, strict=True)
            if empty := lines[answers.sizes == 0].tolist():
                rows = sorted([*rows, *((number, None, None, None) for number in empty)])
            yield from rows

    def explain(self, target: str, given: Iterable[str]) -> "list[Choice]":  # type: ignore[override]
        """The choices on the path to the label `target`, and the words of the text `given` behind each."""
        from w2v_hs.classification.explanation import explain_label

        name = next(iter(words_of(target)))
        index = WordIndex(self._content.labels)
        label = index.require(name if name in index.numbers else name.removeprefix(MARK))
        encoded = self._labeller.encoder.encode([*open_texts(" ".join(words_of(given)), Reader()).blocks()])
        return explain_label(self._content, self._labeller.bags(encoded.ids), label)

    def evaluate(self, *files: Corpus, labels: Iterable[Any] | None = None, **reading: Any) -> list[Result]:
        """Precision, recall, macro-F1 and calibration, on data as `train_classifier` takes it."""
        from w2v_hs.classification.evaluation import evaluate_labels

        sources = (self._labelled(file, labels, **reading) for file in files)
        return [row for source in sources for row in evaluate_labels(self._labeller, source, thread_count())]

    def info(
        self, corpus: Corpus | None = None, *, labels: Iterable[Any] | None = None, **reading: Any
    ) -> dict[str, Any]:
        """Its figures, settings and history. With labelled data, how far that has drifted."""
        if corpus is None:
            return describe_classifier(self._content)
        from w2v_hs.classification.evaluation import label_drift

        source = self._labelled(corpus, labels, **reading)
        return self.info() | {"corpus": label_drift(self._labeller, source, thread_count())}

    def save(self, path: StrPath, *, format: str | None = None, **options: Any) -> None:
        """Write the classifier. Only a `format` that is named exports its word vectors instead."""
        if format is None:
            check_holds_classifier(Output.of(path, None))
        elif format == "fasttext":
            raise SettingsError(
                "fastText could not classify with that file. Use text or binary for the vectors."
            )
        super().save(path, format=format, **options)

    def with_subwords(self, *, threads: int | None = None) -> NoReturn:
        raise DataError(f"{self._name} is a classifier, which cannot have subwords.")

    @property
    def _predictor(self) -> NoReturn:
        raise DataError(f"{self._name} is a classifier: it predicts labels, not words. Use classify.")

    @cached_property
    def _labeller(self) -> "Labeller":
        from w2v_hs.classification.search import Labeller

        return Labeller(self._content)

    def _labelled(
        self,
        data: Corpus,
        labels: Iterable[Any] | None,
        label_column: Columns = None,
        label_separator: str | None = None,
        **reading: Unpack[Reading],
    ) -> Labelled:
        labelling = Labelling(
            column_names(label_column), label_separator or self._content.settings.label_separator
        )
        return open_labelled(data, Reader.of(**reading), labelling=labelling, labels=labels)

    def _answers(
        self, texts: Any, k: int | None, threshold: float | None, threads: int | None = None, **reading: Any
    ) -> "Iterator[tuple[np.ndarray, Answers]]":
        most = (
            check_number("k", k) if k is not None else 1 if threshold is None else len(self._content.labels)
        )
        least = check_number("threshold", threshold or 0, 0, 1, float)
        return self._labeller.answer(
            open_texts(texts, Reader.of(**reading)), most, least, thread_count(threads)
        )


def check_holds_classifier(output: Output) -> None:
    if output.format != "model":
        raise SettingsError(
            f"{output.path} would hold only word vectors. Name a classifier .w2v, "
            "or export its vectors with --format."
        )
