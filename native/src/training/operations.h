// The operations that training hands to C++. src/seqglass/training/native/ puts them behind
// autograd. Each throws std::invalid_argument unless its shapes fit, and uses the caller's thread.
#pragma once

#include <array>
#include <span>
#include <string>

#include "training/kernels.h"

namespace seqglass::training {

// Throws unless this CPU runs them.
const Kernels& kernels_named(const std::string& name);

void multiply(const Kernels&, const Product&);

// Sentences of one padded length: every view is [sentences * tokens][heads * width].
struct Batch {
  Head all;
  int sentences, heads;
  float scale;
  View mask;  // added to the scores: [sentences or 1][queries or 1] as rows, by [keys]
  int mask_queries;
  View weights;  // [sentences * heads * queries][keys, padded to whole vectors]
};

// Fills `all.out` and `weights`. Keys that a sentence's mask hides at its end cost nothing.
void attend(const Kernels&, const Batch&);
void attend_backward(const Kernels&, const Batch&, const Head& gradients);

// Returns the summed cross-entropy, and replaces the logits by the predicted distribution with
// `confidence` taken off at each label, which is their gradient.
double cross_entropy(const Kernels&, const View& logits, std::span<const int64_t> labels,
                     float confidence);

// Muon's Newton-Schulz iteration, in place: each round takes a singular value s to
// a*s + b*s^3 + c*s^5. None may be above 1 at first.
void orthogonalize(const Kernels&, const View& x, std::span<const std::array<float, 3>> rounds);

}  // namespace seqglass::training
