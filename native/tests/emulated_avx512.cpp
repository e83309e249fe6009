// An avx512.cpp compiled against SIMDe, which imitates each instruction with narrower ones.
#include <immintrin.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// Debian's SIMDe lacks these.
namespace {

template <typename Vector, typename To, typename From, typename Source>
Vector convert(Source source) {
  std::array<To, 16> lanes;
  std::ranges::transform(std::bit_cast<std::array<From, 16>>(source), lanes.begin(), [](From x) {
    if constexpr (std::is_floating_point_v<From>)
      return static_cast<To>(std::lrint(x));
    else
      return static_cast<To>(x);
  });
  return std::bit_cast<Vector>(lanes);
}

template <typename Operation>
float reduce(simde__m512 x, Operation combine) {
  const auto lanes = std::bit_cast<std::array<float, 16>>(x);
  return std::accumulate(lanes.begin() + 1, lanes.end(), lanes[0], combine);
}

}  // namespace

#define _mm512_cvtepi8_epi32 convert<simde__m512i, int32_t, int8_t>
#define _mm512_cvtepu16_epi32 convert<simde__m512i, int32_t, uint16_t>
#define _mm512_cvtepi32_epi16 convert<simde__m256i, int16_t, int32_t>
#define _mm512_cvtepi32_epi8 convert<simde__m128i, int8_t, int32_t>
#define _mm512_cvtepi32_ps convert<simde__m512, float, int32_t>
#define _mm512_cvtps_epi32 convert<simde__m512i, int32_t, float>
#define _mm512_reduce_add_ps(x) reduce(x, std::plus{})
#define _mm512_reduce_max_ps(x) reduce(x, std::ranges::max)

#define kAvx512Kernels kEmulatedAvx512Kernels
#include SEQGLASS_EMULATED_SOURCE
