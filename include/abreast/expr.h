// Symbolic tensors, and the small types that ops take as arguments.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "abreast/dtype.h"
#include "abreast/error.h"

namespace abreast {

class Index;
class Tensor;
namespace detail {
struct ExprData;
struct ExprAccess;
}  // namespace detail

/// A symbolic tensor: a cheap, immutable handle. Nothing is computed until a Function made from it is called.
class Expr {
 public:
  /// No expression: an option left out. Using it as an operand is an error.
  Expr() = default;
  /// A literal. It is weak, as a Python scalar is in NumPy 2: `x * 0.5` keeps the type of a float x.
  template <class T>
    requires std::is_arithmetic_v<T>
  Expr(T literal) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_same_v<T, bool>) {
      set_literal(literal);
    } else if constexpr (std::is_floating_point_v<T>) {
      set_literal(static_cast<double>(literal));
    } else if constexpr (std::is_signed_v<T>) {
      set_literal(static_cast<std::int64_t>(literal));
    } else {
      set_literal(static_cast<std::uint64_t>(literal));
    }
  }
  template <detail::ComplexNumber T>
  Expr(const T& literal) {  // NOLINT(google-explicit-constructor)
    set_literal(static_cast<double>(literal.real()), static_cast<double>(literal.imag()));
  }

  Expr(const Expr&) = default;
  Expr(Expr&&) = default;
  /// Not to a temporary, so that `x[i] = v`, which would change nothing, does not compile: see `set_subtensor`.
  Expr& operator=(const Expr&) & = default;
  Expr& operator=(Expr&&) & = default;

  bool has_value() const { return data_ != nullptr; }
  DType dtype() const;
  int ndim() const;
  /// The length of one axis, or of each, as i64 scalars.
  Expr shape(int axis) const;
  std::vector<Expr> shape() const;
  /// The number of elements, as an i64 scalar.
  Expr size() const;
  /// The length of each axis, where it is known now.
  std::vector<std::optional<std::int64_t>> static_shape() const;
  /// Empty, unless it is an input or comes from `named`.
  std::string name() const;

  /// Indexes the leading axis.
  Expr operator[](const Index& index) const;
  /// NumPy's `x[a, b, ...]`: `X(ab::Slice(), i)` is a column.
  template <class... Indices>
  Expr operator()(const Indices&... indices) const;

 private:
  friend struct detail::ExprAccess;
  void set_literal(bool value);
  void set_literal(double value);
  void set_literal(double real, double imaginary);
  void set_literal(std::int64_t value);
  void set_literal(std::uint64_t value);

  std::shared_ptr<const detail::ExprData> data_;
};

/// A shape: `n`, `{n, 3}` or `x.shape()`. Each extent is an integer of any type or an integer scalar Expr.
class Sizes : public std::vector<Expr> {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Sizes() = default;
  Sizes(std::initializer_list<Expr> extents) : std::vector<Expr>(extents) {}
  template <std::convertible_to<Expr> T>
  Sizes(const T& extent) : std::vector<Expr>{Expr(extent)} {}
  template <std::convertible_to<Expr> T>
  Sizes(const std::vector<T>& extents) : std::vector<Expr>(extents.begin(), extents.end()) {}
  // NOLINTEND(google-explicit-constructor)
};

/// Some axes: `0` or `{0, -1}`, negative ones counting from the end. By default, all of them.
class Axes {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Axes() = default;
  template <std::integral... T>
    requires(sizeof...(T) > 0 && (!std::is_same_v<T, bool> && ...))
  Axes(T... axes) : list_(std::vector<int>{static_cast<int>(axes)...}) {}
  Axes(std::vector<int> axes) : list_(std::move(axes)) {}
  // NOLINTEND(google-explicit-constructor)

  const std::optional<std::vector<int>>& list() const { return list_; }

 private:
  std::optional<std::vector<int>> list_;
};

/// NumPy's `start:stop:step`; `{}` leaves a bound out. `Slice()` is `:`, `Slice(1)` is `1:`, `Slice({}, n)` is `:n`.
struct Slice {
  Slice() = default;
  explicit Slice(Expr from, Expr to = {}, std::int64_t by = 1)
      : start(std::move(from)), stop(std::move(to)), step(by) {}

  Expr start, stop;
  std::int64_t step = 1;
};

/// One entry of a NumPy index: an integer, an integer or bool tensor, a Slice, `newaxis` or `ellipsis`.
class Index {
 public:
  enum class Kind : std::uint8_t { Tensor, Slice, NewAxis, Ellipsis };
  struct Marker {
    Kind kind;
  };

  // NOLINTBEGIN(google-explicit-constructor)
  template <std::convertible_to<Expr> T>
  Index(const T& positions) : kind_(Kind::Tensor), tensor_(positions) {}
  Index(Slice slice) : kind_(Kind::Slice), slice_(std::move(slice)) {}
  Index(Marker marker) : kind_(marker.kind) {}
  // NOLINTEND(google-explicit-constructor)

  Kind kind() const { return kind_; }
  const Expr& tensor() const { return tensor_; }
  const Slice& slice() const { return slice_; }

 private:
  Kind kind_;
  Expr tensor_;
  Slice slice_;
};

inline constexpr Index::Marker newaxis{Index::Kind::NewAxis};
inline constexpr Index::Marker ellipsis{Index::Kind::Ellipsis};

/// `x(indices...)`, for a list made at run time.
Expr subtensor(const Expr& x, const std::vector<Index>& indices);

template <class... Indices>
Expr Expr::operator()(const Indices&... indices) const {
  return subtensor(*this, {Index(indices)...});
}

/// The length of an input's axis: fixed, or `symbolic` and read from the argument at each call.
/// Only an axis fixed at 1 broadcasts.
struct Dim {
  // NOLINTBEGIN(google-explicit-constructor)
  constexpr Dim() = default;
  constexpr Dim(std::nullopt_t /*symbolic*/) {}
  template <std::integral T>
  constexpr Dim(T fixed) : length(static_cast<std::int64_t>(fixed)) {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<std::int64_t> length;
};
inline constexpr Dim symbolic{};

// The inputs of a function.
Expr scalar(std::string name, DType dtype = f64);
Expr vector(std::string name, DType dtype = f64, Dim length = symbolic);
Expr matrix(std::string name, DType dtype = f64, Dim rows = symbolic, Dim columns = symbolic);
Expr tensor(std::string name, DType dtype, const std::vector<Dim>& shape);

/// A copy of the tensor's values.
Expr constant(const Tensor& values);
/// A literal with a type of its own, no longer weak.
Expr constant(const Expr& literal, DType dtype);

/// x, under a name that errors, `ir()` and `explain()` use.
Expr named(const Expr& x, std::string name);
/// x, but computing it throws AssertionError with `message` unless every element of `condition` is true.
Expr check(const Expr& x, const Expr& condition, const std::string& message);

/// The type that NumPy 2 gives to an op on these two.
DType promote_types(DType a, DType b);

}  // namespace abreast
