"""Training: a new model, an update of an old one, or the rest of an interrupted run."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from w2v_hs.api.classifier import Classifier, check_holds_classifier
from w2v_hs.api.corpora import Phrases, phrase_list
from w2v_hs.api.keywords import check_keywords, listing
from w2v_hs.api.loading import as_model, load, model_of
from w2v_hs.api.model import Model
from w2v_hs.corpus.labels import Labelling
from w2v_hs.corpus.sources import Corpus
from w2v_hs.errors import DataError, SettingsError
from w2v_hs.model.spelling import Spelling
from w2v_hs.model.vectors import Vectors, as_word
from w2v_hs.model.vocabulary import Vocabulary
from w2v_hs.progress import Callback, ignore
from w2v_hs.settings import (
    CHECKPOINT_SECONDS,
    PRESETS,
    ClassifierOptions,
    Columns,
    Options,
    Settings,
    StrPath,
    check_number,
)
from w2v_hs.storage.exports import Output, Outputs, parse_outputs
from w2v_hs.storage.lists import read_vocabulary, vocabulary_of
from w2v_hs.storage.outputs import shared_mode
from w2v_hs.storage.reader import Reading, column_names
from w2v_hs.storage.streams import paths_among, real_path
from w2v_hs.training.defaults import update_epochs
from w2v_hs.training.job import Job
from w2v_hs.training.labelled import classifier_start
from w2v_hs.training.parallel.launch import form_team
from w2v_hs.training.run import Run, from_json
from w2v_hs.training.starts import fresh_start, resumed_start
from w2v_hs.training.updating import updated_start


@listing(Options)
def train(
    corpus: Corpus,
    *,
    output: Outputs = None,
    format: str | None = None,
    vocab: StrPath | Mapping[str, int] | None = None,
    phrases: Phrases | None = None,
    init_from: StrPath | Model | None = None,
    validation: Corpus | None = None,
    threads: int | None = None,
    checkpoint_every: float = CHECKPOINT_SECONDS,
    mpi: bool = False,
    progress: Callback = ignore,
    **options: Unpack[Options],
) -> Model:
    """Train on files, folders, or any iterable of token lists, which is read once.

    The keywords are the options of `w2v-hs train`. `vocab` is a file, or what `w2v_hs.vocab` returns.
    With an `output`, or several, the run writes checkpoints beside the first, and Ctrl-C raises
    `Interrupted` after writing one. `progress` is called with a `Progress` many times a second, from
    this thread.
    """
    check_keywords("train", options, Options)
    reading = _reading(options)
    if vocab is not None and options.get("min_count") is None:
        options["min_count"] = 1
    settings = Settings.resolve(**options)
    run = Run(
        settings.epochs,
        settings.learning_rate,
        parse_outputs(output, format),
        checkpoint_every,
        threads=threads,
        **reading,
        pilot=settings.has_pilot,
        warm_start=init_from is None,
    )
    others = paths_among(vocab, phrases, init_from)
    team = form_team(threads, mpi, bool(run.outputs))
    with team.together(), Job(run, corpus, validation, others, team, progress) as job:
        spelling = Spelling.of(settings)
        vocabulary = None if vocab is None else _given_vocabulary(vocab, spelling, settings)
        given = None if init_from is None else _starting_vectors(init_from, settings.dim)
        chosen = {
            *PRESETS[options.get("preset") or "text"],
            *(name for name, value in options.items() if value is not None),
        }
        start = fresh_start(job, settings, chosen, vocabulary, phrase_list(phrases, spelling), given)
        return Model(job.train(start, epochs=start.model.settings.epochs), summary=job.summary)


def train_classifier(
    data: Any,
    labels: Iterable[Any] | None = None,
    *,
    output: Outputs = None,
    label_column: Columns = None,
    label_separator: str | None = None,
    phrases: Phrases | None = None,
    init_from: StrPath | Model | None = None,
    validation: Any = None,
    validation_labels: Iterable[Any] | None = None,
    threads: int | None = None,
    checkpoint_every: float = CHECKPOINT_SECONDS,
    progress: Callback = ignore,
    **options: Unpack[ClassifierOptions],
) -> Classifier:
    """Train on files of __label__ lines, on a table's `column` and `label_column`, or on texts and `labels`.

    An entry of `labels` is a label or a list of them. The other keywords are the options of
    `w2v-hs train-classifier`, and work as in `train`.
    """
    check_keywords("train_classifier", options, ClassifierOptions)
    reading = _reading(options)
    chosen: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    given = None if init_from is None else _starting_vectors(init_from, chosen.get("dim"))
    chosen |= {"dim": given.matrix.shape[1]} if given else {}
    settings = replace(Settings(min_count=1), **chosen)
    run = Run(
        settings.epochs,
        settings.learning_rate,
        parse_outputs(output, None),
        checkpoint_every,
        threads=threads,
        **reading,
        labelling=Labelling(column_names(label_column), label_separator),
    )
    _check_classifier_run(run, mpi=False)
    team = form_team(threads, False, bool(run.outputs))
    with Job(
        run, data, validation, paths_among(phrases, init_from), team, progress, (labels, validation_labels)
    ) as job:
        start = classifier_start(job, settings, chosen, phrase_list(phrases, Spelling.of(settings)), given)
        settings = start.model.settings
        return Classifier(
            job.train(start, epochs=settings.epochs, learning_rate=settings.learning_rate),
            summary=job.summary,
        )


def update(
    model: StrPath | Model,
    corpus: Corpus,
    *,
    output: Outputs = None,
    format: str | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    min_count: int | None = None,
    validation: Corpus | None = None,
    threads: int | None = None,
    checkpoint_every: float = CHECKPOINT_SECONDS,
    mpi: bool = False,
    progress: Callback = ignore,
    **reading: Unpack[Reading],
) -> Model:
    """A new model: the old one trained further on new text, with that text's new words grafted in.

    `epochs`, `learning_rate` and `min_count` default to the model's own, though a little new item data
    gets fewer epochs.    With `epochs=0` the words are only grafted.
    """
    outputs = parse_outputs(output, format)
    # An update may replace its model, but only with another whole model.
    protected = [path for path in paths_among(model) if not _is_replaced_by_model(path, outputs)]
    team = form_team(threads, mpi, bool(outputs))
    with team.together():
        loaded = as_model(model)
        old, origin = loaded._whole("updated (try train --init-from)"), loaded._origin
        if old.is_classifier:
            raise DataError(
                f"{loaded._name} is a classifier, which cannot be updated. Train it on all the data."
            )
        epochs = None if epochs is None else check_number("epochs", epochs, 0, 100_000)
        rate = old.settings.learning_rate if learning_rate is None else learning_rate
        chosen = Settings(
            learning_rate=rate, min_count=old.settings.min_count if min_count is None else min_count
        )
        run = Run(
            epochs or 0,
            chosen.learning_rate,
            outputs,
            checkpoint_every,
            threads=threads,
            **_reading({**reading}),
            origin=origin,
            mode=shared_mode([Path(origin.path)] if origin else []),
            settle=epochs != 0,
            salt=len(old.history) + 1,
        )
        with Job(run, corpus, validation, protected, team, progress) as job:
            start = updated_start(job, old, chosen.min_count)
            if epochs is None:
                epochs = update_epochs(old.settings, start.corpus.counts, start.model.arrays["counts"])
            return Model(
                job.train(start, epochs=epochs),
                summary=job.summary,
                origin=origin,
            )


def resume(
    checkpoint: StrPath,
    corpus: Corpus | None = None,
    *,
    labels: Iterable[Any] | None = None,
    output: Outputs = None,
    format: str | None = None,
    validation: Corpus | None = None,
    column: Columns = None,
    separator: str | None = None,
    encoding: str | None = None,
    encoding_errors: str | None = None,
    threads: int | None = None,
    checkpoint_every: float | None = None,
    mpi: bool = False,
    progress: Callback = ignore,
) -> Model:
    """Finish an interrupted run, write its outputs and remove the checkpoint.

    Give `corpus` if it has moved, or came from a pipe or an iterable, and a classifier's `labels` with it.
    Other keywords default to the run's.
    """
    path = Path(checkpoint)
    with form_team(threads, mpi, True).together():
        model = load(path)._whole("resumed")
        if model.run is None:
            raise DataError(
                f"{path} is a finished model, not a checkpoint. To train it further, use w2v-hs update."
            )
    run, position = from_json(model.run, path)
    changes = {
        "outputs": parse_outputs(output, format) or None,
        "columns": column_names(column) or None,
        "separator": separator,
        "encoding": encoding,
        "encoding_errors": encoding_errors,
        "threads": threads,
        "checkpoint_every": checkpoint_every,
    }
    run = replace(run, **{name: value for name, value in changes.items() if value is not None})  # type: ignore[arg-type]
    team = form_team(run.threads, mpi, True)
    with team.together():
        if model.is_classifier:
            _check_classifier_run(run, mpi)
        if corpus is None:
            corpus = _found_again(run.corpus, "the corpus after the checkpoint")
        if validation is None and run.validation is not None:
            validation = _found_again(run.validation, "it with --validation")
        with Job(run, corpus, validation, [path], team, progress, (labels, None)) as job:
            return model_of(
                job.train(resumed_start(job, model, position)),
                summary=job.summary,
                origin=run.origin,
            )


def _reading(options: Any) -> dict[str, Any]:
    """Take the keywords of reading out of the options, as fields of a `Run`."""
    given = {name: options.pop(name) for name in Reading.__annotations__ if name in options}
    return {"columns": column_names(given.pop("column", None)), **given}


def _check_classifier_run(run: Run, mpi: bool) -> None:
    if mpi:
        raise SettingsError("A classifier trains on one machine. Leave out --mpi.")
    for output in run.outputs:
        check_holds_classifier(output)


def _is_replaced_by_model(path: Path, outputs: list[Output]) -> bool:
    return any(format == "model" and real_path(Path(output)) == real_path(path) for output, format in outputs)


def _found_again(paths: list[str] | None, advice: str) -> list[str]:
    if paths is None:
        raise DataError(f"The run read from a pipe or an iterable. Give {advice}.")
    for path in paths:
        if not Path(path).exists():
            raise DataError(f"The run read {path}, which has moved. Give {advice}.")
    return paths


def _given_vocabulary(
    given: StrPath | Mapping[str, int], spelling: Spelling, settings: Settings
) -> Vocabulary:
    if isinstance(given, Mapping):
        counts = ((as_word(word), check_number("vocab", count)) for word, count in given.items())
        listed = vocabulary_of(name := "vocab", counts, spelling)
    elif paths_among(given):
        listed = read_vocabulary(Path(name := str(given)), spelling)
    else:
        raise TypeError("vocab takes a file's path, or {word: count} as w2v_hs.vocab returns it.")
    kept = slice(int((listed.counts[: settings.max_vocab] >= settings.min_count).sum()))
    if kept.stop < 2:
        raise DataError(f"{name} has fewer than two words with a count of {settings.min_count} or more.")
    return Vocabulary(listed.words[kept], listed.counts[kept])


def _starting_vectors(source: StrPath | Model, dim: int | None) -> Vectors:
    model = as_model(source)
    if dim not in (None, found := model.dim):
        raise DataError(f"{model._name} has {found} dimensions, and this run has {dim}. Use --dim {found}.")
    return model._vectors
