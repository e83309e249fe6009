"""The models under test, and the text that they translate."""

from dataclasses import replace

import numpy as np
from job import Job

from seqglass.checkpoints import Checkpoint, choose_task, open_checkpoint, save_checkpoint
from seqglass.checkpoints.export import new_model_folder
from seqglass.checkpoints.shapes import weight_shapes
from seqglass.checkpoints.tokenizers.sentencepiece import SentencePieceTokenizer
from seqglass.config import ModelConfig, SearchOptions
from seqglass.files.reading import read_lines

T5_SMALL, T5_BASE = "google-t5/t5-small", "google-t5/t5-base"
TUNING, TEST = "newstest2013", "newstest2014"

# The shapes of opus-mt-en-de and nllb-200-distilled-600M.
MARIAN = ModelConfig(58_101, positions="sinusoidal_halves", activation="silu", output_bias=True)
NLLB = ModelConfig(
    vocab_size=256_206,
    d_model=1024,
    d_ff=4096,
    heads=16,
    encoder_layers=12,
    decoder_layers=12,
    positions="sinusoidal_fairseq",
    norm_place="pre",
    final_norm=True,
)


def job_for(model, work, language="de", **options):
    """The model's own prefix and search, spelled out for the peers."""
    checkpoint = open_checkpoint(model)
    target = language if any(task.target for task in checkpoint.tasks) else None
    task, config = choose_task(checkpoint, target=target), checkpoint.config
    search, files = task.search or checkpoint.search, checkpoint.tokenizer.files()
    (name,) = (name for name in files if name.endswith(".model"))
    tokenizer = work / f"{checkpoint.weight_files[0].stat().st_mtime_ns}.{name}"
    tokenizer.write_bytes(files[name])
    return Job(
        model=str(model),
        tokenizer=str(tokenizer),
        language=language,
        target=target,
        prefix=task.prefix,
        start_id=search.first_input(config),
        end_id=config.end_id,
        max_length=search.max_length or config.max_positions,
        max_extra_length=search.max_extra_length,
        length_penalty=search.length_penalty,
        **options,
    )


def random_model(config, folder):
    """A model of this shape with random weights, made once."""
    if not folder.exists():
        config, rng = replace(config, start_id=0, end_id=1), np.random.default_rng(0)
        weights = {
            name: rng.standard_normal(shape, np.float32) * 0.03 + name.endswith("norm.weight")
            for name, shape in weight_shapes(config).items()
        }
        tokenizer = padded_tokenizer(config.vocab_size)
        checkpoint = Checkpoint("", "seqglass", config, SearchOptions(), tokenizer, weights)
        with new_model_folder(folder) as staging:
            save_checkpoint(checkpoint, staging)
    return folder


def padded_tokenizer(size):
    """T5's tokenizer, filled up with pieces that no text uses."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = ModelProto.FromString(open_checkpoint(T5_SMALL).tokenizer.files()["spiece.model"])
    for token in range(len(model.pieces), size):
        model.pieces.add(piece=f"<{token}>", type=ModelProto.SentencePiece.UNUSED)
    return SentencePieceTokenizer(model.SerializeToString())


def news(data, name, language, count):
    """English sources and their references, at even steps through the whole set."""
    paths = (data / "wmt" / f"{name}.en-{language}.{code}.gz" for code in ("en", language))
    sides = [list(read_lines(path)) for path in paths]
    return [side[:: max(1, len(side) // count)][:count] for side in sides]


def tuning_lines(data, language, count, among):
    """The `count` lines of middle length `among` more, which pad a batch as those would."""
    lines = sorted(news(data, TUNING, language, among)[0], key=len)
    return lines[max(0, len(lines) - count) // 2 :][:count]
