"""A run, finished or not, goes on under a larger budget."""

import json
import os
import shutil
import time
from itertools import count

import numpy as np
import pytest
from support.corpora import (
    interrupt,
    log_of,
    saved_weights,
    sentence_pairs,
    train_small,
    weight_bytes,
    write_aligned,
)
from support.models import random_checkpoint

import seqglass
from seqglass import SeqglassError
from seqglass.checkpoints import save_checkpoint
from seqglass.training.trainer import Trainer

SETTINGS = {"validate_every": 5, "warmup": 2, "learning_rate": 0.02, "checkpoint_seconds": 1000}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_aligned(tmp_path_factory.mktemp("corpus"), sentence_pairs())


def train(files, out, **budget):
    return train_small(files, out, SETTINGS | {"average": 2}, threads=1, **budget)


@pytest.fixture(scope="module")
def finished(files, tmp_path_factory):
    return train(files, tmp_path_factory.mktemp("finished"), steps=10)


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "m")


@pytest.fixture
def steps(monkeypatch):
    """The batch and the rate of each step, by its number."""
    original, seen = Trainer.step, {}

    def watched(self, batch, number, rate):
        seen[number] = [group.source.tolist() for group in batch], rate
        return original(self, batch, number, rate)

    monkeypatch.setattr(Trainer, "step", watched)
    return seen


def record_of(out):
    return json.loads((out / "training" / "run.json").read_text())


def test_a_finished_run_goes_on_in_the_data_order_of_a_longer_one(files, out, tmp_path, steps):
    best = min(entry["loss"] for entry in log_of(out, "validation"))
    before = len(log_of(out, "validation"))
    train(files, out, steps=50)
    extension = dict(steps)
    train(files, tmp_path / "whole", steps=50)

    assert list(extension) == list(range(11, 51))
    assert all(extension[step][0] == steps[step][0] for step in extension)
    first, *_, last = (entry["loss"] for entry in log_of(out, "validation")[before:])
    assert first == best > last + 0.3
    assert record_of(out)["finished"] and not (out / "training" / "resume").exists()
    assert record_of(out)["model"]["dropout"] == 0.1  # It was set.


@pytest.mark.parametrize(("total", "peak"), [(16, 0.75), (30, 1.0)])
def test_the_rate_rises_again_and_falls_to_the_new_end(files, out, steps, total, peak):
    train(files, out, steps=total)
    rates = [rate / SETTINGS["learning_rate"] for _, rate in steps.values()]
    assert max(rates) == pytest.approx(peak)
    assert rates[0] < 0.02 and rates[-1] == pytest.approx(peak / 0.7 / (total - 10))


def test_dropout_follows_the_epochs_through_several_extensions(files, tmp_path):
    def dropout(name, epochs):
        shape = {"d_model": 8, "d_ff": 8, "heads": 1, "precision": "float32"}
        seqglass.train(*files, out=tmp_path / name, epochs=epochs, settings=shape, device="cpu")
        record = record_of(tmp_path / name)
        return record["model"]["dropout"], record["recipe"]["token_dropout"]

    assert dropout("m", 1) < dropout("m", 2) < dropout("m", 4) == dropout("whole", 4)
    assert log_of(tmp_path / "m")[-1]["step"] == log_of(tmp_path / "whole")[-1]["step"]


def test_the_best_weights_stay_if_the_extension_is_worse(files, out, monkeypatch, capsys):
    original, before = Trainer.step, weight_bytes(out)
    monkeypatch.setattr(Trainer, "step", lambda self, *step: original(self, *step[:2], 3.0))
    train(files, out, steps=14)
    assert weight_bytes(out) == before
    assert "still those from before the budget was raised" in capsys.readouterr().err


def test_an_extension_that_dies_at_any_write_ends_as_an_unbroken_one(
    files, finished, out, tmp_path, monkeypatch
):
    class Killed(BaseException):
        pass

    unbroken = train(files, shutil.copytree(finished, tmp_path / "unbroken"), steps=20)
    rename = os.replace
    for fatal in 1, 2, 3, 4, 2, 3, 7, 12:
        writes = count(1)

        def dying(*paths, fatal=fatal, writes=writes):
            rename(*paths)
            if next(writes) == fatal:
                raise Killed

        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr("os.replace", dying)
            train(files, out, steps=20)
    train(files, out, steps=20)
    assert weight_bytes(out) == weight_bytes(unbroken)
    assert len(log_of(out, "extend")) == 1
    losses = ([entry["loss"] for entry in log_of(run, "validation")] for run in (out, unbroken))
    assert next(losses) == next(losses)


def test_an_unfinished_run_takes_a_larger_budget_and_resumes_under_it(files, tmp_path, monkeypatch):
    one, two = tmp_path / "one", tmp_path / "two"
    interrupt(monkeypatch, 7, lambda: train(files, one, steps=10))
    shutil.copytree(one, two)
    interrupt(monkeypatch, 8, lambda: train(files, two, steps=20))
    with pytest.raises(SeqglassError, match=r"unfinished .* To resume it, give --steps 20\."):
        train(files, two, steps=10)
    assert weight_bytes(train(files, one, steps=20)) == weight_bytes(train(files, two, steps=20))
    assert [log_of(one, event)[0]["step"] for event in ("extend", "end")] == [7, 20]


@pytest.mark.parametrize("budget", [{"steps": 9}, {"epochs": 50}, {"steps": None}])
def test_a_smaller_or_another_kind_of_budget_is_refused(files, finished, out, budget):
    with pytest.raises(SeqglassError, match=r"with --steps 10, .* give --steps above 10"):
        train(files, out, **budget)
    assert record_of(out) == record_of(finished) and log_of(out) == log_of(finished)


def test_minutes_are_the_total_and_too_few_more_change_nothing(files, tmp_path, monkeypatch):
    original, now = Trainer.step, [0.0]

    def slow(*arguments):
        now[0] += 4
        return original(*arguments)

    monkeypatch.setattr(Trainer, "step", slow)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    record = record_of(train(files, tmp_path, minutes=1))
    with monkeypatch.context() as patch, pytest.raises(SeqglassError, match="Allow more"):
        patch.setattr("seqglass.training.loop.CLOSING_SECONDS", 10)
        train(files, tmp_path, minutes=1.05)
    assert record_of(tmp_path) == record
    train(files, tmp_path, minutes=2)
    assert [entry["seconds"] for entry in log_of(tmp_path, "end")] == [56, 116]


def fine_tune(files, folder, lora=0, **budget):
    if not (folder / "base").exists():
        save_checkpoint(random_checkpoint("t5"), folder / "base")
    settings = {"lora": lora, "batch_tokens": 200, "learning_rate": 0.01, "precision": "float32"}
    options = {"base": folder / "base", "device": "cpu", "settings": settings}
    return seqglass.train(*files, out=folder / "m", **options, **budget)


@pytest.mark.parametrize("budget", [{"minutes": 1.5}, {"steps": 3}])
def test_a_run_that_had_no_time_to_start_takes_another_budget(files, tmp_path, monkeypatch, budget):
    ticks = count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    with pytest.raises(SeqglassError, match=r"finishing needs \d+ s.* Allow more"):
        fine_tune(files, tmp_path, minutes=0.01)
    out = fine_tune(files, tmp_path, **budget)
    assert log_of(out, "end")[0]["step"] > 0 and not log_of(out, "extend")


@pytest.mark.parametrize("lora", [0, 2, 100])
def test_fine_tuning_goes_on_from_its_own_weights(files, tmp_path, lora):
    out = fine_tune(files, tmp_path, lora, steps=4)
    fine_tune(files, tmp_path, lora, steps=12)
    _, ended, reopened, last = (entry["loss"] for entry in log_of(out, "validation"))
    assert reopened == pytest.approx(ended, abs=1e-4) and last < ended - 0.02
    name = "encoder.layers.0.feed_forward.expand.weight"
    change = saved_weights(out)[name] - saved_weights(tmp_path / "base")[name]
    assert (np.linalg.matrix_rank(change, tol=1e-5) == 2) == (lora == 2)


def test_a_lost_log_is_named(files, finished, out):
    (out / "training" / "log.jsonl").write_text("")
    with pytest.raises(SeqglassError, match=r"log\.jsonl is damaged"):
        train(files, out, steps=20)
    assert weight_bytes(out) == weight_bytes(finished)
