// Scalar ops: folding, expansion and placement.
#include <algorithm>

#include "codegen/backend.h"
#include "codegen/kernel/builder.h"
#include "ir/build.h"

namespace abreast::codegen::kernel {
namespace {

DType result_type(const ir::ScalarOp& op, DType operand, DType asked) {
  if (op.core == Core::Cast || op.core == Core::Bitcast) return asked;
  return op.predicate ? boolean : operand;
}

/// Whether `x op right` is x for every x.
bool is_neutral(Core core, ir::Literal right) {
  const DType type = right.type();
  switch (core) {
    case Core::Add: return right == ir::Literal::real(type, -0.0);
    case Core::Sub:
    case Core::Or:
    case Core::Xor:
    case Core::ShiftLeft:
    case Core::ShiftRight: return right.bits() == 0;
    case Core::Mul:
    case Core::Div:
    case Core::FloorDiv: return right == ir::Literal::real(type, 1);
    case Core::And: return right == ir::Literal::integer(type, -1);
    default: return false;
  }
}

/// Whether `x op right` is `right` for every x.
bool is_absorbing(Core core, ir::Literal right) {
  if (ir::is_float(right.type())) return false;
  if (core == Core::Or) return right == ir::Literal::integer(right.type(), -1);
  return (core == Core::Mul || core == Core::And) && right.bits() == 0;
}

}  // namespace

std::optional<ir::Literal> Builder::constant_of(Id value) const {
  const Instruction& instruction = built_.kernel[value];
  if (instruction.code != Code::Constant) return std::nullopt;
  return instruction.literal;
}

Id Builder::constant(ir::Literal value) {
  return numbered({.code = Code::Constant, .type = value.type(), .literal = value}, 0);
}

Id Builder::apply(const ir::ScalarOp& op, std::vector<Id> operands, DType result) {
  const DType operand_type = type(operands.back());
  result = result_type(op, operand_type, result);
  if (op.commutative) {
    std::ranges::sort(operands, {}, [&](Id id) { return std::pair(constant_of(id).has_value(), id); });
  }
  if (const std::optional<Id> folded = fold(op, operands, result)) return *folded;
  if (op.core == Core::None && !(ir::is_float(operand_type) && is_native(op, target_))) return expand(op, operands);

  std::size_t depth = bodies_[open_.back()].floor;
  for (const Id operand : operands) depth = std::max(depth, depth_of(operand));
  return numbered({.code = Code::Scalar, .type = result, .operands = std::move(operands), .op = &op}, depth);
}

std::optional<Id> Builder::fold(const ir::ScalarOp& op, const std::vector<Id>& operands, DType result) {
  std::vector<ir::Literal> literals;
  for (const Id operand : operands) {
    if (const auto literal = constant_of(operand)) literals.push_back(*literal);
  }
  if (literals.size() == operands.size()) return constant(op.evaluate(literals, result));

  const Id first = operands[0];
  if (op.core == Core::Select) {
    if (const auto known = constant_of(first)) return operands[known->bits() != 0 ? 1 : 2];
    if (operands[1] == operands[2]) return operands[1];
  }
  // So sigmoid and softplus of x and of -x share their exponential.
  if (const Instruction& inner = built_.kernel[first];
      op.core == Core::Abs && inner.code == Code::Scalar && inner.op->core == Core::Neg && ir::is_float(result))
    return apply(op, {inner.operands[0]}, result);
  if (op.core == Core::Cast || op.core == Core::Bitcast) {
    if (type(first) == result) return first;
    const Instruction& inner = built_.kernel[first];
    const bool undoes_widening = op.core == Core::Cast && inner.op == &op && inner.type == i64 && result == i32;
    if (undoes_widening && type(inner.operands[0]) == i32) return inner.operands[0];
  }
  if (const auto right = operands.size() == 2 ? constant_of(operands[1]) : std::nullopt) {
    if (is_neutral(op.core, *right)) return first;
    if (is_absorbing(op.core, *right)) return operands[1];
  }
  return std::nullopt;
}

Id Builder::expand(const ir::ScalarOp& op, const std::vector<Id>& operands) {
  ir::expect(op.expand != nullptr, "an op that the target lacks has no expansion");
  const DType operand_type = type(operands.back());
  ir::Program& formula = expansions_[{&op, operand_type}];
  if (formula.outputs.empty()) {
    for (int k = 0; k < op.arity; ++k) formula.inputs.push_back(ir::input("", operand_type, {}));
    formula.outputs = {op.expand(formula.inputs)};
  }

  std::unordered_map<ir::Value, Id> values;
  for (std::size_t k = 0; k < operands.size(); ++k) values[formula.inputs[k]] = operands[k];
  for (const ir::NodePtr& node : ir::reachable(formula.outputs)) {
    const ir::Value value(node);
    if (const auto* data = node->as<ir::op::Constant>()) {
      values[value] = constant(data->data->get(0));
    } else if (const auto* scalar = node->as<ir::op::Scalar>()) {
      std::vector<Id> inner;
      inner.reserve(node->operands.size());
      for (const ir::Value& operand : node->operands) inner.push_back(values.at(operand));
      values[value] = apply(*scalar->op, std::move(inner), value.dtype());
    }
  }
  return values.at(formula.outputs[0]);
}

}  // namespace abreast::codegen::kernel
