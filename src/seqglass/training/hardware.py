"""Choosing the device, the precision and the number of threads, and measuring their speed."""

import os
import time
from collections.abc import Callable

import torch

from seqglass.config import ModelConfig
from seqglass.engines.torch.cpu import using_threads
from seqglass.engines.torch.cuda import avoid_cudnn_attention, has_bfloat16
from seqglass.errors import SeqglassError
from seqglass.model import build_model
from seqglass.training.native.kernels import Kernels
from seqglass.training.presets import FINE_TUNING_TOKENS, Speed

LANE_TOKENS = 256  # Fewer would leave a lane waiting for Python more than it computes.
MOST_LANES = 8
MOST_KERNELS = 192
# A step's matrix products, and the rest of it, in units of the time that bare products would take.
PRODUCT_COST, OTHER_COST = 1.4, 0.6


def choose_device(name: str | None) -> torch.device:
    if name not in (None, "cpu", "cuda"):
        raise SeqglassError(f"The device must be cpu or cuda, not {name!r}.")
    if name == "cpu" or (name is None and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise SeqglassError("PyTorch finds no CUDA device here. Train with --device cpu.")
    # Every process refuses, or those that have a GPU would wait for the others.
    rank, gpus = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if (processes := max(rank + 1, int(os.environ.get("LOCAL_WORLD_SIZE", 1)))) > gpus:
        raise SeqglassError(
            f"Each of the {processes} processes on this machine needs a GPU of its own, but "
            f"PyTorch finds {gpus}. Give torchrun --nproc-per-node {gpus}, or use --device cpu."
        )
    device = torch.device("cuda", rank)
    torch.cuda.set_device(device)
    avoid_cudnn_attention()
    return device


def choose_precision(name: str, device: torch.device, pretrained: bool = False) -> str:
    """What matrix products run in. Weights and the optimiser's state are always float32."""
    if name == "int16" and device.type != "cpu":
        raise SeqglassError("precision=int16 runs only on a CPU. Train with --device cpu.")
    if name != "auto":
        return name
    if device.type == "cuda":
        # A model that was not trained in float16 may have outgrown its range, as T5 has.
        return "bfloat16" if has_bfloat16(device) else "float32" if pretrained else "float16"
    # Fine-tuning's batches are small, and fill few lanes.
    if _kernels_pay(lanes=FINE_TUNING_TOKENS // LANE_TOKENS if pretrained else MOST_LANES):
        return "int16"
    # Without instructions for it, bfloat16 is several times slower than float32.
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"


def _kernels_pay(lanes: int) -> bool:
    """Whether the native kernels are built, and are the fastest way to train on this CPU."""
    try:
        kernels = Kernels()
    except SeqglassError:
        return False
    if torch.cpu._is_amx_tile_supported():  # Its bfloat16 tiles have many times a vector's rate.
        return False
    # A kernel uses one core, about twice as well as PyTorch, which can use them all.
    return kernels.beat_floats and torch.get_num_threads() <= 2 * lanes


def measure_speed(device: torch.device, precision: str, processes: int = 1) -> Speed:
    """Roughly the speed that training will sustain here."""
    keep_few_kernels()
    products = _seconds_per_operation(device, precision)
    if device.type != "cpu":
        flops = 1 / ((PRODUCT_COST + OTHER_COST) * products)
        return Speed(flops, measure_overhead(device, precision), processes)
    # However fast a CPU multiplies in 16 bits, the rest of a step goes at its float32 pace.
    others = _seconds_per_operation(device, "float32")
    threads = torch.get_num_threads()
    cores = min(threads, MOST_LANES) if precision == "int16" else threads
    flops = cores / (PRODUCT_COST * products + OTHER_COST * others)
    return Speed(flops, processes=processes)


def _seconds_per_operation(device: torch.device, precision: str) -> float:
    rows, width = (1024, 256) if device.type == "cpu" else (16_384, 512)
    multiply = Kernels().multiply if precision == "int16" else torch.matmul
    dtype = torch.float32 if precision == "int16" else getattr(torch, precision)
    x = torch.ones(rows, width, device=device, dtype=dtype)
    return _least_seconds(lambda: multiply(x, x[:width].T)[0, 0].item()) / (2 * rows * width**2)


def measure_overhead(device: torch.device, precision: str) -> float:
    """The seconds that a forward and backward pass takes for each layer, however small the layer.

    This is Python starting one kernel after another. A GPU spends a small model's step waiting
    for that, so its matrix speed alone would promise many times too many steps.
    """
    config = ModelConfig(vocab_size=8, d_model=16, d_ff=16, heads=2)
    with torch.random.fork_rng(devices=[]):
        model = build_model(config).to(device)
        ids, mixed = torch.full((2, 4), 4, device=device), precision != "float32"

        def one_pass() -> None:
            with torch.autocast(device.type, getattr(torch, precision), enabled=mixed):
                loss = model(ids, ids).sum()
            torch.autograd.grad(loss, list(model.parameters()))[0].sum().item()

        return _least_seconds(one_pass) / (config.encoder_layers + config.decoder_layers)


def _least_seconds(work: Callable[[], object]) -> float:
    """The fastest of ten runs. `work` must wait for the device, as reading a number does."""
    fastest = float("inf")
    with using_threads(1):
        for _ in range(10):
            started = time.perf_counter()
            work()
            fastest = min(fastest, time.perf_counter() - started)
    return fastest


def count_lanes(device: torch.device, tokens: int, precision: torch.dtype = torch.float32) -> int:
    """The number of lanes: threads that each run the model on their own share of `tokens`.

    A small model's operations are too short to split over cores, so this beats leaving the
    threads to PyTorch.
    """
    if device.type != "cpu":
        return 1
    threads = torch.get_num_threads()
    most = max(1, min(MOST_LANES, tokens // LANE_TOKENS))
    if precision == torch.int16:  # A kernel cannot use a second thread.
        return min(threads, most)
    return max(lanes for lanes in range(1, most + 1) if threads % lanes == 0)


def keep_few_kernels() -> None:
    """Bound the bfloat16 kernels that PyTorch compiles and keeps, one for each shape it meets.

    Batches seldom repeat a shape, and the usual 1,024 kernels take 800 MB. The limits are read
    once, at the process's first such product.
    """
    for name in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(name, str(MOST_KERNELS))
