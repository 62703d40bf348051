"""The classifier that users hold."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, starmap
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from w2v_hs.api.model import Model
from w2v_hs.api.vectors import WordVectors
from w2v_hs.errors import SettingsError, log
from w2v_hs.labels.model import MARK, LabelModel, check_holds_classifier
from w2v_hs.machine import thread_count
from w2v_hs.model.vectors import Word, WordIndex, Words, as_word, words_of
from w2v_hs.settings import StrPath, check_number
from w2v_hs.storage.exports import Output
from w2v_hs.storage.outputs import paths_among
from w2v_hs.storage.reader import Reader, column_names
from w2v_hs.storage.table_writer import Grouped
from w2v_hs.text.rows import write_kept
from w2v_hs.text.sources import Corpus, Files, open_rows, open_texts
from w2v_hs.vectors.evaluation import Result
lazy from w2v_hs.labels.evaluation import evaluate_labels, label_drift
lazy from w2v_hs.labels.search import Answers, Choice, Labeller, Wanted
lazy from w2v_hs.labels.texts import Labelled


class Label(NamedTuple):
    label: str
    probability: float


@Model.register
class Classifier(WordVectors):
    """Labels texts. Get one from `train_classifier` or `load`. Its word vectors answer as a `Model`'s do."""

    _content: LabelModel

    def __repr__(self) -> str:
        return f"<w2v_hs.Classifier: {len(self._content.label_counts):,} labels>"

    def __bool__(self) -> bool:
        return True

    @property
    def labels(self) -> list[str]:
        """The most frequent first."""
        order = np.argsort(-self._content.label_counts, kind="stable")
        return [self._content.labels[n] for n in order.tolist()]

    @overload
    def classify(self, texts: str, k: int | None = None, *, threshold: float | None = ...) -> list[Label]: ...
    @overload
    def classify(self, texts: Any, k: int | None = None, **options: Any) -> list[list[Label]]: ...
    def classify(self, texts: Any, k: int | None = None, **options: Any) -> Any:
        """For each text, its `k` likeliest labels, or all with a probability of `threshold` or more.

        `texts` is a list of strings or of token lists, a pandas column, or a `Path`. A lone string gets just
        its own labels. With neither limit, `k` is 1. A text with no known word gets none.
        The other keywords are those of `classify_rows`.
        """
        wanted = self._wanted(k, options.pop("threshold", None), options.pop("label", None))
        names = self._content.labels
        if isinstance(texts, str) and not options and not len(wanted.shown):
            return [Label(names[n], chance) for n, chance in self._labeller.answer_one(texts, *wanted[:2])]
        found: list[list[Label]] = []
        source, _, threads = open_rows(open_texts, texts, **options)
        for _, answers in self._labeller.answer(source, wanted, threads):
            named = map(names.__getitem__, answers.labels.tolist())
            labels = map(Label, named, answers.probabilities.tolist())
            found += [list(islice(labels, size)) for size in answers.sizes.tolist()]
        return found[0] if isinstance(texts, str) and not options.get("column") else found

    def classify_rows(
        self, texts: Any, k: int | None = None, *, threshold: float | None = None, **options: Any
    ) -> Iterator[tuple[Any, ...]]:
        """`classify` as a stream of (line, rank, label, probability), with Nones where there is no label.

        `label` names those to give, whatever their rank. With an `id_column`, each row ends with its id.
        """
        wanted = self._wanted(k, threshold, options.pop("label", ()))
        source, ids, threads = open_rows(open_texts, texts, **options)

        def as_rows(lines: np.ndarray, answers: Answers) -> Iterable[Any]:
            labels = map(self._content.labels.__getitem__, answers.labels.tolist())
            numbers, ranks = lines[answers.lines].tolist(), (answers.ranks + 1).tolist()
            rows: Iterable[Any] = zip(numbers, ranks, labels, answers.probabilities.tolist(), strict=True)
            if empty := lines[answers.sizes == 0].tolist():
                rows = sorted([*rows, *((number, None, None, None) for number in empty)])
            named = dict(zip(lines.tolist(), ids(len(lines)), strict=True)) if ids and len(lines) else {}
            return ((*row, named[row[0]]) for row in rows) if ids else rows

        return Grouped.of(starmap(as_rows, self._labeller.answer(source, wanted, threads)))

    def filter(
        self, files: Any, keep: Words, output: StrPath, *, threshold: float | None = None, **options: Any
    ) -> int:
        """Write the files' own lines or rows in which a label to `keep` is first, or reaches the `threshold`.

        Returns how many. The other keywords are `threads` and those of reading.
        """
        threads = thread_count(options.pop("threads", None))
        reader = Reader(**options, keeps_rows=True, by_row=True)
        source = Files(paths_among(files) or list(map(Path, files)), reader)
        wanted = self._wanted(1 if threshold is None else None, threshold, keep)
        answers = self._labeller.answer(source, wanted, threads)
        kept = write_kept(Path(output), source, (found.sizes > 0 for _, found in answers))
        log.info(f"Kept {kept:,} of them.")
        return kept

    def explain(self, target: str, given: Words) -> list[Choice]:
        """The choices on the path to the label `target`, and the words of the text `given` behind each."""
        return self._labeller.explain(" ".join(words_of(given)), self._label_number(target))

    def evaluate(
        self, *files: Corpus, labels: Any = None, by_label: bool = False, **reading: Any
    ) -> list[Result]:
        """Precision, recall, F1 and calibration, on data as `train_classifier` takes it."""
        sources = (self._labelled(file, labels, **reading) for file in files)
        return [*evaluate_labels(self._labeller, source, thread_count(), by_label) for source in sources]

    def info(self, corpus: Corpus | None = None, *, labels: Any = None, **reading: Any) -> dict[str, Any]:
        """Its figures, settings and history. With labelled data, how far that has drifted."""
        if corpus is None:
            return self._content.describe()
        drift = label_drift(self._labeller, self._labelled(corpus, labels, **reading), thread_count())
        return self._content.describe() | {"corpus": drift}

    def save(self, path: StrPath, *, format: str | None = None, **options: Any) -> None:
        """Write the classifier. Only a `format` that is named exports its word vectors instead."""
        if format is None:
            check_holds_classifier(Output.of(path, None).format, path)
        elif format == "fasttext":
            raise SettingsError("fastText could not classify with that file. Export text or binary vectors.")
        super().save(path, format=format, **options)

    @cached_property
    def _labeller(self) -> Labeller:
        return Labeller(self._content)

    def _label_number(self, label: Word) -> int:
        name, index = as_word(label), WordIndex(self._content.labels)
        if (number := index.numbers.get(name, index.numbers.get(name.removeprefix(MARK)))) is None:
            raise index.unknown(name, f"The commonest labels are {', '.join(self.labels[:10])}.")
        return number

    def _labelled(self, data: Corpus, labels: Any, **reading: Any) -> Labelled:
        separator = reading.pop("label_separator", None) or self._content.label_separator
        aside = column_names(reading.pop("label_column", None))
        return Labelled(data, Reader(**reading, aside=aside), separator, labels)

    def _wanted(self, k: int | None, threshold: float | None, labels: Words | None) -> Wanted:
        numbers = [] if labels is None else list(map(self._label_number, words_of(labels)))
        n_labels = len(self._content.labels)
        bar = check_number("threshold", threshold, 0, 1, float) if threshold else 0.0
        most = check_number("k", k) if k is not None else n_labels if numbers or threshold is not None else 1
        wanted = Wanted(min(most, n_labels), bar)
        return wanted._replace(shown=np.isin(np.arange(n_labels), numbers)) if numbers else wanted
