#include "tests/fuzz/oracle.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <limits>

#include "ir/build.h"
#include "ir/interpreter.h"
#include "ir/rewrite.h"
#include "tests/fuzz/dice.h"

namespace abreast::fuzz {
namespace {

using ir::Core;
using ir::Literal;
using ir::Monoid;
using ir::Value;
using ir::Values;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int most_trials = 24;
/// How many times further than the trials an element may stray.
constexpr double margin = 3;

thread_local Dice noise_dice(0);  // A scalar op has no state of its own.
/// If not 0, every rounding goes this way, as it does when a loop adds one constant again and again.
thread_local double noise_drift = 0;

bool has_few_digits(double x, DType type) {
  int exponent = 0;
  const double digits = std::ldexp(std::frexp(x, &exponent), type == f32 ? 16 : 36);
  // A subnormal has few digits because it has lost the others.
  return digits == std::floor(digits) && exponent > (type == f32 ? -126 : -1022);
}

/// Moves x by up to two epsilons of `scale`. The signs of zero and NaN are arbitrary after reordering, so they flip.
Literal disturb(std::span<const Literal> operands, DType type) {
  const double x = operands[0].to_real();
  const double scale = std::fabs(operands[1].to_real());
  const double draw = noise_drift != 0 ? noise_drift : noise_dice.real();
  if (scale == 0 || !std::isfinite(scale))
    return Literal::real(type, x == 0 || std::isnan(x) ? std::copysign(x, draw) : x);
  const double unit = type == f32 ? std::max(scale * 0x1p-23, 0x1p-149) : std::max(scale * 0x1p-52, 0x1p-1074);
  return Literal::real(type, x + 2 * draw * unit);
}

Literal disturb_unless_exact(std::span<const Literal> operands, DType type) {
  const double scale = operands[1].to_real();
  const bool exact = scale != 0 && has_few_digits(scale, type) && has_few_digits(operands[0].to_real(), type);
  return exact ? operands[0] : disturb(operands, type);
}

Value approximate(const Value& x, const Value& scale) {
  static constexpr ir::ScalarOp op = {.name = "approximate", .arity = 2, .evaluate = disturb};
  return ir::is_float(x.dtype()) ? ir::apply(op, {x, scale}) : x;
}

Value rounded(const Value& x, const Value& scale) {
  static constexpr ir::ScalarOp op = {.name = "rounded", .arity = 2, .evaluate = disturb_unless_exact};
  return ir::apply(op, {x, scale});
}

Value magnitude(const Value& x) { return ir::apply(Core::Abs, {x}); }

/// 1 where an element has too many digits for its sums and products to be exact, or would swallow a 1, and else 0.
Value inexact(const Value& x) {
  static constexpr ir::ScalarOp op = {
      .name = "inexact", .arity = 1, .evaluate = [](std::span<const Literal> operands, DType type) {
        const double x = operands[0].to_real();
        return Literal::real(type, has_few_digits(x, type) && std::fabs(x) < (type == f32 ? 0x1p24 : 0x1p53) ? 0 : 1);
      }};
  return ir::apply(op, {x});
}

/// A sum of inexact terms may have few digits by chance.
Value rounded_sum(const Value& sum, const Value& scale, const Value& inexact_terms) {
  return ir::select(ir::equal(inexact_terms, ir::like(sum, 0)), rounded(sum, scale), approximate(sum, scale));
}

/// Errors in linear algebra are relative to the whole matrix.
Value approximate_matrix(const Value& x, int batch_rank) {
  if (!ir::is_float(x.dtype())) return x;
  std::vector<int> batch(batch_rank);
  for (int axis = 0; axis < batch_rank; ++axis) batch[axis] = axis;
  const Value norm = x.rank() == batch_rank ? x : ir::reduce(Monoid::Max, {magnitude(x)}, x.rank() - batch_rank)[0];
  return approximate(x, 2 * ir::broadcast(norm, x.shape(), batch));
}

Value noisy_scalar(const ir::ScalarOp& op, const Value& y) {
  const Values& x = y.node().operands;
  switch (op.core) {
    case Core::Add:
    case Core::Sub: return rounded(y, magnitude(x[0]) + magnitude(x[1]));
    case Core::Mul:
    case Core::Div:
    case Core::Sqrt:
    case Core::Fma: return rounded(y, y);
    case Core::Cast: return x[0].dtype() == f64 ? rounded(y, y) : y;
    case Core::Min:
    case Core::Max: return approximate(y, ir::like(y, 0));
    case Core::None:
      if (op.name == "sign" || op.name == "floor_divide" || op.name == "remainder") return y;
      // docs/numerics.md bounds these absolutely near their zeros.
      if (op.name.ends_with("gamma") || op.name == "logaddexp") return approximate(y, 4 * (1 + magnitude(y)));
      return approximate(y, 2 * y);
    default: return y;
  }
}

template <class Op>
Values noisy_combination(const ir::NodePtr& node, const Op& op) {
  const auto again = [&](const std::function<Value(const Value&)>& change) {
    Values operands;
    for (const Value& x : node->operands) operands.push_back(change(x));
    return ir::results_of(ir::make_node(op, operands, node->types));
  };
  Values results = ir::results_of(node);
  if (op.monoid == Monoid::Sum) {
    const Values scales = again(magnitude), counts = again(inexact);
    for (std::size_t k = 0; k < results.size(); ++k) results[k] = rounded_sum(results[k], 4 * scales[k], counts[k]);
  } else if (op.monoid == Monoid::Product || op.monoid == Monoid::Moments || op.monoid == Monoid::Affine) {
    results = again([](const Value& x) { return approximate(x, x); });
    for (Value& y : results) y = approximate(y, 4 * y);
  } else {
    results[0] = approximate(results[0], ir::like(results[0], 0));
  }
  return results;
}

std::optional<Values> add_noise(const ir::NodePtr& node, const ir::Node& /*original*/) {
  if (node->types.empty() || !ir::is_float(node->types[0].dtype)) return std::nullopt;
  const Value y(node);
  const Values& x = node->operands;
  if (const auto* scalar = node->as<ir::op::Scalar>()) return Values{noisy_scalar(*scalar->op, y)};
  if (const auto* reduce = node->as<ir::op::Reduce>()) return noisy_combination(node, *reduce);
  if (const auto* prefix = node->as<ir::op::Prefix>()) return noisy_combination(node, *prefix);
  if (node->as<ir::op::MatMul>() != nullptr) {
    const Value left = magnitude(x[0]), right = magnitude(x[1]);
    const Value inexact_terms = ir::matmul(inexact(x[0]), right) + ir::matmul(left, inexact(x[1]));
    return Values{rounded_sum(y, 4 * ir::matmul(left, right), inexact_terms)};
  }
  const auto* scatter = node->as<ir::op::Scatter>();
  const auto* update = node->as<ir::op::Update>();
  if ((scatter != nullptr && scatter->combine == ir::Combine::Add) ||
      (update != nullptr && update->combine == ir::Combine::Add)) {
    Values sizes = x;
    sizes[0] = magnitude(x[0]);
    sizes[1] = magnitude(x[1]);
    return Values{rounded(y, (scatter != nullptr ? 8 : 1) * Value(ir::make_node(node->op, sizes, node->types)))};
  }
  if (node->as<ir::op::Linalg>() == nullptr && node->as<ir::op::Fourier>() == nullptr) return std::nullopt;
  const int batch_rank = x[0].rank() - 2;
  Values operands;
  for (const Value& operand : x) operands.push_back(approximate_matrix(operand, batch_rank));
  Values results = ir::results_of(ir::make_node(node->op, operands, node->types));
  for (Value& result : results) result = approximate_matrix(result, batch_rank);
  return results;
}

double distance(const Literal& a, const Literal& b) {
  if (a == b) return 0;
  if (!ir::is_float(a.type())) return infinity;
  const double x = a.to_real();
  const double y = b.to_real();
  if (x == y || (std::isnan(x) && std::isnan(y))) return 0;
  return std::isnan(x - y) ? infinity : std::fabs(x - y);
}

/// Nothing if the program raises an error of its own. Any other exception is a Fault.
std::optional<Arrays> attempt(const std::string& stage, const std::function<Arrays()>& compute, std::string& error) {
  try {
    return compute();
  } catch (const ShapeError& e) {
    error = e.what();
  } catch (const IndexError& e) {
    error = e.what();
  } catch (const AssertionError& e) {
    error = e.what();
  } catch (const Error& e) {
    throw Fault(stage + " broke", e.what());
  }
  return std::nullopt;
}

}  // namespace

Oracle::Oracle(ir::Program program, Arrays arguments) : program_(std::move(program)), arguments_(std::move(arguments)) {
  std::string error;
  std::optional<Arrays> results = attempt("interpreter", [&] { return ir::interpret(program_, arguments_); }, error);
  fails_ = !results;
  // The generator's shapes always fit, and only its indices are ever wrong.
  if (fails_ && error.find("index") == std::string::npos) throw Fault("interpreter failed", error);
  if (results) results_ = std::move(*results);
  for (const ir::Array& result : results_) spread_.emplace_back(result.count());
}

void Oracle::run_trial() {
  if (trials_ == 0) noisy_ = ir::rewrite(program_, add_noise);
  noise_dice = Dice(++trials_);
  noise_drift = trials_ == most_trials ? 0.25 : 0;
  Arrays arguments = arguments_;
  for (ir::Array& x : arguments) {
    for (std::int64_t i = 0, count = ir::is_float(x.type) ? x.count() : 0; i < count; ++i) {
      const Literal value = x.get(i);
      if (std::isnormal(value.to_real())) x.set(i, disturb_unless_exact(std::array{value, value}, x.type));
    }
  }
  std::string error;
  const std::optional<Arrays> results = attempt("noise", [&] { return ir::interpret(noisy_, arguments); }, error);
  for (std::size_t k = 0; k < results_.size(); ++k) {
    if (!results || (*results)[k].shape != results_[k].shape) {
      unstable_ = true;
      return;
    }
    for (std::int64_t i = 0; i < std::ssize(spread_[k]); ++i) {
      spread_[k][i] = std::max(spread_[k][i], distance((*results)[k].get(i), results_[k].get(i)));
    }
  }
}

double Oracle::noise(std::size_t output, std::int64_t position) {
  while (trials_ < 4) run_trial();
  return unstable_ ? infinity : margin * spread_[output][position];
}

void Oracle::check(const std::string& stage, const std::function<Arrays()>& compute) {
  std::string error;
  const std::optional<Arrays> actual = attempt(stage, compute, error);
  if (fails_) return;
  if (actual && actual->size() != results_.size()) throw Fault(stage + " shape", "the number of outputs differs");
  for (std::size_t k = 0; k < results_.size(); ++k) {
    if (actual && (*actual)[k].type != results_[k].type)
      throw Fault(stage + " shape", fmt::format("output {} has the wrong type", k));
    if (actual && (*actual)[k].shape == results_[k].shape) {
      compare(stage, k, (*actual)[k]);
      continue;
    }
    while (!unstable_ && trials_ < most_trials) run_trial();
    ill_conditioned_ = true;
    if (unstable_) return;
    if (!actual) throw Fault(stage + " failed", error);
    throw Fault(stage + " shape",
                fmt::format("output {} has shape {}, not {}", k, (*actual)[k].shape, results_[k].shape));
  }
}

void Oracle::compare(const std::string& stage, std::size_t output, const ir::Array& actual) {
  const ir::Array& expected = results_[output];
  if (actual == expected) return;
  for (std::int64_t i = 0, count = actual.count(); i < count; ++i) {
    const double error = distance(actual.get(i), expected.get(i));
    const auto explained = [&] { return unstable_ || error <= margin * spread_[output][i]; };
    while (!explained() && trials_ < most_trials) run_trial();
    if (!explained()) {
      throw Fault(stage + " value",
                  fmt::format("element {} of output {} is {}, not {} (rounding explains {:.2g})", i, output,
                              actual.get(i).to_string(), expected.get(i).to_string(), margin * spread_[output][i]));
    }
    if (error > 0 && !(error < 1e-2 * (1 + std::fabs(expected.get(i).to_real())))) ill_conditioned_ = true;
  }
}

}  // namespace abreast::fuzz
