// The attention kernels, written once over the vector layer, as generic.h explains.
//
// One head of a short sentence is a chain of operations that each wait for the last. So every stage
// (scores, softmax, weighted sum) runs for all heads before the next, and the CPU overlaps them.
#pragma once

#include "kernels/heads.h"
#include "kernels/vector/functions.h"

namespace seqglass {
namespace {

// How many sums a tile keeps in registers: many only where a Vec is a single one.
constexpr int kMostSums = alignof(Vec) == sizeof(Vec) ? 16 : 4;

inline float* scales_of(std::byte* head) { return reinterpret_cast<float*>(head); }
inline int8_t* bytes_of(std::byte* head, int width) {
  return reinterpret_cast<int8_t*>(scales_of(head) + width);
}

// Rounds x[length][width] to int8, with a scale for each feature, and hands each 16 to `put`.
template <typename Put>
inline void round_features(const float* x, size_t stride, int length, int width, float* scales,
                           Put put) {
  for (int i = 0; i < width; i += kLanes) {
    Vec high = splat(1e-20f);
    for (int t = 0; t < length; ++t) high = max(high, abs(load(x + t * stride + i)));
    store(scales + i, high * splat(1.f / INT8_MAX));
    const Vec inverse = splat(INT8_MAX) / high;
    for (int t = 0; t < length; ++t) {
      // At this size a float has no bits for a fraction, and its lowest byte is the int8.
      float shifted[kLanes];
      int32_t rounded[kLanes];
      store(shifted, multiply_add(load(x + t * stride + i), inverse, splat(0x1.8p23f)));
      std::memcpy(rounded, shifted, sizeof rounded);
      put(t, i, rounded);
    }
  }
}

void store_source(const float* keys, const float* values, size_t stride, const SourceHeads& heads) {
  const int width = heads.head_width, length = heads.length;
  const size_t padded = heads.padded_length;
  for (int h = 0; h < heads.count; ++h, keys += width, values += width) {
    std::byte* head = heads.keys + h * heads.key_bytes;
    int8_t* out = bytes_of(head, width);
    std::memset(out, 0, width * padded);
    round_features(keys, stride, length, width, scales_of(head), [=](int t, int i, int32_t* x) {
      SEQGLASS_UNROLL
      for (int j = 0; j < kLanes; ++j) out[(i + j) * padded + t] = static_cast<int8_t>(x[j]);
    });
    head = heads.values + h * heads.value_bytes;
    out = bytes_of(head, width);
    round_features(values, stride, length, width, scales_of(head), [=](int t, int i, int32_t* x) {
      for (int j = 0; j < kLanes; ++j) out[t * width + i + j] = static_cast<int8_t>(x[j]);
    });
  }
}

// out[Rows][width] = a[Rows][depth] * b[depth][width], Vectors vectors at a time from `column` on.
// `row_of(k)` is where b[k] lies. Each sum is made in the order of k, whatever the tile's size.
template <int Rows, int Vectors = (kMostSums / Rows < 4 ? kMostSums / Rows : 4), typename RowOf>
inline void mix(const float* a, size_t a_stride, RowOf row_of, int depth, int width, float* out,
                size_t out_stride, int column = 0) {
  for (; column + Vectors * kLanes <= width; column += Vectors * kLanes) {
    Vec sums[Rows * Vectors];
    SEQGLASS_UNROLL
    for (Vec& sum : sums) sum = splat(0);
    for (size_t k = 0; k < static_cast<size_t>(depth); ++k) {
      const auto* b = row_of(k) + column;
      SEQGLASS_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Vec shared = load(b + v * kLanes);
        SEQGLASS_UNROLL
        for (int r = 0; r < Rows; ++r) {
          Vec& sum = sums[r * Vectors + v];
          sum = multiply_add(splat(a[r * a_stride + k]), shared, sum);
        }
      }
    }
    SEQGLASS_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i)
      store(out + i / Vectors * out_stride + column + i % Vectors * kLanes, sums[i]);
  }
  if constexpr (Vectors > 1)
    mix<Rows, Vectors - 1>(a, a_stride, row_of, depth, width, out, out_stride, column);
}

// The rows of a head's keys or values, for `mix`. The next heads follow, so it fetches ahead.
inline auto rows_of(std::byte* head, int head_width, size_t row_bytes) {
  constexpr int kLookAhead = 3072;
  return [=, first = bytes_of(head, head_width)](size_t k) {
    prefetch(first + k * row_bytes + kLookAhead);
    return first + k * row_bytes;
  };
}

inline void multiply_by(float* x, const float* factors, int count) {
  for (int i = 0; i < count; i += kLanes) store(x + i, load(x + i) * load(factors + i));
}

template <int Queries = kQueryBlock>
void attend_source(const SourceAttention& a) {
  if constexpr (Queries > 1)
    if (a.query_count < Queries) return attend_source<Queries - 1>(a);
  const SourceHeads heads = a.heads;
  const int width = heads.head_width, padded = heads.padded_length;
  for (int h = 0; h < heads.count; ++h) {
    std::byte* keys = heads.keys + h * heads.key_bytes;
    float* queries = a.queries + h * width;
    for (int q = 0; q < Queries; ++q)
      multiply_by(queries + q * a.query_stride, scales_of(keys), width);
    mix<Queries>(queries, a.query_stride, rows_of(keys, width, padded), width, padded,
                 a.weights + h * Queries * padded, padded);
  }
  for (int h = 0; h < heads.count; ++h)
    for (int q = 0; q < Queries; ++q)
      softmax(a.weights + (h * Queries + q) * padded,
              a.bias ? a.bias + h * a.bias_stride - q : nullptr, heads.length);
  for (int h = 0; h < heads.count; ++h) {
    std::byte* values = heads.values + h * heads.value_bytes;
    float* out = a.out + h * width;
    mix<Queries>(a.weights + h * Queries * padded, padded, rows_of(values, width, width),
                 heads.length, width, out, a.out_stride);
    for (int q = 0; q < Queries; ++q) multiply_by(out + q * a.out_stride, scales_of(values), width);
  }
}

void narrow(const float* x, int count, bfloat16* out) {
  for (int i = 0; i < count; i += kLanes) store(out + i, load(x + i));
}

// Its loops over a head unroll if they know the width. Zero stands for any other.
template <int Width>
inline void score_history(const HistoryAttention& given, int padded) {
  constexpr int kLookAhead = 3;  // positions
  const HistoryAttention a = given;
  const int width = Width ? Width : a.head_width;
  for (int t = 0; t < a.length; ++t) {
    const bfloat16* keys = a.positions[t] + a.key_offset;
    const bfloat16* later = a.positions[t + kLookAhead < a.upcoming ? t + kLookAhead : t];
    for (int h = 0, at = 0; h < a.heads; ++h, at += width) {
      for (int i = 0; i < width; i += 2 * kLanes) {
        prefetch(later + a.key_offset + at + i);
        prefetch(later + a.value_offset + at + i);
      }
      a.weights[h * padded + t] = dot(keys + at, a.query + at, width);
    }
  }
}

void attend_history(const HistoryAttention& a) {
  const int width = a.head_width, padded = (a.length + kLanes - 1) / kLanes * kLanes;
  (width == 64 ? score_history<64> : width == 48 ? score_history<48> : score_history<0>)(a, padded);
  for (int h = 0; h < a.heads; ++h)
    softmax(a.weights + h * padded, a.bias ? a.bias + h * a.bias_stride : nullptr, a.length);
  for (int h = 0; h < a.heads; ++h) {
    const auto row_of = [at = a.value_offset + h * width, &a](size_t t) {
      return a.positions[t] + at;
    };
    mix<1>(a.weights + h * padded, 0, row_of, a.length, width, a.out + h * width, 0);
  }
}

constexpr AttentionKernels kAttentionKernels{store_source, attend_source<>, narrow, attend_history};

}  // namespace
}  // namespace seqglass
