from pathlib import Path

import clicks
import numpy as np
import pytest
from helpers import SAMPLE, accuracy, quick, write

import w2v_hs


@pytest.fixture(scope="module")
def shop():
    return w2v_hs.train(clicks.sessions(500, 6000, 50), preset="items", dim=32, threads=1)


def test_grafting_only_divides_an_old_words_probability(shop):
    grown = w2v_hs.update(shop, clicks.sessions(1600, 9000, 50, seed=1), epochs=0)
    tree, words, n_old = grown._trained.tree, grown._trained.index.words, len(shop._trained.node_vectors)
    assert tree.is_valid()
    assert grown.history[-1]["words_added"] == len(words) - n_old - 1 > 1000
    assert np.array_equal(grown._trained.node_vectors[:n_old], shop._trained.node_vectors)
    assert all(np.array_equal(grown[word], shop[word]) for word in shop)
    for context in ["SKU-3"], ["SKU-7", "SKU-400"]:
        after = {row.word: row.probability for row in grown.predict(context, None, raw=True)}
        for word, before, *_ in shop.predict(context, None, raw=True):
            parent = tree.path(words.index(word))[-1] >> 1
            family = [words[w] for w in tree.first_words(parent, len(words))] if parent >= n_old else [word]
            assert sum(after[member] for member in family) == pytest.approx(before, rel=1e-9)
            assert [member for member in family if member in shop._trained.index.numbers] == [word]


def test_thousands_of_words_beside_one_make_no_chain():
    old = quick([["a", "b"]] * 50, sample=0)
    grown = w2v_hs.update(old, [["a", f"new{i}"] for i in range(4000)] + [["x", "y"]], epochs=1)
    assert grown.info()["tree"]["depth"] <= 16
    assert len(grown) == 4004


def test_nightly_updates_keep_the_tree_short_and_place_new_items(shop):
    model = shop
    for night in range(1, 31):
        model = w2v_hs.update(model, clicks.sessions(500 + 20 * night, 1500, 50, seed=night), threads=1)
    assert next(event for event in reversed(model.history) if "drift" in event)["drift"] < 0.15
    assert clicks.precision(model, 50, [word for word in model if word not in shop]) > 0.8


@pytest.mark.parametrize("objective", ["hs", "negative"])
def test_an_update_on_another_topic_keeps_what_was_known(objective):
    old = w2v_hs.train(SAMPLE, objective=objective, epochs=10, threads=1)
    lines = SAMPLE.read_text().replace("guitar", "banjo").splitlines()
    new = w2v_hs.update(
        old, [line.split() for line in lines if "strings" in line or "chords" in line], threads=1
    )
    assert accuracy(new) > accuracy(old) - 0.05
    assert "guitar" in dict(new.neighbours("banjo", 7))
    assert "banjo" not in old
    assert (np.diff(new._trained.counts) <= 0).all()


def test_a_little_contrary_text_does_not_outweigh_much_old_text(model):
    updated = w2v_hs.update(model, [["king", "barking", "leash", "kennel"]] * 20, epochs=50, threads=1)
    assert updated.similarity("king", "crown") > updated.similarity("king", "leash")
    before, after = (own.predict("king", candidates=["leash"])[0].probability for own in (model, updated))
    assert after > before
    assert updated._trained.arrays.keys() == model._trained.arrays.keys()


def test_update_may_replace_its_model_but_not_its_text(cli, model_file):
    (
        write("a.w2v", model_file.read_bytes()),
        write("new.txt", f"zebra stripes {' '.join('bcdfghjklmnpqrstvw')}\n" * 20_000),
    )
    result = cli("update", "a.w2v", "new.txt", "-o", "a.w2v", "--epochs=1")
    assert "Added 20 words" in result.err
    assert "Consider training afresh" in result.err
    assert "zebra" in w2v_hs.load("a.w2v")
    cli("update", "a.w2v", "new.txt", "-o", "new.txt", status=2)
    cli("update", "a.w2v", "new.txt", "-o", "a.w2v", "--format=text", status=2)
    assert Path("new.txt").read_text().startswith("zebra stripes")
