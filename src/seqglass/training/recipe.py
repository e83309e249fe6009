"""How a model is trained, for how long, and at what learning rate."""

import math
from dataclasses import dataclass
from typing import Literal

from seqglass.config import check_range, check_types
from seqglass.errors import SeqglassError


@dataclass(frozen=True)
class Recipe:
    """The settings of a training run. The defaults are the paper's, for its base model."""

    optimizer: Literal["adam", "muon"] = "adam"  # Muon leaves embeddings and norms to Adam
    learning_rate: float = (512 * 4000) ** -0.5  # the peak, reached at the end of the warm-up
    schedule: Literal["paper", "linear"] = "paper"
    warmup: int = 4000  # steps
    decay_from: float = 0.3  # the share of the budget after which "linear" falls to zero
    beta1: float = 0.9
    beta2: float = 0.98
    epsilon: float = 1e-9
    weight_decay: float = 0.0  # on matrices only, apart from the gradient, as in AdamW
    clip: float = 0.0  # the largest norm of a step's gradient; 0 for no limit
    label_smoothing: float = 0.1
    token_dropout: float = 0.0  # the share of the tokens that the model reads which are hidden
    augment: float = 0.0  # the share of the pairs that get stand-ins, or new names and numbers

    batch_tokens: int = 25_000  # of each language in one step, over all processes
    pass_tokens: int = 4096  # the most in one forward pass; a step accumulates over its passes
    max_tokens: int = 256  # a pair with a longer side is set aside
    max_ratio: float = 4.0  # and so is one whose lengths are this far off the usual; 0 for no limit

    validate_every: int = 1500  # steps; 0 spreads the validations over the budget
    patience: int = 5  # with no budget: validations without progress before the run ends
    average: int = 5  # the mean of the weights at this many last validations is a candidate too
    checkpoint_seconds: float = 30.0  # the least time between two saves of the resume state

    init: Literal["xavier", "small", "counts"] = "xavier"
    guided_steps: int = 0  # in which some cross-attention heads also learn an aligner's links
    sample_unused: bool = False  # sampled softmax over the tokens that no target holds
    sample_rare: bool = False  # and over the rare ones too
    lora: int = 0  # the rank of the adapters; 0 trains every weight
    # int16 is the native kernels, on a CPU.
    precision: Literal["auto", "float32", "bfloat16", "float16", "int16"] = "auto"

    def __post_init__(self) -> None:
        check_types(self)
        for name in ("warmup", "validate_every", "checkpoint_seconds", "clip", "weight_decay"):
            check_range(self, name, 0, 1e9)
        check_range(self, "guided_steps", 0, 1e9)
        for name in ("batch_tokens", "pass_tokens", "patience"):
            check_range(self, name, 1, 1e9)
        for name in ("decay_from", "beta1", "beta2", "label_smoothing", "token_dropout"):
            check_range(self, name, 0, 0.9999)
        check_range(self, "augment", 0, 1)
        check_range(self, "learning_rate", 1e-12, 1e30)
        check_range(self, "epsilon", 1e-30, 1)
        check_range(self, "max_tokens", 2, 16_384)
        check_range(self, "average", 1, 100)
        check_range(self, "lora", 0, 1024)
        check_range(self, "max_ratio", 0, 1e9)

    def rate(self, step: int, spent: float) -> float:
        """The learning rate at `step`, counted from 1, with the share `spent` of the budget."""
        warmup = max(self.warmup, 1)
        if self.schedule == "paper":  # Equation 3, with its constants gathered in the peak.
            return self.learning_rate * min(step / warmup, math.sqrt(warmup / step))
        # A short run cannot spend longer warming up than at its peak.
        rise = max(step / warmup, 2 * spent / max(self.decay_from, 0.1))
        fall = (1 - spent) / (1 - self.decay_from)
        return self.learning_rate * max(0.0, min(rise, 1.0, fall))


@dataclass(frozen=True)
class Budget:
    """How long to train. With nothing set, until validation stops improving."""

    minutes: float | None = None
    epochs: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if len(given) > 1:
            raise SeqglassError(f"Give one budget, not {' and '.join(given)} together.")
        for name, value in given.items():
            if not 0 < value < math.inf:
                raise SeqglassError(f"{name} must be a number above 0, not {value}.")

    def __bool__(self) -> bool:
        return self != Budget()

    def __str__(self) -> str:
        return f"--{self.unit} {self.amount:.12g}" if self else "no budget"

    @property
    def unit(self) -> str | None:
        return next((name for name, value in vars(self).items() if value), None)

    @property
    def amount(self) -> float:
        return self.minutes or self.epochs or self.steps or math.inf
