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
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
            text = page.read_text(encoding="utf-8")
            page.write_text(
                block.sub(lambda match: "\n".join([match[1], *lines, "", match[2]]), text), encoding="utf-8"
            )
        if name == "whole-run":
            in_child(draw_chart, table[1:])


def draw_chart(rows):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    tools, colours = [row[0] for row in rows], ["#0072b2", *["#b0b0b0"] * (len(rows) - 1)]
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "w2v-hs", "font.size": 10}):
        figure = Figure((8, 1.9), layout="constrained")
        titles = "Time to train (shorter is better)", "Google analogies (longer is better)"
        for axes, title, column in zip(figure.subplots(1, 2, sharey=True), titles, (1, 4), strict=True):
            labels = [row[column] for row in rows]
            bars = axes.barh(tools, [float(label.rstrip(" s%")) for label in labels], 0.65, color=colours)
            axes.bar_label(bars, labels, padding=3)
            axes.set(xticks=[], xmargin=0.2, frame_on=False, ylim=(len(rows) - 0.5, -0.5))
            axes.set_title(title, loc="left", size=10)
            axes.tick_params(left=False)
        figure.savefig(ROOT / "docs" / "benchmark.svg", metadata={"Date": None})
