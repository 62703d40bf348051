"""Writing models and vectors in the format that a user asked for, or that a file's name says."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
lazy from safetensors.numpy import save
lazy from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from w2v_hs.errors import DataError, SettingsError, check_extra
from w2v_hs.machine import map_ahead, thread_count
from w2v_hs.model.spelling import JOINERS, Rules, Spelling
from w2v_hs.model.trained import Trained
from w2v_hs.model.vectors import Vectors, pack
from w2v_hs.settings import FORMATS, StrPath, check_choice
from w2v_hs.storage.fasttext import write_fasttext
from w2v_hs.storage.inputs import plain_name
from w2v_hs.storage.model_file import Origin, save_model, write_array
from w2v_hs.storage.outputs import ANYONE, check_writable, create, is_stream, real_path, writing
from w2v_hs.storage.table_writer import table_suffix, table_writer
lazy from w2v_hs.storage.decimals import NUMBER_BYTES, format_rows

Outputs = StrPath | Iterable[StrPath] | None
_SUFFIXES = {".w2v": "model", ".txt": "text", ".vec": "text", ".bin": "binary", ".npy": "npy"}
_WORD_LISTS = {"npy": ".words.txt", "projector": ".metadata.tsv"}
_BLOCK_NUMBERS = 1 << 17
_SEPARATORS = {".txt": " ", ".tsv": "\t", ".csv": ","}
_MODEL2VEC_FILES = "model.safetensors", "tokenizer.json", "config.json", "modules.json"
_UNKNOWN = "[unknown word]"
_MODULE = {"idx": 0, "name": "0", "path": ".", "type": "sentence_transformers.models.StaticEmbedding"}


class Output(NamedTuple):
    path: str
    format: str

    @classmethod
    def of(cls, name: StrPath, format: str | None) -> Self:
        """In the format asked for, or else the one that the suffix names."""
        path, plain = Path(name), plain_name(Path(name))
        format = format or _SUFFIXES.get(plain.suffix.lower(), "text" if is_stream(path) else None)
        if format is None:
            raise SettingsError(f"Cannot tell a format from {path}. Use {', '.join(_SUFFIXES)} or --format.")
        check_choice("format", format, FORMATS)
        if format in ("model", "model2vec") and plain != path:
            raise SettingsError(f"A model is read in parts, so it cannot be compressed. Use {plain}.")
        if format in ("model", "model2vec", *_WORD_LISTS) and is_stream(path):
            raise SettingsError(f"The {format} format needs a file. Give one with -o.")
        return cls(str(path), format)

    @property
    def files(self) -> list[Path]:
        """The file, followed by its list of words if the format keeps them apart. Or those of a folder."""
        path, suffix = Path(self.path), _WORD_LISTS.get(self.format)
        if self.format == "model2vec":
            return [path / name for name in _MODEL2VEC_FILES]
        return [path, plain_name(path).with_suffix(suffix)] if suffix else [path]

    @property
    def is_stream(self) -> bool:
        return is_stream(Path(self.path))

    def check(self, inputs: Iterable[Path] = (), origin: Origin | None = None) -> None:
        """Refuse now what `write` would refuse later, and an output that is one of the inputs."""
        is_new_folder = self.format == "model2vec" and not Path(self.path).exists()
        for file in [Path(self.path)] if is_new_folder else self.files:
            check_writable(file, inputs)
            if origin:
                origin.check_unchanged(file)

    def check_holds(self, words: list[str], rules: Rules, has_subwords: bool) -> None:
        """Refuse what would not read back from this format."""
        if self.format == "model2vec":
            return check_expressible(rules, has_subwords)
        forbidden = {"model": "", "npy": "\r\n", "projector": "\t\r\n"}.get(self.format, " \t\r\n")
        everything = "".join(words)
        if any(character in everything for character in forbidden):
            word = next(filter(re.compile(f"[{forbidden}]").search, words))
            raise DataError(
                f"The {self.format} format cannot hold the word {word!r}. Export with --replace-spaces, "
                "which writes _ instead, or use --format npy."
            )

    def write(self, content: Trained | Vectors, mode: int = ANYONE, origin: Origin | None = None) -> None:
        path = Path(self.path)
        if self.format == "model":
            return save_model(content, path, mode, origin)
        vectors = content.vectors if isinstance(content, Trained) else content
        self.check_holds(vectors.words, vectors.rules, vectors.subwords is not None)
        if self.format == "model2vec":
            return write_model2vec(vectors, path, mode)
        if self.format == "fasttext":
            return write_fasttext(vectors, path, mode)
        write_vectors(vectors.words, vectors.matrix, self, mode)


def parse_outputs(paths: Outputs, format: str | None) -> list[Output]:
    names = [paths] if isinstance(paths, str | os.PathLike) else paths or ()
    outputs = [Output.of(name, format) for name in names]
    files = [real_path(file) for output in outputs for file in output.files]
    if len(set(files)) < len(files):
        raise SettingsError("Two of the outputs are the same file.")
    return outputs


def is_named_as_vectors(path: Path) -> bool:
    """Whether a file's name says that it holds a model or vectors, or the words of a matrix beside it."""
    name = plain_name(path).name
    if name.endswith(_WORD_LISTS["npy"]):
        return any(path.parent.glob(glob.escape(name.removesuffix(_WORD_LISTS["npy"])) + ".npy*"))
    return Path(name).suffix.lower() in {*_SUFFIXES, ".checkpoint"} - {".txt"}


def without_spaces(words: list[str]) -> list[str]:
    """With underscores for blanks, and a further one at the end if that spelling is taken."""
    taken, blank, changed = set(words), re.compile(r"[ \t\r\n]"), list(words)
    for row in (row for row, word in enumerate(words) if blank.search(word)):
        changed[row] = blank.sub("_", words[row])
        while changed[row] in taken:
            changed[row] += "_"
        taken.add(changed[row])
    return changed


def write_vectors(words: list[str], matrix: np.ndarray, output: Output, mode: int) -> None:
    format = output.format
    with create(Path(output.path), mode) as file:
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
            with create(output.files[1], mode) as word_list:
                word_list.write("\n".join([*labels, ""]).encode())


def _visible(word: str) -> str:
    """TensorBoard skips a blank label, and so gives every later one to the wrong vector."""
    return word if word.replace("\ufeff", "").strip() else "".join(f"\\u{ord(blank):04x}" for blank in word)


def text_blocks(words: list[str], matrix: np.ndarray, separator: str) -> Iterator[memoryview]:
    rows = max(1, _BLOCK_NUMBERS // matrix.shape[1])

    def format_block(start: int) -> memoryview:
        packed = pack(words[start : start + rows]).copy()
        block = matrix[start : start + rows].copy()
        out = np.empty(len(packed) + (block.size + len(block)) * NUMBER_BYTES, np.uint8)
        return out[: format_rows(packed, block, ord(separator), out)].data

    return map_ahead(format_block, range(0, len(matrix), rows), thread_count())


def write_rows(path: Path, blocks: Iterable[np.ndarray], dim: int, ids: Callable[[int], Any] | None) -> None:
    """The name picks the format. A pipe gets numbers with spaces between them, as from fastText.

    `ids` gives those of the next so many rows.
    """
    suffix = ".txt" if is_stream(path) else table_suffix(path) or plain_name(path).suffix.lower()
    numbered = [f"d{n + 1}" for n in range(dim)]
    if suffix == ".npy" and plain_name(path) == path:
        return _write_npy(path, blocks, dim)
    if suffix in _SEPARATORS and not ids:
        with create(path) as file:
            file.write(f"{','.join(numbered)}\n".encode() * (suffix == ".csv"))
            for block in blocks:
                file.writelines(text_blocks([], block, _SEPARATORS[suffix]))
                file.flush()
        return
    if suffix not in (*_SEPARATORS, ".jsonl", ".parquet"):
        raise SettingsError(f"Cannot tell a format from the name {path}. Use .npy, .txt or that of a table.")
    fields = numbered if suffix in _SEPARATORS else ["vector"]
    with table_writer(path, fields + ["id"] * bool(ids)) as write:
        for block in filter(len, blocks):
            vectors = block.tolist() if suffix == ".jsonl" else block
            columns = block.T.tolist() if suffix in _SEPARATORS else [vectors]
            write(zip(*columns, *([ids(len(block))] if ids else []), strict=True))


def _write_npy(path: Path, blocks: Iterable[np.ndarray], dim: int) -> None:
    """NumPy pads a header so that the number of rows can grow without moving the data."""
    header, n_rows = {"descr": "<f4", "fortran_order": False}, 0
    with create(path) as file:
        np.lib.format.write_array_header_1_0(file, header | {"shape": (0, dim)})
        for block in blocks:
            file.write(block.data)
            n_rows += len(block)
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (n_rows, dim)})


def check_expressible(rules: Rules, has_subwords: bool) -> None:
    for module in "tokenizers", "safetensors":
        check_extra("model2vec", module, "--format model2vec")
    lacking = {
        "cut text by a dictionary, as --tokenizer segment does": rules.spelling.tokenizer == "segment",
        "join --phrases": rules.phrases,
        "--collapse-repeats": rules.collapse_repeats,
        "give unknown words vectors from their --subwords": has_subwords,
    }
    for what in compress(lacking, lacking.values()):
        raise DataError(
            f"model2vec cannot {what}, so its vectors would differ from this model's. To do without that, "
            "export to a .bin file, and export that."
        )


def write_model2vec(vectors: Vectors, folder: Path, mode: int) -> None:
    """model2vec takes the plain mean of a text's rows, so each has its word's weight multiplied in."""
    numbers = {_UNKNOWN: len(vectors.words), **vectors.index.numbers}
    rows = np.pad(vectors.matrix * vectors.weights[:, None], ((0, 1), (0, 0)))
    config = {"model_type": "model2vec", "hidden_dim": rows.shape[1], "normalize": False, "max_length": None}
    texts = _tokenizer(numbers, vectors.rules.spelling).to_str(), json.dumps(config), json.dumps([_MODULE])
    contents = save({"embeddings": rows}), *map(str.encode, texts)
    with writing(folder):
        folder.mkdir(exist_ok=True)
    with ExitStack() as files:  # all are written before any is replaced
        for name, content in zip(_MODEL2VEC_FILES, contents, strict=True):
            (file := files.enter_context(create(folder / name, mode))).write(content)
            file.flush()


def _tokenizer(numbers: dict[str, int], spelling: Spelling) -> Tokenizer:
    """The rules of `Spelling`, in the library's terms."""
    tokenizer, word = Tokenizer(models.WordLevel(numbers, _UNKNOWN)), r"[^\s\x1c-\x1f\x00]+"
    steps: list[Any] = [normalizers.Replace("\ufeff", "")]
    if spelling.lowercase:
        final_sigma = normalizers.Replace(Regex(r"(?<=[\p{L}\p{M}])Σ(?!\p{L})"), "ς")
        steps += [final_sigma, normalizers.Lowercase()]
        steps += [normalizers.Replace("i\u0307", "i")] * (spelling.rules > 1)
    if spelling.tokenizer == "words":
        letter = r"[\p{L}\p{N}\p{Pc}]"
        word = rf"{letter}(?:{letter}|\p{{M}}|[{JOINERS}](?={letter})|(?<=[0-9])[.,](?=[0-9]))*"
        invisible = normalizers.Replace(Regex(f"[{spelling.invisibles}]"), "")
        steps += [invisible, normalizers.Replace("’", "'"), normalizers.NFC()]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(word), "removed", invert=True)
    return tokenizer
