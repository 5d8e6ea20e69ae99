#include "frontend/dividing/stage.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "ir/build.h"
#include "ir/op_fields.h"
#include "ir/scope.h"

namespace abreast::frontend {
namespace {

using ir::Value;
using ir::Values;

/// Something that a pass could compute: an output by rows, a reduction, matrix product or indexed add by partial
/// results, a loop's final states, or a view of one position.
struct Goal {
  std::optional<std::size_t> output;
  Value value;
  /// Of the output, or of the operand that is summed.
  int axis = 0;
  std::int64_t length = 0;
};

bool is_sequential_loop(const ir::Node& node) {
  const auto* loop = node.as<ir::op::Loop>();
  return loop != nullptr && !loop->states.empty() && !loop->until;
}

/// The axis along which a scan runs, if the node is a view of one position there.
std::optional<int> axis_of_position(const ir::Node& node) {
  const auto* view = node.as<ir::op::View>();
  if (view == nullptr) return std::nullopt;
  const Value& scan = node.operands[0];
  const bool is_output = is_sequential_loop(scan.node()) && scan.index() >= std::ssize(scan.node().operands);
  if (!is_output && scan.as<ir::op::Prefix>() == nullptr) return std::nullopt;
  const int axis = is_output ? 0 : scan.rank() - 1;
  return view->axes[axis].axis == ir::AxisMap::fixed ? std::optional(axis) : std::nullopt;
}

class StagePlanner {
 public:
  StagePlanner(const ir::Program& program, std::span<const Tensor> arguments, const Values& large_inputs)
      : program_(program), large_inputs_(large_inputs), heavy_(find_heavy(program.outputs, large_inputs)) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Value& input = program.inputs[i];
      if (arguments[i] && input.rank() == 0 && input.dtype() == i64)
        known_[input.id()] = arguments[i].item<std::int64_t>();
      for (int axis = 0; axis < input.rank(); ++axis) {
        if (const ir::Symbol* extent = input.shape()[axis].symbol()) known_[extent->id] = arguments[i].shape()[axis];
      }
    }
  }

  /// Those that can be split, and that share the greatest length.
  std::vector<Goal> goals() const {
    std::vector<Goal> goals;
    for (std::size_t output = 0; output < program_.outputs.size(); ++output) {
      const Value& value = program_.outputs[output];
      for (const int axis : longest_first(value.shape())) {
        if (add_if_splits(goals, {output, value, axis, length_of(value.shape()[axis])})) break;
      }
    }
    for (const ir::NodePtr& node : ir::arrange(program_.outputs).nodes) {
      if (const std::optional<int> axis = node->as<ir::op::View>() ? axis_of_position(*node) : folded_axis(*node)) {
        add_if_splits(goals, {std::nullopt, Value(node), *axis, length_of(node->operands[0].shape()[*axis])});
      } else if (const auto* scatter = node->as<ir::op::Scatter>(); scatter && scatter->combine == ir::Combine::Add) {
        for (const int along : longest_first(node->operands[2].shape())) {
          if (add_if_splits(goals, {std::nullopt, Value(node), along, length_of(node->operands[2].shape()[along])}))
            break;
        }
      } else if (is_sequential_loop(*node) && has_used_state(*node)) {
        add_if_splits(goals, {std::nullopt, Value(node), 0, length_of(node->as<ir::op::Loop>()->trips)});
      }
    }
    if (goals.empty()) add_single_positions(goals);
    if (goals.empty()) return goals;
    const std::int64_t longest = std::ranges::max(goals, {}, &Goal::length).length;
    std::erase_if(goals, [&](const Goal& goal) { return goal.length != longest; });
    return goals;
  }

  Stage assemble(const std::vector<Goal>& goals) const {
    const ir::Program blank = {program_.inputs, {}};
    Stage stage = {goals[0].length, {}, {}, blank, blank, blank, blank};
    Chunker chunker(heavy_, Chunker::Order::InTurn);
    ir::Substitution combined;
    std::vector<std::pair<Goal, std::size_t>> carried;
    // Outputs come first among the goals.
    for (const Goal& goal : goals) {
      if (is_carried(goal)) {
        carried.emplace_back(goal, carry(chunker, goal));
        continue;
      }
      const Values chunks = split(chunker, goal);
      stage.chunk.outputs.insert(stage.chunk.outputs.end(), chunks.begin(), chunks.end());
      if (goal.output) {
        stage.rows.push_back({*goal.output, goal.axis});
      } else {
        combine(goal.value.node_ptr(), stage.rest.inputs, combined);
      }
    }
    stage.pieces = chunker.finish();
    const Values& numbers = chunker.numbers();
    stage.probe.inputs.insert(stage.probe.inputs.end(), numbers.begin(), numbers.begin() + 2);
    stage.probe.outputs = chunker.probe();
    stage.chunk.inputs.insert(stage.chunk.inputs.end(), numbers.begin(), numbers.end());
    for (const Chunker::Piece& piece : stage.pieces) stage.chunk.inputs.push_back(piece.input);

    Values last;
    for (const Chunker::Carry& state : chunker.carries()) {
      stage.states.outputs.push_back(state.initial);
      stage.chunk.inputs.push_back(state.input);
      stage.chunk.outputs.push_back(state.next);
      const auto [input, value] = input_like(state.initial.type(), "last");
      stage.rest.inputs.push_back(input);
      last.push_back(value);
    }
    for (const auto& [goal, place] : carried) recover(goal, std::span(last).subspan(place), combined);

    for (std::size_t output = 0; output < program_.outputs.size(); ++output) {
      if (std::ranges::count(stage.rows, output, &Stage::Rows::output) == 0) {
        stage.rest.outputs.push_back(program_.outputs[output]);
      }
    }
    if (!combined.empty()) stage.rest.outputs = ir::substitute(stage.rest.outputs, combined);
    return stage;
  }

 private:
  /// Such as x[0]. They come last, since they make the chunks run in turn.
  void add_single_positions(std::vector<Goal>& goals) const {
    for (const ir::NodePtr& node : ir::arrange(program_.outputs).nodes) {
      const auto* view = node->as<ir::op::View>();
      if (view == nullptr || view->axes.empty()) continue;
      const ir::Shape& whole = node->operands[0].shape();
      const int axis = longest_first(whole)[0];
      if (view->axes[axis].axis != ir::AxisMap::fixed) continue;
      add_if_splits(goals, {std::nullopt, Value(node), axis, length_of(whole[axis])});
    }
  }

  /// 0 if it depends on data.
  std::int64_t length_of(const ir::Size& size) const {
    const auto is_known = [&](const ir::Symbol& symbol) { return known_.contains(symbol.id); };
    if (!std::ranges::all_of(size.symbols(), is_known)) return 0;
    return size.evaluate([&](const ir::Symbol& symbol) { return known_.at(symbol.id); });
  }

  std::vector<int> longest_first(const ir::Shape& shape) const {
    std::vector<int> axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::stable_sort(axes, std::greater<>(), [&](int axis) { return length_of(shape[axis]); });
    return axes;
  }

  /// The longest axis of a reduction or product, if that is one which it sums over.
  std::optional<int> folded_axis(const ir::Node& node) const {
    const auto* reduce = node.as<ir::op::Reduce>();
    if (reduce == nullptr && node.as<ir::op::MatMul>() == nullptr) return std::nullopt;
    ir::Shape shape = node.operands[0].shape();
    const auto rank = static_cast<int>(shape.size());
    if (rank == 0) return std::nullopt;
    if (reduce == nullptr) shape.push_back(node.types[0].shape.back());
    const int longest = longest_first(shape)[0];
    const bool is_folded = longest < rank && longest >= rank - (reduce != nullptr ? reduce->axes : 1);
    return is_folded ? std::optional(longest) : std::nullopt;
  }

  static Values split(Chunker& chunker, const Goal& goal) {
    if (goal.output) return {chunker.chunk(goal.value, goal.axis)};
    const ir::Node& node = goal.value.node();
    if (const auto* scatter = node.as<ir::op::Scatter>()) {
      Values indices;
      for (const Value& index : std::span(node.operands).subspan(2)) indices.push_back(chunker.chunk(index, goal.axis));
      return {ir::scatter(ir::zeros(node.types[0]), chunker.chunk(node.operands[1], goal.axis), indices, *scatter)};
    }
    const auto* reduce = node.as<ir::op::Reduce>();
    if (reduce == nullptr) {
      const Value left = chunker.chunk(node.operands[0], goal.axis);
      return {ir::matmul(left, chunker.chunk(node.operands[1], goal.axis - 1))};
    }
    Values tuple;
    for (const Value& operand : node.operands) tuple.push_back(chunker.chunk(operand, goal.axis));
    return ir::reduce(reduce->monoid, tuple, reduce->axes);
  }

  bool has_used_state(const ir::Node& loop) const {
    bool is_used = false;
    const auto see = [&](const Value& x) {
      is_used = is_used || (&x.node() == &loop && x.index() < std::ssize(loop.operands));
    };
    std::ranges::for_each(program_.outputs, see);
    for (const ir::NodePtr& node : ir::reachable(program_.outputs)) ir::for_each_mention(*node, see);
    return is_used;
  }

  static bool is_carried(const Goal& goal) {
    return !goal.output && (goal.value.as<ir::op::View>() || goal.value.as<ir::op::Loop>());
  }

  /// Its place among the carries.
  static std::size_t carry(Chunker& chunker, const Goal& goal) {
    const auto* view = goal.value.as<ir::op::View>();
    if (view == nullptr) return chunker.carry_states(goal.value.node_ptr());
    return chunker.carry_position(goal.value.operand(0), goal.axis, view->axes[goal.axis].offset);
  }

  /// Says how a carried goal follows from the last states, of which the first are its own.
  static void recover(const Goal& goal, std::span<const Value> last, ir::Substitution& combined) {
    if (const auto* view = goal.value.as<ir::op::View>()) {
      std::vector<ir::AxisMap> axes = view->axes;
      axes.erase(axes.begin() + goal.axis);
      combined.emplace(goal.value, ir::view(last[0], axes, goal.value.shape()));
      return;
    }
    for (int k = 0; k < std::ssize(goal.value.node().operands); ++k)
      combined.emplace(Value(goal.value.node_ptr(), k), last[k]);
  }

  bool add_if_splits(std::vector<Goal>& goals, const Goal& goal) const {
    if (goal.length == 0 || !heavy_.contains(&goal.value.node())) return false;
    // Each chunk would give a partial result as large as the data.
    const bool is_partial = !goal.output && goal.value.as<ir::op::Scatter>() != nullptr;
    if (is_partial &&
        length_of(ir::product(goal.value.shape())) >= length_of(ir::product(goal.value.operand(1).shape())))
      return false;
    Chunker trial(heavy_, Chunker::Order::InTurn);
    Values computed;
    if (is_carried(goal)) {
      carry(trial, goal);
    } else {
      computed = split(trial, goal);
    }
    for (const Chunker::Carry& state : trial.carries()) computed.push_back(state.next);
    const auto is_large = [&](const ir::NodePtr& node) { return std::ranges::count(large_inputs_, Value(node)) > 0; };
    if (std::ranges::any_of(ir::reachable(computed), is_large)) return false;
    goals.push_back(goal);
    return true;
  }

  /// Adds an input for each stack of partial results, and says how the node's results follow from those.
  static void combine(const ir::NodePtr& node, Values& inputs, ir::Substitution& combined) {
    // The stacks of one reduction share their number of rows.
    const ir::Size chunks = ir::input("partial", u8, {std::nullopt}).shape()[0];
    Values tuple;
    for (const ir::Type& type : node->types) {
      ir::Shape shape = {chunks};
      std::vector<ir::AxisMap> axes = {{0, static_cast<int>(type.shape.size())}};
      for (const ir::Size& extent : type.shape) {
        axes.push_back({0, static_cast<int>(axes.size()) - 1});
        shape.push_back(ir::input("partial", u8, {extent.constant()}).shape()[0]);
      }
      const Value& stack = inputs.emplace_back(ir::make_node(ir::op::Input{}, {}, {{type.dtype, shape}}, "partial"));
      ir::Shape chunks_last = type.shape;
      chunks_last.push_back(chunks);
      tuple.push_back(ir::view(stack, axes, chunks_last));
    }
    const auto* reduce = node->as<ir::op::Reduce>();
    Values totals = ir::reduce(reduce != nullptr ? reduce->monoid : ir::Monoid::Sum, tuple, 1);
    if (node->as<ir::op::Scatter>() != nullptr) {
      totals[0] =
          totals[0] + (combined.empty() ? node->operands[0] : ir::substitute({node->operands.data(), 1}, combined)[0]);
    }
    for (int index = 0; const Value& total : totals) combined.emplace(Value(node, index++), total);
  }

  const ir::Program& program_;
  const Values& large_inputs_;
  HeavyNodes heavy_;
  std::unordered_map<std::uint64_t, std::int64_t> known_;
};

}  // namespace

std::optional<Stage> plan_stage(const ir::Program& program, std::span<const Tensor> arguments,
                                const Values& large_inputs) {
  const StagePlanner planner(program, arguments, large_inputs);
  const std::vector<Goal> goals = planner.goals();
  return goals.empty() ? std::nullopt : std::optional(planner.assemble(goals));
}

}  // namespace abreast::frontend
