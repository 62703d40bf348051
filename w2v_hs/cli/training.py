"""train, resume and update."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options
from w2v_hs.cli.console import note, silence, with_progress
from w2v_hs.cli.options import PATH, command, option
from w2v_hs.errors import command_line
from w2v_hs.labels.settings import LabelSettings
from w2v_hs.machine import ranks_launched
from w2v_hs.settings import CHECKPOINT_SECONDS, FORMATS
from w2v_hs.storage.outputs import is_stream
from w2v_hs.words.settings import WordSettings
lazy from w2v_hs.storage.inputs import plain_name
lazy from w2v_hs.training.team import form_team


class _RunCommand(click.Command):
    """Under mpiexec, every rank learns of an error, and only the first one speaks.

    The ranks meet before the arguments are parsed. MPI then lets none of them exit before the first has
    spoken, where otherwise the launcher would kill it for another's failure.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--mpi" in args or ranks_launched() > 1:
            with suppress(w2v_hs.SettingsError):  # then each will say so for itself
                if not form_team(None, mpi=True, writes_files=False).is_leader:
                    silence(everything=True)
        return super().parse_args(ctx, args)


_format = option("--format", "The format of every output.  [default: by suffix]", FORMATS)
_validation = option("--validation", "Report the loss on this text after each epoch.", PATH)
_checkpoint_every = option("--checkpoint-every SECONDS", f"[default: {CHECKPOINT_SECONDS:g}]", float)
_init_from = option("--init-from", "Start from the vectors in this file.", PATH)
_mpi = option("--mpi", "Train across the ranks of mpiexec.", bool)
_running = options.several(options.threads, _checkpoint_every, _mpi, options.quiet)


@command("w2v-hs train corpus.txt", "w2v-hs train news/ --dim 300 -o news.w2v -o news.vec", cls=_RunCommand)
@options.corpus
@option("-o --output", "Repeatable.  [default: ./<corpus>.w2v]", PATH, multiple=True)
@_format
@options.settings(WordSettings)
@option("--vocab", 'Use the words of this UTF-8 "word count" file.', PATH)
@options.phrases
@_init_from
@_validation
@options.reading
@_running
def train(corpus: tuple[Path, ...], output: tuple[Path, ...], **chosen: Any) -> None:
    """Train word vectors.

    CORPUS is files, folders, archives (.gz, .bz2, .xz, .zip) or - for standard input. It may be raw
    prose or prepared tokens. No window crosses the end of a line. An output named .w2v holds the whole
    model, and one named .txt, .vec, .bin or .npy holds only vectors.
    """
    outputs = output or _default_output(corpus[0], chosen["format"])
    model = with_progress(w2v_hs.train, corpus, output=outputs, **chosen)
    limit = "--max-vocab" if chosen["max_vocab"] else "--min-count"
    _summarise(model, "--vocab" if chosen["vocab"] else limit)


@command(
    "w2v-hs train-classifier train.txt -o tags.w2v",
    "w2v-hs train-classifier tickets.csv --column text --label-column team",
)
@options.files("data")
@option("-o --output", "[default: ./<data>.w2v]", PATH)
@options.column
@options.labelling
@options.settings(LabelSettings)
@options.phrases
@_init_from
@_validation
@options.decoding
@options.threads
@_checkpoint_every
@options.quiet
def train_classifier(data: tuple[Path, ...], output: Path | None, **chosen: Any) -> None:
    """Train a text classifier.

    A line of DATA is a text with one or more labels, each written as __label__NAME. Or DATA is a table,
    with --column and --label-column.
    """
    output = output or _default_output(data[0], None)
    model = with_progress(w2v_hs.train_classifier, data, output=output, **chosen)
    _summarise(model, "--max-vocab" if chosen["max_vocab"] else "--min-count")


@command("w2v-hs resume corpus.w2v.checkpoint", cls=_RunCommand)
@click.argument("checkpoint", type=PATH)
@options.files("corpus", required=False)
@option("-o --output", "[default: the run's outputs]", PATH, multiple=True)
@_format
@_validation
@options.column
@options.separator
@option("--encoding NAME", "The encoding of the input files.  [default: the run's]")
@options.encoding_errors
@_running
def resume(checkpoint: Path, corpus: tuple[Path, ...], **chosen: Any) -> None:
    """Finish an interrupted run.

    Give CORPUS only if it has moved or came from a pipe. It must be the same text.
    """
    model = with_progress(w2v_hs.resume, checkpoint, corpus or None, **chosen)
    _summarise(model, "the vocabulary")


@command("w2v-hs update shop.w2v today.txt -o shop.w2v", cls=_RunCommand)
@options.corpus
@option("-o --output", "The new model, which may be MODEL. Repeatable.", PATH, multiple=True, required=True)
@_format
@option("--epochs", "0 only adds the new words.  [default: the model's, or fewer for items]", int)
@option("--learning-rate", "[default: the model's]", float)
@option("--min-count", "For a new word, in the new text.  [default: the model's]", int)
@_validation
@options.reading
@_running
def update(model: Path, corpus: tuple[Path, ...], **chosen: Any) -> None:
    """Go on training with new text and new words.

    MODEL may also be any tool's vectors, which keep every word and become a whole model.
    """
    updated = with_progress(w2v_hs.update, model, corpus, **chosen)
    event = next(event for event in reversed(updated.history) if event["phase"] == "update")
    drift = f" Paths are {event['drift']:.1%} longer than in a fresh tree." if "drift" in event else ""
    note(f"Added {event['words_added']:,} words.{drift}")
    _summarise(updated, "--min-count")


def _default_output(corpus: Path, format: str | None) -> Path:
    """Never an existing file: replacing one takes an explicit -o."""
    if format not in (None, "model"):
        raise click.UsageError("--format needs -o.")
    stem = corpus.resolve().name if corpus.is_dir() else plain_name(corpus).stem
    output = Path("model.w2v" if is_stream(corpus) else f"{stem}.w2v")
    if output.exists() and (corpus.exists() or is_stream(corpus)):
        raise w2v_hs.DataError(f"{output} already exists. To replace it, add: {command_line('-o', output)}")
    return output


def _summarise(model: w2v_hs.Model | w2v_hs.Classifier, dropper: str) -> None:
    summary = model.summary
    assert summary is not None
    dropped = summary.dropped_tokens / summary.tokens
    note(f"Learnt {len(model):,} words; {dropper} left out {dropped:.1%} of the tokens.")
    if unlearnt := summary.words_without_context:
        note(f"{unlearnt:,} more word(s) never had a context, and have no vector.")
    threads = f"{summary.workers} thread{'s' * (summary.workers > 1)}"
    written = ", ".join(path for path, _ in summary.outputs)
    note(f"Wrote {written} in {summary.seconds['total']:.1f} s, on {threads}.")
    if isinstance(model, w2v_hs.Classifier):
        advice = command_line("w2v-hs", "classify", written, "FILE")
        return note(f"It knows {len(model.labels):,} labels. Try: {advice}")
    examples = [word for word in model.words[min(len(model) // 10, 150) :][:100] if word.isalnum()]
    files = [own.path for own in summary.outputs if len(own.files) == 1 and not own.is_stream]
    if files:
        note(f"Try: {command_line('w2v-hs', 'neighbours', files[0], *examples[:1])}")
