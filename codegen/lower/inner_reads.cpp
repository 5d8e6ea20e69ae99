#include "codegen/lower/inner_reads.h"

#include <algorithm>
#include <unordered_set>

#include "cost/model.h"
#include "ir/op_traits.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using ir::Values;

bool contains(const Values& values, const Value& value) { return std::ranges::find(values, value) != values.end(); }

/// Adds the views of the tensor in the node's regions, and says whether nothing else there uses it.
bool collect_views(const ir::Scope& scope, const ir::Node& node, const Value& tensor, Values& views) {
  const auto regions = scope.regions.find(&node);
  if (regions == scope.regions.end()) return true;
  for (const ir::Scope& region : regions->second) {
    if (!contains(region.captures, tensor)) continue;
    if (contains(region.results, tensor)) return false;
    for (const ir::NodePtr& inner : region.nodes) {
      if (!collect_views(region, *inner, tensor, views)) return false;
      if (!contains(inner->operands, tensor)) continue;
      if (inner->as<op::View>() == nullptr) return false;
      views.emplace_back(inner);
    }
  }
  return true;
}

/// An index that is out of range becomes 0, which is then in range. A region is sure to check one only if it is a
/// scalar. A requirement has no such way out: what it guards may not be read before it.
bool is_harmless(const Value& value, SizeFacts& facts) {
  if (const auto* index = value.as<op::Index>()) return value.rank() == 0 && facts.at_most(index->window, index->bound);
  return value.as<op::View>() != nullptr || value.as<op::Reshape>() != nullptr || value.as<op::Scalar>() != nullptr ||
         value.as<op::SizeValue>() != nullptr || value.as<op::Constant>() != nullptr;
}

}  // namespace

std::optional<InnerReads> find_inner_reads(const ir::Scope& scope, const ir::Node& node, const Value& tensor,
                                           SizeFacts& facts) {
  InnerReads reads;
  const auto is_small = [&](const Value& view) {
    const auto is_on_host = [&](const ir::Size& extent) { return facts.on_host(extent); };
    return std::ranges::all_of(view.shape(), is_on_host) && is_small_part(view, tensor, facts);
  };
  if (!collect_views(scope, node, tensor, reads.views) || !std::ranges::all_of(reads.views, is_small))
    return std::nullopt;

  const Values outside = ir::inputs_in(scope, node);
  std::unordered_set<Value> seen = {tensor};
  for (Values pending = reads.views; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (!seen.insert(value).second) continue;
    if (contains(outside, value)) {
      reads.needs.push_back(value);
      continue;
    }
    if (!is_harmless(value, facts) || std::ssize(seen) > cost::deepest_fusion) return std::nullopt;
    std::ranges::copy(ir::strict_inputs(value.node()), std::back_inserter(pending));
  }
  return reads;
}

bool is_small_part(const Value& part, const Value& whole, SizeFacts& facts) {
  const ir::Size count = ir::product(part.shape()), all = ir::product(whole.shape());
  const bool comes_from_data = !facts.assumptions().estimate(count) && count != all;
  return comes_from_data || cost::is_small_patch(facts.magnitude(count), facts.magnitude(all));
}

}  // namespace abreast::codegen
