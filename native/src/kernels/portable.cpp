// The engine's kernels in plain C++.
#include "kernels/vector/portable.h"

#include "kernels/tile.h"

namespace seqglass {
namespace {

constexpr int kTileRows = 1, kTilePanels = 1, kZeroPoint = 0;

template <int Rows>
void multiply_tile(const Tile& tile) {
  int32_t sums[kLanes] = {};
  for (size_t run = 0; run < tile.inputs; run += kRun) {
    int16_t partial[kLanes * 4] = {};  // 16 bits suffice for a run, and compilers vectorise them
    for (size_t k = run; k < run + kRun; k += 4)
      for (int column = 0; column < kLanes; ++column)
        for (int i = 0; i < 4; ++i)
          partial[column * 4 + i] += static_cast<int16_t>(
              static_cast<int8_t>(tile.rows[k + i]) * tile.weights[k * kLanes + column * 4 + i]);
    for (int column = 0; column < kLanes; ++column)
      for (int i = 0; i < 4; ++i) sums[column] += partial[column * 4 + i];
  }
  std::memcpy(tile.sums, sums, sizeof sums);
}

}  // namespace
}  // namespace seqglass

#include "kernels/generic.h"

constinit const seqglass::Kernels seqglass::kPortableKernels = make_kernels("portable");
