"""The settings of a classifier."""

import re
from dataclasses import dataclass
from typing import ClassVar

from w2v_hs.errors import SettingsError
from w2v_hs.settings import Settings, setting


@dataclass(frozen=True)
class LabelSettings(Settings):
    FITTED: ClassVar[tuple[str, ...]] = *Settings.FITTED, "dim", "min_count", "word_ngrams", "char_ngrams"

    word_ngrams: int = setting(1, "Also learn from runs of up to so many words.", high=100)
    char_ngrams: str = setting("none", "Also learn from runs of MIN-MAX characters, such as 2-4, or none.")
    balance: bool = setting(False, "Let every label count equally, however rare.")

    def __post_init__(self) -> None:
        super().__post_init__()
        is_range = re.fullmatch(r"[1-9]\d?-[1-9]\d?", str(self.char_ngrams))
        if self.char_ngrams != "none" and not (is_range and self.lengths[0] <= self.lengths[1]):
            raise SettingsError(f"--char-ngrams takes a range such as 2-4 or none, not {self.char_ngrams!r}.")

    @property
    def lengths(self) -> list[int]:
        """Of the shortest and the longest character n-grams."""
        return list(map(int, self.char_ngrams.replace("none", "0-0").split("-")))
