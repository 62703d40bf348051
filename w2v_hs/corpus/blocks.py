"""A corpus as blocks of UTF-8 that can be scanned independently."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from w2v_hs.corpus.sources import Share, Source
from w2v_hs.errors import DataError
from w2v_hs.model.spelling import kind_in_prose
from w2v_hs.settings import MAX_TOKEN_BYTES, CharacterKind
from w2v_hs.storage.inputs import decode, pieces_of

BLOCK_BYTES = 1 << 19
_ASSIGNED = (range(0x34000), range(0xE0100, 0xE01F0))  # the code points that can be letters or marks


class Block(NamedTuple):
    """Text that ends between tokens, unless a token is far too long to keep."""

    text: bytes
    continued: int = 0
    """How many overlong tokens in it began, and were counted, in an earlier block."""


@cache
def character_kinds(tokenizer: str, presplit: bool) -> np.ndarray:
    """The CharacterKind of every code point. Presplit tokens, parted by NULs, may hold spaces."""
    if tokenizer == "words":
        kinds = np.zeros(0x110000, np.uint8)
        for points in _ASSIGNED:
            kinds[points.start : points.stop] = np.frombuffer(
                bytes(map(kind_in_prose, map(chr, points))), np.uint8
            )
    else:
        kinds = np.full(0x110000, CharacterKind.LETTER, np.uint8)
        if not presplit:
            kinds[[point for point in range(0x3001) if chr(point).isspace()]] = CharacterKind.SEPARATOR
    kinds[0], kinds[ord("\n")] = CharacterKind.SEPARATOR, CharacterKind.NEWLINE
    return kinds


def read_blocks(source: Source, kinds: np.ndarray, share: Share) -> Iterator[Block]:
    """Every line in them ends with a newline, the last of a file too."""
    if source.sentences is not None:
        return _gathered(_sentence_blocks(source.sentences))
    return _gathered(_file_blocks(source, kinds, share))


def _file_blocks(source: Source, kinds: np.ndarray, share: Share) -> Iterator[Block]:
    for name, stream, kept in source.parts(share):
        _refuse_vectors(name, stream.peek(256))  # type: ignore[attr-defined]
        blocks = _cut(decode(name, pieces_of(stream.read, BLOCK_BYTES), source.encoding), kinds)
        for block in islice(blocks, kept.number, None, kept.of):
            # If the next block is another rank's, no window may reach from this one to our next.
            yield block if kept.of == 1 else block._replace(text=block.text + b"\n")


def _refuse_vectors(name: str, start: bytes) -> None:
    if re.match(rb"\d+ \d+\r?\n\S+( -?\d\.\d{4,}(e-\d+)?){2}", start):
        raise DataError(f"{name} holds word vectors, not text. Move it out of the corpus.")


def _cut(texts: Iterable[str], kinds: np.ndarray) -> Iterator[Block]:
    rest, continued, in_line = "", 0, False
    for text in texts:
        text = rest + text
        end = text.rfind("\n") + 1 or _after_last_separator(text, kinds)
        rest = text[end:]
        if end:
            yield Block(text[:end].encode(), continued)
            continued, in_line = 0, text[end - 1] != "\n"
        elif len(rest) > 64 * MAX_TOKEN_BYTES:  # a stand-in keeps the rest of the token overlong too
            yield Block(rest.encode() + b" ", continued)
            rest, continued = "x" * (MAX_TOKEN_BYTES + 1), 1
    if rest or in_line:
        yield Block(rest.encode() + b"\n", continued)


def _after_last_separator(text: str, kinds: np.ndarray) -> int:
    for tail in (text[-256:], text):
        points = np.frombuffer(tail.encode("utf-32-le"), np.uint32)
        if len(found := np.flatnonzero(kinds[points] == CharacterKind.SEPARATOR)):
            return len(text) - len(tail) + int(found[-1]) + 1
    return 0


def _sentence_blocks(sentences: Iterable[Sequence[str]]) -> Iterator[Block]:
    lines: list[str] = []
    size = separators = 0
    for number, sentence in enumerate(sentences, 1):
        try:
            tokens = sentence if isinstance(sentence, list | tuple) else _as_list(sentence)
            lines.append("\0".join(tokens))
        except TypeError as error:
            raise DataError(f"Sentence {number:,} is not a list of strings: {error}.") from None
        size = size + len(lines[-1]) + 1
        separators = separators + (len(tokens) or 1)
        if size >= BLOCK_BYTES:
            yield _join_lines(lines, separators)
            lines, size, separators = [], 0, 0
    yield _join_lines(lines, separators)


def _as_list(sentence: Iterable[str]) -> list[str]:
    if isinstance(sentence, str):
        raise TypeError("it is one string, so split it")
    return list(sentence)


def _join_lines(lines: list[str], separators: int) -> Block:
    try:
        text = "\n".join([*lines, ""]).encode()
    except UnicodeEncodeError as error:
        raise DataError(f"A token is not valid Unicode: {error.reason}.") from None
    codes = np.frombuffer(text, np.uint8)
    if np.count_nonzero(codes == 0) + np.count_nonzero(codes == ord("\n")) != separators:
        raise DataError("A token holds a newline or a NUL. Strip them, or start a new list at each line.")
    return Block(text)


def _gathered(blocks: Iterable[Block]) -> Iterator[Block]:
    """Join small blocks, such as those of a folder of short files."""
    texts: list[bytes] = []
    size = continued = 0
    for block in blocks:
        texts.append(block.text)
        size, continued = size + len(block.text), continued + block.continued
        if size >= BLOCK_BYTES // 2:
            yield Block(b"".join(texts), continued)
            texts, size, continued = [], 0, 0
    if size:
        yield Block(b"".join(texts), continued)
