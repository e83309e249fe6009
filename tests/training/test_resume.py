"""However a run is cut short, the same command ends with the weights of an unbroken one."""

import errno
import multiprocessing
import os
import random
import signal
import sys
import time
from itertools import count
from pathlib import Path

import pytest
from support.corpora import (
    interrupt,
    log_of,
    sentence_pairs,
    signal_at,
    train_small,
    train_until_killed,
    weight_bytes,
    write_aligned,
)

from seqglass import SeqglassError
from seqglass.training.trainer import Trainer

SETTINGS = {"checkpoint_seconds": 0, "validate_every": 8, "average": 3, "augment": 0.3}
STEPS = 40
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_aligned(tmp_path_factory.mktemp("corpus"), sentence_pairs())


@pytest.fixture(scope="module")
def unbroken(files, tmp_path_factory):
    return train_small(files, tmp_path_factory.mktemp("unbroken"), SETTINGS, steps=STEPS, threads=1)


def train(files, out, **changes):
    return train_small(files, out, SETTINGS | changes, steps=STEPS, threads=1)


def assert_same_run(out, unbroken):
    def validations(folder):
        return [entry | {"seconds": 0} for entry in log_of(folder, "validation")]

    assert weight_bytes(out) == weight_bytes(unbroken)
    assert validations(out) == validations(unbroken)
    assert not list(out.rglob("*.partial"))


@posix
def test_kill_9_at_seeded_random_moments(files, unbroken, tmp_path):
    context = multiprocessing.get_context("forkserver")  # Each attempt finds torch imported.
    context.set_forkserver_preload(["seqglass.training.run"])
    out = tmp_path / "m"
    for operation in 3, 9, 20, *random.Random(0).sample(range(40, 80), 5):
        arguments, options = (operation, files, out, SETTINGS), {"steps": STEPS, "threads": 1}
        attempt = context.Process(target=train_until_killed, args=arguments, kwargs=options)
        attempt.start()
        attempt.join()
        assert attempt.exitcode == -signal.SIGKILL
    assert_same_run(train(files, out), unbroken)
    assert log_of(out, "resume")


@pytest.mark.parametrize(
    ("number", "stop"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_saves_the_step_that_it_arrived_in(
    files, unbroken, tmp_path, monkeypatch, number, stop
):
    handler = signal.getsignal(number)
    with monkeypatch.context() as patch, pytest.raises(stop):
        signal_at(patch, 13, number)
        train(files, tmp_path, checkpoint_seconds=1000)
    assert signal.getsignal(number) == handler
    assert_same_run(train(files, tmp_path, checkpoint_seconds=1000), unbroken)
    assert [entry["step"] for entry in log_of(tmp_path, "resume")] == [13]


@pytest.mark.parametrize("precision", ["bfloat16", "int16"])
def test_16_bits_resume_exactly_too(files, tmp_path, monkeypatch, precision):
    def run(name):
        settings = {"precision": precision, "d_model": 32, "batch_tokens": 512}
        return train_small(files, tmp_path / name, settings, threads=2)

    interrupt(monkeypatch, 3, lambda: run("broken"))
    assert weight_bytes(run("broken")) == weight_bytes(run("whole"))


def test_a_kill_while_the_first_file_is_written(files, tmp_path):
    (tmp_path / "training").mkdir()
    (tmp_path / "training" / ".run.json.0a1b2c3d.partial").write_text("{")
    assert not list(train_small(files, tmp_path, steps=1).rglob("*.partial"))


def test_a_disk_that_fills_again_and_again(files, unbroken, tmp_path, monkeypatch):
    write_bytes, failures = Path.write_bytes, 0
    for room in (0, 1, 9, 14, 11, 15, 12):  # so many writes succeed
        writes = count()

        def filling(path, content, room=room, writes=writes):
            if next(writes) < room:
                return write_bytes(path, content)
            write_bytes(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch:
            patch.setattr(Path, "write_bytes", filling)
            try:
                train(files, tmp_path)
            except SeqglassError as error:
                failures += os.strerror(errno.ENOSPC) in str(error)
    assert failures >= 6
    assert_same_run(train(files, tmp_path), unbroken)


def test_minutes_go_on_with_the_time_that_was_left(files, tmp_path, monkeypatch):
    original, now = Trainer.step, [0.0]

    def slow(*arguments):
        now[0] += 2
        return original(*arguments)

    monkeypatch.setattr(Trainer, "step", slow)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    interrupt(monkeypatch, 20, lambda: train_small(files, tmp_path, minutes=1))
    now[0] += 3600
    train_small(files, tmp_path, minutes=1)
    assert log_of(tmp_path, "resume")[0]["seconds"] == 40
    assert log_of(tmp_path)[-1] == {"event": "end", "step": 28, "seconds": 56}


def test_changes_and_damage_are_noticed(files, tmp_path, monkeypatch):
    out = tmp_path / "m"
    interrupt(monkeypatch, 3, lambda: train(files, out))
    with pytest.raises(SeqglassError, match="unfinished run that differs in the sentence pairs"):
        train(write_aligned(tmp_path, sentence_pairs()[:-1]), out)
    with pytest.raises(SeqglassError, match=r"--set values \(was .*dropout=0.1"):
        train(files, out, dropout=0.2)
    state = out / "training" / "resume" / "state.safetensors"
    state.write_bytes(state.read_bytes()[:-10])
    with pytest.raises(SeqglassError, match=r"state\.safetensors is damaged"):
        train(files, out)
