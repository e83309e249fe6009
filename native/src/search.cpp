#include "search.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "rules.h"

namespace seqglass {
namespace {

bool ranks_above(const Hypothesis& a, const Hypothesis& b) {
  return std::pair(a.stop != Stop::loop, a.score) > std::pair(b.stop != Stop::loop, b.score);
}

Lookup lookup_of(int token, float log_prob, const Prediction& prediction) {
  const auto vote = std::ranges::find(prediction.votes, token, &Vote::token);
  if (vote != prediction.votes.end()) return {vote->model_probability, vote->probability, vote->key};
  return {std::min(std::exp(log_prob) / (1 - prediction.share), 1.f), 0.f, -1};
}

}  // namespace

Search::Search(Request request, const Shape& shape, const Vocabulary& vocabulary)
    : request_(std::move(request)), options_(*request_.options), shape_(shape), open_(1) {
  memory_.source = request_.source;
  open_[0].written = {options_.start_id < 0 ? shape.start_id : options_.start_id};
  for (const auto* tokens : {&request_.source, &request_.forced})
    for (int token : *tokens)
      if (vocabulary.column_of(token) < 0 && std::ranges::count(unlisted_, token) == 0)
        unlisted_.push_back(token);
}

int Search::forced_token() const {
  if (length_ < std::ssize(request_.forced)) return request_.forced[length_];
  return options_.force_end && length_ + 1 == request_.length_limit ? shape_.end_id : -1;
}

DecoderGroup Search::begin_step(std::vector<DecoderRow>& rows, std::span<Prediction> predictions) {
  const DecoderGroup group{&memory_, static_cast<int>(rows.size()), open_rows(), length_ + 1};
  for (size_t i = 0; i < open_.size(); ++i) {
    Open& open = open_[i];
    open.position = std::make_shared<Position>(std::move(open.position), shape_);
    open.position->attention.resize(attention_per_token(request_, shape_));
    open.position->state.resize(request_.states ? shape_.d_model : 0);
    rows.push_back({open.written.back(), open.position.get()});

    Prediction& prediction = predictions[i];
    // One row may supply the whole beam, an end token and the token of a loop.
    prediction.wanted = options_.rows() + 2;
    prediction.unlisted = unlisted_;
    prediction.source = request_.source;
    prediction.datastore = request_.datastore.get();
    prediction.forced = forced_token();
    prediction.keep_logits = options_.samples() && prediction.forced < 0;
    find_banned(options_, open.written, shape_.end_id, prediction.banned);
  }
  return group;
}

void Search::finish_step(std::span<const Prediction> predictions) {
  overflowed_ = !std::ranges::all_of(predictions, [](const Prediction& prediction) {
    return std::isfinite(prediction.log_total + prediction.forced_logit);
  });
  if (overflowed_) return open_.clear();

  const auto continuations = forced_token() >= 0  ? forced_continuations(predictions)
                             : options_.samples() ? sampled_continuations(predictions)
                                                  : best_continuations(predictions);
  if (continuations.empty() && finished_.empty())
    for (const Open& stuck : open_) finish(stuck, Stop::length);

  std::vector<Open> still_open;
  for (int rank = 0; rank < std::ssize(continuations); ++rank) {
    const Continuation& next = continuations[rank];
    if (const auto stop = stop_of(next)) {
      if (rank < options_.rows()) finish(extend(next), *stop);
    } else if (std::ssize(still_open) < options_.rows()) {
      still_open.push_back(extend(next));
    }
  }
  open_ = std::move(still_open);
  ++length_;
  if (!done() && !options_.samples() && settled()) open_.clear();
}

Search::Continuation Search::continuation(int parent, Candidate candidate,
                                          const Prediction& prediction) const {
  const float log_sum = options_.renormalize ? prediction.log_allowed : prediction.log_total;
  const float log_prob = std::min(candidate.logit - prediction.log_total, 0.f);
  return {parent, candidate.token, log_prob,
          open_[parent].total + std::min(candidate.logit - log_sum, 0.f),
          request_.datastore ? lookup_of(candidate.token, log_prob, prediction) : Lookup{}};
}

auto Search::forced_continuations(std::span<const Prediction> predictions) const
    -> std::vector<Continuation> {
  std::vector<Continuation> all;
  for (int i = 0; i < open_rows(); ++i) {
    all.push_back(continuation(i, {forced_token(), predictions[i].forced_logit}, predictions[i]));
    all.back().total = open_[i].total;
    all.back().sample = open_[i].sample;
  }
  return all;
}

auto Search::best_continuations(std::span<const Prediction> predictions) const
    -> std::vector<Continuation> {
  std::vector<Continuation> all;
  for (int i = 0; i < open_rows(); ++i)
    for (const Candidate& candidate : predictions[i].best)
      all.push_back(continuation(i, candidate, predictions[i]));
  std::ranges::stable_sort(all, std::greater{}, &Continuation::total);
  all.resize(std::min<size_t>(all.size(), 2 * options_.beam));
  return all;
}

auto Search::sampled_continuations(std::span<const Prediction> predictions)
    -> std::vector<Continuation> {
  // All the samples share one row until their first free token.
  const bool first = length_ == std::ssize(request_.forced);
  std::vector<Continuation> all;
  for (int i = 0; i < (first ? options_.n_best : open_rows()); ++i) {
    const int parent = first ? 0 : i, sample = first ? i : open_[i].sample;
    const Prediction& prediction = predictions[parent];
    const int token = draw_token(request_, prediction.logits, sample, length_);
    if (token < 0) {
      finish(open_[parent], Stop::length);
    } else {
      all.push_back(continuation(parent, {token, prediction.logits[token]}, prediction));
      all.back().sample = sample;
    }
  }
  return all;
}

std::optional<Stop> Search::stop_of(const Continuation& next) const {
  const bool given = length_ < std::ssize(request_.forced);
  if (next.token == shape_.end_id) return given || forced_token() < 0 ? Stop::end : Stop::length;
  const auto output = std::span(open_[next.parent].written).subspan(1);
  if (options_.stop_loops && !given && ends_in_loop(output, next.token)) return Stop::loop;
  if (length_ + 1 == request_.length_limit) return Stop::length;
  return std::nullopt;
}

Search::Open Search::extend(const Continuation& next) const {
  Open child = open_[next.parent];
  child.written.push_back(next.token);
  child.log_probs.push_back(next.log_prob);
  if (request_.datastore) child.lookups.push_back(next.lookup);
  child.total = next.total;
  child.sample = next.sample;
  return child;
}

void Search::finish(Open open, Stop stop) {
  const int length = static_cast<int>(open.log_probs.size());
  Hypothesis hypothesis{{open.written.begin() + 1, open.written.end()},
                        std::move(open.log_probs),
                        open.total / length_penalty(options_, std::max(length, 1)),
                        stop,
                        {},
                        {},
                        std::move(open.lookups)};
  if (request_.align || request_.states) {
    std::vector<const Position*> path;  // newest first
    for (const Position* at = open.position.get(); at; at = at->previous.get()) path.push_back(at);
    hypothesis.attention.reserve(length * attention_per_token(request_, shape_));
    for (auto at = path.rbegin(); at != path.rbegin() + length; ++at) {
      std::ranges::copy((*at)->attention, std::back_inserter(hypothesis.attention));
      std::ranges::copy((*at)->state, std::back_inserter(hypothesis.states));
    }
  }
  const auto place = std::ranges::upper_bound(finished_, hypothesis, ranks_above);
  finished_.insert(place, std::move(hypothesis));
  if (std::ssize(finished_) > options_.rows()) finished_.pop_back();
}

bool Search::settled() const {
  // Totals only fall, so no open hypothesis can ever score above this.
  const int kindest_length = options_.length_penalty > 0 ? request_.length_limit : length_;
  const float ceiling = open_[0].total / length_penalty(options_, kindest_length);
  // A shortcut that changes no result: those that will be returned are already out of reach.
  if (std::ssize(finished_) >= options_.n_best) {
    const Hypothesis& last = finished_[options_.n_best - 1];
    if (last.stop != Stop::loop && ceiling <= last.score) return true;
  }
  if (std::ssize(finished_) < options_.beam) return false;
  if (options_.beam == 1 || options_.stopping == Stopping::full) return true;
  const float as_it_stands = open_[0].total / length_penalty(options_, length_);
  return (options_.stopping == Stopping::exact ? ceiling : as_it_stands) <= finished_.back().score;
}

Result Search::take_result() {
  if (overflowed_) return {request_.id, {}, "the model's numbers overflowed; is it damaged?"};
  // Samples that ended before their first free token are all alike, and had one row between them.
  if (options_.samples() || std::ssize(finished_) > options_.n_best)
    finished_.resize(options_.n_best, Hypothesis(finished_.at(0)));
  return {request_.id, std::move(finished_), ""};
}

}  // namespace seqglass
