"""Multi30k validation BLEU with one part of the model changed at a time, at an equal budget.

    python benchmarks/ablations.py MULTI30K WORK [--steps 300] [--threads 1]

Each run is a folder in WORK. Run the command again and it keeps those that are finished, and goes
on with the one that was cut short.
"""

import argparse
import gzip
import json
import statistics
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import seqglass
from seqglass.checkpoints import open_checkpoint
from seqglass.checkpoints.shapes import parameter_count
from seqglass.config import ModelConfig
from seqglass.evaluation import score_translations
from seqglass.files import write_whole

SHARED = {
    "vocab_size": 3000,
    "max_positions": 128,
    "dropout": 0.0,  # No pair is seen much more than once.
    "weight_decay": 0.1,
    "batch_tokens": 1024,
    "validate_every": 10**6,  # only at the end
    "precision": "float32",
    # Every family starts from nothing, and finds its own alignment.
    "init": "small",
    "guided_steps": 0,
    "output_bias": False,
    "sample_rare": False,
    "augment": 0.0,
    "epsilon": 1e-9,
    "warmup": 100,
}
SHAPE = {"d_model": 128, "d_ff": 384, "heads": 4, "encoder_layers": 2, "decoder_layers": 2}
LSTM = {"architecture": "lstm_attention"}

# A recipe that suits one family may cripple another, so each gets short trials: every
# rate in its first form, then its other forms at the best rate.
TRIAL_STEPS = 125
RATES = (0.004, 0.008, 0.016)
FORMS = {
    "pre-norm": [SHAPE],
    "post-norm": [SHAPE | {"norm_place": "post", "init": init} for init in ("small", "xavier")],
    "LSTM": [LSTM | {"encoder_layers": layers, "decoder_layers": layers} for layers in (1, 2)],
}
ROWS = {  # a family, and what changes in its best trial
    "default": ("pre-norm", {}),
    "1 head": ("pre-norm", {"heads": 1}),
    "no positions": ("pre-norm", {"positions": "none"}),
    "learned positions": ("pre-norm", {"positions": "learned"}),
    "no scaling": ("pre-norm", {"similarity": "dot"}),
    "post-norm": ("post-norm", {}),
    "LSTM with attention": ("LSTM", {}),
    "LSTM": ("LSTM", {"architecture": "lstm"}),
}
MORE_SEEDS = (1, 2)  # of the default
AT_HALF_RATE = ("no scaling", "post-norm", "default")  # The first two are the least stable.


def of_equal_size(settings):
    """An LSTM gets the width that brings it nearest to the Transformer's parameter count."""
    if "architecture" not in settings:
        return settings
    wanted = parameter_count(ModelConfig(SHARED["vocab_size"], **SHAPE, bias=False))
    shape = {name: settings[name] for name in ("architecture", "encoder_layers", "decoder_layers")}

    def distance(width):
        return abs(parameter_count(ModelConfig(SHARED["vocab_size"], width, **shape)) - wanted)

    return settings | {"d_model": min(range(2, 1024, 2), key=distance)}


@dataclass
class Bench:
    data: Path
    work: Path
    threads: int

    def files(self, part):
        return [self.data / f"{part}.{language}.gz" for language in ("en", "de")]

    def lines(self):
        return [gzip.decompress(p.read_bytes()).decode().splitlines() for p in self.files("val")]

    def run(self, settings, steps, seed=0, translate=True):
        settings = of_equal_size(settings)
        changes = [f"{k}={v}" for k, v in settings.items() if SHAPE.get(k) != v]
        name = ",".join([f"steps={steps}", f"seed={seed}", *sorted(changes)])
        kept = self.work / name / "result.json"
        if not kept.exists():
            seqglass.train(
                *self.files("train"),
                valid=self.files("val"),
                out=kept.parent,
                steps=steps,
                settings=SHARED | settings,
                seed=seed,
                threads=self.threads,
                progress=False,
            )
            write_whole(kept, json.dumps(self.measure(kept.parent, translate)))
        result = json.loads(kept.read_text())
        print(
            f"loss {result['loss']:.3f}  {name}  ({time.process_time():.0f} s of CPU)", flush=True
        )
        return result

    def measure(self, folder, translate):
        checkpoint, (sources, references) = open_checkpoint(folder), self.lines()
        tokens = sum(len(checkpoint.tokenizer.encode_target(line)) + 1 for line in references)
        with seqglass.load(folder, engine="torch", threads=self.threads) as model:
            search = {"raw": True, "beam": 4, "length_penalty": 1.0}
            return {
                "parameters": parameter_count(checkpoint.config),
                "loss": -sum(model.score(sources, references)) / tokens,
                "translations": model.translate(sources, **search) if translate else None,
            }

    def best_trial(self, forms):
        def best(trials):
            return min(trials, key=lambda one: self.run(one, TRIAL_STEPS, translate=False)["loss"])

        first = best([forms[0] | {"learning_rate": rate} for rate in RATES])
        return best([form | {"learning_rate": first["learning_rate"]} for form in forms])


def print_table(results, repeats, references):
    def scores(result):
        return score_translations(result["translations"], references, "de")

    default = scores(results["default"])["bleu"]
    print("\n| Model | Parameters | Loss | chrF | BLEU | BLEU minus the default's (95%) |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, result in results.items():
        own = scores(result)
        gap = own["bleu"].minus(default)
        low, high = gap.interval
        against = "" if name == "default" else f"{gap.value:+.1f} ({low:+.1f} to {high:+.1f})"
        print(
            f"| {name} | {result['parameters']:,} | {result['loss']:.2f} | "
            f"{own['chrf'].value:.1f} | {own['bleu'].value:.1f} | {against} |"
        )
    seeds = [results["default"], *repeats]
    bleus = [scores(result)["bleu"].value for result in seeds]
    losses = ", ".join(f"{result['loss']:.2f}" for result in seeds)
    print(
        f"\nThe default over {len(seeds)} seeds: BLEU {', '.join(f'{b:.1f}' for b in bleus)} "
        f"(deviation {statistics.stdev(bleus):.1f}), loss {losses}.\n{default.signature}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("multi30k", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", seqglass.TranslationWarning)
    bench, steps = Bench(arguments.multi30k, arguments.work, arguments.threads), arguments.steps

    best = {family: bench.best_trial(forms) for family, forms in FORMS.items()}
    rows = {name: best[family] | changes for name, (family, changes) in ROWS.items()}
    results = {name: bench.run(settings, steps) for name, settings in rows.items()}
    repeats = [bench.run(best["pre-norm"], steps, seed) for seed in MORE_SEEDS]
    for name in AT_HALF_RATE:
        halved = rows[name] | {"learning_rate": rows[name]["learning_rate"] / 2}
        results[f"{name}, at half the rate"] = bench.run(halved, steps)
    print_table(results, repeats, bench.lines()[1])


if __name__ == "__main__":
    main()
