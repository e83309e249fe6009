#include "search.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "rules.h"

namespace seqglass {
namespace {

// More forced tokens in one step would be no faster, and would keep urgent sentences waiting.
constexpr int kMostForcedRows = 72;

bool ranks_above(const Hypothesis& a, const Hypothesis& b) {
  return std::pair(a.stop != Stop::loop, a.score) > std::pair(b.stop != Stop::loop, b.score);
}

Lookup lookup_of(int token, float log_prob, const Prediction& prediction) {
  const auto vote = std::ranges::find(prediction.votes, token, &Vote::token);
  if (vote != prediction.votes.end())
    return {vote->model_probability, vote->probability, vote->key};
  return {std::min(std::exp(log_prob) / (1 - prediction.share), 1.f), 0.f, -1};
}

}  // namespace

Search::Search(Request request, const Shape& shape, const Vocabulary& vocabulary)
    : request_(std::move(request)),
      options_(*request_.options),
      shape_(shape),
      history_(shape, attention_per_token(request_, shape), request_.states ? shape.d_model : 0),
      open_(1) {
  memory_.source = request_.source;
  open_[0].written = {options_.start_id < 0 ? shape.start_id : options_.start_id};
  for (const auto* tokens : {&request_.source, &request_.forced})
    for (int token : *tokens)
      if (vocabulary.column_of(token) < 0 && std::ranges::count(unlisted_, token) == 0)
        unlisted_.push_back(token);
}

int Search::rows() const {
  const int forced = static_cast<int>(forced_left().size());
  return std::max(options_.rows(), std::min(forced + 1, kMostForcedRows));
}

std::span<const int> Search::forced_left() const {
  return std::span(request_.forced).subspan(std::min<size_t>(length_, request_.forced.size()));
}

// What must follow `length` tokens of output, or -1.
int Search::forced_token(int length) const {
  if (length < std::ssize(request_.forced)) return request_.forced[length];
  return options_.force_end && length + 1 == request_.length_limit ? shape_.end_id : -1;
}

DecoderGroup Search::begin_step(int guesses, std::vector<DecoderRow>& rows,
                                std::span<Prediction> predictions) {
  DecoderGroup group{&memory_, &history_, static_cast<int>(rows.size()), 0};
  const auto add_row = [&](const std::vector<int>& written, int previous) {
    rows.push_back({written.back(), history_.add(previous), static_cast<int>(written.size())});
    ask(written, predictions[group.rows++]);
    return rows.back().position;
  };
  for (Open& open : open_) open.position = add_row(open.written, open.position);

  std::vector<int>& written = open_[0].written;
  // Returns whether all of the tokens got a row.
  const auto run_ahead = [&](std::span<const int> tokens, int most) {
    for (int token : tokens) {
      if (most-- == 0 || token == shape_.end_id || std::ssize(written) == request_.length_limit)
        return false;
      written.push_back(token);
      history_.hold(rows.back().position);
      add_row(written, rows.back().position);
    }
    return true;
  };
  const bool greedy = options_.beam == 1 && !options_.samples();
  if (run_ahead(forced_left(), kMostForcedRows - 1) && greedy && guesses > 0)
    run_ahead(guess_copied(request_.source, std::span(written).subspan(1)), guesses);
  written.resize(length_ + 1);
  return group;
}

void Search::ask(std::span<const int> written, Prediction& prediction) const {
  // One row may supply the whole beam, an end token and the token of a loop.
  prediction.wanted = options_.rows() + 2;
  prediction.unlisted = unlisted_;
  prediction.source = request_.source;
  prediction.datastore = request_.datastore.get();
  prediction.forced = forced_token(static_cast<int>(written.size()) - 1);
  prediction.keep_logits = options_.samples() && prediction.forced < 0;
  find_banned(options_, written, shape_.end_id, prediction.banned);
}

void Search::finish_step(std::span<const DecoderRow> rows,
                         std::span<const Prediction> predictions) {
  size_t next = open_.size();
  write_token(predictions.first(next));
  for (; next < rows.size() && !done() && open_[0].written.back() == rows[next].token; ++next) {
    history_.release(std::exchange(open_[0].position, rows[next].position));
    write_token(predictions.subspan(next, 1));
  }
  for (const DecoderRow& unused : rows.subspan(next)) history_.release(unused.position);
}

// One step of docs/search.md, given a prediction for each open hypothesis.
void Search::write_token(std::span<const Prediction> predictions) {
  overflowed_ = !std::ranges::all_of(predictions, [](const Prediction& prediction) {
    return std::isfinite(prediction.log_total + prediction.forced_logit);
  });
  if (overflowed_) return open_.clear();

  continuations_.clear();
  forced_token(length_) >= 0 ? force(predictions)
  : options_.samples()       ? sample(predictions)
                             : choose_best(predictions);
  if (continuations_.empty() && finished_.empty())
    for (const Open& stuck : open_) finish(stuck, Stop::length);

  int still_open = 0;
  children_.resize(options_.rows());
  for (int rank = 0; rank < std::ssize(continuations_) && still_open < options_.rows(); ++rank) {
    const Continuation& next = continuations_[rank];
    const auto stop = stop_of(next);
    if (stop && rank >= options_.rows()) continue;
    Open& child = children_[still_open];
    extend(next, child);
    if (stop) {
      finish(std::move(child), *stop);
    } else {
      history_.hold(child.position);
      ++still_open;
    }
  }
  for (const Open& parent : open_) history_.release(parent.position);
  children_.resize(still_open);
  std::swap(open_, children_);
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

void Search::force(std::span<const Prediction> predictions) {
  for (int i = 0; i < open_rows(); ++i) {
    const Prediction& prediction = predictions[i];
    Continuation next = continuation(i, {prediction.forced, prediction.forced_logit}, prediction);
    next.total = open_[i].total;
    next.sample = open_[i].sample;
    continuations_.push_back(next);
  }
}

void Search::choose_best(std::span<const Prediction> predictions) {
  auto& best = continuations_;
  const size_t most = 2 * options_.beam;
  for (int i = 0; i < open_rows(); ++i)
    for (const Candidate& candidate : predictions[i].best) {
      const Continuation next = continuation(i, candidate, predictions[i]);
      if (best.size() == most) {
        if (next.total <= best.back().total) break;  // and so are the row's other candidates
        best.pop_back();
      }
      const auto place =
          std::ranges::upper_bound(best, next.total, std::greater{}, &Continuation::total);
      best.insert(place, next);
    }
}

void Search::sample(std::span<const Prediction> predictions) {
  // All the samples share one row until their first free token.
  const bool first = length_ == std::ssize(request_.forced);
  for (int i = 0; i < (first ? options_.n_best : open_rows()); ++i) {
    const int parent = first ? 0 : i, sample = first ? i : open_[i].sample;
    const Prediction& prediction = predictions[parent];
    const int token = draw_token(request_, prediction.logits, sample, length_);
    if (token < 0) {
      finish(open_[parent], Stop::length);
    } else {
      continuations_.push_back(continuation(parent, {token, prediction.logits[token]}, prediction));
      continuations_.back().sample = sample;
    }
  }
}

std::optional<Stop> Search::stop_of(const Continuation& next) const {
  const bool given = !forced_left().empty();
  if (next.token == shape_.end_id)
    return given || forced_token(length_) < 0 ? Stop::end : Stop::length;
  const auto output = std::span(open_[next.parent].written).subspan(1);
  if (options_.stop_loops && !given && ends_in_loop(output, next.token)) return Stop::loop;
  if (length_ + 1 == request_.length_limit) return Stop::length;
  return std::nullopt;
}

void Search::extend(const Continuation& next, Open& child) const {
  child = open_[next.parent];
  child.written.push_back(next.token);
  child.log_probs.push_back(next.log_prob);
  if (request_.datastore) child.lookups.push_back(next.lookup);
  child.total = next.total;
  child.sample = next.sample;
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
    std::vector<int> path;  // newest first
    for (int at = open.position; at != kNoPosition; at = history_.previous(at)) path.push_back(at);
    hypothesis.attention.reserve(length * attention_per_token(request_, shape_));
    for (auto at = path.rbegin(); at != path.rbegin() + length; ++at) {
      std::ranges::copy(history_.attention(*at), std::back_inserter(hypothesis.attention));
      std::ranges::copy(history_.state(*at), std::back_inserter(hypothesis.states));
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
