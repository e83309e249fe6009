"""The label-smoothed cross-entropy (section 5.4) and its gradient."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seqglass.config import ModelConfig
from seqglass.model import Model
from seqglass.model.taps import NO_TAPS
from seqglass.training.batches import PADDING, Group
from seqglass.training.guidance import Guide
from seqglass.training.native.kernels import Kernels
from seqglass.training.recipe import Recipe

# Few enough to stay in the cache. The native kernels round the whole matrix anew for each chunk.
CHUNK_LOGITS = {"cpu": 1 << 20, "native": 1 << 22}
LARGE_CHUNK_LOGITS = 1 << 26
LEAST_CHUNK_ROWS = 256
SHARDS = 8


@dataclass(frozen=True)
class Inputs:
    """A group as the model takes it in teacher forcing."""

    source: Tensor  # [pairs, tokens]
    shifted: Tensor  # the start token, then the target but for its last token
    real: Tensor  # [pairs, tokens]: where the target is not padding
    labels: Tensor  # [real tokens]

    @classmethod
    def of(cls, group: Group, pad_id: int, start_id: int, device: torch.device) -> "Inputs":
        source, target = torch.from_numpy(group.source), torch.from_numpy(group.target)
        real = target != PADDING
        shifted = F.pad(target.where(real, pad_id)[:, :-1], (1, 0), value=start_id)
        parts = source.where(source != PADDING, pad_id), shifted, real, target[real]
        return cls(*(part.to(device) for part in parts))

    def with_token_dropout(self, share: float, config: ModelConfig, seed: int) -> "Inputs":
        """Token dropout: replace a share of the input tokens by the start token. Labels stay."""
        generator = torch.Generator().manual_seed(seed)

        def hide(ids: Tensor) -> Tensor:
            drawn = torch.rand(ids.shape, generator=generator).to(ids.device) < share
            hidden = drawn & (ids != config.pad_id) & (ids != config.end_id)
            return ids.masked_fill(hidden, config.start_id)

        return replace(self, source=hide(self.source), shifted=hide(self.shifted))


@dataclass(frozen=True)
class Sample:
    """The tokens that one step's softmax runs over."""

    ids: Tensor
    certain: int  # The first so many, in order, were not left to chance. Smoothing is over them.
    offsets: Tensor  # added to the logits


class SampledSoftmax:
    """Scores some tokens always, a batch's labels, and one shard of the others, in rotation.

    Those others need only be kept improbable. Adding log(SHARDS) to their logits keeps the
    softmax's denominator unbiased.
    """

    def __init__(self, always: Collection[int], vocab_size: int, device: torch.device) -> None:
        self._always = torch.zeros(vocab_size, dtype=torch.bool, device=device)
        self._always[list(always)] = True
        self._others = (~self._always).nonzero()[:, 0]

    def draw(self, batch: list[Group], turn: int) -> Sample:
        labels = np.concatenate([group.target[group.target != PADDING] for group in batch])
        certain = self._always.index_fill(0, torch.from_numpy(labels).to(self._always.device), True)
        first, shard = certain.nonzero()[:, 0], self._others[turn % SHARDS :: SHARDS]
        ids = torch.cat([first, shard[~certain[shard]]])
        return Sample(ids, len(first), ~certain[ids] * math.log(SHARDS))


def always_scored(recipe: Recipe, targets: Counter[int]) -> list[int]:
    """The tokens that the recipe's sampled softmax always scores. Empty if nothing is sampled."""
    if recipe.sample_rare:  # A token that is rarer than these is seldom in a batch.
        return [token for token, _ in targets.most_common(recipe.batch_tokens)]
    return list(targets) if recipe.sample_unused else []


def plain_gradients(
    model: nn.Module, parameters: list[Tensor], inputs: Inputs, smoothing: float, scale: float
) -> tuple[Tensor, list[Tensor]]:
    """The summed cross-entropy, and the gradients of `scale` times its smoothed form.

    For any model that maps a source and a shifted target to logits.
    """
    logits = model(inputs.source, inputs.shifted)[inputs.real].float()
    smoothed = F.cross_entropy(logits, inputs.labels, reduction="sum", label_smoothing=smoothing)
    gradients = torch.autograd.grad(smoothed * scale, parameters, materialize_grads=True)
    loss = F.cross_entropy(logits.detach(), inputs.labels, reduction="sum")
    # Autograd may hand two parameters one tensor, and the trainer sums in place.
    return loss, [gradient.clone() for gradient in gradients]


def fused_gradients(
    model: Model,
    parameters: list[Tensor],
    inputs: Inputs,
    smoothing: float,
    scale: float,
    sample: Sample | None = None,
    kernels: Kernels | None = None,
    guide: Guide | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """plain_gradients with the output layer and the loss fused, so never holding all the logits."""
    encoded: Any = model.encode(inputs.source)
    hidden = model.decode(inputs.shifted, encoded, guide.taps if guide else NO_TAPS)[inputs.real]
    if model.config.scale_output:
        hidden = hidden / math.sqrt(model.config.d_model)
    weight: Tensor = (model.output or model.embedding).weight
    bias: Tensor | None = model.output_bias
    labels, smoothed_over = inputs.labels, len(weight)
    if sample is not None:
        weight = F.embedding(sample.ids, weight, sparse=model.embedding.sparse)
        offsets = sample.offsets.to(weight.dtype)
        bias = offsets if bias is None else bias[sample.ids] + offsets
        smoothed_over = sample.certain
        labels = torch.searchsorted(sample.ids[:smoothed_over], labels)

    loss, grads = _output_layer(hidden, weight, bias, labels, smoothing, smoothed_over, kernels)
    grads += guide.gradients() if guide else []
    outputs, gradients = zip(*((value, grad.mul_(scale)) for value, grad in grads), strict=True)
    return loss, list(torch.autograd.grad(outputs, parameters, gradients, materialize_grads=True))


@torch.no_grad()
def _output_layer(
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    labels: Tensor,
    smoothing: float,
    smoothed_over: int,
    kernels: Kernels | None,
) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
    """The loss, and its gradient for each input that needs one, some rows at a time.

    The gradient at the logits is the predicted distribution minus the target one, so each chunk
    is finished with while it is still in the cache.
    """
    device = hidden.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
    x, matrix = hidden.to(dtype), weight.to(dtype)
    hidden_grad, weight_grad = torch.empty_like(hidden), torch.zeros_like(weight)
    bias_grad, loss = weight.new_zeros(len(weight)), weight.new_zeros(())
    most_logits = CHUNK_LOGITS.get(device if kernels is None else "native", LARGE_CHUNK_LOGITS)
    chunks = math.ceil(len(x) / max(LEAST_CHUNK_ROWS, most_logits // len(weight)))
    parts = (whole.tensor_split(chunks) for whole in (x, labels, hidden_grad))
    for chunk, label, chunk_grad in zip(*parts, strict=True):
        if kernels is None:
            grad, chunk_loss = _cross_entropy(F.linear(chunk, matrix, bias), label, 1 - smoothing)
            loss += chunk_loss
        else:
            grad = kernels.multiply(chunk, matrix.T, bias)
            loss += kernels.cross_entropy(grad, label, 1 - smoothing)
        if bias is not None and bias.requires_grad:
            bias_grad += grad.sum(dim=0, dtype=weight.dtype)
        grad = grad.to(dtype)
        _add_product(chunk_grad.zero_(), grad, matrix, kernels)
        if weight.requires_grad:
            _add_product(weight_grad, grad.T, chunk, kernels)
    # Smoothing wants the same of every token in every row, so its part is added once.
    each = smoothing / smoothed_over
    hidden_grad -= each * weight[:smoothed_over].sum(dim=0)
    weight_grad[:smoothed_over] -= each * hidden.sum(dim=0)
    bias_grad[:smoothed_over] -= each * len(x)
    grads = (hidden, hidden_grad), (weight, weight_grad), (bias, bias_grad)
    return loss, [(v, grad) for v, grad in grads if v is not None and v.requires_grad]


def _cross_entropy(logits: Tensor, labels: Tensor, confidence: float) -> tuple[Tensor, Tensor]:
    """The softmax, less `confidence` at each label, and the summed loss."""
    wide = torch.promote_types(logits.dtype, torch.float32)
    # float16 would underflow.
    grad = logits.softmax(dim=-1, dtype=wide if logits.dtype == torch.float16 else logits.dtype)
    right = grad.gather(1, labels[:, None]).to(wide)
    grad.scatter_(1, labels[:, None], (right - confidence).to(grad.dtype))
    return grad, -right.clamp(min=1e-37).log().sum()


def _add_product(total: Tensor, left: Tensor, right: Tensor, kernels: Kernels | None) -> None:
    if kernels is not None:
        kernels.multiply(left, right, total, out=total)
    elif left.dtype == total.dtype:
        total.addmm_(left, right)
    else:
        total += left @ right
