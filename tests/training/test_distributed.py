import os
import shutil
import subprocess
import sys

import pytest
import torch
from support.corpora import (
    log_of,
    saved_weights,
    sentence_pairs,
    set_flags,
    train_small,
    write_aligned,
)

from seqglass import SeqglassError
from seqglass.training.distributed import World

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")


def test_a_lost_process_is_told_plainly(monkeypatch):
    def lost(_tensor):
        raise RuntimeError("Connection closed by peer")

    monkeypatch.setattr(torch.distributed, "all_reduce", lost)
    with pytest.raises(SeqglassError, match=r"same command goes on.*closed by peer"):
        World(0, 2).all_reduce([torch.zeros(1)])


def torchrun(*command):
    program = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return subprocess.run(
        [*program, *loopback, *command],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )


@on_linux
def test_processes_that_read_different_pairs_are_refused(tmp_path):
    for rank in (0, 1):
        (tmp_path / str(rank)).mkdir()
        files = write_aligned(tmp_path / str(rank), sentence_pairs()[rank:])
    command = [sys.executable, "-m", "seqglass", "train", *(file.name for file in files)]
    command += ["--out=model", "--steps=2", "--device=cpu"]
    in_own_folder = ["sh", "-c", 'cd "$0/$RANK" && exec "$@"', tmp_path]
    result = torchrun("--no-python", *in_own_folder, *command)
    assert result.returncode and "Process 1 read other sentence pairs" in result.stderr


@on_linux
def test_two_processes_under_torchrun_match_one(tmp_path):
    files = write_aligned(tmp_path, sentence_pairs())
    settings = {"dropout": 0.0, "pass_tokens": 24, "validate_every": 3, "average": 2}
    settings["augment"] = 0.5
    alone = train_small(files, tmp_path / "one", settings, steps=4)
    shutil.copytree(alone, tmp_path / "two")  # Both go on with a finished run.
    train_small(files, alone, settings, steps=8)

    command = ["-m", "seqglass", "train", *files, "--out", tmp_path / "two", "--steps=8"]
    result = torchrun(*command, "--device=cpu", *set_flags(**settings))
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("in 2 processes") == 1
    assert log_of(tmp_path / "two", "train")[-1]["tokens"] == log_of(alone, "train")[-1]["tokens"]
    two = saved_weights(tmp_path / "two")
    torch.testing.assert_close(two, saved_weights(alone), atol=2e-5, rtol=0)
