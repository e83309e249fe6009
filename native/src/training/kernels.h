// Training's arithmetic, once for each instruction set. operations.h checks what reaches it.
#pragma once

#include <cstddef>

#include "kernels/vector/common.h"

namespace seqglass::training {

// A float32 matrix in someone else's memory. A stride of 0 repeats a row.
struct View {
  float* data = nullptr;
  int rows = 0, columns = 0;
  ptrdiff_t row_stride = 0, column_stride = 1;
};

// out = alpha * left * right + beta * addend, then ReLU or its derivative.
struct Product {
  View left, right;  // each with a stride of 1, along its rows or its columns
  View out;
  View addend = {};  // optional; may be `out`
  float alpha = 1, beta = 1;
  bool relu = false;
  View fired = {};  // optional: the result is 0 wherever this is not above 0
};

// A product is rounded and multiplied in blocks of this size, which stay in the cache.
constexpr int kBlockRows = 48, kBlockColumns = 1024, kBlockDepth = 512;

struct RoundedBlocks {
  alignas(64) int32_t left[kBlockRows * kBlockDepth / 2], right[kBlockColumns * kBlockDepth / 2];
  alignas(64) float left_scales[kBlockRows], right_scales[kBlockColumns];
};

// One head's attention within one sentence. Rows are tokens, and widths are multiples of kLanes.
struct Head {
  View query, key, value, out;
};

struct Attention {
  Head head;
  View weights;  // [queries][keys], with room to pad each row to whole vectors
  float scale;
  float* scratch;  // [queries + width][keys, padded]
};

struct Kernels {
  const char* name;
  void (*multiply)(const Product&, RoundedBlocks&);
  // Fills `weights` and `head.out`. The mask is added to the scores.
  void (*attend)(const Attention&, const View& mask);
  // From `weights` and `gradients.out`, fills the other three gradients.
  void (*attend_backward)(const Attention&, const Head& gradients);
  // Turns logits into probabilities, and returns the logarithm of the one at `label`.
  float (*softmax_row)(float* logits, int count, int label);
};

// Each is defined only in builds for its architecture. NEON multiplies 16-bit integers no faster
// than floats, so it has none.
extern const Kernels kPortableKernels, kAvx2Kernels, kAvx512Kernels;

}  // namespace seqglass::training
