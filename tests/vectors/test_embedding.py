"""A vector for each line."""

import io

import numpy as np
import pytest
from helpers import LINES, quick, write


def reference(model, text):
    shares = dict(zip(model, model.counts / model.counts.sum(), strict=True))
    tokens = [token for token in model.tokenize(text) if token in model or model.settings.subwords]
    weights = [1 / (1 + shares.get(token, 0) / 0.01) for token in tokens]
    return np.average(model[tokens], 0, weights) if tokens else np.zeros(model.dim)


@pytest.mark.parametrize("subwords", [False, True])
def test_rows_match_a_slow_mean_whatever_the_other_texts(subwords):
    model = quick(
        [line.split() for line in LINES[:2000]],
        tokenizer="words",
        lowercase=True,
        phrases=["the king"],
        subwords=subwords,
    )
    assert model.tokenize("The King's men,\nthe KING!") == ["the", "king's", "men", "the_king"]
    texts = ["The king, and the queens.", "", "Paris paris\nparisian", "..."]
    rows = model.embed(texts)
    np.testing.assert_allclose(rows, [reference(model, text) for text in texts], atol=1e-5)
    assert np.array_equal(model.embed(texts[2]), rows[2])
    assert np.array_equal(model.embed([*LINES, *texts])[-4:], rows)


def test_row_n_is_line_n_in_every_format(cli, model, model_file):
    texts = ["", "king " * 300_000, *[""] * 12_000, "unknown", "paris rome"]
    path, expected = write("a.txt", "\r\n".join(texts)), model.embed(texts)
    assert np.flatnonzero(expected.any(axis=1)).tolist() == [1, len(texts) - 1]
    for name in "a.npy", "a.csv":
        cli("embed", model_file, path, "-o", name)
    assert np.array_equal(np.load("a.npy"), expected)
    assert np.array_equal(np.loadtxt("a.csv", np.float32, delimiter=",", skiprows=1), expected)
    assert np.array_equal(np.loadtxt(io.StringIO(cli("embed", model_file, path).out), np.float32), expected)
    cli("embed", model_file, path, "-o", path, status=2)
