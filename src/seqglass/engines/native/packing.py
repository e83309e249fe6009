"""From a checkpoint to the weights that native/src/model.cpp asks for by name.

Whatever can be worked out in advance is: constant scales go into the weights, positions become
tables, projections of one input are joined, and widths are padded to whole vectors.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import seqglass.engines.native._core as _core
from seqglass.checkpoints.checkpoint import Array, Checkpoint
from seqglass.checkpoints.sinusoids import sinusoids
from seqglass.checkpoints.tensors import StoredWeights
from seqglass.config import ModelConfig

Named = Iterator[tuple[str, bytes | bytearray]]
Blocks = Callable[[], Iterable[Array]]  # a matrix in blocks of rows, read anew on each call

ROWS_AT_ONCE = 32 * _core.BLOCK


def pack(checkpoint: Checkpoint) -> Named:
    """Raises ValueError if a weight is not finite."""
    packer = Packer(checkpoint)
    yield from packer.vocabulary()
    yield from packer.stack("encoder", checkpoint.config.encoder_layers)
    yield from packer.stack("decoder", checkpoint.config.decoder_layers)


class Packer:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.config = checkpoint.config
        self.weights = checkpoint.weights
        self.bias = output_bias(checkpoint)
        # Pretraining leaves few of T5's ReLU units firing for any one token, so it pays to read
        # only their weights. In our own small models too many fire.
        plain_relu = self.config.activation == "relu" and not (
            self.config.gated or self.config.bias
        )
        self.sparse = checkpoint.family == "t5" and plain_relu

    def weight(self, name: str) -> Array:
        return finite(self.weights[name], name)

    def blocks(self, name: str, factor: float = 1) -> Iterator[Array]:
        """A vocabulary's matrix is never held whole: in float32 it can outweigh all the rest."""
        if isinstance(self.weights, StoredWeights):
            blocks = self.weights.blocks(name, ROWS_AT_ONCE)
        else:
            blocks = iter([self.weights[name]])
        for block in blocks:
            yield padded(finite(block, name) * factor)

    def vocabulary(self) -> Named:
        config, root = self.config, math.sqrt(self.config.d_model)
        shrink = 1 / root if config.scale_output else 1
        table = Table.of(partial(self.blocks, "embedding.weight"))
        yield from table.parts("embedding", root if config.scale_embeddings else 1)
        output = "embedding.weight" if config.tied_output else "output.weight"
        if config.tied_output:
            yield "output.row_scales", (table.row_scales * shrink).tobytes()
        del table
        if not config.tied_output:
            yield from Table.of(partial(self.blocks, output)).parts("output", shrink)
        yield "output", linear_in_blocks(partial(self.blocks, output, shrink), self.bias)

    def stack(self, name: str, layers: int) -> Named:
        config = self.config
        if config.positions == "learned":
            yield f"{name}.positions", padded(self.weight(f"{name}.positions.weight")).tobytes()
        elif config.positions == "relative":
            table = self.weight(f"{name}.relative_positions.weight")
            yield f"{name}.relative", table[buckets(config, name == "decoder")].T.tobytes()
        elif config.positions != "none":
            yield f"{name}.positions", padded(sinusoids(config)).tobytes()
        for weight in self.weights:
            if weight.startswith(name) and "_norm." in weight:
                yield weight, padded(self.weight(weight)).tobytes()
        for layer in range(layers):
            at = f"{name}.layers.{layer}"
            yield from self.attention(f"{at}.self_attention", ["query", "key", "value"])
            if name == "decoder":
                yield from self.attention(f"{at}.cross_attention", ["query"], ["key", "value"])
            yield from self.feed_forward(f"{at}.feed_forward")

    def feed_forward(self, block: str) -> Named:
        for part in ["expand"] + ["gate"] * self.config.gated:
            yield f"{block}.{part}", linear(*self.projection(f"{block}.{part}"))
        weight, bias = self.projection(f"{block}.contract")
        if self.sparse:
            yield from Table.of(lambda: [padded(padded(weight).T)]).parts(f"{block}.contract")
        else:
            yield f"{block}.contract", linear(weight, bias)

    def attention(self, block: str, *groups: list[str]) -> Named:
        """Each group of projections reads the same input, and becomes one matrix."""
        for group in groups:
            weights, biases = zip(
                *(self.head_projection(block, part) for part in group), strict=True
            )
            yield f"{block}.{'_'.join(group)}", linear(np.vstack(weights), np.hstack(biases))
        weight, bias = self.projection(f"{block}.output")
        yield f"{block}.output", linear(self.spread_heads(weight), bias)

    def projection(self, name: str) -> tuple[Array, Array]:
        weight = self.weight(f"{name}.weight")
        if self.config.bias:
            return weight, self.weight(f"{name}.bias")
        return weight, np.zeros(len(weight), np.float32)

    def head_projection(self, block: str, part: str) -> tuple[Array, Array]:
        weight, bias = self.projection(f"{block}.{part}")
        if part == "query" and self.config.similarity == "scaled_dot":
            weight, bias = weight * self.config.d_k**-0.5, bias * self.config.d_k**-0.5
        return self.spread_heads(weight.T).T, self.spread_heads(bias)

    def spread_heads(self, x: Array) -> Array:
        """Pad the last axis so that each head starts on a vector of its own."""
        heads = padded(x.reshape(*x.shape[:-1], self.config.heads, -1), _core.LANES)
        return padded(heads.reshape(*x.shape[:-1], -1))


def output_bias(checkpoint: Checkpoint) -> Array:
    if not checkpoint.config.output_bias:
        return np.zeros(checkpoint.config.vocab_size, np.float32)
    # Some models rule tokens out with minus infinity.
    return finite(np.maximum(checkpoint.weights["output_bias"], -1e30), "output_bias")


def finite(weight: Array, name: str) -> Array:
    if not np.isfinite(weight).all():
        raise ValueError(f"its weight {name} holds NaN or infinity")
    return weight


def padded(x: Array, multiple: int = _core.BLOCK) -> Array:
    """With zeros after the end of the last axis, up to a multiple."""
    missing = -x.shape[-1] % multiple
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, missing)]) if missing else x


def linear(weight: Array, bias: Array) -> bytearray:
    return linear_in_blocks(lambda: [padded(weight)], bias)


def linear_in_blocks(blocks: Blocks, bias: Array) -> bytearray:
    """In the order of matrix.cpp: the int8 weights, three lists by output, the input scales."""
    bias, scales = padded(bias), input_scales(blocks)
    packed, lists, done = bytearray(), [], 0
    for block in blocks():
        block = np.ascontiguousarray(padded(block.T).T)
        part = _core.pack(block, np.ascontiguousarray(bias[done : done + len(block)]), scales)
        packed += part[: block.size]
        lists.append(np.frombuffer(part[block.size : -scales.nbytes], np.uint32).reshape(3, -1))
        done += len(block)
    packed += np.hstack(lists).tobytes() + scales.tobytes()
    return packed


def narrowed(packed: bytearray, outputs: int, inputs: int) -> bytearray:
    """A packed matrix rounded to 4 bits, as view_narrow_matrix() in matrix.h reads it."""
    panels = np.frombuffer(packed, np.int8, outputs * inputs)
    panels = panels.reshape(-1, inputs // 4, _core.LANES, 4)
    lists = packed[panels.size :]
    scales = np.frombuffer(lists, np.float32, outputs).reshape(-1, _core.LANES)
    sums = np.frombuffer(lists, np.int32, outputs, scales.nbytes).reshape(-1, _core.LANES)
    narrow, step = bytearray(), ROWS_AT_ONCE // _core.LANES
    for first in range(0, len(panels), step):
        some = slice(first, first + step)
        weights = panels[some].astype(np.float32)
        squares = np.einsum("pkoi,pkoi->po", weights, weights)
        # A third of a deviation is the best step for normal weights. Outliers widen it.
        largest = np.abs(weights).max(axis=1).max(axis=2)
        steps = np.maximum(np.sqrt(squares / inputs) / 3, np.maximum(largest, 1) / 9)
        rounded = np.clip(np.rint(weights / steps[:, None, :, None]), -8, 7)
        # The scale that leaves the rounding error at right angles to the weights: no logit shrinks.
        scales[some] *= squares / np.maximum(np.einsum("pkoi,pkoi->po", weights, rounded), 1)
        sums[some] = np.einsum("pkoi->po", rounded)
        halves = (rounded + 8).astype(np.uint8).reshape(-1, 2, _core.BLOCK)
        narrow += (halves[:, 0] | halves[:, 1] << 4).tobytes()
    return narrow + lists


def input_scales(blocks: Blocks) -> Array:
    """Give more of the activations' range to the inputs that the weights amplify most."""
    sizes = np.sqrt(sum(np.einsum("oi,oi->i", rows, rows, dtype=np.float64) for rows in blocks()))
    scales: Array = np.sqrt(np.maximum(sizes / max(sizes.mean(), 1e-20), 0.01)).astype(np.float32)
    return scales


class Table(NamedTuple):
    """Rows of plain int8, with a scale for each row and each column."""

    values: bytearray
    row_scales: Array
    column_scales: Array

    @classmethod
    def of(cls, blocks: Blocks) -> "Table":
        sums, rows = [], 0
        for block in blocks():
            sizes = np.abs(block)
            sums.append((sizes / np.maximum(sizes.mean(axis=1, keepdims=True), 1e-20)).sum(axis=0))
            rows += len(block)
        column_scales = np.maximum(np.sum(sums, axis=0) / rows, 1e-3)
        values, row_scales = bytearray(), []
        for block in blocks():
            block = block / column_scales
            row_scales.append(np.maximum(np.abs(block).max(axis=1), 1e-20) / 127)
            values += np.rint(block / row_scales[-1][:, None]).astype(np.int8).tobytes()
        return cls(values, np.concatenate(row_scales), column_scales)

    def parts(self, name: str, factor: float = 1) -> Named:
        yield f"{name}.values", self.values
        yield f"{name}.row_scales", (self.row_scales * factor).tobytes()
        yield f"{name}.column_scales", self.column_scales.tobytes()


def buckets(config: ModelConfig, causal: bool) -> "np.typing.NDArray[np.int64]":
    """The bucket of every offset from query to key, as in model.positions.RelativePositions."""
    offsets = np.arange(1 - config.max_positions, config.max_positions)
    count = config.relative_buckets if causal else config.relative_buckets // 2
    distance = np.maximum(-offsets, 0) if causal else np.abs(offsets)
    near = count // 2
    share = np.log(np.maximum(distance, near) / near) / math.log(
        config.relative_max_distance / near
    )
    # Where the exact value is whole, rounding must not drop it into the bucket below.
    far = np.minimum(near + (share * (count - near) + 1e-9).astype(np.int64), count - 1)
    bucket = np.where(distance < near, distance, far)
    return bucket if causal else bucket + count * (offsets > 0)
