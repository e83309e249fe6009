from contextlib import nullcontext

import pytest
import torch
from support.corpora import reversal_store
from support.models import random_checkpoint

from seqglass.model import Taps
from seqglass.model.weights import load_transformer
from seqglass.training.alignment import Aligner
from seqglass.training.attention import replacing_attention
from seqglass.training.guidance import Guide
from seqglass.training.loss import Inputs, fused_gradients, plain_gradients
from seqglass.training.recipe import Recipe
from seqglass.training.trainer import Trainer

(GROUP,) = reversal_store(9).groups(1000)


def random_model(architecture="pre_norm"):
    return load_transformer(random_checkpoint(architecture)).requires_grad_()


@pytest.mark.parametrize("architecture", ["pre_norm", "t5"])
@pytest.mark.parametrize("swap", [nullcontext, replacing_attention])
def test_the_gradient_is_that_of_the_cross_entropy_with_the_links(architecture, swap):
    model, weights = random_model(architecture).double(), {}
    config, parameters = model.config, list(model.parameters())
    inputs = Inputs.of(GROUP, config.pad_id, config.start_id, torch.device("cpu"))
    links, last = Aligner(config.vocab_size).align(GROUP), config.decoder_layers - 1
    model(inputs.source, inputs.shifted, Taps(lambda name, value: weights.setdefault(name, value)))
    first, final = (
        weights[f"decoder.{layer}.cross_attention.weights"].clamp(min=1e-300).log()
        for layer in (0, last)
    )
    agreement = (first[:, 0, 1:] * links[:, :-1])[inputs.real[:, 1:]].sum()
    agreement += ((first[:, 1] + final[:, 0] + final[:, 1]) * links).sum()
    guiding = torch.autograd.grad(-0.5 * 0.3 * agreement, parameters, materialize_grads=True)
    arguments = model, parameters, inputs, 0.1, 0.5
    plain_loss, translating = plain_gradients(*arguments)

    with swap(model):
        loss, found = fused_gradients(*arguments, guide=Guide(links, last + 1, 0.3))
    assert loss.item() == pytest.approx(plain_loss.item())
    expected = [a + b for a, b in zip(translating, guiding, strict=True)]
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


def test_an_only_layer_is_guided_to_the_token_that_it_writes():
    guide = Guide(torch.eye(3)[None], layers=1, weight=1)
    scores = torch.zeros(1, 1, 3, 3, requires_grad=True)
    guide.taps.inside("decoder").inside(0).inside("cross_attention")("masked_scores", scores)
    ((_, gradient),) = guide.gradients()
    assert gradient[0, 0].argmin(dim=-1).tolist() == [0, 1, 2]


def test_only_the_guided_blocks_are_tapped():
    taps = Guide(torch.zeros(1, 2, 2), layers=3, weight=1).taps.inside("decoder")
    assert taps.inside(0).inside("cross_attention") and taps.inside(2).inside("cross_attention")
    assert not (taps.inside(1) or taps.inside(0).inside("self_attention"))
    assert not taps.inside(2).inside("cross_attention").inside("norm")


def test_guidance_ends_with_its_steps():
    def weights_after(number, guided_steps):
        model, recipe = random_model(), Recipe(guided_steps=guided_steps, precision="float32")
        aligner = Aligner(model.config.vocab_size)
        with Trainer(model, model.config, recipe, aligner=aligner) as trainer:
            trainer.step([GROUP], number, 0.01)
        return model.embedding.weight

    assert not weights_after(9, 10).equal(weights_after(9, 0))
    assert weights_after(10, 10).equal(weights_after(10, 0))
