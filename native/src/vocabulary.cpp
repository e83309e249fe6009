#include "vocabulary.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "matrix.h"

namespace seqglass {
namespace {

// A screened row is done again in full if the estimated rest has more than this share of the mass.
constexpr float kMostRest = 0.5f;

bool is_nan(float x) { return std::isnan(x); }

// A total order, so that the list is the same in whatever order the workers find its members.
bool better(const Candidate& a, const Candidate& b) {
  return a.logit > b.logit || (a.logit == b.logit && a.token < b.token);
}

// Keeps the `wanted` best. With room reserved for that many, it does not allocate.
void offer(std::vector<Candidate>& best, size_t wanted, Candidate candidate) {
  if (best.size() < wanted) {
    best.push_back(candidate);
  } else if (best.empty() || !better(candidate, best.back())) {
    return;
  }
  size_t place = best.size() - 1;
  for (; place > 0 && better(candidate, best[place - 1]); --place) best[place] = best[place - 1];
  best[place] = candidate;
}

// A logit that the `wanted` best of those in `mass` reach, unless they are impossible.
float bar_for(Mass mass, int wanted) {
  if (wanted > kLanes || std::ranges::any_of(mass.lane_max, is_nan)) return kImpossible / 2;
  std::ranges::nth_element(mass.lane_max, mass.lane_max + wanted - 1, std::greater{});
  return std::max(kImpossible / 2, mass.lane_max[wanted - 1]);
}

// A sum of exponentials that cannot overflow.
struct ExponentialSum {
  float max = kImpossible;
  double sum = 0;

  void add(float logit, double count = 1) {
    if (logit > max) {
      sum *= std::exp(max - logit);
      max = logit;
    }
    if (!(logit < max - 30)) sum += count * std::exp(logit - max);  // A NaN must get through.
  }

  float log() const { return static_cast<float>(max + std::log(sum)); }
};

}  // namespace

Vocabulary::Vocabulary(const Model& model, std::vector<int> shortlist)
    : tokens_(std::move(shortlist)), columns_(model.shape.vocab_size, -1), matrix_(model.output) {
  if (tokens_.empty()) {
    tokens_.resize(model.shape.vocab_size);
    std::iota(tokens_.begin(), tokens_.end(), 0);
  } else {
    tokens_.push_back(model.shape.end_id);
    std::ranges::sort(tokens_);
    tokens_.erase(std::unique(tokens_.begin(), tokens_.end()), tokens_.end());
    if (tokens_.front() < 0 || tokens_.back() >= model.shape.vocab_size)
      throw std::invalid_argument("a token of the shortlist is outside the vocabulary");
    matrix_ = select_outputs(model.output, tokens_, storage_);
  }
  for (int column = 0; column < size(); ++column) columns_[tokens_[column]] = column;
}

OutputLayer::OutputLayer(Operations& operations, const Vocabulary& vocabulary)
    : operations_(operations),
      model_(operations.context.model),
      vocabulary_(vocabulary),
      chunks_(round_up(vocabulary.size(), kLogitColumns) / kLogitColumns),
      best_(operations.context.team.size()) {
  if (!model_.screen || vocabulary.size() < model_.shape.vocab_size) return;
  screener_.emplace(operations, *model_.screen);
  const size_t room = model_.screen->scores.outputs;
  for (int worker = 0; worker < operations.context.team.size(); ++worker)
    workspaces_.emplace_back(room);
}

void OutputLayer::predict(const float* x, std::span<Prediction> predictions) {
  for (Prediction& prediction : predictions) {
    prediction.best.clear();
    prediction.votes.clear();
    prediction.votes.reserve(prediction.datastore ? prediction.datastore->neighbours : 0);
    prediction.best.reserve(prediction.wanted + prediction.unlisted.size() +
                            prediction.votes.capacity());
    prediction.logits.assign(prediction.keep_logits ? model_.shape.vocab_size : 0, kImpossible);
  }
  answered_.assign(predictions.size(), false);
  if (screener_) predict_screened(x, predictions);
  predict_in_full(x, predictions);
}

int OutputLayer::candidates_for(const Prediction& prediction) const {
  if (prediction.forced >= 0 || prediction.keep_logits) return 0;
  // Greedy search wants three tokens. A beam also follows less likely ones, which rank worse.
  const int count = model_.screen->candidates * (prediction.wanted + 1) / 4;
  return count <= model_.shape.vocab_size / 16 ? count : 0;
}

void OutputLayer::predict_screened(const float* x, std::span<Prediction> predictions) {
  rows_.clear();
  for (int row = 0; row < std::ssize(predictions); ++row)
    if (candidates_for(predictions[row])) rows_.push_back(row);
  screener_->estimate(x, rows_);
  if (rows_.empty()) return;
  const size_t width = model_.shape.width(), cost = model_.screen->candidates * width / 16;
  const int count = static_cast<int>(rows_.size());
  operations_.share(Operation::vocabulary, count, cost, [&](int begin, int end, int worker) {
    Workspace& workspace = workspaces_[worker];
    for (int index = begin; index < end; ++index) {
      const int row = rows_[index];
      Prediction& prediction = predictions[row];
      const float *state = x + row * width, *scaled = scale_for_table(state, worker);
      const auto selection =
          screener_->select(index, state, candidates_for(prediction), workspace.tokens.data());
      answered_[row] = refine(scaled, selection, prediction, workspace);
      if (answered_[row]) conclude(state, scaled, prediction);
    }
  });
}

// Fills `best` and `log_allowed` from the selection and the source, and says if they are sound.
bool OutputLayer::refine(const float* scaled, Screener::Selection selection,
                         Prediction& prediction, Workspace& workspace) const {
  int* tokens = workspace.tokens.data();  // The selection lies here too, and shrinks in place.
  uint64_t* taken = workspace.taken.data();
  int count = 0;
  const auto take = [&](int token) {
    uint64_t &word = taken[token / 64], bit = uint64_t{1} << token % 64;
    return !(std::exchange(word, word | bit) & bit);
  };
  std::ranges::fill(workspace.taken, 0);
  for (int token : prediction.banned) take(token);
  for (const auto list : {std::span<const int>(selection.tokens), prediction.source})
    for (int token : list)
      if (take(token)) tokens[count++] = token;

  const Kernels& kernels = operations_.context.kernels;
  float* logits = workspace.logits.data();
  kernels.dot_rows(model_.fine_output, tokens, count, scaled, logits);
  const float *scales = model_.fine_output.row_scales, *bias = model_.output.bias;
  for (int i = 0; i < count; ++i) logits[i] = logits[i] * scales[tokens[i]] + bias[tokens[i]];
  std::fill(logits + count, logits + round_up(count, kBlock), kImpossible);
  const Mass found = kernels.mass(logits, round_up(count, kBlock));
  const float bar = bar_for(found, prediction.wanted);
  for (int i = 0; i < count; ++i)
    if (logits[i] >= bar) offer(prediction.best, prediction.wanted, {tokens[i], logits[i]});
  ExponentialSum mass{found.max, found.sum};
  mass.add(selection.log_rest);
  prediction.log_allowed = mass.log();
  return std::ssize(prediction.best) == prediction.wanted &&
         std::exp(selection.log_rest - prediction.log_allowed) <= kMostRest;
}

void OutputLayer::predict_in_full(const float* x, std::span<Prediction> predictions) {
  rows_.clear();
  for (int row = 0; row < std::ssize(predictions); ++row)
    if (!answered_[row]) rows_.push_back(row);
  if (rows_.empty()) return;
  const int count = static_cast<int>(rows_.size());
  const size_t width = model_.shape.width();
  float* gathered = gathered_.reserve(count * width);
  for (int i = 0; i < count; ++i) std::copy_n(x + rows_[i] * width, width, gathered + i * width);
  masses_.resize(rows_.size() * chunks_);
  for (auto& lists : best_) {
    lists.resize(std::max(lists.size(), rows_.size()));
    for (int i = 0; i < count; ++i) {
      lists[i].clear();
      lists[i].reserve(predictions[rows_[i]].wanted);
    }
  }

  const Product all = operations_.prepare(gathered, count, vocabulary_.matrix());
  for (int first = 0; first < count; first += kLogitRows) {
    const Product some = some_rows(all, first, kLogitRows);
    const size_t cost = kLogitColumns * column_cost(some);
    operations_.share(Operation::vocabulary, chunks_, cost, [&](int begin, int end, int worker) {
      Product chunk = some;
      chunk.out = operations_.scratch(worker);
      chunk.out_stride = kLogitColumns;
      for (int index = begin; index < end; ++index) {
        chunk.first_column = index * kLogitColumns;
        chunk.columns = std::min(kLogitColumns, all.columns - chunk.first_column);
        operations_.context.kernels.multiply(chunk);
        for (int i = first; i < first + chunk.row_count; ++i)
          scan(chunk.out + (i - first) * kLogitColumns, chunk.first_column, chunk.columns, i,
               predictions[rows_[i]], worker);
      }
    });
  }
  const bool looks_up = std::ranges::any_of(predictions, &Prediction::datastore);
  const size_t cost = (looks_up ? 50 : 3) * width;
  operations_.share(Operation::vocabulary, count, cost, [&](int begin, int end, int worker) {
    for (int i = begin; i < end; ++i) {
      const float *state = gathered + i * width, *scaled = scale_for_table(state, worker);
      merge_chunks(scaled, i, predictions[rows_[i]]);
      conclude(state, scaled, predictions[rows_[i]]);
    }
  });
}

void OutputLayer::scan(float* logits, int first_column, int columns, int index,
                       Prediction& prediction, int worker) {
  const int real = std::min(columns, vocabulary_.size() - first_column);
  std::fill(logits + real, logits + columns, kImpossible);
  for (auto token = std::ranges::lower_bound(prediction.banned, vocabulary_.token_at(first_column));
       token != prediction.banned.end() && *token <= vocabulary_.token_at(first_column + real - 1);
       ++token)
    if (const int column = vocabulary_.column_of(*token); column >= 0)
      logits[column - first_column] = kImpossible;
  if (prediction.keep_logits)
    for (int i = 0; i < real; ++i)
      prediction.logits[vocabulary_.token_at(first_column + i)] = logits[i];

  const Kernels& kernels = operations_.context.kernels;
  const Mass mass = kernels.mass(logits, columns);
  masses_[size_t{1} * index * chunks_ + first_column / kLogitColumns] = {mass.max, mass.sum};

  auto& best = best_[worker][index];
  const int wanted = prediction.wanted;
  const float bar = std::ssize(best) == wanted ? best.back().logit : bar_for(mass, wanted);
  if (mass.max < bar) return;
  int places[kLogitColumns];
  for (int place : std::span(places, kernels.reaching(logits, columns, bar, places)))
    offer(best, wanted, {vocabulary_.token_at(first_column + place), logits[place]});
}

const float* OutputLayer::scale_for_table(const float* x, int worker) const {
  float* scaled = operations_.scratch(worker);
  const Table table = model_.fine_output;
  for (int i = 0; i < table.columns; ++i) scaled[i] = x[i] * table.column_scales[i];
  return scaled;
}

// Fills `best` and `log_allowed` from what scan() left.
void OutputLayer::merge_chunks(const float* scaled, int index, Prediction& prediction) const {
  auto& best = prediction.best;
  best.clear();
  for (const auto& lists : best_)
    for (const Candidate& candidate : lists[index]) offer(best, prediction.wanted, candidate);

  // The mass of the tokens that keep their int8 logits, then that of those with finer ones.
  ExponentialSum mass;
  for (const auto& [max, sum] :
       std::span(masses_).subspan(static_cast<size_t>(index) * chunks_, chunks_))
    mass.add(max, sum);
  for (const Candidate& candidate : best) mass.add(candidate.logit, -1);
  if (mass.sum < 0) mass.sum = 0;
  for (int token : prediction.unlisted)
    if (!std::ranges::binary_search(prediction.banned, token)) best.push_back({token, 0});
  for (Candidate& candidate : best) {
    candidate.logit = fine_logit(scaled, candidate.token);
    mass.add(candidate.logit);
    if (prediction.keep_logits) prediction.logits[candidate.token] = candidate.logit;
  }
  prediction.log_allowed = mass.log();
}

// From `best` and `log_allowed` to the whole answer.
void OutputLayer::conclude(const float* x, const float* scaled, Prediction& prediction) const {
  ExponentialSum mass{prediction.log_allowed, 1};
  for (int token : prediction.banned) mass.add(fine_logit(scaled, token));
  prediction.log_total = mass.log();
  prediction.forced_logit = prediction.forced >= 0 ? fine_logit(scaled, prediction.forced) : 0;
  if (!std::isfinite(prediction.log_total)) return;
  if (const Datastore* store = prediction.datastore)
    prediction.share = store->look_up(operations_.context.kernels, x, prediction.votes);
  if (!prediction.votes.empty()) mix_in_votes(scaled, prediction);
  std::ranges::sort(prediction.best, better);
}

// (1 - share) * model + share * votes. The voted tokens gain mass, and the others keep their logits.
void OutputLayer::mix_in_votes(const float* scaled, Prediction& prediction) const {
  const double odds = prediction.share / (1 - prediction.share), log_total = prediction.log_total;
  double allowed = std::exp(prediction.log_allowed - log_total);
  for (Vote& vote : prediction.votes) {
    const double own = std::min(std::exp(fine_logit(scaled, vote.token) - log_total), 1.0);
    const auto logit = static_cast<float>(log_total + std::log(own + odds * vote.probability));
    vote.model_probability = static_cast<float>(own);
    if (!std::isfinite(logit)) continue;
    if (vote.token == prediction.forced) prediction.forced_logit = logit;
    if (std::ranges::binary_search(prediction.banned, vote.token)) continue;
    allowed += odds * vote.probability;
    std::erase_if(prediction.best, [&](const Candidate& one) { return one.token == vote.token; });
    prediction.best.push_back({vote.token, logit});
    if (prediction.keep_logits) prediction.logits[vote.token] = logit;
  }
  prediction.log_allowed = static_cast<float>(log_total + std::log(allowed));
  prediction.log_total = static_cast<float>(log_total + std::log1p(odds));
}

float OutputLayer::fine_logit(const float* scaled, int token) const {
  const Table& table = model_.fine_output;
  const int8_t* weights = table.values + static_cast<size_t>(token) * table.columns;
  return operations_.context.kernels.dot(weights, scaled, table.columns) * table.row_scales[token] +
         model_.output.bias[token];
}

}  // namespace seqglass
