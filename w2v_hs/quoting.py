"""Keeping users' words and file names inert when they are shown on a terminal."""

import os
import re
import shlex

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str, keep: str = "") -> str:
    """The text with its control characters escaped, bar those to `keep`, so that it cannot give commands."""
    return _CONTROLS.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def command_line(*arguments: object) -> str:
    """The arguments, quoted so that the user can paste them into this system's shell."""
    words = map(str, arguments)
    if os.name == "nt":
        return " ".join(word if re.fullmatch(r"[-\w.:/\\]+", word) else f'"{word}"' for word in words)
    return shlex.join(words)
