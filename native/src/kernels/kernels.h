// The arithmetic, once for each instruction set. All of them read the same packed weights.
//
// No kernel's result for one row depends on the other rows or on which columns a call covers.
// That is why a translation depends on neither its batch nor the thread count.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/heads.h"
#include "kernels/vector/common.h"

namespace seqglass {

constexpr int kBlock = 64;  // every width is padded with zeros to a multiple of this

// AVX2 multiplies bytes into 16-bit sums, and widening those costs as much as the product. So it
// adds kRun inputs' products, in two sums, before it widens. They cannot overflow, whatever the
// input: activations lie in [0, 2 * kActivationLimit], and the packer keeps the positive weights
// of one sum, and its negative ones, within kWeightBudget.
constexpr int kRun = 32;
constexpr int kActivationLimit = 72;
constexpr int kWeightBudget = INT16_MAX / (2 * kActivationLimit);

// A linear layer in int8. See matrix.h for how it is made.
struct Matrix {
  int outputs, inputs;
  const int8_t* weights;      // [outputs / 16][inputs / 4][16 outputs][4 inputs]
  const float* scales;        // [outputs]
  const int32_t* sums;        // [outputs]: of each output's weights
  const float* bias;          // [outputs]
  const float* input_scales;  // [inputs]
};

// Rows of plain int8, with a scale for each row and each column. Unlike a Matrix, it can be read
// one row at a time, and it meets activations that are not rounded.
struct Table {
  int rows, columns;
  const int8_t* values;
  const float* row_scales;
  const float* column_scales;
};

enum class Activation { none, relu, gelu, gelu_tanh, silu };
enum class Combine { store, add, multiply };

// out = combine(out, activation(rows * matrix + bias)), for some of the matrix's columns.
struct Product {
  const Matrix* matrix;
  const uint8_t* rows;  // [row_count][matrix->inputs], from `quantize`
  const float* row_scales;
  int row_count;
  int first_column, columns;  // multiples of kBlock
  float* out;                 // the first row's place for `first_column`
  size_t out_stride;
  Activation activation = Activation::none;
  Combine combine = Combine::store;
  bool bypass_cache = false;  // a hint for products of few rows: see select.h
};

struct Norm {
  const float* weight = nullptr;  // null where the model has no norm
  const float* bias = nullptr;    // null for RMS norm
  int features = 0, padded_features = 0;
  float eps = 0;
};

// The sum of exp(x) over some logits is exp(max) * sum.
struct Mass {
  float max, sum;
  float lane_max[kLanes];  // of every 16th logit: the k-th best logit is at least the k-th of these
};

// Sifting takes this many columns at a time, and keeps the best two of each lane's kSiftPanels.
constexpr int kSiftPanels = 16, kSiftColumns = kSiftPanels * kLanes, kSiftKept = 2 * kLanes;

struct Kernels {
  const char* name;
  // Makes one row ready for `matrix` and returns its scale. `scratch` holds a row and may be `x`.
  float (*quantize)(const float* x, const Matrix& matrix, float* scratch, uint8_t* out);
  void (*multiply)(const Product&);
  // Multiplies by a narrow matrix, but for each kSiftColumns writes only each lane's best output,
  // then each lane's second best. The lowest bits of each are replaced by the number of its panel.
  // `scratch` holds the weights of kSiftColumns in int8.
  void (*sift)(const Product&, int8_t* scratch);
  // Adds x * table to those columns of `out`, reading only the rows where `x`, never negative, is
  // above zero. `active` has room for each row.
  void (*add_sparse)(const float* x, const Table& table, int first_column, int columns, int* active,
                     float* out);
  void (*normalize)(const float* x, const Norm&, float* out);
  // For these four, `count` is a multiple of kBlock.
  Mass (*mass)(const float* logits, int count);
  // Lists the places of the logits that reach `bar`, in order, and returns how many there are.
  int (*reaching)(const float* logits, int count, float bar, int* places);
  // Nearly the same count, much sooner: one within a millionth of the bar may be left out.
  int (*count_above)(const float* logits, int count, float bar);
  float (*largest)(const float* logits, int count);
  // The `dot` of `x` with each of some rows of the table, to the last bit, without its scales.
  void (*dot_rows)(const Table& table, const int* rows, int count, const float* x, float* out);
  float (*dot)(const int8_t* weights, const float* x, int count);
  float (*dot_floats)(const float* weights, const float* x, int count);
  AttentionKernels attention;
};

// Each is defined only in builds for its architecture. Ask select.h which this CPU can run.
extern const Kernels kPortableKernels, kAvx2Kernels, kAvx512Kernels, kNeonKernels;

}  // namespace seqglass
