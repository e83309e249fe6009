from collections import Counter

import pytest
import torch
from support.corpora import reversal_store
from support.models import ARCHITECTURES, random_checkpoint
from torch.nn import functional as F

from seqglass.config import ModelConfig
from seqglass.model.weights import load_transformer
from seqglass.training import loss
from seqglass.training.batches import PairStore
from seqglass.training.loss import (
    Inputs,
    SampledSoftmax,
    always_scored,
    fused_gradients,
    plain_gradients,
)
from seqglass.training.presets import Resources, Speed, plan_new
from seqglass.training.recipe import Budget

CPU = torch.device("cpu")


def model_and_inputs(architecture):
    model = load_transformer(random_checkpoint(architecture)).double()
    (group,) = reversal_store(9).groups(1000)
    return model, Inputs.of(group, model.config.pad_id, model.config.start_id, CPU)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_fused_loss_matches_autograd_through_cross_entropy(
    architecture, smoothing, monkeypatch
):
    monkeypatch.setattr(loss, "LEAST_CHUNK_ROWS", 7)
    monkeypatch.setattr(loss, "CHUNK_LOGITS", {"cpu": 1})
    model, inputs = model_and_inputs(architecture)
    arguments = model, list(model.parameters()), inputs, smoothing, 0.25
    fused, plain = fused_gradients(*arguments), plain_gradients(*arguments)
    torch.testing.assert_close(fused[0].float(), plain[0])
    torch.testing.assert_close(fused[1], plain[1], atol=1e-5, rtol=1e-4)


def test_the_decoder_reads_the_target_shifted_right():
    (group,) = PairStore([([5, 2], [7, 2]), ([5, 6, 2], [7, 8, 9, 2])]).groups(100)
    inputs = Inputs.of(group, pad_id=0, start_id=1, device=CPU)
    assert inputs.source.tolist() == [[5, 2, 0], [5, 6, 2]]
    assert inputs.shifted.tolist() == [[1, 7, 2, 0], [1, 7, 8, 9]]
    assert inputs.labels.tolist() == [7, 2, 7, 8, 9, 2]


def test_over_all_turns_the_sampled_tokens_weigh_what_they_do_in_the_whole_softmax():
    logits = torch.randn(50, generator=torch.Generator().manual_seed(0))
    softmax = SampledSoftmax({2, 4, 5, 17}, 50, CPU)
    batch = PairStore([([2], [30, 4, 9]), ([2], [30])]).groups(2)
    turns = [softmax.draw(batch, turn) for turn in range(3, 3 + loss.SHARDS)]
    sums = [(logits[turn.ids] + turn.offsets).exp().sum() for turn in turns]
    torch.testing.assert_close(torch.stack(sums).mean(), logits.exp().sum())
    for turn in turns:
        assert turn.ids[: turn.certain].tolist() == [2, 4, 5, 9, 17, 30]
        assert len(turn.ids) == len(turn.ids.unique()) <= 6 + 6


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [7, 5]),
        ({"sample_rare": False}, [9, 5, 7]),
        ({"sample_unused": False}, []),
        ({"sample_unused": False, "sample_rare": True}, [7, 5]),
    ],
)
def test_the_settings_choose_the_tokens_that_are_always_scored(settings, expected):
    resources = Resources(1000, 100_000, Budget(steps=10), Speed(1e10))
    recipe = plan_new("tiny", resources, settings | {"batch_tokens": 2}).recipe
    assert always_scored(recipe, Counter({9: 1, 5: 2, 7: 3})) == expected


@pytest.mark.parametrize("architecture", ["pre_norm", "marian"])
@pytest.mark.parametrize("sparse", [False, True])
def test_one_turn_is_the_cross_entropy_over_its_columns(architecture, sparse):
    model, inputs = model_and_inputs(architecture)
    parameters = list(model.parameters())
    sample = SampledSoftmax({2, 4}, model.config.vocab_size, CPU).draw(
        reversal_store(9).groups(1000), 3
    )
    logits = model(inputs.source, inputs.shifted)[inputs.real][:, sample.ids] + sample.offsets
    labels = torch.tensor([sample.ids.tolist().index(label) for label in inputs.labels])
    expected = F.cross_entropy(logits, labels, reduction="sum")
    expected_gradients = list(torch.autograd.grad(expected, parameters))

    model.embedding.sparse = sparse
    value, gradients = fused_gradients(model, parameters, inputs, 0.0, 1.0, sample)
    torch.testing.assert_close(value, expected.detach())
    torch.testing.assert_close([gradient.to_dense() for gradient in gradients], expected_gradients)


def test_token_dropout_hides_its_share_of_what_is_read_and_no_label():
    config = ModelConfig(vocab_size=20)
    (group,) = PairStore([([5] * n + [2], [7] * n + [2]) for n in range(10, 60)]).groups(10_000)
    whole = Inputs.of(group, config.pad_id, config.start_id, CPU)
    some = whole.with_token_dropout(0.25, config, seed=1)
    assert some.labels.equal(whole.labels)
    for before, after, word in ((whole.source, some.source, 5), (whole.shifted, some.shifted, 7)):
        assert after[before != word].equal(before[before != word])
        assert (after[before == word] == config.start_id).float().mean() == pytest.approx(
            0.25, abs=0.03
        )
    assert some.source.equal(whole.with_token_dropout(0.25, config, seed=1).source)
    assert not some.source.equal(whole.with_token_dropout(0.25, config, seed=2).source)


def test_the_fused_loss_in_bfloat16_stays_near_the_exact_gradient():
    model, inputs = model_and_inputs(next(iter(ARCHITECTURES)))
    arguments = model.float(), list(model.parameters()), inputs, 0.1, 1.0
    exact_loss, exact = plain_gradients(*arguments)
    with torch.autocast("cpu", torch.bfloat16):
        rounded_loss, rounded = fused_gradients(*arguments)
    exact, rounded = (torch.cat([part.flatten() for part in parts]) for parts in (exact, rounded))
    assert rounded_loss == pytest.approx(exact_loss.item(), rel=0.01)
    assert torch.cosine_similarity(exact, rounded, dim=0) > 0.99
