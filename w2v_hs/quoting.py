"""Keeping users' words and file names inert when they are shown on a terminal."""

import os
import re
import shlex

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

_CHOICES = "negative|cbow|words|whitespace|none|npy|projector|replace|ignore|beam|greedy"
_OPTION = re.compile(
    rf"w2v-hs [a-z][^\n]*|(?:export|train|srun) --\S+"
    rf"|(?<![^\s(])--([a-z][a-z-]*)(?: (\d+(?:\.\d+)?\b(?!,\d)|'.')| ({_CHOICES})\b)?",
    re.MULTILINE,
)


def printable(text: str, keep: str = "") -> str:
    """The text with its control characters escaped, bar those to `keep`, so that it cannot give commands."""
    return _CONTROLS.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def command_line(*arguments: object) -> str:
    """The arguments, quoted so that the user can paste them into this system's shell."""
    words = map(str, arguments)
    if os.name == "nt":
        return " ".join(word if re.fullmatch(r"[-\w.:/\\]+", word) else f'"{word}"' for word in words)
    return shlex.join(words)


def in_python(message: str) -> str:
    """Write options as keywords: --min-count 3 as min_count=3. Commands to type stay as they are."""

    def keyword(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        name, value = found[1].replace("-", "_"), found[2] or (found[3] and repr(found[3]))
        return f"{name}={value}" if value else f"`{name}`"

    return _OPTION.sub(keyword, message)
