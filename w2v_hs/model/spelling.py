"""How text becomes words: the tokenizers' character rules, and case and accent folding."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

lazy from icu4py.breakers import WordBreaker

from w2v_hs.errors import check_extra
from w2v_hs.kernels.layouts import CharacterKind
from w2v_hs.settings import Settings

Phrase = tuple[str, ...]
PHRASE_JOINER = "_"
SPELLING_RULES = 2  # a model of format 1 has 1, and goes on reading text as it was trained to
FASTTEXT_RULES = 0  # only ASCII blanks part tokens, and none is too long
JOINERS = "-'’‐‑·׳״\u00ad\u200c\u200d"  # apostrophes, hyphens, Catalan and Hebrew marks, invisible joiners
_PARTING = re.compile(r"[\s␣␛\ufeff]")
_INVISIBLES = "\u2060\u200e\u200f"  # the word joiner, and the marks of writing direction


UNSPACED = re.compile(
    "([\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece"  # Thai and Lao
    "\u1000-\u103f\u1780-\u17d3"  # Burmese and Khmer
    "\u3005-\u3007\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff\uff66-\uff9f"  # Japanese
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af]+)"  # Chinese characters
)
"""A run of letters in a script that puts no spaces between its words."""


def segmented(text: str) -> str:
    """With spaces around the words of such runs, by ICU's dictionaries. Each run is cut on its own."""
    if len(parts := UNSPACED.split(text)) > 1:
        check_extra("segment", "icu4py", "Cutting text without spaces into words")
        parts[1::2] = " ".join(WordBreaker("\n".join(["", *parts[1::2], ""]), "en")).split("\n")[1:-1]
    return "".join(parts)


def as_one_token(name: str) -> str:
    """An id that no whitespace parts: a space becomes ␣, and other blanks ␛ and four hexadecimal digits.

    So do those two signs themselves, which makes the spelling reversible.
    """
    return _PARTING.sub(lambda found: "␣" if found[0] == " " else f"␛{ord(found[0]):04x}", name)


def as_written(token: str) -> str:
    """The reverse of `as_one_token`."""
    return re.sub("␣|␛([0-9a-f]{4})", lambda found: chr(int(found[1], 16)) if found[1] else " ", token)


@dataclass(frozen=True)
class Spelling:
    """The choices by which a corpus was read, so that a query can be read the same way."""

    tokenizer: str = Settings.tokenizer
    lowercase: bool = Settings.lowercase
    rules: int = SPELLING_RULES
    are_ids: bool = field(default=False, compare=False)
    """True if the words are ids, whose blanks `as_one_token` may have respelt."""

    @property
    def folds(self) -> bool:
        """Whether `fold` can change a token."""
        return self.lowercase or self.tokenizer != "whitespace"

    def fold(self, text: str) -> str:
        """Give tokens that are the same word the same spelling."""
        if self.lowercase:
            text = text.lower()
            if self.rules > 1:
                text = text.replace("i\u0307", "i")  # Turkish İ, which Python gives a second dot
        if self.tokenizer != "whitespace":
            for invisible in self.invisibles:
                text = text.replace(invisible, "")
            text = unicodedata.normalize("NFC", text.replace("’", "'"))
        return text

    def kind_in_prose(self, character: str) -> CharacterKind:
        """What a character does under the `words` tokenizer."""
        category = unicodedata.category(character)
        if category[0] in "LN" or category == "Pc":
            return CharacterKind.LETTER
        if category[0] == "M":
            return CharacterKind.MARK
        if category != "Cn" and character in JOINERS + self.invisibles:
            return CharacterKind.JOINER
        return CharacterKind.DIGIT_JOINER if character in ".," else CharacterKind.SEPARATOR

    @property
    def invisibles(self) -> str:
        """The characters that are dropped from a word: the soft hyphen, and perhaps others."""
        return "\u00ad" + _INVISIBLES * (self.rules > 1)

    def split(self, query: str) -> list[str]:
        """The words of a short text. Corpora go through the compiled scanner, which needs Numba."""
        if self.tokenizer == "whitespace":
            return [self.fold(token) for token in query.split()]
        query = segmented(query) if self.tokenizer == "segment" else query
        kinds = "".join("d" if "0" <= c <= "9" else " LMJ. "[self.kind_in_prose(c)] for c in query)
        matches = re.finditer(r"[Ld](?:[LdM]|J(?=[Ld])|(?<=d)\.(?=d))*", kinds)
        return [self.fold(query[match.start() : match.end()]) for match in matches]

    def variants(self, query: str) -> Iterator[str]:
        """Vocabulary entries that a query may mean, the exact spelling first."""
        yield query
        yield self.fold(query)
        yield self.fold(as_one_token(query))
        yield PHRASE_JOINER.join(self.split(query))


@dataclass(frozen=True)
class Rules:
    """What makes a token."""

    spelling: Spelling = Spelling()
    phrases: Sequence[Phrase] = ()
    collapse_repeats: bool = False
