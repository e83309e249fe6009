"""`seqglass.load` and the model that it returns. docs/python.md is the manual."""

from __future__ import annotations

import operator
import os
import threading
import warnings
import weakref
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Self,
    SupportsIndex,
    TypedDict,
    TypeVar,
    Unpack,
    cast,
    overload,
)

from seqglass.errors import SeqglassError, require_extra
from seqglass.files import StrPath
from seqglass.translator import (
    Settings,
    Tally,
    TooLongError,
    Translation,
    Translator,
    translate_passages,
)
from seqglass.translator.glossary import Glossary
from seqglass.translator.opening import open_translator

if TYPE_CHECKING:
    from torch import nn

    from seqglass.explain import Explainer, Trace
    from seqglass.translator.memory.store import Memory

T = TypeVar("T")


class Options(TypedDict, total=False):
    """The keywords that every way of translating takes. None means the model's own setting."""

    raw: bool
    glossary: StrPath | Mapping[str, str | None] | None
    target_prefix: str | None
    beam: int | None
    n_best: int | None
    length_penalty: float | None
    min_length: int | None
    max_length: int | None
    no_repeat_ngram: int | None
    stop_loops: bool | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None


class TranslationWarning(UserWarning):
    """A translation that was returned as plain text is in doubt."""


def load(
    model: StrPath,
    *,
    source: str | None = None,
    target: str | None = None,
    prefix: str | None = None,
    engine: str | None = None,
    precision: str | None = None,
    device: str | None = None,
    threads: int | None = None,
    shortlist: StrPath | None = None,
    memory: StrPath | Iterable[StrPath] | None = None,
    screen: bool = True,
) -> Model:
    """Open a model folder, a Hugging Face folder, a Hub name or "auto", ready to translate.

    `memory` names files of past translations, which come back as approved and guide new ones.
    Without `screen`, the native engine computes every token's logit at each step, which is slower.
    """
    translator = open_translator(
        os.fspath(model),
        source=source,
        target=target,
        prefix=prefix,
        engine=engine,
        precision=precision,
        device=device,
        threads=threads,
        shortlist=None if shortlist is None else Path(shortlist),
        screen=screen,
    )
    opened = Model(translator)
    if memory is not None:
        paths = [memory] if isinstance(memory, str | os.PathLike) else memory
        opened._memory = translator.read_memory([Path(path) for path in paths])
    return opened


class Model:
    """A loaded model, made by `load`. Threads may share it, and their work is batched together."""

    def __init__(self, translator: Translator) -> None:
        self._translator = translator
        self._memory: Memory | None = None
        self._lock = threading.Lock()
        self._close = weakref.finalize(self, translator.close)

    @overload
    def translate(self, text: str, **options: Unpack[Options]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, text: Iterable[str], **options: Unpack[Options]) -> list[str]: ...
    def translate(self, text: str | Iterable[str], **options: Unpack[Options]) -> str | list[str]:
        """Translate a text, or each of several. Doubts are issued as TranslationWarning."""
        single = isinstance(text, str)
        tally, results = Tally(), []
        with closing(self._translations(text, self._settings(options))) as translations:
            for index, translation in enumerate(translations):
                tally.add(translation, "" if single else f"item {index}")
                results.append(translation.text)
        _warn(tally.summary())
        return results[0] if single else results

    @overload
    def translate_detailed(  # type: ignore[overload-overlap]
        self, text: str, *, align: bool = False, **options: Unpack[Options]
    ) -> Translation: ...
    @overload
    def translate_detailed(
        self, text: Iterable[str], *, align: bool = False, **options: Unpack[Options]
    ) -> list[Translation]: ...
    def translate_detailed(
        self, text: str | Iterable[str], *, align: bool = False, **options: Unpack[Options]
    ) -> Translation | list[Translation]:
        """As `translate`, with each sentence's spans, confidence, warnings and candidates.

        `align` adds each word's confidence and the source word behind it.
        """
        results = list(self._translations(text, self._settings(options, tokens=True, align=align)))
        return results[0] if isinstance(text, str) else results

    def stream(
        self, texts: Iterable[str], *, align: bool = False, **options: Unpack[Options]
    ) -> Generator[Translation, None, None]:
        """Yield detailed translations in order, each once it is ready, in bounded memory.

        An iterator is read ahead on another thread, so it may block. Closing the generator
        cancels the work in hand.
        """
        settings = self._settings(options, tokens=True, align=align)
        return self._translations(texts, settings, live=not isinstance(texts, Sequence))

    def translate_file(
        self,
        input: StrPath,
        output: StrPath,
        *,
        format: str | None = None,
        update: bool = False,
        **options: Unpack[Options],
    ) -> None:
        """Translate a document, or a folder of them. Doubts are issued as TranslationWarning.

        With `update`, only what changed is translated, and edits to the output are kept.
        """
        from seqglass.documents import translate_path
        from seqglass.updating import Updater, check_overwrite, check_update

        translator, tally = self._open(), Tally()
        segments = translator.for_segments(self._settings(options), tally.add)
        translate = partial(translate_passages, segments)
        paths, target, edits = (Path(input), Path(output)), translator.task.target, list[str]()
        updater = Updater(segments, edits.append)
        (check_update if update else check_overwrite)(*paths)
        write = updater.update if update else None
        reports = list(translate_path(*paths, translate, target=target, format=format, write=write))
        if update:
            updater.report_orphans(*paths, target)
        _warn(edits)
        _warn(f"{report.source}: {note}" for report in reports for note in report.notes)
        _warn(tally.summary())
        if errors := [report.error for report in reports if report.error]:
            raise SeqglassError("\n".join(errors))

    def learn(self, source: str, target: str) -> None:
        """Remember a translation from the next sentence on, for as long as this model is open."""
        translator = self._open()
        with self._lock:
            self._memory = self._memory or translator.read_memory([])
        self._memory.learn(source, target)

    @overload
    def score(self, source: str, target: str) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def score(self, source: Iterable[str], target: Iterable[str]) -> list[float]: ...
    def score(
        self, source: str | Iterable[str], target: str | Iterable[str]
    ) -> float | list[float]:
        """The natural log of the probability of `target` given `source`, or of each such pair."""
        sources, targets = list(_each(source)), list(_each(target))
        if len(sources) != len(targets):
            raise SeqglassError(f"There are {len(sources)} sources but {len(targets)} targets.")
        pairs = zip(sources, targets, strict=True)
        scores = list(_naming_the_item(self._open().score(pairs), source))
        return scores[0] if isinstance(source, str) else scores

    def explain(
        self,
        text: str,
        *,
        beam: int | None = None,
        translation: str | Sequence[int] | None = None,
        names: str | Iterable[str] | None = None,
    ) -> Trace:
        """Translate `text` whole, in float32, and keep every intermediate (or only `names`).

        With a memory, it is the translation that the memory leads to that is explained.
        """
        self._open().alone("Explaining")
        recalled = None
        if self._memory and translation is None:
            self._explainer.source_ids(text)
            recalled = self.translate_detailed(text, beam=beam)
        wording = recalled or translation
        return self._explainer.explain(text, beam=beam, translation=wording, names=names)

    @cached_property
    def module(self) -> nn.Module:
        """The PyTorch model, in float32 on the CPU. It is a copy, and yours to change."""
        require_extra("torch", "torch", "model.module")
        from seqglass.model.weights import load_model

        return load_model(self._open().alone("model.module").checkpoint)

    def tokenize(self, text: str) -> list[int]:
        """The token ids that the encoder reads for `text`, with any prefix and the end token."""
        if not isinstance(text, str):
            raise SeqglassError(f"The text must be one string, not {type(text).__name__}.")
        translator = self._open().alone("Tokenizing")
        return translator.checkpoint.tokenizer.encode_source(translator.task.prefix + text)

    def detokenize(self, ids: Iterable[SupportsIndex]) -> str:
        """The text of token ids that the decoder wrote. Special tokens leave no mark."""
        checkpoint = self._open().alone("Detokenizing").checkpoint
        tokens, size = list(map(operator.index, ids)), checkpoint.config.vocab_size
        if unknown := [token for token in tokens if not 0 <= token < size]:
            raise SeqglassError(f"There is no token {unknown[0]}: ids run from 0 to {size - 1}.")
        return checkpoint.tokenizer.decode(tokens)

    def close(self) -> None:
        """Cancel unfinished work and release the threads. Dropping the model does the same."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        translator = self._translator
        facts = {"source": translator.task.source, "target": translator.task.target}
        facts |= translator.engine.description
        known = "".join(f" {name}={value}" for name, value in facts.items() if value)
        return f"<seqglass.Model {translator.name!r}{known}>"

    @cached_property
    def _explainer(self) -> Explainer:
        require_extra("torch", "torch", "Explaining")
        from seqglass.explain import Explainer

        translator = self._translator
        return Explainer(translator.checkpoint, translator.task, translator.search())

    def _open(self) -> Translator:
        if not self._close.alive:
            raise SeqglassError("This model has been closed. Load it again.")
        return self._translator

    def _settings(self, options: Options, *, tokens: bool = False, align: bool = False) -> Settings:
        translator = self._open()
        if unknown := options.keys() - Options.__annotations__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"Unknown option {unknown.pop()!r}. The options are {known}.")
        search: dict[str, Any] = dict(options)
        raw, opening = search.pop("raw", False), search.pop("target_prefix", None) or ""
        glossary = search.pop("glossary", None)
        if isinstance(glossary, Mapping):
            glossary = Glossary.from_mapping(glossary)
        elif glossary is not None:
            glossary = translator.read_glossary(Path(glossary))
        memory = None if raw else self._memory
        return Settings(
            translator.search(**search), raw, opening, glossary, memory, tokens, align=align
        )

    def _translations(
        self, texts: str | Iterable[str], settings: Settings, *, live: bool = False
    ) -> Generator[Translation, None, None]:
        # As a generator, this keeps the model alive for as long as its results are wanted.
        translations = self._open().translate(_each(texts), settings, live=live)
        yield from _naming_the_item(translations, texts)


def _each(texts: str | Iterable[str]) -> Iterable[str]:
    several = isinstance(texts, Iterable) and not isinstance(texts, str | bytes)
    return texts if several else [cast(str, texts)]


def _naming_the_item(results: Generator[T, None, None], texts: object) -> Iterator[T]:
    index = 0
    try:
        with closing(results):
            for result in results:
                yield result
                index += 1
    except TooLongError as error:
        if isinstance(texts, str):
            raise
        raise SeqglassError(f"Item {index}: {error}") from None


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, TranslationWarning, stacklevel=3)
