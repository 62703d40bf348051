"""Commands that prepare a corpus: vocab, phrases, sessions and walks."""

from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options
from w2v_hs.cli.console import note, with_progress
from w2v_hs.cli.options import PATH, command, option
from w2v_hs.settings import CONNECTORS, PHRASE_THRESHOLD, SESSION_GAP, WALK_LENGTH, WALKS, given_only
from w2v_hs.words.settings import COUNTING, WordSettings


@command("w2v-hs vocab corpus.txt --min-count 10 -o vocab.txt")
@options.corpus
@options.output
@option("--codes", "Add each word's Huffman code.", bool)
@options.settings(WordSettings, *COUNTING)
@options.phrases
@options.bulk_reading
def vocab(corpus: tuple[Path, ...], **chosen: Any) -> None:
    """Count words: "word count" lines, most frequent first."""
    with_progress(w2v_hs.vocab, corpus, **chosen)


@command("w2v-hs phrases corpus.txt -o phrases.tsv")
@options.corpus
@options.output
@option("--passes", "More find longer phrases.", int, default=1)
@option("--threshold", "From 0 for chance to 1 for words never apart.", float, default=PHRASE_THRESHOLD)
@option("--connectors A,B", "Words that may stand inside a phrase.", default=CONNECTORS)
@options.settings(WordSettings, "min_count", "lowercase", "tokenizer")
@options.bulk_reading
def phrases(corpus: tuple[Path, ...], **chosen: Any) -> None:
    """Find words that belong together, for train --phrases.

    Each line has a phrase, its count and its score. You may delete lines, and add your own without figures.
    """
    found = with_progress(w2v_hs.phrases, corpus, **chosen)
    commonest = sorted(found[: len(found) // 5 + 3], key=lambda phrase: -phrase.occurrences)[:3]
    examples = ", such as " + ", ".join(repr(" ".join(phrase.words)) for phrase in commonest)
    note(f"Found {len(found):,} phrases{examples if found else ': try a lower --threshold or --min-count'}.")


@command("w2v-hs sessions events.csv --user user --item sku --time when | w2v-hs train - --preset items")
@options.files("events")
@option("--user COL", "The column that says whose event it is.", required=True)
@option("--item COL", "The column of items.", required=True)
@option("--time COL", "The column of times.  [default: the order of the rows]")
@option("--time-format FORMAT", "A strptime pattern, or the unit of numbers: s, ms, us, ns or days.")
@option("--missing TEXT", "A cell with this text is empty. Repeatable.", multiple=True)
@option("--gap TIME", f"A longer pause ends a session; none never does.  [default: {SESSION_GAP}]")
@option("--hold-out TIME", "Set aside the latest events, such as 7d or 10%.")
@option("--held-out-output", "Write the sessions that were set aside here.", PATH)
@options.output
@options.decoding
@options.quiet
def sessions(events: tuple[Path, ...], **chosen: Any) -> None:
    """Turn an event log into a session on each line.

    EVENTS is CSV, TSV, JSON Lines or Parquet, with its rows in any order. An output named .jsonl or .parquet
    has the fields user, start and items.
    """
    w2v_hs.sessions(events, **given_only(**chosen))


@command("w2v-hs walks edges.txt | w2v-hs train - --preset items -o graph.w2v")
@click.argument("edges", type=PATH)
@option("--source COL", "The column of each edge's first node, by name or position.")
@option("--target COL", "The column of its second node.")
@option("--weight COL", "The column of its weight.")
@option("--bipartite", "The two columns are different kinds of node, even where ids are equal.", bool)
@option("--walks N", "Walks from each node.", int, default=WALKS)
@option("--length N", "Nodes in a walk.", int, default=WALK_LENGTH)
@option("--p", "Above 1, walks seldom step back.", float, default=1.0)
@option("--q", "Above 1, walks stay near; below, they roam.", float, default=1.0)
@option("--directed", "Follow an edge only from its first node to its second.", bool)
@options.seed
@options.output
@options.decoding
@options.threads
@options.quiet
def walks(edges: Path, **chosen: Any) -> None:
    """Take random walks on a graph.

    EDGES is a table with two nodes and perhaps a weight in each row.
    """
    w2v_hs.walks(edges, **given_only(**chosen))
