// The Transformer's forward pass, as src/seqglass/model/ defines it, with no padding anywhere.
#pragma once

#include <span>
#include <vector>

#include "history.h"
#include "operations.h"

namespace seqglass {

// A source sentence as the decoder reads it: keys and values for every layer and head.
struct Memory {
  std::span<const int> source;
  Buffer<std::byte> keys_and_values;  // [layers][2][heads], as SourceHeads describes
};

// A token to feed, and the new position that the step fills in. Its previous one may be new too.
struct DecoderRow {
  int token, position;
  int length;  // of the target so far, this position included
};

// The rows of one sentence, which lie next to each other.
struct DecoderGroup {
  const Memory* memory;
  History* history;
  int first_row, rows;
};

// How many bytes a Memory takes for a source of this length.
size_t memory_size(const Shape& shape, int length);

class Network {
 public:
  explicit Network(Operations& operations);

  // Fills in each memory from its source. Gives up, leaving them unusable, if the engine stops.
  void encode(std::span<Memory* const> memories);

  // Runs one step, and returns each row's final vector: [rows][width].
  const float* decode(std::span<const DecoderRow> rows, std::span<const DecoderGroup> groups);

 private:
  void begin(int rows, int longest);
  void embed(const Stack& stack, int row, int token, int position);
  void project(const Matrix& matrix, const Norm& norm);
  void add_and_norm(const float* input, const Matrix& matrix, const Norm& norm);
  void feed_forward(const Layer& layer);
  void attend_within_sources(std::span<Memory* const> memories);
  void remember(std::span<Memory* const> memories, int layer);
  void attend_to_history(std::span<const DecoderRow> rows, std::span<const DecoderGroup> groups,
                         int layer);
  void attend_to_sources(std::span<const DecoderRow> rows, std::span<const DecoderGroup> groups,
                         int layer);
  template <typename Body>
  void share_heads(size_t sentences, size_t cost, const Body& body);
  SourceHeads heads_of(const Memory& memory, int layer, int head, int count) const;
  const float* relative_bias(const Stack& stack, int head, int query) const;

  Operations& operations_;
  const Model& model_;
  const AttentionKernels& kernels_;
  const int heads_, head_width_;
  const size_t width_, inner_, bias_stride_;

  int rows_ = 0;
  Buffer<float> x_;                       // [rows][width]: the residual stream
  Buffer<float> projected_;               // [rows][the last matrix's outputs]
  Buffer<float> attended_;                // [rows][attention_width]
  std::vector<Buffer<float>> scratch_;    // of attention, for each worker
  std::vector<int> first_rows_;           // of each sentence, or of each row's history
  std::vector<const bfloat16*> history_;  // each row's positions in order, row after row
};

}  // namespace seqglass
