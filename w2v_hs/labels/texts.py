"""Labelled texts: __label__ lines, a table's columns, or a program's lists."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import DataError, SettingsError
from w2v_hs.labels.cells import MARK, Cell, read_cells
from w2v_hs.storage.reader import Reader, count_lines
from w2v_hs.storage.tables.table import cell_text, is_list
from w2v_hs.text.blocks import Block, Share, Source
from w2v_hs.text.lexicon import Ragged
from w2v_hs.text.sources import open_source, open_texts

_MARKED = re.compile(rf"({MARK}(?<![^\s\0]{MARK})[^\s\0]+)")
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}


class Labels(NamedTuple):
    names: list[str]  # any that were known beforehand, and then the others in sorted order
    pairs: np.ndarray  # line << 32 | label, sorted, with lines counted from 0
    mentions: np.ndarray  # how often each label was written
    separator: str | None


class Labelled(Source):
    """The texts of another source. Once they have been read, `labels` gives theirs."""

    def __init__(
        self,
        data: Any,
        reader: Reader,
        separator: str | None,
        given: Any = None,
        left_out: Iterable[Path] = (),
    ) -> None:
        """The labels are `given`, or else in the reader's `aside` columns, or else marked among the words."""
        if given is not None and (isinstance(data, str) or isinstance(given, str) or reader.aside):
            raise SettingsError("labels= goes with a list of texts, and has an entry for each.")
        if reader.aside and not reader.columns:
            raise SettingsError("--label-column needs --column, which names the text.")
        for column in set(reader.aside) & set(reader.columns):
            raise SettingsError(f"{column!r} cannot be both the text and the labels.")
        source = open_source(data, reader, left_out) if given is None else open_texts(data, reader)
        self._source = source
        self._label_columns, self._separator, self._given, self.n_lines = reader.aside, separator, given, 0
        self.name, self.files, self.location = source.name, source.files, source.location
        self._cells: dict[Cell, int] = defaultdict(count().__next__)
        self._found = [(np.empty(0, np.int64), np.empty(0, np.int64))]

    def read(self, share: Share) -> Iterator[Block]:
        for block in self._source.blocks(share):
            if block.aside:
                self._note(self.n_lines, _cells_of(self.name, self._label_columns, block.aside))
            elif self._given is None and MARK.encode() in block.text:
                parts = _MARKED.split(block.text.decode())
                breaks = np.fromiter(map(str.count, parts[:-1:2], repeat("\n")), np.int64)
                self._note(self.n_lines + np.cumsum(breaks), parts[1::2])
                block = block._replace(text="".join(parts[::2]).encode())
            self.n_lines += count_lines(block.text)
            yield block
        self.columns = self._source.columns
        if self._given is not None:
            self._note(0, cells := _given_cells(self._given))
            if len(cells) != self.n_lines:
                raise DataError(f"There are {self.n_lines:,} texts, but {len(cells):,} entries in labels=.")

    def labels(self, known: Sequence[str] = ()) -> Labels:
        own, separator = read_cells(self.name, list(self._cells), self.n_lines, self._separator, {*known})
        names = [*known, *sorted({label for labels in own for label in labels}.difference(known))]
        numbers = {name: number for number, name in enumerate(names)}
        lines, cells = map(np.concatenate, zip(*self._found, strict=True))
        found = Ragged.of_lists([[numbers[label] for label in labels] for labels in own]).take(cells)
        if not len(found.values):
            raise DataError(
                f"Found no labels in {self.name}. Start each line with {MARK}NAME, or give a table's "
                "--column and --label-column."
            )
        pairs = np.sort(lines[found.owners] << 32 | found.values)
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        return Labels(names, pairs, np.bincount(found.values, minlength=len(names)), separator)

    def _note(self, lines: int | np.ndarray, cells: Sequence[Cell]) -> None:
        """`lines` has the line of each cell, or that of the first of a cell for each line."""
        numbers = np.fromiter(map(self._cells.__getitem__, cells), np.int64, len(cells))
        self._found.append((lines + np.arange(len(cells)) if isinstance(lines, int) else lines, numbers))


def unmarked(block: Block) -> Block:
    has_marks = MARK.encode() in block.text
    return block._replace(text=_MARKED.sub("", block.text.decode()).encode()) if has_marks else block


def _given_cells(labels: Any) -> list[Cell]:
    """A data frame is read as a table is, and an array of one column is that column."""
    if hasattr(labels, "columns"):
        columns = [labels[name].to_list() for name in labels.columns]
        return _cells_of("labels=", list(map(str, labels.columns)), columns)
    return _cells_of("labels=", (), [list(labels.toarray() if hasattr(labels, "toarray") else labels)])


def _cells_of(name: str, columns: Sequence[str], values: Sequence[list[Any]]) -> list[Cell]:
    try:
        if len(values) == 1:
            return list(map(_label_cell, values[0]))
        flags = [[_FLAGS[cell_text(value).strip().lower()] for value in own] for own in values]
    except TypeError as error:
        raise DataError(f"A label of {name} cannot be read: {error}.") from None
    except KeyError as error:
        found = f"{name} has {error} in one"
        raise DataError(f"Several label columns must each hold 0 or 1, and {found}.") from None
    return [tuple(compress(columns, row)) for row in zip(*flags, strict=True)]


def _label_cell(value: Any) -> Cell:
    if isinstance(value, str):
        return value.strip()
    if is_list(value):
        return tuple(cell_text(item).strip().removeprefix(MARK) for item in value)
    return cell_text(value)
