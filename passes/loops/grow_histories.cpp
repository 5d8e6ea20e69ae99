#include "passes/loops/grow_histories.h"

#include <algorithm>
#include <utility>

#include "cost/model.h"
#include "passes/loops/remarks.h"
#include "passes/loops/sketch.h"
#include "passes/loops/step.h"
#include "passes/sizes/ranges.h"

namespace abreast::passes {
namespace {

/// No memory holds so many elements, and their bytes can still be counted.
constexpr std::int64_t unreachable = std::int64_t{1} << 56;

Size steps_run(const Values& results) { return Size(ir::symbol_of(results.back())); }

/// The loop's results, with stacks that may end after the steps that ran.
Values in_rounds(const Node& node, const Size& trips, const Size& round_length) {
  LoopSketch steps(node);
  const std::size_t states = steps.states.size();
  std::vector<ir::Type> types;
  for (const Value& initial : node.operands) types.push_back(initial.type());
  types.push_back({i64, {}});
  op::Loop rounds = ir::begin_loop(ir::ceil_div(trips, round_length), types);

  const Size first = step_index(rounds) * round_length;
  op::Loop round = ir::begin_loop(round_length, types);
  const Size index = first + step_index(round);
  StepCopy copy(steps.model);
  copy.bind(steps.model.index, ir::from_size(index));
  for (std::size_t k = 0; k < states; ++k) copy.bind(steps.states[k].param, round.states[k]);
  round.next = copy(steps.model.next);
  round.outputs = copy(steps.outputs);
  round.until =
      ir::apply(Core::Or, {copy(steps.model.until), ir::equal(ir::from_size(index + 1), ir::from_size(trips))});
  // The last state is the number of steps once the loop has ended, and 0 before.
  round.next.push_back(ir::select(round.until, ir::from_size(index + 1), ir::from_size(0)));
  const Values of_round = ir::loop(std::move(round), rounds.states, node.name);

  const auto stacks = of_round.begin() + std::ssize(types);
  rounds.next = {of_round.begin(), stacks};
  rounds.outputs = {stacks, of_round.end() - 1};
  rounds.until = ir::less(ir::from_size(0), rounds.next.back());
  rounds.role = op::Loop::Role::Rounds;
  Values initial = node.operands;
  initial.push_back(ir::from_size(0));
  const Values all = ir::loop(std::move(rounds), std::move(initial));

  Values results(all.begin(), all.begin() + std::ssize(node.operands));
  for (std::size_t k = 0; k < steps.outputs.size(); ++k) {
    const Value filled = ir::slice(all[types.size() + k], 0, 0, steps_run(all));
    results.push_back(ir::reshape(filled, with_axis(steps.outputs[k].shape(), 0, steps_run(all) * round_length)));
  }
  results.push_back(ir::from_size(ir::max(ir::as_size(all[states]), ir::min(trips, 1))));
  return results;
}

/// The same where one step is a round.
Values step_by_step(const Node& node, const Size& trips) {
  LoopSketch sketch(node);
  sketch.model.trips = trips;
  sketch.model.role = op::Loop::Role::Rounds;
  return sketch.build();
}

class Grower {
 public:
  Grower(const Program& program, ir::Assumptions& sizes, Context& context)
      : sizes_(sizes),
        context_(context),
        nodes_(ir::reachable(program.outputs)),
        uses_(nodes_, program.outputs),
        ranges_(program, sizes, Ranges::Empty::ProvesAnything) {}

  std::optional<Values> operator()(const NodePtr& node, const Node& original) {
    if (original.as<op::View>()) {
      const auto stack = stacks_.find(original.operands[0].id());
      if (stack == stacks_.end()) return std::nullopt;
      return Values{ir::view(stack->second, node->as<op::View>()->axes, node->types[0].shape)};
    }
    const auto* loop = node->as<op::Loop>();
    if (!loop || !loop->until || loop->outputs.empty() || !node->open_binders.empty()) return std::nullopt;
    Size row = 0;
    for (const Value& output : loop->outputs) row = row + ir::product(output.shape());
    const Size round_length =
        ir::max(ir::min(ir::floor_div(cost::round_elements, ir::max(row, 1)), cost::longest_round), 1);
    if (sizes_.at_most(loop->trips, round_length * cost::fewest_rounds) || !reads_steps_run(original))
      return std::nullopt;

    remark(context_, *node, "it may stop early, so its outputs grow as it runs");
    const Size trips = ir::min(loop->trips, ir::floor_div(unreachable, ir::max(row, 1)));
    Values results =
        sizes_.at_most(round_length, 1) ? step_by_step(*node, trips) : in_rounds(*node, trips, round_length);
    for (std::size_t k = loop->states.size(); k + 1 < results.size(); ++k) {
      const Value placeholder(ir::make_node(op::Input{}, {}, {node->types[k]}));
      stacks_.emplace(original.id + k, std::exchange(results[k], placeholder));
    }
    return results;
  }

 private:
  /// Whether nothing reads the rows past the last step that ran.
  bool reads_steps_run(const Node& loop) {
    const Values results = ir::results_of(*std::ranges::lower_bound(nodes_, loop.id, {}, &Node::id));
    const auto is_within = [&](const Node* user) {
      const auto* view = user ? user->as<op::View>() : nullptr;
      return view && ranges_.at_most(span_of(view->axes[0], user->types[0].shape).second + 1, steps_run(results));
    };
    return std::all_of(results.begin() + std::ssize(loop.operands), results.end() - 1,
                       [&](const Value& stack) { return std::ranges::all_of(uses_.of(stack), is_within); });
  }

  ir::Assumptions& sizes_;
  Context& context_;
  std::vector<NodePtr> nodes_;
  Uses uses_;
  Ranges ranges_;
  /// By the id of a stack in the program as it was.
  std::unordered_map<std::uint64_t, Value> stacks_;
};

}  // namespace

Program grow_histories(const Program& program, ir::Assumptions& sizes, Context& context) {
  Grower grower(program, sizes, context);
  return ir::rewrite(program, std::ref(grower));
}

}  // namespace abreast::passes
