"""Writing out some of a source's own lines or rows."""

from collections.abc import Iterable
from contextlib import nullcontext
from itertools import compress
from pathlib import Path

import numpy as np
lazy from pyarrow.parquet import ParquetWriter

from w2v_hs.errors import DataError, SettingsError
from w2v_hs.storage.outputs import check_writable, create
from w2v_hs.storage.table_writer import check_name
from w2v_hs.storage.tables.table import Table
from w2v_hs.text.blocks import Source


def write_kept(path: Path, source: Source, masks: Iterable[np.ndarray]) -> int:
    """The `masks` choose among some lines at a time, as they are read. Returns how many were kept."""
    check_writable(path, source.files)
    take, kept = source.carry(), 0
    source.preview()
    suffix, head = source.heads[0] if source.heads else Table.head
    if suffix == ".parquet" and path.suffix.lower() != suffix:
        raise SettingsError("The rows of a Parquet file need an output whose name ends in .parquet.")
    allowed = [".jsonl", ".ndjson", ".json"] if suffix == ".jsonl" else [suffix]
    check_name(path, f"The kept rows stay as they are, so use {suffix or '.txt'}.", allowed)
    with create(path) as file, ParquetWriter(file, head) if suffix == ".parquet" else nullcontext() as table:
        file.write(b"" if table else head)
        for mask in filter(len, masks):
            if len(source.heads) > 1:
                raise DataError(
                    f"The files of {source.name} differ in their format or columns. Filter them apart."
                )
            rows, kept = take(len(mask)), kept + int(mask.sum())
            if table:
                table.write_table(rows.filter(mask))
            else:
                file.write(b"".join(compress(rows, mask.tolist())))
                file.flush()
    return kept
