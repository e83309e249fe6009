"""OpenVINO, with int8 weights and a stateful decoder."""

import sys
import threading
from pathlib import Path

import numpy as np

from engines.batches import in_batches
from engines.search import search

sys.modules["openvino_telemetry"] = None  # Without this package it reports nothing to its maker.


def version():
    from importlib.metadata import version

    return f"{version('openvino')} (onnx {version('onnx')})"


def choices(job):
    # In f32 it quantises a product's input to int8, in groups. In bf16 it widens the weights.
    precisions = ["bf16", "f32"] if "avx512_bf16" in Path("/proc/cpuinfo").read_text() else ["f32"]
    return {"precision": precisions, "group": [512, 128], "cache": ["f32", "u8"]} | job.batching()


def compressed(graph, x, weights, scales):
    """The pattern that NNCF's `compress_weights` writes, which the CPU plugin makes one product."""
    from engines.onnx_graphs import FLOAT

    unsigned = graph.op("Cast", weights.view(np.uint8) ^ 128, to=FLOAT)
    zeros = graph.op("Cast", np.full((len(weights), 1), 128, np.uint8), to=FLOAT)
    matrix = graph.op("Mul", graph.op("Sub", unsigned, zeros), scales[:, None])
    return graph.op("MatMul", x, graph.op("Transpose", matrix, perm=[1, 0]))


def convert(checkpoint, job, folder):
    from tempfile import TemporaryDirectory

    import openvino

    from engines.onnx_graphs import write_graphs

    with TemporaryDirectory() as temporary:
        write_graphs(checkpoint, job.beam, compressed, Path(temporary), stateful=True)
        for stack in ("encoder", "decoder"):
            model = openvino.Core().read_model(f"{temporary}/{stack}.onnx")
            if stack == "decoder":
                make_stateful(model)
            openvino.save_model(model, folder / f"{stack}.xml", compress_to_fp16=False)


def make_stateful(model):
    """Keep the past inside the model, as Optimum does. It starts with a row for each parent."""
    from openvino import opset13 as ops
    from openvino._offline_transformations import apply_make_stateful_transformation

    pasts = [one.any_name for one in model.inputs if one.any_name.startswith("past.")]
    shape = model.input(pasts[0]).partial_shape
    apply_make_stateful_transformation(model, {p: p.replace("past", "present") for p in pasts})
    rest = ops.constant(np.array([shape[1].get_length(), 0, shape[3].get_length()]))
    empty = ops.concat([ops.shape_of(model.input("parents")), rest], 0)
    for node in model.get_ops():
        if node.get_type_name() == "ReadValue":
            node.set_arguments([ops.broadcast(ops.constant(np.float32(0)), empty)])
    model.validate_nodes_and_infer_types()


def load(job, folder, settings):
    import openvino

    options = {
        "INFERENCE_NUM_THREADS": job.threads // settings["workers"] if job.singly else job.threads,
        "NUM_STREAMS": 1 if job.singly else settings["workers"],
        "ENABLE_HYPER_THREADING": True,  # Two virtual cores may be one real one.
        "INFERENCE_PRECISION_HINT": settings["precision"],
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": settings["group"],
        "KV_CACHE_PRECISION": settings["cache"],
    }
    core, own = openvino.Core(), threading.local()
    models = [
        core.compile_model(folder / f"{s}.xml", "CPU", options) for s in ("encoder", "decoder")
    ]

    def translate_batch(sources):
        if not hasattr(own, "runtime"):
            own.runtime = Runtime(*models)
        return search(job, own.runtime, sources)

    return in_batches(job, settings, translate_batch)


class Runtime:
    def __init__(self, encoder, decoder):
        from openvino import Tensor

        self.encoder, self.decoder = encoder.create_infer_request(), decoder.create_infer_request()
        self.names = {name for port in decoder.inputs for name in port.names}
        self.tensor, self.given = Tensor, {}

    def encode(self, inputs):
        self.decoder.reset_state()
        outputs = self.encoder.infer(inputs, share_inputs=True, share_outputs=True)
        return {min(port.names & self.names): values for port, values in outputs.items()}

    def step(self, inputs, parents):
        parents = np.arange(inputs["tokens"].size) if parents is None else parents.ravel()
        for name, values in (inputs | {"parents": parents.astype(np.int32)}).items():
            if self.given.get(name) is not values:
                self.given[name] = values
                self.decoder.set_tensor(name, self.tensor(values, shared_memory=True))
        return self.decoder.infer(share_outputs=True).to_tuple()
