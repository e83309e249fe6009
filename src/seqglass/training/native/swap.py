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
from seqglass.model.layers import FeedForward
from seqglass.model.taps import Taps
from seqglass.training.lora import Adapted
from seqglass.training.native import functions
from seqglass.training.native.kernels import Kernels


@contextmanager
def using_kernels(model: nn.Module, kernels: Kernels) -> Iterator[None]:
    """Give each module that has one a native `forward`. Without gradients it runs its own."""
    swapped = {m: native for m in model.modules() if (native := _native_forward(m, kernels))}
    for module, native in swapped.items():
        vars(module)["forward"] = partial(
            _forward, module.forward, partial(native, kernels, module)
        )
    try:
        yield
    finally:
        for module in swapped:
            del module.forward


def _forward(
    own: Callable[..., Tensor], native: Callable[..., Tensor], *args: Any, **more: Any
) -> Tensor:
    tapped = any(isinstance(value, Taps) and value for value in (*args, *more.values()))
    lacking = any(more.get(name) is not None for name in ("position_bias", "cache"))
    if tapped or lacking or not torch.is_grad_enabled():
        return own(*args, **more)
    return native(*args, **more)


def _native_forward(module: nn.Module, kernels: Kernels) -> Callable[..., Tensor] | None:
    if isinstance(module, nn.Linear):
        return _linear
    if isinstance(module, nn.Embedding):
        return _embedding
    if isinstance(module, Adapted):
        return _adapted
    if isinstance(module, FeedForward) and module.activation is F.relu and module.gate is None:
        return _feed_forward if _are_linear(module.expand, module.contract) else None
    if isinstance(module, MultiHeadAttention) and module.attend is attend:
        plain = _are_linear(module.query, module.key, module.value)
        if plain and module.query.out_features % (module.heads * kernels.lanes) == 0:
            return _attention
    return None


def _are_linear(*parts: object) -> bool:
    return all(isinstance(part, nn.Linear) for part in parts)


def _rows(x: Tensor) -> Tensor:
    return x.flatten(end_dim=-2).contiguous()


def _embedding(kernels: Kernels, table: nn.Embedding, ids: Tensor) -> Tensor:
    """A dense gradient would be a whole table of zeros, to be filled and added for each lookup."""
    return F.embedding(ids, table.weight, sparse=True)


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


def _feed_forward(kernels: Kernels, block: FeedForward, x: Tensor, *_: Taps, **__: Taps) -> Tensor:
    parameters = block.expand.weight, block.expand.bias, block.contract.weight, block.contract.bias
    return functions.feed_forward(kernels, _rows(x), *parameters).view_as(x)


def _attention(
    kernels: Kernels,
    block: MultiHeadAttention,
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,  # In a model it is always `k`.
    mask: Any = None,  # causal, [queries, keys], or for padding, [batch, 1, 1, keys]
    **_: object,
) -> Tensor:
    if k is None or k is q:
        projections = [_project(kernels, q, block.query, block.key, block.value)]
    else:
        projections = [
            _project(kernels, q, block.query),
            _project(kernels, k, block.key, block.value),
        ]
    shape, mask = (len(q), block.heads, block.scale), mask.view(-1, *mask.shape[-2:])
    concat = functions.attention(kernels, shape, mask, *projections)
    return _project(kernels, concat, block.output).view_as(q)
