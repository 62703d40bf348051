"""Real jobs under mpiexec, on this machine."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import LINES, SAMPLE, accuracy, write

import w2v_hs
from w2v_hs.kernels.simd import LANES

pytest.importorskip("mpi4py")

# Each rank records its process id and, through the API, the model that it ends with.
RANK = """
import os, sys, w2v_hs
from pathlib import Path
from mpi4py import MPI
rank = MPI.COMM_WORLD.rank
Path(f"{rank}.pid").write_text(str(os.getpid()))
options = {"threads": 1, "epochs": int(sys.argv[1]), "checkpoint_every": 0.1}
w2v_hs.train(sys.argv[2:], output="a.w2v", mpi=True, **options).save(f"{rank}.w2v")
"""


def launch(ranks, *arguments):
    command = ["mpiexec", "-n", str(ranks), sys.executable, *map(str, arguments)]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def finish(job):
    try:
        return job.communicate(timeout=200)[0]
    finally:
        job.kill()


def run(ranks, *arguments, status=0):
    job = launch(ranks, "-m", "w2v_hs", *arguments)
    output = finish(job)
    assert job.returncode == status, output
    return output


def uneven_files():
    parts = LINES[:9000], LINES[9000:14000], LINES[14000:]
    return [write(f"part{n}.txt", "\n".join(part).encode("utf-16")) for n, part in enumerate(parts)]


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_end_with_one_good_model(ranks, model):
    job = launch(ranks, "-c", RANK, 5, SAMPLE)
    output = finish(job)
    assert job.returncode == 0, output
    assert {Path(f"{rank}.w2v").read_bytes() for rank in range(ranks)} == {Path("a.w2v").read_bytes()}
    together = w2v_hs.load("a.w2v")
    assert together.words == model.words
    assert np.array_equal(together._trained.counts, model._trained.counts)
    assert accuracy(together) > 0.85


def test_uneven_shares_then_an_update(model):
    output = run(
        3,
        "train",
        *uneven_files(),
        "--encoding=utf-16",
        "--mpi",
        "-o",
        "a.w2v",
        "--validation=part2.txt",
        "--subwords",
    )
    assert output.count("Wrote a.w2v") == 1
    assert w2v_hs.load("a.w2v").words == model.words
    assert accuracy(w2v_hs.load("a.w2v")) > 0.85
    run(2, "update", "a.w2v", write("new.txt", "the zebra likes oats\n" * 50), "--mpi", "-o", "b.w2v")
    assert "zebra" in w2v_hs.load("b.w2v")
    assert w2v_hs.load("b.w2v")["kingly"].any()


def test_bad_input_on_one_rank_ends_the_job_with_one_message():
    output = run(3, "train", write("a.txt", SAMPLE.read_bytes() + b"caf\xe9 \n"), "--mpi", status=1)
    assert output.count("Error") == output.count("--encoding ") == 1
    assert "pipe" in run(2, "train", "-", "--mpi", status=1)


def test_several_ranks_without_the_option_are_refused():
    assert run(2, "train", SAMPLE, status=2).count("Add --mpi") == 1
    assert not list(Path().iterdir())


def test_a_usage_error_is_said_once():
    assert run(3, "train", SAMPLE, "--mpi", "--dimension=5", status=2).count("No such option") == 1


@pytest.mark.parametrize("options", [[], ["--mpi"]])
@pytest.mark.parametrize("task", ["0", "3"])
def test_a_slurm_task_or_shell_trains_by_itself(cli, options, task):
    slurm = {"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": task}
    assert "Wrote a.w2v" in cli("train", SAMPLE, "--epochs=1", "-o", "a.w2v", *options, env=slurm).err


@pytest.mark.skipif(LANES == 4, reason="this CPU has only one vector width")
def test_ranks_may_have_different_vector_widths():
    """Dimension 100 is padded to 100 floats on the second rank, and to 104 or 112 on the first."""
    rank = [sys.executable, "-c", RANK, 5, SAMPLE]
    job = launch(1, *rank[1:], ":", "-n", 1, "env", "NUMBA_CPU_NAME=generic", "NUMBA_CPU_FEATURES=", *rank)
    output = finish(job)
    assert job.returncode == 0, output
    assert Path("0.w2v").read_bytes() == Path("1.w2v").read_bytes()
    assert accuracy(w2v_hs.load("a.w2v")) > 0.85


@pytest.mark.parametrize(
    "number, ranks_after", [(signal.SIGKILL, 2), (signal.SIGTERM, 1), (signal.SIGUSR1, 3)]
)
def test_a_stopped_rank_ends_the_job_and_other_ranks_resume_it(number, ranks_after):
    job = launch(3, "-c", RANK, 25, SAMPLE)
    while not Path("a.w2v.checkpoint").exists():
        assert job.poll() is None, finish(job)
        time.sleep(0.01)
    # Launchers pass SIGUSR1 on to every rank. Open MPI follows the other signals with a kill.
    os.kill(job.pid if number == signal.SIGUSR1 else int(Path("1.pid").read_text()), number)
    assert ("The run is saved" in finish(job)) == (number != signal.SIGKILL)
    assert job.returncode != 0
    run(ranks_after, "resume", "a.w2v.checkpoint", "--mpi", "--threads=1", "--checkpoint-every=600")
    resumed = w2v_hs.load("a.w2v")
    assert [event["epoch"] for event in resumed.history[2:]] == list(range(1, 26))
    assert accuracy(resumed) > 0.85


def test_the_first_rank_chooses_the_tokenizer_for_all():
    prose = [f"{line.capitalize()}." for line in LINES[:5000]]
    run(2, "train", write("a.txt", "\n".join(prose + LINES[:9000])), "--mpi", "--epochs=1", "--threads=1")
    assert set(w2v_hs.load("a.w2v")) == set(w2v_hs.vocab("a.txt", tokenizer="words", lowercase=True))
