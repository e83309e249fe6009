"""Validation during training: choosing as many pairs as the budget affords, and their BLEU."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from seqglass.checkpoints import Checkpoint
from seqglass.corpus.pairs import Pair
from seqglass.engines.protocol import Request
from seqglass.engines.torch import search
from seqglass.engines.torch.cpu import Map
from seqglass.errors import SeqglassError
from seqglass.evaluation import corpus_bleu
from seqglass.model import Model
from seqglass.training.batches import PairStore
from seqglass.training.preparation import encode_pair

T = TypeVar("T")

SHARE_OF_TRAINING = 0.01  # One validation reads about this share of the pairs that a run does.
FEWEST_PAIRS, MOST_PAIRS = 100, 5000
FEWEST_TRANSLATED, MOST_TRANSLATED = 32, 1000
TRAINING_PAIRS, TRAINING_BLOCKS = 256, 64  # at most, in the sample that shows overfitting
GROUP_TOKENS = 512
SEARCH_BATCH = 64
SAMPLES = 3


class Validation:
    def __init__(
        self, pairs: list[Pair], store: PairStore, checkpoint: Checkpoint, trained_pairs: float
    ) -> None:
        self._checkpoint = checkpoint
        affordable = int(SHARE_OF_TRAINING * trained_pairs)
        chosen = _evenly_spaced(pairs, min(max(affordable, FEWEST_PAIRS), MOST_PAIRS))
        encoded = [(pair, encode_pair(checkpoint, pair.source, pair.target)) for pair in chosen]
        limit = checkpoint.config.max_positions
        fitting = [(pair, ids) for pair, ids in encoded if max(map(len, ids)) <= limit]
        if not fitting:
            raise SeqglassError(
                f"Every validation pair is longer than the model's {limit} tokens. "
                "Split them into sentences."
            )
        self.groups = PairStore(ids for _, ids in fitting).groups(GROUP_TOKENS)
        window = store.read(_evenly_spaced(range(store.blocks), TRAINING_BLOCKS))
        count = min(max(len(fitting), FEWEST_PAIRS), TRAINING_PAIRS)
        rows = np.array(_evenly_spaced(range(len(window.lengths)), count))
        self.training_groups = [window.group(run) for run in window.cut(rows, GROUP_TOKENS)]
        translated = _evenly_spaced(
            fitting, min(max(affordable // 12, FEWEST_TRANSLATED), MOST_TRANSLATED)
        )
        self._translated = sorted(translated, key=lambda entry: len(entry[1][0]))
        self.note = (
            f"Validating on {len(fitting):,} of {len(pairs):,} pairs, "
            f"of which {len(translated):,} are also translated, for BLEU."
        )
        if too_long := len(encoded) - len(fitting):
            self.note += f" {too_long:,} are longer than the model takes."

    def translate(self, model: Model, parallel_map: Map) -> tuple[float, list[dict[str, str]]]:
        """The BLEU score, and a few samples."""
        checkpoint, entries = self._checkpoint, self._translated

        def translate_batch(first: int) -> list[str]:
            batch = [ids for _, ids in entries[first : first + SEARCH_BATCH]]
            # An untrained model rambles, and would take far longer than a trained one.
            longest = min(
                max(len(target) for _, target in batch) * 5 // 4 + 4, model.config.max_positions
            )
            options = replace(
                checkpoint.search,
                beam=1,
                n_best=1,
                temperature=0.0,
                max_length=longest,
                max_extra_length=None,
            )
            found = search(model, [Request(source, options) for source, _ in batch])
            return [checkpoint.tokenizer.decode(best[0].tokens) for best in found]

        model.eval()
        batches = parallel_map(translate_batch, range(0, len(entries), SEARCH_BATCH))
        outputs = [text for batch in batches for text in batch]
        samples = [
            {"source": pair.source, "reference": pair.target, "translation": output}
            for (pair, _), output in zip(entries, outputs, strict=True)
        ]
        references = [pair.target for pair, _ in entries]
        bleu = corpus_bleu(outputs, references, checkpoint.tasks[0].target)
        return bleu, _evenly_spaced(samples, SAMPLES)


def _evenly_spaced(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]
