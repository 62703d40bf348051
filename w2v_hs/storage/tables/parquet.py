"""Parquet."""

from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet

from w2v_hs.errors import DataError
from w2v_hs.storage.decoding import Encoding
from w2v_hs.storage.inputs import Member
from w2v_hs.storage.tables.columns import Part, find_columns

_BATCH_BYTES = 1 << 20
_BATCH_ROWS = 16_384


def read_parts(member: Member, columns: Sequence[str], encoding: Encoding) -> Iterator[Part]:
    if not member.stream.seekable():
        raise DataError(
            f"{member.name} is a Parquet file, which is read from its end. Give it as a plain file."
        )
    try:
        # With a buffer, a huge row group is not read all at once.
        file = pyarrow.parquet.ParquetFile(
            member.stream, buffer_size=_BATCH_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        header = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        names = [header[place] for place in find_columns(member.name, header, columns)]
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            rows = min(_BATCH_ROWS, _BATCH_BYTES * group.num_rows // max(1, group.total_byte_size) + 1)
            for batch in file.iter_batches(rows, [number], list(set(names)), use_threads=False):
                yield partial(_checked, member.name, [batch[name] for name in names], encoding.errors)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"{member.name} is damaged, cut short or not Parquet ({str(error)[:80]}).") from error


def _checked(file: str, columns: list[pa.Array], errors: str) -> list[pa.Array]:
    """Writers do not all check that their text is UTF-8, and some store it as plain bytes."""
    checked = []
    for column in columns:
        try:
            column = column.cast(pa.string()) if column.type in (pa.binary(), pa.large_binary()) else column
            column.validate(full=True)
        except pa.ArrowInvalid:
            if errors == "strict" or pa.types.is_nested(column.type):
                raise DataError(
                    f"{file} has a cell that is not UTF-8. Add --encoding-errors replace."
                ) from None
            cells = column.cast(pa.large_binary()).fill_null(b"").to_pylist()
            column = pa.array([cell.decode(errors=errors) for cell in cells], pa.string())
        checked.append(column)
    return checked
