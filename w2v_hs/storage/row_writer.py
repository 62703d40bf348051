"""Writing a vector for each line of a text, as the blocks of rows arrive."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from w2v_hs.errors import SettingsError
from w2v_hs.storage.inputs import plain_name
from w2v_hs.storage.outputs import create
from w2v_hs.storage.streams import is_stream
from w2v_hs.storage.vector_writer import text_blocks

_SEPARATORS = {".txt": " ", ".tsv": "\t", ".csv": ","}


def write_rows(path: Path, blocks: Iterable[np.ndarray], dim: int) -> None:
    """The name picks the format. A pipe gets numbers with spaces between them, as from fastText."""
    suffix = ".txt" if is_stream(path) else plain_name(path).suffix.lower()
    if suffix == ".npy" and plain_name(path) == path:
        return _write_npy(path, blocks, dim)
    if suffix not in (*_SEPARATORS, ".jsonl"):
        raise SettingsError(
            f"Cannot tell a format from the name {path}. Use .npy, .txt, .tsv, .csv or .jsonl."
        )
    with create(path) as file:
        if suffix == ".csv":
            file.write(f"{','.join(f'd{n + 1}' for n in range(dim))}\n".encode())
        for block in blocks:
            if suffix == ".jsonl":
                file.write("".join(f"{json.dumps({'vector': row})}\n" for row in block.tolist()).encode())
            else:
                file.writelines(text_blocks([], block, _SEPARATORS[suffix]))


def _write_npy(path: Path, blocks: Iterable[np.ndarray], dim: int) -> None:
    """NumPy pads a header so that the number of rows can grow without moving the data."""
    header, n_rows = {"descr": "<f4", "fortran_order": False}, 0
    with create(path) as file:
        np.lib.format.write_array_header_1_0(file, header | {"shape": (0, dim)})
        for block in blocks:
            file.write(block.data)
            n_rows += len(block)
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (n_rows, dim)})
