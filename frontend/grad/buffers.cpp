#include "frontend/grad/buffers.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "codegen/restructure/passes.h"
#include "codegen/restructure/writes.h"
#include "ir/op_fields.h"
#include "ir/scope.h"
#include "ir/size_evaluate.h"
#include "ir/variation.h"
#include "passes/loops/sketch.h"

namespace abreast::autodiff {
namespace {

/// The history of a state of up to this many elements costs little more than its reads would.
constexpr double largest_plain_state = 16;
/// How many times a small part fits in its buffer, at least.
constexpr double parts_in_a_buffer = 4;

/// Sizes are not known yet, so those of the buffer count as long, and any others as short.
double supposed_elements(const Shape& shape, const Shape& buffer) {
  const auto supposed = [&](const ir::Symbol& symbol) -> std::int64_t {
    return std::ranges::any_of(buffer, [&](const Size& extent) { return extent.depends_on(symbol); }) ? 1024 : 16;
  };
  double elements = 1;
  for (const Size& extent : shape) elements *= static_cast<double>(ir::evaluate_saturated(extent, supposed));
  return elements;
}

/// A stack of the part must have a shape even if no step takes the branch that it is in.
bool is_small_part(const Shape& part, const Value& buffer, const op::Loop& loop) {
  const auto is_fixed = [&](const Size& extent) {
    return !ir::varies_in(extent, loop.binder()) && known_outside(extent, buffer);
  };
  const Shape& whole = buffer.shape();
  return std::ranges::all_of(part, is_fixed) &&
         parts_in_a_buffer * supposed_elements(part, whole) <= supposed_elements(whole, whole);
}

/// The shape of a write's patch. That of a slice which may clamp is the greatest that it can be, if that is known.
Shape room_for(const Value& write, const op::Loop& loop) {
  Shape shape = write.operand(1).shape();
  for (Size& extent : shape) {
    if (write.as<op::Update>() == nullptr || !ir::varies_in(extent, loop.binder())) continue;
    extent = ir::max(greatest_length(extent, loop.binder()).value_or(extent), 0);
  }
  return shape;
}

/// The versions of the buffer from which this one may be made by one small write, or by none. Empty if it is not.
Values earlier_versions(const Value& version, const op::Loop& loop) {
  const auto result = static_cast<std::size_t>(version.index());
  if (const auto* cond = version.as<op::Cond>()) return {cond->if_true[result], cond->if_false[result]};
  const auto* inner = version.as<op::Loop>();
  if (inner != nullptr && result < inner->states.size() && is_buffer(*inner, result)) return {version.operand(result)};
  const bool writes_little = codegen::is_write(version) && is_small_part(room_for(version, loop), version, loop);
  return writes_little || version.as<op::Require>() != nullptr ? Values{version.operand(0)} : Values();
}

/// All that lead from the state to its next value, latest first. Nothing if it is not a buffer.
std::optional<Values> versions_of(const op::Loop& loop, std::size_t state) {
  const Shape& shape = loop.states[state].shape();
  if (loop.next[state] == loop.states[state] || supposed_elements(shape, shape) <= largest_plain_state)
    return std::nullopt;
  Values versions;
  std::unordered_set<Value> seen{loop.states[state]};
  for (Values pending{loop.next[state]}; !pending.empty();) {
    const Value version = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(version).second) continue;
    const Values earlier = earlier_versions(version, loop);
    if (earlier.empty()) return std::nullopt;
    versions.push_back(version);
    pending.insert(pending.end(), earlier.begin(), earlier.end());
  }
  std::ranges::sort(versions, std::greater(), &Value::id);
  return versions;
}

struct Counts {
  int buffers = 0, conds = 0;
};

Counts counts_in(const Values& outputs) {
  Counts counts;
  for (const NodePtr& node : ir::reachable(outputs)) {
    if (node->as<op::Cond>() != nullptr) ++counts.conds;
    const auto* loop = node->as<op::Loop>();
    for (std::size_t k = 0; loop != nullptr && k < loop->states.size(); ++k)
      counts.buffers += is_buffer(*loop, k) ? 1 : 0;
  }
  return counts;
}

/// x where the guard holds, and zeros elsewhere. An empty guard always holds.
Value guarded(const Value& x, const Value& guard) { return guard ? ir::cond(guard, {x}, {ir::zeros(x.type())})[0] : x; }

/// In which steps each node that `roots` need is evaluated.
class Guards {
 public:
  Guards(const Values& roots, const op::Loop& loop) {
    const auto varies = [&](const Value& value) { return value.node().varies_in(loop.binder()); };
    add(ir::arrange(roots, {.only = varies}), {});
  }

  /// False for a node that only inner loops evaluate.
  bool contains(const Node& node) const { return guards_.contains(&node); }
  /// A bool scalar, or empty if every step evaluates the node.
  const Value& of(const Node& node) const { return guards_.at(&node); }

 private:
  void add(const ir::Scope& scope, const Value& guard) {
    for (const NodePtr& node : scope.nodes) {
      // A node that several scopes have is in branches only.
      const auto [entry, is_new] = guards_.try_emplace(node.get(), guard);
      if (!is_new) entry->second = ir::apply(Core::Or, {entry->second, guard});
      if (node->as<op::Cond>() == nullptr) continue;
      const std::vector<ir::Scope>& branches = scope.regions.at(node.get());
      add(branches[0], guarded(node->operands[0], guard));
      add(branches[1], guarded(ir::apply(Core::Not, {node->operands[0]}), guard));
    }
  }

  std::unordered_map<const Node*, Value> guards_;
};

}  // namespace

bool is_buffer(const op::Loop& loop, std::size_t state) { return versions_of(loop, state).has_value(); }

bool views_buffer(const op::Loop& loop, const Value& value) {
  Value source = value;
  while (source.node().varies_in(loop.binder())) {
    const Values earlier = source.as<op::View>() != nullptr ? source.node().operands : earlier_versions(source, loop);
    if (earlier.empty()) break;
    source = earlier[0];
  }
  const std::optional<std::size_t> state = place_in(loop.states, source);
  return state && is_buffer(loop, *state) && !is_small_part(value.shape(), source, loop);
}

Values with_plain_writes(const Values& outputs) {
  const Values exposed = codegen::expose_writes({{}, outputs}).outputs;
  if (exposed == outputs) return outputs;
  // A `where` that became a `cond` would no longer mask the NaNs of the products before it.
  const Counts before = counts_in(outputs);
  const Counts after = counts_in(exposed);
  if (after.buffers <= before.buffers || after.conds > before.conds) return outputs;
  // The old loops may be used beside the new ones, so they cannot share binders.
  const std::vector<NodePtr> old = ir::reachable(outputs);
  return ir::rewrite(exposed, [&](const NodePtr& node, const Node& /*original*/) -> std::optional<Values> {
    if (node->as<op::Loop>() == nullptr || std::ranges::binary_search(old, node->id, {}, &Node::id))
      return std::nullopt;
    return passes::LoopSketch(*node).build();
  });
}

ir::Substitution small_reads(const Node& loop, std::size_t state, const Values& roots) {
  const op::Loop& body = *loop.as<op::Loop>();
  const Value& buffer = body.states[state];
  const Guards guards(roots, body);
  // Others depend on a cotangent that the backward loop carries.
  const auto is_forward = [&](const Node& node) {
    return std::ranges::all_of(node.open_binders,
                               [&](ir::Binder binder) { return binder == body.binder() || loop.varies_in(binder); });
  };
  std::unordered_set<Value> large{buffer};
  ir::Substitution reads;
  for (const NodePtr& node : ir::reachable(roots, [&](const Node& node) { return node.varies_in(body.binder()); })) {
    bool reads_large = false;
    ir::for_each_mention(*node, [&](const Value& x) { reads_large = reads_large || large.contains(x); });
    if (!reads_large) continue;
    const bool can_stack =
        is_forward(*node) && guards.contains(*node) && (!guards.of(*node) || is_forward(guards.of(*node).node()));
    for (const Value& result : ir::results_of(node)) {
      if (can_stack && is_small_part(result.shape(), buffer, body)) {
        reads.emplace(result, guarded(result, guards.of(*node)));
      } else {
        large.insert(result);
      }
    }
  }
  return reads;
}

std::optional<UndoLog> UndoLog::of(const op::Loop& loop, std::size_t state) {
  const std::optional<Values> versions = versions_of(loop, state);
  if (!versions || std::ranges::any_of(*versions, [](const Value& x) { return x.as<op::Loop>() != nullptr; }))
    return std::nullopt;
  const Guards guards({loop.next[state]}, loop);
  UndoLog log;
  for (const Value& write : *versions) {
    if (!codegen::is_write(write)) continue;
    const Value base = checked_like(write.operand(0), write.operand(1));
    Values kept(write.node().operands.begin() + 2, write.node().operands.end());
    if (const auto* update = write.as<op::Update>()) {
      const Value old = ir::view(base, update->axes, write.operand(1).shape());
      const Type room{old.dtype(), room_for(write, loop)};
      kept.push_back(
          room == old.type() ? old : ir::update(ir::zeros(room), old, ir::identity_axes(old.rank()), Combine::Set));
      for (const AxisMap& map : update->axes) kept.push_back(ir::from_size(map.offset));
      for (const Size& extent : old.shape()) kept.push_back(ir::from_size(extent));
    } else {
      kept.insert(kept.begin(), ir::gather(base, kept));
    }
    const Value& guard = guards.of(write.node());
    const std::ptrdiff_t first = std::ssize(log.entries_);
    for (const Value& x : kept) log.entries_.push_back(guarded(x, guard));
    if (guard) log.entries_.push_back(guard);
    log.writes_.push_back({write, static_cast<bool>(guard), first, std::ssize(log.entries_)});
  }
  return log;
}

Value UndoLog::undo(Value buffer, const Values& entries) const {
  for (const Write& write : writes_) {
    const Value& old = entries[write.first];
    const Values places(entries.begin() + write.first + 1,
                        entries.begin() + write.end - (write.is_conditional ? 1 : 0));
    Value restored;
    if (const auto* update = write.value.as<op::Update>()) {
      std::vector<AxisMap> axes = update->axes;
      for (std::size_t k = 0; k < axes.size(); ++k) {
        if (!axes[k].offset.constant()) axes[k].offset = ir::as_size(places[k]);
      }
      Shape shape = old.shape();
      for (std::size_t k = 0; k < shape.size(); ++k) {
        if (shape[k] != write.value.operand(1).shape()[k])
          shape[k] = ir::min(ir::max(ir::as_size(places[axes.size() + k]), 0), shape[k]);
      }
      restored = ir::update(buffer, ir::view(old, ir::identity_axes(old.rank()), shape), axes, Combine::Set);
    } else {
      restored = ir::scatter(buffer, old, places, {Combine::Set, write.value.as<op::Scatter>()->unique});
    }
    buffer = write.is_conditional ? ir::cond(entries[write.end - 1], {restored}, {buffer})[0] : restored;
  }
  return buffer;
}

}  // namespace abreast::autodiff
