"""ONNX Runtime, with either of its int8 products."""

import os

import numpy as np

from engines.batches import in_batches
from engines.search import search


def version():
    from importlib.metadata import version

    return f"{version('onnxruntime')} (onnx {version('onnx')})"


def choices(job):
    return {"product": list(PRODUCTS)} | job.batching()


def dynamic(graph, x, weights, scales):
    """What `quantize_dynamic(reduce_range=True)` leads to: one scale for the whole input."""
    # With all 8 bits, AVX2's sums saturate and t5-small writes nonsense. Unsigned ones are slower.
    halved = np.rint(weights.T / 2).astype(np.int8)
    return graph.op("DynamicQuantizeMatMul", x, halved, 2 * scales, domain="com.microsoft")


def blockwise(graph, x, weights, scales):
    """What `MatMulNBitsQuantizer` leads to: a scale for each block of the input."""
    rows, width = weights.shape
    block = int(np.gcd(width, 128))
    unsigned = (weights.view(np.uint8) ^ 128).reshape(rows, -1, block)
    scales = scales[:, None].repeat(width // block, 1)
    form = {"N": rows, "K": width, "bits": 8, "block_size": block, "accuracy_level": 4}
    return graph.op("MatMulNBits", x, unsigned, scales, domain="com.microsoft", **form)


PRODUCTS = {"dynamic": dynamic, "blockwise": blockwise}


def convert(checkpoint, job, folder):
    from engines.onnx_graphs import write_graphs

    for name, product in PRODUCTS.items():
        write_graphs(checkpoint, job.beam, product, folder / name)


def load(job, folder, settings):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()

    def session(stack):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job.threads // settings["workers"]
        if stack == "encoder":  # Its idle threads would take a core from the decoder's.
            options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(folder / settings["product"] / f"{stack}.onnx", options)

    encoder, decoder = session("encoder"), session("decoder")
    return in_batches(job, settings, lambda batch: search(job, Runtime(encoder, decoder), batch))


class Runtime:
    def __init__(self, encoder, decoder):
        self.encoder, self.decoder = encoder, decoder
        self.outputs = [one.name for one in decoder.get_outputs()]
        self.names = [one.name for one in decoder.get_inputs() if one.name.startswith("past.")]
        self.past = None

    def encode(self, inputs):
        names = [one.name for one in self.encoder.get_outputs()]
        return dict(zip(names, self.encoder.run(names, inputs), strict=True))

    def step(self, inputs, parents):
        if self.past is None:
            _, heads, _, width = inputs["decoder.layers.0.cross_attention.key"].shape
            empty = np.zeros((inputs["tokens"].size, heads, 0, width), np.float32)
            self.past = [empty] * len(self.names)
        elif parents is not None:
            self.past = [values[parents.ravel()] for values in self.past]
        past = dict(zip(self.names, self.past, strict=True))
        outputs = self.decoder.run(self.outputs, inputs | past)
        self.past = outputs[-len(past) :]
        return outputs[: -len(past)]
