// Training's kernels, written once. A file for one instruction set includes a header of the vector
// layer, defines what portable.cpp does, and then includes this.
//
// As in kernels/generic.h, nothing here may use the standard library's inline functions.
#pragma once

#include <math.h>

#include "training/attention.h"
#include "training/product.h"

namespace seqglass::training {
namespace {

float softmax_row(float* logits, int count, int label) {
  Vec high = splat(kImpossible), sums = splat(0);
  for (int i = 0; i < count; i += kLanes)
    high = max(high, load_some(logits + i, count - i, kImpossible));
  high = splat(largest(high));
  const float wanted = logits[label] - largest(high);
  for (int i = 0; i < count; i += kLanes) {
    // The floor keeps the squares that a product takes from going denormal.
    const Vec weights = exp(max(splat(-30), load_some(logits + i, count - i, kImpossible) - high));
    store_some(logits + i, weights, count - i);
    sums = sums + weights;
  }
  const Vec inverse = splat(1 / total(sums));
  for (int i = 0; i < count; i += kLanes)
    store_some(logits + i, load_some(logits + i, count - i) * inverse, count - i);
  return wanted - logf(total(sums));
}

constexpr Kernels make_kernels(const char* name) {
  return {name, multiply, attend, attend_backward, softmax_row};
}

}  // namespace
}  // namespace seqglass::training
