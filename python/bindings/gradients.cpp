#include "arguments.h"

namespace abreast::python {
namespace {

void check_gradient(const nb::callable& f, const nb::iterable& point, std::optional<double> step,
                    std::optional<double> tolerance, DeviceLike on) {
  std::vector<Tensor> values;
  for (const nb::handle value : point) {
    const Label label = [&] { return "verify_grad: input " + std::to_string(values.size()); };
    values.push_back(to_array(value, std::nullopt, label).tensor);
  }
  GilReleased released;
  const auto build = [&](const std::vector<Expr>& inputs) {
    const GilReleased::Pause pause(released);
    const nb::object arguments = nb::cast(inputs);
    return to_expr(entering_python([&] { return f(*arguments); }));
  };
  verify_grad(build, values, {step, tolerance, on.device});
}

}  // namespace

void bind_gradients(nb::module_& m) {
  // abreast/_derivatives.py builds on these.
  using Exprs = std::vector<Expr>;
  const auto derivative = [&](const char* name, auto take, const auto&... parameters) {
    m.def(name, take, parameters..., "zero_if_disconnected"_a);
  };
  derivative(
      "_grad", [](const Expr& cost, const Exprs& wrt, bool zero) { return grad(cost, wrt, {zero}); }, "cost"_a,
      "wrt"_a);
  derivative(
      "_jacobian", [](const Expr& y, const Exprs& wrt, bool zero) { return jacobian(y, wrt, {zero}); }, "output"_a,
      "wrt"_a);
  derivative(
      "_hessian", [](const Expr& cost, const Expr& wrt, bool zero) { return hessian(cost, wrt, {zero}); }, "cost"_a,
      "wrt"_a);
  derivative(
      "_vjp",
      [](const Exprs& y, const Exprs& wrt, const OneOrMany& seeds, bool zero) {
        return vjp(y, wrt, seeds.list, {zero});
      },
      "outputs"_a, "wrt"_a, "cotangents"_a);
  derivative(
      "_jvp",
      [](const Exprs& y, const Exprs& wrt, const OneOrMany& seeds, bool zero) {
        return jvp(y, wrt, seeds.list, {zero});
      },
      "outputs"_a, "wrt"_a, "tangents"_a);
  m.def("verify_grad", check_gradient, "f"_a, "point"_a, nb::kw_only(), "step"_a = nb::none(),
        "tolerance"_a = nb::none(), "device"_a = nb::none(),
        nb::sig("def verify_grad(f: collections.abc.Callable[..., Expr], "
                "point: collections.abc.Iterable[abreast._types.ArrayLike], *, step: float | None = None, "
                "tolerance: float | None = None, device: abreast._types.DeviceLike = None) -> None"),
        "Checks `grad` of f, which gets an input for each array of `point`, against central differences there.\n\n"
        "Raises AssertionError, naming the first element that disagrees.");
}

}  // namespace abreast::python
