"""A model as two ONNX graphs, the encoder and one decoder step, for ONNX Runtime and OpenVINO.

They do less than a traced export: attention and norms are single operators, queries, keys and
values are one product, and a sentence's beams share its cross-attention keys and values.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from seqglass.checkpoints.sinusoids import sinusoids
from seqglass.engines.native.packing import buckets

FLOAT, INT32, INT64 = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64


def quantised(matrix):
    """int8, with a scale for each row."""
    scales = np.maximum(np.abs(matrix).max(axis=1) / 127, 1e-12)
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


def write_graphs(checkpoint, beam, product, folder, stateful=False):
    """`product(graph, x, weights, scales)` adds the runtime's own int8 matrix product."""
    folder.mkdir(exist_ok=True)
    Graph(checkpoint, product, "encoder").encoder().save(folder)
    Graph(checkpoint, product, "decoder").decoder(beam, stateful).save(folder)


class Graph:
    def __init__(self, checkpoint, product, stack):
        config = self.config = checkpoint.config
        unusual = config.gated or config.embedding_norm or config.positions in ("learned", "none")
        if unusual or config.activation not in ("relu", "silu"):
            raise RuntimeError("there is no graph here for this model's blocks")
        self.weights = checkpoint.weights
        self.product, self.stack = product, stack
        self.nodes, self.constants, self.inputs, self.outputs = [], [], [], []

    def encoder(self):
        """Gives every decoder layer's cross-attention keys and values."""
        x, bias = self.embed()
        mask = self.input("mask", FLOAT, ["batch", 1, "length", "length"])
        mask = self.op("Add", mask, bias) if bias else mask

        def attend(x, name):
            parts = map(self.heads, self.project(x, name, "query", "key", "value"))
            return self.linear(self.merged(self.attention(*parts, mask)), f"{name}.output")

        for layer in range(self.config.encoder_layers):
            x = self.residual(x, f"encoder.layers.{layer}.self_attention", attend)
            x = self.residual(x, f"encoder.layers.{layer}.feed_forward", self.feed_forward)
        x = self.norm(x, "encoder.final_norm") if self.config.final_norm else x
        for layer in range(self.config.decoder_layers):
            name = f"decoder.layers.{layer}.cross_attention"
            key, value = map(self.heads, self.project(x, name, "key", "value"))
            self.output(f"{name}.key", key)
            self.output(f"{name}.value", value)
        return self

    def decoder(self, beam, stateful):
        """Gives the logits, or with a beam each hypothesis's best tokens; then the new past."""
        config, (x, bias) = self.config, self.embed()  # x is (sentences, beam, d_model)
        mask = self.input("mask", FLOAT, ["batch", 1, beam, "source"])
        if not bias and stateful:  # Without a mask, OpenVINO's fused attention gives no rows.
            zeros = self.op("Cast", self.op("Mul", "positions", [0]), to=FLOAT)
            bias = self.op("Reshape", zeros, [1, 1, 1, -1])
        parents = self.input("parents", INT32, ["rows"]) if stateful else None

        def with_past(name, new):
            past = self.input(f"past.{name}", FLOAT, ["rows", config.heads, "past", config.d_k])
            past = self.op("Gather", past, parents) if stateful else past
            return self.output(f"present.{name}", self.op("Concat", past, new, axis=2))

        def attend(x, name):
            parts = self.project(x, name, "query", "key", "value")
            q, k, v = (
                self.op("Reshape", part, [-1, config.heads, 1, config.d_k]) for part in parts
            )
            y = self.attention(q, with_past(f"{name}.key", k), with_past(f"{name}.value", v), bias)
            y = self.op("Reshape", y, [-1, beam, config.heads * config.d_k])
            return self.linear(y, f"{name}.output")

        def attend_to_source(x, name):
            shape = ["batch", config.heads, "source", config.d_k]
            k, v = (self.input(f"{name}.{part}", FLOAT, shape) for part in ("key", "value"))
            y = self.attention(self.heads(self.linear(x, f"{name}.query")), k, v, mask)
            return self.linear(self.merged(y), f"{name}.output")

        for layer in range(config.decoder_layers):
            x = self.residual(x, f"decoder.layers.{layer}.self_attention", attend)
            x = self.residual(x, f"decoder.layers.{layer}.cross_attention", attend_to_source)
            x = self.residual(x, f"decoder.layers.{layer}.feed_forward", self.feed_forward)
        x = self.norm(x, "decoder.final_norm") if config.final_norm else x
        x = self.op("Mul", x, np.float32(config.d_model**-0.5)) if config.scale_output else x
        matrix = self.weights["embedding.weight" if config.tied_output else "output.weight"]
        x = self.product(self, x, *quantised(matrix))
        x = self.op("Add", x, self.weights["output_bias"]) if config.output_bias else x
        presents, self.outputs = self.outputs, []
        if beam == 1:
            self.output("logits", x)
        else:
            scores, best = self.op("TopK", self.op("LogSoftmax", x), [beam + 1], outputs=2)
            self.output("scores", scores)
            self.output("best", best, INT64)
        self.outputs += presents
        return self

    def embed(self):
        """The stack's input, and T5's attention bias or None."""
        config, encoding = self.config, self.stack == "encoder"
        tokens = self.input("tokens", INT64, ["batch", "length"])
        keys = self.input("positions", INT64, ["positions"])
        queries = keys if encoding else self.op("Gather", keys, [-1])
        rows, scales = quantised(self.weights["embedding.weight"])
        scales *= config.d_model**0.5 if config.scale_embeddings else 1
        x = self.op("Cast", self.op("Gather", rows, tokens), to=FLOAT)
        x = self.op("Mul", x, self.op("Gather", scales[:, None], tokens))
        if config.positions != "relative":
            return self.op("Add", x, self.op("Gather", sinusoids(config), queries)), None
        table = self.weights[f"{self.stack}.relative_positions.weight"]
        table = table[buckets(config, causal=not encoding)].T[None]
        origins = self.op("Sub", self.op("Unsqueeze", queries, [1]), [config.max_positions - 1])
        return x, self.op("Gather", table, self.op("Sub", keys, origins), axis=2)

    def residual(self, x, name, block):
        if self.config.norm_place == "pre":
            return self.op("Add", x, block(self.norm(x, f"{name}_norm"), name))
        return self.norm(self.op("Add", x, block(x, name)), f"{name}_norm")

    def norm(self, x, name):
        weight, epsilon = self.weights[f"{name}.weight"], self.config.norm_eps
        if self.config.norm == "rms":
            return self.op("RMSNormalization", x, weight, epsilon=epsilon)
        bias = self.weights[f"{name}.bias"]
        return self.op("LayerNormalization", x, weight, bias, epsilon=epsilon)

    def feed_forward(self, x, name):
        x = self.linear(x, f"{name}.expand")
        relu = self.config.activation == "relu"
        x = self.op("Relu", x) if relu else self.op("Mul", x, self.op("Sigmoid", x))
        return self.linear(x, f"{name}.contract")

    def attention(self, q, k, v, mask):
        scale = self.config.d_k**-0.5 if self.config.similarity == "scaled_dot" else 1.0
        return self.op("Attention", q, k, v, *([mask] if mask else []), scale=scale)

    def heads(self, x):
        x = self.op("Reshape", x, [0, 0, self.config.heads, self.config.d_k])
        return self.op("Transpose", x, perm=[0, 2, 1, 3])

    def merged(self, x):
        x = self.op("Transpose", x, perm=[0, 2, 1, 3])
        return self.op("Reshape", x, [0, 0, self.config.heads * self.config.d_k])

    def project(self, x, block, *parts):
        x = self.linear(x, *(f"{block}.{part}" for part in parts))
        widths = [self.config.heads * self.config.d_k] * len(parts)
        return self.op("Split", x, widths, axis=-1, outputs=len(parts))

    def linear(self, x, *names):
        def joined(kind):
            return np.concatenate([self.weights[f"{name}.{kind}"] for name in names])

        x = self.product(self, x, *quantised(joined("weight")))
        return self.op("Add", x, joined("bias")) if self.config.bias else x

    def op(self, kind, *inputs, outputs=1, **attributes):
        """Add a node. An input is a value's name, or else a constant."""
        names = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        results = [f"{kind}{len(self.nodes)}.{n}" for n in range(outputs)]
        self.nodes.append(helper.make_node(kind, names, results, **attributes))
        return results if outputs > 1 else results[0]

    def constant(self, value):
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def input(self, name, kind, shape):
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name, value, kind=FLOAT):
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def save(self, folder):
        graph = helper.make_graph(self.nodes, self.stack, self.inputs, self.outputs, self.constants)
        operators = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=11)
        path = folder / f"{self.stack}.onnx"
        onnx.save(model, path, save_as_external_data=True, location=f"{self.stack}.weights")
