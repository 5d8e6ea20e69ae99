// A loop that runs for as long as a condition holds.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <vector>

#include "abreast/expr.h"
#include "abreast/scan.h"

namespace abreast {

struct WhileOptions {
  /// The gradient keeps about the square root of the states, and recomputes the rest.
  bool checkpoint = false;
  /// For errors and explain().
  std::string name = {};
};

namespace detail {

std::vector<Expr> build_while_loop(const Step& condition, const Step& step, const std::vector<Expr>& initial,
                                   const WhileOptions& options);

/// It refers to `f`. Finds how many arguments that takes as `loop` does.
template <std::size_t... I, class F>
Step as_step(F& f) {
  constexpr std::size_t arity = sizeof...(I);
  using List = const std::vector<Expr>&;
  if constexpr (std::is_invocable_v<F&, Argument<I>...>) {
    return {arity, [&f]([[maybe_unused]] List arguments) { return step_result(f(arguments[I]...)); }};
  } else if constexpr (arity < 32) {
    return as_step<I..., arity>(f);
  } else {
    static_assert(std::is_invocable_v<F&, List>, "it must take up to 32 Exprs, or one std::vector<Expr>");
    return {std::nullopt, [&f](List arguments) { return step_result(f(arguments)); }};
  }
}

}  // namespace detail

/// `while (condition(states)) states = step(states)`, which gives the last states. Both take the states as a scan's
/// step would, and the condition gives a scalar. As in a scan, a literal takes the type and shape that the step gives
/// it.
template <class Condition, class F>
std::vector<Expr> while_loop(Condition condition, F step, const std::vector<Expr>& initial,
                             const WhileOptions& options = {}) {
  return detail::build_while_loop(detail::as_step(condition), detail::as_step(step), initial, options);
}

template <class Condition, class F>
std::vector<Expr> while_loop(Condition condition, F step, std::initializer_list<Expr> initial,
                             const WhileOptions& options = {}) {
  return while_loop(condition, step, std::vector<Expr>(initial), options);
}

template <class Condition, class F>
Expr while_loop(Condition condition, F step, const Expr& initial, const WhileOptions& options = {}) {
  return while_loop(condition, step, std::vector<Expr>{initial}, options).front();
}

}  // namespace abreast
