// One sentence's search, a step at a time, by the rules of docs/search.md.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "network.h"
#include "request.h"
#include "vocabulary.h"

namespace seqglass {

// How many weights of cross-attention each output token keeps.
inline size_t attention_per_token(const Request& request, const Shape& shape) {
  return request.align ? request.source.size() * shape.decoder_layers * shape.heads : 0;
}

class Search {
 public:
  Search(Request request, const Shape& shape, const Vocabulary& vocabulary);
  Search(const Search&) = delete;  // The memory points into the request.

  const Request& request() const { return request_; }
  Memory& memory() { return memory_; }
  bool done() const { return open_.empty(); }

  // The rows that the next step can fill without guessing: a beam, or a run of forced tokens.
  int rows() const;

  // Adds rows for the next step, and says in their `predictions` what is needed of each.
  //
  // A lone hypothesis runs ahead through its forced tokens, and then through up to `guesses`
  // guessed ones. Each row is what the step for its position alone would have been.
  DecoderGroup begin_step(int guesses, std::vector<DecoderRow>& rows,
                          std::span<Prediction> predictions);

  // Takes the same rows and their predictions, now answered. Those after a wrong guess are unused.
  void finish_step(std::span<const DecoderRow> rows, std::span<const Prediction> predictions);

  Result take_result();

 private:
  struct Open {
    std::vector<int> written;  // the start token, then the output
    std::vector<float> log_probs;
    std::vector<Lookup> lookups;
    float total = 0;
    int position = kNoPosition;  // that of its last token but one, or during a step, of its last
    int sample = 0;
  };

  struct Continuation {
    int parent, token;
    float log_prob, total;
    Lookup lookup;
    int sample = 0;
  };

  int open_rows() const { return static_cast<int>(open_.size()); }
  std::span<const int> forced_left() const;
  int forced_token(int length) const;
  void ask(std::span<const int> written, Prediction& prediction) const;
  void write_token(std::span<const Prediction> predictions);
  Continuation continuation(int parent, Candidate candidate, const Prediction& prediction) const;
  // These three fill `continuations_`.
  void force(std::span<const Prediction> predictions);
  void choose_best(std::span<const Prediction> predictions);
  void sample(std::span<const Prediction> predictions);
  std::optional<Stop> stop_of(const Continuation& next) const;
  void extend(const Continuation& next, Open& child) const;
  void finish(Open hypothesis, Stop stop);
  bool settled() const;

  const Request request_;
  const SearchOptions& options_;
  const Shape& shape_;
  Memory memory_;
  History history_;
  std::vector<int> unlisted_;  // this sentence's own additions to the shortlist
  int length_ = 0;             // output tokens in each open hypothesis
  std::vector<Open> open_;
  std::vector<Hypothesis> finished_;  // best first
  bool overflowed_ = false;
  // Kept between steps only for their room.
  std::vector<Continuation> continuations_;
  std::vector<Open> children_;
};

}  // namespace seqglass
