"""Whatever the shell does to the standard streams, a run is never lost and a terminal never commanded."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    COMMAND,
    SAMPLE,
    TEXT,
    listing,
    on_a_terminal,
    posix_only,
    quick,
    start,
    vectors_only,
    write,
)

import w2v_hs

needs_full_device = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")


def in_bash(arguments):
    return subprocess.run(
        ["bash", "-c", f"{shlex.join(COMMAND)} {arguments}"], capture_output=True, text=True
    )


@pytest.mark.parametrize("command", ["train", "update"])
@pytest.mark.parametrize("outputs", ["-o a.w2v", "-o - -o a.w2v"])
def test_a_reader_that_leaves_costs_nothing(command, outputs, model_file):
    inputs = [model_file] * (command == "update") + [SAMPLE]
    with start(
        command, *inputs, *outputs.split(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        process.stdout.close()
    assert (process.returncode, listing(), len(w2v_hs.load("a.w2v"))) == (0, ["a.w2v"], 388)


@posix_only
@pytest.mark.parametrize(
    "redirection", [pytest.param("2>/dev/full", marks=needs_full_device), ">&-", "<&- >&- 2>&-"]
)
def test_full_or_closed_streams_cost_nothing(redirection):
    assert in_bash(f"train {SAMPLE} --epochs=1 -o a.w2v {redirection}").returncode == 0
    assert len(w2v_hs.load("a.w2v")) == 388


def test_a_disowned_run_outlives_its_terminal():
    ours, theirs = pytest.importorskip("pty").openpty()
    with start("train", SAMPLE, "--epochs=50", "-o", "a.w2v", stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        os.read(ours, 1)
        os.close(ours)
    assert (process.returncode, listing()) == (0, ["a.w2v"])


def test_a_progress_callback_that_cannot_print_costs_nothing():
    def print_to_closed_pipe(report):
        raise BrokenPipeError

    assert len(quick(SAMPLE, progress=print_to_closed_pipe)) == len(
        w2v_hs.vocab(SAMPLE, progress=print_to_closed_pipe)
    )


@needs_full_device
@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
@pytest.mark.parametrize("command", ["export {}", "neighbours {} king", "info {}"])
def test_a_result_that_cannot_be_written_is_an_error(model_file, command, redirection):
    result = in_bash(f"{command.format(model_file)} {redirection}")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "Cannot write standard output" in result.stderr


@posix_only
def test_a_named_pipe_that_is_cut_short_is_an_error_and_the_other_outputs_are_written():
    result = in_bash(f"train {SAMPLE} --epochs=1 -q -o >(true) -o a.vec --format=text")
    assert (result.returncode, len(w2v_hs.load("a.vec"))) == (1, 388)
    assert "Broken pipe" in result.stderr


@posix_only
@pytest.mark.parametrize("output", ["/dev/stdout >>log", "/dev/fd/3 3>>log", "/dev/stderr 2>>log"])
def test_an_open_descriptor_is_appended_to(output):
    write("log", "earlier\n"), write("a.txt", "b a a\n")
    assert in_bash(f"vocab a.txt -q --min-count=1 -o {output}").returncode == 0
    assert Path("log").read_text() == "earlier\na 2\nb 1\n"


@pytest.mark.parametrize(
    "arguments",
    ["vocab a.txt", "phrases a.txt -q", "clusters a.w2v -k2", "export a.w2v", "export a.w2v --format=binary"],
)
def test_words_cannot_command_a_terminal(arguments):
    quick(write("a.txt", TEXT + "\x1b[2J wipes\n" * 9), output="a.w2v")
    shown = on_a_terminal(*arguments.split(), *["-q"] * arguments.startswith("vocab"))
    assert "\x1b" not in shown
    assert r"\x1b[2J" in shown


def test_queries_are_never_expanded_to_file_names(cli):
    vectors_only(["*", "~", "%PATH%"], np.eye(3)).save("a.bin")
    assert [row[0] for row in cli("neighbours", "a.bin", "*", "~", "%PATH%", "-k1").rows] == [
        "*",
        "~",
        "%PATH%",
    ]


def test_the_printed_command_runs_in_this_systems_shell(cli):
    printed = (
        cli("train", SAMPLE, "--epochs=1", "-o", "my & model.w2v").err.partition("Try: w2v-hs")[2].strip()
    )
    assert (
        subprocess.run(f'"{COMMAND[0]}" -m w2v_hs {printed}', shell=True, capture_output=True).returncode == 0
    )


@pytest.mark.skipif(os.name != "nt", reason="other shells expand patterns themselves")
def test_patterns_name_files_on_windows(cli):
    write("a.txt", "a b\n"), write("b.txt", "a b\n")
    assert cli("vocab", "*.txt", "--min-count=1").out == "a 2\nb 2\n"
