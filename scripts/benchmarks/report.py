"""Printing a section's table, and putting it between its markers in the docs."""

import re
from pathlib import Path

from benchmarks.harness import in_child

ROOT = Path(__file__).resolve().parent.parent.parent


def publish(name, rows, write):
    table, lines = [], []
    print(f"\n{name}\n")
    for row in rows:
        new = [row] if table else [row, ["---", *["---:"] * (len(row) - 1)]]
        table.append(row)
        lines += ["| " + " | ".join(cells) + " |" for cells in new]
        print(*lines[-len(new) :], sep="\n", flush=True)
    if write:
        block = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
        for page in (ROOT / "docs").glob("*.md"):
            text = page.read_text(encoding="utf-8")
            page.write_text(
                block.sub(lambda match: "\n".join([match[1], *lines, "", match[2]]), text), encoding="utf-8"
            )
        if name == "whole-run":
            in_child(draw_chart, table[1:])


def draw_chart(rows):
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import ScalarFormatter

    colours = {"w2v-hs": "#0072b2", "gensim": "#d55e00", "C tool": "#666666", "fastText": "#009e73"}
    points = [
        (tool, label.strip("`"), float(time.rstrip(" s")), float(score.rstrip("%")))
        for tool, label, time, _, _, score, *_ in rows
    ]
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "w2v-hs", "font.size": 9}):
        figure = Figure((8, 3.8), layout="constrained")
        axes = figure.add_subplot(
            xscale="log",
            xlabel="Seconds for the whole run",
            ylabel="Google analogies, %",
            xmargin=0.12,
            ymargin=0.12,
        )
        curve = [point[2:] for point in points if point[0] == "w2v-hs" and "subwords" not in point[1]]
        axes.plot(*zip(*curve, strict=True), color=colours["w2v-hs"], linewidth=1)
        for tool, label, *place in points:
            axes.scatter(*place, color=colours[tool], zorder=3)
            shift = (6, -10) if tool != "C tool" else (6, 4)
            axes.annotate(f"{tool}, {label}", place, shift, textcoords="offset points", color=colours[tool])
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(ROOT / "docs" / "benchmark.svg", metadata={"Date": None})
