// A request for one row of the step's results is passed back from op to op, for as long as a row of the result needs
// just one row of each operand. What is needed whole must not depend on a state that is split into rows. A row keeps
// its axis, with an extent of 1, so each op is copied as it is; the simplifier drops those axes later.
#include "passes/loops/interchange.h"

#include <algorithm>
#include <map>

#include "cost/tiling.h"
#include "ir/op_traits.h"
#include "passes/loops/cost.h"
#include "passes/loops/sketch.h"
#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

constexpr int whole = ir::whole_operand;

class RowSplit {
 public:
  RowSplit(const Node& node, bool along_last, const ir::Target& target, ir::Assumptions& sizes)
      : node_(node), loop_(*node.as<op::Loop>()), along_last_(along_last), target_(target), sizes_(sizes) {
    const auto by_rank = [](const Value& a, const Value& b) { return a.rank() < b.rank(); };
    const Shape& largest = std::max_element(loop_.states.begin(), loop_.states.end(), by_rank)->shape();
    if (!largest.empty()) rows_ = along_last ? largest.back() : largest.front();
  }

  std::optional<Interchange> run() {
    if (!request_results() || !pass_requests_back() || !has_enough_rows() || !is_affordable()) {
      return std::nullopt;
    }
    Values results = ir::map(rows_, [&](const Size& row) { return loop_over(row); }, node_.name);
    for (std::size_t k = 0; k < results.size(); ++k) {
      const bool is_state = k < loop_.states.size();
      const int axis = axis_of(is_state ? loop_.states[k] : loop_.outputs[k - loop_.states.size()]);
      results[k] =
          axis == whole ? ir::pick(results[k], 0, 0) : ir::move_axis(results[k], 0, is_state ? axis : axis + 1);
    }
    return Interchange{results, rows_};
  }

 private:
  struct Request {
    NodePtr node;
    /// For each operand, the axis of which one row is needed, or `whole`.
    std::optional<std::vector<int>> operands = std::nullopt;
    Values row = {};
  };

  /// The axis along which a state or an output is split. Every row carries its own copy of the other states.
  int axis_of(const Value& value) const {
    const int axis = along_last_ ? value.rank() - 1 : 0;
    return value.rank() > 0 && value.shape()[axis] == rows_ ? axis : whole;
  }

  void request(const Value& value, int axis) {
    if (!varies(value, loop_)) return;
    if (axis == whole) return needed_whole_.push_back(value);
    requests_.try_emplace({value.node().id, axis}, Request{value.node_ptr()});
  }

  bool request_results() {
    const auto is_split = [&](const Value& value) { return axis_of(value) != whole; };
    for (const Value& next : loop_.next) request(next, axis_of(next));
    for (const Value& output : loop_.outputs) request(output, axis_of(output));
    return rows_ != 0 && std::all_of(loop_.outputs.begin(), loop_.outputs.end(), is_split);
  }

  bool is_split_state(const Node& node) const {
    const auto* param = node.as<op::Param>();
    return param && param->binder == loop_.binder() && param->position > 0 &&
           axis_of(loop_.states[param->position - 1]) != whole;
  }

  bool pass_requests_back() {
    // New requests are for older nodes, so the walk meets them.
    for (auto entry = requests_.end(); entry != requests_.begin();) {
      --entry;
      const int axis = entry->first.second;
      Request& wanted = entry->second;
      if (is_split_state(*wanted.node) && axis == axis_of(Value(wanted.node))) continue;
      wanted.operands = ir::operand_axes(*wanted.node, axis);
      if (!wanted.operands) {
        request(Value(wanted.node), whole);
        continue;
      }
      const Values inputs = ir::strict_inputs(*wanted.node);
      for (std::size_t k = 0; k < inputs.size(); ++k) {
        request(inputs[k], k < wanted.operands->size() ? (*wanted.operands)[k] : whole);
      }
    }
    repeated_ = ir::reachable(needed_whole_, [&](const Node& node) { return node.varies_in(loop_.binder()); });
    return std::none_of(repeated_.begin(), repeated_.end(), [&](const NodePtr& node) { return is_split_state(*node); });
  }

  /// Whether the request is for rows of a product with a matrix that all of them share, which may then be tiled.
  bool is_tiled(const Request& wanted) const {
    const Node& node = *wanted.node;
    if (!node.as<op::MatMul>() || !wanted.operands || node.types[0].shape.size() != 2 ||
        !ir::is_float(node.types[0].dtype))
      return false;
    const Value& matrix = node.operands[wanted.operands->front() == whole ? 0 : 1];
    return cost::keeps_rows_apart(target_) && sizes_.at_most(cost::small_matrix + 1, ir::product(matrix.shape()));
  }

  bool has_enough_rows() {
    const bool has_tiles = std::ranges::any_of(requests_, [&](const auto& entry) { return is_tiled(entry.second); });
    return sizes_.at_most(has_tiles ? 2 : cost::unrolled_extent + 1, rows_);
  }

  /// Other large products are better left to a library, and what every row repeats or carries a copy of must be small.
  bool is_affordable() {
    for (const Value& state : loop_.states) {
      if (axis_of(state) == whole && !sizes_.at_most(ir::product(state.shape()), cost::repeatable_work(target_)))
        return false;
    }
    for (const auto& entry : requests_) {
      const Node& node = *entry.second.node;
      if (is_compound(node) && !is_tiled(entry.second) &&
          !sizes_.at_most(work(node), rows_ * cost::heavy_work(target_)))
        return false;
    }
    return std::all_of(repeated_.begin(), repeated_.end(), [&](const NodePtr& node) {
      return !is_compound(*node) || sizes_.at_most(work(*node), cost::repeatable_work(target_));
    });
  }

  static Value cut(const Value& value, int axis, const Size& row) {
    return repeated(ir::pick(value, axis, row), axis, 1);
  }

  Value row_of(const Value& value, int axis, const Size& row) const {
    if (axis == whole) return value;
    return varies(value, loop_) ? requests_.at({value.node().id, axis}).row[value.index()] : cut(value, axis, row);
  }

  Values copy_row(const Request& wanted, int axis, const Size& row) const {
    const Node& node = *wanted.node;
    if (!wanted.operands) {
      Values results = ir::results_of(wanted.node);
      for (Value& result : results) result = axis < result.rank() ? cut(result, axis, row) : Value();
      return results;
    }
    Values operands;
    for (const int from : *wanted.operands) operands.push_back(row_of(node.operands[operands.size()], from, row));
    std::vector<ir::Type> types = node.types;
    for (ir::Type& type : types) type.shape[axis] = 1;
    if (const auto* view = node.as<op::View>()) return {ir::view(operands[0], view->axes, types[0].shape)};
    return ir::results_of(ir::make_node(node.op, std::move(operands), std::move(types), node.name));
  }

  Values loop_over(const Size& row) {
    LoopSketch sketch(node_);
    for (LoopSketch::State& state : sketch.states) {
      const int axis = axis_of(state.param);
      if (axis == whole) continue;
      const auto wanted = requests_.find({state.param.id(), axis});
      state.initial = ir::pick(state.initial, axis, row);
      state.param = Value(ir::make_node(state.param.node().op, {}, {state.initial.type()}, state.param.node().name));
      if (wanted != requests_.end()) wanted->second.row = {repeated(state.param, axis, 1)};
    }
    for (auto& [key, wanted] : requests_) {
      if (wanted.row.empty()) wanted.row = copy_row(wanted, key.second, row);
    }
    const auto narrow = [&](Value& value) {
      if (const int axis = axis_of(value); axis != whole) value = ir::pick(row_of(value, axis, row), axis, 0);
    };
    for (LoopSketch::State& state : sketch.states) narrow(state.next);
    std::for_each(sketch.outputs.begin(), sketch.outputs.end(), narrow);
    return sketch.build();
  }

  const Node& node_;
  const op::Loop& loop_;
  bool along_last_;
  const ir::Target& target_;
  ir::Assumptions& sizes_;
  Size rows_ = 0;
  /// By the node's id and the axis.
  std::map<std::pair<std::uint64_t, int>, Request> requests_;
  Values needed_whole_;
  /// The nodes that each row computes whole.
  std::vector<NodePtr> repeated_;
};

}  // namespace

std::optional<Interchange> interchange(const Node& loop, const ir::Target& target, ir::Assumptions& sizes) {
  if (loop.operands.empty()) return std::nullopt;
  if (auto found = RowSplit(loop, false, target, sizes).run()) return found;
  return RowSplit(loop, true, target, sizes).run();
}

}  // namespace abreast::passes
