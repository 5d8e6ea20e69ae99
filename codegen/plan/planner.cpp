#include "codegen/plan/planner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "ir/build.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;

std::string summarise(const std::vector<ir::NodePtr>& nodes) {
  std::vector<std::string_view> names;
  for (const ir::NodePtr& node : nodes) {
    const std::string_view name = is_view(*node) ? "copy" : ir::op_name(*node);
    if (names.size() < 8 && std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::vector<int> kernels_in(std::span<const runtime::Command> commands) {
  std::vector<int> kernels;
  for (const runtime::Command& command : commands) {
    if (const auto* launch = std::get_if<runtime::command::Launch>(&command.action)) kernels.push_back(launch->kernel);
  }
  return kernels;
}

/// The stack of chunks whose memory begins with just this value, or else the value.
Value padded(const ir::Scope& scope, const Value& value) {
  const auto* view = value.as<op::View>();
  const Value& joined = view != nullptr ? value.operand(0) : value;
  const op::Loop* map = joined.as<op::Reshape>() != nullptr ? as_map(joined.operand(0).node()) : nullptr;
  const bool has_chunks = map != nullptr && (map->role == op::Loop::Role::Chunks || map->role == op::Loop::Role::Tiles);
  if (!has_chunks || !scope.regions.contains(&joined.operand(0).node())) return value;
  const auto row = [](const Value& x) { return std::span(x.shape()).subspan(1); };
  const bool is_start = view == nullptr || (value.rank() > 0 && view->axes == ir::identity_axes(value.rank()) &&
                                            std::ranges::equal(row(value), row(joined)));
  return is_start ? joined.operand(0) : value;
}

}  // namespace

Size bytes_of(const ir::Type& type) { return ir::product(type.shape) * ir::byte_width(type.dtype); }

Planner::Planner(Routing& routing, SlotMap& slots, Compiled& compiled)
    : routing_(routing),
      facts_(routing.facts()),
      slots_(slots),
      compiled_(compiled),
      launcher_(routing, slots, *this, compiled) {}

std::optional<Memory> Planner::memory_of(const Value& value) {
  if (const auto found = memories_.find(value); found != memories_.end()) return found->second;
  const auto* constant = value.as<op::Constant>();
  if (constant == nullptr) return std::nullopt;
  auto& constants = compiled_.plan.constants;
  auto known = std::ranges::find(constants, constant->data, &runtime::Plan::Constant::data);
  if (known == constants.end()) known = constants.insert(constants.end(), {new_buffer(), constant->data});
  return Memory::dense(known->buffer, value.type());
}

int Planner::failure_number(const ir::Failure& failure) {
  std::vector<ir::Failure>& failures = compiled_.plan.failures;
  auto known = std::ranges::find(failures, failure);
  if (known == failures.end()) known = failures.insert(failures.end(), failure);
  return static_cast<int>(known - failures.begin());
}

const std::vector<ir::Scope>& Planner::regions_of(const ir::Node& node) {
  for (const Open* open = open_; open != nullptr; open = open->outer) {
    if (const auto found = open->scope->regions.find(&node); found != open->scope->regions.end()) return found->second;
  }
  ir::bug("a region of no open scope");
}

Memory Planner::allocate(const ir::Type& type, std::string_view op, bool zeroed) {
  const int buffer = new_buffer();
  emit(runtime::command::Allocate{buffer, type.dtype, slots_(type.shape), std::string(op), zeroed});
  return Memory::dense(buffer, type);
}

void Planner::copy(const ir::Type& type, const Memory& target,
                   const std::function<Id(Evaluator&, const Index&)>& element) {
  const auto store = [&](Evaluator& evaluator, const Index& index) {
    evaluator.group().store(target, index, element(evaluator, index));
  };
  const std::size_t launches = compiled_.launches.size();
  launch({.domain = type.shape,
          .step = store,
          .summary = "copy",
          .lanes = 1,
          .is_elementwise = true,
          .bytes = 2 * bytes_of(type)});
  if (compiled_.launches.size() > launches) compiled_.launches.back().writes = {describe(type)};
}

void Planner::copy(const Value& value, const Memory& target) {
  copy(value.type(), target, [&](Evaluator& evaluator, const Index& index) { return evaluator.element(value, index); });
}

Memory Planner::dense_copy(const Value& value) {
  Memory memory = allocate(value.type(), ir::op_name(value.node()));
  copy(value, memory);
  return memory;
}

void Planner::adopt(const Value& value, const Memory& memory) {
  bind(value, memory);
  for (Result& result : open_->results) {
    if (result.value == value && !result.destination) {
      result.buffer = memory.buffer;
      result.is_stored = true;
      return;
    }
  }
  open_->temporaries[value.id()] = value;
}

std::vector<Memory> Planner::destinations_of(const Value& value) {
  std::vector<Memory> destinations;
  for (Result& result : open_->results) {
    if (result.permuted.source != value) continue;
    const Memory memory =
        result.destination ? *result.destination : allocate(result.value.type(), ir::op_name(value.node()));
    result.buffer = memory.buffer;
    result.is_stored = true;
    destinations.push_back(unpermute(memory, result.permuted));
  }
  if (destinations.empty() && open_->readers[value] > 0) {
    destinations.push_back(allocate(value.type(), ir::op_name(value.node())));
    open_->temporaries[value.id()] = value;
  }
  return destinations;
}

std::vector<Destination> Planner::destinations_of(std::span<const ir::NodePtr> nodes) {
  std::vector<Destination> destinations;
  for (const ir::NodePtr& node : nodes) {
    for (const Value& value : ir::results_of(node)) {
      for (const Memory& memory : destinations_of(value)) destinations.push_back({value, memory});
    }
  }
  return destinations;
}

void Planner::plan_kernel(const Unit& unit) {
  const std::vector<Destination> destinations = destinations_of(unit.nodes);
  Size bytes = 0;
  for (const Destination& destination : destinations) bytes = bytes + bytes_of(destination.value.type());
  for (const Value& source : unit.reads) {
    if (memories_.contains(source)) bytes = bytes + bytes_of(source.type());
  }
  const auto step = [&](Evaluator& evaluator, const Index& index) {
    evaluator.run_step(unit.nodes, *open_->storage, index, destinations);
  };
  const auto is_by_index = [&](const ir::NodePtr& node) {
    return routing_.storage().is_elementwise(*open_->scope, *node) &&
           node->types[0].shape.size() == unit.domain.size() && (as_map(*node) == nullptr || unit.domain.size() > 1);
  };
  int lanes = 0;
  for (const ir::NodePtr& node : unit.nodes) lanes = std::max(lanes, routing_.lanes_to_multiply(*open_->scope, *node));
  launch({.domain = unit.domain,
          .step = step,
          .summary = summarise(unit.nodes),
          .lanes = lanes,
          .multiplies = lanes > 0,
          .is_elementwise = std::ranges::all_of(unit.nodes, is_by_index),
          .bytes = bytes});
  for (const Destination& destination : destinations) memories_.try_emplace(destination.value, destination.memory);
}

void Planner::plan_unit(const Unit& unit) {
  for (const Value& source : unit.reads) --open_->readers[source];
  const ir::NodePtr& node = unit.nodes[0];
  const std::size_t first_command = open_->commands->size();
  const std::size_t first_launch = compiled_.launches.size();
  switch (unit.route) {
    case Route::Kernel: plan_kernel(unit); break;
    case Route::Patch:
      open_->scope->regions.contains(unit.nodes.back().get()) ? plan_region_in_place(unit) : plan_patch(unit);
      break;
    case Route::LongPrefix: plan_long_prefix(node); break;
    case Route::RadixSort: plan_radix_sort(node); break;
    case Route::Library: plan_library_call(node); break;
    case Route::Resident: plan_resident_loop(node); break;
    case Route::Host: node->as<op::Loop>() != nullptr ? plan_loop(node) : plan_branch(node); break;
    case Route::HostValue: plan_host_value(node); break;
  }
  if (unit.route != Route::Host && unit.route != Route::HostValue) {
    compiled_.groups.push_back({unit.nodes, kernels_in(std::span(*open_->commands).subspan(first_command))});
  }
  note_launches(unit, first_launch);
  release_unread();
}

void Planner::release_unread() {
  std::erase_if(open_->temporaries, [&](const auto& entry) {
    const Value& value = entry.second;
    const auto awaits = [&](const Result& result) { return !result.is_stored && result.permuted.source == value; };
    if (open_->readers[value] > 0 || std::ranges::any_of(open_->results, awaits)) return false;
    release(memories_.at(value).buffer);
    return true;
  });
}

void Planner::join_in_place(std::size_t place) {
  const ir::Scope& scope = *open_->scope;
  const Value whole = open_->results[place].value;
  const auto* concat = whole.as<op::Concat>();
  const bool joins = concat != nullptr ? concat->axis == 0 : whole.as<op::Reshape>() != nullptr;
  if (!joins || open_->results[place].destination) return;
  const ir::Values parts = concat != nullptr ? whole.node().operands : ir::Values{whole};
  const auto rows_of = [](const Value& part) { return part.as<op::Reshape>() != nullptr ? part.operand(0) : part; };
  const auto is_given = [](const ir::Symbol& symbol) { return ir::value_of(symbol).as<op::Extent>() != nullptr; };
  const auto is_known = [&](const Size& extent) { return std::ranges::all_of(extent.symbols(), is_given); };
  const auto can_be_placed = [&](const Value& part) {
    const ir::Node& node = rows_of(part).node();
    return node.as<op::Loop>() != nullptr && scope.regions.contains(&node) &&
           std::ranges::all_of(part.shape(), is_known) && !routing_.storage().is_elementwise(scope, node) &&
           routing_.of(scope, node) == Route::Kernel;
  };
  if (!std::ranges::all_of(parts, can_be_placed)) return;

  const int buffer = allocate(whole.type(), ir::op_name(whole.node())).buffer;
  open_->results[place].buffer = buffer;
  open_->results[place].is_stored = true;
  Size first = 0;
  for (const Value& part : parts) {
    Memory memory = Memory::dense(buffer, rows_of(part).type());
    memory.offset = first;
    memory.span = Memory::dense(buffer, whole.type()).span;
    open_->results.push_back({rows_of(part), unpermuted(rows_of(part)), memory});
    first = first + ir::product(part.shape());
  }
}

std::vector<int> Planner::plan(const ir::Scope& scope, const std::vector<std::optional<Memory>>& destinations,
                               const ir::Values& owned, runtime::Commands& commands) {
  Open open{.outer = open_, .scope = &scope, .commands = &commands};
  open_ = &open;
  ir::Values computed;
  for (std::size_t k = 0; k < scope.results.size(); ++k) {
    // A kernel can write a whole-tensor op's result in any order of axes, which spares a transposing copy.
    const bool has_destination = k < destinations.size() && destinations[k];
    const Value value = has_destination ? scope.results[k] : padded(scope, scope.results[k]);
    Permuted permuted = as_permutation(value);
    const bool is_own = std::ranges::find(scope.nodes, permuted.source.node_ptr()) != scope.nodes.end();
    const auto takes_any_order = [&](const ir::Node& node) {
      const Route route = routing_.of(scope, node);
      return route == Route::Kernel || route == Route::LongPrefix || node.as<op::Scatter>() != nullptr;
    };
    if (!is_own || routing_.storage().is_elementwise(scope, permuted.source.node()) ||
        !takes_any_order(permuted.source.node())) {
      permuted = unpermuted(value);
    }
    open.results.push_back({value, permuted, has_destination ? destinations[k] : std::nullopt});
  }
  for (std::size_t k = 0; k < scope.results.size(); ++k) join_in_place(k);
  for (const Result& result : open.results) {
    if (!result.is_stored) computed.push_back(result.permuted.source);
  }

  const Storage storage = routing_.storage_of(scope, computed);
  const std::unordered_set<const ir::Node*> host_values = find_host_values(scope);
  Fusion fusion(routing_, scope, storage, host_values);
  open.storage = &storage;
  open.fusion = &fusion;
  const std::vector<Unit> units = fusion.units();
  for (const Unit& unit : units) {
    for (const Value& source : unit.reads) ++open.readers[source];
  }
  for (const Value& value : owned) {
    // A tensor that passes through unchanged keeps its buffer. A scalar may be a loop's `until`, which needs its own.
    if (value.rank() > 0) {
      adopt(value, memories_.at(value));
    } else {
      open.temporaries[value.id()] = value;
    }
  }
  for (const Unit& unit : units) plan_unit(unit);

  std::vector<int> buffers;
  for (Result& result : open.results) {
    if (!result.is_stored) {
      const Memory memory =
          result.destination ? *result.destination : allocate(result.value.type(), ir::op_name(result.value.node()));
      if (!result.destination) note_copy(result.value);
      copy(result.value, memory);
      result.buffer = memory.buffer;
      result.is_stored = true;
    }
    buffers.push_back(result.buffer);
  }
  buffers.resize(scope.results.size());
  release_unread();

  // A node that two branches need is planned in each.
  for (const ir::NodePtr& node : scope.nodes) {
    for (const Value& value : ir::results_of(node)) {
      memories_.erase(value);
      facts_.forget_host_value(value);
    }
  }
  open_ = open.outer;
  return buffers;
}

}  // namespace abreast::codegen
