"""CTranslate2 in int8."""

import os
import sys
from pathlib import Path

from engines.batches import in_batches


def version():
    from importlib.metadata import version

    return version("ctranslate2")


def choices(job):
    """It uses MKL only on Intel. Forced on AMD, that is several times slower."""
    cpu = Path("/proc/cpuinfo").read_text()
    products = ["packed MKL", "MKL", "oneDNN"] if "GenuineIntel" in cpu else ["oneDNN"]
    isa = ["default", "AVX512"] if "avx512f" in cpu else ["default"]
    return {"product": products, "isa": isa} | job.batching()


def convert(checkpoint, job, folder):
    from functools import partialmethod
    from unittest.mock import patch

    from ctranslate2.specs import TransformerSpec

    from seqglass.checkpoints.export import export

    # Our export is float32. Quantising that at each start would count against the peer.
    quantised = partialmethod(TransformerSpec.optimize, quantization="int8")
    with patch.object(TransformerSpec, "optimize", quantised):
        export(checkpoint, "ctranslate2", folder)


def load(job, folder, settings):
    os.environ["CT2_USE_MKL"] = str(int("MKL" in settings["product"]))
    os.environ["CT2_PACKED_GEMM"] = str(int("packed" in settings["product"]))
    if settings["isa"] != "default":
        os.environ["CT2_FORCE_CPU_ISA"] = settings["isa"]
    # It imports these if they are installed, which its users need not pay for.
    sys.modules["torch"] = sys.modules["transformers"] = None
    import ctranslate2

    translator = ctranslate2.Translator(
        str(folder),
        compute_type="int8",
        inter_threads=settings["workers"],
        intra_threads=job.threads // settings["workers"],
    )

    def translate_batch(sources):
        results = translator.translate_batch(
            sources,
            beam_size=job.beam,
            length_penalty=job.length_penalty,
            min_decoding_length=job.fixed_length or 0,
            max_decoding_length=job.limit(len(sources[0])),
        )
        return [result.hypotheses[0] for result in results]

    return in_batches(job, settings, translate_batch, tokens=str)
