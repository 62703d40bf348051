"""The settings of a word model."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from w2v_hs.errors import SettingsError
from w2v_hs.settings import MAX_WINDOW, Settings, setting

COUNTING = "preset", "min_count", "max_vocab", "lowercase", "tokenizer", "collapse_repeats"
_CBOW_RATE = 0.09


@dataclass(frozen=True)
class WordSettings(Settings):
    FITTED: ClassVar[tuple[str, ...]] = *Settings.FITTED, "sample"

    preset: str = setting("text", "items suits sessions, playlists and graph walks.", ("text", "items"))
    arch: str = setting("skipgram", "Predict from each context word, or from all.", ("skipgram", "cbow"))
    context: str = setting("mean", "How CBOW combines the context's vectors.", ("mean", "sum"))
    objective: str = setting("hs", "Hierarchical softmax or negative sampling.", ("hs", "negative"))
    negative: int = setting(5, "Noise words for --objective negative.", high=1_000)
    tree: str = setting("learned", "learned groups by meaning.", ("learned", "huffman", "balanced"))
    window: int = setting(5, "The most context words on each side.", high=MAX_WINDOW)
    fixed_window: bool = setting(False, "Always use the whole window, not a random part.")
    sample: float = setting(3e-4, "Thin out words above this frequency; 0 keeps all.", low=0, high=1)
    collapse_repeats: bool = setting(False, "Read a token repeated in a row as one.")
    subwords: bool = setting(False, "Fit character n-gram vectors too, which give a vector to any spelling.")

    @classmethod
    def resolve(cls, given: dict[str, Any]) -> Self:
        """The settings that a user has given, with the learning rate that suits them."""
        chosen = cls(**given)
        for name, other, needed in ("context", "arch", "cbow"), ("negative", "objective", "negative"):
            if getattr(chosen, name) != getattr(cls, name) and getattr(chosen, other) != needed:
                raise SettingsError(f"--{name} has no effect without --{other} {needed}.")
        if chosen.objective == "negative" and chosen.tree != cls.tree:
            raise SettingsError("--tree has no effect with --objective negative.")
        return chosen if "learning_rate" in given else replace(chosen, learning_rate=chosen.default_rate)

    @property
    def default_rate(self) -> float:
        if self.arch == "skipgram":
            return super().default_rate
        return _CBOW_RATE / (1 if self.context == "mean" else self.mean_contexts)  # a sum is that much longer

    @property
    def has_pilot(self) -> bool:
        return self.objective == "hs" and self.tree == "learned"

    @property
    def mean_contexts(self) -> int:
        """Context words in an average window, away from the ends of a line."""
        return 2 * self.window if self.fixed_window else self.window + 1

    @property
    def work_per_token(self) -> float:
        path_share = (self.negative + 1) / 16 if self.objective == "negative" else 1
        return self.mean_contexts * max(self.dim, 64) * path_share
