"""From a corpus to all that the loop needs: a plan, a vocabulary, token ids and a model."""

import csv
import os
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO, Any

import torch

from seqglass.checkpoints import Checkpoint, Task, choose_task, open_checkpoint
from seqglass.checkpoints.hub import POCKET
from seqglass.checkpoints.tokenizers.sentencepiece import SentencePieceTokenizer
from seqglass.config import ModelConfig, SearchOptions
from seqglass.corpus.filtering import Corpus, IdPair
from seqglass.corpus.pairs import Pair
from seqglass.errors import SeqglassError
from seqglass.files import replacing
from seqglass.model import Model
from seqglass.model.weights import load_model
from seqglass.training import hardware
from seqglass.training.alignment import Aligner
from seqglass.training.batches import PairStore
from seqglass.training.counts import count_corpus
from seqglass.training.extension import extended_record
from seqglass.training.folder import RunFolder
from seqglass.training.initialization import initial_model
from seqglass.training.lora import add_adapters
from seqglass.training.options import TrainOptions
from seqglass.training.presets import Resources, Speed, plan_fine_tuning, plan_new
from seqglass.training.recipe import Recipe
from seqglass.training.vocabulary import learn_vocabulary
from seqglass.training.wordwise import WordwiseTokenizer

Languages = tuple[str | None, str | None]
_FREE_TO_CHANGE = {"pass_tokens", "checkpoint_seconds"}  # They do not alter what is learned.
_CHANGES = {
    "data": "the sentence pairs",
    "languages": "the languages",
    "preset": "the preset",
    "base_weights": "the base model",
    "prefix": "the prefix",
    "settings": "the --set values",
    "seed": "the seed",
}


@dataclass(frozen=True)
class RunPlan:
    """A run's settings and vocabulary, which the main process makes or reads back for them all."""

    record: dict[str, Any]  # run.json
    vocabulary: bytes = b""  # for a new model
    extends: dict[str, Any] | None = None  # the folder's record, if this one has a larger budget


def open_base(options: TrainOptions) -> Checkpoint | None:
    """The model to fine-tune, which is never the run's own folder, though a folder wins a name."""
    if options.base is None:
        return None
    if os.path.realpath(options.base) != os.path.realpath(options.out):
        return open_checkpoint(options.base)
    if options.base == POCKET.name:
        return replace(open_checkpoint(POCKET), name=POCKET.name)
    raise SeqglassError(f"--base and --out are both {options.out}. Give another --out.")


def plan_run(
    options: TrainOptions,
    corpus: Corpus,
    languages: Languages,
    base: Checkpoint | None,
    folder: RunFolder,
    speed_and_precision: tuple[Speed, str],
) -> RunPlan:
    """Plan a new run, or read back the plan of the run that the folder holds."""
    command = {
        "data": corpus.digest,
        "languages": list(languages),
        "preset": None if base else options.preset or "tiny",
        "budget": asdict(options.budget),
        "base_weights": base and _checksum(base),
        "prefix": options.prefix,
        "settings": {k: v for k, v in options.settings.items() if k not in _FREE_TO_CHANGE},
        "seed": options.seed,
    }
    speed, precision = speed_and_precision
    characters = corpus.source_characters + corpus.target_characters
    resources, vocabulary = Resources(corpus.pairs, characters, options.budget, speed), b""
    if record := folder.read_record():
        _refuse_changes(record, command, folder)
        # Fine-tuning saves a model before its first step. Without a checkpoint it starts anew.
        if base is None or record["finished"] or folder.can_resume:
            return _stored_plan(record, options, resources, precision, folder)

    if base is None:
        plan = plan_new(options.preset or "tiny", resources, options.settings)
        vocabulary = learn_vocabulary(corpus.sample(plan.recipe), plan.config.vocab_size)
        config = replace(plan.config, vocab_size=SentencePieceTokenizer(vocabulary).size)
    else:
        plan = plan_fine_tuning(base.config, base.search, resources, options.settings)
        config = plan.config
    record = {
        "command": command,
        "model": asdict(config),
        "recipe": asdict(replace(plan.recipe, precision=precision)),  # type: ignore[arg-type]
        "search": None if base else asdict(plan.search),
        "planned_epochs": resources.tokens_within_budget(config, plan.recipe) / resources.tokens,
        "finished": False,
    }
    folder.write_record(record)
    folder.write_vocabulary(vocabulary)
    return RunPlan(record, vocabulary)


def _stored_plan(
    record: dict[str, Any],
    options: TrainOptions,
    resources: Resources,
    precision_here: str,
    folder: RunFolder,
) -> RunPlan:
    """The plan of the run that the folder holds, with what may change in it."""
    recipe = record["recipe"]
    recipe |= {k: v for k, v in options.settings.items() if k in _FREE_TO_CHANGE}
    if recipe.get("precision") == "int16" and precision_here != "int16":
        recipe["precision"] = "float32"  # "auto" chose kernels that are missing or slow here.
    extends = None
    if record["command"].get("budget") != asdict(options.budget):
        with folder.reading(folder.record):
            extends, record = record, extended_record(record, resources, folder)
    if options.base is not None or record["finished"]:
        return RunPlan(record, b"", extends)
    return RunPlan(record, folder.read_vocabulary(extends or record), extends)


def _checksum(base: Checkpoint) -> int:
    checksum = 0
    for name in sorted(base.weights):
        checksum = zlib.crc32(base.weights[name].data, checksum)
    return checksum


def _refuse_changes(record: dict[str, Any], command: dict[str, Any], folder: RunFolder) -> None:
    changes = []
    for key, what in _CHANGES.items():
        if (before := record["command"].get(key)) != command[key]:
            if isinstance(before, dict):
                before = ", ".join(f"{k}={v}" for k, v in before.items() if v is not None) or "none"
            changes.append(what if key in ("data", "base_weights") else f"{what} (was {before})")
    if changes:
        kind = "a finished" if record["finished"] else "an unfinished"
        raise SeqglassError(
            f"{folder.path} holds {kind} run that differs in {' and '.join(changes)}. "
            "Give another --out, or delete the folder to start again."
        )


def blank_checkpoint(
    options: TrainOptions, plan: RunPlan, languages: Languages, base: Checkpoint | None
) -> tuple[Checkpoint, Recipe]:
    """The checkpoint that the run will save, with no trained weights yet, and its recipe."""
    config, recipe = ModelConfig(**plan.record["model"]), Recipe(**plan.record["recipe"])
    if base is not None:
        task = _fine_tuned_task(base, languages, options.prefix)
        search = task.search or base.search
        config = replace(config, start_id=search.first_input(config))
        tasks = (replace(task, search=None),)
        return replace(base, config=config, search=search, weight_files=(), tasks=tasks), recipe
    search = SearchOptions(**_tuples(plan.record["search"]))
    tokenizer = WordwiseTokenizer(plan.vocabulary)
    task = Task(*languages, prefix=options.prefix or "")
    blank = Checkpoint(str(options.out), "seqglass", config, search, tokenizer, {}, tasks=(task,))
    return blank, recipe


def _tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}


def _fine_tuned_task(base: Checkpoint, languages: Languages, prefix: str | None) -> Task:
    """The base's own task if it has one like this, so that training builds on it."""
    if base.needs_source:  # It knows a language only by its token.
        return choose_task(base, *languages, prefix)
    with suppress(SeqglassError):
        return choose_task(base, *languages, prefix)
    return Task(*languages, prefix=prefix or "")


def encode_pair(checkpoint: Checkpoint, source: str, target: str) -> IdPair:
    tokenizer = checkpoint.tokenizer
    written = [*checkpoint.search.forced_start, *tokenizer.encode_target(target)]
    read = tokenizer.encode_source(checkpoint.tasks[0].prefix + source)
    return read, [*written, checkpoint.config.end_id]


def store_corpus(
    corpus: Corpus, checkpoint: Checkpoint, recipe: Recipe, file: IO[bytes], list_in: Path
) -> PairStore:
    """Tokenize the usable pairs into `file`, and list the others in `list_in`."""
    unknown_id, unspellable = checkpoint.tokenizer.unknown_id, 0

    def encode(source: str, target: str) -> IdPair:
        nonlocal unspellable
        ids = encode_pair(checkpoint, source, target)
        unspellable += unknown_id is not None and unknown_id in ids[1]
        return ids

    with replacing(list_in) as path, path.open("w", encoding="utf-8") as listing:
        write_row = csv.writer(listing, delimiter="\t", lineterminator="\n").writerow

        def set_aside(pair: Pair, reason: str) -> None:
            write_row([pair.line, reason, _inert(pair.source), _inert(pair.target)])

        write_row(["line", "reason", "source", "target"])
        store = PairStore(corpus.encoded(encode, recipe, set_aside), file)
    if unspellable:
        corpus.report.warnings.append(
            f"{unspellable:,} translations hold characters that the base model's vocabulary "
            "cannot spell, so it cannot learn to write them."
        )
    return store


def _inert(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def starting_model(
    checkpoint: Checkpoint, recipe: Recipe, store: PairStore, planned_epochs: float, seed: int
) -> tuple[Model, Aligner | None]:
    """The model before its first step, and the aligner that guides it, if the recipe has one."""
    if not checkpoint.weights:
        return initial_model(checkpoint.config, recipe, store, planned_epochs, seed)
    model = load_model(checkpoint)
    if recipe.lora:
        add_adapters(model, recipe.lora, seed)
    if not recipe.guided_steps:
        return model, None
    return model, count_corpus(store, checkpoint.config.vocab_size, planned_epochs, seed).aligner


def measure_speed(options: TrainOptions, device: torch.device, processes: int) -> tuple[Speed, str]:
    """The speed that the run can count on, and the precision that it will use."""
    asked = options.settings.get("precision", "auto")
    precision = hardware.choose_precision(asked, device, pretrained=options.base is not None)
    return hardware.measure_speed(device, precision, processes), precision
