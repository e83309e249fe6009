"""A new model's first weights: random, or with what counting already knows of the corpus."""

import math
from collections import Counter
from collections.abc import Callable
from typing import TypeGuard

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seqglass.config import ModelConfig
from seqglass.model import Model, Transformer, build_model
from seqglass.model.attention import MultiHeadAttention
from seqglass.model.positions import SinusoidalPositions
from seqglass.training.alignment import Aligner
from seqglass.training.batches import PairStore
from seqglass.training.counts import Counts, count_corpus
from seqglass.training.recipe import Recipe

SMALL_LENGTH, COUNTED_LENGTH = 0.4, 0.8  # of an embedding; the paper's model has 1
RANDOM_PART = 0.7  # keeps tokens apart that have the same neighbours
TRANSLATED_PART = 2.0
OFFSETS = (-1, 1), (-1, -2)  # where the first heads start out looking: encoder, then decoder
SHARPNESS = 12.0  # the score of the position that such a head looks at, roughly


def initial_model(
    config: ModelConfig, recipe: Recipe, store: PairStore, planned_epochs: float, seed: int
) -> tuple[Model, Aligner | None]:
    """A new model for these pairs, and their aligner if the recipe needs one."""
    model = new_model(config, recipe, seed)
    if recipe.init != "counts" and not recipe.guided_steps:
        return model, None
    counts = count_corpus(store, config.vocab_size, planned_epochs, seed)
    if recipe.init == "counts":
        _start_from_counts(model, counts, store.target_counts, seed)
    return model, counts.aligner


def new_model(config: ModelConfig, recipe: Recipe, seed: int) -> Model:
    """A model with seeded random weights, leaving torch's global generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = build_model(config)
    # Without a residual path around them, sublayers that start at zero would never learn.
    if recipe.init != "xavier" and config.residual and not config.recurrent:
        # Every sublayer starts by adding nothing. The tied output layer then predicts the token
        # that was just read, and smaller embeddings leave less of that to unlearn.
        model.embedding.weight.data *= SMALL_LENGTH
        for name, weight in model.named_parameters():
            if name.endswith(("attention.output.weight", "contract.weight")):
                nn.init.zeros_(weight)
    return model


@torch.no_grad()
def _start_from_counts(model: Model, counts: Counts, targets: Counter[int], seed: int) -> None:
    """init=counts: make a new model a rough word-for-word translator, for training to improve."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        table = model.embedding.weight
        table.copy_(_counted_embeddings(counts, table))
        if isinstance(model, Transformer):
            _look_at_neighbours(model)
            _copy_through(model.decoder.layers[-1].get_submodule("cross_attention"))
        table.copy_(COUNTED_LENGTH * F.normalize(table))
        if model.output is not None:
            model.output.weight.copy_(table)
        if model.output_bias is not None:
            seen = torch.tensor([targets[token] + 0.3 for token in range(len(table))])
            model.output_bias.copy_((seen / seen.sum()).log())


def _counted_embeddings(counts: Counts, random: Tensor) -> Tensor:
    """Unit vectors, near for tokens that have the same neighbours or that translate each other."""
    size, width = random.shape
    # As in word vectors from counts: the SVD of how much more often than by chance tokens meet.
    met = _weighted(counts.bigrams, 20, lambda n, a, b, total: _association(n, n * total / (a * b)))
    u, s, _ = torch.svd_lowrank(torch.cat([met, met.t()], dim=1), min(width, size))
    contexts = F.normalize(u * s.sqrt())
    spread = nn.init.orthogonal_(torch.empty(len(s), width))  # over all features alike
    contexts = (contexts - contexts.mean(dim=0)) @ spread
    vectors = F.normalize(RANDOM_PART * F.normalize(random) + contexts)
    translates = _weighted(counts.links, 3, lambda n, a, b, _: n / (a * b).sqrt())
    for _ in range(2):
        vectors = vectors + TRANSLATED_PART * (translates @ vectors)
    return F.normalize(vectors - vectors.mean(dim=0))


def _association(count: Tensor, times_chance: Tensor) -> Tensor:
    """Pointwise mutual information, kept positive, and trusted less where the count is low."""
    return (times_chance / 2).log1p() * count / (count + 2)


def _weighted(
    table: Tensor, smoothing: float, weigh: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
) -> Tensor:
    """Each count becomes weigh(it, its row's token's count, its column's, all tokens')."""
    (rows, columns), counts = table.indices(), table.values()
    totals = torch.full([len(table)], float(smoothing)).index_add_(0, columns, counts)
    weighted = table.clone()
    weighted.values().copy_(weigh(counts, totals[rows], totals[columns], totals.sum()))
    return weighted


def _look_at_neighbours(model: Transformer) -> None:
    """Make the first heads of self-attention attend to the tokens at OFFSETS, by their sinusoids.

    A key is the fastest waves of its position. A query is the same waves, each turned by the angle
    that the offset adds: the linear function that section 3.5 of the paper has in mind.
    """
    positions, width = model.encoder.positions, model.config.d_model
    if not isinstance(positions, SinusoidalPositions):
        return
    d_k = model.config.d_k
    count = min(d_k // 2, width // 8)  # The slower waves turn by under 0.1 a token.
    sines = torch.arange(count) * (2 if positions.interleaved else 1)
    cosines = sines + (1 if positions.interleaved else width // 2)
    # In these features a token would match itself far better than any position could.
    model.embedding.weight[:, torch.cat([sines, cosines])] = 0
    for stack, offsets in zip((model.encoder, model.decoder), OFFSETS, strict=True):
        for name, block in stack.named_modules():
            if not name.endswith("self_attention") or not _has_projections(block):
                continue
            gain = math.sqrt(SHARPNESS / (block.scale * max(count, 1)))
            sine, cosine = gain * torch.eye(width)[sines], gain * torch.eye(width)[cosines]
            for head, offset in enumerate(offsets[: block.heads]):
                ends = positions(torch.tensor([0, offset])).float()
                angle = torch.atan2(ends[:, sines], ends[:, cosines]).diff(dim=0).T
                cos, sin = angle.cos(), angle.sin()
                turned = cos * sine + sin * cosine, cos * cosine - sin * sine
                rows = slice(head * d_k, head * d_k + 2 * count)
                block.key.weight[rows] = torch.cat([sine, cosine])
                block.query.weight[rows] = torch.cat(turned)


def _copy_through(block: nn.Module) -> None:
    """Make attention hand on what it reads unchanged, which favours that token's translations."""
    if _has_projections(block):
        block.output.weight.copy_(nn.init.orthogonal_(block.value.weight).T)


def _has_projections(block: nn.Module) -> TypeGuard[MultiHeadAttention]:
    """False in the variants that tie them or leave them out."""
    return isinstance(block, MultiHeadAttention) and isinstance(block.key, nn.Linear)
