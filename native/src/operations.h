// The kernels applied to many rows at once, shared out among whichever workers are free.
#pragma once

#include <vector>

#include "model.h"
#include "profile.h"
#include "team.h"

namespace seqglass {

// Logits are made and summed up this many rows and columns at a time, and never stored whole.
constexpr int kLogitRows = 128, kLogitColumns = 256;

// What all the workers of an engine share.
struct Context {
  Context(const Model& model, const Kernels& kernels, int threads, std::function<void()> wake);

  const Model& model;
  const Kernels& kernels;
  const bool bypass_cache;
  Team team;
  std::vector<Buffer<float>> scratch;      // one for each worker, for whatever part it is running
  std::vector<Buffer<int>> active_inputs;  // likewise
  std::atomic<bool> stopping{false};
};

// One worker's handle on the context.
class Operations {
 public:
  Operations(Context& shared, int worker) : context(shared), worker_(worker) {}

  template <typename Body>
  void share(Operation operation, int count, size_t cost, const Body& body) {
    const Profile::Timer timer(profile, operation);
    context.team.share(worker_, count, cost, body);
  }

  float* scratch(int worker) const { return context.scratch[worker].data(); }

  // In place; does nothing if the model has no such norm.
  void normalize(float* x, int rows, const Norm& norm);

  // Quantizes `x` for `matrix`, after `norm` if there is one, and starts the product's description.
  Product prepare(const float* x, int rows, const Matrix& matrix, const Norm& norm = {});

  // Runs a prepared product into `out`, which is [rows][matrix.outputs].
  void multiply(Product product, float* out, Activation activation = Activation::none,
                Combine combine = Combine::store);

  // Adds x * table to `out`, at a cost that follows the number of inputs above zero.
  void add_sparse(const float* x, int rows, const Table& table, float* out);

  Context& context;
  Profile profile;

 private:
  int worker_;
  Buffer<uint8_t> quantized_;
  Buffer<float> row_scales_;
};

// The same product for up to `most` of its rows, starting at `first`.
Product some_rows(Product product, int first, int most);

// About how many nanoseconds a product takes for each column: reading weights, then using them.
inline size_t column_cost(const Product& product) {
  return static_cast<size_t>(product.matrix->inputs) * (product.row_count + 4) / 80;
}

}  // namespace seqglass
