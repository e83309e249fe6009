// Training's kernels in plain C++: the definition of what the vector instruction sets must do.
#include "kernels/vector/portable.h"

namespace seqglass::training {
namespace {

// Each lane is a 32-bit sum, or a pair of 16-bit factors.
struct Words {
  int32_t lane[kLanes];
};

Words load_all(const int32_t* p) {
  Words x;
  std::memcpy(x.lane, p, sizeof x.lane);
  return x;
}

Words repeat(int32_t word) {
  Words x;
  for (int32_t& lane : x.lane) lane = word;
  return x;
}

Vec as_floats(Words x) { return load(x.lane); }

Words multiply_add(Words a, Words b, Words sum) {
  for (int i = 0; i < kLanes; ++i)
    sum.lane[i] += static_cast<int16_t>(a.lane[i]) * static_cast<int16_t>(b.lane[i]) +
                   (a.lane[i] >> 16) * (b.lane[i] >> 16);
  return sum;
}

// Rounds both. NaN, which an int cannot hold, becomes 0; the row's scale carries it on.
int32_t pair(float first, float second) {
  const auto bits = [](float x) {
    return std::isnan(x) ? 0u : static_cast<uint16_t>(std::lrint(x));
  };
  return static_cast<int32_t>(bits(first) | bits(second) << 16);
}

void store_neighbours(int32_t* p, Vec x) {
  for (int i = 0; i < kLanes; i += 2) p[i / 2] = pair(x.lane[i], x.lane[i + 1]);
}

void store_pairs(int32_t* p, Vec first, Vec second) {
  for (int i = 0; i < kLanes; ++i) p[i] = pair(first.lane[i], second.lane[i]);
}

Vec where_positive(Vec test, Vec x) {
  return each([&](int i) { return test.lane[i] > 0 ? x.lane[i] : 0; });
}

constexpr int kTileRows = 2, kTileVectors = 1;

}  // namespace
}  // namespace seqglass::training

#include "training/generic.h"

constinit const seqglass::training::Kernels seqglass::training::kPortableKernels =
    make_kernels("portable");
