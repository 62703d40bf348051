"""Reading a corpus once, into a spool and counts that all the run's processes agree on."""

import re

import numpy as np

from w2v_hs.corpus.blocks import Source
from w2v_hs.corpus.counting import Census
from w2v_hs.corpus.encoded import EncodedCorpus
from w2v_hs.corpus.labels import Labels
from w2v_hs.corpus.lines import LabelledLines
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
        stream = TokenStream(source, rules, team.threads, team.share)
        self._spool, self._team, self._lexicon = spool, team, stream.lexicon
        self.census = Census.take(stream, progress, spool)
        if team.share.of > 1:
            lines = sum(team.gather(self.census.lines))
            self.census = Census.combine(
                source.name, team.each((stream.lexicon.packed(), self.census.counts))
            )
            self.census.lines = lines
        sizes = np.sum(team.gather((stream.overlong, stream.overlong_bytes, stream.bytes)), axis=0)
        report_overlong(source.name, *sizes.tolist())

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

    def labelled(self, model: TrainedModel, labels: Labels, n_lines: int, with_names: bool) -> LabelledLines:
        """A classifier's corpus. Among many labels most are rare, so each also learns from its own name."""
        places = {label: place for place, label in enumerate(model.labels)}
        numbers = np.array([places.get(name, -1) for name in labels.names])
        own = numbers[labels.pairs & 0xFFFFFFFF]
        pairs, mentions = np.sort((labels.pairs >> 32 << 32 | own)[own >= 0]), np.zeros(len(places), np.int64)
        mentions[numbers[numbers >= 0]] = labels.mentions[numbers >= 0]
        if not len(pairs):
            raise DataError(f"No line of {self.census.name} has a label that the training data had.")
        if with_names and len(places) > FLAT_LABELS:
            names = (re.findall(r"[^\W_]+", model.spelling.fold(label)) for label in model.labels)
            self._spool.append(self._lexicon.ids([word for name in names for word in (*name, "")]))
            pairs = np.append(pairs, (n_lines + np.arange(len(places))) << 32 | np.arange(len(places)))
        return LabelledLines(
            self.number(model.vocabulary.words), pairs, mentions, model.arrays["word_weights"]
        )
