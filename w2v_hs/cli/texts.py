"""Commands that answer for each line of a text."""

from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options
from w2v_hs.cli.tables import Table, table


@click.command()
@options.model
@click.argument(
    "files", metavar="FILE...", type=options.PATH, nargs=-1, required=True, callback=options.expand_patterns
)
@click.option(
    "-k", type=options.COUNT, metavar="N", help="How many labels.  [default: 1, or all with --threshold]"
)
@click.option("--threshold", type=float, metavar="P", help="Only labels with at least this probability.")
@options.reading
@options.threads
@options.quiet
@table
def classify(model: Path, files: tuple[Path, ...], table: Table, **chosen: Any) -> None:
    """Print each line's likeliest labels.

    FILE may be - for standard input. Any __label__ in it is ignored.

    \b
    Example:
      w2v-hs classify tags.w2v new.txt -k 3
      w2v-hs classify tickets.w2v new.csv --column text -o teams.csv
    """
    if not isinstance(classifier := w2v_hs.load(model), w2v_hs.Classifier):
        raise w2v_hs.DataError(
            f"{model} holds word vectors, not a classifier. Make one with train-classifier."
        )
    table.write(
        ("line", "rank", "label", "probability"), classifier.classify_rows(files, **options.given(chosen))
    )


@click.command()
@options.model
@options.corpus
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    default="-",
    help="A .npy, .txt, .tsv, .csv or .jsonl file.  [default: standard output]",
)
@options.reading
@options.threads
@options.quiet
def embed(model: Path, corpus: tuple[Path, ...], **chosen: Any) -> None:
    """Write a vector for each line or row.

    It is the mean of the words' vectors, in which frequent words count less. Row n is always line n.

    \b
    Example:
      w2v-hs embed corpus.w2v reviews.csv --column text -o reviews.npy
    """
    options.refuse_inputs_as_outputs([chosen["output"]], model)
    w2v_hs.load(model).embed(corpus, **options.given(chosen))
