"""vocab and phrases."""

from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options
from w2v_hs.cli.messages import note, progress_bar
from w2v_hs.settings import CONNECTORS, PHRASE_THRESHOLD


@click.command()
@options.corpus
@options.output
@click.option("--codes", is_flag=True, help="Add each word's Huffman code.")
@options.settings("preset", "min_count", "max_vocab", "lowercase", "tokenizer", "collapse_repeats")
@options.phrases
@options.reading
@options.threads
@options.quiet
def vocab(corpus: tuple[Path, ...], **chosen: Any) -> None:
    """Count words: "word count" lines, most frequent first.

    \b
    Example:
      w2v-hs vocab corpus.txt --min-count 10 -o vocab.txt
    """
    with progress_bar() as progress:
        w2v_hs.vocab(corpus, progress=progress, **options.given(chosen))


@click.command()
@options.corpus
@options.output
@click.option("--passes", type=int, default=1, show_default=True, help="More find longer phrases.")
@click.option(
    "--threshold",
    type=float,
    default=PHRASE_THRESHOLD,
    show_default=True,
    help="The lowest score: 0 is chance, and 1 is words that are never apart.",
)
@click.option(
    "--connectors",
    default=CONNECTORS,
    show_default=True,
    metavar="A,B",
    help="Words that may stand inside a phrase.",
)
@options.settings("min_count", "lowercase", "tokenizer")
@options.reading
@options.threads
@options.quiet
def phrases(corpus: tuple[Path, ...], **chosen: Any) -> None:
    """Find words that belong together, for train --phrases.

    Each line has a phrase, its count and its score. You may delete lines, and add your own without figures.

    \b
    Example:
      w2v-hs phrases corpus.txt -o phrases.tsv
    """
    with progress_bar() as progress:
        found = w2v_hs.phrases(corpus, progress=progress, **options.given(chosen))
    commonest = sorted(found[: len(found) // 5 + 3], key=lambda phrase: -phrase.occurrences)[:3]
    examples = ", such as " + ", ".join(repr(" ".join(phrase.words)) for phrase in commonest)
    note(f"Found {len(found):,} phrases{examples if found else ': try a lower --threshold or --min-count'}.")
