"""Labels, from __label__ lines or from cells, as tokens that pass through any tokenizer unchanged."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.corpus.blocks import Block, Share
from w2v_hs.corpus.memory import Texts, cell_text, is_list
from w2v_hs.corpus.sources import Corpus, Source, open_source, open_texts
from w2v_hs.errors import DataError, SettingsError
from w2v_hs.model.spelling import Spelling
from w2v_hs.settings import MAX_LABEL_BYTES, Columns
from w2v_hs.storage.decoding import Encoding
from w2v_hs.storage.tables.columns import column_names

MARK = "__label__"
_MARKED = re.compile(rb"(__label__(?<![!-~]__label__)[^\s\0]*)")
_PREFIX = "ǂ_"  # a letter with no case, which hexadecimal digits follow
_MOVING_SHARE = 0.2


class Labelling(NamedTuple):
    """Where the labels are. With no column, they are marked among the words."""

    column: str | None = None
    separator: str | None = None


def label_token(label: str) -> str:
    if len(spelled := label.replace("\0", " ").encode(errors="replace")) > MAX_LABEL_BYTES:
        raise DataError(
            f"The label {label[:40]!r}... is over {MAX_LABEL_BYTES} bytes, the limit. Is it text?"
        )
    return _PREFIX + spelled.hex()


def label_of(token: str) -> str:
    """The reverse of `label_token`."""
    return bytes.fromhex(token.removeprefix(_PREFIX)).decode(errors="replace")


def label_tokens_in(packed: np.ndarray) -> list[str]:
    """The labels among packed tokens, sorted."""
    return sorted(re.findall(f"\0({_PREFIX}(?:[0-9a-f]{{2}})+)(?=\0)", "\0" + str(packed.data, "utf-8")))


def open_labelled(
    data: Corpus, encoding: Encoding, column: Columns, left_out: Iterable[Path], labelling: Labelling
) -> Source:
    if isinstance(data, Source):
        return data
    if labelling.column is None:
        if labelling.separator is not None:
            raise SettingsError("--label-separator needs --label-column.")
        return MarkedLines(open_source(data, encoding, column, left_out))
    if not (columns := column_names(column)):
        raise SettingsError("--label-column needs --column, which names the text.")
    if labelling.column in columns:
        raise SettingsError(f"{labelling.column!r} cannot be both the text and the labels.")
    tokens = partial(_cell_tokens, separator=labelling.separator)
    return open_source(data, encoding, (labelling.column, *columns), left_out, tokens)


def with_labels(texts: Any, labels: Iterable[Any] | None, separator: str | None = None) -> Any:
    """Texts in memory beside their labels, as one `Source`. With no labels, the texts as they were given."""
    if labels is None:
        return texts
    source = open_texts(texts, Encoding())
    if not isinstance(source, Texts) or isinstance(labels, str):
        raise SettingsError("labels= goes with a list of texts, and has an entry for each.")

    def rows() -> Iterator[tuple[Any, ...]]:
        cells, missing = iter(labels), object()
        for row in source.items:
            if (cell := next(cells, missing)) is missing:
                raise DataError("There are more texts than entries in labels=.")
            yield _cell_tokens(cell, separator), *row
        if next(cells, missing) is not missing:
            raise DataError("There are more entries in labels= than texts.")

    return Texts(rows())


def find_separator(name: str, labels: Collection[str], may_split: bool) -> str | None:
    """What parts the labels, if cells that were each read as one are combinations of fewer.

    That is certain only if their parts change places. Otherwise they may be paths, such as Home|Kitchen.
    """
    for separator, most in ("|", 1), (";", 1), (",", 1), (" ", 0.5):
        cells = [[*filter(None, map(str.strip, label.split(separator)))] for label in labels]
        first, later = (
            {part for cell in cells for part in cell[:1]},
            {part for cell in cells for part in cell[1:]},
        )
        if len(first | later) < most * len(labels):
            if may_split and len(first & later) >= _MOVING_SHARE * len(first | later):
                return separator
            example = next(label for label in labels if separator in label)
            raise DataError(
                f"In {name}, {example!r} may be one label or several. To split such cells, add "
                f"--label-separator {separator!r}. To keep them whole, add --label-separator none."
            )
    return None


class MarkedLines:
    """A `Source` in which a token that starts with __label__ is a label, as in fastText's files."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.name, self.files, self.location = source.name, source.files, source.location

    def blocks(self, spelling: Spelling, share: Share) -> Iterator[Block]:
        for block in self._source.blocks(spelling, share):
            parts = _MARKED.split(block.text)
            parts[1::2] = map(_marked_tokens, parts[1::2])
            yield block._replace(text=b"".join(parts))


@lru_cache(1 << 16)
def _marked_tokens(marked: bytes) -> bytes:
    found = marked.decode().split()  # the pattern knows only the spaces of ASCII
    tokens = (
        label_token(token[len(MARK) :]) if token.startswith(MARK) and token != MARK else token
        for token in found
    )
    return " ".join(tokens).encode()


def _cell_tokens(cell: Any, separator: str | None) -> str:
    if is_list(cell):
        return " ".join(_cell_tokens(item, "none") for item in cell)
    is_whole = isinstance(cell, float) and cell.is_integer()  # as pandas makes integers beside a missing one
    return _text_tokens(cell_text(int(cell) if is_whole else cell).strip(), separator)


@lru_cache(1 << 16)
def _text_tokens(text: str, separator: str | None) -> str:
    if separator != "none" and re.fullmatch(r"\[.*\]", text):  # a list, as pandas writes one to CSV
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return _cell_tokens(ast.literal_eval(text), None)
    names = text.split(MARK) if text.startswith(MARK) else [text]
    if separator not in (None, "none", ""):
        names = [part for name in names for part in name.split(separator)]
    return " ".join(label_token(name) for name in map(str.strip, names) if name)
