// What abreast/_derivatives.py and _loops.py are built on. They deal with structures; here all is lists.
#include "abreast/labels.h"
#include "arguments.h"

namespace abreast::python {
namespace {

using Exprs = std::vector<Expr>;

/// None gives an empty Expr.
template <class... Lists>
Exprs call_on_lists(nb::handle f, const Lists&... lists) {
  const nb::object returned = entering_python([&] { return f(lists...); });
  Exprs list;
  for (const nb::handle item : returned) list.push_back(to_optional_expr(item));
  return list;
}

ListFunction to_list_function(nb::handle f) {
  return [f](const Exprs& list) { return call_on_lists(f, list); };
}

ExprFunction to_expr_function(nb::handle f) {
  return [f](const Expr& x) { return to_expr(entering_python([&] { return f(x); })); };
}

DerivativeRules::Rule to_rule(nb::handle rule) {
  if (rule.is_none()) return {};
  return [rule](const Exprs& arguments, const Exprs& results, const Exprs& seeds) {
    return call_on_lists(rule, arguments, results, seeds);
  };
}

void bind_solver(nb::module_& m, const char* name,
                 Expr (*solve)(const ExprFunction&, const Expr&, const SolverOptions&)) {
  m.def(
      name,
      [solve](nb::handle f, const Expr& initial, std::optional<double> tolerance, std::optional<std::int64_t> steps) {
        return solve(to_expr_function(f), initial, {tolerance, steps});
      },
      "f"_a, "initial"_a, "tolerance"_a.none(), "max_steps"_a.none());
}

}  // namespace

void bind_derivatives(nb::module_& m) {
  m.def("_at_point", [](nb::handle f, const Exprs& point) { return at_point(to_list_function(f), point); });
  m.def(
      "_custom_derivative",
      [](nb::handle f, const Exprs& arguments, nb::handle jvp, nb::handle vjp, int orders, std::string name) {
        return custom_derivative(to_list_function(f), arguments, {to_rule(jvp), to_rule(vjp), orders, std::move(name)});
      },
      "f"_a, "arguments"_a, "jvp"_a.none(), "vjp"_a.none(), "orders"_a, "name"_a);
  bind_solver(m, "_root", root);
  bind_solver(m, "_fixed_point", fixed_point);
  m.def("_as_root", [](nb::handle f, const Expr& solution) { return as_root(to_expr_function(f), solution); });
  m.def("_while_loop", [](nb::handle condition, nb::handle step, const Exprs& initial, bool checkpoint,
                          std::string name) {
    return while_loop(to_list_function(condition), to_list_function(step), initial, {checkpoint, std::move(name)});
  });
  m.def("_labelled", detail::labelled);
  m.def("_weakened", detail::weakened);
  m.def(
      "debug_print",
      [](const Expr& x, const std::string& label, const std::optional<Expr>& when) {
        return debug_print(x, label, when.value_or(Expr()));
      },
      "x"_a, "label"_a = "", "when"_a = nb::none(),
      "x, but a call that needs it writes it to the standard error, wherever the scalar `when` is true or None.\n\n"
      "Inside a loop that is a line for each step, in order. A call writes at most 1,000 lines.");
}

}  // namespace abreast::python
