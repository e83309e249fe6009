"""The compiled kernels, called with tensors and outside autograd."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqglass.errors import SeqglassError


class Kernels:
    """The kernels for this CPU. Each call computes on the caller's thread, without the GIL."""

    def __init__(self) -> None:
        try:
            import seqglass.training.native._kernels as _kernels
            from seqglass.engines.native.engine import choose_kernel
        except ImportError as error:
            raise SeqglassError(
                f"precision=int16 needs the compiled part of seqglass ({error}). "
                "To get it, install a C++20 compiler and then seqglass again."
            ) from error
        self.name, self.lanes = choose_kernel(), _kernels.LANES
        self.compiled = _kernels.named(self.name)
        self.beat_floats = self.name in ("avx2", "avx512") and not _kernels.SLOW_INTEGERS

    def multiply(
        self,
        left: Tensor,
        right: Tensor,
        addend: Tensor | None = None,  # a matrix, or one row for all
        *,
        out: Tensor | None = None,
        relu: bool = False,
        fired: Tensor | None = None,  # ReLU's derivative: the result is 0 where this is
    ) -> Tensor:
        """left @ right + addend, with the factors rounded to 16-bit integers."""
        out = torch.empty(left.shape[0], right.shape[1]) if out is None else out
        self.compiled.multiply(
            array(left),
            array(right),
            array(out),
            None if addend is None else array(addend.expand_as(out)),
            relu,
            None if fired is None else array(fired),
        )
        return out

    def cross_entropy(self, logits: Tensor, labels: Tensor, confidence: float) -> float:
        """The summed loss. The logits become the softmax, less `confidence` at each label."""
        return self.compiled.cross_entropy(array(logits), labels.numpy(), confidence)

    def orthogonalize(self, matrix: Tensor, rounds: Sequence[Sequence[float]]) -> None:
        """Newton-Schulz iteration, in place, on a matrix whose norm is at most 1."""
        self.compiled.orthogonalize(array(matrix), rounds)


def array(x: Tensor) -> NDArray[np.float32]:
    return x.numpy(force=True)
