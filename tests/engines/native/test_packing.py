import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from support.models import random_checkpoint

import seqglass.engines.native._core as _core
from seqglass.checkpoints import memory
from seqglass.checkpoints.safetensors_file import index_safetensors, write_safetensors
from seqglass.checkpoints.shapes import weight_shapes
from seqglass.checkpoints.tensors import StoredWeights
from seqglass.engines import open_engine
from seqglass.engines.native import packing
from seqglass.errors import SeqglassError


def test_a_matrix_in_blocks_is_packed_as_the_engine_packs_it_whole():
    random = np.random.default_rng(0)
    weight = random.standard_normal((5 * _core.BLOCK, _core.BLOCK), np.float32)
    bias = random.standard_normal(len(weight), np.float32)

    def blocks():
        return np.split(weight, [2 * _core.BLOCK, 3 * _core.BLOCK])

    whole = _core.pack(weight, bias, packing.input_scales(blocks))
    assert packing.linear_in_blocks(blocks, bias) == whole


def test_four_bits_give_nearly_the_weights_of_eight():
    outputs, inputs = packing.ROWS_AT_ONCE + 64, 128
    weight = np.random.default_rng(0).standard_normal((outputs, inputs), np.float32)
    weight[5] = 0
    wide = packing.linear(weight, weight[:, 0])
    narrow = packing.narrowed(wide, outputs, inputs)

    def unpack(values, lists):
        rows = values.reshape(-1, inputs // 4, 16, 4).transpose(0, 2, 1, 3).reshape(outputs, -1)
        assert (rows.sum(axis=1) == np.frombuffer(lists, np.int32, outputs, 4 * outputs)).all()
        return rows * np.frombuffer(lists, np.float32, outputs)[:, None], lists[8 * outputs :]

    pairs = np.frombuffer(narrow, np.uint8, weight.size // 2).reshape(-1, 64).astype(int)
    rough, rest = unpack(np.hstack([pairs % 16, pairs // 16]) - 8, narrow[pairs.size :])
    fine, its_rest = unpack(np.frombuffer(wide, np.int8, weight.size), wide[weight.size :])
    assert rest == its_rest
    assert np.linalg.norm(rough - fine) < 0.12 * np.linalg.norm(fine)
    assert (rough * fine).sum(axis=1) == pytest.approx((fine * fine).sum(axis=1), rel=1e-4)


@pytest.mark.parametrize("tied", [True, False])
def test_a_large_vocabulary_is_never_held_in_float32(tmp_path, tied):
    checkpoint = random_checkpoint(vocab_size=40_001, d_model=64, tied_output=tied)
    path = tmp_path / "model.safetensors"
    write_safetensors(path, weight_shapes(checkpoint.config), checkpoint.weights.__getitem__)
    stored = replace(checkpoint, weights=StoredWeights("large", index_safetensors(path)))
    tracemalloc.start()
    sizes = {name: len(data) for name, data in packing.pack(stored)}
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < checkpoint.weights["embedding.weight"].nbytes < 2 * sum(sizes.values())
    assert sizes == {name: len(data) for name, data in packing.pack(checkpoint)}


@pytest.mark.parametrize(("engine", "size"), [("native", "0.3 GB"), ("torch", "0.5 GB")])
def test_a_model_too_large_for_the_machine_gets_one_message(monkeypatch, engine, size):
    checkpoint = random_checkpoint()
    large = replace(checkpoint, config=replace(checkpoint.config, vocab_size=4_250_000))
    monkeypatch.setattr(memory, "total_memory", lambda: 10**8)
    with pytest.raises(SeqglassError, match=rf"needs about {size} .* has 0\.1 GB\. Choose a small"):
        open_engine(large, engine, threads=1)


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_memory_that_runs_out_gets_one_message(engine):
    class Exhausted(dict):
        def __getitem__(self, *name):
            raise MemoryError

        items = __getitem__

    with pytest.raises(SeqglassError, match="there is not that much free"):
        open_engine(replace(random_checkpoint(), weights=Exhausted()), engine, threads=1)
