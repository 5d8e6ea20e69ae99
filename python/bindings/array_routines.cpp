// The functions of abreast/arrays.h and convolution.h.
#include "arguments.h"

namespace abreast::python {
namespace {

using Optional = const std::optional<Expr>&;

void bind_making(nb::module_& m) {
  m.def("full_like", full_like, "x"_a, "value"_a, "dtype"_a = nb::none(),
        "`value`, in the shape of x and by default in its type.");
  m.def("linspace", linspace, "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true, "dtype"_a = nb::none(),
        "`num` evenly spaced values, along a new first axis.");
  m.def(
      "meshgrid",
      [](const nb::args& vectors, const nb::str& indexing) {
        const auto choice = static_cast<Indexing>(to_choice("indexing", indexing, {"xy", "ij"}));
        return tuple_of(meshgrid(to_exprs(vectors), choice));
      },
      "vectors"_a, "indexing"_a = "xy",
      nb::sig("def meshgrid(*vectors: abreast._types.Operand, indexing: str = 'xy') -> tuple[Expr, ...]"),
      "Each vector, repeated over the grid that they span. 'xy' swaps the first two axes, and 'ij' does not.");
}

void bind_elementwise(nb::module_& m) {
  m.def(
      "hypot", [](const Expr& a, const Expr& b) { return hypot(a, b); }, "a"_a, "b"_a,
      "sqrt(a * a + b * b), which overflows or underflows only if the result does.");
  m.def("isclose", isclose, "a"_a, "b"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8, "equal_nan"_a = false,
        "Whether |a - b| <= atol + rtol * |b|. An infinity is close only to itself.");
  m.def(
      "nan_to_num",
      [](const Expr& x, const Expr& nan, Optional posinf, Optional neginf) {
        return nan_to_num(x, nan, posinf.value_or(Expr()), neginf.value_or(Expr()));
      },
      "x"_a, nb::kw_only(), "nan"_a = 0, "posinf"_a = nb::none(), "neginf"_a = nb::none(),
      "Replaces NaN and the infinities, these by default with the greatest and the least finite value.");
}

void bind_along_axes(nb::module_& m) {
  m.def(
      "diff",
      [](const Expr& x, int n, int axis, Optional prepend, Optional append) {
        return diff(x, n, axis, prepend.value_or(Expr()), append.value_or(Expr()));
      },
      "x"_a, "n"_a = 1, "axis"_a = -1, "prepend"_a = nb::none(), "append"_a = nb::none(),
      "The differences of neighbours, taken n times, after `prepend` and `append` are joined on.");
  m.def("cummax", cummax, "x"_a, "axis"_a = nb::none(), "Running maxima; with no axis, of the flattened tensor.");
  m.def("cummin", cummin, "x"_a, "axis"_a = nb::none(), "Running minima; with no axis, of the flattened tensor.");
  m.def("median", median, "x"_a, "axis"_a = nb::none(), "keepdims"_a = false,
        "The middle element, or the mean of the two. NaN wins, and an empty axis is an error.");
  m.def(
      "quantile",
      [](const Expr& x, const Expr& q, const Axes& axes, const nb::str& method, bool keepdims) {
        const int choice = to_choice("method", method, {"linear", "lower", "higher", "nearest", "midpoint"});
        return quantile(x, q, axes, keepdims, static_cast<QuantileMethod>(choice));
      },
      "x"_a, "q"_a, "axis"_a = nb::none(), nb::kw_only(), "method"_a = "linear", "keepdims"_a = false,
      "The axes of q come first. `method` is 'linear', 'lower', 'higher', 'nearest' or 'midpoint'.");
  m.def("top_k", top_k, "x"_a, "k"_a, "axis"_a = -1,
        "The k greatest elements, descending, and their positions. NaN is greatest, and the first of equals wins.");
}

nb::object distinct(const Expr& x, bool return_index, bool return_inverse, bool return_counts) {
  const Unique found = unique_all(x);
  std::vector<Expr> asked = {found.values};
  if (return_index) asked.push_back(found.indices);
  if (return_inverse) asked.push_back(found.inverse_indices);
  if (return_counts) asked.push_back(found.counts);
  return asked.size() == 1 ? nb::cast(found.values) : tuple_of(asked);
}

void bind_searching(nb::module_& m) {
  m.def(
      "searchsorted",
      [](const Expr& sorted, const Expr& values, const nb::str& side) {
        return searchsorted(sorted, values, static_cast<Side>(to_choice("side", side, {"left", "right"})));
      },
      "a"_a, "v"_a, "side"_a = "left",
      "Where each of v would go in the ascending vector a: to the 'left' of its equals, or to their 'right'.");
  m.def(
      "interp",
      [](const Expr& x, const Expr& xp, const Expr& fp, Optional left, Optional right) {
        return interp(x, xp, fp, left.value_or(Expr()), right.value_or(Expr()));
      },
      "x"_a, "xp"_a, "fp"_a, "left"_a = nb::none(), "right"_a = nb::none(),
      "The broken line through the points (xp, fp), for an ascending xp. Beyond them, `left` and `right` or fp's "
      "ends.");
  m.def("unique", distinct, "x"_a, "return_index"_a = false, "return_inverse"_a = false, "return_counts"_a = false,
        nb::sig("def unique(x: abreast._types.Operand, return_index: bool = False, return_inverse: bool = False, "
                "return_counts: bool = False) -> typing.Any"),
        "The distinct elements, ascending; or a tuple of them and what else is asked for. All NaNs count as one.");
  m.def(
      "unique_all",
      [](const Expr& x) {
        const auto [values, indices, inverse_indices, counts] = unique_all(x);
        return tuple_of(std::vector{values, indices, inverse_indices, counts});
      },
      "x"_a, "The distinct elements, where each first occurs, each element's place among them, and their counts.");
  m.def(
      "bincount",
      [](const Expr& x, Optional weights, const Expr& minlength, Optional length) {
        return bincount(x, {weights.value_or(Expr()), minlength, length.value_or(Expr())});
      },
      "x"_a, "weights"_a = nb::none(), "minlength"_a = 0, nb::kw_only(), "length"_a = nb::none(),
      "How often each of 0, 1, 2, ... occurs. `length` fixes the number of bins, which otherwise depends on the data.");
}

void bind_convolutions(nb::module_& m) {
  const auto overlap = [](const nb::str& mode) {
    return static_cast<Overlap>(to_choice("mode", mode, {"full", "same", "valid"}));
  };
  const auto of_vectors = [&](const char* name, auto op, const char* mode, const char* doc) {
    m.def(
        name, [=](const Expr& a, const Expr& v, const nb::str& given) { return op(a, v, overlap(given)); }, "a"_a,
        "v"_a, "mode"_a = mode, doc);
  };
  of_vectors("convolve", convolve, "full", "Of vectors. `mode` is 'full', 'same' or 'valid'.");
  of_vectors("correlate", correlate, "valid", "As `convolve`, with v reversed.");
  const auto of_matrices = [&](const char* name, auto op, const char* doc) {
    m.def(
        name,
        [=](const Expr& a, const Expr& v, const nb::str& mode, const nb::str& boundary, const Expr& fillvalue) {
          const int choice = to_choice("boundary", boundary, {"fill", "wrap", "symm"});
          return op(a, v, overlap(mode), static_cast<Boundary>(choice), fillvalue);
        },
        "a"_a, "v"_a, "mode"_a = "full", "boundary"_a = "fill", "fillvalue"_a = 0, doc);
  };
  of_matrices("convolve2d", convolve2d,
              "Of matrices. `mode` is 'full', 'same' or 'valid', and `boundary` 'fill', 'wrap' or 'symm'.");
  of_matrices("correlate2d", correlate2d, "As `convolve2d`, with v reversed along both axes.");
}

}  // namespace

void bind_array_routines(nb::module_& m) {
  bind_making(m);
  bind_elementwise(m);
  bind_along_axes(m);
  bind_searching(m);
  bind_convolutions(m);
}

}  // namespace abreast::python
