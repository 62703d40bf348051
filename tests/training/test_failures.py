"""A failure after training never costs the training."""

import errno
import os
from unittest import mock

import pytest
from helpers import SAMPLE, listing, posix_only, quick, same_vectors, write

import w2v_hs
from w2v_hs.machine import ranks_launched
from w2v_hs.storage.outputs import claim, release


@pytest.mark.parametrize("output", ["a.w2v", None])
def test_a_bug_in_a_step_after_the_epochs_leaves_a_checkpoint(output):
    with (
        mock.patch("w2v_hs.words.contexts.context_sums", side_effect=ZeroDivisionError),
        pytest.raises(ZeroDivisionError, match="model is safe"),
    ):
        quick(SAMPLE, preset="items", output=output)
    (checkpoint,) = listing()
    assert same_vectors(w2v_hs.resume(checkpoint, threads=1), quick(SAMPLE, preset="items"))


def test_a_bug_in_writing_leaves_a_checkpoint():
    with (
        mock.patch("w2v_hs.storage.exports.write_vectors", side_effect=ZeroDivisionError),
        pytest.raises(w2v_hs.DataError, match="model is safe"),
    ):
        quick(SAMPLE, output="a.vec")
    assert same_vectors(w2v_hs.load("a.vec.checkpoint"), quick(SAMPLE))


@posix_only
@pytest.mark.parametrize("code, is_held", [(errno.EACCES, True), (errno.EBADF, True), (errno.ENOLCK, False)])
def test_a_lock_is_held_however_a_network_file_system_says_so(code, is_held):
    path = write("lock", "")
    with mock.patch("fcntl.flock", side_effect=OSError(code, "refused")):
        file = claim(path)
    assert (file is None) == is_held
    if file:
        release(file, path)


@pytest.mark.parametrize("launcher, ranks", [({}, 1), ({"MPI_LOCALNRANKS": "1"}, 4)])
def test_mpiexec_inside_slurm_is_told_from_srun(launcher, ranks):
    with mock.patch.dict(os.environ, {"PMI_SIZE": "4", "SLURM_STEP_NUM_TASKS": "4"} | launcher):
        assert ranks_launched() == ranks
