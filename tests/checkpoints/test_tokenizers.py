from random import Random

import pytest
import tokenizers
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from support.hugging_face import save_bart, save_marian
from support.models import pretrained, small_tokenizer

from seqglass.checkpoints import open_checkpoint
from seqglass.checkpoints.families import open_tokenizer
from seqglass.checkpoints.reading import Files
from seqglass.checkpoints.tokenizers.json_file import JsonTokenizer

T5 = "google-t5/t5-small"
ORDINARY = [
    "A dog bites a man.",
    "  Spaces  before, between\tand after. ",
    "Größe: 12,5 m² — “naïve” ﬁ café…",
    "Don't e-mail a@b.example (or https://example.org/?q=1&r=2)!",
    "猫 sleeps 😀",
    "Two\nlines",
    "",
]


@pytest.fixture(scope="module", params=["ours", "t5", "t5_json", "bart", "marian"])
def tokenizer(request, tmp_path_factory):
    if request.param == "ours":
        return small_tokenizer()
    if request.param == "t5":
        return pretrained(T5).tokenizer
    if request.param == "t5_json":
        return JsonTokenizer(Files(pretrained(T5).tokenizer.files()))
    save = save_bart if request.param == "bart" else save_marian
    return open_checkpoint(save(tmp_path_factory.mktemp("model"))).tokenizer


@pytest.mark.parametrize("tokenizer", ["ours", "t5"], indirect=True)
def test_any_ids_decode_as_sentencepiece_decodes_them(tokenizer):
    random, processor = Random(0), tokenizer.processor
    odd = [*range(4), *processor.encode("é猫"), *[processor.piece_to_id("▁")] * 3]
    for _ in range(2000):
        ids = random.choices(odd + random.sample(range(len(processor)), 12), k=random.randrange(5))
        known = [at for at in ids if not (processor.is_unknown(at) or processor.is_control(at))]
        assert tokenizer.decode(ids) == (processor.decode(known) if known else "")


def test_a_sentence_comes_back(tokenizer):
    assert tokenizer.decode(tokenizer.encode_source("The dog sleeps.")) == "The dog sleeps."
    assert tokenizer.decode(tokenizer.encode_target("Der Hund läuft.")) == "Der Hund läuft."
    assert tokenizer.decode([]) == ""


def test_text_that_looks_like_a_special_token_stays_text(tokenizer):
    special = {"<s>", "</s>", "<pad>", "<mask>", "<extra_id_0>"}
    text = " ".join(sorted(special))
    assert not special & set(tokenizer.pieces(tokenizer.encode_target(text)))
    assert not special & set(tokenizer.pieces(tokenizer.encode_source(text)[1:-1]))


def test_pieces_and_spans_agree(tokenizer):
    text = "The dog sleeps."
    ids = tokenizer.encode_source(text)
    for piece, (start, end) in zip(
        tokenizer.pieces(ids), tokenizer.source_spans(text), strict=True
    ):
        assert text[start:end].strip() == ("" if piece in ("<s>", "</s>") else piece.strip("▁"))


@settings(max_examples=40)
@given(st.text(max_size=30))
def test_every_token_has_a_span_inside_the_text(tokenizer, text):
    spans = tokenizer.source_spans(text)
    assert len(spans) == len(tokenizer.encode_source(text))
    assert all(0 <= start <= end <= len(text) for start, end in spans)


def test_unknown_id_marks_what_cannot_be_spelled(tokenizer):
    ids = tokenizer.encode_source("猫")
    assert tokenizer.decode(ids) == ("猫" if tokenizer.unknown_id is None else "")
    assert tokenizer.unknown_id is None or tokenizer.unknown_id in ids


def test_ids_beyond_the_vocabulary_have_a_label_and_no_text(tokenizer):
    assert tokenizer.pieces([40_000]) == ["<unused_40000>"]
    assert tokenizer.decode([40_000]) == ""


@pytest.mark.parametrize(
    "name",
    [T5, "google/flan-t5-small", pytest.param("facebook/bart-large-cnn", marks=pytest.mark.slow)],
)
def test_ids_are_those_of_transformers(name):
    ours, theirs = pretrained(name).tokenizer, transformers.AutoTokenizer.from_pretrained(name)
    assert list(map(ours.encode_source, ORDINARY)) == theirs(ORDINARY).input_ids


def test_a_fine_tuned_t5_keeps_its_added_tokens_but_not_its_truncation(tmp_path):
    t5 = pretrained(T5)
    original = t5.weight_files[0].parent
    saved = tokenizers.Tokenizer.from_file(str(original / "tokenizer.json"))
    saved.add_special_tokens(["<sep>"])
    text = "A dog <sep> runs and runs."
    expected = saved.encode(text).ids
    saved.enable_truncation(4)
    saved.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "spiece.model").write_bytes((original / "spiece.model").read_bytes())
    assert 32100 in expected
    assert open_tokenizer("t5", tmp_path).encode_source(text) == expected
