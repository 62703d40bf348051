"""A corpus as blocks of UTF-8 that can be scanned independently."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.constants import CharacterKind
from w2v_hs.model.spelling import Spelling
from w2v_hs.settings import MAX_TOKEN_BYTES

BLOCK_BYTES = 1 << 19
_ASSIGNED = (range(0x34000), range(0xE0100, 0xE01F0))  # the code points that can be letters or marks


class Block(NamedTuple):
    """Text that ends between tokens, unless a token is far too long to keep."""

    text: bytes
    continued: int = 0
    """How many overlong tokens in it began, and were counted, in an earlier block."""
    presplit: bool = False
    """Whether its tokens are already parted, by NULs, and so may hold spaces."""


class Share(NamedTuple):
    """Part `number`, from 0, of `of` equal parts."""

    number: int = 0
    of: int = 1


WHOLE = Share()


@cache
def character_kinds(spelling: Spelling, presplit: bool) -> np.ndarray:
    """The CharacterKind of every code point."""
    if spelling.tokenizer == "words":
        kinds = np.zeros(0x110000, np.uint8)
        for points in _ASSIGNED:
            kinds[points.start : points.stop] = np.frombuffer(
                bytes(map(spelling.kind_in_prose, map(chr, points))), np.uint8
            )
    else:
        kinds = np.full(0x110000, CharacterKind.LETTER, np.uint8)
        if not presplit:
            kinds[[point for point in range(0x3001) if chr(point).isspace()]] = CharacterKind.SEPARATOR
    kinds[0], kinds[ord("\n")] = CharacterKind.SEPARATOR, CharacterKind.NEWLINE
    return kinds


def cut(pieces: Iterable[bytes], spelling: Spelling) -> Iterator[Block]:
    """One file's text, which arrives in arbitrary pieces, cut between tokens instead."""
    kinds = character_kinds(spelling, False)
    rest, continued, in_line = b"", 0, False
    for piece in pieces:
        if end := piece.rfind(b"\n") + 1 or _after_last_separator(piece, kinds):
            yield Block(rest + memoryview(piece)[:end], continued)
            rest, continued, in_line = piece[end:], 0, piece[end - 1] != ord("\n")
        elif len(rest := rest + piece) > 64 * MAX_TOKEN_BYTES:
            yield Block(rest + b" ", continued)
            rest, continued = b"x" * (MAX_TOKEN_BYTES + 1), 1  # so that the rest of the token is overlong too
    if rest or in_line:
        yield Block(rest + b"\n", continued)


def _after_last_separator(text: bytes, kinds: np.ndarray) -> int:
    for tail in (text[-256:], text):
        characters = tail.decode(errors="ignore")  # the tail may begin within a character
        points = np.frombuffer(characters.encode("utf-32-le"), np.uint32)
        if len(found := np.flatnonzero(kinds[points] == CharacterKind.SEPARATOR)):
            return len(text) - len(characters[found[-1] + 1 :].encode())
    return 0


def gathered(blocks: Iterable[Block]) -> Iterator[Block]:
    """Join small blocks, such as those of a folder of short files."""
    for presplit, alike in groupby(blocks, lambda block: block.presplit):
        texts: list[bytes] = []
        size = continued = 0
        for block in alike:
            texts.append(block.text)
            size, continued = size + len(block.text), continued + block.continued
            if size >= BLOCK_BYTES // 2:
                yield Block(b"".join(texts), continued, presplit)
                texts, size, continued = [], 0, 0
        if size:
            yield Block(b"".join(texts), continued, presplit)
