// Matrix products in 16-bit integers, which x86 multiplies twice as fast as floats.
//
// Each row of the left factor and each column of the right one is scaled to the length kLength
// and rounded. By the Cauchy-Schwarz inequality no sum can then exceed about kLength squared, so
// 32 bits hold it exactly. The result is over ten times as precise as one in bfloat16.
#pragma once

#include "training/tile.h"

namespace seqglass::training {
namespace {

constexpr float kLength = 32000;
constexpr float kLeastSquares = 1e-30f;  // An all-zero row must not divide by zero.

inline Vec scale_of(Vec squares) {
  return sqrt(squares + splat(kLeastSquares)) * splat(1 / kLength);
}

// Rounds `count` adjacent floats into pairs, padded to whole vectors, and returns their scale.
inline float round_row(const float* x, int count, int32_t* pairs) {
  Vec squares = splat(0);
  for (int i = 0; i < count; i += kLanes) {
    const Vec some = load_some(x + i, count - i);
    squares = multiply_add(some, some, squares);
  }
  const Vec scale = scale_of(splat(total(squares))), inverse = splat(1) / scale;
  for (int i = 0; i < count; i += kLanes)
    store_neighbours(pairs + i / 2, load_some(x + i, count - i) * inverse);
  return largest(scale);
}

// Rounds the columns of `x` into [x.rows / 2][width]: each pair comes from two rows.
void round_columns(const View x, int width, int32_t* pairs, float* scales) {
  if (x.column_stride != 1) {
    int32_t column_pairs[kBlockDepth / 2];
    for (int column = 0; column < whole_vectors(x.columns); ++column) {
      scales[column] = round_row(at(x, 0, least(column, x.columns - 1)), x.rows, column_pairs);
      for (int k = 0; 2 * k < x.rows; ++k) pairs[k * width + column] = column_pairs[k];
    }
    return;
  }
  for (int column = 0; column < x.columns; column += kLanes) {
    const auto row = [&](int k) {
      return k < x.rows ? load_some(x.data + k * x.row_stride + column, x.columns - column)
                        : splat(0);
    };
    Vec even = splat(0), odd = splat(0);
    for (int k = 0; k < x.rows; k += 2) {
      even = multiply_add(row(k), row(k), even);
      odd = multiply_add(row(k + 1), row(k + 1), odd);
    }
    const Vec scale = scale_of(even + odd), inverse = splat(1) / scale;
    store(scales + column, scale);
    for (int k = 0; k < x.rows; k += 2)
      store_pairs(pairs + k / 2 * width + column, row(k) * inverse, row(k + 1) * inverse);
  }
}

// At most `rows` and `columns`, from this corner on.
inline View part_of(View x, int row, int rows, int column, int columns) {
  if (row >= x.rows) return {};
  return {at(x, row, column), least(rows, x.rows - row), least(columns, x.columns - column),
          x.row_stride, x.column_stride};
}

// Turns a tile's sums into outputs while they are still in the first-level cache.
inline void finish_tile(const Product& product, const float* sums, const float* row_scales,
                        const float* column_scales, int row, int column) {
  const View out = part_of(product.out, row, kTileRows, column, kTileColumns);
  const View addend = part_of(product.addend, row, kTileRows, column, kTileColumns);
  const View fired = part_of(product.fired, row, kTileRows, column, kTileColumns);
  const Vec alpha = splat(product.alpha), beta = splat(product.beta);
  const bool relu = product.relu;
  for (int lane = 0; lane < out.columns; lane += kLanes) {
    const Vec scale = load(column_scales + lane) * alpha;
    const int count = out.columns - lane;
    for (int r = 0; r < out.rows; ++r) {
      Vec y = load(sums + r * kTileColumns + lane) * scale * splat(row_scales[r]);
      if (addend.data) y = multiply_add(load_some(at(addend, r) + lane, count), beta, y);
      if (relu) y = max(splat(0), y);
      if (fired.data) y = where_positive(load_some(at(fired, r) + lane, count), y);
      store_some(at(out, r) + lane, y, count);
    }
  }
}

// Up to kBlockRows rows of the left factor, against a right one that is rounded already.
void multiply_rows(const Product& product, int first_row, RoundedBlocks& blocks) {
  const View left = part_of(product.left, first_row, kBlockRows, 0, kBlockDepth);
  const int depth = (left.columns + 1) / 2;
  const bool by_rows = left.column_stride == 1;
  const int row_stride = by_rows ? whole_vectors(left.columns) / 2 : 1;
  if (by_rows) {
    for (int r = 0; r < left.rows; ++r)
      blocks.left_scales[r] = round_row(at(left, r), left.columns, blocks.left + r * row_stride);
  } else {
    round_columns({left.data, left.columns, left.rows, left.column_stride}, kBlockRows, blocks.left,
                  blocks.left_scales);
  }
  alignas(64) float sums[kTileRows * kTileColumns];
  for (int column = 0; column < product.out.columns; column += kTileColumns)
    for (int row = 0; row < left.rows; row += kTileRows) {
      multiply_tile(Tile<int32_t>{
          blocks.left + row * row_stride, row_stride, by_rows ? 1 : kBlockRows,
          blocks.right + column * depth, kTileColumns, left.rows - row,
          whole_vectors(product.out.columns - column) / kLanes, depth, sums, kTileColumns});
      finish_tile(product, sums, blocks.left_scales + row, blocks.right_scales + column,
                  first_row + row, column);
    }
}

void multiply_block(const Product& product, RoundedBlocks& blocks) {
  const int depth = (product.right.rows + 1) / 2;
  for (int column = 0; column < product.out.columns; column += kTileColumns)
    round_columns(part_of(product.right, 0, kBlockDepth, column, kTileColumns), kTileColumns,
                  blocks.right + column * depth, blocks.right_scales + column);
  for (int row = 0; row < product.out.rows; row += kBlockRows) multiply_rows(product, row, blocks);
}

// The size that divides `count` most evenly into parts of at most `most`, in whole tiles.
inline int even_part(int count, int most) {
  const int parts = (count + most - 1) / most;
  return ((count + parts - 1) / parts + 63) / 64 * 64;
}

void multiply(const Product& whole, RoundedBlocks& blocks) {
  const int rows = whole.out.rows, columns = even_part(whole.out.columns, kBlockColumns);
  const int depth = even_part(whole.right.rows, kBlockDepth);
  for (int column = 0; column < whole.out.columns; column += columns)
    for (int k = 0; k < whole.right.rows; k += depth) {
      const bool first = k == 0, last = k + depth >= whole.right.rows;
      const auto beside = [&](const View& x) { return part_of(x, 0, rows, column, columns); };
      multiply_block({.left = part_of(whole.left, 0, rows, k, depth),
                      .right = part_of(whole.right, k, depth, column, columns),
                      .out = beside(whole.out),
                      .addend = beside(first ? whole.addend : whole.out),
                      .alpha = whole.alpha,
                      .beta = first ? whole.beta : 1,
                      .relu = last && whole.relu,
                      .fired = last ? beside(whole.fired) : View{}},
                     blocks);
    }
}

}  // namespace
}  // namespace seqglass::training
