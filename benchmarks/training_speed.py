"""Target tokens a second: seqglass's step against a stock torch.nn.Transformer loop.

    python benchmarks/training_speed.py DATA [--target fr] [--preset base] [--device cuda]

Both train the shape that the preset chooses for ten minutes, on the same pairs in batches of the
same size, sorted by length. The stock loop has Adam, float32 and nn.Transformer's own dropout. They
take turns, each in a process of its own, since seqglass tunes the allocator.
"""

import argparse
import io
import math
import multiprocessing
import statistics
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from seqglass.checkpoints.tokenizers.sentencepiece import SentencePieceTokenizer
from seqglass.corpus.columns import ReadOptions
from seqglass.corpus.filtering import Corpus
from seqglass.corpus.pairs import open_pairs
from seqglass.model.positions import SinusoidalPositions
from seqglass.training import hardware
from seqglass.training.batches import PADDING, PairStore, Position, shuffled_batches
from seqglass.training.initialization import initial_model
from seqglass.training.loss import always_scored
from seqglass.training.presets import Resources, parse_settings, plan_new
from seqglass.training.recipe import Budget
from seqglass.training.trainer import Trainer
from seqglass.training.vocabulary import learn_vocabulary


class Stock(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        nn.init.normal_(self.embedding.weight, std=config.d_model**-0.5)
        self.register_buffer("positions", SinusoidalPositions(config)(torch.arange(512)).float())
        self.dropout = nn.Dropout(config.dropout)
        self.transformer = nn.Transformer(
            config.d_model,
            config.heads,
            config.encoder_layers,
            config.decoder_layers,
            config.d_ff,
            config.dropout,
            batch_first=True,
            norm_first=config.norm_place == "pre",
            bias=config.bias,
        )

    def embed(self, ids):
        scaled = self.embedding(ids) * math.sqrt(self.embedding.embedding_dim)
        return self.dropout(scaled + self.positions[: ids.shape[1]])

    def forward(self, source, target):
        hidden = self.transformer(
            self.embed(source),
            self.embed(target),
            tgt_mask=self.transformer.generate_square_subsequent_mask(
                target.shape[1], source.device
            ),
            src_key_padding_mask=source == 0,
            memory_key_padding_mask=source == 0,
        )
        return hidden @ self.embedding.weight.T


def stock_steps(plan, store, device):
    """Yield each step's target tokens."""
    warnings.filterwarnings("ignore", "enable_nested_tensor")  # about inference only
    model = Stock(plan.config).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, (0.9, 0.98), 1e-9)
    criterion = nn.CrossEntropyLoss(ignore_index=PADDING, label_smoothing=0.1)
    groups = store.groups(min(plan.recipe.batch_tokens, plan.recipe.pass_tokens))
    draw = np.random.default_rng(0)
    while True:
        group = groups[draw.integers(len(groups))]
        source, target = (torch.from_numpy(ids).to(device) for ids in (group.source, group.target))
        shifted = nn.functional.pad(target[:, :-1].clamp(min=0), (1, 0), value=1)
        loss = criterion(model(source.clamp(min=0), shifted).flatten(0, 1), target.flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
        yield group.target_tokens


def seqglass_steps(plan, store, device, **changes):
    recipe = replace(plan.recipe, **changes)
    model, aligner = initial_model(plan.config, recipe, store, planned_epochs=1, seed=0)
    scored = always_scored(recipe, store.target_counts)
    batches = shuffled_batches(store, recipe.batch_tokens, 0, Position())
    with Trainer(model.to(device), plan.config, recipe, 0, scored, aligner=aligner) as trainer:
        for number, (batch, _) in enumerate(batches, 1):
            trainer.step(batch, number, recipe.rate(number, 0))
            yield sum(group.target_tokens for group in batch)


def serve(make_steps, connection):
    """Warm up, then answer each number of seconds with the tokens a second over that time."""
    steps = make_steps()
    next(steps)
    connection.send("ready")
    while seconds := connection.recv():
        started, tokens = time.perf_counter(), 0
        while time.perf_counter() - started < seconds:
            tokens += next(steps)
        connection.send(tokens / (time.perf_counter() - started))


def prepare(arguments, device):
    paths = [arguments.data / f"train.{code}.gz" for code in ("en", arguments.target)]
    corpus = Corpus(open_pairs(paths, ReadOptions()), None, io.BytesIO())
    characters = corpus.source_characters + corpus.target_characters
    speed = hardware.measure_speed(device, hardware.choose_precision("auto", device))
    means = Resources(corpus.pairs, characters, Budget(minutes=10), speed)
    plan = plan_new(arguments.preset, means, parse_settings(arguments.set))
    vocabulary = learn_vocabulary(corpus.sample(plan.recipe), plan.config.vocab_size)
    encode = SentencePieceTokenizer(vocabulary).encode_source
    pairs = corpus.encoded(lambda s, t: (encode(s), encode(t)), plan.recipe, lambda *_: None)
    return plan, PairStore(pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with train.en.gz and train.de.gz")
    parser.add_argument("--target", default="de", help="the code of another language than German")
    parser.add_argument("--preset", default="tiny")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--device")
    parser.add_argument("--seconds", type=float, default=2, help="of each turn")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--alone", action="store_true", help="time only seqglass")
    arguments = parser.parse_args()
    device = hardware.choose_device(arguments.device)
    plan, store = prepare(arguments, device)

    loops = {"stock": partial(stock_steps, plan, store, device)}
    loops["seqglass"] = partial(seqglass_steps, plan, store, device)
    if plan.recipe.optimizer != "adam":
        loops["seqglass with Adam"] = partial(loops["seqglass"], optimizer="adam")
    precision = hardware.choose_precision(plan.recipe.precision, device)
    if precision == "int16":
        loops["seqglass in float32"] = partial(loops["seqglass"], precision="float32")
    if arguments.alone:
        loops = {"seqglass": loops["seqglass"]}
    context, workers = multiprocessing.get_context("spawn"), {}
    for name, make_steps in loops.items():
        workers[name], theirs = context.Pipe()
        context.Process(target=serve, args=(make_steps, theirs), daemon=True).start()
        theirs.close()
        workers[name].recv()  # One at a time, or they would fight for the cores as they count.
    rates = {name: [] for name in loops}
    for _ in range(1 + arguments.rounds):
        for name, worker in workers.items():
            worker.send(arguments.seconds)
            rates[name].append(worker.recv())
    rates = {name: own[1:] for name, own in rates.items()}  # In its first turn, a heap grows.
    for worker in workers.values():
        worker.send(0)

    config = plan.config
    print(
        f"{config.encoder_layers}+{config.decoder_layers} layers of width {config.d_model}, "
        f"{config.vocab_size} tokens; seqglass in {precision}"
    )
    medians = {name: statistics.median(own) for name, own in rates.items()}
    for name, own in rates.items():
        ratio = f"  {medians[name] / medians['stock']:.2f}x" if "stock" in medians else ""
        print(
            f"{name:20}{medians[name]:8,.0f} tokens/s ({min(own):,.0f} to {max(own):,.0f}){ratio}"
        )


if __name__ == "__main__":
    main()
