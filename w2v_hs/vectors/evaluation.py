"""Analogy questions and word pairs rated by people: reading them, and scoring vectors on them.

A header decides which columns to use. Without one, a layout is taken only if it has one reading.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, compress, dropwhile, zip_longest
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import DataError, SettingsError
from w2v_hs.model.vectors import Vectors
from w2v_hs.storage.inputs import Member, read_one
from w2v_hs.storage.lists import Row
from w2v_hs.storage.reader import Reader
from w2v_hs.storage.tables.delimited import Delimited
from w2v_hs.storage.tables.table import NUMBER, find_columns
from w2v_hs.vectors.neighbours import Term, combine, nearest

_CASE_VARIANTS = 5  # answers to look through for one that is not a question word in another case
Score = tuple[str, str, float | None, int, int]  # a Result without its file
_Items = list[list[Term]]  # the words of those items that can be answered
_COMMENT = re.compile(rb'(?m)^"?#.*')
_LOST_RATING = re.compile(r"(?i)[-+]?inf(inity)?|nan|n/?a|null|none|#.*|.*\d[.,]\d.*|")
_WORD_NAME = re.compile(
    r"(?i)(word|wort|w|term|item|concept|entity)[ _-]?[1-4a-d]|[a-d]\*?|first|second|target|answer|expected"
)
_INDEX_NAME = re.compile(r"(?i)|id|index|no\.?|nr\.?|number|pair[ _]?id|unnamed: 0")
_SECTION_NAME = re.compile(r"(?i)type|section|category|relation")
_TAG = re.compile(r"(?i)pos.*|[nvajr]|nouns?|verbs?|adj.*|adv.*")
_RATING_NAMES = re.compile(r"(?i)mean|average|avg|gold"), re.compile(r"(?i)score|rating|related|sim(?!assoc)")
_NO_RATING_NAME = re.compile(r"(?i)\bsd|std|dev|var|rater|annotator|judge")
_RATER_NAME = re.compile(r"(?i)(rater|annotator|judge|subject|score|rating|r)?[ _-]?\d+")


class Result(NamedTuple):
    file: str
    section: str
    metric: str
    """accuracy, spearman, pearson, or from_spelling: the share of the answers that used a spelled vector."""
    value: float | None  # None if too few items could be answered
    answered: int
    total: int


class Evaluator:
    """Only the first `restrict` words count as known.

    A word's exact spelling wins. Failing that, the most frequent one that differs only in case is used.
    """

    def __init__(self, vectors: Vectors, restrict: int) -> None:
        self._vectors, self._restrict = vectors, restrict
        self._lower = [word.lower() for word in vectors.words[:restrict]]
        self._caseless = {word.casefold(): row for row, word in reversed(list(enumerate(self._lower)))}
        self._lowered = {word: row for row, word in reversed(list(enumerate(self._lower)))}

    def evaluate(self, items: EvaluationSet) -> list[Result]:
        words = {*item for item in items.words}
        terms: dict[str, Term] = {word: row for word in words if (row := self._find(word)) is not None}
        # A cut vocabulary is meant to leave out rare words' questions, so unknown words' stay out too.
        may_spell = items.ratings or self._restrict >= len(self._vectors.words)
        unknown = [word for word in words - terms.keys() if self._vectors.index.find(word) is None]
        guesses = zip(unknown, self._vectors.spell(unknown), strict=True)
        spelled = {word: vector for word, vector in guesses if may_spell and vector.any()}
        terms |= spelled
        known = np.array([all(word in terms for word in item) for item in items.words], bool)
        if items.sections:  # no spelled word can be found as the answer
            known &= [question[3] not in spelled for question in items.words]
        if not (answered := list(compress(items.words, known))):
            raise DataError(
                f"The model knows all the words of no item in {items.file}. The first was read as "
                f"{next(iter(items.words), [])}. If those are the wrong columns, give --columns."
            )
        measure = self._correlations if items.ratings else self._accuracies
        scores = list(measure(items, known, [[terms[word] for word in item] for item in answered]))
        if n_spelled := sum(not spelled.keys().isdisjoint(item) for item in answered):
            share = "total", "from_spelling", n_spelled / len(answered), n_spelled, len(answered)
            scores.insert(len(scores) - (not items.ratings), share)
        return [Result(items.file, *score) for score in scores]

    def _find(self, word: str) -> int | None:
        variants = list(self._vectors.index.spelling.variants(word))
        exact = map(self._vectors.index.numbers.get, variants)
        lowered = (self._lowered.get(variant.lower()) for variant in variants)
        caseless = (self._caseless.get(variant.casefold()) for variant in variants)
        rows = chain(exact, lowered, caseless)
        return next((row for row in rows if row is not None and row < self._restrict), None)

    def _accuracies(self, questions: EvaluationSet, known: np.ndarray, terms: _Items) -> Iterator[Score]:
        right = np.zeros_like(known)
        right[known] = self._answer(terms)
        sections = np.array(questions.sections)
        groups = {name: sections == name for name in dict.fromkeys(questions.sections) if name}
        syntactic = np.strings.startswith(sections, "gram")
        if syntactic.any() and not syntactic.all():
            groups |= {"semantic": ~syntactic, "syntactic": syntactic}
        for name, members in (groups | {"total": np.ones_like(known)}).items():
            answered = int(known[members].sum())
            accuracy = int(right[members].sum()) / answered if answered else None
            yield name, "accuracy", accuracy, answered, int(members.sum())

    def _answer(self, questions: _Items) -> list[bool]:
        queries = combine(self._vectors, [[(-1, a), (1, b), (1, c)] for a, b, c, _ in questions])
        own = [[row for row in question if isinstance(row, int)] for question in questions]
        k = 1 if len(self._lowered) == len(self._lower) else _CASE_VARIANTS
        found = nearest(self._vectors, queries, k, self._restrict, [rows[:-1] for rows in own])
        right = []
        for question, (rows, _) in zip(own, found, strict=True):
            *given, expected = (self._lower[row] for row in question)
            answers = (self._lower[row] for row in rows.tolist())
            right.append(next((answer for answer in answers if answer not in given), None) == expected)
        return right

    def _correlations(self, pairs: EvaluationSet, known: np.ndarray, terms: _Items) -> Iterator[Score]:
        firsts, seconds = ([[(1, term)] for term in side] for side in zip(*terms, strict=True))
        cosines = np.vecdot(combine(self._vectors, firsts), combine(self._vectors, seconds))
        ratings = np.array(pairs.ratings)[known]
        for metric, x, y in ("spearman", _ranks(ratings), _ranks(cosines)), ("pearson", ratings, cosines):
            varies = len(x) > 1 and np.ptp(x) > 0 and np.ptp(y) > 0
            yield "total", metric, float(np.corrcoef(x, y)[0, 1]) if varies else None, len(x), len(known)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Tied values share their mean rank."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[groups]


class EvaluationSet(NamedTuple):
    """Pairs of words with their `ratings`, or analogies (A is to B as C is to D) with their `sections`."""

    file: str
    words: list[list[str]]
    ratings: list[float]
    sections: list[str]


class _Layout(NamedTuple):
    words: list[int]
    ratings: Sequence[int] = ()  # the columns whose mean is the rating. An analogy has none
    section: int | None = None


def read_evaluation_set(path: Path, reader: Reader, columns: Sequence[str]) -> EvaluationSet:
    if len(columns) not in (0, 3, 4):
        raise SettingsError("--columns takes two words and a rating, or the four words of an analogy.")
    return read_one(path, lambda member: _read(member, reader, columns))._replace(file=str(path))


def _read(member: Member, reader: Reader, columns: Sequence[str]) -> EvaluationSet:
    rows = list(Delimited(member, reader, partial(_COMMENT.sub, b""), _could_be_item).rows())
    has_sections = any(_is_section(fields) for _, fields in rows[:5])
    header, rows = ([], rows) if has_sections else _split_header(rows, columns)
    data = [fields for _, fields in rows if not _is_section(fields)]
    if not data:
        raise DataError(f"{member.name} has no analogy questions and no word pairs.")
    layout: _Layout | None
    if columns:
        positions = [str(place + 1) for place in range(max(map(len, data)))]
        places = find_columns(member.name, header or positions, columns)
        layout = _Layout(places) if len(places) == 4 else _Layout(places[:2], places[2:])
    elif has_sections:
        layout = _Layout([0, 1, 2, 3])
    else:
        layout = _by_header(header, data) if header else _by_content(data)
    if layout is None:
        raise DataError(
            f"Cannot tell which columns of {member.name} hold the words and the rating. Its first row reads "
            f"{(header or data[0])[:12]}. Name or number them, as with --columns 1,2,3."
        )
    return _items(member.name, rows, layout, exact_width=not (header or columns))


def _could_be_item(fields: list[str]) -> bool:
    return len(fields) == 4 or (len(fields) > 2 and any(map(NUMBER.fullmatch, fields)))


def _is_section(fields: list[str]) -> bool:
    return fields[0].startswith(":") and (len(fields) != 4 or fields[0] == ":")


def _split_header(rows: list[Row], columns: Sequence[str]) -> tuple[list[str], list[Row]]:
    """The header, if there is one that lines up with the rows, and the rows below it and any title."""
    width = Counter(len(fields) for _, fields in rows).most_common(1)[0][0] if rows else 0
    rows = list(dropwhile(lambda row: len(row[1]) < min(width, 2), rows))
    if len(rows) < 2:
        return [], rows
    first, below = rows[0][1], [fields for _, fields in rows[1:]]
    over_numbers = [first[place] for place in _numeric_columns(below) if place < len(first)]
    word_names = [name for name in first if _WORD_NAME.fullmatch(name) and len(name) > 1]
    named = len(word_names) > 1 or "Word 1" in " ".join(first)
    chosen = any(name in first and not name.isdecimal() for name in columns)
    is_rated = all(NUMBER.fullmatch(name) or _LOST_RATING.fullmatch(name) for name in over_numbers)
    if is_rated and first[0] and not (named or chosen):
        return [], rows
    if len(first) < width and not named:  # that was a title
        return _split_header(rows[1:], columns)
    lines_up = len(first) <= max(map(len, below)) or (named and "Word" not in first)
    return first if lines_up else [], rows[1:]


def _numeric_columns(data: list[list[str]]) -> list[int]:
    columns = ([cell for cell in cells if cell] for cells in zip_longest(*data))
    votes = (sum(1 if NUMBER.fullmatch(cell) else -1 for cell in cells) for cells in columns)
    return [place for place, majority in enumerate(votes) if majority > 0]


def _by_header(header: list[str], data: list[list[str]]) -> _Layout | None:
    def named(pattern: re.Pattern[str], places: Sequence[int]) -> list[int]:
        return [place for place in places if pattern.fullmatch(header[place])]

    everything, numeric = range(len(header)), _numeric_columns(data)
    labels = [place for pattern in (_INDEX_NAME, _SECTION_NAME, _TAG) for place in named(pattern, everything)]
    words = named(_WORD_NAME, everything)
    rest = [place for place in everything if place in words or place not in labels]
    if len(words) not in (2, 4):
        words = [place for place in rest if place not in numeric] or rest[:2] * (len(rest) == 3)
    if len(words) == 4:
        return _Layout(words, section=next(iter(named(_SECTION_NAME, everything)), None))
    figures = [place for place in rest if place in numeric and place not in words]
    if len(words) != 2 or not figures:
        return None
    plain = [place for place in figures if not _NO_RATING_NAME.search(header[place])]
    likely = ([place for place in plain if name.search(header[place])] for name in _RATING_NAMES)
    for choice in figures, *likely:
        if len(choice) == 1:
            return _Layout(words, choice)
    return _Layout(words, figures) if named(_RATER_NAME, figures) == figures else None


def _by_content(data: list[list[str]]) -> _Layout | None:
    width, numeric = Counter(map(len, data)).most_common(1)[0][0], _numeric_columns(data)
    words = [place for place in range(width) if place not in numeric]
    numbered = len(data) > 1 and all(fields[0] == str(n) for n, fields in enumerate(data, data[0][0] == "1"))
    figures = [place for place in numeric if place or not numbered or width == 3]
    if not words:  # the words are ids, so four numbers could be an analogy or a numbered pair
        has_fractions = any(not fields[-1].isdecimal() for fields in data)
        is_pair = len(figures) == 3 and (width == 3 or has_fractions)
        return _Layout(figures[:2], figures[2:]) if is_pair else None
    if len(words) == 4 and not figures:
        return _Layout(words)
    if len(words) == 3 and all(_TAG.fullmatch("".join(fields[words[2] : words[2] + 1])) for fields in data):
        words.pop()
    if len(words) != 2 or not figures:
        return None
    if len(figures) == 1 or (figures[0] > words[1] and _first_is_the_summary(data, figures[0])):
        return _Layout(words, figures[:1])
    return None


def _first_is_the_summary(data: list[list[str]], first: int) -> bool:
    """Whether the numbers after the first are those of single raters: ragged, or with it as their mean."""
    rows = [[_number(cell) for cell in fields[first:] if NUMBER.fullmatch(cell)] for fields in data]
    is_ragged = len(set(map(len, rows))) > 1
    return is_ragged or all(len(row) > 1 and abs(row[0] - fmean(row[1:])) < 0.051 for row in rows)


def _items(file: str, rows: list[Row], layout: _Layout, exact_width: bool) -> EvaluationSet:
    items, section = EvaluationSet(file, [], [], []), ""
    for line, fields in rows:
        cells = [*fields, *[""] * max(*layout.words, *layout.ratings, layout.section or 0)]
        words = [cells[place] for place in layout.words]
        ratings = [cells[place] for place in layout.ratings if cells[place]]
        if not layout.ratings and _is_section(fields):
            section = " ".join(fields)[1:].strip()
        elif all(words) and layout.ratings and ratings and all(map(NUMBER.fullmatch, ratings)):
            items.words.append(words)
            items.ratings.append(fmean(map(_number, ratings)))
        elif all(words) and not layout.ratings and not (exact_width and len(fields) > layout.words[-1] + 1):
            items.words.append(words)
            items.sections.append(section if layout.section is None else cells[layout.section])
        elif any(words) or ratings:  # pandas leaves the number of an empty row
            expected = "two words and a rating" if layout.ratings else "an analogy of four words"
            raise DataError(f"{file}, line {line:,}: expected {expected}; found {' '.join(fields)[:60]!r}.")
    return items


def _number(cell: str) -> float:
    return float(cell.replace(",", "."))
