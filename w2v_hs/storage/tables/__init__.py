"""The one reader of tables: delimited text, JSON Lines, Parquet and data frames.

The standard library can parse all but Parquet. pyarrow, the `tables` extra, is several times faster, and gets
every stretch of rows that it would read in just the same way. It is given only bytes and open files, never a
name, so it cannot reach the network.
"""

import json
import re
from contextlib import suppress
from pathlib import Path

from w2v_hs.errors import check_extra
from w2v_hs.storage.inputs import Member, plain_name
from w2v_hs.storage.reader import Reader
from w2v_hs.storage.tables.delimited import Delimited
from w2v_hs.storage.tables.json_lines import JsonLines
from w2v_hs.storage.tables.table import Table
lazy from w2v_hs.storage.tables.parquet import Parquet

_SUFFIXES = {".csv": "csv", ".jsonl": "json", ".ndjson": "json", ".json": "json", ".parquet": "parquet"}


def table_format(member: Member, reader: Reader) -> str | None:
    """None for plain text. Whatever its name, a file is a table if it must be or if columns were chosen."""
    suffix = plain_name(Path(member.name)).suffix.lower()
    if member.start.startswith(b"PAR1\x15"):
        return "parquet"
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    first_line = member.start.lstrip(b"\xef\xbb\xbf \r\n").partition(b"\n")[0]
    if re.match(rb'\{\s*"[^"]+"\s*:', first_line):
        with suppress(ValueError):
            if reader.columns or len(first_line) > 4000 or json.loads(first_line):
                return "json"
    has_fields = suffix == ".tsv" and b"\t" in member.start and b"__label__" not in first_line
    return "csv" if reader.columns or reader.separator or (reader.by_row and has_fields) else None


def open_table(member: Member, reader: Reader) -> Table:
    """A file that is known to be a table."""
    format = table_format(member, reader)
    if format == "json":
        return JsonLines(member, reader)
    if format != "parquet" or not member.start:
        return Delimited(member, reader)
    check_extra("tables", "pyarrow", f"Reading the Parquet file {member.name}")
    return Parquet(member, reader)
