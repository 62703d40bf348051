"""The model file, which is also the checkpoint file. docs/model-format.md describes it."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.matrices import is_finite
from w2v_hs.model.subwords import SUBWORD_ARRAYS, Ngrams, Subwords
from w2v_hs.model.trained import Event, TrainedModel
from w2v_hs.model.vectors import Vectors, WordIndex
from w2v_hs.model.vocabulary import pack, unpack
from w2v_hs.settings import MAX_TOTAL_COUNT, Settings
from w2v_hs.storage.archive import Archive, digest_of, write_archive
from w2v_hs.storage.inputs import plain_name, reading
from w2v_hs.storage.outputs import ANYONE, create
from w2v_hs.storage.streams import real_path
from w2v_hs.trees.label_tree import LabelTree
from w2v_hs.trees.tree import Tree

FORMAT, VERSION = "w2v-hs", 3
_MANIFEST = "manifest"
_Shapes = dict[str, tuple[str, tuple[int, ...]]]


@dataclass
class Origin:
    """The file that a model came from, as it was when we last read or wrote it."""

    path: str
    digest: str

    def is_at(self, path: Path) -> bool:
        return str(real_path(path)) == self.path

    def check_unchanged(self, path: Path) -> None:
        """Refuse to write at `path` if that would undo another's change to this file."""
        try:
            if not self.is_at(path) or digest_of(path) == self.digest:
                return
        except FileNotFoundError:
            return
        except (OSError, zipfile.BadZipFile):
            pass
        raise DataError(
            f"{path} has changed since it was read, and writing it would undo that change. "
            "Start again from the new file, or choose another output."
        )


def save_model(
    content: TrainedModel | Vectors, path: Path, mode: int = ANYONE, origin: Origin | None = None
) -> None:
    manifest: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    if isinstance(content, TrainedModel):
        manifest |= {"settings": asdict(content.settings), "history": content.history, "run": content.run}
        manifest["made_by"], arrays = content.made_by, dict(content.arrays)
    else:
        arrays, subwords = {"words": pack(content.words), "word_vectors": content.matrix}, content.subwords
        arrays |= {name: subwords.arrays[name] for name in SUBWORD_ARRAYS} if subwords else {}
        manifest |= {"settings": None, "ngrams": subwords and subwords.ngrams._asdict()}
    arrays = {_MANIFEST: np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays}
    with create(path, mode, lambda: origin.check_unchanged(path) if origin else None) as file:
        digest = write_archive(file, arrays)
    if origin and origin.is_at(path):
        origin.digest = digest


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


def load_model(path: Path, mapped: bool = False) -> tuple[TrainedModel | Vectors, Origin]:
    if plain_name(path) != path:
        raise DataError(f"{path} is compressed, and a model is read in parts. Unpack it first.")
    with reading(path):
        path.open("rb").close()
    try:
        archive = Archive(path, mapped)
        origin = Origin(str(real_path(path)), archive.digest)
        arrays = _CheckedArrays(path, archive)
        manifest = json.loads(arrays[_MANIFEST].tobytes())
        if manifest["version"] > VERSION:
            raise DataError(
                f"{path} has model format {manifest['version']}, and this w2v-hs reads up to {VERSION}. "
                "Upgrade w2v-hs."
            )
        if manifest["settings"] is None:
            return _vectors_only(arrays, manifest["ngrams"]), origin
        settings = Settings(**{"spelling_rules": manifest["version"]} | manifest["settings"])
        arrays.check_shapes(_model_shapes(arrays, settings))
        history = [dict(event) for event in manifest["history"]]
        run, made_by = manifest["run"], manifest.get("made_by", "0.1.0")
        if run is not None and manifest["version"] == 1:
            run = _upgrade_run(run, history, "anchors" in arrays)
        if run is not None and manifest["version"] == 2 and run["labelling"]:
            column, separator = run["labelling"]  # its labels were among the tokens, whose order it summed
            run |= {"labelling": [[column] if column else [], separator], "order_digests": []}
        return TrainedModel(arrays, settings, history, run, str(made_by)), origin
    except (DataError, MemoryError):
        raise
    except Exception as error:  # the zip, npy and JSON parsers each raise many kinds on damaged bytes
        raise DataError(f"{path} is damaged, cut short, or not a w2v-hs model.") from error


def _vectors_only(arrays: "_CheckedArrays", stored_ngrams: dict[str, Any] | None) -> Vectors:
    n_words, dim = arrays.members["word_vectors"].shape
    ngrams = Ngrams(**stored_ngrams).checked() if stored_ngrams else None
    arrays.check_shapes(
        {"word_vectors": ("<f4", (n_words, dim))} | (_subword_shapes(arrays, dim, ngrams) if ngrams else {})
    )
    return Vectors(
        WordIndex(unpack(arrays["words"])),
        arrays["word_vectors"],
        Subwords(ngrams, arrays) if ngrams else None,
    )


def _model_shapes(arrays: "_CheckedArrays", settings: Settings) -> _Shapes:
    n_words, has_tree, dim = arrays.members["counts"].shape[0], settings.objective == "hs", settings.dim
    shapes: _Shapes = {
        "phrases": ("|u1", arrays.members["phrases"].shape[:1]),
        "counts": ("<i8", (max(n_words, 2),)),
        "learnt": ("|b1", (n_words,)),
        "word_vectors": ("<f4", (n_words, dim)),
        "node_vectors": ("<f4", (n_words - has_tree, dim)),
    }
    if settings.labels != "none":
        return shapes | _classifier_shapes(arrays, n_words, dim)
    if has_tree:
        shapes["tree"] = "<i4", (n_words - 1, 2)
    if "anchors" in arrays:
        n_rows = 2 * n_words - has_tree
        shapes |= {"anchors": ("<f4", (n_rows, dim)), "news": ("<f4", (n_rows,))}
    shapes |= {
        name: ("<f4", (n_words, dim)) for name in ("blended_vectors", "unspelled_vectors") if name in arrays
    }
    return shapes | (_subword_shapes(arrays, dim, Ngrams()) if "subword_keys" in arrays else {})


def _classifier_shapes(arrays: "_CheckedArrays", n_words: int, dim: int) -> _Shapes:
    n_labels, n_starts = (max(2, arrays.members[name].shape[0]) for name in ("label_counts", "label_tree"))
    n_children = n_labels + n_starts - 2
    return {
        "labels": ("|u1", arrays.members["labels"].shape[:1]),
        "label_counts": ("<i8", (n_labels,)),
        "label_tree": ("<i4", (n_starts,)),
        "node_vectors": ("<f4", (n_children, dim)),
        "sharpness": ("<f4", (1,)),
        "priors": ("<f4", (n_children,)),
        "word_weights": ("<f4", (n_words,)),
    }


def _subword_shapes(arrays: "_CheckedArrays", dim: int, ngrams: Ngrams) -> _Shapes:
    n_keys = 0 if ngrams.buckets else arrays.members["subword_keys"].shape[0]
    matrix = ("<f4", (ngrams.buckets, dim)) if ngrams.buckets else ("<f2", (n_keys, dim))
    return {"subword_keys": ("<i8", (n_keys,)), "subword_vectors": matrix}


def _upgrade_run(run: dict[str, Any], history: list[Event], has_anchors: bool) -> dict[str, Any]:
    """Each stage of format 1 is two steps: a pilot and its regrouping, or an epoch and its validation."""
    step, warm_start = 2 * run.pop("stage"), all(event["phase"] != "init-from" for event in history)
    return run | {"step": step, "warm_start": warm_start, "settle": has_anchors and run["epochs"] > 0}


class _CheckedArrays(Mapping[str, np.ndarray]):
    """Reads and checks an array when it is first used, so a query pays only for what it needs."""

    def __init__(self, path: Path, archive: Archive) -> None:
        self._path, self._archive = path, archive
        self.members = {name: member for name, member in archive.members.items() if name != _MANIFEST}
        self._arrays: dict[str, np.ndarray] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __contains__(self, name: object) -> bool:
        return name in self.members

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            with reading(self._path):
                array = self._archive.read(name)
            if array is None or not self._makes_sense(name, array):
                raise self._fault(name)
            self._arrays[name] = array
        return self._arrays[name]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the arrays themselves, and needs no file."""
        return dict, (dict(self),)

    def check_shapes(self, expected: _Shapes) -> None:
        expected = expected | {"words": ("|u1", self.members["words"].shape[:1])}
        for name in expected.keys() | self.members.keys():
            if (self.members[name].dtype.str, self.members[name].shape) != expected[name]:
                raise self._fault(name)

    def _makes_sense(self, name: str, array: np.ndarray) -> bool:
        checks: dict[str, Callable[[], object]] = {
            "words": lambda: _count_words(array) == self.members["word_vectors"].shape[0],
            "phrases": lambda: _count_words(array) >= 0,
            "counts": lambda: array.min() > 0 and array.sum(dtype=float) <= MAX_TOTAL_COUNT,
            "tree": lambda: Tree(array).is_valid(),
            "labels": lambda: _count_words(array) == self.members["label_counts"].shape[0],
            "label_counts": lambda: array.min() > 0,
            "label_tree": lambda: LabelTree(array).is_valid(self.members["priors"].shape[0]),
        }
        if array.dtype == np.float32 and array.size:
            return is_finite(np.atleast_2d(array))
        return name not in checks or bool(checks[name]())

    def _fault(self, name: str) -> DataError:
        with suppress(OSError, zipfile.BadZipFile):
            if digest_of(self._path) == self._archive.digest:
                return DataError(
                    f"{self._path} is damaged: its {name} array is wrong. Restore it or train again."
                )
        return DataError(
            f"{self._path} was overwritten after it was loaded, before its {name} array had been read. "
            "Load it again. To replace a model that is in use, copy the new one beside it and rename that."
        )


def _count_words(packed: np.ndarray) -> int:
    """How many words there are, or -1 if they are not UTF-8 or one is empty or unfinished."""
    try:
        text = "\0" + str(packed.data, "utf-8")
    except UnicodeDecodeError:
        return -1
    return text.count("\0") - 1 if text.endswith("\0") and "\0\0" not in text else -1
