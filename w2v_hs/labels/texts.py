"""Labelled texts: __label__ lines, a table's columns, or a program's lists.

Which labels a cell holds is decided for a whole column at once, from all its distinct cells.
"""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, count, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import DataError, SettingsError, log
from w2v_hs.kernels.helpers import Ragged
from w2v_hs.labels.model import MARK
from w2v_hs.settings import MAX_LABEL_BYTES
from w2v_hs.storage.reader import Reader, count_lines
from w2v_hs.storage.tables.table import cell_text, is_list, refuse_floats
from w2v_hs.text.blocks import Block, Share, Source
from w2v_hs.text.sources import open_source, open_texts

_MARKED = re.compile(rf"({MARK}(?<![^\s\0]{MARK})[^\s\0]+)")
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}
WHOLE_CELLS = "none"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"{_QUOTED}|[-\d.]+(?=\s+[-\d.\s]*$)|[^,\s][^,]*", re.DOTALL)
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_QUOTED}|[-\d.]+)\)")
_PRINTED_LIST = re.compile(r"""(?s)\[.*\]|\{.*\}|\(['"].*\)""")
_SHARE = 0.2  # of the labels: so many must show a sign before it counts

Cell = str | tuple[str, ...]  # text that is yet to be read, or else labels


class Labels(NamedTuple):
    names: list[str]  # any that were known beforehand, and then the others in sorted order
    pairs: np.ndarray  # line << 32 | label, sorted, with lines counted from 0
    mentions: np.ndarray  # how often each label was written
    separator: str | None


class Labelled(Source):
    """The texts of another source. Once they have been read, `labels` gives theirs."""

    def __init__(
        self, data: Any, reader: Reader, separator: str | None, given: Any, left_out: Iterable[Path] = ()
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
        values = np.array([numbers[label] for labels in own for label in labels], np.int32)
        found = Ragged.of_sizes(list(map(len, own)), values).take(cells)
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
        raise DataError(f"Several label columns must each hold 0 or 1, and {name} has {error}.") from None
    return [tuple(compress(columns, row)) for row in zip(*flags, strict=True)]


def _label_cell(value: Any) -> Cell:
    if isinstance(value, str):
        return value.strip()
    if is_list(value):
        return tuple(cell_text(item).strip().removeprefix(MARK) for item in value)
    return cell_text(value)


def read_cells(
    name: str, cells: Sequence[Cell], rows: int, separator: str | None, known: Collection[str] = ()
) -> tuple[list[tuple[str, ...]], str | None]:
    """Each cell's labels, and the separator that parted them. `known` labels help to tell."""
    if separator != WHOLE_CELLS:
        lists = _printed_lists(name, [cell for cell in cells if isinstance(cell, str)], separator, known)
        cells = [lists.get(cell, cell) for cell in cells]
    _refuse_flags(name, [cell for cell in cells if cell])
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    names = {text: _unmarked(text, separator) if text.startswith(MARK) else [text] for text in texts}
    distinct = {label for own in names.values() for label in own}
    if separator is None and not distinct.issubset(known):
        is_marked = any(text.startswith(MARK) for text in texts)
        separator = _find_separator(name, sorted(distinct.union(known)), rows, is_marked)
    if separator not in (None, WHOLE_CELLS, ""):
        for text, own in names.items():
            names[text] = [part for label in own for part in _parts(label, separator)]
    labels = [tuple(filter(None, names.get(cell, ()) if isinstance(cell, str) else cell)) for cell in cells]
    found = {label for own in labels for label in own}
    if not found.issubset(known):
        refuse_floats(name, "label", found)
    for label in found:
        if len(label.encode(errors="replace")) > MAX_LABEL_BYTES or "\0" in label:
            raise DataError(
                f"The label {label[:40]!r}... in {name} is over {MAX_LABEL_BYTES} bytes, the limit, or "
                "holds a NUL. If it is several labels, give --label-separator."
            )
    return labels, separator


def _unmarked(text: str, separator: str | None) -> list[str]:
    """A comma or semicolon after a marked label only ends it."""
    return [label.strip().rstrip(",;" * (separator != WHOLE_CELLS)) for label in text.split(MARK)[1:]]


def _parts(text: str, separator: str | None) -> list[str]:
    return [*filter(None, map(str.strip, text.split(separator)))]


def _printed_lists(
    name: str, texts: list[str], separator: str | None, known: Collection[str]
) -> dict[Cell, tuple[str, ...]]:
    """The items of the cells that are lists, as Python, NumPy, JSON or a database prints them."""
    printed = [text for text in texts if _PRINTED_LIST.fullmatch(text) and text not in known]
    items = {text: _ITEM.findall(_NUMPY_SCALAR.sub(r"\1", text[1:-1])) for text in printed}
    quoted = {text for text, own in items.items() if not own or own[0][0] in "'\""}
    lists: dict[Cell, tuple[str, ...]] = {text: tuple(map(_unquoted, own)) for text, own in items.items()}
    if len(printed) < sum(map(bool, texts)):  # among other cells, [deleted] or [0, 10] is one label
        return {text: lists[text] for text in quoted}
    is_known = all(label in known for own in lists.values() for label in own)
    sizes = set(map(len, lists.values()))
    if len(sizes) == 1 and sizes != {1} and not (quoted or separator or is_known):
        _refuse_flags(name, list(lists.values()))
        raise _two_readings(name, printed[0], ",")
    return lists


def _unquoted(item: str) -> str:
    for parse in json.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError):
            return str(parse(item)).strip() if item[0] in "'\"" else item.strip()
    return item


def _refuse_flags(name: str, cells: Sequence[Cell]) -> None:
    flags = {"0", "1", "0.", "1.", "0.0", "1.0", "True", "False", "true", "false"}
    are_flags = all(isinstance(cell, tuple) and len(cell) > 1 and flags.issuperset(cell) for cell in cells)
    if len(cells) > 1 and are_flags and len(set(map(len, cells))) == 1:
        raise DataError(
            f"The labels of {name} are rows of 0 and 1 with no names. Put each flag in a named column and "
            "repeat --label-column, or list the names of each row's labels."
        )


def _find_separator(name: str, cells: list[str], rows: int, is_marked: bool) -> str | None:
    """The sign at which cells plainly combine a smaller set of labels. Where they only may, it refuses.

    It is plain if labels change places, and also stand alone. The parts of a path or of a name do not.
    """
    for sign in "," if is_marked else "|;, ":
        split = [_parts(cell, sign) for cell in cells]
        combined, alone = [own for own in split if len(own) > 1], {own[0] for own in split if len(own) == 1}
        inside = {part for own in combined for part in own}
        moving = {own[0] for own in combined} & {part for own in combined for part in own[1:]}
        n_labels = len(inside | alone)
        is_decimal = sign == "," and all(re.fullmatch(r"-?\d+(,\d+)?", cell) for cell in cells)
        is_plain = min(len(moving), len(inside & alone)) >= _SHARE * len(inside) and n_labels < len(cells)
        recombined = sum(map(alone.issuperset, combined))  # cells whose parts all stand alone too
        is_plain |= bool(moving) and 2 * recombined > max(len(combined), 4)
        if combined and is_plain and not (is_decimal or is_marked):
            log.info("Chose --label-separator %r, since cells hold several labels.", sign)
            return sign
        if sign == " ":
            is_varied = moving and 2 * len(cells) > rows > 50
            is_doubtful = 2 * n_labels < len(cells) or 2 * recombined > len(combined) or is_varied
        elif sign == "," and not is_marked:
            is_doubtful = n_labels < len(cells) or moving
        else:
            is_doubtful = n_labels < sum(map(len, split)) and not is_decimal
        if combined and is_doubtful:
            raise _two_readings(name, next(cell for cell in cells if len(_parts(cell, sign)) > 1), sign)
    return None


def _two_readings(name: str, cell: str, sign: str) -> DataError:
    return DataError(
        f"In {name}, {cell[:80]!r} may be one label or several. To split such cells, add "
        f"--label-separator {sign!r}. To keep them whole, add --label-separator none."
    )
