#include "kernels/select.h"

#include <stdexcept>

#if defined(SEQGLASS_X86) && defined(_MSC_VER)
#include <intrin.h>
#elif defined(SEQGLASS_ARM) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace seqglass {
namespace {

#if defined(SEQGLASS_X86) && defined(_MSC_VER)

std::vector<const Kernels*> vector_kernels() {
  int basic[4], extended[4];
  __cpuid(basic, 0);
  if (basic[0] < 7) return {};
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  const auto has = [](int word, int bit) { return (static_cast<unsigned>(word) >> bit & 1) != 0; };
  // The operating system must save the wide registers too.
  const auto saved = has(basic[2], 27) ? _xgetbv(0) : 0;
  std::vector<const Kernels*> found;
  if ((saved & 0xE6) == 0xE6 && has(extended[1], 16) && has(extended[1], 17) &&
      has(extended[1], 30) && has(extended[1], 31) && has(extended[2], 11))
    found.push_back(&kAvx512Kernels);
  if ((saved & 0x6) == 0x6 && has(extended[1], 5) && has(basic[2], 12))
    found.push_back(&kAvx2Kernels);
  return found;
}

#elif defined(SEQGLASS_X86)

std::vector<const Kernels*> vector_kernels() {
  std::vector<const Kernels*> found;
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vnni"))
    found.push_back(&kAvx512Kernels);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    found.push_back(&kAvx2Kernels);
  return found;
}

#elif defined(SEQGLASS_ARM) && defined(__linux__)

std::vector<const Kernels*> vector_kernels() {
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) return {&kNeonKernels};
  return {};
}

#elif defined(SEQGLASS_ARM) && defined(__APPLE__)

// Every Arm Mac has the dot-product instructions.
std::vector<const Kernels*> vector_kernels() { return {&kNeonKernels}; }

#else

std::vector<const Kernels*> vector_kernels() { return {}; }

#endif

}  // namespace

std::vector<const Kernels*> available_kernels() {
  auto kernels = vector_kernels();
  kernels.push_back(&kPortableKernels);
  return kernels;
}

const Kernels& kernels_named(const std::string& name) {
  for (const Kernels* kernels : available_kernels())
    if (name == kernels->name) return *kernels;
  throw std::invalid_argument("this CPU cannot run the kernel '" + name + "'");
}

bool should_bypass_cache([[maybe_unused]] size_t bytes) {
#if defined(SEQGLASS_X86) && !defined(_MSC_VER)
  // Zen 1 and 2, where a core can use only 8 or 16 MB of the last cache.
  return __builtin_cpu_is("amdfam17h") && bytes > 12 << 20;
#else
  return false;
#endif
}

bool has_slow_integer_products() {
#if defined(SEQGLASS_X86) && !defined(_MSC_VER)
  return __builtin_cpu_is("amdfam17h") || __builtin_cpu_is("haswell") ||
         __builtin_cpu_is("broadwell");
#else
  return false;
#endif
}

}  // namespace seqglass
