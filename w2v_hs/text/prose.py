"""Telling raw prose from prepared text, and choosing how to read it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from w2v_hs.errors import log
from w2v_hs.model.spelling import UNSPACED
from w2v_hs.model.vectors import Vectors
from w2v_hs.settings import Settings
from w2v_hs.text.blocks import Block
from w2v_hs.text.spool import Census

_SAMPLE_BYTES = 1 << 17

# These patterns match a text's outline, in which each character stands for its kind: see `_outline`.
_WORD_OR_SIGN = re.compile(r"^[-(!.,]*+(?:[aACT0]++[-!.,]*+)*$")
_CODE = re.compile(r"=|[aA]\(")
_ATTACHED = re.compile(r"[aACT]\.*+[,!][.,!]*+$")
# A full stop counts only at the end of a sentence, since tokenised text keeps those of abbreviations.
_FULL_STOP = re.compile(r"\.(?<=[aACT]\.)(?= *\n| [AC])")
_UNSPACED = re.compile("[CT]")
_CLAUSES = re.compile(r"C[.,!]++C|T{20}")
_UNBROKEN_LINE = re.compile(r"(?m)^[CT]{4}\S*+$")


def tokenizer_for(sample: list[Block]) -> str:
    """The one that suits the start of a corpus. That is whitespace unless it is plainly raw prose."""
    if any(block.presplit for block in sample):
        return "whitespace"
    text = b"".join(block.text for block in sample)[:_SAMPLE_BYTES].decode(errors="ignore")
    text = text.replace("__label__", "")
    outline = text.translate({ord(character): _outline(character) for character in set(text)})
    tokens = Counter(outline.split())
    if letters := len(_UNSPACED.findall(outline)):
        whole = {*filter(_CLAUSES.search, tokens), *_UNBROKEN_LINE.findall(outline)}
        uncut = sum(tokens[token] * len(_UNSPACED.findall(token)) for token in whole)
        if uncut > max(letters / 2, len(outline) / 20):
            return "segment"

    def count(pattern: re.Pattern[str]) -> int:
        return sum(times for token, times in tokens.items() if pattern.search(token))

    attached, total = count(_ATTACHED) + len(_FULL_STOP.findall(outline)), tokens.total()
    is_words = count(_WORD_OR_SIGN) > 0.85 * total and count(_CODE) < 0.03 * total
    is_raw = attached > max(0.015 * total, 2 * (tokens["."] + tokens[","]))
    return "words" if is_words and is_raw else "whitespace"


def warn_of_clauses(census: Census) -> None:
    """The start of a corpus cannot show that a script without spaces comes later. Its distinct tokens do."""
    packed = census.lexicon.packed()
    pieces = np.array_split(packed, 1 + len(packed) // 1000)
    sample = b"".join(piece.tobytes() for piece in pieces[:: 1 + len(pieces) // 100])
    if tokenizer_for([Block(sample.replace(b"\0", b"\n"))]) == "segment":
        log.warning("Part of %s has no spaces between its words. Give --tokenizer segment.", census.name)


def _outline(character: str) -> str:
    """Letters become a and A, or C and T in scripts like Chinese and Thai. Signs become one of a few."""
    category = unicodedata.category(character)
    if character in ".,\n" or character.isspace():
        return character if character in ".,\n" else " "
    if UNSPACED.match(character):
        return "C" if character > "\u3000" else "T"
    if character in "=_{}<>\\|":
        return "="
    if category[0] in "LMN" or category == "Cf":
        return "0" if category[0] == "N" else "A" if character.isupper() else "a"
    if category == "Pd" or character in "'’":
        return "-"
    return "(" if category == "Ps" else "!" if category[0] == "P" else "+"


def fit_spelling[Own: Settings](settings: Own, tokenizer: str, given: Collection[str], lists: str) -> Own:
    """With this tokenizer and in lower case, unless the user has `given` otherwise.

    `lists` names any option that brings words of its own, whose spelling the text has to match.
    """
    if tokenizer == "whitespace" or "tokenizer" in given:
        return settings
    if lists:
        log.warning(
            f"This is raw prose, but with {lists} it is read as it stands, punctuation and all. "
            f"If that is not meant, add: --tokenizer {tokenizer} --lowercase"
        )
        return settings
    reason = "raw prose. To read it as it stands, give --tokenizer whitespace"
    return settings.fitted({"tokenizer": tokenizer, "lowercase": True}, given, reason)


def spelling_of(vectors: Vectors, tokenizer: str) -> dict[str, Any]:
    """How to read text for which this tokenizer is best, so that its words match those of the vectors."""
    words = [word for word in vectors.words[:50_000] if word.isalpha()]
    lower, cased = sum(map(str.islower, words)), sum(word != word.lower() for word in words)
    has_punctuation = tokenizer_for([Block(" ".join(vectors.words[:20_000]).encode())]) == "words"
    return {"tokenizer": "whitespace" if has_punctuation else tokenizer, "lowercase": 100 * cased < lower}
