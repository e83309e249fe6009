"""The training loop: schedule, validation and when to stop. It touches no file and prints nothing.

with Trainer(model, config, recipe) as trainer:
    for event in Loop(trainer, store, validation, Budget(steps=300)).run():
        ...
"""

import math
import time
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass, field
from functools import partial

from torch import Tensor

from seqglass.errors import SeqglassError
from seqglass.training.batches import Group, PairStore, Position, shuffled_batches
from seqglass.training.recipe import Budget
from seqglass.training.trainer import Trainer

VALIDATIONS = 8  # spread over a budget
FEWEST_STEPS_BETWEEN, MOST_STEPS_BETWEEN = 25, 2000
VALIDATION_SHARE = 0.05  # of a budget in minutes, at most
LEAST_GAIN = 0.005  # A smaller fall in the validation loss is no progress.
COOLDOWN = 0.3  # A run with no budget ends with this many more steps, as the rate falls to zero.
REWARM_STEPS, REWARM_SHARE = 100, 0.1  # An extension warms up for the shorter of these.
CLOSING_SECONDS = 3.0  # kept back from a budget in minutes for the report and the exit


class DivergedError(SeqglassError):
    """The loss is no longer a number."""


@dataclass
class Progress:
    """How far a run has come. With the trainer's state, this is all that resuming needs."""

    step: int = 0
    pairs: int = 0
    tokens: int = 0
    position: Position = field(default_factory=Position)
    spent: float = 0.0  # the share of the budget; 1 once the last step is done
    seconds: float = 0.0  # since the command began, over all its attempts
    preparing_seconds: float = 0.0
    validating_seconds: float = 0.0
    longest_validation: float = 0.0
    validated_step: int = 0
    validated_share: float = 0.0
    best_loss: float | None = None
    stalls: int = 0
    cooldown_from: int | None = None
    snapshots: list[int] = field(default_factory=list)
    extended_step: int = 0  # where the budget was last raised
    extended_share: float = 0.0  # and how much of the new one was spent by then

    def count(self, batch: list[Group], position: Position) -> None:
        self.pairs += sum(map(len, batch))
        self.tokens += sum(group.target_tokens for group in batch)
        self.position = position


@dataclass(frozen=True)
class Stepped:
    """The event after a step and any validation: the run can be saved or left here."""

    loss: float
    rate: float
    tokens: int
    seconds: float


@dataclass(frozen=True)
class Validated:
    """The event after a validation. The model holds the weights that gave this loss."""

    loss: float
    best: bool
    averaged: int = 0  # how many snapshots they are the mean of, if they are


@dataclass
class Loop:
    """Trains until the budget is spent, yielding an event after each step and validation."""

    trainer: Trainer
    store: PairStore
    validation: list[Group]  # may be empty, given a budget
    budget: Budget
    progress: Progress = field(default_factory=Progress)
    snapshots: MutableMapping[int, dict[str, Tensor]] = field(default_factory=dict)
    clock: Callable[[], float] | None = None  # seconds of the budget used; by default, in `run`
    validate_first: bool = False  # for a model that is already trained
    augment: Callable[[list[Group], int], list[Group]] | None = None  # given the step's number

    def run(self) -> Iterator[Stepped | Validated]:
        progress, recipe, world = self.progress, self.trainer.recipe, self.trainer.world
        if not self.budget and not self.validation:
            raise SeqglassError("Training needs a budget or validation pairs, or it never ends.")
        self._origin = time.monotonic() - progress.seconds
        if not progress.step:
            if self.validate_first:
                yield from self._validate()
            progress.preparing_seconds = world.on_main(self._check_time_is_left)
        elif progress.step == progress.extended_step and progress.validated_step < progress.step:
            yield from self._validate()  # An extension needs a loss to beat.

        seed = self.trainer.seed
        batches = shuffled_batches(self.store, recipe.batch_tokens, seed, progress.position)
        while progress.spent < 1:
            batch, position = next(batches)
            started, rate = self._now(), self._rate()
            if self.augment:
                batch = self.augment(batch, progress.step + 1)
            loss = self.trainer.step(batch, progress.step + 1, rate)
            if math.isnan(loss):
                raise DivergedError(f"The loss is not a number at step {progress.step + 1}.")
            tokens, seconds = sum(group.target_tokens for group in batch), self._now() - started
            progress.step += 1
            progress.count(batch, position)
            progress.spent, due = world.on_main(partial(self._check_budget, started))
            if due:
                yield from self._validate()
            progress.seconds = self._now()
            yield Stepped(loss, rate, tokens, seconds)

        if len(progress.snapshots) > 1:
            world.on_main(self._load_average)
            yield self._evaluate(averaged=len(progress.snapshots))

    def extend(self) -> None:
        """Before `run`: take up progress that was made under a smaller budget."""
        progress, world = self.progress, self.trainer.world
        self._origin = time.monotonic() - progress.seconds
        now = world.on_main(self._check_time_is_left)
        progress.preparing_seconds += now - progress.seconds
        progress.seconds = now
        progress.spent, _ = world.on_main(partial(self._check_budget, now))
        progress.extended_step = progress.step
        progress.extended_share = progress.validated_share = progress.spent

    def _now(self) -> float:
        return self.clock() if self.clock else time.monotonic() - self._origin

    def _check_time_is_left(self) -> float:
        now = self._now()
        if self.budget.minutes and now >= self._deadline():
            trained = " and the training so far" if self.progress.step else ""
            raise SeqglassError(
                f"Getting ready{trained} took {now:.0f} s and finishing needs "
                f"{self._closing_seconds():.0f} s, which leaves nothing of "
                f"{self.budget.minutes:g} minutes to train in. Allow more."
            )
        return now

    def _deadline(self) -> float:
        """When the last step must end, so that validating and saving still fit in the budget."""
        return 60 * (self.budget.minutes or math.inf) - self._closing_seconds()

    def _closing_seconds(self) -> float:
        validations = 2 if self.trainer.recipe.average > 1 else 1
        return CLOSING_SECONDS + 1.3 * validations * self.progress.longest_validation

    def _rate(self) -> float:
        recipe, progress = self.trainer.recipe, self.progress
        if progress.extended_step:
            return self._extension_rate()
        spent = progress.spent
        if progress.cooldown_from is not None:
            spent = recipe.decay_from + (1 - recipe.decay_from) * spent
        return recipe.rate(progress.step + 1, spent)

    def _extension_rate(self) -> float:
        """The schedule once more, over the part of the budget that was added."""
        recipe, progress = self.trainer.recipe, self.progress
        added = 1 - progress.extended_share
        spent = max(progress.spent - progress.extended_share, 0.0) / added
        # At the full rate, an extension shorter than the run would undo more than it can regain.
        peak = min(2 * added, 1.0) if recipe.schedule == "linear" else 1.0
        steps = progress.step + 1 - progress.extended_step
        rise = min(max(steps / REWARM_STEPS, spent / REWARM_SHARE), 1.0)
        return recipe.rate(progress.step + 1, spent) * peak * rise

    def _check_budget(self, step_started: float) -> tuple[float, bool]:
        """The share of the budget that is spent, and whether to validate now."""
        progress, budget, now = self.progress, self.budget, self._now()
        spent = 0.0
        if budget.steps:
            spent = progress.step / budget.steps
        elif budget.epochs:
            spent = progress.pairs / (budget.epochs * self.store.pairs)
        elif budget.minutes:
            span = self._deadline() - progress.preparing_seconds - (now - step_started)
            spent = (now - progress.preparing_seconds) / max(span, 1e-9)
        elif progress.cooldown_from is not None:
            spent = (progress.step - progress.cooldown_from) / (COOLDOWN * progress.cooldown_from)
        return min(spent, 1.0), bool(self.validation) and (spent >= 1 or self._is_due(spent, now))

    def _is_due(self, spent: float, now: float) -> bool:
        progress, recipe = self.progress, self.trainer.recipe
        since = progress.step - progress.validated_step
        if recipe.validate_every:
            # A budget in minutes must know early how long its closing validations will take.
            untimed = bool(self.budget.minutes) and not progress.longest_validation
            return progress.step % recipe.validate_every == 0 or (untimed and spent > 0.2)
        if not self.budget:
            epoch = self.store.target_tokens / recipe.batch_tokens
            return since >= min(max(epoch, 2 * FEWEST_STEPS_BETWEEN), MOST_STEPS_BETWEEN)
        if self.budget.minutes:
            if progress.validating_seconds > VALIDATION_SHARE * now or spent > 0.95:
                return False
        elif since < FEWEST_STEPS_BETWEEN:
            return False
        next_part = int(spent * VALIDATIONS) > int(progress.validated_share * VALIDATIONS)
        return next_part or since >= MOST_STEPS_BETWEEN

    def _validate(self) -> Iterator[Validated]:
        progress, recipe, started = self.progress, self.trainer.recipe, self._now()
        best_before = progress.best_loss
        result = self._evaluate()
        progress.validated_step, progress.validated_share = progress.step, progress.spent
        stalled = best_before is not None and result.loss > best_before - LEAST_GAIN
        progress.stalls = progress.stalls + 1 if stalled else 0
        if not self.budget and progress.stalls >= recipe.patience:
            if recipe.schedule == "paper":
                progress.spent = 1.0
            elif progress.cooldown_from is None:
                progress.cooldown_from = progress.step
        if recipe.average > 1 and progress.step:
            self.trainer.world.on_main(self._take_snapshot)
            progress.snapshots = [*progress.snapshots, progress.step][-recipe.average :]
        yield result
        took = self._now() - started  # including whatever the caller did with the result
        progress.validating_seconds += took
        progress.longest_validation = max(progress.longest_validation, took)

    def _evaluate(self, averaged: int = 0) -> Validated:
        progress = self.progress
        loss = self.trainer.world.on_main(lambda: self.trainer.loss(self.validation))
        if not math.isfinite(loss):
            raise DivergedError(f"The validation loss is not a number at step {progress.step}.")
        best = progress.best_loss is None or loss < progress.best_loss
        if best:
            progress.best_loss = loss
        progress.seconds = self._now()
        return Validated(loss, best, averaged)

    def _take_snapshot(self) -> None:
        # The oldest of those listed stays once more: a run resumed from before now needs it.
        for step in set(self.snapshots) - set(self.progress.snapshots):
            del self.snapshots[step]
        weights = self.trainer.weights.items()
        self.snapshots[self.progress.step] = {n: w.to("cpu", copy=True) for n, w in weights}

    def _load_average(self) -> None:
        """Checkpoint averaging (section 6.1): load the mean of the last snapshots."""
        weights = self.trainer.weights
        for count, step in enumerate(self.progress.snapshots, 1):
            for name, value in self.snapshots[step].items():
                weights[name].lerp_(value.to(self.trainer.device), 1 / count)
