#include "passes/loops/keep_last_rows.h"

#include <algorithm>

#include "cost/model.h"
#include "passes/loops/remarks.h"
#include "passes/loops/sketch.h"

namespace abreast::passes {
namespace {

/// A bound that holds whatever the symbols are.
std::optional<std::int64_t> greatest(const Size& size) {
  const auto any_value = [](const ir::Symbol&) { return ir::Bounds{}; };
  const auto upper = ir::bounds(size, any_value).upper;
  return upper ? upper->constant() : std::nullopt;
}

Size steps_run(const Values& results) {
  const op::Loop& loop = *results.back().as<op::Loop>();
  return loop.until ? Size(ir::symbol_of(results.back())) : loop.trips;
}

/// How many of the last rows hold all that is read of a stacked output, if that is few.
std::optional<std::int64_t> rows_read(const Value& stack, const Uses& uses) {
  const Size steps = steps_run(ir::results_of(stack.node_ptr()));
  std::optional<std::int64_t> rows;
  for (const Node* user : uses.of(stack)) {
    if (!user || !user->as<op::View>()) return std::nullopt;
    const auto [first, last] = span_of(user->as<op::View>()->axes[0], user->types[0].shape);
    const auto reach = greatest(steps - first);
    if (!reach || *reach > cost::most_kept_rows) return std::nullopt;
    if (stack.as<op::Loop>()->until && greatest(last - steps).value_or(0) >= 0) return std::nullopt;
    rows = std::max({rows.value_or(1), *reach});
  }
  // Most of a short history is read more cheaply from memory.
  return rows > 1 && rows > steps.constant().value_or(2 * cost::most_kept_rows) / 2 ? std::nullopt : rows;
}

/// The states that end as the last `count` values of `value`, oldest first. Taps serve where they exist.
std::vector<std::size_t> delay_line(LoopSketch& sketch, Value value, std::int64_t count) {
  std::vector<std::size_t> line;
  while (std::ssize(line) < count) {
    const auto holds_value = [&](const LoopSketch::State& state) { return state.next == value; };
    const auto k = static_cast<std::size_t>(std::find_if(sketch.states.begin(), sketch.states.end(), holds_value) -
                                            sketch.states.begin());
    if (k == sketch.states.size()) {
      sketch.add_state(ir::zeros(value.type()), "the last output");
      sketch.states.back().next = value;
    }
    line.insert(line.begin(), k);
    value = sketch.states[k].param;
  }
  return line;
}

class Trimmer {
 public:
  Trimmer(const Program& program, Context& context) : context_(context) {
    const std::vector<NodePtr> nodes = ir::reachable(program.outputs);
    const Uses uses(nodes, program.outputs);
    for (const NodePtr& node : nodes) {
      const auto* loop = node->as<op::Loop>();
      if (!loop || loop->parallel) continue;
      for (std::size_t k = 0; k < loop->outputs.size(); ++k) {
        const Value stack(node, static_cast<int>(loop->states.size() + k));
        if (const auto rows = rows_read(stack, uses)) rows_.emplace(stack.id(), *rows);
      }
    }
  }

  std::optional<Values> operator()(const NodePtr& node, const Node& original) {
    if (const auto* loop = node->as<op::Loop>(); loop && !loop->parallel) return trim(*node, original);
    const auto tail = original.as<op::View>() ? tails_.find(original.operands[0].id()) : tails_.end();
    if (tail == tails_.end()) return std::nullopt;
    auto axes = node->as<op::View>()->axes;
    axes[0].offset = axes[0].offset - tail->second.first_step;
    return Values{ir::view(tail->second.rows, std::move(axes), node->types[0].shape)};
  }

 private:
  struct Tail {
    Value rows;
    Size first_step;
  };

  std::optional<Values> trim(const Node& node, const Node& original) {
    LoopSketch sketch(node);
    const std::size_t old_states = sketch.states.size();
    std::vector<std::pair<std::uint64_t, std::vector<std::size_t>>> lines;
    for (std::size_t k = 0; k < sketch.outputs.size(); ++k) {
      const auto rows = rows_.find(original.id + old_states + k);
      if (rows != rows_.end()) lines.emplace_back(rows->first, delay_line(sketch, sketch.outputs[k], rows->second));
    }
    if (lines.empty()) return std::nullopt;
    remark(context_, node, "only the last rows of an output are read, so the others are not stored");

    Values results = sketch.build();
    for (const auto& [stack, line] : lines) {
      Values rows;
      for (const std::size_t state : line) rows.push_back(repeated(results[state], 0, 1));
      tails_.emplace(stack, Tail{ir::concat(rows, 0), steps_run(results) - std::ssize(rows)});
    }
    results.erase(results.begin() + static_cast<std::ptrdiff_t>(old_states),
                  results.begin() + std::ssize(sketch.states));
    return results;
  }

  Context& context_;
  /// Both by the id of a stack in the program as it was.
  std::unordered_map<std::uint64_t, std::int64_t> rows_;
  std::unordered_map<std::uint64_t, Tail> tails_;
};

}  // namespace

Program keep_last_rows(const Program& program, Context& context) {
  Trimmer trimmer(program, context);
  return ir::rewrite(program, std::ref(trimmer));
}

}  // namespace abreast::passes
