#include "ir/graph.h"

#include <algorithm>
#include <atomic>
#include <unordered_set>
#include <utility>

#include "ir/interruption.h"
#include "ir/op_fields.h"
#include "ir/origin.h"

namespace abreast::ir {
namespace {

std::uint64_t take_ids(std::size_t count) {
  static std::atomic<std::uint64_t> next{1};
  return next.fetch_add(count, std::memory_order_relaxed);
}

/// Deleting a node releases its inputs. Those that die with it are queued, and the outermost call deletes them.
void release(const Node* node) {
  thread_local std::vector<const Node*>* queue = nullptr;
  if (queue != nullptr) {
    queue->push_back(node);
    return;
  }
  std::vector<const Node*> dying;
  queue = &dying;
  delete node;
  while (!dying.empty()) {
    const Node* next = dying.back();
    dying.pop_back();
    delete next;
  }
  queue = nullptr;
}

/// A node's origin is no part of its meaning, so it lies beside the node, in its deleter.
struct Releaser {
  Origin origin;
  void operator()(const Node* node) const { release(node); }
};

std::vector<Binder> find_open_binders(const Node& node) {
  std::vector<Binder> binders;
  const auto add = [&](Binder binder) {
    const auto place = std::lower_bound(binders.begin(), binders.end(), binder);
    if (place == binders.end() || *place != binder) binders.insert(place, binder);
  };
  const auto add_those_of = [&](const Value& value) {
    expect(static_cast<bool>(value), "a node was given an empty value");
    for (const Binder binder : value.node().open_binders) add(binder);
  };
  for_each_region_value(node.op, add_those_of);
  if (const auto* loop = node.as<op::Loop>()) std::erase(binders, loop->binder());
  for (const Value& value : strict_inputs(node)) add_those_of(value);
  if (const auto* param = node.as<op::Param>()) add(param->binder);
  return binders;
}

bool is_never_negative(const Value& value) {
  if (const auto* param = value.as<op::Param>()) return param->position == 0;
  if (const auto* loop = value.as<op::Loop>()) {
    return loop->until && static_cast<std::size_t>(value.index()) + 1 == value.node().types.size();
  }
  return value.as<op::Extent>() != nullptr || value.as<op::Index>() != nullptr;
}

}  // namespace

bool op::Constant::operator==(const Constant& other) const { return data == other.data || *data == *other.data; }

Binder op::Loop::binder() const {
  const Param* param = index ? index.as<Param>() : nullptr;
  expect(param != nullptr, "a loop's index is not a Param");
  return param->binder;
}

Binder new_binder() { return take_ids(1); }

bool Node::varies_in(Binder binder) const {
  return std::binary_search(open_binders.begin(), open_binders.end(), binder);
}

NodePtr make_node(Op op, Values operands, std::vector<Type> types, std::string name) {
  heed_interruption();
  const std::uint64_t id = take_ids(std::max<std::size_t>(types.size(), 1));
  Node node{std::move(op), std::move(operands), std::move(types), std::move(name), id, {}};
  node.open_binders = find_open_binders(node);
  return {new Node(std::move(node)), Releaser{current_origin()}};
}

Origin origin_of(const NodePtr& node) {
  const Releaser* releaser = std::get_deleter<Releaser>(node);
  return releaser != nullptr ? releaser->origin : nullptr;
}

Values results_of(const NodePtr& node) {
  Values results;
  results.reserve(node->types.size());
  for (std::size_t k = 0; k < node->types.size(); ++k) results.emplace_back(node, static_cast<int>(k));
  return results;
}

Symbol symbol_of(const Value& value) {
  expect(value.dtype() == i64 && value.rank() == 0, "a symbol must be an i64 scalar");
  return {value.id(), is_never_negative(value), value.node_ptr()};
}

Value value_of(const Symbol& symbol) {
  expect(symbol.owner != nullptr, "the symbol is not a value of a graph");
  NodePtr node = std::static_pointer_cast<const Node>(symbol.owner);
  const auto index = static_cast<int>(symbol.id - node->id);
  return Value(std::move(node), index);
}

Values strict_inputs(const Node& node) {
  Values inputs = node.operands;
  const auto add_symbols = [&](const Size& size) {
    for (const Symbol& symbol : size.symbols()) {
      Value value = value_of(symbol);
      if (std::find(inputs.rbegin(), inputs.rend(), value) == inputs.rend()) inputs.push_back(std::move(value));
    }
  };
  for_each_size(node.op, add_symbols);
  for (const Type& type : node.types) {
    for (const Size& extent : type.shape) add_symbols(extent);
  }
  return inputs;
}

std::vector<Values> region_results(const Node& node) {
  if (const auto* cond = node.as<op::Cond>()) return {cond->if_true, cond->if_false};
  const auto* loop = node.as<op::Loop>();
  if (loop == nullptr) return {};
  Values results = loop->next;
  results.insert(results.end(), loop->outputs.begin(), loop->outputs.end());
  if (loop->until) results.push_back(loop->until);
  return {std::move(results)};
}

std::vector<NodePtr> reachable(std::span<const Value> roots, const std::function<bool(const Node&)>& enter) {
  std::vector<NodePtr> nodes;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](const Value& value) {
    if (seen.insert(&value.node()).second && (!enter || enter(value.node()))) nodes.push_back(value.node_ptr());
  };
  for (const Value& root : roots) visit(root);
  for (std::size_t done = 0; done < nodes.size();) for_each_mention(*nodes[done++], visit);
  std::sort(nodes.begin(), nodes.end(), [](const NodePtr& a, const NodePtr& b) { return a->id < b->id; });
  return nodes;
}

}  // namespace abreast::ir
