"""Low-rank adapters (Hu et al., 2021): train W + B A with W frozen, and save the sum."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seqglass.checkpoints.checkpoint import Array
from seqglass.model import Model
from seqglass.model.weights import weights_of


class Adapted(nn.Module):
    def __init__(self, linear: nn.Linear, rank: int, generator: torch.Generator) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        down = torch.randn(rank, linear.in_features, generator=generator)
        self.down = nn.Parameter(down * linear.in_features**-0.5)
        self.up = nn.Parameter(torch.zeros(linear.out_features, rank))  # At first, no change.

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias) + self.change(x)

    def change(self, x: Tensor) -> Tensor:
        return F.linear(F.linear(x, self.down), self.up)


def add_adapters(model: Model, rank: int, seed: int) -> None:
    """Freeze the model, and adapt every projection in its layers."""
    model.requires_grad_(False)
    generator = torch.Generator().manual_seed(seed)
    for parent in [*model.encoder.modules(), *model.decoder.modules()]:
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear):
                setattr(parent, name, Adapted(child, rank, generator))


def merged_weights(model: nn.Module) -> dict[str, Array]:
    """The weights of a plain model that computes the same."""
    weights = weights_of(model)
    for name, module in model.named_modules():
        if isinstance(module, Adapted):
            weights[f"{name}.weight"] += weights.pop(f"{name}.up") @ weights.pop(f"{name}.down")
    return weights
