"""Training and translating on a GPU, with random weights and tokens, so nothing is downloaded.

    python benchmarks/gpu.py [--seconds 10] [--device cuda]

Training is set against the speed that `--minutes` plans with. Every row is measured again with
cuDNN's attention allowed, which is PyTorch's default and which seqglass turns off.
"""

import argparse
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch

from seqglass.checkpoints import Checkpoint
from seqglass.config import SearchOptions
from seqglass.engines.protocol import Request
from seqglass.engines.torch import TorchEngine
from seqglass.training import hardware
from seqglass.training.batches import PairStore, Position, shuffled_batches
from seqglass.training.initialization import initial_model, new_model
from seqglass.training.loss import always_scored
from seqglass.training.presets import Resources, plan_new
from seqglass.training.recipe import Budget
from seqglass.training.trainer import Trainer

T5 = {"positions": "relative", "norm": "rms", "norm_place": "pre", "bias": False}
RUNS = {  # preset, pairs in the corpus, settings
    "tiny, smallest": ("tiny", 1000, {}),
    "tiny, middle": ("tiny", 30_000, {}),
    "tiny, largest": ("tiny", 5_000_000, {}),
    "base": ("base", 5_000_000, {}),
    "base with T5's attention": ("base", 5_000_000, T5),
}
SEARCH = SearchOptions(beam=4, min_length=24, max_length=24, max_extra_length=None)


def sentences(config, count, seed):
    """From 5 to 40 tokens each."""
    random = np.random.default_rng(seed)
    for length in random.integers(4, 40, count):
        yield [*random.integers(4, config.vocab_size, length).tolist(), config.end_id]


def rate(work, seconds, cudnn):
    """Calls of `work` a second, after one to warm up."""
    torch.backends.cuda.enable_cudnn_sdp(cudnn)
    work()
    started, calls = time.perf_counter(), 0
    while (took := time.perf_counter() - started) < seconds:
        work()
        calls += 1
    return calls / took


def training(plan, device, seconds):
    store = PairStore((ids, ids[::-1]) for ids in sentences(plan.config, 20_000, seed=0))
    batches = enumerate(shuffled_batches(store, plan.recipe.batch_tokens, 0, Position()), 1)
    model, aligner = initial_model(plan.config, plan.recipe, store, planned_epochs=1, seed=0)
    scored = always_scored(plan.recipe, store.target_counts)
    with Trainer(model.to(device), plan.config, plan.recipe, 0, scored, aligner=aligner) as trainer:

        def step():
            number, (batch, _) = next(batches)
            trainer.step(batch, number, 1e-5)

        return [rate(step, seconds, cudnn) for cudnn in (False, True)]


def translating(plan, device, seconds, at_once):
    config = replace(plan.config, dropout=0.0)
    state = new_model(config, plan.recipe, seed=0).state_dict()
    weights = {name: weight.numpy() for name, weight in state.items()}
    checkpoint = Checkpoint("random", "seqglass", config, SEARCH, None, weights)
    seeds = iter(range(10**9))
    with closing(TorchEngine(checkpoint, device=str(device))) as engine:

        def translate():
            requests = [Request(ids, SEARCH) for ids in sentences(config, at_once, next(seeds))]
            for future in engine.submit(requests):
                future.result()

        return [at_once * rate(translate, seconds, cudnn) for cudnn in (False, True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--seconds", type=float, default=8, help="of each measurement")
    parser.add_argument("--only", choices=RUNS, help="one of the models")
    arguments = parser.parse_args()
    device, seconds = hardware.choose_device(arguments.device), arguments.seconds
    precision = hardware.choose_precision("auto", device)
    speed = hardware.measure_speed(device, precision)
    print(
        f"{speed.flops / 1e12:.3g} TFLOP/s in {precision}, {1000 * speed.overhead:.2f} ms a layer"
    )
    plans = {
        name: plan_new(preset, Resources(pairs, 130 * pairs, Budget(epochs=100), speed), settings)
        for name, (preset, pairs, settings) in RUNS.items()
        if arguments.only in (None, name)
    }

    print("\n| Training, steps a second | Planned | Measured | With cuDNN |\n|---|---|---|---|")
    for name, plan in plans.items():
        planned = 1 / speed.step_seconds(plan.config, plan.recipe)
        ours, cudnn = training(plan, device, seconds)
        print(f"| {name} | {planned:.1f} | {ours:.1f} | {cudnn:.1f} |", flush=True)

    print("\n| Beam 4, sentences a second | At once | Measured | With cuDNN |\n|---|---|---|---|")
    for name, plan in list(plans.items())[-2:]:
        for at_once in (1, 256):
            ours, cudnn = translating(plan, device, seconds, at_once)
            print(f"| {name} | {at_once} | {ours:.1f} | {cudnn:.1f} |", flush=True)


if __name__ == "__main__":
    main()
