// Every kernel that this CPU can run, against the same sums in double precision.
#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/select.h"
#include "support.h"

namespace seqglass {

extern const Kernels kEmulatedAvx512Kernels;

namespace {

using Floats = std::vector<float>;

bool close(double actual, double expected, double tolerance) {
  return std::abs(actual - expected) <= tolerance;
}

double widen(bfloat16 x) { return std::bit_cast<float>(uint32_t{x} << 16); }

struct Quantized {
  Quantized(const Kernels& kernels, const Matrix& matrix, const Floats& x) : bytes(x.size()) {
    Floats scratch(matrix.inputs);
    for (size_t at = 0; at < x.size(); at += matrix.inputs)
      scales.push_back(kernels.quantize(&x[at], matrix, scratch.data(), &bytes[at]));
  }
  std::vector<uint8_t> bytes;
  Floats scales;
};

Floats product(const Kernels& kernels, const Matrix& matrix, const Floats& x, Floats out = {},
               Activation activation = Activation::none, Combine combine = Combine::store) {
  const int rows = x.size() / matrix.inputs;
  const Quantized input(kernels, matrix, x);
  out.resize(rows * matrix.outputs);
  for (int first = 0; first < matrix.outputs; first += kBlock)
    kernels.multiply({&matrix, input.bytes.data(), input.scales.data(), rows, first, kBlock,
                      &out[first], static_cast<size_t>(matrix.outputs), activation, combine});
  return out;
}

void products_are_close_and_ignore_the_batch(const Kernels& kernels) {
  for (int inputs : {64, 128, 192, 512})
    for (int rows : {1, 2, 3, 4, 5, 6, 7, 13}) {
      const Floats weights = noise(128 * inputs), bias = noise(128);
      Floats x = noise(rows * inputs);
      x[3] = 20;  // an outlier, as real activations have
      const auto bytes = packed(weights, bias);
      const Matrix matrix = view_matrix(bytes.data(), 128, inputs);
      const Floats y = product(kernels, matrix, x);
      for (int r = 0; r < rows; ++r) {
        const Floats row(x.begin() + r * inputs, x.begin() + (r + 1) * inputs);
        const Floats alone = product(kernels, matrix, row);
        CHECK(std::equal(alone.begin(), alone.end(), &y[r * 128]));
        double error = 0, size = 0;
        for (int o = 0; o < 128; ++o) {
          double exact = bias[o];
          for (int i = 0; i < inputs; ++i) exact += double{weights[o * inputs + i]} * row[i];
          error += std::pow(alone[o] - exact, 2);
          size += exact * exact;
        }
        CHECK(std::sqrt(error / size) < 0.05);
      }
    }
}

// For each output in turn, the activations that drive its 16-bit sums furthest in either direction.
void the_worst_activations_do_not_saturate(const Kernels& kernels) {
  constexpr int kInputs = 256;
  Floats weights = noise(kBlock * kInputs);
  std::fill_n(weights.begin(), 2 * kInputs, 0.f);
  std::fill_n(weights.begin(), kLanes, 1.f);  // After the rotation these rows are constant.
  std::fill_n(weights.begin() + kInputs, kLanes, -1.f);
  const auto bytes = packed(weights, Floats(kBlock));
  const Matrix matrix = view_matrix(bytes.data(), kBlock, kInputs);

  Floats scratch(kInputs), out(kBlock);
  std::vector<uint8_t> row(kInputs);
  kernels.quantize(Floats(kInputs).data(), matrix, scratch.data(), row.data());
  const int zero = row[0];
  for (int o = 0; o < kBlock; ++o)
    for (int direction : {1, -1}) {
      double exact = 0;
      for (int i = 0; i < kInputs; ++i) {
        const int weight =
            matrix.weights[(o / kLanes * kInputs + i / 4 * 4) * kLanes + o % kLanes * 4 + i % 4];
        const int activation = (weight < 0 ? -direction : direction) * kActivationLimit;
        row[i] = static_cast<uint8_t>(zero + activation);
        exact += activation * weight;
      }
      const float scale = 1;
      kernels.multiply({&matrix, row.data(), &scale, 1, 0, kBlock, out.data(), kBlock});
      CHECK(close(out[o] / matrix.scales[o], exact, 0.5));
    }
}

void bypassing_the_cache_changes_no_result(const Kernels& kernels) {
  const auto bytes = packed(noise(kBlock * kBlock), noise(kBlock));
  const Matrix matrix = view_matrix(bytes.data(), kBlock, kBlock);
  const Floats x = noise(kBlock);
  const Quantized input(kernels, matrix, x);
  Floats y(kBlock);
  Product bypassing{&matrix, input.bytes.data(), input.scales.data(), 1, 0, kBlock, y.data(), 0};
  bypassing.bypass_cache = true;
  kernels.multiply(bypassing);
  CHECK(y == product(kernels, matrix, x));
}

void activations_and_combinations_follow_their_formulas(const Kernels& kernels) {
  Floats bias = noise(kBlock, 4);
  bias[0] = 1e4, bias[1] = -1e4, bias[2] = 0;
  const auto bytes = packed(noise(kBlock * kBlock), bias);
  const Matrix matrix = view_matrix(bytes.data(), kBlock, kBlock);
  const Floats before = noise(kBlock);
  const auto check = [&](Activation activation, Combine combine, auto formula) {
    // An all-zero row leaves the bias, and must not divide by its zero scale.
    const Floats y = product(kernels, matrix, Floats(kBlock), before, activation, combine);
    for (int i = 0; i < kBlock; ++i) {
      const double exact = formula(double{bias[i]}, before[i]);
      CHECK(close(y[i], exact, 1e-5 * (1 + std::abs(exact))));
    }
  };
  check(Activation::none, Combine::add, [](double x, double old) { return x + old; });
  check(Activation::relu, Combine::multiply,
        [](double x, double old) { return std::max(x, 0.0) * old; });
  check(Activation::gelu, Combine::store,
        [](double x, double) { return x * (1 + std::erf(x / std::sqrt(2))) / 2; });
  check(Activation::gelu_tanh, Combine::store, [](double x, double) {
    return x * (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x))) / 2;
  });
  check(Activation::silu, Combine::store, [](double x, double) { return x / (1 + std::exp(-x)); });
}

std::vector<int8_t> random_bytes(size_t count) {
  std::vector<int8_t> bytes(count);
  for (int8_t& byte : bytes) byte = static_cast<int8_t>(generator());
  return bytes;
}

void sparse_rows_are_added(const Kernels& kernels) {
  constexpr int kRows = 192, kColumns = 128;
  const auto values = random_bytes(kRows * kColumns);
  const Floats row_scales = noise(kRows), column_scales = noise(kColumns);
  const Table table{kRows, kColumns, values.data(), row_scales.data(), column_scales.data()};
  for (int count : {0, 1, 30, kRows}) {
    Floats x = noise(count), y(kColumns, 1);
    for (float& value : x) value = std::abs(value);
    x.resize(kRows);
    std::ranges::shuffle(x, generator);
    std::vector<int> active(kRows);
    Floats by_halves = y;
    kernels.add_sparse(x.data(), table, 0, kColumns, active.data(), y.data());
    for (int first : {0, kColumns / 2})
      kernels.add_sparse(x.data(), table, first, kColumns / 2, active.data(), by_halves.data());
    CHECK(by_halves == y);
    for (int o = 0; o < kColumns; ++o) {
      double sum = 0;
      for (int i = 0; i < kRows; ++i) sum += x[i] * row_scales[i] * values[i * kColumns + o];
      CHECK(close(y[o], 1 + sum * column_scales[o], 5e-3));
    }
  }
}

void sifting_keeps_each_lanes_best_two(const Kernels& kernels) {
  constexpr int kChunks = 3, kOutputs = kChunks * kSiftColumns, kKept = kChunks * kSiftKept;
  for (int inputs : {64, 192})
    for (int rows : {1, 5, 6, 15}) {
      auto bytes = packed(noise(kOutputs * inputs), noise(kOutputs, 5));
      const auto narrow_bytes = make_narrow(bytes, kOutputs, inputs);
      const Matrix narrow = view_narrow_matrix(narrow_bytes.data(), kOutputs, inputs);
      const Matrix matrix = view_matrix(bytes.data(), kOutputs, inputs);
      const Floats x = noise(rows * inputs), all = product(kernels, matrix, x);
      const Quantized input(kernels, matrix, x);
      Floats kept(rows * kKept);
      std::vector<int8_t> scratch(kSiftColumns * inputs);
      for (auto [first, count] : {std::pair(0, 1), std::pair(1, 2)})
        kernels.sift({&narrow, input.bytes.data(), input.scales.data(), rows, first * kSiftColumns,
                      count * kSiftColumns, &kept[first * kSiftKept], kKept},
                     scratch.data());
      for (int chunk = 0; chunk < rows * kChunks; ++chunk)
        for (int lane = 0; lane < kLanes; ++lane) {
          Floats group;
          for (int panel = 0; panel < kSiftPanels; ++panel)
            group.push_back(all[chunk * kSiftColumns + panel * kLanes + lane]);
          Floats sorted = group;
          std::ranges::sort(sorted, std::greater{});
          for (int place : {0, 1}) {
            const float value = kept[chunk * kSiftKept + place * kLanes + lane];
            CHECK(close(value, sorted[place], 1e-3));
            CHECK(close(value, group[std::bit_cast<uint32_t>(value) % kSiftPanels], 1e-3));
          }
        }
    }
}

void rows_of_a_table_give_the_same_dots(const Kernels& kernels) {
  constexpr int kRows = 40, kColumns = 128;
  const auto values = random_bytes(kRows * kColumns);
  const Floats x = noise(kColumns);
  for (int count : {0, 1, 4, 15}) {
    std::vector<int> rows(count);
    for (int& row : rows) row = generator() % kRows;
    Floats y(count);
    kernels.dot_rows({kRows, kColumns, values.data(), nullptr, nullptr}, rows.data(), count,
                     x.data(), y.data());
    for (int i = 0; i < count; ++i)
      CHECK(y[i] == kernels.dot(&values[rows[i] * kColumns], x.data(), kColumns));
  }
}

void norms_ignore_the_padding(const Kernels& kernels) {
  for (int features : {6, 40, 64, 100})
    for (bool centred : {true, false}) {
      Floats x = noise(features, 3), weight = noise(features), bias = noise(features);
      const int padded = round_up(features, kBlock);
      Floats y(padded);
      double mean = 0, variance = 0;
      for (float value : x) mean += centred ? value / features : 0;
      for (float value : x) variance += std::pow(value - mean, 2) / features;
      for (Floats* part : {&x, &weight, &bias}) part->resize(padded);
      const Norm norm{weight.data(), centred ? bias.data() : nullptr, features, padded, 1e-5f};
      kernels.normalize(x.data(), norm, y.data());
      for (int i = 0; i < padded; ++i) {
        const double scaled = (x[i] - mean) / std::sqrt(variance + 1e-5) * weight[i];
        CHECK(close(y[i], scaled + (centred ? bias[i] : 0), 1e-5));
      }
    }
}

// Equation 1 for one query and head. `keys` and `values` give a position's number for a feature.
template <typename Key, typename Value>
std::vector<double> attention(const float* query, const float* bias, int length, int width,
                              Key keys, Value values) {
  std::vector<double> out(width);
  double total = 0;
  for (int t = 0; t < length; ++t) {
    double score = bias[t];
    for (int i = 0; i < width; ++i) score += query[i] * keys(t, i);
    total += std::exp(score);
    for (int i = 0; i < width; ++i) out[i] += std::exp(score) * values(t, i);
  }
  for (double& sum : out) sum /= total;
  return out;
}

void encoder_attention_matches_the_equation(const Kernels& kernels, int length, int width) {
  const int padded = round_up(length, kLanes);
  const size_t stride = 3 * width;
  const Floats x = noise(length * stride, 0.6f), bias = noise(2 * length);
  Floats scratch((2 * width + kEncoderQueries) * padded, NAN), out(length * width);
  kernels.attention.attend_encoder({&x[0], &x[width], &x[2 * width], stride, width, length, padded,
                                    &bias[length], scratch.data(), out.data(), size_t(width)});
  for (int query = 0; query < length; ++query) {
    const auto exact = attention(
        &x[query * stride], &bias[length - query], length, width,
        [&](int t, int i) { return x[t * stride + width + i]; },
        [&](int t, int i) { return x[t * stride + 2 * width + i]; });
    for (int i = 0; i < width; ++i) CHECK(close(out[query * width + i], exact[i], 1e-4));
  }
}

void source_attention_matches_the_equation(const Kernels& kernels, int length, int width) {
  constexpr int kHeads = 2;
  const int padded = round_up(length, kLanes);
  const size_t inner = kHeads * width;
  const size_t value_bytes = width * (4 + length), key_bytes = value_bytes + kLanes;
  const Buffer<std::byte> keys(kHeads * key_bytes), values(kHeads * value_bytes);
  const SourceHeads heads{keys.data(), values.data(), key_bytes, value_bytes,
                          kHeads,      width,         length,    padded};
  const Floats k = noise(length * inner), v = noise(length * inner);
  kernels.attention.store_source(k.data(), v.data(), inner, heads);
  // Reads a number back, and checks that it is the nearest on its feature's scale.
  const auto stored = [&](const std::byte* head, int feature, size_t at, float original) {
    const double scale = reinterpret_cast<const float*>(head)[feature];
    const double number = scale * static_cast<int8_t>(head[4 * width + at]);
    CHECK(scale < 0.05 && close(number, original, scale * 0.501));
    return number;
  };

  const Floats q = noise(kQueryBlock * inner, 0.3f), no_bias(length);
  Floats fewer;
  for (int queries = 1; queries <= kQueryBlock; ++queries) {
    Floats spent = q, weights(kHeads * queries * padded), out(queries * inner);
    kernels.attention.attend_source(
        {heads, spent.data(), inner, queries, weights.data(), out.data(), inner});
    CHECK(std::equal(fewer.begin(), fewer.end(), out.begin()));  // to the last bit
    fewer = out;
    for (int h = 0, query = queries - 1; h < kHeads; ++h) {
      const auto exact = attention(
          &q[query * inner + h * width], no_bias.data(), length, width,
          [&](int t, int i) {
            return stored(keys.data() + h * key_bytes, i, i * length + t,
                          k[t * inner + h * width + i]);
          },
          [&](int t, int i) {
            return stored(values.data() + h * value_bytes, i, t * width + i,
                          v[t * inner + h * width + i]);
          });
      for (int i = 0; i < width; ++i)
        CHECK(close(out[query * inner + h * width + i], exact[i], 1e-4));
    }
  }
}

void history_attention_matches_the_equation(const Kernels& kernels, int length, int width) {
  constexpr int kHeads = 2;
  const size_t inner = kHeads * width;
  const Floats q = noise(inner, 0.3f), bias = noise(kHeads * length);
  const Floats entries = noise(length * 2 * inner);
  std::vector<bfloat16> narrow(entries.size());
  kernels.attention.narrow(entries.data(), entries.size(), narrow.data());
  for (size_t i = 0; i < entries.size(); ++i)
    CHECK(close(widen(narrow[i]), entries[i], std::abs(entries[i]) / 256));
  std::vector<const bfloat16*> positions;
  for (int t = length - 1; t >= 0; --t) positions.push_back(&narrow[t * 2 * inner]);
  Floats weights(kHeads * round_up(length, kLanes)), out(inner);
  kernels.attention.attend_history({q.data(), positions.data(), 0, inner, kHeads, width, length,
                                    length, bias.data(), size_t(length), weights.data(),
                                    out.data()});
  for (int h = 0; h < kHeads; ++h) {
    const auto exact = attention(
        &q[h * width], &bias[h * length], length, width,
        [&](int t, int i) { return widen(positions[t][h * width + i]); },
        [&](int t, int i) { return widen(positions[t][inner + h * width + i]); });
    for (int i = 0; i < width; ++i) CHECK(close(out[h * width + i], exact[i], 1e-4));
  }
}

void all_attentions_match_the_equation(const Kernels& kernels) {
  for (int length : {1, 15, 16, 70})
    for (int width : {16, 48, 64, 80}) {
      encoder_attention_matches_the_equation(kernels, length, width);
      source_attention_matches_the_equation(kernels, length, width);
      history_attention_matches_the_equation(kernels, length, width);
    }
}

void the_vocabulary_kernels_are_precise(const Kernels& kernels) {
  Floats x = noise(256, 20);
  const auto weights = random_bytes(256);
  double dot = 0, sum = 0;
  for (int i = 0; i < 256; ++i) dot += double{x[i]} * weights[i];
  CHECK(close(kernels.dot(weights.data(), x.data(), 256), dot, 0.05));
  x[7] = kImpossible;
  for (float value : x) sum += std::exp(double{value});
  const Mass mass = kernels.mass(x.data(), 256);
  CHECK(mass.max == std::ranges::max(x));
  CHECK(close(mass.max + std::log(mass.sum), std::log(sum), 2e-4));

  std::vector<int> places(256), expected;
  for (int i = 0; i < 256; ++i)
    if (x[i] >= x[200]) expected.push_back(i);
  places.resize(kernels.reaching(x.data(), 256, x[200], places.data()));
  CHECK(places == expected);
  CHECK(kernels.count_above(x.data(), 256, x[200]) == std::ssize(expected) - 1);
  CHECK(kernels.largest(x.data(), 256) == mass.max);
}

}  // namespace
}  // namespace seqglass

int main() {
  using namespace seqglass;
  auto all = available_kernels();
#if defined(SEQGLASS_HAS_EMULATED_AVX512)
  if (all.size() > 1) all.push_back(&kEmulatedAvx512Kernels);
#endif
  for (const Kernels* kernels : all) {
    products_are_close_and_ignore_the_batch(*kernels);
    the_worst_activations_do_not_saturate(*kernels);
    bypassing_the_cache_changes_no_result(*kernels);
    activations_and_combinations_follow_their_formulas(*kernels);
    sifting_keeps_each_lanes_best_two(*kernels);
    rows_of_a_table_give_the_same_dots(*kernels);
    sparse_rows_are_added(*kernels);
    norms_ignore_the_padding(*kernels);
    all_attentions_match_the_equation(*kernels);
    the_vocabulary_kernels_are_precise(*kernels);
    std::printf("kernels: %s ok\n", kernels->name);
  }
}
