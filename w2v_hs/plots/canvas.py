"""What the pictures share: their look, safe text, and saving."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from w2v_hs.errors import SettingsError, log
from w2v_hs.settings import StrPath
from w2v_hs.storage.outputs import check_writable, create

File = StrPath | None  # where to save something, if anywhere
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#5b4b9a", "#3a9bbf", "#444444"
GREY = "#8c8c8c"
_BASE_FONT = "DejaVu Sans"
_LONGEST_LABEL = 40
_STYLE: Any = {
    "text.parse_math": False,  # "$x$" is a word
    "text.usetex": False,
    "font.size": 9,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "w2v-hs",
    "savefig.dpi": 200,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def label(word: str) -> str:
    """The word with its unprintable characters escaped, shortened if it would swamp the picture."""
    text = "".join(c if c.isprintable() or c in "\u200c\u200d" else ascii(c)[1:-1] for c in word)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


@contextmanager
def drawing(size: tuple[float, float], words: Iterable[str], output: File) -> Iterator[Figure]:
    """A figure, `size` inches large, whose fonts cover the words. It is saved when the block ends."""
    if output is not None:
        format = Path(output).suffix.lower()[1:]
        if format not in ("png", "svg", "pdf"):
            advice = "Use .png, .svg or .pdf."
            raise SettingsError(f"Cannot tell a picture format from the name {output}. {advice}")
        check_writable(Path(output))
    fonts = _fonts_for(set("".join(map(label, words))))
    with matplotlib.rc_context(_STYLE | {"font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(missing from|does not support)")  # said once already
        figure = Figure(size)
        FigureCanvasAgg(figure)
        yield figure
        if output is not None:
            with create(Path(output)) as file:
                figure.savefig(file, format=format, bbox_inches="tight")


def _fonts_for(characters: set[str]) -> list[str]:
    """The base font, then installed ones, plain sans first, for the characters that it lacks."""
    base = font_manager.get_font(font_manager.findfont(_BASE_FONT))
    missing = set(map(ord, characters)) - base.get_charmap().keys()
    fonts = [_BASE_FONT]
    paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(paths, key=lambda path: ("Regular" not in path, "Sans" not in path, path)):
        with suppress(OSError, RuntimeError):  # a font that FreeType cannot use
            font = font_manager.get_font(path)
            if font.scalable and (covered := missing & font.get_charmap().keys()):
                font_manager.fontManager.addfont(path)
                fonts.append(font.family_name)
                missing -= covered
    if missing:
        message = "No installed font has %r, so some labels show boxes. Install one, such as Noto Sans."
        log.warning(message, "".join(map(chr, sorted(missing)[:8])))
    return fonts
