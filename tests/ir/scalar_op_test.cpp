#include "ir/scalar_op.h"

#include <gtest/gtest.h>

#include <array>

#include "ir/build.h"
#include "ir/interpreter.h"
#include "ir/rewrite.h"
#include "tests/support/accuracy.h"

namespace abreast::ir {
namespace {

/// Expands until only core ops and SLEEF's functions are left, as on the CPU.
Values expand_fully(const Values& values) {
  return rewrite(values, [](const NodePtr& node, const Node& /*original*/) -> std::optional<Values> {
    const auto* scalar = node->as<op::Scalar>();
    if (scalar == nullptr || scalar->op->expand == nullptr) return std::nullopt;
    return expand_fully({scalar->op->expand(node->operands)});
  });
}

Values inputs_like(const std::vector<Array>& arrays) {
  Values inputs;
  for (const Array& x : arrays) inputs.push_back(input("x", x.type, {x.shape.begin(), x.shape.end()}));
  return inputs;
}

Literal evaluate(std::string_view name, const std::vector<Literal>& operands) {
  return scalar_op(name).evaluate(operands, operands[0].type());
}

TEST(ScalarOps, EachRowRunsOnBothBackEnds) {
  for (const ScalarOp& op : scalar_ops()) {
    SCOPED_TRACE(op.name);
    EXPECT_EQ(find_scalar_op(op.name), &op);
    EXPECT_NE(op.evaluate, nullptr);
    if (op.core != Core::None) {
      EXPECT_EQ(&scalar_op(op.core), &op);
    } else if (op.expand == nullptr) {
      EXPECT_TRUE(op.domain == Domain::Float && !op.cuda.empty() && !op.sleef.empty());
    }
  }
  EXPECT_EQ(find_scalar_op("sine"), nullptr);
}

TEST(ScalarOps, ExpansionsAgreeWithTheMeaningOverTheWholeRange) {
  for (const ScalarOp& op : scalar_ops()) {
    for (const DType type : {i8, u8, i32, i64, u64, f32, f64}) {
      if (op.expand == nullptr || !support::takes(op, type)) continue;
      const bool slow = op.name == "polygamma" || !is_float(type);
      const std::vector<Array> operands = support::sample_operands(op, type, slow ? 100 : 1000);
      const Values inputs = inputs_like(operands);
      const Program program{inputs, expand_fully({ir::apply(op, inputs)})};
      support::expect_within_bound(op, operands, interpret(program, operands)[0]);
    }
  }
}

// Some processors have no instruction for these, and would call libm for each element.
TEST(ScalarOps, TheExponentialNeedsNoFmaAndNoRounding) {
  for (const std::string_view name : {"exp", "expm1", "log", "log1p", "sinh", "cosh", "tanh", "erfcx", "erfinv"}) {
    for (const NodePtr& node : reachable(expand_fully({ir::apply(name, {input("x", f64, {})})}))) {
      const Core core = core_of(Value(node));
      EXPECT_TRUE(core != Core::Fma && core != Core::Round && core != Core::Floor) << name;
    }
  }
}

TEST(ScalarOps, NegativeIntegerExponentsTruncate) {
  const std::vector<std::array<int, 3>> cases = {{2, -1, 0}, {1, -5, 1}, {-1, -3, -1}, {-1, -4, 1}, {0, -1, 0}};
  for (const auto& [base, exponent, result] : cases) {
    EXPECT_EQ(evaluate("power", {Literal::integer(i32, base), Literal::integer(i32, exponent)}).to_integer(), result);
  }
}

std::vector<double> partials_at(std::string_view name, const std::vector<double>& point) {
  std::vector<Array> arguments;
  arguments.reserve(point.size());
  for (const double x : point) arguments.push_back(Array::scalar(Literal::real(f64, x)));
  const Values inputs = inputs_like(arguments);
  std::vector<double> slopes;
  for (const Value& partial : scalar_op(name).partials(inputs, ir::apply(name, inputs))) {
    slopes.push_back(partial ? interpret({inputs, {partial}}, arguments)[0].get(0).to_real() : 0);
  }
  return slopes;
}

double value_at(std::string_view name, std::vector<double> point, int moved, double step) {
  point[moved] += step;
  std::vector<Literal> operands;
  operands.reserve(point.size());
  for (const double x : point) operands.push_back(Literal::real(f64, x));
  return evaluate(name, operands).to_real();
}

TEST(ScalarOps, PartialsMatchFiniteDifferences) {
  constexpr double step = 1e-6;
  for (const ScalarOp& op : scalar_ops()) {
    const bool changes_type = op.predicate || op.core == Core::Select || op.core == Core::Cast;
    if (op.partials == nullptr || changes_type || op.name == "zero_with_slope" || !support::takes(op, f64)) continue;
    int checked = 0;
    for (std::vector<double> point : {std::vector{0.3, 1.7, 0.9}, {-0.6, -0.45, 2.0}, {2.4, -1.3, -1.0}}) {
      point.resize(op.arity);
      const bool has_order = op.name == "polygamma";
      if (has_order) point[0] = 2;
      const std::vector<double> slopes = partials_at(op.name, point);
      ASSERT_EQ(slopes.size(), point.size()) << op.name;
      for (int k = has_order ? 1 : 0; k < op.arity; ++k) {
        const double slope = (value_at(op.name, point, k, step) - value_at(op.name, point, k, -step)) / (2 * step);
        if (std::isnan(slope)) continue;
        EXPECT_NEAR(slopes[k], slope, 1e-8 * (1 + std::fabs(slope))) << op.name << " at " << point[0];
        ++checked;
      }
    }
    EXPECT_GT(checked, 0) << op.name;
  }
}

TEST(ScalarOps, PartialsAtTiesAndZeros) {
  using Slopes = std::vector<double>;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(partials_at("minimum", {2, 2}), (Slopes{0.5, 0.5}));
  EXPECT_EQ(partials_at("maximum", {2, 2}), (Slopes{0.5, 0.5}));
  EXPECT_EQ(partials_at("abs", {0}), (Slopes{0}));
  EXPECT_EQ(partials_at("power", {0, 0}), (Slopes{0, 0}));
  EXPECT_EQ(partials_at("power", {0, 2}), (Slopes{0, 0}));
  EXPECT_EQ(partials_at("logaddexp", {-infinity, -infinity}), (Slopes{0.5, 0.5}));
  EXPECT_EQ(partials_at("logaddexp", {-infinity, 1}), (Slopes{0, 1}));
}

}  // namespace
}  // namespace abreast::ir
