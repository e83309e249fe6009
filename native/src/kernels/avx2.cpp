// The engine's kernels in AVX2.
#include "kernels/vector/avx2.h"

#include "kernels/tile.h"

namespace seqglass {
namespace {

constexpr int kTileRows = 6, kTilePanels = 1, kZeroPoint = kActivationLimit;
constexpr int kStreamAhead = 2048;  // the bytes that one core reads while memory answers

inline void prefetch_non_temporal(const void* p) {
  _mm_prefetch(static_cast<const char*>(p), _MM_HINT_NTA);
}

// Nine multiplications for 256 products, where widening each step would take 16. See kRun.
template <int Rows>
void multiply_tile(const Tile& tile) {
  const __m256i ones = _mm256_set1_epi16(1);
  __m256i* sums = reinterpret_cast<__m256i*>(tile.sums);
  __m256i zero = _mm256_setzero_si256();
  keep_in_register(zero);  // Otherwise GCC clears the sums with a slow string instruction.
  for (int i = 0; i < 2 * Rows; ++i) sums[i] = zero;
  const uint8_t* rows = tile.rows;
  const int8_t *weights = tile.weights, *fetch = tile.fetch;
  const size_t inputs = tile.inputs;
  const bool few_rows = tile.few_rows, bypass_cache = tile.bypass_cache;
  for (const uint8_t* end = rows + inputs; rows < end; rows += kRun, fetch += kRun * kLanes / 4) {
    if (!few_rows)
      for (int line = 0; line < kRun * kLanes / 4; line += 64) prefetch(fetch + line);
    else if (bypass_cache)
      for (int line = 0; line < kRun * kLanes; line += 64)
        prefetch_non_temporal(weights + 2 * kStreamAhead + line);
    else
      for (int line = 0; line < kRun * kLanes; line += 64) prefetch(weights + kStreamAhead + line);
    __m256i partial[Rows][2];
    SEQGLASS_UNROLL
    for (int k = 0; k < kRun; k += 4, weights += 4 * kLanes) {
      __m256i panel[2] = {load256(weights), load256(weights + 32)};
      keep_in_register(panel[0]);
      keep_in_register(panel[1]);
      SEQGLASS_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const __m256i four = _mm256_set1_epi32(four_bytes(rows + r * inputs + k));
        SEQGLASS_UNROLL
        for (int half = 0; half < 2; ++half) {
          const __m256i pairs = _mm256_maddubs_epi16(four, panel[half]);
          partial[r][half] = k ? _mm256_add_epi16(partial[r][half], pairs) : pairs;
          keep_in_register(partial[r][half]);
        }
      }
    }
    SEQGLASS_UNROLL
    for (int i = 0; i < 2 * Rows; ++i)
      sums[i] = _mm256_add_epi32(sums[i], _mm256_madd_epi16(partial[i / 2][i % 2], ones));
  }
}

}  // namespace
}  // namespace seqglass

#include "kernels/generic.h"

constinit const seqglass::Kernels seqglass::kAvx2Kernels = make_kernels("avx2");
