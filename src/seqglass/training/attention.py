"""The attention that training on a CPU swaps in for the one in model/, since it is faster.

PyTorch's fused kernel is built for long sequences. On sentences in bfloat16 it takes ten times as
long as the two plain products.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from seqglass.model.attention import MultiHeadAttention, attend
from seqglass.model.taps import Taps


def plain_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    position_bias: Tensor | None,
    scale: float,
    tap: Taps,
) -> Tensor:
    """Equation 1, for batches in which every query may read some key."""
    if not torch.is_grad_enabled():
        return attend(query, key, value, mask, position_bias, scale, tap)
    # In bfloat16, each new length would have a kernel compiled for it.
    dtype = torch.promote_types(value.dtype, torch.float32)
    q, k, v = (x.to(dtype, memory_format=torch.contiguous_format) for x in (query, key, value))
    with torch.autocast("cpu", enabled=False):
        if tap:
            return attend(q, k, v, mask, position_bias, scale, tap).to(value.dtype)
        offsets = mask if position_bias is None else mask + position_bias
        # Keys down and queries across: a softmax along short rows vectorises badly.
        weights = torch.add(offsets.mT, k @ q.mT, alpha=scale).softmax(dim=-2)
        return (weights.mT @ v).to(value.dtype)


@contextmanager
def replacing_attention(model: nn.Module) -> Iterator[None]:
    """Make the model's dot-product attention the plain one, for the length of the block."""
    modules = [
        module
        for module in model.modules()
        if isinstance(module, MultiHeadAttention) and module.attend is attend
    ]
    for module in modules:
        module.attend = plain_attention
    try:
        yield
    finally:
        for module in modules:
            module.attend = attend
