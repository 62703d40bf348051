"""Writing rows: aligned on a terminal, tab-separated in a pipe, or as a CSV, TSV or JSON Lines file."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from w2v_hs.errors import SettingsError, printable
from w2v_hs.storage.inputs import plain_name
from w2v_hs.storage.outputs import create

_Row = Sequence[Any]

_BATCH_ROWS = 2000
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)'*[-=+@\t\r]")  # a number is none
_OTHER_FORMATS = (
    ".json .ndjson .parquet .xlsx .xls .ods .feather .arrow .npy .pkl .html .xml .db .sqlite .zst"
)


def table_suffix(path: Path) -> str | None:
    suffix = plain_name(path).suffix.lower()
    return {".csv": ".csv", ".tsv": ".tsv", ".jsonl": ".jsonl", ".ndjson": ".jsonl"}.get(suffix)


def check_name(path: Path, advice: str, allowed: Collection[str | None] = ()) -> None:
    """Refuse a name that promises another format than the file would hold."""
    suffix = plain_name(path).suffix.lower()
    if suffix in [*_OTHER_FORMATS.split(), ".csv", ".jsonl"] and suffix not in allowed:
        raise SettingsError(f"Cannot write this as {suffix}, as the name {path} says. {advice}")


def check_table_name(path: Path, as_json: bool = False) -> None:
    if as_json and table_suffix(path) in (".csv", ".tsv"):
        raise SettingsError(f"--json contradicts the name {path}. Use a name that ends in .jsonl.")
    check_name(path, "Use .csv, .tsv or .jsonl.", [".csv", ".jsonl", ".ndjson", ".json" * as_json])


@contextmanager
def table_writer(
    path: Path, fields: Sequence[str], as_json: bool = False, quoting: bool = False
) -> Iterator[Callable[[Iterable[_Row]], None]]:
    """A function that writes rows. A pipe's reader gets them at once, and a file appears at the end.

    A tab-separated word that starts with a quote is itself quoted in a .tsv file, or with `quoting`.
    """
    suffix = table_suffix(path)
    check_table_name(path, as_json)
    with create(path) as file:
        if suffix == ".csv":  # without the byte order mark, Excel would garble every letter beyond ASCII
            file.write(f"\ufeff{','.join(fields)}\n".encode())
        encode = json.JSONEncoder(ensure_ascii=file.isatty()).encode

        def write(rows: Iterable[_Row]) -> None:
            remaining, header = iter(rows), [fields]
            while batch := list(islice(remaining, _BATCH_ROWS)):
                if as_json or suffix == ".jsonl":
                    lines: Iterable[str] = (encode(dict(zip(fields, row, strict=True))) for row in batch)
                elif file.isatty():
                    lines, header = _aligned(header, batch), []
                else:
                    columns = (
                        _exact_column(column, suffix or ".tsv" * quoting)
                        for column in zip(*batch, strict=True)
                    )
                    lines = map(("," if suffix == ".csv" else "\t").join, zip(*columns, strict=True))
                file.write("\n".join([*lines, ""]).encode(errors="backslashreplace"))
                file.flush()

        yield write


def write_table(
    path: Path, fields: Sequence[str], rows: Iterable[_Row], as_json: bool = False, quoting: bool = False
) -> None:
    with table_writer(path, fields, as_json, quoting) as write:
        write(rows)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def from_csv_cell(cell: str) -> str:
    """Undo the mark that keeps a spreadsheet from running a cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _csv_cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, even if quoted, unless an apostrophe leads."""
    return _quoted(f"'{text}" if _FORMULA.match(text) else text)


def _exact_column(values: Sequence[Any], suffix: str) -> Iterable[str]:
    """Nine digits hold a float32 exactly. Columns of one type skip the checks on each cell."""
    kinds = set(map(type, values))
    if kinds == {float}:
        return map("{:.9g}".format, values)
    if kinds == {int} or (
        kinds == {str} and suffix != ".csv" and not re.search('[\t\r\n"]', "".join(values))
    ):
        return map(str, values)
    if suffix == ".csv":
        return (
            _csv_cell(_text(v, "", "")) if isinstance(v, str | list) else _text(v, "", "{:.9g}")
            for v in values
        )
    cells = (_text(value, "null", "{:.9g}").replace("\t", "\\t").replace("\n", "\\n") for value in values)
    return (_quoted(cell) if suffix and re.search('^"|\r', cell) else cell for cell in cells)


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
