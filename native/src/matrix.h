// Turning a float matrix into the int8 form that the kernels multiply.
//
// A few of a Transformer's features are far larger than the rest, and one scale for a whole token
// would round the rest away. So both sides of y = W x are first changed in ways that cancel:
//
//   x' = H (x * s)     W' = H (W / s) / n     and then     W' x' = W x
//
// `s` balances the inputs, and H is a Walsh-Hadamard transform of order n, which spreads each
// outlier over n features. It mixes features kLanes apart, so it needs no shuffles; n is the
// largest power of two that divides inputs / kLanes. Each token and each output then gets a scale.
#pragma once

#include <span>

#include "buffer.h"
#include "kernels/kernels.h"

namespace seqglass {

// Throws std::invalid_argument unless both sizes are positive multiples of kBlock.
size_t packed_size(int outputs, int inputs);

// `weights` is [outputs][inputs]. `out` has packed_size() bytes and is aligned for floats.
void pack_matrix(std::span<const float> weights, std::span<const float> bias,
                 std::span<const float> input_scales, std::byte* out);

// Reads what pack_matrix() wrote, without copying.
Matrix view_matrix(const std::byte* packed, int outputs, int inputs);

// A narrow matrix has weights from -8 to 7, in half the bytes. Of each 2 * kBlock weights, the
// first kBlock are the low halves of the bytes and the others the high halves, each with 8 added.
// packing.py makes it, and only Kernels::sift can multiply by it.
size_t narrow_size(int outputs, int inputs);
Matrix view_narrow_matrix(const std::byte* packed, int outputs, int inputs);

// A matrix of some of another's outputs, kept in `storage`. Its padding scores kImpossible.
Matrix select_outputs(const Matrix& matrix, std::span<const int> outputs,
                      Buffer<std::byte>& storage);

}  // namespace seqglass
