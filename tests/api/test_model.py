"""A loaded model is a value."""

import contextlib
import copy
import json
import pickle
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLE, posix_only, quick, same_vectors, vectors_only

import w2v_hs


@pytest.fixture
def live(model_file):
    return Path(shutil.copy(model_file, "live.w2v"))


@pytest.mark.parametrize("options", [{"dim": 100, "seed": 2}, {"dim": 2}], ids=["as large", "smaller"])
def test_copying_over_its_file_gives_the_same_answers_or_a_clear_error(live, model, options):
    used, unused = w2v_hs.load(live), w2v_hs.load(live)
    used.neighbours("king"), used.predict("king")
    quick(SAMPLE, output="other.w2v", **options)
    shutil.copyfile("other.w2v", live)
    assert (used.neighbours("dog"), used.predict("dog")) == (model.neighbours("dog"), model.predict("dog"))
    try:
        assert unused.neighbours("dog") == model.neighbours("dog")
    except w2v_hs.DataError as error:
        assert "was overwritten after it was loaded" in str(error)


def test_its_file_may_be_saved_over_replaced_and_deleted(live, model):
    w2v_hs.load(live).save(live)
    loaded = w2v_hs.load(live)
    quick(SAMPLE).save(live)
    live.unlink()
    assert loaded.predict("dog") == model.predict("dog")


@pytest.mark.parametrize(
    "change", [list.sort, lambda words: words.sort(), random.shuffle, lambda words: words.pop()]
)
def test_changing_its_words_does_no_harm(live, model, change):
    loaded = w2v_hs.load(live)
    with contextlib.suppress(TypeError):
        change(loaded.words)
    loaded.save("a.vec")
    assert same_vectors(w2v_hs.load("a.vec"), model)
    assert loaded.neighbours("king") == model.neighbours("king")


def test_its_words_still_act_as_a_list(model):
    assert model.words is model.words  # so that model.words[i] costs no copy
    assert json.loads(json.dumps(model.words)) == model.words == [*model]
    assert {type(words) for words in (model.words[:], copy.copy(model.words), model.words + model.words)} == {
        list
    }


def test_its_other_properties_are_copies_or_read_only():
    model = quick(SAMPLE)
    model.info()["history"].clear(), model.history[0].clear(), model["king"].fill(0)
    assert (len(model.history), model.history[0]["phase"], model["king"].all()) == (3, "pilot", True)
    with pytest.raises(ValueError, match="WRITEABLE"):
        model.vectors.flags.writeable = True


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_it_pickles_without_its_file(live, model, clone):
    twin = clone(w2v_hs.load(live))
    live.unlink()
    assert (twin.predict("dog"), twin.history) == (model.predict("dog"), model.history)
    for other in quick(SAMPLE), vectors_only("ab", np.eye(2)):
        assert same_vectors(clone(other), other)


@posix_only
def test_mapping_is_there_for_those_who_ask(live, model):
    mapped = w2v_hs.load(live, mmap=True)
    assert same_vectors(pickle.loads(pickle.dumps(mapped)), model)
    with live.open("r+b") as file:
        file.seek(file.read().index(model["king"].tobytes()))
        file.write(bytes(400))
    assert not mapped["king"].any()
