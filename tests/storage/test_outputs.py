"""An output is written whole or refused early, and never at the cost of another's work."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import (
    SAMPLE,
    listing,
    posix_only,
    quick,
    same_vectors,
    start,
    stop,
    vectors_only,
    wait_for_partial_file,
    write,
)

import w2v_hs
from w2v_hs import DataError

NEW_TEXT = [["zebra", "stripes"]] * 9


@pytest.fixture
def live(model_file):
    return Path(shutil.copy(model_file, "a.w2v"))


def never(report):
    pytest.fail("The run began.")


def mode(path):
    return Path(path).stat().st_mode & 0o777


def test_of_two_updates_at_once_the_second_is_refused(live, cli):
    refusals = []

    def start_another(report):
        if not refusals:
            refusals.append(cli("update", live, SAMPLE, "-o", live, status=1).err)

    w2v_hs.update(live, NEW_TEXT, output=live, progress=start_another)
    assert "Another run is writing a.w2v" in refusals[0]
    assert ("zebra" in w2v_hs.load(live), listing()) == (True, ["a.w2v"])


def test_an_update_spares_a_model_that_changed_meanwhile_and_keeps_its_own_work(live):
    other = quick(SAMPLE)
    with pytest.raises(DataError, match=r"(?s)has changed since it was read.*model is safe"):
        w2v_hs.update(live, NEW_TEXT, output=live, progress=lambda report: other.save(live))
    assert same_vectors(w2v_hs.load(live), other)
    with pytest.raises(DataError, match="has changed since"):
        w2v_hs.resume("a.w2v.checkpoint", NEW_TEXT, progress=never)
    assert "zebra" in w2v_hs.resume("a.w2v.checkpoint", NEW_TEXT, output="b.w2v")


def test_saving_spares_anothers_change_but_not_ones_own(live):
    mine, theirs = w2v_hs.load(live), w2v_hs.load(live)
    for _ in range(2):
        theirs = w2v_hs.update(theirs, NEW_TEXT)
        theirs.save(live)
    with pytest.raises(DataError, match="has changed since"):
        w2v_hs.update(mine, NEW_TEXT).save(live)
    assert same_vectors(w2v_hs.load(live), theirs)


def test_an_update_in_place_resumes_after_it_has_replaced_its_model(live):
    with (
        mock.patch("w2v_hs.storage.exports.write_vectors", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        w2v_hs.update(live, NEW_TEXT, output=[live, "a.vec"])
    w2v_hs.resume("a.w2v.checkpoint", NEW_TEXT)
    assert ("zebra" in w2v_hs.load("a.vec"), listing()) == (True, ["a.vec", "a.w2v"])


def test_writers_of_one_name_take_turns():
    models = [vectors_only(map(str, range(3000)), np.full((3000, 50), n)) for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda model: model.save("a.bin"), models))
    assert (np.ptp(w2v_hs.load("a.bin").vectors), listing()) == (0, ["a.bin"])


@posix_only
def test_a_private_model_stays_private(live):
    live.chmod(0o600)
    checkpoint = stop(w2v_hs.update, live, SAMPLE, output=[live, "b.vec"], phase="epoch 1/5")
    assert mode(checkpoint) == 0o600
    w2v_hs.resume(checkpoint)
    assert mode(live) == mode("b.vec") == 0o600
    assert mode(stop(quick, SAMPLE, output=live, phase="pilot")) == 0o600


@pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="only root can give files away")
def test_a_replaced_file_keeps_its_owner(live):
    os.chown(live, 1234, 5678)
    live.chmod(0o640)
    w2v_hs.update(live, NEW_TEXT, output=live)
    assert (live.stat().st_uid, live.stat().st_gid, mode(live)) == (1234, 5678, 0o640)


@posix_only
def test_long_names_are_written_or_refused_early():
    name = "é" * 117 + "a.w2v"
    quick(SAMPLE, output=name, checkpoint_every=0)
    assert listing() == [name]
    for size in 250, 300:  # the first leaves no room for its checkpoint's suffix
        with pytest.raises(DataError, match="too long"):
            quick(SAMPLE, output="x" * size + ".w2v", progress=never)


@posix_only
@pytest.mark.parametrize("output", ["loop.txt", "loop.txt/a.txt", f"{SAMPLE}/a.txt", "/dev/fd/77"])
@pytest.mark.parametrize(
    "command", ["train {corpus}", "vocab {corpus}", "export {model}", "clusters {model} -k2"]
)
def test_impossible_outputs_are_refused_early(cli, model_file, command, output):
    Path("loop.txt").symlink_to("loop.txt")
    result = cli(*command.format(corpus=SAMPLE, model=model_file).split(), "-o", output, status=1)
    assert result.err.startswith(f"Error: Cannot write {output}")


@posix_only
def test_a_folder_that_cannot_be_entered_is_refused_early():
    quick(SAMPLE)  # loads all the code, which another user may be unable to read
    Path("closed").mkdir(0o000)
    user = os.geteuid()
    os.seteuid(user or 1234)
    try:
        with pytest.raises(DataError, match="Permission denied"):
            quick(NEW_TEXT, output="closed/a.w2v", progress=never)
    finally:
        os.seteuid(user)


def test_an_unwritable_folder_is_refused_without_a_temporary_file():
    """On Windows, Python 3.11's tempfile answers a refusal by trying two billion other names."""
    with (
        mock.patch("os.open", side_effect=PermissionError(13, "Permission denied")),
        mock.patch("tempfile.TemporaryFile", side_effect=AssertionError),
        pytest.raises(DataError, match="Permission denied"),
    ):
        quick(SAMPLE, output="a.w2v")


def test_the_next_write_clears_what_a_killed_one_left(model):
    vectors_only(map(str, range(20_000)), np.random.default_rng(0).random((20_000, 100))).save("big.bin")
    with start("export", "big.bin", "-o", "a.vec.xz") as process:
        wait_for_partial_file("a.vec.xz", process)
        process.kill()
    assert len(listing()) == 2
    model.save("a.vec.xz", top=2)
    assert listing() == ["a.vec.xz", "big.bin"]


def test_a_blank_word_gets_a_label_that_tensorboard_keeps():
    vectors_only(["a", " ", "\u00a0\u3000", "b c"], np.eye(4)).save("a.tsv", format="projector")
    assert Path("a.metadata.tsv").read_text().splitlines() == ["a", r"\u0020", r"\u00a0\u3000", "b c"]


@posix_only
def test_saving_keeps_links_and_permissions(model):
    write("real.txt", "old").chmod(0o600)
    Path("link.txt").symlink_to("real.txt")
    model.save("link.txt", top=3)
    assert Path("link.txt").is_symlink()
    assert (w2v_hs.load("real.txt").words, Path("real.txt").stat().st_mode & 0o777) == (
        model.words[:3],
        0o600,
    )
