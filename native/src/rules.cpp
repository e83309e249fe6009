#include "rules.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace seqglass {
namespace {

// As in engines/protocol.py and config.py.
constexpr int kLoopTokens = 16, kLoopRepeats = 4, kLoopPeriod = 16, kMaxBeam = 64;

uint64_t splitmix64(uint64_t z) {
  z += 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

double uniform(const Request& request, int sample, int step) {
  uint64_t hash = request.options->seed;
  for (int token : request.source) hash = splitmix64(hash ^ token);
  hash = splitmix64(splitmix64(hash ^ sample) ^ step);
  return static_cast<double>(hash >> 11) * 0x1p-53;
}

struct Weighted {
  int token;
  double weight;
};

double total_weight(const std::vector<Weighted>& tokens) {
  double total = 0;
  for (const Weighted& entry : tokens) total += entry.weight;
  return total;
}

void keep_top(const SearchOptions& options, std::vector<Weighted>& tokens) {
  const size_t kept =
      options.top_k ? std::min<size_t>(options.top_k, tokens.size()) : tokens.size();
  std::partial_sort(tokens.begin(), tokens.begin() + kept, tokens.end(), [](auto& a, auto& b) {
    return a.weight > b.weight || (a.weight == b.weight && a.token < b.token);
  });
  tokens.resize(kept);
  double missing = options.top_p * total_weight(tokens);
  size_t needed = 0;
  do missing -= tokens[needed++].weight;
  while (missing > 0 && needed < kept);
  tokens.resize(needed);
  std::ranges::sort(tokens, {}, &Weighted::token);
}

}  // namespace

void check_request(const Request& request, const Shape& shape) {
  const auto require = [](bool holds, const char* complaint) {
    if (!holds) throw std::invalid_argument(complaint);
  };
  const auto require_known = [&](const std::vector<int>& tokens) {
    for (int token : tokens)
      require(0 <= token && token < shape.vocab_size, "a token is outside the vocabulary");
  };
  require(request.options != nullptr, "the search options are missing");
  const SearchOptions& options = *request.options;
  require(!request.source.empty() && std::ssize(request.source) <= shape.max_positions,
          "the source is empty or too long");
  require(0 < request.length_limit && request.length_limit <= shape.max_positions &&
              std::ssize(request.forced) <= request.length_limit,
          "the length limit is out of range");
  require(0 < options.n_best && options.n_best <= options.rows() && options.rows() <= kMaxBeam,
          "the beam or n_best is out of range");
  require(std::abs(options.length_penalty) <= 10 && options.no_repeat_ngram >= 0 &&
              options.temperature >= 0 && options.top_k >= 0 && options.top_p > 0,
          "a search option is out of range");
  if (request.datastore) request.datastore->check(shape.width(), shape.vocab_size);
  require_known(request.source);
  require_known(request.forced);
  if (options.start_id >= 0) require_known({options.start_id});
  for (const auto& sequence : options.banned) {
    require(!sequence.empty(), "a banned sequence is empty");
    require_known(sequence);
  }
}

void find_banned(const SearchOptions& options, std::span<const int> written, int end_id,
                 std::vector<int>& banned) {
  banned.clear();
  const auto ban_if_next = [&](std::span<const int> sequence) {
    const auto lead = sequence.first(sequence.size() - 1);
    if (lead.size() <= written.size() && std::ranges::equal(lead, written.last(lead.size())))
      banned.push_back(sequence.back());
  };
  if (std::ssize(written) - 1 < options.min_length) banned.push_back(end_id);
  for (const auto& sequence : options.banned) ban_if_next(sequence);
  if (const size_t n = options.no_repeat_ngram)
    for (size_t i = 0; i + n <= written.size(); ++i) ban_if_next(written.subspan(i, n));
  std::ranges::sort(banned);
  banned.erase(std::unique(banned.begin(), banned.end()), banned.end());
}

bool ends_in_loop(std::span<const int> output, int next) {
  for (int period = 1; period <= kLoopPeriod; ++period) {
    const int window = std::max(kLoopTokens, kLoopRepeats * period) - 1;  // without `next`
    if (window > std::ssize(output)) break;
    const auto tail = output.last(window);
    if (tail[window - period] == next &&
        std::equal(tail.begin() + period, tail.end(), tail.begin()))
      return true;
  }
  return false;
}

std::span<const int> guess_copied(std::span<const int> source, std::span<const int> output) {
  std::span<const int> guess;
  size_t longest = 0;
  for (size_t next = 1; next < source.size(); ++next) {
    const auto before = source.first(next);
    const size_t shared =
        std::mismatch(output.rbegin(), output.rend(), before.rbegin(), before.rend()).first -
        output.rbegin();
    if (shared == longest) guess = {};  // A token that the source has twice is seldom a copy.
    if (shared > longest) guess = source.subspan(next, std::min(shared, source.size() - next));
    longest = std::max(longest, shared);
  }
  return guess;
}

float length_penalty(const SearchOptions& options, int length) {
  const double base = options.paper_length_form ? (5.0 + length) / 6 : length;
  return static_cast<float>(std::min(std::pow(base, options.length_penalty), 1e38));
}

int draw_token(const Request& request, std::span<const float> logits, int sample, int step) {
  const SearchOptions& options = *request.options;
  float high = kImpossible;
  for (float logit : logits) high = std::max(high, logit);
  std::vector<Weighted> tokens;
  for (int token = 0; token < std::ssize(logits); ++token) {
    const double exponent = (logits[token] - high) / options.temperature;
    // Below this a token's share is lost in the rounding of the sum.
    if (logits[token] > kImpossible && exponent > -40)
      tokens.push_back({token, std::exp(exponent)});
  }
  if (tokens.empty()) return -1;
  if (options.top_k || options.top_p < 1) keep_top(options, tokens);
  double remaining = uniform(request, sample, step) * total_weight(tokens);
  for (const Weighted& entry : tokens)
    if ((remaining -= entry.weight) < 0) return entry.token;
  return tokens.back().token;
}

}  // namespace seqglass
