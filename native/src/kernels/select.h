// Which kernels this CPU can run.
#pragma once

#include <string>
#include <vector>

#include "kernels/kernels.h"

namespace seqglass {

// Fastest first; the portable ones are always last.
std::vector<const Kernels*> available_kernels();

// Throws std::invalid_argument unless `name` is among the available ones.
const Kernels& kernels_named(const std::string& name);

// Whether weights of this size, read once in each step, should be kept out of the caches. Where
// they cannot stay there anyway, they would only push out the screen, the keys and the values.
bool should_bypass_cache(size_t bytes);

// Whether this x86 CPU has half as many vector multipliers for integers as for floats, so that
// 16-bit products are no faster than float ones.
bool has_slow_integer_products();

}  // namespace seqglass
