// The output layer: from each row's final vector to its likeliest next tokens.
//
// Most rows get their candidates from a screen: see screen.h. For the others, the int8 product
// goes through the vocabulary a chunk at a time, keeping only each chunk's softmax mass and a
// running list of the best. Either way, the candidates then get finer logits, from a Table.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "datastore.h"
#include "operations.h"
#include "screen.h"

namespace seqglass {

struct Candidate {
  int token;
  float logit;
};

// What the search asks of one row, and the answer.
struct Prediction {
  int wanted = 0;
  std::vector<int> banned;        // sorted, without repeats
  std::span<const int> unlisted;  // allowed although the shortlist lacks them
  std::span<const int> source;    // likely to be copied, so no screen may pass them over
  int forced = -1;                // a token whose logit is needed, likely or not
  bool keep_logits = false;
  const Datastore* datastore = nullptr;  // whose votes to mix into the answer

  std::vector<Candidate> best;  // best first; none banned
  float forced_logit = 0;
  float log_total = 0;        // subtract it from a logit for the log-probability
  float log_allowed = 0;      // the same over the tokens that are not banned
  std::vector<float> logits;  // on request: [vocab_size], kImpossible where banned
  std::vector<Vote> votes;
  float share = 0;  // of the probability, that the votes have
};

// The tokens that the int8 product covers: all of them, or those of a shortlist.
class Vocabulary {
 public:
  Vocabulary(const Model& model, std::vector<int> shortlist);

  const Matrix& matrix() const { return matrix_; }
  int size() const { return static_cast<int>(tokens_.size()); }
  int token_at(int column) const { return tokens_[column]; }
  int column_of(int token) const { return columns_[token]; }  // or -1; rises with the token

 private:
  std::vector<int> tokens_, columns_;
  Buffer<std::byte> storage_;
  Matrix matrix_;
};

class OutputLayer {
 public:
  OutputLayer(Operations& operations, const Vocabulary& vocabulary);

  // `x` is [predictions][width].
  void predict(const float* x, std::span<Prediction> predictions);

 private:
  // What one worker needs to finish a screened row. Each holds the whole vocabulary.
  struct Workspace {
    explicit Workspace(size_t size) : tokens(size), logits(size), taken(size / 64) {}
    Buffer<int> tokens;
    Buffer<float> logits;
    std::vector<uint64_t> taken;  // a bit for each token
  };

  int candidates_for(const Prediction& prediction) const;  // 0 if it must not be screened
  void predict_screened(const float* x, std::span<Prediction> predictions);
  void predict_in_full(const float* x, std::span<Prediction> predictions);
  void scan(float* logits, int first_column, int columns, int index, Prediction& prediction,
            int worker);
  const float* scale_for_table(const float* x, int worker) const;
  // For these, `scaled` is from scale_for_table().
  bool refine(const float* scaled, Screener::Selection selection, Prediction& prediction,
              Workspace& workspace) const;
  void merge_chunks(const float* scaled, int index, Prediction& prediction) const;
  void conclude(const float* x, const float* scaled, Prediction& prediction) const;
  void mix_in_votes(const float* scaled, Prediction& prediction) const;
  float fine_logit(const float* scaled, int token) const;

  Operations& operations_;
  const Model& model_;
  const Vocabulary& vocabulary_;
  const int chunks_;
  std::optional<Screener> screener_;
  std::vector<Workspace> workspaces_;
  std::vector<uint8_t> answered_;                          // [predictions]
  std::vector<int> rows_;                                  // those that a pass is working on
  Buffer<float> gathered_;                                 // [rows][width]
  std::vector<std::pair<float, float>> masses_;            // [rows][chunks]: as in Mass
  std::vector<std::vector<std::vector<Candidate>>> best_;  // [workers][rows]: best first
};

}  // namespace seqglass
