from itertools import pairwise
from pathlib import Path
from unittest import mock

import clicks
import numpy as np
import pytest
from helpers import LINES, SAMPLE, TEXT, accuracy, fibonacci, quick, same_vectors, vectors_only, write

import w2v_hs
from w2v_hs import DataError, DivergedError, SettingsError
from w2v_hs.learning import Worker
from w2v_hs.matrices import unit
from w2v_hs.words.settings import WordSettings
from w2v_hs.words.training import WordJob


def test_the_sample_teaches_plainly_right_vectors(model):
    assert accuracy(model) > 0.9
    assert model.analogy("man", "king", "woman")[0].word == "queen"
    assert [event["phase"] for event in model.history] == ["pilot", "regrouping", *["epoch"] * 5]
    assert model.history[-1]["validation_loss"] < model.history[2]["validation_loss"]


def test_the_pilot_sees_enough_of_a_small_vocabulary():
    assert np.mean([accuracy(w2v_hs.train(SAMPLE, seed=seed, threads=1)) for seed in range(1, 5)]) > 0.99


@pytest.mark.parametrize(
    "options",
    [
        {"tree": "huffman"},
        {"tree": "balanced"},
        {"arch": "cbow"},
        {"arch": "cbow", "context": "sum"},
        {"objective": "negative"},
        {"objective": "negative", "arch": "cbow"},
        {"fixed_window": True},
    ],
    ids=str,
)
def test_every_variant_learns(options):
    assert accuracy(w2v_hs.train(SAMPLE, threads=2, epochs=10, **options)) > 0.7


def test_one_thread_and_one_seed_give_identical_files(cli, model_file):
    cli("train", SAMPLE, "--threads=1", "--epochs=5", "--validation", SAMPLE)
    assert Path("sample.w2v").read_bytes() == model_file.read_bytes()
    assert not same_vectors(quick(SAMPLE, seed=1), quick(SAMPLE, seed=2))


def test_validation_does_not_affect_training():
    assert same_vectors(
        quick(SAMPLE, epochs=2), quick(SAMPLE, epochs=2, validation=write("v.txt", TEXT + "new words"))
    )


@pytest.mark.parametrize("threads", [1, 8])
def test_each_token_trains_once_an_epoch_at_a_smoothly_falling_rate(threads):
    calls, learn = [], Worker.learn

    def spy(worker, chosen, rate, slope):
        targets = worker.batch.columns.targets[chosen][worker.batch.columns.sizes[chosen] > 0]
        calls.append((rate + slope * chosen.start, rate + slope * chosen.stop, targets))
        return learn(worker, chosen, rate, slope)

    line = LINES[0].split() * 20_000 + [f"last{i}" for i in range(100)]
    with mock.patch.object(Worker, "learn", spy):
        model = quick(
            [line, ["a", "b"], ["b", "a"]], threads=threads, epochs=3, sample=0, objective="negative"
        )
    assert np.array_equal(np.bincount(np.concatenate([call[2] for call in calls])), 3 * model._trained.counts)
    rates = sorted((call[:2] for call in calls), reverse=True)
    assert all(before[1] == pytest.approx(after[0]) for before, after in pairwise(rates))
    assert (rates[0][0], rates[-1][1]) == pytest.approx((0.05, 0.05e-4))
    assert "last99" in model


@pytest.mark.parametrize(
    "text, options, message",
    [
        ("", {}, "no words"),
        ("a a a a a a", {}, "only one distinct word"),
        ("a b a b a", {"min_count": 5}, "highest count is 3.*min-count 2"),
        ("a\nb\n" * 9, {}, "no context"),
    ],
)
def test_corpora_with_nothing_to_learn(text, options, message):
    with pytest.raises(DataError, match=message):
        quick(write("a.txt", text), output="a.w2v", **options)
    assert [path.name for path in Path().iterdir()] == ["a.txt"]


@pytest.mark.parametrize("tree", ["learned", "huffman"])
def test_two_words(tree):
    model = w2v_hs.train([["a", "b"]] * 500, sample=0, tree=tree)
    found = model.predict(["a"])
    assert (found[0].word, found[0].probability > 0.95) == ("b", True)
    assert sum(prediction.probability for prediction in found) == pytest.approx(1, abs=1e-12)


def test_words_without_a_context_have_no_vector(cli):
    result = cli("train", write("a.txt", TEXT + "loner\n" * 9), "-o", "a.w2v", "-o", "a.vec", "--sample=0")
    assert "1 more word(s) never had a context" in result.err
    assert "loner" not in w2v_hs.load("a.w2v")
    assert "loner" not in Path("a.vec").read_text()


def test_vocabulary_file_round_trip(cli):
    path = write("a.txt", TEXT + "</s> the\n" * 400)
    cli("vocab", path, "--codes", "-o", "v.txt", "--min-count=1")
    assert same_vectors(quick(path, vocab="v.txt"), quick(path))
    w2v_hs.vocab([["</s>", "</s>", "a"]], min_count=1, output="first.txt")
    assert quick([["</s>", "a"]] * 9, vocab="first.txt", sample=0).words == ["</s>", "a"]


def test_deep_tree_and_huge_counts_from_a_vocabulary_file():
    path = write("v.txt", "</s> 0\n" + "".join(f"w{i} {count}\n" for i, count in enumerate(fibonacci(70))))
    model = w2v_hs.train([[f"w{i}" for i in range(1, 70)]] * 20, vocab=path, sample=0)
    assert model.info()["tree"]["depth"] == 69
    assert model.info()["vocabulary"]["tokens"] == fibonacci(70).sum() > 2**48
    assert model.words == [f"w{i}" for i in range(1, 70)]


@pytest.mark.parametrize(
    "content",
    [
        '\ufeffword,count\r\n",",9\r\n"""",8\r\na,7\r\n,\r\n',
        'a\t7\n"\t8\n,\t9',
        ', 9\n" 8\n\na 7 \n',
        ',;9\n"""";8\na;7\n',
    ],
)
def test_resaved_vocabulary_files(content):
    assert quick([[",", '"', "a", "b"]] * 9, vocab=write("v.txt", content), sample=0).words == [",", '"', "a"]


@pytest.mark.parametrize(
    "content", ["a 5\nb 4\na 3\n", "a 5\nb 4\nc 0\n", "a 5\nb 4\nc\n", "a 5\nb 4\nc 1.5\n"]
)
def test_bad_vocabulary_files_are_refused_by_line(content):
    with pytest.raises(DataError, match=r"v\.txt, line 3"):
        quick([["a", "b"]], vocab=write("v.txt", content))


@pytest.mark.parametrize(
    "options",
    [
        {"learning_rate": 1000},
        {"learning_rate": 5, "arch": "cbow"},
        {"learning_rate": 2, "objective": "negative"},
    ],
    ids=str,
)
def test_a_blow_up_writes_nothing(options):
    with pytest.raises(DivergedError, match="--learning-rate"):
        w2v_hs.train(SAMPLE, output="a.w2v", **options)
    assert not list(Path().iterdir())


def test_a_model_too_large_for_memory_is_refused_with_its_size():
    with (
        mock.patch("w2v_hs.kernels.rows.memory_size", lambda: 1e7),
        pytest.raises(DataError, match=r"needs 0\.2 GB"),
    ):
        w2v_hs.train(SAMPLE, dim=10_000)


@pytest.mark.parametrize(
    "options",
    [
        {"dim": 0},
        {"dim": 10_001},
        {"window": 1.5},
        {"sample": float("nan")},
        {"arch": "glove"},
        {"context": "sum"},
        {"negative": 9},
        {"objective": "negative", "tree": "huffman"},
        {"threads": 0},
        {"output": "a.model"},
        {"output": "a.w2v.gz"},
    ],
    ids=str,
)
def test_bad_settings_are_refused_before_reading(options):
    with pytest.raises(SettingsError):
        w2v_hs.train("missing.txt", **options)


def test_progress_reports_each_phase():
    reports = []
    quick(SAMPLE, epochs=2, progress=reports.append)
    assert list(dict.fromkeys(report.phase for report in reports)) == [
        "reading",
        "pilot",
        "regrouping",
        "epoch 1/2",
        "epoch 2/2",
    ]
    assert (reports[-1].done, reports[-1].seconds_left) == (len(SAMPLE.read_text().split()), 0)


def test_init_from(caplog):
    caplog.set_level("INFO")
    start = vectors_only(["King", "absent"], np.ones((2, 8)))
    model = quick(SAMPLE, init_from=start, lowercase=True, learning_rate=1e-9)
    np.testing.assert_allclose(model["king"], 1, atol=1e-4)
    assert "cover 1 of the" in caplog.text
    with pytest.raises(DataError, match="--dim 8"):
        quick(SAMPLE, init_from=start, dim=9)


def test_items_preset_finds_the_shelves():
    model = w2v_hs.train(clicks.sessions(300, 5000), preset="items", threads=1)
    assert model.words[0].startswith("SKU-")
    assert clicks.precision(model, 30) > 0.85


def test_with_bounds_checks_on(cli):
    environment, path = {"NUMBA_BOUNDSCHECK": "1"}, write("a.txt", TEXT + "naïve 😀 a.b " + "x" * 2000)
    cli(
        "train",
        SAMPLE,
        path,
        "--epochs=1",
        "--threads=2",
        "--tokenizer=words",
        "--phrases",
        write("p", "the mayor"),
        "-o",
        "a.w2v",
        "-o",
        "a.vec",
        env=environment,
    )
    cli(
        "train",
        path,
        "--objective=negative",
        "--arch=cbow",
        "--init-from=a.vec",
        "-o",
        "b.w2v",
        env=environment,
    )
    assert len(cli("score", "a.w2v", path, env=environment).rows) == 301
    rows = "".join(f'"{line}, ""so""",l{n % 300}|l{n % 7}\n' for n, line in enumerate(LINES[:2000]))
    table, edges = write("a.csv", f"text,y\n{rows}"), write("edges", "1 2 1\n2 3 1\n3 1 2\n3 4 1\n")
    for command in (
        f"train-classifier {table} --column=text --label-column=y --label-separator=| -o c.w2v",
        f"classify c.w2v {path} -k3",
        f"embed a.w2v {path}",
        f"walks {edges} --q=0.001 -o walks.txt",
        f"sessions {table} --user=y --item=text",
        "train walks.txt --preset=items --subwords",
        "recommend walks.w2v --all",
    ):
        cli(*command.split(), env=environment)


def test_a_smaller_corpus_gets_more_epochs_but_less_work():
    job = WordJob([], [], {})
    sizes = np.array([10**6, 5 * 10**6, 10**7, 10**9])
    epochs = [job.epochs(WordSettings(), np.full(100, tokens // 100)) for tokens in sizes]
    assert (np.diff(epochs) < 0).all()
    assert (np.diff(sizes * epochs) > 0).all()


def test_a_tiny_corpus_keeps_its_words_and_is_told_so(cli):
    text = "the mill stands by the weir\nan otter swims in the weir\nthe mill is old\n"
    said = cli("train", write("a.txt", text), "--min-count=1").err
    model = w2v_hs.load("a.w2v")
    assert set(model) == set(text.split())
    assert f"Chose --epochs {model.settings.epochs} --sample {model.settings.sample:g}" in said
    assert "too small" in said
    assert (
        "Chose" not in cli("train", "a.txt", "-o", "a.w2v", "--min-count=1", "--epochs=5", "--sample=0").err
    )


def test_a_small_corpus_gets_vectors_that_differ():
    vectors = unit(w2v_hs.train((line.split() for line in LINES[:100]), threads=1).vectors)
    assert (vectors @ vectors.T).mean() < 0.5
