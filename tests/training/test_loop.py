"""The trainer and the loop, in memory."""

import math
from dataclasses import replace

import pytest
import torch
from support.corpora import reversal_store
from torch import nn

from seqglass import SeqglassError
from seqglass.config import ModelConfig
from seqglass.training import hardware
from seqglass.training.dropout import POOL_SIZE, MaskPool
from seqglass.training.initialization import new_model
from seqglass.training.loop import DivergedError, Loop, Stepped, Validated
from seqglass.training.recipe import Budget, Recipe
from seqglass.training.trainer import Trainer

CONFIG = ModelConfig(
    20, d_model=16, d_ff=32, heads=2, encoder_layers=1, decoder_layers=1, dropout=0
)
RECIPE = Recipe(
    schedule="linear",
    learning_rate=0.01,
    warmup=5,
    epsilon=1e-4,  # Adam would magnify the rounding in gradients that are really zero.
    batch_tokens=128,
    validate_every=0,
    average=1,
    precision="float32",
)
STORE, VALIDATION = reversal_store(300), reversal_store(20, seed=1).groups(100)


def trained(budget, model=None, config=CONFIG, clock=None, store=STORE, **changes):
    recipe = replace(RECIPE, **changes)
    model = model or new_model(config, recipe, seed=0)
    with Trainer(model, config, recipe) as trainer:
        loop = Loop(trainer, store, VALIDATION, budget, clock=clock)
        events = list(loop.run())
    return loop, *([e for e in events if isinstance(e, kind)] for kind in (Stepped, Validated))


def test_a_step_is_what_a_plain_pytorch_loop_does():
    batch = STORE.groups(100)[2:4]
    ours, theirs = (new_model(CONFIG, RECIPE, seed=0) for _ in range(2))
    optimizer = torch.optim.Adam(theirs.parameters(), 0.01, (0.9, 0.98), 1e-4)
    with Trainer(ours, CONFIG, replace(RECIPE, clip=0.3)) as trainer:
        for number in (1, 2, 3):
            trainer.step(batch, number, 0.01)
            logits, labels = [], []
            for group in batch:
                source, target = torch.tensor(group.source), torch.tensor(group.target)
                shifted = torch.cat([torch.ones_like(target[:, :1]), target[:, :-1]], dim=1)
                logits.append(theirs(source.clamp(min=0), shifted.clamp(min=0)).flatten(0, 1))
                labels.append(target.flatten())
            criterion = nn.CrossEntropyLoss(ignore_index=-1, label_smoothing=0.1)
            optimizer.zero_grad()
            criterion(torch.cat(logits), torch.cat(labels)).backward()
            assert nn.utils.clip_grad_norm_(theirs.parameters(), 0.3) > 0.3
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=2e-5, rtol=0)


def test_accumulating_over_small_passes_or_threads_changes_only_the_rounding(monkeypatch):
    whole = trained(Budget(steps=4))[0].trainer.weights
    accumulated = trained(Budget(steps=4), pass_tokens=10)[0].trainer.weights
    monkeypatch.setattr(hardware, "count_lanes", lambda *_: 3)
    threaded = trained(Budget(steps=4))[0].trainer.weights
    torch.testing.assert_close(accumulated, whole, atol=2e-5, rtol=0)
    torch.testing.assert_close(threaded, whole, atol=2e-5, rtol=0)


def test_threads_repeat_exactly_with_dropout_and_leave_nothing_changed(monkeypatch):
    monkeypatch.setattr(hardware, "count_lanes", lambda *_: 2)
    threads, config = torch.get_num_threads(), replace(CONFIG, dropout=0.2)
    first, second = (trained(Budget(steps=5), config=config, optimizer="muon")[0] for _ in range(2))
    torch.testing.assert_close(first.trainer.weights, second.trainer.weights, atol=0, rtol=0)
    without = trained(Budget(steps=5), optimizer="muon")[0].trainer.weights
    assert not torch.allclose(
        without["embedding.weight"], first.trainer.weights["embedding.weight"]
    )
    assert torch.get_num_threads() == threads
    assert isinstance(first.trainer.model.encoder.dropout, nn.Dropout)


@pytest.mark.parametrize("size", [50_000, POOL_SIZE + 5])
def test_masks_drop_the_right_share_keep_the_mean_and_differ(size):
    tape = MaskPool(0)
    tape.seed(1)
    first, second = (tape.mask(torch.Size([size]), 0.25) for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.015)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.25**2, abs=0.01)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_follows_float32(precision):
    exact = trained(Budget(steps=12), optimizer="muon")[2][-1].loss
    loop, _, validations = trained(Budget(steps=12), optimizer="muon", precision=precision)
    assert validations[-1].loss != exact == pytest.approx(validations[-1].loss, abs=0.03)
    assert all(weight.dtype == torch.float32 for weight in loop.trainer.weights.values())


def test_float16_skips_a_batch_that_overflows_and_lowers_its_scale():
    model = new_model(CONFIG, RECIPE, seed=0)
    with Trainer(model, CONFIG, replace(RECIPE, precision="float16")) as trainer:
        trainer.state["loss_scale"].fill_(2.0**40)
        before = model.embedding.weight.clone()
        assert math.isfinite(trainer.step(VALIDATION, 1, 0.01))
        assert trainer.state["loss_scale"] == 2.0**39
        assert torch.equal(model.embedding.weight, before)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.output = nn.Embedding(20, 16), nn.Linear(32, 20)
        self.encoder, self.decoder = (nn.LSTM(16, 32, batch_first=True) for _ in range(2))

    def forward(self, source, target):
        state = self.encoder(self.embedding(source))[1]
        return self.output(self.decoder(self.embedding(target), state)[0])


def test_any_model_that_gives_logits_can_be_trained():
    _, steps, validations = trained(Budget(steps=60), Recurrent(), learning_rate=0.03)
    assert validations[-1].loss < steps[0].loss - 0.7


def test_epochs_count_pairs():
    progress = trained(Budget(epochs=2))[0].progress
    assert 2 * STORE.pairs <= progress.pairs < 2 * STORE.pairs + 64


def test_a_budget_in_minutes_is_kept_and_the_rate_falls_to_nothing_within_it():
    ticks = iter(range(10**6))
    loop, steps, validations = trained(Budget(minutes=2), clock=lambda: next(ticks) / 2)
    assert 110 < loop.progress.seconds <= 120
    assert steps[-1].rate < 0.05 * max(step.rate for step in steps)
    assert len(validations) > 1 and loop.progress.validated_step == len(steps)


def test_a_budget_that_preparation_used_up_is_refused():
    with pytest.raises(SeqglassError, match="leaves nothing of 1 minutes"):
        trained(Budget(minutes=1), clock=lambda: 61.0)


@pytest.mark.parametrize("schedule", ["paper", "linear"])
def test_with_no_budget_the_run_ends_once_validation_stalls(schedule):
    loop, steps, validations = trained(
        Budget(), store=reversal_store(8), schedule=schedule, validate_every=5, patience=2
    )
    assert not validations[-1].best
    assert loop.progress.best_loss == min(v.loss for v in validations)
    assert (steps[-1].rate < 0.25 * RECIPE.learning_rate) == (schedule == "linear")


def test_the_last_checkpoints_are_averaged():
    recipe = replace(RECIPE, validate_every=2, average=3)
    seen = []
    with Trainer(new_model(CONFIG, recipe, 0), CONFIG, recipe) as trainer:
        for event in Loop(trainer, STORE, VALIDATION, Budget(steps=12)).run():
            if isinstance(event, Validated):
                seen.append({name: weight.clone() for name, weight in trainer.weights.items()})
    assert event.averaged == 3 and len(seen) == 7
    mean = {name: sum(weights[name] for weights in seen[3:6]) / 3 for name in seen[0]}
    torch.testing.assert_close(seen[-1], mean)


def test_a_loss_that_is_not_a_number_stops_the_loop_before_it_touches_the_weights():
    model = new_model(CONFIG, RECIPE, seed=0)
    model.decoder.layers[0].feed_forward.contract.bias.data[0] = math.inf
    with pytest.raises(DivergedError, match="step 1"):
        trained(Budget(steps=3), model)
    assert model.embedding.weight.isfinite().all()
