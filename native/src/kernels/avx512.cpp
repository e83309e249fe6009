// The engine's kernels in AVX-512 with VNNI.
#include "kernels/vector/avx512.h"

#include "kernels/tile.h"

namespace seqglass {
namespace {

// sum += the four products in each lane. GCC copies the sum at every use of the intrinsic.
inline void add_products(__m512i& sum, __m512i activations, __m512i weights) {
#if defined(__GNUC__) && defined(__AVX512VNNI__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(activations), "v"(weights));
#else
  sum = _mm512_dpbusd_epi32(sum, activations, weights);
#endif
}

// 24 sums, 4 panels and one broadcast fill 29 of the 32 registers.
constexpr int kTileRows = 6, kTilePanels = 4, kZeroPoint = kActivationLimit;

template <int Rows>
void multiply_tile(const Tile& tile) {
  __m512i sums[Rows * kTilePanels];
  SEQGLASS_UNROLL
  for (__m512i& sum : sums) sum = _mm512_setzero_si512();
  for (size_t k = 0; k < tile.inputs; k += 4) {
    prefetch(tile.fetch + k * kLanes);
    __m512i panels[kTilePanels];
    SEQGLASS_UNROLL
    for (int p = 0; p < kTilePanels; ++p)
      panels[p] = _mm512_loadu_si512(tile.weights + (p * tile.inputs + k) * kLanes);
    SEQGLASS_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const __m512i four = _mm512_set1_epi32(four_bytes(tile.rows + r * tile.inputs + k));
      SEQGLASS_UNROLL
      for (int p = 0; p < kTilePanels; ++p)
        add_products(sums[r * kTilePanels + p], four, panels[p]);
    }
  }
  int32_t* out = tile.sums;
  SEQGLASS_UNROLL
  for (int i = 0; i < Rows * kTilePanels; ++i) _mm512_storeu_si512(out + i * kLanes, sums[i]);
}

}  // namespace
}  // namespace seqglass

#include "kernels/generic.h"

constinit const seqglass::Kernels seqglass::kAvx512Kernels = make_kernels("avx512");
