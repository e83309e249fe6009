"""`auto` as the model, against a Hub of the test's own on this machine."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.cli import run_cli
from support.families import save_m2m_100
from support.hub import mock_hub
from support.models import random_checkpoint
from support.serving import serving

import seqglass
from seqglass.checkpoints import Task, save_checkpoint
from seqglass.checkpoints.choice import MANY, OPUS, models_for
from seqglass.server.opening import open_catalog

TEXT = "The dog runs."
MODELS = {  # the source, the targets, and any further sources
    "en-de": ("en", "de", ""),
    "de-en": ("de", "en", ""),
    "en-fr": ("en", "fr", ""),
    "fr-en": ("fr", "en", ""),
    "fr-de": ("fr", "de", ""),
    "ee-en": ("ee", "en", ""),
    "en-zh": ("en", "zh-Hans zh-Hant", ""),
    "tc-big-en-pt": ("en", "pt pt-BR", ""),
    "ROMANCE-en": (None, "en", "pt ro"),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root, found = tmp_path_factory.mktemp("published"), {}
    for seed, (name, (source, targets, sources)) in enumerate(MODELS.items(), 2):
        tasks = tuple(Task(source, code, f"{code} ") for code in targets.split())
        model = replace(random_checkpoint(seed=seed), tasks=tasks)
        save_checkpoint(replace(model, sources=dict.fromkeys(sources.split(), "")), root / name)
        found[OPUS + name] = root / name
    return found | {MANY: save_m2m_100(root / "m2m")}


@pytest.fixture
def hub(folders, tmp_path, monkeypatch):
    monkeypatch.setenv("SEQGLASS_CACHE", str(tmp_path / "own"))
    with mock_hub(dict(folders), tmp_path, monkeypatch) as server:
        yield server


def chosen(source, target):
    return [one.name.removeprefix(OPUS) for one in models_for("auto", source, target)]


def auto(command, source, target, *arguments, **options):
    languages = "--source", source, "--target", target
    return run_cli(command, "auto", *arguments, *languages, "--threads", 1, **options)


@pytest.mark.parametrize(
    ("source", "target", "names"),
    [
        ("French", "deu", ["fr-de"]),
        ("de-AT", "fr", ["de-en", "en-fr"]),
        ("ro", "pt-BR", ["ROMANCE-en", "tc-big-en-pt"]),
        ("de", "zh-TW", ["de-en", "en-zh"]),
        ("de", "ja", [MANY]),
        ("ee", "ja", ["ee-en", MANY]),
    ],
)
def test_the_order_of_merit_and_no_network_the_second_time(hub, source, target, names):
    assert chosen(source, target) == names
    hub.asked.clear()
    assert auto("translate", source, target, TEXT).code == 0
    assert not hub.asked


def test_it_says_what_it_chose_and_how_much_it_downloads(hub, caplog):
    chosen("de", "fr")
    size = sum(path.stat().st_size for path in Path("cache").glob("*/snapshots/*/*"))
    assert caplog.messages[:2] == [
        f"From de into fr, through English: {OPUS}de-en, then {OPUS}en-fr.",
        f"Downloading 2 models, {size / 1e6:.1f} MB, into {Path('cache').absolute()}.",
    ]


def test_offline_it_takes_what_is_here_and_download_chooses_anew(hub):
    direct = hub.folders.pop(OPUS + "fr-de")
    assert chosen("fr", "de") == ["fr-en", "en-de"]
    hub.folders[OPUS + "fr-de"] = direct
    record = Path("own/auto.json").read_text()
    Path("own/auto.json").write_text("{")
    hub.refusal = "hang up"
    assert chosen("fr", "de") == ["fr-en", "en-de"]
    assert "the Hub cannot be reached" in auto("translate", "en", "fr", TEXT).err
    hub.refusal = None
    Path("own/auto.json").write_text(record)
    assert chosen("fr", "de") == ["fr-en", "en-de"]
    outcome = run_cli("download", "auto", "--source", "fr", "--target", "de", "--out", "copy")
    assert outcome.out == f"{Path('copy/opus-mt-fr-de')}\n"
    assert chosen("fr", "de") == ["fr-de"]


def test_through_english_is_the_two_models_in_turn_wherever_it_is_used(hub):
    # Enough that the random first model writes some words: the second keeps what looks like code.
    lines = "Der Hund läuft.\n\nDie Katze schläft im Haus.\nWo ist der Bahnhof?\nEs regnet\n"
    lines += "Ich lese ein Buch.\nGuten Morgen!\nWir gehen heute ins Kino.\nDanke\n"
    through = auto("translate", "de", "fr", stdin=lines).out
    english = run_cli("translate", OPUS + "de-en", "--threads", 1, stdin=lines).out
    assert through == run_cli("translate", OPUS + "en-fr", "--threads", 1, stdin=english).out
    assert len({lines, english, through}) == 3

    Path("in.html").write_text("<p>Der Hund läuft.</p>", "utf-8")
    document = auto("translate", "de", "fr", "--input", "in.html").out
    assert "Hund läuft" not in document
    with seqglass.load("auto", source="de", target="fr", threads=1) as model:
        results = model.translate_detailed(lines.splitlines())
        assert [one.text for one in results] == through.splitlines()
        assert "de-en, then Helsinki" in repr(model)
        with pytest.raises(seqglass.SeqglassError, match="Tokenizing needs one model"):
            model.tokenize(TEXT)
    with (
        open_catalog(["auto"], {}, {}, {"threads": 1}, None, "de,fr") as catalog,
        serving(catalog=catalog) as api,
    ):
        reply = api.translate(lines.splitlines(), source="de", target="fr").json()
        assert reply["translatedText"] == through.splitlines()
        url = api.upload("in.html", Path("in.html").read_bytes(), source="de", target="fr").json()
        assert api.get(url["translatedFileUrl"]).text == document


def test_the_other_commands(hub):
    Path("text").write_text(TEXT)
    for command, arguments in (("score", ["text", "text"]), ("explain", [TEXT])):
        assert "needs one model" in auto(command, "de", "fr", *arguments).err
    assert not Path("cache").exists()
    assert float(auto("score", "en", "de", "text", "text").out) < 0
    assert auto("explain", "en", "de", TEXT).code == 0
    assert auto("info", "de", "fr").out.count("Architecture") == 2
    scores = auto("evaluate", "de", "fr", "text", "text", "--against", "auto", "--json")
    assert json.loads(scores.out)["against"]["chrf_difference"] == 0


def test_a_request_never_causes_a_download(hub):
    with (
        open_catalog(["auto"], {}, {}, {"threads": 1}, None, "en,de,ja") as catalog,
        serving(catalog=catalog) as api,
    ):
        assert catalog.targets == {"en": ["de", "ja"], "de": ["en", "ja"], "ja": ["en", "de"]}
        assert catalog.loaded.size == catalog.first.model.size
        hub.asked.clear()
        assert api.translate(TEXT, target="ja").status_code == 200
        assert api.translate(TEXT, target="fr").status_code == 400
        shutil.rmtree("cache")
        assert api.translate(TEXT, source="de", target="en").status_code == 503
    assert not hub.asked


def test_languages_narrow_a_model_that_is_named(hub):
    with open_catalog([MANY], {}, {}, {"threads": 1}, None, "zh-CN,nb") as catalog:
        assert catalog.targets == {"zh-Hans": ["nb"], "nb": ["zh-Hans"]}
    assert (
        "None of the models has 'ee'"
        in run_cli("serve", MANY, "--languages", "en,de,ee", "--port", 0).err
    )


def test_a_folder_named_auto_wins(hub):
    shutil.copytree(hub.folders[OPUS + "en-de"], "auto")
    assert run_cli("translate", "auto", TEXT, "--threads", 1).code == 0
    assert not hub.asked


def test_a_disk_that_is_too_small_is_named_before_any_download(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert "has 0.0 MB free" in auto("translate", "en", "de", TEXT).err
    assert not Path("cache").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("translate auto Hi --target de", "Give both --source and --target"),
        ("translate auto Hi --source auto --target de", "does not detect"),
        ("translate auto Hi --source en --target germn", "de for German"),
        ("translate auto Hi --source en --target xx", "'xx' is not a language"),
        ("translate auto Hi --source en --target ../de", "is not a language"),
        ("translate auto Hi --source en --target en-GB", "two different languages"),
        ("info auto --source en --target de,fr", "Give one language"),
        ("translate auto Hi --source en --target de --prefix x", "A prefix belongs to one model"),
        ("translate auto Hi --source en --target ee", "no model from English (en) into Ewe (ee)"),
        ("serve auto --port 0", "Give --languages"),
        ("serve auto --port 0 --languages en,de,ee", "no model from English (en) into Ewe (ee)"),
        ("download pocket --source en", "`download auto`"),
    ],
)
def test_mistakes_download_nothing(hub, arguments, words):
    outcome = run_cli(*arguments.split())
    assert (outcome.code, words in outcome.err) == (2, True), outcome.err
    assert not Path("cache").exists()
