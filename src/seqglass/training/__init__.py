"""Training: from files of sentence pairs to a model folder. run.py shows the whole way."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from seqglass.errors import require_extra
from seqglass.files import StrPath

__all__ = ["train"]


def train(
    *files: StrPath,
    out: StrPath,
    valid: StrPath | Sequence[StrPath] | None = None,
    source: str | None = None,
    target: str | None = None,
    columns: tuple[str | int, str | int] | None = None,
    encoding: str | None = None,
    preset: str | None = None,
    minutes: float | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    base: StrPath | None = None,
    prefix: str | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    device: str | None = None,
    threads: int | None = None,
    tensorboard: bool = False,
    progress: bool = True,
) -> Path:
    """Train on two aligned text files, or on one file of pairs, and return the model's folder.

    The keywords are the options of `seqglass train`; `settings` is its `--set`. Called again with
    the same arguments, it goes on with a run that was cut short; with a larger budget, also with
    one that is finished.
    """
    started = time.monotonic()  # Importing torch counts against `minutes` too.
    require_extra("torch", "torch", "Training")
    if tensorboard:
        require_extra("tensorboard", "tensorboard", "Logging to TensorBoard")
    from seqglass.corpus.columns import ReadOptions
    from seqglass.training.options import TrainOptions
    from seqglass.training.recipe import Budget

    valid = [valid] if isinstance(valid, str | os.PathLike) else valid or []
    named = (str(columns[0]), str(columns[1])) if columns else None
    options = TrainOptions(
        files=tuple(map(Path, files)),
        out=Path(out),
        valid=tuple(map(Path, valid)),
        reading=ReadOptions(source, target, named, encoding),
        preset=preset,
        budget=Budget(minutes, epochs, steps),
        base=base,
        prefix=prefix,
        settings=dict(settings or {}),
        seed=seed,
        device=device,
        threads=threads,
        tensorboard=tensorboard,
        progress=progress,
    )
    training, validation = options.open_files()
    from seqglass.training.run import run

    run(options, training, validation, started)
    return options.out
