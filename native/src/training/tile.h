// The innermost loop of every product, in integers or floats, and vectors that are not full.
#pragma once

#include "training/kernels.h"

namespace seqglass::training {
namespace {

constexpr int kTileColumns = kTileVectors * kLanes;

inline int least(int a, int b) { return a < b ? a : b; }
inline int whole_vectors(int count) { return (count + kLanes - 1) / kLanes * kLanes; }
inline float* at(const View& x, int row, int column = 0) {
  return x.data + row * x.row_stride + column * x.column_stride;
}

inline View transposed(const View& x) {
  return {x.data, x.columns, x.rows, x.column_stride, x.row_stride};
}

// The first `count` lanes, or all of them if it is larger.
inline Vec load_some(const float* p, int count, float others = 0) {
  if (count >= kLanes) [[likely]]
    return load(p);
  float lanes[kLanes];
  for (int i = 0; i < kLanes; ++i) lanes[i] = i < count ? p[i] : others;
  return load(lanes);
}

inline void store_some(float* p, Vec x, int count) {
  if (count >= kLanes) [[likely]]
    return store(p, x);
  float lanes[kLanes];
  store(lanes, x);
  for (int i = 0; i < count; ++i) p[i] = lanes[i];
}

inline Vec load_all(const float* p) { return load(p); }
inline Vec repeat(float x) { return splat(x); }
inline Vec as_floats(Vec x) { return x; }

// out[rows][vectors * kLanes] = left[rows][depth] * right[depth][vectors * kLanes]
template <typename Element>
struct Tile {
  const Element* left;
  ptrdiff_t left_row_stride, left_step;
  const Element* right;
  ptrdiff_t right_step;
  int rows, vectors, depth;  // Rows and vectors beyond one tile are left out.
  float* out;
  ptrdiff_t out_stride;
};

template <int Vectors = kTileVectors, typename Element>
void multiply_tile(const Tile<Element> tile) {
  if constexpr (Vectors > 1)
    if (tile.vectors < Vectors) return multiply_tile<Vectors - 1>(tile);
  using Lanes = decltype(repeat(Element{}));
  const Element* left[kTileRows];  // A short tile repeats its last row.
  Lanes sums[kTileRows * Vectors];
  SEQGLASS_UNROLL
  for (int r = 0; r < kTileRows; ++r)
    left[r] = tile.left + least(r, tile.rows - 1) * tile.left_row_stride;
  SEQGLASS_UNROLL
  for (int i = 0; i < kTileRows * Vectors; ++i) sums[i] = repeat(Element{});
  for (ptrdiff_t k = 0, i = 0, j = 0; k < tile.depth;
       ++k, i += tile.left_step, j += tile.right_step) {
    Lanes right[Vectors];
    SEQGLASS_UNROLL
    for (int v = 0; v < Vectors; ++v) right[v] = load_all(tile.right + j + v * kLanes);
    SEQGLASS_UNROLL
    for (int r = 0; r < kTileRows; ++r) {
      const Lanes factor = repeat(left[r][i]);
      SEQGLASS_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[r * Vectors + v] = multiply_add(factor, right[v], sums[r * Vectors + v]);
    }
  }
  SEQGLASS_UNROLL
  for (int r = 0; r < kTileRows; ++r) {
    float* out = tile.out + least(r, tile.rows - 1) * tile.out_stride;
    SEQGLASS_UNROLL
    for (int v = 0; v < Vectors; ++v) store(out + v * kLanes, as_floats(sums[r * Vectors + v]));
  }
}

}  // namespace
}  // namespace seqglass::training
