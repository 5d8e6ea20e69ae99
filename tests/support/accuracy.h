// Sample points over the whole range of a type, and the error bounds of docs/numerics.md.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <string_view>
#include <vector>

#include "ir/scalar_op.h"

namespace abreast::support {

inline std::vector<ir::Literal> edge_values(DType type) {
  using ir::Literal;
  std::vector<Literal> values = {Literal::lowest(type), Literal::highest(type)};
  if (!ir::is_float(type)) {
    for (const int x : {0, 1, -1, 2, -2, 3, 7, -7, 8, 31, 32, 63, 64, 120, -27}) {
      values.push_back(Literal::integer(type, x));
    }
    return values;
  }
  values.push_back(Literal::real(type, std::numeric_limits<double>::quiet_NaN()));
  const double greatest = Literal::from_bits(type, Literal::highest(type).bits() - 1).to_real();
  const double least = Literal::from_bits(type, 1).to_real();
  for (const double x : {0.0, least, 0.1, 0.5, 1.0, 2.0, 3.0, 7.0, greatest}) {
    values.push_back(Literal::real(type, x));
    values.push_back(Literal::real(type, -x));
  }
  // Where gamma and lgamma are about to underflow or overflow, and where reflection needs more than 32 bits.
  for (const double x : {-36.00069, -173.0013, 4.07e36, 2.558e305, -3329575066.85})
    values.push_back(Literal::real(type, x));
  return values;
}

/// Any bit pattern, an everyday value, or one at any distance from a point where functions change their behaviour.
inline ir::Literal sample(DType type, std::mt19937_64& random) {
  using ir::Literal;
  const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-52 - 1; };
  const std::uint64_t kind = random() % 6;
  if (kind == 0 && type != boolean) return Literal::from_bits(type, random() >> (64 - 8 * ir::byte_width(type)));
  if (!ir::is_float(type)) return Literal::integer(type, static_cast<std::int64_t>(20 * uniform()));
  const double overflow = std::numbers::ln2 * (type == f32 ? 128 : 1024);
  const double centres[] = {0, 1, 1, 2, std::numbers::pi / 2, overflow, overflow + std::numbers::ln2};
  const double ranges[] = {1, 10, 1.1 * overflow};
  if (kind <= 3) return Literal::real(type, ranges[kind % 3] * uniform());
  const int closeness = static_cast<int>(random() % (type == f32 ? 25 : 54));
  const double x = centres[random() % std::size(centres)] + std::ldexp(uniform(), -closeness);
  return Literal::real(type, kind == 4 ? x : -x);
}

inline bool takes(const ir::ScalarOp& op, DType type) {
  switch (op.domain) {
    case ir::Domain::Number: return type != boolean;
    case ir::Domain::Integer: return ir::is_integer(type);
    case ir::Domain::IntegerOrBool: return !ir::is_float(type);
    case ir::Domain::Float: return ir::is_float(type);
    default: return true;
  }
}

/// One vector for each operand: every pair of edge values, and then `count` samples.
inline std::vector<ir::Array> sample_operands(const ir::ScalarOp& op, DType type, std::int64_t count) {
  const std::vector<ir::Literal> edges = edge_values(type);
  const auto edge_count = static_cast<std::int64_t>(edges.size());
  const std::int64_t first = op.arity == 1 ? edge_count : edge_count * edge_count;
  std::vector<ir::Array> operands(op.arity, ir::Array::zeros(type, {first + count}));
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (std::int64_t i = 0; i < first + count; ++i) {
    for (int k = 0; k < op.arity; ++k) {
      operands[k].set(i, i < first ? edges[k == 1 ? i / edge_count : i % edge_count] : sample(type, random));
    }
    if (op.name == "polygamma") operands[0].set(i, ir::Literal::integer(type, 1 + i % 5));
  }
  return operands;
}

/// An error of at most `ulps` units in the last place of the greater of the result and `scale`.
struct Bound {
  double ulps = 0, scale = 0;
};

inline Bound bound_of(const ir::ScalarOp& op, double first, double last) {
  const auto among = [&](std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), op.name) != names.end();
  };
  if (op.core != ir::Core::None || op.predicate || among({"floor_divide", "remainder", "fmod", "sign"})) return {};
  if (among({"erfc", "erfinv", "sigmoid", "softplus", "log1mexp"})) return {6};
  if (among({"erfcx", "trigamma"})) return {10};
  if (op.name == "erfcinv") return {8};
  if (among({"ndtr", "log_ndtr", "i0e", "i1e"})) return {16};
  if (among({"j0", "j1"})) return {16, std::fabs(first) < 1 ? 0 : 1 / std::sqrt(std::fabs(first))};
  if (op.name == "gamma") return {12};
  if (op.name == "lgamma") return {8, first < 0 ? 4.0 : 0.0};
  if (op.name == "digamma") return {10, first < 0 ? std::max(1.0, std::log(1 - first)) : 1};
  if (op.name == "logaddexp") return {4, std::max(first, last) < 0 ? 1.0 : 0.0};
  if (op.name == "polygamma") return {32, std::tgamma(first + 1) * (last < 0 ? std::exp2(first + 1) : 0x1p-1022)};
  return {4};
}

/// Infinite for a wrong NaN. Infinity counts as the value after the greatest.
inline double error_in_ulps(const ir::Literal& actual, const ir::Literal& expected, double scale) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  if (actual == expected) return 0;
  if (!ir::is_float(expected.type())) return infinite;
  if (std::isnan(actual.to_real()) || std::isnan(expected.to_real())) {
    return std::isnan(actual.to_real()) == std::isnan(expected.to_real()) ? 0 : infinite;
  }
  const bool single = expected.type() == f32;
  const long double beyond = std::ldexp(1.0L, single ? 128 : 1024);
  const long double a = std::clamp<long double>(actual.to_real(), -beyond, beyond);
  const long double b = std::clamp<long double>(expected.to_real(), -beyond, beyond);
  const int exponent = std::max(std::ilogb(std::max<long double>(std::fabs(b), scale)), single ? -126 : -1022);
  return static_cast<double>(std::ldexp(std::fabs(a - b), (single ? 23 : 52) - exponent));
}

/// Checks `results` against the op's meaning, and gives the greatest error.
inline double expect_within_bound(const ir::ScalarOp& op, const std::vector<ir::Array>& operands,
                                  const ir::Array& results) {
  // Ties between zeros go either way, and so do gamma's underflow and the waves that have died away.
  const bool any_zero =
      op.core == ir::Core::Min || op.core == ir::Core::Max || op.name.ends_with("gamma") || op.name.starts_with('j');
  double worst = 0;
  int faults = 0;
  std::vector<ir::Literal> x(operands.size());
  for (std::int64_t i = 0; i < results.count() && faults < 3; ++i) {
    for (std::size_t k = 0; k < x.size(); ++k) x[k] = operands[k].get(i);
    const ir::Literal expected = op.evaluate(x, results.type);
    const ir::Literal actual = results.get(i);
    const Bound bound = bound_of(op, x.front().to_real(), x.back().to_real());
    const double error = error_in_ulps(actual, expected, bound.scale);
    const bool wrong_zero = !any_zero && actual.to_real() == 0 && expected.to_real() == 0 && actual != expected;
    worst = std::max(worst, error);
    if (error <= bound.ulps && !wrong_zero) continue;
    ++faults;
    ADD_FAILURE() << op.name << " in " << ir::name_of(x[0].type()) << " of " << x.front().to_string()
                  << (x.size() > 1 ? " and " + x.back().to_string() : "") << " is " << actual.to_string() << ", not "
                  << expected.to_string() << ": " << error << " ULP";
  }
  return worst;
}

}  // namespace abreast::support
