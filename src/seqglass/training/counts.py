"""What one quick pass over a corpus tells of its tokens: their neighbours and translations."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from seqglass.training.alignment import Aligner
from seqglass.training.batches import PADDING, Ids, PairStore, Position, shuffled_batches

# Counting a token costs about a hundredth of training on it, so a short run counts more than it
# will train on. The cap bounds the time and the memory.
TIMES_THE_RUN, MOST_EPOCHS, MOST_TOKENS = 4, 4, 3_000_000
BATCH_TOKENS = 8192
UNIT_WEIGHT_TOKENS = 200_000  # Later links are better, so their weight grows; here it is 1.
SURE_LINK = 0.4  # the least probability of a link that is counted


@dataclass(frozen=True)
class Counts:
    """An aligner, and two sparse [vocab_size, vocab_size] tables."""

    aligner: Aligner
    bigrams: Tensor  # how often the row's token came just before the column's, in either language
    links: Tensor  # how often the row's token was aligned to the column's, in either direction


def count_corpus(store: PairStore, vocab_size: int, planned_epochs: float, seed: int) -> Counts:
    epochs = min(TIMES_THE_RUN * planned_epochs, MOST_EPOCHS)
    wanted = min(epochs * store.target_tokens, MOST_TOKENS)
    aligner, bigrams, links, seen = Aligner(vocab_size), [], [], 0
    for batch, _ in shuffled_batches(store, BATCH_TOKENS, seed, Position()):
        for group in batch:
            seen += group.target_tokens
            chance, place = aligner.learn(group, seen / UNIT_WEIGHT_TOKENS).max(dim=-1)
            source = np.take_along_axis(group.source, place.numpy(), axis=1)
            links.append((source * vocab_size + group.target)[chance.numpy() > SURE_LINK])
            for ids in group.source, group.target:
                bigrams.append((ids[:, :-1] * vocab_size + ids[:, 1:])[ids[:, 1:] != PADDING])
        if seen >= wanted:
            break
    one_way = _table(links[len(links) // 10 :], vocab_size)  # The first ones are guesses.
    return Counts(aligner, _table(bigrams, vocab_size), (one_way + one_way.t()).coalesce())


def _table(cells: list[Ids], size: int) -> Tensor:
    """How often each cell is listed. A cell is its row times `size`, plus its column."""
    unique, counts = np.unique(np.concatenate(cells), return_counts=True)
    places, values = torch.from_numpy(np.stack(divmod(unique, size))), torch.from_numpy(counts)
    table = torch.sparse_coo_tensor(places, values.float(), (size, size), check_invariants=True)
    return table.coalesce()
