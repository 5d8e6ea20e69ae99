// The checks are ordinary Requires, so they run on any device and inside loops. An op's users wait for its check, so
// the failure that is reported is at the source of the values, not downstream.
#include "frontend/function/finite_checks.h"

#include <fmt/format.h>

#include <unordered_map>

#include "frontend/reports/source_line.h"
#include "ir/build.h"
#include "ir/op_traits.h"
#include "ir/rewrite.h"

namespace abreast::frontend {
namespace {

using ir::Value;
using ir::Values;

/// The other ops only move values.
bool computes(const ir::Node& node) {
  if (const auto* scalar = node.as<ir::op::Scalar>()) return scalar->op->core != ir::Core::Select;
  if (const auto* update = node.as<ir::op::Update>()) return update->combine == ir::Combine::Add;
  if (const auto* scatter = node.as<ir::op::Scatter>()) return scatter->combine == ir::Combine::Add;
  return ir::kind_of(node) == ir::OpKind::Whole;
}

Value is_finite(const Value& x) {
  const Value infinity = ir::full(x.shape(), ir::Literal::highest(x.dtype()));
  return ir::less(ir::apply(ir::Core::Abs, {x}), infinity);
}

Value reduce_all(ir::Monoid monoid, const Value& x) { return x.rank() == 0 ? x : ir::reduce(monoid, {x}, x.rank())[0]; }

/// How many elements of one of the node's results are newly not finite.
ir::Size count_new(const ir::Node& node, const Value& result) {
  Value fresh = ir::apply(ir::Core::Not, {is_finite(result)});
  for (const Value& operand : node.operands) {
    if (!ir::is_float(operand.dtype())) continue;
    const Value finite = is_finite(operand);
    fresh = ir::apply(ir::Core::And, {fresh, node.as<ir::op::Scalar>() ? finite : reduce_all(ir::Monoid::Min, finite)});
  }
  return ir::as_size(reduce_all(ir::Monoid::Sum, ir::cast(fresh, i64)));
}

class Checker {
 public:
  explicit Checker(const Values& outputs) {
    for (const ir::NodePtr& node : ir::reachable(outputs)) {
      if (const auto* loop = node->as<ir::op::Loop>()) loops_.emplace(loop->binder(), node);
    }
  }

  std::optional<Values> operator()(const ir::NodePtr& node) const {
    if (!computes(*node)) return std::nullopt;
    Values results = ir::results_of(node);
    for (Value& result : results) {
      if (ir::is_float(result.dtype())) result = ir::require(result, requirement(node, count_new(*node, result)));
    }
    return results;
  }

 private:
  ir::op::Require requirement(const ir::NodePtr& node, const ir::Size& count) const {
    std::vector<ir::Size> details = {count};
    std::string message = ir::escape_braces(ir::op_name(*node));
    if (!node->name.empty()) message += fmt::format(" (\"{}\")", ir::escape_braces(node->name));
    message += ": made {} NaN or infinite value(s) from finite operands";
    for (const ir::Binder binder : node->open_binders) {
      if (details.size() == ir::Failure::max_details) break;
      const ir::Node& loop = *loops_.at(binder);
      details.push_back(ir::as_size(loop.as<ir::op::Loop>()->index));
      message += fmt::format(", in step {{}} of {}", loop.name.empty() ? "a scan" : ir::escape_braces(loop.name));
    }
    const std::optional<std::string> line = source_line(ir::origin_of(node));
    message += line ? ", at " + ir::escape_braces(*line)
                    : "; for its source line, call record_source_lines() first, and build C++ with -g";
    return {count, ir::op::Require::Relation::AtMost, 0, {ir::Failure::Kind::Assertion, message}, details};
  }

  std::unordered_map<ir::Binder, ir::NodePtr> loops_;
};

}  // namespace

Values with_finite_checks(const Values& outputs) {
  const Checker checker(outputs);
  return ir::rewrite(outputs, [&](const ir::NodePtr& node, const ir::Node& /*original*/) { return checker(node); });
}

}  // namespace abreast::frontend
