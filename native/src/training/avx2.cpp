// Training's kernels in AVX2.
#include "kernels/vector/avx2.h"

namespace seqglass::training {
namespace {

struct Words {
  __m256i low, high;
};

inline void store256(int32_t* p, __m256i x) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(p), x);
}

inline Words load_all(const int32_t* p) { return {load256(p), load256(p + 8)}; }
inline Words repeat(int32_t x) { return {_mm256_set1_epi32(x), _mm256_set1_epi32(x)}; }
inline Vec as_floats(Words x) { return {_mm256_cvtepi32_ps(x.low), _mm256_cvtepi32_ps(x.high)}; }

inline Words multiply_add(Words a, Words b, Words sum) {
  sum.low = _mm256_add_epi32(sum.low, _mm256_madd_epi16(a.low, b.low));
  keep_in_register(sum.low);
  sum.high = _mm256_add_epi32(sum.high, _mm256_madd_epi16(a.high, b.high));
  keep_in_register(sum.high);
  return sum;
}

inline void store_neighbours(int32_t* p, Vec x) {
  const __m256i packed = _mm256_packs_epi32(_mm256_cvtps_epi32(x.low), _mm256_cvtps_epi32(x.high));
  store256(p, _mm256_permute4x64_epi64(packed, 0b11'01'10'00));
}
inline void store_pairs(int32_t* p, Vec first, Vec second) {
  const auto pair = [](__m256 a, __m256 b) {
    const __m256i high = _mm256_slli_epi32(_mm256_cvtps_epi32(b), 16);
    return _mm256_blend_epi16(_mm256_cvtps_epi32(a), high, 0xAA);
  };
  store256(p, pair(first.low, second.low));
  store256(p + 8, pair(first.high, second.high));
}

inline Vec where_positive(Vec test, Vec x) {
  const auto keep = [](__m256 a, __m256 b) {
    return _mm256_and_ps(_mm256_cmp_ps(a, _mm256_setzero_ps(), _CMP_GT_OQ), b);
  };
  return {keep(test.low, x.low), keep(test.high, x.high)};
}

// 12 sums, 2 halves of a vector, a broadcast and a product fill the 16 registers.
constexpr int kTileRows = 6, kTileVectors = 1;

}  // namespace
}  // namespace seqglass::training

#include "training/generic.h"

constinit const seqglass::training::Kernels seqglass::training::kAvx2Kernels = make_kernels("avx2");
