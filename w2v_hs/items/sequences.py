"""Sequences that w2v-hs makes, such as sessions and walks: a corpus that is already token ids."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.model.spelling import as_one_token
from w2v_hs.model.vocabulary import pack, unpack
from w2v_hs.settings import StrPath
from w2v_hs.storage.outputs import create
from w2v_hs.text.blocks import Block, Share, Source
from w2v_hs.text.lexicon import Lexicon


class Sequences(Source):
    """Iterate over it for lists of tokens, as often as you like, or give it to `train` as a corpus."""

    def __init__(self, lexicon: Lexicon, make_ids: Callable[[], Iterator[np.ndarray]]) -> None:
        """`make_ids` yields int32 arrays of whole lines."""
        self._make_ids = make_ids
        self._text = pack(["", "", *map(as_one_token, unpack(lexicon.packed(RESERVED_IDS)))])
        self._starts = np.append(0, np.flatnonzero(self._text == 0) + 1)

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
        sizes = np.diff(self._starts)
        for ids in self._make_ids():
            text = np.empty(sizes[ids].sum(), np.uint8)
            yield text[: _write_tokens(ids, self._text, self._starts, text)].tobytes()


@kernel
def _write_tokens(ids: np.ndarray, tokens: np.ndarray, starts: np.ndarray, text: np.ndarray) -> int:
    end = 0
    for token in ids:
        for at in range(starts[np.uint32(token)], starts[np.uint32(token + 1)] - 1):
            text[np.uint64(end)] = tokens[np.uint64(at)]
            end += 1
        end += token != LINE_END  # a line's end takes the place of its last space
        text[np.uint64(end - 1)] = 10 if token == LINE_END else 32
    return end
