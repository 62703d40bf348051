"""Parquet."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import batched
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet

from w2v_hs.errors import DataError
from w2v_hs.settings import STRICT
from w2v_hs.storage.inputs import Member
from w2v_hs.storage.reader import Reader
from w2v_hs.storage.tables.table import Batch, Part, Table, flattened

_BATCH_BYTES = 1 << 20
_BATCH_ROWS = 16_384
# The types of the fields that may have no value in the first rows. Any other is text.
_NUMBERS = dict.fromkeys(["probability", "log_probability", "value"], pa.float64()) | {"rank": pa.int64()}


class Parquet(Table):
    def __init__(self, member: Member, reader: Reader) -> None:
        self.name, self._errors, self._keeps_rows = member.name, reader.encoding_errors, reader.keeps_rows
        if not member.stream.seekable():
            raise DataError(f"{self.name} is a Parquet file, which is read from its end. Give a plain file.")
        with self._parsing():  # with a buffer, a huge row group is not read all at once
            self._file = pyarrow.parquet.ParquetFile(
                member.stream, buffer_size=_BATCH_BYTES, pre_buffer=False, page_checksum_verification=True
            )
            self.head = ".parquet", self._file.schema_arrow
            names = flattened(self._file.schema_arrow.empty_table()).column_names
        self.header = [name for name in names if not name.startswith("__index_")]

    def parts(self, chosen: Sequence[str]) -> Iterator[Part]:
        names, first = [self.header[place] for place in self.places(chosen)], 0
        with self._parsing():
            for number in range(self._file.num_row_groups):
                group = self._file.metadata.row_group(number)
                size = min(_BATCH_ROWS, _BATCH_BYTES * group.num_rows // max(1, group.total_byte_size) + 1)
                needed = None if self._keeps_rows else list(set(names))
                for rows in self._file.iter_batches(size, [number], needed, use_threads=False):
                    yield partial(self._batch, rows, names, first)
                    first += len(rows)

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise DataError(f"{self.name} is damaged, cut short or not Parquet ({error!s:.80}).") from error

    def _batch(self, rows: pa.RecordBatch, names: list[str], first: int) -> Batch:
        flat = flattened(whole := pa.Table.from_batches([rows]))
        columns = [self._checked(flat[name].combine_chunks()) for name in names]
        return Batch.numbered(columns, self.name, first)._replace(whole=whole if self._keeps_rows else None)

    def _checked(self, column: pa.Array) -> pa.Array:
        """Writers do not all check that their text is UTF-8, and some store it as plain bytes."""
        try:
            column = column.cast(pa.string()) if column.type in (pa.binary(), pa.large_binary()) else column
            column.validate(full=True)
        except pa.ArrowInvalid:
            if self._errors == STRICT or pa.types.is_nested(column.type):
                advice = "Add --encoding-errors replace."
                raise DataError(f"{self.name} has a cell that is not UTF-8. {advice}") from None
            cells = column.cast(pa.large_binary()).fill_null(b"").to_pylist()
            return pa.array([cell.decode(errors=self._errors) for cell in cells], pa.string())
        return column


class ParquetRows:
    """Writes rows. The first group of them sets the types, and a column of mixed types becomes text."""

    def __init__(self, file: IO[bytes], fields: Sequence[str]) -> None:
        self._file, self._fields = file, fields
        self._writer: Any = None

    def write(self, rows: Iterable[Sequence[Any]]) -> None:
        for group in batched(rows, _BATCH_ROWS):
            self._write(list(zip(*group, strict=True)))

    def close(self) -> None:
        if self._writer is None:
            self._write([()] * len(self._fields))
        self._writer.close()

    def _write(self, columns: list[Sequence[Any]]) -> None:
        table = pa.table(dict(zip(self._fields, map(self._array, self._fields, columns), strict=True)))
        self._writer = self._writer or pyarrow.parquet.ParquetWriter(self._file, table.schema)
        try:
            self._writer.write_table(table.cast(self._writer.schema))
        except pa.ArrowInvalid as error:
            raise DataError(f"A column changes its type, which Parquet cannot hold: {error}.") from None

    def _array(self, field: str, values: Sequence[Any]) -> pa.Array:
        with suppress(pa.ArrowException, OverflowError):
            array = pa.array(values)
            return array.cast(_NUMBERS.get(field, pa.string())) if array.type == pa.null() else array
        return pa.array([None if value is None else str(value) for value in values], pa.string())
