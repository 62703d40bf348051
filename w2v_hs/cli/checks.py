"""Commands that check a model: evaluate, compare, info and plot."""

import sys
from itertools import groupby
from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options
from w2v_hs.cli.options import COUNT, PATH, Table, command, option
from w2v_hs.errors import printable
from w2v_hs.settings import ANALOGY_WORDS, FORMATS, MOVED_WORDS
from w2v_hs.storage.outputs import STANDARD_STREAM
lazy from w2v_hs.storage.table_writer import table_suffix

_output = option("-o --output", "A .png, .svg or .pdf file.", PATH, required=True)
_reading_labels = options.several(options.reading, options.labelling, options.quiet)


@command(
    "w2v-hs evaluate corpus.w2v questions-words.txt wordsim353.tsv --restrict 30000",
    "w2v-hs evaluate shop.w2v held-out.txt --next-item --baseline sessions.txt",
)
@options.files("files", "FILE")
@option("--restrict", "Count only the N most frequent words as known.", COUNT, default=ANALOGY_WORDS)
@option("--columns A,B,C", "The columns of two words and a rating, or of an analogy's four words.")
@option("--next-item", "The files are held-out sequences, whose last items recommend is to find.", bool)
@option("--baseline CORPUS", "With --next-item, also score counting in this corpus.", PATH, multiple=True)
@option("--by-label", "For a classifier, also score each label.", bool)
@_reading_labels
def evaluate(model: Path, files: tuple[Path, ...], table: Table, **chosen: Any) -> None:
    """Score on analogies, word pairs, next items or labels."""
    loaded = w2v_hs.load(model)
    chosen = options.fit_to(loaded, chosen, ("restrict", "columns", "next_item", "baseline"))
    results = loaded.evaluate(*files, **chosen)
    if table.as_json or table.path != STANDARD_STREAM or not sys.stdout.isatty():
        return table.write(results[0]._fields, results)
    for file, rows in groupby(results, lambda row: row.file):  # as a column, it would overflow a terminal
        click.echo(printable(file))
        table.write(results[0]._fields[1:], [row[1:] for row in rows])


@command("w2v-hs compare 1950.w2v 2020.w2v", "w2v-hs compare seed1.w2v seed2.w2v --summary")
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@click.argument("words", metavar="[WORD]...", nargs=-1)
@option("-k", "How many words.", COUNT, default=MOVED_WORDS)
@option("--all every_word", "Every word that both have.", bool)
@option("--summary", "The overlap in each band of frequency, not single words.", bool)
@option("-o --output", "A table, or a file of vectors for B in A's space. Repeatable.", PATH, multiple=True)
@option("--format", "The format of those vectors.  [default: by suffix]", FORMATS)
@option("--json as_json", "Print JSON Lines.", bool)
@options.quiet
def compare(a: Path, b: Path, output: tuple[Path, ...], as_json: bool, **chosen: Any) -> None:
    """List the words that moved most between two models.

    A word's shift is its move as a multiple of the usual one at its frequency. A note gives the overall
    difference.
    """
    options.refuse_inputs_as_outputs([*output], a, b)
    tables = [path for path in output if table_suffix(path)]
    chosen["k"] = None if chosen.pop("every_word") else chosen["k"]
    rows = w2v_hs.compare(a, b, output=[path for path in output if path not in tables], **chosen)
    for path in tables or [STANDARD_STREAM]:
        Table(path, as_json).write(rows[0]._fields, rows)


@command("w2v-hs info corpus.w2v --corpus today.txt")
@option("--corpus", "Also show how far this text drifts from the model.", PATH, multiple=True)
@_reading_labels
def info(model: Path, corpus: tuple[Path, ...], table: Table, **reading: Any) -> None:
    """Show a model's vocabulary, settings, tree and history."""
    loaded = w2v_hs.load(model)
    facts = loaded.info(corpus or None, **options.fit_to(loaded, reading))
    if table.as_json:
        return table.write(list(facts), [list(facts.values())])
    history = facts.pop("history", [])
    rows = [(section, name, value) for section, values in facts.items() for name, value in values.items()]
    for event in history:
        phase = f"{event.pop('phase')} {event.pop('epoch', '')}".strip()
        figures = (f"{name} {round(value, 4)}" for name, value in event.items() if value is not None)
        rows.append(("history", phase, ", ".join(figures)))
    table.write(("section", "name", "value"), rows)


@command("w2v-hs plot words corpus.w2v king paris -o words.png", make=click.group)
def plot() -> None:
    """Draw words, the tree or the loss. Needs the plot extra."""


@command(
    "w2v-hs plot words corpus.w2v king paris guitar -o words.png",
    "w2v-hs plot words corpus.w2v --pair france paris --pair italy rome -o capitals.pdf",
    make=plot.command,
)
@click.argument("words", metavar="[WORD]...", nargs=-1)
@_output
@option("-k", "Neighbours of each word.", int, default=5)
@option("--pair A B pairs", "An arrow from A to B. Repeatable.", nargs=2, multiple=True)
@options.restrict
@option("--coordinates", "Also write word, x and y to this file.", PATH)
def words(model: Path, **chosen: Any) -> None:
    """Draw words with their neighbours, or pairs as arrows."""
    options.refuse_inputs_as_outputs([chosen["output"], chosen["coordinates"]], model)
    w2v_hs.load(model).plot_words(**chosen)


@command("w2v-hs plot tree corpus.w2v queen --given king -o tree.svg", make=plot.command)
@click.argument("target", required=False)
@_output
@option("--given WORD", "Show the path's probabilities given these. Repeatable.", multiple=True)
@option("--depth", "Levels to draw in full.", int, default=3)
def tree(model: Path, **chosen: Any) -> None:
    """Draw the top of the tree, and the path to TARGET."""
    options.refuse_inputs_as_outputs([chosen["output"]], model)
    options.open_word_model(model).plot_tree(**chosen)


@command("w2v-hs plot loss corpus.w2v -o loss.pdf", make=plot.command)
@_output
def loss(model: Path, output: Path) -> None:
    """Draw the training and validation loss."""
    options.refuse_inputs_as_outputs([output], model)
    w2v_hs.load(model).plot_loss(output=output)
