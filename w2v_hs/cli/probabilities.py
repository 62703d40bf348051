"""Commands that use the tree as a probability model."""

from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options
from w2v_hs.cli.tables import Table, table
from w2v_hs.settings import BEAM_WIDTH, SEARCHES, TOP_K, Settings

_context = click.argument("context", metavar="WORD...", nargs=-1, required=True)


@click.command()
@options.model
@_context
@click.option(
    "-k", type=options.COUNT, metavar="N", help=f"How many words.  [default: {TOP_K}, or every candidate]"
)
@click.option("--all", "every_word", is_flag=True, help="The whole distribution.")
@options.candidates
@click.option(
    "--search", type=click.Choice(SEARCHES), default="exact", show_default=True, help="greedy finds one word."
)
@click.option(
    "--width",
    type=options.COUNT,
    default=BEAM_WIDTH,
    metavar="N",
    show_default=True,
    help="The width of the beam.",
)
@options.raw
@options.decoding
@table
def predict(model: Path, k: int | None, candidates: Path | None, table: Table, **chosen: Any) -> None:
    """Rank the words likeliest to occur near these.

    \b
    Example:
      w2v-hs predict corpus.w2v king
    """
    k = None if chosen.pop("every_word") else k or (None if candidates else TOP_K)
    among = options.read_words(candidates, options.take_reader(chosen))
    found = w2v_hs.load(model).predict(k=k, candidates=among, **chosen)
    table.write(("rank", *found[0]._fields), ((rank, *row) for rank, row in enumerate(found, 1)))


@click.command()
@options.model
@click.argument("target")
@click.option(
    "--given",
    multiple=True,
    required=True,
    metavar="WORD",
    help="A context word, or a classifier's text. Repeatable.",
)
@options.raw
@table
def explain(model: Path, target: str, given: tuple[str, ...], table: Table, **chosen: Any) -> None:
    """Show the path to a word or a label, decision by decision.

    A word's last row corrects for subsampling. A label's rows show the words that weighed most.

    \b
    Example:
      w2v-hs explain corpus.w2v queen --given king
    """
    loaded = w2v_hs.load(model)
    steps = loaded.explain(target, given, **options.fit_to(loaded, chosen, ["raw"]))
    rows = [step if table.as_json or step[0] is not None else ("correction", *step[1:]) for step in steps]
    table.write(steps[0]._fields, rows)


@click.command()
@options.model
@_context
@click.option("-n", type=int, default=TOP_K, show_default=True, help="How many draws.")
@click.option("--seed", type=int, default=Settings.seed, show_default=True)
@options.raw
@table
def sample(model: Path, context: tuple[str, ...], table: Table, **chosen: Any) -> None:
    """Draw words at random from the distribution near these.

    \b
    Example:
      w2v-hs sample corpus.w2v king -n 20 --seed 7
    """
    table.write(["word"], zip(w2v_hs.load(model).sample(context, **chosen)))


@click.command()
@options.model
@options.corpus
@click.option("--summary", is_flag=True, help="Perplexity and calibration by frequency band, not each line.")
@options.raw
@options.reading
@options.threads
@options.quiet
@table
def score(model: Path, corpus: tuple[Path, ...], summary: bool, table: Table, **chosen: Any) -> None:
    """Print each line's log-probability.

    It is a sum over windows, not the probability of a sentence. Divide by the predictions to compare lines.

    \b
    Example:
      w2v-hs score corpus.w2v held-out.txt --summary
    """
    from w2v_hs.probability.score_reports import Band, LineScore

    loaded = w2v_hs.load(model)
    if summary:
        table.write(Band._fields, loaded.score_summary(corpus, **options.given(chosen)))
    else:
        table.write(LineScore._fields, loaded.score(corpus, **options.given(chosen)))
