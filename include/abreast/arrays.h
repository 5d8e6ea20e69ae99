// Searching, counting, order statistics and NumPy's other everyday routines.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "abreast/expr.h"

namespace abreast {

/// `value`, in the shape of x and by default in its type.
Expr full_like(const Expr& x, const Expr& value, std::optional<DType> dtype = std::nullopt);
/// `num` evenly spaced values, along a new first axis.
Expr linspace(const Expr& start, const Expr& stop, const Expr& num = 50, bool endpoint = true,
              std::optional<DType> dtype = std::nullopt);

enum class Indexing : std::uint8_t { Cartesian, Matrix };
/// Each vector, repeated over the grid that they span. Cartesian indexing, NumPy's "xy", swaps the first two axes.
std::vector<Expr> meshgrid(const std::vector<Expr>& vectors, Indexing indexing = Indexing::Cartesian);

/// The root of a * a + b * b, which overflows or underflows only if the result does.
Expr hypot(const Expr& a, const Expr& b);
/// Whether |a - b| <= atol + rtol * |b|. An infinity is close only to itself.
Expr isclose(const Expr& a, const Expr& b, const Expr& rtol = 1e-5, const Expr& atol = 1e-8, bool equal_nan = false);
/// By default the infinities become the greatest and the least finite value.
Expr nan_to_num(const Expr& x, const Expr& nan = 0, const Expr& posinf = {}, const Expr& neginf = {});

/// The differences of neighbours, taken n times, after `prepend` and `append` are joined on.
Expr diff(const Expr& x, int n = 1, int axis = -1, const Expr& prepend = {}, const Expr& append = {});
/// With no axis, of the flattened tensor. From a NaN on, the result is NaN.
Expr cummax(const Expr& x, std::optional<int> axis = std::nullopt);
Expr cummin(const Expr& x, std::optional<int> axis = std::nullopt);

enum class Side : std::uint8_t { Left, Right };
/// Where each value would go in the ascending vector: to the left of its equals, or to their right.
Expr searchsorted(const Expr& sorted, const Expr& values, Side side = Side::Left);
/// The broken line through the points (xp, fp), for an ascending xp. Beyond them it is `left` and `right`, which by
/// default are the ends of fp.
Expr interp(const Expr& x, const Expr& xp, const Expr& fp, const Expr& left = {}, const Expr& right = {});

/// What to give for a quantile that falls between two elements.
enum class QuantileMethod : std::uint8_t { Linear, Lower, Higher, Nearest, Midpoint };
/// The axes of q come first in the result. NaN wins, and an empty axis is an error.
Expr quantile(const Expr& x, const Expr& q, const Axes& axes = {}, bool keepdims = false,
              QuantileMethod method = QuantileMethod::Linear);
Expr median(const Expr& x, const Axes& axes = {}, bool keepdims = false);
/// The k greatest elements in descending order, and their positions. NaN is greatest, and the first of equals wins.
std::pair<Expr, Expr> top_k(const Expr& x, const Expr& k, int axis = -1);

/// The distinct elements, ascending. All NaNs count as one.
Expr unique(const Expr& x);
struct Unique {
  Expr values;
  /// Where each value first occurs in the flattened tensor.
  Expr indices;
  /// In the tensor's shape, the place of each element among the values.
  Expr inverse_indices;
  Expr counts;
};
Unique unique_all(const Expr& x);

struct BincountOptions {
  /// What each element adds to its bin, in place of 1.
  Expr weights = {};
  Expr minlength = 0;
  /// The number of bins, if it is not to depend on the data. An element beyond them is an error.
  Expr length = {};
};
/// How often each of 0, 1, 2, ... occurs in an integer vector.
Expr bincount(const Expr& x, const BincountOptions& options = {});

}  // namespace abreast
