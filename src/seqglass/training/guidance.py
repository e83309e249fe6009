"""Guided alignment (Garg et al., 2019): a second loss that tells some heads where to look."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from seqglass.model.taps import NO_TAPS, Taps

FIRST_WEIGHT = 0.2  # of each head's loss, beside the translation's; it falls over the guided steps


class Guide:
    """One pass's cross-entropy between cross-attention weights and an aligner's links.

    The last layer's first two heads learn to find the source of the token to be written. So does
    the first layer's second head, while its first finds the source of the token just read: that is
    how the later layers know where in the source the translation has got to. An only layer
    counts as the last.
    """

    def __init__(self, links: Tensor, layers: int, weight: float) -> None:
        previous = F.pad(links, (0, 0, 1, -1)) * links.any(dim=-1, keepdim=True)
        self._weight = weight
        self._wanted = {
            "decoder.0.cross_attention.masked_scores": [previous, links],
            f"decoder.{layers - 1}.cross_attention.masked_scores": [links, links],
        }
        self._scores: dict[str, Tensor] = {}

    @property
    def taps(self) -> Taps:
        """For the forward pass. The other sublayers get no taps, and so keep their fast kernels."""
        return _Towards(self._note, names=tuple(self._wanted))

    def _note(self, name: str, value: Tensor) -> Tensor:
        if name in self._wanted:
            self._scores[name] = value
        return value

    @torch.no_grad()
    def gradients(self) -> list[tuple[Tensor, Tensor]]:
        """After the forward pass: the scores, each with the loss's gradient."""
        found = []
        for name, scores in self._scores.items():
            grad = torch.zeros_like(scores)
            for head, links in zip(range(scores.shape[1]), self._wanted[name], strict=False):
                weights = scores[:, head].softmax(dim=-1)
                grad[:, head] = self._weight * (weights * links.sum(dim=-1, keepdim=True) - links)
            found.append((scores, grad))
        return [(scores, grad) for scores, grad in found if scores.requires_grad]


@dataclass(frozen=True)
class _Towards(Taps):
    """Taps that reach only the parts that hold one of the names."""

    names: tuple[str, ...] = ()

    def inside(self, part: str | int) -> Taps:
        prefix = f"{self.prefix}{part}."
        wanted = any(name.startswith(prefix) for name in self.names)
        return _Towards(self.hook, prefix, self.names) if wanted else NO_TAPS
