// The attention kernels, written once over the vector layer, as generic.h explains.
//
// One head of a short sentence is a chain of operations that each wait for the last. So every stage
// (scores, softmax, weighted sum) runs for many heads or queries at once, and the CPU overlaps
// them.
#pragma once

#include "kernels/heads.h"
#include "kernels/vector/functions.h"

namespace seqglass {
namespace {

// How many sums a tile keeps in registers: many only where a Vec is a single one.
constexpr int kMostSums = alignof(Vec) == sizeof(Vec) ? 16 : 4;

// A sum over a head's features is made in this many parts, so that a lone one is less of a chain.
constexpr int kParts = kMostSums > 4 ? 2 : 1;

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
  const int width = heads.head_width;
  const size_t length = heads.length;
  for (int h = 0; h < heads.count; ++h, keys += width, values += width) {
    std::byte* head = heads.keys + h * heads.key_bytes;
    int8_t* out = bytes_of(head, width);
    std::memset(out + width * length, 0, kLanes);
    round_features(keys, stride, length, width, scales_of(head), [=](int t, int i, int32_t* x) {
      SEQGLASS_UNROLL
      for (int j = 0; j < kLanes; ++j) out[(i + j) * length + t] = static_cast<int8_t>(x[j]);
    });
    head = heads.values + h * heads.value_bytes;
    out = bytes_of(head, width);
    round_features(values, stride, length, width, scales_of(head), [=](int t, int i, int32_t* x) {
      for (int j = 0; j < kLanes; ++j) out[t * width + i + j] = static_cast<int8_t>(x[j]);
    });
  }
}

// out[Rows][width] = a[Rows][depth] * b[depth][width], Vectors vectors at a time from `column` on.
// `row_of(k)` is where b[k] lies. Parts divides the depth, and alone sets the order of a sum.
template <int Rows, int Parts, int Vectors = 4, typename RowOf>
inline void mix(const float* a, size_t a_stride, RowOf row_of, int depth, int width, float* out,
                size_t out_stride, int column = 0) {
  if constexpr (Rows * Parts * Vectors <= kMostSums)
    for (; column + Vectors * kLanes <= width; column += Vectors * kLanes) {
      Vec sums[Rows * Vectors][Parts];
      SEQGLASS_UNROLL
      for (int i = 0; i < Rows * Vectors * Parts; ++i) sums[i / Parts][i % Parts] = splat(0);
      for (size_t k = 0; k < static_cast<size_t>(depth); k += Parts) {
        SEQGLASS_UNROLL
        for (int part = 0; part < Parts; ++part) {
          const auto* b = row_of(k + part) + column;
          SEQGLASS_UNROLL
          for (int i = 0; i < Rows * Vectors; ++i)
            sums[i][part] = multiply_add(splat(a[i / Vectors * a_stride + k + part]),
                                         load(b + i % Vectors * kLanes), sums[i][part]);
        }
      }
      SEQGLASS_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        for (int part = 1; part < Parts; ++part) sums[i][0] = sums[i][0] + sums[i][part];
        store(out + i / Vectors * out_stride + column + i % Vectors * kLanes, sums[i][0]);
      }
    }
  if constexpr (Vectors > 1)
    mix<Rows, Parts, Vectors - 1>(a, a_stride, row_of, depth, width, out, out_stride, column);
}

// In place, for `rows` rows of `length` scores. Each is padded to whole vectors with finite ones.
inline void softmax(float* scores, int rows, int length, int padded) {
  constexpr float kLaneNumbers[kLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const int last = padded - kLanes;
  const Vec beyond = max(load(kLaneNumbers) - splat(length - last - 1), splat(0));
  float* const end = scores + rows * padded;
  for (float* row = scores; row < end; row += padded) {
    store(row + last, multiply_add(beyond, splat(kImpossible), load(row + last)));
    const Vec high = splat(largest_of(row, padded));
    for (int i = 0; i < padded; i += kLanes) store(row + i, load(row + i) - high);
  }
  for (float* at = scores; at < end; at += kLanes) store(at, exp(load(at)));
  for (float* row = scores; row < end; row += padded) {
    Vec sums = splat(0);
    for (int i = 0; i < padded; i += kLanes) sums = sums + load(row + i);
    const Vec inverse = splat(1 / total(sums));
    for (int i = 0; i < padded; i += kLanes) store(row + i, load(row + i) * inverse);
  }
}

inline void add_bias(float* scores, const float* bias, int length) {
  int i = 0;
  for (; i + kLanes <= length; i += kLanes) store(scores + i, load(scores + i) + load(bias + i));
  for (; i < length; ++i) scores[i] += bias[i];
}

// The same as `mix` for any number of rows, where b is plain floats.
template <int Rows = kQueryBlock>
inline void mix_rows(int rows, const float* a, size_t a_stride, const float* b, int depth,
                     int width, float* out, size_t out_stride) {
  const auto row_of = [=](size_t k) { return b + k * width; };
  for (; rows >= Rows; rows -= Rows, a += Rows * a_stride, out += Rows * out_stride)
    mix<Rows, 1>(a, a_stride, row_of, depth, width, out, out_stride);
  if constexpr (Rows > 1) mix_rows<Rows - 1>(rows, a, a_stride, b, depth, width, out, out_stride);
}

void attend_encoder(const EncoderAttention& given) {
  const EncoderAttention a = given;
  const int width = a.head_width, padded = a.padded_length;
  float* keys = a.scratch;                   // [width][padded]
  float* values = keys + width * padded;     // [length][width]
  float* weights = values + width * padded;  // [queries][padded]
  for (int i = 1; i <= width; ++i) store(keys + i * padded - kLanes, splat(0));
  for (int t = 0; t < a.length; ++t)
    for (int i = 0; i < width; i += kLanes) {
      store(values + t * width + i, load(a.values + t * a.stride + i));
      SEQGLASS_UNROLL
      for (int j = 0; j < kLanes; ++j) keys[(i + j) * padded + t] = a.keys[t * a.stride + i + j];
    }
  for (int first = 0; first < a.length; first += kEncoderQueries) {
    const int rows = a.length - first < kEncoderQueries ? a.length - first : kEncoderQueries;
    mix_rows(rows, a.queries + first * a.stride, a.stride, keys, width, padded, weights, padded);
    for (int row = 0; a.bias && row < rows; ++row)
      add_bias(weights + row * padded, a.bias - (first + row), a.length);
    softmax(weights, rows, a.length, padded);
    mix_rows(rows, weights, padded, values, a.length, width, a.out + first * a.out_stride,
             a.out_stride);
  }
}

// The rows of a head's keys or values, for `mix`. The next heads follow, so it fetches ahead.
inline auto rows_of(std::byte* head, int head_width, size_t row_bytes) {
  constexpr int kLookAhead = 6144;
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
    mix<Queries, kParts>(queries, a.query_stride, rows_of(keys, width, heads.length), width, padded,
                         a.weights + h * Queries * padded, padded);
  }
  softmax(a.weights, heads.count * Queries, heads.length, padded);
  for (int h = 0; h < heads.count; ++h) {
    std::byte* values = heads.values + h * heads.value_bytes;
    float* out = a.out + h * width;
    mix<Queries, 1>(a.weights + h * Queries * padded, padded, rows_of(values, width, width),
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
  constexpr int kLookAhead = 4;  // positions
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
  for (int h = 1; h <= a.heads; ++h) store(a.weights + h * padded - kLanes, splat(0));
  (width == 64 ? score_history<64> : width == 48 ? score_history<48> : score_history<0>)(a, padded);
  for (int h = 0; a.bias && h < a.heads; ++h)
    add_bias(a.weights + h * padded, a.bias + h * a.bias_stride, a.length);
  softmax(a.weights, a.heads, a.length, padded);
  for (int h = 0; h < a.heads; ++h) {
    const auto row_of = [at = a.value_offset + h * width, &a](size_t t) {
      return a.positions[t] + at;
    };
    mix<1, 1>(a.weights + h * padded, 0, row_of, a.length, width, a.out + h * width, 0);
  }
}

constexpr AttentionKernels kAttentionKernels{attend_encoder, store_source, attend_source<>, narrow,
                                             attend_history};

}  // namespace
}  // namespace seqglass
