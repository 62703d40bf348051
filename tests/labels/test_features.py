"""N-grams, uneven labels and starting vectors."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from helpers import character_hashes, without, word_hashes, write
from hypothesis import given
from hypothesis import strategies as st

import w2v_hs
from w2v_hs.text.rows import Texts

TOKENS = st.sampled_from(["the", "mill", "é", "中文", "a"]) | st.text("abé中𠮷", min_size=1, max_size=5)


def train(texts, labels, **options):
    return w2v_hs.train_classifier(texts, labels, **{"threads": 1} | options)


@pytest.fixture(scope="module")
def small():
    texts = ["the mill a é", "中文 ab a a", "the a mill abé中"] * 9
    return train(texts, ["x", "y", "z"] * 9, word_ngrams=3, char_ngrams="1-3", tokenizer="whitespace")


@given(st.lists(TOKENS, max_size=8))
def test_a_bag_equals_a_slow_reference(small, tokens):
    model, expected = small._trained, {}
    rows = {bucket: len(model.counts) + n for n, bucket in enumerate(model.buckets.tolist())}
    kinds = (
        [model.index.numbers.get(token) for token in tokens],
        [rows.get(hashed % model.n_buckets) for hashed in word_hashes(tokens, 3)],
        [rows.get(hashed % model.n_buckets) for token in tokens for hashed in character_hashes(token, 1, 3)],
    )
    for share, found in zip(model.shares, kinds, strict=True):
        counts = Counter(row for row in found if row is not None)
        weights = {row: model.word_weights[row] * (1 + np.log(times)) for row, times in counts.items()}
        for row, weight in weights.items():
            trust = 1 if found is kinds[1] else min(1, counts.total() / len(found) / model.enough_known) ** 2
            expected[row] = expected.get(row, 0) + share * trust * weight / np.linalg.norm(
                [*weights.values()]
            )
    labeller = small._labeller
    bags = labeller.bags(*labeller.encoder.encode([*Texts([" ".join(tokens)]).blocks()])[:2])
    weights = np.bincount(bags.words, bags.weights)
    assert {row: weights[row] for row in bags.words.tolist()} == pytest.approx(expected, rel=1e-4)


def test_word_order_tells_labels_apart_and_is_explained():
    classifier = train(["dog bites man", "man bites dog"] * 30, ["usual", "news"] * 30)
    assert classifier.classify("a man bites dog")[0].label == "news"
    assert classifier.explain("news", "man bites dog")[0].words_for[0] in ("man bites", "bites dog")


def test_text_without_spaces_needs_no_segmenter(cli):
    dishes = ["米饭", "面条", "饺子", "包子", "炒菜", "鸡汤"]
    lines = [
        f"__label__{label} 今天{n}号的{dish}{said}，送得{n}快"
        for n, dish in enumerate(dishes * 9)
        for label, said in (("good", "很好吃"), ("bad", "太难吃"))
    ]
    cli("train-classifier", write("a.txt", "\n".join(lines)), env=without("icu4py"))
    assert [
        found[0].label for found in w2v_hs.load("a.w2v").classify(["这个汉堡很好吃", "汉堡太难吃了"])
    ] == ["good", "bad"]


def test_a_text_of_which_little_is_known_gets_a_low_probability():
    generator = np.random.default_rng(0)
    texts = [
        " ".join(f"{topic}{n}" for n in generator.integers(30, size=6))
        for topic in ["oil", "art", "law"] * 200
    ]
    classifier = train(texts, ["oil", "art", "law"] * 200)
    (sure,), (unsure,) = classifier.classify([texts[0], "zzqx vvkj qqpl wwrt xxvb kkjh oil1"])
    assert (sure.probability > 0.95, unsure.probability < 0.8) == (True, True)


def test_balance_gives_a_rare_label_that_is_otherwise_only_reported(caplog):
    generator = np.random.default_rng(0)
    labels = ["rare" if n % 60 == 0 else "usual" for n in range(12_000)]
    hints = [label == "rare" or generator.random() < 0.06 for label in labels]
    texts = [f"w{generator.integers(40)} w{generator.integers(40)}" + " odd" * hint for hint in hints]
    plain = train(texts, labels)
    assert "'rare'. Try --balance" in caplog.text
    recalls = [
        {(row.section, row.metric): row.value for row in own.evaluate(texts, labels=labels, by_label=True)}[
            "rare", "recall"
        ]
        for own in (plain, train(texts, labels, balance=True))
    ]
    assert (recalls[0] < 0.2, recalls[1] > 0.8) == (True, True)


def test_scores_by_label(cli):
    train(["oil", "art"] * 30, ["oil", "art"] * 30).save("a.w2v")
    path = write("a.txt", "__label__oil oil\n__label__oil art\n__label__art art\n")
    rows = {(row[1], row[2]): row[3] for row in cli("evaluate", "a.w2v", path, "--by-label").rows}
    assert [rows["oil", metric] for metric in ("precision", "recall", "taken_for:art")] == ["1", "0.5", "0.5"]
    assert (rows["art", "precision"], ("total", "precision@3") in rows) == ("0.5", False)


def test_the_threshold_suits_the_labels_and_is_stored():
    """A further label is right 40% of the time, which F1 rewards only if little else is right."""
    generator = np.random.default_rng(0)
    labels = [[f"l{n}" for n in range(8) if generator.random() < 0.4] or ["none"] for _ in range(3000)]
    texts = [f"w{generator.integers(50)} w{generator.integers(50)}" for _ in labels]
    train(texts, labels).save("a.w2v")
    loaded = w2v_hs.load("a.w2v")
    assert loaded.info()["labels"]["threshold"] < 0.4
    assert {row.metric: row.value for row in loaded.evaluate(texts, labels=labels)}["micro_f1"] > 0.5


def test_starting_vectors_carry_a_label_to_words_that_no_example_has(model):
    texts, labels = ["king", "queen", "prince", "paris", "rome", "oslo"], ["people"] * 3 + ["places"] * 3
    found = train(texts * 3, labels * 3, init_from=model).classify(["princess", "cairo"])
    assert [own[0].label for own in found] == ["people", "places"]


def test_lone_texts_from_many_threads_get_the_answers_of_a_list():
    classifier = train(["the king rules", "a cat purrs", "rain falls"] * 20, ["people", "pets", "sky"] * 20)
    texts = ["The King!", "", "cats\npurr", "__label__x rain", "zzqx", "a " + "x" * 1001 + " cat" * 999] * 50
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(partial(classifier.classify, k=2), texts)) == classifier.classify(texts, 2)
        np.testing.assert_array_equal(list(pool.map(classifier.embed, texts)), classifier.embed(texts))


@pytest.fixture(
    scope="module", params=[{"tokenizer": "whitespace"}, {"tokenizer": "words", "lowercase": True}]
)
def reader(request):
    texts = ["the mill a é οδος", "中文 ab a a it's", "The a mill, abé中 i"] * 9
    return train(texts, ["x", "y", "z"] * 9, word_ngrams=2, char_ngrams="2-3", **request.param)


@given(
    st.lists(
        TOKENS
        | st.sampled_from([*" ,.\tİΣ", "MILL", "ΟΔΟΣ", "e\u0301", "it’s", " a ", " b7 ", *"-'_7", "7.7", "s"])
    )
)
def test_a_lone_text_is_read_as_one_in_a_list_is(reader, parts):
    text = "".join(parts)
    assert reader.classify(text, 3) == reader.classify([text], 3)[0]
    np.testing.assert_array_equal(reader.embed(text), reader.embed([text])[0])
