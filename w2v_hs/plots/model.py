"""Pictures of a trained model: the top of its tree with one word's path, and the loss of each epoch."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from w2v_hs.errors import DataError
from w2v_hs.model.trained import Event
from w2v_hs.plots.canvas import COLOURS, GREY, File, drawing, label
from w2v_hs.trees.tree import Tree
from w2v_hs.words.distribution import Decision, Predictor

_EXAMPLES = 6
_MARK = COLOURS[1]
_CURVES = ("training", "loss", COLOURS[0], "o-"), ("validation", "validation_loss", COLOURS[1], "s--")


def plot_tree(
    predictor: Predictor, depth: int, word: int | None, given: list[str], steps: list[Decision], output: File
) -> Figure:
    """`steps`, if there are any, are the word's path given those words."""
    tree, words = predictor.tree, predictor.model.index.words
    path = [] if word is None else tree.path(word).tolist()
    opened = {int(node) for level in tree.levels[:depth] for node in level} | {link >> 1 for link in path}
    places = _lay_out(tree, opened)
    closed = places.keys() - opened
    examples = {child: [words[w] for w in tree.first_words(child, _EXAMPLES + 1)] for child in closed}
    width = max(x for x, _ in places.values())
    shown = [*given, *(example for found in examples.values() for example in found)]
    with drawing((0.42 * width + 0.4, 0.27 * len(examples) + 0.4), shown, output) as figure:
        axes = figure.add_subplot()
        for node in opened:
            for bit, child in enumerate(tree.children[node].tolist()):
                _draw_branch(axes, places[node], places[child], marked=2 * node + bit in path)
        for link, step in zip(path, steps, strict=False):
            x, y = places[tree.children.flat[link]]
            shift, anchor = (0.18, "top") if link % 2 else (-0.1, "bottom")
            text = f"{step.probability:.2f}"
            axes.text(x - 0.5, y + shift, text, color=_MARK, size=7.5, ha="center", va=anchor)
        for child, found in examples.items():
            text = "  ".join(map(label, found[:_EXAMPLES])) + "  …" * (len(found) > _EXAMPLES)
            style = {"color": _MARK, "weight": "bold"} if word is not None and child == ~word else {}
            axes.text(places[child][0] + 0.15, places[child][1], text, style, va="center")
        axes.set_title(_title(None if word is None else words[word], given, steps), loc="left")
        axes.set(xlim=(-0.1, width), ylim=(len(examples) - 0.3, -0.8), position=(0, 0, 1, 1))
        axes.set_axis_off()
    return figure


def _lay_out(tree: Tree, opened: set[int]) -> dict[int, tuple[int, float]]:
    """Each drawn child's depth and row. A closed one has a row to itself, and a node sits between its two."""
    places: dict[int, tuple[int, float]] = {}
    rows = iter(range(len(opened) + 1))

    def place(child: int, depth: int) -> float:
        if child in opened:
            places[child] = depth, sum(place(below, depth + 1) for below in tree.children[child].tolist()) / 2
        else:
            places[child] = depth, next(rows)
        return places[child][1]

    place(0, 0)
    return places


def _draw_branch(axes: Axes, start: tuple[int, float], end: tuple[int, float], marked: bool) -> None:
    xs, ys = [start[0], start[0], end[0]], [start[1], end[1], end[1]]
    colour, width = (_MARK, 1.8) if marked else (GREY, 0.8)
    axes.plot(xs, ys, color=colour, linewidth=width, zorder=2 + marked, clip_on=False)


def _title(word: str | None, given: list[str], steps: list[Decision]) -> str:
    if word is None:
        return "The most frequent words under each branch"
    if not steps:
        return f"The path to {label(word)}"
    probability = math.exp(steps[-1].log_probability)
    return f"Raw P({label(word)} | {', '.join(map(label, given))}) = {probability:.2g}"


def plot_loss(history: list[Event], output: File) -> Figure:
    """Epochs count on through updates, each of which is marked and breaks the lines."""
    runs: list[list[tuple[int, Event]]] = [[]]
    for event in history:
        if event["phase"] == "update":
            runs.append([])
        elif event["phase"] == "epoch":
            runs[-1].append((sum(map(len, runs)) + 1, event))
    if not any(runs):
        raise DataError("There is no loss to draw: these are only vectors, or no epoch has finished.")
    with drawing((5.2, 3.3), [], output) as figure:
        axes = figure.add_subplot()
        legend = {}
        for number, run in enumerate(filter(None, runs)):
            if number:
                legend["update"] = axes.axvline(run[0][0] - 0.5, color=GREY, linewidth=0.6, linestyle=":")
            for name, key, colour, style in _CURVES:
                if points := [(epoch, event[key]) for epoch, event in run if event.get(key) is not None]:
                    epochs, losses = zip(*points, strict=True)
                    (legend[name],) = axes.plot(epochs, losses, style, color=colour, markersize=3.5)
        axes.set(xlabel="Epoch", ylabel="Loss (nats per prediction)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(axis="y", color="#e8e8e8")
        axes.legend(legend.values(), legend.keys())
    return figure
