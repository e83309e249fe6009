"""Pivot translation: one model writes English, and another translates that."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import NoReturn

from seqglass.checkpoints.choice import needs_one_model
from seqglass.passage import Doubted, Span
from seqglass.translator.core import Translator
from seqglass.translator.ladder import TranslateSegments
from seqglass.translator.results import Sentence, Translation, Word, moved
from seqglass.translator.settings import Settings

Leg = tuple[Translator, Settings]


def texts_in_turn(
    legs: Sequence[Leg], texts: Iterable[str], *, live: bool = False
) -> Generator[tuple[Translation, ...], None, None]:
    """For each text, what each leg made of it. As `Translator.translate`, this streams."""
    *earlier, (translator, settings) = legs
    waiting: deque[tuple[Translation, ...]] = deque()

    def noted(results: Iterable[tuple[Translation, ...]]) -> Iterator[str]:
        for result in results:
            waiting.append(result)
            yield result[-1].text

    with ExitStack() as stack:
        if earlier and live:  # Another thread runs these, so they are cancelled and not closed.
            stack.callback((stop := Event()).set)
            earlier = [(one, replace(own, cancel=stop)) for one, own in earlier]
            texts = noted(texts_in_turn(earlier, texts, live=True))
        elif earlier:
            texts = noted(stack.enter_context(closing(texts_in_turn(earlier, texts))))
        for last in stack.enter_context(closing(translator.translate(texts, settings, live=live))):
            yield (*waiting.popleft(), last) if earlier else (last,)


def segments_in_turn(
    legs: Sequence[Leg], observe: Callable[[tuple[Translation, ...], str], None]
) -> TranslateSegments:
    """As `Translator.for_segments`. `observe` sees what each leg made of a segment."""
    made: list[list[Translation]] = [[] for _ in legs]

    def note(index: int, translation: Translation, place: str) -> None:
        made[index].append(translation)
        if index == len(legs) - 1:
            observe(tuple(own[len(made[index]) - 1] for own in made), place)

    steps = [
        translator.for_segments(settings, partial(note, index))
        for index, (translator, settings) in enumerate(legs)
    ]

    def translate(segments: list[list[Span]], places: list[str]) -> list[list[Span]]:
        for own in made:
            own.clear()
        for step in steps:
            both = zip(segments, step(segments, places), strict=True)
            segments = [Doubted(new) if isinstance(old, Doubted) else new for old, new in both]
        return segments

    return translate


class Pivot(Translator):
    """Two translators as one. Its checkpoint, engine and search options are the second's."""

    def __init__(self, first: Translator, second: Translator) -> None:
        task = replace(second.task, source=first.task.source)
        super().__init__(second.checkpoint, second.engine, task)
        self._first, self._second = first, second

    @property
    def name(self) -> str:
        return f"{self._first.name}, then {self._second.name}"

    def translate(
        self, texts: Iterable[str], settings: Settings | None = None, *, live: bool = False
    ) -> Generator[Translation, None, None]:
        legs = self._legs(settings or Settings(self.search()))
        with closing(texts_in_turn(legs, texts, live=live)) as results:
            for result in results:
                yield joined(*result)

    def for_segments(
        self, settings: Settings, observe: Callable[[Translation, str], None]
    ) -> TranslateSegments:
        legs = self._legs(settings)
        return segments_in_turn(legs, lambda result, place: observe(joined(*result), place))

    def alone(self, purpose: str) -> NoReturn:
        raise needs_one_model(purpose, [self._first.checkpoint.name, self._second.checkpoint.name])

    def read_memory(self, paths: Sequence[Path], encoding: str | None = None) -> NoReturn:
        self.alone("A memory")

    def score(self, pairs: Iterable[tuple[str, str]]) -> NoReturn:
        self.alone("Scoring")

    def close(self) -> None:
        self._first.close()
        self._second.close()

    def _legs(self, settings: Settings) -> list[Leg]:
        """The first model writes one wording, with the same beam and the caller's other changes."""
        if settings.glossary or settings.memory:
            self.alone("A glossary" if settings.glossary else "A memory")
        asked, usual = settings.search, self.search()
        changes = {
            name: getattr(asked, name)
            for name in (field.name for field in fields(asked))
            if getattr(asked, name) != getattr(usual, name)
        }
        changes.update(beam=asked.beam, n_best=1)
        search = replace(self._first.search(), **changes)
        first = replace(settings, search=search, target_prefix="", tokens=False)
        return [(self._first, first), (self._second, settings)]


def joined(first: Translation, second: Translation) -> Translation:
    """The second translation, traced back through the first and with the doubts of both.

    The two need not cut the English into the same sentences, so they are matched by place.
    """
    starts = [one.span[0] for one in first.sentences]
    sentences = []
    for index, sentence in enumerate(second.sentences, 1):
        # What the second model skipped, such as an empty wording, counts with a neighbour.
        following = second.sentences[index : index + 1]
        begin = max(bisect_right(starts, sentence.source_span[0]) - 1, 0) if index > 1 else 0
        end = bisect_left(starts, following[0].source_span[0]) if following else len(starts)
        origins = first.sentences[begin : max(end, begin + 1)]
        sentences.append(_traced(sentence, origins, first.source))
    if not sentences:  # The English had no words, and the first model's doubts say why.
        return first
    return Translation(first.source, second.text, tuple(sentences))


def _traced(sentence: Sentence, origins: Sequence[Sentence], source: str) -> Sentence:
    """The sentence, with the source of those English `origins` as its own."""
    start = origins[0].source_span[0] if origins else 0
    end = origins[-1].source_span[1] if origins else len(source)
    doubts = tuple(kind for origin in origins for kind in origin.warnings)
    links = [  # from the English that this sentence translates, to its new source
        (
            moved(word.span, origin.span[0] - sentence.source_span[0]),
            moved(word.source_span, origin.source_span[0] - start),
        )
        for origin in origins
        for word in origin.words
        if word.source_span
    ]

    def linked(word: Word) -> Word:
        left, right = word.source_span or (0, 0)
        found = (behind for span, behind in links if span[0] < right and left < span[1])
        return replace(word, source_span=next(found, None))

    candidates = tuple(
        replace(
            one,
            warnings=tuple(dict.fromkeys(doubts + one.warnings)),
            words=tuple(map(linked, one.words)),
        )
        for one in sentence.candidates
    )
    return replace(
        sentence,
        source=source[start:end],
        source_span=(start, end),
        confidence=sentence.confidence * min((one.confidence for one in origins), default=1),
        warnings=candidates[0].warnings,
        candidates=candidates,
        words=candidates[0].words,
    )
