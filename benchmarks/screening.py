"""What screening the vocabulary gains in time and costs in BLEU.

python benchmarks/screening.py DATA [MODEL] [--sets NAME ...] [--lines N] [--beams N ...]

DATA holds wmt/ and help/; docs/translating.md names their sources. The lines are spread evenly
over each set. The engine runs them with the screen and without in turn, a part at a time.
"""

import argparse
import re
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import sacrebleu

from seqglass.checkpoints import choose_task, open_checkpoint
from seqglass.engines import open_engine
from seqglass.engines.protocol import Request
from seqglass.files.reading import read_lines

# The stem of its files, and the language to translate into.
SETS = {
    "news-de": ("wmt/newstest2014.en-de", "de"),
    "news-fr": ("wmt/newstest2014.en-fr", "fr"),
    "help": ("help/test", "de"),
    "tune-news-de": ("wmt/newstest2013.en-de", "de"),
    "tune-news-fr": ("wmt/newstest2013.en-fr", "fr"),
    "tune-news-ro": ("wmt/newstest2013.en-de", "ro"),  # with no references
    "tune-help": ("help/valid", "de"),
    "tune-everyday": ("tatoeba/valid", "de"),
}
PART = 250


def sample(path, count):
    lines = [re.sub(r"<[^>]*>", "", line) for line in read_lines(path)]
    return lines[:: max(len(lines) // count, 1)][:count]


def compare(engines, requests, part):
    """For each engine, the best hypotheses and the seconds that they took."""
    found, seconds = [[] for _ in engines], [0.0 for _ in engines]
    turns = list(enumerate(engines))
    for _, engine in turns:  # to warm up
        engine.submit(requests[:1])[0].result()
    for first in range(0, len(requests), part):
        turns.reverse()
        for i, engine in turns:
            start = time.perf_counter()
            found[i] += [one.result()[0] for one in engine.submit(requests[first : first + part])]
            seconds[i] += time.perf_counter() - start
    return found, seconds


def measure(checkpoint, engines, name, beam, arguments):
    stem, target = SETS[name]
    task, tokenizer = choose_task(checkpoint, "en", target, None), checkpoint.tokenizer
    options = replace(task.search or checkpoint.search, beam=beam, stop_loops=True)
    lines = sample(arguments.data / f"{stem}.en.gz", arguments.lines)
    requests = [Request(tokenizer.encode_source(task.prefix + line), options) for line in lines]
    found, (full, screened) = compare(engines, requests, 1 if arguments.singly else PART)

    same = [(a, b) for a, b in zip(*found, strict=True) if a.tokens == b.tokens]
    errors = np.abs(np.concatenate([np.subtract(a.log_probs, b.log_probs) for a, b in same]))
    bleu = ["", ""]
    if (path := arguments.data / f"{stem}.{target}.gz").exists():
        references = [sample(path, arguments.lines)]
        texts = ([tokenizer.decode(one.tokens) for one in each] for each in found)
        before, after = (sacrebleu.corpus_bleu(each, references).score for each in texts)
        bleu = [f"{before:.2f}", f"{after - before:+.2f}"]
    speeds = [f"{len(lines) / full:.1f}", f"{full / screened:.2f}x"]
    return [name, str(beam), *speeds, *bleu, f"{len(same)} of {len(lines)}", f"{errors.mean():.4f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default="google-t5/t5-small")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS)[:3])
    parser.add_argument("--lines", type=int, default=3003)
    parser.add_argument("--beams", nargs="+", type=int, default=[1, 4])
    parser.add_argument("--threads", type=int)
    parser.add_argument("--singly", action="store_true", help="one sentence at a time")
    arguments = parser.parse_args()
    checkpoint = open_checkpoint(arguments.model)

    print("| Set | Beam | Sentences/s in full | Screened | BLEU in full | Screened ", end="")
    print("| Lines the same | Mean change of their log-probabilities |\n" + "|---" * 8 + "|")
    with (
        closing(open_engine(checkpoint, threads=arguments.threads, screen=False)) as full,
        closing(open_engine(checkpoint, threads=arguments.threads)) as screened,
    ):
        for name in arguments.sets:
            for beam in arguments.beams:
                cells = measure(checkpoint, [full, screened], name, beam, arguments)
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
