"""A fast word2vec trainer built on hierarchical softmax.

model = w2v_hs.train("corpus.txt", dim=200)
model.save("corpus.w2v")
w2v_hs.load("corpus.w2v").neighbours("king")

The imports are lazy, so that --help loads no NumPy and a query loads no Numba.
"""

from w2v_hs.errors import (
    DataError,
    DivergedError,
    Error,
    Interrupted,
    Progress,
    SettingsError,
    UnknownWordError,
)
from w2v_hs.settings import __version__ as __version__
lazy from w2v_hs.api.classifier import Classifier
lazy from w2v_hs.api.corpora import phrases, sessions, vocab, walks
lazy from w2v_hs.api.loading import compare, from_vectors, load
lazy from w2v_hs.api.model import Model
lazy from w2v_hs.api.training import resume, train, train_classifier, update

__all__ = ["Classifier", "Model", "Progress"]
__all__ += ["DataError", "DivergedError", "Error", "Interrupted", "SettingsError", "UnknownWordError"]
__all__ += ["compare", "from_vectors", "load", "resume", "train", "train_classifier", "update"]
__all__ += ["phrases", "sessions", "vocab", "walks"]
