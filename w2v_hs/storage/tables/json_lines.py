"""JSON Lines: an object on each line."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import chain, islice
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy from pyarrow.json import ParseOptions, ReadOptions, read_json

from w2v_hs.errors import DataError
from w2v_hs.storage.inputs import Member, stretches_of
from w2v_hs.storage.reader import Reader
from w2v_hs.storage.tables.table import Batch, Column, Part, Table, flattened, has_pyarrow

_SAMPLE_ROWS = 100
_SMALL_BYTES = 1 << 16  # parsed sooner than pyarrow is imported
# A number keeps its digits, unless pandas has made a float of an integer.
_DECODER = json.JSONDecoder(
    parse_float=lambda digits: digits.removesuffix(".0"), parse_constant=lambda _: None, strict=False
)


class JsonLines(Table):
    """Its header is the fields of its first rows, with a name such as metadata.topic for a nested one."""

    head = ".jsonl", b""

    def __init__(self, member: Member, reader: Reader) -> None:
        self.name, self._errors = member.name, reader.encoding_errors
        self._stretches = (stretch for stretch in stretches_of(member, reader) if not stretch[0].isspace())
        self._start = next(self._stretches, (b"", 1, []))
        self._take_sample(_SAMPLE_ROWS)

    def parts(self, chosen: Sequence[str]) -> Iterator[Part]:
        if not set(chosen) <= set(self.header):
            self._take_sample(None)
        if not self._sample:
            return
        names = [self.header[place] for place in self.places(chosen)]
        for stretch in chain([self._start], self._stretches):
            yield partial(self._batch, *stretch, names)

    def _take_sample(self, rows: int | None) -> None:
        self._sample = [record for _, record in islice(self._records(*self._start[:2]), rows)]
        self._paths = {".".join(path): path for record in self._sample for path in _paths(record)}
        self.header = list(self._paths)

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

    def _batch(self, text: bytes, line: int, written: list[bytes], names: list[str]) -> Batch:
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
            paths = map(self._paths.__getitem__, names)
            columns = [[self._checked(_at(own, path), n) for n, own in records.items()] for path in paths]
        whole = [written[n] for n in (lines - line).tolist()] if written else None
        return Batch(columns, lambda row: f"{self.name}, line {lines[row]:,}", lines, whole)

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

        def schema_of(name: str) -> pa.Schema:
            own = kind([_at(record, self._paths[name]) for record in self._sample])
            return pa.schema(reduce(lambda inner, key: pa.struct({key: inner}), self._paths[name][::-1], own))

        schema = pa.unify_schemas([*map(schema_of, names)], promote_options="permissive")
        reading = ReadOptions(use_threads=False, block_size=len(text) + 1)
        parsing = ParseOptions(schema, unexpected_field_behavior="ignore")
        table = flattened(read_json(pa.py_buffer(text), reading, parsing))
        table.validate(full=True)
        return [table[name].combine_chunks() for name in names]


def _paths(record: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for key, value in record.items():
        yield from ((key, *path) for path in _paths(value)) if isinstance(value, dict) else [(key,)]


def _at(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
