// The builders of ir/build.h, but for views (build_views.cpp) and sizes as values (build_sizes.cpp).
#include "ir/build.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/op_fields.h"
#include "ir/verify.h"

namespace abreast::ir {
namespace {

Values make_all(Op op, Values operands, std::vector<Type> types, std::string name = {}) {
  const NodePtr node = make_node(std::move(op), std::move(operands), std::move(types), std::move(name));
  verify(*node);
  return results_of(node);
}

Value make(Op op, Values operands, Type type, std::string name = {}) {
  return make_all(std::move(op), std::move(operands), {std::move(type)}, std::move(name))[0];
}

/// For ops whose types follow from their operands.
Values infer(Op op, Values operands, std::string name = {}) {
  std::vector<Type> types = result_types(op, operands);
  return results_of(make_node(std::move(op), std::move(operands), std::move(types), std::move(name)));
}

Values joined(Values first, const Values& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

Value number_for(const Value& model, double value) { return constant(Literal::real(model.dtype(), value)); }

}  // namespace

Value input(std::string name, DType dtype, const std::vector<std::optional<std::int64_t>>& extents) {
  Shape shape;
  for (const std::optional<std::int64_t>& extent : extents) {
    const std::string extent_name = name + ".shape[" + std::to_string(shape.size()) + "]";
    shape.push_back(extent ? Size(*extent) : Size(symbol_of(make(op::Extent{}, {}, {i64, {}}, extent_name))));
  }
  return make(op::Input{}, {}, {dtype, std::move(shape)}, std::move(name));
}

Value constant(Array data) { return infer(op::Constant{std::make_shared<const Array>(std::move(data))}, {})[0]; }

Value constant(Literal value) { return constant(Array::scalar(value)); }

Value full(const Shape& shape, Literal value) { return view(constant(value), {}, shape); }

Value zeros(const Type& type) { return full(type.shape, Literal::integer(type.dtype, 0)); }

Value like(const Value& model, double value) { return full(model.shape(), Literal::real(model.dtype(), value)); }

std::optional<Literal> uniform_value(const Value& x) {
  const Value* source = &x;
  while (source->as<op::View>() != nullptr || source->as<op::Reshape>() != nullptr) source = &source->operand(0);
  const auto* found = source->as<op::Constant>();
  if (found == nullptr || found->data->bytes.empty()) return std::nullopt;
  const std::vector<std::byte>& bytes = found->data->bytes;
  if (!std::equal(bytes.begin() + byte_width(x.dtype()), bytes.end(), bytes.begin())) return std::nullopt;
  return found->data->get(0);
}

Core core_of(const Value& value) {
  const auto* scalar = value.as<op::Scalar>();
  return scalar != nullptr ? scalar->op->core : Core::None;
}

Value iota(const Size& length) { return make(op::Iota{}, {}, {i64, {length}}); }

Value positions(const Shape& shape, int axis) {
  return broadcast(iota(shape.at(static_cast<std::size_t>(axis))), shape, {axis});
}

Value apply(const ScalarOp& op, Values operands) {
  expect(op.core != Core::Cast && op.core != Core::Bitcast, "a cast needs a type");
  const auto tensor = std::find_if(operands.begin(), operands.end(), [](const Value& x) { return x && x.rank() > 0; });
  if (tensor != operands.end()) {
    for (Value& operand : operands) {
      if (operand && operand.rank() == 0) operand = view(operand, {}, tensor->shape());
    }
  }
  return infer(op::Scalar{&op}, std::move(operands))[0];
}

Value apply(std::string_view name, Values operands) { return ir::apply(scalar_op(name), std::move(operands)); }

Value apply(Core core, Values operands) { return ir::apply(scalar_op(core), std::move(operands)); }

Value cast(const Value& x, DType dtype) {
  return x.dtype() == dtype ? x : make(op::Scalar{&scalar_op(Core::Cast)}, {x}, {dtype, x.shape()});
}

Value bitcast(const Value& x, DType dtype) {
  return x.dtype() == dtype ? x : make(op::Scalar{&scalar_op(Core::Bitcast)}, {x}, {dtype, x.shape()});
}

Value select(const Value& condition, const Value& if_true, const Value& if_false) {
  return apply(Core::Select, {condition, if_true, if_false});
}

Value less(const Value& a, const Value& b) { return apply(Core::Less, {a, b}); }
Value less_equal(const Value& a, const Value& b) { return apply(Core::LessEqual, {a, b}); }
Value equal(const Value& a, const Value& b) { return apply(Core::Equal, {a, b}); }
Value operator-(const Value& a) { return apply(Core::Neg, {a}); }
Value operator+(const Value& a, const Value& b) { return apply(Core::Add, {a, b}); }
Value operator-(const Value& a, const Value& b) { return apply(Core::Sub, {a, b}); }
Value operator*(const Value& a, const Value& b) { return apply(Core::Mul, {a, b}); }
Value operator/(const Value& a, const Value& b) { return apply(Core::Div, {a, b}); }
Value operator+(const Value& a, double b) { return a + number_for(a, b); }
Value operator-(const Value& a, double b) { return a - number_for(a, b); }
Value operator*(const Value& a, double b) { return a * number_for(a, b); }
Value operator/(const Value& a, double b) { return a / number_for(a, b); }
Value operator+(double a, const Value& b) { return number_for(b, a) + b; }
Value operator-(double a, const Value& b) { return number_for(b, a) - b; }
Value operator*(double a, const Value& b) { return number_for(b, a) * b; }
Value operator/(double a, const Value& b) { return number_for(b, a) / b; }

Value reshape(const Value& x, Shape shape) {
  return shape == x.shape() ? x : make(op::Reshape{}, {x}, {x.dtype(), std::move(shape)});
}

Value concat(const Values& parts, int axis) { return infer(op::Concat{axis}, parts)[0]; }

Value update(const Value& x, const Value& patch, std::vector<AxisMap> axes, Combine combine) {
  return infer(op::Update{std::move(axes), combine}, {x, patch})[0];
}

Value checked_index(const Value& index, const Size& bound, const Size& window, Failure failure) {
  return infer(op::Index{bound, window, std::move(failure)}, {index})[0];
}

Value gather(const Value& x, const Values& indices) { return infer(op::Gather{}, joined({x}, indices))[0]; }

Value gather_in_batch(const Value& x, const Value& indices) {
  Values all;
  for (int axis = 0; axis + 1 < indices.rank(); ++axis) all.push_back(positions(indices.shape(), axis));
  all.push_back(indices);
  return gather(x, all);
}

Value scatter(const Value& x, const Value& patch, const Values& indices, op::Scatter how) {
  return infer(how, joined({x, patch}, indices))[0];
}

Value require(const Value& x, op::Require requirement) {
  const Size slack = requirement.right - requirement.left;
  const bool ordered = requirement.relation == op::Require::Relation::AtMost;
  if (slack.is_nonnegative() && (ordered || (-slack).is_nonnegative())) return x;
  return infer(std::move(requirement), {x})[0];
}

Value stop_gradient(const Value& x) { return infer(op::StopGradient{}, {x})[0]; }

Values reduce(Monoid monoid, const Values& tuple, int axes) { return infer(op::Reduce{monoid, axes}, tuple); }

Value reduce_axes(Monoid monoid, const Value& x, const std::vector<int>& axes) {
  if (axes.empty()) return x;
  std::vector<int> order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::find(axes.begin(), axes.end(), axis) == axes.end()) order.push_back(axis);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  return reduce(monoid, {permute(x, order)}, static_cast<int>(axes.size()))[0];
}

Values prefix(Monoid monoid, const Values& tuple) { return infer(op::Prefix{monoid}, tuple); }

std::vector<Literal> identity_of(Monoid monoid, std::span<const DType> types) {
  std::vector<Literal> identity;
  for (const DType type : types) identity.push_back(Literal::integer(type, monoid == Monoid::Product ? 1 : 0));
  if (monoid == Monoid::Min || monoid == Monoid::ArgMin) identity.at(0) = Literal::highest(types[0]);
  if (monoid == Monoid::Max || monoid == Monoid::ArgMax) identity.at(0) = Literal::lowest(types[0]);
  if (monoid == Monoid::ArgMin || monoid == Monoid::ArgMax) identity.at(1) = Literal::highest(i64);
  if (monoid == Monoid::Affine) {
    const std::size_t order = order_of_affine_map(types.size());
    for (std::size_t k = 0; k < order; ++k) identity[k * order + k] = Literal::integer(types[0], 1);
  }
  return identity;
}

std::size_t order_of_affine_map(std::size_t entries) {
  const auto order = static_cast<std::size_t>(std::sqrt(entries));
  return order * (order + 1) == entries ? order : static_cast<std::size_t>(std::sqrt(entries / 2));
}

Value argsort(const Value& x) { return infer(op::Argsort{}, {x})[0]; }

Value fourier(op::Fourier::Kind kind, const Size& length, const Value& x) {
  return infer(op::Fourier{kind, length}, {x})[0];
}

Value matmul(const Value& a, const Value& b) { return infer(op::MatMul{}, {a, b})[0]; }

Values linalg(op::Linalg what, const Values& operands) { return infer(what, operands); }

op::Loop begin_loop(const Size& trips, const std::vector<Type>& states, const std::vector<std::string>& names) {
  const Binder binder = new_binder();
  op::Loop body;
  body.trips = trips;
  body.index = make(op::Param{binder, 0}, {}, {i64, {}});
  for (std::size_t k = 0; k < states.size(); ++k) {
    const op::Param param{binder, static_cast<int>(k) + 1};
    body.states.push_back(make(param, {}, states[k], k < names.size() ? names[k] : std::string()));
  }
  return body;
}

Values loop(op::Loop body, Values initial, std::string name) {
  return infer(std::move(body), std::move(initial), std::move(name));
}

Values map(const Size& trips, const std::function<Values(const Size& index)>& step, std::string name,
           op::Loop::Role role) {
  op::Loop body = begin_loop(trips, {});
  body.parallel = true;
  body.role = role;
  body.outputs = step(Size(symbol_of(body.index)));
  return loop(std::move(body), {}, std::move(name));
}

Values cond(const Value& condition, Values if_true, Values if_false) {
  return infer(op::Cond{std::move(if_true), std::move(if_false)}, {condition});
}

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  for (const Value& value : values) types.push_back(value.type());
  return types;
}

}  // namespace abreast::ir
