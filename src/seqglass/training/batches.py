"""Token ids of a corpus of any size, served as shuffled batches with almost no padding."""

import io
import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

import numpy as np
from numpy.typing import NDArray

from seqglass.corpus.filtering import IdPair

Ids = NDArray[np.int64]

BLOCK_PAIRS = 256  # read from the store at once
WINDOW_BLOCKS = 512  # held in memory and shuffled together
GROUP_TOKENS = 4096
PADDING = -1  # never a token, whichever id a model pads with


@dataclass(frozen=True)
class Group:
    """A micro-batch: pairs of like length, each side padded on the right with PADDING."""

    source: Ids  # [pairs, tokens]
    target: Ids

    def __len__(self) -> int:
        return len(self.source)

    @property
    def target_tokens(self) -> int:
        return int((self.target != PADDING).sum())

    def split(self, least_parts: int, most_tokens: int) -> list["Group"]:
        """Divide into at least so many parts, each of about `most_tokens` a side at most."""
        parts = max(least_parts, math.ceil((self.source.size + self.target.size) / 2 / most_tokens))
        rows = np.array_split(np.arange(len(self)), min(parts, len(self)))
        return [Group(self.source[part], self.target[part]) for part in rows]


@dataclass(frozen=True)
class Position:
    """Where in the shuffled order the next group lies."""

    epoch: int = 0
    window: int = 0
    group: int = 0


class PairStore:
    """Pairs of ids in blocks, in a file or in memory. Only the blocks' offsets are kept here."""

    def __init__(self, pairs: Iterable[IdPair], file: IO[bytes] | None = None) -> None:
        self._file = file or io.BytesIO()
        self._offsets = array("q", [0])
        self.pairs = self.target_tokens = self.longest_source = 0
        self.target_counts: Counter[int] = Counter()
        stream = iter(pairs)
        while block := list(islice(stream, BLOCK_PAIRS)):
            self._append(block)

    def _append(self, block: list[IdPair]) -> None:
        sides = list(chain.from_iterable(block))
        numbers = array("i", chain([len(sides)], map(len, sides), *sides))
        self._offsets.append(self._offsets[-1] + self._file.write(numbers.tobytes()))
        self.pairs += len(block)
        self.target_tokens += sum(map(len, sides[1::2]))
        self.longest_source = max(self.longest_source, *map(len, sides[::2]))
        self.target_counts.update(chain(*sides[1::2]))

    @property
    def blocks(self) -> int:
        return len(self._offsets) - 1

    def read(self, blocks: Iterable[int]) -> "Window":
        lengths, tokens = [], []
        for block in blocks:
            self._file.seek(self._offsets[block])
            content = self._file.read(self._offsets[block + 1] - self._offsets[block])
            numbers = np.frombuffer(content, dtype=np.int32)
            lengths.append(numbers[1 : 1 + numbers[0]])
            tokens.append(numbers[1 + numbers[0] :])
        return Window(np.concatenate(lengths), np.concatenate(tokens))

    def groups(self, tokens: int) -> list[Group]:
        """Every pair once, in a fixed order. For a store that fits in memory."""
        window = self.read(range(self.blocks))
        return [window.group(rows) for rows in window.cut(np.arange(len(window.lengths)), tokens)]


class Window:
    """The shuffle buffer: some blocks of a store, in memory."""

    def __init__(self, lengths: NDArray[np.int32], tokens: NDArray[np.int32]) -> None:
        self.tokens = tokens
        self.lengths = lengths.reshape(-1, 2)  # [pairs, source and target]
        self.starts = (lengths.cumsum() - lengths).reshape(-1, 2)

    def cut(self, rows: Ids, tokens: int) -> list[Ids]:
        """Sort the rows by length, and cut them into runs of at most `tokens` a side, padded."""
        source, target = self.lengths[rows].T
        # The source's length rises and falls in turn, so that it does not jump within a run.
        rows = rows[np.lexsort((np.where(target % 2, source, -source), target))]
        cuts, first, widest = [], 0, 0
        for index, (source_length, target_length) in enumerate(self.lengths[rows].tolist()):
            widest = max(widest, source_length)
            if index > first and (index + 1 - first) * (widest + target_length) > 2 * tokens:
                cuts.append(index)
                first, widest = index, source_length
        return np.split(rows, cuts)

    def group(self, rows: Ids) -> Group:
        return Group(self._padded(rows, 0), self._padded(rows, 1))

    def _padded(self, rows: Ids, side: int) -> Ids:
        lengths = self.lengths[rows, side, None]
        columns = np.arange(lengths.max())
        tokens = self.tokens.take(self.starts[rows, side, None] + columns, mode="clip")
        return np.where(columns < lengths, tokens, PADDING).astype(np.int64)


def groups_per_batch(tokens: int) -> int:
    """A batch is several groups, so that one step never learns from a single length."""
    return max(2, math.ceil(tokens / GROUP_TOKENS))


def shuffled_batches(
    store: PairStore, tokens: int, seed: int, start: Position
) -> Iterator[tuple[list[Group], Position]]:
    """Endless batches, the same on any hardware, each with the position that follows it."""
    tokens = min(tokens, store.target_tokens)
    count = groups_per_batch(tokens)
    groups = _shuffled_groups(store, math.ceil(tokens / count), seed, start)
    while True:
        batch = list(islice(groups, count))
        yield [group for group, _ in batch], batch[-1][1]


def _shuffled_groups(
    store: PairStore, tokens: int, seed: int, start: Position
) -> Iterator[tuple[Group, Position]]:
    epoch, first_window, first_group = start.epoch, start.window, start.group
    while True:
        order = np.random.default_rng([seed, epoch]).permutation(store.blocks)
        windows = np.array_split(order, math.ceil(store.blocks / WINDOW_BLOCKS))
        for number in range(first_window, len(windows)):
            window = store.read(np.sort(windows[number]))
            random = np.random.default_rng([seed, epoch, number + 1])
            runs = window.cut(random.permutation(len(window.lengths)), tokens)
            run_order = random.permutation(len(runs))
            for index in range(first_group, len(runs)):
                yield window.group(runs[run_order[index]]), Position(epoch, number, index + 1)
            first_group = 0
        epoch, first_window = epoch + 1, 0
