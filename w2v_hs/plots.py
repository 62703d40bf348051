"""Pictures: words as labelled points, the top of the tree with one path, and the loss of each epoch."""

import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
lazy import matplotlib
lazy from matplotlib import font_manager
lazy from matplotlib.axes import Axes
lazy from matplotlib.backends.backend_agg import FigureCanvasAgg
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import MaxNLocator

from w2v_hs.errors import DataError, SettingsError, check_extra, log
from w2v_hs.matrices import product, unit
from w2v_hs.model.trained import Event
from w2v_hs.model.vectors import Vectors
from w2v_hs.settings import StrPath
from w2v_hs.storage.outputs import check_writable, create
from w2v_hs.storage.table_writer import write_table
from w2v_hs.trees.tree import Tree
from w2v_hs.vectors.neighbours import Among, nearest
from w2v_hs.words.distribution import Decision, Predictor

File = StrPath | None  # where to save something, if anywhere
Files = tuple[File, File]  # for a picture, and for the coordinates of its words
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#5b4b9a", "#3a9bbf", "#444444"
GREY = "#8c8c8c"
_BASE_FONT = "DejaVu Sans"
_LONGEST_LABEL = 40
_STYLE: Any = {
    "text.parse_math": False,  # "$x$" is a word
    "text.usetex": False,
    "font.size": 9,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "w2v-hs",
    "savefig.dpi": 200,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_MAX_WORDS = 500
_SCALING_ROUNDS = 200
_GAPS = 4, 10, 18, 28, 42  # points between a dot and its label, nearest first
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])
_EXAMPLES = 6
_MARK = COLOURS[1]
_CURVES = ("training", "loss", COLOURS[0], "o-"), ("validation", "validation_loss", COLOURS[1], "s--")


def label(word: str) -> str:
    """The word with its unprintable characters escaped, shortened if it would swamp the picture."""
    text = "".join(c if c.isprintable() or c in "\u200c\u200d" else ascii(c)[1:-1] for c in word)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


@contextmanager
def drawing(size: tuple[float, float], words: Iterable[str], output: File) -> Iterator[Figure]:
    """A figure, `size` inches large, whose fonts cover the words. It is saved when the block ends."""
    check_extra("plot", "matplotlib", "Drawing")
    if output is not None:
        format = Path(output).suffix.lower()[1:]
        if format not in ("png", "svg", "pdf"):
            raise SettingsError(f"Cannot tell a picture format from {output}. Use .png, .svg or .pdf.")
        check_writable(Path(output))
    fonts = _fonts_for(set("".join(map(label, words))))
    with matplotlib.rc_context(_STYLE | {"font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(missing from|does not support)")  # said once already
        figure = Figure(size)
        FigureCanvasAgg(figure)
        yield figure
        if output is not None:
            with create(Path(output)) as file:
                figure.savefig(file, format=format, bbox_inches="tight")


def _fonts_for(characters: set[str]) -> list[str]:
    """The base font, then installed ones, plain sans first, for the characters that it lacks."""
    base = font_manager.get_font(font_manager.findfont(_BASE_FONT))
    missing = set(map(ord, characters)) - base.get_charmap().keys()
    fonts = [_BASE_FONT]
    paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(paths, key=lambda path: ("Regular" not in path, "Sans" not in path, path)):
        with suppress(OSError, RuntimeError):  # a font that FreeType cannot use
            font = font_manager.get_font(path)
            if font.scalable and (covered := missing & font.get_charmap().keys()):
                font_manager.fontManager.addfont(path)
                fonts.append(font.family_name)
                missing -= covered
    if missing:
        message = "No installed font has %r, so some labels show boxes. Install one, such as Noto Sans."
        log.warning(message, "".join(map(chr, sorted(missing)[:8])))
    return fonts


def plot_neighbourhoods(vectors: Vectors, chosen: np.ndarray, k: int, among: Among, files: Files) -> Figure:
    """Each chosen word, in bold, gives its colour to its neighbours."""
    _check_size(len(chosen) * (min(k, len(vectors.words)) + 1))
    colours = {row: COLOURS[number % len(COLOURS)] for number, row in enumerate(chosen.tolist())}
    found = nearest(vectors, unit(vectors.matrix[chosen]), k, among, chosen[:, None].tolist()) if k else []
    for row, (neighbours, _) in zip(chosen.tolist(), found, strict=False):
        colours |= {other: colours[row] for other in neighbours.tolist() if other not in colours}
    rows = np.array(list(colours))
    words, points = [vectors.words[row] for row in rows], _keep_distances(unit(vectors.matrix[rows]))
    with _word_map(words, points, files) as figure:
        _scatter(figure.add_subplot(), words, points, list(colours.values()), np.isin(rows, chosen), points)
    return figure


def plot_pairs(vectors: Vectors, pairs: list[np.ndarray], files: Files) -> Figure:
    """A linear projection, so that equal offsets stay equal. The mean offset points to the right."""
    rows, ends = np.unique(pairs, return_inverse=True)
    _check_size(len(rows))
    words, centred = [vectors.words[row] for row in rows], unit(vectors.matrix[rows])
    tails, heads = ends.reshape(-1, 2).T
    centred -= centred.mean(axis=0)
    across = unit((centred[heads] - centred[tails]).mean(axis=0, keepdims=True))
    along = product(centred, across.T)
    points = np.hstack([along, _principal_components(centred - along * across)[:, :1]])
    with _word_map(words, points, files) as figure:
        axes = figure.add_subplot()
        arrow = {"arrowstyle": "-|>", "color": GREY, "linewidth": 0.8, "shrinkA": 4, "shrinkB": 4}
        for tail, head in zip(points[tails], points[heads], strict=True):
            axes.annotate("", head, tail, arrowprops=arrow)
        shafts = np.linspace(points[tails], points[heads], 80).reshape(-1, 2)
        colours = [COLOURS[1] if number in heads else COLOURS[0] for number in range(len(rows))]
        _scatter(axes, words, points, colours, np.zeros(len(rows), bool), shafts)
    return figure


def _check_size(n_words: int) -> None:
    if n_words > _MAX_WORDS:
        raise SettingsError(f"A picture holds {_MAX_WORDS} words at most. Use export --format projector.")


@contextmanager
def _word_map(words: list[str], points: np.ndarray, files: Files) -> Iterator[Figure]:
    scale, (output, coordinates) = max(1, np.sqrt(len(words) / 60)), files
    with drawing((6.8 * scale, 4.8 * scale), words, output) as figure:
        yield figure
    if coordinates is not None:
        rows = zip(words, *points.round(6).T.tolist(), strict=True)
        write_table(Path(coordinates), ("word", "x", "y"), rows)


def _principal_components(points: np.ndarray) -> np.ndarray:
    left, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    return np.pad(left * sizes, ((0, 0), (0, 2)))[:, :2]


def _keep_distances(points: np.ndarray) -> np.ndarray:
    """Metric scaling (SMACOF). Principal components alone would pile each neighbourhood on one spot."""
    wanted = np.maximum(0, 1 - product(points, points.T))
    flat = _principal_components(points)
    for _ in range(_SCALING_ROUNDS):
        offsets = flat[:, None] - flat
        stretch = wanted / np.maximum(np.linalg.norm(offsets, axis=2), 1e-9)
        flat = (offsets * stretch[..., None]).mean(axis=1)
    return flat


def _scatter(
    axes: Axes, words: list[str], points: np.ndarray, colours: list[str], bold: np.ndarray, avoid: np.ndarray
) -> None:
    """Dots, each with its label in the nearest place where it covers least. Bold labels choose first.

    `avoid` is further spots to keep clear.
    """
    axes.scatter(points[:, 0], points[:, 1], s=np.where(bold, 34, 13), c=colours, linewidths=0, zorder=3)
    axes.margins(0.12)
    axes.set_axis_off()
    axes.autoscale_view()
    pixels = axes.figure.dpi / 72
    dots = axes.transData.transform(points) / pixels
    spots = np.vstack([dots, axes.transData.transform(avoid) / pixels])
    taken = np.hstack([spots - 3, spots + 3])  # boxes as left, bottom, right, top, in points
    for i in np.argsort(~bold, kind="stable"):
        weight = "bold" if bold[i] else "normal"
        style = {"color": colours[i], "weight": weight, "ha": "center", "va": "center"}
        text = axes.annotate(label(words[i]), points[i], (0, 0), textcoords="offset points", **style)
        half = np.array(text.get_window_extent().size) / pixels / 2 + 0.5
        outwards = points[i, 0] - points[:, 0].mean()
        directions = sorted(_DIRECTIONS, key=lambda way: way[0] * outwards <= 0)
        offsets = np.array([way * (half + gap / np.hypot(*way)) for gap in _GAPS for way in directions])
        boxes = np.hstack([dots[i] + offsets - half, dots[i] + offsets + half])
        edges = np.clip(dots[i], boxes[:, :2], boxes[:, 2:])
        leaders = np.hstack([np.minimum(edges, dots[i]) - 1, np.maximum(edges, dots[i]) + 1])
        best = (_overlap(boxes, taken) + _overlap(leaders, taken[len(spots) :])).argmin()
        text.xyann = tuple(offsets[best])
        taken = np.vstack([taken, boxes[best]])
        if best >= len(_DIRECTIONS):
            line = {"arrowstyle": "-", "color": colours[i], "linewidth": 0.4, "shrinkA": 0, "shrinkB": 2}
            end = tuple(edges[best] - dots[i])
            axes.annotate("", points[i], end, textcoords="offset points", arrowprops=line)


def _overlap(boxes: np.ndarray, taken: np.ndarray) -> np.ndarray:
    sides = np.minimum(boxes[:, None, 2:], taken[:, 2:]) - np.maximum(boxes[:, None, :2], taken[:, :2])
    return sides.clip(min=0).prod(axis=2).sum(axis=1)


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
                (x, y), (end_x, end_y), is_taken = places[node], places[child], 2 * node + bit in path
                line: Any = (
                    {"color": _MARK, "linewidth": 1.8} if is_taken else {"color": GREY, "linewidth": 0.8}
                )
                axes.plot([x, x, end_x], [y, end_y, end_y], zorder=2 + is_taken, clip_on=False, **line)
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
