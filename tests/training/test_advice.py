import pytest
from support.corpora import log_of, sentence_pairs, train_small, write_aligned

from seqglass.training.advice import advise


def log_with(training, validation, epochs):
    return [
        {"step": at, "epoch": epochs, "training_loss": seen, "loss": unseen, "averaged": 0}
        for at, (seen, unseen) in enumerate(zip(training, validation, strict=True), 1)
    ]


@pytest.mark.parametrize(
    ("training", "validation", "epochs", "verdict"),
    [
        ([3.0], [3.0], 1, "cannot tell"),
        ([3.0, 2.5], [3.1, 2.65], 5, "More time would help."),
        ([3.0, 2.5], [5.0, 4.8], 0.5, "More time would help."),  # validated in another field
        ([3.0, 2.5], [5.0, 5.0], 0.5, "More data like the validation pairs"),
        ([3.0, 2.5], [3.5, 3.25], 20, "and so would more data"),
        ([2.0, 1.0], [3.0, 2.9], 50, "More data would help"),
        ([2.0, 1.0], [3.0, 3.3], 50, "More data would help"),
        ([3.0, 3.0], [3.1, 3.1], 50, "cannot tell"),
        ([3.0, 3.4], [3.1, 3.5], 5, "cannot tell"),
    ],
)
def test_the_verdict(training, validation, epochs, verdict):
    assert verdict in advise(log_with(training, validation, epochs))[0]


@pytest.mark.parametrize(("epochs", "verdict"), [(1, "More time"), (30, "cannot tell")])
def test_validations_at_the_two_ends_only(epochs, verdict):
    log = log_with([6.4, 3.88, 3.85], [6.5, 3.97, 3.94], epochs)
    log = [entry | {"step": step} for entry, step in zip(log, (5, 65, 72), strict=True)]
    assert verdict in advise(log)[0]


@pytest.mark.parametrize(("pairs", "verdict"), [(6, "More data would"), (600, "More time would")])
def test_real_runs_that_lack_data_and_time(tmp_path, capsys, pairs, verdict):
    files = write_aligned(tmp_path, sentence_pairs(pairs))
    valid = write_aligned(tmp_path, sentence_pairs(20, seed=5), "v")
    out = train_small(files, tmp_path / "m", {"learning_rate": 0.05}, steps=50, valid=valid)
    assert verdict in capsys.readouterr().err
    assert verdict in (out / "report.html").read_text("utf-8")
    assert len(log_of(out, "validation")) == 2
