#include "frontend/special/evaluation.h"

#include <boost/math/quadrature/gauss.hpp>

#include "abreast/derivatives.h"
#include "abreast/elementwise.h"
#include "abreast/grad.h"
#include "abreast/scan.h"
#include "abreast/tensor.h"
#include "frontend/ops/items.h"
#include "frontend/ops/operand.h"
#include "ir/scalar_ops/formula.h"

namespace abreast::frontend {
namespace {

/// Each is used only where it converges in about a hundred.
constexpr int most_terms = 250;
constexpr double negligible = 0x1p-56;

Expr real(double value) { return constant(value, f64); }

}  // namespace

Expr special_function(std::string_view op, const Exprs& arguments, const Algorithm& algorithm, const Slope& slope) {
  std::vector<Operand> operands = operands_of(op, arguments);
  const DType dtype = float_type(common_type(operands));
  convert(op, operands, dtype);
  const ir::Values unbroadcast = values_of(operands);
  const ir::Shape shape = broadcast_together(op, operands);
  // A scalar stays one, so that the work on it alone is done once.
  Exprs wide;
  for (const ir::Value& x : unbroadcast)
    wide.push_back(cast(wrap(x.rank() == 0 ? x : operands[wide.size()].value), f64));

  const auto mapped = [&](const Exprs& x, const Algorithm& each) {
    return map_items(shape, x, [&](const Expr& /*place*/, const Exprs& items) { return each(items); }, std::string(op));
  };
  const auto tangent = [&](Exprs x, const Exprs& results, const Exprs& tangents) {
    x.push_back(results[0]);
    Expr total;
    for (std::size_t by = 0; by < tangents.size(); ++by) {
      const Expr slopes = mapped(x, [&](const Exprs& items) {
        return where(isnan(items.back()), items.back(), slope({items.begin(), items.end() - 1}, items.back(), by));
      });
      const Expr term = elementwise("strong_multiply", {tangents[by], slopes});
      total = by == 0 ? term : total + term;
    }
    return Exprs{total};
  };
  const auto value = [&](const Exprs& x) { return Exprs{mapped(x, algorithm)}; };
  return cast(custom_derivative(value, wide, {.jvp = tangent, .name = std::string(op)})[0], dtype);
}

Expr slope_of(const Algorithm& algorithm, Exprs arguments, std::size_t by) {
  arguments[by] = arguments[by] * 1;  // A node of its own, in case another argument is the same expression.
  return jvp(algorithm(arguments), arguments[by], real(1));
}

Expr series(const std::function<Multiplier(const Expr& k)>& factor, const std::function<Expr(const Expr& k)>& weight,
            const Expr& scale) {
  const auto step = [&](const Expr& total, const Expr& product, const Expr& bound, const Expr& k) {
    const auto [value, size] = factor(k);
    const Exprs next = {total + product * value * weight(k), product * value, bound * size, k + 1};
    return until(!(next[2] * weight(k) > negligible * (scale + abs(next[0]))), next);
  };
  return foldl(step,
               {.outputs_info = {real(0), real(1), real(1), real(1)}, .n_steps = most_terms, .name = "series"})[0];
}

// Steed's method, which sums the differences of the convergents.
Expr continued_fraction(const Expr& first, const std::function<Multiplier(const Expr& k)>& numerator,
                        const std::function<Expr(const Expr& k)>& denominator) {
  const auto step = [&](const Expr& total, const Expr& ratio, const Expr& change, const Expr& bound, const Expr& k) {
    const auto [value, size] = numerator(k);
    const Expr next_ratio = 1 / (denominator(k) + value * ratio);
    const Expr shrinkage = where(k == 1, -1, ratio) * next_ratio;
    const Expr next_change = -(value * shrinkage) * change;
    const Exprs next = {total + next_change, next_ratio, next_change, bound * size * abs(shrinkage), k + 1};
    return until(!(next[3] > negligible * abs(next[0])), next);
  };
  return foldl(step, {.outputs_info = {first, real(0), real(1), real(1), real(1)},
                      .n_steps = most_terms,
                      .name = "continued fraction"})[0];
}

Expr integral(const std::function<Expr(const Expr& t)>& integrand, const Expr& end) {
  using Rule = boost::math::quadrature::gauss<double, 30>;
  const std::size_t half = Rule::abscissa().size();
  std::vector<double> nodes(2 * half);
  std::vector<double> weights(2 * half);
  for (std::size_t k = 0; k < half; ++k) {
    nodes[half - 1 - k] = (1 - Rule::abscissa()[k]) / 2;
    nodes[half + k] = (1 + Rule::abscissa()[k]) / 2;
    weights[half - 1 - k] = weights[half + k] = Rule::weights()[k] / 2;
  }
  // As a sum it would be unrolled, or would draw several lanes to each element, though most never come here.
  const auto step = [&](const Expr& node, const Expr& weight, const Expr& total) {
    const Expr term = weight * integrand(end * node);
    return until(!(term > negligible * total), total + term);
  };
  return end * foldl(step, {.sequences = {constant(Tensor::from(nodes)), constant(Tensor::from(weights))},
                            .outputs_info = {real(0)},
                            .name = "Gauss's rule"});
}

// Its derivative is stated, since the chain rule through Horner's takes ten times the code.
Expr polynomial(const Expr& x, const std::vector<double>& coefficients) {
  if (coefficients.size() == 1) return real(coefficients[0]);
  std::vector<double> derived;
  for (std::size_t k = 1; k < coefficients.size(); ++k) derived.push_back(static_cast<double>(k) * coefficients[k]);
  const ir::Value at = unwrap(x);
  return wrap(ir::stop_gradient(ir::formula::polynomial(at, coefficients)) +
              ir::apply("zero_with_slope", {at, ir::formula::polynomial(at, derived)}));
}

}  // namespace abreast::frontend
