"""Adam, and Muon for the matrices inside the layers."""

import math
from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from seqglass.engines.torch.cpu import Map
from seqglass.training.native.kernels import Kernels
from seqglass.training.recipe import Recipe

MUON_MOMENTUM = 0.95
# Five rounds of a*s + b*s^3 + c*s^5 bring every singular value s near 1 (Jordan et al., 2024).
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ROUNDS = 5
STACK_WEIGHTS = 1 << 18  # Small matrices of one shape are multiplied together, up to this many.


class Optimizer:
    """Adam or Muon, with its state in a dictionary of tensors, so saved without a pickle."""

    def __init__(
        self,
        model: nn.Module,
        recipe: Recipe,
        precision: torch.dtype,
        kernels: Kernels | None = None,
    ) -> None:
        self.recipe, self._kernels = recipe, kernels
        self.precision = precision if precision == torch.bfloat16 else torch.float32
        self.parameters = {n: p for n, p in model.named_parameters() if p.requires_grad}
        by_muon = [
            name
            for prefix, module in model.named_modules()
            if recipe.optimizer == "muon" and isinstance(module, nn.Linear | nn.LSTM)
            for name, weight in module.named_parameters(prefix)
            # A linear layer at the top of a model writes logits, and is trained like embeddings.
            if "." in prefix and weight.ndim == 2 and name in self.parameters
        ]
        self._by_adam = [name for name in self.parameters if name not in by_muon]
        self._stacks = _stacks({name: self.parameters[name] for name in by_muon})
        self.state = {f"mean.{n}": torch.zeros_like(p) for n, p in self.parameters.items()}
        self.state |= {f"square.{n}": torch.zeros_like(self.parameters[n]) for n in self._by_adam}
        self.state["updates"] = torch.zeros((), dtype=torch.int64)

    def update(self, gradients: dict[str, Tensor], rate: float, parallel_map: Map = map) -> None:
        """One step, which uses up the gradients. `parallel_map` may run its parts side by side."""
        matrices = [name for name in self._by_adam if self.parameters[name].ndim > 1]
        vectors = [name for name in self._by_adam if self.parameters[name].ndim <= 1]

        parts = [
            partial(self._adam, matrices, gradients, rate, self.recipe.weight_decay),
            *(partial(self._muon, names, gradients, rate) for names in self._stacks),
            partial(self._adam, vectors, gradients, rate, 0.0),
        ]
        list(parallel_map(lambda part: part(), parts))
        self.state["updates"] += 1

    @torch.no_grad()
    def _adam(
        self, names: list[str], gradients: dict[str, Tensor], rate: float, decay: float
    ) -> None:
        if not names:
            return
        parameters: list[Tensor] = [self.parameters[name] for name in names]
        done = self.state["updates"].to(parameters[0].device, torch.float32)
        adam(
            parameters,
            [gradients[name].contiguous() for name in names],
            [self.state[f"mean.{name}"] for name in names],
            [self.state[f"square.{name}"] for name in names],
            [],
            [done.clone() for _ in names],
            fused=True,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=self.recipe.beta1,
            beta2=self.recipe.beta2,
            lr=rate,
            weight_decay=decay,
            eps=self.recipe.epsilon,
            maximize=False,
        )

    @torch.no_grad()
    def _muon(self, names: list[str], gradients: dict[str, Tensor], rate: float) -> None:
        shape = self.parameters[names[0]].shape
        nesterov = gradients[names[0]].new_empty(len(names), *shape, dtype=self.precision)
        for name, place in zip(names, nesterov, strict=True):
            mean = self.state[f"mean.{name}"].lerp_(gradients[name], 1 - MUON_MOMENTUM)
            place.copy_(gradients[name].lerp_(mean, MUON_MOMENTUM))
        # This size makes a step as large as Adam's, so that one rate serves both.
        size = 0.2 * math.sqrt(max(shape))
        for name, direction in zip(names, orthogonalize(nesterov, self._kernels), strict=True):
            weight = self.parameters[name]
            weight.mul_(1 - rate * self.recipe.weight_decay).sub_(direction, alpha=rate * size)


def _stacks(matrices: Mapping[str, Tensor]) -> list[list[str]]:
    """Group the names of matrices of one shape, for batched products."""
    by_shape: dict[torch.Size, list[str]] = {}
    for name, matrix in matrices.items():
        by_shape.setdefault(matrix.shape, []).append(name)
    stacks = []
    for shape, names in by_shape.items():
        count = max(1, STACK_WEIGHTS // shape.numel())
        stacks += [names[first : first + count] for first in range(0, len(names), count)]
    return stacks


def orthogonalize(matrices: Tensor, kernels: Kernels | None = None) -> Tensor:
    """Newton-Schulz iteration on [count, rows, columns]: bring every singular value near 1."""
    _, rows, columns = matrices.shape
    a, b, c = NEWTON_SCHULZ
    x: Tensor = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    if kernels is not None:
        for matrix in x:
            kernels.orthogonalize(matrix, [NEWTON_SCHULZ] * ROUNDS)
        return x
    tall = rows > columns
    if max(rows, columns) < 2 * min(rows, columns) or x.dtype == torch.bfloat16:
        for _ in range(ROUNDS):
            gram = x.mT @ x if tall else x @ x.mT
            factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
            x = x.baddbmm(x, factor, beta=a) if tall else x.baddbmm(factor, x, beta=a)
        return x

    # Each round multiplies x by a polynomial in x x^T. For a long matrix it is cheaper to gather
    # those small factors and to touch x once, though the rounding is too coarse in bfloat16.
    gram, product = x.mT @ x if tall else x @ x.mT, None
    for remaining in reversed(range(ROUNDS)):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        product = factor if product is None else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    assert product is not None
    return x @ product.mT if tall else product @ x
