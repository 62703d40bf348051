"""The release, its defaults and limits, and the settings that every kind of model has."""

import math
import numbers
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import starmap
from typing import Any, ClassVar, Self

from w2v_hs.errors import SettingsError, log

__version__ = "0.3.0.dev0"

MAX_TOKEN_BYTES = 1_000
MAX_LABEL_BYTES = 480
MAX_ROW_BYTES = 1 << 28
MAX_DIM = 10_000
MAX_WINDOW = 1_000
MAX_VOCABULARY = 100_000_000
MAX_DISTINCT_TOKENS = 2_000_000_000
MAX_TOTAL_COUNT = 2**62
MAX_WALK_LENGTH = 1_000_000
MAX_THREADS = 1_024

ENCODING = "utf-8"
STRICT = "strict"
ENCODING_ERRORS = (STRICT, "replace", "ignore")
CHECKPOINT_SECONDS = 600.0
TOP_K = 10
MOVED_WORDS = 20
BEAM_WIDTH = 32
ANALOGY_WORDS = 300_000
SESSION_GAP = "30m"
WALKS, WALK_LENGTH = 80, 40
PHRASE_THRESHOLD = 0.5
CONNECTORS = "of,the,and,for,in,on,at,to,de,la,du,des,del,di,da,van,von,der,am,und,et,y"
MAX_CONNECTORS = 63
FORMATS = ("model", "text", "binary", "glove", "npy", "projector", "fasttext", "model2vec")
TOKENIZERS = ("whitespace", "words", "segment")
SEARCHES = ("exact", "beam", "greedy")

StrPath = str | os.PathLike[str]
Threads = int | None  # None means one for each core
Columns = str | int | Sequence[str | int] | None


def setting(default: Any, help: str, kind: Any = None, low: float = 1, high: float = 2**62) -> Any:
    """Declare a setting, and so an option and a keyword. `kind` is a type or a tuple of choices."""
    metadata = {"help": help, "kind": kind or type(default), "range": (low, high)}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """The choices that shape a model. A model keeps them."""

    FITTED: ClassVar[tuple[str, ...]] = "epochs", "learning_rate", "tokenizer", "lowercase"
    """The settings that are chosen to suit the data, unless they are given."""

    dim: int = setting(100, "Numbers in a vector.", high=MAX_DIM)
    epochs: int = setting(4, "Passes over the data.", high=100_000)
    learning_rate: float = setting(0.05, "The starting rate.", low=1e-9, high=1e6)
    min_count: int = setting(5, "Drop rarer words.")
    max_vocab: int | None = setting(None, "Keep only the N most frequent words.", int, 2, MAX_VOCABULARY)
    tokenizer: str = setting("whitespace", "words drops punctuation; segment also cuts Chinese.", TOKENIZERS)
    lowercase: bool = setting(False, "Lower-case the text, and later the queries.")
    seed: int = setting(1, "With one thread and the same kind of CPU, a seed repeats a run.", low=0)

    def __post_init__(self) -> None:
        for own in fields(self):
            value, kind = getattr(self, own.name), own.metadata["kind"]
            if isinstance(kind, tuple):
                check_choice(own.name, value, kind)
            elif kind is bool:
                check_choice(own.name, value, (False, True))
                object.__setattr__(self, own.name, bool(value))
            elif kind is not str and (value is not None or own.default is not None):
                low, high = own.metadata["range"]
                object.__setattr__(self, own.name, check_number(own.name, value, low, high, kind))

    @classmethod
    def described(cls) -> Iterator[tuple[str, Any, str]]:
        """Each setting's name, its type or choices, and its help with its default."""
        for own in fields(cls):
            default = "to suit the data" if own.name in cls.FITTED else own.default
            suffix = "" if default is None or default is False else f"  [default: {default}]"
            yield own.name, own.metadata["kind"], own.metadata["help"] + suffix

    def fitted(self, chosen: dict[str, Any], given: Collection[str], reason: str) -> Self:
        """With the values that were `chosen` for the data, except where the user has `given` one."""
        if chosen := {name: value for name, value in chosen.items() if name not in given}:
            log.info("Chose %s for %s.", " ".join(starmap(_as_option, chosen.items())), reason)
        return replace(self, **chosen)

    @property
    def default_rate(self) -> float:
        return Settings.learning_rate

    @property
    def work_per_token(self) -> float:
        """Roughly, in multiplications for each node of a path. It sets how many tokens make a short task."""
        return 6 * max(self.dim, 64)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _as_option(name: str, value: object) -> str:
    return flag(name if value else f"no_{name}") if isinstance(value, bool) else f"{flag(name)} {value}"


def check_choice(name: str, value: object, choices: tuple) -> None:
    if value not in choices:
        raise SettingsError(f"{flag(name)} must be one of {', '.join(map(str, choices))}, not {value!r}.")


def check_number(name: str, value: Any, low: float = 1, high: float = math.inf, kind: type = int) -> Any:
    """The value as a plain `kind`, if it is such a number within the range."""
    if not isinstance(value, numbers.Integral if kind is int else numbers.Real) or not low <= value <= high:  # type: ignore[operator]
        what = "a whole number" if kind is int else "a number"
        bounds = f"from {low:,} to {high:,}" if high < 2**62 else f"of at least {low:,}"
        raise SettingsError(f"{flag(name)} must be {what} {bounds}, not {value!r}.")
    return kind(value)


def given_only(**options: Any) -> dict[str, Any]:
    """Those that the user gave, so that the defaults stand for the rest."""
    return {name: own for name, own in options.items() if own is not None and (type(own) is not tuple or own)}
