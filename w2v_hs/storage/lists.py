"""Small text files that people edit: vocabularies, phrases and lists of words."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from w2v_hs.errors import DataError, log
from w2v_hs.model.spelling import Phrase, Spelling
from w2v_hs.model.vectors import Vocabulary
from w2v_hs.settings import MAX_TOKEN_BYTES, MAX_TOTAL_COUNT
from w2v_hs.storage.inputs import line_batches, open_members
from w2v_hs.storage.outputs import create
from w2v_hs.storage.reader import Reader
from w2v_hs.storage.table_writer import check_table_name, from_csv_cell, table_suffix, write_table
from w2v_hs.storage.tables import open_table, table_format
from w2v_hs.storage.tables.delimited import Delimited
from w2v_hs.storage.tables.table import Table

Row = tuple[int, list[str]]  # a line number and the line's fields
_LINE_END_WORD = "</s>"
_FIGURE = re.compile(r"[-+]?[0-9][-+.,0-9eE ]*")
_VOCABULARY_HEADER = re.compile(r"(?i)((word|token|term|item|index)s? )?(counts?|freq|frequency)( .*\D)?")
_PHRASE_HEADER = re.compile(r"(?i)phrase +count( .*\D)?")


def _read_rows(path: Path, fits: Callable[[list[str]], bool]) -> Iterator[Row]:
    """The rows of a file that `write_table` or `write_list` may have written, without their empty fields."""
    reader = Reader(is_fixed=True)
    for member in open_members(path):
        format = table_format(member, reader)
        if format in (None, "csv") or not table_suffix(path):
            rows = Delimited(member, reader, fits=lambda fields: fits([*filter(None, fields)])).rows()
        else:
            table = open_table(member, reader)
            rows = enumerate(_cells(table, table.header), 1)
        unmark = from_csv_cell if format == "csv" else str
        for line, fields in rows:
            if any(fields):
                yield line, [unmark(field) for field in fields if field]


def _cells(table: Table, chosen: Sequence[str]) -> Iterator[list[str]]:
    for batch in (part() for part in table.parts(chosen)):
        yield from map(list, zip(*map(batch.texts, range(len(chosen))), strict=True))


def write_list(path: Path, fields: Sequence[str], rows: Iterable[Any], as_json: bool = False) -> None:
    """Lines of fields with spaces between them, as the C tool writes, unless the name asks for a table."""
    check_table_name(path, as_json)
    if as_json or table_suffix(path):
        return write_table(path, fields, rows, as_json)
    lines = map(" ".join(["%s"] * len(fields)).__mod__, map(tuple, rows))
    with create(path) as file:
        for batch in batched(lines, 10_000):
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
    rows = (row for row in _read_rows(path, fits) if fits(row[1]) or row[1][0].split(" ")[0] != "#")
    for position, (line, fields) in enumerate(_below_header(rows, _VOCABULARY_HEADER)):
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

    rows = list(_below_header(_read_rows(path, has_figures), _PHRASE_HEADER))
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
        log.warning("%s holds no phrases.", path)
    return list(phrases)


def _below_header(rows: Iterator[Row], header: re.Pattern[str]) -> Iterator[Row]:
    """If one of the first rows is this header, leave out it and any title above it."""
    first = list(islice(rows, 10))
    for place, (_, fields) in enumerate(first):
        if header.fullmatch(" ".join(fields)):
            return chain(first[place + 1 :], rows)
    return chain(first, rows)


def read_words(path: Path | None, reader: Reader) -> list[str] | None:
    """A word a line, or a table of one column. A header does no harm: it is one more unknown word."""
    words: list[str] = []
    for member in open_members(path) if path else ():
        if not (format := table_format(member, replace(reader, by_row=True))):
            words += chain.from_iterable(line_batches(member, reader))
            continue
        table, unmark = open_table(member, reader), from_csv_cell if format == "csv" else str
        if len(table.header) > 1:
            raise DataError(
                f"{member.name} is a table with the columns {', '.join(map(repr, table.header[:30]))}. "
                "Save only the column of words, or give --separator none to read whole lines."
            )
        words += (unmark(word.strip()) for (word,) in _cells(table, ["1"]) if word.strip())
    return words if path else None


def _check_length(word: str, where: str) -> None:
    if len(word.encode()) > MAX_TOKEN_BYTES:
        raise DataError(f"{where}: longer than {MAX_TOKEN_BYTES:,} bytes, which is the limit for a token.")
