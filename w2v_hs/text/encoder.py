"""Turning text into the rows of a trained model, for every job that uses one.

Unlike the reading of a corpus, it remembers no token. So any thread may encode any stretch of lines, and
memory does not grow with the text.
"""

import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import log
from w2v_hs.kernels.jit import Pinned, helper
from w2v_hs.kernels.layouts import LINE_END
from w2v_hs.kernels.simd import part
from w2v_hs.model.spelling import Rules, Spelling
from w2v_hs.model.vectors import pack, unpack
from w2v_hs.settings import MAX_TOKEN_BYTES
from w2v_hs.text.blocks import Block, Source, character_kinds, in_parts
from w2v_hs.text.lexicon import MISSING, HashTable, Lexicon, Spans, find_tokens
from w2v_hs.text.tokens import (
    LETTER,
    Joiner,
    continues_word,
    report_overlong,
    scan,
    split_text,
    without_repeats,
)

_LOWER_CASE, _PROSE = Spelling("whitespace", lowercase=True), Spelling("words", lowercase=True)
_BREAKS = "", "'"  # prepared text often has didn ' t
_PROSE_KINDS = np.array([_PROSE.kind_in_prose(chr(point)) for point in range(128)], np.uint8)
_SPACE, _APOSTROPHE = b" '"
_MOST_LINES = 1 << 16
SHORT_BYTES = 4096


class Encoded(NamedTuple):
    """A word's id is its row plus RESERVED_IDS. The ids from `Encoder.size` on count through `unknown`."""

    ids: np.ndarray
    unknown: np.ndarray  # the tokens that the model lacks, packed. One that occurs again may stand here again
    overlong: int = 0
    overlong_bytes: int = 0


class Encoder:
    """If it is `lenient`, an unknown token is tried again in lower case, and then without its punctuation."""

    def __init__(self, packed_words: np.ndarray, rules: Rules, lenient: bool = False) -> None:
        self.known, self._rules, self.spelling = Lexicon(), rules, rules.spelling
        self.n_words = len(self.known.add(self.known.find_packed(packed_words)))
        self._joiner = Joiner(rules.phrases, self.known) if rules.phrases else None
        self.size, self.is_lenient = len(self.known), lenient and rules.spelling != _PROSE

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is enough to fold a whole text, and then to look up each of its tokens."""
        words = str(self.known.packed().data, "utf-8", "ignore") if self.spelling.folds else ""
        has_more = self._joiner or self._rules.collapse_repeats or self.spelling.tokenizer == "segment"
        return not has_more and self.spelling.fold(words) == words

    def encode(self, blocks: list[Block]) -> Encoded:
        lookups = [scan(block, self.spelling, self.known) for block in blocks]
        ids = np.concatenate([lookup.spans.ids for lookup in lookups])
        unknown = np.concatenate([lookup.packed_missing() for lookup in lookups])
        if len(unknown):
            ids, unknown = self._find_others(ids, unknown)
        if self._joiner:
            ids = next(self._joiner([ids]))
        if self._rules.collapse_repeats and len(ids):
            seen: dict[str, int] = {}
            ids, unknown = next(without_repeats([self.alike(ids, unknown, seen)])), pack([*seen])
        overlong = sum(lookup.overlong for lookup in lookups) - sum(block.continued for block in blocks)
        return Encoded(ids, unknown, overlong, sum(lookup.overlong_bytes for lookup in lookups))

    def encode_one(self, block: Block) -> Encoded:
        """For a lone text, to which `answer` would add more time than the job takes."""
        encoded = self.encode([block])
        report_overlong("the text", encoded.overlong, encoded.overlong_bytes, len(block.text))
        return encoded

    def spelled(self, encoded: Encoded, ids: np.ndarray) -> list[str]:
        """Some of its ids as text."""
        unknown = unpack(encoded.unknown)
        return [self.known.word(n) if n < self.size else unknown[n - self.size] for n in ids.tolist()]

    def answer[Answer](
        self, source: Source, job: Callable[[Encoded], Answer], threads: int, most: int | None = _MOST_LINES
    ) -> Iterator[tuple[np.ndarray, Answer]]:
        """The job's answers to some lines at a time, in order, with the numbers of the lines that end there.

        It gets at `most` so many lines at once. With None, it may also be given parts of a long line.
        """

        def work(blocks: list[Block]) -> tuple[np.ndarray, Answer, list[int]]:
            encoded = self.encode(blocks)
            steps = blocks[-1].steps
            steps = np.ones(np.count_nonzero(encoded.ids == LINE_END), int) if steps is None else steps
            return steps, job(encoded), [*encoded[2:], sum(len(block.text) for block in blocks)]

        line, sizes = 0, np.zeros(3, int)
        for steps, answer, own in source.map(work, self._stretches(source, most), threads):
            yield line + np.cumsum(steps), answer
            line, sizes = line + steps.sum(), sizes + own
        report_overlong(source.name, *sizes.tolist())

    def _stretches(self, source: Source, most_lines: int | None) -> Iterator[list[Block]]:
        blocks, needs_whole_lines = [], most_lines or self._joiner or self._rules.collapse_repeats
        for block in (*in_parts(whole, most_lines or _MOST_LINES) for whole in source.blocks()):
            blocks.append(block)
            if block.text.endswith(b"\n") or (block.text and not needs_whole_lines):
                yield blocks
                blocks = []

    def _find_others(self, ids: np.ndarray, unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Look up other spellings of the MISSING tokens, and number those that remain."""
        for spelling in self.spelling, _LOWER_CASE if self.is_lenient else Spelling():
            if spelling.folds and len(unknown):
                folded = spelling.fold(str(unknown.data, "utf-8")).encode()
                lookup = self.known.find_packed(np.frombuffer(folded, np.uint8))
                ids[ids == MISSING], unknown = lookup.spans.ids, lookup.packed_missing()
        for breaks in _BREAKS if self.is_lenient else ():
            if len(unknown):
                ids, unknown = self._find_parts(ids, unknown, breaks)
        places = np.flatnonzero(ids == MISSING)
        ids[places] = np.arange(self.size, self.size + len(places))
        return ids, unknown

    def _find_parts(self, ids: np.ndarray, unknown: np.ndarray, breaks: str) -> tuple[np.ndarray, np.ndarray]:
        """Replace each missing token with the words in it, which these further signs part too."""
        text = _PROSE.fold(str(unknown.data, "utf-8"))
        for sign in breaks:
            text = text.replace(sign, " ")
        lookup = scan(Block(text.replace("\0", "\n").encode()), _PROSE, self.known)
        parts, sizes = lookup.spans.ids, np.ones(len(ids), int)
        sizes[ids == MISSING] = np.diff(np.flatnonzero(parts == LINE_END), prepend=-1) - 1
        ids = np.repeat(ids, sizes)
        ids[ids == MISSING] = parts[parts != LINE_END]
        return ids, lookup.packed_missing()

    def alike(self, ids: np.ndarray, unknown: np.ndarray, seen: dict[str, int]) -> np.ndarray:
        """The ids, with one for all the copies of an unknown token, and of any that has been `seen`."""
        numbers = [seen.setdefault(token, self.size + len(seen)) for token in unpack(unknown)]
        is_unknown = ids >= self.size
        ids[is_unknown] = np.array(numbers, np.int32)[ids[is_unknown] - self.size]
        return ids


def report_reading(source: Source, lines: int, wordless: int, outcome: str) -> None:
    """Say what a job that answers each line has read. A lone text in memory needs no report."""
    if wordless and (source.files or lines > 1):
        log.warning(f"Read {source.describe(lines)}. {wordless:,} had no known word, and {outcome}.")
    elif source.files:
        log.info("Read %s.", source.describe(lines))


class Short(NamedTuple):
    table: HashTable
    size: int  # unknown token i gets the id size + 2 * i, and is spelt from edges[2 * i] to the next less 1
    kinds: np.ndarray
    prose_kinds: np.ndarray  # of ASCII
    retries: int  # how often an unknown token is respelt
    needs_unknown: bool  # True if only the encoder's result will do for an unknown token
    edges: np.ndarray  # the spans' bounds, flat
    spans: Spans


class Shortcut(threading.local):
    """Answers one short text with one call of a kernel. `prepare` makes each thread's `state` for that."""

    def __init__(
        self, encoder: Encoder, prepare: Callable[[Short], Any], needs_unknown: bool = False
    ) -> None:
        text, bounds = np.zeros(SHORT_BYTES + 8, np.uint8), np.empty((SHORT_BYTES + 2, 2), np.int64)
        spans = Spans(text, bounds, np.empty(SHORT_BYTES, np.uint32), np.empty(SHORT_BYTES, np.int32))
        rules = character_kinds(encoder.spelling, False), _PROSE_KINDS, 3 * encoder.is_lenient, needs_unknown
        self.state = prepare(Short(encoder.known.table, encoder.size, *rules, bounds.ravel(), spans))
        self._pinned, self._text, self._encoder = Pinned(self.state), text.data, encoder

    def __call__(self, kernel: Callable[..., int], text: str, *arguments: Any) -> int:
        """What the kernel returns, given the state and the text's size. -1 if this text needs the encoder."""
        folded = self._encoder.spelling.fold(text)
        folds_by_letter = folded == text or (folded == text.lower() and "Σ" not in text)
        suits = self._encoder.is_plain and folds_by_letter and folded.isprintable()
        if not suits or (size := len(line := folded.encode() + b"\n")) > SHORT_BYTES:
            return -1
        self._text[:size] = line
        return kernel(self._pinned, size, *arguments)


@helper
def encode_short(short: Short, size: int) -> int:
    """Set the ids of the spans, and return how many. That is 0 if the text needs the encoder after all."""
    text, bounds, hashes, ids = short.spans
    for attempt in range(short.retries + 1):
        count = split_text(text, size, short.kinds, short.edges)
        spans = Spans(text, bounds, hashes, part(ids, 0, count))
        missing, _, overlong, _ = find_tokens(short.table, spans, MAX_TOKEN_BYTES)
        if not missing or overlong or short.needs_unknown:
            return 0 if missing or overlong else count
        for i in range(count):
            if ids[i] == MISSING:
                for at in range(bounds[i, 0], bounds[i, 1] if attempt < short.retries else 0):
                    if text[at] > 127:
                        return 0
                    text[at] = _respelt(text, at, attempt, short.prose_kinds)
                ids[i], bounds[i, 1] = short.size + 2 * i, bounds[i, 1] + 1
    return count


@helper
def _respelt(text: np.ndarray, at: int, attempt: int, kinds: np.ndarray) -> int:
    """An ASCII byte as a lenient encoder tries it: in lower case, in words, then parted at apostrophes."""
    if attempt == 0:
        return text[at] + 32 * (65 <= text[at] <= 90)
    kind, inside = kinds[text[at]], at > 0 and text[at - 1] != _SPACE
    joins = kind > LETTER and inside and continues_word(text, at, at + 1, kind, kinds)
    return text[at] if kind == LETTER or (joins and (attempt == 1 or text[at] != _APOSTROPHE)) else _SPACE
