"""Writing rows: aligned on a terminal, tab-separated in a pipe, or as a file of the format that it names."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import batched, chain
from pathlib import Path
from typing import Any, Self, cast

from w2v_hs.errors import SettingsError, check_extra, printable
from w2v_hs.storage.inputs import is_compressed, plain_name
from w2v_hs.storage.outputs import create
lazy from w2v_hs.storage.tables.parquet import ParquetRows

_Row = Sequence[Any]

_BATCH_ROWS = 2000
_EXACT = "{:.9g}"  # nine digits hold any float32
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)'*[-=+@\t\r]")  # a number is none
_TABLES = {".csv": ".csv", ".tsv": ".tsv", ".jsonl": ".jsonl", ".ndjson": ".jsonl", ".parquet": ".parquet"}
_OTHER_FORMATS = ".json .ndjson .parquet .xlsx .xls .ods .feather .arrow .npy .pkl .html .xml .db .sqlite"


def table_suffix(path: Path) -> str | None:
    return _TABLES.get(plain_name(path).suffix.lower())


def check_name(path: Path, advice: str, allowed: Collection[str | None] = ()) -> None:
    """Refuse a name that promises another format than the file would hold."""
    suffix = plain_name(path).suffix.lower()
    if suffix in [*_OTHER_FORMATS.split(), ".csv", ".jsonl"] and suffix not in allowed:
        raise SettingsError(f"Cannot write this as {suffix}, as the name {path} says. {advice}")


def check_table_name(path: Path, as_json: bool = False) -> None:
    if as_json and table_suffix(path) not in (None, ".jsonl"):
        raise SettingsError(f"--json contradicts the name {path}. Use a name that ends in .jsonl.")
    check_name(path, "Use .csv, .tsv, .jsonl or .parquet.", [*_TABLES, ".json" * as_json])
    if table_suffix(path) == ".parquet":
        check_extra("tables", "pyarrow", "Writing Parquet")
        if is_compressed(path):
            raise SettingsError(f"Parquet is compressed already. Use {plain_name(path)}.")


@contextmanager
def table_writer(
    path: Path, fields: Sequence[str], as_json: bool = False, quoting: bool = False
) -> Iterator[Callable[[Iterable[_Row]], None]]:
    """A function that writes rows. A pipe's reader gets them at once, and a file appears at the end.

    A tab-separated word that starts with a quote is itself quoted in a .tsv file, or with `quoting`.
    """
    suffix = table_suffix(path)
    dialect = suffix or (".tsv" if quoting else None)
    check_table_name(path, as_json)
    with create(path) as file:
        if suffix == ".parquet":
            with closing(ParquetRows(file, fields)) as table:
                yield table.write
            return
        if suffix == ".csv":  # without the byte order mark, Excel would garble every letter beyond ASCII
            file.write(f"\ufeff{','.join(fields)}\n".encode())
        encode = json.JSONEncoder(ensure_ascii=file.isatty()).encode

        def write(rows: Iterable[_Row]) -> None:
            header, groups = [fields], rows.groups if isinstance(rows, Grouped) else [rows]
            for batch in chain.from_iterable(batched(own, _BATCH_ROWS, strict=False) for own in groups):
                if as_json or suffix == ".jsonl":
                    lines: Iterable[str] = (encode(dict(zip(fields, row, strict=True))) for row in batch)
                elif file.isatty():
                    lines, header = _aligned(header, batch), []
                else:
                    columns = (_exact_column(column, dialect) for column in zip(*batch, strict=True))
                    lines = map(("," if suffix == ".csv" else "\t").join, zip(*columns, strict=True))
                file.write("\n".join([*lines, ""]).encode(errors="backslashreplace"))
                file.flush()

        yield write


class Grouped(chain[Any]):
    """An iterator of rows that come in groups. A table shows each group without waiting for the next."""

    groups: Iterable[Iterable[Any]]

    @classmethod
    def of(cls, groups: Iterable[Iterable[Any]]) -> Self:
        rows = cast(Self, cls.from_iterable(groups))
        rows.groups = groups
        return rows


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


def _csv_cell(value: Any) -> str:
    """A spreadsheet runs a cell that starts like a formula, even if quoted, unless an apostrophe leads."""
    text = _text(value, "")
    if not isinstance(value, str | list):
        return text
    return _quoted(f"'{text}" if _FORMULA.match(text) else text)


def _exact_column(values: Sequence[Any], dialect: str | None) -> Iterable[str]:
    """Columns of one type skip the checks on each cell. Without a dialect, nothing is quoted."""
    kinds = set(map(type, values))
    if kinds == {float}:
        return map(_EXACT.format, values)
    if kinds == {int}:
        return map(str, values)
    if dialect == ".csv":
        return map(_csv_cell, values)
    if kinds == {str} and not re.search('[\t\r\n"]', "".join(values)):
        return values
    cells = (_text(value, "null").replace("\t", "\\t").replace("\n", "\\n") for value in values)
    return (_quoted(cell) if dialect and re.search('^"|\r', cell) else cell for cell in cells)


def _text(value: Any, missing: str, number_format: str = _EXACT) -> str:
    if isinstance(value, list):
        return " ".join(value)
    if isinstance(value, float):
        return number_format.format(value)
    return missing if value is None else str(value)


def _aligned(header: list[Sequence[str]], rows: Sequence[_Row]) -> Iterable[str]:
    """Numbers go on the right of their column, and text on the left."""
    columns = []
    for values in zip(*header, *rows, strict=True):
        is_numeric = all(isinstance(value, int | float | None) for value in values[len(header) :])
        cells = list(map(_for_reading, values))
        width, pad = max(map(_width, cells)), str.rjust if is_numeric else str.ljust
        columns.append([pad(cell, len(cell) + width - _width(cell)) for cell in cells])
    return ("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _for_reading(value: Any) -> str:
    tiny = isinstance(value, float) and 0 < abs(value) < 0.001
    return printable(_text(value, "-", "{:.2e}" if tiny else "{:.4f}"))


def _width(text: str) -> int:
    """In terminal cells: two for a Chinese character, none for a combining mark."""
    visible = (character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in visible)
