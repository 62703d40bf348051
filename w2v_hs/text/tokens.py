"""The one way from a corpus to token ids: scan, fold spellings, join phrases, collapse repeats."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import DataError, log
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS, CharacterKind
from w2v_hs.machine import ThreadPool
from w2v_hs.model.spelling import FASTTEXT_RULES, PHRASE_JOINER, Phrase, Rules, Spelling, segmented
from w2v_hs.settings import MAX_TOKEN_BYTES
from w2v_hs.text.blocks import WHOLE, Block, Share, Source, character_kinds, gathered
from w2v_hs.text.lexicon import PADDING, Lexicon, Lookup, grown

SEPARATOR, LETTER, COMBINING, JOINER, DIGIT_JOINER, NEWLINE = map(int, CharacterKind)
_MAX_SCANNERS = 8  # more only wait for the one thread that reads and counts
_SPARE_BLOCKS = 6  # in a batch, so that scanners seldom wait for its end
_UNSPACED_LEADS = b"\xe0\xe1\xe3\xe4\xe5\xe6\xe7\xe8\xe9\xef\xf0"  # the first bytes of those scripts' letters
_scratch = threading.local()


class TokenStream:
    """Iterate once for int32 arrays of ids in `lexicon`, with LINE_END, and UNKNOWN for overlong tokens.

    The ids do not depend on the number of threads.
    """

    def __init__(self, source: Source, rules: Rules, threads: int, share: Share = WHOLE) -> None:
        self.lexicon = Lexicon()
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
                each: Any = pool.map if len(batch) > 1 else map
                scans = each(scan, batch, repeat(self.rules.spelling), repeat(lexicon))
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
    if spelling.tokenizer == "segment" and any(lead in block.text for lead in _UNSPACED_LEADS):
        block = block._replace(text=segmented(block.text.decode()).encode())
    text = np.frombuffer(block.text + PADDING, np.uint8)
    edges = _scratch.edges = grown(getattr(_scratch, "edges", np.empty(0, np.int64)), 2 * len(text))
    count = split_text(text, len(block.text), character_kinds(spelling, block.presplit), edges)
    longest = len(text) if spelling.rules == FASTTEXT_RULES else MAX_TOKEN_BYTES
    return lexicon.find(text, edges[: 2 * count].reshape(-1, 2).copy(), longest)


@kernel
def split_text(text: np.ndarray, size: int, kinds: np.ndarray, edges: np.ndarray) -> int:
    """Write the start and end of each token in valid UTF-8 to `edges`, and return how many tokens.

    `kinds` gives each code point's CharacterKind. The common case has no branch to mispredict.
    """
    count, inside, at = 0, 0, 0
    while at < size:
        point, after = _decode(text, at)
        kind = np.int64(kinds[np.uint64(point)])
        if kind == NEWLINE:
            for k in range(inside + 2):
                edges[count + k] = at
            count += inside + 2
            inside = 0
        else:
            if kind > LETTER:
                kind = np.int64(inside and continues_word(text, at, after, kind, kinds))
            edges[np.uint64(count)] = at
            count += kind ^ inside
            inside = kind
        at = after
    edges[count] = size
    return (count + inside) // 2


@helper
def _decode(text: np.ndarray, at: int) -> tuple[int, int]:
    """The code point at a position, and the next position."""
    lead = int(text[np.uint64(at)])
    if lead < 0x80:
        return lead, at + 1
    tail = text[np.uint64(at + 1)] & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | tail, at + 2
    tail = tail << 6 | text[np.uint64(at + 2)] & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | tail, at + 3
    return (lead & 0x07) << 18 | tail << 6 | text[np.uint64(at + 3)] & 0x3F, at + 4


@helper
def continues_word(text: np.ndarray, at: int, after: int, kind: int, kinds: np.ndarray) -> bool:
    if kind == JOINER:
        return kinds[_decode(text, after)[0]] == LETTER
    if kind == DIGIT_JOINER:
        return 48 <= text[at - 1] <= 57 and 48 <= text[after] <= 57
    return True


def report_overlong(name: str, tokens: int, token_bytes: int, all_bytes: int) -> None:
    """Refuse a corpus that is mostly overlong tokens, and note any others."""
    limit = f"longer than {MAX_TOKEN_BYTES:,} bytes"
    if 2 * token_bytes > all_bytes:
        raise DataError(
            f"Most of {name} is tokens {limit}. Put spaces between its words or, "
            "for Chinese, Japanese or Thai, give --tokenizer segment."
        )
    if tokens:
        log.warning(f"Skipped {tokens:,} token(s) {limit}.")


def without_repeats(stream: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    previous = LINE_END
    for ids in stream:
        if len(ids):
            yield ids[(np.diff(ids, prepend=previous) != 0) | (ids < RESERVED_IDS)]
            previous = ids[-1]


class Trie(NamedTuple):
    """State t, for a token id t below `roots`, means that just this token has been read. All int32.

    A state's edges are first[state] to first[state + 1], sorted by token. Edge e leads to state roots + e.
    """

    roots: int
    first: np.ndarray
    tokens: np.ndarray  # what each edge reads
    phrases: np.ndarray  # the id of the phrase that ends with each edge, or -1


class Joiner:
    """From left to right, replaces the longest phrase that starts at each token with its joined word."""

    def __init__(self, phrases: Sequence[Phrase], lexicon: Lexicon) -> None:
        self._trie, self._reach = _build_trie(phrases, lexicon), max(map(len, phrases)) - 1

    def __call__(self, stream: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        rest = np.empty(0, np.int32)
        for block in stream:
            ids = np.concatenate([rest, block])
            # A phrase may go on in the next block. The last block always ends a line.
            stop = len(ids) if len(ids) and ids[-1] == LINE_END else len(ids) - self._reach
            joined = np.empty_like(ids)
            read, written = _join_phrases(ids, stop, self._trie, joined)
            rest = ids[read:]
            yield joined[:written]


def _build_trie(phrases: Sequence[Phrase], lexicon: Lexicon) -> Trie:
    """Edges are made a depth at a time, which leaves them sorted by state and then by token."""
    tokens = lexicon.intern([*phrase for phrase in phrases]).astype(np.int64)
    joined = lexicon.intern([PHRASE_JOINER.join(phrase) for phrase in phrases])
    lengths = np.array([len(phrase) for phrase in phrases])
    starts, roots = np.cumsum(lengths) - lengths, len(lexicon)
    states, edges, n_edges = tokens[starts], [], 0
    for depth in range(1, lengths.max()):
        going = np.flatnonzero(lengths > depth)
        keys, numbers = np.unique(states[going] << 32 | tokens[starts[going] + depth], return_inverse=True)
        states[going] = roots + n_edges + numbers
        edges.append(keys)
        n_edges += len(keys)
    keys = np.concatenate(edges)
    ends = np.full(n_edges, -1, np.int32)
    ends[states - roots] = joined
    first = np.searchsorted(keys >> 32, np.arange(roots + n_edges + 1))
    return Trie(roots, first.astype(np.int32), keys.astype(np.int32), ends)


@kernel
def _join_phrases(ids: np.ndarray, stop: int, trie: Trie, joined: np.ndarray) -> tuple[int, int]:
    """Copy ids to `joined`, taking the longest phrase at each position before `stop`.

    Returns how many ids were read and how many were written.
    """
    read = written = 0
    while read < stop:
        result, end = ids[read], read + 1
        if result < trie.roots:
            state = np.int64(result)
            for at in range(read + 1, len(ids)):
                edge = np.int64(trie.first[state])
                edges = trie.first[state + 1] - trie.first[state]
                if edges == 0:
                    break
                while edges > 1:  # bisect, without branches
                    half = edges >> 1
                    edge += half * (trie.tokens[np.uint64(edge + half)] <= ids[at])
                    edges -= half
                if trie.tokens[edge] != ids[at]:
                    break
                if trie.phrases[edge] >= 0:
                    result, end = trie.phrases[edge], at + 1
                state = trie.roots + edge
        joined[written] = result
        read, written = end, written + 1
    return read, written
