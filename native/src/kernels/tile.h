// The innermost job of the int8 product: the only part that each instruction set does its own way.
#pragma once

#include <cstring>

#include "kernels/kernels.h"

namespace seqglass {
namespace {

struct Tile {
  const uint8_t* rows;    // [Rows][inputs]
  const int8_t* weights;  // kTilePanels panels
  size_t inputs;
  const int8_t* fetch;  // to prefetch from, a quarter as fast as `weights` is read
  int32_t* sums;        // receives [Rows][kTilePanels * kLanes]
  bool few_rows;        // so few that memory, not arithmetic, sets the pace
  bool bypass_cache = false;
};

// The four activations that one step multiplies with a panel.
inline int32_t four_bytes(const uint8_t* p) {
  int32_t bytes;
  std::memcpy(&bytes, p, sizeof bytes);
  return bytes;
}

inline int lowest_bit(uint64_t bits) {
#if defined(__GNUC__)
  return __builtin_ctzll(bits);
#else
  unsigned long index;
  _BitScanForward64(&index, bits);
  return index;
#endif
}

}  // namespace
}  // namespace seqglass
