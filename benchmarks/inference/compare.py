"""seqglass beside its peers at their best settings, on newstest2014, in one interleaved run.

    python benchmarks/inference/compare.py DATA [--trained MODEL] [--before SOURCE]

Each peer's copy of a model, and its settings as searched on newstest2013, stay in the work folder.
Progress goes to stderr, and Markdown tables to stdout.
"""

import argparse
import compileall
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import contestants
import models
import sacrebleu
from contestants import PEERS, Contestant
from models import MARIAN, NLLB, T5_BASE, T5_SMALL
from tables import Outcome, print_tables

import seqglass
from seqglass.config import ModelConfig
from seqglass.engines.native import _core

FAR_BEHIND = 1.3  # A peer this many times slower than the fastest peer runs no further rounds.


@dataclass(frozen=True)
class Row:
    title: str
    model: str | ModelConfig | None  # A shape gets random weights; None is --trained.
    lines: int
    tuning: int | str  # the lines to search settings on, or the row whose settings it takes
    options: dict = field(default_factory=dict)
    clock: str = "seconds"


ONE, BEAM, FIXED = {"singly": True}, {"beam": 4}, {"fixed_length": 32}
ROWS = {
    "greedy": Row("t5-small, greedy", T5_SMALL, 384, 128),
    "beam": Row("t5-small, beam 4", T5_SMALL, 128, 32, BEAM),
    "single": Row("t5-small, one sentence", T5_SMALL, 32, 6, ONE),
    "base": Row("t5-base, beam 4", T5_BASE, 32, "beam", BEAM),
    "trained": Row("A model trained here, greedy", None, 1500, 512),
    "marian": Row("Marian shape, greedy", MARIAN, 256, 128, FIXED),
    "nllb": Row("NLLB-600M shape, greedy", NLLB, 32, "marian", FIXED),
    "start": Row("t5-small, warm start", T5_SMALL, 1, "single", ONE, "process_seconds"),
    "packing": Row("t5-small, first start", T5_SMALL, 1, "single", ONE, "process_seconds"),
}


def job_of(name, arguments):
    row = ROWS[name]
    model, target = row.model or arguments.trained, None
    if isinstance(model, ModelConfig):
        model = models.random_model(model, arguments.work / f"{name}-shape")
    elif row.model:
        target = "de"
    return models.job_for(model, arguments.work, target, **row.options)


def warm_up_lines(job, data):
    return models.news(data, models.TUNING, job, 2)[0]


def settings_of(engine, name, arguments):
    row, job = ROWS[name], job_of(name, arguments)
    if isinstance(row.tuning, str):
        settings = settings_of(engine, row.tuning, arguments)
        share = max(1, row.lines // settings["workers"])  # so that no worker is left idle
        return settings | {"batch": min(settings["batch"], share)}
    lines, _ = models.news(arguments.data, models.TUNING, job, row.tuning)
    folder = contestants.converted(engine, job, arguments.work)
    return contestants.best_settings(engine, job, folder, lines, warm_up_lines(job, arguments.data))


def peers_for(name, job, arguments, failures):
    """The peers that can do the job, converted and tuned."""
    entrants = {}
    for peer in arguments.peers:
        engine = PEERS[peer]
        if peer == "llama.cpp" and not job.singly:
            continue
        try:
            folder = contestants.converted(engine, job, arguments.work)
            entrants[peer] = Contestant(engine, folder, settings_of(engine, name, arguments))
        except ImportError as error:
            failures[peer] = f"is not installed: {error}"
        except RuntimeError as error:
            failures[peer] = f"did not run: {error}"
    return entrants


def our_side(job, cache, before):
    entrants = {"seqglass": contestants.seqglass(cache / "now")}
    if before and not job.fixed_length:
        entrants["seqglass before"] = contestants.seqglass(cache / "before", before)
    return entrants


def race(entrants, run, rounds, failures):
    """Each entrant's result in each round. The order turns round, so that a drift cancels."""
    results, names = {}, list(entrants)
    for _ in range(rounds):
        for name in names:
            try:
                result = run(entrants[name])
            except RuntimeError as error:
                if name == "seqglass":
                    raise
                failures[name] = f"did not run: {error}"
            else:
                results.setdefault(name, []).append(result)
                print(f"  {name}: {result['time']:.2f} s", file=sys.stderr)
        best = {name: min(one["time"] for one in results[name]) for name in results.keys() & PEERS}
        far = {name for name in best if best[name] > FAR_BEHIND * min(best.values())}
        names = [name for name in reversed(names) if name not in far | failures.keys()]
    return results


def compare(name, arguments):
    row, job, failures = ROWS[name], job_of(name, arguments), {}
    lines, references = models.news(arguments.data, models.TEST, job, row.lines)
    warm_up = warm_up_lines(job, arguments.data) if row.clock == "seconds" else []
    print(row.title, file=sys.stderr)

    def run(entrant):
        result = entrant.run(job, lines, warm_up)
        return result | {"time": result[row.clock]}

    if name == "packing":
        with TemporaryDirectory(dir=arguments.work) as empty:
            entrants = our_side(job, Path(empty), arguments.before)
            results = race(entrants, run, min(arguments.rounds, 1), failures)
    else:
        entrants = our_side(job, arguments.work / "packed", arguments.before)
        race(entrants, load_only(job), 1, failures)
        entrants |= peers_for(name, job, arguments, failures)
        results = race(entrants, run, arguments.rounds, failures)

    def speed(seconds):
        if row.clock == "process_seconds":
            return f"{seconds:.2f} s"
        rate = len(lines) / seconds
        return f"{1000 / rate:.1f} ms" if job.singly else f"{rate:,.{1 if rate < 100 else 0}f}/s"

    bleu = {
        entrant: sacrebleu.corpus_bleu(rounds[0]["outputs"], [references]).score
        for entrant, rounds in results.items()
        if len(lines) > 1 and not job.fixed_length
    }
    settings = {peer: entrants[peer].settings for peer in entrants.keys() & PEERS}
    return Outcome(row.title, results, speed, bleu, settings, failures)


def load_only(job):
    """A run that packs the weights, if this build has not yet, and translates nothing."""
    return lambda entrant: {"time": entrant.run(job, [])["process_seconds"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds wmt/")
    parser.add_argument("--trained", default="pocket", help="a model from `seqglass train`")
    parser.add_argument("--before", type=Path, help="the src/ of an older seqglass, built")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"))
    parser.add_argument("--rounds", type=int, default=3, help="0 only converts, searches and packs")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    if arguments.before and not (arguments.before / "seqglass").is_dir():
        parser.error(f"{arguments.before} holds no seqglass package.")
    if not (arguments.data / "wmt").is_dir():
        parser.error(f"{arguments.data} holds no wmt folder.")
    arguments.work = arguments.work.resolve()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for source in filter(None, (Path(seqglass.__file__).parent, arguments.before)):
        compileall.compile_dir(source, quiet=1)  # as installing does

    print(f"{contestants.CPU}, kernel {_core.kernels()[0]}")
    for peer in arguments.peers:
        with suppress(ImportError):
            print(peer, PEERS[peer].version())
    outcomes = []
    try:
        for name in arguments.only:
            outcomes.append(compare(name, arguments))
    finally:  # An interrupted run still gives the rows that it finished.
        print_tables(outcomes)


if __name__ == "__main__":
    main()
