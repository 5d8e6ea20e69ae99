#include "tests/passes/harness.h"

namespace abreast::passes {
namespace {

using Kind = op::Linalg::Kind;
using ::testing::HasSubstr;

ir::Array awkward_numbers() { return vector_of({0.0, -0.0, 1.5, -2, infinity, -infinity, not_a_number, 1e-310}); }

struct Identity {
  std::function<Value(const Value&)> formula;
  std::string_view op;
  std::size_t remaining;
};

TEST(Simplify, FloatIdentitiesKeepNanAndTheSignOfZero) {
  std::vector<Identity> identities = {
      {[](const Value& x) { return 1.0 * x; }, "multiply", 0},
      {[](const Value& x) { return x * -1.0; }, "multiply", 0},
      {[](const Value& x) { return x * 0.0; }, "multiply", 1},
      {[](const Value& x) { return x + 0.0; }, "add", 1},
      {[](const Value& x) { return x + -0.0; }, "add", 0},
      {[](const Value& x) { return x - 0.0; }, "subtract", 0},
      {[](const Value& x) { return 0.0 - x; }, "subtract", 1},
      {[](const Value& x) { return ir::apply(Core::Sub, {x, x}); }, "subtract", 1},
      {[](const Value& x) { return x / 4.0; }, "divide", 0},
      {[](const Value& x) { return x / 3.0; }, "divide", 1},
      {[](const Value& x) { return -(-x); }, "negative", 0},
      {[](const Value& x) { return ir::cast(ir::cast(x, f32), f64); }, "cast", 2},
      {[](const Value& x) { return ir::stop_gradient(x); }, "stop_gradient", 0},
      {[](const Value& x) { return ir::select(ir::less(number(1), number(2)), x, -x); }, "select", 0},
  };
  for (const double exponent :
       {0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 0.5, -0.5, 1.5, -1.5, 2.5, -2.5, 3.5, -1.0, -2.0, -3.0, -4.0}) {
    identities.push_back({[=](const Value& x) { return ir::apply("power", {x, number(exponent)}); }, "power", 0});
  }
  for (const Identity& identity : identities) {
    const Value x = symbolic("x", 1);
    const Value y = identity.formula(x);
    const Compiled compiled({{x}, {y, ir::apply(Core::CopySign, {number(1), ir::select(ir::equal(y, y), y, x)})}},
                            {awkward_numbers()});
    EXPECT_EQ(nodes_named({compiled.specialised.outputs[0]}, identity.op).size(), identity.remaining)
        << compiled.text();
  }
}

TEST(Simplify, IntegerIdentitiesAreExact) {
  const Value x = symbolic("x", 1, i32);
  const Compiled compiled({{x}, {(x + 0.0) * 1.0 + x * 0.0}}, {vector_of({3, -4}, i32)});
  EXPECT_EQ(compiled.optimised.outputs[0], x);
}

TEST(Simplify, ArithmeticOnDataStillWraps) {
  const Value n = symbolic("n", 0, i64);
  const Compiled compiled({{n}, {n * 4.0 + 1.0}}, {integer(std::numeric_limits<std::int64_t>::max())});
  EXPECT_EQ(compiled.results[0].get(0).to_integer(), -3);
}

TEST(Simplify, WorksBeforeBroadcasting) {
  const Value x = symbolic("x", 1);
  const Value wide = repeated(x, 0, 1000);
  const Compiled compiled({{x}, {call("sin", wide * 2.0)}}, {noise({3})});
  EXPECT_EQ(compiled.only("sin")->types[0].shape.size(), 1);
}

TEST(Simplify, LayoutsBecomeViews) {
  const Value x = ir::input("x", f64, {6, 2});
  const Value y = ir::input("y", f64, {3, 2});
  const Value odd = ir::iota(3) * 2.0 + 1.0;
  const Values outputs = {ir::gather(x, {checked(odd, 6)}),
                          ir::gather(x, {checked(-odd, 6)}),
                          ir::gather(x, {ir::full({4}, Literal::integer(i64, 2))}),
                          ir::pick(ir::concat({x, y}, 0), 0, 7),
                          ir::reshape(x, {1, 6, 1, 2}),
                          ir::pick(ir::update(x, y, ir::identity_axes(2), Combine::Add), 0, 4),
                          ir::reduce(Monoid::Max, {ir::slice(x, 1, 1, 1)}, 1)[0]};
  const Compiled compiled({{x, y}, outputs}, {noise({6, 2}), noise({3, 2})});
  for (const Value& output : compiled.optimised.outputs) {
    EXPECT_TRUE(output.as<op::View>() && output.operand(0).as<op::Input>()) << compiled.text();
  }
}

TEST(Simplify, OnlyAScatterToDistinctPlacesIsAnUpdate) {
  const Value x = ir::input("x", f64, {6});
  const Value patch = ir::input("patch", f64, {3});
  const Values outputs = {ir::scatter(x, patch, {ir::iota(3) + 2.0}, {}),
                          ir::scatter(x, patch, {ir::full({3}, Literal::integer(i64, 1))}, {})};
  const Compiled compiled({{x, patch}, outputs}, {noise({6}), noise({3})});
  EXPECT_EQ(compiled.count("update"), 1);
  EXPECT_EQ(compiled.count("scatter"), 1);
}

TEST(FoldConstants, LeavesLargeTensorsAndFailures) {
  const Value small = linalg(Kind::Inverse, {ir::constant(array({0, 1, 1, 1}, {2, 2}))});
  const Compiled folded({{}, {small, call("sin", ir::cast(ir::iota(1000), f64))}}, {});
  EXPECT_EQ(folded.count("inverse"), 0);
  EXPECT_EQ(folded.count("sin"), 1);
  EXPECT_EQ(Compiled({{}, {checked(ir::from_size(5), 3)}}, {}).error, "index 5, window 1, bound 3");
}

TEST(CommonSubexpressions, SharesNodesAndNestedLoops) {
  const Value x = symbolic("x", 1);
  const auto nest = [&](double factor) {
    return scan(x.shape()[0], {number(0)}, [&](const Size& t, const Values& outer) -> Values {
      return scan(t, outer, [&](const Size& u, const Values& inner) -> Values {
        return {call("sin", inner[0] * factor + ir::pick(x, 0, t - u))};
      });
    })[0];
  };
  Context context;
  context.disabled = {"merge_loops"};
  const Compiled compiled({{x}, {nest(2), nest(2), nest(3), x * call("cos", x), call("cos", x) * x}}, {noise({4})},
                          context);
  const Values& outputs = compiled.optimised.outputs;
  EXPECT_EQ(outputs[0], outputs[1]);
  EXPECT_NE(outputs[0], outputs[2]);
  EXPECT_EQ(outputs[3], outputs[4]);
}

TEST(DeadCode, DropsStatesThatFeedOnlyThemselves) {
  const Value x = symbolic("x", 1);
  const Values results = scan(x.shape()[0], {number(1)}, [&](const Size& t, const Values& h) -> Values {
    return {call("sin", h[0]), call("cos", ir::pick(x, 0, t)), h[0]};
  });
  const Value chosen = ir::cond(ir::less(sum_all(x), number(0)), {call("tan", x), -x}, {x, x})[1];
  const Compiled compiled({{x}, {results[1], chosen}}, {noise({5})});
  EXPECT_EQ(compiled.count("sin") + compiled.count("tan"), 0);
  EXPECT_EQ(compiled.count("map"), 1);
  EXPECT_THAT(compiled.remarks(), HasSubstr("steps: parallel"));
}

TEST(Pipeline, EachPassCanBeSwitchedOff) {
  const Value x = symbolic("x", 2);
  const Value sums = scan(x.shape()[0], {}, [&](const Size& t, const Values&) -> Values {
    return {sum_all(ir::pick(x, 0, t) * 1.0) * (number(1) + number(2))};
  })[0];
  for (const std::string_view name : pass_names()) {
    Context context;
    context.disabled.emplace(name);
    context.after_pass = [&](std::string_view pass, const Program&) { EXPECT_NE(pass, name); };
    EXPECT_EQ(Compiled({{x}, {sums}}, {noise({4, 3})}, context).count("map"), name == "find_maps" ? 0 : 1) << name;
  }
}

TEST(Pipeline, TakesLongChainsAndSharedNodes) {
  const Value x = symbolic("x", 0);
  Value chain = x;
  for (int k = 0; k < 10000; ++k) chain = call("sin", chain * 1.0);
  Value doubled = x;
  for (int k = 0; k < 60; ++k) doubled = doubled + doubled;
  const Compiled compiled({{x}, {chain, doubled}}, {array({1}, {})});
  EXPECT_EQ(compiled.count("multiply"), 0);
  EXPECT_EQ(compiled.results[1].get(0).to_real(), 0x1p60);
}

/// For each i: sum(inverse(Y^T Y)), with Y the three columns of x that `window` gives.
Program gram_inverses(const std::function<Value(const Value& x, const Value& i)>& window) {
  const Value x = symbolic("x", 2);
  const Value n = symbolic("n", 0, i64);
  const Size trips = ir::max(ir::as_size(n), 0);
  const Value starts = ir::iota(trips);
  return {{x, n}, scan(trips, {}, [&](const Size& t, const Values&) -> Values {
            const Value y = window(x, ir::pick(starts, 0, t));
            return {sum_all(linalg(Kind::Inverse, {ir::matmul(ir::transposed(y), y)}))};
          })};
}

TEST(RemoveChecks, WindowsThatFitAreNotChecked) {
  const auto sliced = [](const Value& x, const Value& i) {
    return ir::slice(x, 1, ir::as_size(checked(i, x.shape()[1], 3)), 3);
  };
  const auto taken = [](const Value& x, const Value& i) {
    const Value columns = ir::concat({repeated(i, 0, 1), repeated(i + 1.0, 0, 1), repeated(i + 2.0, 0, 1)}, 0);
    return ir::transposed(ir::gather(ir::transposed(x), {checked(columns, x.shape()[1])}));
  };
  for (const Program& program : {gram_inverses(sliced), gram_inverses(taken)}) {
    const Compiled fits(program, {noise({5, 8}), integer(6)});
    EXPECT_EQ(fits.count("index") + fits.count("gather"), 0) << fits.text();
    EXPECT_FALSE(fits.serves({noise({5, 8}), integer(7)}));
    EXPECT_THAT(Compiled(program, {noise({5, 8}), integer(7)}).error, HasSubstr("bound 8"));
    EXPECT_TRUE(Compiled(program, {noise({20, 8}), integer(6)}).serves({noise({100, 500}), integer(100)}));
  }
}

TEST(RemoveChecks, AClampThatNeverBitesLeavesAFixedWindow) {
  const Value x = symbolic("x", 1);
  const Value n = symbolic("n", 0, i64);
  const Program program{{x, n}, scan(ir::max(ir::as_size(n), 0), {}, [&](const Size& t, const Values&) -> Values {
                          const Size start = ir::min(t, x.shape()[0]);
                          return {sum_all(ir::slice(x, 0, start, ir::min(t + 3, x.shape()[0]) - start))};
                        })};
  EXPECT_EQ(Compiled(program, {noise({8}), integer(6)}).only("reduce")->operands[0].shape(), Shape{3});
  EXPECT_EQ(Compiled(program, {noise({8}), integer(10)}).results[0].get(9).to_real(), 0);
}

TEST(RemoveChecks, TakesSlicesOfSlices) {
  const Value x = symbolic("x", 1);
  const Values sums = scan(x.shape()[0], {}, [&](const Size& t, const Values&) -> Values {
    Value window = x;
    for (std::int64_t k = 2; k < 7; ++k) {
      const Size start = ir::min(ir::floor_div(t, k), window.shape()[0]);
      window = call("sin", ir::slice(window, 0, start, ir::max(ir::min(t + 9 - k, window.shape()[0]) - start, 0)));
    }
    return {sum_all(window)};
  });
  EXPECT_EQ(Compiled({{x}, sums}, {noise({12})}).count("map"), 1);
}

TEST(EquateExtents, MergesWhatIsRequiredToBeEqual) {
  const Value x = symbolic("x", 1);
  const Value y = symbolic("y", 1);
  const Program program{{x, y}, {x + as_shape(y, x.shape())}};
  const Compiled equal(program, {noise({4}), noise({4})});
  EXPECT_EQ(equal.specialised.outputs[0].node().operands, equal.specialised.inputs);
  EXPECT_TRUE(equal.serves({noise({9}), noise({9})}));
  EXPECT_FALSE(equal.serves({noise({9}), noise({4})}));
  EXPECT_EQ(Compiled(program, {noise({4}), noise({5})}).error, "shapes differ");
}

TEST(PinExtents, PinsOrdersButNotBatchesOrLengths) {
  const Value a = symbolic("a", 3);
  const Value square = as_shape(a, {a.shape()[0], a.shape()[1], a.shape()[1]});
  const Compiled inverses({{a}, {linalg(Kind::Inverse, {square})}}, {noise({5, 3, 3})});
  EXPECT_EQ(inverses.specialised.inputs[0].shape()[2], 3);
  EXPECT_TRUE(inverses.serves({noise({7, 3, 3})}));
  EXPECT_FALSE(inverses.serves({noise({5, 4, 4})}));

  const Value x = symbolic("x", 2);
  const Size order = ir::min(ir::min(x.shape()[0], x.shape()[1]), 2);
  const Compiled corner({{x}, {linalg(Kind::Inverse, {ir::view(x, ir::identity_axes(2), {order, order})})}},
                        {noise({5, 6})});
  EXPECT_EQ(corner.only("inverse")->types[0].shape, (Shape{2, 2}));
  EXPECT_TRUE(corner.serves({noise({8, 9})}));
  EXPECT_TRUE(Compiled({{x}, {sum_all(x)}}, {noise({2, 3})}).sizes.guards().empty());
}

TEST(LowerLinalg, OneFactorisationServesAll) {
  const Value a = ir::input("a", f64, {3, 3, 3});
  const Value b = ir::input("b", f64, {3, 3, 2});
  Values outputs = ir::linalg({.kind = Kind::LogDet}, {a});
  outputs.insert(outputs.end(), {linalg(Kind::Det, {a}), linalg(Kind::Solve, {a, b}), linalg(Kind::Inverse, {a}),
                                 linalg(Kind::Solve, {ir::transposed(a), b})});
  const ir::Array matrices = array({1,
                                    2,
                                    3,
                                    0,
                                    1,
                                    4,
                                    5,
                                    6,
                                    0,
                                    /* singular */ 1,
                                    2,
                                    0,
                                    2,
                                    4,
                                    0,
                                    0,
                                    0,
                                    1,
                                    /* negative */ 0,
                                    2,
                                    1,
                                    1,
                                    0,
                                    0,
                                    3,
                                    1,
                                    4},
                                   {3, 3, 3});
  const Compiled compiled({{a, b}, outputs}, {matrices, noise({3, 3, 2})});
  EXPECT_EQ(compiled.count("lu"), 1);
  EXPECT_EQ(compiled.count("solve") + compiled.count("det") + compiled.count("logdet") + compiled.count("inverse"), 0);
  EXPECT_EQ(compiled.results[2].get(1).to_real(), 0);
}

TEST(PreferSolve, OnlyWhereTheInverseHasNoOtherUse) {
  const Value a = ir::input("a", f64, {3, 3});
  const Value b = ir::input("b", f64, {3, 3});
  const Value inverse = linalg(Kind::Inverse, {a});
  const auto inverses_in = [&](const Values& outputs) {
    return Compiled({{a, b}, outputs}, {noise({3, 3}), noise({3, 3}, 2)}).count("inverse");
  };
  EXPECT_EQ(inverses_in({ir::matmul(inverse, b)}), 0);
  EXPECT_EQ(inverses_in({ir::matmul(b, inverse)}), 0);
  EXPECT_EQ(inverses_in({ir::matmul(ir::transposed(inverse), b)}), 0);
  EXPECT_EQ(inverses_in({ir::matmul(inverse, b), inverse}), 1);
}

TEST(PinExtents, PinsTheShortRowsOfLargeTensorsOnly) {
  const Value x = symbolic("x", 2);
  const Program row_sums = {{x}, ir::reduce(Monoid::Sum, {x}, 1)};
  EXPECT_TRUE(Compiled(row_sums, {noise({9, 3})}).serves({noise({9, 4})}));
  const Compiled large(row_sums, {noise({30000, 3})});
  EXPECT_EQ(large.only("reduce")->operands[0].shape()[1], Size(3));
  EXPECT_TRUE(large.serves({noise({40000, 3})}));
}

TEST(LowerArgsort, MergesStablyWithNanLastWhereTheLengthHasNoBound) {
  const Value x = symbolic("x", 2);
  for (const std::int64_t length : {0, 1, 7, 32, 33, 70}) {
    ir::Array keys = noise({2, length}, 4);
    for (std::int64_t k = 0; k < keys.count(); ++k) {
      keys.set(k, Literal::real(f64, k % 9 == 2 ? not_a_number : std::round(keys.get(k).to_real())));
    }
    const Value row = ir::pick(x, 0, 0);
    const Size numbers = ir::as_size(sum_all(ir::select(
        ir::equal(row, row), ir::full(row.shape(), Literal::integer(i64, 1)), ir::zeros({i64, row.shape()}))));
    EXPECT_EQ(Compiled({{x}, {ir::argsort(ir::slice(x, 1, 0, numbers))}}, {keys}).count("argsort"), 0);
    EXPECT_EQ(Compiled({{x}, {ir::argsort(x)}}, {keys}).count("argsort"), 1);
  }
}

TEST(WidenSums, AccumulatesInF64WhenAsked) {
  const Value x = symbolic("x", 1, f32);
  Context context;
  context.accumulate_in_f64 = true;
  EXPECT_EQ(Compiled({{x}, {sum_all(x)}}, {noise({9}, 1, f32)}, context).only("reduce")->types[0].dtype, f64);
  EXPECT_EQ(Compiled({{x}, {sum_all(x)}}, {noise({9}, 1, f32)}).only("reduce")->types[0].dtype, f32);
}

TEST(Stabilise, GivesTheExactValueWhereTheFormulaFails) {
  struct Case {
    std::function<Value(const Value&)> formula;
    std::vector<double> x;
    double first;
  };
  const auto log = [](const Value& x) { return call("log", x); };
  const auto exp = [](const Value& x) { return call("exp", x); };
  const auto softmax = [&](const Value& x) { return exp(x) / sum_all(exp(x)); };
  const auto shifted = [](const Value& x) { return x - ir::reduce(Monoid::Max, {x}, 1)[0]; };
  const auto det = [](const Value& x) { return linalg(Kind::Det, {ir::reshape(as_shape(x, {4}), {2, 2})}); };
  const std::vector<Case> cases = {
      {[&](const Value& x) { return log(1.0 + x); }, {1e-20}, 1e-20},
      {[&](const Value& x) { return log(as_shape(1.0 - x, {1})); }, {1e-20}, -1e-20},
      {[&](const Value& x) { return exp(x) - 1.0; }, {1e-20}, 1e-20},
      {[&](const Value& x) { return log(call("sigmoid", x)); }, {-800}, -800},
      {[&](const Value& x) { return log(1.0 / (1.0 + exp(-x))); }, {-800}, -800},
      {[&](const Value& x) { return log(1.0 - call("sigmoid", x)); }, {800}, -800},
      {[&](const Value& x) { return log(exp(x) + 1.0); }, {800}, 800},
      {[&](const Value& x) { return log(1.0 - exp(x)); }, {-1e-20}, std::log(1e-20)},
      {[&](const Value& x) { return log(exp(x) + exp(-x)); }, {800}, 800},
      {[&](const Value& x) { return log(sum_all(exp(x))); }, {800, 800}, 800 + std::log(2)},
      {[&](const Value& x) { return log(sum_all(exp(x))); }, {-infinity}, -infinity},
      {[&](const Value& x) { return log(softmax(x)); }, {0, 800}, -800},
      {[&](const Value& x) { return log(ir::pick(softmax(shifted(x)), 0, 0)); }, {0, 800}, -800},
      {[&](const Value& x) { return log(det(x)); }, {1e200, 0, 0, 1e200}, 400 * std::log(10)},
      {[&](const Value& x) { return log(call("abs", det(x))); }, {0, 1e200, 1e200, 0}, 400 * std::log(10)},
      {[&](const Value& x) { return log(det(x)); }, {0, 1, 1, 0}, not_a_number},
  };
  for (const Case& one : cases) {
    const Value x = symbolic("x", 1);
    const Values stable = stabilise({one.formula(x)});
    const double first = ir::interpret({{x}, stable}, Arrays{vector_of(one.x)})[0].get(0).to_real();
    EXPECT_THAT(first, ::testing::NanSensitiveDoubleEq(one.first)) << ir::print({{x}, stable});
    EXPECT_EQ(stabilise(stable), stable) << ir::print({{x}, stable});
  }
}

TEST(Stabilise, AChangedLoopCanStandBesideTheOriginal) {
  const Value x = symbolic("x", 0);
  const Value last = scan(3, {x}, [](const Size&, const Values& h) -> Values { return {call("log", 1.0 + h[0])}; })[0];
  const Value untouched = call("sin", x);
  const Values stable = stabilise({last, untouched});
  EXPECT_EQ(stable[1], untouched);
  EXPECT_EQ(Compiled({{x}, {last, stable[0]}}, {array({1}, {})}).count("log1p"), 1);
}

}  // namespace
}  // namespace abreast::passes
