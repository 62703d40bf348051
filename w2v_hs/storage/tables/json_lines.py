"""JSON Lines: an object on each line."""

import io
import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from w2v_hs.errors import DataError
from w2v_hs.storage.decoding import Encoding, utf8_pieces
from w2v_hs.storage.inputs import Member, whole_lines
from w2v_hs.storage.tables.columns import Part, find_columns

_SAMPLE_ROWS = 100


def read_parts(member: Member, columns: Sequence[str], encoding: Encoding) -> Iterator[Part]:
    fields: dict[str, pa.DataType] = {}
    for lines, line in whole_lines(member.name, utf8_pieces(member.name, member.pieces(), encoding)):
        if not lines.isspace():
            fields = fields or _find_fields(member.name, lines, line, columns)
            yield partial(_parse, member.name, lines, line, fields, encoding.errors)


def _find_fields(file: str, lines: bytes, line: int, columns: Sequence[str]) -> dict[str, pa.DataType]:
    """The chosen columns with their types, judging by the first rows."""
    records = list(islice(_records(file, lines, line), _SAMPLE_ROWS))
    if not set(columns) <= set(chain.from_iterable(records)):
        records = list(_records(file, lines, line))
    header = list(dict.fromkeys(chain.from_iterable(records)))
    fields = {}
    for name in (header[place] for place in find_columns(file, header, columns)):
        value = next((record[name] for record in records if record.get(name) not in (None, [])), "")
        item = value[0] if isinstance(value, list) else value
        kind = pa.int64() if type(item) is int else pa.string()
        fields[name] = pa.list_(kind) if isinstance(value, list) else kind
    return fields


def _records(file: str, lines: bytes, first_line: int) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(io.BytesIO(lines), first_line):
        try:
            record = (
                None
                if line.isspace()
                else json.loads(line, parse_float=str, parse_constant=lambda _: None, strict=False)
            )
        except (ValueError, RecursionError):
            record = line
        if isinstance(record, dict):
            yield record
        elif record is not None:
            advice = " Turn one JSON array into lines with: jq -c '.[]'" * line.lstrip().startswith(b"[")
            raise DataError(f"{file}, line {number:,}: expected one whole JSON object on each line.{advice}")


def _parse(file: str, lines: bytes, line: int, fields: dict[str, pa.DataType], errors: str) -> list[pa.Array]:
    try:
        table = pyarrow.json.read_json(
            pa.py_buffer(lines),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
            pyarrow.json.ParseOptions(pa.schema(fields), unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)
        return [table[name].combine_chunks() for name in fields]
    except pa.ArrowInvalid:  # it refuses a column of mixed types, and cannot say where a bad line is
        records = list(_records(file, lines, line))
        where = f"{file}, from line {line:,} on"
        return [
            _column([record.get(name) for record in records], f"{where}, {name!r}", errors) for name in fields
        ]


def _column(cells: list[Any], where: str, errors: str) -> pa.Array:
    def text(value: Any) -> bytes | None:
        if isinstance(value, dict | list):
            raise DataError(f"{where}: expected text or a list of tokens; found {json.dumps(value)[:60]}.")
        try:
            return None if value is None else str(value).encode(errors=errors)
        except UnicodeEncodeError:
            raise DataError(f"{where}: half of a surrogate pair. Add --encoding-errors replace.") from None

    if any(isinstance(cell, list) for cell in cells):
        lists = (
            cell if isinstance(cell, list) else [] if cell is None else str(cell).split() for cell in cells
        )
        return pa.array([list(map(text, tokens)) for tokens in lists], pa.list_(pa.string()))
    return pa.array(map(text, cells), pa.string())
