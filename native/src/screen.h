// Screening the vocabulary: finding a row's likely tokens without the full output product.
//
// The decoder's last vectors vary mostly within a subspace. A product of low rank in that subspace
// estimates every logit. The best estimates name the candidates, whose logits are then computed in
// full, and the others stand in for the rest of the softmax. engines/native/screen.py fits it.
#pragma once

#include <span>
#include <vector>

#include "operations.h"

namespace seqglass {

class Screener {
 public:
  Screener(Operations& operations, const Screen& screen);

  // Estimates the logits of those `rows` of `x` that are like the states the screen was fitted
  // to, and removes the others from the list. `rows` rises.
  void estimate(const float* x, std::vector<int>& rows);

  struct Selection {
    std::span<int> tokens;
    float log_rest;  // the estimated log of the sum of exp(logit) over all other tokens
  };
  // The `count` best tokens of rows[index], or a few more. `x` is that row, and `room` holds the
  // whole vocabulary. Workers may call it side by side, once for each index.
  Selection select(int index, const float* x, int count, int* room);

 private:
  Operations& operations_;
  const Screen& screen_;
  const size_t kept_;  // how many of a row's estimates the kernel keeps
  Buffer<float> projected_, probed_, estimates_;
};

}  // namespace seqglass
