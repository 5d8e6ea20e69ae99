// Each step is written once, for any number type. It is run in long double for the true values, in the recurrence's
// own type for the plain loop's error, and on expressions for the compiler.
#include "tests/fuzz/recurrences.h"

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

/// In each, h is the state, g the state before it, a the rate and x the step's input.
enum class Form : std::uint8_t { Smoothing, Blend, Decay, Growth, Affine, Momentum, SecondOrder };
constexpr std::array form_names = {"h + a (x - h)",      "(1 - a) h + a x", "h - a h + x",
                                   "h (1 + a) - x",      "a h + x",         "h + a (x - h) + (h - g) / 2",
                                   "(1 - a) h + a g + x"};

/// The rate keeps its own type, so 1 - a is rounded as written even where the state is not.
template <class State, class T>
State step(Form form, const State& g, const State& h, const T& a, const State& x) {
  switch (form) {
    case Form::Smoothing: return h + a * (x - h);
    case Form::Blend: return (1 - a) * h + a * x;
    case Form::Decay: return h - a * h + x;
    case Form::Growth: return h * (1 + a) - x;
    case Form::Affine: return a * h + x;
    case Form::Momentum: return h + a * (x - h) + (h - g) / 2;
    default: return (1 - a) * h + a * g + x;
  }
}

/// The input that keeps the state where it is.
double input_that_holds(Form form, double h, double a) {
  if (form == Form::Decay || form == Form::Growth) return a * h;
  return form == Form::Affine ? h - a * h : form == Form::SecondOrder ? 0 : h;
}

enum class Rate : std::uint8_t { Constant, Argument, Sequence };

struct Recurrence {
  Form form;
  DType type;
  std::int64_t steps;
  Rate rate_is;
  double rate, start;
  /// The inputs' distance from those that hold the start, relative to it. With 0 that is a fixed point.
  double noise;
  bool only_last;
  std::uint64_t data_seed;
};

Recurrence choose_recurrence(std::uint64_t seed) {
  Dice dice(seed);
  Recurrence r = {};
  r.form = static_cast<Form>(dice.below(form_names.size()));
  r.type = dice.among({f32, f64});
  r.steps = dice.among({1'000, 10'000, 100'000, 100'000, 1'000'000, 5'000'000}) + dice.below(100);
  r.rate_is = dice.among({Rate::Constant, Rate::Argument, Rate::Sequence});
  r.rate = dice.percent(50) ? std::ldexp(1, -dice.between(1, 30)) : std::pow(10, -4.5 + 4.2 * dice.real());
  if (r.form == Form::Affine) r.rate = dice.among({r.rate, 1 - r.rate, 1 - r.rate, 1 + r.rate, r.rate - 1});
  r.start =
      std::ldexp(dice.percent(50) ? dice.among({1.0, 100.0, -128.0}) : dice.real(), dice.among({0, 0, 0, -60, 60}));
  r.noise = dice.among({0.0, 0.0, 1e-4, 1.0});
  r.only_last = dice.percent(25);
  r.data_seed = dice.word();
  return r;
}

Function compile(const Recurrence& r, const FunctionOptions& options) {
  const Expr x = vector("x", r.type), rates = vector("rates", r.type), start = vector("start", r.type, 2);
  const Expr fixed_rate = r.rate_is == Rate::Constant ? constant(r.rate, r.type) : rates[0];
  const bool has_two_taps = r.form >= Form::Momentum;
  const Expr states = scan(
      [&](const std::vector<Expr>& at) {
        return step(r.form, at[2], at.back(), r.rate_is == Rate::Sequence ? at[1] : fixed_rate, at[0]);
      },
      {.sequences = {x, rates}, .outputs_info = {has_two_taps ? Tapped(start, {-2, -1}) : Tapped(start[1])}});
  return function({x, rates, start}, {r.only_last ? states[-1] : states}, options);
}

template <class Number, class T>
std::vector<Number> plain_loop(const Recurrence& r, const std::vector<T>& x, const std::vector<T>& rates) {
  std::vector<Number> states;
  states.reserve(x.size());
  Number older = static_cast<T>(r.start), state = older;
  for (std::size_t t = 0; t < x.size(); ++t) {
    older = std::exchange(state, step<Number>(r.form, older, state, rates[t], x[t]));
    states.push_back(state);
  }
  return states;
}

struct Deviation {
  /// In units of rounding of the greatest state so far.
  long double units = 0;
  std::size_t step = 0;
};

/// The greatest in `states`, which are the last ones. Those near overflow or underflow are left out.
template <class T>
Deviation worst_deviation(const std::vector<T>& states, const std::vector<long double>& truth, T start) {
  using Limits = std::numeric_limits<T>;
  const std::size_t first = truth.size() - states.size();
  long double scale = std::max(std::fabs(start), Limits::min());
  Deviation worst;
  for (std::size_t t = 0; t < truth.size(); ++t) {
    scale = std::max(scale, std::fabs(truth[t]));
    if (scale > Limits::max() / 1024) break;
    if (t < first) continue;
    const long double units = std::fabs(states[t - first] - truth[t]) / (scale * Limits::epsilon());
    if (std::isnan(units)) return {std::numeric_limits<long double>::infinity(), t};
    if (units > worst.units) worst = {units, t};
  }
  return worst;
}

template <class T>
Outcome check_as(const Recurrence& r, const Settings& settings) {
  Dice dice(r.data_seed);
  const auto start = static_cast<T>(r.start);
  std::vector<T> x(r.steps), rates(r.steps);
  for (std::int64_t t = 0; t < r.steps; ++t) {
    const bool varies = r.rate_is == Rate::Sequence && r.form != Form::Affine;
    rates[t] = static_cast<T>(varies ? r.rate * dice.among({1.0, 0.5, 0.25, 0.0}) : r.rate);
    x[t] = static_cast<T>(input_that_holds(r.form, start, rates[t]) + r.noise * start * dice.real());
  }
  const std::vector<Tensor> arguments = {Tensor::from(x), Tensor::from(rates), Tensor::from({start, start})};

  const FunctionOptions options = {.device = settings.device.value_or(Device::cpu())};
  const Function f = from_text(to_text(compile(r, options)), options);
  compile_in_time(f, arguments, settings);
  if (settings.compile_only) return Outcome::Agreed;

  const std::vector<long double> truth = plain_loop<long double>(r, x, rates);
  const auto deviation = [&](const std::vector<T>& states) { return worst_deviation(states, truth, start); };
  const Deviation actual = deviation(f(arguments)[0].to_vector<T>());
  const auto is_within = [&](long double plain) { return actual.units <= 4 * plain + 32; };
  long double plain = deviation(plain_loop<T>(r, x, rates)).units;
  if (!is_within(plain)) {
    // The device's own plain loop may fuse a multiplication and an addition.
    Recurrence whole = r;
    whole.only_last = false;
    const Function sequential = compile(whole, {.device = options.device, .disabled_passes = pass_names()});
    plain = std::max(plain, deviation(sequential(arguments)[0].to_vector<T>()).units);
  }
  if (!is_within(plain)) {
    throw Fault("recurrence", fmt::format("step {} is off by {:.3g} units of rounding, and the plain loop by {:.3g}",
                                          actual.step, actual.units, plain));
  }
  return plain * std::numeric_limits<T>::epsilon() < 1e-2 ? Outcome::Agreed : Outcome::IllConditioned;
}

}  // namespace

Outcome check_recurrence(std::uint64_t seed, const Settings& settings) {
  const Recurrence r = choose_recurrence(seed);
  return r.type == f32 ? check_as<float>(r, settings) : check_as<double>(r, settings);
}

std::string describe_recurrence(std::uint64_t seed) {
  static constexpr std::array rate_names = {"a constant", "an argument", "a sequence"};
  const Recurrence r = choose_recurrence(seed);
  return fmt::format(
      "{} of {} in {}, {} steps from {}; a is {} of {}; x holds the start but for noise of {} times it\n",
      r.only_last ? "the last" : "all", form_names.at(static_cast<std::size_t>(r.form)), ir::name_of(r.type), r.steps,
      r.start, rate_names.at(static_cast<std::size_t>(r.rate_is)), r.rate, r.noise);
}

}  // namespace abreast::fuzz
