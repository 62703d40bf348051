"""evaluate, compare and info."""

import sys
from itertools import groupby
from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options
from w2v_hs.cli.tables import Table, table
from w2v_hs.quoting import printable
from w2v_hs.settings import ANALOGY_WORDS, FORMATS, MOVED_WORDS
from w2v_hs.storage.streams import STANDARD_STREAM


@click.command()
@options.model
@click.argument(
    "files", metavar="FILE...", type=options.PATH, nargs=-1, required=True, callback=options.expand_patterns
)
@click.option(
    "--restrict",
    type=options.COUNT,
    default=ANALOGY_WORDS,
    metavar="N",
    show_default=True,
    help="Count only the N most frequent words as known.",
)
@click.option(
    "--columns",
    metavar="A,B,C",
    help="The columns of the two words and the rating, or of an analogy's four words, by name or position.",
)
@click.option(
    "--next-item",
    is_flag=True,
    help="The files are held-out sequences, whose last items recommend is to find.",
)
@click.option(
    "--baseline",
    type=options.PATH,
    multiple=True,
    metavar="CORPUS",
    help="With --next-item, also score counting in this training corpus.",
)
@options.reading
@options.labelling
@options.quiet
@table
def evaluate(model: Path, files: tuple[Path, ...], table: Table, **chosen: Any) -> None:
    """Score on analogies, word pairs, next items or labels.

    \b
    Example:
      w2v-hs evaluate corpus.w2v questions-words.txt wordsim353.tsv --restrict 30000
      w2v-hs evaluate shop.w2v held-out.txt --next-item --baseline sessions.txt
    """
    loaded = w2v_hs.load(model)
    results = loaded.evaluate(
        *files, **options.fit_to(loaded, chosen, ("restrict", "columns", "next_item", "baseline"))
    )
    if table.as_json or table.path != STANDARD_STREAM or not sys.stdout.isatty():
        return table.write(results[0]._fields, results)
    for file, rows in groupby(results, lambda row: row.file):  # as a column, it would overflow a terminal
        click.echo(printable(file))
        table.write(results[0]._fields[1:], [row[1:] for row in rows])


@click.command()
@click.argument("a", type=options.PATH)
@click.argument("b", type=options.PATH)
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option(
    "-k", type=options.COUNT, default=MOVED_WORDS, show_default=True, metavar="N", help="How many words."
)
@click.option("--all", "every_word", is_flag=True, help="Every word that both have.")
@click.option("--summary", is_flag=True, help="The overlap in each band of frequency, not single words.")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    multiple=True,
    help="B's vectors in A's space, or under a .csv, .tsv or .jsonl name the table. Repeatable.",
)
@click.option(
    "--format", type=click.Choice(FORMATS), help="The format of those vectors.  [default: by suffix]"
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@options.quiet
def compare(
    a: Path, b: Path, output: tuple[Path, ...], every_word: bool, as_json: bool, **chosen: Any
) -> None:
    """List the words that moved most between two models.

    B is first rotated onto A. A word's shift is its move as a multiple of the usual one at its frequency.

    \b
    Example:
      w2v-hs compare 1950.w2v 2020.w2v
      w2v-hs compare seed1.w2v seed2.w2v --summary
    """
    from w2v_hs.storage.table_writer import table_suffix

    options.refuse_inputs_as_outputs([*output], a, b)
    tables, aligned = (
        [path for path in output if bool(table_suffix(path)) == is_table] for is_table in (True, False)
    )
    chosen["k"] = None if every_word else chosen["k"]
    rows = w2v_hs.compare(a, b, output=aligned, **chosen)
    for path in tables or [STANDARD_STREAM]:
        Table(path, as_json).write(rows[0]._fields, rows)


@click.command()
@options.model
@click.option(
    "--corpus", type=options.PATH, multiple=True, help="Also show how far this text drifts from the model."
)
@options.reading
@options.labelling
@options.quiet
@table
def info(model: Path, corpus: tuple[Path, ...], table: Table, **reading: Any) -> None:
    """Show a model's vocabulary, settings, tree and history.

    \b
    Example:
      w2v-hs info corpus.w2v --corpus today.txt
    """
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
