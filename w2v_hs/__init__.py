"""A fast word2vec trainer built on hierarchical softmax.

model = w2v_hs.train("corpus.txt", dim=200)
model.save("corpus.w2v")
w2v_hs.load("corpus.w2v").neighbours("king")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from w2v_hs.errors import DataError, DivergedError, Error, Interrupted, SettingsError, UnknownWordError
from w2v_hs.progress import Progress
from w2v_hs.version import __version__ as __version__

if TYPE_CHECKING:
    from w2v_hs.api.classifier import Classifier
    from w2v_hs.api.corpora import phrases, vocab
    from w2v_hs.api.loading import compare, from_vectors, load
    from w2v_hs.api.model import Model
    from w2v_hs.api.sequences import sessions, walks
    from w2v_hs.api.training import resume, train, train_classifier, update

__all__ = [
    "Classifier",
    "DataError",
    "DivergedError",
    "Error",
    "Interrupted",
    "Model",
    "Progress",
    "SettingsError",
    "UnknownWordError",
    "compare",
    "from_vectors",
    "load",
    "phrases",
    "resume",
    "sessions",
    "train",
    "train_classifier",
    "update",
    "vocab",
    "walks",
]

# Imported on first use, so that --help loads no NumPy and a query loads no Numba.
_HOMES = {
    "classifier": ("Classifier",),
    "corpora": ("phrases", "vocab"),
    "loading": ("compare", "from_vectors", "load"),
    "model": ("Model",),
    "sequences": ("sessions", "walks"),
    "training": ("resume", "train", "train_classifier", "update"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"w2v_hs.api.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'w2v_hs' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
