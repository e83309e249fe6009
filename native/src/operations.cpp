#include "operations.h"

#include <algorithm>

#include "kernels/select.h"

namespace seqglass {
namespace {

// Every panel of weights passes over the rows, so as many are taken as stay in the second-level
// cache.
constexpr int kCachedRowBytes = 192 * 1024;

// The size of the dense weights that the decoder's layers read in every step.
size_t step_bytes(const Stack& decoder) {
  size_t bytes = 0;
  for (const Layer& layer : decoder.layers)
    for (const Matrix& matrix :
         {layer.self_qkv, layer.self_output, layer.cross_query, layer.cross_output, layer.expand,
          layer.contract, layer.gate.value_or(Matrix{})})
      bytes += static_cast<size_t>(matrix.outputs) * matrix.inputs;
  return bytes;
}

}  // namespace

Context::Context(const Model& shared_model, const Kernels& chosen, int threads,
                 std::function<void()> wake)
    : model(shared_model),
      kernels(chosen),
      bypass_cache(should_bypass_cache(step_bytes(model.decoder))),
      team(threads, std::move(wake)) {
  const Shape& shape = model.shape;
  const int sifted = model.screen ? kSiftColumns * model.screen->scores.inputs / 4 : 0;
  const int floats = std::max({shape.width(), shape.hidden_width(), shape.attention_width(),
                               kLogitRows * kLogitColumns, sifted});
  for (int i = 0; i < threads; ++i) {
    scratch.emplace_back(floats);
    active_inputs.emplace_back(shape.hidden_width());
  }
}

void Operations::normalize(float* x, int rows, const Norm& norm) {
  if (!norm.weight) return;
  const size_t width = norm.padded_features;
  share(Operation::norm_and_quantize, rows, width / 4, [&](int begin, int end, int) {
    for (int row = begin; row < end; ++row)
      context.kernels.normalize(x + row * width, norm, x + row * width);
  });
}

Product Operations::prepare(const float* x, int rows, const Matrix& matrix, const Norm& norm) {
  const size_t width = matrix.inputs;
  uint8_t* quantized = quantized_.reserve(rows * width);
  float* scales = row_scales_.reserve(rows);
  share(Operation::norm_and_quantize, rows, width / 2, [&](int begin, int end, int worker) {
    float* temporary = scratch(worker);
    for (int row = begin; row < end; ++row) {
      if (norm.weight) context.kernels.normalize(x + row * width, norm, temporary);
      const float* input = norm.weight ? temporary : x + row * width;
      scales[row] = context.kernels.quantize(input, matrix, temporary, quantized + row * width);
    }
  });
  profile.multiply_adds += static_cast<int64_t>(rows * width) * matrix.outputs;
  Product product{&matrix, quantized, scales, rows, 0, matrix.outputs, nullptr, 0};
  product.bypass_cache = context.bypass_cache;
  return product;
}

void Operations::multiply(Product product, float* out, Activation activation, Combine combine) {
  product.out_stride = product.matrix->outputs;
  product.activation = activation;
  product.combine = combine;
  const int cached_rows = std::max(kCachedRowBytes / product.matrix->inputs, 24);
  const int passes = (product.row_count + cached_rows - 1) / cached_rows;
  const int pass_rows = round_up((product.row_count + passes - 1) / passes, 12);  // whole tiles
  for (int first = 0; first < product.row_count; first += pass_rows) {
    const Product rows = some_rows(product, first, pass_rows);
    share(Operation::projections, product.columns / kBlock, kBlock * column_cost(rows),
          [&](int begin, int end, int) {
            Product part = rows;
            part.first_column = begin * kBlock;
            part.columns = (end - begin) * kBlock;
            part.out = out + first * product.out_stride + part.first_column;
            context.kernels.multiply(part);
          });
  }
}

void Operations::add_sparse(const float* x, int rows, const Table& table, float* out) {
  const size_t inputs = table.rows, outputs = table.columns;
  // A lone row is shared out by halves: smaller parts would spend their time finding its inputs.
  const int parts = rows == 1 && outputs % (2 * kBlock) == 0 ? 2 : 1, part = table.columns / parts;
  share(Operation::sparse_projections, rows * parts, inputs * part / 256,
        [&](int begin, int end, int worker) {
          int* active = context.active_inputs[worker].data();
          for (int task = begin; task < end; ++task) {
            const int row = task / parts;
            context.kernels.add_sparse(x + row * inputs, table, task % parts * part, part, active,
                                       out + row * outputs);
          }
        });
}

Product some_rows(Product product, int first, int most) {
  product.rows += static_cast<size_t>(first) * product.matrix->inputs;
  product.row_scales += first;
  product.row_count = std::min(most, product.row_count - first);
  return product;
}

}  // namespace seqglass
