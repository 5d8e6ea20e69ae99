#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "abreast/abreast.h"
#include "ir/literal.h"

namespace abreast {
namespace {

std::vector<double> values_of(const Tensor& tensor) {
  if (tensor.dtype() == f64) return tensor.to_vector<double>();
  const std::vector<float> values = tensor.to_vector<float>();
  return {values.begin(), values.end()};
}

Tensor tensor_like(const Tensor& model, const std::vector<double>& values) {
  if (model.dtype() == f64) return Tensor::from(values, model.shape());
  return Tensor::from(std::vector<float>(values.begin(), values.end()), model.shape());
}

/// Uneven weights, so that errors in different elements do not cancel.
Expr weighted_sum(const Expr& y) {
  const Expr position = cast(arange(y.size()), f64);
  return sum(cast(y, f64) * reshape(1 + 0.5 * sin(1 + position * (position + 2.5)), y.shape()));
}

/// The central difference by one element of one argument.
double slope(const Function& cost, std::vector<Tensor> point, std::size_t argument, std::size_t element, double step) {
  std::vector<double> values = values_of(point[argument]);
  const double centre = values[element];
  const auto sample = [&](double direction) {
    values[element] = centre + direction * step * std::max(1.0, std::abs(centre));
    point[argument] = tensor_like(point[argument], values);
    return std::pair(values_of(point[argument])[element], cost(point)[0].item<double>());
  };
  const auto [right, above] = sample(1);
  const auto [left, below] = sample(-1);
  return (above - below) / (right - left);
}

}  // namespace

void verify_grad(const std::function<Expr(const std::vector<Expr>&)>& f, const std::vector<Tensor>& point,
                 const VerifyGradOptions& options) {
  std::vector<Expr> inputs;
  std::vector<Expr> variables;
  bool coarse = false;
  for (const Tensor& x : point) {
    if (!x) throw Error(fmt::format("verify_grad: tensor {} of the point is empty", inputs.size()));
    if (ir::is_complex(x.dtype())) throw TypeError("verify_grad: the point must be real; join its parts with complex");
    inputs.push_back(
        tensor(fmt::format("argument {}", inputs.size()), x.dtype(), {x.shape().begin(), x.shape().end()}));
    if (ir::is_float(x.dtype())) variables.push_back(inputs.back());
    coarse = coarse || x.dtype() == f32;
  }
  if (variables.empty()) throw TypeError("verify_grad: the point has no float tensor");
  const Expr y = f(inputs);
  coarse = coarse || y.dtype() == f32;
  const double step = options.step.value_or(coarse ? 3e-3 : 1e-6);
  const double tolerance = options.tolerance.value_or(coarse ? 1e-2 : 1e-6);
  if (!(step > 0 && tolerance >= 0)) {
    throw Error(
        fmt::format("verify_grad: the step is {} and the tolerance {}, but they must be positive", step, tolerance));
  }

  const Expr total = weighted_sum(y);
  const Function cost = function(inputs, {total}, {.device = options.device});
  const std::vector<Tensor> gradients =
      function(inputs, grad(total, variables, {.zero_if_disconnected = true}), {.device = options.device})(point);
  auto gradient = gradients.begin();
  for (std::size_t argument = 0; argument < point.size(); ++argument) {
    if (!ir::is_float(point[argument].dtype())) continue;
    const std::vector<double> derivatives = values_of(*gradient++);
    for (std::size_t element = 0; element < derivatives.size(); ++element) {
      const double expected = slope(cost, point, argument, element, step);
      if (std::abs(derivatives[element] - expected) <= tolerance * std::max(1.0, std::abs(expected)) &&
          std::isfinite(expected))
        continue;
      throw AssertionError(
          fmt::format("verify_grad: for element {} of argument {}, grad gives {} but finite differences give {}",
                      element, argument, derivatives[element], expected));
    }
  }
}

}  // namespace abreast
