"""Running a model's own modules on the kernels, for as long as it trains.

A block with anything that the kernels lack, such as T5's position bias or a GELU, keeps its own
`forward`, and only its linear layers change.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seqglass.model.attention import MultiHeadAttention, attend
from seqglass.model.cache import KeyValueCache
from seqglass.model.layers import FeedForward
from seqglass.model.taps import NO_TAPS, Taps
from seqglass.training.lora import Adapted
from seqglass.training.native import functions
from seqglass.training.native.kernels import Kernels

Forward = Callable[..., Tensor]


@contextmanager
def using_kernels(model: nn.Module, kernels: Kernels) -> Iterator[None]:
    """Give each module that has one a native `forward`. Without gradients it runs its own."""
    swapped = {m: native for m in model.modules() if (native := _native_forward(m, kernels))}
    for module, native in swapped.items():
        bound = partial(native, kernels, module)
        vars(module)["forward"] = partial(_forward, module.forward, bound)
    try:
        yield
    finally:
        for module in swapped:
            del module.forward


def _forward(own: Forward, native: Forward, *args: Any, **keywords: Any) -> Tensor:
    return (native if torch.is_grad_enabled() else own)(*args, **keywords)


def _native_forward(module: nn.Module, kernels: Kernels) -> Forward | None:
    """Types must match exactly, since a subclass may compute something else."""
    if type(module) is nn.Linear:
        return _linear
    if type(module) is Adapted:
        return _adapted
    if type(module) is FeedForward and module.activation is F.relu and module.gate is None:
        return _feed_forward if _are_linear(module.expand, module.contract) else None
    if type(module) is MultiHeadAttention and module.attend is attend:
        plain = _are_linear(module.query, module.key, module.value, module.output)
        if plain and module.query.out_features % (module.heads * kernels.lanes) == 0:
            return _attention
    return None


def _are_linear(*parts: object) -> bool:
    return all(type(part) is nn.Linear for part in parts)


def _rows(x: Tensor) -> Tensor:
    return x.flatten(end_dim=-2).contiguous()


def _linear(kernels: Kernels, layer: nn.Linear | Adapted, x: Tensor) -> Tensor:
    return _project(kernels, x, layer).view(*x.shape[:-1], -1)


def _adapted(kernels: Kernels, layer: Adapted, x: Tensor) -> Tensor:
    return _linear(kernels, layer, x) + layer.change(x)


def _project(kernels: Kernels, x: Tensor, *layers: nn.Linear | Adapted) -> Tensor:
    """The layers' outputs side by side, from one product: [tokens, their widths]."""
    weight: Tensor = layers[0].weight
    bias: Tensor | None = layers[0].bias
    if len(layers) > 1:
        weight = torch.cat([layer.weight for layer in layers])
        bias = None if bias is None else torch.cat([layer.bias for layer in layers])
    return functions.linear(kernels, _rows(x), weight, bias)


def _feed_forward(kernels: Kernels, block: FeedForward, x: Tensor, tap: Taps = NO_TAPS) -> Tensor:
    if tap:
        return FeedForward.forward(block, x, tap)
    parameters = block.expand.weight, block.expand.bias, block.contract.weight, block.contract.bias
    return functions.feed_forward(kernels, _rows(x), *parameters).view_as(x)


def _attention(
    kernels: Kernels,
    block: MultiHeadAttention,
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    position_bias: Tensor | None = None,
    cache: KeyValueCache | None = None,
    tap: Taps = NO_TAPS,
) -> Tensor:
    k = q if k is None else k
    v = k if v is None else v
    plain = v is k and position_bias is None and cache is None and not tap
    if not plain or mask is None or not _is_causal_or_padding(mask):
        return MultiHeadAttention.forward(
            block, q, k, v, mask, position_bias=position_bias, cache=cache, tap=tap
        )
    if k is q:
        projections = [_project(kernels, q, block.query, block.key, block.value)]
    else:
        projections = [
            _project(kernels, q, block.query),
            _project(kernels, k, block.key, block.value),
        ]
    shape = len(q), block.heads, block.scale
    concat = functions.attention(kernels, shape, mask.view(-1, *mask.shape[-2:]), *projections)
    return _project(kernels, concat, block.output).view_as(q)


def _is_causal_or_padding(mask: Tensor) -> bool:
    """Whether it is added to the scores, and is [queries, keys] or [batch, 1, 1, keys]."""
    return mask.dtype == torch.float32 and (mask.ndim == 2 or mask.shape[1:-1] == (1, 1))
