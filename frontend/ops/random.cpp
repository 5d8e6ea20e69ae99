// Distributions, each a formula in the 128 bits that Philox gives for an element.
#include "abreast/random.h"

#include <atomic>
#include <limits>
#include <numbers>

#include "abreast/elementwise.h"
#include "abreast/reductions.h"
#include "abreast/shapes.h"
#include "frontend/grad/common.h"
#include "frontend/ops/open_loops.h"
#include "frontend/ops/operand.h"
#include "frontend/ops/philox.h"
#include "frontend/ops/size_choice.h"
#include "passes/support/bisect.h"

namespace abreast {

using namespace frontend;

struct RandomStream::State {
  Expr seed, counter;
  std::atomic<std::int64_t> draws = 0;

  PhiloxKey next_key() { return key_of_draw(seed, counter, draws++); }
};

namespace {

/// Each attempt at a gamma variate succeeds more than 95 times in 100.
constexpr int gamma_attempts = 64;

/// A categorical draw compares its point with this many running sums in less time than it could search them.
constexpr std::int64_t most_counted_weights = 64;

/// A draw's parameters, and its shape.
class Draw {
 public:
  Draw(std::string_view op, const std::vector<Expr>& parameters, const Sizes& sizes)
      : op_(op), extents_(op), parameters_(operands_of(op, parameters)) {
    if (sizes.empty()) {
      shape_ = broadcast_together(op, parameters_);
      return;
    }
    shape_ = extents_.shape(sizes);
    for (Operand& x : parameters_) {
      if (x.rank() > 0) x.value = broadcast_into(op, x, shape_, "the shape asked for");
    }
  }

  /// Converts the parameters to the draw's float type.
  DType choose_type(std::optional<DType> asked) {
    const DType dtype = asked.value_or(float_or_f64(common_type(parameters_)));
    if (!ir::is_float(dtype)) fail<TypeError>(op_, "it draws f32 or f64, not {}", dtype);
    convert(op_, parameters_, dtype);
    return dtype;
  }

  Expr parameter(std::size_t position) const { return wrap(parameters_[position].value); }

  /// A parameter that makes no sense below zero: an error if that is known now, and otherwise NaN.
  Expr nonnegative(std::size_t position, std::string_view name) const {
    Expr x = parameter(position);
    const std::optional<ir::Literal> literal = ir::uniform_value(unwrap(x));
    if (!literal) return where(x < 0, std::numeric_limits<double>::quiet_NaN(), x);
    if (literal->to_real() < 0) fail<Error>(op_, "{} is {}, but cannot be negative", name, literal->to_string());
    return x;
  }

  const ir::Shape& shape() const { return shape_; }
  ir::Value checked(const ir::Value& x) const { return extents_.checked(x); }

  PhiloxBlock bits(const PhiloxKey& key) const {
    std::vector<Expr> coordinates = wrap(OpenLoop::indices());
    if (!shape_.empty()) coordinates.push_back(wrap(reshaped(checked(ir::iota(ir::product(shape_))), shape_)));
    return philox_at(key, coordinates);
  }

 private:
  std::string_view op_;
  Extents extents_;
  std::vector<Operand> parameters_;
  ir::Shape shape_;
};

Expr joined(const Expr& low, const Expr& high) { return cast(high, u64) << 32 | cast(low, u64); }

/// Uniform on the open interval (0, 1): random bits make a float in [1, 2), which is moved down exactly.
Expr unit_uniform(const Expr& first, const Expr& second, DType dtype) {
  if (dtype == f32) return bitcast(first >> 9 | 0x3F800000, f32) - (1 - 0x1p-24);
  return bitcast(joined(second, first) >> 12 | 0x3FF0000000000000, f64) - (1 - 0x1p-53);
}

Expr unit_uniform(const PhiloxBlock& bits, DType dtype) { return unit_uniform(bits[0], bits[1], dtype); }

Expr unit_normal(const PhiloxBlock& bits, DType dtype) {
  return std::numbers::sqrt2 * erfinv(2 * unit_uniform(bits, dtype) - 1);
}

/// The high 64 bits of the product of two u64.
Expr high_product(const Expr& a, const Expr& b) {
  constexpr std::uint64_t low = 0xFFFFFFFF;
  const Expr first = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32);
  const Expr second = (a & low) * (b >> 32) + (first & low);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/// One gamma variate for an f64 scalar alpha >= 1, by Marsaglia and Tsang's rejection method.
ir::Value gamma_by_rejection(const PhiloxKey& key, std::vector<Expr> coordinates, const Expr& alpha) {
  ir::op::Loop attempts = ir::begin_loop(gamma_attempts, {{f64, {}}}, {"candidate"});
  coordinates.push_back(wrap(attempts.index));
  const PhiloxBlock bits = philox_at(key, coordinates);
  const Expr d = alpha - 1.0 / 3;
  const Expr x = unit_normal(bits, f64);
  const Expr root = 1 + x / sqrt(9 * d);
  const Expr v = root * root * root;
  const Expr accepted = v > 0 && log(unit_uniform(bits[2], bits[3], f64)) < 0.5 * x * x + d * (1 - v + log(v));
  attempts.next = {unwrap(d * v)};
  attempts.until = unwrap(accepted || !isfinite(alpha));
  return ir::loop(attempts, {ir::zeros({f64, {}})}, "gamma rejection")[0];
}

/// A standard gamma variate in f64, as value * exp(log_factor): for a small alpha the product may underflow.
struct Gamma {
  Expr value, log_factor;
};

Gamma unit_gamma(const Draw& draw, const Expr& parameter, const std::array<PhiloxKey, 2>& keys) {
  const Expr alpha =
      wrap(ir::broadcast(autodiff::without_derivative(unwrap(cast(parameter, f64)),
                                                      "the shape parameter of a gamma, beta or student_t draw"),
                         draw.shape()));
  const ir::Value raised = draw.checked(flattened(unwrap(where(alpha < 1, alpha + 1, alpha))));
  const auto variate = [&](const ir::Size& element) {
    std::vector<Expr> coordinates = wrap(OpenLoop::indices());
    coordinates.push_back(wrap(ir::from_size(element)));
    return ir::Values{gamma_by_rejection(keys[0], coordinates, wrap(ir::pick(raised, 0, element)))};
  };
  const ir::Value values = draw.shape().empty() ? variate(0)[0] : ir::map(raised.shape()[0], variate, "gamma")[0];
  return {wrap(reshaped(values, draw.shape())),
          where(alpha < 1, log(unit_uniform(draw.bits(keys[1]), f64)) / alpha, 0)};
}

/// `bisect` for each point, in the row of `totals` that broadcasts to it.
ir::Value search_rows(const ir::Value& totals, const ir::Value& points) {
  const ir::Shape batch(totals.shape().begin(), totals.shape().end() - 1);
  const ir::Value rows = ir::reshape(totals, {ir::product(batch), totals.shape().back()});
  const ir::Value numbers = ir::reshape(ir::iota(rows.shape()[0]), batch);
  const ir::Value row_of = flattened(
      broadcast_into("categorical", Operand("categorical", wrap(numbers), "p"), points.shape(), "the shape asked for"));
  const ir::Value flat = flattened(points);
  const auto search = [&](const ir::Size& k) {
    const ir::Size row = batch.empty() ? 0 : ir::as_size(ir::pick(row_of, 0, k));
    return ir::Values{passes::bisect(ir::pick(rows, 0, row), ir::pick(flat, 0, k), "categorical search")};
  };
  return reshaped(points.rank() == 0 ? search(0)[0] : ir::map(flat.shape()[0], search, "categorical")[0],
                  points.shape());
}

Demand valid_range(const Expr& low, const Expr& high, DType dtype) {
  if (!ir::is_integer(dtype)) fail<TypeError>("integers", "it draws an integer type, not {}", dtype);
  for (const Operand& bound : operands_of("integers", {low, high})) integers_of("integers", bound);
  const std::int64_t lowest = ir::Literal::lowest(dtype).to_integer();
  const std::uint64_t highest = ir::Literal::highest(dtype).cast(u64).bits();
  // Only what the bounds' own types leave in doubt is checked.
  Expr valid = low < high;
  if (ir::is_signed(low.dtype()) && ir::Literal::lowest(low.dtype()).to_integer() < lowest)
    valid = valid && low >= lowest;
  if (ir::Literal::highest(high.dtype()).bits() > highest) valid = valid && high - 1 <= highest;
  return Demand::at_most(1, ir::as_size(unwrap(constant(valid.ndim() == 0 ? valid : all(valid), i64))),
                         {"integers", "low must be less than high, and {} must hold all from low to high - 1", dtype});
}

Expr integer_scalar(const Expr& x, std::string_view role) {
  size_of("RandomStream", x, role);  // throws unless it is one
  return x;
}

}  // namespace

RandomStream::RandomStream(const Expr& seed, const Expr& counter) : state_(std::make_shared<State>()) {
  state_->seed = integer_scalar(seed, "the seed");
  state_->counter = integer_scalar(counter, "the counter");
}

Expr RandomStream::uniform(const Expr& low, const Expr& high, const Sizes& shape, FloatType dtype) const {
  Draw draw("uniform", {low, high}, shape);
  const Expr noise = unit_uniform(draw.bits(state_->next_key()), draw.choose_type(dtype));
  return draw.parameter(0) + (draw.parameter(1) - draw.parameter(0)) * noise;
}

Expr RandomStream::normal(const Expr& loc, const Expr& scale, const Sizes& shape, FloatType dtype) const {
  Draw draw("normal", {loc, scale}, shape);
  const Expr noise = unit_normal(draw.bits(state_->next_key()), draw.choose_type(dtype));
  return draw.parameter(0) + draw.nonnegative(1, "scale") * noise;
}

Expr RandomStream::exponential(const Expr& scale, const Sizes& shape, FloatType dtype) const {
  Draw draw("exponential", {scale}, shape);
  const Expr noise = -log(unit_uniform(draw.bits(state_->next_key()), draw.choose_type(dtype)));
  return draw.nonnegative(0, "scale") * noise;
}

Expr RandomStream::cauchy(const Expr& loc, const Expr& scale, const Sizes& shape, FloatType dtype) const {
  Draw draw("cauchy", {loc, scale}, shape);
  const Expr angle = std::numbers::pi * (unit_uniform(draw.bits(state_->next_key()), draw.choose_type(dtype)) - 0.5);
  return draw.parameter(0) + draw.nonnegative(1, "scale") * tan(angle);
}

Expr RandomStream::gamma(const Expr& alpha, const Expr& scale, const Sizes& shape, FloatType dtype) const {
  Draw draw("gamma", {alpha, scale}, shape);
  const DType type = draw.choose_type(dtype);
  const Gamma noise = unit_gamma(draw, draw.nonnegative(0, "alpha"), {state_->next_key(), state_->next_key()});
  return draw.nonnegative(1, "scale") * cast(noise.value * exp(noise.log_factor), type);
}

Expr RandomStream::beta(const Expr& a, const Expr& b, const Sizes& shape, FloatType dtype) const {
  Draw draw("beta", {a, b}, shape);
  const DType type = draw.choose_type(dtype);
  const Gamma x = unit_gamma(draw, draw.nonnegative(0, "a"), {state_->next_key(), state_->next_key()});
  const Gamma y = unit_gamma(draw, draw.nonnegative(1, "b"), {state_->next_key(), state_->next_key()});
  return cast(sigmoid(log(x.value / y.value) + x.log_factor - y.log_factor), type);
}

Expr RandomStream::student_t(const Expr& df, const Expr& loc, const Expr& scale, const Sizes& shape,
                             FloatType dtype) const {
  Draw draw("student_t", {df, loc, scale}, shape);
  const DType type = draw.choose_type(dtype);
  const Expr half = cast(draw.nonnegative(0, "df"), f64) / 2;
  const Gamma spread = unit_gamma(draw, half, {state_->next_key(), state_->next_key()});
  const Expr noise = unit_normal(draw.bits(state_->next_key()), f64) * sqrt(half / spread.value);
  return draw.parameter(1) + draw.nonnegative(2, "scale") * cast(noise * exp(-0.5 * spread.log_factor), type);
}

Expr RandomStream::integers(const Expr& low, const Expr& high, const Sizes& shape, DType dtype) const {
  const Draw draw("integers", {low, high}, shape);
  const Expr least = cast(draw.parameter(0), u64);
  const Expr count = wrap(valid_range(low, high, dtype).on(unwrap(cast(draw.parameter(1), u64) - least)));
  // The whole part of count * fraction, for a fraction of 128 bits: no value is favoured by more than 2^-64.
  const PhiloxBlock bits = draw.bits(state_->next_key());
  const Expr upper = joined(bits[1], bits[0]);
  const Expr middle = count * upper;
  const Expr carry = middle + high_product(count, joined(bits[3], bits[2])) < middle;
  return cast(least + high_product(count, upper) + carry, dtype);
}

Expr RandomStream::bernoulli(const Expr& p, const Sizes& shape) const {
  Draw draw("bernoulli", {p}, shape);
  const Expr noise = unit_uniform(draw.bits(state_->next_key()), draw.choose_type(f64));
  return noise < draw.parameter(0);
}

Expr RandomStream::categorical(const Expr& p, const Sizes& shape) const {
  const Operand weights("categorical", p, "p");
  expect_rank_at_least("categorical", weights, 1);
  const Message message("categorical", "{} has shape {}, so there is nothing to choose", weights.label,
                        weights.shape());
  const ir::Size last = weights.length(-1) - 1;
  const ir::Value checked = Demand::at_most(0, last, message).on(weights.value);
  const ir::Value totals = unwrap(cumsum(cast(wrap(checked), f64), -1));
  const Draw draw("categorical", {wrap(ir::pick(totals, totals.rank() - 1, last))}, shape);
  const Expr point = unit_uniform(draw.bits(state_->next_key()), f64) * draw.parameter(0);
  const auto searched = [&] { return ir::Values{search_rows(totals, unwrap(point))}; };
  const auto counted = [&] {
    return ir::Values{unwrap(sum(wrap(totals)(ellipsis, Slice({}, -1)) <= expand_dims(point, -1), -1))};
  };
  return wrap(choose_by_size(most_counted_weights, weights.length(-1), searched, counted)[0]);
}

}  // namespace abreast
