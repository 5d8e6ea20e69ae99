// Loops and branches.
#include "arguments.h"

namespace abreast::python {
namespace {

using detail::LoopKind;

/// Theano's spelling: dict(input=x, taps=[...]) for a sequence, and dict(initial=x, taps=[...]) for an output.
Tapped from_dict(const nb::dict& entry, const char* value_key) {
  Tapped tapped = std::nullopt;
  for (const auto [key, value] : entry) {
    if (to_choice("scan: a key", key, {value_key, "taps"}) == 0) {
      tapped.value = to_optional_expr(value);
    } else if (!nb::try_cast(value, tapped.taps)) {
      throw TypeError("scan: taps are a list of integers, not " + shown(value));
    }
  }
  return tapped;
}

std::vector<Tapped> to_entries(nb::handle entries, const char* value_key) {
  std::vector<Tapped> list;
  for (const nb::handle entry : entries) {
    if (nb::isinstance<Tapped>(entry)) {
      list.push_back(nb::cast<Tapped>(entry));
    } else if (nb::isinstance<nb::dict>(entry)) {
      list.push_back(from_dict(nb::borrow<nb::dict>(entry), value_key));
    } else {
      list.emplace_back(to_optional_expr(entry));
    }
  }
  return list;
}

/// `step` takes a list, and gives the condition that ends the loop, or None, and a list.
std::vector<Expr> build_loop(nb::handle op, nb::handle step, std::optional<std::size_t> arity, nb::handle sequences,
                             nb::handle outputs_info, const std::vector<Expr>& non_sequences,
                             const std::optional<Expr>& n_steps, bool go_backwards, std::int64_t truncate_gradient,
                             bool checkpoint, bool must_be_parallel, std::string name) {
  const auto kind = static_cast<LoopKind>(to_choice("loop", op, {"scan", "map", "reduce", "foldl", "foldr"}));
  const auto call = [&](const std::vector<Expr>& arguments) -> detail::StepResult {
    const nb::object returned = entering_python([&] { return step(arguments); });
    return {to_optional_expr(returned[0]), to_exprs(returned[1])};
  };
  return detail::build_loop(
      kind, {arity, call},
      {to_entries(sequences, "input"), to_entries(outputs_info, "initial"), non_sequences, n_steps.value_or(Expr()),
       go_backwards, truncate_gradient, checkpoint, must_be_parallel, std::move(name)});
}

}  // namespace

void bind_loops(nb::module_& m) {
  nb::class_<Tapped>(m, "Tapped", "A sequence or an initial state of which each step receives several rows.")
      .def(nb::init<Expr, std::vector<int>>(), "value"_a, "taps"_a,
           "Taps are offsets from the step, such as [-2, -1]. An initial state has a row for each step of history.")
      .def_ro("taps", &Tapped::taps, "Its offsets from the step.");
  // abreast/_loops.py builds on these.
  m.def("_loop", build_loop, "op"_a, "step"_a, "arity"_a.none(), "sequences"_a, "outputs_info"_a, "non_sequences"_a,
        "n_steps"_a.none(), "go_backwards"_a, "truncate_gradient"_a, "checkpoint"_a, "must_be_parallel"_a, "name"_a);
  m.def("_cond", [](const Expr& condition, const std::vector<Expr>& if_true, const std::vector<Expr>& if_false) {
    return cond(condition, if_true, if_false);
  });
}

}  // namespace abreast::python
