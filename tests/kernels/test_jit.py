"""The cache of compiled code."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numba
import pytest
from helpers import ROOT, write
from packaging.requirements import Requirement


class TestCompilationCache:
    """On a copy of the package, with the one small kernel that builds trees."""

    CODE = """
import logging, numpy
logging.basicConfig(level="INFO")
from w2v_hs.trees.building import huffman_tree
print(huffman_tree(numpy.array([3, 2, 1])).codes())
"""

    @pytest.fixture(autouse=True)
    def copy(self, in_a_scratch_folder, monkeypatch):
        monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
        shutil.copytree(ROOT / "w2v_hs", "w2v_hs", ignore=shutil.ignore_patterns("__pycache__"))

    def start(self):
        return subprocess.Popen(
            [sys.executable, "-c", self.CODE], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def compiles(self, process=None):
        out, err = (process or self.start()).communicate()
        assert out == "['0', '11', '10']\n", err
        return "Compiling" in err

    def test_a_warm_cache_is_used_where_nothing_can_be_written(self):
        assert self.compiles()
        # Permissions do not stop root, so this refuses Numba's own probe.
        self.CODE = "import os, tempfile; tempfile.TemporaryFile = lambda **_: os.stat('')" + self.CODE
        assert not self.compiles()

    @pytest.mark.parametrize("threads", [1, 2])
    def test_a_first_run_on_several_threads_has_another_process_compile(self, threads):
        code = f"""
import subprocess, threading, w2v_hs
subprocess.run = lambda command, run=subprocess.run, **_: print("helped", run(command).returncode)
w2v_hs.train([["a", "b"] * 9], threads={threads}, epochs=1)
[thread.join() for thread in threading.enumerate()[1:]]
"""
        output = subprocess.check_output([sys.executable, "-c", code], text=True)
        assert output == "helped 0\n" * (threads > 1)

    def test_two_first_runs_then_a_warm_one(self):
        assert any([self.compiles(process) for process in (self.start(), self.start())])  # noqa: C419 (await both)
        assert not self.compiles()

    @pytest.mark.parametrize("suffix", ["nbi", "nbc"])
    def test_a_file_cut_short_is_replaced(self, suffix):
        self.compiles()
        (path,) = Path().rglob(f"*.{suffix}")
        path.write_bytes(path.read_bytes()[:60])
        assert [self.compiles(), self.compiles()] == [True, False]

    def test_editing_another_kernel_file_recompiles(self):
        self.compiles()
        write("w2v_hs/kernels/simd.py", Path("w2v_hs/kernels/simd.py").read_bytes() + b"# edited\n")
        assert self.compiles()

    @pytest.mark.skipif(os.name == "nt", reason="Windows finds its cache folder another way")
    def test_with_nowhere_to_write(self, monkeypatch):
        for name in ("HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(
                name, str(write("w2v_hs/trees/__pycache__", "a file, so no folder can be made").absolute())
            )
        assert [self.compiles(), self.compiles()] == [True, True]


def test_numba_is_capped_at_what_is_tested():
    needs = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    (allowed,) = (need.specifier for need in needs if need.name == "numba")
    major, minor = numba.version_info.short
    assert (numba.__version__ in allowed, f"{major}.{minor + 1}" in allowed) == (True, False)


def test_a_numba_without_its_private_loader_fails_loudly():
    code = "import numba.core.caching as c; del c.Cache._load_overload; import w2v_hs; w2v_hs.vocab([['a']])"
    assert (
        "_load_overload"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
