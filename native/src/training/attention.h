// Equation 1 and its gradients for one head of one sentence, in float32.
#pragma once

#include "kernels/vector/functions.h"
#include "training/tile.h"

namespace seqglass::training {
namespace {

// out = left * right. The rows of `right` and `out` are padded to whole vectors.
void multiply_floats(const View& left, const View& right, const View& out) {
  const int columns = whole_vectors(right.columns);
  for (int column = 0; column < columns; column += kTileColumns)
    for (int row = 0; row < left.rows; row += kTileRows)
      multiply_tile(Tile<float>{at(left, row), left.row_stride, left.column_stride,
                                right.data + column, right.row_stride, left.rows - row,
                                (columns - column) / kLanes, left.columns, at(out, row, column),
                                out.row_stride});
}

// A copy of the transpose of `x`, with zeros up to whole vectors.
View copy_transposed(const View x, float* room) {
  const int padded = whole_vectors(x.rows);
  for (int i = 0; i < x.columns; ++i) store(room + (i + 1) * padded - kLanes, splat(0));
  for (int token = 0; token < x.rows; ++token)
    for (int i = 0; i < x.columns; ++i) room[i * padded + token] = x.data[token * x.row_stride + i];
  return {room, x.columns, x.rows, padded};
}

void attend(const Attention& a, const View& mask) {
  const auto& [query, key, value, out] = a.head;
  multiply_floats(query, copy_transposed(key, a.scratch), a.weights);
  // Softmax. Each stage runs over all rows, which are short, so that the CPU overlaps them.
  const auto for_rows = [&](auto stage) {
    for (int q = 0; q < query.rows; ++q) stage(at(a.weights, q), q, whole_vectors(key.rows));
  };
  for_rows([&](float* scores, int q, int padded) {
    Vec high = splat(kImpossible);
    for (int k = 0; k < padded; k += kLanes) {
      const Vec offsets = load_some(at(mask, q) + k, key.rows - k, kImpossible);
      store(scores + k, multiply_add(load(scores + k), splat(a.scale), offsets));
      high = max(high, load(scores + k));
    }
    high = splat(largest(high));
    for (int k = 0; k < padded; k += kLanes) store(scores + k, load(scores + k) - high);
  });
  for_rows([](float* scores, int, int padded) {
    for (int k = 0; k < padded; k += kLanes) store(scores + k, exp(load(scores + k)));
  });
  for_rows([](float* scores, int, int padded) {
    Vec sums = splat(0);
    for (int k = 0; k < padded; k += kLanes) sums = sums + load(scores + k);
    const Vec inverse = splat(1 / total(sums));
    for (int k = 0; k < padded; k += kLanes) store(scores + k, load(scores + k) * inverse);
  });
  multiply_floats(a.weights, value, out);
}

void attend_backward(const Attention& a, const Head& gradients) {
  const auto& [query, key, value, out] = a.head;
  const int padded = whole_vectors(key.rows);
  const View scores{a.scratch + key.columns * padded, query.rows, key.rows, padded};
  multiply_floats(transposed(a.weights), gradients.out, gradients.value);
  multiply_floats(gradients.out, copy_transposed(value, a.scratch), scores);
  for (int q = 0; q < query.rows; ++q) {  // from the weights' gradient to the scores'
    const float* weights = at(a.weights, q);
    float* row = at(scores, q);
    const Vec mean = splat(dot(weights, row, padded));
    for (int k = 0; k < padded; k += kLanes)
      store(row + k, (load(row + k) - mean) * load(weights + k) * splat(a.scale));
  }
  multiply_floats(scores, key, gradients.query);
  multiply_floats(transposed(scores), query, gradients.key);
}

}  // namespace
}  // namespace seqglass::training
