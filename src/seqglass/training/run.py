"""One run of `seqglass train`, from the opened files to the finished folder."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from seqglass.corpus.filtering import Corpus
from seqglass.corpus.pairs import PairFile
from seqglass.engines.threads import default_threads
from seqglass.engines.torch.cpu import using_threads
from seqglass.errors import SeqglassError
from seqglass.training import hardware, preparation
from seqglass.training.augmentation import Augmenter
from seqglass.training.batches import PairStore
from seqglass.training.display import Display, duration
from seqglass.training.distributed import World, join_world
from seqglass.training.extension import reopen
from seqglass.training.folder import RunFolder
from seqglass.training.log import Log
from seqglass.training.loop import DivergedError, Loop, Progress, Stepped, Validated
from seqglass.training.loss import always_scored
from seqglass.training.options import TrainOptions
from seqglass.training.recorder import Recorder
from seqglass.training.trainer import Trainer
from seqglass.training.validation import Validation


def run(options: TrainOptions, training: PairFile, valid: PairFile | None, started: float) -> None:
    """Train or resume. `started` is when the command began, by the monotonic clock."""
    device, folder = hardware.choose_device(options.device), RunFolder(options.out)
    with ExitStack() as stack:
        enter = stack.enter_context
        world = enter(join_world(device))
        display = enter(Display(options.progress and world.is_main))
        enter(using_threads(options.threads or min(torch.get_num_threads(), default_threads())))
        stack.callback(folder.release)
        world.on_main(folder.claim)
        enter(folder.writing())

        base = preparation.open_base(options)
        display.say(f"Reading {training.name}.")
        corpus = Corpus(training, valid, enter(folder.scratch()))
        if ranks := world.differing(corpus.digest):
            raise SeqglassError(
                f"Process {ranks[0]} read other sentence pairs than process 0. "
                "Give every machine the same files."
            )
        speed = preparation.measure_speed(options, device, world.size)
        plan = world.on_main(
            partial(preparation.plan_run, options, corpus, training.languages, base, folder, speed)
        )
        if plan.record["finished"]:
            more = f" A larger --{options.budget.unit} goes on with it." if options.budget else ""
            display.say(f"This run is finished already: its model is in {options.out}.{more}")
            return

        checkpoint, recipe = preparation.blank_checkpoint(options, plan, training.languages, base)
        listing = folder.set_aside if world.is_main else Path(os.devnull)
        store = preparation.store_corpus(
            corpus, checkpoint, recipe, enter(folder.scratch()), listing
        )
        if base is None or base.trained_length is not None:
            longest = max(store.longest_source, checkpoint.trained_length or 0)
            checkpoint = replace(checkpoint, trained_length=longest)
        epochs, seed = plan.record["planned_epochs"], options.seed
        validation = Validation(corpus.validation, store, checkpoint, epochs * store.pairs)
        model, aligner = preparation.starting_model(checkpoint, recipe, store, epochs, seed)
        augment = Augmenter(checkpoint, recipe, seed) if recipe.augment else None
        scored = always_scored(recipe, store.target_counts)
        trainer = enter(
            Trainer(model.to(device), checkpoint.config, recipe, seed, scored, world, aligner)
        )

        progress, log_length = _restore(plan, folder, trainer, store)
        origin = started - progress.seconds
        loop = Loop(
            trainer,
            store,
            validation.groups,
            options.budget,
            progress,
            folder.snapshots,
            clock=lambda: time.monotonic() - origin,
            validate_first=base is not None,
            augment=augment,
        )
        if plan.extends and progress.step:
            loop.extend()
        recorder = None
        if world.is_main:
            board = folder.tensorboard if options.tensorboard else None
            log = Log(folder.log, log_length, progress.step, board)
            stack.callback(log.close)
            recorder = Recorder(loop, checkpoint, validation, folder, log, display)
            summary = [*corpus.report.lines(), validation.note, _describe(trainer)]
            if base is not None:
                prefix = checkpoint.tasks[0].prefix
                told = f"the prefix {prefix!r}" if prefix else "no prefix"
                summary.append(f"Fine-tuning {base.name}, with {told}.")
            _announce(recorder, summary)
            if plan.extends:
                recorder.extend(plan)

        _run_loop(loop, recorder, world)
        if recorder is not None:
            recorder.finish()
            folder.write_record(plan.record | {"finished": True})


def _restore(
    plan: preparation.RunPlan, folder: RunFolder, trainer: Trainer, store: PairStore
) -> tuple[Progress, int]:
    """The progress of the last checkpoint, and the length that the log had then."""

    def load() -> tuple[Progress, int]:
        if plan.extends and plan.extends["finished"]:
            return reopen(folder, trainer, store)
        return folder.load_state(trainer.state) if folder.can_resume else (Progress(), 0)

    world = trainer.world
    restored = world.on_main(load)
    world.broadcast(trainer.state.values(), trainer.device)
    return restored


def _describe(trainer: Trainer) -> str:
    config, recipe = trainer.config, trainer.recipe
    total = sum(weight.numel() for weight in trainer.model.parameters())
    trained = sum(weight.numel() for weight in trainer.optimizer.parameters.values())
    processes = f" in {trainer.world.size} processes" if trainer.world.size > 1 else ""
    return (
        f"{config.encoder_layers}+{config.decoder_layers} layers of width {config.d_model}, "
        f"{''.join(f'{variant}, ' for variant in config.variants)}"
        f"{config.vocab_size:,} tokens, {total:,} parameters"
        f"{f' ({trained:,} trained)' if trained != total else ''}, dropout {config.dropout:g}; "
        f"{recipe.optimizer.title()}, {recipe.precision} on {trainer.device.type}{processes}."
    )


def _announce(recorder: Recorder, summary: list[str]) -> None:
    progress = recorder.loop.progress
    recorder.display.say(*summary)
    if progress.step:
        recorder.log.write("resume", step=progress.step, seconds=round(progress.seconds, 2))
        recorder.display.say(
            f"Resuming from step {progress.step:,}, at {duration(progress.seconds)}."
        )
    else:
        recorder.log.write("start", step=0, summary=summary)


def _run_loop(loop: Loop, recorder: Recorder | None, world: World) -> None:
    """Run the loop to its end, or to the first step's end after Ctrl-C or SIGTERM."""

    def handle(event: Stepped | Validated) -> int | None:
        assert recorder is not None
        stop = received[0] if received and isinstance(event, Stepped) else None
        recorder.handle(event, stopping=stop is not None)
        if stop is not None:
            recorder.display.say(f"Saved at step {loop.progress.step:,}. The same command resumes.")
        return stop

    with _deferring_signals() as received:
        try:
            for event in loop.run():
                if (stop := world.on_main(partial(handle, event))) is not None:
                    raise KeyboardInterrupt if stop == signal.SIGINT else SystemExit(128 + stop)
        except DivergedError as error:
            advice = world.on_main(lambda: recorder and recorder.recover())
            rate = loop.trainer.recipe.learning_rate
            message = f"{error} {advice} (it was {rate:g})."
            if loop.trainer.precision == torch.float16:
                message += " If the model overflows float16, as T5 does, --set precision=float32."
            raise DivergedError(message) from None
        except torch.OutOfMemoryError:
            raise SeqglassError(
                f"The device ran out of memory with pass_tokens={loop.trainer.recipe.pass_tokens}. "
                "Run again with a lower --set pass_tokens, which keeps the size of a batch."
            ) from None


@contextmanager
def _deferring_signals() -> Iterator[list[int]]:
    """Defer Ctrl-C and SIGTERM, listing them instead. A second Ctrl-C interrupts at once."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    def note(number: int, _frame: object) -> None:
        # Under torchrun one Ctrl-C arrives twice: from the terminal, and passed on.
        if received and number == signal.SIGINT and not torch.distributed.is_initialized():
            raise KeyboardInterrupt
        received.append(number)

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
