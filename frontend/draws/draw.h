// What all distributions share: their parameters, their bits, and rejection.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "abreast/random.h"
#include "frontend/draws/philox.h"
#include "frontend/ops/operand.h"

namespace abreast::frontend {

/// What tells one draw from all others, apart from its element.
struct DrawKey {
  PhiloxKey bits;
  /// How many of the outermost loops take no part.
  std::size_t ignored_loops = 0;

  /// The indices of the other loops that are being built.
  std::vector<Expr> steps() const;
};

}  // namespace abreast::frontend

namespace abreast {

struct RandomStream::State {
  Expr seed, counter;
  bool by_step = true;
  std::atomic<std::int64_t> draws = 0;

  frontend::DrawKey next_key();
};

}  // namespace abreast

namespace abreast::frontend {

/// Two u32 as one u64.
Expr joined(const Expr& low, const Expr& high);
/// Uniform on the open interval (0, 1).
Expr unit_uniform(const Expr& first, const Expr& second, DType dtype);
inline Expr unit_uniform(const PhiloxBlock& bits, DType dtype) { return unit_uniform(bits[0], bits[1], dtype); }

/// An f64 scalar, and whether to keep it.
struct Attempt {
  Expr candidate, accepted;
};

/// The bits of one element, as many blocks as it needs.
struct Source {
  std::string_view op;
  PhiloxKey key;
  std::vector<Expr> coordinates;

  PhiloxBlock block(const Expr& number) const;
  /// The first candidate that is accepted. An attempt must succeed more often than not.
  Expr by_rejection(const std::function<Attempt(const PhiloxBlock&)>& attempt) const;
};

/// A draw's parameters, and its shape.
class Draw {
 public:
  using Variate = std::function<Expr(const Source& source, const std::vector<Expr>& parameters)>;

  Draw(std::string_view op, const std::vector<Expr>& parameters, const Sizes& sizes);

  /// Converts the parameters to the draw's float type.
  DType choose_type(std::optional<DType> asked);
  Expr parameter(std::size_t position) const { return wrap(parameters_[position].value); }
  /// A parameter that makes no sense below zero: an error if that is known now, and otherwise NaN.
  Expr nonnegative(std::size_t position, std::string_view name) const;
  const ir::Shape& shape() const { return shape_; }

  /// One block for each element.
  PhiloxBlock bits(const DrawKey& key) const;
  /// For a variate that needs loops. It is given its element of each of `parameters`.
  Expr each_element(const DrawKey& key, std::vector<Expr> parameters, const Variate& variate) const;

 private:
  std::string_view op_;
  Extents extents_;
  std::vector<Operand> parameters_;
  ir::Shape shape_;
};

/// The i64 tensor x, but an element where `is_valid` is false is an error that states the rule. Unlike `check` it tests
/// each where it is computed, so a GPU need not report to the host first.
Expr only_where(const Expr& is_valid, const Expr& x, std::string_view op, std::string_view rule);

}  // namespace abreast::frontend
