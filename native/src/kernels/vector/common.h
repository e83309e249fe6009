// The vector layer, which the engine's kernels and training's share. Each header beside this one
// defines a Vec of 16 floats for one instruction set, with the operations that portable.h lists.
#pragma once

#include <cstdint>
#include <cstring>

// Tiles live in registers only if their loops are unrolled.
#if defined(__GNUC__)
#define SEQGLASS_UNROLL _Pragma("GCC unroll 32")
#else
#include <intrin.h>
#define SEQGLASS_UNROLL
#endif

namespace seqglass {

constexpr int kLanes = 16;  // floats in a vector, and columns in a panel of weights

// Stands for minus infinity, which would turn to NaN when subtracted from itself.
constexpr float kImpossible = -1e30f;

using bfloat16 = uint16_t;

}  // namespace seqglass
