"""Commands that need only word vectors, from any tool."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options
from w2v_hs.cli.messages import say
from w2v_hs.cli.tables import print_rows
from w2v_hs.settings import ANALOGY_WORDS, FORMATS, Settings
from w2v_hs.storage.streams import STANDARD_STREAM

_NEIGHBOUR_FIELDS = "query", "rank", "word", "similarity"


@click.command()
@options.model
@options.output
@click.option("--format", type=click.Choice(FORMATS), help="[default: by suffix, or text]")
@click.option("--top", type=options.COUNT, metavar="N", help="Only the N most frequent words.")
@options.encoding
def export(model: Path, output: Path, format: str | None, top: int | None, encoding: str) -> None:
    """Write the vectors for other tools, or convert theirs.

    \b
    Example:
      w2v-hs export corpus.w2v -o vectors.txt
      w2v-hs export glove.6B.100d.txt -o glove.bin
    """
    from w2v_hs.storage.exports import Output

    Output.of(output, format).check([model])
    w2v_hs.load(model, encoding=encoding).save(output, format=format, top=top)


@click.command()
@options.model
@click.argument("queries", metavar="[WORD]...", nargs=-1)
@options.top_k
@click.option("--all", "every_word", is_flag=True, help="Answer for every word.")
@options.candidates
@options.restrict
@options.encoding
@options.as_json
def neighbours(model: Path, queries: tuple[str, ...], every_word: bool, as_json: bool, **chosen: Any) -> int:
    """Find the nearest words (also spelled neighbors).

    With no WORD, it prompts on a terminal, or reads a word a line from a pipe.

    \b
    Example:
      w2v-hs neighbours corpus.w2v paris "king - man + woman"
      w2v-hs neighbours shop.w2v --all -k 20 > similar.tsv
    """
    if every_word and queries:
        raise click.UsageError("Give either words or --all.")
    loaded, encoding, unknown = w2v_hs.load(model), chosen.pop("encoding"), []
    chosen["candidates"] = options.read_candidates(chosen["candidates"], encoding)

    def is_known(query: str) -> bool:
        try:
            loaded.check_query(query)
        except w2v_hs.UnknownWordError as error:
            unknown.append(query)
            say(f"Error: {error}")
            return False
        return True

    prompting = not (queries or every_word) and sys.stdin.isatty()
    batches = [queries] if queries or every_word else _prompts() if prompting else _piped(encoding)
    for batch in batches:
        answers = loaded.neighbours_of(None if every_word else filter(is_known, batch), **chosen)
        rows = ((query, rank, *answer) for query, found in answers for rank, answer in enumerate(found, 1))
        print_rows(_NEIGHBOUR_FIELDS, rows, as_json)
    return int(bool(unknown) and not prompting)


def _prompts() -> Iterator[Iterable[str]]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (gives `input` editing and history)
    say("Type a word, or an expression such as king - man + woman. An empty line quits.")
    with contextlib.suppress(EOFError):
        while query := input("> " if sys.stdout.isatty() else "").strip():
            yield [query]


def _piped(encoding: str) -> Iterator[Iterable[str]]:
    from w2v_hs.storage.inputs import read_line_batches

    return (filter(None, map(str.strip, lines)) for lines in read_line_batches(STANDARD_STREAM, encoding))


@click.command()
@options.model
@click.argument("a")
@click.argument("b")
@click.argument("c")
@options.top_k
@options.restrict
@options.as_json
def analogy(model: Path, a: str, b: str, c: str, k: int, restrict: int | None, as_json: bool) -> None:
    """A is to B as C is to what?

    \b
    Example:
      w2v-hs analogy corpus.w2v man king woman
    """
    found = w2v_hs.load(model).analogy(a, b, c, k, restrict=restrict)
    print_rows(
        _NEIGHBOUR_FIELDS, ((f"{b} - {a} + {c}", rank, *row) for rank, row in enumerate(found, 1)), as_json
    )


@click.command()
@options.model
@click.argument("a")
@click.argument("b")
@options.as_json
def similarity(model: Path, a: str, b: str, as_json: bool) -> None:
    """Print the cosine between two words.

    \b
    Example:
      w2v-hs similarity corpus.w2v cat dog
    """
    print_rows(["similarity"], [[w2v_hs.load(model).similarity(a, b)]], as_json)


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
@options.encoding
@options.as_json
def evaluate(model: Path, files: tuple[Path, ...], restrict: int, encoding: str, as_json: bool) -> None:
    """Score the vectors on analogy sets and word-pair sets.

    \b
    Example:
      w2v-hs evaluate corpus.w2v questions-words.txt wordsim353.tsv --restrict 30000
    """
    results = w2v_hs.load(model).evaluate(*files, restrict=restrict, encoding=encoding)
    print_rows(results[0]._fields, results, as_json)


@click.command()
@options.model
@click.option("-k", type=options.COUNT, required=True, metavar="N", help="How many classes.")
@click.option("--seed", type=int, default=Settings.seed, show_default=True)
@options.output
@options.as_json
def clusters(model: Path, k: int, seed: int, output: Path, as_json: bool) -> None:
    """Group the words by k-means: "word class" lines.

    \b
    Example:
      w2v-hs clusters corpus.w2v -k 500 -o classes.txt
    """
    import json

    from w2v_hs.storage.tables import write_lines

    options.refuse_inputs_as_outputs([output], model)
    classes = w2v_hs.load(model).clusters(k, seed=seed).items()
    write_lines(output, (json.dumps({"word": w, "class": n}) if as_json else f"{w} {n}" for w, n in classes))


@click.command()
@options.model
@click.option(
    "--corpus", type=options.PATH, multiple=True, help="Also show how far this text drifts from the model."
)
@options.encoding
@options.as_json
def info(model: Path, corpus: tuple[Path, ...], encoding: str, as_json: bool) -> None:
    """Show a model's vocabulary, settings, tree and history.

    \b
    Example:
      w2v-hs info corpus.w2v --corpus today.txt
    """
    facts = w2v_hs.load(model).info(corpus or None, encoding=encoding)
    if as_json:
        return print_rows(list(facts), [list(facts.values())], as_json)
    history = facts.pop("history", [])
    rows = [(section, name, value) for section, values in facts.items() for name, value in values.items()]
    for event in history:
        phase = f"{event.pop('phase')} {event.pop('epoch', '')}".strip()
        figures = (f"{name} {round(value, 4)}" for name, value in event.items() if value is not None)
        rows.append(("history", phase, ", ".join(figures)))
    print_rows(("section", "name", "value"), rows, as_json)


COMMANDS = export, neighbours, analogy, similarity, evaluate, clusters, info
