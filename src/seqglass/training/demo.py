"""The demo's model: trained in seconds on sentences from corpus/grammar.py."""

import tempfile
from pathlib import Path

from seqglass.corpus.grammar import Clause, Example, Phrase, draw_clauses, examples
from seqglass.training import train

SHOWN = (
    Clause(Phrase("man"), "bite", Phrase("dog")),
    Clause(Phrase("dog"), "bite", Phrase("man")),
    Clause(Phrase("cat", "a", "small"), "help", Phrase("horse", "the", "tired")),
    Clause(Phrase("child"), "see", Phrase("fox", "a", "wild"), future=True, adverb="today"),
)
TRAINING, VALIDATION, TEST = 12_000, 64, 200
STEPS = 200
SETTINGS = {
    "d_model": 64,
    "d_ff": 128,
    "heads": 4,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "dropout": 0.0,
    "batch_tokens": 512,
    "learning_rate": 8e-3,
    "weight_decay": 0.1,
    "validate_every": 40,
    "precision": "float32",
    # The demo shows what attention finds by itself.
    "init": "small",
    "guided_steps": 0,
}


def corpus() -> tuple[list[Example], list[Example], list[Example]]:
    """Sentences to train on, validate on and test. No clause is in two of them, or in SHOWN."""
    drawn = examples(draw_clauses(TEST + VALIDATION + TRAINING, seed=0, without=SHOWN))
    return drawn[TEST + VALIDATION :], drawn[TEST : TEST + VALIDATION], drawn[:TEST]


def train_demo(out: Path) -> list[Example]:
    """Train into `out`, and return the test sentences."""
    training, validation, test = corpus()
    with tempfile.TemporaryDirectory() as scratch:
        files = [_write(Path(scratch, "train"), training), _write(Path(scratch, "val"), validation)]
        train(*files[0], valid=files[1], out=out, steps=STEPS, settings=SETTINGS, device="cpu")
    return test


def _write(stem: Path, pairs: list[Example]) -> tuple[Path, Path]:
    english, german = stem.with_suffix(".en"), stem.with_suffix(".de")
    english.write_text("".join(f"{pair.english}\n" for pair in pairs), encoding="utf-8")
    german.write_text("".join(f"{pair.german}\n" for pair in pairs), encoding="utf-8")
    return english, german
