#include "training/operations.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "buffer.h"
#include "kernels/select.h"

namespace seqglass::training {
namespace {

void require(bool holds, const char* complaint) {
  if (!holds) throw std::invalid_argument(complaint);
}

// Whether `x` is [rows][columns], with each row in one piece.
bool has_rows(const View& x, int64_t rows, int64_t columns) {
  return x.data && rows > 0 && columns > 0 && x.rows == rows && x.columns == columns &&
         x.column_stride == 1;
}

View transposed(const View& x) {
  return {x.data, x.columns, x.rows, x.column_stride, x.row_stride};
}

void check(const Head& all, const Batch& batch) {
  require(batch.sentences > 0 && batch.heads > 0, "attention needs a sentence and a head");
  const int queries = batch.all.query.rows / batch.sentences, width = batch.all.query.columns;
  const int keys = batch.all.key.rows / batch.sentences;
  const int64_t sentences = batch.sentences;
  require(width % batch.heads == 0 && width / batch.heads % kLanes == 0,
          "a head's width must be a multiple of 16");
  require(has_rows(all.query, sentences * queries, width) &&
              has_rows(all.out, sentences * queries, width) &&
              has_rows(all.key, sentences * keys, width) &&
              has_rows(all.value, sentences * keys, width),
          "the queries, keys, values and output do not fit together");
  require((batch.mask_queries == 1 || batch.mask_queries == queries) &&
              (has_rows(batch.mask, batch.mask_queries, keys) ||
               has_rows(batch.mask, sentences * batch.mask_queries, keys)),
          "the mask does not fit the attention");
  require(has_rows(batch.weights, sentences * batch.heads * queries, round_up(keys, kLanes)),
          "the weights do not fit the attention");
}

// One sentence of a batch, without the keys that its mask hides at the end.
class Sentence {
 public:
  Sentence(const Batch& batch, int index)
      : batch_(batch), index_(index), queries_(batch.all.query.rows / batch.sentences) {
    const View& all = batch.mask;
    mask = {all.data +
                (all.rows > batch.mask_queries ? index : 0) * batch.mask_queries * all.row_stride,
            queries_, 1, batch.mask_queries > 1 ? all.row_stride : 0};
    for (int row = 0; row < batch.mask_queries; ++row)
      for (int key = mask.columns; key < all.columns; ++key)
        if (mask.data[row * mask.row_stride + key] > kImpossible) mask.columns = key + 1;
  }

  Head head_of(const Head& all, int head) const {
    const int width = all.query.columns / batch_.heads;
    const auto part = [&](const View& x, int rows) {
      const int first = x.rows / batch_.sentences * index_;
      return View{x.data + first * x.row_stride + head * width, rows, width, x.row_stride};
    };
    return {part(all.query, queries_), part(all.key, mask.columns), part(all.value, mask.columns),
            part(all.out, queries_)};
  }

  Attention attention(int head) const {
    thread_local Buffer<float> scratch;
    const Head own = head_of(batch_.all, head);
    const View& all = batch_.weights;
    const int first = (index_ * batch_.heads + head) * queries_;
    return {own,
            {all.data + first * all.row_stride, queries_, mask.columns, all.row_stride},
            batch_.scale,
            scratch.reserve((size_t{1} * queries_ + own.key.columns) * all.columns)};
  }

  View mask;

 private:
  const Batch& batch_;
  const int index_, queries_;
};

}  // namespace

const Kernels& kernels_named(const std::string& name) {
  seqglass::kernels_named(name);  // throws if the CPU lacks them
#if defined(SEQGLASS_X86)
  for (const Kernels* kernels : {&kAvx512Kernels, &kAvx2Kernels})
    if (name == kernels->name) return *kernels;
#endif
  return kPortableKernels;
}

void multiply(const Kernels& kernels, const Product& product) {
  const int rows = product.left.rows, depth = product.left.columns, columns = product.right.columns;
  const auto is_factor = [](const View& x, int height, int width) {
    return has_rows(x, height, width) || has_rows(transposed(x), width, height);
  };
  require(is_factor(product.left, rows, depth) && is_factor(product.right, depth, columns),
          "the factors are empty, strided or do not fit together");
  require(has_rows(product.out, rows, columns), "the output does not fit the product");
  for (const View& x : {product.addend, product.fired})
    require(!x.data || has_rows(x, rows, columns), "an epilogue's matrix does not fit the product");
  thread_local Buffer<RoundedBlocks> blocks(1);
  kernels.multiply(product, *blocks.data());
}

void attend(const Kernels& kernels, const Batch& batch) {
  check(batch.all, batch);
  for (int index = 0; index < batch.sentences; ++index) {
    const Sentence sentence(batch, index);
    for (int head = 0; head < batch.heads; ++head)
      kernels.attend(sentence.attention(head), sentence.mask);
  }
}

void attend_backward(const Kernels& kernels, const Batch& batch, const Head& gradients) {
  check(batch.all, batch);
  check(gradients, batch);
  const int keys = batch.mask.columns;
  for (int index = 0; index < batch.sentences; ++index) {
    const Sentence sentence(batch, index);
    for (int head = 0; head < batch.heads; ++head)
      kernels.attend_backward(sentence.attention(head), sentence.head_of(gradients, head));
    for (const View& x : {gradients.key, gradients.value})
      for (int hidden = sentence.mask.columns; hidden < keys; ++hidden)
        std::fill_n(x.data + (index * keys + hidden) * x.row_stride, x.columns, 0.f);
  }
}

double cross_entropy(const Kernels& kernels, const View& logits, std::span<const int64_t> labels,
                     float confidence) {
  require(has_rows(logits, std::ssize(labels), logits.columns), "each row needs one label");
  for (int64_t label : labels)
    require(0 <= label && label < logits.columns, "a label is outside the vocabulary");
  double loss = 0;
  for (int row = 0; row < logits.rows; ++row) {
    float* own = logits.data + row * logits.row_stride;
    loss -= kernels.softmax_row(own, logits.columns, static_cast<int>(labels[row]));
    own[labels[row]] -= confidence;
  }
  return loss;
}

void orthogonalize(const Kernels& kernels, const View& matrix,
                   std::span<const std::array<float, 3>> rounds) {
  require(has_rows(matrix, matrix.rows, matrix.columns), "the matrix is empty or strided");
  const bool tall = matrix.rows >= matrix.columns;
  const int side = std::min(matrix.rows, matrix.columns);
  const size_t square = size_t{1} * side * side;
  thread_local Buffer<float> scratch;
  float* room = scratch.reserve(2 * square + size_t{1} * matrix.rows * matrix.columns);
  const View gram{room, side, side, side}, factor{room + square, side, side, side};
  View x = matrix, next{room + 2 * square, x.rows, x.columns, x.columns};
  for (const auto& [a, b, c] : rounds) {
    multiply(kernels, {tall ? transposed(x) : x, tall ? x : transposed(x), gram});
    multiply(kernels, {gram, gram, factor, gram, c, b});
    multiply(kernels, {tall ? x : factor, tall ? factor : x, next, x, 1, a});
    std::swap(x, next);
  }
  if (x.data != matrix.data)
    for (int row = 0; row < x.rows; ++row)
      std::copy_n(x.data + row * x.row_stride, x.columns, matrix.data + row * matrix.row_stride);
}

}  // namespace seqglass::training
