"""Jobs that hand the model a text as it is: raw translation, other tasks, and scoring."""

from seqglass.translator.drafts import Draft, Drafter
from seqglass.translator.results import Candidate, Sentence, Translation, Word
from seqglass.translator.scheduling import Job
from seqglass.translator.words import DraftWords


def translate_whole(drafter: Drafter, text: str) -> Job[Translation]:
    if not text.strip():  # A model would invent something.
        return Translation(text, text, ())
    settings = drafter.settings
    source = drafter.encode(text)
    drafts = yield from drafter.drafts(
        source, settings.search, settings.target_prefix, align=settings.align
    )
    unread = drafter.tokenizer.unknown_id in source
    candidates = tuple(_candidate(drafter, text, draft, unread) for draft in drafts)
    best = candidates[0]
    spans = (0, len(text)), (0, len(best.text))
    whole = Sentence(
        text, best.text, *spans, drafts[0].confidence, best.warnings, candidates, best.words
    )
    return Translation(text, best.text, (whole,))


def _candidate(drafter: Drafter, source: str, draft: Draft, unread: bool) -> Candidate:
    doubts = drafter.doubts(draft)
    if unread and "unknown_token" not in doubts:
        doubts.append("unknown_token")
    if not (drafter.settings.words or drafter.settings.align):
        return drafter.candidate(draft, draft.text, doubts, ())
    found = DraftWords(drafter, source, draft)
    words = (Word(draft.text[slice(*span)], span, sure, origin) for span, sure, origin, _ in found)
    return drafter.candidate(draft, draft.text, doubts, words)


def score_pair(drafter: Drafter, source: str, target: str) -> Job[float]:
    forced = [*drafter.tokenizer.encode_target(target), drafter.config.end_id]
    [hypotheses] = yield [drafter.request(drafter.encode(source), drafter.scoring, forced)]
    return sum(hypotheses[0].log_probs)
