"""The model file, which is also the checkpoint file. docs/model-format.md describes it."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.model.subwords import Ngrams, Subwords
from w2v_hs.model.trained import Array, Trained
from w2v_hs.model.vectors import Vectors, WordIndex
from w2v_hs.model.vocabulary import pack, unpack
from w2v_hs.storage.archive import Archive, digest_of, write_archive
from w2v_hs.storage.inputs import plain_name, reading
from w2v_hs.storage.outputs import ANYONE, create
from w2v_hs.storage.streams import real_path

Content = Trained | Vectors
FORMAT, VERSION = "w2v-hs", 3
_MANIFEST = "manifest"


@dataclass
class Origin:
    """The file that a model came from, as it was when we last read or wrote it."""

    path: str
    digest: str

    def is_at(self, path: Path) -> bool:
        return str(real_path(path)) == self.path

    def check_unchanged(self, path: Path) -> None:
        """Refuse to write at `path` if that would undo another's change to this file."""
        if self.is_at(path) and digest_of(path) != self.digest and path.exists():
            raise DataError(
                f"{path} has changed since it was read, and writing it would undo that change. "
                "Start again from the new file, or choose another output."
            )


def save_model(content: Content, path: Path, mode: int = ANYONE, origin: Origin | None = None) -> None:
    manifest: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    if isinstance(content, Trained):
        manifest |= {own.name: getattr(content, own.name) for own in fields(content) if own.name != "arrays"}
        manifest |= {"kind": content.KIND, "settings": asdict(content.settings)}
        arrays = {name: content.arrays[name] for name in content.declared() if name in content.arrays}
    else:
        arrays, subwords = {"words": pack(content.words), "word_vectors": content.matrix}, content.subwords
        arrays |= {"subword_keys": subwords.keys, "subword_vectors": subwords.matrix} if subwords else {}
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


def load_model(path: Path, kinds: Iterable[type[Trained]], mapped: bool) -> tuple[Content, Origin]:
    if plain_name(path) != path:
        raise DataError(f"{path} is compressed, and a model is read in parts. Unpack it first.")
    with reading(path):
        path.open("rb").close()
    try:
        arrays = Archive(path, mapped)
        origin = Origin(str(real_path(path)), arrays.digest)
        manifest = json.loads(arrays.read(_MANIFEST).tobytes())
        del arrays.entries[_MANIFEST]  # it is none of the model's arrays
        if manifest["version"] > VERSION:
            raise DataError(
                f"{path} has model format {manifest['version']}, and this w2v-hs reads up to {VERSION}. "
                "Upgrade w2v-hs."
            )
        if manifest["settings"] is None:
            return _vectors_only(arrays, manifest["ngrams"]), origin
        manifest = _upgraded(manifest) if manifest["version"] < VERSION else manifest
        (kind,) = (kind for kind in kinds if manifest["kind"] == kind.KIND)
        stored = _fields_among(kind, manifest)
        stored["settings"] = kind.SETTINGS(**_fields_among(kind.SETTINGS, manifest["settings"]))
        stored["history"] = list(map(dict, manifest["history"]))
        model = kind(arrays=arrays, **stored)
        lengths = {name: entry.shape[0] for name, entry in arrays.entries.items()}
        arrays.declare(kind.declared(), model.sizes(lengths))
        return model, origin
    except DataError, MemoryError:
        raise
    except Exception as error:  # the zip, npy and JSON parsers each raise many kinds on damaged bytes
        raise DataError(f"{path} is damaged, cut short, or not a w2v-hs model.") from error


def _fields_among(kind: Any, stored: dict[str, Any]) -> dict[str, Any]:
    return {own.name: stored[own.name] for own in fields(kind) if own.name in stored}


def _vectors_only(arrays: Archive, stored_ngrams: dict[str, Any] | None) -> Vectors:
    n_words, dim = arrays.entries["word_vectors"].shape
    declared = {name: Trained.declared()[name] for name in ("words", "word_vectors")}
    if ngrams := Ngrams(**stored_ngrams).checked() if stored_ngrams else None:
        n_keys = 0 if ngrams.buckets else arrays.entries["subword_keys"].shape[0]
        declared["subword_keys"] = Array("<i8", n_keys)
        declared["subword_vectors"] = Array("<f4" if ngrams.buckets else "<f2", ngrams.buckets or n_keys, dim)
    arrays.declare(declared, {"words": n_words, "dim": dim})
    index = WordIndex(unpack(arrays["words"]))
    return Vectors(index, arrays["word_vectors"], ngrams and Subwords(ngrams, arrays))


def _upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 keep a model's kind and the facts of its data among its settings."""
    settings, run = manifest["settings"], manifest["run"]
    labels = settings.get("labels", "none")
    kind = "labels" if labels != "none" else "items" if settings.get("preset") == "items" else "words"
    if run is not None:
        if manifest["version"] == 1:  # a stage was two steps, such as an epoch and its validation
            run["step"] = 2 * run.pop("stage")
        label_column, _ = run.get("labelling") or (None, None)
        run["reader"] = {name: run[name] for name in ("encoding", "encoding_errors") if name in run}
        run["reader"] |= {"column": run.get("columns"), "aside": [label_column] if label_column else []}
        if kind == "labels":  # the labels were among the tokens whose order was summed
            run["order_digests"] = []
    facts = {"made_by": "0.1.0", "spelling_rules": 1, "kind": kind, "multi_label": labels == "several"}
    facts |= {name: settings[name] for name in ("spelling_rules", "label_separator") if name in settings}
    return facts | manifest
