"""Small text files that people edit: vocabularies, phrases, lists of words and word pairs."""

import csv
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.model.spelling import Spelling
from w2v_hs.model.trained import Phrase
from w2v_hs.model.vocabulary import Vocabulary
from w2v_hs.settings import MAX_TOKEN_BYTES, MAX_TOTAL_COUNT
from w2v_hs.storage.inputs import read_lines
from w2v_hs.storage.outputs import create

_log = logging.getLogger(__name__)

Row = tuple[int, list[str]]  # a line number and the line's fields
_LINE_END_WORD = "</s>"


def split_rows(lines: list[str], fits: Callable[[list[str]], bool]) -> Iterator[Row]:
    """The rows that are not blank, split by whichever separator makes most of the first ones fit.

    Spreadsheets quote fields and add empty ones. With plain whitespace, a quote is part of a word.
    """

    def rows(separator: str | None) -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            if separator is None:
                fields = line.split()
            else:
                fields = [field.strip() for field in _spreadsheet_fields(line, separator)]
            if fields := [field for field in fields if field]:
                yield number, fields

    def fitting(separator: str | None) -> int:
        return sum(fits(fields) for _, fields in islice(rows(separator), 200))

    return rows(max("\t", ";", ",", None, key=fitting))


def _spreadsheet_fields(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True), [])
    except csv.Error:  # a quote that belongs to a word
        return line.split(separator)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with create(path) as file:
        remaining = iter(lines)
        while batch := list(islice(remaining, 10_000)):
            file.write("\n".join([*batch, ""]).encode())


def write_vocabulary(path: Path, vocabulary: Vocabulary, codes: list[str] | None) -> None:
    if spaced := next(filter(re.compile(r"\s").search, vocabulary.words), None):
        raise DataError(f"A vocabulary file cannot hold the word {spaced!r}.")
    columns = [vocabulary.words, map(str, vocabulary.counts.tolist()), *([codes] if codes else [])]
    # Readers skip a first row of </s>, so a real word of that name must not be the first.
    decoy = [f"{_LINE_END_WORD} 0"] if vocabulary.words[0] == _LINE_END_WORD else []
    write_lines(path, chain(decoy, map(" ".join, zip(*columns, strict=True))))


def write_phrases(path: Path, phrases: Iterable[tuple[Phrase, int, float]]) -> None:
    write_lines(path, (f"{' '.join(words)}\t{count}\t{score:.4f}" for words, count, score in phrases))


def read_vocabulary(path: Path, spelling: Spelling) -> Vocabulary:
    """Lines of `word count`, in any order. Words that `spelling` makes the same are added up."""

    def fits(fields: list[str]) -> bool:
        return len(fields) in (2, 3) and all(re.fullmatch("[0-9]{1,30}", field) for field in fields[1:])

    counts: dict[str, int] = {}
    first_lines: dict[str, int] = {}
    for position, (line, fields) in enumerate(split_rows(read_lines(path), fits)):
        word, where = fields[0], f"{path}, line {line:,}"
        if position == 0 and (
            word == _LINE_END_WORD or [field.lower() for field in fields[:2]] == ["word", "count"]
        ):
            continue  # the C tool's count of line ends, or a header
        if not fits(fields) or (len(fields) == 3 and fields[2].strip("01")):
            raise DataError(f"{where}: expected a word and its count; found {' '.join(fields)[:60]!r}.")
        if first_lines.setdefault(word, line) != line:
            raise DataError(f"{where}: {word!r} is already on line {first_lines[word]:,}. Remove one.")
        if int(fields[1]) == 0:
            raise DataError(f"{where}: {word!r} has a count of 0. Remove it, or give it a count.")
        _check_length(word, where)
        word = spelling.fold(word) or word
        counts[word] = counts.get(word, 0) + int(fields[1])
    if sum(counts.values()) > MAX_TOTAL_COUNT:
        raise DataError(f"{path}: the counts add up to more than {MAX_TOTAL_COUNT:,}, which is the limit.")
    words = sorted(counts, key=counts.__getitem__, reverse=True)
    return Vocabulary(words, np.array([counts[word] for word in words], np.int64))


def read_phrases(path: Path, spelling: Spelling) -> list[Phrase]:
    """Lines of words with spaces between them, which a count and a score may follow."""

    def has_figures(fields: list[str]) -> bool:
        is_phrase = len(fields) > 3 or (len(fields) == 3 and " " in fields[0])
        return is_phrase and all(re.fullmatch(r"[-+]?[0-9][-+.,0-9eE ]*", field) for field in fields[-2:])

    phrases: dict[Phrase, None] = {}
    for line, fields in split_rows(read_lines(path), has_figures):
        if " ".join(fields).lower() == "phrase count score":
            continue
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


def read_words(path: Path, encoding: str) -> list[str]:
    """A word a line."""
    return [word for line in read_lines(path, encoding) if (word := line.strip())]


def _check_length(word: str, where: str) -> None:
    if len(word.encode()) > MAX_TOKEN_BYTES:
        raise DataError(f"{where}: longer than {MAX_TOKEN_BYTES:,} bytes, which is the limit for a token.")
