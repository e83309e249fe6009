// The engine's kernels in NEON.
#include "kernels/vector/neon.h"

#include "kernels/tile.h"

namespace seqglass {
namespace {

constexpr int kTileRows = 4, kTilePanels = 1, kZeroPoint = 0;

// Multiplies the four inputs at position `Step` of each row's sixteen.
template <int Step, int Rows>
inline void add_products(int32x4_t (&sums)[Rows][4], const int8x16_t (&rows)[Rows],
                         const int8_t* weights) {
  SEQGLASS_UNROLL
  for (int part = 0; part < 4; ++part) {
    const int8x16_t four_columns = vld1q_s8(weights + (Step * 4 + part) * 16);
    SEQGLASS_UNROLL
    for (int r = 0; r < Rows; ++r)
      sums[r][part] = vdotq_laneq_s32(sums[r][part], four_columns, rows[r], Step);
  }
  if constexpr (Step < 3) add_products<Step + 1>(sums, rows, weights);
}

template <int Rows>
void multiply_tile(const Tile& tile) {
  int32x4_t sums[Rows][4] = {};
  for (size_t k = 0; k < tile.inputs; k += 16) {
    prefetch(tile.fetch + k * kLanes / 4);
    int8x16_t rows[Rows];
    SEQGLASS_UNROLL
    for (int r = 0; r < Rows; ++r)
      rows[r] = vreinterpretq_s8_u8(vld1q_u8(tile.rows + r * tile.inputs + k));
    add_products<0>(sums, rows, tile.weights + k * kLanes);
  }
  int32_t* out = tile.sums;
  SEQGLASS_UNROLL
  for (int i = 0; i < Rows * 4; ++i) vst1q_s32(out + i * 4, sums[i / 4][i % 4]);
}

}  // namespace
}  // namespace seqglass

#include "kernels/generic.h"

constinit const seqglass::Kernels seqglass::kNeonKernels = make_kernels("neon");
