"""CSV and its relatives, whose fields are parted by commas, semicolons, tabs or bars."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from w2v_hs.errors import DataError
from w2v_hs.kernels.jit import kernel
from w2v_hs.settings import MAX_ROW_BYTES
from w2v_hs.storage.decoding import Encoding, count_lines, utf8_pieces
from w2v_hs.storage.inputs import Member
from w2v_hs.storage.tables.columns import Part, find_columns

_log = logging.getLogger(__name__)
_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"  # for a table of one column, whose text may hold any of the others
_SAMPLE_BYTES, _SAMPLE_ROWS = 1 << 17, 30
_QUOTE, _NEWLINE = b'"\n'


class _Layout(NamedTuple):
    separator: str
    width: int
    places: list[int]
    first_line: int
    """How many lines come before the data."""


def read_parts(member: Member, columns: Sequence[str], encoding: Encoding) -> Iterator[Part]:
    pieces = utf8_pieces(member.name, member.pieces(), encoding)
    start = next(pieces, b"")
    if not start.strip():
        return
    layout = _find_layout(member.name, start, columns)
    body = start.split(b"\n", layout.first_line)[layout.first_line :]
    for rows, line, quoted in _whole_rows(member.name, chain(body, pieces), layout):
        yield partial(_parse, member.name, rows, line, layout, quoted)


def _find_layout(file: str, start: bytes, columns: Sequence[str]) -> _Layout:
    """Spreadsheets save a title or a `sep=` line above the header, and use their locale's separator."""
    text = start[:_SAMPLE_BYTES].decode(errors="ignore")
    declared = re.match(r'"?sep=(.)"?\n', text)
    samples = {
        separator: _first_rows(text, separator) for separator in (declared[1] if declared else _SEPARATORS)
    }
    samples = {separator: rows[bool(declared) :] or [([""], 1)] for separator, rows in samples.items()}

    def evenness(separator: str) -> tuple[bool, int]:
        widths = [len(fields) for fields, _ in samples[separator]]
        return widths[0] > 1, widths.count(widths[0])

    separators = sorted(samples, key=evenness, reverse=True)
    header, first_line = samples[separators[0]][0]
    separator, names = separators[0], {name.lower() for name in columns if not name.isdecimal()}
    headers = (
        (fields, line, separator)
        for separator in separators
        for fields, line in samples[separator]
        if names <= set(map(str.lower, fields))
    )
    header, first_line, separator = next(headers, (header, first_line, separator))
    if columns and not names:  # positions alone mean that there is no header
        header, first_line = [str(n + 1) for n in range(len(header))], int(bool(declared))
    places = find_columns(file, header, columns)
    if not columns:
        _log.info("Reading the column %r of %s. If that is no header, add --column 1.", header[0][:40], file)
    return _Layout(separator if len(header) > 1 else _NO_SEPARATOR, len(header), places, first_line)


def _first_rows(text: str, separator: str) -> list[tuple[list[str], int]]:
    """Rows that are not blank, each with the number of its last line."""
    reader, rows = csv.reader(io.StringIO(text), delimiter=separator), []
    with suppress(csv.Error):
        for fields in islice(filter(any, reader), _SAMPLE_ROWS):
            rows.append(([field.strip() for field in fields], reader.line_num))
    return rows


def _whole_rows(file: str, pieces: Iterable[bytes], layout: _Layout) -> Iterator[tuple[bytes, int, bool]]:
    """Text that ends between rows, with the number of its first line and whether quotes enclose fields.

    pyarrow would let a stray quote swallow the rows after it, so the quotes are checked here.
    """
    rest, line, quoted = b"", layout.first_line + 1, True
    for piece in chain(pieces, [None]):
        text = rest + (b"\n" * bool(rest) if piece is None else piece)
        end = text.rfind(b"\n") + 1
        if quoted and _QUOTE in text:
            codes = np.frombuffer(text, np.uint8, end)
            last, stray = _check_quotes(codes, np.flatnonzero(codes == _QUOTE), ord(layout.separator))
            if not stray and (last == end or (piece is not None and len(text) <= MAX_ROW_BYTES)):
                end = last
            elif layout.separator in ("\t", _NO_SEPARATOR):  # such files often quote nothing
                quoted = False
            else:
                where = line + text.count(b"\n", 0, last)
                raise DataError(f"{file}, line {where:,}: a quote opens a field here, and none closes it.")
        if end:
            yield text[:end], line, quoted
        rest, line = text[end:], line + count_lines(text) - count_lines(text[end:])
        if len(rest) > MAX_ROW_BYTES:
            raise DataError(
                f"{file}, line {line:,}: a row of over {MAX_ROW_BYTES:,} bytes, which is the limit."
            )


@kernel
def _check_quotes(text: np.ndarray, quotes: np.ndarray, separator: int) -> tuple[int, bool]:
    """Where the last whole row ends, and whether a stray quote comes next. The text ends with a newline."""
    end = outside = i = 0
    while True:
        stop = quotes[i] if i < len(quotes) else len(text)
        for at in range(stop, outside, -1):
            if text[at - 1] == _NEWLINE:
                end = at
                break
        if i == len(quotes):
            return end, False
        if stop == 0 or text[stop - 1] in (separator, _NEWLINE):  # elsewhere, a quote is just a character
            i += 1
            while i + 1 < len(quotes) and quotes[i + 1] == quotes[i] + 1:
                i += 2
            if i == len(quotes) or text[quotes[i] + 1] not in (separator, _NEWLINE):
                return end, i < len(quotes)
        outside = quotes[i] + 1
        i += 1


def _parse(file: str, rows: bytes, line: int, layout: _Layout, quoted: bool) -> list[pa.Array]:
    names = [str(place) for place in range(layout.width)]
    chosen = {names[place]: pa.string() for place in layout.places}
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(rows),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(rows) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=layout.width > 1,
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=chosen, include_columns=list(chosen)),
        )
    except pa.ArrowInvalid:
        return _parse_uneven(file, rows, line, layout, quoted)
    return [table[names[place]].combine_chunks() for place in layout.places]


def _parse_uneven(file: str, rows: bytes, line: int, layout: _Layout, quoted: bool) -> list[pa.Array]:
    """pyarrow refuses a row that leaves out its last, empty cells, and cannot say where a long one is."""
    csv.field_size_limit(MAX_ROW_BYTES)
    reader, records = (
        csv.reader(io.StringIO(rows.decode()), delimiter=layout.separator, quotechar='"' if quoted else None),
        [],
    )
    for fields in filter(None, reader):
        if any(fields[layout.width :]):
            raise DataError(
                f"{file}, line {line + reader.line_num - 1:,}: {len(fields)} fields, where the first row has "
                f"{layout.width}. Put quotes around a cell that holds {layout.separator!r}."
            )
        records.append(fields + [""] * (layout.width - len(fields)))
    return [pa.array([fields[place] for fields in records], pa.string()) for place in layout.places]
