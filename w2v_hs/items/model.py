"""An item model is a word model whose words are ids."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from w2v_hs.model.spelling import Spelling
from w2v_hs.words.model import WordModel
from w2v_hs.words.settings import WordSettings

_DEFAULTS: dict[str, Any] = {"min_count": 1, "sample": 0.0, "dim": 128, "collapse_repeats": True}
_DEFAULTS["tokenizer"] = "whitespace"  # an id is never prose


@dataclass
class ItemModel(WordModel):
    KIND: ClassVar[str] = "items"

    backward: float = 1.0  # see `Recipe`

    @property
    def spelling(self) -> Spelling:
        return replace(super().spelling, are_ids=True)


def untrained(given: dict[str, Any]) -> tuple[WordModel, dict[str, Any]]:
    """A model of the kind that the settings ask for, and all the settings that are not to be fitted."""
    if given.get("preset") != "items":
        return WordModel(WordSettings.resolve(given)), given
    return ItemModel(WordSettings.resolve(_DEFAULTS | given)), _DEFAULTS | given
