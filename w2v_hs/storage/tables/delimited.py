"""CSV and its relatives, whose fields are parted by commas, tabs, blanks or any other sign."""

import codecs
import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from w2v_hs.errors import DataError
from w2v_hs.settings import MAX_ROW_BYTES
from w2v_hs.storage.inputs import Member, whole_lines
from w2v_hs.storage.reader import Reader, count_lines, utf8_pieces
from w2v_hs.storage.tables.layout import BLANKS, NONE, TEXT_NAME, Dialect, Fits, Record, filled, find_layout
from w2v_hs.storage.tables.table import Batch, Column, Part, Table, has_pyarrow

_SAMPLE_BYTES = 1 << 17
_SMALL_BYTES = 1 << 16  # parsed sooner than pyarrow is imported
_QUOTE, _NEWLINE = b'"\n'
_OPEN_CELL = re.compile(rb'(?m)(?:^|\t)"(?:[^"\n]|"")*$')
Rewrite = Callable[[bytes], bytes]


class _Stretch(NamedTuple):
    """Whole rows. Its quotes are `regular` if each encloses a field, as programs write them."""

    text: bytes
    line: int
    dialect: Dialect
    regular: bool


class Delimited(Table):
    """`prepare` may rewrite the lines first. `fits` says what a row of a known kind of list looks like."""

    advice = " If its fields are parted by another sign, give --separator."
    long_row_advice = "Put quotes around a cell that holds the separator."

    def __init__(self, member: Member, reader: Reader, prepare: Rewrite = bytes, fits: Fits = None) -> None:
        csv.field_size_limit(max(MAX_ROW_BYTES, csv.field_size_limit()))
        pieces = utf8_pieces(member.name, member.pieces(), reader)
        self._lines = (prepare(text) for text, _ in whole_lines(member.name, pieces))
        self._start, separator = next(self._lines, b""), reader.separator
        if declared := re.match(rb'"?sep=(.)"?[;,\t]*\n', self._start):  # as Excel reads it
            self._start, separator = self._start[declared.end() - 1 :], separator or declared[1].decode()
        sample = self._start[: self._start.rfind(b"\n", 0, _SAMPLE_BYTES) + 1 or None]
        self.name, self._by_row, self._has_spanning_cells = member.name, reader.by_row, False
        self._keeps_rows = reader.keeps_rows
        self._mark = codecs.BOM_UTF8 * member.start.startswith(codecs.BOM_UTF8)
        self._wanted = [*reader.columns, *reader.aside]
        # Blanks are no sign of a table where one column of text is wanted.
        blanks = prepare is not bytes or fits is not None or len(self._wanted) > 1
        layout = find_layout(member.name, sample, separator, fits, blanks)
        self._dialect, self._width = layout.dialect, layout.width
        self.layout = layout.below_prose(sample, [name for name in self._wanted if not name.isdecimal()])
        self._names_row: list[str] | None = None
        self._names_line = b"\0"  # which no text holds
        self.repeats: set[int] = set()
        self.start_at(0)

    def start_at(self, row: int) -> None:
        """Take the rows of the layout above this one for titles."""
        self.layout = self.layout._replace(rows=self.layout.rows[row:])
        self.header = [name.strip() for name in self.layout.header.fields] if self.layout.rows else []

    def parts(self, chosen: Sequence[str]) -> Iterator[Part]:
        if not self.header:
            return
        header = self.layout.header
        if self._are_positions(chosen):
            self.header = [str(place + 1) for place in range(max(self._width, len(header.fields)))]
            top = 1 if self._by_row or self._width == 1 else self.layout.rows[0].line
            above = top - 1
        else:
            if self.header[0] not in chosen:
                self.header[0] = self.header[0].removeprefix("#").strip()
            top, above = header.line, header.last_line
            if self._width > 1 and not self.layout.is_numbered:
                self._names_row = header.fields
                self._names_line = self._dialect.delimited(self._start.split(b"\n", top)[top - 1])
        places = self.places(chosen)
        if not chosen and self._by_row and not TEXT_NAME.fullmatch(self.header[0]):
            raise DataError(
                f"The first row of {self.name}, {self.header[0][:40]!r}, may be a header or a text. "
                "If it is a header, give it as --column. If not, give --column 1."
            )
        self.skipped = sum(map(bool, self._start.split(b"\n", top - 1)[:-1]))
        names = b"".join(self._start.splitlines(True)[top - 1 : above]) if self._keeps_rows else b""
        self.head = ".tsv" if self._dialect.separator == "\t" else ".csv", self._mark + names
        for stretch in self._stretches(above):
            yield partial(self._batch, stretch, places)

    def _are_positions(self, chosen: Sequence[str]) -> bool:
        """Numbers alone mean that there is no header, unless they are the names in a header of pandas."""
        if not chosen or not all(map(str.isdecimal, chosen)):
            return False
        has_names = self._width > 1 and self.layout.has_names
        if self.layout.is_numbered and set(chosen) <= set(self.header) and (has_names or "0" in chosen):
            return False
        is_comment = self.header[0].startswith("#" if has_names else "# ")  # one as wide as the rows
        if is_comment and self.layout.body and not self._by_row:
            self.start_at(self.layout.rows.index(self.layout.header) + 1)
            return self._are_positions(chosen)
        if has_names and self._wanted:
            raise DataError(
                f"{self.name} has the header {self.header[:12]}, but a column's number says that it has "
                f"none. Give the name in place of {' and '.join(chosen)}. If the row is a title, remove it."
            )
        return True

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line and the fields of every row that is not empty, titles and header too."""
        for text, line, dialect, _ in self._stretches(0):
            for row in dialect.rows(text, line):
                if fields := filled(row.fields):
                    yield row.line, fields

    def _stretches(self, above: int) -> Iterator[_Stretch]:
        """A row that does not end is tried again when its text has doubled, which keeps the time linear."""
        waiting, size, tried, line = list[bytes](), 0, 0, above + 1
        for lines in chain([self._start.split(b"\n", above)[-1]], self._lines, [None]):
            waiting.append(self._dialect.delimited(lines or b""))
            size += len(waiting[-1])
            is_last = lines is None or size > MAX_ROW_BYTES
            if size and (is_last or size >= 2 * tried):
                stretch, rest = self._whole_rows(b"".join(waiting), line, is_last)
                yield stretch
                waiting, size, tried, line = [rest], len(rest), len(rest), line + count_lines(stretch.text)

    def _whole_rows(self, text: bytes, line: int, is_last: bool) -> tuple[_Stretch, bytes]:
        """The rows that end in the text, and the rest. A parser would let a stray quote swallow rows."""
        if not self._dialect.quoting or _QUOTE not in text:
            return _Stretch(text, line, self._dialect, True), b""
        codes, edges = np.frombuffer(text, np.uint8), [_QUOTE, _NEWLINE, ord(self._dialect.delimiter)]
        quotes, ends = np.flatnonzero(codes == _QUOTE), np.flatnonzero(codes == _NEWLINE)
        regular = bool(np.isin(codes[np.append(quotes[::2] - 1, quotes[1::2] + 1)], edges).all())
        row_ends = ends[np.searchsorted(quotes, ends) % 2 == 0]
        may_be_unquoted = self._dialect.separator == "\t" and not self._has_spanning_cells
        if may_be_unquoted and len(row_ends) < len(ends) and _OPEN_CELL.search(text):
            # Tab-separated files often quote nothing. If every line has all the fields, each is a row.
            if not self._is_even(text) or (regular and 1 in quotes[2::2] - quotes[1:-1:2]):  # a doubled quote
                self._has_spanning_cells = True
            elif regular and len(quotes) % 2 == 0 and len(ends) - len(row_ends) == 1:
                where = line + np.isin(ends, row_ends).argmin()
                raise DataError(
                    f"{self.name}, line {where:,}: this line and the next may be two rows, or one row with a "
                    "quoted line break. Remove one of the quotes, or save the table as CSV."
                )
            else:
                return self._without_quoting(text, line)
        end, is_stray = (row_ends.max(initial=-1) + 1, False) if regular else self._check_quotes(text)
        if is_stray and b'\\"' in text:  # Spark writes a quote in a cell as \"
            text = re.sub(rb'\\(["\\])', lambda found: b'""' if found[1] == b'"' else b"\\", text)
            end, is_stray = self._check_quotes(text)
        if not (is_stray or (is_last and end < len(text))):
            return _Stretch(text[:end], line, self._dialect, regular), text[end:]
        if self._dialect.separator in ("\t", BLANKS, NONE) and self._is_even(text):
            return self._without_quoting(text, line)
        raise DataError(
            f"{self.name}, line {line + count_lines(text[:end]):,}: a quote opens a field here, and none "
            "closes it at the end of a field. Write a quote inside a quoted field twice."
        )

    def _check_quotes(self, text: bytes) -> tuple[int, bool]:
        """Where the last good row ends, and whether a stray quote comes next, not just the text's end."""
        parser, lines, is_stray = self._dialect.parser(text), 0, False
        try:
            for _ in parser:
                lines = parser.line_num
        except csv.Error as error:
            is_stray = "end of data" not in str(error)
        return len(text) - len(text.split(b"\n", lines)[-1]), is_stray

    def _is_even(self, text: bytes) -> bool:
        sign = self._dialect.delimiter.encode()
        return {line.count(sign) + 1 for line in text.split(b"\n") if line} == {self._width}

    def _without_quoting(self, text: bytes, line: int) -> tuple[_Stretch, bytes]:
        self._dialect = self._dialect._replace(quoting=False)
        return _Stretch(text, line, self._dialect, True), b""

    def _batch(self, stretch: _Stretch, places: list[int]) -> Batch:
        def where(row: int) -> str:
            return f"{self.name}, line {next(islice(self._rows(stretch), row, None)).line:,}"

        batch = partial(Batch, where=where, whole=self._whole(stretch) if self._keeps_rows else None)
        has_runs = stretch.dialect.separator == BLANKS and b"  " in stretch.text
        is_plain = stretch.regular and not has_runs and max(places) < self._width <= len(self.header)
        is_large = len(stretch.text) > _SMALL_BYTES
        if is_plain and is_large and self._names_line not in stretch.text and has_pyarrow():
            with suppress(ValueError):  # pyarrow refuses a row that leaves out its last, empty cells
                return batch(self._with_pyarrow(stretch, places))
        width, rows = len(self.header), [row.fields for row in self._rows(stretch)]
        for row, fields in enumerate(rows if set(map(len, rows)) != {width} else ()):
            if len(filled(fields)) > width:
                advice = self.long_row_advice
                if row == 0 and len(rows) > 1 and set(map(len, rows)) == {width + 1}:
                    advice = "The header is one name short. If R wrote it, save it with row.names=FALSE."
                raise DataError(f"{where(row)}: {len(fields)} fields, in a table of {width}. {advice}")
            fields += [""] * (width - len(fields))
        return batch([[fields[place] for fields in rows] for place in places])

    def _whole(self, stretch: _Stretch) -> list[bytes]:
        sign, first = stretch.dialect.separator.encode(), stretch.line
        lines = stretch.text.replace(stretch.dialect.delimiter.encode(), sign).splitlines(True)
        return [b"".join(lines[row.line - first : row.last_line + 1 - first]) for row in self._rows(stretch)]

    def _rows(self, stretch: _Stretch) -> Iterator[Record]:
        """In a table of one column, a blank line is a row with an empty cell."""
        for row in stretch.dialect.rows(stretch.text, stretch.line):
            if row.fields == self._names_row:
                self.repeats.add(row.line)
            elif row.fields or self._width == 1:
                yield row

    def _with_pyarrow(self, stretch: _Stretch, places: list[int]) -> list[Column]:
        names = [str(place) for place in range(self._width)]
        chosen = {names[place]: pa.string() for place in places}
        reading = ReadOptions(use_threads=False, block_size=len(stretch.text) + 1, column_names=names)
        parsing = ParseOptions(newlines_in_values=True, ignore_empty_lines=self._width > 1)
        parsing.delimiter, parsing.quote_char = stretch.dialect.delimiter, stretch.dialect.quoting and '"'
        converting = ConvertOptions(check_utf8=False, column_types=chosen, include_columns=list(chosen))
        table = read_csv(pa.py_buffer(stretch.text), reading, parsing, converting)
        return [table[names[place]].combine_chunks() for place in places]
