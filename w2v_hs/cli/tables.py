"""Standard output: aligned tables on a terminal, tab-separated rows in a pipe, or JSON Lines."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from w2v_hs.quoting import printable
from w2v_hs.storage.streams import STANDARD_STREAM, writing

_BATCH_ROWS = 2000


def print_rows(fields: Sequence[str], rows: Iterable[Sequence[Any]], as_json: bool) -> None:
    remaining, header = iter(rows), [fields]
    while batch := list(islice(remaining, _BATCH_ROWS)):
        if as_json:
            encode = json.JSONEncoder(ensure_ascii=sys.stdout.isatty()).encode
            lines: Iterable[str] = (encode(dict(zip(fields, row, strict=True))) for row in batch)
        elif sys.stdout.isatty():
            lines, header = _aligned(header, batch), []
        else:
            lines = map("\t".join, zip(*map(_exact_column, zip(*batch, strict=True)), strict=True))
        with writing(STANDARD_STREAM):
            print("\n".join(lines), flush=True)


def _exact_column(values: Sequence[Any]) -> Iterable[str]:
    """Nine digits hold a float32 exactly. Columns of one type skip the checks on each cell."""
    kinds = set(map(type, values))
    if kinds == {float}:
        return map("{:.9g}".format, values)
    if kinds == {int} or (kinds == {str} and "\t" not in "".join(values)):
        return map(str, values)
    return (_text(value, "null", "{:.9g}").replace("\t", "\\t") for value in values)


def _text(value: Any, missing: str, number_format: str) -> str:
    if isinstance(value, list):
        return " ".join(value)
    return (
        missing if value is None else number_format.format(value) if isinstance(value, float) else str(value)
    )


def _aligned(header: list[Sequence[str]], rows: list[Sequence[Any]]) -> Iterable[str]:
    """Numbers go on the right of their column, and text on the left."""
    numeric = [
        all(isinstance(value, int | float | None) for value in column) for column in zip(*rows, strict=True)
    ]
    cells = [[_for_reading(value) for value in row] for row in [*header, *rows]]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = (
            gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, numeric, strict=True)
        )
        yield "  ".join(padded).rstrip()


def _for_reading(value: Any) -> str:
    tiny = isinstance(value, float) and 0 < abs(value) < 0.001
    return printable(_text(value, "-", "{:.2e}" if tiny else "{:.4f}"))


def _width(text: str) -> int:
    """In terminal cells: two for a Chinese character, none for a combining mark."""
    visible = (character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in visible)
