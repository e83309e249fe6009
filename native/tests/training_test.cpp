// Training's operations on matrices with no room to spare, so that the sanitizers see any access
// past an edge. tests/training/test_native.py holds the results to PyTorch's.
#include <cmath>
#include <thread>

#include "buffer.h"
#include "kernels/select.h"
#include "support.h"
#include "training/operations.h"

namespace seqglass::training {

extern const Kernels kEmulatedAvx512Kernels;

namespace {

struct Owned {
  Owned(int rows, int columns, bool transposed = false)
      : values(noise(rows * columns)),
        view{values.data(), rows, columns, transposed ? 1 : columns, transposed ? rows : 1} {}
  float& operator()(int row, int column) {
    return values[row * view.row_stride + column * view.column_stride];
  }
  std::vector<float> values;
  View view;
};

int up_to(int most) { return 1 + generator() % most; }

void a_product_is_close(const Kernels& kernels, int rows, int depth, int columns) {
  Owned left(rows, depth, up_to(2) == 1), right(depth, columns, up_to(2) == 1);
  Owned out(rows, columns), addend(rows, columns), fired(rows, columns);
  multiply(kernels, {left.view, right.view, out.view, addend.view, 2, 3, false, fired.view});
  for (int row = 0; row < rows; ++row)
    for (int column = 0; column < columns; ++column) {
      double sum = 3 * addend(row, column);
      for (int k = 0; k < depth; ++k) sum += 2 * left(row, k) * right(k, column);
      CHECK(std::abs(out(row, column) - (fired(row, column) > 0 ? sum : 0)) < 0.1);
    }
}

// Two sentences' attention. The mask is causal, or else hides the second one's keys from `real` on.
struct OwnedAttention {
  static constexpr int kSentences = 2, kHeads = 2;

  OwnedAttention(int queries, int keys, int real, bool causal)
      : mask(causal ? queries : kSentences, keys),
        weights(kSentences * kHeads * queries, round_up(keys, kLanes)),
        mask_queries(causal ? queries : 1) {
    const int width = kHeads * kLanes * up_to(5);
    for (int rows : {queries, keys, keys, queries}) {
      all.emplace_back(kSentences * rows, width);
      gradients.emplace_back(kSentences * rows, width);
    }
    for (int row = causal ? 0 : 1; row < mask.view.rows; ++row)
      for (int key = causal ? row + 1 : real; key < keys; ++key) mask(row, key) = -INFINITY;
  }

  void run(const Kernels& kernels) {
    const auto head = [](std::vector<Owned>& x) {
      return Head{x[0].view, x[1].view, x[2].view, x[3].view};
    };
    const Batch batch{head(all), kSentences, kHeads, 0.2f, mask.view, mask_queries, weights.view};
    attend(kernels, batch);
    attend_backward(kernels, batch, head(gradients));
  }

  std::vector<Owned> all, gradients;  // as in Head
  Owned mask, weights;
  int mask_queries;
};

// Each query's weights sum to 1, so the values' gradients sum to the output's.
void attention_keeps_to_its_keys(const Kernels& kernels, int queries, int keys, bool causal) {
  const int real = causal ? std::min(queries, keys) : up_to(keys);
  OwnedAttention attention(queries, keys, real, causal);
  attention.run(kernels);
  Owned &key = attention.gradients[1], &value = attention.gradients[2];
  Owned& out = attention.gradients[3];
  double balance = 0;
  for (int row = 0; row < out.view.rows; ++row) balance += out(row, out.view.columns - 1);
  for (int row = 0; row < value.view.rows; ++row) balance -= value(row, out.view.columns - 1);
  CHECK(std::abs(balance) < 1e-3);
  for (int hidden = real; hidden < keys; ++hidden) CHECK(key(keys + hidden, 0) == 0);
}

void the_logits_gradient_sums_to_the_smoothing(const Kernels& kernels, int count) {
  Owned logits(1, count);
  const int64_t label = count - 1;
  CHECK(cross_entropy(kernels, logits.view, {&label, 1}, 0.9f) >= 0);
  double sum = 0;
  for (float value : logits.values) sum += value;
  CHECK(std::abs(sum - 0.1) < 1e-4);
}

void a_vector_is_brought_to_length_one(const Kernels& kernels, int rows, int columns) {
  Owned x(rows, columns);
  for (float& value : x.values) value /= 10;
  orthogonalize(kernels, x.view, std::vector<std::array<float, 3>>(9, {1.5f, -0.5f, 0}));
  double squares = 0;
  for (float value : x.values) squares += value * value;
  CHECK(std::abs(squares - 1) < 1e-2);
}

// For ThreadSanitizer: each operation that has scratch memory runs on two threads at once.
void threads_share_nothing(const Kernels& kernels) {
  Owned left(20, 30), right(30, 40), first(20, 40), second(20, 40);
  OwnedAttention one(5, 20, 9, false), two(7, 7, 7, true);
  const auto work = [&](Owned& out, OwnedAttention& attention) {
    multiply(kernels, {.left = left.view, .right = right.view, .out = out.view, .alpha = 1e-3f});
    orthogonalize(kernels, out.view, std::vector<std::array<float, 3>>(2, {1.5f, -0.5f, 0}));
    attention.run(kernels);
  };
  std::thread other([&] { work(first, one); });
  work(second, two);
  other.join();
  CHECK(first.values == second.values);
}

}  // namespace
}  // namespace seqglass::training

int main() {
  using namespace seqglass::training;
  std::vector<const Kernels*> all;
  for (const auto* available : seqglass::available_kernels())
    all.push_back(&kernels_named(available->name));
#if defined(SEQGLASS_HAS_EMULATED_AVX512)
  if (all.size() > 1) all.push_back(&kEmulatedAvx512Kernels);
#endif
  for (const Kernels* each : all) {
    const Kernels& kernels = *each;
    for (int turn = 0; turn < 30; ++turn) {
      a_product_is_close(kernels, up_to(60), up_to(70), up_to(140));
      attention_keeps_to_its_keys(kernels, up_to(20), up_to(70), turn % 2);
      the_logits_gradient_sums_to_the_smoothing(kernels, up_to(100));
    }
    a_product_is_close(kernels, kBlockRows + 1, kBlockDepth, 3);
    a_product_is_close(kernels, 3, kBlockDepth + 1, kBlockColumns + 1);
    a_product_is_close(kernels, 3, kBlockDepth, kBlockColumns);
    a_vector_is_brought_to_length_one(kernels, 1, 21);
    a_vector_is_brought_to_length_one(kernels, 21, 1);
    threads_share_nothing(kernels);
    std::printf("training: %s ok\n", kernels.name);
  }
}
