"""From the model's wordings to a finished sentence, and from finished parts to a whole."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

from seqglass.passage import Span, new_text, plain, unwrapped
from seqglass.translator.drafts import Draft, Drafter
from seqglass.translator.placement import restore
from seqglass.translator.results import (
    Candidate,
    Doubt,
    MemoryEntry,
    Origin,
    Sentence,
    Translation,
    Word,
    moved,
)
from seqglass.translator.standins import Found, Masked
from seqglass.translator.words import DraftWords

if TYPE_CHECKING:
    from seqglass.translator.memory.adaptation import Examples

_WIDE = "\u3000"  # where the characters of Chinese and Japanese begin


class Wording(NamedTuple):
    """A draft in which every stand-in has a place."""

    draft: Draft
    found: list[Found]
    doubts: list[Doubt]


@dataclass(slots=True)
class Translated:
    """A sentence and its translation; or, with no candidates, what lies between sentences."""

    source: list[Span]
    spans: list[Span]
    candidates: tuple[Candidate, ...] = ()  # the chosen one first
    confidence: float = 0.0
    origin: Origin = "model"
    entries: tuple[MemoryEntry, ...] = ()

    @property
    def text(self) -> str:
        return plain(unwrapped(self.spans))

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        return self.candidates[0].warnings

    def doubt(self, *kinds: Doubt) -> Self:
        self.candidates = tuple(
            replace(one, warnings=tuple(dict.fromkeys(one.warnings + kinds)))
            for one in self.candidates
        )
        return self


def untranslated(spans: list[Span]) -> Translated:
    candidate = Candidate(plain(unwrapped(spans)), 0, (), (), ("untranslated",))
    return Translated(spans, spans, (candidate,))


def render(
    drafter: Drafter, masked: Masked, wordings: Sequence[Wording], examples: "Examples | None"
) -> Translated:
    """Put the markup back into each wording. The first is the chosen one."""
    best, *others = (_render(drafter, masked, wording, examples) for wording in wordings)
    best.candidates += tuple(other.candidates[0] for other in others)
    return best


def _render(
    drafter: Drafter, masked: Masked, wording: Wording, examples: "Examples | None"
) -> Translated:
    draft, found, doubts = wording
    wants_words = drafter.settings.words or drafter.settings.align
    analysed = wants_words or masked.needs_alignment or examples
    words = DraftWords(drafter, masked.text, draft, found) if analysed else None
    # An unchanged sentence keeps its own characters, which tokenizers normalise.
    if draft.text in (masked.text, unicodedata.normalize("NFKC", masked.text)):
        spans = masked.spans
    else:
        spans = restore(masked, draft.text, found, words.links_or_order() if words else None)
    listed = (
        list(_words(masked, wording, words, spans)) if words and (wants_words or examples) else []
    )
    shown = (word for word, _ in listed if wants_words)
    candidate = drafter.candidate(draft, plain(unwrapped(spans)), doubts, shown)
    entries = examples.used_by(draft.hypothesis, listed) if examples else ()
    origin: Origin = "adapted" if entries else "model"
    return Translated(masked.spans, spans, (candidate,), draft.confidence, origin, entries)


def _words(
    masked: Masked, wording: Wording, words: DraftWords, spans: list[Span]
) -> Iterator[tuple[Word, list[int]]]:
    """Each word of the finished sentence, with its tokens."""
    # Each word is looked up in the finished text, where tags must not be mistaken for it.
    texts = ((span.kind, plain(unwrapped([span]))) for span in spans)
    text = "".join(own if kind in ("text", "atom") else "\0" * len(own) for kind, own in texts)
    done = 0
    for (start, end), confidence, source, tokens in words:
        word, at = "", start
        for one in wording.found:
            if start <= one.start < one.end <= end:
                word += masked.written(wording.draft.text[at : one.start]) + one.standin.text
                at = one.end
        word += masked.written(wording.draft.text[at:end])
        if (at := text.find(word, done)) >= 0:
            done = at + len(word)
            origin = masked.origin(*source) if source else None
            yield Word(word, (at, done), confidence, origin), tokens


def assemble(parts: Iterable[Translated]) -> tuple[list[Span], Translation]:
    """The spans and the details of a text, from all its parts in order."""
    spans: list[Span] = []
    sources: list[str] = []
    texts: list[str] = []
    sentences: list[Sentence] = []
    read = written = 0
    joined = False  # nothing has set the next sentence apart from the last
    for part in parts:
        source, text = plain(part.source), part.text
        if part.candidates:
            if joined:
                spans.append(new_text(" "))
                texts.append(" ")
                written += 1
            sentences.append(
                Sentence(
                    source,
                    text,
                    (read, read + len(source)),
                    (written, written + len(text)),
                    part.confidence,
                    part.doubts,
                    part.candidates,
                    part.candidates[0].words,
                    part.origin,
                    part.entries,
                )
            )
            # Chinese and Japanese leave no space after a sentence, but the new language may.
            joined = source.rstrip("\ufffc")[-1:] >= _WIDE > text[-1:]
        elif any(map(str.isspace, text)):
            joined = False
        spans += part.spans
        sources.append(source)
        texts.append(text)
        read, written = read + len(source), written + len(text)
    return spans, Translation("".join(sources), "".join(texts), tuple(sentences))


def merge(source: list[Span], parts: Iterable[Translated]) -> Translated:
    """One sentence from the translations of its parts."""
    spans, whole = assemble(parts)
    confidence = min((one.confidence for one in whole.sentences), default=0.0)
    entries = tuple(
        _moved_entry(entry, one.span[0]) for one in whole.sentences for entry in one.entries
    )
    origin: Origin = "adapted" if entries else "model"
    return Translated(source, spans, whole.candidates, confidence, origin, entries)


def _moved_entry(entry: MemoryEntry, by: int) -> MemoryEntry:
    words = (replace(word, span=moved(word.span, by)) for word in entry.words)
    return replace(entry, words=tuple(words))
