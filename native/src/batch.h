// The sentences that one worker is decoding. Each may be at a different step.
#pragma once

#include <memory>
#include <vector>

#include "search.h"

namespace seqglass {

// From here on a step spends its time on arithmetic rather than on reading weights.
constexpr int kEfficientRows = 36;

class Batch {
 public:
  Batch(Context& context, const Vocabulary& vocabulary, int worker);

  bool empty() const { return searches_.empty(); }
  int rows() const;
  const Profile& profile() const { return operations_.profile; }

  // Whether `request` should join now. Less urgent sentences do not keep it waiting.
  bool has_room(const Request& request) const;
  void add(Request request);
  void remove(int64_t id);
  void clear();

  // Encodes the newcomers if there are any, and otherwise decodes one step. Returns what ended.
  std::vector<Result> advance();

 private:
  void encode();
  void decode();

  const Shape& shape_;
  const Vocabulary& vocabulary_;
  Operations operations_;
  Network network_;
  OutputLayer output_;
  std::vector<std::unique_ptr<Search>> searches_;  // by urgency, then by arrival
  std::vector<Search*> newcomers_;
  std::vector<DecoderRow> rows_;
  std::vector<DecoderGroup> groups_;
  std::vector<Prediction> predictions_;
};

}  // namespace seqglass
