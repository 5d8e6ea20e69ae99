// A step is h = g (A h) + x in the semiring, where the gain g sets whether the state shrinks, stays or grows. The same
// loop in long double gives the true values.
#include "tests/fuzz/semirings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "abreast/abreast.h"
#include "tests/fuzz/dice.h"

namespace abreast::fuzz {
namespace {

enum class Algebra : std::uint8_t { PlusTimes, MaxPlus, MinPlus, LogSum };
enum class Regime : std::uint8_t { Contracting, Neutral, Growing, Switching };

struct Recurrence {
  Algebra algebra;
  Regime regime;
  DType type;
  std::int64_t order, steps, series;
  /// The gain is a sequence; each value is a state of its own; only the last step is kept.
  bool gain_varies, has_scalar_states, only_last;
  std::uint64_t data_seed;
};

Recurrence choose_recurrence(std::uint64_t seed) {
  Dice dice(seed);
  Recurrence r = {};
  r.algebra = dice.among({Algebra::PlusTimes, Algebra::PlusTimes, Algebra::MaxPlus, Algebra::MinPlus, Algebra::LogSum});
  r.regime = static_cast<Regime>(dice.below(4));
  r.type = dice.among({f32, f64});
  r.order = dice.among({1, 2, 3, 4, 5, 6, 8, 12, 16});
  r.series = dice.among({1, 1, 1, 3});
  const std::int64_t affordable =
      (r.algebra == Algebra::LogSum ? 2'000'000 : 20'000'000) / (r.order * r.order * r.series);
  r.steps = std::min<std::int64_t>(dice.among({5'000, 30'000, 100'000, 300'000}), affordable) + dice.below(100);
  r.gain_varies = r.regime == Regime::Switching || dice.percent(30);
  r.has_scalar_states = r.order <= 4 && dice.percent(50);
  r.only_last = dice.percent(25);
  r.data_seed = dice.word();
  return r;
}

Expr times(Algebra algebra, const Expr& a, const Expr& b) { return algebra == Algebra::PlusTimes ? a * b : a + b; }
Expr plus(Algebra algebra, const Expr& a, const Expr& b) {
  if (algebra == Algebra::PlusTimes) return a + b;
  return algebra == Algebra::LogSum ? logaddexp(a, b) : algebra == Algebra::MaxPlus ? maximum(a, b) : minimum(a, b);
}
Expr product(Algebra algebra, const Expr& matrix, const Expr& h) {
  if (algebra == Algebra::PlusTimes) return dot(matrix, h);
  const Expr terms = matrix + h;
  return algebra == Algebra::LogSum ? logsumexp(terms, 1) : algebra == Algebra::MaxPlus ? max(terms, 1) : min(terms, 1);
}

Function compile(const Recurrence& r, const FunctionOptions& options) {
  const Expr weights = matrix("A", r.type), gains = vector("g", r.type), start = vector("start", r.type);
  const Expr inputs = tensor("x", r.type, {symbolic, symbolic, symbolic});
  const auto step = [&](const std::vector<Expr>& at) {
    const Expr gain = r.gain_varies ? at[1] : gains[0];
    const auto finish = [&](const Expr& mixed, const Expr& x) {
      return plus(r.algebra, times(r.algebra, gain, mixed), x);
    };
    if (!r.has_scalar_states) return std::vector{finish(product(r.algebra, weights, at[2]), at[0])};
    std::vector<Expr> next;
    for (std::int64_t i = 0; i < r.order; ++i) {
      Expr mixed = times(r.algebra, weights[i][0], at[2]);
      for (std::int64_t j = 1; j < r.order; ++j)
        mixed = plus(r.algebra, mixed, times(r.algebra, weights[i][j], at[2 + j]));
      next.push_back(finish(mixed, at[0][i]));
    }
    return next;
  };
  const auto filter = [&](const Expr& x) {
    ScanOptions loop = {.sequences = {x, gains}};
    for (std::int64_t i = 0; i < (r.has_scalar_states ? r.order : 1); ++i)
      loop.outputs_info.emplace_back(r.has_scalar_states ? start[i] : start);
    std::vector<Expr> states = scan(step, loop);
    for (Expr& state : states) state = r.only_last ? state[-1] : state;
    return r.has_scalar_states ? stack(states, -1) : states[0];
  };
  return function({weights, gains, start, inputs},
                  {r.series == 1 ? filter(inputs[0]) : map(filter, {.sequences = {inputs}})}, options);
}

/// One that keeps the size of the state: a rotation, or weights whose sum in each row is the semiring's one.
std::vector<double> neutral_matrix(const Recurrence& r, Dice& dice) {
  const std::int64_t n = r.order;
  std::vector<double> matrix(n * n);
  for (std::int64_t i = 0; i < n; ++i) {
    double total = 0;
    for (std::int64_t j = 0; j < n; ++j) {
      double& entry = matrix[(i * n) + j];
      if (r.algebra == Algebra::PlusTimes)
        entry = i == j ? 1 : 0;
      else if (i != j)
        entry = dice.percent(20) ? -std::numeric_limits<double>::infinity() : dice.real() - 1;
      total += std::exp(entry);
    }
    for (std::int64_t j = 0; j < n && r.algebra == Algebra::LogSum; ++j) matrix[(i * n) + j] -= std::log(total);
  }
  for (std::int64_t i = 1; i < n && r.algebra == Algebra::PlusTimes; ++i) {
    const double angle = 3 * dice.real();
    for (std::int64_t j = 0; j < n; ++j) {
      double &p = matrix[((i - 1) * n) + j], &q = matrix[(i * n) + j];
      q = (std::sin(angle) * std::exchange(p, (std::cos(angle) * p) - (std::sin(angle) * q))) + (std::cos(angle) * q);
    }
  }
  return matrix;
}

std::vector<double> gains_of(const Recurrence& r, Dice& dice) {
  const double growth = r.algebra == Algebra::PlusTimes ? 10 / static_cast<double>(r.steps) : 0.1;
  const std::array logarithms = {dice.among({-0.5, -0.01}), 0.0, growth};
  std::vector<double> gains;
  double rate = logarithms.at(static_cast<std::size_t>(r.regime) % 3);
  for (std::int64_t t = 0; t < r.steps; ++t) {
    if (r.regime == Regime::Switching && dice.below(2000) == 0) rate = logarithms.at(dice.below(3));
    const double noisy = rate + (r.gain_varies ? 0.01 * dice.real() : 0);
    gains.push_back(r.algebra == Algebra::PlusTimes ? std::exp(noisy) : noisy);
  }
  return gains;
}

long double plus(Algebra algebra, long double a, long double b) {
  if (algebra == Algebra::PlusTimes) return a + b;
  if (algebra == Algebra::MinPlus) return std::min(a, b);
  const long double greater = std::max(a, b);
  return algebra == Algebra::MaxPlus || std::isinf(greater) ? greater
                                                            : greater + std::log1p(std::exp(-std::fabs(a - b)));
}

/// Every state of every series.
template <class T>
std::vector<long double> true_states(const Recurrence& r, const std::vector<Tensor>& arguments) {
  const std::vector<T> matrix = arguments[0].to_vector<T>(), gains = arguments[1].to_vector<T>();
  const std::vector<T> start = arguments[2].to_vector<T>(), inputs = arguments[3].to_vector<T>();
  const auto times = [&](long double a, long double b) { return r.algebra == Algebra::PlusTimes ? a * b : a + b; };
  std::vector<long double> states, h;
  for (std::int64_t t = 0; t < r.series * r.steps; ++t) {
    if (t % r.steps == 0) h.assign(start.begin(), start.end());
    for (std::int64_t i = 0; i < r.order; ++i) {
      long double mixed = times(matrix[i * r.order], h[0]);
      for (std::int64_t j = 1; j < r.order; ++j) mixed = plus(r.algebra, mixed, times(matrix[(i * r.order) + j], h[j]));
      states.push_back(plus(r.algebra, times(gains[r.gain_varies ? t % r.steps : 0], mixed), inputs[states.size()]));
    }
    h.assign(states.end() - r.order, states.end());
  }
  return states;
}

/// The greatest error in the last rows of each series, in units of rounding of its greatest state so far.
template <class T>
long double worst_error(const Recurrence& r, const Tensor& result, const std::vector<long double>& truth) {
  const std::vector<T> states = result.to_vector<T>();
  const std::int64_t length = r.steps * r.order, kept = std::ssize(states) / r.series;
  long double worst = 0, scale = 1;
  for (std::int64_t k = 0; k < std::ssize(truth); ++k) {
    scale = std::max(k % length == 0 ? 1 : scale, std::fabs(truth[k]));
    if (k % length < length - kept) continue;
    const T state = states[(k / length * kept) + (k % length) - (length - kept)];
    const long double units = std::fabs(state - truth[k]) / (scale * std::numeric_limits<T>::epsilon());
    if (std::isnan(units)) return std::numeric_limits<long double>::infinity();
    worst = std::max(worst, units);
  }
  return worst;
}

template <class T>
Outcome check_as(const Recurrence& r, const Settings& settings) {
  Dice dice(r.data_seed);
  const auto tensor_of = [&](std::vector<double> values, const std::vector<std::int64_t>& shape) {
    for (double& value : values) value = r.algebra == Algebra::MinPlus ? -value : value;
    return Tensor::from(std::vector<T>(values.begin(), values.end()), shape);
  };
  const auto noise = [&](std::int64_t count) {
    std::vector<double> values(count);
    std::ranges::generate(values, [&] { return dice.real(); });
    return values;
  };
  const std::vector<Tensor> arguments = {tensor_of(neutral_matrix(r, dice), {r.order, r.order}),
                                         tensor_of(gains_of(r, dice), {r.steps}), tensor_of(noise(r.order), {r.order}),
                                         tensor_of(noise(r.series * r.steps * r.order), {r.series, r.steps, r.order})};
  const Device device = settings.device.value_or(Device::cpu());
  const Function f = compile(r, {.device = device});
  compile_in_time(f, arguments, settings);
  if (settings.compile_only) return Outcome::Agreed;

  Recurrence whole = r;
  whole.only_last = false;
  const std::vector<long double> truth = true_states<T>(r, arguments);
  const long double actual = worst_error<T>(r, f(arguments)[0], truth);
  const Function sequential = compile(whole, {.device = device, .disabled_passes = pass_names()});
  const long double plain = worst_error<T>(r, sequential(arguments)[0], truth);
  if (actual > (4 * plain) + 32)
    throw Fault("recurrence",
                fmt::format("it is off by {:.3g} units of rounding, and the plain loop by {:.3g}", actual, plain));
  return plain * std::numeric_limits<T>::epsilon() < 1e-2 ? Outcome::Agreed : Outcome::IllConditioned;
}

}  // namespace

Outcome check_semiring_recurrence(std::uint64_t seed, const Settings& settings) {
  const Recurrence r = choose_recurrence(seed);
  return r.type == f32 ? check_as<float>(r, settings) : check_as<double>(r, settings);
}

std::string describe_semiring_recurrence(std::uint64_t seed) {
  static constexpr std::array algebras = {"(+, x)", "(max, +)", "(min, +)", "(logsumexp, +)"};
  static constexpr std::array regimes = {"contracting", "neutral", "growing", "switching"};
  const Recurrence r = choose_recurrence(seed);
  return fmt::format("{} of {} series of {} steps in {}: {} values in {}, {} over {}, with a {} gain\n",
                     r.only_last ? "the last" : "all", r.series, r.steps, ir::name_of(r.type), r.order,
                     r.has_scalar_states ? "scalars" : "a vector", regimes.at(static_cast<std::size_t>(r.regime)),
                     algebras.at(static_cast<std::size_t>(r.algebra)), r.gain_varies ? "varying" : "steady");
}

}  // namespace abreast::fuzz
