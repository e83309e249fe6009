from dataclasses import replace

import pytest
import torch
from support.corpora import CIPHER_WORDS, cipher_store
from support.variants import every_variant, variant_config

from seqglass.config import ModelConfig
from seqglass.model import Taps
from seqglass.training.batches import PairStore
from seqglass.training.initialization import OFFSETS, initial_model
from seqglass.training.loop import Loop
from seqglass.training.recipe import Budget, Recipe
from seqglass.training.trainer import Trainer

STORE = cipher_store(2000)
SHAPE = {"d_model": 128, "d_ff": 64, "heads": 4, "encoder_layers": 1, "decoder_layers": 2}
CONFIG = ModelConfig(
    4 + 2 * CIPHER_WORDS, **SHAPE, dropout=0.0, norm_place="pre", final_norm=True, output_bias=True
)
RECIPE = Recipe(
    optimizer="muon",
    schedule="linear",
    learning_rate=8e-3,
    warmup=3,
    batch_tokens=256,
    init="counts",
    precision="float32",
)


def start(config=CONFIG, recipe=RECIPE, store=STORE, seed=0):
    return initial_model(config, recipe, store, planned_epochs=1, seed=seed)


def test_each_words_nearest_embedding_is_its_translation():
    words = start()[0].embedding.weight[4:]
    nearest = (words @ words.T).fill_diagonal_(-1).argmax(dim=1)
    assert nearest.equal(torch.arange(2 * CIPHER_WORDS).roll(CIPHER_WORDS))


def test_words_with_the_same_neighbours_start_near_each_other():
    # Words 10 to 19 follow 4, and 20 to 29 follow 5. No target tells them apart.
    pairs = [([4 + word // 20, word, 6 + word // 20, 2], [2]) for word in range(10, 30)]
    words = start(store=PairStore(pairs * 20))[0].embedding.weight
    alike, unlike = words[10:15] @ words[15:20].T, words[10:20] @ words[20:30].T
    assert alike.min() > unlike.max()


def test_an_untied_output_layer_starts_from_the_same_vectors():
    model, _ = start(replace(CONFIG, tied_output=False))
    assert model.output.weight.equal(model.embedding.weight)


def test_the_output_bias_is_each_targets_share():
    shares = start()[0].output_bias.exp()
    assert shares[2].item() == pytest.approx(STORE.pairs / STORE.target_tokens, rel=0.01)
    assert shares[4 : 4 + CIPHER_WORDS].max() < 1e-4


@pytest.mark.parametrize("positions", ["sinusoidal", "sinusoidal_halves", "sinusoidal_fairseq"])
def test_the_first_heads_look_at_their_neighbours(positions):
    model, weights = start(replace(CONFIG, positions=positions))[0], {}
    ids = torch.randint(4, CONFIG.vocab_size, (30, 20), generator=torch.Generator().manual_seed(0))
    model(ids, ids, Taps(lambda name, value: weights.setdefault(name, value)))
    for stack, offsets in zip(("encoder", "decoder"), OFFSETS, strict=True):
        for head, offset in enumerate(offsets):
            looks = weights[f"{stack}.0.self_attention.weights"][:, head]
            mean = {at: looks.diagonal(at, 1, 2)[:, 3:-3].mean() for at in range(-4, 5)}
            assert max(mean, key=mean.get) == offset and mean[offset] > 0.5


def test_the_seed_alone_decides_the_weights():
    state = torch.get_rng_state()
    one, two, other = (start(seed=seed)[0].embedding.weight for seed in (0, 0, 1))
    assert one.equal(two) and not one.equal(other)
    assert torch.get_rng_state().equal(state)


@every_variant
def test_every_variant_starts_from_counts_of_the_smallest_corpus(settings):
    model, _ = start(variant_config(vocab_size=6, **settings), store=PairStore([([2], [2])]))
    assert all(weight.isfinite().all() for weight in model.parameters())
    assert model.embedding.weight.norm(dim=1).tolist() == pytest.approx([0.8] * 6)


def test_counts_and_guidance_each_make_the_same_steps_teach_more():
    held_out = cipher_store(100, seed=1).groups(1000)

    def loss(**changes):
        recipe = replace(RECIPE, **changes)
        model, aligner = start(recipe=recipe)
        with Trainer(model, CONFIG, recipe, aligner=aligner) as trainer:
            list(Loop(trainer, STORE, [], Budget(steps=25)).run())
            return trainer.loss(held_out)

    assert loss(guided_steps=100) < loss() < 0.9 * loss(init="small")
