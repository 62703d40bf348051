"""Commands that need only word vectors, from any tool."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options
from w2v_hs.cli.console import say
from w2v_hs.cli.options import COUNT, PATH, Table, command, option
from w2v_hs.settings import FORMATS, STRICT, given_only
lazy from w2v_hs.storage.exports import Output
lazy from w2v_hs.storage.lists import read_words, write_list

_NEIGHBOUR_FIELDS = "query", "rank", "word", "similarity"


@command("w2v-hs export corpus.w2v -o vectors.txt", "w2v-hs export glove.6B.100d.txt -o glove.bin")
@options.output
@option("--format", "[default: by suffix, or text]", FORMATS)
@option("--top", "Only the N most frequent words.", COUNT)
@option("--subwords", "Fit character n-gram vectors first, as train --subwords does.", bool)
@option("--replace-spaces", "Write _ for a space in a word.", bool)
@options.encoding
def export(model: Path, output: Path, encoding: str, encoding_errors: str | None, **chosen: Any) -> None:
    """Write the vectors for other tools, or convert theirs."""
    Output.of(output, chosen["format"]).check([model])
    loaded = w2v_hs.load(model, encoding=encoding, encoding_errors=encoding_errors or STRICT)
    loaded.save(output, **options.fit_to(loaded, chosen, ["subwords"]))


@command(
    'w2v-hs neighbours corpus.w2v paris "king - man + woman"',
    "w2v-hs neighbours shop.w2v --all -k 20 -o similar.csv",
)
@click.argument("queries", metavar="[WORD]...", nargs=-1)
@options.top_k
@option("--all every_word", "Answer for every word.", bool)
@options.candidates
@options.restrict
@options.decoding
def neighbours(model: Path, queries: tuple[str, ...], every_word: bool, table: Table, **chosen: Any) -> int:
    """Find the nearest words (also spelled neighbors).

    With no WORD, it prompts on a terminal, or reads a word a line from a pipe.
    """
    if every_word and queries:
        raise click.UsageError("Give either words or --all.")
    loaded, reader, unknown = w2v_hs.load(model), options.take_reader(chosen), []
    chosen["candidates"] = read_words(chosen["candidates"], reader)

    def is_known(query: Any) -> bool:
        try:
            loaded.check_query(query)
        except w2v_hs.UnknownWordError as error:
            unknown.append(query)
            say(f"Error: {error}")
            return False
        return True

    prompting = not (queries or every_word) and sys.stdin.isatty()
    batches = [queries] if queries or every_word else _prompts() if prompting else options.piped_lines(reader)
    with table.open(_NEIGHBOUR_FIELDS) as write:
        for batch in batches:
            answers = loaded.neighbours_of(None if every_word else [*filter(is_known, batch)], **chosen)
            write((query, rank, *row) for query, found in answers for rank, row in enumerate(found, 1))
    return int(bool(unknown) and not prompting)


def _prompts() -> Iterator[Iterable[str]]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (gives `input` editing and history)
    say("Type a word, or an expression such as king - man + woman. An empty line quits.")
    with contextlib.suppress(EOFError):
        while query := input("> " if sys.stdout.isatty() else "").strip():
            yield [query]


@command("w2v-hs analogy corpus.w2v man king woman")
@click.argument("a")
@click.argument("b")
@click.argument("c")
@options.top_k
@options.restrict
def analogy(model: Path, a: str, b: str, c: str, k: int, restrict: int | None, table: Table) -> None:
    """A is to B as C is to what?"""
    found = w2v_hs.load(model).analogy(a, b, c, k, restrict=restrict)
    table.write(_NEIGHBOUR_FIELDS, ((f"{b} - {a} + {c}", rank, *row) for rank, row in enumerate(found, 1)))


@command("w2v-hs similarity corpus.w2v cat dog")
@click.argument("a")
@click.argument("b")
def similarity(model: Path, a: str, b: str, table: Table) -> None:
    """Print the cosine between two words."""
    table.write(["similarity"], [[w2v_hs.load(model).similarity(a, b)]])


@command("w2v-hs clusters corpus.w2v -k 500 -o classes.txt")
@option("-k", "How many classes.", COUNT, required=True)
@options.seed
def clusters(model: Path, k: int, seed: int, table: Table) -> None:
    """Group the words by k-means: "word class" lines."""
    classes = w2v_hs.load(model).clusters(k, seed=seed)
    write_list(table.path, ("word", "class"), classes.items(), table.as_json)


@command("w2v-hs embed corpus.w2v reviews.csv --column text -o reviews.npy")
@options.corpus
@option("-o --output", "A .npy or .txt file, or a table.", PATH, default="-")
@options.id_column
@option("--format", "With --id-column, write vectors whose words are the ids.  [default: by suffix]", FORMATS)
@options.bulk_reading
def embed(model: Path, corpus: tuple[Path, ...], **chosen: Any) -> None:
    """Write a vector for each line or row.

    It is the mean of the words' vectors, in which frequent words count less. Row n is always line n.
    """
    options.refuse_inputs_as_outputs([chosen["output"]], model)
    w2v_hs.load(model).embed(corpus, **given_only(**chosen))
