"""plot words, plot tree and plot loss."""

from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options

_output = click.option("-o", "--output", type=options.PATH, required=True, help="A .png, .svg or .pdf file.")


@click.group()
def plot() -> None:
    """Draw words, the tree or the loss. Needs the plot extra.

    \b
    Example:
      w2v-hs plot words corpus.w2v king paris -o words.png
    """


@plot.command()
@options.model
@click.argument("words", metavar="[WORD]...", nargs=-1)
@_output
@click.option("-k", type=int, default=5, show_default=True, help="Neighbours of each word.")
@click.option(
    "--pair", "pairs", nargs=2, multiple=True, metavar="A B", help="An arrow from A to B. Repeatable."
)
@options.restrict
@click.option("--coordinates", type=options.PATH, help="Also write word, x and y to this file.")
def words(model: Path, **chosen: Any) -> None:
    """Draw words with their neighbours, or pairs as arrows.

    \b
    Example:
      w2v-hs plot words corpus.w2v king paris guitar -o words.png
      w2v-hs plot words corpus.w2v --pair france paris --pair italy rome -o capitals.pdf
    """
    options.refuse_inputs_as_outputs([chosen["output"], chosen["coordinates"]], model)
    w2v_hs.load(model).plot_words(**chosen)


@plot.command()
@options.model
@click.argument("target", required=False)
@_output
@click.option(
    "--given", multiple=True, metavar="WORD", help="Show the path's probabilities given these. Repeatable."
)
@click.option("--depth", type=int, default=3, show_default=True, help="Levels to draw in full.")
def tree(model: Path, **chosen: Any) -> None:
    """Draw the top of the tree, and the path to TARGET.

    \b
    Example:
      w2v-hs plot tree corpus.w2v queen --given king -o tree.svg
    """
    options.refuse_inputs_as_outputs([chosen["output"]], model)
    w2v_hs.load(model).plot_tree(**chosen)


@plot.command()
@options.model
@_output
def loss(model: Path, output: Path) -> None:
    """Draw the training and validation loss.

    \b
    Example:
      w2v-hs plot loss corpus.w2v -o loss.pdf
    """
    options.refuse_inputs_as_outputs([output], model)
    w2v_hs.load(model).plot_loss(output=output)
