"""The one way from a corpus to token ids: scan, fold spellings, join phrases, collapse repeats."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Self

import numpy as np

from w2v_hs.corpus.blocks import WHOLE, Block, Share, Source, character_kinds, gathered
from w2v_hs.corpus.joining import Joiner
from w2v_hs.corpus.lexicon import PADDING, Lexicon, Lookup, grown
from w2v_hs.corpus.scan import split_text
from w2v_hs.errors import DataError
from w2v_hs.kernels.constants import LINE_END, RESERVED_IDS
from w2v_hs.model.spelling import Spelling
from w2v_hs.model.trained import Phrase
from w2v_hs.parallel import ThreadPool
from w2v_hs.settings import MAX_TOKEN_BYTES, Settings

_log = logging.getLogger(__name__)
_MAX_SCANNERS = 8  # more only wait for the one thread that reads and counts
_SPARE_BLOCKS = 6  # in a batch, so that scanners seldom wait for its end
_scratch = threading.local()


@dataclass(frozen=True)
class Rules:
    """What makes a token."""

    spelling: Spelling
    phrases: Sequence[Phrase] = ()
    collapse_repeats: bool = False

    @classmethod
    def of(cls, settings: Settings, phrases: Sequence[Phrase] = ()) -> Self:
        return cls(Spelling.of(settings), phrases, settings.collapse_repeats)


class TokenStream:
    """Iterate once for int32 arrays of ids in `lexicon`, with LINE_END, and UNKNOWN for overlong tokens.

    The ids do not depend on the number of threads.
    """

    def __init__(
        self, source: Source, rules: Rules, threads: int, share: Share = WHOLE, lexicon: Lexicon | None = None
    ) -> None:
        self.lexicon = lexicon or Lexicon()
        self.source, self.rules, self._share = source, rules, share
        self._threads = min(threads, _MAX_SCANNERS)
        self.bytes = self.overlong = self.overlong_bytes = 0

    def __iter__(self) -> Iterator[np.ndarray]:
        ids = self._folded() if self.rules.spelling.folds else self._scanned(self.lexicon)
        if self.rules.phrases:
            ids = Joiner(self.rules.phrases, self.lexicon)(ids)
        return without_repeats(ids) if self.rules.collapse_repeats else ids

    def _scanned(self, lexicon: Lexicon) -> Iterator[np.ndarray]:
        """While the pool scans one batch, this thread hands on the last and reads the next."""
        blocks = gathered(self.source.blocks(self._share))
        batch, ready = list(islice(blocks, 2)), list[np.ndarray]()
        with ThreadPool(self._threads) as pool:
            while batch:
                scans = (pool.map if len(batch) > 1 else map)(
                    scan, batch, repeat(self.rules.spelling), repeat(lexicon)
                )
                self.bytes += sum(len(block.text) for block in batch)
                self.overlong -= sum(block.continued for block in batch)
                yield from ready
                batch = list(islice(blocks, min(2 * len(batch), self._threads + _SPARE_BLOCKS)))
                lookups = list(scans)
                ready = [lexicon.add(lookup) for lookup in lookups]
                self.overlong += sum(lookup.overlong for lookup in lookups)
                self.overlong_bytes += sum(lookup.overlong_bytes for lookup in lookups)
        yield from ready

    def _folded(self) -> Iterator[np.ndarray]:
        """Python's Unicode rules are too slow for every token, so each distinct spelling is folded once."""
        spellings, known = Lexicon(), 0
        folded_ids = np.empty(0, np.int32)  # for each spelling
        for ids in self._scanned(spellings):
            if known < len(spellings):
                text = self.rules.spelling.fold(str(spellings.packed(known).data, "utf-8"))
                new_ids = self.lexicon.add(self.lexicon.find_packed(np.frombuffer(text.encode(), np.uint8)))
                folded_ids = grown(folded_ids, len(spellings))
                folded_ids[known : len(spellings)] = new_ids
                known = len(spellings)
            yield folded_ids.take(ids)


def scan(block: Block, spelling: Spelling, lexicon: Lexicon) -> Lookup:
    """Find a block's tokens, and look them up as they are written."""
    text = np.frombuffer(block.text + PADDING, np.uint8)
    edges = _scratch.edges = grown(getattr(_scratch, "edges", np.empty(0, np.int64)), 2 * len(text))
    count = split_text(text, len(block.text), character_kinds(spelling, block.presplit), edges)
    return lexicon.find(text, edges[: 2 * count].reshape(-1, 2).copy(), MAX_TOKEN_BYTES)


def report_overlong(name: str, tokens: int, token_bytes: int, all_bytes: int) -> None:
    """Refuse a corpus that is mostly overlong tokens, and note any others."""
    limit = f"longer than {MAX_TOKEN_BYTES:,} bytes"
    if 2 * token_bytes > all_bytes:
        raise DataError(
            f"Most of {name} is tokens {limit}. Put spaces between its words: "
            "Chinese, Japanese and Thai need a word segmenter first."
        )
    if tokens:
        _log.warning("Skipped %s token(s) %s.", f"{tokens:,}", limit)


def without_repeats(stream: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    previous = LINE_END
    for ids in stream:
        if len(ids):
            yield ids[(np.diff(ids, prepend=previous) != 0) | (ids < RESERVED_IDS)]
            previous = ids[-1]
