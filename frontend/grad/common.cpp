#include "frontend/grad/common.h"

#include <algorithm>
#include <cmath>

#include "ir/op_fields.h"

namespace abreast::autodiff {

NoDerivative::NoDerivative(const Node& node)
    : Error((node.name.empty() ? std::string(ir::op_name(node)) : node.name) + " has no derivative") {}

Value without_derivative(const Value& x, const std::string& what) {
  const Value same = ir::bitcast(ir::bitcast(x, x.dtype() == f32 ? u32 : u64), x.dtype());
  return Value(ir::make_node(same.node().op, same.node().operands, same.node().types, what));
}

Value placeholder(const Type& type) { return Value(ir::make_node(op::Input{}, {}, {type})); }

Value plus(const Value& a, const Value& b) {
  if (a && b) return a + b;
  return a ? a : b;
}

Value or_zeros(const Value& x, const Type& type) { return x ? x : ir::zeros(type); }

Value scaled(const Value& x, const Value& factor) {
  if (!x || !factor) return {};
  const std::optional<ir::Literal> known = ir::uniform_value(factor);
  if (known && known->to_real() == 1) return x;
  if (known && known->to_real() == -1) return -x;
  return known && std::isnormal(known->to_real()) ? x * factor : ir::apply("strong_multiply", {x, factor});
}

Value spread_over(const Value& x, const Value& leading) {
  return ir::view(leading, ir::identity_axes(leading.rank()), x.shape());
}

Value kept_where(const Value& condition, const Value& x) { return ir::select(condition, x, ir::like(x, 0)); }

Value flipped(const Value& x) { return ir::slice(x, x.rank() - 1, x.shape().back() - 1, x.shape().back(), -1); }

Value delayed(const Value& x, double first) {
  const int axis = x.rank() - 1;
  Shape column = x.shape();
  column.back() = 1;
  return ir::slice(ir::concat({ir::full(column, ir::Literal::real(x.dtype(), first)), x}, axis), axis, 0,
                   x.shape().back());
}

Value indicator(const Value& a, const Value& b) { return ir::cast(ir::equal(a, b), a.dtype()); }

std::vector<const op::Require*> size_checks(const Value& x) {
  constexpr int max_depth = 64;
  std::vector<const op::Require*> checks;
  const Node* node = &x.node();
  for (int depth = 0; depth < max_depth && node->operands.size() == 1; ++depth) {
    const auto* require = node->as<op::Require>();
    // An op checks its operands just before it uses them, so the first run of checks is all that it relies on.
    if (require == nullptr && !checks.empty() && node->as<op::View>() == nullptr) break;
    if (require != nullptr && require->failure.kind != ir::Failure::Kind::Assertion) checks.push_back(require);
    node = &node->operands[0].node();
  }
  return checks;
}

Value checked_like(Value x, const Value& model) {
  for (const op::Require* check : size_checks(model)) x = ir::require(x, *check);
  return x;
}

bool known_outside(const Size& size, const Value& target) {
  const std::vector<ir::Symbol> symbols = size.symbols();
  return std::all_of(symbols.begin(), symbols.end(), [&](const ir::Symbol& symbol) {
    const auto mentions = [&](const Size& extent) { return extent.depends_on(symbol); };
    return ir::is_leaf(ir::value_of(symbol).node()) ||
           std::any_of(target.shape().begin(), target.shape().end(), mentions);
  });
}

std::optional<Size> greatest_length(const Size& length, ir::Binder binder) {
  return ir::bounds(length,
                    [&](const ir::Symbol& symbol) {
                      return ir::value_of(symbol).node().varies_in(binder) ? std::optional(ir::Bounds{}) : std::nullopt;
                    })
      .upper;
}

std::optional<std::size_t> place_in(const Values& values, const Value& value) {
  const auto found = std::find(values.begin(), values.end(), value);
  return found == values.end() ? std::nullopt : std::optional<std::size_t>(found - values.begin());
}

Value add_state(op::Loop& loop, const Type& type, const std::string& name) {
  const op::Param param{loop.binder(), static_cast<int>(loop.states.size()) + 1};
  return loop.states.emplace_back(ir::make_node(param, {}, {type}, name));
}

std::string derived_name(std::string_view derivative, const Value& state) {
  const std::string& name = state.node().name;
  return name.empty() ? name : "the " + std::string(derivative) + " of " + name;
}

Size steps_run(const NodePtr& loop) {
  const op::Loop& body = *loop->as<op::Loop>();
  return body.until ? Size(ir::symbol_of(ir::results_of(loop).back())) : body.trips;
}

Size first_differentiated_step(const NodePtr& loop) {
  const std::int64_t kept = loop->as<op::Loop>()->truncate_gradient;
  return kept == 0 ? 0 : ir::max(steps_run(loop) - kept, 0);
}

}  // namespace abreast::autodiff
