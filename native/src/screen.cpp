#include "screen.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace seqglass {
namespace {

// The column of the estimate at `place`. See Kernels::sift.
int column_of(int place, float estimate) {
  const int panel = std::bit_cast<uint32_t>(estimate) % kSiftPanels;
  return place / kSiftKept * kSiftColumns + panel * kLanes + place % kLanes;
}

// A bar that `count` of the values reach, or up to an eighth more, by bisection.
float find_bar(const Kernels& kernels, const float* values, int size, int count) {
  constexpr float kRange = 32;  // Below this, a token has no probability to speak of.
  float high = kernels.largest(values, size), low = high - kRange;
  for (int step = 0; step < 12; ++step) {
    const float middle = (low + high) / 2;
    const int reached = kernels.count_above(values, size, middle);
    (reached < count ? high : low) = middle;
    if (count <= reached && reached <= count + count / 8) break;
  }
  return low;
}

}  // namespace

Screener::Screener(Operations& operations, const Screen& screen)
    : operations_(operations),
      screen_(screen),
      kept_(screen.scores.outputs / kSiftColumns * kSiftKept) {}

void Screener::estimate(const float* x, std::vector<int>& rows) {
  if (rows.empty()) return;
  const Kernels& kernels = operations_.context.kernels;
  const int covered = rows.back() + 1;
  const size_t rank = screen_.projection.outputs, probes = screen_.probe.outputs;
  float* projected = projected_.reserve(covered * rank);
  float* probed = probed_.reserve(covered * probes);
  operations_.multiply(operations_.prepare(x, covered, screen_.probe), probed);
  operations_.multiply(operations_.prepare(x, covered, screen_.projection), projected);
  std::erase_if(rows, [&](int row) {
    const float* outside = probed + row * probes;
    return !(kernels.dot_floats(outside, outside, probes) <= screen_.farthest);  // or NaN
  });
  if (rows.empty()) return;
  const int count = static_cast<int>(rows.size());
  for (int i = 0; i < count; ++i)
    if (rows[i] != i) std::copy_n(projected + rows[i] * rank, rank, projected + i * rank);

  float* estimates = estimates_.reserve(count * kept_);
  const Product all = operations_.prepare(projected, count, screen_.scores);
  operations_.share(Operation::vocabulary, all.columns / kSiftColumns,
                    kSiftColumns * column_cost(all), [&](int begin, int end, int worker) {
                      Product part = all;
                      part.first_column = begin * kSiftColumns;
                      part.columns = (end - begin) * kSiftColumns;
                      part.out = estimates + begin * kSiftKept;
                      part.out_stride = kept_;
                      kernels.sift(part, reinterpret_cast<int8_t*>(operations_.scratch(worker)));
                    });
}

Screener::Selection Screener::select(int index, const float* x, int count, int* room) {
  const Kernels& kernels = operations_.context.kernels;
  const int size = static_cast<int>(kept_);
  float* estimates = estimates_.data() + index * kept_;
  const float bar = find_bar(kernels, estimates, size, count);
  const std::span<int> chosen(room, kernels.reaching(estimates, size, bar, room));
  for (int& place : chosen) place = column_of(place, std::exchange(estimates[place], kImpossible));
  // In a loop of its own, so that its cache misses overlap.
  for (int& column : chosen) column = screen_.tokens[column];
  const Mass rest = kernels.mass(estimates, size);
  const float shared = kernels.dot_floats(screen_.mean_weights, x, screen_.projection.inputs);
  return {chosen, shared + rest.max + std::log(rest.sum)};
}

}  // namespace seqglass
