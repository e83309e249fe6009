#include "network.h"

#include <algorithm>

namespace seqglass {
namespace {

int length_of(const Memory& memory) { return static_cast<int>(memory.source.size()); }

// Of one head, as SourceHeads describes.
size_t value_bytes(const Shape& shape, int length) {
  return shape.head_width() * (sizeof(float) + length);
}
size_t key_bytes(const Shape& shape, int length) { return value_bytes(shape, length) + kLanes; }

}  // namespace

size_t memory_size(const Shape& shape, int length) {
  const size_t head = key_bytes(shape, length) + value_bytes(shape, length);
  return head * shape.heads * shape.decoder_layers;
}

Network::Network(Operations& operations)
    : operations_(operations),
      model_(operations.context.model),
      kernels_(operations.context.kernels.attention),
      heads_(model_.shape.heads),
      head_width_(model_.shape.head_width()),
      width_(model_.shape.width()),
      inner_(model_.shape.attention_width()),
      bias_stride_(2 * model_.shape.max_positions - 1),
      scratch_(operations.context.team.size()) {}

void Network::encode(std::span<Memory* const> memories) {
  first_rows_.assign(1, 0);
  int longest = 0;
  for (Memory* memory : memories) {
    first_rows_.push_back(first_rows_.back() + length_of(*memory));
    memory->keys_and_values.reserve(memory_size(model_.shape, length_of(*memory)));
    longest = std::max(longest, length_of(*memory));
  }
  begin(first_rows_.back(), longest);
  for (size_t i = 0; i < memories.size(); ++i)
    for (int position = 0; position < length_of(*memories[i]); ++position)
      embed(model_.encoder, first_rows_[i] + position, memories[i]->source[position], position);
  operations_.normalize(x_.data(), rows_, model_.encoder.embedding_norm);

  for (const Layer& layer : model_.encoder.layers) {
    if (operations_.context.stopping) return;
    project(layer.self_qkv, layer.self_norm);
    attend_within_sources(memories);
    add_and_norm(attended_.data(), layer.self_output, layer.self_norm);
    feed_forward(layer);
  }
  operations_.normalize(x_.data(), rows_, model_.encoder.final_norm);

  for (int layer = 0; layer < model_.shape.decoder_layers; ++layer) {
    project(model_.decoder.layers[layer].cross_key_value, {});
    remember(memories, layer);
  }
}

const float* Network::decode(std::span<const DecoderRow> rows,
                             std::span<const DecoderGroup> groups) {
  begin(static_cast<int>(rows.size()), std::ranges::max(rows, {}, &DecoderRow::length).length);
  first_rows_.assign(1, 0);
  history_.clear();
  for (const DecoderGroup& group : groups)
    for (int row = group.first_row; row < group.first_row + group.rows; ++row) {
      embed(model_.decoder, row, rows[row].token, rows[row].length - 1);
      first_rows_.push_back(first_rows_.back() + rows[row].length);
      history_.resize(first_rows_.back());
      auto place = history_.rbegin();
      for (int at = rows[row].position; at != kNoPosition; at = group.history->previous(at))
        *place++ = group.history->keys_and_values(at);
    }
  operations_.normalize(x_.data(), rows_, model_.decoder.embedding_norm);

  for (int index = 0; index < model_.shape.decoder_layers; ++index) {
    const Layer& layer = model_.decoder.layers[index];
    project(layer.self_qkv, layer.self_norm);
    attend_to_history(rows, groups, index);
    add_and_norm(attended_.data(), layer.self_output, layer.self_norm);
    project(layer.cross_query, layer.cross_norm);
    attend_to_sources(rows, groups, index);
    add_and_norm(attended_.data(), layer.cross_output, layer.cross_norm);
    feed_forward(layer);
  }
  operations_.normalize(x_.data(), rows_, model_.decoder.final_norm);
  for (const DecoderGroup& group : groups)
    for (int row = group.first_row; row < group.first_row + group.rows; ++row) {
      const auto state = group.history->state(rows[row].position);
      std::copy_n(x_.data() + row * width_, state.size(), state.begin());
    }
  return x_.data();
}

// Makes room for a pass whose queries see up to `longest` new keys.
void Network::begin(int rows, int longest) {
  rows_ = rows;
  const size_t per_key = std::max(heads_ * kQueryBlock, 2 * head_width_ + kEncoderQueries);
  for (auto& scratch : scratch_) scratch.reserve(per_key * round_up(longest, kLanes));
  x_.reserve(rows * width_);
  projected_.reserve(rows * std::max<size_t>(3 * inner_, model_.shape.hidden_width()));
  float* attended = attended_.reserve(rows * inner_);
  for (int row = 0; row < rows; ++row)  // No head writes the padding.
    std::fill(attended + row * inner_ + heads_ * head_width_, attended + (row + 1) * inner_, 0.f);
}

void Network::embed(const Stack& stack, int row, int token, int position) {
  float* x = x_.data() + row * width_;
  const Table table = model_.embedding;
  const int8_t* values = table.values + token * width_;
  const float scale = table.row_scales[token];
  for (size_t i = 0; i < width_; ++i) x[i] = values[i] * scale * table.column_scales[i];
  if (stack.positions)
    for (size_t i = 0; i < width_; ++i) x[i] += stack.positions[position * width_ + i];
}

// The start of a sublayer, where a pre-norm model applies its norm.
void Network::project(const Matrix& matrix, const Norm& norm) {
  const Norm first = model_.shape.norm_first ? norm : Norm{};
  operations_.multiply(operations_.prepare(x_.data(), rows_, matrix, first), projected_.data());
}

// The end of a sublayer, where a post-norm model applies it.
void Network::add_and_norm(const float* input, const Matrix& matrix, const Norm& norm) {
  operations_.multiply(operations_.prepare(input, rows_, matrix), x_.data(), Activation::none,
                       Combine::add);
  if (!model_.shape.norm_first) operations_.normalize(x_.data(), rows_, norm);
}

void Network::feed_forward(const Layer& layer) {
  if (layer.gate) project(*layer.gate, layer.feed_forward_norm);
  const Norm first = model_.shape.norm_first ? layer.feed_forward_norm : Norm{};
  operations_.multiply(operations_.prepare(x_.data(), rows_, layer.expand, first),
                       projected_.data(), model_.shape.activation,
                       layer.gate ? Combine::multiply : Combine::store);
  if (!layer.sparse_contract)
    return add_and_norm(projected_.data(), layer.contract, layer.feed_forward_norm);
  operations_.add_sparse(projected_.data(), rows_, *layer.sparse_contract, x_.data());
  if (!model_.shape.norm_first) operations_.normalize(x_.data(), rows_, layer.feed_forward_norm);
}

// Calls body(sentence, first head, heads, scratch) for runs that cover every head.
template <typename Body>
void Network::share_heads(size_t sentences, size_t cost, const Body& body) {
  const int count = static_cast<int>(sentences) * heads_;
  operations_.share(Operation::attention, count, cost, [&](int task, int end, int worker) {
    while (task < end) {
      const int head = task % heads_, run = std::min(heads_ - head, end - task);
      body(task / heads_, head, run, scratch_[worker].data());
      task += run;
    }
  });
}

SourceHeads Network::heads_of(const Memory& memory, int layer, int head, int count) const {
  const int length = length_of(memory);
  const size_t keys = key_bytes(model_.shape, length), values = value_bytes(model_.shape, length);
  std::byte* first = memory.keys_and_values.data() + layer * heads_ * (keys + values);
  return {.keys = first + head * keys,
          .values = first + heads_ * keys + head * values,
          .key_bytes = keys,
          .value_bytes = values,
          .count = count,
          .head_width = head_width_,
          .length = length,
          .padded_length = round_up(length, kLanes)};
}

// The bias for each key in turn, as the query at this position sees it.
const float* Network::relative_bias(const Stack& stack, int head, int query) const {
  return stack.relative ? stack.relative + head * bias_stride_ + bias_stride_ / 2 - query : nullptr;
}

void Network::attend_within_sources(std::span<Memory* const> memories) {
  const size_t typical = rows_ / memories.size(), cost = typical * typical * head_width_ / 16;
  share_heads(memories.size(), cost, [&](int sentence, int first_head, int count, float* scratch) {
    const size_t first = first_rows_[sentence], stride = 3 * inner_;
    const int length = length_of(*memories[sentence]);
    for (int head = first_head; head < first_head + count; ++head) {
      const float* queries = projected_.data() + first * stride + head * head_width_;
      kernels_.attend_encoder({.queries = queries,
                               .keys = queries + inner_,
                               .values = queries + 2 * inner_,
                               .stride = stride,
                               .head_width = head_width_,
                               .length = length,
                               .padded_length = round_up(length, kLanes),
                               .bias = relative_bias(model_.encoder, head, 0),
                               .scratch = scratch,
                               .out = attended_.data() + first * inner_ + head * head_width_,
                               .out_stride = inner_});
    }
  });
}

void Network::remember(std::span<Memory* const> memories, int layer) {
  const size_t cost = rows_ / memories.size() * head_width_ / 2, stride = 2 * inner_;
  share_heads(memories.size(), cost, [&](int sentence, int head, int count, float*) {
    const float* keys = projected_.data() + first_rows_[sentence] * stride + head * head_width_;
    kernels_.store_source(keys, keys + inner_, stride,
                          heads_of(*memories[sentence], layer, head, count));
  });
}

// A group's rows run in order, as each may attend to those before it.
void Network::attend_to_history(std::span<const DecoderRow> rows,
                                std::span<const DecoderGroup> groups, int layer) {
  const size_t cost = history_.size() / groups.size() * head_width_ / 6;
  share_heads(groups.size(), cost, [&](int sentence, int head, int count, float* weights) {
    const DecoderGroup& group = groups[sentence];
    const size_t key = layer * History::layer_stride(model_.shape) + head * head_width_;
    const size_t value = key + inner_;
    for (int row = group.first_row; row < group.first_row + group.rows; ++row) {
      const float* query = projected_.data() + row * 3 * inner_ + head * head_width_;
      bfloat16* newest = group.history->keys_and_values(rows[row].position);
      kernels_.narrow(query + inner_, count * head_width_, newest + key);
      kernels_.narrow(query + 2 * inner_, count * head_width_, newest + value);
      kernels_.attend_history({.query = query,
                               .positions = &history_[first_rows_[row]],
                               .key_offset = key,
                               .value_offset = value,
                               .heads = count,
                               .head_width = head_width_,
                               .length = rows[row].length,
                               .upcoming = first_rows_.back() - first_rows_[row],
                               .bias = relative_bias(model_.decoder, head, rows[row].length - 1),
                               .bias_stride = bias_stride_,
                               .weights = weights,
                               .out = attended_.data() + row * inner_ + head * head_width_});
    }
  });
}

void Network::attend_to_sources(std::span<const DecoderRow> rows,
                                std::span<const DecoderGroup> groups, int layer) {
  const size_t cost = length_of(*groups[0].memory) * (rows_ / groups.size() + 2) * head_width_ / 16;
  share_heads(groups.size(), cost, [&](int sentence, int head, int count, float* weights) {
    const DecoderGroup& group = groups[sentence];
    const SourceHeads heads = heads_of(*group.memory, layer, head, count);
    for (int row = group.first_row, end = row + group.rows; row < end; row += kQueryBlock) {
      const int queries = std::min(kQueryBlock, end - row);
      kernels_.attend_source({.heads = heads,
                              .queries = projected_.data() + row * inner_ + head * head_width_,
                              .query_stride = inner_,
                              .query_count = queries,
                              .weights = weights,
                              .out = attended_.data() + row * inner_ + head * head_width_,
                              .out_stride = inner_});
      for (int query = 0; query < queries; ++query)
        if (const auto kept = group.history->attention(rows[row + query].position); !kept.empty())
          for (int h = 0; h < count; ++h)
            std::copy_n(weights + (h * queries + query) * heads.padded_length, heads.length,
                        &kept[static_cast<size_t>(layer * heads_ + head + h) * heads.length]);
    }
  });
}

}  // namespace seqglass
