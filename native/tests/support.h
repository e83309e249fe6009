// A few lines of test harness, and random weights.
#pragma once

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
  add("scores", packed(noise(columns * kBlock, 0.1f), std::vector<float>(columns, -5)));
  add("tokens", tokens);
  add("mean_weights", noise(width, 0.1f));
  add("farthest", std::vector<float>{1.f * kBlock * width});
}

}  // namespace seqglass
