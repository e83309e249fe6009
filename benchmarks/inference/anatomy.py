"""The native engine alone, on t5-small: where its time goes and how it scales.

python benchmarks/inference/anatomy.py DATA
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import contestants
import models

from seqglass.checkpoints import choose_task, open_checkpoint
from seqglass.engines import open_engine
from seqglass.engines.native import _core
from seqglass.engines.protocol import Request

THREADS = 2


def own_peak():
    """Operations a second of our own product with all its data in cache: its own ceiling."""
    with ThreadPoolExecutor(THREADS) as pool:
        rates = pool.map(_core.peak_rate, [_core.kernels()[0]] * THREADS, [0.5] * THREADS)
        return 2 * sum(rates)


def time_split(lines):
    checkpoint = open_checkpoint(models.T5_SMALL)
    task = choose_task(checkpoint, target="de")
    sources = [checkpoint.tokenizer.encode_source(task.prefix + line) for line in lines]
    for beam in (1, 4):
        requests = [Request(source, replace(task.search, beam=beam)) for source in sources]
        with closing(open_engine(checkpoint, threads=THREADS)) as engine:
            peak, start = own_peak(), time.perf_counter()
            for future in engine.submit(requests):
                future.result()
            seconds, profile = time.perf_counter() - start, engine.profile()
        peak, rate = max(peak, own_peak()), 2 * profile.pop("multiply_adds") / seconds
        total = sum(profile.values())
        shares = ", ".join(f"{name} {spent / total:.0%}" for name, spent in profile.items())
        print(
            f"Beam {beam}: {rate / 1e9:.0f} of {peak / 1e9:.0f} G/s ({rate / peak:.0%}); {shares}"
        )


def threads(ours, job, lines):
    for name, variant, some in (
        ("Throughput", job, lines[:150]),
        ("One at a time", replace(job, singly=True), lines[:30]),
    ):
        one, two = (ours.run(replace(variant, threads=n), some)["seconds"] for n in (1, 2))
        print(f"{name}: 2 threads are {one / two:.2f} times as fast as 1")


def growth(ours, job, lines):
    small, large = (ours.run(job, lines[:100] * times) for times in (1, 10))
    print(
        f"Ten times the input: {large['seconds'] / small['seconds']:.1f} times the time, "
        f"{small['megabytes']:.0f} MB to {large['megabytes']:.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds wmt/")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    t5 = models.job_for(models.T5_SMALL, arguments.work)
    english, _ = models.news(arguments.data, models.TEST, "de", 300)
    time_split(english)
    ours = contestants.Contestant(contestants.ours)
    threads(ours, t5, english)
    growth(ours, t5, english)
