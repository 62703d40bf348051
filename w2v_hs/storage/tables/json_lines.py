"""JSON Lines: an object on each line."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy from pyarrow.json import ParseOptions, ReadOptions, read_json

from w2v_hs.errors import DataError
from w2v_hs.storage.inputs import Member, whole_lines
from w2v_hs.storage.reader import Reader, utf8_pieces
from w2v_hs.storage.tables.table import Batch, Column, Part, Table, has_pyarrow

_SAMPLE_ROWS = 100
_SMALL_BYTES = 1 << 16  # parsed sooner than pyarrow is imported
# A number keeps its digits, unless pandas has made a float of an integer.
_DECODER = json.JSONDecoder(
    parse_float=lambda digits: digits.removesuffix(".0"), parse_constant=lambda _: None, strict=False
)


class JsonLines(Table):
    """Its header is the fields of its first rows."""

    def __init__(self, member: Member, reader: Reader) -> None:
        self.name, self._errors = member.name, reader.encoding_errors
        lines = whole_lines(member.name, utf8_pieces(member.name, member.pieces(), reader))
        self._stretches = (stretch for stretch in lines if not stretch[0].isspace())
        self._start = next(self._stretches, (b"", 1))
        self._take_sample(_SAMPLE_ROWS)

    def parts(self, chosen: Sequence[str]) -> Iterator[Part]:
        if not set(chosen) <= set(self.header):
            self._take_sample(None)
        if not self._sample:
            return
        names = [self.header[place] for place in self.places(chosen)]
        for text, line in chain([self._start], self._stretches):
            yield partial(self._batch, text, line, names)

    def _take_sample(self, rows: int | None) -> None:
        self._sample = [record for _, record in islice(self._records(*self._start), rows)]
        self.header = list(dict.fromkeys(chain.from_iterable(self._sample)))

    def _records(self, text: bytes, first_line: int) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(io.BytesIO(text), first_line):
            try:
                record = None if line.isspace() else _DECODER.decode(line.decode())
            except ValueError, RecursionError:
                record = line
            if isinstance(record, dict):
                yield number, record
            elif record is not None:
                advice = " Turn one JSON array into lines with: jq -c '.[]'" * line.lstrip().startswith(b"[")
                raise DataError(f"{self.name}, line {number:,}: expected one whole JSON object.{advice}")

    def _batch(self, text: bytes, line: int, names: list[str]) -> Batch:
        columns = None
        if len(text) > _SMALL_BYTES and has_pyarrow():
            codes = np.frombuffer(text, np.uint8)
            firsts = np.append(codes[0], codes[np.flatnonzero(codes[:-1] == ord("\n")) + 1])
            lines = line + np.flatnonzero(firsts != ord("\n"))
            if np.count_nonzero(firsts == ord("{")) == len(lines):  # some releases crash on a line of null
                with suppress(ValueError):  # it refuses mixed types, and cannot say where a bad line is
                    columns = self._with_pyarrow(text, names)
        if columns is None or len(columns[0]) != len(lines):
            records = dict(self._records(text, line))
            lines = np.array(list(records), int)
            columns = [[self._checked(own.get(name), n) for n, own in records.items()] for name in names]
        return Batch(columns, lambda row: f"{self.name}, line {lines[row]:,}", lines)

    def _checked(self, cell: Any, line: int) -> Any:
        if isinstance(cell, list):
            return [self._checked(item, line) for item in cell]
        try:
            return cell.encode(errors=self._errors).decode() if isinstance(cell, str) else cell
        except UnicodeEncodeError:
            advice = "Add --encoding-errors replace."
            raise DataError(f"{self.name}, line {line:,}: half of a surrogate pair. {advice}") from None

    def _with_pyarrow(self, text: bytes, names: list[str]) -> list[Column]:
        def kind(values: list[Any]) -> pa.DataType:
            value = next((value for value in values if value not in (None, [])), "")
            if isinstance(value, list):
                return pa.list_(kind(value))
            return pa.int64() if type(value) is int else pa.string()

        schema = pa.schema({name: kind([record.get(name) for record in self._sample]) for name in names})
        reading = ReadOptions(use_threads=False, block_size=len(text) + 1)
        parsing = ParseOptions(schema, unexpected_field_behavior="ignore")
        table = read_json(pa.py_buffer(text), reading, parsing)
        table.validate(full=True)
        return [table[name].combine_chunks() for name in names]
