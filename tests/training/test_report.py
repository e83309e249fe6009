import html5lib
import pytest
from support.browser import open_page
from support.legibility import illegible

from seqglass.training.report import MOST_ROWS, report_page


def log_with(losses, steps_between=1000):
    """A run that starts at a loss of 9, and whose validations have these losses."""
    log = [{"event": "start", "step": 0, "summary": ["Training on 50 pairs."]}]
    log.append({"event": "train", "step": 10, "loss": 9.0, "learning_rate": 1e-5})
    for at, loss in enumerate(losses):
        both = {"step": (at + 1) * steps_between, "loss": loss}
        sample = {"source": "A dog.", "reference": "Ein Hund.", "translation": "Donau" * 12}
        best = loss < min(losses[:at], default=10)
        log.append({"event": "train", "learning_rate": 0.00025, **both})
        log.append(
            {"event": "validation", "bleu": 20, "best": best, "averaged": 0, "samples": [sample]}
            | both
        )
    return log


def text_of(log):
    return "".join(html5lib.parse(report_page("run", log)).itertext())


@pytest.mark.parametrize("best", [0, 1, 2, 40])
def test_the_samples_always_have_the_best_step(best):
    losses = [3.0] * 3 * MOST_ROWS
    losses[best] = 2.0
    assert f"step {best + 1} (best)" in text_of(log_with(losses, steps_between=1))


def test_a_late_fall_is_plain_to_see_even_on_a_phone(tmp_path):
    path = tmp_path / "report.html"
    path.write_text(report_page("run", log_with([2.5, 2.3, 2.15, 2.05, 2.0], 25_000)), "utf-8")
    with open_page(path, width=360) as page:
        chart = page.locator("svg[role=img]").first
        line = chart.locator(".series-1 polyline")
        assert line.bounding_box()["height"] > 0.7 * chart.evaluate("svg => svg.clientHeight")
        assert illegible(page) == []
