// The kernels, written once. A file for one instruction set defines these, then includes this:
//
//   Vec                      16 floats, from a header in vector/
//   multiply_tile<Rows>      the int8 product for Rows rows and kTilePanels panels
//   kTileRows, kTilePanels   the largest tile that fits its registers
//   kZeroPoint               what is added to activations, where bytes must be unsigned
//
// Nothing here may use the standard library's inline functions: the linker could keep this file's
// copy of one, with instructions that the CPU lacks, for the whole program.
#pragma once

#include "kernels/attention.h"
#include "kernels/kernels.h"
#include "kernels/vector/functions.h"

namespace seqglass {
namespace {

// x * sigmoid(y)
inline Vec gate(Vec x, Vec y) { return x / (splat(1) + exp(splat(0) - y)); }

// x * Phi(x), with the normal tail from Abramowitz and Stegun 26.2.17.
inline Vec gelu(Vec x) {
  const Vec size = abs(x);
  const Vec t = splat(1) / multiply_add(size, splat(0.2316419f), splat(1));
  Vec series = multiply_add(t, splat(1.330274429f), splat(-1.821255978f));
  series = multiply_add(series, t, splat(1.781477937f));
  series = multiply_add(series, t, splat(-0.356563782f));
  series = multiply_add(series, t, splat(0.319381530f));
  const Vec tail = series * t * splat(0.39894228f) * exp(x * x * splat(-0.5f));
  return max(x, splat(0)) - size * tail;
}

template <Activation Kind>
inline Vec activate(Vec x) {
  if constexpr (Kind == Activation::relu) return max(splat(0), x);
  if constexpr (Kind == Activation::gelu) return gelu(x);
  if constexpr (Kind == Activation::gelu_tanh)
    return gate(x, x * multiply_add(x * x, splat(0.07135481f), splat(1.59576912f)));
  if constexpr (Kind == Activation::silu) return gate(x, x);
  return x;
}

// Combines term(i) over the vectors of a row. Four at a time, so that few wait for each other.
template <typename Term, typename Combiner>
inline Vec reduce(int count, Vec result, Term term, Combiner combine) {
  for (int i = 0; i < count; i += kBlock)
    result = combine(result, combine(combine(term(i), term(i + kLanes)),
                                     combine(term(i + 2 * kLanes), term(i + 3 * kLanes))));
  return result;
}

template <typename Term>
inline float sum_over(int count, Term term) {
  return total(reduce(count, splat(0), term, [](Vec a, Vec b) { return a + b; }));
}

template <typename Term>
inline float max_over(int count, float least, Term term) {
  return largest(reduce(count, splat(least), term, [](Vec a, Vec b) { return max(a, b); }));
}

// The transform that matrix.h describes, two of its stages at a time.
void rotate(float* x, int count) {
  int span = kLanes;
  for (; count % (4 * span) == 0; span *= 4)
    for (float* group = x; group < x + count; group += 4 * span)
      for (float* p = group; p < group + span; p += kLanes) {
        const Vec a = load(p), b = load(p + span), c = load(p + 2 * span), d = load(p + 3 * span);
        store(p, (a + b) + (c + d));
        store(p + span, (a - b) + (c - d));
        store(p + 2 * span, (a + b) - (c + d));
        store(p + 3 * span, (a - b) - (c - d));
      }
  if (count % (2 * span) != 0) return;
  for (float* group = x; group < x + count; group += 2 * span)
    for (float* p = group; p < group + span; p += kLanes) {
      const Vec a = load(p), b = load(p + span);
      store(p, a + b);
      store(p + span, a - b);
    }
}

float quantize(const float* x, const Matrix& matrix, float* scratch, uint8_t* out) {
  const int count = matrix.inputs;
  const float* input_scales = matrix.input_scales;
  for (int i = 0; i < count; i += kLanes) store(scratch + i, load(x + i) * load(input_scales + i));
  rotate(scratch, count);
  const auto size = [&](int i) { return abs(load(scratch + i)); };
  // An all-zero row must not divide by zero.
  const float scale = max_over(count, 1e-20f, size) / kActivationLimit;
  const Vec inverse = splat(1 / scale);
  for (int i = 0; i < count; i += kLanes)
    store(out + i, multiply_add(load(scratch + i), inverse, splat(kZeroPoint)));
  return scale;
}

constexpr int kTileColumns = kTilePanels * kLanes;

// Runs the tile function that fits `rows`, since each must know its size when it is compiled.
template <int Rows = kTileRows>
inline void multiply_rows(int rows, const Tile& tile) {
  if (rows >= Rows) return multiply_tile<Rows>(tile);
  if constexpr (Rows > 1) multiply_rows<Rows - 1>(rows, tile);
}

// What finishes a tile comes from memory too, and can arrive while the tile is multiplied.
inline void fetch_lists(const Matrix& matrix, int column) {
  for (int at = column; at < column + kTileColumns; at += kLanes) {
    prefetch(matrix.sums + at);
    prefetch(matrix.scales + at);
    prefetch(matrix.bias + at);
  }
}

// Turns a tile's sums into outputs while they are still in the first-level cache.
template <Activation Kind>
inline void finish_tile(const Product& product, const int32_t* sums, int row, int rows,
                        int column) {
  // Copies, because a vector store could change anything as far as the compiler knows.
  const Matrix matrix = *product.matrix;
  const Combine combine = product.combine;
  const size_t stride = product.out_stride;
  const float* row_scales = product.row_scales + row;
  for (int lane = 0; lane < kTileColumns; lane += kLanes) {
    const int at = product.first_column + column + lane;
    const Vec offset = load(matrix.sums + at) * splat(kZeroPoint);
    const Vec scale = load(matrix.scales + at), bias = load(matrix.bias + at);
    float* out = product.out + row * stride + column + lane;
    for (int r = 0; r < rows; ++r) {
      const Vec sum = (load(sums + r * kTileColumns + lane) - offset) * scale;
      Vec y = activate<Kind>(multiply_add(sum, splat(row_scales[r]), bias));
      if (combine == Combine::add) y = y + load(out + r * stride);
      if (combine == Combine::multiply) y = y * load(out + r * stride);
      store(out + r * stride, y);
    }
  }
}

template <Activation Kind>
void multiply_with(const Product& product) {
  const size_t inputs = product.matrix->inputs, tile_bytes = kTileColumns * inputs;
  const int8_t* weights = product.matrix->weights + product.first_column * inputs;
  const bool few_rows = product.row_count <= kTileRows;
  alignas(64) int32_t sums[kTileRows * kTileColumns];
  for (int column = 0; column < product.columns; column += kTileColumns, weights += tile_bytes) {
    // While these weights pass over the rows, each tile fetches a quarter of the next ones.
    const bool last = product.first_column + column + kTileColumns == product.matrix->outputs;
    const int8_t* upcoming = last ? weights : weights + tile_bytes;
    fetch_lists(*product.matrix, product.first_column + column);
    for (int row = 0; row < product.row_count; row += kTileRows) {
      const int left = product.row_count - row, rows = left < kTileRows ? left : kTileRows;
      const int8_t* fetch = upcoming + row / kTileRows % 4 * (tile_bytes / 4);
      multiply_rows(rows, {product.rows + row * inputs, weights, inputs, fetch, sums, few_rows,
                           product.bypass_cache});
      finish_tile<Kind>(product, sums, row, rows, column);
    }
  }
}

void multiply(const Product& product) {
  switch (product.activation) {
    case Activation::none:
      return multiply_with<Activation::none>(product);
    case Activation::relu:
      return multiply_with<Activation::relu>(product);
    case Activation::gelu:
      return multiply_with<Activation::gelu>(product);
    case Activation::gelu_tanh:
      return multiply_with<Activation::gelu_tanh>(product);
    case Activation::silu:
      return multiply_with<Activation::silu>(product);
  }
}

// Folds a tile's outputs into each row's best and second best so far.
template <int Rows>
inline void sift_tile(const Matrix& matrix, const float* row_scales, const int32_t* sums,
                      int column, Vec (&best)[Rows][2]) {
  for (int lane = 0; lane < kTileColumns; lane += kLanes) {
    const int at = column + lane;
    const Vec offset = load(matrix.sums + at) * splat(kZeroPoint);
    const Vec scale = load(matrix.scales + at), bias = load(matrix.bias + at);
    SEQGLASS_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Vec sum = (load(sums + r * kTileColumns + lane) - offset) * scale;
      const Vec y = with_low_bits(multiply_add(sum, splat(row_scales[r]), bias), kSiftPanels - 1,
                                  at / kLanes & (kSiftPanels - 1));
      best[r][1] = max(best[r][1], min(best[r][0], y));
      best[r][0] = max(best[r][0], y);
    }
  }
}

// From 4 bits to 8, in a loop that compilers vectorise. See view_narrow_matrix().
inline void widen(const int8_t* __restrict narrow, size_t bytes, int8_t* __restrict wide) {
  for (size_t block = 0; block < bytes; block += kBlock)
    for (size_t i = 0; i < kBlock; ++i) {
      const auto both = static_cast<uint8_t>(narrow[block + i]);
      wide[2 * block + i] = static_cast<int8_t>((both & 15) - 8);
      wide[2 * block + kBlock + i] = static_cast<int8_t>((both >> 4) - 8);
    }
}

// Up to `Rows` rows from `row` on, and kSiftColumns from `first` on. The first rows widen the
// weights into `wide`, where the others find them.
template <int Rows = kTileRows>
inline void sift_rows(const Product& product, int8_t* wide, int row, int first) {
  if constexpr (Rows > 1)
    if (product.row_count - row < Rows) return sift_rows<Rows - 1>(product, wide, row, first);
  const Matrix matrix = *product.matrix;
  const size_t inputs = matrix.inputs, bytes = kSiftColumns * inputs / 2;
  const int8_t* narrow = matrix.weights + first * inputs / 2;
  // Each pass over these weights fetches half of the next ones.
  const int8_t* upcoming = first + kSiftColumns < matrix.outputs ? narrow + bytes : narrow;
  const int8_t* fetch = upcoming + row / kTileRows % 2 * (bytes / 2);
  alignas(64) int32_t sums[Rows * kTileColumns];
  Vec best[Rows][2];
  for (auto& two : best) two[0] = two[1] = splat(2 * kImpossible);
  for (int column = 0; column < kSiftColumns; column += kTileColumns) {
    const size_t at = column * inputs;
    if (row == 0) widen(narrow + at / 2, kTileColumns * inputs / 2, wide + at);
    multiply_tile<Rows>(
        {product.rows + row * inputs, wide + at, inputs, fetch + at / 4, sums, false});
    sift_tile(matrix, product.row_scales + row, sums, first + column, best);
  }
  float* out = product.out + (first - product.first_column) / kSiftColumns * kSiftKept;
  for (int r = 0; r < Rows; ++r)
    for (int i = 0; i < 2; ++i)
      store(out + (row + r) * product.out_stride + i * kLanes, best[r][i]);
}

void sift(const Product& product, int8_t* scratch) {
  for (int column = 0; column < product.columns; column += kSiftColumns)
    for (int row = 0; row < product.row_count; row += kTileRows)
      sift_rows(product, scratch, row, product.first_column + column);
}

// Sixty-four lanes at a time make the loop over their bits long enough to predict.
inline uint64_t at_least(const float* x, Vec bar) {
  uint64_t lanes = 0;
  SEQGLASS_UNROLL
  for (int i = 0; i < kBlock; i += kLanes) lanes |= uint64_t{at_least(load(x + i), bar)} << i;
  return lanes;
}

int reaching(const float* x, int count, float bar, int* places) {
  int found = 0;
  for (int block = 0; block < count; block += kBlock)
    for (uint64_t lanes = at_least(x + block, splat(bar)); lanes; lanes &= lanes - 1)
      places[found++] = block + lowest_bit(lanes);
  return found;
}

int count_above(const float* x, int count, float bar) {
  return static_cast<int>(sum_over(count, [&](int i) {
    return min(max((load(x + i) - splat(bar)) * splat(1e6f), splat(0)), splat(1));
  }));
}

float largest_logit(const float* x, int count) {
  return max_over(count, kImpossible, [&](int i) { return load(x + i); });
}

// Four rows at a time, while the rows after the next four are fetched.
void dot_rows(const Table& table, const int* rows, int count, const float* x, float* out) {
  constexpr int kRows = 4;
  const size_t columns = table.columns;
  const auto row_at = [&](int i) { return table.values + rows[i < count ? i : 0] * columns; };
  for (int first = 0; first < count; first += kRows) {
    const int8_t *weights[kRows], *upcoming[kRows];
    Vec sums[kRows];
    for (int r = 0; r < kRows; ++r) {
      weights[r] = row_at(first + r);
      upcoming[r] = row_at(first + 2 * kRows + r);
      sums[r] = splat(0);
    }
    for (size_t block = 0; block < columns; block += kBlock) {
      SEQGLASS_UNROLL
      for (int r = 0; r < kRows; ++r) {
        prefetch(upcoming[r] + block);
        SEQGLASS_UNROLL
        for (int i = 0; i < kBlock; i += kLanes)
          sums[r] = multiply_add(load(weights[r] + block + i), load(x + block + i), sums[r]);
      }
    }
    for (int r = 0; r < kRows && first + r < count; ++r) out[first + r] = total(sums[r]);
  }
}

// Eight rows at a time, from end to end, while the next eight are fetched.
void add_sparse(const float* x, const Table& table, int first_column, int columns, int* active,
                float* out) {
  constexpr int kRows = 8;
  const int count = reaching(x, table.rows, 1e-30f, active);
  const size_t stride = table.columns;
  const float* column_scales = table.column_scales;
  const auto row_at = [&](int i) { return table.values + active[i < count ? i : 0] * stride; };
  for (int first = 0; first < count; first += kRows) {
    const int8_t *weights[kRows], *upcoming[kRows];
    Vec inputs[kRows];
    SEQGLASS_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const int i = first + r;
      weights[r] = row_at(i);
      upcoming[r] = row_at(i + kRows);
      inputs[r] = splat(i < count ? x[active[i]] * table.row_scales[active[i]] : 0);
    }
    for (int block = first_column; block < first_column + columns; block += kBlock) {
      SEQGLASS_UNROLL
      for (const int8_t* row : upcoming) prefetch(row + block);
      SEQGLASS_UNROLL
      for (int lane = 0; lane < kBlock; lane += kLanes) {
        const size_t at = static_cast<size_t>(block) + lane;
        Vec sum = inputs[0] * load(weights[0] + at);
        SEQGLASS_UNROLL
        for (int r = 1; r < kRows; ++r) sum = multiply_add(inputs[r], load(weights[r] + at), sum);
        store(out + at, multiply_add(sum, load(column_scales + at), load(out + at)));
      }
    }
  }
}

void normalize(const float* x, const Norm& norm, float* out) {
  const auto value = [&](int i) { return load(x + i); };
  const float mean = norm.bias ? sum_over(norm.padded_features, value) / norm.features : 0;
  int i = norm.features / kBlock * kBlock;
  float variance = sum_over(i, [&](int at) {
    const Vec centred = load(x + at) - splat(mean);
    return centred * centred;
  });
  for (; i < norm.features; ++i) variance += (x[i] - mean) * (x[i] - mean);
  const Vec inverse = splat(1) / sqrt(splat(variance / norm.features + norm.eps));
  for (i = 0; i < norm.padded_features; i += kLanes) {
    const Vec shift = norm.bias ? load(norm.bias + i) : splat(0);
    const Vec normalized = (load(x + i) - splat(mean)) * inverse;
    store(out + i, multiply_add(normalized, load(norm.weight + i), shift));
  }
}

// This exponential runs over the whole vocabulary, so it is a rougher one: good to 1 in 10,000.
Mass mass(const float* logits, int count) {
  Mass result;
  Vec high = splat(kImpossible), sums = splat(0);
  for (int i = 0; i < count; i += 2 * kLanes)
    high = max(high, max(load(logits + i), load(logits + i + kLanes)));
  store(result.lane_max, high);
  result.max = largest(high);
  for (int i = 0; i < count; i += kLanes) {
    const Vec power = max((load(logits + i) - splat(result.max)) * splat(1.44269504f), splat(-90));
    const Vec n = round(power), r = power - n;
    Vec series = multiply_add(r, splat(0.05500893f), splat(0.24221097f));
    series = multiply_add(multiply_add(series, r, splat(0.69328293f)), r, splat(1));
    sums = multiply_add(series, power_of_two(n), sums);
  }
  result.sum = total(sums);
  return result;
}

constexpr Kernels make_kernels(const char* name) {
  return {.name = name,
          .quantize = quantize,
          .multiply = multiply,
          .sift = sift,
          .add_sparse = add_sparse,
          .normalize = normalize,
          .mass = mass,
          .reaching = reaching,
          .count_above = count_above,
          .largest = largest_logit,
          .dot_rows = dot_rows,
          .dot = dot<int8_t>,
          .dot_floats = dot<float>,
          .attention = kAttentionKernels};
}

}  // namespace
}  // namespace seqglass
