"""The native kernels against PyTorch and the model's own definition, gradients included."""

import math
import random
import sys

import pytest
import torch
from support.corpora import (
    interrupt,
    log_of,
    reversal_store,
    sentence_pairs,
    train_small,
    write_aligned,
)
from support.models import ARCHITECTURES, random_checkpoint
from support.variants import every_variant, variant_config
from torch import nn
from torch.nn import functional as F

from seqglass import SeqglassError
from seqglass.engines.native import _core
from seqglass.engines.torch.cpu import using_threads
from seqglass.model import build_model
from seqglass.model.attention import MultiHeadAttention, attention, causal_mask, padding_mask
from seqglass.model.layers import FeedForward
from seqglass.model.weights import load_transformer
from seqglass.training import hardware, loss
from seqglass.training.lora import add_adapters
from seqglass.training.loss import Inputs, fused_gradients, plain_gradients
from seqglass.training.native import functions
from seqglass.training.native.kernels import Kernels
from seqglass.training.native.swap import using_kernels
from seqglass.training.optimizer import orthogonalize

CPU = torch.device("cpu")


@pytest.fixture(params=_core.kernels())
def kernels(request, monkeypatch):
    monkeypatch.setenv("SEQGLASS_KERNEL", request.param)
    torch.manual_seed(0)
    return Kernels()


def error(got, expected):
    return ((got - expected).norm() / expected.norm()).item()


def matrix(rows, columns, transposed=False):
    return torch.randn(columns, rows).T if transposed else torch.randn(rows, columns)


def test_products_of_any_shape_and_layout_are_close(kernels):
    draw = random.Random(0)
    shapes = [[draw.randint(1, 70) for _ in range(3)] for _ in range(40)]
    for rows, depth, columns in [*shapes, (1, 1, 1), (50, 1100, 9), (7, 30, 1100)]:
        left = matrix(rows, depth, draw.random() < 0.5)
        right = matrix(depth, columns, draw.random() < 0.5)
        bias, fired, exact = torch.randn(columns), matrix(rows, columns).relu(), left @ right
        close = {"atol": 3e-4 * depth**0.5 * (1 + depth / 100), "rtol": 1e-3}
        torch.testing.assert_close(kernels.multiply(left, right), exact, **close)
        got = kernels.multiply(left, right, bias, relu=True)
        torch.testing.assert_close(got, (exact + bias).relu(), **close)
        got = kernels.multiply(left, right, fired=fired)
        torch.testing.assert_close(got, exact * (fired > 0), **close)


def test_products_are_ten_times_as_precise_as_bfloat16(kernels):
    left, right = matrix(64, 256), matrix(256, 64)
    coarse = left.bfloat16().float() @ right.bfloat16().float()
    assert error(kernels.multiply(left, right), left @ right) < error(coarse, left @ right) / 10


@pytest.mark.parametrize("size", [0.0, 1e-10, 1.0, 1e10])
def test_no_sum_overflows_whatever_the_size(kernels, size):
    """Equal rows meet the Cauchy-Schwarz bound, and a lone entry takes a row's whole length."""
    for left in (torch.full((3, 512), size), torch.eye(3, 512) * size):
        exact = left @ left.T
        torch.testing.assert_close(kernels.multiply(left, left.T), exact, rtol=1e-3, atol=0)


@pytest.mark.parametrize("fault", [math.nan, math.inf])
@pytest.mark.parametrize("relu", [False, True])
def test_a_number_that_is_not_finite_is_not_rounded_away(kernels, fault, relu):
    left = matrix(4, 20)
    left[2, 5] = fault
    finite = kernels.multiply(left, matrix(20, 40), relu=relu).isfinite().all(dim=1)
    assert finite.tolist() == [True, True, False, True]


@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (5, 16), (17, 70), (33, None)])
def test_attention_is_equation_1(kernels, queries, keys):
    sentences, heads, width, causal = 3, 2, 32, keys is None
    keys = keys or queries
    lengths = torch.tensor([keys, 1, (keys + 1) // 2])
    mask = causal_mask(keys) if causal else padding_mask(torch.arange(keys) >= lengths[:, None])
    inputs = [matrix(sentences * n, heads * width).requires_grad_() for n in (queries, keys, keys)]
    split = (x.view(sentences, -1, heads, width).transpose(1, 2) for x in inputs)
    expected = attention(*split, mask, scale=0.3)[0].transpose(1, 2).reshape(-1, heads * width)
    shape, mask = (sentences, heads, 0.3), mask.view(-1, *mask.shape[-2:])
    got = functions.attention(kernels, shape, mask, *inputs)
    grad = torch.randn_like(got)
    results = [(out, *torch.autograd.grad(out, inputs, grad)) for out in (got, expected)]
    torch.testing.assert_close(*results, atol=2e-5, rtol=1e-4)


def test_feed_forward_is_equation_2(kernels):
    block, x = FeedForward(20, 35), matrix(50, 20)
    x = x[block.expand(x).abs().amin(dim=1) > 0.002].requires_grad_()  # away from ReLU's corner
    inputs, grad = [x, *block.parameters()], torch.randn_like(x)
    outputs = functions.feed_forward(kernels, *inputs), block(x)
    got, expected = ((out, *torch.autograd.grad(out, inputs, grad)) for out in outputs)
    assert max(map(error, got, expected)) < 5e-4


def test_cross_entropy_leaves_its_gradient(kernels):
    logits, labels = (5 * matrix(9, 37)).requires_grad_(), torch.randint(37, (9,))
    expected = F.cross_entropy(logits, labels, reduction="sum")
    grad = logits.detach().clone()
    assert kernels.cross_entropy(grad, labels, 1.0) == pytest.approx(expected.item(), rel=1e-5)
    torch.testing.assert_close(grad, torch.autograd.grad(expected, logits)[0])


@pytest.mark.parametrize("shape", [(20, 20), (70, 18), (18, 70)])
def test_muons_iteration_matches_the_one_in_floats(kernels, shape):
    matrices = torch.randn(2, *shape)
    assert error(orthogonalize(matrices, kernels), orthogonalize(matrices)) < 0.01


def assert_same_gradients(model, kernels, gradients=fused_gradients, *more):
    (group,) = reversal_store(9).groups(1000)
    inputs = Inputs.of(group, model.config.pad_id, model.config.start_id, CPU)
    arguments = model, [p for p in model.parameters() if p.requires_grad], inputs, 0.1, 1.0
    exact_loss, exact = plain_gradients(*arguments)
    with using_kernels(model, kernels):
        native_loss, native = gradients(*arguments, *more)
    assert native_loss.item() == pytest.approx(exact_loss.item(), rel=1e-3)
    floor = 1e-4 * torch.nn.utils.get_total_norm(exact)  # A key's bias has no gradient at all.
    differences = [(a.to_dense() - b).norm() for a, b in zip(native, exact, strict=True)]
    # Rounding flips a few ReLUs that are near 0, and each flip is a jump in the gradient.
    share = 0.15 if model.config.activation == "relu" else 0.01
    assert all(d < share * b.norm() + floor for d, b in zip(differences, exact, strict=True))
    assert any(differences), "The kernels did not run."
    assert torch.equal(plain_gradients(*arguments)[0], exact_loss)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("rank", [0, 4])
def test_every_family_gets_the_models_own_gradients(kernels, architecture, rank, monkeypatch):
    monkeypatch.setattr(loss, "LEAST_CHUNK_ROWS", 20)
    monkeypatch.setattr(loss, "CHUNK_LOGITS", {"native": 1})
    model = load_transformer(random_checkpoint(architecture, heads=2)).requires_grad_()
    if rank:
        add_adapters(model, rank, seed=0)
    assert_same_gradients(model, kernels, fused_gradients, None, kernels)


@every_variant
def test_every_variant_gets_its_own_gradients(settings):
    torch.manual_seed(0)
    shape = {"d_model": 32, "heads": 2, "dropout": 0.0, "activation": "gelu"}
    config = variant_config(vocab_size=20, **shape | settings)
    assert_same_gradients(build_model(config), Kernels(), plain_gradients)


def test_the_papers_blocks_run_as_whole_kernels():
    model = load_transformer(random_checkpoint(heads=2)).requires_grad_()
    with using_kernels(model, Kernels()):
        nodes = [model(torch.full((1, 3), 5), torch.full((1, 2), 5)).grad_fn]
    for node in nodes:
        nodes += {parent for parent, _ in node.next_functions if parent and parent not in nodes}
    names = [node.name() for node in nodes]
    assert (names.count("AttentionBackward"), names.count("FeedForwardBackward")) == (6, 4)


@pytest.mark.parametrize(
    "arguments",
    [
        lambda x, y: (x,),
        lambda x, y: (x, x, y, causal_mask(3)),
        lambda x, y: (x, y, y, causal_mask(3) == 0),
        lambda x, y: (x, y, y, torch.randn(1, 2, 3, 3)),
    ],
    ids=["no mask", "other values", "a boolean mask", "a mask for each head"],
)
def test_a_call_that_the_kernel_lacks_keeps_its_meaning(arguments):
    torch.manual_seed(0)
    block, given = MultiHeadAttention(32, 2), arguments(*torch.randn(2, 2, 3, 32))
    expected = block(*given)
    with using_kernels(block, Kernels()):
        assert 0 < error(block(*given), expected) < 1e-3


def test_a_subclass_and_a_padding_row_keep_their_meaning():
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    model, ids = nn.Sequential(nn.Embedding(3, 4, padding_idx=0), Doubled(4, 4)), torch.arange(3)
    (expected,) = torch.autograd.grad(model(ids).sum(), model[0].weight)
    with using_kernels(model, Kernels()):
        (got,) = torch.autograd.grad(model(ids).sum(), model[0].weight)
    assert torch.equal(got.to_dense(), expected)


def attend(kernels, query=(4, 32), key=(6, 32), mask=(2, 1, 3), sentences=2, heads=2):
    inputs = matrix(*query), matrix(*key), matrix(*key)
    return functions.attention(kernels, (sentences, heads, 1.0), torch.zeros(mask), *inputs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda k: k.multiply(matrix(2, 3), matrix(4, 5)), "factors"),
        (lambda k: k.multiply(matrix(4, 6)[::2, ::2], matrix(3, 5)), "factors"),
        (lambda k: k.multiply(matrix(2, 0), matrix(0, 5)), "empty"),
        (lambda k: k.multiply(matrix(2, 3), matrix(3, 5), out=matrix(2, 4)), "output"),
        (lambda k: k.multiply(matrix(2, 3), matrix(3, 5), fired=matrix(1, 5)), "epilogue"),
        (lambda k: k.cross_entropy(matrix(2, 3), torch.tensor([0]), 1), "one label"),
        (lambda k: k.cross_entropy(matrix(2, 3), torch.tensor([0, 3]), 1), "vocabulary"),
        (lambda k: k.cross_entropy(matrix(2, 3), torch.tensor([0, -1]), 1), "vocabulary"),
        (lambda k: k.orthogonalize(matrix(3, 4).T, [(1, 0, 0)]), "strided"),
        (lambda k: attend(k, heads=4), "multiple of 16"),
        (lambda k: attend(k, sentences=0), "a sentence"),
        (lambda k: attend(k, query=(5, 32)), "do not fit"),
        (lambda k: attend(k, mask=(2, 1, 4)), "mask"),
        (lambda k: attend(k, mask=(3, 1, 3)), "mask"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(call, message):
    assert attend(Kernels()).shape == (4, 32)
    with pytest.raises(ValueError, match=message):
        call(Kernels())


def test_another_type_is_refused_and_not_copied():
    with pytest.raises(TypeError):
        Kernels().multiply(matrix(2, 3), matrix(3, 5), out=matrix(2, 5).double())


@pytest.mark.parametrize(
    ("kernel", "threads", "cpu", "pays"),
    [
        ("avx2", 2, "", True),
        ("avx2", 2, "slow integers", False),
        ("avx512", 16, "", True),
        ("avx512", 17, "", False),
        ("avx512", 2, "AMX", False),
        ("neon", 2, "", False),
        ("portable", 2, "", False),
    ],
)
def test_auto_takes_the_kernels_where_they_pay(monkeypatch, kernel, threads, cpu, pays):
    monkeypatch.setattr("seqglass.engines.native.engine.choose_kernel", lambda: kernel)
    monkeypatch.setattr("seqglass.training.native._kernels.named", lambda name: None)
    monkeypatch.setattr("seqglass.training.native._kernels.SLOW_INTEGERS", cpu == "slow integers")
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: cpu == "AMX")
    with using_threads(threads):
        assert (hardware.choose_precision("auto", CPU) == "int16") == pays
        fine_tuning = hardware.choose_precision("auto", CPU, pretrained=True)
        assert (fine_tuning == "int16") == (pays and threads <= 8)


def test_without_the_compiled_part_training_runs_on_pytorch(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "seqglass.training.native._kernels", None)
    files = write_aligned(tmp_path, sentence_pairs())
    assert train_small(files, tmp_path / "auto", {"precision": "auto"}, steps=1).exists()
    with pytest.raises(SeqglassError, match="needs the compiled part"):
        train_small(files, tmp_path / "asked", {"precision": "int16"})


def test_a_run_that_chose_the_kernels_resumes_without_them(monkeypatch, tmp_path, capsys):
    files, out = write_aligned(tmp_path, sentence_pairs()), tmp_path / "m"
    with monkeypatch.context() as patch:
        patch.setattr(hardware, "_kernels_pay", lambda lanes: True)
        interrupt(patch, 2, lambda: train_small(files, out, {"precision": "auto"}, threads=1))
    assert "int16 on cpu" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "seqglass.training.native._kernels", None)
    train_small(files, out, {"precision": "auto"}, threads=1)
    assert "float32 on cpu" in capsys.readouterr().err
    assert [log_of(out, event)[0]["step"] for event in ("resume", "end")] == [2, 6]


def test_a_gpu_is_refused():
    with pytest.raises(SeqglassError, match="--device cpu"):
        hardware.choose_precision("int16", torch.device("cuda"))
