// What a sentence's decoding steps leave behind, as a tree of positions.
//
// Hypotheses share their common past, so reordering the beam copies nothing, and the room of a
// pruned branch is used again.
#pragma once

#include <span>
#include <vector>

#include "model.h"

namespace seqglass {

constexpr int kNoPosition = -1;

class History {
 public:
  // Each position also keeps that many floats of cross-attention, and of its final vector.
  History(const Shape& shape, size_t attention_size, size_t state_size);

  // A position after `previous`. The caller holds it, and no longer `previous`.
  int add(int previous);
  // A position lasts for as long as it is held, or one after it.
  void hold(int position) { ++links_[position].holders; }
  void release(int position);

  int previous(int position) const { return links_[position].previous; }

  // The first layer's [2][attention_width]. Those of the next lie layer_stride() further on.
  bfloat16* keys_and_values(int position) const {
    return blocks_[position / kBlockPositions].data() + position % kBlockPositions * entry_size_;
  }
  static size_t layer_stride(const Shape& shape) {
    return size_t{kBlockPositions} * 2 * shape.attention_width();
  }

  std::span<float> attention(int position) {  // [layers][heads][source]
    return std::span(attention_).subspan(position * attention_size_, attention_size_);
  }
  std::span<float> state(int position) {
    return std::span(states_).subspan(position * state_size_, state_size_);
  }

 private:
  // Attention reads one layer of many positions, so a block keeps those together.
  static constexpr int kBlockPositions = 8;

  struct Link {
    int previous;  // or the next free position
    int holders;
  };

  const size_t entry_size_, block_size_, attention_size_, state_size_;
  std::vector<Link> links_;
  int free_ = kNoPosition;
  std::vector<Buffer<bfloat16>> blocks_;  // each [layers][kBlockPositions][2][attention_width]
  std::vector<float> attention_, states_;
};

}  // namespace seqglass
