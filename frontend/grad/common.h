// The IR's vocabulary, and the small builders that derivatives share.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "abreast/error.h"
#include "ir/build.h"

namespace abreast::autodiff {

namespace op = ir::op;
using ir::AxisMap;
using ir::Combine;
using ir::Core;
using ir::Monoid;
using ir::Node;
using ir::NodePtr;
using ir::Shape;
using ir::Size;
using ir::Type;
using ir::Value;
using ir::Values;

/// What the reverse rules may ask about a value.
struct Activity {
  using Test = std::function<bool(const Value&)>;

  /// Whether a derivative flows through it.
  Test is_active;
  /// Whether it flows into a side of a `where`, so that its NaNs may belong to elements that are not chosen.
  Test may_be_masked = [](const Value&) { return false; };
};

/// Its message names the op. The public functions put their own name before it.
class NoDerivative : public Error {
 public:
  explicit NoDerivative(const Node& node);
};

/// x, but a derivative through it is an error that says `what` has none.
Value without_derivative(const Value& x, const std::string& what);

/// A leaf that is replaced before anything is compiled.
Value placeholder(const Type& type);

// Here an empty Value is a zero that costs nothing.
Value plus(const Value& a, const Value& b);
Value or_zeros(const Value& x, const Type& type);
/// A link of the chain rule: x * factor, but 0 where either is, even if the other is infinite or NaN.
Value scaled(const Value& x, const Value& factor);

/// x where the condition holds, and 0 elsewhere.
Value kept_where(const Value& condition, const Value& x);
/// `leading` has the first axes of x, and is repeated along the others.
Value spread_over(const Value& x, const Value& leading);
/// Along the last axis.
Value flipped(const Value& x);
/// Along the last axis: `first`, and then all of x but its last element.
Value delayed(const Value& x, double first);
/// 1 where a == b, and 0 elsewhere, in their type.
Value indicator(const Value& a, const Value& b);

/// The checks of size that x has passed, in the ops of one operand that led to it.
std::vector<const op::Require*> size_checks(const Value& x);
/// x after the size checks of `model`. A window that is in range only thanks to them must not be touched before them.
Value checked_like(Value x, const Value& model);

/// Whether the size can be computed outside a branch where `target` can.
bool known_outside(const Size& size, const Value& target);

/// The most that a length which varies can be, whatever the step.
std::optional<Size> greatest_length(const Size& length, ir::Binder binder);

std::optional<std::size_t> place_in(const Values& values, const Value& value);

/// Adds a state to a loop being built, and gives its Param.
Value add_state(op::Loop& loop, const Type& type, const std::string& name = {});
/// What explain() calls the state that carries a derivative of this one: "the gradient of h".
std::string derived_name(std::string_view derivative, const Value& state);
/// The number of steps that the loop runs.
Size steps_run(const NodePtr& loop);
/// The first step that its gradient flows through.
Size first_differentiated_step(const NodePtr& loop);

}  // namespace abreast::autodiff
