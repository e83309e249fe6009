// Functions of a Vec, written once. Include the header of one instruction set first.
#pragma once

namespace seqglass {
namespace {

// exp(x) = 2^n * exp(r), with |r| <= ln(2) / 2. The floor keeps later products from going denormal.
inline Vec exp(Vec x) {
  x = min(max(x, splat(-60.f)), splat(60.f));
  const Vec n = round(x * splat(1.44269504f));
  const Vec r = multiply_add(n, splat(-0.69314718f), x);
  Vec series = multiply_add(r, splat(1.f / 720), splat(1.f / 120));
  series = multiply_add(series, r, splat(1.f / 24));
  series = multiply_add(series, r, splat(1.f / 6));
  series = multiply_add(series, r, splat(0.5f));
  series = multiply_add(series, r, splat(1.f));
  return multiply_add(series, r, splat(1.f)) * power_of_two(n);
}

inline Vec abs(Vec x) { return max(x, splat(0) - x); }

inline float largest_of(const float* x, int count) {
  Vec high = splat(kImpossible);
  for (int i = 0; i < count; i += kLanes) high = max(high, load(x + i));
  return largest(high);
}

template <typename Element>
float dot(const Element* weights, const float* x, int count) {
  Vec sums = splat(0);
  for (int i = 0; i < count; i += kLanes) sums = multiply_add(load(weights + i), load(x + i), sums);
  return total(sums);
}

}  // namespace
}  // namespace seqglass
