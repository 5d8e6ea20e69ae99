// Loops and branches. Write the plain loop: the compiler finds whatever can run in parallel.
//
// A step is any callable that takes Exprs (sequence taps, then output taps, then non-sequences) or one
// std::vector<Expr> of them all. It returns an Expr, a std::vector<Expr>, or either through `until`, and the loop
// gives the same kind.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "abreast/expr.h"

namespace abreast {

/// A sequence or an initial state: `x`, `{x, {-2, -1}}` with taps, or std::nullopt for an output that is not fed back.
struct Tapped {
  // NOLINTBEGIN(google-explicit-constructor)
  template <std::convertible_to<Expr> T>
  Tapped(const T& x) : value(x) {}
  Tapped(std::nullopt_t /*not_fed_back*/) {}
  // NOLINTEND(google-explicit-constructor)
  Tapped(Expr x, std::vector<int> offsets) : value(std::move(x)), taps(std::move(offsets)) {}

  Expr value;
  /// By default {0} for a sequence and {-1} for an output.
  std::optional<std::vector<int>> taps;
};

struct ScanOptions {
  std::vector<Tapped> sequences = {};
  /// One entry for each output, or none at all if no output is fed back.
  std::vector<Tapped> outputs_info = {};
  std::vector<Expr> non_sequences = {};
  /// By default, as many as the shortest sequence allows.
  Expr n_steps = {};
  bool go_backwards = false;
  /// If positive, gradients flow through only this many of the last steps.
  std::int64_t truncate_gradient = 0;
  /// The gradient keeps about the square root of the states, and recomputes the rest.
  bool checkpoint = false;
  /// Compiling fails, with the reason, if the loop would run one step after another.
  bool must_be_parallel = false;
  /// For errors and explain().
  std::string name = {};
};

/// A step's outputs, with the condition that ends the loop after that step.
template <class Outputs>
struct Until {
  Expr condition;
  Outputs outputs;
};
inline Until<Expr> until(Expr condition, Expr output) { return {std::move(condition), std::move(output)}; }
inline Until<std::vector<Expr>> until(Expr condition, std::vector<Expr> outputs) {
  return {std::move(condition), std::move(outputs)};
}

namespace detail {

enum class LoopKind : std::uint8_t { Scan, Map, Reduce, Foldl, Foldr, While };
using StepResult = Until<std::vector<Expr>>;

struct Step {
  /// Empty if the step takes one vector.
  std::optional<std::size_t> arity;
  std::function<StepResult(const std::vector<Expr>&)> call;
};

std::vector<Expr> build_loop(LoopKind kind, const Step& step, const ScanOptions& options);

inline StepResult step_result(Expr output) { return {{}, {std::move(output)}}; }
inline StepResult step_result(std::vector<Expr> outputs) { return {{}, std::move(outputs)}; }
inline StepResult step_result(Until<Expr> result) { return {std::move(result.condition), {std::move(result.outputs)}}; }
inline StepResult step_result(StepResult result) { return result; }

template <class Returned>
auto loop_result(std::vector<Expr> outputs) {
  if constexpr (std::is_convertible_v<Returned, Expr> || std::is_convertible_v<Returned, Until<Expr>>) {
    return outputs.front();
  } else {
    return outputs;
  }
}

template <std::size_t>
using Argument = const Expr&;

/// Finds how many arguments the step takes by offering it one more at a time.
template <std::size_t... I, class F>
auto loop(LoopKind kind, F& step, const ScanOptions& options) {
  constexpr std::size_t arity = sizeof...(I);
  using List = const std::vector<Expr>&;
  if constexpr (std::is_invocable_v<F&, Argument<I>...>) {
    const auto call = [&]([[maybe_unused]] List arguments) { return step_result(step(arguments[I]...)); };
    return loop_result<std::invoke_result_t<F&, Argument<I>...>>(build_loop(kind, {arity, call}, options));
  } else if constexpr (arity < 32) {
    return loop<I..., arity>(kind, step, options);
  } else {
    static_assert(std::is_invocable_v<F&, List>, "a step takes up to 32 Exprs, or one std::vector<Expr>");
    const auto call = [&](List arguments) { return step_result(step(arguments)); };
    return loop_result<std::invoke_result_t<F&, List>>(build_loop(kind, {std::nullopt, call}, options));
  }
}

}  // namespace detail

/// Theano's scan: each output of every step, stacked along a new first axis.
template <class F>
auto scan(F step, const ScanOptions& options) {
  return detail::loop(detail::LoopKind::Scan, step, options);
}

/// A scan with no output fed back.
template <class F>
auto map(F step, const ScanOptions& options) {
  return detail::loop(detail::LoopKind::Map, step, options);
}

/// A scan that gives only each output's last value; with no steps, its initial one.
template <class F>
auto reduce(F step, const ScanOptions& options) {
  return detail::loop(detail::LoopKind::Reduce, step, options);
}

/// `reduce` from the first element.
template <class F>
auto foldl(F step, const ScanOptions& options) {
  return detail::loop(detail::LoopKind::Foldl, step, options);
}

/// `reduce` from the last element.
template <class F>
auto foldr(F step, const ScanOptions& options) {
  return detail::loop(detail::LoopKind::Foldr, step, options);
}

/// Chooses by a scalar. Only the branch taken is evaluated, so the other raises no error.
Expr cond(const Expr& condition, const Expr& if_true, const Expr& if_false);
std::vector<Expr> cond(const Expr& condition, const std::vector<Expr>& if_true, const std::vector<Expr>& if_false);

}  // namespace abreast
