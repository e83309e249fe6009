// Training's kernels in AVX-512 with VNNI.
#include "kernels/vector/avx512.h"

namespace seqglass::training {
namespace {

using Words = __m512i;

inline Words load_all(const int32_t* p) { return _mm512_loadu_si512(p); }
inline Words repeat(int32_t x) { return _mm512_set1_epi32(x); }
inline Vec as_floats(Words x) { return {_mm512_cvtepi32_ps(x)}; }

// GCC copies the sum at every use of the intrinsic.
inline Words multiply_add(Words a, Words b, Words sum) {
#if defined(__GNUC__) && defined(__AVX512VNNI__)
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
  sum = _mm512_dpwssd_epi32(sum, a, b);
#endif
  return sum;
}

inline void store_neighbours(int32_t* p, Vec x) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(p),
                      _mm512_cvtepi32_epi16(_mm512_cvtps_epi32(x.all)));
}
inline void store_pairs(int32_t* p, Vec first, Vec second) {
  const __m512i high = _mm512_slli_epi32(_mm512_cvtps_epi32(second.all), 16);
  _mm512_storeu_si512(p, _mm512_mask_blend_epi16(0xAAAAAAAA, _mm512_cvtps_epi32(first.all), high));
}

inline Vec where_positive(Vec test, Vec x) {
  return {
      _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(test.all, _mm512_setzero_ps(), _CMP_GT_OQ), x.all)};
}

// 24 sums, 4 vectors and one broadcast fill 29 of the 32 registers.
constexpr int kTileRows = 6, kTileVectors = 4;

}  // namespace
}  // namespace seqglass::training

#include "training/generic.h"

constinit const seqglass::training::Kernels seqglass::training::kAvx512Kernels =
    make_kernels("avx512");
