// Loops, branches and random numbers.
#include "abreast/labels.h"
#include "arguments.h"

namespace abreast::python {
namespace {

using detail::LoopKind;

/// What `until` returns.
struct Ending {
  Expr condition;
  OneOrMany outputs;
};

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

/// A lone entry needs no list.
nb::object as_list(nb::handle entries) {
  if (entries.is_none()) return nb::tuple();
  return is_list(entries) ? nb::borrow(entries) : nb::make_tuple(entries);
}

std::vector<Tapped> to_entries(nb::handle entries, const char* value_key) {
  std::vector<Tapped> list;
  for (const nb::handle entry : as_list(entries)) {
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

/// The number of arguments, if it is a plain function that takes exactly so many.
std::optional<std::size_t> arity_of(nb::handle step) {
  if (!PyFunction_Check(step.ptr()) || !step.attr("__defaults__").is_none()) return std::nullopt;
  const nb::object code = step.attr("__code__");
  if ((nb::cast<int>(code.attr("co_flags")) & CO_VARARGS) != 0) return std::nullopt;
  return nb::cast<std::size_t>(code.attr("co_argcount"));
}

/// A state whose initial value has no name takes that of the step's parameter.
void name_states(nb::handle step, ScanOptions& options) {
  const auto taps = [](const Tapped& entry) { return entry.taps ? entry.taps->size() : 1; };
  std::size_t position = 0;
  std::vector<std::pair<Expr*, std::size_t>> nameless;
  for (const Tapped& sequence : options.sequences) position += taps(sequence);
  for (Tapped& state : options.outputs_info) {
    if (!state.value.has_value()) continue;
    if (taps(state) == 1 && state.value.name().empty()) nameless.emplace_back(&state.value, position);
    position += taps(state);
  }
  if (arity_of(step) != position + options.non_sequences.size()) return;
  for (const auto& [initial, place] : nameless) {
    const auto parameter = nb::cast<std::string>(step.attr("__code__").attr("co_varnames")[place]);
    if (parameter != "_") *initial = detail::labelled(*initial, parameter);
  }
}

nb::object build_loop(LoopKind kind, nb::handle step, ScanOptions options) {
  name_states(step, options);
  OneOrMany outputs;
  const auto call = [&](const std::vector<Expr>& arguments) -> detail::StepResult {
    const nb::object given = nb::cast(arguments);
    const nb::object returned = entering_python([&] { return step(*given); });
    if (returned.is_none()) throw TypeError("scan: the step returned None, not its outputs");
    const Ending ending =
        nb::isinstance<Ending>(returned) ? nb::cast<Ending>(returned) : Ending{{}, to_one_or_many(returned)};
    outputs.is_one = ending.outputs.is_one;
    return {ending.condition, ending.outputs.list};
  };
  const std::vector<Expr> results = detail::build_loop(kind, {arity_of(step), call}, options);
  return outputs.alike(results);
}

void bind_loop(nb::module_& m, const char* name, LoopKind kind, const char* doc) {
  const std::string signature =
      std::string("def ") + name +
      "(step: collections.abc.Callable[..., object], sequences: abreast._types.LoopEntries = None, "
      "outputs_info: abreast._types.LoopEntries = None, non_sequences: abreast._types.Operand | None = None, "
      "n_steps: abreast._types.Operand | None = None, go_backwards: bool = False, *, truncate_gradient: int = 0, "
      "checkpoint: bool = False, must_be_parallel: bool = False, name: str = '') -> typing.Any";
  m.def(
      name,
      [kind](const nb::callable& step, nb::handle sequences, nb::handle outputs_info, nb::handle non_sequences,
             nb::handle n_steps, bool go_backwards, std::int64_t truncate_gradient, bool checkpoint,
             bool must_be_parallel, std::string loop_name) {
        return build_loop(kind, step,
                          {to_entries(sequences, "input"), to_entries(outputs_info, "initial"),
                           to_exprs(as_list(non_sequences)), to_optional_expr(n_steps), go_backwards, truncate_gradient,
                           checkpoint, must_be_parallel, std::move(loop_name)});
      },
      "step"_a, "sequences"_a = nb::none(), "outputs_info"_a = nb::none(), "non_sequences"_a = nb::none(),
      "n_steps"_a = nb::none(), "go_backwards"_a = false, nb::kw_only(), "truncate_gradient"_a = 0,
      "checkpoint"_a = false, "must_be_parallel"_a = false, "name"_a = "", nb::sig(signature.c_str()), doc);
}

constexpr const char* scan_doc = R"(Each output of every step, stacked along a new first axis.

`step` is called while the expression is built, with the sequences' taps, then the fed-back outputs' taps, then the
non-sequences. It returns an expression, a list of them, or either through `until`; the loop gives the same kind.

sequences: tensors that are read a row at each step, each plain or `Tapped`.
outputs_info: for each output, its initial value, plain or `Tapped`, or None if it is not fed back.
n_steps: by default, as many as the shortest sequence allows.
go_backwards: reads each sequence from its end.
truncate_gradient: if positive, gradients flow through only this many of the last steps.
checkpoint: the gradient keeps about the square root of the states, and recomputes the rest.
must_be_parallel: compiling fails, with the reason, if the steps would run one after another.
name: for errors and `explain`.)";

nb::object choose(const Expr& condition, const OneOrMany& if_true, const OneOrMany& if_false) {
  if (if_true.is_one != if_false.is_one) throw TypeError("cond: one branch is a list, and the other is not");
  return if_true.alike(cond(condition, if_true.list, if_false.list));
}

void bind_random(nb::module_& m) {
  nb::class_<RandomStream> stream(
      m, "RandomStream",
      "Counter-based random numbers. A draw inside a scan differs at each step and creates no dependence.\n\n"
      "Parameters broadcast to `shape`, which by default is their own.");
  stream.def(nb::init<const Expr&, const Expr&>(), "seed"_a, "counter"_a = 0,
             "For fresh numbers at each call, let `counter` be an input, or a shared variable that is incremented.");
  const auto floats = [&](const char* name, auto draw, const char* doc, const auto&... parameters) {
    stream.def(name, draw, parameters..., "shape"_a = nb::tuple(), "dtype"_a = nb::none(), doc);
  };
  floats("uniform", &RandomStream::uniform, "Evenly between the bounds.", "low"_a = 0, "high"_a = 1);
  floats("normal", &RandomStream::normal, "With this mean and standard deviation.", "loc"_a = 0, "scale"_a = 1);
  floats("exponential", &RandomStream::exponential, "With this mean.", "scale"_a = 1);
  floats("gamma", &RandomStream::gamma, "With shape parameter `alpha`.", "alpha"_a, "scale"_a = 1);
  floats("beta", &RandomStream::beta, "Between 0 and 1, with mean a / (a + b).", "a"_a, "b"_a);
  floats("student_t", &RandomStream::student_t, "With `df` degrees of freedom.", "df"_a, "loc"_a = 0, "scale"_a = 1);
  floats("cauchy", &RandomStream::cauchy, "With this median and half width.", "loc"_a = 0, "scale"_a = 1);
  stream
      .def("integers", &RandomStream::integers, "low"_a, "high"_a, "shape"_a = nb::tuple(), "dtype"_a.sig("i64") = i64,
           "From low to high - 1.")
      .def("bernoulli", &RandomStream::bernoulli, "p"_a, "shape"_a = nb::tuple(), "True with probability p.")
      .def("categorical", &RandomStream::categorical, "p"_a, "shape"_a = nb::tuple(),
           "A position along the last axis of p, in proportion to the weight there.");
}

}  // namespace

void bind_loops(nb::module_& m) {
  nb::class_<Tapped>(m, "Tapped", "A sequence or an initial state of which each step receives several rows.")
      .def(nb::init<Expr, std::vector<int>>(), "value"_a, "taps"_a,
           "Taps are offsets from the step, such as [-2, -1]. An initial state has a row for each step of history.");
  const nb::class_<Ending> ending(m, "Until", "A step's outputs, with the condition that ends the loop: see `until`.");
  m.def(
      "until", [](const Expr& condition, OneOrMany outputs) { return Ending{condition, std::move(outputs)}; },
      "condition"_a, "outputs"_a, "Returned by a step, ends the loop after the first step whose condition is true.");

  bind_loop(m, "scan", LoopKind::Scan, scan_doc);
  bind_loop(m, "map", LoopKind::Map, "A `scan` with no output fed back.");
  bind_loop(m, "reduce", LoopKind::Reduce,
            "A `scan` that gives each output's last value; with no steps, its initial one.");
  bind_loop(m, "foldl", LoopKind::Foldl, "`reduce` from the first element.");
  bind_loop(m, "foldr", LoopKind::Foldr, "`reduce` from the last element.");
  m.def("cond", choose, "condition"_a, "if_true"_a, "if_false"_a,
        "Chooses by a scalar between two expressions, or two lists of them. Only the branch taken is evaluated.");
  bind_random(m);
}

}  // namespace abreast::python
