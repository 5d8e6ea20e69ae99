// One walk from the outputs records who uses each value; a second follows those uses from the variables.
#include "frontend/grad/activity.h"

#include <unordered_map>

#include "frontend/grad/custom_rules.h"

namespace abreast::autodiff {
namespace {

bool is_bitcast(const Value& value) { return ir::core_of(value) == Core::Bitcast; }

class Sources {
 public:
  /// A walk that does not come to a loop's states through its results must name the loop first.
  void add_loop(const Node& node) { loops_[node.as<op::Loop>()->binder()] = &node; }

  /// The values from which a derivative could flow straight into this one.
  Values of(const Value& value) {
    const Node& node = value.node();
    const auto result = static_cast<std::size_t>(value.index());
    if (const auto* loop = node.as<op::Loop>()) {
      add_loop(node);
      return {result < loop->states.size() ? loop->states[result] : loop->outputs[result - loop->states.size()]};
    }
    if (const auto* param = node.as<op::Param>()) {
      const auto loop = loops_.find(param->binder);
      if (loop == loops_.end()) return {};  // its step is still being built
      const auto state = static_cast<std::size_t>(param->position - 1);
      return {loop->second->operands[state], loop->second->as<op::Loop>()->next[state]};
    }
    if (const auto* cond = node.as<op::Cond>()) return {cond->if_true[result], cond->if_false[result]};
    if (node.as<op::StopGradient>() != nullptr) return {};
    if (node.as<op::Rules>() != nullptr) return {ruled_sources(node).begin(), ruled_sources(node).end()};
    Values sources = node.operands;
    // A float that only passes through an integer's bits is followed, so that it is an error and not a zero.
    std::erase_if(sources,
                  [&](const Value& x) { return !ir::is_float(x.dtype()) && !(is_bitcast(value) && is_bitcast(x)); });
    return sources;
  }

 private:
  std::unordered_map<ir::Binder, const Node*> loops_;
};

}  // namespace

std::unordered_set<Value> active_values(const Values& outputs, const Values& variables) {
  std::unordered_map<Value, Values> users;
  Values pending;
  for (const Value& output : outputs) {
    if (ir::is_float(output.dtype()) && users.try_emplace(output).second) pending.push_back(output);
  }
  for (Sources sources; !pending.empty();) {
    const Value value = std::move(pending.back());
    pending.pop_back();
    for (const Value& source : sources.of(value)) {
      const auto [entry, is_new] = users.try_emplace(source);
      entry->second.push_back(value);
      if (is_new) pending.push_back(source);
    }
  }
  std::unordered_set<Value> active;
  for (pending = variables; !pending.empty();) {
    const auto found = users.find(pending.back());
    pending.pop_back();
    if (found == users.end() || !active.insert(found->first).second) continue;
    pending.insert(pending.end(), found->second.begin(), found->second.end());
  }
  return active;
}

std::unordered_set<Value> masked_values(const Values& outputs, const std::unordered_set<Value>& active,
                                        Values partly_read) {
  Sources sources;
  Values pending = std::move(partly_read);
  for (const NodePtr& node : ir::reachable(outputs)) {
    if (node->as<op::Loop>() != nullptr) sources.add_loop(*node);
    if (ir::core_of(Value(node)) == Core::Select) pending.emplace_back(node);
  }
  std::unordered_set<Value> masked;
  while (!pending.empty()) {
    const Value value = std::move(pending.back());
    pending.pop_back();
    if (!active.contains(value) || !masked.insert(value).second) continue;
    const Values before = sources.of(value);
    pending.insert(pending.end(), before.begin(), before.end());
  }
  return masked;
}

}  // namespace abreast::autodiff
