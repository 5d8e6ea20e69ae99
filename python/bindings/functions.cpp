// Shared variables, and compiling, calling, saving and pickling functions.
#include <nanobind/stl/filesystem.h>

#include <algorithm>

#include "arguments.h"

namespace abreast::python {
namespace {

using Path = std::filesystem::path;
using Arguments = nb::typed<nb::iterable, ArrayLike>;
using Released = nb::call_guard<GilReleased>;

/// The attribute in which a stand-in for a Function says why it is none.
constexpr const char* excuse = "_why_no_function";

/// Python's Function.
class Callable {
 public:
  Callable(Function function, FunctionOptions options, bool gives_one)
      : function_(std::move(function)), options_(std::move(options)), gives_one_(gives_one) {
    options_.updates.clear();
    options_.givens.clear();
    for (const Expr& input : function_.inputs()) inputs_.push_back({input.name(), input.dtype()});
  }

  const Function& function() const { return function_; }
  const FunctionOptions& options() const { return options_; }
  bool gives_list() const { return !gives_one_ && !layout_.is_valid(); }
  void set_layout(nb::object layout) { layout_ = std::move(layout); }

  template <class Values>
  std::vector<Tensor> convert(const Values& values) const {
    std::vector<Tensor> arguments;
    arguments.reserve(inputs_.size());
    for (const nb::handle value : values) {
      const std::size_t number = arguments.size();
      // The function itself objects to one too many.
      arguments.push_back(number < inputs_.size()
                              ? to_array(
                                    value, inputs_[number].dtype, [this, number] { return label(number); })
                                    .tensor
                              : Tensor());
    }
    return arguments;
  }

  std::vector<Tensor> convert(const nb::args& positional, const nb::kwargs& keywords) const {
    if (!keywords.empty()) return convert(in_order(positional, keywords));
    if (!layout_.is_valid()) return convert(positional);
    return convert(entering_python([&] { return layout_.attr("arguments")(positional); }));
  }

  nb::object operator()(const nb::args& positional, const nb::kwargs& keywords) const {
    std::vector<Tensor> arguments = convert(positional, keywords);
    const bool from_gpu =
        std::ranges::any_of(arguments, [](const Tensor& x) { return x && x.device() != Device::cpu(); });
    const std::vector<Tensor> results = run(std::move(arguments), {});
    const auto give = [&](const Tensor& result) {
      return from_gpu ? nb::cast(Array{result}) : to_numpy(Array{result});
    };
    if (gives_one_) return give(results.front());
    nb::list list;
    for (const Tensor& result : results) list.append(give(result));
    return layout_.is_valid() ? entering_python([&] { return layout_.attr("results")(list); }) : list;
  }

  std::vector<Array> call(const Arguments& arguments, const std::optional<Arguments>& outputs,
                          std::optional<std::uintptr_t> stream) const {
    CallOptions options;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): Python's libraries hand out streams as numbers
    options.stream = reinterpret_cast<void*>(stream.value_or(0));
    for (const nb::handle output : outputs ? nb::object(*outputs) : nb::tuple()) {
      const Label label = [&] { return "function: output " + std::to_string(options.outputs.size()); };
      options.outputs.push_back(to_destination(output, label));
    }
    std::vector<Array> results;
    for (const Tensor& result : run(convert(arguments), options)) {
      // The owner of an output may read it from any stream, without telling us.
      if (outputs && !stream) without_gil([&] { result.wait(); });
      results.push_back({result});
    }
    return results;
  }

  nb::object state() const {
    const nb::object text = nb::cast(without_gil([&] { return to_text(function_); }));
    return nb::make_tuple(text, gives_one_, options_.device, options_.disabled_passes,
                          static_cast<int>(options_.schedule), options_.threads, options_.memory_limit,
                          options_.check_finite, layout_.is_valid() ? layout_ : nb::none());
  }

  static void restore(Callable& self, nb::handle state) {
    const auto text = nb::cast<std::string>(state[0]);
    const FunctionOptions options = {.device = nb::cast<Device>(state[2]),
                                     .disabled_passes = nb::cast<std::vector<std::string>>(state[3]),
                                     .schedule = static_cast<Schedule>(nb::cast<int>(state[4])),
                                     .threads = nb::cast<int>(state[5]),
                                     .memory_limit = nb::cast<std::int64_t>(state[6]),
                                     .check_finite = nb::cast<bool>(state[7])};
    Function function = without_gil([&] { return from_text(text, options); });
    new (&self) Callable(std::move(function), options, nb::cast<bool>(state[1]));
    if (nb::len(state) > 8 && !state[8].is_none()) self.set_layout(state[8]);
  }

 private:
  struct Input {
    std::string name;
    DType dtype;
  };

  std::string label(std::size_t number) const {
    return "function: input " + std::to_string(number) + " (\"" + inputs_[number].name + "\")";
  }

  std::vector<nb::handle> in_order(const nb::args& positional, const nb::kwargs& keywords) const {
    std::vector<nb::handle> values(std::max(positional.size(), inputs_.size()));
    for (std::size_t number = 0; number < positional.size(); ++number) values[number] = positional[number];
    for (const auto [key, value] : keywords) {
      const auto name = nb::cast<std::string>(key);
      if (const auto count = std::ranges::count(inputs_, name, &Input::name); count != 1) {
        throw TypeError("function: it has " + std::string(count == 0 ? "no input" : "several inputs") + " named \"" +
                        name + '"');
      }
      const std::size_t number = std::ranges::find(inputs_, name, &Input::name) - inputs_.begin();
      if (values[number].is_valid()) throw TypeError(label(number) + " was given twice");
      values[number] = value;
    }
    for (std::size_t number = 0; number < values.size(); ++number) {
      if (!values[number].is_valid()) throw TypeError(label(number) + " is missing");
    }
    return values;
  }

  std::vector<Tensor> run(std::vector<Tensor> arguments, const CallOptions& options) const {
    const GilReleased released;
    std::vector<Tensor> results = function_.call(arguments, options);
    // Letting go of borrowed GPU memory waits for the kernels, which other threads should not have to.
    std::erase_if(arguments, [](const Tensor& argument) { return argument.device() != Device::cpu(); });
    return results;
  }

  Function function_;
  FunctionOptions options_;
  bool gives_one_;
  std::vector<Input> inputs_;
  /// Null, unless it takes or gives structures: see abreast/_functions.py.
  nb::object layout_;
};

/// Defines a function whose parameters end with the fields of FunctionOptions.
template <class... Leading, class... Extra>
void def_with_options(nb::module_& m, const char* name, Callable (*make)(const FunctionOptions&, Leading...),
                      const char* doc, const Extra&... leading) {
  m.def(
      name,
      [make](Leading... first, DeviceLike on, Pairs updates, Pairs givens, bool accumulate_in_f64,
             std::vector<std::string> disabled_passes, Schedule schedule, int threads, std::int64_t memory_limit,
             bool check_finite) {
        const GilReleased released;
        return make({on.device, std::move(updates), std::move(givens), accumulate_in_f64, std::move(disabled_passes),
                     schedule, threads, memory_limit, check_finite},
                    first...);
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
          "get", [](const Shared& variable) { return Array{variable.get().copy()}; }, Released(),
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
    callable.def(name, [write](const Callable& f) { return (f.function().*write)(); }, Released(), doc);
  };
  report("explain", &Function::explain, "What became of each loop in the latest call, and why.");
  report("kernels", &Function::kernels, "The kernels' source: CUDA C or LLVM IR.");
  report("assembly", &Function::assembly, "The kernels as PTX or the host's assembly.");
  report("graphviz", &Function::graphviz, "The graph for Graphviz, with each kernel as a cluster.");
  callable
      .def(
          "ir", [](const Callable& f, bool optimised) { return f.function().ir(optimised); }, "optimised"_a = true,
          Released(), "The graph as text.")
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
      .def_prop_ro("gives_list", &Callable::gives_list, "Whether calling it gives a list, or its one output alone.")
      .def("_set_layout", &Callable::set_layout)
      .def("__getstate__", &Callable::state)
      .def("__setstate__", &Callable::restore);
  bind_reports(callable);
}

/// Python's Blocks. Its function is pickled with these options.
struct Division : Blocks {
  FunctionOptions options;
};

void bind_blocks(nb::module_& m) {
  nb::class_<Division> blocks(m, "Blocks",
                              "Divides a call along one axis of its outputs. `abreast.dask` is built on it.");
  nb::class_<Blocks::Piece>(blocks, "Piece", "A range along one axis of a large argument.")
      .def_ro("input", &Blocks::Piece::input, "The argument's position.")
      .def_ro("axis", &Blocks::Piece::axis, "The others are needed whole.")
      .def_ro("start", &Blocks::Piece::start, "The first position.")
      .def_ro("stop", &Blocks::Piece::stop, "One past the last.");
  nb::class_<Blocks::Block>(blocks, "Block", "What one block needs.")
      .def_ro("numbers", &Blocks::Block::numbers, "They tell the function where the block and its pieces lie.")
      .def_ro("pieces", &Blocks::Block::pieces, "The ranges that it reads.");
  const auto divide = [](Division* self, const Callable& f, const Arguments& arguments,
                         const std::vector<std::size_t>& large, int axis) {
    const std::vector<Tensor> tensors = f.convert(arguments);
    FunctionOptions options = f.options();
    options.check_finite = false;  // the checks are in the graph already
    without_gil([&] { new (self) Division{{f.function(), tensors, large, axis}, options}; });
  };
  const auto common = [](const Division& self) {
    std::vector<Array> arrays;
    for (const Tensor& argument : self.common_arguments()) arrays.push_back({argument, /*read_only=*/true});
    return arrays;
  };
  blocks
      .def("__init__", divide, "f"_a, "arguments"_a, "large"_a, "axis"_a = 0,
           "Of the arguments at the positions `large`, only the type and shape count: see np.broadcast_to.")
      .def("shapes", &Blocks::shapes, "Of each output of the whole call.")
      .def("block", &Blocks::block, "start"_a, "stop"_a, Released(), "What is needed for start:stop of the outputs.")
      .def(
          "function", [](const Division& self) { return Callable(self.function(), self.options, false); },
          "Gives a block of each output. It takes `common_arguments()`, the block's numbers, and then its pieces.")
      .def("common_arguments", common, "Those that are the same for every block.");
}

bool is_ours(nb::handle frame) {
  const nb::object package = frame.attr("f_globals").attr("get")("__package__");
  return package.equal(nb::str("abreast"));
}

/// The line of the user's Python that is running, unless this thread is at work without the interpreter.
std::string current_line() {
  if (PyGILState_Check() == 0 || PyEval_GetFrame() == nullptr) return "";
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

}  // namespace

const Function& function_of(const std::string& op, nb::handle value) {
  if (nb::isinstance<Callable>(value)) return nb::cast<const Callable&>(value).function();
  if (nb::hasattr(value, excuse)) throw Error(op + ": " + nb::cast<std::string>(value.attr(excuse)));
  throw TypeError(op + ": expected a Function, not " + nb::inst_name(value).c_str());
}

void bind_functions(nb::module_& m) {
  bind_shared(m);
  bind_callable(m);
  bind_blocks(m);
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
