"""The engines as contestants: converting a model for each, finding its settings, and running it."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import ModuleType

from engines import ctranslate2, llama_cpp, onnx_runtime, openvino, ours

from seqglass.checkpoints import open_checkpoint

PEERS = {
    "CTranslate2": ctranslate2,
    "ONNX Runtime": onnx_runtime,
    "OpenVINO": openvino,
    "llama.cpp": llama_cpp,
}
CPU_INFO = dict(re.findall(r"(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
CPU = f"{CPU_INFO.get('model name')}, model {CPU_INFO.get('model')}"


@dataclass(frozen=True)
class Contestant:
    engine: ModuleType
    folder: Path = Path()  # a peer's copy of the model
    settings: dict = field(default_factory=dict)
    # The idle threads of NumPy's BLAS would spin on a peer's cores.
    environment: dict = field(default_factory=lambda: {"OPENBLAS_NUM_THREADS": "1"})

    def run(self, job, lines, warm_up=()):
        """The outputs, the seconds for `lines` and for the whole process, and the peak memory."""
        request = {"engine": self.engine.__name__, "job": asdict(job), "folder": str(self.folder)}
        request |= {"settings": self.settings, "warm_up": warm_up, "lines": lines}
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, Path(__file__).with_name("timed.py")],
            input=json.dumps(request),
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            print(done.stderr[-3000:], file=sys.stderr)
            raise RuntimeError(f"its process ended with status {done.returncode}")
        return json.loads(done.stdout) | {"process_seconds": time.perf_counter() - start}


def seqglass(cache, source=None):
    """The installed seqglass, or the one whose built package is in the folder `source`."""
    path = {"PYTHONPATH": str(source.resolve())} if source else {}
    return Contestant(ours, environment={"SEQGLASS_CACHE": str(cache)} | path)


def converted(engine, job, work):
    """The folder with the peer's copy of the model, made once."""
    version, checkpoint = engine.version(), open_checkpoint(job.model)
    stamp = checksum(checkpoint.weight_files[0].stat().st_mtime_ns, version)
    folder = work / f"{Path(job.model).name}.{engine.__name__}.beam{job.beam}.{stamp}"
    if not folder.exists():
        partial = work / f"{folder.name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        engine.convert(checkpoint, job, partial)
        partial.rename(folder)
    return folder


def best_settings(engine, job, folder, lines, warm_up):
    """The peer's best settings, found one at a time, each keeping the best of those before.

    Each trial is remembered, so an interrupted search goes on where it stopped.
    """
    record = folder / f"trials.{checksum(CPU, job.singly, lines)}.json"
    trials = json.loads(record.read_text()) if record.exists() else {}

    def seconds(settings):
        key = json.dumps(settings)
        if key not in trials:
            trials[key] = Contestant(engine, folder, settings).run(job, lines, warm_up)["seconds"]
            record.write_text(json.dumps(trials, indent=1))
            print(f"  {engine.__name__} {key}: {trials[key]:.2f} s", file=sys.stderr)
        return trials[key]

    choices = engine.choices(job)
    best = {name: values[0] for name, values in choices.items()}
    for name, values in choices.items():
        trying = [best | {name: value} for value in values]
        best = min((s for s in trying if s["batch"] * s["workers"] <= len(lines)), key=seconds)
    return best


def checksum(*values):
    return f"{zlib.crc32(repr(values).encode()):08x}"
