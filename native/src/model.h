// A model's shape and where its packed weights lie. engines/native/packing.py writes them.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "buffer.h"
#include "kernels/kernels.h"

namespace seqglass {

// The part of ModelConfig that is not evident from which weights exist.
struct Shape {
  int vocab_size, d_model, d_ff, heads, d_k, encoder_layers, decoder_layers, max_positions;
  int start_id, end_id;
  float norm_eps;
  bool norm_first;
  Activation activation;

  // Widths in memory, padding included.
  int width() const { return round_up(d_model, kBlock); }
  int hidden_width() const { return round_up(d_ff, kBlock); }
  int head_width() const { return round_up(d_k, kLanes); }
  int attention_width() const { return round_up(heads * head_width(), kBlock); }
};

struct Layer {
  Matrix self_qkv, self_output;
  Matrix cross_query, cross_key_value, cross_output;  // in the decoder only
  Matrix expand, contract;
  std::optional<Matrix> gate;
  std::optional<Table> sparse_contract;  // in place of `contract`, where few units fire
  Norm self_norm, cross_norm, feed_forward_norm;
};

struct Stack {
  const float* positions;  // null, or [max_positions][width]
  const float* relative;   // null, or [heads][2 * max_positions - 1], by key minus query
  Norm embedding_norm, final_norm;
  std::vector<Layer> layers;
};

// A low-rank estimate of the output layer: see screen.h.
struct Screen {
  Matrix projection;          // from a state to its place in the subspace
  Matrix probe;               // to a sample of its whitened coordinates outside it
  Matrix scores;              // narrow: from that place to each column's estimated logit
  const int32_t* tokens;      // of each column, in an order that keeps the likely ones apart
  const float* mean_weights;  // [width]: for the part of the logit that all tokens share
  int candidates;             // how many tokens greedy search computes in full
  float farthest;             // the largest squared length of a familiar state's probe
};

// Gives the bytes of a named weight, or none if the model lacks it. They must outlive the Model.
using WeightSource = std::function<std::span<const std::byte>(const std::string& name)>;

struct Model {
  // Throws std::invalid_argument unless every weight has the size that the shape calls for.
  Model(const Shape& shape, const WeightSource& source);

  Shape shape;
  Table embedding;
  Stack encoder, decoder;
  Matrix output;      // finds the likely tokens
  Table fine_output;  // and gives those finer logits
  std::optional<Screen> screen;
};

}  // namespace seqglass
