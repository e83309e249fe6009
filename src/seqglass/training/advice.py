"""Whether more time or more data would help, from what a run measured.

Each validation also takes the loss of a fixed sample of training pairs, likewise without dropout.
The two losses need not be equal, since the validation pairs may be of another kind. What tells is
how much of the gain on training pairs, over the run's second half, carried over to unseen ones.
"""

from collections.abc import Sequence

from seqglass.training.log import Entry

LEVEL = 0.01  # A loss that moves by a smaller share of itself has levelled off.
MOSTLY, HARDLY = 0.7, 0.3  # shares of the gain on training pairs that carry over
FRESH_EPOCHS = 1.5  # Up to here, the model cannot have learned its pairs by heart.


def advise(log: Sequence[Entry]) -> tuple[str, str]:
    """A verdict, and the measurements behind it."""
    measured = [entry for entry in log if "training_loss" in entry and not entry["averaged"]]
    half = _halfway(measured)
    if half is None:
        return (
            "This run cannot tell whether more time or more data would help.",
            "That takes a validation near its middle, and it had none.",
        )
    last = measured[-1]
    evidence = (
        f"From step {half['step']:,} to step {last['step']:,}, which is {last['epoch']:.3g} "
        f"epochs in, the loss went from {half['training_loss']:.2f} to {last['training_loss']:.2f} "
        f"on training pairs and from {half['loss']:.2f} to {last['loss']:.2f} on validation pairs, "
        "both without dropout."
    )
    return _verdict(half, last), evidence


def _halfway(measured: list[Entry]) -> Entry | None:
    """The validation nearest the middle: a late one shows no gain, an early one no overfitting."""
    if not measured or not (steps := measured[-1]["step"]):
        return None
    earliest = 0 if measured[-1]["epoch"] <= FRESH_EPOCHS else steps / 4
    usable = (entry for entry in measured if earliest <= entry["step"] <= steps * 3 / 4)
    return min(usable, key=lambda entry: abs(entry["step"] - steps / 2), default=None)


def _verdict(half: Entry, last: Entry) -> str:
    learned, gained = (half[key] - last[key] for key in ("training_loss", "loss"))
    learning, gaining = learned > LEVEL * half["training_loss"], gained > LEVEL * half["loss"]
    if gaining and (gained >= MOSTLY * learned or last["epoch"] <= FRESH_EPOCHS):
        return "More time would help."
    if gaining and gained >= HARDLY * learned:
        return "More time would help somewhat, and so would more data."
    if learning and last["epoch"] > FRESH_EPOCHS:
        return (
            "More data would help, and more time little: "
            "the model is learning its training pairs by heart."
        )
    if learning:
        return (
            "More data like the validation pairs would help, and more time little: "
            "what the model learns from its training pairs does not carry over to them."
        )
    return (
        "This run cannot tell whether more time or more data would help: the model has stopped "
        "learning even its training pairs. It may know them all, be too small, or have too high "
        "a learning rate."
    )
