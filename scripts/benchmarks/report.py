"""Printing a section's table, and putting it between its markers in the docs."""

import re
from pathlib import Path

from benchmarks.harness import in_child

ROOT = Path(__file__).resolve().parent.parent.parent
ABRIDGED = ("shapes", "commands", "lookups", "trees")
"""The sections of which the docs show only some rows."""
CLEAR_LEAD = 2.0


def publish(name, rows, write):
    table = []
    print(f"\n{name}\n")
    for row in rows:
        print(line_of(row) if table else markdown([row]), flush=True)
        table.append(row)
    if write:
        for page in (ROOT / "docs").glob("*.md"):
            page.write_text(with_table(page.read_text(encoding="utf-8"), name, table), encoding="utf-8")
        if name == "whole-run":
            in_child(draw_chart, table[1:])


def with_table(text, name, table):
    """An abridged table keeps the rows that the page has, and gains any in which we have no clear lead."""

    def replaced(match):
        header, *rows = table
        if name in ABRIDGED:
            rows = [row for row in rows if f"\n| {row[0]} |" in match[0] or is_close(row)]
        return f"{match[1]}\n{markdown([header, *rows])}\n\n{match[2]}"

    return re.sub(f"(<!-- {name} -->\n).*?(<!-- end -->)", replaced, text, flags=re.DOTALL)


def is_close(row):
    return any(float(cell[:-1]) < CLEAR_LEAD for cell in row if re.fullmatch(r"\d+\.\dx", cell))


def markdown(table):
    header, *rows = table
    return "\n".join(map(line_of, [header, ["---", *["---:"] * (len(header) - 1)], *rows]))


def line_of(cells):
    return "| " + " | ".join(cells) + " |"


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
