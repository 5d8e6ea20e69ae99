// Derivatives of a function at a point. The function is traced on placeholders, which the point then replaces.
#include "abreast/derivatives.h"
#include "abreast/grad.h"
#include "abreast/labels.h"
#include "frontend/complex/parts.h"
#include "frontend/grad/common.h"
#include "frontend/ops/operand.h"
#include "ir/rewrite.h"

namespace abreast {
namespace {

using Exprs = std::vector<Expr>;

constexpr GradOptions may_be_zero = {.zero_if_disconnected = true};

Expr at(const Expr& x, const ExprFunction& f) {
  return at_point([&](const Exprs& variables) { return Exprs{f(variables[0])}; }, {x})[0];
}

}  // namespace

Exprs at_point(const ListFunction& f, const Exprs& point) {
  const frontend::RealList reals(point);
  if (frontend::any_complex(point))
    return at_point([&](const Exprs& parts) { return f(reals.join(parts)); }, reals.reals());
  ir::Substitution actuals;
  Exprs variables;
  for (const frontend::Operand& x : frontend::operands_of("at_point", point)) {
    const bool is_variable = ir::is_float(x.dtype());
    const ir::Value value = is_variable ? autodiff::placeholder(x.value.type()) : x.value;
    if (is_variable) actuals[value] = x.value;
    variables.push_back(detail::labelled(frontend::wrap(value, x.weak), point[variables.size()].name()));
  }
  const frontend::RealList results(f(variables));
  return results.join(
      frontend::wrap(ir::substitute(values_of(frontend::operands_of("at_point", results.reals())), actuals)));
}

Expr grad(const ExprFunction& f, const Expr& x) { return value_and_grad(f, x).second; }

std::pair<Expr, Expr> value_and_grad(const ExprFunction& f, const Expr& x) {
  const auto both = [&](const Exprs& variables) -> Exprs {
    const Expr cost = f(variables[0]);
    return {cost, grad(cost, variables[0], may_be_zero)};
  };
  const Exprs results = at_point(both, {x});
  return {results[0], results[1]};
}

Expr jacobian(const ExprFunction& f, const Expr& x) {
  return at(x, [&](const Expr& variable) { return jacobian(f(variable), variable, may_be_zero); });
}

Expr hessian(const ExprFunction& f, const Expr& x) {
  return at(x, [&](const Expr& variable) { return hessian(f(variable), variable, may_be_zero); });
}

Expr jvp(const ExprFunction& f, const Expr& x, const Expr& tangent) {
  return at(x, [&](const Expr& variable) { return jvp(f(variable), variable, tangent, may_be_zero); });
}

Expr vjp(const ExprFunction& f, const Expr& x, const Expr& cotangent) {
  return at(x, [&](const Expr& variable) { return vjp(f(variable), variable, cotangent, may_be_zero); });
}

}  // namespace abreast
