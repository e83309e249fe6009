"""Variants from end to end: trained, saved, loaded and used."""

import json

import numpy as np
import pytest
import torch
from support.cli import run_cli
from support.corpora import SMALL, reversal_store, sentence_pairs, write_aligned
from support.variants import VARIANTS, every_variant, variant_config

import seqglass
from seqglass import SeqglassError
from seqglass.checkpoints import open_checkpoint
from seqglass.checkpoints.shapes import parameter_count
from seqglass.engines.torch.cpu import using_threads
from seqglass.model.weights import load_model, weights_of
from seqglass.training.initialization import new_model
from seqglass.training.loop import Loop, Stepped
from seqglass.training.presets import check_choices
from seqglass.training.recipe import Budget, Recipe
from seqglass.training.trainer import Trainer

STORE = reversal_store(200)
SHORT = {"beam": 2, "max_length": 4}
pytestmark = pytest.mark.filterwarnings("ignore::seqglass.TranslationWarning")


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    root = tmp_path_factory.mktemp("variants")
    files = write_aligned(root, sentence_pairs(60))

    def trained(name):
        settings = SMALL | VARIANTS[name]
        if "architecture" in settings:
            del settings["heads"], settings["d_ff"]
        if not (root / name).exists():
            seqglass.train(*files, out=root / name, settings=settings, steps=2, progress=False)
        return root / name

    return trained


def run_loop(config, steps, **changes):
    recipe = Recipe(schedule="linear", learning_rate=0.01, warmup=2, batch_tokens=128, **changes)
    model = new_model(config, recipe, seed=0)
    with Trainer(model, config, recipe) as trainer:
        events = list(Loop(trainer, STORE, [], Budget(steps=steps)).run())
    return trainer, [event.loss for event in events if isinstance(event, Stepped)]


@every_variant
def test_the_default_recipe_moves_every_matrix_and_lowers_the_loss(settings):
    config = variant_config(
        vocab_size=20, encoder_layers=1, decoder_layers=1, bias=False, **settings
    )
    trainer, losses = run_loop(config, 10, optimizer="muon", init="small", precision="float32")
    assert max(losses[-2:]) < losses[0]
    moments = {name: trainer.state[f"mean.{name}"] for name in trainer.optimizer.parameters}
    assert [name for name, mean in moments.items() if mean.ndim > 1 and not mean.any()] == []


@pytest.mark.parametrize("name", ["many", "cosine", "lstm_attention"])
@pytest.mark.parametrize(("precision", "error"), [("bfloat16", 0.05), ("int16", 0.005)])
def test_16_bits_train_like_float32(name, precision, error):
    config = variant_config(vocab_size=20, **VARIANTS[name])
    coarse, fine = (run_loop(config, 2, precision=p)[1] for p in (precision, "float32"))
    assert coarse == pytest.approx(fine, rel=error)


@pytest.mark.parametrize("name", ["many", "lstm_attention"])
def test_the_trainers_state_is_all_that_a_step_changes(name):
    config = variant_config(vocab_size=20, **VARIANTS[name])
    first, _ = run_loop(config, 3, precision="float32")
    second = Trainer(new_model(config, first.recipe, seed=1), config, first.recipe)
    for key, value in first.state.items():
        second.state[key].copy_(value)
    np.testing.assert_equal(weights_of(second.model), weights_of(first.model))


def test_batch_norm_trains_on_one_lane_whatever_the_threads():
    def loss(threads):
        config, recipe = variant_config(vocab_size=20, norm="batch"), Recipe(precision="float32")
        with (
            using_threads(threads),
            Trainer(new_model(config, recipe, 0), config, recipe) as trainer,
        ):
            return trainer.step(STORE.groups(100)[:1], 1, 0.01)

    assert loss(2) == pytest.approx(loss(1), rel=1e-5)


@every_variant
def test_a_variant_trains_translates_and_shows_in_info(settings, folder_of, request, caplog):
    folder = folder_of(request.node.callspec.id)
    config = open_checkpoint(folder).config
    assert {name: getattr(config, name) for name in settings} == settings
    with seqglass.load(folder, threads=1) as model:
        assert isinstance(model.translate("The dog sleeps.", **SHORT), str)
    assert f"does not run models with {config.variants[0]}" in caplog.text

    shown = run_cli("info", folder).out
    assert ", ".join(config.variants) in shown
    assert ["total", f"{parameter_count(config):,}"] in map(str.split, shown.splitlines())


def test_batch_norms_statistics_are_saved(folder_of):
    norm = load_model(open_checkpoint(folder_of("batch_norm"))).encoder.final_norm
    assert norm.running_mean.any()
    assert not torch.equal(norm.running_variance, torch.ones(16))


@pytest.mark.parametrize("name", ["many", "lstm_attention"])
def test_the_engines_score_is_the_models_in_either_precision(name, folder_of):
    checkpoint = open_checkpoint(folder_of(name))
    source = checkpoint.tokenizer.encode_source("The dog.")
    target = [1, *checkpoint.tokenizer.encode_target("Der Hund."), 2]
    logits = load_model(checkpoint)(torch.tensor([source]), torch.tensor([target[:-1]]))[0]
    expected = logits.log_softmax(dim=-1)[range(len(logits)), target[1:]].sum().item()
    for precision, tolerance in (("float32", 1e-4), ("bfloat16", 0.05)):
        with seqglass.load(folder_of(name), precision=precision, threads=1) as model:
            assert model.score("The dog.", "Der Hund.") == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("choice", [{"engine": "native"}, {"precision": "int8"}])
def test_the_native_engine_is_refused_by_name(choice, folder_of):
    with pytest.raises(SeqglassError, match="native engine does not run models with qkv=tied"):
        seqglass.load(folder_of("tied"), **choice)


def test_asking_for_torch_gives_no_note(folder_of, caplog):
    seqglass.load(folder_of("tied"), engine="torch").close()
    assert not caplog.text


@pytest.mark.parametrize("kind", ["hf", "ctranslate2"])
def test_other_formats_are_refused(kind, folder_of, tmp_path):
    outcome = run_cli("export", folder_of("cosine"), "--format", kind, "--out", tmp_path / "out")
    assert outcome.code == 2
    assert "similarity=cosine" in outcome.err
    assert not (tmp_path / "out").exists()


def test_only_the_lstm_with_attention_aligns(folder_of):
    flags = "The dog sleeps.", "--json", "--align", "--target-prefix", "Der Hund", "--max-length", 9
    outcome = run_cli("translate", folder_of("lstm_attention"), *flags)
    assert json.loads(outcome.out)["sentences"][0]["words"][0]["source_span"]
    outcome = run_cli("translate", folder_of("lstm"), *flags)
    assert (outcome.code, "no attention" in outcome.err) == (2, True)


def test_without_attention_marks_are_kept(folder_of):
    with seqglass.load(folder_of("lstm"), threads=1) as model:
        text = model.translate("The <b>dog</b> sleeps.", target_prefix="Der Hund schläft", **SHORT)
    assert 0 < text.index("<b>") < text.index("Hund") < text.index("</b>")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"residuals": False}, "Did you mean residual. Choose from .*qkv"),
        ({"architecture": "lstm", "similarity": "dot"}, "similarity has no effect"),
        ({"architecture": "lstm_attention", "heads": 2}, "heads has no effect"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, message):
    with pytest.raises(SeqglassError, match=message):
        check_choices("tiny", settings)
