"""The model file, which is also the checkpoint file. docs/model-format.md describes it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.model.trained import TrainedModel
from w2v_hs.model.tree import Tree
from w2v_hs.model.vectors import is_finite
from w2v_hs.settings import MAX_TOTAL_COUNT, Settings
from w2v_hs.storage.archive import Member, open_archive, write_archive
from w2v_hs.storage.inputs import plain_name, reading
from w2v_hs.storage.outputs import create

FORMAT, VERSION = "w2v-hs", 1
_MANIFEST = "manifest"


def save_model(model: TrainedModel, path: Path) -> None:
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "settings": asdict(model.settings),
        "history": model.history,
        "run": model.run,
    }
    arrays = {_MANIFEST: np.frombuffer(json.dumps(manifest).encode(), np.uint8), **model.arrays}
    with create(path) as file:
        write_archive(file, arrays)


def is_model_file(path: Path) -> bool:
    """Whether a file is, or by its name should be, a model rather than another tool's vectors."""
    if plain_name(path).suffix.lower() in (".w2v", ".checkpoint"):
        return True
    with reading(path):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(64)
    return start.startswith(b"PK") and f"{_MANIFEST}.npy".encode() in start


def load_model(path: Path, mapped: bool = True) -> TrainedModel:
    if plain_name(path) != path:
        raise DataError(f"{path} is compressed, and a model is mapped into memory. Unpack it first.")
    with reading(path):
        path.open("rb").close()
    try:
        arrays = _CheckedArrays(path, open_archive(path, mapped))
        manifest = json.loads(arrays.take(_MANIFEST).tobytes())
        if manifest["version"] > VERSION:
            raise DataError(
                f"{path} has model format {manifest['version']}, and this w2v-hs reads up to {VERSION}. "
                "Upgrade w2v-hs."
            )
        settings = Settings(**manifest["settings"])
        arrays.check_shapes(settings)
        return TrainedModel(arrays, settings, [dict(event) for event in manifest["history"]], manifest["run"])
    except DataError:
        raise
    except Exception as error:  # the zip, npy and JSON parsers each raise many kinds on damaged bytes
        raise DataError(f"{path} is damaged, cut short, or not a w2v-hs model.") from error


class _CheckedArrays(Mapping[str, np.ndarray]):
    """Checks an array's bytes and meaning when it is first used, so a query reads only what it needs."""

    def __init__(self, path: Path, members: dict[str, Member]) -> None:
        self._path, self._members = path, members
        self._checked: set[str] = set()

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __getitem__(self, name: str) -> np.ndarray:
        member = self._members[name]
        if name not in self._checked:
            self._require(name, member.is_intact() and self._makes_sense(name, member.unchecked))
            self._checked.add(name)
        return member.unchecked

    def take(self, name: str) -> np.ndarray:
        array = self[name]
        del self._members[name]
        return array

    def check_shapes(self, settings: Settings) -> None:
        n_words, has_tree = self._n_words, settings.objective == "hs"
        expected = {
            "words": ("|u1", (self._members["words"].unchecked.size,)),
            "phrases": ("|u1", (self._members["phrases"].unchecked.size,)),
            "counts": ("<i8", (max(n_words, 2),)),
            "learnt": ("|b1", (n_words,)),
            "word_vectors": ("<f4", (n_words, settings.dim)),
            "node_vectors": ("<f4", (n_words - has_tree, settings.dim)),
        } | ({"tree": ("<i4", (n_words - 1, 2))} if has_tree else {})
        if "anchors" in self._members:
            n_rows = 2 * n_words - has_tree
            expected |= {"anchors": ("<f4", (n_rows, settings.dim)), "news": ("<f4", (n_rows,))}
        for name in expected.keys() | self._members.keys():
            array = self._members[name].unchecked
            self._require(name, (array.dtype.str, array.shape) == expected[name])

    @property
    def _n_words(self) -> int:
        return len(self._members["counts"].unchecked)

    def _makes_sense(self, name: str, array: np.ndarray) -> bool:
        checks: dict[str, Callable[[], object]] = {
            "words": lambda: _count_words(array) == self._n_words,
            "phrases": lambda: _count_words(array) >= 0,
            "counts": lambda: array.min() > 0 and array.sum(dtype=float) <= MAX_TOTAL_COUNT,
            "tree": lambda: Tree(array).is_valid(),
            "word_vectors": lambda: is_finite(array),
            "node_vectors": lambda: is_finite(array),
        }
        return name not in checks or bool(checks[name]())

    def _require(self, name: str, condition: bool) -> None:
        if not condition:
            raise DataError(f"{self._path} is damaged: its {name} array is wrong. Restore it or train again.")


def _count_words(packed: np.ndarray) -> int:
    """How many words there are, or -1 if they are not UTF-8 or one is empty or unfinished."""
    try:
        text = "\0" + str(packed.data, "utf-8")
    except UnicodeDecodeError:
        return -1
    return text.count("\0") - 1 if text.endswith("\0") and "\0\0" not in text else -1
