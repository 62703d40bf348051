"""Constants that compiled code shares between packages. They live here so that an edit recompiles it."""

from enum import IntEnum

# Every lexicon begins with these two token ids, so any id can index a table.
UNKNOWN = 0  # a token that is too long to keep
LINE_END = 1
RESERVED_IDS = 2

NO_WORD = -1  # in place of a word's number, for a token outside the vocabulary

CORNER = 0.02  # how gently a label's probability levels off at 0 and 1


class CharacterKind(IntEnum):
    """What a character does in a tokenizer."""

    SEPARATOR = 0
    LETTER = 1
    MARK = 2  # continues a word
    JOINER = 3  # part of a word if a letter follows
    DIGIT_JOINER = 4  # part of a word between two digits
    NEWLINE = 5
