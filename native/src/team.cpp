#include "team.h"

#include <algorithm>
#include <chrono>
#include <thread>

#if defined(SEQGLASS_X86)
#include <immintrin.h>
#endif

namespace seqglass {
namespace {

// Handing over less work than this costs more than it saves.
constexpr size_t kSmallestPartNanoseconds = 2'000;
// Waking a thread takes longer than a decoding step's gaps, so a helper spins for this long.
constexpr auto kPatience = std::chrono::microseconds(500);
constexpr int kSpinsBeforeYield = 128;

// Waits a moment. Now and then it offers the core to others, and returns true.
bool spin(unsigned& spins) {
  if (++spins % kSpinsBeforeYield == 0) {
    std::this_thread::yield();
    return true;
  }
#if defined(SEQGLASS_X86)
  _mm_pause();
#endif
  return false;
}

}  // namespace

void Team::run(int owner, int count, size_t cost, const void* body, Call call) {
  const int smallest_part = static_cast<int>(kSmallestPartNanoseconds / (cost + 1)) + 1;
  const bool asleep = sleeping.load(std::memory_order_relaxed) > 0;
  if (count < 2 * smallest_part || (!asleep && helping_.load(std::memory_order_relaxed) == 0))
    return call(body, 0, count, owner);

  Loop& loop = loops_[owner];
  loop.call = call;
  loop.body = body;
  loop.smallest_part.store(smallest_part, std::memory_order_relaxed);
  loop.unfinished.store(count, std::memory_order_relaxed);
  loop.unclaimed.store(count, std::memory_order_release);
  if (asleep) wake_();
  while (run_part(loop, owner)) continue;
  for (unsigned spins = 0; loop.unfinished.load(std::memory_order_acquire);) spin(spins);
}

bool Team::run_part(Loop& loop, int worker) {
  uint64_t range = loop.unclaimed.load(std::memory_order_relaxed);
  int begin, count;
  do {
    begin = static_cast<int>(range >> 32);
    const int left = static_cast<int>(range & UINT32_MAX) - begin;
    if (left == 0) return false;
    // Long parts first, which stream well; short ones last, so that all finish together.
    const int fair = left / (helping_.load(std::memory_order_relaxed) + 1);
    count = std::min(left, std::max(fair, loop.smallest_part.load(std::memory_order_relaxed)));
  } while (!loop.unclaimed.compare_exchange_weak(
      range, range + (static_cast<uint64_t>(count) << 32), std::memory_order_acquire));
  loop.call(loop.body, begin, begin + count, worker);
  loop.unfinished.fetch_sub(count, std::memory_order_release);
  return true;
}

bool Team::help(int worker, const std::function<bool()>& interrupted) {
  using Clock = std::chrono::steady_clock;
  ++helping_;
  auto last_useful = Clock::now();
  bool useful = false, patient = true;
  for (unsigned spins = 0; patient && !interrupted();) {
    for (int other = 1; other < size(); ++other)
      while (run_part(loops_[(worker + other) % size()], worker)) useful = true;
    if (!spin(spins)) continue;
    const auto now = Clock::now();
    if (useful) last_useful = now;
    useful = false;
    patient = now - last_useful < kPatience;
  }
  --helping_;
  return patient;
}

}  // namespace seqglass
