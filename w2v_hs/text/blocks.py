"""A corpus as blocks of UTF-8 that can be scanned independently."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from w2v_hs.errors import log
from w2v_hs.kernels.layouts import CharacterKind
from w2v_hs.machine import map_ahead, map_promptly
from w2v_hs.model.spelling import FASTTEXT_RULES, Spelling
from w2v_hs.settings import MAX_TOKEN_BYTES
from w2v_hs.storage.reader import count_lines

BLOCK_BYTES = 1 << 19
_PREVIEW_BYTES = 1 << 18
_ASSIGNED = (range(0x34000), range(0xE0100, 0xE01F0))  # the code points that can be letters or marks


class Block(NamedTuple):
    """Text that ends between tokens, unless a token is far too long to keep."""

    text: bytes
    continued: int = 0  # how many overlong tokens in it began, and were counted, in an earlier block
    presplit: bool = False  # whether its tokens are already parted, by NULs, and so may hold spaces
    steps: np.ndarray | None = None
    """How many lines of its file each row lies after the one before, if not always one."""
    aside: Sequence[Any] = ()  # the cells of a table's further columns, and then any whole rows


class Share(NamedTuple):
    """Part `number`, from 0, of `of` equal parts."""

    number: int = 0
    of: int = 1


WHOLE = Share()


class Source(ABC):
    """Where a corpus comes from. It is read once."""

    name = "the corpus"
    files: Sequence[Path] = ()  # the files that it reads, which no output may replace
    location: list[str] | None = None
    """The paths by which another process, or a resumed run, can read it too. None if there are none."""
    columns = ""  # once a table has been read, what was taken from it, in words
    heads: Sequence[tuple[str, Any]] = ()  # the distinct `Table.head` of the files so far
    _begun: Iterator[Block] | None = None

    @abstractmethod
    def read(self, share: Share) -> Iterator[Block]:
        """A share of its text, in order. Every line ends with a newline, the last of a file too."""

    def blocks(self, share: Share = WHOLE) -> Iterator[Block]:
        return self._begun or self.read(share)

    @property
    def is_pipe(self) -> bool:
        return bool(self.files) and not self.location

    def map[In, Out](self, job: Callable[[In], Out], parts: Iterable[In], threads: int) -> Iterator[Out]:
        """For parts that come from this source. If it is a pipe, no result waits for the next part."""
        return (map_promptly if self.is_pipe else map_ahead)(job, parts, threads)

    def preview(self, share: Share = WHOLE) -> list[Block]:
        """Its first blocks, which `blocks` will still give."""
        blocks, first, size = self.blocks(share), [], 0
        while size < _PREVIEW_BYTES and (block := next(blocks, None)):
            first.append(block)
            size += len(block.text)
        self._begun = chain(first, blocks)
        return first

    def through(self, change: Callable[[Block], Block]) -> Self:
        self._begun = map(change, self.blocks())
        return self

    def carry(self) -> Callable[[int], Any]:
        """A function that gives the ids or the whole rows of the next so many lines, within one block."""
        waiting, taken = deque[Any](), 0

        def note(block: Block) -> Block:
            waiting.extend(rows for rows in block.aside[-1:] if len(rows))
            return block

        def take(n_lines: int) -> Any:
            nonlocal taken
            if taken == len(waiting[0]):
                taken = 0
                waiting.popleft()
            taken += n_lines
            return waiting[0][taken - n_lines : taken]

        self.through(note)
        return take

    def note_head(self, head: tuple[str, Any]) -> None:
        self.heads = self.heads if head in self.heads else [*self.heads, head]

    def report(self, lines: int, found: str) -> None:
        log.info("Read %s: %s.", self.describe(lines), found)

    def describe(self, lines: int) -> str:
        noun = "row" if self.columns else "line"
        return f"{lines:,} {noun}{'s' * (lines != 1)} of {self.name}{self.columns}"


@cache
def character_kinds(spelling: Spelling, presplit: bool) -> np.ndarray:
    """The CharacterKind of every code point."""
    if spelling.tokenizer != "whitespace":
        kinds = np.zeros(0x110000, np.uint8)
        for points in _ASSIGNED:
            kinds[points.start : points.stop] = bytearray(map(spelling.kind_in_prose, map(chr, points)))
    else:
        kinds = np.full(0x110000, CharacterKind.LETTER, np.uint8)
        if spelling.rules == FASTTEXT_RULES:
            kinds[list(b" \t\v\f\r")] = CharacterKind.SEPARATOR
        elif not presplit:
            kinds[[point for point in range(0x3001) if chr(point).isspace()]] = CharacterKind.SEPARATOR
    kinds[0], kinds[ord("\n")] = CharacterKind.SEPARATOR, CharacterKind.NEWLINE
    return kinds


def cut(pieces: Iterable[bytes]) -> Iterator[Block]:
    """One file's text, which arrives in arbitrary pieces, cut between the tokens of any tokenizer instead."""
    rest, continued, in_line = b"", 0, False
    for piece in pieces:
        if end := piece.rfind(b"\n") + 1 or _after_last_separator(piece, "whitespace"):
            yield Block(rest + memoryview(piece)[:end], continued)
            rest, continued, in_line = piece[end:], 0, piece[end - 1] != ord("\n")
        elif len(rest := rest + piece) > 64 * MAX_TOKEN_BYTES:
            # A long filler keeps the remainder of an overlong token too long. If the cut is at a punctuation
            # mark, a mark follows the filler, for a tokenizer that parts words there.
            end = _after_last_separator(rest, "words")
            yield Block(rest[: end or None] + b" ", continued)
            rest, continued = b"x" * (MAX_TOKEN_BYTES + 1) + (b"!" + rest[end:] if end else b""), 1
    if rest or in_line:
        yield Block(rest + b"\n", continued)


def _after_last_separator(text: bytes, tokenizer: str) -> int:
    kinds = character_kinds(Spelling(tokenizer), False)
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


def in_parts(block: Block, most_lines: int) -> Iterator[Block]:
    """Cut a block of very many short lines, whose answers would take far more memory than its text."""
    if len(block.text) <= most_lines or count_lines(block.text) <= most_lines:
        yield block
        return
    starts = np.append(0, np.flatnonzero(np.frombuffer(block.text, np.uint8)[:-1] == ord("\n")) + 1)
    for first in range(0, len(starts), most_lines):
        rows, (start, stop) = slice(first, first + most_lines), [*starts[first::most_lines][:2], None][:2]
        steps = None if block.steps is None else block.steps[rows]
        yield Block(block.text[start:stop], block.continued * (first == 0), block.presplit, steps)
