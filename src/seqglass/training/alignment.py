"""Word alignment without a network: IBM Model 2, in the form of fast_align (Dyer et al., 2013).

A Transformer spends its first minutes finding out which token translates which. Counting finds
most of that in seconds.
"""

import torch
from torch import Tensor

from seqglass.training.batches import PADDING, Group

CELLS = 1 << 22  # Pairs of tokens are hashed, so the table is this size for any vocabulary.
TENSION = 7.0  # how fast a link's probability falls away from the diagonal
UNALIGNED = 0.1  # the odds that a target token translates nothing
# Counts to start from: for any link, for a token to itself, and for a source token in all.
ANY_LINK, SAME_TOKEN, ANY_SOURCE = 0.01, 1.0, 2.0


class Aligner:
    """Learns how often each token translates each other one, by online EM."""

    def __init__(self, vocab_size: int) -> None:
        self._links = torch.zeros(CELLS)
        self._sources = torch.full([vocab_size], ANY_SOURCE)
        self._targets = torch.ones(vocab_size)

    def align(self, group: Group) -> Tensor:
        """The probability that each source token gave each target token: [pairs, target, source].

        What a row lacks of 1 is the probability that none did. Padding gets zeros.
        """
        source, target = torch.from_numpy(group.source), torch.from_numpy(group.target)
        distance = (_places(target)[:, :, None] - _places(source)[:, None]).abs_()
        prior = distance.mul_(-TENSION).exp_().mul_((source != PADDING)[:, None])
        counts = self._links.index_select(0, _cells(group)).view_as(prior)
        counts += (source[:, None] == target[:, :, None]) * SAME_TOKEN + ANY_LINK
        odds = counts.mul_(prior).div_(self._sources[source][:, None])
        unaligned = UNALIGNED * self._targets[target] / self._targets.sum() * prior.sum(dim=-1)
        total = (odds.sum(dim=-1) + unaligned).clamp_(min=1e-30)
        return odds.mul_(((target != PADDING) / total)[..., None])

    def learn(self, group: Group, weight: float) -> Tensor:
        """Align the group, and count its links `weight` times. Returns what `align` does."""
        links = self.align(group)
        source, target = (torch.from_numpy(ids).flatten() for ids in (group.source, group.target))
        self._links.index_add_(0, _cells(group), links.flatten(), alpha=weight)
        self._sources.index_add_(0, source.clamp(min=0), links.sum(dim=1).flatten(), alpha=weight)
        self._targets.index_add_(0, target.clamp(min=0), (target != PADDING) * float(weight))
        return links


def _places(ids: Tensor) -> Tensor:
    """How far through its sentence each token is, from 0 to 1."""
    return (torch.arange(ids.shape[1]) + 0.5) / (ids != PADDING).sum(dim=1, keepdim=True)


def _cells(group: Group) -> Tensor:
    """The table's cell for each target and source token of each pair, flattened."""
    source = (torch.from_numpy(group.source) * 2654435761 >> 7) % CELLS
    target = torch.from_numpy(group.target) * 40503 % CELLS
    return (source.int()[:, None] + target.int()[:, :, None]).bitwise_and_(CELLS - 1).flatten()
