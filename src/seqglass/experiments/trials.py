"""One model trained with one seed, and the ways to look into it."""

import copy
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from seqglass.config import ModelConfig, SearchOptions
from seqglass.engines.protocol import Hypothesis, Request
from seqglass.engines.torch.search import padded, search
from seqglass.experiments.edits import Edited, Zero
from seqglass.experiments.tasks import Ids, Pair, Task
from seqglass.model import Model, Taps
from seqglass.model.taps import Hook
from seqglass.training import batches
from seqglass.training.batches import PADDING, Group
from seqglass.training.initialization import new_model
from seqglass.training.loop import DivergedError, Loop
from seqglass.training.loss import Inputs
from seqglass.training.recipe import Budget, Recipe
from seqglass.training.trainer import Trainer

CPU = torch.device("cpu")
GREEDY = SearchOptions(beam=1, length_penalty=0)
SNAPSHOT_SHARES = (0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.65, 0.8, 1)

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Plan:
    """All that decides how a trial comes out."""

    task: Task
    config: ModelConfig
    recipe: Recipe
    steps: int
    seed: int = 0
    edit: Zero | None = None  # in force in training and ever after
    keep_snapshots: bool = False


@dataclass
class Trial:
    """A plan's model, with the record of its training."""

    plan: Plan
    model: Model
    losses: list[float] = field(default_factory=list)  # of each training step
    snapshots: dict[int, Weights] = field(default_factory=dict)  # by the steps done

    @classmethod
    def untrained(cls, plan: Plan) -> "Trial":
        return cls(plan, new_model(plan.config, plan.recipe, plan.seed).eval())

    @property
    def task(self) -> Task:
        return self.plan.task

    def train(self, on_step: Callable[[], object]) -> None:
        """Stops where the loss is no longer a number, which is a result like any other."""
        plan = self.plan
        moments = {round(share * plan.steps) for share in SNAPSHOT_SHARES if plan.keep_snapshots}

        def snapshot() -> None:
            if len(self.losses) in moments:
                self.snapshots[len(self.losses)] = copy.deepcopy(self.model.state_dict())

        trained = Edited(self.model, plan.edit) if plan.edit else self.model
        snapshot()
        with _OnePassTrainer(trained, plan.config, plan.recipe, plan.seed) as trainer:
            try:
                for event in Loop(trainer, plan.task.training, [], Budget(steps=plan.steps)).run():
                    self.losses.append(event.loss)
                    snapshot()
                    on_step()
            except DivergedError:
                self.losses.append(math.nan)

    def at(self, step: int) -> "Trial":
        """The model as it was at one of its snapshots."""
        earlier = replace(self, model=copy.deepcopy(self.model), losses=self.losses[:step])
        earlier.model.load_state_dict(self.snapshots[step])
        return earlier

    @cached_property
    def loss(self) -> float:
        """On the held-out pairs. NaN if training diverged."""
        return self.loss_with(None) if all(map(math.isfinite, self.losses)) else math.nan

    @property
    def diverged(self) -> bool:
        return not math.isfinite(self.loss)

    @cached_property
    def outputs(self) -> list[Ids]:
        return self.translate([pair.source for pair in self.task.held_out])

    @cached_property
    def score(self) -> float:
        """Of greedy translations of the held-out pairs. NaN if training diverged."""
        return math.nan if self.diverged else self.task.score(self.outputs, self.task.held_out)

    def score_with(self, hook: Hook) -> float:
        outputs = self.translate([pair.source for pair in self.task.held_out], hook)
        return self.task.score(outputs, self.task.held_out)

    @torch.no_grad()
    def loss_with(self, hook: Hook | None) -> float:
        config, total, tokens = self.plan.config, 0.0, 0
        for group in self.task.held_out_groups:
            inputs = Inputs.of(group, config.pad_id, config.start_id, CPU)
            logits = self.model(inputs.source, inputs.shifted, self._taps(hook))[inputs.real]
            total += F.cross_entropy(logits, inputs.labels, reduction="sum").item()
            tokens += len(inputs.labels)
        return total / tokens

    def translate(self, sources: Sequence[Ids], hook: Hook | None = None) -> list[Ids]:
        return [tuple(best.tokens) for best in self.search(sources, GREEDY, hook)]

    def search(
        self, sources: Sequence[Ids], options: SearchOptions, hook: Hook | None = None
    ) -> list[Hypothesis]:
        requests = [Request(source, options) for source in sources]
        return [found[0] for found in search(self.model, requests, self._taps(hook))]

    @torch.no_grad()
    def trace(self, pairs: Sequence[Pair], names: str, hook: Hook | None = None) -> Weights:
        """The values whose tap names match, for the pairs as one batch with their true targets."""
        seen = {}

        def record(name: str, value: Tensor) -> Tensor:
            value = hook(name, value) if hook else value
            if re.fullmatch(names, name):
                seen[name] = value
            return value

        self.model(*self.batch(pairs), self._taps(record))
        return seen

    def attention(self, name: str) -> list[list[float]]:
        """The weights at this tap for the task's example, as the mean of the heads."""
        return self.trace([self.task.example], name)[name][0].mean(dim=0).tolist()

    def batch(self, pairs: Sequence[Pair]) -> tuple[Tensor, Tensor]:
        """The encoder's and the decoder's inputs."""
        pad, start = self.plan.config.pad_id, self.plan.config.start_id
        shifted = [(start, *pair.target[:-1]) for pair in pairs]
        return padded([pair.source for pair in pairs], pad, CPU), padded(shifted, pad, CPU)

    def _taps(self, hook: Hook | None) -> Taps:
        if (edit := self.plan.edit) is None or hook is None:
            return Taps(edit or hook)
        return Taps(lambda name, value: hook(name, edit(name, value)))


class _OnePassTrainer(Trainer):
    """Pads a batch's groups into one. The gradient is the same, in half the time at this size."""

    def step(self, batch: list[Group], number: int, rate: float) -> float:
        def joined(parts: list[batches.Ids]) -> batches.Ids:
            return padded([row for part in parts for row in part.tolist()], PADDING, CPU).numpy()

        whole = Group(joined([one.source for one in batch]), joined([one.target for one in batch]))
        return super().step([whole], number, rate)
