"""Limits that containers and batch systems set."""

import subprocess
import sys
import threading
import tomllib
from pathlib import Path
from unittest import mock

import numba
import pytest
from helpers import ROOT, SAMPLE, posix_only, write
from packaging.requirements import Requirement

import w2v_hs
from w2v_hs import machine

V2 = "0::/jobs/ours\n"
V1 = "5:memory:/jobs/ours\n4:cpu,cpuacct:/jobs/ours\n1:name=systemd:/\n"


@posix_only
@pytest.mark.parametrize(
    "memberships, files, threads, memory",
    [
        (V2, {"jobs/ours/cpu.max": "250000 100000", "jobs/ours/memory.max": "5000"}, 3, 5000),
        (
            V2,
            {"jobs/ours/cpu.max": "max 100000", "jobs/ours/memory.max": "max", "jobs/memory.max": "70"},
            64,
            70,
        ),
        (V2, {"cpu.max": "50000 100000", "memory.max": "80"}, 1, 80),
        (
            V1,
            {
                "cpu/cpu.cfs_quota_us": "400",
                "cpu/cpu.cfs_period_us": "100",
                "memory/jobs/memory.limit_in_bytes": "9",
            },
            4,
            9,
        ),
        (
            V1,
            {
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100",
                "memory/memory.limit_in_bytes": "6",
            },
            64,
            6,
        ),
    ],
)
def test_control_groups(monkeypatch, memberships, files, threads, memory):
    for name, content in files.items():
        write(f"groups/{name}", f"{content}\n")
    monkeypatch.setattr(machine, "_MEMBERSHIPS", write("memberships", memberships))
    monkeypatch.setattr(machine, "_GROUPS", Path("groups"))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(machine, "_cpu_quota", machine._cpu_quota.__wrapped__)
    assert (machine.thread_count(), machine.memory_size.__wrapped__()) == (threads, memory)


def test_a_refused_thread_is_a_clear_error():
    with (
        mock.patch.object(threading.Thread, "start", side_effect=RuntimeError("can't start new thread")),
        pytest.raises(w2v_hs.Error, match="Lower --threads"),
    ):
        w2v_hs.train(SAMPLE, threads=1024)


@pytest.mark.parametrize(
    "system, processor, newest", [("darwin", "x86_64", "0.62.1"), ("linux", "x86_64", numba.__version__)]
)
def test_numba_is_capped_at_what_is_tested_and_has_wheels(system, processor, newest):
    needs = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    platform = {"sys_platform": system, "platform_machine": processor}
    ranges = [
        need.specifier
        for need in needs
        if need.name == "numba" and (not need.marker or need.marker.evaluate(platform))
    ]
    assert all(newest in allowed for allowed in ranges)
    assert not all(("0.63" if system == "darwin" else "9") in allowed for allowed in ranges)


def test_a_numba_without_its_private_loader_fails_loudly():
    code = "import numba.core.caching as c; del c.Cache._load_overload; import w2v_hs; w2v_hs.vocab([['a']])"
    assert (
        "_load_overload"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
