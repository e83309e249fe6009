// The attention kernels, written once over the vector layer, as generic.h explains.
#pragma once

#include "kernels/kernels.h"
#include "kernels/vector/functions.h"

namespace seqglass {
namespace {

// out[Rows][width] = a[Rows][depth] * b[depth][width], Vectors vectors at a time from `column` on.
template <int Rows, int Vectors>
void mix(const float* a, size_t a_stride, const bfloat16* b, int depth, int width, float* out,
         size_t out_stride, int column = 0) {
  constexpr int kLookAhead = 2048;  // A head's keys are followed by its values, then the next head.
  for (; column + Vectors * kLanes <= width; column += Vectors * kLanes) {
    Vec sums[Rows][Vectors];
    for (auto& row : sums)
      for (Vec& sum : row) sum = splat(0);
    for (size_t k = 0; k < static_cast<size_t>(depth); ++k)
      for (int v = 0; v < Vectors; ++v) {
        const bfloat16* at = b + k * width + column + v * kLanes;
        if (v % 2 == 0) prefetch(at + kLookAhead);
        const Vec shared = load(at);
        for (int r = 0; r < Rows; ++r)
          sums[r][v] = multiply_add(splat(a[r * a_stride + k]), shared, sums[r][v]);
      }
    for (int r = 0; r < Rows; ++r)
      for (int v = 0; v < Vectors; ++v)
        store(out + r * out_stride + column + v * kLanes, sums[r][v]);
  }
  if constexpr (Vectors > 1)
    mix<Rows, Vectors - 1>(a, a_stride, b, depth, width, out, out_stride, column);
}

template <int Queries = kQueryBlock>
void attend_source(const SourceAttention& a) {
  if constexpr (Queries > 1)
    if (a.query_count < Queries) return attend_source<Queries - 1>(a);
  constexpr int kVectors = kQueryBlock / Queries;  // enough sums in flight to hide their latency
  mix<Queries, kVectors>(a.queries, a.query_stride, a.keys, a.head_width, a.padded_length,
                         a.weights, a.padded_length);
  for (int q = 0; q < Queries; ++q)
    softmax(a.weights + q * a.padded_length, a.bias ? a.bias - q : nullptr, a.length);
  mix<Queries, kVectors>(a.weights, a.padded_length, a.values, a.length, a.head_width, a.out,
                         a.out_stride);
}

void attend_history(const HistoryAttention& a) {
  for (int t = 0; t < a.length; ++t) {
    a.weights[t] = dot(a.positions[t] + a.key_offset, a.query, a.head_width);
    for (int i = a.head_width; i < 2 * a.head_width; i += 2 * kLanes) {  // for the next head
      prefetch(a.positions[t] + a.key_offset + i);
      prefetch(a.positions[t] + a.value_offset + i);
    }
  }
  softmax(a.weights, a.bias, a.length);
  for (int i = 0; i < a.head_width; i += kLanes) {
    Vec sum = splat(0);
    for (int t = 0; t < a.length; ++t)
      sum = multiply_add(splat(a.weights[t]), load(a.positions[t] + a.value_offset + i), sum);
    store(a.out + i, sum);
  }
}

void narrow(const float* x, int count, bfloat16* out) {
  for (int i = 0; i < count; i += kLanes) store(out + i, load(x + i));
}

}  // namespace
}  // namespace seqglass
