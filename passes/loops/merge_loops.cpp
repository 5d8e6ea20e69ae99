#include "passes/loops/merge_loops.h"

#include <algorithm>
#include <map>

#include "ir/scope.h"
#include "passes/loops/cost.h"
#include "passes/loops/remarks.h"
#include "passes/loops/sketch.h"
#include "passes/simplify/common_subexpressions.h"

namespace abreast::passes {
namespace {

using Group = std::vector<NodePtr>;

std::vector<const ir::Scope*> all_scopes(const ir::Scope& top) {
  std::vector<const ir::Scope*> scopes = {&top};
  for (std::size_t k = 0; k < scopes.size(); ++k) {
    for (const NodePtr& node : scopes[k]->nodes) {
      const auto regions = scopes[k]->regions.find(node.get());
      if (regions == scopes[k]->regions.end()) continue;
      for (const ir::Scope& inner : regions->second) scopes.push_back(&inner);
    }
  }
  return scopes;
}

class Grouper {
 public:
  Grouper(const Program& program, const ir::Target& target, ir::Assumptions& sizes)
      : top_(ir::arrange(program.outputs)), target_(target), sizes_(sizes) {
    for (const ir::Scope* scope : all_scopes(top_)) {
      for (const NodePtr& node : scope->nodes) {
        if (node->as<op::Loop>()) ++appearances_[node.get()];
      }
    }
  }

  /// Those of the outermost scopes that have any, since merging a loop copies the loops inside it.
  std::vector<Group> groups() {
    std::vector<Group> found;
    for (std::vector<const ir::Scope*> scopes = {&top_}; found.empty() && !scopes.empty();) {
      std::vector<const ir::Scope*> deeper;
      for (const ir::Scope* scope : scopes) {
        add_groups(*scope, found);
        for (const NodePtr& node : scope->nodes) {
          if (!scope->regions.contains(node.get())) continue;
          for (const ir::Scope& inner : scope->regions.at(node.get())) deeper.push_back(&inner);
        }
      }
      scopes = std::move(deeper);
    }
    return found;
  }

 private:
  bool is_candidate(const ir::Scope& scope, const Node& node) const {
    const op::Loop& loop = *node.as<op::Loop>();
    if (loop.until || appearances_.at(&node) > 1) return false;
    const std::vector<NodePtr>& step = scope.regions.at(&node)[0].nodes;
    return !loop.parallel || std::any_of(step.begin(), step.end(), [](const NodePtr& inner) {
      return inner->as<op::Linalg>() || (inner->as<op::Loop>() && !inner->as<op::Loop>()->parallel);
    });
  }

  /// A loop that fits in a kernel is not tied to one that does not.
  bool has_large_state(const Node& loop) {
    return std::any_of(loop.operands.begin(), loop.operands.end(), [&](const Value& state) {
      return reaches(sizes_, ir::product(state.shape()), cost::large_state(target_));
    });
  }

  bool can_join(const Group& group, const Node& node) {
    const op::Loop& a = *group[0]->as<op::Loop>();
    const op::Loop& b = *node.as<op::Loop>();
    return group.size() < cost::most_merged_loops && a.trips == b.trips && a.parallel == b.parallel &&
           has_large_state(*group[0]) == has_large_state(node);
  }

  /// Loops with as many loops on the longest path to them cannot depend on each other.
  void add_groups(const ir::Scope& scope, std::vector<Group>& found) {
    std::unordered_map<const Node*, int> loops_before;
    std::map<int, std::vector<Group>> by_level;
    for (const NodePtr& node : scope.nodes) {
      int level = 0;
      for (const Value& input : ir::inputs_in(scope, *node)) level = std::max(level, loops_before[&input.node()]);
      const bool counts = node->as<op::Loop>() && is_candidate(scope, *node);
      loops_before[node.get()] = level + int{counts};
      if (!counts) continue;
      std::vector<Group>& groups = by_level[level];
      const auto group =
          std::find_if(groups.rbegin(), groups.rend(), [&](const Group& g) { return can_join(g, *node); });
      (group == groups.rend() ? groups.emplace_back() : *group).push_back(node);
    }
    for (const auto& [level, groups] : by_level) {
      std::copy_if(groups.begin(), groups.end(), std::back_inserter(found),
                   [](const Group& g) { return g.size() > 1; });
    }
  }

  ir::Scope top_;
  const ir::Target& target_;
  ir::Assumptions& sizes_;
  std::unordered_map<const Node*, int> appearances_;
};

/// For each value, the position of the first that has the same key.
template <class Key>
std::vector<std::size_t> first_equal(const std::vector<Key>& keys) {
  std::map<Key, std::size_t> firsts;
  std::vector<std::size_t> result;
  for (const Key& key : keys) result.push_back(firsts.emplace(key, result.size()).first->second);
  return result;
}

/// For each state, the first that always has the same value. States that start alike are taken to be the same, and
/// are parted until those still together also have the same next value.
std::vector<std::size_t> same_states(const LoopSketch& sketch) {
  std::vector<std::pair<std::size_t, std::uint64_t>> keys;
  Values next;
  for (const LoopSketch::State& state : sketch.states) {
    keys.emplace_back(0, state.initial.id());
    next.push_back(state.next);
  }
  for (std::vector<std::size_t> same = first_equal(keys);;) {
    StepCopy copy(sketch.model);
    for (std::size_t k = 0; k < same.size(); ++k) copy.bind(sketch.states[k].param, sketch.states[same[k]].param);
    const Values supposed = common_subexpressions_in_step(copy(next));
    for (std::size_t k = 0; k < same.size(); ++k) keys[k] = {same[k], supposed[k].id()};
    if (first_equal(keys) == same) return same;
    same = first_equal(keys);
  }
}

LoopSketch joined(const Group& group) {
  LoopSketch sketch(*group[0]);
  for (auto node = group.begin() + 1; node != group.end(); ++node) {
    const LoopSketch other(**node);
    StepCopy copy(other.model);
    copy.bind(other.model.index, sketch.model.index);
    const std::size_t first = sketch.states.size();
    for (const auto& state : other.states)
      copy.bind(state.param, sketch.add_state(state.initial, state.param.node().name));
    for (std::size_t k = 0; k < other.states.size(); ++k) sketch.states[first + k].next = copy(other.states[k].next);
    for (Value& output : copy(other.outputs)) sketch.outputs.push_back(std::move(output));
  }
  return sketch;
}

void merge(const Group& group, ir::Substitution& replacements) {
  LoopSketch sketch = joined(group);
  const std::vector<std::size_t> same = same_states(sketch);
  const std::vector<LoopSketch::State> states = std::exchange(sketch.states, {});
  std::vector<std::size_t> places;
  for (std::size_t k = 0; k < states.size(); ++k) {
    places.push_back(same[k] == k ? sketch.states.size() : places[same[k]]);
    if (same[k] == k) {
      sketch.states.push_back(states[k]);
    } else {
      sketch.definitions.emplace_back(states[k].param, states[same[k]].param);
    }
  }
  const Values results = sketch.build();
  auto place = places.begin();
  std::size_t output = sketch.states.size();
  for (const NodePtr& node : group) {
    for (const Value& old : ir::results_of(node)) {
      replacements.emplace(old, results[old.index() < std::ssize(node->operands) ? *place++ : output++]);
    }
  }
}

}  // namespace

Program merge_loops(const Program& program, ir::Assumptions& sizes, Context& context) {
  constexpr int max_rounds = 4;
  Program result = program;
  for (int round = 0; round < max_rounds; ++round) {
    const std::vector<NodePtr> nodes = ir::reachable(result.outputs);
    if (std::count_if(nodes.begin(), nodes.end(), [](const NodePtr& node) { return node->as<op::Loop>(); }) < 2) break;
    ir::Substitution replacements;
    for (const Group& group : Grouper(result, context.target, sizes).groups()) {
      merge(group, replacements);
      for (std::size_t k = 1; k < group.size(); ++k) {
        remark(context, *group[k], "merged with " + group[0]->name + ", which has as many steps");
      }
    }
    if (replacements.empty()) break;
    result = common_subexpressions(redirect(result, replacements));
  }
  return result;
}

}  // namespace abreast::passes
