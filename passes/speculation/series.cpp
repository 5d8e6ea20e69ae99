#include "passes/speculation/series.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "ir/op_traits.h"
#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

/// Each chunk can work these out again for nothing, and sizes keep their bounds.
bool is_addressing(const Node& node) {
  return ir::is_view(node) || node.as<op::SizeValue>() || (node.as<op::Index>() && node.types[0].shape.empty());
}

}  // namespace

std::optional<Series> Series::of(Maps maps, const Values& captures) {
  Series series;
  series.maps_ = std::move(maps);
  const auto differs = [&](const auto& what) {
    return std::ranges::any_of(series.maps_, [&](const op::Loop* map) { return varies(what, *map); });
  };

  Values computed;
  std::unordered_set<Value> seen;
  for (Values pending = captures; !pending.empty();) {
    const Value value = std::move(pending.back());
    pending.pop_back();
    if (value.as<op::Param>() || !seen.insert(value).second) continue;
    if (!differs(value)) {
      if (!value.node().operands.empty() || value.as<op::Loop>()) series.sources_.push_back(value);
    } else if (is_addressing(value.node())) {
      for (Value& input : ir::strict_inputs(value.node())) pending.push_back(std::move(input));
    } else if (differs(value.shape())) {
      return std::nullopt;
    } else {
      computed.push_back(value);
    }
  }
  if (computed.empty()) return series;

  const Values stacks = series.gathered([&](const Size& one) { return series.in(one, computed); });
  for (std::size_t k = 0; k < stacks.size(); ++k) series.stacks_.emplace(computed[k], stacks[k]);
  series.sources_.insert(series.sources_.end(), stacks.begin(), stacks.end());
  return series;
}

Size Series::count(const Maps& maps) {
  Size count = 1;
  for (const op::Loop* map : maps) count = count * map->trips;
  return count;
}

Values Series::in(const Size& series, const Values& values) const {
  if (maps_.empty()) return values;
  ir::Substitution replacements;
  Size rest = series;
  for (std::size_t k = maps_.size() - 1; k > 0; --k) {
    const Size& trips = maps_[k]->trips;
    replacements.emplace(maps_[k]->index, ir::from_size(ir::max(ir::min(ir::mod(rest, trips), trips - 1), 0)));
    rest = ir::floor_div(rest, trips);
  }
  replacements.emplace(maps_[0]->index, ir::from_size(rest));
  for (const auto& [value, stack] : stacks_) replacements.emplace(value, ir::pick(stack, 0, series));
  return ir::substitute(values, replacements);
}

Values Series::gathered(const std::function<Values(const Size&)>& values, const std::string& name) const {
  return maps_.empty() ? values(0) : ir::map(count(), values, name);
}

Value Series::own(const Value& gathered) const {
  Size series = 0;
  for (const op::Loop* map : maps_) series = series * map->trips + step_index(*map);
  return maps_.empty() ? gathered : ir::pick(gathered, 0, series);
}

}  // namespace abreast::passes
