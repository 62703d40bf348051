"""Words as labelled points in two dimensions."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from w2v_hs.errors import SettingsError
from w2v_hs.matrices import product, unit
from w2v_hs.model.vectors import Vectors
from w2v_hs.plots.canvas import COLOURS, GREY, File, drawing, label
from w2v_hs.storage.table_writer import write_table
from w2v_hs.vectors.neighbours import Among, nearest

MAX_WORDS = 500
_SCALING_ROUNDS = 200
_GAPS = 4, 10, 18, 28, 42  # points between a dot and its label, nearest first
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])


def plot_neighbourhoods(
    vectors: Vectors, chosen: np.ndarray, k: int, among: Among, output: File, coordinates: File
) -> Figure:
    """Each chosen word, in bold, gives its colour to its neighbours."""
    _check_size(len(chosen) * (min(k, len(vectors.words)) + 1))
    colours = {row: COLOURS[number % len(COLOURS)] for number, row in enumerate(chosen.tolist())}
    found = nearest(vectors, vectors.unit(chosen), k, among, [[row] for row in chosen.tolist()]) if k else []
    for row, (neighbours, _) in zip(chosen.tolist(), found, strict=False):
        colours |= {other: colours[row] for other in neighbours.tolist() if other not in colours}
    rows = np.array(list(colours))
    words = [vectors.words[row] for row in rows]
    points = _keep_distances(vectors.unit(rows))
    with drawing(_size(len(rows)), words, output) as figure:
        _scatter(figure.add_subplot(), words, points, list(colours.values()), np.isin(rows, chosen), points)
    _write_coordinates(coordinates, words, points)
    return figure


def plot_pairs(vectors: Vectors, pairs: list[np.ndarray], output: File, coordinates: File) -> Figure:
    """A linear projection, so that equal offsets stay equal. The mean offset points to the right."""
    rows, ends = np.unique(pairs, return_inverse=True)
    _check_size(len(rows))
    words = [vectors.words[row] for row in rows]
    centred = vectors.unit(rows)
    tails, heads = ends.reshape(-1, 2).T
    centred -= centred.mean(axis=0)
    across = unit((centred[heads] - centred[tails]).mean(axis=0, keepdims=True))
    along = product(centred, across.T)
    points = np.hstack([along, _principal_components(centred - along * across)[:, :1]])
    with drawing(_size(len(rows)), words, output) as figure:
        axes = figure.add_subplot()
        arrow = {"arrowstyle": "-|>", "color": GREY, "linewidth": 0.8, "shrinkA": 4, "shrinkB": 4}
        for tail, head in zip(points[tails], points[heads], strict=True):
            axes.annotate("", head, tail, arrowprops=arrow)
        shafts = np.linspace(points[tails], points[heads], 80).reshape(-1, 2)
        colours = [COLOURS[1] if number in heads else COLOURS[0] for number in range(len(rows))]
        _scatter(axes, words, points, colours, np.zeros(len(rows), bool), shafts)
    _write_coordinates(coordinates, words, points)
    return figure


def _check_size(n_words: int) -> None:
    if n_words > MAX_WORDS:
        advice = "For more, use export --format projector."
        raise SettingsError(f"A picture holds {MAX_WORDS} words at most. {advice}")


def _size(n_words: int) -> tuple[float, float]:
    scale = max(1, np.sqrt(n_words / 60))
    return 6.8 * scale, 4.8 * scale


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


def _write_coordinates(path: File, words: list[str], points: np.ndarray) -> None:
    if path is not None:
        write_table(Path(path), ("word", "x", "y"), zip(words, *points.round(6).T.tolist(), strict=True))
