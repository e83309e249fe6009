"""Autograd functions over the kernels. Their tensors are matrices, with a row for each token."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from seqglass.training.native.kernels import Kernels, array

Gradients = tuple[Tensor | None, ...]


class Linear(torch.autograd.Function):
    """x W^T + b"""

    @staticmethod
    def forward(
        ctx: Any, kernels: Kernels, x: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Tensor:
        ctx.kernels = kernels
        ctx.save_for_backward(x, weight)
        return kernels.multiply(x, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        x, weight = ctx.saved_tensors
        return None, *_linear_backward(ctx.kernels, grad, x, weight, ctx.needs_input_grad[1:])


class FeedForward(torch.autograd.Function):
    """Equation 2. ReLU and its derivative are applied as the products are written."""

    @staticmethod
    def forward(ctx: Any, kernels: Kernels, x: Tensor, *parameters: Any) -> Tensor:
        expand, expand_bias, contract, contract_bias = parameters
        activations = kernels.multiply(x, expand.T, expand_bias, relu=True)
        ctx.kernels = kernels
        ctx.save_for_backward(x, expand, activations, contract)
        return kernels.multiply(activations, contract.T, contract_bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        x, expand, activations, contract = ctx.saved_tensors
        needs = ctx.needs_input_grad
        hidden_grad, *second = _linear_backward(
            ctx.kernels, grad, activations, contract, (True, *needs[4:]), fired=activations
        )
        assert hidden_grad is not None
        return None, *_linear_backward(ctx.kernels, hidden_grad, x, expand, needs[1:4]), *second


def _linear_backward(
    kernels: Kernels,
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    needs: Sequence[bool],
    fired: Tensor | None = None,
) -> Gradients:
    """The gradients of a linear layer's input, weight and bias, as far as `needs` asks for them."""
    grad = grad.contiguous()
    return (
        kernels.multiply(grad, weight, fired=fired) if needs[0] else None,
        kernels.multiply(grad.T, x) if needs[1] else None,
        grad.sum(dim=0) if needs[2] else None,
    )


class Attention(torch.autograd.Function):
    """Equation 1 for all heads, concatenated. No head is copied out, and padded keys are skipped.

    Side by side, the `projections` are the queries, the keys and the values. The mask is
    [sentences or 1, queries or 1, keys], and lets each query read some key.
    """

    @staticmethod
    def forward(
        ctx: Any,
        kernels: Kernels,
        shape: tuple[int, int, float],  # sentences, heads and the scores' scale
        mask: Tensor,
        *projections: Tensor,
    ) -> Tensor:
        rows, width = len(projections[0]), sum(x.shape[1] for x in projections) // 3
        _, mask_queries, keys = mask.shape
        out = torch.empty(rows, width)
        weights = torch.empty(rows * shape[1], keys + -keys % kernels.lanes)
        ctx.kernels = kernels
        ctx.arguments = *shape, array(mask.reshape(-1, keys)), mask_queries, array(weights)
        ctx.save_for_backward(*projections, out)
        kernels.compiled.attend(_blocks(*projections, out), *ctx.arguments)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        *projections, out = ctx.saved_tensors
        grads = [torch.empty_like(x) for x in projections]
        blocks = _blocks(*projections, out)
        ctx.kernels.compiled.attend(blocks, *ctx.arguments, _blocks(*grads, grad.contiguous()))
        return None, None, None, *grads


def _blocks(*matrices: Tensor) -> list[Any]:
    """The matrices, cut into blocks as wide as the last one."""
    width = matrices[-1].shape[1]
    return [x[:, i : i + width] for x in map(array, matrices) for i in range(0, x.shape[1], width)]


linear: Callable[..., Tensor] = Linear.apply
feed_forward: Callable[..., Tensor] = FeedForward.apply
attention: Callable[..., Tensor] = Attention.apply
