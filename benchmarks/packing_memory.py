"""Peak memory while a random model with a large vocabulary is packed for the native engine.

python benchmarks/packing_memory.py [--vocabulary N] [--width N] [--layers N]

It needs Linux, for the peak's figure.
"""

import argparse
import os
import resource
import tempfile
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from seqglass.checkpoints import Checkpoint
from seqglass.checkpoints.safetensors_file import index_safetensors, write_safetensors
from seqglass.checkpoints.shapes import weight_shapes
from seqglass.checkpoints.tensors import StoredWeights
from seqglass.config import ModelConfig, SearchOptions
from seqglass.engines.native.cache import packed_weights


class Numbers:
    """As much of a tokenizer as packing needs: each token is written as its id."""

    source_start = 0

    def __init__(self, config):
        self.size = config.vocab_size

    def pieces(self, ids):
        return [f"▁{token}" for token in ids]

    def encode_source(self, text):
        return [int(word) if word.isdigit() else len(word) for word in text.split()]


def write_model(config, path):
    shapes, random = weight_shapes(config), np.random.default_rng(0)
    write_safetensors(path, shapes, lambda name: random.random(shapes[name], np.float32) - 0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--vocabulary", type=int, default=256_000)
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--layers", type=int, default=1)
    arguments = parser.parse_args()
    layers = dict.fromkeys(("encoder_layers", "decoder_layers"), arguments.layers)
    config = ModelConfig(arguments.vocabulary, arguments.width, 4 * arguments.width, **layers)

    with tempfile.TemporaryDirectory() as folder:
        os.environ["SEQGLASS_CACHE"] = folder
        path = Path(folder, "model.safetensors")
        # In a process of its own, so that its memory does not count.
        writer = get_context("spawn").Process(target=write_model, args=(config, path))
        writer.start()
        writer.join()
        weights = StoredWeights("random", index_safetensors(path))
        model = Checkpoint(
            "random", "seqglass", config, SearchOptions(), Numbers(config), weights, (path,)
        )
        size = len(packed_weights(model)[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"packed {size / 1e6:.0f} MB, process peak {peak / 1e6:.0f} MB: {peak / size:.2f} times")


if __name__ == "__main__":
    main()
