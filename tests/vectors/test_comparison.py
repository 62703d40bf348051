"""compare, on vectors whose moves are known."""

import numpy as np
import pytest

import w2v_hs
from w2v_hs.matrices import unit

WORDS = [f"w{n}" for n in range(3000)]


@pytest.fixture(scope="module")
def pair():
    """B is A rotated, with noise that grows with rank, two words swapped and one of its own."""
    generator = np.random.default_rng(0)
    a = generator.normal(size=(3000, 20))
    b = a + generator.normal(size=a.shape) * np.linspace(0.2, 2, 3000)[:, None]
    b[[50, 60]] = b[[60, 50]]
    b = b @ np.linalg.qr(generator.normal(size=(20, 20)))[0]
    return w2v_hs.from_vectors(WORDS, a), w2v_hs.from_vectors([*WORDS[:-1], "own"], b)


def test_swapped_words_outrank_rare_ones_that_moved_as_far(pair):
    first, second, *_ = w2v_hs.compare(*pair)
    assert {first.word, second.word} == {"w50", "w60"}
    assert (first.overlap, first.neighbours_a) == (0, list(dict(pair[0].neighbours(first.word))))
    assert w2v_hs.compare(*pair, [first.word]) == [first]
    bands = w2v_hs.compare(*pair, summary=True)
    assert [band.ranks for band in bands] == ["1-100", "101-1000", "1001-2999"]
    assert bands[0].overlap > bands[1].overlap > bands[2].overlap


def test_a_model_has_not_moved_from_itself(pair):
    assert all(row.shift < 1e-3 and row.overlap == 1 for row in w2v_hs.compare(pair[0], pair[0]))
    with pytest.raises(w2v_hs.DataError, match="share 5 words"):
        w2v_hs.compare(pair[0], w2v_hs.from_vectors(WORDS[:5], np.eye(5)))


def test_the_command_writes_b_in_the_space_of_a(cli, pair):
    pair[0].save("a.w2v")
    pair[1].save("b.vec")
    result = cli("compare", "a.w2v", "b.vec", "-k2", "-o", "aligned.vec")
    assert ({row[0] for row in result.rows}, "differ overall by 0." in result.err) == ({"w50", "w60"}, True)
    aligned = w2v_hs.load("aligned.vec")
    assert pair[0].neighbours(aligned["w7"], 1)[0].word == "w7"
    assert aligned.similarity("own", "w1") == pytest.approx(pair[1].similarity("own", "w1"), abs=1e-5)
    assert "'own' is not in" in cli("compare", "a.w2v", "b.vec", "own", status=1).err
    cli("compare", "a.w2v", "b.vec", "-o", "b.vec", status=2)


def test_zero_vectors_have_not_moved():
    model = w2v_hs.from_vectors(range(20), [*np.random.default_rng(0).normal(size=(19, 3)), [0, 0, 0]])
    assert max(row.shift for row in w2v_hs.compare(model, model)) < 0.01


def test_shifts_and_the_difference_equal_those_of_whole_profiles():
    a, b = np.random.default_rng(0).normal(size=(2, 150, 5))
    b = np.hstack([7 * (a + b), b[:, :1]]) + 3  # another scale, centre and dimension
    first, second = ((own - own.mean(axis=0)) @ unit(own - own.mean(axis=0)).T for own in (a, b))
    rows = w2v_hs.compare(*(w2v_hs.from_vectors(WORDS[:150], own) for own in (a, b)), WORDS[:150])
    moves = np.linalg.norm(first / np.linalg.norm(first) - second / np.linalg.norm(second), axis=1)
    assert [row.shift for row in rows] == pytest.approx(moves / np.median(moves), rel=1e-4)
    assert rows.difference == pytest.approx(1 - np.median(np.vecdot(unit(first), unit(second))), rel=1e-4)
