// The table of scalar ops. In each row's derivatives, x holds the operands and y is the result.
#include <array>
#include <cmath>
#include <numbers>
#include <string>
#include <unordered_map>

#include "ir/scalar_op.h"
#include "ir/scalar_ops/evaluate.h"
#include "ir/scalar_ops/expand.h"
#include "ir/scalar_ops/formula.h"
#include "ir/scalar_ops/partials.h"

namespace abreast::ir {
namespace {

using namespace formula;
using meaning::binary;
using meaning::unary;
using std::numbers::inv_sqrtpi;
using std::numbers::log10e;
using std::numbers::log2e;
using std::numbers::sqrt2;
using In = ScalarOp::Operands;
using Out = const Value&;

/// The derivatives of an op that is constant between its jumps.
Values flat(In x, Out /*y*/) { return Values(x.size()); }

/// 1 where a < b, a half where they tie, and 0 elsewhere.
Value share(const Value& a, const Value& b) { return replace(equal(a, b), 0.5, cast(less(a, b), a.dtype())); }

// clang-format off
constexpr auto table = std::to_array<ScalarOp>({
    // Core ops.
    {.name = "add", .arity = 2, .domain = Domain::Number, .commutative = true, .evaluate = meaning::add,
     .core = Core::Add,
     .partials = [](In, Out y) { return Values{like(y, 1), like(y, 1)}; }},
    {.name = "subtract", .arity = 2, .domain = Domain::Number, .evaluate = meaning::subtract, .core = Core::Sub,
     .partials = [](In, Out y) { return Values{like(y, 1), like(y, -1)}; }},
    {.name = "multiply", .arity = 2, .domain = Domain::Number, .commutative = true, .evaluate = meaning::multiply,
     .core = Core::Mul,
     .partials = [](In x, Out) { return Values{x[1], x[0]}; }},
    {.name = "divide", .arity = 2, .cost = 8, .evaluate = meaning::divide, .core = Core::Div,
     .partials = [](In x, Out y) { return Values{1 / x[1], -y * (1 / x[1])}; }},
    {.name = "quotient", .arity = 2, .domain = Domain::Integer, .cost = 20, .evaluate = meaning::floor_divide,
     .core = Core::FloorDiv, .partials = flat},
    {.name = "negative", .domain = Domain::Number, .evaluate = meaning::negative, .core = Core::Neg,
     .partials = [](In, Out y) { return Values{like(y, -1)}; }},
    {.name = "abs", .domain = Domain::Number, .evaluate = meaning::abs, .core = Core::Abs,
     .partials = [](In x, Out) { return Values{call("sign", x[0])}; }},
    {.name = "minimum", .arity = 2, .domain = Domain::Any, .commutative = true, .evaluate = meaning::minimum,
     .core = Core::Min,
     .partials = [](In x, Out) { return Values{share(x[0], x[1]), share(x[1], x[0])}; }},
    {.name = "maximum", .arity = 2, .domain = Domain::Any, .commutative = true, .evaluate = meaning::maximum,
     .core = Core::Max,
     .partials = [](In x, Out) { return Values{share(x[1], x[0]), share(x[0], x[1])}; }},
    {.name = "sqrt", .cost = 8, .evaluate = meaning::sqrt, .core = Core::Sqrt,
     .partials = [](In, Out y) { return Values{0.5 / y}; }},
    {.name = "fma", .arity = 3, .evaluate = meaning::fma, .core = Core::Fma,
     .partials = [](In x, Out y) { return Values{x[1], x[0], like(y, 1)}; }},
    {.name = "floor", .evaluate = unary<::floorl>, .core = Core::Floor, .partials = flat},
    {.name = "ceil", .evaluate = unary<::ceill>, .core = Core::Ceil, .partials = flat},
    {.name = "trunc", .evaluate = unary<::truncl>, .core = Core::Trunc, .partials = flat},
    {.name = "round", .evaluate = unary<::nearbyintl>, .core = Core::Round, .partials = flat},
    {.name = "copysign", .arity = 2, .evaluate = binary<::copysignl>, .core = Core::CopySign,
     .partials = [](In x, Out y) { return Values{call("sign", x[0]) * call("sign", y), {}}; }},
    {.name = "equal", .arity = 2, .domain = Domain::Any, .predicate = true, .commutative = true,
     .evaluate = meaning::equal, .core = Core::Equal, .partials = flat},
    {.name = "not_equal", .arity = 2, .domain = Domain::Any, .predicate = true, .commutative = true,
     .evaluate = meaning::not_equal, .core = Core::NotEqual, .partials = flat},
    {.name = "less", .arity = 2, .domain = Domain::Any, .predicate = true, .evaluate = meaning::less,
     .core = Core::Less, .partials = flat},
    {.name = "less_equal", .arity = 2, .domain = Domain::Any, .predicate = true, .evaluate = meaning::less_equal,
     .core = Core::LessEqual, .partials = flat},
    {.name = "and", .arity = 2, .domain = Domain::IntegerOrBool, .commutative = true, .evaluate = meaning::bit_and,
     .core = Core::And, .partials = flat},
    {.name = "or", .arity = 2, .domain = Domain::IntegerOrBool, .commutative = true, .evaluate = meaning::bit_or,
     .core = Core::Or, .partials = flat},
    {.name = "xor", .arity = 2, .domain = Domain::IntegerOrBool, .commutative = true, .evaluate = meaning::bit_xor,
     .core = Core::Xor, .partials = flat},
    {.name = "not", .domain = Domain::IntegerOrBool, .evaluate = meaning::bit_not, .core = Core::Not,
     .partials = flat},
    {.name = "left_shift", .arity = 2, .domain = Domain::Integer, .evaluate = meaning::left_shift,
     .core = Core::ShiftLeft, .partials = flat},
    {.name = "right_shift", .arity = 2, .domain = Domain::Integer, .evaluate = meaning::right_shift,
     .core = Core::ShiftRight, .partials = flat},
    {.name = "select", .arity = 3, .domain = Domain::Any, .evaluate = meaning::select, .core = Core::Select,
     .partials = [](In x, Out y) { return Values{{}, cast(x[0], y.dtype()), cast(call("not", x[0]), y.dtype())}; }},
    {.name = "cast", .domain = Domain::Any, .evaluate = meaning::cast, .core = Core::Cast,
     .partials = [](In, Out y) { return Values{like(y, 1)}; }},
    {.name = "bitcast", .domain = Domain::Any, .evaluate = meaning::bitcast, .core = Core::Bitcast},

    // Arithmetic.
    {.name = "floor_divide", .arity = 2, .domain = Domain::Number, .cost = 30, .evaluate = meaning::floor_divide,
     .expand = expansion::floor_divide, .partials = flat},
    {.name = "remainder", .arity = 2, .domain = Domain::Number, .cost = 30, .evaluate = meaning::remainder,
     .expand = expansion::remainder,
     .partials = [](In x, Out y) { return Values{like(y, 1), -call("floor_divide", x[0], x[1])}; }},
    {.name = "fmod", .arity = 2, .domain = Domain::Number, .cost = 30, .evaluate = meaning::fmod, .cuda = "fmod",
     .expand = expansion::fmod,
     .partials = [](In x, Out y) { return Values{like(y, 1), call("round", (y - x[0]) / x[1])}; }},
    {.name = "power", .arity = 2, .domain = Domain::Number, .cost = 80, .evaluate = meaning::power, .cuda = "pow",
     .expand = expansion::power, .partials = partials::power},
    {.name = "sign", .domain = Domain::Number, .cost = 3, .evaluate = meaning::sign, .expand = expansion::sign,
     .partials = flat},
    {.name = "isnan", .predicate = true, .evaluate = meaning::isnan, .expand = expansion::isnan, .partials = flat},
    {.name = "isinf", .predicate = true, .cost = 2, .evaluate = meaning::isinf, .expand = expansion::isinf,
     .partials = flat},

    // For derivatives. A product that is 0 if either factor is, even where the other is infinite or NaN.
    {.name = "strong_multiply", .arity = 2, .commutative = true, .cost = 3, .evaluate = meaning::strong_multiply,
     .expand = expansion::strong_multiply,
     .partials = [](In x, Out) { return Values{x[1], x[0]}; }},
    // (x, slope): -0, but with that slope by x. Added to a value that has no derivative, it gives it one.
    {.name = "zero_with_slope", .arity = 2, .evaluate = meaning::zero_with_slope, .expand = expansion::zero_with_slope,
     .partials = [](In x, Out) { return Values{x[1], {}}; }},
    // (x, y): x, but y is evaluated too. See passes/support/after.h.
    {.name = "after", .arity = 2, .domain = Domain::Any, .evaluate = [](std::span<const Literal> x, DType) { return x[0]; },
     .expand = [](In x) { return x[0]; }, .partials = [](In x, Out) { return Values{like(x[0], 1), {}}; }},

    // SLEEF's functions that fail near overflow or underflow. The expansions that use them keep away from there.
    {.name = "bounded_fmod", .arity = 2, .cost = 30, .evaluate = meaning::fmod, .cuda = "fmod", .sleef = "fmod"},
    {.name = "bounded_power", .arity = 2, .cost = 80, .evaluate = meaning::power, .cuda = "pow", .sleef = "pow_u10"},
    {.name = "bounded_gamma", .cost = 150, .evaluate = unary<::tgammal>, .cuda = "tgamma", .sleef = "tgamma_u10"},

    // Elementary functions.
    {.name = "exp", .cost = 20, .evaluate = unary<::expl>, .cuda = "exp", .expand = expansion::exp,
     .partials = [](In, Out y) { return Values{y}; }},
    {.name = "expm1", .cost = 20, .evaluate = unary<::expm1l>, .cuda = "expm1", .expand = expansion::expm1,
     .partials = [](In x, Out) { return Values{call("exp", x[0])}; }},
    {.name = "log", .cost = 20, .evaluate = unary<::logl>, .cuda = "log", .expand = expansion::log,
     .partials = [](In x, Out) { return Values{1 / x[0]}; }},
    {.name = "log1p", .cost = 30, .evaluate = unary<::log1pl>, .cuda = "log1p", .expand = expansion::log1p,
     .partials = [](In x, Out) { return Values{1 / (1 + x[0])}; }},
    {.name = "log2", .cost = 20, .evaluate = unary<::log2l>, .cuda = "log2", .sleef = "log2_u35",
     .partials = [](In x, Out) { return Values{log2e / x[0]}; }},
    {.name = "log10", .cost = 30, .evaluate = unary<::log10l>, .cuda = "log10", .sleef = "log10_u10",
     .partials = [](In x, Out) { return Values{log10e / x[0]}; }},
    {.name = "sin", .cost = 20, .evaluate = unary<::sinl>, .cuda = "sin", .sleef = "sin_u35",
     .partials = [](In x, Out) { return Values{call("cos", x[0])}; }},
    {.name = "cos", .cost = 20, .evaluate = unary<::cosl>, .cuda = "cos", .sleef = "cos_u35",
     .partials = [](In x, Out) { return Values{-call("sin", x[0])}; }},
    {.name = "tan", .cost = 30, .evaluate = unary<::tanl>, .cuda = "tan", .sleef = "tan_u35",
     .partials = [](In, Out y) { return Values{1 + y * y}; }},
    {.name = "arcsin", .cost = 30, .evaluate = unary<::asinl>, .cuda = "asin", .sleef = "asin_u35",
     .partials = [](In x, Out) { return Values{1 / call("sqrt", (1 - x[0]) * (1 + x[0]))}; }},
    {.name = "arccos", .cost = 30, .evaluate = unary<::acosl>, .cuda = "acos", .sleef = "acos_u35",
     .partials = [](In x, Out) { return Values{-1 / call("sqrt", (1 - x[0]) * (1 + x[0]))}; }},
    {.name = "arctan", .cost = 30, .evaluate = unary<::atanl>, .cuda = "atan", .sleef = "atan_u35",
     .partials = partials::arctan},
    {.name = "arctan2", .arity = 2, .cost = 40, .evaluate = binary<::atan2l>, .cuda = "atan2", .sleef = "atan2_u35",
     .partials = partials::arctan2},
    {.name = "hypot", .arity = 2, .commutative = true, .cost = 20, .evaluate = binary<::hypotl>, .cuda = "hypot",
     .expand = expansion::hypot, .partials = partials::hypot},
    {.name = "sinh", .cost = 30, .evaluate = unary<::sinhl>, .cuda = "sinh", .expand = expansion::sinh,
     .partials = [](In x, Out) { return Values{call("cosh", x[0])}; }},
    {.name = "cosh", .cost = 30, .evaluate = unary<::coshl>, .cuda = "cosh", .expand = expansion::cosh,
     .partials = [](In x, Out) { return Values{call("sinh", x[0])}; }},
    {.name = "tanh", .cost = 25, .evaluate = unary<::tanhl>, .cuda = "tanh", .expand = expansion::tanh,
     .partials = [](In, Out y) { return Values{1 - y * y}; }},
    {.name = "arcsinh", .cost = 50, .evaluate = unary<::asinhl>, .cuda = "asinh", .expand = expansion::arcsinh,
     .partials = partials::arcsinh},
    {.name = "arccosh", .cost = 50, .evaluate = unary<::acoshl>, .cuda = "acosh", .expand = expansion::arccosh,
     .partials = [](In x, Out) { return Values{1 / (call("sqrt", x[0] - 1) * call("sqrt", x[0] + 1))}; }},
    {.name = "arctanh", .cost = 50, .evaluate = unary<::atanhl>, .cuda = "atanh", .sleef = "atanh_u10",
     .partials = [](In x, Out) { return Values{1 / ((1 - x[0]) * (1 + x[0]))}; }},

    // Special functions.
    {.name = "erf", .cost = 40, .evaluate = unary<::erfl>, .cuda = "erf", .sleef = "erf_u10",
     .partials = [](In x, Out) { return Values{2 * inv_sqrtpi * call("exp", -(x[0] * x[0]))}; }},
    {.name = "erfc", .cost = 60, .evaluate = unary<::erfcl>, .cuda = "erfc", .sleef = "erfc_u15",
     .partials = [](In x, Out) { return Values{-2 * inv_sqrtpi * call("exp", -(x[0] * x[0]))}; }},
    {.name = "erfcx", .cost = 60, .evaluate = unary<meaning::erfcx>, .cuda = "erfcx", .expand = expansion::erfcx,
     .partials = partials::erfcx},
    {.name = "erfinv", .cost = 50, .evaluate = unary<meaning::erfinv>, .cuda = "erfinv", .expand = expansion::erfinv,
     .partials = [](In, Out y) { return Values{0.5 / inv_sqrtpi * call("exp", y * y)}; }},
    {.name = "erfcinv", .cost = 120, .evaluate = unary<meaning::erfcinv>, .expand = expansion::erfcinv,
     .partials = [](In, Out y) { return Values{-0.5 / inv_sqrtpi * call("exp", y * y)}; }},
    {.name = "ndtr", .cost = 100, .evaluate = unary<meaning::ndtr>, .expand = expansion::ndtr,
     .partials = [](In x, Out) { return Values{inv_sqrtpi / sqrt2 * call("exp", -0.5 * x[0] * x[0])}; }},
    {.name = "log_ndtr", .cost = 150, .evaluate = unary<meaning::log_ndtr>, .expand = expansion::log_ndtr,
     .partials = [](In x, Out) { return Values{sqrt2 * inv_sqrtpi / call("erfcx", x[0] / -sqrt2)}; }},
    {.name = "i0e", .cost = 80, .evaluate = unary<meaning::i0e>, .expand = expansion::i0e, .partials = partials::i0e},
    {.name = "i1e", .cost = 80, .evaluate = unary<meaning::i1e>, .expand = expansion::i1e, .partials = partials::i1e},
    {.name = "j0", .cost = 110, .evaluate = unary<::j0l>, .expand = expansion::j0,
     .partials = [](In x, Out) { return Values{-call("j1", x[0])}; }},
    {.name = "j1", .cost = 110, .evaluate = unary<::j1l>, .expand = expansion::j1, .partials = partials::j1},
    {.name = "gamma", .cost = 150, .evaluate = unary<::tgammal>, .cuda = "tgamma", .expand = expansion::gamma,
     .partials = [](In x, Out y) { return Values{y * call("digamma", x[0])}; }},
    {.name = "lgamma", .cost = 150, .evaluate = unary<meaning::lgamma>, .cuda = "lgamma", .expand = expansion::lgamma,
     .partials = [](In x, Out) { return Values{call("digamma", x[0])}; }},
    {.name = "digamma", .cost = 150, .evaluate = unary<meaning::digamma>, .expand = expansion::digamma,
     .partials = [](In x, Out) { return Values{call("trigamma", x[0])}; }},
    {.name = "trigamma", .cost = 150, .evaluate = unary<meaning::trigamma>, .expand = expansion::trigamma,
     .partials = [](In x, Out y) { return Values{call("polygamma", like(y, 2), x[0])}; }},
    // (n, x): the derivative of digamma of the whole order n, from 1 to 170.
    {.name = "polygamma", .arity = 2, .cost = 4000, .evaluate = binary<meaning::polygamma>,
     .expand = expansion::polygamma,
     .partials = [](In x, Out) { return Values{{}, call("polygamma", x[0] + 1, x[1])}; }},
    {.name = "sigmoid", .cost = 30, .evaluate = unary<meaning::sigmoid>, .expand = expansion::sigmoid,
     .partials = [](In, Out y) { return Values{y * (1 - y)}; }},
    {.name = "softplus", .cost = 50, .evaluate = unary<meaning::softplus>, .expand = expansion::softplus,
     .partials = [](In x, Out) { return Values{call("sigmoid", x[0])}; }},
    {.name = "log1mexp", .cost = 90, .evaluate = unary<meaning::log1mexp>, .expand = expansion::log1mexp,
     .partials = [](In x, Out) { return Values{-call("exp", x[0]) / magnitude(call("expm1", x[0]))}; }},
    {.name = "logaddexp", .arity = 2, .commutative = true, .cost = 50, .evaluate = binary<meaning::logaddexp>,
     .expand = expansion::logaddexp, .partials = partials::logaddexp},
});
// clang-format on

/// The core ops come first, in the order of their enumerators.
constexpr std::size_t row_of(Core core) { return static_cast<std::size_t>(core) - 1; }

constexpr bool core_ops_are_in_order() {
  for (std::size_t row = 0; row <= row_of(Core::Bitcast); ++row) {
    if (row_of(table[row].core) != row) return false;
  }
  return true;
}
static_assert(core_ops_are_in_order());

}  // namespace

std::span<const ScalarOp> scalar_ops() { return table; }

const ScalarOp* find_scalar_op(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const ScalarOp*> rows;
    for (const ScalarOp& op : table) rows.emplace(op.name, &op);
    return rows;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const ScalarOp& scalar_op(std::string_view name) {
  const ScalarOp* op = find_scalar_op(name);
  if (op == nullptr) bug("there is no scalar op named " + std::string(name));
  return *op;
}

const ScalarOp& scalar_op(Core core) {
  expect(core != Core::None, "Core::None is no op");
  return table[row_of(core)];
}

}  // namespace abreast::ir
