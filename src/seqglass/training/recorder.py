"""Checkpointing, logging and progress for the training loop. Only the main process has one."""

import math
import time
from dataclasses import asdict, dataclass, replace
from typing import cast

from seqglass.checkpoints import Checkpoint, save_checkpoint
from seqglass.files import write_whole
from seqglass.model import Model
from seqglass.training.advice import advise
from seqglass.training.display import Display, duration
from seqglass.training.folder import RunFolder
from seqglass.training.log import Log
from seqglass.training.loop import Loop, Stepped, Validated
from seqglass.training.lora import merged_weights
from seqglass.training.preparation import RunPlan
from seqglass.training.report import report_page
from seqglass.training.validation import Validation

STEPS_PER_ENTRY, SECONDS_PER_ENTRY = 10, 10  # whichever comes first
SAVING_SHARE = 0.02  # of the time, at most, unless checkpoint_seconds is 0


@dataclass
class Recorder:
    loop: Loop
    checkpoint: Checkpoint
    validation: Validation
    folder: RunFolder
    log: Log
    display: Display

    def __post_init__(self) -> None:
        self._unlogged: list[Stepped] = []
        self._next_save = time.monotonic() + self.loop.trainer.recipe.checkpoint_seconds

    def handle(self, event: Stepped | Validated, stopping: bool) -> None:
        """Log the event, and save the best model or the resume state where that is due."""
        progress = self.loop.progress
        with self.folder.writing():
            if isinstance(event, Validated):
                self._validated(event)
                return
            self._unlogged.append(event)
            slow = sum(step.seconds for step in self._unlogged) >= SECONDS_PER_ENTRY
            if slow or progress.step % STEPS_PER_ENTRY == 0 or progress.spent >= 1:
                self._log_steps()
            due = progress.validated_step == progress.step or time.monotonic() >= self._next_save
            # The last step's state would be deleted at once, and a large one overruns the budget.
            if stopping or (due and progress.spent < 1):
                self._save_state()

    def extend(self, plan: RunPlan) -> None:
        """Store a larger budget. The record comes last: until then the folder holds the old run."""
        progress, budget = self.loop.progress, self.loop.budget
        self.log.write("extend", step=progress.step, budget=asdict(budget))
        self.display.say(f"The budget is now {budget}, in all.")
        self.folder.write_vocabulary(plan.vocabulary)
        if progress.step:
            self._save_state()
        self.folder.write_record(plan.record)

    def _log_steps(self) -> None:
        progress, steps = self.loop.progress, self._unlogged
        tokens, self._unlogged = sum(step.tokens for step in steps), []
        entry = self.log.write(
            "train",
            step=progress.step,
            seconds=round(progress.seconds, 2),
            epoch=self._epoch(),
            tokens=progress.tokens,
            loss=round(sum(step.loss * step.tokens for step in steps) / tokens, 5),
            learning_rate=steps[-1].rate,
            tokens_per_second=round(tokens / max(sum(step.seconds for step in steps), 1e-9)),
        )
        if not self.loop.budget:
            self.display.trained(entry, None, None)
            return
        training = progress.seconds - progress.preparing_seconds
        self.display.trained(entry, progress.spent, training * (1 / progress.spent - 1))

    def _epoch(self) -> float:
        return round(self.loop.progress.pairs / self.loop.store.pairs, 3)

    def _validated(self, event: Validated) -> None:
        trainer, progress = self.loop.trainer, self.loop.progress
        if event.best:
            self._save_model()
        bleu, samples = self.validation.translate(cast(Model, trainer.model), trainer.parallel_map)
        entry = self.log.write(
            "validation",
            step=progress.step,
            seconds=round(progress.seconds, 2),
            epoch=self._epoch(),
            loss=round(event.loss, 5),
            training_loss=round(trainer.loss(self.validation.training_groups), 5),
            bleu=round(bleu, 2),
            best=event.best,
            averaged=event.averaged,
            samples=samples,
        )
        self.display.validated(entry)
        self.write_report()

    def _save_model(self) -> None:
        weights = merged_weights(self.loop.trainer.model)
        save_checkpoint(replace(self.checkpoint, weights=weights), self.folder.path)

    def _save_state(self) -> None:
        trainer, started = self.loop.trainer, time.monotonic()
        self.folder.save_state(trainer.state, self.loop.progress, self.log.sync())
        if seconds := trainer.recipe.checkpoint_seconds:
            seconds = max(seconds, (time.monotonic() - started) / SAVING_SHARE)
        self._next_save = time.monotonic() + seconds

    def write_report(self) -> None:
        with self.folder.reading(self.folder.log):
            page = report_page(self.folder.path.resolve().name, self.log.entries())
        write_whole(self.folder.report, page)

    def finish(self) -> None:
        progress = self.loop.progress
        self.log.write("end", step=progress.step, seconds=round(progress.seconds, 2))
        self.write_report()
        log = self.log.entries()
        best = [entry for entry in log if entry.get("best")][-1]
        is_old = best["step"] <= progress.extended_step and not best["averaged"]
        kept = progress.extended_step > 0 and is_old
        self.display.say(
            f"Done after {progress.step:,} steps in {duration(progress.seconds)}. The best weights"
            f"{', still those from before the budget was raised,' if kept else ''} "
            f"are in {self.folder.path}; {self.folder.report} shows the run.",
            *advise(log),
        )
        if unit := self.loop.budget.unit:
            self.display.say(f"The same command with a larger --{unit} goes on from here.")

    def recover(self) -> str:
        """After a NaN, save the last checkpoint if it is the best, and say what is kept."""
        trainer, best = self.loop.trainer, self.loop.progress.best_loss
        if self.folder.can_resume:
            self.folder.load_state(trainer.state)
            if trainer.loss(self.validation.groups) < (math.inf if best is None else best):
                self._save_model()
        self.log.write("diverged", step=self.loop.progress.step + 1)
        self.write_report()
        if not self.folder.has_model:
            return "No good weights had been saved yet. Try again with a lower --set learning_rate"
        return (
            f"{self.folder.path} keeps the last good weights. "
            "Train into another --out with a lower --set learning_rate"
        )
