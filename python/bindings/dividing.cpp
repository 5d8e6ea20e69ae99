// Dividing a call into blocks, for abreast.dask.
#include "abreast/frameworks.h"
#include "callable.h"

namespace abreast::python {
namespace {

FunctionOptions options_of_parts(const Callable& f) {
  FunctionOptions options = f.options();
  options.check_finite = false;  // the checks are in the graph already
  return options;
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
    without_gil([&] { new (self) Division{{f.function(), tensors, large, axis}, options_of_parts(f)}; });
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
      .def("block", &Blocks::block, "start"_a, "stop"_a, nb::call_guard<GilReleased>(),
           "What is needed for start:stop of the outputs.")
      .def(
          "function", [](const Division& self) { return Callable(self.function(), self.options, false); },
          "Gives a block of each output. It takes `common_arguments()`, the block's numbers, and then its pieces.")
      .def("common_arguments", common, "Those that are the same for every block.");
}

/// Its functions are pickled with these options.
struct Pass : detail::Pass {
  FunctionOptions options;
};

void bind_passes(nb::module_& m) {
  const auto part = [](Function detail::Pass::* function) {
    return [function](const Pass& self) { return Callable(self.*function, self.options, false); };
  };
  nb::class_<Pass>(m, "_Pass", "See include/abreast/frameworks.h.")
      .def_ro("length", &Pass::length)
      .def_ro("rows", &Pass::rows)
      .def_ro("pieces", &Pass::pieces)
      .def_prop_ro("probe", part(&Pass::probe))
      .def_prop_ro("states", part(&Pass::states))
      .def_prop_ro("block", part(&Pass::block))
      .def_prop_ro("rest", part(&Pass::rest));
  m.def("_first_pass", [](const Callable& f, const Arguments& arguments, const std::vector<std::size_t>& large,
                          const std::vector<std::size_t>& absent) {
    const std::vector<Tensor> tensors = f.convert(arguments);
    const std::optional<detail::Pass> pass =
        without_gil([&] { return detail::first_pass(f.function(), tensors, large, absent); });
    return pass ? std::optional(Pass{*pass, options_of_parts(f)}) : std::nullopt;
  });
  m.def("_check_divisible", [](const std::string& op, const Callable& f, const Arguments& arguments) {
    detail::check_divisible(op, f.function(), f.convert(arguments));
  });
  m.def("_inputs_read", [](const Callable& f) { return detail::inputs_read(f.function()); });
  m.def("_tied_lengths", [](const Callable& f) { return detail::tied_lengths(f.function()); });
  m.def("_output_shapes", [](const std::string& op, const Callable& f, const Arguments& arguments,
                             const std::vector<std::size_t>& absent) {
    const std::vector<Tensor> tensors = f.convert(arguments);
    return without_gil([&] { return detail::output_shapes(op, f.function(), tensors, absent); });
  });
}

}  // namespace

void bind_dividing(nb::module_& m) {
  bind_blocks(m);
  bind_passes(m);
}

}  // namespace abreast::python
