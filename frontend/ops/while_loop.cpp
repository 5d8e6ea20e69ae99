// A while loop is a fold with `until`, which tests the states that a step gives, under a branch that tests the first.
#include "abreast/while_loop.h"

#include "abreast/elementwise.h"
#include "abreast/shapes.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace frontend;

namespace {

/// A quarter of an hour at a step a nanosecond, and yet the size of a history does not overflow.
constexpr std::int64_t most_steps = std::int64_t{1} << 40;

/// A literal that stands for a state, in that state's type and shape.
Expr as_state(const Expr& x, const Expr& state) {
  if (!x.has_value() || !is_weak(x) || is_weak(state) || x.ndim() > 0) return x;
  return broadcast_to(cast(x, state.dtype()), state.shape());
}

class WhileBuilder {
 public:
  WhileBuilder(const detail::Step& condition, const detail::Step& step, std::size_t states, const WhileOptions& options)
      : op_(options.name.empty() ? "while_loop" : "while_loop " + options.name),
        condition_(condition),
        step_(step),
        options_(options) {
    if (states == 0) fail<Error>(op_, "it has no state");
    for (const auto& [callable, role] : {std::pair(&condition, "condition"), std::pair(&step, "step")}) {
      if (callable->arity.value_or(states) == states) continue;
      fail<Error>(op_, "the {} takes {} arguments, but there are {} states", role, *callable->arity, states);
    }
  }

  std::vector<Expr> build(std::vector<Expr> initial) const {
    const std::vector<Expr> last =
        detail::build_loop(detail::LoopKind::While, {std::nullopt, [this](const auto& states) { return step(states); }},
                           {.outputs_info = {initial.begin(), initial.end()},
                            .n_steps = most_steps,
                            .checkpoint = options_.checkpoint,
                            .name = options_.name});
    for (std::size_t k = 0; k < initial.size(); ++k) initial[k] = as_state(initial[k], last[k]);
    return cond(holds(initial), last, initial);
  }

 private:
  detail::StepResult step(const std::vector<Expr>& states) const {
    detail::StepResult result = step_.call(states);
    if (result.condition.has_value()) fail<Error>(op_, "the step returns `until`; put that test in the condition");
    if (result.outputs.size() != states.size()) {
      fail<Error>(op_, "the step returns {} values, but there are {} states", result.outputs.size(), states.size());
    }
    std::vector<Expr> next = result.outputs;
    for (std::size_t k = 0; k < next.size(); ++k) next[k] = as_state(next[k], states[k]);
    result.condition = logical_not(holds(next));
    return result;
  }

  Expr holds(const std::vector<Expr>& states) const {
    const std::vector<Expr> answers = condition_.call(states).outputs;
    if (answers.size() != 1) fail<Error>(op_, "the condition gives {} values, not one", answers.size());
    const Operand answer(op_, answers[0], "the condition");
    if (answer.rank() != 0) {
      fail<ShapeError>(op_, "the condition has shape {}, but must be a scalar; use any or all", answer.shape());
    }
    return answers[0];
  }

  std::string op_;
  const detail::Step &condition_, &step_;
  const WhileOptions& options_;
};

}  // namespace

std::vector<Expr> detail::build_while_loop(const Step& condition, const Step& step, const std::vector<Expr>& initial,
                                           const WhileOptions& options) {
  for (std::size_t k = 0; k < initial.size(); ++k) {
    if (!initial[k].has_value()) fail<Error>("while_loop", "state {} is an empty Expr", k);
  }
  return WhileBuilder(condition, step, initial.size(), options).build(initial);
}

}  // namespace abreast
