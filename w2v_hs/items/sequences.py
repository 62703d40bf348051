"""Sequences that w2v-hs makes, such as sessions and walks: a corpus that is already token ids."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from w2v_hs.kernels.helpers import Ragged
from w2v_hs.kernels.layouts import RESERVED_IDS
from w2v_hs.model.spelling import as_one_token
from w2v_hs.model.vectors import unpack
from w2v_hs.settings import StrPath
from w2v_hs.storage.outputs import create
from w2v_hs.text.blocks import Block, Share, Source
from w2v_hs.text.lexicon import Lexicon


class Sequences(Source):
    """Iterate over it for lists of tokens, as often as you like, or give it to `train` as a corpus."""

    def __init__(self, lexicon: Lexicon, make_ids: Callable[[], Iterator[np.ndarray]]) -> None:
        """`make_ids` yields int32 arrays of whole lines."""
        self._make_ids = make_ids
        names = map(as_one_token, unpack(lexicon.packed(RESERVED_IDS)))
        tokens = [b"", b"\n", *(f"{name} ".encode() for name in names)]
        self._tokens = Ragged.of_sizes(list(map(len, tokens)), np.frombuffer(b"".join(tokens), np.uint8))

    def __iter__(self) -> Iterator[list[str]]:
        return (line.split() for text in self._texts() for line in text.decode().splitlines())

    def read(self, share: Share) -> Iterator[Block]:
        return map(Block, self._texts())

    def save(self, path: StrPath) -> None:
        """Write a sequence on each line, with spaces between its tokens."""
        with create(Path(path)) as file:
            for text in self._texts():
                file.write(text)

    def _texts(self) -> Iterator[bytes]:
        return (self._tokens.take(ids).values.tobytes().replace(b" \n", b"\n") for ids in self._make_ids())
