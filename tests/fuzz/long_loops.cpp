// A loop has a few parts, each a recurrence that forgets, never does, or does only at times. It is compiled with and
// without `speculate`. The parts that do not forget have no product that could be fused with a sum, so that they round
// alike in every kernel, and must agree as closely as the others.
#include "tests/fuzz/long_loops.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <vector>

#include "abreast/abreast.h"
#include "runtime/tensor_data.h"
#include "tests/fuzz/dice.h"

namespace abreast::fuzz {
namespace {

using Exprs = std::vector<Expr>;

/// What a step is given: an input in [-1, 1), whether it lies in a spell, and a rate in (0, 1).
struct Given {
  Expr x, in_spell, rate;
};

struct Part {
  std::string_view name;
  bool is_smooth;
  /// About the size of its values.
  double scale;
  Expr (*initial)(DType);
  Expr (*step)(const Expr& h, const Given& at);
};

Expr a_third(DType type) { return constant(1.0 / 3, type); }
Expr zero(DType /*type*/) { return constant(0, i64); }
template <int length>
Expr even(DType type) {
  return ones(length, type) / length;
}

Expr mixing(const Expr& h) {
  const Expr k = cast(arange(h.shape(0)), h.dtype());
  return sin(outer(k + 1, k + 2)) / cast(h.shape(0), h.dtype());
}

Expr recurrent_layer(const Expr& h, const Given& at) { return tanh(at.rate * dot(mixing(h), h) + at.x * mixing(h)[0]); }

Expr hidden_markov(const Expr& p, const Given& at) {
  const Expr joint = (at.rate * p + (1 - at.rate) * mean(p)) * exp(8 * at.x * mixing(p)[0]);
  return joint / sum(joint);
}

/// The state's last row is the mean, and the others are the covariance.
Expr kalman(const Expr& h, const Given& at) {
  const Expr A = at.rate * eye(2, h.dtype()) + 0.1 * mixing(h[0]), I = eye(2, h.dtype());
  const Expr m = dot(A, h[2]), P = dot(dot(A, h[Slice(0, 2)]), transpose(A)) + 0.1 * I;
  const Expr gain = transpose(solve(P + I, P));
  return concatenate({P - dot(gain, P), expand_dims(m + dot(gain, at.x - m), 0)});
}

Expr newton(const Expr& h, const Given& at) {
  const Expr square = 1.5 + at.x + 0.25 * h * h;
  const auto improve = [&](const Expr& root) {
    return until(abs(root * root - square) < 1e-4, (root + square / root) / 2);
  };
  const Expr root = reduce(improve, {.outputs_info = {square}, .n_steps = 1'000'000});
  // Where the search stops must not show.
  const auto polished = [&](const Expr& r) { return (r + square / r) / 2; };
  return polished(polished(polished(root)));
}

Expr automaton(const Expr& k, const Given& at) {
  const Expr table = constant(Tensor::from(std::vector<std::int64_t>{1, 2, 3, 4, 0, 0, 0, 1, 2, 3}, {2, 5}));
  return table[cast(at.x < 0, i64)][k];
}

Expr tent(const Expr& h) { return minimum(h, 1 - h) / 0.51; }
Expr settling(const Expr& h, const Given& at) { return (h + abs(at.x)) / 3; }

// clang-format off
constexpr Part parts[] = {
    // Contracting.
    {"tanh", true, 1, a_third, [](const Expr& h, const Given& at) { return tanh(at.rate * h + at.x); }},
    {"a layer of 3", true, 1, even<3>, recurrent_layer},
    {"a layer of 20", true, 1, even<20>, recurrent_layer},
    {"a hidden Markov model", true, 1, even<5>, hidden_markov},
    {"a Kalman filter", true, 1, [](DType type) { return ones({3, 2}, type); }, kalman},
    {"lags", true, 1, even<6>, [](const Expr& h, const Given& at) {
       return concatenate({h[Slice(1)], expand_dims(sin(at.rate * h[0] + at.x) / 2, 0)}); }},
    {"a branch", true, 1, a_third, [](const Expr& h, const Given& at) {
       return cond(at.x < 0, sin(h) * at.rate, h / 2 + at.x); }},
    {"a check", false, 1, a_third, [](const Expr& h, const Given& at) {
       return cond(at.x < 0, sin(h) * at.rate, check(h, abs(h) < 4, "in range") / 2 + at.x); }},
    {"tiny", true, 1e-20, [](DType type) { return constant(3e-20, type); }, [](const Expr& h, const Given& at) {
       return 0.99 * h + 1e-22 * sin(1e20 * h + 3 * at.x) / 2; }},
    {"a clipped walk", false, 4, a_third, [](const Expr& h, const Given& at) { return clip(h + at.x, -4, 4); }},
    {"an inner search", false, 1, a_third, newton},
    {"an automaton", false, 1, zero, automaton},
    {"draws", false, 1, a_third, [](const Expr& h, const Given& at) {
       return tanh(at.rate * h + RandomStream(7).normal(0, 1, {}, h.dtype())); }},
    // Neutral.
    {"a phase", false, 1, a_third, [](const Expr& h, const Given& at) { return (h + abs(at.x)) - floor(h + abs(at.x)); }},
    {"a counter that wraps", false, 1, zero, [](const Expr& k, const Given& /*at*/) { return (k + 1) % 1024; }},
    {"a creep", false, 0.01, a_third, [](const Expr& h, const Given& at) {
       return where(at.x > 0.7, minimum(h + (h.dtype() == f32 ? 0x1p-25 : 0x1p-54), 1), h); }},
    {"a latch", false, 1, a_third, [](const Expr& h, const Given& at) {
       return where(h > 2, h, where(at.in_spell, 3, settling(h, at))); }},
    // Chaotic.
    {"a tent", false, 1, a_third, [](const Expr& h, const Given& /*at*/) { return tent(h); }},
    {"a congruence", false, 1, zero, [](const Expr& k, const Given& /*at*/) { return (k * 75 + 74) % 65537; }},
    // Switching.
    {"spells of chaos", false, 1, a_third, [](const Expr& h, const Given& at) {
       return where(at.in_spell, tent(h), settling(h, at)); }},
    {"spells of holding", true, 1, a_third, [](const Expr& h, const Given& at) {
       return where(at.in_spell, h, tanh(at.rate * h + at.x)); }},
    {"NaN from the first spell", false, 1, a_third, [](const Expr& h, const Given& at) {
       return settling(h, at) + where(at.in_spell, at.x * std::numeric_limits<double>::quiet_NaN(), 0); }},
};
// clang-format on

/// What else the loop carries, of the first part's first element.
enum class Extra : std::uint8_t { None, Total, RunningMaximum, Histogram, CountedInputs };
constexpr std::array extra_names = {"nothing", "a total", "a running maximum", "a histogram", "a count that it reads"};
constexpr int bins = 100;

struct LongLoop {
  std::vector<const Part*> parts;
  Extra extra;
  DType type;
  /// With no series there is no map.
  std::int64_t steps, series, spells, spell_length;
  double rate;
  bool only_last, backwards;
  Schedule schedule;
  std::uint64_t data_seed;
};

LongLoop choose_loop(std::uint64_t seed, const Settings& settings) {
  Dice dice(mix(seed, 16));
  LongLoop loop = {};
  for (const std::size_t count = dice.among({1U, 1U, 1U, 2U, 3U}); loop.parts.size() < count;) {
    const Part& part = parts[dice.below(std::extent_v<decltype(parts)>)];
    if (part.is_smooth || !settings.gradients) loop.parts.push_back(&part);
  }
  loop.extra = static_cast<Extra>(dice.below(settings.gradients ? 2 : extra_names.size()));
  loop.type = dice.among({f32, f64, f64});
  loop.steps = dice.among({4'096, 20'000, 65'536, 65'536, 200'000}) + dice.among({0, 1, dice.below(1000)});
  loop.series = dice.among({0, 0, 0, 1, 3});
  loop.spells = dice.among({1, 3, 100});
  loop.spell_length = dice.among({5, 40, 150, loop.spells < 100 ? 3'000 : 20});
  loop.rate = dice.among({0.1, 0.5, 0.9});
  loop.only_last = dice.percent(40);
  loop.backwards = dice.percent(20);
  loop.schedule = dice.percent(85) ? Schedule::automatic : dice.among({Schedule::thread, Schedule::warp});
  loop.data_seed = dice.word();
  return loop;
}

/// A result for each part, and one for the extra.
Exprs run_series(const LongLoop& loop, const Expr& xs, const Expr& spells, const Expr& rate) {
  ScanOptions options = {.sequences = {xs, spells}, .go_backwards = loop.backwards};
  for (const Part* part : loop.parts) options.outputs_info.emplace_back(part->initial(loop.type));
  options.outputs_info.emplace_back(loop.extra == Extra::Histogram ? zeros(bins, f64) : constant(0, f64));
  const auto step = [&](const Exprs& at) {
    const Expr& extra = at.back();
    const Expr x = loop.extra == Extra::CountedInputs ? where(extra % 3 < 1, -at[0], at[0]) : at[0];
    Exprs next;
    for (const Part* part : loop.parts) next.push_back(part->step(at[2 + next.size()], {x, at[1], rate}));
    const Expr first = cast(flatten(next[0])[0], f64) / loop.parts[0]->scale;
    switch (loop.extra) {
      case Extra::None: next.push_back(extra); break;
      case Extra::Total: next.push_back(extra + first * first / loop.steps); break;
      case Extra::RunningMaximum: next.push_back(maximum(extra, first)); break;
      case Extra::Histogram: next.push_back(inc_subtensor(extra[cast(50 * x + 50, i64) % bins], first / 1000)); break;
      case Extra::CountedInputs: next.push_back(extra + cast(at[0] > 0, f64)); break;
    }
    return next;
  };
  Exprs results = scan(step, options);
  for (Expr& result : results) {
    if (loop.only_last || (&result == &results.back() && loop.extra != Extra::RunningMaximum)) result = result[-1];
  }
  return results;
}

Function compile(const LongLoop& loop, const Settings& settings, std::vector<std::string> disabled) {
  const Expr xs = matrix("xs", loop.type), spells = vector("spells", boolean), rate = scalar("rate", loop.type);
  const auto of_series = [&](const Expr& row) { return run_series(loop, row, spells, rate); };
  Exprs results = loop.series == 0 ? of_series(xs[0]) : map(of_series, {.sequences = {xs}});
  if (settings.gradients) {
    Expr cost = sum(results.back());
    for (std::size_t k = 0; k < loop.parts.size(); ++k)
      cost = cost + sum(square(cast(results[k], f64) / loop.parts[k]->scale)) + 0 * rate;
    results = grad(cost, {xs, rate});
    results[1] = results[1] / (loop.only_last ? 1 : loop.steps);
  }
  const FunctionOptions options = {.device = settings.device.value_or(Device::cpu()),
                                   .disabled_passes = std::move(disabled),
                                   .schedule = loop.schedule};
  return function({xs, spells, rate}, results, options);
}

template <class T>
std::vector<Tensor> arguments_for(const LongLoop& loop) {
  Dice dice(loop.data_seed);
  const std::int64_t rows = std::max<std::int64_t>(loop.series, 1);
  std::vector<T> xs(rows * loop.steps);
  for (T& x : xs) x = static_cast<T>(dice.real());
  std::vector<bool> spells(loop.steps);
  for (std::int64_t k = 0; k < loop.spells; ++k)
    std::fill_n(spells.begin() + dice.below(loop.steps - loop.spell_length), loop.spell_length, true);
  return {Tensor::from(xs, {rows, loop.steps}), Tensor::from(spells), Tensor::from({static_cast<T>(loop.rate)}, {})};
}

std::vector<double> reals_of(const Tensor& tensor) {
  const ir::Array array = runtime::to_array(tensor);
  std::vector<double> reals(array.count());
  for (std::int64_t k = 0; k < array.count(); ++k) reals[k] = array.get(k).to_real();
  return reals;
}

void compare(std::size_t result, const Tensor& actual, const Tensor& expected, double scale, double tolerance) {
  if (actual.shape() != expected.shape()) throw Fault("long loop", fmt::format("result {} has another shape", result));
  const std::vector<double> a = reals_of(actual), b = reals_of(expected);
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (std::abs(a[k] - b[k]) <= tolerance * std::max(scale, std::abs(b[k])) || (std::isnan(a[k]) && std::isnan(b[k])))
      continue;
    throw Fault("long loop",
                fmt::format("element {} of result {} is {}, and the plain loop's {}", k, result, a[k], b[k]));
  }
}

}  // namespace

bool is_long_loop(const Recipe& recipe, const Settings& settings) {
  constexpr int share = 4;
  return settings.device && (settings.only_long_loops || Dice(mix(recipe.seed, 15)).percent(share));
}

Outcome check_long_loop(std::uint64_t seed, const Settings& settings) {
  const LongLoop loop = choose_loop(seed, settings);
  const std::vector<Tensor> arguments = loop.type == f32 ? arguments_for<float>(loop) : arguments_for<double>(loop);
  const Function f = compile(loop, settings, {});
  compile_in_time(f, arguments, settings);
  if (settings.compile_only) return Outcome::Agreed;

  const std::vector<Tensor> actual = f(arguments), again = f(arguments);
  const std::vector<Tensor> expected = compile(loop, settings, {"speculate"})(arguments);
  const double rounding = loop.type == f32 ? std::numeric_limits<float>::epsilon() : 0x1p-52;
  for (std::size_t k = 0; k < actual.size(); ++k) {
    // The plain loop's own sums are off by about the root of their length.
    const bool is_part = !settings.gradients && k < loop.parts.size();
    const double units = is_part ? 256 : 16 * std::sqrt(static_cast<double>(loop.steps));
    compare(k, actual[k], expected[k], is_part ? loop.parts[k]->scale : 1, units * rounding);
    if (is_part || loop.extra != Extra::Histogram) compare(k, again[k], actual[k], 0, 0);
  }
  return Outcome::Agreed;
}

std::string describe_long_loop(std::uint64_t seed, const Settings& settings) {
  const LongLoop loop = choose_loop(seed, settings);
  std::string text = settings.gradients ? "the gradient of " : "";
  for (const Part* part : loop.parts) text += fmt::format("{}, ", part->name);
  return text + fmt::format("and {}, in {}; {} of {} steps{}, {} series; rate {}; {} spells of {}; schedule {}\n",
                            extra_names.at(static_cast<std::size_t>(loop.extra)), ir::name_of(loop.type),
                            loop.only_last ? "the last" : "all", loop.steps, loop.backwards ? " backwards" : "",
                            loop.series, loop.rate, loop.spells, loop.spell_length, static_cast<int>(loop.schedule));
}

}  // namespace abreast::fuzz
