// Plain C++ for any CPU, and the definition of what the vector instruction sets must do.
#pragma once

#include <bit>
#include <cmath>

#include "kernels/vector/common.h"

namespace seqglass {
namespace {

struct Vec {
  float lane[kLanes];
};

template <typename Function>
Vec each(Function value_of) {
  Vec result;
  for (int i = 0; i < kLanes; ++i) result.lane[i] = value_of(i);
  return result;
}

// Rounds to the nearest whole number. NaN, which an int cannot hold, becomes the lower bound.
inline int to_small_int(float x) {
  constexpr float kShift = 0x1.8p23f;  // At this size a float has no bits for a fraction.
  const float bounded = x > -127 ? (x < 127 ? x : 127) : -127;
  return std::bit_cast<int32_t>(bounded + kShift) - std::bit_cast<int32_t>(kShift);
}

// clang-format off
inline Vec splat(float x) { return each([&](int) { return x; }); }
inline Vec load(const float* p) { return each([&](int i) { return p[i]; }); }
inline Vec load(const int32_t* p) { return each([&](int i) { return static_cast<float>(p[i]); }); }
inline Vec load(const int8_t* p) { return each([&](int i) { return static_cast<float>(p[i]); }); }
inline Vec load(const bfloat16* p) {
  return each([&](int i) { return std::bit_cast<float>(uint32_t{p[i]} << 16); });
}
inline Vec operator+(Vec a, Vec b) { return each([&](int i) { return a.lane[i] + b.lane[i]; }); }
inline Vec operator-(Vec a, Vec b) { return each([&](int i) { return a.lane[i] - b.lane[i]; }); }
inline Vec operator*(Vec a, Vec b) { return each([&](int i) { return a.lane[i] * b.lane[i]; }); }
inline Vec operator/(Vec a, Vec b) { return each([&](int i) { return a.lane[i] / b.lane[i]; }); }
inline Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
inline Vec max(Vec a, Vec b) {
  return each([&](int i) { return a.lane[i] > b.lane[i] ? a.lane[i] : b.lane[i]; });
}
inline Vec min(Vec a, Vec b) {
  return each([&](int i) { return a.lane[i] < b.lane[i] ? a.lane[i] : b.lane[i]; });
}
inline Vec sqrt(Vec x) { return each([&](int i) { return std::sqrt(x.lane[i]); }); }
inline Vec round(Vec x) { return each([&](int i) { return static_cast<float>(to_small_int(x.lane[i])); }); }
inline Vec power_of_two(Vec n) {
  return each([&](int i) { return std::bit_cast<float>((to_small_int(n.lane[i]) + 127) << 23); });
}
// clang-format on

inline void store(float* p, Vec x) { std::memcpy(p, x.lane, sizeof x.lane); }

inline void store(uint8_t* p, Vec x) {
  for (int i = 0; i < kLanes; ++i) p[i] = static_cast<uint8_t>(to_small_int(x.lane[i]));
}

inline void store(bfloat16* p, Vec x) {
  for (int i = 0; i < kLanes; ++i)
    p[i] = static_cast<bfloat16>((std::bit_cast<uint32_t>(x.lane[i]) + 0x8000) >> 16);
}

inline float total(Vec x) {
  for (int half = kLanes / 2; half; half /= 2)
    for (int i = 0; i < half; ++i) x.lane[i] += x.lane[i + half];
  return x.lane[0];
}

inline float largest(Vec x) {
  float high = x.lane[0];
  for (float value : x.lane) high = value > high ? value : high;
  return high;
}

// One bit for each lane.
inline unsigned at_least(Vec a, Vec b) {
  unsigned lanes = 0;
  for (int i = 0; i < kLanes; ++i) lanes |= unsigned{a.lane[i] >= b.lane[i]} << i;
  return lanes;
}

// Replaces the bits of `mask` in each float's representation.
inline Vec with_low_bits(Vec x, int mask, int bits) {
  return each([&](int i) {
    return std::bit_cast<float>((std::bit_cast<int32_t>(x.lane[i]) & ~mask) | bits);
  });
}

inline void prefetch(const void*) {}

}  // namespace
}  // namespace seqglass
