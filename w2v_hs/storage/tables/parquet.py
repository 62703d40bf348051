"""Parquet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import pyarrow as pa
import pyarrow.parquet

from w2v_hs.errors import DataError
from w2v_hs.settings import STRICT
from w2v_hs.storage.inputs import Member
from w2v_hs.storage.reader import Reader
from w2v_hs.storage.tables.table import Batch, Part, Table

_BATCH_BYTES = 1 << 20
_BATCH_ROWS = 16_384


class Parquet(Table):
    def __init__(self, member: Member, reader: Reader) -> None:
        self.name, self._errors = member.name, reader.encoding_errors
        if not member.stream.seekable():
            raise DataError(f"{self.name} is a Parquet file, which is read from its end. Give a plain file.")
        with self._parsing():  # with a buffer, a huge row group is not read all at once
            self._file = pyarrow.parquet.ParquetFile(
                member.stream, buffer_size=_BATCH_BYTES, pre_buffer=False, page_checksum_verification=True
            )
            self.header = [name for name in self._file.schema_arrow.names if not name.startswith("__index_")]

    def parts(self, chosen: Sequence[str]) -> Iterator[Part]:
        names, first = [self.header[place] for place in self.places(chosen)], 0
        with self._parsing():
            for number in range(self._file.num_row_groups):
                group = self._file.metadata.row_group(number)
                size = min(_BATCH_ROWS, _BATCH_BYTES * group.num_rows // max(1, group.total_byte_size) + 1)
                for rows in self._file.iter_batches(size, [number], list(set(names)), use_threads=False):
                    yield partial(self._batch, rows, names, first)
                    first += len(rows)

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            cause = str(error)[:80]
            raise DataError(f"{self.name} is damaged, cut short or not Parquet ({cause}).") from error

    def _batch(self, rows: pa.RecordBatch, names: list[str], first: int) -> Batch:
        return Batch.numbered([self._checked(rows[name]) for name in names], self.name, first)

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
