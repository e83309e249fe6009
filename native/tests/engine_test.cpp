// The scheduler under load from several threads, for the sanitizers to watch.
#include "engine.h"

#include <atomic>
#include <cstring>
#include <stdexcept>

#include "kernels/select.h"
#include "rules.h"
#include "support.h"

// While positive, the number of the next allocation that fails. All after it fail too.
std::atomic<int> allocations_left{0};
thread_local bool is_main_thread = false;

void* operator new(size_t size) {
  if (!is_main_thread && allocations_left > 0) {
    if (allocations_left == 1) throw std::bad_alloc();
    --allocations_left;
  }
  return std::malloc(size);
}
// Not inlined, or GCC would take the free for a mismatch.
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }
// std::stable_sort asks in this way, and does without if it is refused.
void* operator new(size_t, const std::nothrow_t&) noexcept { return nullptr; }

namespace seqglass {
namespace {

// Wide enough that one sentence's products are shared between workers.
constexpr Shape kShape{.vocab_size = 1000,
                       .d_model = 120,
                       .d_ff = 1024,
                       .heads = 3,
                       .d_k = 20,
                       .encoder_layers = 1,
                       .decoder_layers = 1,
                       .max_positions = 24,
                       .start_id = 1,
                       .end_id = 2,
                       .norm_eps = 1e-5f,
                       .norm_first = true,
                       .activation = Activation::relu};

using Weights = std::map<std::string, std::vector<std::byte>>;

template <typename T>
std::vector<std::byte> bytes_of(const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

Weights random_weights() {
  const int width = kShape.width(), inner = kShape.attention_width();
  Weights weights;
  const auto matrix = [&](const std::string& name, int outputs, int inputs) {
    weights[name] = packed(noise(outputs * inputs, 0.1f), noise(outputs));
  };
  const auto table = [&](const std::string& name, int rows) {
    weights[name + ".values"].resize(rows * width);
    for (std::byte& byte : weights[name + ".values"]) byte = static_cast<std::byte>(generator());
    weights[name + ".row_scales"] = bytes_of(noise(rows, 0.01f));
    weights[name + ".column_scales"] = bytes_of(noise(width, 0.3f));
  };
  table("embedding", kShape.vocab_size);
  table("output", kShape.vocab_size);
  matrix("output", round_up(kShape.vocab_size, kBlock), width);
  for (const std::string stack : {"encoder", "decoder"}) {
    const std::string layer = stack + ".layers.0.";
    weights[stack + ".positions"] = bytes_of(noise(kShape.max_positions * width));
    weights[stack + ".relative"] = bytes_of(noise(kShape.heads * (2 * kShape.max_positions - 1)));
    for (const char* norm : {"self_attention", "cross_attention", "feed_forward"})
      weights[layer + norm + "_norm.weight"] = bytes_of(noise(width));
    matrix(layer + "self_attention.query_key_value", 3 * inner, width);
    matrix(layer + "self_attention.output", width, inner);
    matrix(layer + "cross_attention.query", inner, width);
    matrix(layer + "cross_attention.key_value", 2 * inner, width);
    matrix(layer + "cross_attention.output", width, inner);
    matrix(layer + "feed_forward.expand", kShape.hidden_width(), width);
  }
  matrix("encoder.layers.0.feed_forward.contract", width, kShape.hidden_width());
  table("decoder.layers.0.feed_forward.contract", kShape.hidden_width());
  add_random_screen(weights, kShape);
  return weights;
}

Model model_of(Weights& weights) {
  return Model(kShape, [&](const std::string& name) { return std::span(weights[name]); });
}

std::shared_ptr<Datastore> random_datastore(int count) {
  constexpr int kKeySize = 32;
  auto store = std::make_shared<Datastore>(Datastore{{}, {}, {}, {}, 8, 0.1f, 0, 1, 0.9f});
  store->whitening = std::make_shared<Whitening>(
      Whitening{kShape.width(), noise(kKeySize * kShape.width()), noise(kKeySize)});
  for (int i = 0; i < count; ++i) store->tokens.push_back(generator() % kShape.vocab_size);
  for (int i = 0; i < count * kKeySize; ++i) store->keys.push_back(generator() % 255 - 127);
  store->measure_keys();
  return store;
}

Request random_request(int id) {
  const auto below = [](int bound) { return static_cast<int>(generator() % bound); };
  auto options = std::make_shared<SearchOptions>();
  options->n_best = options->beam = 1 + below(5);
  options->temperature = below(4) == 0;
  options->top_k = below(20);
  options->no_repeat_ngram = below(3);
  options->force_end = below(2);
  options->stop_loops = true;
  Request request{id, {}, {}, options, 2 + below(id % 16 ? 5 : 23), below(2) == 0, below(3)};
  request.retry = below(4) == 0;
  request.states = below(4) == 0;
  if (below(3) == 0) request.datastore = random_datastore(below(40));
  for (int i = below(kShape.max_positions); i >= 0; --i) request.source.push_back(below(1000));
  if (below(3) == 0)
    for (int i = below(request.length_limit); i >= 0; --i) request.forced.push_back(below(1000));
  return request;
}

bool same(const Hypothesis& a, const Hypothesis& b) {
  return a.tokens == b.tokens && a.log_probs == b.log_probs && a.score == b.score &&
         a.stop == b.stop && a.attention == b.attention && a.states == b.states;
}

void results_do_not_depend_on_the_schedule(Weights& weights, std::vector<int> shortlist) {
  constexpr int kRequests = 64, kCallers = 4;
  const Kernels& kernels = *available_kernels().front();
  std::vector<Request> requests;
  std::vector<Result> expected;
  Engine alone(model_of(weights), kernels, 1, shortlist);
  for (int id = 0; id < kRequests; ++id) {
    requests.push_back(random_request(id));
    alone.submit({requests.back()});
    expected.push_back(alone.wait().at(0));
    CHECK(expected.back().error.empty() && !expected.back().hypotheses.empty());
  }

  Engine shared(model_of(weights), kernels, 3, shortlist);
  const auto collect = [&](int count) {
    while (count > 0)
      for (const Result& result : shared.wait())
        if (result.id < kRequests) {
          CHECK(std::ranges::equal(result.hypotheses, expected[result.id].hypotheses, same));
          --count;
        }
  };
  for (int id = 0; id < 8; ++id) {  // One at a time, the other workers help.
    shared.submit({requests[id]});
    collect(1);
  }
  std::vector<std::thread> callers;
  for (int caller = 0; caller < kCallers; ++caller)
    callers.emplace_back([&, caller] {
      for (int id = caller; id < kRequests; id += kCallers) {
        Request doomed = requests[id];
        doomed.id += kRequests;
        shared.submit({doomed, requests[id]});
        std::this_thread::yield();
        shared.cancel(doomed.id);
      }
    });
  collect(kRequests);
  for (std::thread& caller : callers) caller.join();

  shared.submit(requests);
  shared.close();
  CHECK(shared.wait().empty());
}

// Forced tokens take one step and guesses are checked several at once; a crowd does neither.
void several_positions_in_a_step_change_nothing(Weights& weights) {
  constexpr int kRequests = 24;
  // With so few tokens to write, guesses from the source are often right and often wrong.
  const std::vector<int> tokens{5, 6, 7};
  Engine engine(model_of(weights), *available_kernels().front(), 1, tokens);
  auto options = std::make_shared<SearchOptions>();
  options->min_length = kShape.max_positions;
  std::vector<Request> requests;
  for (int id = 0; id < kRequests; ++id) {
    Request request{id, {}, {}, options, 12, true};
    request.states = true;
    for (int i = 0; i < 4; ++i) request.source.push_back(tokens[generator() % tokens.size()]);
    requests.push_back(request);
  }
  std::map<int64_t, Hypothesis> crowded;
  engine.submit(requests);
  while (crowded.size() < kRequests)
    for (const Result& result : engine.wait()) crowded[result.id] = result.hypotheses.at(0);
  const double without_guesses = engine.profile().at("multiply_adds");

  for (const Request& request : requests) {
    engine.submit({request});
    CHECK(same(engine.wait().at(0).hypotheses.at(0), crowded[request.id]));
  }
  CHECK(engine.profile().at("multiply_adds") > 2 * without_guesses);

  for (Request& request : requests) {
    Hypothesis expected = crowded[request.id];
    request.forced = expected.tokens;
    expected.score = 0;
    engine.submit({request});
    CHECK(same(engine.wait().at(0).hypotheses.at(0), expected));
  }
}

// In a batch of its own, so that the steps can be counted.
struct Stepper {
  explicit Stepper(Weights& weights, std::vector<int> shortlist = {})
      : model(model_of(weights)), vocabulary(model, std::move(shortlist)) {}

  // Of decoding, until a request ends.
  int steps_to_a_result() {
    CHECK(batch.advance().empty());  // the encoder
    int steps = 1;
    for (; (results = batch.advance()).empty(); ++steps) continue;
    return steps;
  }

  const Model model;
  const Vocabulary vocabulary;
  Context context{model, *available_kernels().front(), 1, [] {}};
  Batch batch{context, vocabulary, 0};
  std::vector<Result> results;
};

void guesses_are_as_long_as_the_copy_so_far() {
  const std::vector<int> source{9, 3, 4, 5, 6, 7, 9, 8};
  const auto guess = [&](std::vector<int> output) {
    const auto tokens = guess_copied(source, output);
    return std::vector(tokens.begin(), tokens.end());
  };
  CHECK(guess({1, 3}) == std::vector({4}));
  CHECK(guess({1, 3, 4}) == std::vector({5, 6}));
  CHECK(guess({6, 7, 9}) == std::vector({8}));
  CHECK(guess({}).empty() && guess({3, 1}).empty() && guess({1, 9}).empty());
}

void forced_tokens_and_right_guesses_save_steps(Weights& weights) {
  auto options = std::make_shared<SearchOptions>();
  options->min_length = kShape.max_positions;
  Stepper stepper(weights, {5});  // It can only write 5, which follows 5 in the source.
  stepper.batch.add({0, {5, 5}, {}, options, 9});
  CHECK(stepper.steps_to_a_result() == 5);  // one token, then two at a time
  CHECK(stepper.results.at(0).hypotheses.at(0).tokens == std::vector(9, 5));
  stepper.batch.add({1, {5, 5}, std::vector(20, 7), options, 21});
  CHECK(stepper.steps_to_a_result() == 1);
}

void forced_tokens_do_not_slow_an_urgent_sentence(Weights& weights) {
  auto options = std::make_shared<SearchOptions>();
  options->min_length = kShape.max_positions;
  Stepper stepper(weights);
  stepper.batch.add({0, {5, 6}, std::vector(20, 7), options, 21});
  stepper.batch.add({1, {5, 6}, {}, options, 5, false, 1});
  stepper.steps_to_a_result();
  CHECK(stepper.results.size() == 1 && stepper.results[0].id == 1);
}

void engines_compute_only_with_a_permit(Weights& weights) {
  constexpr int kRequests = 16;
  const auto permits = std::make_shared<Permits>(2);
  Engine first(model_of(weights), *available_kernels().front(), 2, {}, permits);
  Engine second(model_of(weights), *available_kernels().front(), 2, {}, permits);
  std::unique_lock one(*permits), other(*permits);
  for (int id = 0; id < kRequests; ++id)
    for (Engine* engine : {&first, &second}) engine->submit({random_request(id)});
  while (!permits->is_awaited()) std::this_thread::yield();
  CHECK(first.profile().at("multiply_adds") + second.profile().at("multiply_adds") == 0);
  one.unlock();  // With this one alone, the first must finish though the second has work.
  for (int left = kRequests; left > 0;) left -= static_cast<int>(first.wait().size());
  other.unlock();
  for (int left = kRequests; left > 0;) left -= static_cast<int>(second.wait().size());
}

template <typename Action>
bool refused(Action action) {
  try {
    action();
  } catch (const std::invalid_argument&) {
    return true;
  }
  return false;
}

void bad_input_is_refused(Weights weights) {
  Engine engine(model_of(weights), kPortableKernels, 1);
  const auto refuses = [&](auto spoil) {
    Request request = random_request(0);
    spoil(request);
    return refused([&] { engine.submit({request}); });
  };
  CHECK(refuses([](Request& r) { r.source.clear(); }));
  CHECK(refuses([](Request& r) { r.source.resize(kShape.max_positions + 1); }));
  CHECK(refuses([](Request& r) { r.source[0] = kShape.vocab_size; }));
  CHECK(refuses([](Request& r) { r.forced = {-1}; }));
  CHECK(refuses([](Request& r) {
    const auto store = random_datastore(2);
    store->keys.pop_back();
    r.datastore = store;
  }));
  CHECK(refuses([](Request& r) { r.length_limit = kShape.max_positions + 1; }));
  CHECK(refused([&] { Engine(model_of(weights), kPortableKernels, 1, {kShape.vocab_size}); }));
  engine.close();
  weights["output"].pop_back();
  CHECK(refused([&] { model_of(weights); }));
}

// The packer never writes such values, but nothing that is read may lead outside a buffer.
void garbage_weights_do_not_crash(const Weights& sound) {
  for (const Kernels* kernels : available_kernels())
    for (const char* name :
         {"output", "embedding.row_scales", "decoder.layers.0.feed_forward.expand"}) {
      Weights weights = sound;
      for (std::byte& byte : weights[name]) byte = static_cast<std::byte>(generator());
      Engine engine(model_of(weights), *kernels, 2);
      for (int id = 1; id < 5; ++id) {
        engine.submit({random_request(id)});
        const Result result = engine.wait().at(0);
        CHECK(result.error.empty() != result.hypotheses.empty());
      }
    }
}

// Memory runs out at each of a worker's allocations in turn, from admitting to handing back.
void running_out_of_memory_is_reported(Weights& weights) {
  auto options = std::make_shared<SearchOptions>();
  options->beam = 2;
  const Request request{0, {5, 6, 2}, {}, options, 2, true};
  const auto translate = [&](Engine& engine) {
    engine.submit({request});
    return engine.wait().at(0).hypotheses;
  };
  Engine sound(model_of(weights), *available_kernels().front(), 1);
  const auto expected = translate(sound);
  int failures = 0;
  for (bool failed = true; failed; failures += failed) {
    Engine engine(model_of(weights), *available_kernels().front(), 1);
    allocations_left = failures + 1;
    try {
      CHECK(std::ranges::equal(translate(engine), expected, same));
      failed = false;
    } catch (const std::bad_alloc&) {
    }
    allocations_left = 0;
    CHECK(std::ranges::equal(translate(engine), expected, same));
  }
  CHECK(failures > 20);
}

}  // namespace
}  // namespace seqglass

int main() {
  using namespace seqglass;
  is_main_thread = true;
  Weights weights = random_weights();
  results_do_not_depend_on_the_schedule(weights, {});
  results_do_not_depend_on_the_schedule(weights, {5, 6, 7, 300, 999});
  several_positions_in_a_step_change_nothing(weights);
  guesses_are_as_long_as_the_copy_so_far();
  forced_tokens_and_right_guesses_save_steps(weights);
  forced_tokens_do_not_slow_an_urgent_sentence(weights);
  engines_compute_only_with_a_permit(weights);
  bad_input_is_refused(weights);
  garbage_weights_do_not_crash(weights);
  running_out_of_memory_is_reported(weights);
  std::printf("engine: ok\n");
}
