// 64-bit Arm with the dot-product instructions. A Vec is four registers.
#pragma once

#include <arm_neon.h>

#include "kernels/vector/common.h"

namespace seqglass {
namespace {

struct Vec {
  float32x4_t part[4];
};

template <typename Function>
inline Vec each(Function part_of) {
  return {{part_of(0), part_of(1), part_of(2), part_of(3)}};
}

// clang-format off
inline Vec splat(float x) { return each([&](int) { return vdupq_n_f32(x); }); }
inline Vec load(const float* p) { return each([&](int i) { return vld1q_f32(p + 4 * i); }); }
inline Vec load(const int32_t* p) {
  return each([&](int i) { return vcvtq_f32_s32(vld1q_s32(p + 4 * i)); });
}
inline Vec load(const int8_t* p) {
  const int16x8_t halves[2] = {vmovl_s8(vld1_s8(p)), vmovl_s8(vld1_s8(p + 8))};
  return each([&](int i) {
    return vcvtq_f32_s32(i % 2 ? vmovl_high_s16(halves[i / 2]) : vmovl_s16(vget_low_s16(halves[i / 2])));
  });
}
inline Vec load(const bfloat16* p) {
  return each([&](int i) { return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(p + 4 * i), 16)); });
}
inline Vec operator+(Vec a, Vec b) {
  return each([&](int i) { return vaddq_f32(a.part[i], b.part[i]); });
}
inline Vec operator-(Vec a, Vec b) {
  return each([&](int i) { return vsubq_f32(a.part[i], b.part[i]); });
}
inline Vec operator*(Vec a, Vec b) {
  return each([&](int i) { return vmulq_f32(a.part[i], b.part[i]); });
}
inline Vec operator/(Vec a, Vec b) {
  return each([&](int i) { return vdivq_f32(a.part[i], b.part[i]); });
}
inline Vec multiply_add(Vec a, Vec b, Vec c) {
  return each([&](int i) { return vfmaq_f32(c.part[i], a.part[i], b.part[i]); });
}
inline Vec max(Vec a, Vec b) { return each([&](int i) { return vmaxq_f32(a.part[i], b.part[i]); }); }
inline Vec min(Vec a, Vec b) { return each([&](int i) { return vminq_f32(a.part[i], b.part[i]); }); }
inline Vec sqrt(Vec x) { return each([&](int i) { return vsqrtq_f32(x.part[i]); }); }
inline Vec round(Vec x) { return each([&](int i) { return vrndnq_f32(x.part[i]); }); }
// clang-format on

inline Vec power_of_two(Vec n) {
  return each([&](int i) {
    const int32x4_t biased = vaddq_s32(vcvtnq_s32_f32(n.part[i]), vdupq_n_s32(127));
    return vreinterpretq_f32_s32(vshlq_n_s32(biased, 23));
  });
}

inline void store(float* p, Vec x) {
  for (int i = 0; i < 4; ++i) vst1q_f32(p + 4 * i, x.part[i]);
}
inline void store(uint8_t* p, Vec x) {
  const auto words = [&](int i) { return vmovn_s32(vcvtnq_s32_f32(x.part[i])); };
  for (int i = 0; i < 4; i += 2)
    vst1_u8(p + 4 * i, vreinterpret_u8_s8(vmovn_s16(vcombine_s16(words(i), words(i + 1)))));
}
inline void store(bfloat16* p, Vec x) {
  for (int i = 0; i < 4; ++i)
    vst1_u16(p + 4 * i, vrshrn_n_u32(vreinterpretq_u32_f32(x.part[i]), 16));
}

inline float total(Vec x) {
  const float32x4_t four =
      vaddq_f32(vaddq_f32(x.part[0], x.part[2]), vaddq_f32(x.part[1], x.part[3]));
  return vaddv_f32(vadd_f32(vget_low_f32(four), vget_high_f32(four)));
}
inline float largest(Vec x) {
  return vmaxvq_f32(vmaxq_f32(vmaxq_f32(x.part[0], x.part[1]), vmaxq_f32(x.part[2], x.part[3])));
}
inline unsigned at_least(Vec a, Vec b) {
  constexpr uint32_t kBits[4] = {1, 2, 4, 8};
  unsigned lanes = 0;
  for (int i = 0; i < 4; ++i)
    lanes |= vaddvq_u32(vandq_u32(vcgeq_f32(a.part[i], b.part[i]), vld1q_u32(kBits))) << 4 * i;
  return lanes;
}

inline Vec with_low_bits(Vec x, int mask, int bits) {
  return each([&](int i) {
    const int32x4_t high = vandq_s32(vreinterpretq_s32_f32(x.part[i]), vdupq_n_s32(~mask));
    return vreinterpretq_f32_s32(vorrq_s32(high, vdupq_n_s32(bits)));
  });
}

inline void prefetch(const void* p) { __builtin_prefetch(p); }

}  // namespace
}  // namespace seqglass
