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
  const auto derivative = [&](const char* name, auto take, const char* doc, const auto&... parameters) {
    m.def(name, take, parameters..., nb::kw_only(), "zero_if_disconnected"_a = false, doc);
  };
  derivative(
      "grad", [](const Expr& cost, const OneOrMany& wrt, bool zero) { return wrt.alike(grad(cost, wrt.list, {zero})); },
      "The gradient of a scalar by one float expression, or by each of a list.\n\n"
      "A variable that the cost does not depend on is an error, unless `zero_if_disconnected`.",
      "cost"_a, "wrt"_a);
  derivative(
      "vjp",
      [](const OneOrMany& outputs, const OneOrMany& wrt, const OneOrMany& cotangents, bool zero) {
        return wrt.alike(vjp(outputs.list, wrt.list, cotangents.list, {zero}));
      },
      "Theano's Lop: the gradient of the sum of outputs * cotangents, with the cotangents held fixed.", "outputs"_a,
      "wrt"_a, "cotangents"_a);
  derivative(
      "jvp",
      [](const OneOrMany& outputs, const OneOrMany& wrt, const OneOrMany& tangents, bool zero) {
        return outputs.alike(jvp(outputs.list, wrt.list, tangents.list, {zero}));
      },
      "Theano's Rop: how each output changes as the variables move along their tangents.", "outputs"_a, "wrt"_a,
      "tangents"_a);
  derivative(
      "jacobian",
      [](const Expr& output, const OneOrMany& wrt, bool zero) { return wrt.alike(jacobian(output, wrt.list, {zero})); },
      "The derivatives, with the axes of the output and then those of the variable.", "output"_a, "wrt"_a);
  derivative(
      "hessian", [](const Expr& cost, const Expr& wrt, bool zero) { return hessian(cost, wrt, {zero}); },
      "The Jacobian of a scalar's gradient, with the variable's axes twice.", "cost"_a, "wrt"_a);
  m.def("verify_grad", check_gradient, "f"_a, "point"_a, nb::kw_only(), "step"_a = nb::none(),
        "tolerance"_a = nb::none(), "device"_a = nb::none(),
        nb::sig("def verify_grad(f: collections.abc.Callable[..., Expr], "
                "point: collections.abc.Iterable[abreast._types.ArrayLike], *, step: float | None = None, "
                "tolerance: float | None = None, device: abreast._types.DeviceLike = None) -> None"),
        "Checks `grad` of f, which gets an input for each array of `point`, against central differences there.\n\n"
        "Raises AssertionError, naming the first element that disagrees.");
}

}  // namespace abreast::python
