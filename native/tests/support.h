// A few lines of test harness, and random weights.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <vector>

#include "matrix.h"
#include "model.h"

#define CHECK(condition)                                                  \
  do {                                                                    \
    if (!(condition)) {                                                   \
      std::printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      std::fflush(stdout);                                                \
      std::_Exit(1);                                                      \
    }                                                                     \
  } while (false)

namespace seqglass {

inline std::mt19937 generator(1);

inline std::vector<float> noise(size_t count, float deviation = 1) {
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = normal(generator);
  return values;
}

inline std::vector<std::byte> packed(const std::vector<float>& weights,
                                     const std::vector<float>& bias) {
  const std::vector<float> input_scales(weights.size() / bias.size(), 0.5f);
  std::vector<std::byte> bytes(packed_size(bias.size(), input_scales.size()));
  pack_matrix(weights, bias, input_scales, bytes.data());
  return bytes;
}

// Gives a packed matrix random weights of 4 bits, and returns the same matrix in the narrow form.
inline std::vector<std::byte> make_narrow(std::vector<std::byte>& bytes, int outputs, int inputs) {
  const size_t count = static_cast<size_t>(outputs) * inputs;
  auto* sums = const_cast<int32_t*>(view_matrix(bytes.data(), outputs, inputs).sums);
  std::fill_n(sums, outputs, 0);
  std::vector<std::byte> narrow(count / 2);
  for (size_t i = 0; i < count; ++i) {
    const int weight = static_cast<int>(generator() % 16) - 8;
    bytes[i] = static_cast<std::byte>(weight);
    sums[i / (kLanes * inputs) * kLanes + i / 4 % kLanes] += weight;
    narrow[i / (2 * kBlock) * kBlock + i % kBlock] |= std::byte(weight + 8) << i / kBlock % 2 * 4;
  }
  narrow.insert(narrow.end(), bytes.begin() + count, bytes.end());
  return narrow;
}

// A screen that knows nothing of the model, and takes about half of all states for familiar.
inline void add_random_screen(std::map<std::string, std::vector<std::byte>>& weights,
                              const Shape& shape) {
  const auto add = [&](const std::string& name, const auto& values) {
    const auto bytes = std::as_bytes(std::span(values));
    weights["screen." + name] = {bytes.begin(), bytes.end()};
  };
  const int width = shape.width(), columns = round_up(shape.vocab_size, 2 * kSiftColumns);
  std::vector<int32_t> tokens(columns);
  for (int column = 0; column < columns; ++column) tokens[column] = column % shape.vocab_size;
  add("sizes", std::vector<int32_t>{kBlock, 32});
  add("projection", packed(noise(kBlock * width, 0.1f), noise(kBlock)));
  add("probe", packed(noise(kBlock * width), noise(kBlock)));
  auto scores = packed(noise(columns * kBlock, 0.4f), std::vector<float>(columns, -5));
  add("scores", make_narrow(scores, columns, kBlock));
  add("tokens", tokens);
  add("mean_weights", noise(width, 0.1f));
  add("farthest", std::vector<float>{1.f * kBlock * width});
}

}  // namespace seqglass
