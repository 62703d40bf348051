"""No signal, kill or full disk loses a run or harms a file."""

import shutil
import signal
from pathlib import Path
from unittest import mock

import pytest
from helpers import (
    SAMPLE,
    TEXT,
    accuracy,
    listing,
    posix_only,
    quick,
    same_vectors,
    start,
    stop,
    wait_for,
    wait_for_partial_file,
    write,
)

import w2v_hs
from w2v_hs import DataError
from w2v_hs.storage import exports
from w2v_hs.training import run as checkpoints

LONG_RUN = ["train", SAMPLE, "--threads=1", "--epochs=60", "-q", "-o", "a.w2v", "-o", "a.txt"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken") / "a.txt"
    w2v_hs.train(SAMPLE, threads=1, epochs=60, output=path)
    return path.read_bytes()


@pytest.mark.parametrize("phase", ["pilot", "regrouping", "epoch 1/5", "epoch 4/5", "epoch 5/5"])
def test_resuming_from_any_phase_gives_the_same_bytes(phase, model_file):
    checkpoint = stop(
        w2v_hs.train, SAMPLE, output="a.w2v", threads=1, epochs=5, validation=SAMPLE, phase=phase
    )
    assert listing() == ["a.w2v.checkpoint"]
    assert w2v_hs.load(checkpoint).neighbours("the")
    w2v_hs.resume(checkpoint, threads=1)
    assert listing() == ["a.w2v"]
    assert Path("a.w2v").read_bytes() == model_file.read_bytes()


def test_resuming_an_update_with_negative_sampling():
    old = quick(write("old.txt", TEXT), objective="negative")
    checkpoint = stop(w2v_hs.update, old, SAMPLE, output="a.w2v", threads=1, epochs=2, phase="epoch 1/2")
    assert same_vectors(w2v_hs.resume(checkpoint, threads=1), w2v_hs.update(old, SAMPLE, threads=1, epochs=2))


def test_resuming_a_folder_that_holds_the_runs_other_files():
    options = {
        "phrases": write("texts/phrases.txt", "the mayor"),
        "validation": write("texts/held-out.txt", TEXT),
    }
    write("texts/a.txt", SAMPLE.read_bytes())
    checkpoint = stop(quick, "texts", output="texts/a.vec", phase="epoch 1/1", **options)
    assert same_vectors(w2v_hs.resume(checkpoint, threads=1), quick(SAMPLE, **options))


def test_resuming_with_other_threads():
    assert (
        accuracy(
            w2v_hs.resume(
                stop(w2v_hs.train, SAMPLE, output="a.w2v", threads=1, phase="epoch 2/16"), threads=2
            )
        )
        > 0.9
    )


def test_resume_wants_the_same_corpus():
    shutil.copy(SAMPLE, "corpus.txt")
    checkpoint = stop(quick, "corpus.txt", output="a.w2v", phase="epoch 1/1")
    lines = Path("corpus.txt").rename("moved.txt").read_text().splitlines()
    with pytest.raises(DataError, match="has moved"):
        w2v_hs.resume(checkpoint)
    for other in lines[1:], lines[::-1]:
        with pytest.raises(DataError, match="not what this run began with"):
            w2v_hs.resume(checkpoint, write("other.txt", "\n".join(other)))
    with pytest.raises(DataError, match=r"(?s)w2v-hs resume a\.w2v\.checkpoint.*afresh"):
        quick("moved.txt", output="a.w2v")
    assert same_vectors(w2v_hs.resume(checkpoint, (line.split() for line in lines), threads=1), quick(SAMPLE))
    with pytest.raises(DataError, match="not a checkpoint"):
        w2v_hs.resume("a.w2v")


@posix_only
@pytest.mark.parametrize("number", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGXCPU"])
def test_a_signal_saves_the_run(cli, unbroken, number):
    with start(*LONG_RUN, "--checkpoint-every=0.1") as process:
        wait_for("a.w2v.checkpoint", process)
        process.send_signal(getattr(signal, number))
        assert process.stderr.read().strip().endswith("w2v-hs resume a.w2v.checkpoint")
    assert process.returncode == 130
    assert "on 1 thread." in cli("resume", "a.w2v.checkpoint").err
    assert Path("a.txt").read_bytes() == unbroken


@posix_only
def test_a_hangup_is_ignored_under_nohup(unbroken):
    with start(
        *LONG_RUN, "--checkpoint-every=0.1", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    ) as process:
        wait_for("a.w2v.checkpoint", process)
        process.send_signal(signal.SIGHUP)
    assert (process.returncode, Path("a.txt").read_bytes()) == (0, unbroken)


@posix_only
def test_a_signal_that_comes_twice_still_saves_and_a_programs_own_handler_stays():
    heard = []

    def progress(report):
        for number in [signal.SIGUSR1, signal.SIGTERM, signal.SIGTERM] * (report.phase == "pilot"):
            signal.raise_signal(number)

    former = signal.signal(signal.SIGUSR1, lambda *_: heard.append(True))
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            quick(SAMPLE, output="a.w2v", progress=progress)
    finally:
        signal.signal(signal.SIGUSR1, former)
    assert (type(caught.value), listing(), heard[:1]) == (w2v_hs.Interrupted, ["a.w2v.checkpoint"], [True])


@posix_only
def test_a_signal_cuts_a_long_export_short_and_saves_the_run(cli):
    words = write("words.txt", " ".join(f"w{n}" for n in range(20_000)))
    with start(
        "train", words, "--min-count=1", "--epochs=1", "-q", "-o", "a.w2v", "-o", "a.vec.xz"
    ) as process:
        wait_for("a.w2v", process)
        wait_for_partial_file("a.vec.xz", process)
        process.terminate()
    assert (process.returncode, listing()) == (130, ["a.w2v", "a.w2v.checkpoint", "words.txt"])
    cli("resume", "a.w2v.checkpoint", "-o", "a.bin")
    assert same_vectors(w2v_hs.load("a.bin"), w2v_hs.load("a.w2v"))


@pytest.mark.parametrize("outputs", [["-", "a.w2v"], ["-"]], ids=str)
def test_a_resumed_run_still_writes_to_standard_output(cli, outputs):
    checkpoint = stop(quick, SAMPLE, output=outputs, phase="epoch 1/1")
    assert cli("resume", checkpoint).out.startswith("388 8\n")
    assert listing() == outputs[1:]


@posix_only
def test_a_corpus_that_came_through_a_descriptor_is_asked_for_again():
    with SAMPLE.open() as file:
        checkpoint = stop(quick, f"/dev/fd/{file.fileno()}", output="a.w2v", phase="epoch 1/1")
    with pytest.raises(DataError, match="from a pipe"):
        w2v_hs.resume(checkpoint)


@posix_only
def test_kills_during_checkpoint_writes(cli, unbroken):
    for command in LONG_RUN, ["resume", "a.w2v.checkpoint", "--threads=1"]:
        with start(*command, "--checkpoint-every=0") as process:
            wait_for("a.w2v.checkpoint", process)
            saved = Path("a.w2v.checkpoint").stat().st_mtime_ns
            while Path("a.w2v.checkpoint").stat().st_mtime_ns == saved:
                assert process.poll() is None
            wait_for(".*partial*", process)
            process.kill()
    cli("resume", "a.w2v.checkpoint", "--threads=1", "--checkpoint-every=600")
    assert Path("a.txt").read_bytes() == unbroken
    assert listing() == ["a.txt", "a.w2v"]


def test_a_second_interrupt_quits_at_once():
    def twice(report):
        if report.phase == "pilot":
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)

    before = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt) as caught:
        w2v_hs.train(SAMPLE, output="a.w2v", progress=twice)
    assert (type(caught.value), listing()) == (KeyboardInterrupt, [])
    assert signal.getsignal(signal.SIGINT) is before


@posix_only
@pytest.mark.parametrize(
    "limit, output, kept", [(1_000, "a.w2v", False), (100_000, "a.w2v", False), (350_000, "a.txt", True)]
)
def test_a_file_size_limit_harms_nothing(cli, limit, output, kept):
    import resource

    write("corpus.txt", TEXT), write(output, "precious")
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))}
    result = cli("train", "corpus.txt", "--min-count=1", "--epochs=5", "-o", output, status=1, **limited)
    assert "File too large" in result.err
    assert Path(output).read_text() == "precious"
    assert listing() == [output, *[f"{output}.checkpoint"] * kept, "corpus.txt"]
    if kept:
        assert f"w2v-hs export {output}.checkpoint" in result.err
        assert len(w2v_hs.load(f"{output}.checkpoint").history) == 7


def test_a_run_whose_folder_fails_is_kept_elsewhere(caplog):
    save = checkpoints.save_model

    def full(model, path, *arguments):
        if "full" in path.parts:
            raise DataError(f"Cannot write {path}: No space left on device.")
        save(model, path, *arguments)

    Path("full").mkdir()
    with (
        mock.patch.object(checkpoints, "save_model", full),
        mock.patch.object(exports, "save_model", full),
        pytest.raises(DataError, match="model is safe"),
    ):
        quick(SAMPLE, output="full/a.w2v", checkpoint_every=0)
    assert "Training goes on" in caplog.text
    (rescued,) = Path().glob("a.w2v.*.checkpoint")
    assert same_vectors(w2v_hs.resume(rescued, output="b.w2v"), quick(SAMPLE))
