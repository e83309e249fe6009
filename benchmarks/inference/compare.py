"""seqglass beside its peers at their best settings, on newstest2014, in one interleaved run.

    python benchmarks/inference/compare.py DATA [--trained MODEL --language fr] [--before SOURCE]

Each peer's copy of a model, and its settings as searched on newstest2013, stay in the work folder.
Each row goes to stderr as it is done, and the tables of docs/performance.md to stdout at the end.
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


@dataclass(frozen=True)
class Row:
    title: str
    model: str | ModelConfig | None  # A shape gets random weights; None is --trained.
    lines: int
    tuning: int | str  # the lines to search settings on, or the row whose settings it takes
    options: dict = field(default_factory=dict)
    rounds: int = 3
    clock: str = "seconds"


ONE, BEAM, FIXED = {"singly": True}, {"beam": 4}, {"fixed_length": 32}
ROWS = {
    "greedy": Row("t5-small, greedy", T5_SMALL, 256, 64),
    "beam": Row("t5-small, beam 4", T5_SMALL, 96, 32, BEAM),
    "single": Row("t5-small, one sentence", T5_SMALL, 20, 6, ONE),
    "base": Row("t5-base, beam 4", T5_BASE, 24, "beam", BEAM),
    "trained": Row("A model trained here, greedy", None, 1000, 256),
    "start": Row("t5-small, warm start", T5_SMALL, 1, "single", ONE, clock="process_seconds"),
    "packing": Row("t5-small, first start", T5_SMALL, 1, "single", ONE, 1, "process_seconds"),
    "marian": Row("Marian shape, greedy", MARIAN, 64, "greedy", FIXED, rounds=1),
    "nllb": Row("NLLB-600M shape, greedy", NLLB, 16, "greedy", FIXED, rounds=1),
}


def job_of(name, arguments):
    row, work = ROWS[name], arguments.work
    if row.model is None:
        return models.job_for(arguments.trained, work, arguments.language, **row.options)
    if isinstance(row.model, ModelConfig):
        return models.job_for(models.random_model(row.model, work / name), work, **row.options)
    return models.job_for(row.model, work, **row.options)


def warm_up_lines(job, data):
    return models.news(data, models.TUNING, job.language, 2)[0]


def settings_of(engine, name, arguments):
    row, job = ROWS[name], job_of(name, arguments)
    count = row.lines * arguments.scale
    if isinstance(row.tuning, str):
        settings = settings_of(engine, row.tuning, arguments)
        # For the workers to end together, sentences of unequal length need more batches.
        batches = settings["workers"] ** (1 if job.fixed_length else 2)
        return settings | {"batch": min(settings["batch"], max(1, count // batches))}
    lines = models.tuning_lines(arguments.data, job.language, row.tuning * arguments.scale, count)
    folder = contestants.converted(engine, job, arguments.work)
    return contestants.best_settings(engine, job, folder, lines, warm_up_lines(job, arguments.data))


def peers_for(name, job, arguments, failures):
    """The peers that can do the job, converted and tuned."""
    entrants = {}
    for peer in arguments.peers:
        engine = PEERS[peer]
        if peer == "llama.cpp" and not job.singly:
            failures[peer] = "has a driver here only for single sentences"
            continue
        try:
            folder = contestants.converted(engine, job, arguments.work)
            entrants[peer] = Contestant(engine, folder, settings_of(engine, name, arguments))
        except ImportError as error:
            failures[peer] = f"is not installed ({error})"
        except RuntimeError as error:
            failures[peer] = f"did not run ({error})"
    return entrants


def our_side(cache, before):
    older = {"seqglass before": contestants.seqglass(cache / "before", before)} if before else {}
    return {"seqglass": contestants.seqglass(cache / "now")} | older


def race(entrants, run, rounds, failures, everyone):
    """Each entrant's result in each round. The order reverses, so that a drift cancels.

    Unless `everyone` goes on, the later rounds are between seqglass and the fastest peer.
    """
    results, names = {}, list(entrants)
    for _ in range(rounds):
        for name in names:
            try:
                result = run(entrants[name])
            except RuntimeError as error:
                if name == "seqglass":
                    raise
                failures[name] = f"did not run ({error})"
            else:
                results.setdefault(name, []).append(result)
                written = sum(map(len, result["outputs"]))
                print(f"  {name}: {result['time']:.2f} s, {written} characters", file=sys.stderr)
        names = [name for name in reversed(names) if name not in failures]
        if not everyone and (peers := PEERS.keys() & names):
            fastest = min(peers, key=lambda peer: results[peer][0]["time"])
            names = [name for name in names if name in ("seqglass", fastest)]
    return results


def compare(name, arguments):
    row, job, failures = ROWS[name], job_of(name, arguments), {}
    starting = row.clock == "process_seconds"
    count = row.lines if starting else row.lines * arguments.scale
    lines, references = models.news(arguments.data, models.TEST, job.language, count)
    warm_up = [] if starting else warm_up_lines(job, arguments.data)
    print(row.title, file=sys.stderr)

    def run(entrant):
        result = entrant.run(job, lines, warm_up)
        return result | {"time": result[row.clock]}

    rounds = 0 if arguments.prepare else row.rounds
    if name == "packing":
        with TemporaryDirectory(dir=arguments.work) as empty:
            entrants = our_side(Path(empty), arguments.before)
            results = race(entrants, run, rounds, failures, everyone=True)
    else:
        entrants = our_side(arguments.work / "packed", arguments.before)
        for entrant in entrants.values():
            entrant.run(job, [])  # packs the weights, if this build has not yet
        entrants |= peers_for(name, job, arguments, failures)
        results = race(entrants, run, rounds, failures, everyone=job.singly)

    def speed(engine, seconds):
        if starting:
            return f"{seconds:.2f} s"
        rate, outputs = len(lines) / seconds, results[engine][0]["outputs"]
        words = f"{1000 / rate:.0f} ms" if job.singly else f"{rate:,.{1 if rate < 100 else 0}f}/s"
        if job.fixed_length:  # Random weights do not translate.
            return words
        return f"{words} ({sacrebleu.corpus_bleu(outputs, [references]).score:.1f})"

    searched = entrants.keys() & PEERS if isinstance(row.tuning, int) else ()
    return Outcome(row.title, results, speed, {p: entrants[p].settings for p in searched}, failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds wmt/")
    parser.add_argument("--trained", default="pocket", help="a model from `seqglass train`")
    parser.add_argument("--language", choices=["de", "fr"], default="de", help="its target")
    parser.add_argument("--before", type=Path, help="the src/ of an older seqglass, built")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"))
    parser.add_argument("--prepare", action="store_true", help="only pack, convert and search")
    parser.add_argument("--scale", type=int, default=1, help="take so many times the lines")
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

    sys.stdout.reconfigure(line_buffering=True)
    print(f"- {contestants.CPU}; seqglass's kernel is {_core.kernels()[0]}")
    for peer in arguments.peers:
        with suppress(ImportError):
            print("-", peer, PEERS[peer].version())
    outcomes = []
    try:
        for name in arguments.only:
            outcomes.append(compare(name, arguments))
            sys.stderr.write(outcomes[-1].summary())
    finally:  # An interrupted run still gives the rows that it finished.
        print_tables(outcomes)


if __name__ == "__main__":
    main()
