"""The model file."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, write

import w2v_hs
from w2v_hs import DataError

FIXTURES = ROOT / "tests" / "fixtures"


def rewrite(source, **changes):
    with np.load(source) as archive, Path("changed.w2v").open("wb") as file:
        np.savez(file, **dict(archive) | changes)
    return "changed.w2v"


def test_a_model_opens_whole_and_is_a_plain_npz(model_file, model):
    model.save("copy.w2v")
    assert Path("copy.w2v").read_bytes() == model_file.read_bytes()
    with np.load(model_file, allow_pickle=False) as archive:
        assert np.array_equal(archive["word_vectors"], model.vectors)
    assert model.vectors.ctypes.data % 64 == 0


def test_a_query_reads_only_what_it_needs(model_file, model):
    content = bytearray(model_file.read_bytes())
    content[content.index(model._trained.node_vectors[5].tobytes())] ^= 1
    damaged = w2v_hs.load(write("a.w2v", content))
    assert damaged.neighbours("king") == model.neighbours("king")
    with pytest.raises(DataError, match=r"a\.w2v is damaged"):
        damaged.predict("king")


@pytest.mark.parametrize("name", ["tree", "counts", "words", "node_vectors", "learnt"])
def test_intact_but_senseless_arrays_are_refused(model_file, model, name):
    array = model._trained.arrays[name]
    bad = array[1:] if name == "learnt" else np.full_like(array, np.nan if name == "node_vectors" else 0)
    with pytest.raises(DataError, match="damaged"):
        list(w2v_hs.load(rewrite(model_file, **{name: bad})).score([["king", "crown"]]))


def test_a_newer_format_is_refused(model_file):
    manifest = np.frombuffer(json.dumps({"version": 99}).encode(), np.uint8)
    with pytest.raises(DataError, match="Upgrade"):
        w2v_hs.load(rewrite(model_file, manifest=manifest))


def test_stored_model_and_checkpoint_of_format_1():
    """The fixtures were trained on format-1.txt. Every later release must pass this unchanged."""
    model = w2v_hs.load(FIXTURES / "format-1.w2v")
    expected = json.loads((FIXTURES / "format-1.json").read_text())
    assert (model.words, model.history) == (expected["words"], expected["history"])
    assert model["The Mayor"].tolist() == expected["the_mayor"]
    assert {row.word: row.probability for row in model.predict("of", 3)} == pytest.approx(expected["near_of"])
    checkpoint = write("a.checkpoint", (FIXTURES / "format-1.stopped").read_bytes())
    resumed = w2v_hs.resume(checkpoint, FIXTURES / "format-1.txt", output="a.w2v", threads=1)
    assert resumed.words == model.words
    assert resumed.history[-1]["loss"] == pytest.approx(model.history[-1]["loss"], rel=0.05)


@pytest.mark.parametrize(
    "kind, ask",
    [
        ("subwords", lambda model: model.neighbours("mayors", 3)),
        ("items", lambda model: model.recommend("the", 3)),
        ("classifier", lambda model: model.classify("the mayor", 3)),
    ],
)
@pytest.mark.parametrize("version", [2, 3])
def test_stored_models_and_checkpoints_of_later_formats(version, kind, ask):
    """These were trained on format-1.txt too. Every later release must pass this unchanged."""
    model = w2v_hs.load(FIXTURES / f"format-{version}.{kind}.w2v")
    expected = json.loads((FIXTURES / f"format-{version}.json").read_text())[kind]
    assert (model.words[:5], model.history, model["the"].tolist()) == (
        expected["words"],
        expected["history"],
        expected["the"],
    )
    assert dict(ask(model)) == pytest.approx(expected["answers"], rel=1e-4)
    lines = (FIXTURES / "format-1.txt").read_text().splitlines()
    text = "".join(
        f"__label__{len(line.split()) % 3} " * (kind == "classifier") + f"{line}\n" for line in lines
    )
    checkpoint = write("a.checkpoint", (FIXTURES / f"format-{version}.{kind}.stopped").read_bytes())
    resumed = w2v_hs.resume(checkpoint, write("a.txt", text), output="a.w2v", threads=1)
    assert resumed.words == model.words
    assert resumed.history[-1]["loss"] == pytest.approx(model.history[-1]["loss"], rel=0.05)
