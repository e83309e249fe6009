"""The screened output layer against the full one, on the built-in model."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from support.models import random_checkpoint

import seqglass
from seqglass.checkpoints import open_checkpoint
from seqglass.config import SearchOptions
from seqglass.engines.native import NativeEngine, _core, calibration, screen
from seqglass.engines.native.cache import packed_weights
from seqglass.engines.protocol import Request
from seqglass.errors import SeqglassError

GREEDY = SearchOptions(beam=1)
TEXTS = [
    f"{who} {what} {when}."
    for who in ("My neighbour", "Nobody", "The old teacher", "Maria")
    for what in ("sold the piano", "wanted to swim", "forgot the keys", "was very angry")
    for when in ("yesterday", "in the garden", "after 17 years")
]


@pytest.fixture(scope="module")
def pocket():
    return open_checkpoint("pocket")


@pytest.fixture(scope="module")
def sources(pocket):
    return [pocket.tokenizer.encode_source(text) for text in TEXTS]


def run(checkpoint, requests, threads=1, **settings):
    """The best hypotheses, and the multiply-adds of the int8 products."""
    with closing(NativeEngine(checkpoint, threads, **settings)) as engine:
        found = [future.result()[0] for future in engine.submit(requests)]
        return found, engine.profile()["multiply_adds"]


def with_changed_weight(monkeypatch, checkpoint, name, values):
    data, index = packed_weights(checkpoint)
    changed, (offset, _) = bytearray(data), index[name]
    changed[offset : offset + values.nbytes] = values.tobytes()
    monkeypatch.setattr("seqglass.engines.native.engine.packed_weights", lambda _: (changed, index))


@pytest.mark.parametrize("kernel", _core.kernels())
@pytest.mark.parametrize("beam", [1, 4])
def test_less_work_gives_the_same_tokens(pocket, sources, monkeypatch, kernel, beam):
    monkeypatch.setenv("SEQGLASS_KERNEL", kernel)
    requests = [Request(source, SearchOptions(beam=beam)) for source in sources]
    screened, little = run(pocket, requests)
    full, much = run(pocket, requests, screen=False)
    same = [(a, b) for a, b in zip(screened, full, strict=True) if a.tokens == b.tokens]
    assert len(same) >= len(sources) - 2
    errors = np.concatenate([np.subtract(a.log_probs, b.log_probs) for a, b in same])
    assert np.abs(errors).mean() < 0.03
    assert little < much


def test_a_result_depends_on_neither_its_batch_nor_the_threads(pocket, sources):
    kinds = [GREEDY, SearchOptions(beam=3), SearchOptions(temperature=1.0), SearchOptions(beam=40)]
    requests = [
        Request(source, kinds[i % 4], prefix=source[: i % 3])
        for i, source in enumerate(sources[:12])
    ]
    together, _ = run(pocket, requests, threads=3)
    assert together == [run(pocket, [request])[0][0] for request in requests]


def test_scoring_sampling_and_shortlists_are_not_screened(pocket, sources):
    scoring = [Request(source, GREEDY, prefix=source) for source in sources[:8]]
    sampling = [Request(source, SearchOptions(temperature=1.0)) for source in sources[:8]]
    assert run(pocket, scoring + sampling)[0] == run(pocket, scoring + sampling, screen=False)[0]
    requests, few = [Request(source, GREEDY) for source in sources[:8]], range(2000)
    assert run(pocket, requests, shortlist=few) == run(
        pocket, requests, shortlist=few, screen=False
    )


def test_banned_tokens_are_not_written_but_keep_their_probability(pocket, sources):
    requests = [
        Request(source, replace(GREEDY, banned=((one.tokens[0],),), max_length=1))
        for source, one in zip(
            sources, run(pocket, [Request(source, GREEDY) for source in sources])[0], strict=True
        )
    ]
    for a, b in zip(run(pocket, requests)[0], run(pocket, requests, screen=False)[0], strict=True):
        assert a.tokens == b.tokens
        assert a.log_probs == pytest.approx(b.log_probs, abs=0.1)


@pytest.mark.parametrize("cause", ["unfamiliar states", "too much mass left out"])
def test_a_row_in_doubt_gets_the_full_product(pocket, sources, monkeypatch, cause):
    requests = [Request(source, GREEDY) for source in sources[:8]]
    full, _ = run(pocket, requests, screen=False)
    assert run(pocket, requests)[0] != full
    if cause == "unfamiliar states":
        with_changed_weight(monkeypatch, pocket, "screen.farthest", np.float32(0))
    else:  # The estimates' shared part then grows with the state's likeness to the usual one.
        [one], _ = run(pocket, [replace(requests[0], states=True)])
        usual = np.frombuffer(one.states, np.float32).reshape(len(one.tokens), -1).mean(axis=0)
        with_changed_weight(monkeypatch, pocket, "screen.mean_weights", 1e3 * usual)
    assert run(pocket, requests)[0] == full


@pytest.mark.parametrize("name", ["screen.tokens", "screen.sizes"])
def test_a_screen_that_does_not_fit_is_refused(pocket, monkeypatch, name):
    with_changed_weight(monkeypatch, pocket, name, np.int32(1 << 20))
    with pytest.raises(SeqglassError, match="screen"):
        NativeEngine(pocket, 1)


def test_a_damaged_screen_is_rebuilt(pocket, tmp_path, monkeypatch):
    sound, index = packed_weights(pocket)
    monkeypatch.setenv("SEQGLASS_CACHE", str(tmp_path))
    screen_parts = [(name, sound[at : at + size]) for name, (at, size) in index.items()]
    screen_parts = [part for part in screen_parts if part[0].startswith("screen.")]
    monkeypatch.setattr(screen, "fit_screen", lambda *_: screen_parts)  # Fitting takes seconds.
    damaged = bytearray(packed_weights(pocket)[0])
    damaged[index["screen.scores"][0] + 100] ^= 1
    [path] = tmp_path.iterdir()
    path.write_bytes(damaged)
    assert packed_weights(pocket)[0] == sound == path.read_bytes()


def test_packing_gives_the_same_screen_whatever_the_threads_and_kernel(pocket, monkeypatch):
    cached, index = packed_weights(pocket)
    monkeypatch.setenv("SEQGLASS_KERNEL", "portable")
    monkeypatch.setattr(calibration, "default_threads", lambda: 3)
    again, _ = packed_weights(replace(pocket, weight_files=()))
    end = max(offset + size for offset, size in index.values())
    assert "screen.scores" in index
    assert bytes(again[:end]) == bytes(cached[:end])


def test_random_weights_get_no_screen(monkeypatch):
    monkeypatch.setattr(screen, "STATES", 2000)
    _, index = packed_weights(random_checkpoint(vocab_size=4096, d_model=256, decoder_layers=1))
    assert not [name for name in index if name.startswith("screen.")]


@pytest.mark.parametrize("candidate_cost", [8, 40])
@pytest.mark.parametrize(("true_rank", "chosen"), [(50, 64), (120, 128), (512, None)])
def test_the_rank_follows_the_states(monkeypatch, true_rank, chosen, candidate_cost):
    monkeypatch.setattr(screen, "CANDIDATE_COST", candidate_cost)  # which differs by machine
    random = np.random.default_rng(0)
    values = random.integers(-127, 128, (4096, 512), dtype=np.int8)
    ones = np.ones(4096, np.float32)
    layer = screen.OutputLayer(values, ones / 20, ones[:512], 0 * ones)
    basis = np.linalg.qr(random.standard_normal((512, true_rank)))[0].T
    states = (random.standard_normal((3000, true_rank)) @ basis).astype(np.float32)
    best = (states @ values.T.astype(np.float32)).argmax(axis=1)
    sample = calibration.Sample(states, best, ones[:3000] - 1, best < 0, np.arange(3000) < 600)
    sizes = dict(screen.screen_for(layer, sample, [64, 128, 192, 256])).get("screen.sizes")
    assert (sizes and np.frombuffer(sizes, np.int32)[0]) == chosen


def test_load_can_turn_the_screen_off(pocket):
    work = []
    for choice in (True, False):
        with seqglass.load("pocket", threads=1, screen=choice) as model:
            model.translate(TEXTS[:4])
            work.append(model._translator.engine.profile()["multiply_adds"])
    assert work[0] < work[1]
