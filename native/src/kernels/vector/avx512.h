// x86 with AVX-512 and VNNI. A Vec is one register.
#pragma once

#include <immintrin.h>

#include "kernels/vector/common.h"

namespace seqglass {
namespace {

struct Vec {
  __m512 all;
};

inline __m256i load256(const void* p) { return _mm256_loadu_si256(static_cast<const __m256i*>(p)); }

inline Vec splat(float x) { return {_mm512_set1_ps(x)}; }
inline Vec load(const float* p) { return {_mm512_loadu_ps(p)}; }
inline Vec load(const int32_t* p) { return {_mm512_cvtepi32_ps(_mm512_loadu_si512(p))}; }
inline Vec load(const int8_t* p) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(p));
  return {_mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(bytes))};
}
inline Vec load(const bfloat16* p) {
  return {_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(load256(p)), 16))};
}

inline void store(float* p, Vec x) { _mm512_storeu_ps(p, x.all); }
inline void store(uint8_t* p, Vec x) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(p), _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(x.all)));
}
inline void store(bfloat16* p, Vec x) {
  const __m512i rounded = _mm512_add_epi32(_mm512_castps_si512(x.all), _mm512_set1_epi32(0x8000));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(p),
                      _mm512_cvtepi32_epi16(_mm512_srli_epi32(rounded, 16)));
}

inline Vec operator+(Vec a, Vec b) { return {_mm512_add_ps(a.all, b.all)}; }
inline Vec operator-(Vec a, Vec b) { return {_mm512_sub_ps(a.all, b.all)}; }
inline Vec operator*(Vec a, Vec b) { return {_mm512_mul_ps(a.all, b.all)}; }
inline Vec operator/(Vec a, Vec b) { return {_mm512_div_ps(a.all, b.all)}; }
inline Vec multiply_add(Vec a, Vec b, Vec c) { return {_mm512_fmadd_ps(a.all, b.all, c.all)}; }
inline Vec max(Vec a, Vec b) { return {_mm512_max_ps(a.all, b.all)}; }
inline Vec min(Vec a, Vec b) { return {_mm512_min_ps(a.all, b.all)}; }
inline Vec sqrt(Vec x) { return {_mm512_sqrt_ps(x.all)}; }
inline Vec round(Vec x) { return {_mm512_cvtepi32_ps(_mm512_cvtps_epi32(x.all))}; }
inline Vec power_of_two(Vec n) {
  const __m512i biased = _mm512_add_epi32(_mm512_cvtps_epi32(n.all), _mm512_set1_epi32(127));
  return {_mm512_castsi512_ps(_mm512_slli_epi32(biased, 23))};
}
inline float total(Vec x) { return _mm512_reduce_add_ps(x.all); }
inline float largest(Vec x) { return _mm512_reduce_max_ps(x.all); }
inline unsigned at_least(Vec a, Vec b) { return _mm512_cmp_ps_mask(a.all, b.all, _CMP_GE_OQ); }

inline Vec with_low_bits(Vec x, int mask, int bits) {
  const __m512i high = _mm512_and_si512(_mm512_castps_si512(x.all), _mm512_set1_epi32(~mask));
  return {_mm512_castsi512_ps(_mm512_or_si512(high, _mm512_set1_epi32(bits)))};
}

inline void prefetch(const void* p) { _mm_prefetch(static_cast<const char*>(p), _MM_HINT_T1); }

}  // namespace
}  // namespace seqglass
