"""An output that a user asked for: a path, and the format to write there."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from w2v_hs.errors import SettingsError
from w2v_hs.model.trained import TrainedModel
from w2v_hs.model.vectors import Vectors
from w2v_hs.settings import StrPath
from w2v_hs.storage.fasttext import write_fasttext
from w2v_hs.storage.model_file import Origin, save_model
from w2v_hs.storage.outputs import ANYONE, check_writable
from w2v_hs.storage.streams import is_stream, real_path
from w2v_hs.storage.vector_writer import check_words, choose_format, files_of, write_vectors

Outputs = StrPath | Iterable[StrPath] | None


class Output(NamedTuple):
    path: str
    format: str

    @classmethod
    def of(cls, path: StrPath, format: str | None) -> Self:
        return cls(str(Path(path)), choose_format(Path(path), format))

    @property
    def files(self) -> list[Path]:
        return files_of(Path(self.path), self.format)

    @property
    def is_stream(self) -> bool:
        return is_stream(Path(self.path))

    def absolute(self) -> Self:
        return self if self.is_stream else self._replace(path=str(Path(self.path).absolute()))

    def check(self, inputs: Iterable[Path] = (), origin: Origin | None = None) -> None:
        """Refuse now what `write` would refuse later, and an output that is one of the inputs."""
        for file in self.files:
            check_writable(file, inputs)
            if origin:
                origin.check_unchanged(file)

    def write(
        self, content: TrainedModel | Vectors, mode: int = ANYONE, origin: Origin | None = None
    ) -> None:
        path = Path(self.path)
        if self.format == "model":
            return save_model(content, path, mode, origin)
        vectors = content.vectors if isinstance(content, TrainedModel) else content
        check_words(vectors.words, self.format)
        if self.format == "fasttext":
            counts = content.vocabulary.counts[content.learnt] if isinstance(content, TrainedModel) else None
            return write_fasttext(vectors, counts, path, mode)
        write_vectors(vectors.words, vectors.matrix, path, self.format, mode)


def parse_outputs(paths: Outputs, format: str | None) -> list[Output]:
    outputs = [
        Output.of(path, format) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths or ())
    ]
    files = [real_path(file) for output in outputs for file in output.files]
    if len(set(files)) < len(files):
        raise SettingsError("Two of the outputs are the same file.")
    return outputs
