"""The one home of defaults, ranges and limits. The command line's options are made from `Settings`."""

import math
import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self, TypedDict

from w2v_hs.errors import SettingsError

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
FORMATS = ("model", "text", "binary", "glove", "npy", "projector", "fasttext")
SEARCHES = ("exact", "beam", "greedy")
_CBOW_RATE = 0.09

FITTED = "epochs", "sample"  # to the corpus, unless they are given
PRESETS: dict[str, dict[str, Any]] = {
    "text": {},
    "items": {"min_count": 1, "sample": 0.0, "dim": 128, "collapse_repeats": True},
}

StrPath = str | os.PathLike[str]
Columns = str | int | Sequence[str | int] | None


def _setting(default: Any, help: str, kind: Any = None, low: float = 1, high: float = 2**62) -> Any:
    """`kind` is a type or a tuple of choices. By default it is the default's type."""
    return field(
        default=default, metadata={"help": help, "kind": kind or type(default), "range": (low, high)}
    )


@dataclass(frozen=True)
class Settings:
    """The choices that shape a model. A model keeps them."""

    arch: str = _setting(
        "skipgram", "Predict a word from each context word, or from all.", ("skipgram", "cbow")
    )
    context: str = _setting("mean", "How CBOW combines the context's vectors.", ("mean", "sum"))
    objective: str = _setting("hs", "Hierarchical softmax or negative sampling.", ("hs", "negative"))
    negative: int = _setting(5, "Noise words for --objective negative.", high=1_000)
    tree: str = _setting(
        "learned",
        "learned is a Huffman code with similar words regrouped after a short pilot.",
        ("learned", "huffman", "balanced"),
    )
    dim: int = _setting(100, "Numbers in a vector.", high=MAX_DIM)
    window: int = _setting(5, "The most context words on each side.", high=MAX_WINDOW)
    fixed_window: bool = _setting(False, "Always use the whole window, not a random part.")
    epochs: int = _setting(4, "Passes over the corpus, not counting the pilot.", high=100_000)
    min_count: int = _setting(5, "Drop rarer words. With --vocab the default is 1.")
    max_vocab: int | None = _setting(None, "Keep only the N most frequent words.", int, 2, MAX_VOCABULARY)
    sample: float = _setting(3e-4, "Thin out words above this frequency; 0 keeps all.", low=0, high=1)
    learning_rate: float = _setting(
        0.05, f"The starting rate. CBOW's default is {_CBOW_RATE}.", low=1e-9, high=1e6
    )
    seed: int = _setting(1, "With one thread and the same kind of CPU, a seed repeats a run.", low=0)
    lowercase: bool = _setting(False, "Lower-case the text, and later the queries.")
    tokenizer: str = _setting(
        "whitespace", "words drops punctuation, for raw prose.", ("whitespace", "words")
    )
    collapse_repeats: bool = _setting(False, "Read a token repeated in a row as one.")
    subwords: bool = _setting(False, "Fit character n-gram vectors too, which give a vector to any spelling.")
    preset: str = _setting("text", "items suits sessions, playlists and graph walks.", tuple(PRESETS))
    labels: str = _setting("none", "", ("none", "one", "several"))
    """This is no option. A classifier's is how many labels a line of its training data had."""
    label_separator: str | None = _setting(None, "", str)
    """What parted the labels in a cell of that data."""
    spelling_rules: int = _setting(2, "", high=2)
    """This is no option. A model of format 1 has 1, and goes on reading text as it was trained to."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, kind = getattr(self, setting.name), setting.metadata["kind"]
            if isinstance(kind, tuple):
                check_choice(setting.name, value, kind)
            elif kind is bool:
                check_choice(setting.name, value, (False, True))
                object.__setattr__(self, setting.name, bool(value))
            elif kind is not str and (value is not None or setting.default is not None):
                low, high = setting.metadata["range"]
                object.__setattr__(self, setting.name, check_number(setting.name, value, low, high, kind))

    @classmethod
    def resolve(cls, preset: str = "text", **given: Any) -> Self:
        """Settings from the options that a user gave, with defaults that suit them."""
        check_choice("preset", preset, tuple(PRESETS))
        given = {name: value for name, value in given.items() if value is not None}
        chosen = cls(preset=preset, **PRESETS[preset] | given)
        for name, other, needed in ("context", "arch", "cbow"), ("negative", "objective", "negative"):
            if getattr(chosen, name) != getattr(cls, name) and getattr(chosen, other) != needed:
                raise SettingsError(f"--{name} has no effect without --{other} {needed}.")
        if chosen.objective == "negative" and chosen.tree != cls.tree:
            raise SettingsError("--tree has no effect with --objective negative.")
        return chosen if "learning_rate" in given else replace(chosen, learning_rate=chosen.default_rate)

    @property
    def default_rate(self) -> float:
        if self.arch == "skipgram":
            return Settings.learning_rate
        # A sum is that many times the mean.
        return _CBOW_RATE / (1 if self.context == "mean" else self.mean_contexts)

    @property
    def has_pilot(self) -> bool:
        return self.objective == "hs" and self.tree == "learned"

    @property
    def mean_contexts(self) -> int:
        """Context words in an average window, away from the ends of a line."""
        return 2 * self.window if self.fixed_window else self.window + 1


class Options(TypedDict, total=False):
    """The keywords of `train` that become `Settings`."""

    preset: Literal["text", "items"]
    arch: Literal["skipgram", "cbow"]
    context: Literal["mean", "sum"]
    objective: Literal["hs", "negative"]
    negative: int
    tree: Literal["learned", "huffman", "balanced"]
    dim: int
    window: int
    fixed_window: bool
    epochs: int
    min_count: int
    max_vocab: int | None
    sample: float
    learning_rate: float
    seed: int
    lowercase: bool
    tokenizer: Literal["whitespace", "words"]
    collapse_repeats: bool
    subwords: bool


class ClassifierOptions(TypedDict, total=False):
    """Those of `train_classifier`."""

    dim: int
    epochs: int
    learning_rate: float
    min_count: int
    max_vocab: int | None
    seed: int
    lowercase: bool
    tokenizer: Literal["whitespace", "words"]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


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
