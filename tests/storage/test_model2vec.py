"""The exported folder, as model2vec itself reads it."""

from pathlib import Path

import numpy as np
import pytest
from helpers import LINES, listing, quick, without, write

import w2v_hs
from w2v_hs.matrices import unit

StaticModel = pytest.importorskip("model2vec").StaticModel
ODD = "Don’t co\u00adoperate, ΟΔΟΣ! İzmir: B-52s (3.14 or 1,000) cafe\u0301 -x- a\u00a0b हिन्दी [UNK]"
TEXTS = [
    ODD,
    *(f"{line.title()}?" for line in LINES[:50]),
    " ".join(LINES[:200]),
    "zzz the King",
    *ODD.split(),
]


@pytest.mark.parametrize("tokenizer", ["whitespace", "words"])
@pytest.mark.parametrize("lowercase", [False, True])
def test_texts_point_the_same_way(tokenizer, lowercase):
    model = quick(write("a.txt", "\n".join(TEXTS[:-14])), tokenizer=tokenizer, lowercase=lowercase)
    for _ in range(2):  # a new folder, and then one that is there
        model.save("folder", format="model2vec")
    theirs = StaticModel.from_pretrained("folder").encode(TEXTS)
    np.testing.assert_allclose(unit(np.float32(theirs)), unit(model.embed(TEXTS)), atol=1e-4)


@pytest.mark.parametrize("option", ["--phrases=p.txt", "--tokenizer=segment", "--subwords", "--preset=items"])
def test_rules_that_it_cannot_follow_are_refused_before_training(cli, option):
    write("p.txt", "the mayor")
    said = cli(
        "train", write("a.txt", "\n".join(LINES[:300])), option, "--format=model2vec", "-ox", status=1
    ).err
    assert ("model2vec cannot" in said, "epoch 1" in said, listing()) == (True, False, ["a.txt", "p.txt"])


def test_the_commands(cli, model_file):
    cli("train", write("a.txt", "\n".join(LINES[:300])), "--format=model2vec", "-o", "folder")
    assert len(list(Path("folder").iterdir())) == 4
    cli("export", model_file, "--format=model2vec", "-o", "a.txt", status=1)
    said = cli("export", model_file, "--format=model2vec", "-ox", status=1, env=without("tokenizers")).err
    assert "w2v-hs[model2vec]" in said
    w2v_hs.load(model_file).save("folder", format="model2vec", top=5)
    assert len(StaticModel.from_pretrained("folder").tokens) == 6
