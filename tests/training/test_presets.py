import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from seqglass import SeqglassError
from seqglass.config import SearchOptions
from seqglass.model import Transformer
from seqglass.training.presets import Resources, Speed, check_choices, parse_settings, plan_new
from seqglass.training.recipe import Budget, Recipe


def means(pairs=30_000, flops=1e11, overhead=0.0, **budget):
    return Resources(pairs, 130 * pairs, Budget(**budget), Speed(flops, overhead))


@pytest.mark.parametrize(
    ("preset", "shape", "average", "millions"),
    [("base", (512, 2048, 8, 0.1), 5, 63), ("big", (1024, 4096, 16, 0.3), 20, 214)],
)
def test_base_and_big_are_the_papers(preset, shape, average, millions):
    plan = plan_new(preset, means(minutes=1), {})
    config, recipe = plan.config, plan.recipe
    assert (config.d_model, config.d_ff, config.heads, config.dropout) == shape
    assert (config.encoder_layers, config.decoder_layers, config.vocab_size) == (6, 6, 37_000)
    assert (config.norm_place, config.positions, config.activation) == (
        "post",
        "sinusoidal",
        "relu",
    )
    assert (recipe.optimizer, recipe.beta1, recipe.beta2, recipe.epsilon) == (
        "adam",
        0.9,
        0.98,
        1e-9,
    )
    assert (recipe.label_smoothing, recipe.batch_tokens, recipe.average) == (0.1, 25_000, average)
    assert not (recipe.weight_decay or recipe.clip or recipe.sample_unused or recipe.sample_rare)
    assert (recipe.init, recipe.guided_steps) == ("xavier", 0)
    assert plan.search == SearchOptions(beam=4, length_penalty=0.6, max_extra_length=50)
    for step in (1, 100, 4000, 4001, 100_000):
        equation_3 = config.d_model**-0.5 * min(step**-0.5, step * 4000**-1.5)
        assert recipe.rate(step, spent=0.9) == pytest.approx(equation_3)
    with torch.device("meta"):
        assert round(sum(p.numel() for p in Transformer(config).parameters()) / 1e6) == millions


def test_the_papers_rate_follows_a_changed_width_and_warm_up():
    recipe = plan_new("base", means(), {"d_model": 64, "warmup": 100}).recipe
    assert recipe.rate(400, 0) == pytest.approx(64**-0.5 * 400**-0.5)


def test_the_linear_schedule_fits_any_budget():
    recipe = Recipe(schedule="linear", learning_rate=1, warmup=100)
    long = [recipe.rate(step, (step - 1) / 1000) for step in (50, 200, 651, 1001)]
    assert long == pytest.approx([0.5, 1, 0.5, 0])
    assert max(recipe.rate(step, (step - 1) / 20) for step in range(1, 21)) == 1


def test_tiny_grows_with_the_corpus_and_the_budget():
    def config(*arguments, **budget):
        return plan_new("tiny", means(*arguments, **budget), {}).config

    assert config(minutes=1).d_model < config(minutes=20).d_model < config(minutes=90).d_model
    assert config(1000, minutes=90).d_model < config(minutes=90).d_model
    assert config(5_000_000, 1e14, minutes=600).d_model == 512
    assert config(2000, minutes=10).vocab_size < config(minutes=10).vocab_size
    assert config(3_000_000, minutes=10).dropout == 0 < config(minutes=10).dropout
    assert config(minutes=10).dropout < config(minutes=600).dropout <= 0.3


def test_a_fast_gpu_is_planned_at_the_pace_at_which_python_can_feed_it():
    def steps_a_second(resources):
        plan = plan_new("tiny", resources, {})
        batch = plan.recipe.batch_tokens
        return resources.tokens_within_budget(plan.config, plan.recipe) / batch / 60

    by_matrices, fed = (means(flops=1e14, overhead=each, minutes=1) for each in (0, 1e-3))
    assert steps_a_second(by_matrices) > 300
    assert steps_a_second(fed) == pytest.approx(1 / (3 * 7 * 1e-3))  # passes * layers * overhead
    assert steps_a_second(means(overhead=1e-3, minutes=1)) == steps_a_second(means(minutes=1))


def test_more_gpus_share_the_passes_but_not_the_update():
    config = plan_new("base", means(), {}).config
    recipe = Recipe(batch_tokens=16_384)
    seconds = [Speed(1e18, 1 / 12, gpus).step_seconds(config, recipe) for gpus in (1, 2, 4, 8)]
    assert seconds == pytest.approx([5, 3, 2, 2])


def test_tiny_is_held_back_more_the_more_often_the_pairs_come_round():
    def recipe(pairs):
        return plan_new("tiny", means(pairs, steps=3000), {}).recipe

    once, often = recipe(5_000_000), recipe(30_000)
    assert once.token_dropout == 0 < often.token_dropout <= 0.1
    assert 0.1 <= once.weight_decay < often.weight_decay <= 0.5


def test_dropout_follows_a_batch_size_that_was_set():
    def plan(steps, **settings):
        return plan_new("tiny", means(steps=steps), settings)

    small, large = plan(8000, batch_tokens=500), plan(1000, batch_tokens=4000)
    assert small.config.dropout == large.config.dropout > 0
    assert small.recipe.token_dropout == large.recipe.token_dropout > 0
    assert plan(8000, dropout=0.01, weight_decay=0.0).config.dropout == 0.01


def test_only_muon_gets_the_epsilon_that_spares_rare_embeddings():
    def epsilon(**settings):
        return plan_new("tiny", means(steps=100), settings).recipe.epsilon

    assert epsilon(batch_tokens=500) == 2 * epsilon(batch_tokens=1000) > 1e-4
    assert epsilon(optimizer="adam") == epsilon(epsilon=1e-9) == 1e-9


@given(
    st.integers(1, 10**9), st.sampled_from(["minutes", "epochs", "steps"]), st.integers(1, 10**6)
)
def test_tiny_always_has_a_layout_that_transformers_has_too(pairs, unit, amount):
    config = plan_new("tiny", means(pairs, **{unit: amount}), {}).config
    assert (config.norm, config.norm_place, config.final_norm) == ("layer", "pre", True)
    assert config.positions == "sinusoidal_halves" and config.tied_output and not config.gated


def test_settings_are_read_by_their_type():
    given = ["heads=2", "learning-rate = 1e-3", "norm=rms", "bias=False", "positions=none"]
    expected = {
        "heads": 2,
        "learning_rate": 1e-3,
        "norm": "rms",
        "bias": False,
        "positions": "none",
    }
    assert parse_settings(given) == expected


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("huge", [], "tiny, base, big"),
        ("tiny", ["dropuot=0.1"], "Did you mean dropout"),
        ("tiny", ["dropout"], "KEY=VALUE"),
        ("tiny", ["warmup=soon"], "warmup must be a whole number"),
        ("tiny", ["learning_rate=nan"], "learning_rate must be between"),
        ("tiny", ["pad_id=5"], "no setting 'pad_id'"),
    ],
)
def test_a_bad_choice_is_named(preset, settings, message):
    with pytest.raises(SeqglassError, match=message):
        check_choices(preset, parse_settings(settings))
