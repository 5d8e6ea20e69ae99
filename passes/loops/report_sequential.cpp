#include "passes/loops/report_sequential.h"

#include <algorithm>

#include "passes/loops/accumulation.h"
#include "passes/loops/affine.h"
#include "passes/loops/remarks.h"

namespace abreast::passes {
namespace {

constexpr std::string_view ends_early = "each step runs only if `until` was false in the step before";

/// Whether the op can be a link of an accumulation, or is a check that may be gone once the sizes are known.
bool may_accumulate(const NodePtr& node) {
  if (!node->as<op::Scalar>()) {
    return node->as<op::Param>() || node->as<op::Require>() || node->as<op::View>() || node->as<op::Update>() ||
           node->as<op::Scatter>() || node->as<op::Cond>();
  }
  constexpr Core links[] = {Core::Add, Core::Sub, Core::Min, Core::Max, Core::And, Core::Or, Core::Select};
  const Core core = core_of(Value(node));
  return std::count(std::begin(links), std::end(links), core) > 0 ||
         (core == Core::Mul && !ir::is_float(node->types[0].dtype));
}

bool is_true_recurrence(const op::Loop& loop, const Dependences& dependences, const Carried& carried) {
  if (!carried.is_cycle || find_accumulation(loop, dependences, carried) || is_affine(dependences, carried)) {
    return false;
  }
  const auto is_check = [](const NodePtr& node) { return node->as<op::Require>() != nullptr; };
  return std::none_of(carried.nodes.begin(), carried.nodes.end(), is_check) ||
         !std::all_of(carried.nodes.begin(), carried.nodes.end(), may_accumulate);
}

/// Empty if the loop has nothing that is sure to keep it sequential.
std::string obstacle(const op::Loop& loop, const Dependences& dependences) {
  constexpr int max_named = 4;
  if (loop.until) return std::string(ends_early);
  std::string text;
  int named = 0;
  for (const Carried& carried : dependences.carried()) {
    if (named == max_named || !is_true_recurrence(loop, dependences, carried)) continue;
    text += (named++ == 0 ? "" : "; ") + describe_cycle(loop, carried);
  }
  return text;
}

std::string why_sequential(const op::Loop& loop) {
  const Dependences dependences(loop);
  if (std::string reason = obstacle(loop, dependences); !reason.empty()) return reason;
  const std::vector<Carried>& carried = dependences.carried();
  if (carried.empty()) return "the pass find_maps is off";
  const auto by_size = [](const Carried& a, const Carried& b) { return a.nodes.size() < b.nodes.size(); };
  return describe_cycle(loop, *std::max_element(carried.begin(), carried.end(), by_size));
}

[[noreturn]] void refuse(const Node& loop, const std::string& reason) {
  throw Error((loop.name.starts_with("scan") ? "" : "scan ") + loop.name + ": it must be parallel, but " + reason);
}

}  // namespace

Program reject_recurrences(const Program& program) {
  for (const NodePtr& node : ir::reachable(program.outputs)) {
    const auto* loop = node->as<op::Loop>();
    if (!loop || !loop->must_be_parallel) continue;
    if (const std::string reason = obstacle(*loop, Dependences(*loop)); !reason.empty()) refuse(*node, reason);
  }
  return program;
}

Program report_sequential(const Program& program, Context& context) {
  for (const NodePtr& node : ir::reachable(program.outputs)) {
    const auto* loop = node->as<op::Loop>();
    if (!loop || loop->parallel || loop->role != op::Loop::Role::Plain) continue;
    const std::string reason = why_sequential(*loop);
    if (loop->must_be_parallel) refuse(*node, reason);
    remark(context, *node, "sequential: " + reason);
  }
  return program;
}

}  // namespace abreast::passes
