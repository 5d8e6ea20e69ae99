// Expr with its operators and methods, and the leaves of a graph.
#include "abreast/labels.h"
#include "arguments.h"

namespace abreast::python {
namespace {

using Length = std::optional<std::int64_t>;

struct Operator {
  const char* name;
  /// Null where Python swaps the operands by itself.
  const char* reflected;
  Expr (*apply)(const Expr&, const Expr&);
};

constexpr Operator operators[] = {
    {"__add__", "__radd__", add},
    {"__sub__", "__rsub__", subtract},
    {"__mul__", "__rmul__", multiply},
    {"__truediv__", "__rtruediv__", divide},
    {"__floordiv__", "__rfloordiv__", floor_divide},
    {"__mod__", "__rmod__", remainder},
    {"__pow__", "__rpow__", power},
    {"__matmul__", "__rmatmul__", matmul},
    {"__and__", "__rand__", bitwise_and},
    {"__or__", "__ror__", bitwise_or},
    {"__xor__", "__rxor__", bitwise_xor},
    {"__lshift__", "__rlshift__", left_shift},
    {"__rshift__", "__rrshift__", right_shift},
    {"__eq__", nullptr, equal},
    {"__ne__", nullptr, not_equal},
    {"__lt__", nullptr, less},
    {"__le__", nullptr, less_equal},
    {"__gt__", nullptr, greater},
    {"__ge__", nullptr, greater_equal},
};

std::string describe(nb::handle self) {
  const Expr& x = *nb::inst_ptr<Expr>(self);
  const std::string name = x.name().empty() ? "" : shown(nb::cast(x.name())) + ", ";
  return nb::cast<std::string>(self.type().attr("__name__")) + "(" + name +
         "dtype=" + nb::str(to_numpy(x.dtype())).c_str() + ", shape=" + shown(tuple_of(x.static_shape())) + ")";
}

std::int64_t known_length(const Expr& x) {
  if (x.ndim() == 0) throw TypeError("Expr: a scalar has no length");
  if (const Length length = x.static_shape().front()) return *length;
  throw TypeError("Expr: its length is not known until a call; use x.shape[0], and loop over it with scan");
}

std::int64_t known_value(const Expr& x) {
  if (const std::optional<std::int64_t> value = detail::known_integer(x)) return *value;
  throw TypeError(
      "Expr: it is not an integer that is known before a call. Loop with scan or while_loop, index with "
      "abreast.asarray(values)[i], or fix the value: give the input its lengths, or use jit's static_argnames or "
      "fixed_shapes");
}

/// `x.at`, and `x.at[index]`.
struct Indexer {
  Expr whole;
};
struct Place {
  Expr part;
};

void bind_places(nb::module_& m) {
  nb::class_<Place>(m, "Place", "`x.at[index]`. Its methods give a new expression, and leave x as it is.")
      .def(
          "get", [](const Place& at) { return at.part; }, "x[index].")
      .def(
          "set", [](const Place& at, const Expr& value) { return set_subtensor(at.part, value); }, "value"_a,
          "x with that part replaced. Among duplicate indices the last is kept.")
      .def(
          "add", [](const Place& at, const Expr& value) { return inc_subtensor(at.part, value); }, "value"_a,
          "x with the value added to that part. Duplicate indices all count.")
      .def(
          "subtract", [](const Place& at, const Expr& value) { return inc_subtensor(at.part, -value); }, "value"_a,
          "x with the value taken from that part. Duplicate indices all count.");
  nb::class_<Indexer>(m, "Indexer", "`x.at`.")
      .def(
          "__getitem__",
          [](const Indexer& at, const std::vector<Index>& index) { return Place{subtensor(at.whole, index)}; },
          nb::arg().none());
}

nb::typed<nb::iterator, Expr> rows_of(const Expr& x) {
  std::vector<Expr> rows;
  for (std::int64_t row = 0, count = known_length(x); row < count; ++row) rows.push_back(x[row]);
  return nb::iter(nb::cast(rows));
}

void bind_operators(nb::class_<Expr>& expr) {
  for (const Operator& op : operators) {
    expr.def(op.name, op.apply, nb::is_operator());
    if (op.reflected == nullptr) continue;
    expr.def(op.reflected, [apply = op.apply](const Expr& b, const Expr& a) { return apply(a, b); }, nb::is_operator());
  }
  expr.def(
          "__divmod__", [](const Expr& a, const Expr& b) { return std::pair(floor_divide(a, b), a % b); },
          nb::is_operator())
      .def(
          "__rdivmod__", [](const Expr& b, const Expr& a) { return std::pair(floor_divide(a, b), a % b); },
          nb::is_operator())
      .def("__neg__", negative)
      .def("__pos__", [](const Expr& x) { return x; })
      .def("__abs__", static_cast<Expr (*)(const Expr&)>(abs))
      .def("__invert__", invert)
      .def("__getitem__", subtensor, nb::arg().none())
      .def("__index__", known_value)
      .def("__len__", known_length)
      .def("__iter__", rows_of)
      // By identity, so that an expression can be a key of `updates` or `givens`.
      .def("__hash__", [](const Expr& x) { return reinterpret_cast<std::intptr_t>(&x) >> 4; })
      .def("__repr__", describe);
  // NumPy's operators then leave the work to ours.
  expr.attr("__array_ufunc__") = nb::none();
}

/// What an array can do and an expression cannot, each with what to do instead.
void bind_refusals(nb::class_<Expr>& expr) {
  expr.def("__bool__",
           [](const Expr&) -> bool {
             throw TypeError(
                 "Expr: it has no truth value until a call; choose with cond or where, and join conditions with & and "
                 "|. An argument of a jit stays a Python value if it is in static_argnames");
           })
      .def(
          "__setitem__",
          [](const Expr&, nb::handle, nb::handle) {
            throw TypeError("Expr: it cannot be changed; write x = x.at[index].set(value), or use set_subtensor");
          },
          nb::arg().none(), nb::arg().none())
      .def(
          "__array__",
          [](const Expr&, const nb::args&, const nb::kwargs&) {
            throw TypeError(
                "Expr: it has no values, so NumPy cannot use it. Write abreast.asarray(array)[i] to index an array by "
                "it, and abreast's own ops for the rest; then compile it with abreast.function, and call that");
          },
          nb::sig("def __array__(self, *args: object, **kwargs: object) -> typing.NoReturn"))
      .def(
          "__reduce__",
          [](const Expr&) { throw TypeError("Expr: it cannot be pickled; pickle a Function made from it"); },
          nb::sig("def __reduce__(self) -> typing.NoReturn"));
}

/// `x.reshape(2, 3)` means `x.reshape((2, 3))`.
nb::object unpacked(const nb::args& arguments) {
  return arguments.size() == 1 ? nb::object(arguments[0]) : nb::object(arguments);
}

void bind_leaves(nb::module_& m) {
  const auto dim = [](Length length) { return to_dims({length}).front(); };
  m.attr("symbolic") = nb::none();
  m.attr("newaxis") = nb::none();
  m.def("scalar", scalar, "name"_a, "dtype"_a.sig("f64") = f64, "An input with no axes.");
  m.def(
      "vector",
      [=](std::string name, DType dtype, Length length) { return vector(std::move(name), dtype, dim(length)); },
      "name"_a, "dtype"_a.sig("f64") = f64, "length"_a = nb::none(),
      "An input with one axis. None is a length that each call gives.");
  m.def(
      "matrix",
      [=](std::string name, DType dtype, Length rows, Length columns) {
        return matrix(std::move(name), dtype, dim(rows), dim(columns));
      },
      "name"_a, "dtype"_a.sig("f64") = f64, "rows"_a = nb::none(), "columns"_a = nb::none(),
      "An input with two axes. None is a length that each call gives; only an axis fixed at 1 broadcasts.");
  m.def(
      "tensor",
      [](std::string name, DType dtype, const std::vector<Length>& shape) {
        return tensor(std::move(name), dtype, to_dims(shape));
      },
      "name"_a, "dtype"_a, "shape"_a,
      "An input of any rank. None is a length that each call gives; only an axis fixed at 1 broadcasts.");
  m.def(
      "constant",
      [](ArrayLike values, std::optional<DType> dtype) {
        return constant(to_array(values.object, dtype, [] { return "constant: it"; }).tensor);
      },
      "values"_a, "dtype"_a = nb::none(),
      "A copy of the values. Unlike a plain Python number, it has a type of its own.");
  m.def("named", named, "x"_a, "name"_a, "x, under a name that errors, `ir` and `explain` use.");
  m.def("check", check, "x"_a, "condition"_a, "message"_a,
        "x, but computing it raises AssertionError with `message` unless all of `condition` is true.");
  m.def("subtensor", subtensor, "x"_a, "index"_a.none(), "x[index], where x may also be an array.");
}

}  // namespace

void bind_expr(nb::module_& m) {
  nb::class_<Expr> expr(m, "Expr", "An immutable symbolic tensor, with NumPy's operators and indexing.");
  bind_places(m);
  expr.def_prop_ro("dtype", &Expr::dtype, "The type of its elements.")
      .def_prop_ro("ndim", &Expr::ndim, "The number of axes.")
      .def_prop_ro("name", &Expr::name, "Empty, unless it is an input or comes from `named`.")
      .def_prop_ro(
          "shape", [](const Expr& x) { return tuple_of(x.shape()); }, "The length of each axis, as an int64 scalar.")
      .def_prop_ro(
          "static_shape", [](const Expr& x) { return tuple_of(x.static_shape()); },
          "The length of each axis, or None where it is not known until a call.")
      .def_prop_ro("size", &Expr::size, "The number of elements, as an int64 scalar.")
      .def_prop_ro(
          "T", [](const Expr& x) { return transpose(x); }, "With its axes reversed.")
      .def_prop_ro("mT", matrix_transpose, "With its last two axes swapped.")
      .def_prop_ro(
          "at", [](const Expr& x) { return Indexer{x}; }, "For writes: `x.at[index].set(value)` and `.add(value)`.")
      .def(
          "clip",
          [](const Expr& x, const std::optional<Expr>& low, const std::optional<Expr>& high) {
            return clip(x, low.value_or(Expr()), high.value_or(Expr()));
          },
          "low"_a = nb::none(), "high"_a = nb::none(), "See `clip`.")
      .def("round", static_cast<Expr (*)(const Expr&)>(round), "See `round`.")
      .def("argsort", argsort, "axis"_a = -1, "See `argsort`.")
      .def("take", take, "indices"_a, "axis"_a = nb::none(), "See `take`.")
      .def("repeat", repeat, "repeats"_a, "axis"_a = nb::none(), "See `repeat`.")
      .def("diagonal", diagonal, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1, "See `diagonal`.")
      .def("trace", trace, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1, "See `trace`.")
      .def(
          "copy", [](const Expr& x) { return x; }, "Itself, since it cannot be changed.")
      .def("astype", cast, "dtype"_a, "See `cast`.")
      .def("dot", dot, "other"_a, "See `dot`.")
      .def("flatten", flatten, "As a vector, by rows.")
      .def("ravel", flatten, "As a vector, by rows.")
      .def("squeeze", squeeze, "axis"_a = nb::none(), "See `squeeze`.")
      .def("swapaxes", swapaxes, "a"_a, "b"_a, "With two axes swapped.")
      .def(
          "reshape", [](const Expr& x, const nb::args& shape) { return reshape(x, to_sizes(unpacked(shape))); },
          nb::sig("def reshape(self, *shape: abreast._types.Sizes) -> Expr"), "See `reshape`.")
      .def(
          "transpose",
          [](const Expr& x, const nb::args& axes) {
            return transpose(x, axes.empty() ? Axes() : to_axes(unpacked(axes)));
          },
          nb::sig("def transpose(self, *axes: abreast._types.Axes) -> Expr"), "See `transpose`.");
  bind_operators(expr);
  bind_refusals(expr);
  bind_leaves(m);
}

}  // namespace abreast::python
