"""Limits that containers and batch systems set."""

import itertools
import threading
import time
from pathlib import Path
from unittest import mock

import pytest
from helpers import SAMPLE, posix_only, write

import w2v_hs
from w2v_hs import machine
from w2v_hs.machine import map_ahead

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


def test_results_keep_their_order():
    def slowest_first(number):
        time.sleep((20 - number) / 2000)
        return number

    assert list(map_ahead(slowest_first, range(20), threads=3)) == list(range(20))


def test_an_endless_stream_is_read_only_a_little_ahead():
    numbers = itertools.count()
    assert next(map_ahead(str, numbers, threads=2)) == "0"
    assert next(numbers) < 10


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(map_ahead(lambda number: 1 / number, [2, 1, 0], threads=2))
