"""A folder that model2vec and sentence-transformers open.

Both take the plain mean of a text's rows, so each row is stored with its word's weight multiplied in.
"""

import json
from contextlib import ExitStack
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
lazy from safetensors.numpy import save
lazy from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from w2v_hs.errors import DataError, check_extra
from w2v_hs.model.spelling import JOINERS, Rules, Spelling
from w2v_hs.model.vectors import Vectors
from w2v_hs.storage.outputs import create
from w2v_hs.storage.streams import writing

FILES = "model.safetensors", "tokenizer.json", "config.json", "modules.json"
_UNKNOWN = "[unknown word]"
_MODULE = {"idx": 0, "name": "0", "path": ".", "type": "sentence_transformers.models.StaticEmbedding"}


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
    numbers = {_UNKNOWN: len(vectors.words), **vectors.index.numbers}
    rows = np.pad(vectors.matrix * vectors.weights[:, None], ((0, 1), (0, 0)))
    config = {"model_type": "model2vec", "hidden_dim": rows.shape[1], "normalize": False, "max_length": None}
    texts = _tokenizer(numbers, vectors.rules.spelling).to_str(), json.dumps(config), json.dumps([_MODULE])
    with writing(folder):
        folder.mkdir(exist_ok=True)
    with ExitStack() as files:  # all are written before any is replaced
        for name, content in zip(FILES, [save({"embeddings": rows}), *map(str.encode, texts)], strict=True):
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
