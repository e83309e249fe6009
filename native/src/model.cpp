#include "model.h"

#include <algorithm>
#include <stdexcept>

#include "matrix.h"

namespace seqglass {
namespace {

void check(const Shape& shape) {
  // The upper bounds keep every product of two sizes inside its integer.
  const auto within = [](int value, int low, int high) { return low <= value && value <= high; };
  if (!within(shape.vocab_size, 1, 1 << 24) || !within(shape.d_model, 1, 1 << 16) ||
      !within(shape.d_ff, 1, 1 << 18) || !within(shape.heads, 1, 1 << 10) ||
      !within(shape.d_k, 1, 1 << 12) || !within(shape.encoder_layers, 1, 1 << 10) ||
      !within(shape.decoder_layers, 1, 1 << 10) || !within(shape.max_positions, 1, 1 << 16) ||
      !within(shape.start_id, 0, shape.vocab_size - 1) ||
      !within(shape.end_id, 0, shape.vocab_size - 1) || !(shape.norm_eps > 0))
    throw std::invalid_argument("the model's shape is outside the native engine's limits");
}

class Reader {
 public:
  Reader(const Shape& shape, const WeightSource& source) : shape_(shape), source_(source) {}

  template <typename T>
  const T* required(const std::string& name, size_t rows, size_t columns) const {
    const auto bytes = source_(name);
    if (bytes.size() != rows * columns * sizeof(T) ||
        reinterpret_cast<uintptr_t>(bytes.data()) % alignof(float))
      throw std::invalid_argument("the weight " + name + " is missing or has the wrong size");
    return reinterpret_cast<const T*>(bytes.data());
  }

  bool has(const std::string& name) const { return !source_(name).empty(); }

  const float* optional(const std::string& name, size_t rows, size_t columns) const {
    return has(name) ? required<float>(name, rows, columns) : nullptr;
  }

  Matrix matrix(const std::string& name, int outputs, int inputs) const {
    return view_matrix(required<std::byte>(name, 1, packed_size(outputs, inputs)), outputs, inputs);
  }

  Table table(const std::string& name, const std::string& values, int rows) const {
    return {rows, shape_.width(), required<int8_t>(values + ".values", rows, shape_.width()),
            required<float>(name + ".row_scales", rows, 1),
            required<float>(values + ".column_scales", 1, shape_.width())};
  }

  Norm norm(const std::string& name) const {
    return {required<float>(name + ".weight", 1, shape_.width()),
            optional(name + ".bias", 1, shape_.width()), shape_.d_model, shape_.width(),
            shape_.norm_eps};
  }

  Norm optional_norm(const std::string& name) const {
    return has(name + ".weight") ? norm(name) : Norm{};
  }

  Layer layer(const std::string& at, bool decoder) const {
    const int width = shape_.width(), inner = shape_.attention_width();
    Layer layer{};
    layer.self_qkv = matrix(at + "self_attention.query_key_value", 3 * inner, width);
    layer.self_output = matrix(at + "self_attention.output", width, inner);
    layer.self_norm = norm(at + "self_attention_norm");
    if (decoder) {
      layer.cross_query = matrix(at + "cross_attention.query", inner, width);
      layer.cross_key_value = matrix(at + "cross_attention.key_value", 2 * inner, width);
      layer.cross_output = matrix(at + "cross_attention.output", width, inner);
      layer.cross_norm = norm(at + "cross_attention_norm");
    }
    layer.expand = matrix(at + "feed_forward.expand", shape_.hidden_width(), width);
    if (has(at + "feed_forward.gate"))
      layer.gate = matrix(at + "feed_forward.gate", shape_.hidden_width(), width);
    const std::string contract = at + "feed_forward.contract";
    if (has(contract) || layer.gate)  // A gate makes inputs negative.
      layer.contract = matrix(contract, width, shape_.hidden_width());
    else
      layer.sparse_contract = table(contract, contract, shape_.hidden_width());
    layer.feed_forward_norm = norm(at + "feed_forward_norm");
    return layer;
  }

  Stack stack(const std::string& name, int layers) const {
    Stack stack{optional(name + ".positions", shape_.max_positions, shape_.width()),
                optional(name + ".relative", shape_.heads, 2 * shape_.max_positions - 1),
                optional_norm(name + ".embedding_norm"),
                optional_norm(name + ".final_norm"),
                {}};
    for (int i = 0; i < layers; ++i)
      stack.layers.push_back(layer(name + ".layers." + std::to_string(i) + ".", name == "decoder"));
    return stack;
  }

  Screen screen() const {
    const int width = shape_.width(), columns = round_up(shape_.vocab_size, 2 * kSiftColumns);
    const int32_t* sizes = required<int32_t>("screen.sizes", 1, 2);
    const int rank = sizes[0], candidates = sizes[1];
    const Matrix projection = matrix("screen.projection", rank, width);
    const auto* scores = required<std::byte>("screen.scores", 1, narrow_size(columns, rank));
    const Screen screen{projection,
                        matrix("screen.probe", kBlock, width),
                        view_narrow_matrix(scores, columns, rank),
                        required<int32_t>("screen.tokens", 1, columns),
                        required<float>("screen.mean_weights", 1, width),
                        candidates,
                        *required<float>("screen.farthest", 1, 1)};
    const auto is_known = [&](int token) { return 0 <= token && token < shape_.vocab_size; };
    if (rank > width || candidates < 1 || candidates > shape_.vocab_size ||
        !std::all_of(screen.tokens, screen.tokens + columns, is_known))
      throw std::invalid_argument("the screen does not fit the model");
    return screen;
  }

 private:
  const Shape& shape_;
  const WeightSource& source_;
};

}  // namespace

Model::Model(const Shape& model_shape, const WeightSource& source) : shape(model_shape) {
  check(shape);
  const Reader read(shape, source);
  embedding = read.table("embedding", "embedding", shape.vocab_size);
  encoder = read.stack("encoder", shape.encoder_layers);
  decoder = read.stack("decoder", shape.decoder_layers);
  output = read.matrix("output", round_up(shape.vocab_size, kBlock), shape.width());
  const bool tied = !read.has("output.values");
  fine_output = read.table("output", tied ? "embedding" : "output", shape.vocab_size);
  if (read.has("screen.sizes")) screen = read.screen();
}

}  // namespace seqglass
