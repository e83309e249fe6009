#include "history.h"

#include <utility>

namespace seqglass {

History::History(const Shape& shape, size_t attention_size, size_t state_size)
    : entry_size_(2 * shape.attention_width()),
      block_size_(shape.decoder_layers * layer_stride(shape)),
      attention_size_(attention_size),
      state_size_(state_size) {}

int History::add(int previous) {
  if (free_ == kNoPosition) {
    if (links_.size() % kBlockPositions == 0) blocks_.emplace_back(block_size_);
    free_ = static_cast<int>(links_.size());
    links_.push_back({kNoPosition, 0});
    attention_.resize(links_.size() * attention_size_);
    states_.resize(links_.size() * state_size_);
  }
  const int position = std::exchange(free_, links_[free_].previous);
  links_[position] = {previous, 1};
  return position;
}

void History::release(int position) {
  while (position != kNoPosition && --links_[position].holders == 0)
    position = std::exchange(links_[position].previous, std::exchange(free_, position));
}

}  // namespace seqglass
