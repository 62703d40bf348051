"""Running and timing processes. This process stays small, because a child inherits its peak memory."""

import multiprocessing
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks import inputs

OURS = shlex.join([sys.executable, "-m", "w2v_hs"])
CORES = os.process_cpu_count()
# The interpreter of the peers, since gensim and omikuji have no build for ours.
GENSIM_PYTHON = os.environ.get("GENSIM_PYTHON", sys.executable)


@dataclass
class Measured:
    seconds: float
    megabytes: float
    inner: float
    """What the process timed itself, or else from its first progress report to its last, or else all."""


def measure(command):
    began, marks, output = time.perf_counter(), [], b""
    process = subprocess.Popen(
        f"exec {command}",
        shell=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    while piece := process.stdout.read1():
        output = output[-2000:] + piece
        marks += [time.perf_counter()] * (b"Progress:" in piece)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, process.returncode = time.perf_counter() - began, status
    if status:
        raise RuntimeError(f"{command} failed:\n{output.decode(errors='replace')}")
    inner = float(output.rpartition(b"SECONDS")[2].split()[0]) if b"SECONDS" in output else None
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Measured(seconds, megabytes, inner or (marks[-1] - marks[0] if len(marks) > 5 else seconds))


def python(setup, timed="pass", then="pass"):
    """A command that runs three pieces of code and reports the time of the second."""
    lines = "import time", setup, "t = time.perf_counter()", timed, "t = time.perf_counter() - t", then
    code = "\n".join([*lines, "print('SECONDS', t)"])
    is_peer = any(own in code for own in ("from gensim", "import fasttext", "import omikuji"))
    return shlex.join([GENSIM_PYTHON if is_peer else sys.executable, "-c", code])


def in_children(function, argument_lists, at_once=1):
    with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return [job.result() for job in [pool.submit(function, *arguments) for arguments in argument_lists]]


def in_child(function, *arguments):
    return in_children(function, [arguments])[0]


def ratio(slower, faster):
    """The median over the repeats."""
    return median(a / b for a, b in zip(slower, faster, strict=True))


@dataclass
class Bench:
    corpus: Path
    scratch: Path
    repeats: int
    peer_repeats: int
    rows: str
    given_sets: Path | None
    sequences: list[Path]
    graphs: list[list[Path]]
    labels: list[Path]

    @property
    def sets(self):
        code = "from gensim.test.utils import datapath; print(datapath(''), end='')"
        return self.given_sets or Path(subprocess.check_output([GENSIM_PYTHON, "-c", code], text=True))

    def wanted(self, rows):
        return [row for row in rows if self.rows in row[0]]

    def input(self, name):
        """The name of a derived input, which is made on first use."""
        if not Path(name).exists():
            for needed in inputs.NEEDS.get(name, ()):
                self.input(needed)
            in_child(inputs.make, name, self.corpus)
        return name

    def tokens(self, name):
        return int(subprocess.check_output(["wc", "-w", self.input(name)]).split()[0])

    def alternate(self, commands):
        """For each name, its measurements. The commands take turns, so that noise falls on all alike."""
        rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(self.repeats)]
        return {name: [one[name] for one in rounds] for name in commands}


def has_peer(module):
    return not subprocess.call([GENSIM_PYTHON, "-c", f"import {module}"], stderr=subprocess.DEVNULL)
