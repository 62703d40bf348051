"""The loss of each epoch."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from w2v_hs.errors import DataError
from w2v_hs.model.trained import Event
from w2v_hs.plots.canvas import COLOURS, GREY, drawing
from w2v_hs.settings import StrPath


def plot_loss(history: list[Event], output: StrPath | None) -> Figure:
    """Epochs count on through updates, each of which is marked and breaks the lines."""
    runs: list[list[tuple[int, Event]]] = [[]]
    for event in history:
        if event["phase"] == "update":
            runs.append([])
        elif event["phase"] == "epoch":
            runs[-1].append((sum(map(len, runs)) + 1, event))
    if not any(runs):
        raise DataError("The model has not finished an epoch, so there is no loss to draw.")
    with drawing((5.2, 3.3), [], output) as (figure, axes):
        legend = {}
        for number, run in enumerate(filter(None, runs)):
            if number:
                legend["update"] = axes.axvline(run[0][0] - 0.5, color=GREY, linewidth=0.6, linestyle=":")
            for name, key, colour, style in (
                ("training", "loss", COLOURS[0], "o-"),
                ("validation", "validation_loss", COLOURS[1], "s--"),
            ):
                if points := [(epoch, event[key]) for epoch, event in run if event.get(key) is not None]:
                    (legend[name],) = axes.plot(
                        *zip(*points, strict=True), style, color=colour, markersize=3.5
                    )
        axes.set(xlabel="Epoch", ylabel="Loss (nats per prediction)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(axis="y", color="#e8e8e8")
        axes.legend(legend.values(), legend.keys())
    return figure
