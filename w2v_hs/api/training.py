"""Training: a new model, an update of an old one, or the rest of an interrupted run."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from w2v_hs.api.classifier import Classifier
from w2v_hs.api.corpora import Phrases, phrase_list
from w2v_hs.api.loading import as_model, load, model_of
from w2v_hs.api.model import Model
from w2v_hs.errors import DataError, log
from w2v_hs.items.model import ItemModel, untrained
from w2v_hs.items.training import ItemJob
from w2v_hs.labels.model import LabelModel
from w2v_hs.labels.settings import LabelSettings
from w2v_hs.labels.training import LabelJob
from w2v_hs.model.trained import Trained
from w2v_hs.model.vectors import Vectors, Vocabulary, as_word
from w2v_hs.settings import Columns, Settings, StrPath, check_number, given_only
from w2v_hs.storage.exports import parse_outputs
from w2v_hs.storage.lists import read_vocabulary, vocabulary_of
from w2v_hs.storage.outputs import paths_among, real_path, shared_mode
from w2v_hs.storage.reader import Reader, column_names
from w2v_hs.text.sources import Corpus
from w2v_hs.training.job import Job, Running
from w2v_hs.training.run import Run, from_json
from w2v_hs.training.team import form_team
from w2v_hs.training.trainer import Start
from w2v_hs.words.model import WordModel
from w2v_hs.words.settings import WordSettings
from w2v_hs.words.training import WordJob
from w2v_hs.words.updating import BORROWED_PACE

_OURS_FOR_THEIRS = {
    "dim": ("vector_size", "size"),
    "epochs": ("iter", "epoch"),
    "threads": ("workers", "thread"),
    "learning_rate": ("alpha", "min_alpha", "lr"),
    "arch='skipgram' or 'cbow'": ("sg", "model"),
    "objective='hs' or 'negative'": ("hs", "loss"),
    "context='mean' or 'sum'": ("cbow_mean",),
    "fixed_window": ("shrink_windows",),
    "max_vocab": ("max_final_vocab", "max_vocab_size"),
    "min_count": ("minCount",),
    "window": ("ws",),
    "subwords=True": ("min_n", "max_n", "minn", "maxn"),
    "progress": ("callbacks", "compute_loss", "verbose"),
    "init_from": ("pretrainedVectors",),
    "word_ngrams": ("wordNgrams",),
}


def _document(function: Callable[..., Any], settings: type[Settings] | None = None) -> None:
    """Add the keywords of every run, and these settings, to a function's docstring."""
    lines = [inspect.getdoc(function), "", inspect.getdoc(Running)]
    for name, kind, help in settings.described() if settings else ():
        lines.append(f"{name}: {' or '.join(kind) if isinstance(kind, tuple) else kind.__name__}. {help}")
    function.__doc__ = "\n".join(map(str, lines))


def train(
    corpus: Corpus,
    *,
    vocab: StrPath | Mapping[str, int] | None = None,
    phrases: Phrases | None = None,
    init_from: StrPath | Model | None = None,
    **options: Any,
) -> Model:
    """Train on files, folders, or any iterable of token lists, which is read once.

    The keywords are the options of `w2v-hs train`. `vocab` is a file, or what `w2v_hs.vocab` returns.
    """
    given, running = _parted("train", options, WordSettings)
    model, given = untrained(given if vocab is None else {"min_count": 1} | given)
    job = _job_for(model)(corpus, paths_among(vocab, phrases, init_from), running)

    def begin() -> Start:
        vocabulary = None if vocab is None else _given_vocabulary(vocab, model)
        vectors = None if init_from is None else _starting_vectors(init_from, model.settings.dim)
        return job.fresh(model.set_phrases(phrase_list(phrases, model.spelling)), given, vocabulary, vectors)

    return Model(job.complete(begin), summary=job.summary)


def train_classifier(
    data: Any,
    labels: Iterable[Any] | None = None,
    *,
    label_column: Columns = None,
    label_separator: str | None = None,
    validation_labels: Iterable[Any] | None = None,
    phrases: Phrases | None = None,
    init_from: StrPath | Model | None = None,
    **options: Any,
) -> Classifier:
    """Train on files of __label__ lines, on a table's `column` and `label_column`, or on texts and `labels`.

    An entry of `labels` is a label or a list of them. The keywords are the options of the command.
    """
    given, running = _parted("train_classifier", options, LabelSettings)
    vectors = None if init_from is None else _starting_vectors(init_from, given.get("dim"))
    given |= {"dim": vectors.matrix.shape[1]} if vectors else {}
    others, run = paths_among(phrases, init_from), Run(reader=Reader(aside=column_names(label_column)))
    job = LabelJob(data, others, running, run, separator=label_separator, labels=(labels, validation_labels))
    model = LabelModel(LabelSettings(**{"min_count": 1, **given}))
    model.set_phrases(phrase_list(phrases, model.spelling))
    return Classifier(job.complete(lambda: job.fresh(model, given, vectors)), summary=job.summary)


def update(
    model: StrPath | Model,
    corpus: Corpus,
    *,
    epochs: int | None = None,
    learning_rate: float | None = None,
    min_count: int | None = None,
    **running: Unpack[Running],
) -> Model:
    """A new model: the old one trained further on new text, with that text's new words grafted in.

    `model` may also be any tool's vectors, which keep every word and become a whole model.
    `epochs`, `learning_rate` and `min_count` default to the model's own, though a little new item data
    gets fewer epochs. With `epochs=0` the words are only grafted.
    """
    _parted("update", running)
    outputs = parse_outputs(running.get("output"), running.get("format"))
    with form_team(None, running.get("mpi", False), bool(outputs)).together():
        loaded = as_model(model)
        if isinstance(loaded, Classifier):
            raise DataError(f"{loaded._name} is a classifier, which cannot be updated. Train a new one.")
        old, origin = loaded._trained, loaded._origin
        usual = old.settings if old else WordSettings(learning_rate=BORROWED_PACE * Settings.learning_rate)
    chosen = replace(usual, **given_only(learning_rate=learning_rate, min_count=min_count))
    epochs = None if epochs is None else check_number("epochs", epochs, 0, 100_000)
    # An update may replace its model, but only with another whole model.
    replaced = [real_path(Path(output.path)) for output in outputs if output.format == "model"]
    protected = [path for path in paths_among(model) if real_path(path) not in replaced]
    mode = shared_mode([Path(origin.path)] if origin else [])
    run = Run(usual.epochs if epochs is None else epochs, chosen.learning_rate, origin=origin, mode=mode)
    job = _job_for(old)(corpus, protected, running, run)
    if old is None and loaded._vectors.subwords:
        log.warning("The n-grams of %s are not kept. To fit new ones, use export --subwords.", loaded._name)
    trained = job.complete(
        lambda: job.updated(old, chosen.min_count, epochs) if old else job.adopted(loaded._vectors, chosen)
    )
    return Model(trained, summary=job.summary, origin=origin)


def resume(
    checkpoint: StrPath, corpus: Corpus | None = None, *, labels: Any = None, **running: Unpack[Running]
) -> Model:
    """Finish an interrupted run, write its outputs and remove the checkpoint.

    Give `corpus` if it has moved, or came from a pipe or an iterable, and a classifier's `labels` with it.
    The other keywords default to the run's.
    """
    _parted("resume", running)
    with form_team(None, running.get("mpi", False), True).together():
        model = load(path := Path(checkpoint))._trained
        if model is None or model.run is None:
            raise DataError(f"{path} is not a checkpoint. To train a model further, use w2v-hs update.")
        run, position = from_json(model.run, path)
        if corpus is None:
            corpus = _found_again(run.corpus, "the corpus after the checkpoint")
        if running.get("validation") is None and run.validation is not None:
            running["validation"] = _found_again(run.validation, "it with --validation")
    make_job: Callable[..., Job] = _job_for(model)
    if isinstance(model, LabelModel):
        make_job = partial(LabelJob, separator=model.label_separator, labels=(labels, None))
    job = make_job(corpus, [path], running, run)
    trained = job.complete(lambda: job.resumed(model, position))
    return model_of(trained, summary=job.summary, origin=run.origin)


def _job_for(model: WordModel | None) -> type[WordJob]:
    return ItemJob if isinstance(model, ItemModel) else WordJob


def _parted(function: str, options: Mapping[str, Any], settings: Any = None) -> tuple[dict[str, Any], Any]:
    """The settings that were given, and the keywords of the run. Any other keyword is refused."""
    names = {own.name for own in fields(settings)} if settings else set()
    for name in options.keys() - names - Running.__annotations__.keys():
        hints = "".join(f" Use {ours}." for ours, theirs in _OURS_FOR_THEIRS.items() if name in theirs)
        raise TypeError(f"{function}() has no keyword {name!r}.{hints}")
    running = {name: options[name] for name in options.keys() - names}
    return given_only(**{name: options[name] for name in options.keys() & names}), running


def _found_again(paths: list[str] | None, advice: str) -> list[str]:
    if paths is None:
        raise DataError(f"The run read from a pipe or an iterable. Give {advice}.")
    for path in paths:
        if not Path(path).exists():
            raise DataError(f"The run read {path}, which has moved. Give {advice}.")
    return paths


def _given_vocabulary(given: StrPath | Mapping[str, int], model: Trained) -> Vocabulary:
    spelling, settings = model.spelling, model.settings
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


_document(train, WordSettings)
_document(train_classifier, LabelSettings)
_document(update)
_document(resume)
