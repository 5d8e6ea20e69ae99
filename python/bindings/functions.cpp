// Shared variables, and compiling, calling, saving and pickling functions.
#include <nanobind/stl/filesystem.h>

#include "callable.h"

namespace abreast::python {
namespace {

using Path = std::filesystem::path;

/// The attribute in which a stand-in for a Function says why it is none.
constexpr const char* excuse = "_why_no_function";

/// Defines a function whose parameters end with the fields of FunctionOptions.
template <class... Leading, class... Extra>
void def_with_options(nb::module_& m, const char* name, Callable (*make)(const FunctionOptions&, Leading...),
                      const char* doc, const Extra&... leading) {
  m.def(
      name,
      [make](Leading... first, DeviceLike on, Pairs updates, Pairs givens, bool accumulate_in_f64,
             std::vector<std::string> disabled_passes, Schedule schedule, int threads, std::int64_t memory_limit,
             bool check_finite) {
        const FunctionOptions options = {
            on.device, std::move(updates), std::move(givens), accumulate_in_f64, std::move(disabled_passes), schedule,
            threads,   memory_limit,       check_finite};
        return without_gil([&] { return make(options, first...); });
      },
      leading..., nb::kw_only(), "device"_a = nb::none(), "updates"_a = nb::none(), "givens"_a = nb::none(),
      "accumulate_in_f64"_a = false, "disabled_passes"_a = nb::tuple(), "schedule"_a = "automatic", "threads"_a = 0,
      "memory_limit"_a = 0, "check_finite"_a = false, doc);
}

Callable compiled(const FunctionOptions& options, const std::vector<Expr>& inputs, const OneOrMany& outputs) {
  return {function(inputs, outputs.list, options), options, outputs.is_one};
}

Callable loaded(const FunctionOptions& options, const Path& path) {
  return {load_function(path, options), options, false};
}

Callable parsed(const FunctionOptions& options, std::string_view text) {
  return {from_text(text, options), options, false};
}

void bind_shared(nb::module_& m) {
  nb::class_<Shared, Expr>(m, "Shared", "An expression with a value of its own: see `shared`.")
      .def(
          "get", [](const Shared& variable) { return without_gil([&] { return Array{variable.get().copy()}; }); },
          "A copy of its value, on the device where that lies.")
      .def(
          "set",
          [](const Shared& variable, ArrayLike value) {
            const Array array =
                to_array(value.object, variable.dtype(), [&] { return "shared: \"" + variable.name() + '"'; });
            without_gil([&] { variable.set(array.tensor); });
          },
          "value"_a, "Takes a copy. The dtype and rank cannot change; lengths can, unless they were fixed.");
  m.def(
      "shared",
      [](ArrayLike value, std::string name, const std::optional<std::vector<std::optional<std::int64_t>>>& sizes) {
        const Array array = to_array(value.object, std::nullopt, [] { return "shared: it"; });
        return shared(array.tensor, std::move(name), sizes ? to_dims(*sizes) : std::vector<Dim>());
      },
      "value"_a, "name"_a = "", "sizes"_a = nb::none(),
      "A variable that starts as a copy of `value`. Functions read it without being passed it, and change it by\n"
      "`updates`. Its lengths may change, except those that `sizes` fixes.");
}

void bind_reports(nb::class_<Callable>& callable) {
  const auto report = [&](const char* name, std::string (Function::*write)() const, const char* doc) {
    callable.def(
        name, [write](const Callable& f) { return without_gil([&] { return (f.function().*write)(); }); }, doc);
  };
  report("explain", &Function::explain, "What became of each loop in the latest call, and why.");
  report("kernels", &Function::kernels, "The kernels' source: CUDA C or LLVM IR.");
  report("assembly", &Function::assembly, "The kernels as PTX or the host's assembly.");
  report("graphviz", &Function::graphviz, "The graph for Graphviz, with each kernel as a cluster.");
  callable
      .def(
          "ir",
          [](const Callable& f, bool optimised) { return without_gil([&] { return f.function().ir(optimised); }); },
          "optimised"_a = true, "The graph as text.")
      .def(
          "stats", [](const Callable& f) { return f.function().stats(); }, "Totals since the function was made.")
      .def(
          "inputs", [](const Callable& f) { return f.function().inputs(); }, "The expressions that it takes.")
      .def(
          "outputs", [](const Callable& f) { return f.function().outputs(); }, "The expressions that it gives.")
      .def(
          "shared_variables", [](const Callable& f) { return f.function().shared_variables(); },
          "Those that it reads or updates.");
}

void bind_callable(nb::module_& m) {
  nb::class_<Callable> callable(m, "Function",
                                "A compiled graph: see `function`. Any number of threads may call it at once.",
                                nb::is_weak_referenceable());
  callable
      .def("__call__", &Callable::operator(),
           nb::sig("def __call__(self, /, *arguments: abreast._types.ArrayLike, **named: abreast._types.ArrayLike) -> "
                   "typing.Any"),
           "Takes the inputs by position or name, and gives NumPy arrays; or Tensors, if an argument is on a GPU.")
      .def("call", &Callable::call, "arguments"_a, nb::kw_only(), "outputs"_a = nb::none(), "stream"_a = nb::none(),
           "Gives a list of Tensors, on the device that computed them.\n\n"
           "outputs: a dense, writable array for each output, which receives it.\n"
           "stream: a CUDA stream's handle. The call runs after the work in it now, and before what is added later.")
      .def(
          "compile",
          [](const Callable& f, const nb::args& positional, const nb::kwargs& keywords) {
            const std::vector<Tensor> arguments = f.convert(positional, keywords);
            without_gil([&] { f.function().compile(arguments); });
          },
          nb::sig(
              "def compile(self, /, *arguments: abreast._types.ArrayLike, **named: abreast._types.ArrayLike) -> None"),
          "Plans and compiles for such arguments, without running. For CUDA it needs NVRTC but no GPU.")
      .def("apply", &Callable::apply, nb::sig("def apply(self, /, *arguments: typing.Any) -> typing.Any"),
           "Its outputs as expressions of these arguments, to be a part of a larger graph. It must have no updates.")
      .def_prop_ro(
          "device", [](const Callable& f) { return f.options().device; }, "The one that it was made for.")
      .def_prop_ro("gives_list", &Callable::gives_list, "Whether calling it gives a list, or its one output alone.")
      .def_prop_ro("_layout", &Callable::layout, nb::sig("def _layout(self) -> typing.Any"))
      .def("_set_layout", &Callable::set_layout)
      .def("__getstate__", &Callable::state)
      .def("__setstate__", &Callable::restore);
  bind_reports(callable);
}

bool is_ours(nb::handle frame) {
  const nb::object package = frame.attr("f_globals").attr("get")("__package__");
  return package.equal(nb::str("abreast"));
}

/// The line of the user's Python that is running, unless this thread is at work without the interpreter.
std::string current_line() {
  if (!holds_gil() || PyEval_GetFrame() == nullptr) return "";
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (is_ours(frame) && !frame.attr("f_back").is_none()) frame = frame.attr("f_back");
  const nb::object file = frame.attr("f_code").attr("co_filename");
  const nb::bytes name = nb::borrow<nb::bytes>(file.attr("encode")("utf-8", "backslashreplace"));
  return name.c_str() + (":" + shown(frame.attr("f_lineno")));
}

void save_either(nb::handle value, const Path& path) {
  if (nb::isinstance<Callable>(value) || nb::hasattr(value, excuse)) {
    const Function& function = function_of("save", value);
    return without_gil([&] { save(function, path); });
  }
  const Array array = to_array(value, std::nullopt, [] { return "save: it"; });
  without_gil([&] { save(array.tensor, path); });
}

void export_as_c(nb::handle f, const Path& path, const nb::iterable& examples, const std::string& instruction_set) {
  const Function& function = function_of("export", f);
  ExportOptions options = {.instruction_set = instruction_set};
  for (const nb::handle example : examples) {
    if (!is_list(example)) throw TypeError("export: each example is a list of arguments, as in examples=[(x, y)]");
    options.examples.push_back(nb::cast<const Callable&>(f).convert(nb::borrow<nb::args>(nb::tuple(example)),
                                                                    nb::borrow<nb::kwargs>(nb::dict())));
  }
  without_gil([&] { export_function(function, path, options); });
}

}  // namespace

const Function& function_of(const std::string& op, nb::handle value) {
  if (nb::isinstance<Callable>(value)) return nb::cast<const Callable&>(value).function();
  if (nb::hasattr(value, excuse)) throw Error(op + ": " + nb::cast<std::string>(value.attr(excuse)));
  throw TypeError(op + ": expected a Function, not " + nb::inst_name(value).c_str());
}

void bind_functions(nb::module_& m) {
  bind_shared(m);
  bind_callable(m);
  def_with_options(m, "_function", compiled, "See abreast/_functions.py.", "inputs"_a, "outputs"_a);
  def_with_options(m, "load_function", loaded,
                   "From what `save` wrote, with the options of `function`. A call gives a list.\n\n"
                   "Such a file is a program: load only those that you would trust as code.",
                   "path"_a);
  def_with_options(m, "from_text", parsed, "As `load_function`, from what `to_text` gave.", "text"_a);
  m.def(
      "to_text",
      [](nb::handle f) {
        const Function& function = function_of("to_text", f);
        return without_gil([&] { return to_text(function); });
      },
      "function"_a, nb::sig("def to_text(function: Function) -> str"), "What `save` would write.");
  m.def("save", save_either, "value"_a, "path"_a, "Writes a Function as IR text, or an array as a .npy file.");
  m.def("export_function", export_as_c, "function"_a, "path"_a, nb::kw_only(), "examples"_a = nb::tuple(),
        "instruction_set"_a = "native",
        nb::sig("def export_function(function: Function, path: str | os.PathLike[str], *, examples: "
                "collections.abc.Iterable[collections.abc.Sequence[typing.Any]] = (), instruction_set: str = 'native') "
                "-> None"),
        "For the path 'folder/filter', writes the C header folder/filter.h and the library folder/libfilter.a.\n\n"
        "examples: lists of arguments. The library serves all lengths, and has code tuned for lengths like these.\n"
        "instruction_set: 'native', which is this machine's, or such as 'x86-64-v3'.");
  m.def(
      "record_source_lines", [](bool on) { record_source_lines(on, current_line); }, "on"_a = true,
      "From now on, each op remembers the line of Python that built it, for errors and `explain` to report.");
  m.def("pass_names", pass_names, "The names that `disabled_passes` may hold.");
  m.def(
      "time_calls",
      [](const Callable& f, const Arguments& arguments, int repeats) {
        const std::vector<Tensor> tensors = f.convert(arguments);
        return without_gil([&] { return time_calls(f.function(), tensors, repeats); });
      },
      "f"_a, "arguments"_a, "repeats"_a = 20,
      "Times calls, warmed up and waited for. Arguments are used where they lie.");
}

}  // namespace abreast::python
