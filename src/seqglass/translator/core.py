"""The translator: text in, text out, over any engine."""

import logging
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from seqglass.checkpoints import choose_task, open_checkpoint
from seqglass.checkpoints.checkpoint import Checkpoint, Task
from seqglass.checkpoints.tasks import describe_translations
from seqglass.checkpoints.tokenizers.protocol import Tokenizer
from seqglass.config import SearchOptions
from seqglass.engines import open_engine
from seqglass.engines.protocol import Engine
from seqglass.engines.threads import SharedThreads
from seqglass.errors import SeqglassError
from seqglass.files.reading import MAX_LINE, read_lines
from seqglass.languages import code_parts
from seqglass.passage import Doubted, Span, merged, new_text, unwrapped
from seqglass.translator.drafts import Drafter
from seqglass.translator.glossary import Glossary
from seqglass.translator.ladder import Ladder, TranslateSegments
from seqglass.translator.protection import protect
from seqglass.translator.rendering import Translated, assemble
from seqglass.translator.results import Translation
from seqglass.translator.scheduling import Job, finished, run_in_order
from seqglass.translator.settings import Settings, adjust_search, default_search
from seqglass.translator.spelling import Speller
from seqglass.translator.whole import score_pair, translate_whole

if TYPE_CHECKING:
    from seqglass.translator.memory.keys import Keys
    from seqglass.translator.memory.recall import Recall
    from seqglass.translator.memory.store import Memory

# In tokens. Sentence-level models drop clauses from input much longer than this.
_LONGEST_SENTENCE = 100


class Translator:
    """One task of one model. Threads may share it.

    It does not own the engine, which several translators may share.
    """

    def __init__(self, checkpoint: Checkpoint, engine: Engine, task: Task) -> None:
        self.checkpoint = checkpoint
        self.engine = engine
        self.task = task
        self._search = default_search(checkpoint, task)
        self._keys: list[Keys] = []  # once a memory needs them; copies of this share them
        self._lock = threading.Lock()
        self._speller = Speller(checkpoint.tokenizer, task.source and code_parts(task.source)[0])

    @classmethod
    def open(
        cls,
        name: str,
        *,
        source: str | None = None,
        target: str | None = None,
        prefix: str | None = None,
        engine: str | None = None,
        precision: str | None = None,
        device: str | None = None,
        threads: int | None = None,
        shortlist: Path | None = None,
        encoding: str | None = None,
        shared: SharedThreads | None = None,
        screen: bool = True,
    ) -> Self:
        """A translator on a new engine, which the caller must close."""
        checkpoint = open_checkpoint(name)
        task = choose_task(checkpoint, source, target, prefix)
        if prefix is None and not task.translates:
            _suggest_a_target(checkpoint)
        tokens = _tokens_in(shortlist, checkpoint.tokenizer, encoding) if shortlist else None
        opened = open_engine(checkpoint, engine, precision, device, threads, tokens, shared, screen)
        return cls(checkpoint, opened, task)

    @property
    def name(self) -> str:
        return self.checkpoint.name

    def alone(self, purpose: str) -> Self:
        """Itself. Two models in turn refuse such a `purpose`."""
        return self

    def close(self) -> None:
        """Close what `open` opened."""
        self.engine.close()

    def search(self, **changes: Any) -> SearchOptions:
        """The task's search options, with these fields changed. None changes nothing."""
        return adjust_search(self._search, changes)

    def read_glossary(self, path: Path, encoding: str | None = None) -> Glossary:
        return Glossary.read(path, self.task.source, self.task.target, encoding)

    def read_memory(self, paths: Sequence[Path], encoding: str | None = None) -> "Memory":
        from seqglass.translator.memory.store import Memory

        return Memory(paths, self.task.source, self.task.target, encoding)

    def takes_text_whole(self, settings: Settings) -> bool:
        return settings.raw or not self.task.translates

    def translate(
        self, texts: Iterable[str], settings: Settings | None = None, *, live: bool = False
    ) -> Generator[Translation, None, None]:
        """Translate any number of texts, in order and in bounded memory.

        With `live`, each result comes at once even while `texts` is waiting for input.
        """
        settings = settings or Settings(self._search)
        drafter = self._drafter(settings)
        texts = map(_checked, texts)
        if self.takes_text_whole(settings):
            jobs = (translate_whole(drafter, text) for text in texts)
            yield from run_in_order(self.engine, jobs, live=live, cancel=settings.cancel)
        else:
            segments = ([new_text(text)] for text in texts)
            with closing(self._by_sentence(segments, drafter, live)) as results:
                for _, translation in results:
                    yield translation

    def for_segments(
        self, settings: Settings, observe: Callable[[Translation, str], None]
    ) -> TranslateSegments:
        """What `translate_passages` translates a document's segments with.

        `observe` sees each segment's translation and place.
        """
        if self.takes_text_whole(settings):
            raise SeqglassError(
                "Documents are translated sentence by sentence. That needs a translation task "
                "(choose one with --target) and cannot be combined with --raw."
            )
        if settings.target_prefix:
            raise SeqglassError("A target prefix applies to texts and lines, not to a document.")
        drafter = self._drafter(settings)

        def translate(segments: list[list[Span]], places: list[str]) -> list[list[Span]]:
            translated = []
            with closing(self._by_sentence(segments, drafter, live=False)) as results:
                for (spans, translation), place in zip(results, places, strict=True):
                    observe(translation, place)
                    new = merged(unwrapped(spans))
                    translated.append(Doubted(new) if translation.warnings else new)
            return translated

        return translate

    def score(self, pairs: Iterable[tuple[str, str]]) -> Generator[float, None, None]:
        """The log-probability of each target given its source, the end token included."""
        drafter = self._drafter(Settings(self._search))
        return run_in_order(
            self.engine, (score_pair(drafter, *map(_checked, pair)) for pair in pairs)
        )

    def _drafter(self, settings: Settings) -> Drafter:
        tokenizer, opening = self.checkpoint.tokenizer, settings.target_prefix
        if (settings.glossary or settings.memory) and self.takes_text_whole(settings):
            what = "A glossary" if settings.glossary else "A memory"
            raise SeqglassError(f"{what} needs a translation task, and is not used with --raw.")
        if settings.align and not self.checkpoint.config.has_attention:
            raise SeqglassError("This LSTM has no attention to align words by. Leave out --align.")
        if opening and tokenizer.unknown_id in tokenizer.encode_target(opening):
            raise SeqglassError(f"This model cannot spell the target prefix {opening!r}.")
        return Drafter(self.checkpoint, self.task, settings, self._speller)

    def _by_sentence(
        self, segments: Iterable[list[Span]], drafter: Drafter, live: bool
    ) -> Generator[tuple[list[Span], Translation], None, None]:
        settings = drafter.settings
        own_length = settings.search.max_length != self._search.max_length
        ladder = Ladder(
            drafter, self._recall(drafter), self._longest(drafter), own_length=own_length
        )

        def check() -> None:
            if settings.cancel and settings.cancel.is_set():
                raise CancelledError

        def jobs() -> Iterator[Job[Translated | None]]:
            for segment in segments:
                yield from ladder.jobs(protect(segment, self._speller, settings.glossary, check))
                yield finished(None)  # which tells that its sentences are all in

        parts: list[Translated] = []
        results = run_in_order(self.engine, jobs(), live=live, cancel=settings.cancel)
        with closing(results):
            for part in results:
                if part:
                    parts.append(part)
                else:
                    yield assemble(parts)
                    parts = []

    def _recall(self, drafter: Drafter) -> "Recall | None":
        if (memory := drafter.settings.memory) is None:
            return None
        from seqglass.translator.memory.recall import Recall

        return Recall(memory, drafter, partial(self._open_keys, drafter))

    def _open_keys(self, drafter: Drafter) -> "Keys":
        from seqglass.translator.memory.keys import Keys

        with self._lock:
            if not self._keys:
                self._keys.append(Keys(self.checkpoint, self.engine, drafter))
        return self._keys[0]

    def _longest(self, drafter: Drafter) -> int:
        """The most tokens in a sentence. It leaves the translation room to be longer."""
        room = self.checkpoint.config.max_positions - len(drafter.encode(""))
        trained = self.checkpoint.trained_length
        known = max(trained * 5 // 4, 16) if trained else _LONGEST_SENTENCE
        return max(min(known, _LONGEST_SENTENCE, room * 2 // 3), 1)


def _suggest_a_target(checkpoint: Checkpoint) -> None:
    """Told nothing, T5 guesses at a task, and its answer can pass for a poor translation."""
    if translations := [task for task in checkpoint.tasks if task.translates]:
        logging.getLogger(__name__).warning(
            "%s was given no task, so it looks for one in each text. To translate %s, give "
            '--target. If the texts hold their own instructions, --prefix "" hides this note.',
            checkpoint.name,
            describe_translations(translations),
        )


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise SeqglassError(f"Expected text (str), not {type(text).__name__}.")
    if len(text) > MAX_LINE:
        raise SeqglassError(
            f"A text may have at most {MAX_LINE:,} characters. Pass it in parts, or as a file."
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise SeqglassError(
            f"The text is not valid Unicode at character {error.start + 1}. Pass it as UTF-8."
        ) from None
    return text


def _tokens_in(path: Path, tokenizer: Tokenizer, encoding: str | None) -> set[int]:
    lines = read_lines(path, encoding=encoding)
    tokens = {token for line in lines for token in tokenizer.encode_target(line)}
    if not tokens:
        raise SeqglassError(f"The shortlist {path} is empty. Give it text in the target language.")
    return tokens
