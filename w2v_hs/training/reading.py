"""Reading a corpus once, into a spool and counts that all the run's processes agree on."""

import numpy as np

from w2v_hs.corpus.counting import Census
from w2v_hs.corpus.encoded import EncodedCorpus
from w2v_hs.corpus.sources import Source
from w2v_hs.corpus.spool import Spool
from w2v_hs.corpus.tokens import Rules, TokenStream, report_overlong
from w2v_hs.errors import DataError
from w2v_hs.progress import Callback
from w2v_hs.training.parallel.team import Team


class CountedCorpus:
    """Every token's count. Drop it after `encode`, whose result takes far less memory."""

    def __init__(self, source: Source, rules: Rules, spool: Spool, team: Team, progress: Callback) -> None:
        if team.share.of > 1 and source.location is None:
            raise DataError(
                "Ranks cannot share a pipe or an iterable. Save the corpus where all can read it."
            )
        stream = TokenStream(source, rules, team.threads, team.share)
        self._spool, self._team, self._lexicon = spool, team, stream.lexicon
        self.census = Census.take(stream, progress, spool)
        if team.share.of > 1:
            self.census = Census.combine(
                source.name, team.each((stream.lexicon.packed(), self.census.counts))
            )
        sizes = np.sum(team.gather((stream.overlong, stream.overlong_bytes, stream.bytes)), axis=0)
        report_overlong(source.name, *sizes.tolist())

    def encode(self, words: list[str]) -> EncodedCorpus:
        census, lengths = self.census, self._team.gather(len(self._spool))
        corpus = EncodedCorpus(
            self._spool, self._lexicon.word_numbers(words), census.counts_of(words), census.tokens, lengths
        )
        if not any(self._team.gather(corpus.has_context())):
            raise DataError(
                f"No line of {census.name} has two words of the vocabulary, so there is no context. "
                "Put a whole sentence or session on each line."
            )
        return corpus
