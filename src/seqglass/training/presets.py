"""From a preset, the corpus's size and the budget to a model's shape and its recipe."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from seqglass.checkpoints.shapes import parameter_count
from seqglass.config import ModelConfig, SearchOptions
from seqglass.errors import SeqglassError, check_choice
from seqglass.training.batches import groups_per_batch
from seqglass.training.loss import SHARDS
from seqglass.training.recipe import Budget, Recipe

CHARACTERS_PER_TOKEN = 4.5  # Close enough to plan with, before there is a vocabulary.
OPEN_ENDED_EPOCHS = 30  # What a run with no budget is planned for.
OPEN_ENDED_SECONDS = 12 * 3600
FINE_TUNING_TOKENS = 1024  # in a step
MOST_LAYERS, MOST_PARAMETERS = 512, 4_000_000_000  # Each process holds the whole model.

_FIXED_BY_VOCABULARY = {"pad_id", "start_id", "end_id"}
MODEL_SETTINGS = {field.name for field in fields(ModelConfig)} - _FIXED_BY_VOCABULARY
RECIPE_SETTINGS = {field.name for field in fields(Recipe)}
_RECURRENT_SETTINGS = {"architecture", "vocab_size", "d_model", "encoder_layers", "decoder_layers"}
_RECURRENT_SETTINGS |= {"dropout", "norm_eps", "max_positions", "tied_output", "output_bias"}


@dataclass(frozen=True)
class Plan:
    """The shape, recipe and search settings that a preset gives."""

    config: ModelConfig  # for a new model, vocab_size is the most that will be learned
    recipe: Recipe
    search: SearchOptions


@dataclass(frozen=True)
class Speed:
    """How fast a run's hardware trains."""

    flops: float  # that each process can sustain, in operations a second
    overhead: float = 0.0  # the least seconds for one layer in one pass
    processes: int = 1

    def step_seconds(self, config: ModelConfig, recipe: Recipe) -> float:
        """A GPU computes while Python starts its next kernels, so the slower one sets the pace."""
        operations = 6 * _weights_per_token(config, recipe) * recipe.batch_tokens
        computing = operations / (self.flops * self.processes)
        groups = groups_per_batch(recipe.batch_tokens)
        passes = groups // math.gcd(groups, self.processes) + 1  # The update costs about one.
        starting = passes * (config.encoder_layers + config.decoder_layers) * self.overhead
        return max(computing, starting)


@dataclass(frozen=True)
class Resources:
    """The data, budget and speed of a run, from which its model and recipe are sized."""

    pairs: int
    characters: int  # of both languages
    budget: Budget
    speed: Speed

    @property
    def tokens(self) -> float:
        """The target tokens in one epoch, roughly."""
        return self.characters / 2 / CHARACTERS_PER_TOKEN + self.pairs

    def tokens_within_budget(self, config: ModelConfig, recipe: Recipe) -> float:
        """The target tokens that the whole run is expected to train on."""
        if self.budget.steps:
            return self.budget.steps * recipe.batch_tokens
        if self.budget.epochs:
            return self.budget.epochs * self.tokens
        per_second = recipe.batch_tokens / self.speed.step_seconds(config, recipe)
        if self.budget.minutes:
            return self.budget.minutes * 60 * per_second
        return min(OPEN_ENDED_EPOCHS * self.tokens, OPEN_ENDED_SECONDS * per_second)


class _Size(NamedTuple):
    d_model: int
    d_ff: int
    heads: int
    encoder_layers: int
    decoder_layers: int
    most_pieces: int
    batch_tokens: int
    learning_rate: float
    least_pairs: int  # A larger model pays only with enough data...
    least_tokens: float  # ...and time to see this many target tokens.


_SIZES = (
    _Size(512, 2048, 8, 6, 3, 32_000, 16_384, 2e-3, 1_000_000, 5e8),
    _Size(384, 1280, 6, 6, 3, 16_000, 8192, 3e-3, 200_000, 8e7),
    _Size(256, 768, 4, 4, 3, 16_000, 4096, 5e-3, 20_000, 1e7),
    _Size(192, 512, 4, 3, 2, 16_000, 2048, 6e-3, 5000, 4e6),
    _Size(128, 384, 4, 2, 2, 16_000, 1024, 8e-3, 0, 0),
)


def plan_new(preset: str, resources: Resources, settings: Mapping[str, Any]) -> Plan:
    """The plan for a model trained from nothing; `settings` override any part of it."""
    return _override(PRESETS[preset](resources, settings), settings)


def plan_fine_tuning(
    config: ModelConfig, search: SearchOptions, resources: Resources, settings: Mapping[str, Any]
) -> Plan:
    """The plan for fine-tuning a trained model, whose shape is fixed."""
    for name in sorted(settings.keys() & MODEL_SETTINGS - {"dropout"}):
        raise SeqglassError(f"{name} is fixed by the base model. Leave it out, or drop --base.")
    # Wider models take smaller steps, and adapters, which start at zero, larger ones.
    rate = 1e-3 * min(1.0, (256 / config.d_model) ** 2) * (4 if settings.get("lora") else 1)
    if config.positions == "relative":  # T5's weights are several times the usual size.
        rate *= 4
    recipe = _fitted_recipe(learning_rate=rate, batch_tokens=FINE_TUNING_TOKENS, warmup=20)
    epochs = resources.tokens_within_budget(config, recipe) / resources.tokens
    config = replace(config, dropout=min(0.1, _dropout(epochs)))
    return _override(Plan(config, recipe, search), settings)


def _base(resources: Resources, settings: Mapping[str, Any]) -> Plan:
    return Plan(ModelConfig(vocab_size=37_000), Recipe(), SearchOptions())


def _big(resources: Resources, settings: Mapping[str, Any]) -> Plan:
    config = ModelConfig(vocab_size=37_000, d_model=1024, d_ff=4096, heads=16, dropout=0.3)
    # The paper saved every ten minutes: 1,500 steps of base, 600 of big.
    recipe = Recipe(learning_rate=(1024 * 4000) ** -0.5, validate_every=600, average=20)
    return Plan(config, recipe, SearchOptions())


def _tiny(resources: Resources, settings: Mapping[str, Any]) -> Plan:
    """The largest size that the corpus and the budget can feed."""
    for size in _SIZES:
        config = ModelConfig(
            vocab_size=min(size.most_pieces, _pieces(resources.characters)),
            d_model=size.d_model,
            d_ff=size.d_ff,
            heads=size.heads,
            encoder_layers=size.encoder_layers,
            decoder_layers=size.decoder_layers,
            norm_place="pre",
            final_norm=True,
            positions="sinusoidal_halves",
            bias=False,
            # T5's and M2M-100's layouts, which such a model is exported to, have no place for one.
            output_bias=settings.get("positions") not in ("relative", "sinusoidal_fairseq"),
        )
        recipe = _fitted_recipe(
            optimizer="muon",
            learning_rate=size.learning_rate,
            batch_tokens=size.batch_tokens,
            warmup=30,
            augment=0.1,
            init="counts",
            guided_steps=1500,
            sample_unused=True,
            sample_rare=True,
        )
        tokens = resources.tokens_within_budget(config, recipe)
        if resources.pairs >= size.least_pairs and tokens >= size.least_tokens:
            break
    # A briefly trained model ends its sentences too soon.
    search = SearchOptions(length_form="power", length_penalty=1.4)
    return _regularized(_override(Plan(config, recipe, search), settings), resources)


def _regularized(plan: Plan, resources: Resources) -> Plan:
    """The plan with dropout and weight decay to suit how often it will see each pair."""
    config, recipe = plan.config, plan.recipe
    tokens = resources.tokens_within_budget(config, recipe)
    epochs, steps = tokens / resources.tokens, tokens / recipe.batch_tokens
    decay = _weight_decay(recipe.learning_rate, steps, epochs)
    recipe = replace(recipe, weight_decay=decay, token_dropout=_token_dropout(epochs))
    if recipe.optimizer == "muon":
        # Beside Muon, Adam trains mostly the embeddings. With a tiny epsilon, one sighting would
        # move a rare token's so far that nothing was left of what had been counted.
        recipe = replace(recipe, epsilon=0.3 / recipe.batch_tokens)
    return Plan(replace(config, dropout=_dropout(epochs)), recipe, plan.search)


PRESETS = {"tiny": _tiny, "base": _base, "big": _big}


def _fitted_recipe(**settings: Any) -> Recipe:
    """A recipe whose learning rate reaches zero as the budget ends, so needs no averaging."""
    return Recipe(schedule="linear", clip=1.0, validate_every=0, average=1, patience=3, **settings)


def _pieces(characters: int) -> int:
    """The vocabulary size. Distinct words grow about as the square root of a text's length."""
    return max(1000, int(round(2.5 * math.sqrt(characters), -2)))


def _dropout(epochs: float) -> float:
    """The dropout rate: none for a single epoch, and more the more often the data is repeated."""
    return round(min(0.3, 0.06 * math.log(max(epochs, 1.0))), 2)


def _token_dropout(epochs: float) -> float:
    return round(min(0.1, 0.04 * math.log(max(epochs / 3, 1.0))), 2)


def _weight_decay(rate: float, steps: float, epochs: float) -> float:
    """The weight decay. Its time scale is 1 / (rate * decay) steps; more epochs need it shorter."""
    time_scales = 1.3 * math.sqrt(max(epochs, 1.0))
    return round(min(max(time_scales / (rate * steps), 0.1), 0.5), 2)


def _weights_per_token(config: ModelConfig, recipe: Recipe) -> int:
    """The weights that one source and one target token are multiplied by."""
    attention = 4 * config.d_model * config.heads * config.d_k
    feed_forward = (3 if config.gated else 2) * config.d_model * config.d_ff
    scored = config.vocab_size
    if recipe.sample_rare:
        scored = min(scored, recipe.batch_tokens + scored // SHARDS)
    return (
        config.encoder_layers * (attention + feed_forward)
        + config.decoder_layers * (2 * attention + feed_forward)
        + scored * config.d_model
    )


def _override(plan: Plan, settings: Mapping[str, Any]) -> Plan:
    shape = {name: value for name, value in settings.items() if name in MODEL_SETTINGS}
    if "norm_place" in shape:
        shape.setdefault("final_norm", shape["norm_place"] == "pre")
    config = replace(plan.config, **shape)
    recipe = replace(plan.recipe, **{n: v for n, v in settings.items() if n in RECIPE_SETTINGS})
    if settings.get("sample_unused") is False and "sample_rare" not in settings:
        recipe = replace(recipe, sample_rare=False)  # This asks for the whole softmax.
    if recipe.schedule == "paper" and "learning_rate" not in settings:
        recipe = replace(recipe, learning_rate=(config.d_model * max(recipe.warmup, 1)) ** -0.5)
    if config.encoder_layers + config.decoder_layers > MOST_LAYERS or (
        parameter_count(config) > MOST_PARAMETERS
    ):
        raise SeqglassError(
            f"A model may have at most {MOST_LAYERS} layers and {MOST_PARAMETERS:,} parameters. "
            "Set a smaller shape."
        )
    recipe = replace(recipe, max_tokens=min(recipe.max_tokens, config.max_positions))
    return Plan(config, recipe, plan.search)


def check_choices(preset: str, settings: Mapping[str, Any]) -> None:
    """Refuse an unknown preset or setting before any work is done."""
    check_choice("preset", preset, PRESETS)
    for name in settings:
        check_choice("setting", name, sorted(MODEL_SETTINGS | RECIPE_SETTINGS))
    _refuse_unused_settings(settings)
    Recipe(**{name: value for name, value in settings.items() if name in RECIPE_SETTINGS})


def _refuse_unused_settings(settings: Mapping[str, Any]) -> None:
    """Refuse a setting of the Transformer's that an LSTM would silently ignore."""
    architecture = settings.get("architecture")
    if architecture in ("lstm", "lstm_attention"):
        used = _RECURRENT_SETTINGS | ({"similarity"} if architecture != "lstm" else set())
        for name in sorted(settings.keys() & MODEL_SETTINGS - used):
            raise SeqglassError(
                f"{name} has no effect with architecture={architecture}. "
                f"Its shape is set by {', '.join(sorted(used))}."
            )


def parse_settings(assignments: list[str]) -> dict[str, Any]:
    """["heads=2", "norm=rms"] -> {"heads": 2, "norm": "rms"}"""
    settings = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise SeqglassError(f"Write a setting as KEY=VALUE, not {assignment!r}.")
        settings[name.replace("-", "_")] = _parse_value(text)
    return settings


def _parse_value(text: str) -> Any:
    for parse in (int, float, lambda text: json.loads(text.lower())):
        try:
            return parse(text)
        except ValueError:
            continue
    return text
