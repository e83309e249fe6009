"""native/src/training/operations.h says what each does. A wrong shape raises ValueError."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Matrix = NDArray[np.float32]

LANES: int
SLOW_INTEGERS: bool  # has_slow_integer_products() in native/src/kernels/select.h

class Kernels:
    def multiply(
        self,
        left: _Matrix,
        right: _Matrix,
        out: _Matrix,
        addend: _Matrix | None,
        relu: bool,
        fired: _Matrix | None,
    ) -> None: ...
    def attend(
        self,
        all: Sequence[_Matrix],
        sentences: int,
        heads: int,
        scale: float,
        mask: _Matrix,
        mask_queries: int,
        weights: _Matrix,
        gradients: Sequence[_Matrix] | None = None,
    ) -> None: ...
    def cross_entropy(
        self, logits: _Matrix, labels: NDArray[np.int64], confidence: float
    ) -> float: ...
    def orthogonalize(self, x: _Matrix, rounds: Sequence[Sequence[float]]) -> None: ...

def named(name: str) -> Kernels: ...
