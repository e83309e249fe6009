"""What the first release stored opens in this one. Never write these fixtures again."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.cli import run_cli
from support.corpora import log_of

import seqglass


@pytest.fixture(params=["small", "tatoeba"])
def released(request, tmp_path):
    """A copy of a finished `model`, of the same run `interrupted`, and of what is expected."""
    if request.param == "small":
        folder = Path(__file__).with_name("format_1")
    elif "SEQGLASS_RELEASED" in os.environ:
        folder = Path(os.environ["SEQGLASS_RELEASED"], "format-1")
    else:
        pytest.skip("SEQGLASS_RELEASED names no folder")
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    return copy, json.loads((copy / "expected.json").read_bytes())


@pytest.mark.parametrize(("precision", "error"), [("float32", 1e-4), ("int8", 0.02)])
def test_a_model_gives_the_scores_that_it_gave(released, precision, error):
    folder, expected = released
    with seqglass.load(folder / "model", precision=precision, threads=1) as model:
        for source, target, score in expected["scores"]:
            assert model.score(source, target) == pytest.approx(score, rel=error)


def test_an_interrupted_run_resumes_to_the_loss_of_an_unbroken_one(released):
    folder, expected = released
    out, files = folder / "interrupted", (folder / "pairs.en", folder / "pairs.de")
    done = run_cli("train", *files, "--out", out, "--threads=1", *expected["options"])
    assert done.code == 0, done.err
    assert [entry["step"] for entry in log_of(out, "resume")] == [expected["stopped_at"]]
    # Another CPU or number of threads rounds otherwise, and training magnifies that.
    assert log_of(out, "validation")[-1]["loss"] == pytest.approx(expected["loss"], abs=0.01)


def test_a_finished_run_goes_on_from_its_weights(released):
    folder, expected = released
    out, files = folder / "model", (folder / "pairs.en", folder / "pairs.de")
    (end,), before = log_of(out, "end"), log_of(out, "validation")
    longer = f"--steps={end['step'] + 5}"
    done = run_cli("train", *files, "--out", out, "--threads=1", *expected["options"], longer)
    assert done.code == 0, done.err
    reopened, *_, last = log_of(out, "validation")[len(before) :]
    assert reopened["loss"] == pytest.approx(min(entry["loss"] for entry in before), abs=1e-3)
    assert last["step"] == end["step"] + 5
    epochs = {entry["step"]: entry["epoch"] for entry in log_of(out, "train")}
    assert reopened["epoch"] == epochs[end["step"]]
