#include "batch.h"

#include <algorithm>

namespace seqglass {
namespace {

// More rows would be little faster, and each holds its keys and values in memory.
constexpr int kMostRows = 72;
constexpr size_t kMostSourceTokens = 4096;
// A batch that is already efficient grows only while its sources take less than this.
constexpr size_t kRoomySourceBytes = 8 << 20;
// The attention kept for alignment grows with the square of a sentence's length.
constexpr size_t kMostAttentionWeights = 32 << 20;
// The encoder takes about this many tokens at once.
constexpr size_t kEncoderTokens = 192;
// A nearly full batch waits for this much room, so that the encoder does not run for one sentence.
constexpr int kRefillRows = 8;
// Up to here a step's time goes into reading weights, so guesses may fill the rows that are left.
constexpr int kCheapRows = 4;

}  // namespace

Batch::Batch(Context& context, const Vocabulary& vocabulary, int worker)
    : shape_(context.model.shape),
      vocabulary_(vocabulary),
      operations_(context, worker),
      network_(operations_),
      output_(operations_, vocabulary) {}

int Batch::rows() const {
  int rows = 0;
  for (const auto& search : searches_) rows += search->rows();
  return rows;
}

bool Batch::has_room(const Request& request) const {
  size_t new_tokens = request.source.size(), tokens = new_tokens;
  for (const Search* search : newcomers_) new_tokens += search->request().source.size();
  if (!newcomers_.empty() && new_tokens > kEncoderTokens) return false;

  const auto attention_of = [&](const Request& one) {
    return attention_per_token(one, shape_) * one.source.size() * one.options->rows();
  };
  const auto memory_of = [&](const Request& one) {
    return memory_size(shape_, static_cast<int>(one.source.size()));
  };
  int rival_rows = 0;
  size_t attention = attention_of(request), bytes = memory_of(request);
  for (const auto& search : searches_)
    if (search->request().urgency() >= request.urgency()) {
      rival_rows += search->rows();
      bytes += memory_of(search->request());
      tokens += search->request().source.size();
      attention += attention_of(search->request());
    }
  if (rows() >= 3 * kMostRows) return false;  // Ever higher priorities must not pile up.
  const int needed = std::max(request.options->rows(), newcomers_.empty() ? kRefillRows : 0);
  const int most_rows = bytes < kRoomySourceBytes ? kMostRows : kEfficientRows;
  return rival_rows == 0 || (rival_rows + needed <= most_rows && tokens <= kMostSourceTokens &&
                             attention <= kMostAttentionWeights);
}

void Batch::add(Request request) {
  const auto place = std::ranges::find_if(searches_, [&](const auto& search) {
    return search->request().urgency() < request.urgency();
  });
  auto search = std::make_unique<Search>(std::move(request), shape_, vocabulary_);
  newcomers_.push_back(searches_.insert(place, std::move(search))->get());
}

void Batch::remove(int64_t id) {
  const auto matches = [&](const auto& search) { return search->request().id == id; };
  std::erase_if(newcomers_, matches);
  std::erase_if(searches_, matches);
}

void Batch::clear() {
  newcomers_.clear();
  searches_.clear();
}

std::vector<Result> Batch::advance() {
  newcomers_.empty() ? decode() : encode();
  std::vector<Result> results;
  for (const auto& search : searches_)
    if (search->done()) results.push_back(search->take_result());
  std::erase_if(searches_, [](const auto& search) { return search->done(); });
  return results;
}

void Batch::encode() {
  std::vector<Memory*> memories;
  for (Search* search : newcomers_) memories.push_back(&search->memory());
  newcomers_.clear();
  network_.encode(memories);
}

void Batch::decode() {
  rows_.clear();
  groups_.clear();
  {
    const Profile::Timer timer(operations_.profile, Operation::search);
    const int known = rows(), guesses = std::max(kCheapRows - known, 0) / std::ssize(searches_);
    predictions_.resize(std::max<size_t>({predictions_.size(), size_t(known), kCheapRows}));
    for (const auto& search : searches_) {
      // Lower priorities ride along only while they barely slow the step.
      if (search->request().priority < searches_[0]->request().priority &&
          rows_.size() + search->rows() > kEfficientRows / 3)
        break;
      const auto unused = std::span(predictions_).subspan(rows_.size());
      groups_.push_back(search->begin_step(guesses, rows_, unused));
    }
  }
  const auto predictions = std::span(predictions_).first(rows_.size());
  output_.predict(network_.decode(rows_, groups_), predictions);

  const Profile::Timer timer(operations_.profile, Operation::search);
  for (size_t i = 0; i < groups_.size(); ++i)
    searches_[i]->finish_step(std::span(rows_).subspan(groups_[i].first_row, groups_[i].rows),
                              predictions.subspan(groups_[i].first_row, groups_[i].rows));
}

}  // namespace seqglass
