"""A corpus's token ids on disk, so that epochs neither read text again nor hold it in memory."""

import os
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from w2v_hs.corpus.scan import drop_blank_lines
from w2v_hs.errors import DataError
from w2v_hs.kernels.constants import LINE_END, RESERVED_IDS
from w2v_hs.storage.streams import writing

_BLOCK_IDS = 1 << 20


class Spool:
    """A temporary file of int32. It has no name, so it vanishes even if the process is killed."""

    def __init__(self, folder: Path | None, keeps_blank_lines: bool = False) -> None:
        self._keeps_blank_lines = keeps_blank_lines
        self._name = f"a temporary file in {folder or tempfile.gettempdir()} (4 bytes a token)"
        with writing(self._name):
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115 (see `close`)
        self._lock = threading.Lock()
        self._length = self.checksum = 0
        self._last = LINE_END

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self), _BLOCK_IDS):
            yield self.read_into(np.empty(min(_BLOCK_IDS, len(self) - start), np.int32), start)

    def append(self, ids: np.ndarray) -> None:
        """Blank lines are usually left out, lest they shift the positions on which random choices depend.

        Overwrites `ids`.
        """
        ids = ids if self._keeps_blank_lines else ids[: drop_blank_lines(ids, self._last)]
        self._last = int(ids[-1]) if len(ids) else self._last
        rest = ids.view(np.uint8).data
        with writing(self._name):
            while rest:
                rest = rest[self._file.write(rest) :]
        self._length += len(ids)
        ids -= RESERVED_IDS  # checkpoints store a checksum in which the first token is 0
        self.checksum = zlib.crc32(ids.data, self.checksum)

    def read_into(self, ids: np.ndarray, start: int) -> np.ndarray:
        """Any thread may call this, once everything has been appended."""
        if sys.platform == "win32":
            with self._lock:
                self._file.seek(4 * start)
                size = self._file.readinto(ids.data)
        else:
            size = os.preadv(self._file.fileno(), [ids.data], 4 * start)
        if size != ids.nbytes:
            raise DataError(f"Cannot read back {self._name}.")
        return ids

    def mapped(self) -> np.ndarray:
        """All the ids, for reading in any order. The system keeps as many in memory as it has room for."""
        return np.asarray(np.memmap(self._file, np.int32, "r", shape=len(self)))

    def close(self) -> None:
        self._file.close()
