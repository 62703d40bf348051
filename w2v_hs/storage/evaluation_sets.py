"""Reading analogy questions and rated word pairs, which are told apart by their content."""

import re
from collections import Counter
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from w2v_hs.errors import DataError
from w2v_hs.storage.inputs import read_lines
from w2v_hs.storage.tables import Row, split_rows

_RATING = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?")
_LOST_RATING = re.compile(r"[-+]?inf(inity)?|nan|n/?a|null|none|#.*|.*\d[.,]\d.*", re.IGNORECASE)


class Questions(NamedTuple):
    """A is to B as C is to D. A question before any section has the section ""."""

    words: list[list[str]]
    sections: list[str]


class Pairs(NamedTuple):
    words: list[list[str]]
    ratings: list[float]


def read_evaluation_set(path: Path, encoding: str) -> Questions | Pairs:
    lines = ["" if re.match(r'"?#', line) else line for line in read_lines(path, encoding)]
    rows = list(split_rows(lines, lambda fields: len(fields) == 4 or _is_pair(fields)))
    has_sections = any(fields[0].startswith(":") for _, fields in rows[:5])
    if not has_sections and 2 * sum(_is_pair(fields) for _, fields in rows) >= len(rows) > 0:
        return _pairs(path, rows)
    return _questions(path, rows)


def _is_pair(fields: list[str]) -> bool:
    return any(map(_RATING.fullmatch, fields[2:]))


def _questions(path: Path, rows: list[Row]) -> Questions:
    questions, section = Questions([], []), ""
    for line, fields in rows:
        if fields[0].startswith(":") and (len(fields) != 4 or fields[0] == ":"):
            section = " ".join(fields)[1:].strip()
        elif len(fields) == 4:
            questions.words.append(fields)
            questions.sections.append(section)
        else:
            raise DataError(
                f"{path}, line {line:,}: expected an analogy of four words, or two words and a rating; "
                f"found {' '.join(fields)[:60]!r}."
            )
    if not questions.words:
        raise DataError(f"{path} has no analogy questions and no word pairs.")
    return questions


def _pairs(path: Path, rows: list[Row]) -> Pairs:
    """The rating is the first column of numbers after the words. A title and a header may come first."""
    layout = Counter(_layout(fields) for _, fields in rows if _is_pair(fields)).most_common(1)[0][0]
    width, column = layout
    rows = list(dropwhile(lambda row: len(row[1]) != width, rows))
    if not any(pattern.fullmatch(rows[0][1][column]) for pattern in (_RATING, _LOST_RATING)):
        rows = rows[1:]
    numbered = column > 2 and all(fields[0].isdigit() for _, fields in rows)
    pairs = Pairs([], [])
    for line, fields in rows:
        if len(fields) != width or not _RATING.fullmatch(fields[column]):
            found = " ".join(fields)[:60]
            raise DataError(
                f"{path}, line {line:,}: expected {width} fields, with a rating; found {found!r}."
            )
        pairs.words.append(fields[numbered : numbered + 2])
        pairs.ratings.append(float(fields[column].replace(",", ".")))
    return pairs


def _layout(fields: list[str]) -> tuple[int, int]:
    return len(fields), next(column for column in range(2, len(fields)) if _RATING.fullmatch(fields[column]))
