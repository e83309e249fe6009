#include "matrix.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <vector>

namespace seqglass {
namespace {

// Sums of products stay within an int32 up to here.
constexpr int kMostInputs = 1 << 18;

template <typename T>
T& writable(const T& part_of_own_storage) {
  return const_cast<T&>(part_of_own_storage);
}

// The four weights of `output` that start at `input`.
const int8_t* four_weights(const Matrix& matrix, int output, int input) {
  const size_t panel = static_cast<size_t>(output / kLanes) * kLanes * matrix.inputs;
  return matrix.weights + panel + input * kLanes + output % kLanes * 4;
}

// Applies H and returns its order.
int rotate(std::vector<float>& x) {
  size_t span = kLanes;
  for (; x.size() % (2 * span) == 0; span *= 2)
    for (size_t group = 0; group < x.size(); group += 2 * span)
      for (size_t i = group; i < group + span; ++i) {
        const float a = x[i], b = x[i + span];
        x[i] = a + b;
        x[i + span] = a - b;
      }
  return static_cast<int>(span / kLanes);
}

// The most that the weights of one sign add up to in any one of AVX2's 16-bit sums.
float heaviest_sum(const std::vector<float>& weights) {
  float heaviest = 0;
  for (size_t run = 0; run < weights.size(); run += kRun) {
    float net[4] = {}, gross[4] = {};
    for (int step = 0; step < kRun; step += 4)
      for (int i = 0; i < 4; ++i) {
        net[i] += weights[run + step + i];
        gross[i] += std::abs(weights[run + step + i]);
      }
    for (int i = 0; i < 4; i += 2)
      heaviest = std::max(heaviest, (gross[i] + gross[i + 1] + std::abs(net[i] + net[i + 1])) / 2);
  }
  return heaviest;
}

// Rounds `row` on the finest scale that fits a byte and kWeightBudget, and returns that scale.
float round_row(const std::vector<float>& row, std::vector<float>& rounded) {
  constexpr float kShift = 0x1.8p23f;  // At this size a float has no bits for a fraction.
  float largest = 1e-20f;
  for (float weight : row) {
    if (!(std::abs(weight) < 1e30f)) throw std::invalid_argument("a weight is NaN or infinite");
    largest = std::max(largest, std::abs(weight));
  }
  // Rounding may carry a sum over the budget; then a slightly coarser scale is tried.
  for (float scale = std::max(largest / INT8_MAX, heaviest_sum(row) / (kWeightBudget - 1));;
       scale *= 1.01f) {
    for (size_t i = 0; i < row.size(); ++i) rounded[i] = (row[i] / scale + kShift) - kShift;
    if (heaviest_sum(rounded) <= kWeightBudget) return scale;
  }
}

Matrix view(const std::byte* packed, int outputs, int inputs, size_t bytes_per_output) {
  const size_t count = outputs;
  const auto* floats = reinterpret_cast<const float*>(packed + count * bytes_per_output);
  return {.outputs = outputs,
          .inputs = inputs,
          .weights = reinterpret_cast<const int8_t*>(packed),
          .scales = floats,
          .sums = reinterpret_cast<const int32_t*>(floats + count),
          .bias = floats + 2 * count,
          .input_scales = floats + 3 * count};
}

}  // namespace

size_t packed_size(int outputs, int inputs) {
  if (outputs <= 0 || inputs <= 0 || outputs % kBlock || inputs % kBlock || inputs > kMostInputs)
    throw std::invalid_argument("a matrix has an impossible shape");
  return static_cast<size_t>(outputs) * inputs + (size_t{3} * outputs + inputs) * sizeof(float);
}

size_t narrow_size(int outputs, int inputs) {
  return packed_size(outputs, inputs) - static_cast<size_t>(outputs) * inputs / 2;
}

Matrix view_matrix(const std::byte* packed, int outputs, int inputs) {
  return view(packed, outputs, inputs, inputs);
}

Matrix view_narrow_matrix(const std::byte* packed, int outputs, int inputs) {
  return view(packed, outputs, inputs, inputs / 2);
}

void pack_matrix(std::span<const float> weights, std::span<const float> bias,
                 std::span<const float> input_scales, std::byte* out) {
  const int outputs = static_cast<int>(bias.size()), inputs = static_cast<int>(input_scales.size());
  if (weights.size() != bias.size() * input_scales.size())
    throw std::invalid_argument("a matrix, its bias and its input scales differ in size");
  const Matrix matrix = view_matrix(out, outputs, inputs);
  std::ranges::copy(bias, &writable(*matrix.bias));
  std::ranges::copy(input_scales, &writable(*matrix.input_scales));
  std::vector<float> row(inputs), rounded(inputs);
  for (int output = 0; output < outputs; ++output) {
    const float* original = weights.data() + static_cast<size_t>(output) * inputs;
    for (int i = 0; i < inputs; ++i) row[i] = original[i] / input_scales[i];
    const int order = rotate(row);
    writable(matrix.scales[output]) = round_row(row, rounded) / order;
    int32_t sum = 0;
    for (int input = 0; input < inputs; input += 4) {
      int8_t* four = &writable(*four_weights(matrix, output, input));
      for (int i = 0; i < 4; ++i) sum += four[i] = static_cast<int8_t>(rounded[input + i]);
    }
    writable(matrix.sums[output]) = sum;
  }
}

Matrix select_outputs(const Matrix& matrix, std::span<const int> outputs,
                      Buffer<std::byte>& storage) {
  const int count = static_cast<int>(outputs.size()), padded = round_up(count, kBlock);
  const size_t size = packed_size(padded, matrix.inputs);
  std::memset(storage.reserve(size), 0, size);
  Matrix selected = view_matrix(storage.data(), padded, matrix.inputs);
  selected.input_scales = matrix.input_scales;
  std::fill_n(&writable(*selected.bias), padded, kImpossible);
  for (int to = 0; to < count; ++to) {
    const int from = outputs[to];
    for (int input = 0; input < matrix.inputs; input += 4)
      std::copy_n(four_weights(matrix, from, input), 4,
                  &writable(*four_weights(selected, to, input)));
    writable(selected.scales[to]) = matrix.scales[from];
    writable(selected.sums[to]) = matrix.sums[from];
    writable(selected.bias[to]) = matrix.bias[from];
  }
  return selected;
}

}  // namespace seqglass
