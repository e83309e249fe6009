"""Fits the screen that native/src/screen.h uses, where one holds and pays.

With the decoder's states whitened, the output matrix's leading singular vectors give the low-rank
product that best estimates the logits. States held out from that fit then show, for each rank,
how many candidates it takes to catch the best token. The cheapest rank is kept.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import seqglass.engines.native._core as _core
from seqglass.checkpoints.checkpoint import Array, Checkpoint
from seqglass.engines.native.calibration import Index, Sample, sample_states
from seqglass.engines.native.packing import (
    ROWS_AT_ONCE,
    Named,
    linear,
    linear_in_blocks,
    narrowed,
    output_bias,
    padded,
)

Tokens = NDArray[np.intp]

GROUP = 16  # kSiftPanels in kernels.h
SMALLEST_VOCABULARY = 4096
STATES = 9000
SHRINKAGE = 0.1  # of the covariance towards its diagonal, for the directions that the sample missed
RANKS = (64, 128, 192, 256, 320, 384)
# The candidates are so many times the place within which 99% of the best tokens were estimated.
SAFETY = 4
FEWEST_CANDIDATES = 48
MOST_ERROR = 0.025  # of a log-probability, on average
MOST_REST = 0.25  # of the probability, typically. With more, the engine would often fall back.
# Measured costs, in multiply-adds of the int8 product.
TOKEN_COST = 32  # of each token, whatever the rank
SCAN_COST = 1_000_000  # of keeping the best while going through the full product
# Of each weight of a candidate. It is multiplied in floats, so it costs more beside a fast product.
CANDIDATE_COST = 40 if _core.kernels()[0] == "avx512" else 8
MOST_COST = 0.75  # of the full product's


def fit_screen(checkpoint: Checkpoint, map_packed: Callable[[], memoryview], index: Index) -> Named:
    """The weights named "screen.*", or none, for a model whose other weights are packed."""
    config = checkpoint.config
    ranks = [rank for rank in RANKS if rank <= min(config.d_model * 2 / 3, config.d_model - 64)]
    if config.vocab_size < SMALLEST_VOCABULARY or not ranks:
        return
    sample = sample_states(checkpoint, map_packed(), index, STATES)
    # Mapped anew, so that the weights that only the sampling read have left memory.
    yield from screen_for(OutputLayer.read(checkpoint, map_packed(), index), sample, ranks)


class OutputLayer(NamedTuple):
    """The packed output weights, which unlike a checkpoint's can be read in any order."""

    values: NDArray[np.int8]
    row_scales: Array
    column_scales: Array
    bias: Array

    @classmethod
    def read(cls, checkpoint: Checkpoint, packed: memoryview, index: Index) -> "OutputLayer":
        def part(name: str) -> memoryview:
            offset, size = index[name]
            return packed[offset : offset + size]

        config = checkpoint.config
        table = "embedding" if config.tied_output else "output"
        values = np.frombuffer(part(f"{table}.values"), np.int8).reshape(config.vocab_size, -1)
        return cls(
            values[:, : config.d_model],
            np.frombuffer(part("output.row_scales"), np.float32),
            np.frombuffer(part(f"{table}.column_scales"), np.float32)[: config.d_model],
            output_bias(checkpoint),
        )

    def blocks(self, order: Tokens | None = None) -> Iterator[tuple[Tokens, Array]]:
        """Some tokens at a time, with their weights."""
        order = np.arange(len(self.values)) if order is None else order
        for first in range(0, len(order), ROWS_AT_ONCE):
            tokens = order[first : first + ROWS_AT_ONCE]
            yield tokens, self.values[tokens] * self.row_scales[tokens, None] * self.column_scales


class Factors:
    """logits = prior + centre @ (x - mean) + (weights - centre) @ loadings @ whitened(x)

    The whitened coordinates come in order of their effect on the logits.
    """

    def __init__(self, layer: OutputLayer, states: Array, tokens: Tokens, ranks: list[int]) -> None:
        self.layer = layer
        self.mean = states.mean(axis=0)
        centred = (part - self.mean for part in np.array_split(states, 8))
        covariance = np.sum([part.T @ part for part in centred], 0, np.float64) / len(states)
        variances = np.diag(covariance) + 1e-4 * np.diag(covariance).mean() + 1e-20
        root = np.linalg.cholesky((1 - SHRINKAGE) * covariance + SHRINKAGE * np.diag(variances))

        importance = np.sqrt(1 + np.bincount(tokens, minlength=len(layer.bias)), dtype=np.float32)
        importance /= importance.sum()
        self.centre = np.sum([importance[at] @ rows for at, rows in layer.blocks()], axis=0)
        spread = np.zeros_like(root)
        for at, rows in layer.blocks():
            weighted = (rows - self.centre) * np.sqrt(importance[at, None])
            spread += weighted.T @ weighted
        directions = np.linalg.eigh(root.T @ spread @ root)[1][:, ::-1]
        directions *= np.sign(directions.sum(axis=0))  # LAPACK may return either sign.
        self.loadings = (root @ directions).astype(np.float32)
        self.whitening = np.linalg.solve(root.T, directions).T.astype(np.float32)

        # A token's estimate gets two deviations of what the rank leaves out, since a likely
        # token's logit is mostly underestimated.
        self.biases = {rank: layer.bias.copy() for rank in ranks}
        for at, rows in layer.blocks():
            prior, squares = (rows - self.centre) @ self.mean, self.scores(rows) ** 2
            for rank in ranks:
                self.biases[rank][at] += prior + 2 * np.sqrt(squares[:, rank:].sum(axis=1))

    def whitened(self, states: Array) -> Array:
        whitened: Array = (states - self.mean) @ self.whitening.T
        return whitened

    def scores(self, weights: Array, rank: int | None = None) -> Array:
        scores: Array = (weights - self.centre) @ self.loadings[:, :rank]
        return scores


def screen_for(layer: OutputLayer, sample: Sample, ranks: list[int]) -> Named:
    size, width = layer.values.shape
    fitted = ~sample.held_out
    # Each token is tested once, where it was likeliest: otherwise the common ones, which are easy,
    # would hide the rare. Those of the source are candidates anyway.
    steps = np.flatnonzero(sample.held_out & ~sample.copied)
    steps = steps[np.argsort(-sample.log_probs[steps], kind="stable")]
    steps = steps[np.sort(np.unique(sample.tokens[steps], return_index=True)[1])]
    if fitted.sum() < 2 * width or len(steps) < 100:  # too few to prove anything
        return
    factors = Factors(layer, sample.states[fitted], sample.tokens[fitted], ranks)
    places = places_of(factors, sample.states[steps], sample.tokens[steps], ranks)
    needed = {
        rank: max(math.ceil(SAFETY * np.quantile(places[rank], 0.99)), FEWEST_CANDIDATES)
        for rank in ranks
    }
    costs = {r: size * (r + TOKEN_COST) + CANDIDATE_COST * needed[r] * width for r in ranks}
    sure = sample.states[steps[: len(steps) // 2]]  # These are most like the states of real text.
    for rank in sorted(ranks, key=costs.__getitem__):
        if needed[rank] > size // GROUP:  # The engine would not use so many.
            continue
        if costs[rank] > MOST_COST * (size * (width + TOKEN_COST) + SCAN_COST):
            return
        shares, misjudged = measure_rest(factors, rank, needed[rank], sure)
        correction = np.median(misjudged)
        errors = np.log1p(shares * np.expm1(correction - misjudged))
        if np.abs(errors).mean() <= MOST_ERROR and np.median(shares) <= MOST_REST:
            factors.biases[rank] += correction
            yield from parts(factors, rank, needed[rank], sample.states[sample.held_out])
            return


def places_of(
    factors: Factors, states: Array, tokens: Tokens, ranks: list[int]
) -> dict[int, NDArray[np.intp]]:
    """For each rank and state, how many tokens are estimated no worse than the given one."""
    whitened = factors.whitened(states)
    own = factors.scores(np.vstack([rows for _, rows in factors.layer.blocks(tokens)])) * whitened
    bars = {rank: own[:, :rank].sum(axis=1) + factors.biases[rank][tokens] for rank in ranks}
    places = {rank: np.zeros(len(states), np.intp) for rank in ranks}
    for at, rows in factors.layer.blocks():
        scores = factors.scores(rows, ranks[-1])
        estimates = np.zeros((len(states), len(at)), np.float32)
        for done, rank in zip([0, *ranks], ranks, strict=False):
            estimates += whitened[:, done:rank] @ scores[:, done:rank].T
            reached = estimates + factors.biases[rank][at] >= bars[rank][:, None] - 1e-3
            places[rank] += np.count_nonzero(reached, axis=1)
    return places


def measure_rest(
    factors: Factors, rank: int, candidates: int, states: Array
) -> tuple[Array, Array]:
    """For some states, the true share of the rest, and the log of its mass over its estimate."""
    states = states[:: math.ceil(len(states) * len(factors.layer.bias) / 2**23)]
    groups, errors, shares = dealt(factors.biases[rank]), [], []
    for logits, estimated in logits_and_estimates(factors, rank, states):
        # The engine sums only the estimates that it kept. After label smoothing the others hold
        # much of the rest, so the correction must make up for them.
        kept = sifted(estimated, groups)
        kept = kept[np.argsort(-estimated[kept], kind="stable")]
        rest = log_sum_exp(np.delete(logits, kept[:candidates]))
        errors.append(rest - log_sum_exp(estimated[kept[candidates:]]))
        shares.append(math.exp(rest - log_sum_exp(logits)))
    return np.array(shares, np.float32), np.array(errors, np.float32)


def logits_and_estimates(
    factors: Factors, rank: int, states: Array
) -> Iterator[tuple[Array, Array]]:
    """For each state, without the part that all tokens share. Only a few rows are held at once."""
    for some in np.array_split(states, 4):
        projected = factors.whitened(some)[:, :rank] @ factors.loadings[:, :rank].T
        exact, estimates = np.empty((2, len(some), len(factors.layer.bias)), np.float32)
        for at, rows in factors.layer.blocks():
            centred = (rows - factors.centre).T
            exact[:, at] = some @ centred + factors.layer.bias[at]
            estimates[:, at] = projected @ centred + factors.biases[rank][at]
        yield from zip(exact, estimates, strict=True)


def log_sum_exp(x: Array) -> float:
    return float(x.max() + np.log(np.exp(x - x.max()).sum()))


def parts(factors: Factors, rank: int, candidates: int, states: Array) -> Named:
    """In the form that model.cpp reads."""
    bias = factors.biases[rank]
    order = dealt(bias).reshape(GROUP, -1, _core.LANES).transpose(1, 0, 2).ravel()  # by column
    tokens = np.maximum(order, 0)

    def scores() -> Iterator[Array]:
        return (factors.scores(rows, rank) for _, rows in factors.layer.blocks(tokens))

    projection, outside = factors.whitening[:rank], factors.whitening[rank:]
    probe = outside[:: len(outside) // _core.BLOCK][: _core.BLOCK]
    farthest = 2 * np.quantile((((states - factors.mean) @ probe.T) ** 2).sum(axis=1), 0.99)
    yield "screen.sizes", np.array([rank, candidates], np.int32).tobytes()
    yield "screen.projection", linear(projection, -projection @ factors.mean)
    yield "screen.probe", linear(probe, -probe @ factors.mean)
    wide = linear_in_blocks(scores, np.where(order < 0, -1e30, bias[tokens]))
    yield "screen.scores", narrowed(wide, len(tokens), rank)
    yield "screen.tokens", tokens.astype(np.int32).tobytes()
    yield "screen.mean_weights", padded(factors.centre).tobytes()
    yield "screen.farthest", np.float32(farthest).tobytes()


def dealt(bias: Array) -> Tokens:
    """The groups that the kernel sifts: [GROUP, groups] of tokens, with -1 for padding.

    Few of a group are kept, so the tokens are dealt out like cards, likeliest first.
    """
    order = np.argsort(-bias, kind="stable")
    order = np.pad(order, (0, -len(order) % (2 * GROUP * _core.LANES)), constant_values=-1)
    return order.reshape(GROUP, -1)


def sifted(estimates: Array, groups: Tokens) -> Tokens:
    """The tokens that Kernels::sift keeps: the best two of each group."""
    best = np.argpartition(np.where(groups < 0, -np.inf, estimates[groups]), -2, axis=0)[-2:]
    return np.take_along_axis(groups, best, axis=0).ravel()
