// Nodes are taken in order, and each joins the kernel of its last producer or a later one, so no cycle can form.
// Joining keeps only the leading axes on which all reads within the kernel are aligned; the other axes become loops
// inside the step. A softmax thus becomes a kernel over rows.
#include "codegen/plan/fusion.h"

#include <algorithm>
#include <map>

#include "codegen/plan/alignment.h"
#include "codegen/plan/split_scatters.h"
#include "cost/model.h"

namespace abreast::codegen {

namespace {

/// Roughly, the instructions of a node in a kernel, which unrolls a small tensor and loops over a large one.
double code_size(const ir::Node& node) {
  const auto* scalar = node.as<ir::op::Scalar>();
  if (scalar == nullptr && node.as<ir::op::MatMul>() == nullptr) return 1;
  const std::int64_t terms = ir::product(node.operands[0].shape()).constant().value_or(1);
  return (scalar != nullptr ? scalar->op->cost : 1) * static_cast<double>(terms <= cost::register_tile ? terms : 1);
}

}  // namespace

Fusion::Fusion(Routing& routing, const ir::Scope& scope, const Storage& storage,
               const std::unordered_set<const ir::Node*>& host_values)
    : routing_(routing), scope_(scope), storage_(storage), host_values_(host_values) {
  for (const ir::NodePtr& node : scope.nodes) own_nodes_.insert(node.get());
}

bool Fusion::is_source(const ir::Node& node) const {
  return !own_nodes_.contains(&node) || storage_.stored.contains(&node);
}

Fusion::Reads Fusion::reads_of(const ir::Node& node) const {
  Reads reads;
  if (!constant_shape(node.types[0].shape)) reads.size = cost::loop_code;
  // By falling id, so that every path to a node is known before it is visited.
  std::map<std::uint64_t, std::pair<const ir::Node*, int>, std::greater<>> pending = {{node.id, {&node, INT32_MAX}}};
  while (!pending.empty()) {
    const auto [reader, reader_axes] = pending.extract(pending.begin()).mapped();
    reads.size += code_size(*reader);
    if (!reader->types[0].shape.empty() && !is_view(*reader)) reads.computed.push_back(reader);
    for_each_inner_node(scope_, *reader, [&](const ir::Scope&, const ir::Node&) { ++reads.size; });
    for_each_aligned_input(scope_, *reader, [&, limit = reader_axes](const ir::Value& input, int axes) {
      axes = std::min(axes, limit);
      const auto lower = [&](int& known) { known = std::min(known, axes); };
      if (is_source(input.node()) || host_values_.contains(&input.node()))
        lower(reads.aligned.try_emplace(input, axes).first->second);
      const bool host_has_it = host_values_.contains(&input.node()) && input.node().as<ir::op::Require>() == nullptr;
      if (!is_source(input.node()) && !host_has_it) {
        lower(pending.try_emplace(input.node().id, &input.node(), axes).first->second.second);
      }
    });
  }
  return reads;
}

std::unordered_set<ir::Value> Fusion::sources_of(const ir::Value& value) const {
  if (is_source(value.node())) return {value};
  std::unordered_set<ir::Value> sources;
  for (const auto& [source, axes] : reads_of(value.node()).aligned) sources.insert(source);
  return sources;
}

std::size_t Fusion::earliest(const Reads& reads) const {
  std::size_t first = 0;
  for (const auto& [source, axes] : reads.aligned) {
    if (const auto found = available_from_.find(&source.node()); found != available_from_.end())
      first = std::max(first, found->second);
  }
  return first;
}

double Fusion::work_of(const ir::Node& node) {
  return std::max(routing_.parallel_work(scope_, node), routing_.elements(node.types[0].shape));
}

bool Fusion::suits_step(const ir::Node& node, const Shape& domain) {
  if (routing_.lanes_to_multiply(scope_, node) > 0) return !domain.empty();
  const Shape& shape = node.types[0].shape;
  const Shape inside(shape.begin() + std::ssize(domain), shape.begin() + parallel_axes(routing_, scope_, node));
  const std::optional<std::int64_t> count = ir::product(inside).constant();
  if (count == 1) return true;
  const double steps = routing_.elements(domain);
  if (work_of(node) <= cost::launch_work(routing_.target())) return true;
  if (steps < cost::steps_to_fill(routing_.target())) return false;
  if (count && *count <= cost::register_tile) return true;
  return routing_.storage().is_elementwise(scope_, node) && routing_.elements(inside) <= cost::longest_fused_row;
}

std::optional<std::size_t> Fusion::joined_axes(std::size_t candidate, const ir::Node& node, const Shape& domain,
                                               const Reads& reads) {
  const Unit& unit = candidates_[candidate].unit;
  if (unit.route != Route::Kernel || candidates_[candidate].size + reads.size > cost::largest_kernel)
    return std::nullopt;
  std::size_t axes = std::ranges::mismatch(domain, unit.domain).in1 - domain.begin();
  bool is_consumer = false;
  bool shares_source = std::ranges::any_of(
      reads.computed, [&](const ir::Node* shared) { return candidates_[candidate].computed.contains(shared); });
  for (const auto& [source, aligned] : reads.aligned) {
    const auto producer = candidate_of_.find(&source.node());
    if (producer != candidate_of_.end() && producer->second == candidate) {
      is_consumer = true;
      axes = std::min(axes, static_cast<std::size_t>(aligned));
    }
    shares_source = shares_source || (source.rank() > 0 && unit.reads.contains(source));
  }
  if (!is_consumer) {
    const bool is_tiny = work_of(node) <= cost::launch_work(routing_.target());
    if (domain != unit.domain || !(shares_source || is_tiny)) return std::nullopt;
    return axes;
  }

  const Shape joined(domain.begin(), domain.begin() + static_cast<std::ptrdiff_t>(axes));
  const auto suits = [&](const ir::NodePtr& member) { return suits_step(*member, joined); };
  if (!suits_step(node, joined) || (axes < unit.domain.size() && !std::ranges::all_of(unit.nodes, suits)))
    return std::nullopt;
  return axes;
}

bool Fusion::scatters_from(std::size_t candidate, const ir::Node& scatter, const Reads& reads) {
  if (scatter.as<ir::op::Scatter>() == nullptr || candidate >= candidates_.size() || !routing_.options().fuse)
    return false;
  const Unit& unit = candidates_[candidate].unit;
  const ir::Value& patch = scatter.operands[1];
  if (unit.route != Route::Kernel || unit.domain.size() != 1 || patch.rank() == 0 || unit.domain[0] != patch.shape()[0])
    return false;
  if (is_better_through_tables(routing_, scatter)) return false;
  bool is_consumer = false;
  for (const auto& [source, aligned] : reads.aligned) {
    const auto producer = candidate_of_.find(&source.node());
    if (producer == candidate_of_.end() || producer->second != candidate) continue;
    if (aligned == 0) return false;
    is_consumer = true;
  }
  double work = 0;
  for (const ir::NodePtr& member : unit.nodes) work += work_of(*member);
  return is_consumer && scatter.as<ir::op::Scatter>()->combine == ir::Combine::Add &&
         ir::byte_width(patch.dtype()) >= 4 && !unit.reads.contains(scatter.operands[0]) &&
         cost::scatters_from_steps(routing_.target(), routing_.elements(unit.domain), work,
                                   routing_.elements(patch.shape()));
}

void Fusion::add_stored(const ir::NodePtr& node) {
  const Reads reads = reads_of(*node);
  const Route route = routing_.of(scope_, *node);
  const Shape& shape = node->types[0].shape;
  Shape domain;
  std::size_t chosen = candidates_.size();
  if (route == Route::Kernel) {
    domain.assign(shape.begin(), shape.begin() + parallel_axes(routing_, scope_, *node));
    const std::size_t first = std::max(earliest(reads), available_from_[node.get()]);
    for (std::size_t k = first; k < candidates_.size() && routing_.options().fuse; ++k) {
      if (k != first && k + cost::sibling_kernels < candidates_.size()) continue;
      if (const std::optional<std::size_t> axes = joined_axes(k, *node, domain, reads)) {
        domain.resize(*axes);
        chosen = k;
        break;
      }
    }
  }
  if (route == Route::Patch && scatters_from(earliest(reads), *node, reads)) {
    chosen = earliest(reads);
    domain = candidates_[chosen].unit.domain;
    candidates_[chosen].unit.route = Route::Patch;
  }
  if (chosen == candidates_.size()) candidates_.push_back({{.route = route, .nodes = {}, .domain = {}, .reads = {}}});

  Candidate& candidate = candidates_[chosen];
  candidate.unit.nodes.push_back(node);
  candidate.unit.domain = domain;
  candidate.size += reads.size;
  candidate.computed.insert(reads.computed.begin(), reads.computed.end());
  for (const auto& [source, axes] : reads.aligned) {
    const auto producer = candidate_of_.find(&source.node());
    if (producer == candidate_of_.end() || producer->second != chosen) candidate.unit.reads.insert(source);
  }
  candidate_of_[node.get()] = available_from_[node.get()] = chosen;
}

// The host takes a value as soon as it can, so that a failed check stops the call before the work that relies on it.
void Fusion::add_host_value(const ir::NodePtr& node) {
  Unit unit{.route = Route::HostValue, .nodes = {node}, .domain = {}, .reads = {}};
  ir::Values needed = ir::results_of(node);
  if (const auto* requirement = node->as<ir::op::Require>()) {
    needed.clear();
    std::vector<Size> sizes = requirement->details;
    sizes.insert(sizes.end(), {requirement->left, requirement->right});
    for (const Size& size : sizes) {
      for (const ir::Symbol& symbol : size.symbols()) needed.push_back(ir::value_of(symbol));
    }
    // What passes through the check may itself be a size.
    if (node->types[0] == ir::Type{i64, {}}) {
      for (const auto& [source, axes] : reads_of(*node).aligned) needed.push_back(source);
    }
  }
  std::size_t after = 0;
  for (const ir::Value& value : needed) {
    for (const ir::Value& source : value.node_ptr() == node ? sources_of(value) : std::unordered_set{value}) {
      unit.reads.insert(source);
      if (const auto found = candidate_of_.find(&source.node()); found != candidate_of_.end())
        after = std::max(after, found->second);
      if (const auto found = host_after_.find(&source.node()); found != host_after_.end())
        after = std::max(after, found->second);
    }
  }
  candidates_[after].host_values_after.push_back(std::move(unit));
  host_after_[node.get()] = after;
  available_from_[node.get()] = std::max(available_from_[node.get()], after + 1);
}

std::vector<Unit> Fusion::units() {
  candidates_.push_back({{.route = Route::HostValue, .nodes = {}, .domain = {}, .reads = {}}});
  for (const ir::NodePtr& node : scope_.nodes) {
    // A check comes before the node that makes it; a value is read back after.
    const bool is_check = node->as<ir::op::Require>() != nullptr;
    if (is_check) add_host_value(node);
    if (storage_.stored.contains(node.get())) add_stored(node);
    if (!is_check && host_values_.contains(node.get())) add_host_value(node);
  }
  std::vector<Unit> units;
  for (Candidate& candidate : candidates_) {
    if (!candidate.unit.nodes.empty()) units.push_back(std::move(candidate.unit));
    std::ranges::move(candidate.host_values_after, std::back_inserter(units));
  }
  return units;
}

}  // namespace abreast::codegen
