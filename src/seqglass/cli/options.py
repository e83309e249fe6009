"""Options that mean the same on every command that runs a model.

A command takes a whole group by naming its class: `def command(model: ModelName, task: TaskFlags)`.
"""

import inspect
import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import asdict, dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from typer.core import TyperCommand, TyperOption

from seqglass.errors import SeqglassError
from seqglass.files.reading import check_encoding

if TYPE_CHECKING:
    from seqglass.translator import Translator


class Command(TyperCommand):
    """Refuses an option that is given two values, of which typer would silently keep the last.

    A number may be given again, which is how a script's defaults are overridden.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = self._with_each_memory_named(ctx, args)
        listing = copy(self)
        listing.params = [copy(parameter) for parameter in self.params]
        options = (one for one in listing.params if isinstance(one, TyperOption))
        single = [one for one in options if not (one.multiple or one.is_flag)]
        for one in single:
            one.multiple = True
        given, _, _ = listing.make_parser(ctx).parse_args(list(args))
        for one in single:
            values = list(dict.fromkeys(map(str, given.get(one.name or "", ()))))
            if len(values) > 1 and not re.fullmatch(r"-?[\d.][\d.e-]*", values[-1]):
                lists = one.name == "target" and self.name in ("translate", "serve")
                advice = (
                    f"List them: --target {','.join(values)}"
                    if lists
                    else "Run the command once for each"
                )
                raise SeqglassError(
                    f"{one.opts[0]} takes one value, but was given {values[0]} and {values[1]}. "
                    f"{advice}."
                )
        return super().parse_args(ctx, args)

    def _with_each_memory_named(self, ctx: Any, args: list[str]) -> list[str]:
        """`--memory a b` as `--memory a --memory b`, where b is a file that nothing else needs."""
        if not any(word.partition("=")[0] == "--memory" for word in args):
            return args
        _, unclaimed, _ = self.make_parser(ctx).parse_args(list(args))
        spare = len(args) if any(one.nargs < 0 for one in self.params) else len(unclaimed)
        named: list[str] = []
        for word in args:
            follows = named[-2:-1] == ["--memory"] or "".join(named[-1:]).startswith("--memory=")
            if follows and spare and _names_a_file(word):
                named.append("--memory")
                spare -= 1
            named.append(word)
        return named


def _names_a_file(word: str) -> bool:
    """A mistyped name of a memory counts too, so that it is missed rather than translated."""
    from seqglass.corpus.pairs import holds_pairs

    is_name = "{target}" in word or (holds_pairs(Path(word)) and not os.path.isdir(word))  # noqa: PTH112
    return os.path.isfile(word) or (is_name and not re.search(r"\s|\A-", word))  # noqa: PTH113


def option(metavar: str, description: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=description, show_default=False)


def argument(metavar: str, description: str) -> Any:
    return typer.Argument(metavar=metavar, help=description)


ModelName = Annotated[
    str, argument("MODEL", "A model folder, a Hub name, pocket (built in) or auto.")
]
Source = Annotated[str | None, option("CODE", "The language to translate from.", "--source")]
Target = Annotated[str | None, option("CODE", "The language to translate into.", "--target")]
Languages = Annotated[
    str | None, option("CODES", "Each of these into each other, such as en,de,fr.", "--languages")
]
Columns = Annotated[
    tuple[str, str] | None,
    option("SOURCE TARGET", "The columns of PAIRS to use, by heading or number."),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Of input files that are not UTF-8, such as cp1252. Default: a guess.",
        callback=lambda name: name and check_encoding(name),
    ),
]
Beam = Annotated[
    int | None, option("N", "Hypotheses kept; 1 is greedy. Default: the model's own, or 4.")
]
Device = Annotated[str | None, option("cpu|cuda", "Where the model runs.")]
Threads = Annotated[int | None, option("N", "CPU threads. Default: the cores available.")]
Raw = Annotated[
    bool,
    typer.Option("--raw", help="Hand each line to the model whole, with nothing protected."),
]


@dataclass(frozen=True)
class TaskFlags:
    source: Source = None
    target: Target = None
    prefix: Annotated[
        str | None, option("TEXT", "Put before each input, such as 'summarize: '.")
    ] = None


@dataclass(frozen=True)
class EngineFlags:
    engine: Annotated[
        str | None, option("native|torch", "Default: native on a CPU, torch on a GPU.")
    ] = None
    precision: Annotated[
        str | None,
        option("int8|float32|bfloat16", "Default: int8; with torch, float32 or a GPU's bfloat16."),
    ] = None
    device: Device = None
    threads: Threads = None
    screen: Annotated[
        bool, typer.Option(help="Compute only the likely tokens in full (native engine).")
    ] = True


MemoryFiles = Annotated[
    list[Path] | None,
    option("FILE...", "Past translations: files of pairs, or aligned files in twos."),
]
Shortlist = Annotated[
    Path | None,
    option("FILE", "Write only tokens that occur in this target-language text. Faster."),
]


@dataclass(frozen=True)
class SearchFlags:
    beam: Beam = None
    length_penalty: Annotated[float | None, option("X", "Higher favours longer outputs.")] = None
    min_length: Annotated[int | None, option("N", "The fewest output tokens.")] = None
    max_length: Annotated[int | None, option("N", "The most output tokens.")] = None
    no_repeat_ngram: Annotated[int | None, option("N", "Repeat no run of N tokens.")] = None
    temperature: Annotated[float | None, option("X", "Above 0, sample instead of searching.")] = (
        None
    )
    top_k: Annotated[int | None, option("N", "Sample from the N likeliest tokens.")] = None
    top_p: Annotated[
        float | None, option("X", "Sample from the likeliest tokens that hold this share.")
    ] = None
    seed: Annotated[int | None, option("N", "The same seed gives the same samples.")] = None


@contextmanager
def open_translator(
    name: str,
    task: TaskFlags,
    engine: EngineFlags,
    shortlist: Path | None = None,
    encoding: str | None = None,
    one_for: str | None = None,
) -> Iterator["Translator"]:
    from seqglass.translator import opening

    options = asdict(task) | asdict(engine)
    options.update(shortlist=shortlist, encoding=encoding, one_for=one_for)
    with closing(opening.open_translator(name, **options)) as translator:
        yield translator


def spread_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each dataclass parameter as its fields, and gather them again for the call."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command, eval_str=True).parameters.values():
        if is_dataclass(parameter.annotation):
            group = groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(cast(type, group), eval_str=True).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def spread(**values: Any) -> None:
        gathered = {
            name: group(**{field: values.pop(field) for field in group.__dataclass_fields__})
            for name, group in groups.items()
        }
        command(**values, **gathered)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    spread.__dict__["__signature__"] = inspect.Signature(keywords)
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread
