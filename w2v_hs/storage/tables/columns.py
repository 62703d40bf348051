"""Telling a table from text, and finding the columns that the user chose. This needs no pyarrow."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from w2v_hs.errors import DataError, Error, SettingsError
from w2v_hs.settings import Columns
from w2v_hs.storage.decoding import Encoding
from w2v_hs.storage.inputs import Member, plain_name

if TYPE_CHECKING:
    import pyarrow as pa

Part = Callable[[], list["pa.Array"]]
"""Some rows of a table. Calling it parses them into the chosen columns, and any thread may do so."""

_SUFFIXES = {".csv": "csv", ".jsonl": "json", ".ndjson": "json", ".json": "json", ".parquet": "parquet"}


def column_names(given: Columns) -> tuple[str, ...]:
    """Positions become their digits."""
    names = () if given is None else (given,) if isinstance(given, str | int) else given
    if any(str(name).isdecimal() and not int(name) for name in names):
        raise SettingsError("Columns are counted from 1.")
    return tuple(map(str, names))


def table_format(member: Member, has_columns: bool) -> str | None:
    """None for plain text. Whatever its name, a file is a table if it must be or if columns were chosen."""
    if member.start.startswith(b"PAR1\x15"):
        return "parquet"
    if format := _SUFFIXES.get(plain_name(Path(member.name)).suffix.lower()):
        return format
    first_line = member.start.lstrip(b"\xef\xbb\xbf \r\n").partition(b"\n")[0]
    if re.match(rb'\{\s*"[^"]+"\s*:', first_line):
        with suppress(ValueError):
            if has_columns or len(first_line) > 4000 or json.loads(first_line):
                return "json"
    return "csv" if has_columns else None


def read_parts(member: Member, format: str, columns: Sequence[str], encoding: Encoding) -> Iterator[Part]:
    """With no columns, the table must have only one."""
    if find_spec("pyarrow") is None:
        raise Error(
            f"{member.name} is a table, and reading one with --column needs pyarrow. "
            "Install the extra w2v-hs[tables], or run: pip install pyarrow"
        )
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # the default one keeps what it has freed
    from w2v_hs.storage.tables import delimited, json_lines, parquet

    reader = {"csv": delimited, "json": json_lines, "parquet": parquet}[format]
    return reader.read_parts(member, columns, encoding) if member.start else iter(())


def find_columns(file: str, header: Sequence[str], chosen: Sequence[str]) -> list[int]:
    """The places of the chosen columns, from 0. A number that names no column is a position."""
    listed = ", ".join(repr(name[:30]) for name in header[:30]) + ", ..." * (len(header) > 30)
    if not chosen and len(header) != 1:
        raise DataError(f"{file} is a table with the columns {listed}. Name the one to read with --column.")
    places = []
    for name in chosen:
        name = next((own for own in header if name not in header and own.lower() == name.lower()), name)
        if header.count(name) > 1:
            raise DataError(f"{file} has {header.count(name)} columns called {name!r}. Rename all but one.")
        if name not in header and not (name.isdecimal() and int(name) <= len(header)):
            raise DataError(f"{file} has no column {name!r}. Its columns are {listed}.")
        places.append(header.index(name) if name in header else int(name) - 1)
    return places or [0]
