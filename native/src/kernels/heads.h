// What the attention kernels read and write.
#pragma once

#include <cstddef>

#include "kernels/vector/common.h"

namespace seqglass {

constexpr int kQueryBlock = 4;  // queries that share one reading of the keys and values
constexpr int kEncoderQueries = 4 * kQueryBlock;  // and that share one softmax in the encoder

// One head's attention from every token of a source sentence to every other.
struct EncoderAttention {
  const float *queries, *keys, *values;
  size_t stride;  // from one token to the next
  int head_width, length, padded_length;
  const float* bias;  // null, or bias[key - query] for relative positions
  float* scratch;     // room for [2 * head_width + kEncoderQueries][padded_length]
  float* out;
  size_t out_stride;
};

// Adjacent heads of a source's keys and values. In int8, each decoding step has less to read.
// Each head's part opens with `head_width` floats: the scales of its features.
struct SourceHeads {
  std::byte* keys;    // then int8 [head_width][length], and kLanes more for the last vector
  std::byte* values;  // then int8 [length][head_width]
  size_t key_bytes, value_bytes;  // from one head to the next
  int count, head_width, length, padded_length;
};

// Attention from up to kQueryBlock queries to a whole source sentence.
struct SourceAttention {
  SourceHeads heads;
  float* queries;  // overwritten
  size_t query_stride;
  int query_count;
  float* weights;  // receives [heads][query_count][padded_length]
  float* out;
  size_t out_stride;
};

// Attention from one query to target positions, wherever each is stored.
struct HistoryAttention {
  const float* query;
  const bfloat16* const* positions;
  size_t key_offset, value_offset;  // from each of `positions`
  int heads, head_width, length;
  int upcoming;        // how many of `positions` there are, with those that later calls will read
  const float* bias;   // null, or [length]
  size_t bias_stride;  // from one head to the next
  float* weights;      // room for [heads][length, padded to kLanes]
  float* out;
};

struct AttentionKernels {
  void (*attend_encoder)(const EncoderAttention&);
  // Rounds `keys` and `values`, whose tokens lie `stride` apart, into the heads.
  void (*store_source)(const float* keys, const float* values, size_t stride, const SourceHeads&);
  void (*attend_source)(const SourceAttention&);
  void (*narrow)(const float* x, int count, bfloat16* out);
  void (*attend_history)(const HistoryAttention&);
};

}  // namespace seqglass
