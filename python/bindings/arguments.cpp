#include "arguments.h"

#include <algorithm>

namespace abreast::python {
namespace {

std::string class_of(nb::handle value) { return nb::inst_name(value).c_str(); }

bool holds_expr(nb::handle value, int depth = 0) {
  constexpr int most_axes = 64;  // NumPy's limit; a list may also hold itself
  if (!is_list(value) || depth > most_axes) return nb::isinstance<Expr>(value);
  for (const nb::handle item : value) {
    if (holds_expr(item, depth + 1)) return true;
  }
  return false;
}

Expr to_literal(const nb::int_& integer) {
  if (std::int64_t number = 0; nb::try_cast(integer, number)) return number;
  if (std::uint64_t number = 0; nb::try_cast(integer, number)) return number;
  throw TypeError("constant: the integer " + shown(integer) + " does not fit in 64 bits");
}

/// Lists of lists, each stacked along a new first axis.
Expr to_stack(nb::handle list) {
  if (Py_EnterRecursiveCall(" while stacking a list") != 0) throw nb::python_error();
  struct Leave {
    ~Leave() { Py_LeaveRecursiveCall(); }
  } const leave;
  return stack(to_exprs(list));
}

std::int64_t to_clamped_integer(nb::handle value) {
  const Py_ssize_t number = PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return number;
}

Slice to_slice(nb::handle slice) {
  // No axis is this long, so larger numbers mean the same; and sums of these do not overflow.
  constexpr std::int64_t far = std::int64_t{1} << 61;
  const auto bound = [&](nb::handle value) -> Expr {
    return PyLong_Check(value.ptr()) ? std::clamp(to_clamped_integer(value), -far, far) : to_optional_expr(value);
  };
  const nb::object step = slice.attr("step");
  if (nb::isinstance<Expr>(step)) throw TypeError("index: a slice's step must be a Python integer, not an Expr");
  return Slice(bound(slice.attr("start")), bound(slice.attr("stop")),
               step.is_none() ? 1 : std::clamp(to_clamped_integer(step), -far, far));
}

Index to_index(nb::handle entry) {
  if (entry.is_none()) return newaxis;
  if (entry.ptr() == Py_Ellipsis) return ellipsis;
  if (PySlice_Check(entry.ptr())) return to_slice(entry);
  const Expr positions = to_expr(entry);
  // An empty list has no type of its own.
  const std::vector<std::optional<std::int64_t>> shape = positions.static_shape();
  return is_list(entry) && std::ranges::count(shape, std::optional<std::int64_t>(0)) > 0 ? cast(positions, i64)
                                                                                         : positions;
}

bool is_iterable(nb::handle value) {
  if (nb::isinstance<Expr>(value)) return nb::cast<const Expr*>(value)->ndim() > 0;
  return nb::hasattr(value, "__iter__") && !nb::getattr(value, "ndim", nb::none()).equal(nb::int_(0));
}

}  // namespace

std::string shown(nb::handle value) { return nb::repr(value).c_str(); }

bool is_list(nb::handle value) { return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()); }

bool is_operand(nb::handle value) {
  return PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()) || PyComplex_Check(value.ptr()) ||
         PyRange_Check(value.ptr()) || is_list(value) || is_array(value) || nb::isinstance<Expr>(value);
}

Expr to_expr(nb::handle value) {
  if (nb::isinstance<Expr>(value)) return *nb::inst_ptr<Expr>(value);
  if (PyBool_Check(value.ptr())) return value.ptr() == Py_True;
  if (PyLong_Check(value.ptr())) return to_literal(nb::int_(value));
  // NumPy's float64 is a subclass of float, but is not weak.
  if (PyFloat_Check(value.ptr()) && !is_array(value)) return PyFloat_AsDouble(value.ptr());
  if (PyComplex_Check(value.ptr()) && !is_array(value)) {
    return complex(PyComplex_RealAsDouble(value.ptr()), PyComplex_ImagAsDouble(value.ptr()));
  }
  if (!is_operand(value)) throw TypeError("expected an Expr, a number or an array, not " + class_of(value));
  if (holds_expr(value)) return to_stack(value);
  return constant(to_array(value, std::nullopt, [] { return "constant: it"; }).tensor);
}

Expr to_optional_expr(nb::handle value) { return value.is_none() ? Expr() : to_expr(value); }

std::vector<Expr> to_exprs(nb::handle values) {
  if (nb::isinstance<Expr>(values) || !is_iterable(values)) {
    throw TypeError("expected a list of expressions, not " + class_of(values));
  }
  std::vector<Expr> list;
  for (const nb::handle value : values) list.push_back(to_expr(value));
  return list;
}

OneOrMany to_one_or_many(nb::handle values) {
  return is_list(values) ? OneOrMany{to_exprs(values), false} : OneOrMany{{to_expr(values)}, true};
}

Pairs to_pairs(nb::handle pairs) {
  Pairs list;
  if (pairs.is_none()) return list;
  const nb::object items = nb::hasattr(pairs, "items") ? pairs.attr("items")() : nb::borrow(pairs);
  for (const nb::handle pair : items) {
    if (!is_list(pair) || nb::len(pair) != 2)
      throw TypeError("expected a dict or a list of pairs, but found " + shown(pair));
    list.emplace_back(to_expr(pair[0]), to_expr(pair[1]));
  }
  return list;
}

Sizes to_sizes(nb::handle shape) {
  const auto extent = [](nb::handle x) {
    return nb::isinstance<Expr>(x) || !PyIndex_Check(x.ptr()) ? to_optional_expr(x) : Expr(to_clamped_integer(x));
  };
  if (!is_iterable(shape)) return extent(shape);
  Sizes extents;
  for (const nb::handle x : shape) extents.push_back(extent(x));
  return extents;
}

Axes to_axes(nb::handle axes) {
  if (axes.is_none()) return {};
  if (int axis = 0; !PyBool_Check(axes.ptr()) && !is_iterable(axes) && nb::try_cast(axes, axis)) return axis;
  if (std::vector<int> list; is_iterable(axes) && nb::try_cast(axes, list)) return list;
  throw TypeError("axis: expected an integer, a sequence of them or None, not " + shown(axes));
}

std::vector<Index> to_indices(nb::handle index) {
  if (!PyTuple_Check(index.ptr())) return {to_index(index)};
  std::vector<Index> entries;
  for (const nb::handle entry : index) entries.push_back(to_index(entry));
  return entries;
}

std::vector<Dim> to_dims(const std::vector<std::optional<std::int64_t>>& lengths) {
  std::vector<Dim> dims;
  for (const std::optional<std::int64_t>& length : lengths) dims.push_back(length ? Dim(*length) : symbolic);
  return dims;
}

DeviceLike to_device(nb::handle device) {
  if (device.is_none()) return {};
  if (nb::isinstance<Device>(device)) return {nb::cast<Device>(device)};
  if (nb::isinstance<nb::str>(device)) return {Device::named(nb::cast<std::string_view>(device))};
  throw TypeError("device: expected a Device or its name, not " + class_of(device));
}

int to_choice(std::string_view option, nb::handle name, std::initializer_list<std::string_view> names) {
  std::string all;
  for (int position = 0; const std::string_view known : names) {
    if (nb::isinstance<nb::str>(name) && nb::cast<std::string_view>(name) == known) return position;
    all.append(position++ == 0 ? "" : ", ").append(known);
  }
  throw nb::value_error((std::string(option) + " is " + shown(name) + ", but must be one of " + all).c_str());
}

Schedule to_schedule(nb::handle name) {
  return static_cast<Schedule>(
      to_choice("function: schedule", name, {"automatic", "thread", "subwarp", "warp", "block", "device"}));
}

PadMode to_pad_mode(nb::handle name) {
  return static_cast<PadMode>(to_choice("pad: mode", name, {"constant", "edge", "reflect", "symmetric", "wrap"}));
}

}  // namespace abreast::python
