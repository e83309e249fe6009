// The Python module seqglass.training.native._kernels. _kernels.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "kernels/select.h"
#include "training/operations.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace seqglass::training;

namespace {

using Array = nb::ndarray<float, nb::ndim<2>, nb::device::cpu>;
using Arrays = std::array<Array, 4>;  // as in Head
using Labels = nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// A side, rounded up to whole blocks, must stay within an int.
constexpr size_t kLongestSide = 1 << 30;

View view_of(const Array& x) {
  if (!x.is_valid()) return {};
  if (!x.size() || x.shape(0) > kLongestSide || x.shape(1) > kLongestSide)
    throw std::invalid_argument("a matrix is empty or too large");
  return {x.data(), static_cast<int>(x.shape(0)), static_cast<int>(x.shape(1)), x.stride(0),
          x.shape(1) > 1 ? x.stride(1) : 1};
}

Head head_of(const Arrays& x) {
  return {view_of(x[0]), view_of(x[1]), view_of(x[2]), view_of(x[3])};
}

}  // namespace

NB_MODULE(_kernels, module) {
  // The guard covers the call alone: arrays are taken and given back under the lock.
  const nb::call_guard<nb::gil_scoped_release> unlocked;
  const auto exact = [](const char* name) { return nb::arg(name).noconvert(); };
  nb::set_leak_warnings(false);
  module.attr("LANES") = seqglass::kLanes;
  module.attr("SLOW_INTEGERS") = seqglass::has_slow_integer_products();
  module.def("named", &kernels_named, nb::rv_policy::reference);
  nb::class_<Kernels>(module, "Kernels")
      .def(
          "multiply",
          [](const Kernels& self, const Array& left, const Array& right, const Array& out,
             const Array& addend, bool relu, const Array& fired) {
            multiply(self, {.left = view_of(left),
                            .right = view_of(right),
                            .out = view_of(out),
                            .addend = view_of(addend),
                            .relu = relu,
                            .fired = view_of(fired)});
          },
          exact("left"), exact("right"), exact("out"), exact("addend").none(), "relu"_a,
          exact("fired").none(), unlocked)
      .def(
          "attend",
          [](const Kernels& self, const Arrays& all, int sentences, int heads, float scale,
             const Array& mask, int mask_queries, const Array& weights,
             const std::optional<Arrays>& gradients) {
            const Batch batch{head_of(all),  sentences,    heads,           scale,
                              view_of(mask), mask_queries, view_of(weights)};
            gradients ? attend_backward(self, batch, head_of(*gradients)) : attend(self, batch);
          },
          exact("all"), "sentences"_a, "heads"_a, "scale"_a, exact("mask"), "mask_queries"_a,
          exact("weights"), exact("gradients") = nb::none(), unlocked)
      .def(
          "cross_entropy",
          [](const Kernels& self, const Array& logits, const Labels& labels, float confidence) {
            return cross_entropy(self, view_of(logits), {labels.data(), labels.size()}, confidence);
          },
          exact("logits"), exact("labels"), "confidence"_a, unlocked)
      .def(
          "orthogonalize",
          [](const Kernels& self, const Array& x, const std::vector<std::array<float, 3>>& rounds) {
            orthogonalize(self, view_of(x), rounds);
          },
          exact("x"), "rounds"_a, unlocked);
}
