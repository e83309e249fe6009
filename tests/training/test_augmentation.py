import re
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pytest
from support.corpora import sentence_pairs

from seqglass.checkpoints import Task, open_checkpoint
from seqglass.passage import new_text
from seqglass.training.augmentation import Augmenter, augment, standin_words
from seqglass.training.batches import PADDING, PairStore
from seqglass.training.preparation import encode_pair
from seqglass.training.recipe import Recipe
from seqglass.translator.protection import protect
from seqglass.translator.spelling import Speller
from seqglass.translator.standins import Masked

CHECKPOINT = open_checkpoint(Path(__file__).with_name("format_1") / "model")
SPELLER = Speller(CHECKPOINT.tokenizer)
STYLES = standin_words(SPELLER)
STANDIN = r"(?<![A-Za-z0-9])(?:[XYZQKVW][1-7]?)(?![A-Za-z0-9])"


def variants(pair):
    return set(augment([pair] * 400, STYLES, Random(0)))


@pytest.mark.parametrize(
    "pair",
    [
        ("Anna paid 1,250 euros in 2019, he said.", "Anna a payé 1 250 euros en 2019, dit-il."),
        ("我在2019年用Python写了15个程序。", "In 2019 I wrote 15 programs in Python."),
        ("他说\uff0cPython很好\uff0c25个。", "He said, Python is good, 25 of them."),
        ("Я купил 25 книг у Amazon.", "I bought 25 books from Amazon."),
        ("أين الكتاب؟", "किताब कहाँ है?"),
        ("İİİ", "İİİ"),
        ("?", "?"),
    ],
)
def test_whatever_is_put_in_stands_on_both_sides(pair):
    changed = variants(pair)
    assert len(changed) > 20
    for source, target in changed:
        assert sorted(re.findall(STANDIN, source)) == sorted(re.findall(STANDIN, target))
        assert sorted(re.findall(r"\d+", source)) == sorted(re.findall(r"\d+", target))


def test_a_pair_becomes_what_the_translator_gives_a_model():
    sources = {source for source, _ in variants(("Anna sees Otto.", "Anna sieht Otto."))}
    for text in "{who} sees me@example.org.", "ANNA SEES OTTO.":
        for style in "natural", "codes", "numbers":
            masked = Masked(protect([new_text(text)], SPELLER), SPELLER, style)
            assert masked.text in sources


def test_names_and_numbers_are_new_each_time_and_follow_their_word():
    found = [
        (name, number, target)
        for source, target in variants(("We met Anna 25 times.", "25 Mal trafen wir Anna."))
        for name, number in re.findall(r"^We met ([A-Z][a-z]+) (\d+) times.$", source)
    ]
    assert all(target == f"{number} Mal trafen wir {name}." for name, number, target in found)
    assert len({name for name, _, _ in found}) > 50 < len({number for _, number, _ in found})


def test_false_friends_and_parts_of_words_stay():
    for _, target in variants(("So the 21st Hand was in Rome.", "Die 21ste Handlung war in Rom.")):
        assert "Die 21ste Handlung war in Rom" in target


def rows(batch):
    sides = (zip(group.source, group.target, strict=True) for group in batch)
    return sorted([row[row != PADDING].tolist() for row in pair] for side in sides for pair in side)


def batch_and_augmenter(checkpoint=CHECKPOINT, seed=0, **settings):
    store = PairStore(encode_pair(checkpoint, *pair) for pair in sentence_pairs(60))
    recipe = Recipe(**{"augment": 1.0, "max_tokens": 200} | settings)
    return store.groups(100), Augmenter(checkpoint, recipe, seed)


def test_a_step_is_changed_by_its_seed_and_number_alone():
    (batch, one), (_, two) = batch_and_augmenter(), batch_and_augmenter()
    before, first = rows(batch), rows(one(batch, 1))
    assert rows(one(batch, 2)) == rows(two(batch, 2)) != first
    assert rows(batch_and_augmenter(seed=1)[1](batch, 1)) != first
    assert len(first) == len(before) and rows(batch) == before != first


def test_the_share_is_kept():
    batch, augmenter = batch_and_augmenter(augment=0.1)
    changed = [augmenter(batch[:1], step)[0] is not batch[0] for step in range(600)]
    assert np.mean(changed) == pytest.approx(0.1, abs=0.03)


def test_a_changed_pair_keeps_its_prefix_and_fits_the_limits():
    checkpoint = replace(CHECKPOINT, tasks=(Task("en", "de", prefix="to German: "),))
    longest = max(len(side) for pair in rows(batch_and_augmenter(checkpoint)[0]) for side in pair)
    batch, augmenter = batch_and_augmenter(checkpoint, max_tokens=longest)
    changed = [pair for step in range(5) for pair in rows(augmenter(batch, step))]
    assert sum(pair not in rows(batch) for pair in changed[:60]) > 30
    for source, target in changed:
        assert checkpoint.tokenizer.decode(source).startswith("to German: ")
        assert "German" not in checkpoint.tokenizer.decode(target)
        assert max(len(source), len(target)) <= longest
