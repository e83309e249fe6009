"""The page that shows a run: its curves, and how the same sentences came out over time."""

import math
from collections.abc import Iterator, Sequence

from seqglass.report import html
from seqglass.report.blocks import Block, Curves, Heading, Listing, Point, Section, Table, Text
from seqglass.training.advice import advise
from seqglass.training.display import duration
from seqglass.training.log import Entry

MOST_POINTS = 400
MOST_ROWS = 16
OPENING = 0.2  # the share of a run in which the loss falls so steeply that the rest would look flat


def report_page(name: str, log: Sequence[Entry]) -> str:
    trained = _thinned([entry for entry in log if entry["event"] == "train"], MOST_POINTS)
    validated = [entry for entry in log if entry["event"] == "validation"]
    summary = [line for entry in log if entry["event"] == "start" for line in entry["summary"]]
    stepwise = [entry for entry in validated if not entry["averaged"]]
    bleu, rates = _points(stepwise, "bleu"), _points(trained, "learning_rate")
    blocks: list[Block] = [
        Text(_outcome(log, validated)),
        Text(" ".join(advise(log))),
        Listing("summary", summary),
        Heading("Loss"),
        _losses(trained, stepwise),
        Text(
            "The training loss is that of each batch as it was trained on, with whatever dropout "
            "the run uses. The validation loss is that of unseen pairs, always without dropout; "
            "so is that of the sample, which is of training pairs."
        ),
        Heading("BLEU"),
        Curves("Of greedy translations of some validation sentences", "step", {"validation": bleu}),
        Heading("Learning rate"),
        Curves("As the schedule set it", "step", {"learning rate": rates}),
        Heading("Translations over time"),
        *_samples(validated),
    ]
    return html.render(Section(f"Training {name}", blocks))


def _points(entries: list[Entry], key: str, start: int = 0) -> list[Point]:
    return [(entry["step"], entry[key]) for entry in entries if entry["step"] >= start]


def _outcome(log: Sequence[Entry], validated: list[Entry]) -> str:
    last = log[-1]
    states = {"end": "Finished after", "diverged": "Stopped, because the loss turned NaN, after"}
    seconds = max(entry.get("seconds", 0) for entry in log)
    text = f"{states.get(last['event'], 'Unfinished after')} {last['step']:,} steps"
    text += f" in {duration(seconds)}."
    if raised := [f"{entry['step']:,}" for entry in log if entry["event"] == "extend"]:
        text += f" The budget was raised at step {' and '.join(raised)}."
    for best in [entry for entry in validated if entry["best"]][-1:]:
        text += (
            f" The best validation loss was {best['loss']:.3f}, with a BLEU of {best['bleu']:.1f},"
            f" at {_moment(best)}."
        )
    return text


def _losses(trained: list[Entry], validated: list[Entry]) -> Curves:
    title, start = "The cross-entropy of each target token, in nats", 0
    if len(validated) > 1:
        start = min(round(OPENING * validated[-1]["step"]), validated[-2]["step"])
        title += f", from step {start:,} on"
    series = {"training": trained, "validation": validated}
    late = {name: _points(entries, "loss", start) for name, entries in series.items()}
    if sampled := [entry for entry in validated if "training_loss" in entry]:
        late["training sample"] = _points(sampled, "training_loss", start)
    return Curves(title, "step", late)


def _moment(entry: Entry) -> str:
    return f"the mean of {entry['averaged']}" if entry["averaged"] else f"step {entry['step']:,}"


def _samples(validated: list[Entry]) -> Iterator[Table]:
    best = [entry for entry in validated if entry["best"]][-1:]
    chosen = _thinned(validated, MOST_ROWS) + best
    shown = {_moment(e) + " (best)" * (e in best): e for e in validated if e in chosen}
    for index, sample in enumerate(validated[0]["samples"] if validated else []):
        rows = [(moment, entry["samples"][index]["translation"]) for moment, entry in shown.items()]
        rows.append(("reference", sample["reference"]))
        yield Table(f"Sentence {index + 1}", [], [("source", sample["source"]), *rows])


def _thinned(entries: list[Entry], most: int) -> list[Entry]:
    """Evenly spaced entries, always with the last."""
    return entries[:: -max(1, math.ceil(len(entries) / most))][::-1]
