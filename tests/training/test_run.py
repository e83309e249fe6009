"""Whole runs, from files to a model folder."""

import json

import numpy as np
import pytest
import torch
from support.browser import open_page
from support.corpora import (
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
from seqglass.checkpoints import open_checkpoint, save_checkpoint
from seqglass.model.weights import load_transformer
from seqglass.training.folder import RunFolder
from seqglass.training.lora import add_adapters, merged_weights
from seqglass.training.recipe import Recipe


@pytest.fixture
def files(tmp_path):
    return write_aligned(tmp_path, sentence_pairs())


def mean_loss(folder, pairs, engine="torch"):
    """The cross-entropy for each target token, as an engine gives it."""
    checkpoint = open_checkpoint(folder)
    unscored = 1 + len(checkpoint.search.forced_start)
    tokens = sum(len(checkpoint.tokenizer.encode_target(target)) + unscored for _, target in pairs)
    with seqglass.load(folder, engine=engine, threads=1) as model:
        return -sum(model.score(*zip(*pairs, strict=True))) / tokens


def test_a_seed_repeats_a_run_bit_for_bit(files, tmp_path):
    runs = [train_small(files, tmp_path / str(n), seed=seed) for n, seed in enumerate((1, 1, 2))]
    assert weight_bytes(runs[0]) == weight_bytes(runs[1]) != weight_bytes(runs[2])


def test_the_folder_holds_the_best_weights_and_not_the_last(tmp_path):
    files, valid = write_aligned(tmp_path, sentence_pairs(6)), sentence_pairs(20, seed=5)
    settings = {"validate_every": 10, "learning_rate": 0.05, "dropout": 0.0, "label_smoothing": 0}
    out = train_small(
        files, tmp_path / "m", settings, steps=60, valid=write_aligned(tmp_path, valid, "v")
    )
    losses = [entry["loss"] for entry in log_of(out, "validation")]
    assert min(losses) < losses[-1] - 0.05
    assert mean_loss(out, valid) == pytest.approx(min(losses), abs=1e-3)


def test_a_run_describes_itself(files, tmp_path, capsys):
    out = train_small(files, tmp_path / "m", steps=20)
    printed = capsys.readouterr()
    assert printed.out == "" and "BLEU" in printed.err and "10 are held out" in printed.err
    assert {entry["event"] for entry in log_of(out)} == {"start", "train", "validation", "end"}
    assert {10, 20} <= {entry["step"] for entry in log_of(out, "train")}
    assert len((out / "training" / "set-aside.tsv").read_text("utf-8").splitlines()) == 1 + 10
    record = json.loads((out / "training" / "run.json").read_text())
    assert record["finished"] and Recipe(**record["recipe"]).precision == "float32"
    assert not (out / "training" / "resume").exists()
    task = open_checkpoint(out).tasks[0]
    assert (task.source, task.target) == ("en", "de")


def test_the_report_draws_the_log_and_keeps_text_as_text(files, tmp_path, capsys):
    hostile = "<img src=x onerror=alert(1)> [bold]</td> \x9b31m"
    valid = write_aligned(tmp_path, [(hostile, "der Hund")], "v")
    out = train_small(files, tmp_path / "m", {"validate_every": 10}, steps=30, valid=valid)
    assert "[bold]</td> \\x9b31m" in capsys.readouterr().err
    with open_page(out / "report.html", width=375) as page:
        assert page.locator("svg[role=img]").count() == 3
        assert page.locator("svg[role=img]").first.locator(".series-1 circle").count() == 3
        assert page.locator("th:text-is('source') + td").text_content() == hostile
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_tensorboard_gets_the_numbers_of_the_log(files, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    out = train_small(files, tmp_path / "m", steps=20, tensorboard=True)
    scalars = events.EventAccumulator(str(out / "training" / "tensorboard")).Reload()
    logged = [entry["loss"] for entry in log_of(out, "train")]
    assert [scalar.value for scalar in scalars.Scalars("train/loss")] == pytest.approx(logged)


def test_the_papers_recipe_runs_and_ends_with_an_average(files, tmp_path):
    out = train_small(
        files, tmp_path / "m", {"validate_every": 1, "warmup": 4}, preset="base", steps=8
    )
    assert log_of(out, "validation")[-1]["averaged"] == 5
    assert open_checkpoint(out).config.norm_place == "post"


def test_a_finished_run_is_neither_repeated_nor_overwritten(files, tmp_path, capsys):
    out = train_small(files, tmp_path / "m")
    before = weight_bytes(out), log_of(out)
    train_small(files, out)
    assert "finished already" in capsys.readouterr().err
    with pytest.raises(SeqglassError, match=r"finished run that differs in the seed \(was 0"):
        train_small(files, out, steps=7, seed=1)
    assert (weight_bytes(out), log_of(out)) == before


def test_a_folder_with_something_else_is_left_alone(files, tmp_path):
    with pytest.raises(SeqglassError, match="holds something else"):
        train_small(files, tmp_path)
    with pytest.raises(SeqglassError, match="is a file"):
        train_small(files, files[0])
    assert sorted(tmp_path.iterdir()) == sorted(files)


def test_a_refused_run_leaves_no_folder(files, tmp_path):
    with pytest.raises(SeqglassError, match="multiple of heads"):
        train_small(files, tmp_path / "m", {"heads": 3})
    assert not (tmp_path / "m").exists()


def test_two_runs_cannot_write_one_folder(files, tmp_path):
    other = RunFolder(tmp_path / "m")
    other.claim()
    with pytest.raises(SeqglassError, match="Another run is training"):
        train_small(files, tmp_path / "m")
    other.release()
    assert weight_bytes(train_small(files, tmp_path / "m"))


def test_a_nan_stops_the_run_and_keeps_the_last_good_weights(files, tmp_path, monkeypatch):
    monkeypatch.setattr(Recipe, "rate", lambda self, step, spent: 0.01 if step < 7 else 1e30)
    # What would otherwise follow the budget.
    settings = {"validate_every": 3, "weight_decay": 0.1, "token_dropout": 0.0}
    settings |= {"init": "small", "guided_steps": 0}
    with pytest.raises(SeqglassError, match=r"not a number.*keeps the last good weights"):
        train_small(files, tmp_path / "m", settings, steps=20)
    good = train_small(files, tmp_path / "good", settings, steps=6)
    assert weight_bytes(tmp_path / "m") == weight_bytes(good)
    assert log_of(tmp_path / "m")[-1]["event"] == "diverged"


def test_a_run_that_diverges_at_once_frees_its_folder(files, tmp_path):
    with pytest.raises(SeqglassError, match="No good weights"):
        train_small(files, tmp_path / "m", {"learning_rate": 1e30})
    assert weight_bytes(train_small(files, tmp_path / "m"))


@pytest.mark.parametrize("lora", [0, 4])
@pytest.mark.parametrize("architecture", ["pre_norm", "t5", "bart", "marian"])
def test_fine_tuning_improves_a_model_that_the_native_engine_runs(
    files, tmp_path, architecture, lora
):
    base, valid = tmp_path / "base", sentence_pairs(8, seed=5)
    save_checkpoint(random_checkpoint(architecture), base)
    out = seqglass.train(
        *files,
        out=tmp_path / "tuned",
        valid=write_aligned(tmp_path, valid, "v"),
        base=base,
        steps=8,
        device="cpu",
        settings={"lora": lora, "batch_tokens": 200, "learning_rate": 0.01, "precision": "float32"},
    )
    first, last = (entry["loss"] for entry in log_of(out, "validation"))
    assert first == pytest.approx(mean_loss(base, valid), abs=1e-3)
    assert last == pytest.approx(mean_loss(out, valid), abs=1e-3) and last < first - 0.1
    assert last == pytest.approx(mean_loss(out, valid, "native"), rel=0.03)

    before, after = saved_weights(base), saved_weights(out)
    change = {name: after[name] - before[name] for name in before}
    rank = np.linalg.matrix_rank(change["encoder.layers.0.feed_forward.expand.weight"], tol=1e-5)
    assert (rank == 4, change["embedding.weight"].any()) == (bool(lora), not lora)


def test_adapters_start_as_no_change():
    model = load_transformer(checkpoint := random_checkpoint("flan_t5"))
    add_adapters(model, rank=2, seed=0)
    torch.testing.assert_close(merged_weights(model), dict(checkpoint.weights), atol=0, rtol=0)


def test_the_new_folder_does_not_hide_the_base_of_its_name(files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    options = {"steps": 1, "device": "cpu", "settings": {"batch_tokens": 64}}
    for said in ("Fine-tuning pocket,", "finished already"):
        seqglass.train(*files, base="pocket", out="./pocket", **options)
        assert said in capsys.readouterr().err
    with pytest.raises(SeqglassError, match="--base and --out are both t5-small"):
        seqglass.train(*files, base="t5-small", out="t5-small", **options)
    assert not (tmp_path / "t5-small").exists()


def test_a_base_model_keeps_its_shape(files, tmp_path):
    save_checkpoint(random_checkpoint(), tmp_path / "base")
    with pytest.raises(SeqglassError, match="d_ff is fixed by the base model"):
        train_small(files, tmp_path / "m", base=tmp_path / "base")
