"""Writing vectors in the formats that other tools read, and choosing a format from a file's name."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from w2v_hs.errors import DataError, SettingsError
from w2v_hs.machine import thread_count
from w2v_hs.model.vocabulary import pack
from w2v_hs.parallel import map_ahead
from w2v_hs.settings import FORMATS, check_choice
from w2v_hs.storage.archive import write_array
from w2v_hs.storage.inputs import plain_name
from w2v_hs.storage.outputs import ANYONE, create
from w2v_hs.storage.streams import is_stream

_SUFFIXES = {".w2v": "model", ".txt": "text", ".vec": "text", ".bin": "binary", ".npy": "npy"}
_WORD_LISTS = {"npy": ".words.txt", "projector": ".metadata.tsv"}
_BLOCK_NUMBERS = 1 << 17


def choose_format(path: Path, format: str | None) -> str:
    """The format asked for, or else the one that the suffix names."""
    format = format or _SUFFIXES.get(plain_name(path).suffix.lower(), "text" if is_stream(path) else None)
    if format is None:
        suffixes = ", ".join(_SUFFIXES)
        raise SettingsError(f"Cannot tell a format from the name {path}. Use {suffixes}, or give --format.")
    check_choice("format", format, FORMATS)
    if format == "model" and plain_name(path) != path:
        raise SettingsError(f"A model is read in parts, so it cannot be compressed. Use {plain_name(path)}.")
    if format in ("model", *_WORD_LISTS) and is_stream(path):
        raise SettingsError(f"The {format} format needs a file. Give one with -o.")
    return format


def files_of(path: Path, format: str) -> list[Path]:
    """The file, followed by its list of words if the format keeps them apart."""
    return [path, plain_name(path).with_suffix(_WORD_LISTS[format])] if format in _WORD_LISTS else [path]


def is_named_as_vectors(path: Path) -> bool:
    """Whether a file's name says that it holds a model or vectors, or the words of a matrix beside it."""
    name = plain_name(path).name
    if name.endswith(_WORD_LISTS["npy"]):
        return any(path.parent.glob(glob.escape(name.removesuffix(_WORD_LISTS["npy"])) + ".npy*"))
    return Path(name).suffix.lower() in {*_SUFFIXES, ".checkpoint"} - {".txt"}


def check_words(words: list[str], format: str) -> None:
    """Refuse a word that would not read back from this format."""
    forbidden = {"model": "", "npy": "\r\n", "projector": "\t\r\n"}.get(format, " \t\r\n")
    everything = "".join(words)
    if any(character in everything for character in forbidden):
        word = next(filter(re.compile(f"[{forbidden}]").search, words))
        raise DataError(
            f"The {format} format cannot hold the word {word!r}. Export with --replace-spaces, "
            "which writes _ instead, or use --format npy."
        )


def without_spaces(words: list[str]) -> list[str]:
    """With underscores for blanks, and a further one at the end if that spelling is taken."""
    taken, blank, changed = set(words), re.compile(r"[ \t\r\n]"), list(words)
    for row in (row for row, word in enumerate(words) if blank.search(word)):
        changed[row] = blank.sub("_", words[row])
        while changed[row] in taken:
            changed[row] += "_"
        taken.add(changed[row])
    return changed


def write_vectors(words: list[str], matrix: np.ndarray, path: Path, format: str, mode: int = ANYONE) -> None:
    with create(path, mode) as file:
        if format in ("text", "binary"):
            file.write(b"%d %d\n" % matrix.shape)
        if format == "npy":
            write_array(file, matrix)
        elif format == "binary":
            rows = zip(words, matrix, strict=True)
            file.writelines(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in rows)
        elif format == "projector":
            file.writelines(text_blocks([], matrix, "\t"))
        else:
            file.writelines(text_blocks(words, matrix, " "))
        if format in _WORD_LISTS:
            file.flush()  # if the disk is full, fail before the list of words is replaced
            labels = map(_visible, words) if format == "projector" else words
            with create(files_of(path, format)[1], mode) as word_list:
                word_list.write("\n".join([*labels, ""]).encode())


def _visible(word: str) -> str:
    """TensorBoard skips a blank label, and so gives every later one to the wrong vector."""
    return word if word.replace("\ufeff", "").strip() else "".join(f"\\u{ord(blank):04x}" for blank in word)


def text_blocks(words: list[str], matrix: np.ndarray, separator: str) -> Iterator[memoryview]:
    from w2v_hs.storage.decimals import NUMBER_BYTES, format_rows

    rows = max(1, _BLOCK_NUMBERS // matrix.shape[1])

    def format_block(start: int) -> memoryview:
        packed = pack(words[start : start + rows]).copy()
        block = matrix[start : start + rows].copy()
        out = np.empty(len(packed) + (block.size + len(block)) * NUMBER_BYTES, np.uint8)
        return out[: format_rows(packed, block, ord(separator), out)].data

    return map_ahead(format_block, range(0, len(matrix), rows), thread_count())
