"""What a translation comes back as. Spans count characters, as slices do."""

from dataclasses import dataclass
from typing import Literal

Doubt = Literal[
    "length_limit",
    "repetition",
    "changed_number",
    "changed_unit",
    "missing_term",
    "too_short",
    "too_long",
    "untranslated",
    "unknown_token",
    "fallback",
    "split",
]

Origin = Literal["memory", "adapted", "model"]  # approved; guided by similar entries; neither

DOUBTS: dict[Doubt, str] = {
    "length_limit": "the output reached the length limit, so its end may be missing",
    "repetition": "the model fell into a repetition loop and was stopped",
    "changed_number": "the numbers in the translation differ from those in the source",
    "changed_unit": "a currency or unit in the translation differs from that in the source",
    "missing_term": "a term of the glossary did not fit the translation and was left out",
    "too_short": "the translation is suspiciously short",
    "too_long": "the translation is suspiciously long",
    "untranslated": "the text came back untranslated",
    "unknown_token": "the model cannot spell a word, which may be wrong or missing",
    "fallback": "a check failed, so a safer but rougher method was used",
    "split": "the text is part of a sentence that was too long for the model",
}


@dataclass(frozen=True, slots=True)
class Word:
    """A word or punctuation mark of a translated sentence."""

    text: str
    span: tuple[int, int]  # in Sentence.text
    confidence: float  # the probability of its least likely token
    source_span: tuple[int, int] | None  # with `align`: the word of Sentence.source behind it


@dataclass(frozen=True, slots=True)
class Candidate:
    """One wording from the search."""

    text: str
    score: float  # what ranks it: the log-probability over the length penalty
    tokens: tuple[str, ...]  # as the model wrote them, so with stand-ins for protected spans
    log_probs: tuple[float, ...]
    warnings: tuple[Doubt, ...] = ()
    words: tuple[Word, ...] = ()  # as in Sentence, of this text


@dataclass(frozen=True, slots=True)
class ShapedWord:
    """A word of a translated sentence that a memory made likelier."""

    text: str
    span: tuple[int, int]  # in Sentence.text
    model_probability: float
    memory_probability: float


@dataclass(frozen=True, slots=True)
class MemoryEntry:
    """A past translation that a sentence was taken from, or that shaped some of its words."""

    place: str  # "past.tmx, line 12"
    source: str
    target: str
    words: tuple[ShapedWord, ...]


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence and its translation; in raw mode, a whole text."""

    source: str
    text: str
    source_span: tuple[int, int]  # in Translation.source
    span: tuple[int, int]  # in Translation.text
    confidence: float  # the geometric mean of the token probabilities
    warnings: tuple[Doubt, ...]
    candidates: tuple[Candidate, ...]  # up to `n_best`, the chosen one first
    words: tuple[Word, ...]  # empty unless `words` or `align` was asked for
    origin: Origin = "model"
    entries: tuple[MemoryEntry, ...] = ()


@dataclass(frozen=True, slots=True)
class Translation:
    """A text and its translation."""

    source: str
    text: str
    sentences: tuple[Sentence, ...]

    @property
    def warnings(self) -> tuple[Doubt, ...]:
        """Each kind of warning that any sentence has."""
        return tuple(dict.fromkeys(kind for one in self.sentences for kind in one.warnings))

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        """Whole wordings: the k-th takes each sentence's k-th candidate, or else its last."""
        ranks = max((len(sentence.candidates) for sentence in self.sentences), default=1)
        return tuple(map(self._wording, range(ranks)))

    def _wording(self, rank: int) -> Candidate:
        chosen = [one.candidates[: rank + 1][-1] for one in self.sentences]
        parts: list[str] = []
        words: list[Word] = []
        done = size = 0
        for sentence, candidate in zip(self.sentences, chosen, strict=True):
            parts += self.text[done : sentence.span[0]], candidate.text
            size += len(parts[-2])
            for word in candidate.words:
                source = word.source_span and moved(word.source_span, sentence.source_span[0])
                words.append(Word(word.text, moved(word.span, size), word.confidence, source))
            done, size = sentence.span[1], size + len(candidate.text)
        return Candidate(
            "".join(parts) + self.text[done:],
            sum(candidate.score for candidate in chosen),
            tuple(token for candidate in chosen for token in candidate.tokens),
            tuple(value for candidate in chosen for value in candidate.log_probs),
            tuple(dict.fromkeys(kind for candidate in chosen for kind in candidate.warnings)),
            tuple(words),
        )

    def __str__(self) -> str:
        return self.text


def moved(span: tuple[int, int], by: int) -> tuple[int, int]:
    return span[0] + by, span[1] + by
