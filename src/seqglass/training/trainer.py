"""One training step: forward and backward passes over a batch, then the optimiser's update."""

import math
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seqglass.config import ModelConfig
from seqglass.engines.torch.cpu import Map, keep_freed_memory, open_lanes
from seqglass.model import Model
from seqglass.training import hardware
from seqglass.training.alignment import Aligner
from seqglass.training.attention import replacing_attention
from seqglass.training.batches import Group
from seqglass.training.distributed import SINGLE_PROCESS, World
from seqglass.training.dropout import MaskPool
from seqglass.training.guidance import FIRST_WEIGHT, Guide
from seqglass.training.loss import Inputs, Sample, SampledSoftmax, fused_gradients, plain_gradients
from seqglass.training.native.kernels import Kernels
from seqglass.training.native.swap import using_kernels
from seqglass.training.optimizer import Optimizer
from seqglass.training.recipe import Recipe

FIRST_LOSS_SCALE = 2.0**15  # float16 would round small gradients to zero without one.
LOSS_SCALE_GROWTH = 2 ** (1 / 1000)


class Trainer:
    """Trains any model that maps a source and a shifted target to logits. Use it in a `with`.

    A step's randomness follows from the seed and the step's number, so that the weights and
    `state` are all that a run needs to go on exactly.
    """

    def __init__(
        self,
        model: nn.Module,
        config: ModelConfig,  # for its special ids and the size of its vocabulary
        recipe: Recipe,
        seed: int = 0,
        always_scored: Collection[int] = (),  # by a sampled softmax; none for the whole one
        world: World = SINGLE_PROCESS,
        aligner: Aligner | None = None,  # for the recipe's guided steps
    ) -> None:
        self.model, self.config, self.recipe = model, config, recipe
        self.seed, self.world, self._aligner = seed, world, aligner
        self.device = next(model.parameters()).device
        self.precision = getattr(torch, hardware.choose_precision(recipe.precision, self.device))
        self._kernels = Kernels() if self.precision == torch.int16 else None
        self.optimizer = Optimizer(model, recipe, self.precision, self._kernels)
        self._loss_scale = torch.tensor(
            FIRST_LOSS_SCALE if self.precision == torch.float16 else 1.0
        )
        self._lanes = hardware.count_lanes(
            self.device, recipe.batch_tokens // world.size, self.precision
        )
        if dict(model.named_buffers()):  # Lanes would race to update batch norm's statistics.
            self._lanes = 1
        self.parallel_map: Map = map
        self._masks = MaskPool(seed) if self.device.type == "cpu" else None
        self._softmax = None
        if always_scored:
            self._softmax = SampledSoftmax(always_scored, config.vocab_size, self.device)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        keep_freed_memory()
        hardware.keep_few_kernels()
        self.parallel_map = self._stack.enter_context(open_lanes(self._lanes))
        if self._kernels is not None:
            self._stack.enter_context(using_kernels(self.model, self._kernels))
        if self._masks is not None:
            self._stack.enter_context(self._masks.replacing_dropout(self.model))
            self._stack.enter_context(replacing_attention(self.model))
            self._stack.enter_context(_sparse_lookups(self.model))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        self.model.eval()

    @property
    def weights(self) -> dict[str, Tensor]:
        """The weights and statistics that training changes: the tensors themselves, not copies."""
        moved = self.optimizer.parameters | dict(self.model.named_buffers())
        return {name: weight.detach() for name, weight in moved.items()}

    @property
    def state(self) -> dict[str, Tensor]:
        """Every tensor that a step changes. Copy into them to restore a run."""
        weights = {f"weight.{name}": weight for name, weight in self.weights.items()}
        return weights | self.optimizer.state | {"loss_scale": self._loss_scale}

    def step(self, batch: list[Group], number: int, rate: float) -> float:
        """Learn from the batch and return its cross-entropy for each target token.

        If the loss or the gradient is not finite, change no weight and return NaN.
        """
        self.model.train()
        tokens = sum(group.target_tokens for group in batch)
        workers = self._lanes * self.world.size
        parts = workers // math.gcd(workers, len(batch))
        passes = [p for group in batch for p in group.split(parts, self.recipe.pass_tokens)]
        mine = list(enumerate(passes))[self.world.rank :: self.world.size]
        loss_scale = self._loss_scale.item()
        sample = self._softmax.draw(batch, number) if self._softmax else None

        def run_lane(lane: int) -> list[Tensor]:
            total: list[Tensor] = []
            for index, group in mine[lane :: self._lanes]:
                total = _add(total, self._pass(group, (number, index), loss_scale / tokens, sample))
            return total

        total: list[Tensor] = []
        for lane_total in self.parallel_map(run_lane, range(self._lanes)):
            total = _add(total, lane_total)
        if not total:  # More processes than pairs in this batch.
            total = [torch.zeros((), device=self.device), *map(torch.zeros_like, self._parameters)]
        loss, *gradients = self.world.all_reduce(total)
        return self._update(loss.item() / tokens, gradients, loss_scale, rate)

    @property
    def _parameters(self) -> list[Tensor]:
        return list(self.optimizer.parameters.values())

    def _pass(
        self, group: Group, place: tuple[int, int], scale: float, sample: Sample | None
    ) -> list[Tensor]:
        """The group's summed loss, then its gradients."""
        seed = int(np.random.SeedSequence([self.seed, *place]).generate_state(1)[0])
        if self._masks is None:
            torch.cuda.manual_seed(seed)
        else:
            self._masks.seed(seed)
        inputs = self._inputs(group)
        if self.recipe.token_dropout:
            inputs = inputs.with_token_dropout(self.recipe.token_dropout, self.config, seed)
        arguments = self._parameters, inputs, self.recipe.label_smoothing, scale
        with self._autocast():
            if isinstance(self.model, Model):
                guide = self._guide(group, place[0])
                loss, gradients = fused_gradients(
                    self.model, *arguments, sample, self._kernels, guide
                )
            else:
                loss, gradients = plain_gradients(self.model, *arguments)
        return [loss, *(gradient.to_dense() for gradient in gradients)]

    def _guide(self, group: Group, number: int) -> Guide | None:
        if self._aligner is None or number >= self.recipe.guided_steps:
            return None
        weight = FIRST_WEIGHT * (1 - number / self.recipe.guided_steps)
        layers = 1 if self.config.recurrent else self.config.decoder_layers  # that attend
        return Guide(self._aligner.align(group).to(self.device), layers, weight)

    def _update(self, loss: float, gradients: list[Tensor], scale: float, rate: float) -> float:
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True).item() / scale
        if self.precision == torch.float16 and math.isfinite(loss):
            self._loss_scale *= LOSS_SCALE_GROWTH if math.isfinite(norm) else 0.5
            if not math.isfinite(norm) and scale > 1:
                return loss  # The scale was too large: skip this batch.
        if not math.isfinite(loss + norm):
            return math.nan
        if norm > self.recipe.clip > 0:
            scale *= norm / self.recipe.clip
        if scale != 1:
            torch._foreach_mul_(gradients, 1 / scale)
        named = dict(zip(self.optimizer.parameters, gradients, strict=True))
        self.optimizer.update(named, rate, self.parallel_map)
        return loss

    def loss(self, groups: list[Group]) -> float:
        """The cross-entropy for each target token, without dropout or smoothing."""
        self.model.eval()

        def summed(group: Group) -> float:
            inputs = self._inputs(group)
            with torch.no_grad(), self._autocast():
                logits = self.model(inputs.source, inputs.shifted)[inputs.real]
            return F.cross_entropy(logits.float(), inputs.labels, reduction="sum").item()

        total: float = sum(self.parallel_map(summed, groups))
        return total / sum(group.target_tokens for group in groups)

    def _inputs(self, group: Group) -> Inputs:
        return Inputs.of(group, self.config.pad_id, self.config.start_id, self.device)

    def _autocast(self) -> torch.autocast:
        if self.precision in (torch.float32, torch.int16):
            return torch.autocast(self.device.type, enabled=False)
        return torch.autocast(self.device.type, self.precision)


@contextmanager
def _sparse_lookups(model: nn.Module) -> Iterator[None]:
    """A dense gradient would be a whole table of zeros, to be filled and added for each lookup."""
    tables = [m for m in model.modules() if isinstance(m, nn.Embedding) and not m.sparse]
    for table in tables:
        table.sparse = True
    try:
        yield
    finally:
        for table in tables:
            table.sparse = False


def _add(total: list[Tensor], more: list[Tensor]) -> list[Tensor]:
    if total and more:
        torch._foreach_add_(total, more)
    return total or more
