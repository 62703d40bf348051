"""The shell's view: outputs, exit statuses, terminals and start-up."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, QUESTIONS, SAMPLE, TEXT, on_a_terminal, posix_only, start, vectors_only, write

import w2v_hs


def test_train_summarises_and_never_replaces_its_default_output(cli):
    first = cli("train", SAMPLE, "--min-count=60", "--epochs=1")
    assert first.out == ""
    assert "% of the tokens" in first.err
    assert "\r" not in first.err.replace("\r\n", "")
    before = Path("sample.w2v").read_bytes()
    assert cli(*first.err.split("Try: w2v-hs ")[1].split()).rows
    assert "-o sample.w2v" in cli("train", SAMPLE, status=1).err
    assert Path("sample.w2v").read_bytes() == before
    assert cli("train", SAMPLE, "-o", "sample.w2v", "--quiet").err == ""


def test_a_short_run_prints_few_lines_unless_it_validates(cli):
    path = write("a.txt", TEXT)
    assert re.findall(r"epoch \d+", cli("train", path).err) == ["epoch 16"]
    assert cli("train", path, "-o", "a.w2v", "--validation", path).err.count("validation loss") == 16
    assert on_a_terminal("train", path, "-o", "a.w2v").count("/16: loss") == 16


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("train missing.txt", 1, "missing.txt"),
        ("train a.txt -o nowhere/a.w2v", 1, "does not exist"),
        ("train a.txt -o a.txt", 2, "also an input"),
        ("train a.txt -o a.model", 2, "--format"),
        ("train a.txt --dim 0", 2, "--dim"),
        ("train a.txt --dimension 5", 2, "--dim"),
        ("vocab a.txt -o a.txt", 2, "also an input"),
        ("export a.txt -o a.txt", 2, "also an input"),
        ("export a.txt --format npy", 2, "-o"),
        ("neighbours a.txt king", 1, "not a w2v-hs model"),
        ("info missing.w2v", 1, "No such file"),
        ("info .", 1, "Cannot read"),
    ],
)
def test_errors_are_short_and_harm_nothing(cli, arguments, status, message):
    write("a.txt", TEXT)
    result = cli(*arguments.split(), status=status)
    assert message in result.err
    assert len(result.err.splitlines()) <= 2
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.txt", TEXT)]


def test_neighbours_in_a_pipe_go_on_past_unknown_words(cli, model_file, model):
    result = cli("neighbors", model_file, "-k1", input="\ufeffking\r\nkingg\n\nparis", status=1)
    assert [row[:3] for row in result.rows] == [
        [word, "1", model.neighbours(word)[0].word] for word in ("king", "paris")
    ]
    assert "'kingg' is not in the vocabulary" in result.err


def test_a_pipe_is_answered_line_by_line(model_file):
    with subprocess.Popen(
        [*COMMAND, "neighbours", model_file, "-k1"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        for word in b"king", b"dog":
            process.stdin.write(word + b"\n")
            assert process.stdout.readline().startswith(word)


def test_vector_commands(cli, model_file, model):
    (row,) = map(
        json.loads, cli("analogy", model_file, "man", "king", "woman", "-k1", "--json").out.splitlines()
    )
    assert (list(row), row["word"]) == (["query", "rank", "word", "similarity"], "queen")
    assert float(cli("similarity", model_file, "king", "queen").out) == pytest.approx(
        model.similarity("king", "queen")
    )
    assert len(cli("neighbours", model_file, "--all", "-k3").rows) == 3 * len(model)
    assert cli("evaluate", model_file, QUESTIONS).rows[-1][1::4] == ["total", "390"]
    assert cli("clusters", model_file, "-k4").out.splitlines() == [
        f"{w} {n}" for w, n in model.clusters(4).items()
    ]
    assert json.loads(cli("info", model_file, "--json").out) == model.info()
    assert ["settings", "dim", "100"] in cli("info", model_file, "--corpus", SAMPLE).rows
    exported = cli("export", model_file, "--top=5").out
    assert (
        cli("neighbours", "-", model.words[0], input=exported).rows
        == cli("neighbours", model_file, model.words[0], "--restrict=5").rows
    )


@pytest.mark.parametrize("command", [["export"], ["neighbours", "--all", "-k100"]])
def test_a_closed_pipe_ends_quietly(model_file, command):
    with subprocess.Popen(
        [*COMMAND, *command, model_file], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (re.sub(rb"Compiling .*\n", b"", process.stderr.read()), process.wait()) == (b"", 0)


def test_a_terminal_gets_a_bar():
    shown = on_a_terminal(
        "train", SAMPLE, *[SAMPLE] * 9, "--epochs=1", "--dim=301", "--threads=1", "--window=20"
    )
    assert all(part in shown for part in ("pilot", "%|", "words/s, loss", "left"))


def test_a_terminal_gets_prompts_and_aligned_harmless_words():
    vectors_only(["a", "中文", "\x1b[2J"], [[1, 0], [1, 0], [0, 1]]).save("a.bin")
    shown = on_a_terminal("neighbours", "a.bin", typed=b"zzz\na\n\n").replace("\r", "")
    assert "'zzz' is not in the vocabulary" in shown
    assert (
        "query  rank  word     similarity\n"
        "a         1  中文         1.0000\n"
        "a         2  \\x1b[2J      0.0000\n" in shown
    )


@pytest.mark.parametrize(
    "arguments, unwanted",
    [
        ("--help", "numpy"),
        ("neighbours {} king", "numba"),
        ("predict {} king", "numba"),
        ("info {}", "numba"),
    ],
)
def test_start_up_stays_light(cli, model_file, arguments, unwanted):
    imports = cli(
        *(part.format(model_file) for part in arguments.split()), env={"PYTHONPROFILEIMPORTTIME": "1"}
    ).err
    assert " click\n" in imports
    assert f" {unwanted}\n" not in imports


def test_version_and_completion(cli):
    assert cli("--version").out.split() == ["w2v-hs", w2v_hs.__version__]
    assert "_W2V_HS_COMPLETE" in cli("completion", "zsh").out
    typing = {"_W2V_HS_COMPLETE": "bash_complete", "COMP_WORDS": "w2v-hs train --tok", "COMP_CWORD": "2"}
    assert "--tokenizer" in cli(env=typing).out


@posix_only
def test_evaluate_fits_a_terminal(model_file):
    path = write(f"{'long' * 15}.txt", ": gram6-nationality-adjective\nman king woman queen\n")
    lines = on_a_terminal("evaluate", model_file, path).splitlines()
    assert (lines[0], len(lines)) == (path.name, 4)
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize("command", ["classify", "embed", "score"])
def test_each_text_from_a_pipe_is_answered_as_it_comes(command, model_file):
    w2v_hs.train_classifier(["the king", "a cat"] * 20, ["people", "pets"] * 20).save("labels.w2v")
    model = "labels.w2v" if command == "classify" else model_file
    with start(command, model, "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for text in "the king", "", "the king":
            print(text, file=process.stdin, flush=True)
            assert process.stdout.readline().strip()
        assert (process.communicate()[0], process.returncode) == ("", 0)
