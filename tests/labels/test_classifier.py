"""Training and using a classifier as its users do."""

import csv
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import same_vectors, stop, write
from interleaving import InterleavedTeam

import w2v_hs
from w2v_hs import DataError, SettingsError


def documents(n_labels, n_lines, several=False, seed=0):
    """Label n has the words n.0 to n.2. Each line also has noise."""
    generator = np.random.default_rng(seed)
    labels = [list({*generator.integers(n_labels, size=1 + several).tolist()}) for _ in range(n_lines)]
    texts = [
        " ".join(
            [
                *(f"{n}x{generator.integers(3)}" for n in own * 2),
                *(f"noise{n}" for n in generator.integers(50, size=4)),
            ]
        )
        for own in labels
    ]
    return texts, [[f"L{n}" for n in own] for own in labels]


def marked(name, texts, labels):
    lines = (
        " ".join([*(f"__label__{label}" for label in own), text])
        for text, own in zip(texts, labels, strict=True)
    )
    return write(name, "".join(f"{line}\n" for line in lines))


def train(*data, **options):
    return w2v_hs.train_classifier(*data, **{"threads": 1, "dim": 32} | options)


def scores(classifier, *data, **options):
    return {(row.section, row.metric): row.value for row in classifier.evaluate(*data, **options)}


@pytest.fixture(scope="module")
def classifier():
    texts, labels = documents(5, 500)
    return train(texts, labels=labels)


@pytest.mark.parametrize("n_labels, several", [(2, False), (600, False), (20, True), (600, True)])
def test_it_learns_from_a_file_sorted_by_label_on_many_workers(n_labels, several):
    labels, texts = zip(*sorted(zip(*documents(n_labels, 30_000, several)[::-1], strict=True)), strict=True)
    classifier = train(marked("a.txt", texts, labels), threads=InterleavedTeam(4), dim=64)
    texts, labels = documents(n_labels, 500, several, seed=1)
    assert scores(classifier, texts, labels=labels)["total", "precision@1"] > 0.97
    assert classifier.summary.workers == 4


def test_lines_tables_and_lists_give_the_same_classifier():
    pandas = pytest.importorskip("pandas")
    texts, labels = documents(8, 200, several=True)
    expected = train(marked("a.txt", texts, labels))
    frame = pandas.DataFrame({"tags": labels, "text": texts})
    frame.to_csv("lists.csv")
    frame.to_parquet("a.parquet")
    frame.to_json("a.jsonl", orient="records", lines=True)
    frame.assign(tags=frame.tags.map(" | ".join)).to_csv("bars.csv", sep=";", encoding="utf-8-sig")
    columns = {"column": "text", "label_column": "tags"}
    others = [train(data, **columns) for data in ("lists.csv", "a.parquet", "a.jsonl", frame)]
    others += [
        train("bars.csv", **columns),
        train("bars.csv", label_separator="|", **columns),
        train(frame.text, labels=frame.tags),
    ]
    others.append(train([text.split() for text in texts], labels=labels))
    assert all(same_vectors(expected, other) and expected.labels == other.labels for other in others)
    assert scores(others[4], "bars.csv", **columns) == scores(expected, "a.txt")


def test_cells_that_may_be_paths_are_refused_until_the_user_says():
    path = write("a.csv", "label,text\n" + "".join(f"{a}|{b},{a} {b}\n" for a in "abc" for b in "xyz"))
    columns = {"column": "text", "label_column": "label"}
    with pytest.raises(DataError, match="one label or several"):
        train(path, **columns)
    assert [len(train(path, label_separator=sign, **columns).labels) for sign in ("|", "none")] == [6, 9]


def test_labels_stay_as_written_whatever_the_tokenizer():
    names = ["Home & Garden", "home & garden", "C++", "天气", "=1+1", "Washington, DC"]
    rows = [(name, f"Word{n}, more __label__text.") for n, name in enumerate(names)] * 20
    with Path("a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("label", "text"), *rows])
    classifier = train("a.csv", column="text", label_column="label")
    assert (classifier.settings.tokenizer, classifier.settings.lowercase) == ("words", True)
    assert [found[0].label for found in classifier.classify([f"WORD{n}!" for n in range(6)])] == names


@pytest.mark.parametrize(
    "text, message",
    [
        ("a b\nc d\n", "no labels"),
        ("__label__x a b\n__label__x c\n", "only one label"),
        ("__label__x\n__label__y\n", "no words"),
        ("__label__x\na b\n__label__y\nc d\n", "either labels or text"),
        ("__label__ x a\n__label__ y b\n", "no labels.*__label__NAME"),
        (f"__label__{'x' * 999} a\n__label__y b", "limit"),
    ],
)
def test_data_that_teaches_nothing_is_refused(text, message):
    with pytest.raises(DataError, match=message):
        train(write("a.txt", text))


def test_odd_lines_are_counted(caplog):
    classifier = train(
        write(
            "a.txt",
            "\ufeff__label__x a\r\nb __label__y\r\nc\n__label__x\n"
            + "__label__x\u00a0a\n__label__y b\n" * 20,
        )
    )
    assert "Skipped 1 line" in caplog.text
    assert "1 line(s) have labels but no word" in caplog.text
    assert [found[0].label for found in classifier.classify(["a", "b"])] == ["x", "y"]
    assert classifier.classify(["", "unknown", "a"])[:2] == [[], []]
    assert "2 had no known word" in caplog.text
    with pytest.raises(DataError, match="3 texts, but 2"):
        train(["a", "b", "c"], labels=[0, 1])


def test_a_resumed_run_equals_an_unbroken_one():
    path = marked("a.txt", *documents(300, 20_000))
    train(path, output="whole.w2v", validation=path, epochs=3)
    resumed = w2v_hs.resume(
        stop(train, path, output="parts.w2v", validation=path, epochs=3, phase="epoch 2/3")
    )
    assert Path("whole.w2v").read_bytes() == Path("parts.w2v").read_bytes()
    losses = [event["validation_loss"] for event in resumed.history]
    assert isinstance(resumed, w2v_hs.Classifier)
    assert losses == sorted(losses, reverse=True)


def test_starting_vectors_set_the_dimension(model):
    classifier = w2v_hs.train_classifier(
        ["king", "paris", "other"] * 9, labels=[1, 2, 3] * 9, init_from=model
    )
    assert (classifier.settings.dim, classifier.history[0]["words"]) == (100, len(model))
    assert classifier.classify("paris")[0].label == "2"


def test_it_pickles_and_loads(classifier):
    classifier.save("a.w2v")
    for copy in w2v_hs.load("a.w2v"), pickle.loads(pickle.dumps(w2v_hs.load("a.w2v"))):
        assert copy.classify(["1x0", "3x1"], 3) == classifier.classify(["1x0", "3x1"], 3)
    with pytest.raises(SettingsError, match="only word vectors"):
        classifier.save("a.bin")
    with pytest.raises(SettingsError, match="could not classify"):
        classifier.save("a.bin", format="fasttext")


def test_scores_by_hand(classifier, caplog):
    texts = ["0x0 0x1", "0x0 0x1", "1x0 1x1", "2x0 2x1", "no label"]
    found = scores(classifier, texts, labels=["L0", "L1", ["L1", "new"], "new", None])
    assert found["total", "precision@1"] == 2 / 4
    assert found["total", "recall@1"] == 2 / 5
    assert ("total", "recall@5") not in found  # there are too few labels for it to mean anything
    assert found["total", "macro_f1"] == pytest.approx((2 / 3 + 2 / 3 + 0 + 0) / 4)
    assert found["total", "calibration_error"] == pytest.approx(0.5, abs=0.05)
    assert "never seen" in caplog.text
    drift = classifier.info(["0x0 what"] * 4, labels=["L0", "L0", "L0", "new"])["corpus"]
    assert (drift["unknown_share"], drift["unknown_label_share"], drift["most_risen"]) == (0.5, 0.25, "L0")
    assert drift["label_shift"] == pytest.approx(0.8, abs=0.05)


def test_the_commands(cli, model_file):
    cli("train-classifier", marked("a.txt", *documents(5, 500)), "--dim=32")
    rows = cli("classify", "a.w2v", "-", input="__label__L0 3x1\n\nunknown\n2x0").rows
    assert [row[0] for row in rows] == ["1", "2", "3", "4"]
    assert (rows[0][2], rows[3][2]) == ("L3", "L2")
    lines = cli("classify", "a.w2v", "-", "--threshold=0.6", "--json", input="\n1x0 1x1\n").out.splitlines()
    assert [json.loads(line)["label"] for line in lines] == [None, "L1"]
    assert cli("explain", "a.w2v", "L1", "--given=noise1 1x0").rows[0][4].startswith("1x0")
    assert cli("evaluate", "a.w2v", "a.txt").rows[0][1:4] == ["total", "precision@1", "1"]
    assert ["corpus", "label_shift", "0"] in cli("info", "a.w2v", "--corpus=a.txt").rows
    for arguments, status in (
        (("train-classifier", "a.txt", "--window=3"), 2),
        (("evaluate", "a.w2v", "a.txt", "--next-item"), 2),
        (("predict", "a.w2v", "1x0"), 1),
        (("update", "a.w2v", "a.txt", "-o", "b.w2v"), 1),
        (("classify", model_file, "a.txt"), 1),
    ):
        assert "classifier" in cli(*arguments, status=status).err


@pytest.mark.parametrize("kept", [3, 9])
def test_probabilities_are_calibrated_on_noisy_labels(kept):
    """Of every ten labels so many are kept, and the rest are random. No one sharpness suits both."""
    texts, labels = documents(4, 30_000)
    noisy = [own if n % 10 < kept else labels[n - 7] for n, own in enumerate(labels)]
    found = scores(train(texts[:15_000], labels=noisy[:15_000]), texts[15_000:], labels=noisy[15_000:])
    assert found["total", "precision@1"] == pytest.approx(0.25 + 0.075 * kept, abs=0.03)
    assert found["total", "calibration_error"] < 0.05


@pytest.mark.parametrize("options, lines", [({"epochs": 1}, 2000), ({}, 100)])
def test_skipping_the_calibration_is_said(caplog, options, lines):
    train(*documents(4, lines), **options)
    assert "calibrate" in caplog.text


def test_unknown_tokens_are_tried_in_lower_case_and_without_punctuation(classifier):
    assert classifier.classify("(1X0,noise3)! 1X1", 5) == classifier.classify("1x0 noise3 1x1", 5)


def test_rare_words_weigh_more():
    classifier = train(["common rare", "common other", "common other"], ["a", "b", "b"])
    weights = dict(zip(classifier.words, classifier._trained.word_weights, strict=False))
    assert weights == pytest.approx({"common": 1, "other": 1 + np.log(4 / 3), "rare": 1 + np.log(4 / 2)})


def test_labels_with_similar_texts_share_a_node():
    generator = np.random.default_rng(0)
    topics = generator.permutation(512) % 4
    texts = [
        " ".join([f"own{n}", *(f"topic{topic}x{k}" for k in range(20))]) for n, topic in enumerate(topics)
    ]
    model = train(texts * 3, list(range(512)) * 3)._trained
    nodes = [model.labels[model.tree.labels_under(child)] for child in range(4)]
    purity = np.mean([np.bincount(topics[np.int64(node)]).max() / len(node) for node in nodes])
    assert purity > 0.6  # by chance it is 0.3


def test_a_rare_label_is_found_by_its_name():
    texts, labels = documents(300, 3000)
    assert "Rye-Bread" in dict(
        train([*texts, "unrelated", "Rye"], labels=[*labels, "Rye-Bread", "L0"], dim=256).classify("Rye", 3)
    )
