#include "frontend/reports/widening.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "frontend/reports/source_line.h"
#include "ir/build.h"
#include "ir/op_traits.h"

namespace abreast::frontend {
namespace {

constexpr std::string_view mark = " widens f32 to f64, since ";

std::string describe(const ir::Value& cause) {
  const ir::Value* source = &cause;
  while (source->node().name.empty() && ir::is_view(source->node())) source = &source->operand(0);
  const ir::Node& node = source->node();
  const std::string_view type = ir::name_of(cause.dtype());
  if (!node.name.empty() && node.types.size() == 1) return fmt::format("{} is {}", node.name, type);
  if (node.as<ir::op::Constant>() != nullptr) return fmt::format("a constant is {}", type);
  if (ir::core_of(*source) == ir::Core::Select) return fmt::format("a where is {}", type);
  return fmt::format("another operand is {}", type);
}

bool is_widening(const ir::NodePtr& node) {
  return ir::core_of(ir::Value(node)) == ir::Core::Cast && node->name.find(mark) != std::string::npos;
}

}  // namespace

ir::Value widened(std::string_view op, const ir::Value& x, const ir::Value& cause) {
  const ir::op::Scalar cast = {&ir::scalar_op(ir::Core::Cast)};
  return ir::Value(ir::make_node(cast, {x}, {{f64, x.shape()}}, fmt::format("{}{}{}", op, mark, describe(cause))));
}

std::string explain_widening(const ir::Values& outputs) {
  constexpr std::size_t most_listed = 4;
  std::vector<std::string> lines;
  // The nodes that are f64 on account of some widening. One that meets these is no news.
  std::unordered_set<const ir::Node*> wide;
  for (const ir::NodePtr& node : ir::reachable(outputs)) {
    const auto is_wide = [&](const ir::Value& x) { return wide.contains(&x.node()); };
    const bool follows = std::ranges::any_of(node->operands, is_wide);
    for (const ir::Value& operand : node->operands) {
      const ir::Value* cast = &operand;
      while (ir::is_view(cast->node())) cast = &cast->operand(0);
      if (ir::is_view(*node) || !is_widening(cast->node_ptr())) continue;
      wide.insert(node.get());
      const std::optional<std::string> source = source_line(ir::origin_of(cast->node_ptr()));
      const std::string line =
          fmt::format("  - {}{}{}\n", cast->node().name, node->open_binders.empty() ? "" : ", in a loop",
                      source ? ", at " + *source : "");
      if (!follows && lines.size() < most_listed && std::ranges::count(lines, line) == 0) lines.push_back(line);
    }
    if (follows && node->types[0].dtype == f64) wide.insert(node.get());
  }
  if (lines.empty()) return {};
  return fmt::format("Types:\n{}  - to stay in f32, cast that operand, or give a draw or a constant its dtype\n",
                     fmt::join(lines, ""));
}

}  // namespace abreast::frontend
