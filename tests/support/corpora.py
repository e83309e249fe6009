"""Small corpora, and runs on them that take a second."""

import itertools
import json
import os
import signal
import sys

import numpy as np
import pytest

import seqglass
from seqglass.checkpoints import open_checkpoint
from seqglass.corpus.grammar import draw_clauses, examples
from seqglass.training.batches import PairStore
from seqglass.training.trainer import Trainer

SMALL = {
    "d_model": 16,
    "d_ff": 32,
    "heads": 2,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "batch_tokens": 128,
    "dropout": 0.1,
    "precision": "float32",
}


def sentence_pairs(count=200, seed=0):
    return [(example.english, example.german) for example in examples(draw_clauses(count, seed))]


def write_aligned(folder, pairs, stem="train"):
    paths = folder / f"{stem}.en", folder / f"{stem}.de"
    for side, path in enumerate(paths):
        path.write_bytes("".join(f"{pair[side]}\n" for pair in pairs).encode())
    return paths


def train_small(files, out, settings=(), **options):
    if not options.keys() & {"minutes", "epochs", "steps"}:
        options["steps"] = 6
    settings = SMALL | dict(settings)
    return seqglass.train(*files, out=out, settings=settings, **{"device": "cpu"} | options)


def train_until_killed(operation, files, out, settings, **options):
    """For a child process: die outright at this opening, renaming or removal of a file in `out`."""
    operations = itertools.count(1)

    def watch(event, arguments):
        touches = event in ("open", "os.rename", "os.remove") and str(out) in str(arguments[0])
        if touches and next(operations) == operation:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    train_small(files, out, settings, **options)


def signal_at(monkeypatch, step, number):
    original = Trainer.step

    def signalling(self, batch, at, rate):
        if at == step:
            signal.raise_signal(number)
        return original(self, batch, at, rate)

    monkeypatch.setattr(Trainer, "step", signalling)


def interrupt(monkeypatch, step, run):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        signal_at(patch, step, signal.SIGINT)
        run()


def set_flags(**changes):
    return [f"--set={name}={value}" for name, value in (SMALL | changes).items()]


def weight_bytes(folder):
    return (folder / "model.safetensors").read_bytes()


def saved_weights(folder):
    return dict(open_checkpoint(folder).weights)


def log_of(folder, event=None):
    lines = (folder / "training" / "log.jsonl").read_bytes().splitlines()
    return [entry for entry in map(json.loads, lines) if event in (None, entry["event"])]


def reversal_store(count=64, seed=0, vocab_size=20):
    """Ids 4 and up, to be written backwards. Both sides close with the end token, 2."""
    random = np.random.default_rng(seed)
    rows = [random.integers(4, vocab_size, random.integers(1, 7)).tolist() for _ in range(count)]
    return PairStore(([*row, 2], [*row[::-1], 2]) for row in rows)


CIPHER_WORDS = 40  # Ids from 4 are the source's words, and the next ones their translations.


def cipher_store(count=600, seed=0):
    """Each word has one translation, and the first two words change places."""
    random = np.random.default_rng(seed)
    rows = [4 + random.permutation(CIPHER_WORDS)[: random.integers(4, 10)] for _ in range(count)]
    swapped = ([row[1], row[0], *row[2:]] for row in (row + CIPHER_WORDS for row in rows))
    return PairStore(([*row, 2], [*other, 2]) for row, other in zip(rows, swapped, strict=True))
