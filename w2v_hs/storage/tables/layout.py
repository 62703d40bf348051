"""What the first rows of a delimited file show: its separator, its width, and where its header is."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, islice, zip_longest
from typing import Any, NamedTuple

from w2v_hs.errors import DataError
from w2v_hs.storage.tables.table import NO_VALUE, NUMBER

NONE, BLANKS = "none", " "
_CANDIDATES = "\t", ";", ",", "|", "::", BLANKS
_STAND_IN = "\x1f"  # parsers take a separator of one byte
_SAMPLE_ROWS = 200
TEXT_NAME = re.compile(
    r"(?i)(\w+[ _])?(text|sentence|review|comment|content|body|title|message|document|question|query|tweet"
    r"|description|abstract)s?"
)
_OTHER_NAME = re.compile(
    r"(?i)(\w+_)?(label|class|category|tag|topic|sentiment|intent|source|target|src|dst|from|to|node|user"
    r"|customer|session|item|product|sku|time|timestamp|date|id)s?[ _]?(id|\d)?|column_?\d+"
)

Fits = Callable[[list[str]], bool] | None


class Record(NamedTuple):
    line: int
    last_line: int
    fields: list[str]

    @property
    def is_comment(self) -> bool:
        return self.fields[0].startswith(("#", "%"))


class Dialect(NamedTuple):
    separator: str
    quoting: bool = True

    @property
    def delimiter(self) -> str:
        return self.separator if len(self.separator.encode()) == 1 else _STAND_IN

    def delimited(self, text: bytes) -> bytes:
        """The text with `delimiter` between its fields."""
        sign = "\t" if self.separator == BLANKS else self.separator
        if sign in (NONE, self.delimiter):
            return text
        return text.replace(sign.encode(), self.delimiter.encode())

    def parser(self, text: bytes, strict: bool = True) -> Any:
        lines, sign, quote = io.StringIO(text.decode()), self.delimiter, '"' if self.quoting else None
        return csv.reader(lines, delimiter=sign, quotechar=quote, skipinitialspace=True, strict=strict)

    def rows(self, text: bytes, line: int = 1, strict: bool = True) -> Iterator[Record]:
        """All the rows of `delimited` text that starts at this line, blank ones too."""
        parser, before = self.parser(text, strict), line - 1
        for fields in parser:
            yield Record(line, before + parser.line_num, fields)
            line = before + parser.line_num + 1


class Layout(NamedTuple):
    dialect: Dialect
    rows: list[Record]  # the first ones that are not empty, from below any comments
    width: int

    @classmethod
    def of(cls, sample: bytes, dialect: Dialect) -> Layout:
        rows: list[Record] = []
        with suppress(csv.Error):
            found = dialect.rows(dialect.delimited(sample), strict=False)
            rows += islice((row for row in found if any(row.fields)), _SAMPLE_ROWS)
        if dialect.separator == BLANKS:
            rows = [row._replace(fields=filled(row.fields)) for row in rows]
        widths = Counter(len(row.fields) for row in rows if len(row.fields) > 1 and not row.is_comment)
        width = max(widths, key=widths.__getitem__, default=len(rows[-1].fields) if rows else 1)
        below_comments = dropwhile(lambda row: row.is_comment and len(row.fields) != width, rows)
        return cls(dialect, list(below_comments), width)

    @property
    def header(self) -> Record:
        """The first row below any titles. A title has one cell, which a spreadsheet pads with empty ones."""
        usual = Counter(len(filled(row.fields)) for row in self.rows[1:]).most_common(1) or [(1, 0)]
        for row in self.rows:
            is_lone = len(filled(row.fields)) == 1 and (usual[0][0] > 1 or len(row.fields) < self.width)
            if not is_lone and len(row.fields) >= self.width - 1:
                return row
        return self.rows[0]

    @property
    def body(self) -> list[list[str]]:
        """The fields of the rows below the header, less any that repeat it."""
        line, _, names = self.header
        return [row.fields for row in self.rows if row.line > line and row.fields != names]

    @property
    def is_numbered(self) -> bool:
        """True if the header is 0, 1, 2 and so on, which is how pandas names columns by default."""
        names = [*dropwhile("".__eq__, self.header.fields)]
        return names == [str(place) for place in range(len(names))]

    @property
    def has_names(self) -> bool:
        """True if the header is plainly no data: it has words above numbers, or the usual names."""
        names, body = filled(self.header.fields), self.body
        columns = zip(names, zip_longest(*body, fillvalue=""), strict=False)
        numeric = {name for name, cells in columns if any(cells) and are_numbers(cells)}
        if self.is_numbered and body:
            return "" in numeric or not numeric.issuperset(filter(None, names))
        usual = {shape(name) for name in names if TEXT_NAME.fullmatch(name) or _OTHER_NAME.fullmatch(name)}
        usual -= {shape(cell) for fields in body for cell in fields}
        is_named = bool(numeric - {"", *NO_VALUE}) or sum(shape(name) in usual for name in names) > 1
        return is_named and not any(map(NUMBER.fullmatch, names))

    @property
    def evenness(self) -> float:
        """The share of the rows that have the usual width, or 0 if this is no table of several columns."""
        if self.width == 1 or not self.rows:
            return 0
        widths = [len(row.fields) for row in self.rows]
        share = widths.count(self.width) / len(widths)
        if widths[0] == 1:  # a title, or else the first cell of a single column
            return share * (share >= 0.5 and set(map(len, self.body)) == {self.width})
        if self.dialect.separator == BLANKS:  # any text has blanks
            return share * (share >= 0.5)
        return share * (2 * widths.count(1) < len(widths))

    def below_prose(self, sample: bytes, wanted: Sequence[str]) -> Layout:
        """Without titles that hold the separator. In them a space follows it, and in the header none does.

        Only there do the `wanted` names count, lest a cell of the data be taken for a column's name.
        """
        lines, prose = sample.split(b"\n"), f"{self.dialect.separator} ".encode()
        for place, row in enumerate(self.rows):
            is_wanted = bool(wanted) and set(wanted) <= {name.strip("# ") for name in row.fields}
            if prose not in lines[row.line - 1] and len(filled(row.fields)) > 1:
                rest = self._replace(rows=self.rows[place:])
                return rest if row.line > self.header.line and (is_wanted or rest.has_names) else self
            if is_wanted and len(row.fields) == self.width:
                break
        return self


def shape(cell: str) -> str:
    """Ids such as user7 and user18 have the same shape."""
    return re.sub(r"\d+", "0", cell)


def are_numbers(cells: Sequence[str]) -> bool:
    return all(NUMBER.fullmatch(cell) for cell in cells if cell)


def filled(fields: list[str]) -> list[str]:
    """Without the blanks around each field, or the empty fields that a spreadsheet adds at the end."""
    fields = [field.strip(" \t") for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def find_layout(file: str, sample: bytes, separator: str | None, fits: Fits, blanks: bool) -> Layout:
    """The separator is the one that makes the rows even or, in a known kind of list, makes most fit."""
    if separator:
        separator = "\t" if separator in ("tab", "\\t") else separator
        return Layout.of(sample, Dialect(separator, quoting=len(separator) == 1 or separator == NONE))
    signs = [sign for sign in _CANDIDATES if blanks or sign != BLANKS]
    unquoted = ("::", BLANKS) if fits else ("::",)
    layouts = [Layout.of(sample, Dialect(sign, quoting=sign not in unquoted)) for sign in signs]
    if fits:
        fitting = [(sum(fits(filled(row.fields)) for row in own.rows), own.width == 1) for own in layouts]
        return layouts[fitting.index(max(fitting))]
    if not (most := max(layout.evenness for layout in layouts)):
        return Layout.of(sample, Dialect(NONE))
    best, *rivals = (layout for layout in layouts if layout.evenness == most)
    if not re.search(rb"(?<!\d),|,(?!\d)", sample):  # every comma may be a decimal one
        if best.dialect.separator == "," and rivals and rivals[-1].width > best.width:
            return rivals[-1]
        rivals = [rival for rival in rivals if rival.dialect.separator != ","]
    if rivals and best.dialect.separator != "\t" and rivals[0].dialect.separator != BLANKS:
        first, second = best.dialect.separator, rivals[0].dialect.separator
        raise DataError(f"The fields of {file} may be parted by {first!r} or {second!r}. Give --separator.")
    return best
