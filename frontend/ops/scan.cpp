// Builds a scan as one sequential loop; the passes find its parallelism.
//
// The step is traced with a Param for each past value of each fed-back output. A state that starts from a literal is
// weak in that trace. If the step gives it another type, the state takes that type, and the step is traced again
// unless the first trace is what the second would be.
#include "abreast/scan.h"

#include <algorithm>

#include "abreast/shapes.h"
#include "frontend/complex/loops.h"
#include "frontend/complex/parts.h"
#include "frontend/expr_data.h"
#include "frontend/ops/open_loops.h"
#include "frontend/ops/scan_inputs.h"
#include "ir/rewrite.h"
#include "ir/variation.h"
#include "runtime/stack.h"

namespace abreast {

using namespace frontend;
using detail::LoopKind;

namespace {

std::string op_name(LoopKind kind, const ScanOptions& options) {
  constexpr std::string_view names[] = {"scan", "map", "reduce", "foldl", "foldr", "while_loop"};
  const std::string op(names[static_cast<int>(kind)]);
  return options.name.empty() ? op : op + " " + options.name;
}

ir::Value truth_of(std::string_view op, const Expr& condition) {
  const Operand x(op, condition, "the condition");
  if (x.rank() != 0) fail<ShapeError>(op, "{} has shape {}, but a condition is a scalar", x.label, x.shape());
  return ir::cast(x.value, boolean);
}

/// Whether `to` is `from` with axes added, or with axes of length 1 stretched.
bool grows(const ir::Shape& from, const ir::Shape& to) {
  if (from.size() != to.size()) return from.size() < to.size();
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1 && to[axis] != 1) return true;
  }
  return false;
}

class LoopBuilder {
 public:
  LoopBuilder(LoopKind kind, const detail::Step& step, const ScanOptions& options)
      : op_(op_name(kind, options)),
        step_(step),
        options_(options),
        inputs_(op_, options),
        folds_(kind != LoopKind::Scan && kind != LoopKind::Map),
        backwards_(options.go_backwards != (kind == LoopKind::Foldr)) {
    if (kind == LoopKind::Map && !inputs_.feedback.empty()) {
      fail<Error>(op_, "{} is fed back, which only a scan or a fold can do", inputs_.feedback.front().label);
    }
    if (options.truncate_gradient < -1) fail<Error>(op_, "truncate_gradient is {}", options.truncate_gradient);
    check_arity();
  }

  std::vector<Expr> build() {
    // A type can pass from one literal state to the next at each trace.
    std::size_t traces_left = 2 * inputs_.feedback.size() + 2;
    do {
      trace();
    } while (--traces_left > 0 && adopt_types() && !retype_in_place());
    return finish();
  }

 private:
  void check_arity() const {
    const std::vector<std::string> names = inputs_.argument_names();
    if (step_.arity.value_or(names.size()) == names.size()) return;
    std::string list;
    for (const std::string& name : names) list += (list.empty() ? ": " : ", ") + name;
    fail<Error>(op_, "the step takes {} arguments, but would receive {}{}", *step_.arity, names.size(), list);
  }

  void trace() {
    std::vector<ir::Type> types;
    std::vector<std::string> names;
    for (const Feedback& state : inputs_.feedback) {
      const int depth = static_cast<int>(state.initial.size());
      for (int tap = -depth; tap < 0; ++tap) {
        types.push_back(state.type);
        names.push_back(depth == 1 ? state.name : tap_name(state.name, tap));
      }
    }
    loop_ = ir::begin_loop(inputs_.trips, types, names);
    const OpenLoop open(loop_.index);
    const detail::StepResult result = step_.call(arguments());

    if (result.outputs.empty()) fail<Error>(op_, "the step returns no output");
    if (!options_.outputs_info.empty() && result.outputs.size() != options_.outputs_info.size()) {
      fail<Error>(op_, "the step returns {} outputs, but outputs_info has {} entries", result.outputs.size(),
                  options_.outputs_info.size());
    }
    results_.clear();
    for (const Expr& x : result.outputs) results_.emplace_back(op_, x, "output " + std::to_string(results_.size()));
    if (result.condition.has_value()) loop_.until = truth_of(op_ + ": until", result.condition);
  }

  std::vector<Expr> arguments() const {
    std::vector<Expr> list;
    for (const Sequence& sequence : inputs_.sequences) {
      for (const int tap : sequence.taps) {
        list.push_back(detail::ExprAccess::make({.value = sequence.at(ir::as_size(loop_.index), tap, backwards_),
                                                 .name = tap_name(sequence.rows.label, tap)}));
      }
    }
    auto newest = loop_.states.begin();
    for (const Feedback& state : inputs_.feedback) {
      newest += std::ssize(state.initial);
      for (const int tap : state.taps) list.push_back(wrap(newest[tap], state.weak));
    }
    list.insert(list.end(), options_.non_sequences.begin(), options_.non_sequences.end());
    return list;
  }

  /// Gives each literal state the type of its result. True if any changed.
  bool adopt_types() {
    bool changed = false;
    for (Feedback& state : inputs_.feedback) {
      const Operand& result = results_[state.output];
      if (!state.literal) continue;
      const ir::Type before = state.type;
      const bool was_weak = state.weak;
      if (!result.weak) state.type.dtype = result.dtype();
      if (result.weak && state.weak) state.type.dtype = std::max(state.type.dtype, result.dtype());
      if (grows(before.shape, result.shape()) && !ir::varies_in(result.shape(), loop_.binder())) {
        state.type.shape = result.shape();
      }
      state.weak = state.weak && result.weak;
      changed = changed || state.type != before || state.weak != was_weak;
    }
    return changed;
  }

  /// Brings the trace up to date with the states' new types, if the step only cast each such state to its new type
  /// and narrowed nothing on account of its being weak.
  bool retype_in_place() {
    ir::Substitution retyped;
    auto param = loop_.states.begin();
    for (const Feedback& state : inputs_.feedback) {
      if (state.type != param->type() && (state.weak || state.type.shape != param->shape())) return false;
      for (const auto end = param + std::ssize(state.initial); param != end; ++param) {
        if (param->type() == state.type) continue;
        retyped[*param] = ir::Value(ir::make_node(param->node().op, {}, {state.type}, param->node().name));
      }
    }
    ir::Values roots = values_of(results_);
    if (loop_.until) roots.push_back(loop_.until);
    const std::optional<ir::Substitution> casts = casts_to_replace(roots, retyped);
    if (!casts) return false;

    roots = ir::substitute(roots, *casts);
    for (std::size_t k = 0; k < results_.size(); ++k) results_[k].value = roots[k];
    if (loop_.until) loop_.until = roots.back();
    for (ir::Value& state : loop_.states) {
      if (retyped.contains(state)) state = retyped[state];
    }
    return true;
  }

  std::optional<ir::Substitution> casts_to_replace(const ir::Values& roots, const ir::Substitution& retyped) const {
    const auto any_retyped = [&](const ir::Values& values) {
      return std::ranges::any_of(values, [&](const ir::Value& value) { return retyped.contains(value); });
    };
    if (any_retyped(roots)) return std::nullopt;
    ir::Substitution casts;
    const ir::Binder binder = loop_.binder();
    for (const ir::NodePtr& node : ir::reachable(roots, [&](const ir::Node& n) { return n.varies_in(binder); })) {
      if (ir::core_of(ir::Value(node)) == ir::Core::Cast) {
        const DType to = node->types[0].dtype;
        const auto param = retyped.find(node->operands[0]);
        if (param != retyped.end() && param->second.dtype() == to) {
          casts[ir::Value(node)] = param->second;
          continue;
        }
        if (promote_types(node->operands[0].dtype(), to) != to) return std::nullopt;
      }
      if (any_retyped(ir::strict_inputs(*node)) || std::ranges::any_of(ir::region_results(*node), any_retyped)) {
        return std::nullopt;
      }
    }
    return casts;
  }

  /// The step's result for a state, in exactly the state's type.
  ir::Value next_of(const Feedback& state) const {
    Operand result = results_[state.output];
    const ir::Shape& shape = state.type.shape;
    if (result.weak && (ir::is_float(state.type.dtype) || !ir::is_float(result.dtype()))) {
      convert(op_, result, state.type.dtype);
    }
    if (result.dtype() != state.type.dtype) {
      fail<TypeError>(op_, "{} starts as {}, but the step makes it {}; cast one of them", state.label, state.type.dtype,
                      result.dtype());
    }
    if (result.weak && result.rank() == 0) return ir::broadcast(result.value, shape);
    const Message message(op_, "{} starts with shape {}, but the step gives it shape {}", state.label, shape,
                          result.shape());
    if (result.shape().size() != shape.size()) throw ShapeError(message.text());
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      result.value = with_length(result.value, axis, shape[axis], message);
    }
    return result.value;
  }

  ir::Values initial_of(const Feedback& state) const {
    if (!state.literal) return state.initial;
    const ir::Value& given = state.initial.front();
    if (given.as<ir::op::Input>() != nullptr) {
      Operand number(op_, wrap(given), state.label);
      convert_for_storing(op_, number, state.type.dtype, "what the step makes of it");
      return ir::Values(state.initial.size(), ir::broadcast(number.value, state.type.shape));
    }
    const ir::Literal written = *ir::uniform_value(given);
    const ir::Literal start = written.cast(state.type.dtype);
    if (!ir::is_float(state.type.dtype) && start.to_real() != written.to_real()) {
      fail<TypeError>(op_, "{} starts from {}, but the step makes it {}, which cannot hold that", state.label,
                      written.to_string(), state.type.dtype);
    }
    return ir::Values(state.initial.size(), ir::full(state.type.shape, start));
  }

  std::vector<Expr> finish() {
    // For each output, which of the loop's results it is.
    std::vector<std::optional<std::size_t>> sources(results_.size());
    ir::Values initial;
    for (const Feedback& state : inputs_.feedback) {
      results_[state.output].value = next_of(state);
      for (const ir::Value& row : initial_of(state)) initial.push_back(row);
      while (loop_.next.size() + 1 < initial.size()) loop_.next.push_back(loop_.states[loop_.next.size() + 1]);
      if (folds_) sources[state.output] = loop_.next.size();
      loop_.next.push_back(results_[state.output].value);
    }
    for (std::size_t k = 0; k < results_.size(); ++k) {
      if (sources[k]) continue;
      if (ir::varies_in(results_[k].shape(), loop_.binder())) {
        fail<ShapeError>(op_, "output {} has shape {}, which depends on the step; slice() gives a window of fixed size",
                         k, results_[k].shape());
      }
      sources[k] = initial.size() + loop_.outputs.size();
      loop_.outputs.push_back(results_[k].value);
    }
    loop_.truncate_gradient = std::max<std::int64_t>(options_.truncate_gradient, 0);
    loop_.checkpoint = options_.checkpoint;
    loop_.must_be_parallel = options_.must_be_parallel;

    const ir::Values results = ir::loop(loop_, initial, options_.name);
    std::vector<Expr> outputs;
    for (const std::optional<std::size_t>& source : sources) {
      ir::Value value = results[*source];
      for (const Demand& demand : inputs_.demands) value = demand.on(value);
      outputs.push_back(*source < initial.size() ? wrap(value) : rows_of(value, results.back(), outputs.size()));
    }
    return outputs;
  }

  /// What the user gets of a stacked output: the rows of the steps that ran, or from a fold the last of them.
  Expr rows_of(ir::Value stacked, const ir::Value& steps_run, std::size_t output) const {
    if (loop_.until) stacked = ir::slice(stacked, 0, 0, ir::max(ir::as_size(steps_run), 0));
    if (!folds_) return wrap(stacked);
    const ir::Size& rows = stacked.shape()[0];
    const Message message(op_, "output {} has no initial value, and there are no steps", output);
    return wrap(ir::pick(Demand::at_most(1, rows, message).on(stacked), 0, rows - 1));
  }

  std::string op_;
  const detail::Step& step_;
  const ScanOptions& options_;
  ScanInputs inputs_;
  bool folds_, backwards_;
  ir::op::Loop loop_;
  std::vector<Operand> results_;
};

}  // namespace

std::vector<Expr> detail::build_loop(LoopKind kind, const Step& step, const ScanOptions& options) {
  if (runtime::stack_is_nearly_full()) throw Error("scan: loops nest too deeply for this thread's stack");
  return loop_by_parts(op_name(kind, options), step, options, [kind](const Step& real_step, const ScanOptions& reals) {
    return LoopBuilder(kind, real_step, reals).build();
  });
}

Expr cond(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  return cond(condition, std::vector{if_true}, std::vector{if_false}).front();
}

std::vector<Expr> cond(const Expr& condition, const std::vector<Expr>& if_true, const std::vector<Expr>& if_false) {
  const ir::Value truth = truth_of("cond", condition);
  if (if_true.size() != if_false.size()) {
    fail<Error>("cond", "the branches have {} and {} values", if_true.size(), if_false.size());
  }
  if (if_true.empty()) return {};
  if (any_complex(if_true) || any_complex(if_false)) {
    std::vector<Expr> models = if_true;
    for (std::size_t k = 0; k < models.size(); ++k) models[k] = is_complex(if_false[k]) ? if_false[k] : if_true[k];
    const RealList list(models);
    return list.join(cond(condition, list.split(if_true), list.split(if_false)));
  }
  ir::Values chosen;
  ir::Values otherwise;
  std::vector<bool> weak;
  for (std::size_t k = 0; k < if_true.size(); ++k) {
    std::vector<Operand> both = {{"cond", if_true[k], "the true branch"}, {"cond", if_false[k], "the false branch"}};
    weak.push_back(choice_is_weak(both[0], both[1]));
    convert("cond", both, common_type(both));
    for (int side = 0; side < 2; ++side) {
      Operand& x = both[side];
      if (x.weak && x.rank() == 0) x.value = ir::broadcast(x.value, both[1 - side].shape());
    }
    expect_same_rank("cond", both[0], both[1]);
    for (int axis = 0; axis < both[0].rank(); ++axis) match_axes("cond", both[0], axis, both[1], axis);
    chosen.push_back(both[0].value);
    otherwise.push_back(both[1].value);
  }
  std::vector<Expr> results;
  for (const ir::Value& result : ir::cond(truth, chosen, otherwise))
    results.push_back(wrap(result, weak[results.size()]));
  return results;
}

}  // namespace abreast
