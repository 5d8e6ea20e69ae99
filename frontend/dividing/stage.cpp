#include "frontend/dividing/stage.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "ir/build.h"
#include "ir/scope.h"

namespace abreast::frontend {
namespace {

using ir::Value;
using ir::Values;

/// Something that a pass could compute: an output by rows, or a reduction or matrix product by partial results.
struct Goal {
  std::optional<std::size_t> output;
  Value value;
  /// Of the output, or of the first operand.
  int axis = 0;
  std::int64_t length = 0;
};

class StagePlanner {
 public:
  StagePlanner(const ir::Program& program, std::span<const Tensor> arguments, const Values& large_inputs)
      : program_(program), large_inputs_(large_inputs), heavy_(find_heavy(program.outputs, large_inputs)) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Value& input = program.inputs[i];
      if (input.rank() == 0 && input.dtype() == i64) known_[input.id()] = arguments[i].item<std::int64_t>();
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
      if (const std::optional<int> axis = folded_axis(*node)) {
        add_if_splits(goals, {std::nullopt, Value(node), *axis, length_of(node->operands[0].shape()[*axis])});
      }
    }
    if (goals.empty()) return goals;
    const std::int64_t longest = std::ranges::max(goals, {}, &Goal::length).length;
    std::erase_if(goals, [&](const Goal& goal) { return goal.length != longest; });
    return goals;
  }

  Stage assemble(const std::vector<Goal>& goals) const {
    Stage stage = {goals[0].length, {}, {}, {program_.inputs, {}}, {program_.inputs, {}}, {program_.inputs, {}}};
    Chunker chunker(heavy_);
    ir::Substitution combined;
    // Outputs come first among the goals.
    for (const Goal& goal : goals) {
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

    for (std::size_t output = 0; output < program_.outputs.size(); ++output) {
      if (std::ranges::count(stage.rows, output, &Stage::Rows::output) == 0) {
        stage.rest.outputs.push_back(program_.outputs[output]);
      }
    }
    if (!combined.empty()) stage.rest.outputs = ir::substitute(stage.rest.outputs, combined);
    return stage;
  }

 private:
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
    const auto* reduce = node.as<ir::op::Reduce>();
    if (reduce == nullptr) {
      const Value left = chunker.chunk(node.operands[0], goal.axis);
      return {ir::matmul(left, chunker.chunk(node.operands[1], goal.axis - 1))};
    }
    Values tuple;
    for (const Value& operand : node.operands) tuple.push_back(chunker.chunk(operand, goal.axis));
    return ir::reduce(reduce->monoid, tuple, reduce->axes);
  }

  bool add_if_splits(std::vector<Goal>& goals, const Goal& goal) const {
    if (goal.length == 0 || !heavy_.contains(&goal.value.node())) return false;
    Chunker trial(heavy_);
    const auto is_large = [&](const ir::NodePtr& node) { return std::ranges::count(large_inputs_, Value(node)) > 0; };
    if (std::ranges::any_of(ir::reachable(split(trial, goal)), is_large)) return false;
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
    const Values totals = ir::reduce(reduce != nullptr ? reduce->monoid : ir::Monoid::Sum, tuple, 1);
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
