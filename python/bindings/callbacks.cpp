// Functions behind the C callbacks that nutpie calls from its own threads, with no Python in between.
#include <algorithm>
#include <bit>
#include <cmath>

#include "arguments.h"

namespace abreast::python {
namespace {

/// Calls a function of one f64 vector on the CPU. False if that fails, or its results do not fit the outputs.
bool fill(const Function& function, std::span<const double> point, std::initializer_list<std::span<double>> outputs) {
  try {
    const std::vector<Tensor> results = function(Tensor::borrow(point.data(), f64, {std::ssize(point)}));
    for (std::size_t k = 0; const std::span<double> output : outputs) {
      const Tensor& result = results.at(k++);
      if (result.dtype() != f64 || result.size() != std::ssize(output)) return false;
      const Tensor dense = result.is_contiguous() ? result : result.copy();
      std::copy_n(static_cast<const double*>(dense.data()), output.size(), output.data());
    }
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

struct Callbacks {
  Function density_and_gradient, recorded_values;
};

/// A positive result makes the step a divergence.
std::int64_t density(std::uint64_t length, const double* point, double* gradient, double* value,
                     const Callbacks* self) {
  const std::span slope(gradient, length);
  const bool is_finite = fill(self->density_and_gradient, {point, length}, {{value, 1}, slope}) &&
                         std::isfinite(*value) && std::ranges::all_of(slope, [](double x) { return std::isfinite(x); });
  return is_finite ? 0 : 1;
}

/// A negative result ends the run.
std::int64_t values(std::uint64_t length, std::uint64_t count, const double* point, double* all,
                    const Callbacks* self) {
  return fill(self->recorded_values, {point, length}, {{all, count}}) ? 0 : -1;
}

}  // namespace

void bind_callbacks(nb::module_& m) {
  const auto make = [](Callbacks* self, nb::handle of_density, nb::handle of_values) {
    new (self) Callbacks{function_of("callbacks", of_density), function_of("callbacks", of_values)};
  };
  nb::class_<Callbacks>(m, "_Callbacks", "Its properties are addresses: see abreast/pymc/_nutpie.py.")
      .def("__init__", make)
      .def_prop_ro("density", [](const Callbacks&) { return std::bit_cast<std::uintptr_t>(&density); })
      .def_prop_ro("values", [](const Callbacks&) { return std::bit_cast<std::uintptr_t>(&values); })
      .def_prop_ro("user_data", [](const Callbacks& self) { return std::bit_cast<std::uintptr_t>(&self); });
}

}  // namespace abreast::python
