#include "ir/op_traits.h"

#include <gmock/gmock.h>

#include <cmath>

#include "ir/build.h"
#include "ir/interpreter.h"

namespace abreast::ir {
namespace {

Value uneven(const std::vector<std::int64_t>& shape) {
  Array data = Array::zeros(f64, shape);
  for (std::int64_t i = 0; i < data.count(); ++i) data.set(i, Literal::real(f64, std::sin(i * i + data.count())));
  return constant(data);
}

/// The first result from position 1 of the axis on, by the same op on ranges of its operands.
Value from_ranges(const Node& node, int axis, const std::vector<int>& axes) {
  const Size length = node.types[0].shape[axis] - 1;
  Values operands = node.operands;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    if (axes[k] != whole_operand) operands[k] = slice(operands[k], axes[k], 1, length);
  }
  std::vector<Type> types = node.types;
  for (Type& type : types) type.shape[axis] = length;
  return Value(make_node(node.op, operands, types));
}

/// The axes on which the op claims that it can be cut. The interpreter checks each claim.
std::vector<int> axes_to_cut(const Value& x) {
  std::vector<int> found;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::optional<std::vector<int>> axes = operand_axes(x.node(), axis);
    if (!axes) continue;
    const Values both = {slice(x, axis, 1, x.shape()[axis] - 1), from_ranges(x.node(), axis, *axes)};
    const std::vector<Array> results = interpret({{}, both}, {});
    EXPECT_EQ(results[0], results[1]) << op_name(x.node()) << " on axis " << axis;
    found.push_back(axis);
  }
  return found;
}

TEST(OpTraits, ARangeOfAResultComesFromRangesOfTheOperands) {
  const Value x = uneven({2, 3, 3});
  const Value order = argsort(uneven({4, 2}));
  const std::pair<Value, std::vector<int>> cases[] = {
      {x, {}},
      {x * x, {0, 1, 2}},
      {move_axis(x, 0, 2), {0, 1, 2}},
      {repeated(x, 1, 4), {0, 1, 2, 3}},
      {slice(x, 1, 1, 2), {0, 2}},
      {view(x, {{0, 0, 1}, {0, 1, 1}, {0, 1, 1}}, {2, 3}), {0}},
      {reshape(x, {6, 3}), {1}},
      {concat({x, uneven({2, 1, 3})}, 1), {0, 2}},
      {update(x, uneven({3, 2}), {{0, 1, 1}, {1}, {0, 0, 1}}, Combine::Add), {0, 2}},
      {gather(x, {order}), {0, 1}},
      {scatter(x, uneven({4, 2, 3, 3}), {order}, {}), {}},
      {reduce(Monoid::Sum, {x}, 1)[0], {0, 1}},
      {prefix(Monoid::Max, {x})[0], {0, 1}},
      {order, {0}},
      {matmul(x, uneven({2, 3, 4})), {0, 1, 2}},
      {linalg({op::Linalg::Kind::Solve}, {x, uneven({2, 3, 4})})[0], {0}},
      {linalg({op::Linalg::Kind::Det}, {x})[0], {0}},
  };
  for (const auto& [value, axes] : cases) EXPECT_EQ(axes_to_cut(value), axes) << op_name(value.node());
}

TEST(OpTraits, CostsGrowWithTheTermsCombined) {
  const Value a = input("a", f64, {std::nullopt, 6});
  const Size rows = a.shape()[0];
  EXPECT_EQ(terms(matmul(a, uneven({6, 5})).node()), rows * 30);
  EXPECT_EQ(terms(reduce(Monoid::Sum, {a}, 2)[0].node()), rows * 6);
  EXPECT_EQ(additions(apply("exp", {a}).node()), rows * 6 * find_scalar_op("exp")->cost);
  EXPECT_EQ(additions(transposed(a).node()), Size(0));
}

}  // namespace
}  // namespace abreast::ir
