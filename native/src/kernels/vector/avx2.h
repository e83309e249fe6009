// x86 with AVX2 and FMA. A Vec is two registers.
#pragma once

#include <immintrin.h>

#include "kernels/vector/common.h"

namespace seqglass {
namespace {

struct Vec {
  __m256 low, high;
};

inline __m256i load256(const void* p) { return _mm256_loadu_si256(static_cast<const __m256i*>(p)); }
inline __m128i load128(const void* p) { return _mm_loadu_si128(static_cast<const __m128i*>(p)); }

inline Vec splat(float x) { return {_mm256_set1_ps(x), _mm256_set1_ps(x)}; }
inline Vec load(const float* p) { return {_mm256_loadu_ps(p), _mm256_loadu_ps(p + 8)}; }
inline Vec load(const int32_t* p) {
  return {_mm256_cvtepi32_ps(load256(p)), _mm256_cvtepi32_ps(load256(p + 8))};
}
inline Vec load(const int8_t* p) {
  const auto widen = [](const void* eight) {
    const __m128i bytes = _mm_loadl_epi64(static_cast<const __m128i*>(eight));
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes));
  };
  return {widen(p), widen(p + 8)};
}
inline Vec load(const bfloat16* p) {
  const auto widen = [](__m128i x) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(x), 16));
  };
  return {widen(load128(p)), widen(load128(p + 8))};
}

inline void store(float* p, Vec x) {
  _mm256_storeu_ps(p, x.low);
  _mm256_storeu_ps(p + 8, x.high);
}

// Packing works within each half of a register, so the quarters need putting back in order.
inline __m256i pack_in_order(__m256i low, __m256i high) {
  return _mm256_permute4x64_epi64(_mm256_packus_epi32(low, high), 0b11'01'10'00);
}
inline void store(uint8_t* p, Vec x) {
  const __m256i words = pack_in_order(_mm256_cvtps_epi32(x.low), _mm256_cvtps_epi32(x.high));
  _mm_storeu_si128(
      reinterpret_cast<__m128i*>(p),
      _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
}
inline void store(bfloat16* p, Vec x) {
  const auto top = [](__m256 y) {
    const __m256i rounded = _mm256_add_epi32(_mm256_castps_si256(y), _mm256_set1_epi32(0x8000));
    return _mm256_srli_epi32(rounded, 16);
  };
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(p), pack_in_order(top(x.low), top(x.high)));
}

inline Vec operator+(Vec a, Vec b) {
  return {_mm256_add_ps(a.low, b.low), _mm256_add_ps(a.high, b.high)};
}
inline Vec operator-(Vec a, Vec b) {
  return {_mm256_sub_ps(a.low, b.low), _mm256_sub_ps(a.high, b.high)};
}
inline Vec operator*(Vec a, Vec b) {
  return {_mm256_mul_ps(a.low, b.low), _mm256_mul_ps(a.high, b.high)};
}
inline Vec operator/(Vec a, Vec b) {
  return {_mm256_div_ps(a.low, b.low), _mm256_div_ps(a.high, b.high)};
}
inline Vec multiply_add(Vec a, Vec b, Vec c) {
  return {_mm256_fmadd_ps(a.low, b.low, c.low), _mm256_fmadd_ps(a.high, b.high, c.high)};
}
inline Vec max(Vec a, Vec b) {
  return {_mm256_max_ps(a.low, b.low), _mm256_max_ps(a.high, b.high)};
}
inline Vec min(Vec a, Vec b) {
  return {_mm256_min_ps(a.low, b.low), _mm256_min_ps(a.high, b.high)};
}
inline Vec sqrt(Vec x) { return {_mm256_sqrt_ps(x.low), _mm256_sqrt_ps(x.high)}; }
inline Vec round(Vec x) {
  constexpr int kNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
  return {_mm256_round_ps(x.low, kNearest), _mm256_round_ps(x.high, kNearest)};
}
inline Vec power_of_two(Vec n) {
  const auto as_exponent = [](__m256 x) {
    const __m256i biased = _mm256_add_epi32(_mm256_cvtps_epi32(x), _mm256_set1_epi32(127));
    return _mm256_castsi256_ps(_mm256_slli_epi32(biased, 23));
  };
  return {as_exponent(n.low), as_exponent(n.high)};
}

template <typename Operation>
inline float fold(__m256 x, Operation combine) {
  __m128 four = combine(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
  four = combine(four, _mm_movehl_ps(four, four));
  return _mm_cvtss_f32(combine(four, _mm_movehdup_ps(four)));
}
inline float total(Vec x) {
  return fold(_mm256_add_ps(x.low, x.high), [](__m128 a, __m128 b) { return _mm_add_ps(a, b); });
}
inline float largest(Vec x) {
  return fold(_mm256_max_ps(x.low, x.high), [](__m128 a, __m128 b) { return _mm_max_ps(a, b); });
}

inline unsigned at_least(Vec a, Vec b) {
  return _mm256_movemask_ps(_mm256_cmp_ps(a.low, b.low, _CMP_GE_OQ)) |
         _mm256_movemask_ps(_mm256_cmp_ps(a.high, b.high, _CMP_GE_OQ)) << 8;
}

inline Vec with_low_bits(Vec x, int mask, int bits) {
  const auto replace = [&](__m256 y) {
    const __m256i high = _mm256_and_si256(_mm256_castps_si256(y), _mm256_set1_epi32(~mask));
    return _mm256_castsi256_ps(_mm256_or_si256(high, _mm256_set1_epi32(bits)));
  };
  return {replace(x.low), replace(x.high)};
}

inline void prefetch(const void* p) { _mm_prefetch(static_cast<const char*>(p), _MM_HINT_T1); }

// Left alone, compilers regroup the tile's additions until the registers spill.
inline void keep_in_register([[maybe_unused]] __m256i& x) {
#if defined(__GNUC__)
  asm volatile("" : "+x"(x));
#endif
}

}  // namespace
}  // namespace seqglass
