"""Data augmentation that teaches a model to copy: stand-ins, and names and numbers it never saw.

The translator gives a model no tag and no sentence in capitals. It gives `Write to X today.`, and
lower case in place of upper. Pairs are changed to look like that, with no aligner: only where a
word stands on both sides, or at places that must correspond, such as the two ends.
"""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from random import Random
from typing import get_args

from seqglass.checkpoints import Checkpoint
from seqglass.corpus.filtering import IdPair
from seqglass.passage import found, new_text
from seqglass.training.batches import PADDING, Group, PairStore
from seqglass.training.preparation import encode_pair
from seqglass.training.recipe import Recipe
from seqglass.translator.sentences import Range
from seqglass.translator.spelling import Speller, in_word
from seqglass.translator.standins import Masked, Style, places_of

Texts = tuple[str, str]  # a source and its translation
Place = tuple[Range, Range]  # in each of them; empty where something can be inserted

RECASED, RENAMED = 0.1, 0.4  # shares of the changed pairs; the rest get stand-ins
STANDIN_COUNTS = (1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 7)

# Names are copied between alphabets that have capitals, and not between Chinese and Japanese, say.
_LETTER = r"[^\W\d_\u0590-\u1dff\u2000-\U0010ffff]"
_WORD = re.compile(f"{_LETTER}{{3,}}")
_WORD_OR_NUMBER = re.compile(f"{_LETTER}+|[0-9]+(?:[.,][0-9]+)*")
_DIGITS = re.compile(f"(?<!{_LETTER}|[0-9])[0-9]+(?!{_LETTER}|[0-9])")
_CLAUSE_END = re.compile(r"[,;:](?= )|[\u060c\uff0c\uff1b\uff1a]")


class Augmenter:
    """Changes a share of the groups of each batch. A step's changes follow from its number."""

    def __init__(self, checkpoint: Checkpoint, recipe: Recipe, seed: int) -> None:
        self._checkpoint, self._recipe, self._seed = checkpoint, recipe, seed
        self._styles = standin_words(Speller(checkpoint.tokenizer))

    def __call__(self, batch: list[Group], step: int) -> list[Group]:
        # Whole groups, because one longer pair would make all the others of its group pad.
        random, share = Random(f"{self._seed} {step}"), self._recipe.augment
        return [self._group(one, random) if random.random() < share else one for one in batch]

    def _group(self, group: Group, random: Random) -> Group:
        pairs: list[IdPair] = [
            (source[source != PADDING].tolist(), target[target != PADDING].tolist())
            for source, target in zip(group.source, group.target, strict=True)
        ]
        texts = {row: both for row, ids in enumerate(pairs) if (both := self._texts(ids))}
        changed = augment(list(texts.values()), self._styles, random)
        for row, both in zip(texts, changed, strict=True):
            ids = encode_pair(self._checkpoint, *both)
            if max(map(len, ids)) <= self._recipe.max_tokens:
                pairs[row] = ids
        (whole,) = PairStore(pairs).groups(len(pairs) * self._recipe.max_tokens)
        return whole

    def _texts(self, ids: IdPair) -> Texts | None:
        """None where the ids do not spell the pair, as with a base model's unknown token."""
        source, target = map(self._checkpoint.tokenizer.decode, ids)
        source = source.removeprefix(self._checkpoint.tasks[0].prefix)
        spelled = source and target and encode_pair(self._checkpoint, source, target) == ids
        return (source, target) if spelled else None


def standin_words(speller: Speller) -> list[list[str]]:
    """For each of the translator's styles, the stand-ins that it gives out, in their order."""
    spans = [found("atom", [new_text("#")]), new_text(" and then ")] * max(STANDIN_COUNTS)
    masks = (Masked(spans, speller, style) for style in get_args(Style))
    return [[standin.word for standin in masked.standins] for masked in masks]


def augment(pairs: Sequence[Texts], styles: list[list[str]], random: Random) -> list[Texts]:
    """Each pair with its source recased, with new names and numbers, or with stand-ins."""
    words = _WORD.findall(" ".join(chain(*pairs)).lower())

    def change(pair: Texts) -> Texts:
        draw = random.random()
        if draw < RECASED:  # as the translator reads capitals, or as a headline is written
            recase = str.capitalize if draw < 0.7 * RECASED else string.capwords
            return recase(pair[0]), pair[1]
        if draw < RECASED + RENAMED:
            renamed = _with_new_numbers(_with_new_names(pair, words, random), random)
            if renamed != pair:
                return renamed
        # The first style is what the translator tries first, and mostly all that it needs.
        return _with_standins(pair, random.choice([styles[0]] * 4 + styles), random)

    return [change(pair) for pair in pairs]


def _with_new_names(pair: Texts, words: list[str], random: Random) -> Texts:
    edits = []
    for place in _shared_words(pair):
        old = pair[0][slice(*place[0])]
        if old[0].isupper() and words:
            # Scraps of real words are spelled with the pieces that real names are.
            scraps = random.choices(words, k=random.randint(1, 3))
            starts = (random.randrange(len(word) - 2) for word in scraps)
            name = "".join(
                word[at : at + random.randint(2, 4)]
                for word, at in zip(scraps, starts, strict=True)
                if _script(word) == _script(old)
            )
            edits.append((place, name[:5].upper() if old.isupper() else name.capitalize()))
    return _edited(pair, [(place, name) for place, name in edits if name])


def _script(word: str) -> str:
    return unicodedata.name(word[0], "").partition(" ")[0]


def _with_new_numbers(pair: Texts, random: Random) -> Texts:
    """Only digits change, so each language keeps its separators. A 1 stays, for its singular."""
    source, target = (Counter(_DIGITS.findall(text)) for text in pair)
    new = {
        old: str(random.randrange(max(2, 10 ** (len(old) - 1)), 10 ** len(old)))
        for old in source
        if source[old] == target[old] and old != "1" and old[0] != "0" and len(old) < 20
    }
    first, second = (_DIGITS.sub(lambda old: new.get(old[0], old[0]), text) for text in pair)
    return first, second


def _with_standins(pair: Texts, words: list[str], random: Random) -> Texts:
    words = [word for word in words if not places_of(word, " ".join(pair))]
    shared, gaps = _shared_words(pair), _gaps(pair)
    # In the place of a word, a stand-in has a part in the sentence, as most real ones do.
    places = random.sample(shared, len(shared)) + random.sample(gaps, len(gaps))
    places = sorted(places[: min(random.choice(STANDIN_COUNTS), len(words))])
    if random.random() < 0.25:  # The later ones would hardly be seen otherwise.
        random.shuffle(words)
    edits = []
    for place, word in zip(places, words, strict=False):
        start, end = place[0]
        forms = ["{}"] if end > start else [" {}", " {}", " ({})"] if start else ["{} ", "{}: "]
        edits.append((place, random.choice(forms).format(word)))
    return _edited(pair, edits)


def _shared_words(pair: Texts) -> list[Place]:
    """The words and numbers that stand once on each side. Short words may be false friends."""
    source, target = (Counter(_WORD_OR_NUMBER.findall(text)) for text in pair)
    places = []
    for word in source:
        least = 1 if word[0].isdigit() else 3 if word[0].isupper() else 5
        if source[word] == target[word] == 1 and len(word) >= least:
            here, there = (_whole_word(word, text) for text in pair)
            if here and there:
                places.append((here, there))
    return places


def _whole_word(word: str, text: str) -> Range | None:
    start = text.find(word)
    end = start + len(word)
    glued = any(map(in_word, text[max(start - 1, 0) : start] + text[end : end + 1]))
    return None if glued or text.count(word) > 1 else (start, end)


def _gaps(pair: Texts) -> list[Place]:
    """The start, the end, and each comma or colon where both sides have as many."""
    offsets = [(0, 0), (_last_word_end(pair[0]), _last_word_end(pair[1]))]
    source, target = ([mark.end() for mark in _CLAUSE_END.finditer(text)] for text in pair)
    if len(source) == len(target):
        offsets += zip(source, target, strict=True)
    return [((here, here), (there, there)) for here, there in offsets]


def _last_word_end(text: str) -> int:
    return len(text.rstrip(".!?\u3002\uff01\uff1f\u061f\u0964 \u00a0\u202f") or text)


def _edited(pair: Texts, edits: list[tuple[Place, str]]) -> Texts:
    texts = list(pair)
    for side in 0, 1:
        for (start, end), new in sorted(((at[side], new) for at, new in edits), reverse=True):
            before, after = texts[side][:start], texts[side][end:]
            # No space follows a full-width comma, and a stand-in must stay a word of its own.
            glued = not new.endswith(" ") and any(map(in_word, after[:1]))
            texts[side] = before + new + " " * glued + after
    return texts[0], texts[1]
