"""sessions, walks and recommend."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options
from w2v_hs.cli.tables import Table, table
from w2v_hs.settings import SESSION_GAP, WALK_LENGTH, WALKS, Settings


@click.command()
@click.argument(
    "events",
    metavar="EVENTS...",
    type=options.PATH,
    nargs=-1,
    required=True,
    callback=options.expand_patterns,
)
@click.option("--user", required=True, metavar="COL", help="The column that says whose event it is.")
@click.option("--item", required=True, metavar="COL", help="The column of items.")
@click.option("--time", metavar="COL", help="The column of times.  [default: the order of the rows]")
@click.option(
    "--time-format",
    metavar="FORMAT",
    help="A strptime pattern, or the unit of numbers: s, ms, us, ns or days.  [default: ISO or epoch times]",
)
@click.option("--missing", multiple=True, metavar="TEXT", help="A cell with this text is empty. Repeatable.")
@click.option(
    "--gap", metavar="TIME", help=f"A longer pause ends a session; none never does.  [default: {SESSION_GAP}]"
)
@click.option("--hold-out", metavar="TIME", help="Set aside the latest events, such as 7d or 10%.")
@click.option("--held-out-output", type=options.PATH, help="Write the sessions that were set aside here.")
@options.output
@options.decoding
@options.quiet
def sessions(events: tuple[Path, ...], **chosen: Any) -> None:
    """Turn an event log into a session on each line.

    EVENTS is CSV, TSV, JSON Lines or Parquet, with its rows in any order.

    \b
    Example:
      w2v-hs sessions events.csv --user user --item sku --time when | w2v-hs train - --preset items
    """
    w2v_hs.sessions(events, **options.given(chosen))


@click.command()
@click.argument("edges", type=options.PATH)
@click.option("--source", metavar="COL", help="The column of each edge's first node, by name or position.")
@click.option("--target", metavar="COL", help="The column of its second node.")
@click.option("--weight", metavar="COL", help="The column of its weight.")
@click.option(
    "--bipartite", is_flag=True, help="The two columns are different kinds of node, even where ids are equal."
)
@click.option(
    "--walks", type=int, default=WALKS, show_default=True, metavar="N", help="Walks from each node."
)
@click.option(
    "--length", type=int, default=WALK_LENGTH, show_default=True, metavar="N", help="Nodes in a walk."
)
@click.option("--p", type=float, default=1.0, show_default=True, help="Above 1, walks seldom step back.")
@click.option(
    "--q", type=float, default=1.0, show_default=True, help="Above 1, walks stay near; below, they roam."
)
@click.option("--directed", is_flag=True, help="Follow an edge only from its first node to its second.")
@click.option("--seed", type=int, default=Settings.seed, show_default=True)
@options.output
@options.decoding
@options.threads
@options.quiet
def walks(edges: Path, **chosen: Any) -> None:
    """Take random walks on a graph.

    EDGES is a table with two nodes and perhaps a weight in each row.

    \b
    Example:
      w2v-hs walks edges.txt | w2v-hs train - --preset items -o graph.w2v
    """
    w2v_hs.walks(edges, **options.given(chosen))


@click.command()
@options.model
@click.argument("items", metavar="[ITEM]...", nargs=-1)
@options.top_k
@click.option("--all", "every_item", is_flag=True, help="Answer for every item.")
@options.candidates
@click.option("--exclude", type=options.PATH, help="Never answer with these words, one a line.")
@options.decoding
@options.threads
@table
def recommend(model: Path, items: tuple[str, ...], every_item: bool, table: Table, **chosen: Any) -> None:
    """Rank the items likeliest to follow a sequence.

    The ITEMs are one sequence, oldest first. With none, each line of a pipe is a sequence.

    \b
    Example:
      w2v-hs recommend shop.w2v SKU-7 SKU-12
      w2v-hs recommend shop.w2v --all -k 20 -o next.csv
    """
    if (every_item and items) or not (every_item or items or not sys.stdin.isatty()):
        raise click.UsageError("Give either items, --all, or sequences through a pipe.")
    reader = options.take_reader(chosen)
    chosen |= {name: options.read_words(chosen[name], reader) for name in ("candidates", "exclude")}
    recommender = w2v_hs.load(model).recommender(**options.given(chosen))
    batches: Iterable[Any] = [None] if every_item else [[items]]
    if not (every_item or items):
        batches = (map(str.split, lines) for lines in options.piped_lines(reader))
    with table.open(("query", "rank", "word", "probability")) as write:
        for sequences in batches:
            write(recommender.table(sequences))
