"""Reading a corpus once, into a spool and counts that all the run's processes agree on."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from w2v_hs.corpus.counting import Census
from w2v_hs.corpus.sources import Source
from w2v_hs.corpus.spool import Spool
from w2v_hs.corpus.tokens import Rules, TokenStream, report_overlong
from w2v_hs.errors import DataError
from w2v_hs.kernels.windows import LINE_END, UNKNOWN
from w2v_hs.progress import Callback
from w2v_hs.training.peers import Peers


@dataclass
class Text:
    """A spooled corpus as seen through a vocabulary. Only `spool` and `word_numbers` are this rank's own."""

    spool: Spool
    word_numbers: np.ndarray
    counts: np.ndarray
    """Of the vocabulary's words, in this corpus."""
    tokens: int
    lengths: list[int]
    """Of each rank's spool."""

    @property
    def counts_digest(self) -> str:
        return hashlib.sha256(np.append(self.counts, self.tokens).data).hexdigest()

    def has_context(self) -> bool:
        """Whether some line of this rank's share has two words."""
        last = np.array([LINE_END])
        for ids in self.spool:
            words = self.word_numbers[ids + 2]
            words = np.concatenate([last, words[words != UNKNOWN]])
            if ((words[:-1] >= 0) & (words[1:] >= 0)).any():
                return True
            last = words[-1:]
        return False


@dataclass
class Reading:
    """Every token's count, which takes far more memory than the `Text` that training keeps."""

    spool: Spool
    own: Census
    census: Census
    lengths: list[int]

    @classmethod
    def of(
        cls, source: Source, rules: Rules, spool: Spool, threads: int, progress: Callback, peers: Peers
    ) -> Self:
        if peers.share.of > 1 and not source.is_rereadable:
            raise DataError(
                "Ranks cannot share a pipe or an iterable. Save the corpus where all can read it."
            )
        stream = TokenStream(source, rules, threads, peers.share)
        own = census = Census.take(stream, progress, spool)
        if peers.share.of > 1:
            census = Census.combine(source.name, peers.each(own.tally))
        sizes = np.sum(peers.gather((stream.overlong, stream.overlong_bytes, stream.bytes)), axis=0)
        report_overlong(source.name, *sizes.tolist())
        return cls(spool, own, census, peers.gather(len(spool)))

    def text(self, words: list[str], peers: Peers) -> Text:
        census = self.census
        text = Text(
            self.spool, self.own.word_numbers(words), census.counts_of(words), census.tokens, self.lengths
        )
        if not any(peers.gather(text.has_context())):
            raise DataError(
                f"No line of {census.name} has two words of the vocabulary, so there is no context. "
                "Put a whole sentence or session on each line."
            )
        return text


def paths_to_record(source: Source | None) -> list[str] | None:
    """How a resumed run can find the source again, if it can."""
    return [str(path.absolute()) for path in source.given] if source and source.is_rereadable else None
