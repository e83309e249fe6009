"""llama.cpp in Q8_0 through its C API, on one sentence at a time, greedy, with a T5 model.

LLAMA_CPP names the folder with its lib/ and include/. Build it for the CPU at hand: conda-forge's
build uses no AVX.
"""

import os
import re
import sys
from pathlib import Path

import numpy as np

from engines.batches import in_batches

# The parts of llama.h that are used. The compiler fills in each "...".
API = """
struct llama_model_params { ...; };
struct llama_context_params { int32_t n_threads, n_threads_batch; ...; };
struct llama_batch { ...; };
void llama_backend_init(void);
struct llama_model_params llama_model_default_params(void);
struct llama_context_params llama_context_default_params(void);
struct llama_model *llama_model_load_from_file(const char *, struct llama_model_params);
struct llama_context *llama_init_from_model(struct llama_model *, struct llama_context_params);
const struct llama_vocab *llama_model_get_vocab(const struct llama_model *);
int32_t llama_vocab_n_tokens(const struct llama_vocab *);
struct llama_memory_i *llama_get_memory(const struct llama_context *);
void llama_memory_clear(struct llama_memory_i *, bool);
struct llama_batch llama_batch_get_one(int32_t *, int32_t);
int32_t llama_encode(struct llama_context *, struct llama_batch);
int32_t llama_decode(struct llama_context *, struct llama_batch);
float *llama_get_logits(struct llama_context *);
"""
NAMES = {
    "self_attention_norm": "attn_norm",
    "cross_attention_norm": "cross_attn_norm",
    "feed_forward_norm": "ffn_norm",
    "feed_forward.expand": "ffn_up",
    "feed_forward.contract": "ffn_down",
    "self_attention": "attn",
    "cross_attention": "cross_attn",
    ".query": "_q",
    ".key": "_k",
    ".value": "_v",
    ".output": "_o",
    "relative_positions": "blk.0.attn_rel_b",
    "final_norm": "output_norm",
    "embedding": "token_embd",
    "encoder": "enc",
    "decoder": "dec",
    "layers": "blk",
}


def version():
    """With the instruction sets that it was built for, on which its speed depends."""
    import ctypes
    from importlib.metadata import version

    path = Path(os.environ.get("LLAMA_CPP", ""), "lib/libllama.so").resolve()
    if not path.exists():
        raise ImportError("LLAMA_CPP names no folder with lib/libllama.so")
    library = ctypes.CDLL(path)
    library.llama_print_system_info.restype = library.ggml_version.restype = ctypes.c_char_p
    library.llama_backend_init()
    features = re.findall(r"(\w+) = 1", library.llama_print_system_info().decode())
    ggml = library.ggml_version().decode()
    return f"on ggml {ggml} with {' '.join(features)} (gguf {version('gguf')})"


def choices(job):
    return job.batching()


def convert(checkpoint, job, folder):
    import cffi
    import gguf

    config, writer = checkpoint.config, gguf.GGUFWriter(folder / "model.gguf", "t5")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_positions)
    writer.add_embedding_length(config.d_model)
    writer.add_feed_forward_length(config.d_ff)
    writer.add_block_count(config.encoder_layers)
    writer.add_head_count(config.heads)
    writer.add_layer_norm_rms_eps(config.norm_eps)
    writer.add_relative_attn_buckets_count(config.relative_buckets)
    for name, values in checkpoint.weights.items():
        exact = values.ndim == 1 or "relative" in name
        kind = gguf.GGMLQuantizationType["F32" if exact else "Q8_0"]
        for ours, theirs in NAMES.items():
            name = name.replace(ours, theirs)
        writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    root, binding = Path(os.environ["LLAMA_CPP"]).resolve(), cffi.FFI()
    binding.cdef(API)
    paths = {"library_dirs": [f"{root}/lib"], "runtime_library_dirs": [f"{root}/lib"]}
    paths["include_dirs"] = [f"{root}/include"]
    binding.set_source(
        "_llama", "#include <llama.h>", libraries=["llama"], extra_compile_args=["-w"], **paths
    )
    binding.compile(str(folder))


def load(job, folder, settings):
    sys.path.append(str(folder))
    from _llama import ffi, lib

    lib.llama_backend_init()
    path = bytes(folder / "model.gguf")
    model = lib.llama_model_load_from_file(path, lib.llama_model_default_params())
    vocab_size = lib.llama_vocab_n_tokens(lib.llama_model_get_vocab(model))
    options = lib.llama_context_default_params()
    options.n_threads = options.n_threads_batch = job.threads // settings["workers"]
    context = lib.llama_init_from_model(model, options)

    def run(function, tokens):
        array = ffi.new("int32_t[]", tokens)
        if status := function(context, lib.llama_batch_get_one(array, len(tokens))):
            raise RuntimeError(f"llama.cpp gave status {status}.")

    def translate(source):
        lib.llama_memory_clear(lib.llama_get_memory(context), False)
        run(lib.llama_encode, source)
        output = [job.start_id]
        while output[-1] != job.end_id and len(output) <= job.limit(len(source)):
            run(lib.llama_decode, output[-1:])
            logits = ffi.buffer(lib.llama_get_logits(context), 4 * vocab_size)
            output.append(int(np.frombuffer(logits, np.float32).argmax()))
        return output[1:]

    return in_batches(job, settings, lambda sources: list(map(translate, sources)))
