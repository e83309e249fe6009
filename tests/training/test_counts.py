from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.corpora import CIPHER_WORDS, cipher_store

from seqglass.training import counts
from seqglass.training.alignment import Aligner
from seqglass.training.batches import PADDING, Group, PairStore
from seqglass.training.counts import count_corpus

SIZE = 4 + 2 * CIPHER_WORDS
sentences = st.lists(st.integers(0, 19), min_size=1, max_size=9)


@pytest.fixture(scope="module")
def counted():
    return count_corpus(cipher_store(4000), SIZE, planned_epochs=1, seed=0)


def test_the_aligner_finds_words_that_changed_places_in_pairs_it_never_saw(counted):
    (group,) = cipher_store(50, seed=1).groups(10_000)
    places = counted.aligner.align(group).argmax(dim=-1).numpy()
    linked, words = np.take_along_axis(group.source, places, axis=1), group.target > 2
    assert (linked[words] + CIPHER_WORDS == group.target[words]).mean() > 0.99


def test_the_links_are_the_dictionary_in_both_directions(counted):
    best = counted.links.to_dense().argmax(dim=1)[4:].tolist()
    assert best == [*range(4 + CIPHER_WORDS, SIZE), *range(4, 4 + CIPHER_WORDS)]


def test_a_name_that_was_never_seen_is_linked_to_itself():
    group = Group(np.array([[7, 8, 9, 2]]), np.array([[9, 11, 12, 2]]))
    assert Aligner(20).align(group)[0, 0].argmax() == 2


@given(st.lists(st.tuples(sentences, sentences), min_size=1, max_size=6))
def test_links_are_probabilities_that_padding_has_no_part_in(pairs):
    (group,), aligner = PairStore(pairs).groups(1000), Aligner(20)
    aligner.learn(group, weight=1.0)
    for links, source, target in zip(aligner.align(group), group.source, group.target, strict=True):
        source, target = source[source != PADDING], target[target != PADDING]
        (alone,) = aligner.align(Group(source[None], target[None]))
        torch.testing.assert_close(links[: len(target), : len(source)], alone)
        torch.testing.assert_close(links.sum(), alone.sum())
        assert alone.min() > 0 and alone.sum(dim=-1).max() <= 1 + 1e-6


def test_bigrams_are_counted_within_each_sentence():
    pairs = [([4, 5, 4, 5, 2], [6, 2]), ([5, 2], [7, 6, 6, 2])]
    table = count_corpus(PairStore(pairs), 8, planned_epochs=0.1, seed=0).bigrams
    found = dict(zip(map(tuple, table.indices().T.tolist()), table.values().tolist(), strict=True))
    assert found == Counter(two for pair in pairs for side in pair for two in pairwise(side))


def test_a_long_run_counts_no_more_than_the_cap(monkeypatch):
    monkeypatch.setattr(counts, "MOST_TOKENS", 1000)
    monkeypatch.setattr(counts, "BATCH_TOKENS", 200)
    bigrams = count_corpus(cipher_store(), SIZE, planned_epochs=1000, seed=0).bigrams
    assert 1500 < bigrams.sum() < 2 * 1200
