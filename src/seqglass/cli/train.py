"""seqglass train"""

from pathlib import Path
from typing import Annotated, Any

import typer

from seqglass.cli import options
from seqglass.cli.options import Columns, Device, Encoding, Source, Target, Threads, option


class Command(options.Command):
    """Lets --valid take two text files or one file of pairs, as the command itself does."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        from seqglass.corpus.pairs import holds_pairs

        if "--valid" in args[:-2]:
            at = args.index("--valid") + 2
            if not holds_pairs(Path(args[at - 1])) and not args[at].startswith("-"):
                args = [*args[:at], "--valid", *args[at:]]
        return super().parse_args(ctx, args)


def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="SRC TGT | PAIRS",
            help="Two aligned text files, or one .tsv, .csv, .xlsx, .jsonl, .tmx, .xlf or .po "
            "file. Any may be .gz.",
        ),
    ],
    out: Annotated[Path, option("DIR", "The folder to write the model into.")],
    valid: Annotated[
        list[Path] | None,
        option("SRC TGT | PAIRS", "Pairs to validate on. Default: hold some out."),
    ] = None,
    source: Source = None,
    target: Target = None,
    columns: Columns = None,
    encoding: Encoding = None,
    preset: Annotated[
        str | None,
        option("tiny|base|big", "Default: tiny, which sizes itself. The others are the paper's."),
    ] = None,
    minutes: Annotated[float | None, option("N", "Finish within this time.")] = None,
    epochs: Annotated[float | None, option("N", "Go through the pairs this often.")] = None,
    steps: Annotated[int | None, option("N", "Make this many updates.")] = None,
    base: Annotated[str | None, option("MODEL", "Fine-tune this model.")] = None,
    prefix: Annotated[str | None, option("TEXT", "Put before each source, as T5 expects.")] = None,
    settings: Annotated[
        list[str] | None,
        option("KEY=VALUE", "Change a setting, such as dropout=0.2 or lora=8.", "--set"),
    ] = None,
    seed: Annotated[int, option("N", "With --steps, the same seed repeats a run exactly.")] = 0,
    device: Device = None,
    threads: Threads = None,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Also log to DIR/training/tensorboard.")
    ] = False,
) -> None:
    """Train a model on sentence pairs.

    With no budget, it trains until validation stops improving. If it is cut short, the same
    command goes on from the last checkpoint. With a larger budget it goes on with a finished run.
    """
    from seqglass.training import train
    from seqglass.training.presets import parse_settings

    train(
        *files,
        out=out,
        valid=valid,
        source=source,
        target=target,
        columns=columns,
        encoding=encoding,
        preset=preset,
        minutes=minutes,
        epochs=epochs,
        steps=steps,
        base=base,
        prefix=prefix,
        settings=parse_settings(settings or []),
        seed=seed,
        device=device,
        threads=threads,
        tensorboard=tensorboard,
    )
