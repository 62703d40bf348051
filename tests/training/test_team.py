"""Threads, and the merging of their private rows."""

import threading
import time
from unittest import mock

import numpy as np
import pytest
from helpers import LINES, SAMPLE, quick, same_vectors
from interleaving import InterleavedTeam

import w2v_hs
from w2v_hs.kernels.rows import HotRows, merge_hot_rows
from w2v_hs.learning import Worker
from w2v_hs.training.team import plan_for_ranks, plan_for_threads


def held_out_loss(corpus, **options):
    return w2v_hs.train(corpus[500:] * 7, validation=corpus[:500], **options).history[-1]["validation_loss"]


@pytest.mark.parametrize("options", [{}, {"sample": 0, "arch": "cbow"}, {"window": 50, "sample": 0}], ids=str)
def test_many_workers_match_one(options):
    lines = [" ".join(LINES[at : at + 4]).split() for at in range(0, len(LINES), 4)]
    options |= {"epochs": 2, "dim": 16, "max_vocab": 200}
    alone = held_out_loss(lines, threads=1, **options)
    assert held_out_loss(lines, threads=InterleavedTeam(16), **options) < 1.04 * alone
    assert held_out_loss(lines, threads=16, **options) < 1.1 * alone  # real threads vary from run to run


def test_interleaved_workers_are_repeatable_and_differ_from_one():
    first, second = (quick([SAMPLE] * 2, threads=InterleavedTeam(4)) for _ in range(2))
    assert first.summary.workers == 4
    assert same_vectors(first, second)
    assert not same_vectors(first, quick([SAMPLE] * 2))


def test_a_failing_worker_stops_the_rest():
    failed, learn, later = threading.Event(), Worker.learn, []

    def fail_off_the_main_thread(*arguments):
        if threading.current_thread() is not threading.main_thread():
            failed.set()
            raise ZeroDivisionError
        failed.wait()
        later.append(time.sleep(0.02))
        return learn(*arguments)

    threads = threading.active_count()
    with mock.patch.object(Worker, "learn", fail_off_the_main_thread), pytest.raises(ZeroDivisionError):
        quick([SAMPLE] * 4, threads=2)
    assert len(later) < 8  # a lone worker would need over 20 turns
    assert threading.active_count() == threads


def test_threads_copy_the_busiest_rows_and_merge_busier_ones_sooner():
    plan = plan_for_threads(np.array([1e-9, 0.01, 1, 0, 0.001]), n_hot=4, workers=8, steps=np.full(5, 0.2))
    assert plan.rows.tolist() == [2, 1, 4, 0]
    assert (np.diff(plan.periods) > 0).all()
    assert all(
        int(period).bit_count() == 1 for period in plan.periods
    )  # the kernel tests the clock's low bits
    assert 1 > plan.saturation[0] > plan.saturation[1] > 0.01 > plan.saturation[3] > 0
    assert not len(plan_for_threads(np.ones(5), n_hot=0, workers=1, steps=np.ones(5)).rows)


@pytest.mark.parametrize("ranks, rounds_apart", [(2, 64), (8, 16), (1000, 1)])
def test_busy_rows_merge_every_round_and_rare_ones_more_often_as_ranks_grow(ranks, rounds_apart):
    plan = plan_for_ranks(np.array([1, 1e6]), ranks, rounds=64, steps=np.ones(2))
    assert dict(zip(plan.rows, plan.periods, strict=True)) == {1: 1, 0: rounds_apart}


def test_merge_leaves_out_what_others_did_and_damps_the_rest():
    shared, private, snapshot = np.float32([[1, 0]]), np.float32([[1, 2]]), np.float32([[0, 0]])
    one, merges = np.array([1]), np.array([3])  # two rivals have merged since this worker did
    merge_hot_rows(
        HotRows(shared, np.int32([0]), one, np.float32([0.5]), private, snapshot, merges, one.copy(), one), 1
    )
    assert shared.tolist() == private.tolist() == snapshot.tolist() == [[1, 1]]
