"""Reading a corpus once, into a spool and counts that all the run's processes agree on."""

import re

import numpy as np

from w2v_hs.corpus.counting import Census
from w2v_hs.corpus.encoded import EncodedCorpus
from w2v_hs.corpus.labels import label_token
from w2v_hs.corpus.lines import ShuffledLines, in_whole_lines
from w2v_hs.corpus.sequences import Sequences
from w2v_hs.corpus.sources import Source
from w2v_hs.corpus.spool import Spool
from w2v_hs.corpus.tokens import Rules, TokenStream, report_overlong
from w2v_hs.errors import DataError
from w2v_hs.model.trained import TrainedModel
from w2v_hs.progress import Callback
from w2v_hs.training.parallel.team import Team
from w2v_hs.trees.label_tree import FLAT_LABELS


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

    def as_source(self) -> Source:
        """The same tokens as text, to be read again by other rules."""
        source = Sequences(self._lexicon, lambda: in_whole_lines(self._spool))
        source.name = self.census.name
        return source

    def number(self, words: list[str]) -> EncodedCorpus:
        census, lengths = self.census, self._team.gather(len(self._spool))
        return EncodedCorpus(
            self._spool, self._lexicon.word_numbers(words), census.counts_of(words), census.tokens, lengths
        )

    def encode(self, words: list[str]) -> EncodedCorpus:
        """`number`, for a corpus that must have windows."""
        corpus = self.number(words)
        if not any(self._team.gather(corpus.has_context())):
            raise DataError(
                f"No line of {self.census.name} has two words of the vocabulary, so there is no context. "
                "Put a whole sentence or session on each line."
            )
        return corpus

    def labelled(self, model: TrainedModel, with_names: bool) -> ShuffledLines:
        """A classifier's corpus. Among many labels most are rare, so each also learns from its own name."""
        tokens = [*map(label_token, model.labels)]
        if not self.census.counts_of(tokens).any():
            raise DataError(f"No line of {self.census.name} has a label that the training data had.")
        if with_names and len(tokens) > FLAT_LABELS:
            names = (re.findall(r"[^\W_]+", model.spelling.fold(label)) for label in model.labels)
            lines = [word for token, name in zip(tokens, names, strict=True) for word in (token, *name, "")]
            self._spool.append(self._lexicon.ids(lines))  # an empty token is a line's end
        return ShuffledLines(self.number([*model.vocabulary.words, *tokens]))
