// How Python objects become the API's argument types, and what the signatures call them (see abreast/_types.py).
//
// These casters throw, so that an error can name its cause. nanobind's casters of containers do not let an exception
// through, so a container of these types needs a caster here too.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "abreast/abreast.h"
#include "arrays.h"

namespace abreast::python {

using namespace nb::literals;

using Pairs = std::vector<std::pair<Expr, Expr>>;

/// One expression, or a list or tuple of them.
struct OneOrMany {
  std::vector<Expr> list;
  bool is_one = false;
};

/// Values that are converted later, when their type and their label are known.
struct ArrayLike {
  nb::handle object;
};

struct DeviceLike {
  Device device;
};

bool is_list(nb::handle value);
/// Whether `to_expr` should be tried on it.
bool is_operand(nb::handle value);
Expr to_expr(nb::handle value);
/// None gives an empty Expr.
Expr to_optional_expr(nb::handle value);
std::vector<Expr> to_exprs(nb::handle values);
OneOrMany to_one_or_many(nb::handle values);
Pairs to_pairs(nb::handle pairs);
Sizes to_sizes(nb::handle shape);
Axes to_axes(nb::handle axes);
std::vector<Index> to_indices(nb::handle index);
std::vector<Dim> to_dims(const std::vector<std::optional<std::int64_t>>& lengths);
DeviceLike to_device(nb::handle device);
/// The position of `name` among `names`.
int to_choice(std::string_view option, nb::handle name, std::initializer_list<std::string_view> names);
Schedule to_schedule(nb::handle name);
PadMode to_pad_mode(nb::handle name);

inline std::optional<DType> to_optional_dtype(nb::handle dtype) {
  return dtype.is_none() ? std::nullopt : std::optional(to_dtype(dtype));
}
inline std::optional<Expr> to_expr_or_none(nb::handle x) {
  return x.is_none() ? std::nullopt : std::optional(to_expr(x));
}
inline ArrayLike to_array_like(nb::handle value) { return {value}; }

/// Its repr.
std::string shown(nb::handle value);

template <class T>
nb::typed<nb::tuple, T, nb::ellipsis> tuple_of(const std::vector<T>& items) {
  return nb::tuple(nb::cast(items));
}

/// What a Function of Python's holds. For any other value, the error begins with `op`.
const Function& function_of(const std::string& op, nb::handle value);

// The parts of the module, in the order in which their signatures need each other.
void bind_tensors(nb::module_& m);
void bind_expr(nb::module_& m);
void bind_ops(nb::module_& m);
void bind_array_routines(nb::module_& m);
void bind_special_functions(nb::module_& m);
void bind_matrix_functions(nb::module_& m);
void bind_random(nb::module_& m);
void bind_loops(nb::module_& m);
void bind_gradients(nb::module_& m);
void bind_derivatives(nb::module_& m);
void bind_complex(nb::module_& m);
void bind_measures(nb::module_& m);
void bind_functions(nb::module_& m);
void bind_dividing(nb::module_& m);
void bind_callbacks(nb::module_& m);
void bind_foreign_calls(nb::module_& m);

}  // namespace abreast::python

namespace nanobind::detail {

/// An Expr, or anything that stands for one.
template <>
struct type_caster<abreast::Expr> : type_caster_base<abreast::Expr> {
  static constexpr auto Name = io_name("abreast._types.Operand", "abreast._core.Expr");

  bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) {
    if (type_caster_base::from_python(source, flags, cleanup)) return true;
    if (cleanup == nullptr || !abreast::python::is_operand(source)) return false;
    const handle made = nanobind::cast(abreast::python::to_expr(source)).release();
    cleanup->append(made.ptr());
    return type_caster_base::from_python(made, flags, cleanup);
  }
};

#define ABREAST_ARGUMENT(Type, name, convert)                  \
  template <>                                                  \
  struct type_caster<Type> {                                   \
    NB_TYPE_CASTER(Type, const_name(name))                     \
    bool from_python(handle source, uint32_t, cleanup_list*) { \
      value = abreast::python::convert(source);                \
      return true;                                             \
    }                                                          \
  }

ABREAST_ARGUMENT(std::optional<abreast::Expr>, "abreast._types.Operand", to_expr_or_none);
ABREAST_ARGUMENT(std::optional<abreast::DType>, "numpy.typing.DTypeLike", to_optional_dtype);
ABREAST_ARGUMENT(abreast::Sizes, "abreast._types.Sizes", to_sizes);
ABREAST_ARGUMENT(abreast::Axes, "abreast._types.Axes", to_axes);
ABREAST_ARGUMENT(std::vector<abreast::Index>, "abreast._types.Index", to_indices);
ABREAST_ARGUMENT(abreast::Schedule, "abreast._types.Schedule", to_schedule);
ABREAST_ARGUMENT(abreast::PadMode, "abreast._types.PadMode", to_pad_mode);
ABREAST_ARGUMENT(abreast::python::Pairs, "abreast._types.Pairs", to_pairs);
ABREAST_ARGUMENT(abreast::python::OneOrMany, "abreast._types.Operand", to_one_or_many);
ABREAST_ARGUMENT(abreast::python::ArrayLike, "abreast._types.ArrayLike", to_array_like);
ABREAST_ARGUMENT(abreast::python::DeviceLike, "abreast._types.DeviceLike", to_device);

#undef ABREAST_ARGUMENT

template <>
struct type_caster<abreast::DType> {
  NB_TYPE_CASTER(abreast::DType, io_name("numpy.typing.DTypeLike", "numpy.dtype[typing.Any]"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) {
    value = abreast::python::to_dtype(source);
    return true;
  }
  static handle from_cpp(abreast::DType dtype, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return abreast::python::to_numpy(dtype).release();
  }
};

template <>
struct type_caster<std::vector<abreast::Expr>> : list_caster<std::vector<abreast::Expr>, abreast::Expr> {
  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) {
    value = abreast::python::to_exprs(source);
    return true;
  }
};

}  // namespace nanobind::detail
