"""The settings of a classifier."""

from dataclasses import dataclass
from typing import ClassVar

from w2v_hs.settings import Settings


@dataclass(frozen=True)
class LabelSettings(Settings):
    FITTED: ClassVar[tuple[str, ...]] = *Settings.FITTED, "dim", "min_count"
