"""recommend and its evaluation, against brute force."""

import math

import numpy as np
import pytest
from helpers import brute_force, quick, random_model, write
from hypothesis import given
from hypothesis import strategies as st

import w2v_hs
from w2v_hs.items.recommender import _RECENCY
from w2v_hs.items.training import _CONTEXT_WEIGHT
from w2v_hs.matrices import unit

ITEMS = st.integers(0, 39).map("w{}".format)


@pytest.fixture(scope="module")
def shop():
    """Each item is mostly followed by the next one, and item 0 is by far the most popular."""
    generator = np.random.default_rng(0)
    lines = [[f"i{(first + step) % 60}" for step in range(4)] for first in generator.integers(60, size=1500)]
    return quick([*lines, *[["i0"]] * 500, ["loner"]], preset="items", epochs=10, dim=32)


@given(
    st.integers(0, 99),
    st.sampled_from([0, 0.01]),
    st.lists(ITEMS, min_size=1, max_size=5),
    st.sets(ITEMS, min_size=1),
    st.sets(ITEMS),
)
def test_the_search_is_exact_under_any_filters(seed, sample, query, candidates, excluded):
    model = random_model(40, seed, sample=sample)
    expected = np.average(
        [brute_force(model, [item], raw=False) for item in query[::-1][: len(_RECENCY)]],
        0,
        _RECENCY[: len(query)],
    )
    for options, allowed in (
        ({}, set(model)),
        ({"candidates": candidates, "exclude": excluded}, candidates - excluded),
    ):
        best = sorted(allowed - set(query), key=lambda word: -expected[int(word[1:])])[:7]
        found = model.recommend([*query, "unknown"], 7, **options)
        assert found == [(word, pytest.approx(expected[int(word[1:])], rel=1e-4)) for word in best]


def test_batches_on_threads_equal_single_queries():
    model = random_model(3000, 0)
    answers = list(model.recommender(20, threads=2)())
    assert [query for query, _ in answers] == [[word] for word in model]
    assert all(found == model.recommend(query, 20) for query, found in answers[::97])


def test_with_nothing_to_go_on_the_most_popular_are_given(shop, caplog):
    assert [shop.recommend(query, 1)[0].word for query in (["nope"], [], "loner")] == ["i0"] * 3
    assert shop.recommend("nope", 1, exclude=["i0"])[0].word == shop.words[1]
    assert "most popular" in caplog.text
    with pytest.raises(w2v_hs.UnknownWordError, match="no context") as caught:
        shop["loner"]
    assert not caught.value.suggestions


def test_the_command(cli, shop):
    shop.save("a.w2v")
    assert cli("recommend", "a.w2v", "i20", "i21", "-k1").rows[0][:3] == ["i20 i21", "1", "i22"]
    piped = cli("recommend", "a.w2v", "-k1", "--exclude", write("sold", "i22\r\n"), input="i20 i21\n\nnope\n")
    assert [(row[0], row[2] != "i22") for row in piped.rows] == [("i20 i21", True), ("nope", True)]
    assert "most popular" in piped.err
    assert len(cli("recommend", "a.w2v", "--all", "-k3").rows) == 3 * 61


def test_next_item_scores(cli, shop):
    shop.save("a.w2v")
    third = shop.recommend("i30")[2].word
    write("held-out.txt", f"i20 i21 i21 i22\ni30 {third}\ni40 new\nsingle\nnew i0\n")
    write("counted.txt", f"i21 x x2 i22\n{third} i30\ni21 x\nx x2\n")
    rows = cli("evaluate", "a.w2v", "held-out.txt", "--next-item", "--baseline=counted.txt").rows
    found = {(section, metric): float(value) for _, section, metric, value, *_ in rows}
    assert rows[0][1:] == ["model", "hit_rate@10", "0.75", "3", "4"]
    assert found["model", "mrr@10"] == pytest.approx((1 + 1 / 3 + 1) / 4)
    assert found["model", "ndcg@10"] == pytest.approx((1 + 1 / math.log2(4) + 1) / 4)
    assert found["co-occurrence", "mrr@10"] == pytest.approx((1 / 3 + 1) / 4)
    assert found["popularity", "hit_rate@10"] == 0.5


def test_queried_vectors_lean_on_their_company_and_an_update_keeps_the_rest():
    model = quick([["a", "b"], ["c", "d"], ["a", "d"]] * 50, preset="items", epochs=5)
    plain = dict(zip(model, unit(model._trained.word_vectors), strict=True))
    expected = plain["a"] + _CONTEXT_WEIGHT * unit((plain["b"] + plain["d"])[None])[0]
    np.testing.assert_allclose(unit(model["a"][None]), unit(expected[None]), atol=1e-5)
    updated = w2v_hs.update(model, [["a", "new"]] * 50, threads=1)
    assert np.array_equal(updated["c"], model["c"])
    assert not np.array_equal(updated["a"], model["a"])
    assert "new" in updated


@pytest.mark.parametrize("lines, epochs", [(50, 35), (1000, 3), (4000, 1)])
def test_epochs_follow_the_visits_to_an_item(lines, epochs):
    model = w2v_hs.train([list("abcde")] * lines, preset="items", dim=8)
    assert model.settings.epochs == epochs
    assert w2v_hs.update(model, [list("abc")]).history[-1]["epoch"] == min(epochs, 4)


def test_a_list_that_excludes_nothing_is_pointed_out(shop, caplog):
    shop.recommend("i1", exclude=["nope"])
    assert "Nothing is excluded" in caplog.text


def test_subwords_keep_the_blend_with_contexts():
    lines = [[f"{n % 97}", f"{n * 7 % 97}"] for n in range(999)]
    plain, whole = (quick(lines, preset="items", subwords=subwords) for subwords in (False, True))
    for model in whole, plain.with_subwords():
        np.testing.assert_allclose(model.vectors, plain.vectors, atol=1e-5)
    later = [w2v_hs.update(model, lines[:99], threads=1).vectors for model in (plain, whole)]
    np.testing.assert_allclose(*later, atol=1e-5)


def test_what_follows_is_favoured_only_where_order_matters():
    generator = np.random.default_rng(0)
    runs = [[f"i{(first + step) % 60}" for step in range(4)] for first in generator.integers(60, size=2000)]
    ordered, mixed = (
        quick(own, preset="items", epochs=10, dim=32)
        for own in (runs, [run[:: n % 2 or -1] for n, run in enumerate(runs)])
    )
    forward, either = (
        {row.word: row.probability for row in own.predict("i30", None)} for own in (ordered, mixed)
    )
    assert forward["i31"] > 2.5 * forward["i29"]
    assert either["i31"] == pytest.approx(either["i29"], rel=0.35)
    assert (sum(forward.values()), mixed._trained.backward) == (pytest.approx(1), 1)
    ordered.save("a.w2v")
    assert w2v_hs.update("a.w2v", runs[:9])._trained.backward == ordered._trained.backward < 1
