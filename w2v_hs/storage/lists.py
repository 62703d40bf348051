"""Small text files that people edit: vocabularies, phrases and lists of words."""

import csv
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.model.spelling import Spelling
from w2v_hs.model.trained import Phrase
from w2v_hs.model.vocabulary import Vocabulary
from w2v_hs.settings import MAX_TOKEN_BYTES, MAX_TOTAL_COUNT
from w2v_hs.storage.decoding import Encoding
from w2v_hs.storage.inputs import read_lines
from w2v_hs.storage.outputs import create
from w2v_hs.storage.table_writer import from_csv_cell, table_suffix, write_table

_log = logging.getLogger(__name__)

Row = tuple[int, list[str]]  # a line number and the line's fields
_LINE_END_WORD = "</s>"
_FIGURE = re.compile(r"[-+]?[0-9][-+.,0-9eE ]*")


def split_rows(lines: list[str], fits: Callable[[list[str]], bool], blanks: str = r"\s+") -> Iterator[Row]:
    """The rows that are not blank, split by whichever separator makes most of the first ones fit.

    Spreadsheets quote fields and add empty ones at the end. Between `blanks`, a quote is part of a word.
    """

    def rows(separator: str | None) -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            fields = [*filter(None, re.split(blanks, line))] if separator is None else _cells(line, separator)
            while fields and not fields[-1]:
                fields.pop()
            if fields:
                yield number, fields

    def fitting(separator: str | None) -> int:
        return sum(fits(fields) for _, fields in islice(rows(separator), 200))

    return rows(max("\t", ";", ",", None, key=fitting))


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True), [])
    except csv.Error:  # a quote that belongs to a word
        cells = line.split(separator)
    return [cell.strip(" \t") for cell in cells]


def _read_rows(path: Path, fits: Callable[[list[str]], bool]) -> Iterator[Row]:
    """The rows of a file that `write_table` or `write_list` may have written, without their empty fields."""
    lines, suffix = read_lines(path), table_suffix(path)
    if suffix == ".jsonl":
        return (_json_row(path, *row) for row in enumerate(lines, 1) if row[1].strip())
    unmark = from_csv_cell if suffix == ".csv" else str
    rows = split_rows(lines, lambda fields: fits([*filter(None, fields)]), r"[ \t]+")
    return ((line, [unmark(field) for field in fields if field]) for line, fields in rows)


def _json_row(path: Path, number: int, line: str) -> Row:
    try:
        return number, [str(value) for value in json.loads(line).values()] or [line]
    except (ValueError, AttributeError):
        raise DataError(f"{path}, line {number:,}: expected a JSON object.") from None


def write_list(
    path: Path, fields: Sequence[str], rows: Iterable[Sequence[Any]], as_json: bool = False
) -> None:
    """Lines of fields with spaces between them, as the C tool writes, unless the name asks for a table."""
    if as_json or table_suffix(path):
        return write_table(path, fields, rows, as_json)
    lines = map(" ".join(["%s"] * len(fields)).__mod__, map(tuple, rows))
    with create(path) as file:
        while batch := list(islice(lines, 10_000)):
            file.write("\n".join([*batch, ""]).encode())


def write_vocabulary(path: Path, vocabulary: Vocabulary, codes: list[str] | None) -> None:
    if spaced := next(filter(re.compile("[ \t\r\ufeff]").search, vocabulary.words), None):
        raise DataError(f"A vocabulary file cannot hold the word {spaced!r}.")
    columns = [vocabulary.words, vocabulary.counts.tolist(), *([codes] if codes else [])]
    # Readers skip a first row of </s>, so a real word of that name must not be the first.
    decoy = [(_LINE_END_WORD, 0, "0")[: len(columns)]] if vocabulary.words[0] == _LINE_END_WORD else []
    write_list(path, ("word", "count", "code")[: len(columns)], chain(decoy, zip(*columns, strict=True)))


def write_phrases(path: Path, phrases: Iterable[tuple[Phrase, int, float]]) -> None:
    rows = ((" ".join(words), count, round(score, 4)) for words, count, score in phrases)
    write_table(path, ("phrase", "count", "score"), rows, quoting=True)


def read_vocabulary(path: Path, spelling: Spelling) -> Vocabulary:
    """Lines of `word count`, in any order."""

    def fits(fields: list[str]) -> bool:
        return len(fields) in (2, 3) and all(re.fullmatch("[0-9]{1,30}", field) for field in fields[1:])

    counts: list[tuple[str, int]] = []
    first_lines: dict[str, int] = {}
    rows = _below_header(_read_rows(path, fits), "word", "count")
    for position, (line, fields) in enumerate(rows):
        word, where = fields[0], f"{path}, line {line:,}"
        if position == 0 and word == _LINE_END_WORD:
            continue  # the C tool's count of line ends
        if not fits(fields) or (len(fields) == 3 and fields[2].strip("01")):
            raise DataError(f"{where}: expected a word and its count; found {' '.join(fields)[:60]!r}.")
        if first_lines.setdefault(word, line) != line:
            raise DataError(f"{where}: {word!r} is already on line {first_lines[word]:,}. Remove one.")
        if int(fields[1]) == 0:
            raise DataError(f"{where}: {word!r} has a count of 0. Remove it, or give it a count.")
        _check_length(word, where)
        counts.append((word, int(fields[1])))
    return vocabulary_of(str(path), counts, spelling)


def vocabulary_of(name: str, given: Iterable[tuple[str, int]], spelling: Spelling) -> Vocabulary:
    """Words that `spelling` makes the same are added up."""
    counts: dict[str, int] = {}
    for word, count in given:
        if not word or "\0" in word or "\n" in word:
            raise DataError(f"{name}: {word!r} cannot be a word.")
        word = spelling.fold(word) or word
        counts[word] = counts.get(word, 0) + count
    if sum(counts.values()) > MAX_TOTAL_COUNT:
        raise DataError(f"{name}: the counts add up to more than {MAX_TOTAL_COUNT:,}, which is the limit.")
    words = sorted(counts, key=counts.__getitem__, reverse=True)
    return Vocabulary(words, np.array([counts[word] for word in words], np.int64))


def read_phrases(path: Path, spelling: Spelling) -> list[Phrase]:
    """Lines of words with spaces between them, which a count and a score may follow."""

    def has_figures(fields: list[str]) -> bool:
        is_phrase = len(fields) > 3 or (len(fields) == 3 and " " in fields[0])
        return is_phrase and all(map(_FIGURE.fullmatch, fields[-2:]))

    rows = list(_below_header(_read_rows(path, has_figures), "phrase", "count"))
    rows = [(line, fields) for line, fields in rows if has_figures(fields) or not fields[0].startswith("#")]
    scored = 2 * sum(has_figures(fields) for _, fields in rows) >= len(rows)
    phrases: dict[Phrase, None] = {}
    for position, (line, fields) in enumerate(rows):
        if scored and not has_figures(fields):
            is_total = len(fields) > 1 and all(map(_FIGURE.fullmatch, fields[1:]))
            if is_total or (position == 0 and rows[1][0] > line + 1):  # a title has a blank line under it
                found = " ".join(fields)[:60]
                raise DataError(f"{path}, line {line:,}: {found!r} looks like a title or a total. Remove it.")
        text = fields[0] if " " in fields[0] else " ".join(fields[:-2] if has_figures(fields) else fields)
        phrase, where = tuple(spelling.split(text)), f"{path}, line {line:,}"
        if len(phrase) < 2:
            raise DataError(
                f"{where}: expected two or more words with spaces between them; found {text[:60]!r} "
                f"(read with --tokenizer {spelling.tokenizer})."
            )
        _check_length(text, where)
        phrases[phrase] = None
    if not phrases:
        _log.warning("%s holds no phrases.", path)
    return list(phrases)


def _below_header(rows: Iterator[Row], *header: str) -> Iterator[Row]:
    """If one of the first rows is this header, leave out it and any title above it."""
    first = list(islice(rows, 10))
    names = [
        tuple(" ".join(fields).lower().split()[: len(header)]) * (not fields[-1][-1].isdigit())
        for _, fields in first
    ]
    return chain(first[names.index(header) + 1 :] if header in names else first, rows)


def read_words(path: Path, encoding: Encoding) -> list[str]:
    """A word a line."""
    return [word for line in read_lines(path, encoding) if (word := line.strip())]


def _check_length(word: str, where: str) -> None:
    if len(word.encode()) > MAX_TOKEN_BYTES:
        raise DataError(f"{where}: longer than {MAX_TOKEN_BYTES:,} bytes, which is the limit for a token.")
