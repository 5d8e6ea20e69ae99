#include "tests/passes/harness.h"

namespace abreast::passes {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// A step of one state over the elements of a vector.
using Recurrence = std::function<Value(const Value& h, const Value& x)>;

Value at(const Value& x, const Size& position) { return ir::pick(x, 0, position); }
Value binary(Core core, const Value& a, const Value& b) { return ir::apply(core, {a, b}); }
Value positive(const Value& x) { return ir::less(ir::like(x, 0), x); }
void demand_parallel(op::Loop& loop) { loop.must_be_parallel = true; }

/// Gives the last state, or with `history` all of them.
Program over_vector(const Recurrence& step, const Value& initial, bool history,
                    const std::function<void(op::Loop&)>& finish = {}) {
  const Value x = symbolic("x", 1);
  const auto body = [&](const Size& t, const Values& h) { return Values(2, step(h[0], at(x, t))); };
  return {{x}, {scan(x.shape()[0], {initial}, body, finish)[history ? 1 : 0]}};
}

TEST(NameLoops, NumbersUnnamedLoopsOutermostFirst) {
  const Value x = symbolic("x", 2);
  const auto row = [&](const Size& i) {
    return ir::map(x.shape()[1], [&](const Size& j) { return Values{call("sin", at(at(x, i), j))}; });
  };
  const Compiled nested({{x}, ir::map(x.shape()[0], row)}, {noise({2, 3})});
  const std::vector<NodePtr> maps = nodes_named(nested.specialised.outputs, "map");
  EXPECT_EQ(maps.at(0)->name, "scan 2");
  EXPECT_EQ(maps.at(1)->name, "scan 1");
  EXPECT_EQ(Compiled({{x}, row(0)}, {noise({2, 3})}).only("map")->name, "scan");
}

TEST(ClosedForms, CountersAndConstantsAreNotCarried) {
  const Value x = symbolic("x", 1);
  const Values initial = {number(250, u8), number(2), ir::from_size(0)};
  const Values results = scan(x.shape()[0], initial, [&](const Size&, const Values& h) -> Values {
    return {h[0] + 3.0, h[1], h[2] - 1.0, ir::cast(h[0], f64) * h[1] + at(x, -ir::as_size(h[2]))};
  });
  for (const std::int64_t steps : {0, 5}) {
    const Compiled compiled({{x}, results}, {noise({steps})});
    EXPECT_EQ(compiled.count("loop"), 0);
    EXPECT_THAT(compiled.remarks(), HasSubstr("h is a counter"));
    EXPECT_THAT(compiled.remarks(), HasSubstr("g never changes"));
  }
}

TEST(Parallelise, DelaysBecomeMaps) {
  const Value x = symbolic("x", 1);
  const Values results = scan(x.shape()[0], {number(7), number(8)}, [&](const Size& t, const Values& h) -> Values {
    return {h[1], call("sin", at(x, t)), h[0] - h[1] * at(x, t)};
  });
  for (const std::int64_t steps : {0, 1, 6}) EXPECT_EQ(Compiled({{x}, results}, {noise({steps})}).count("loop"), 0);
}

/// On one core the plain loop is faster than any prefix scan.
Context for_gpu() {
  Context context;
  context.target = ir::Target::cuda();
  return context;
}

TEST(Parallelise, AccumulationsBecomeReductionsOrPrefixScans) {
  const std::vector<std::pair<Recurrence, Value>> accumulations = {
      {[](const Value& h, const Value& x) { return h + x; }, number(1)},
      {[](const Value& h, const Value& x) { return x * x + h - call("sin", x); }, number(1)},
      {[](const Value& h, const Value& x) { return binary(Core::Max, x, h); }, number(-0.5)},
      {[](const Value& h, const Value& x) { return binary(Core::Min, h, x); }, number(0)},
      {[](const Value& h, const Value& x) { return binary(Core::And, h, positive(x + 0.99)); }, number(1, boolean)},
      {[](const Value& h, const Value& x) { return binary(Core::Or, h, positive(x - 0.99)); }, number(0, boolean)},
      {[](const Value& h, const Value& x) { return h * (ir::cast(x * 9.0, i32) * 2.0 + 1.0); }, number(3, i32)},
      {[](const Value& h, const Value& x) { return ir::select(positive(x), h, h + x); }, number(1)},
      {[](const Value& h, const Value& x) { return ir::cond(positive(x), {h + call("log", x)}, {h})[0]; }, number(1)},
  };
  for (const auto& [step, initial] : accumulations) {
    const Compiled total(over_vector(step, initial, false), {noise({20})});
    EXPECT_EQ(total.count("loop") + total.count("prefix"), 0) << total.text();
    EXPECT_THAT(total.remarks(), HasSubstr("h only accumulates"));
    const Compiled running(over_vector(step, initial, true), {noise({2048})}, for_gpu());
    EXPECT_NE(running.only("prefix")->as<op::Prefix>()->monoid, Monoid::Affine);
    EXPECT_EQ(Compiled(over_vector(step, initial, true), {noise({20})}).count("loop"), 1);
    for (const bool history : {false, true}) {
      EXPECT_EQ(Compiled(over_vector(step, initial, history, demand_parallel), {noise({0})}).count("loop"), 0);
    }
  }
}

TEST(Parallelise, NearMissesStaySequential) {
  const std::vector<Recurrence> recurrences = {
      [](const Value& h, const Value& x) { return h * (1.0 - h) + x * 0.01; },
      [](const Value& h, const Value& x) { return x / (h + 3.0); },
      [](const Value& h, const Value& x) { return ir::select(positive(h), h + x, h); },
      [](const Value& h, const Value& x) { return ir::select(positive(x), h + x, x); },
      [](const Value& h, const Value& x) { return h + call("sin", h + x); },
  };
  for (const Recurrence& step : recurrences) {
    const Compiled compiled(over_vector(step, number(0.5), true), {noise({2048})}, for_gpu());
    EXPECT_EQ(compiled.count("loop"), 1);
    EXPECT_THAT(compiled.remarks(), HasSubstr("steps: sequential: each step needs h from the step before, through"));
    Context context;
    EXPECT_THAT([&] { optimise(over_vector(step, number(0.5), true, demand_parallel), context); },
                ThrowsMessage<Error>(HasSubstr("scan steps: it must be parallel, but each step needs h")));
  }
}

TEST(Parallelise, AffineRecurrencesAreFoundInAnySpelling) {
  const std::vector<Recurrence> recurrences = {
      [](const Value& h, const Value& x) { return x * h + call("cos", x); },
      [](const Value& h, const Value& x) { return h + 0.1 * (x - h); },
      [](const Value& h, const Value& x) { return x - h / 3.0; },
      [](const Value& h, const Value& x) { return h * (1.0 + x * 0.01); },
      [](const Value& h, const Value& x) { return ir::select(positive(x), -h * 0.5, h + x); },
  };
  for (const Recurrence& step : recurrences) {
    const Compiled compiled(over_vector(step, number(2), true), {noise({2048})}, for_gpu());
    EXPECT_EQ(compiled.specialised.outputs[0].node_ptr(), compiled.only("prefix"));
    EXPECT_EQ(Compiled(over_vector(step, number(2), true), {noise({100})}).count("loop"), 1);
  }
  const auto huge = [](const Value& h, const Value&) { return h * 1e200; };
  EXPECT_EQ(Compiled(over_vector(huge, number(0), false), {noise({2048})}, for_gpu()).results[0].get(0).to_real(), 0);
}

TEST(Parallelise, TapsAndSmallVectorsAreAffineToo) {
  const Value x = symbolic("x", 1);
  const Values taps = scan(
      x.shape()[0], {number(1), number(2), number(0)},
      [&](const Size& t, const Values& h) -> Values {
        const Value next = 0.5 * h[1] - 0.3 * h[0] + at(x, t);
        return {h[1], next, h[2] + h[0] * next, next};
      },
      demand_parallel);
  for (const std::int64_t steps : {0, 1, 9}) {
    EXPECT_EQ(Compiled({{x}, taps}, {noise({steps})}).only("prefix")->operands.size(), 6);
  }

  const Value start = symbolic("start", 2);
  const Value a = symbolic("a", 2);
  const Values vector = scan(
      x.shape()[0], {start},
      [&](const Size& t, const Values& h) {
        const Size& order = start.shape()[0];
        return Values(2, ir::matmul(as_shape(a, {order, order}), h[0]) + at(x, t));
      },
      demand_parallel);
  const Program program{{x, start, a}, vector};
  EXPECT_EQ(Compiled(program, {noise({9}), noise({3, 1}), noise({3, 3})}).only("prefix")->operands.size(), 12);
  const Arrays large = {noise({9}), noise({5, 1}), noise({5, 5})};
  EXPECT_THAT([&] { Compiled(program, large); }, ThrowsMessage<Error>(HasSubstr("through matmul and add")));
}

TEST(Parallelise, WritesIntoACarriedTensorBecomeOne) {
  const Value buffer = ir::input("buffer", f64, {2, 14});
  const Value places = symbolic("places", 1, i64);
  const Value patch = ir::constant(noise({2, 3}));
  const auto window = [](const Size& start) { return std::vector<AxisMap>{{.axis = 0}, {.offset = start, .axis = 1}}; };
  const auto column = [](const Size& start) { return std::vector<AxisMap>{{.axis = 0}, {.offset = start}}; };
  const auto place = [&](const Size& t) { return ir::as_size(checked(at(places, t), 14, 3)); };
  using Write = std::function<Value(const Value& h, const Value& x, const Size& t)>;
  const auto first = [](const Value& x) { return ir::pick(x, 1, 0); };
  const std::vector<std::pair<Write, std::size_t>> writes = {
      {[&](auto h, auto x, auto t) { return ir::update(h, first(x), column(13 - t), Combine::Set); }, 0},
      {[&](auto h, auto x, auto t) { return h - ir::update(ir::like(h, 0), first(x), column(t), Combine::Set); }, 0},
      {[&](auto h, auto x, auto) { return ir::update(h, x, window(2), Combine::Add); }, 0},
      {[&](auto h, auto x, auto t) { return ir::update(h, x, window(t), Combine::Add) + 1.0; }, 1},
      {[&](auto h, auto x, auto t) { return ir::update(h, x, window(place(t)), Combine::Set); }, 1},
      {[&](auto h, auto x, auto t) {
         const Value rows = ir::iota(3) * ir::iota(3) + at(places, t);
         return h + ir::transposed(ir::scatter(ir::transposed(ir::like(h, 0)), ir::transposed(x), {rows}, {}));
       },
       1},
  };
  for (const auto& [write, scatters] : writes) {
    const Values results = scan(places.shape()[0], {buffer}, [&, write = write](const Size& t, const Values& h) {
      return Values{write(h[0], patch * ir::cast(ir::from_size(t + 1), f64), t)};
    });
    const Compiled compiled({{buffer, places}, results}, {noise({2, 14}), vector_of({0, 1, 1, 7, 3, 9, 0, 2, 2}, i64)});
    EXPECT_EQ(compiled.count("loop"), 0) << compiled.text();
    EXPECT_EQ(compiled.count("scatter"), scatters) << compiled.text();
  }
}

TEST(StackSlots, ASequentialLoopDoesNotCarryABufferThatItNeverReads) {
  const Value x = symbolic("x", 1);
  for (const bool reads : {false, true}) {
    const Values results = scan(x.shape()[0], {number(1), x}, [&](const Size& t, const Values& h) -> Values {
      const Value next = call("sin", reads ? h[0] + at(h[1], 0) : h[0]);
      return {next, ir::update(h[1], next, {{.offset = t}}, Combine::Add)};
    });
    EXPECT_EQ(Compiled({{x}, results}, {noise({5})}).only("loop")->operands.size(), reads ? 2 : 1);
  }
}

TEST(Parallelise, AFullMapKeepsItsInnerLoopWhole) {
  const Value returns = symbolic("returns", 2);
  const Values likelihoods =
      scan(returns.shape()[0], {number(0)}, [&](const Size& series, const Values& all) -> Values {
        return {all[0] + scan(returns.shape()[1], {number(0)}, [&](const Size& t, const Values& h) -> Values {
                  return {h[0] + call("exp", at(at(returns, series), t))};
                })[0]};
      });
  const Compiled many({{returns}, likelihoods}, {noise({1024, 8})});
  EXPECT_EQ(many.only("loop")->types.size(), 1);
  EXPECT_THAT(many.remarks(), HasSubstr("already fills the device"));
  EXPECT_EQ(Compiled({{returns}, likelihoods}, {noise({10, 8})}).count("loop"), 0);
}

TEST(Parallelise, IndependentRowsGetLoopsOfTheirOwn) {
  const Value start = symbolic("start", 2);
  const Value w = ir::constant(noise({3, 3}));
  using Step = std::function<Value(const Value& h, const Value& time)>;
  const auto row_sums = [](const Value& h) { return repeated(ir::reduce(Monoid::Sum, {h}, 1)[0], 1, h.shape()[1]); };
  const auto numbers = [](const Value& h) { return ir::cast(ir::positions(h.shape(), 0), f64); };
  const std::vector<std::pair<Step, bool>> steps = {
      {[&](auto h, auto time) { return call("sin", h + numbers(h) * time); }, true},
      {[&](auto h, auto) { return call("tanh", h * row_sums(h)); }, true},
      {[&](auto h, auto) { return as_shape(call("tanh", ir::matmul(as_shape(h, {h.shape()[0], 3}), w)), h.shape()); },
       true},
      {[&](auto h, auto) { return call("sin", h + sum_all(h)); }, false},
      {[&](auto h, auto) { return call("sin", ir::slice(h, 0, h.shape()[0] - 1, h.shape()[0], -1)); }, false},
  };
  for (const auto& [step, independent] : steps) {
    const Values results = scan(4, {start, number(0.5)}, [&, step = step](const Size&, const Values& h) -> Values {
      const Value next = step(h[0], h[1]);
      return {next, call("cos", h[1]), next};
    });
    const Compiled compiled({{start}, results}, {noise({20, 3})});
    EXPECT_EQ(compiled.only("loop")->types[0].shape.size(), independent ? 1 : 2) << compiled.text();
  }

  const Values sines = scan(3, {start}, [](const Size&, const Values& h) { return Values(2, call("sin", h[0])); });
  const Compiled both({{start}, sines}, {noise({17, 18})});
  EXPECT_EQ(both.only("sin")->types[0].shape, Shape{});
  EXPECT_TRUE(both.serves({noise({30, 18})}));
  EXPECT_EQ(Compiled({{start}, sines}, {noise({2, 18})}).only("loop")->types[0].shape, Shape{2});
}

TEST(KeepLastRows, StoresNoHistoryAndKeepsTheError) {
  const Value x = symbolic("x", 1);
  for (const bool stops : {false, true}) {
    const Values results = scan(
        x.shape()[0], {number(1)},
        [&](const Size& t, const Values& h) -> Values {
          const Value next = call("sin", h[0] + at(x, t));
          return {next, next, next * 2.0};
        },
        [&](op::Loop& loop) { loop.until = stops ? ir::less(loop.next[0], number(0)) : Value(); });
    const Size steps = stops ? ir::as_size(results.back()) : x.shape()[0];
    const Size start = ir::max(steps - 3, 0);
    const Program program{{x},
                          {at(results[1], ir::as_size(checked(ir::from_size(-1), steps))),
                           ir::slice(results[2], 0, start, steps - start)}};
    for (const std::int64_t length : {1, 2, 30}) {
      const Compiled compiled(program, {noise({length})});
      EXPECT_TRUE(length < 3 || compiled.only("loop")->as<op::Loop>()->outputs.empty()) << compiled.text();
    }
    EXPECT_EQ(Compiled(program, {noise({0})}).error, "index -1, window 1, bound 0");
  }
}

TEST(SplitLoops, ProductsOffTheRecurrenceAreDoneForAllStepsAtOnce) {
  const Value xs = ir::input("xs", f64, {8, 1, 72});
  const Value w = ir::input("w", f64, {72, 72});
  const Value g = ir::input("g", f64, {72, 72});
  const Values results = scan(8, {ir::zeros({f64, {1, 72}}), g}, [&](const Size& t, const Values& h) -> Values {
    const Value next = call("tanh", ir::matmul(at(xs, t), g) + ir::matmul(h[0], w));
    const Value pair = ir::concat({next, h[0]}, 0);
    return {next, h[1] + ir::matmul(ir::transposed(pair), pair), ir::matmul(next, g)};
  });
  const Compiled compiled({{xs, w, g}, results}, {noise({8, 1, 72}), noise({72, 72}, 0.1), noise({72, 72}, 0.2)});
  EXPECT_EQ(compiled.only("loop")->operands.size(), 1);
  std::size_t in_steps = 0;
  for (const NodePtr& product : nodes_named(compiled.specialised.outputs, "matmul")) {
    in_steps += product->open_binders.size();
  }
  EXPECT_EQ(compiled.count("matmul"), 4);
  EXPECT_EQ(in_steps, 1) << compiled.text();
}

TEST(MergeLoops, SiblingsShareTheirEqualStates) {
  const Value x = symbolic("x", 2);
  const auto filtered = [&](std::string_view output, const Value& initial) {
    return scan(x.shape()[0], {}, [&](const Size& row, const Values&) -> Values {
      return {scan(x.shape()[1], {initial, initial}, [&](const Size& t, const Values& h) -> Values {
        return {call("tanh", h[0] + at(at(x, row), t)), h[1] * call(output, h[0] + h[1])};
      })[1]};
    })[0];
  };
  const Value first = filtered("sin", number(1));
  const Compiled siblings({{x}, {first, filtered("cos", number(1))}}, {noise({3, 4})});
  EXPECT_EQ(siblings.count("map"), 1);
  EXPECT_EQ(siblings.only("loop")->operands.size(), 3);
  EXPECT_EQ(Compiled({{x}, {first, filtered("cos", sum_all(first))}}, {noise({3, 4})}).count("loop"), 2);
  const Value guarded = ir::cond(positive(sum_all(x)), {filtered("cos", number(1))}, {first})[0];
  EXPECT_EQ(Compiled({{x}, {first, guarded}}, {noise({3, 4})}).count("loop"), 2);
}

TEST(VersionWindows, AWindowThatFitsHasAFixedSize) {
  const Value x = symbolic("x", 1);
  const Value starts = symbolic("starts", 1, i64);
  const Size& length = x.shape()[0];
  const auto wrapped = [&](const Size& bound) { return bound + length * ir::min(ir::max(-bound, 0), 1); };
  const Values sums = scan(starts.shape()[0], {}, [&](const Size& t, const Values&) -> Values {
    const Size i = ir::as_size(at(starts, t));
    const Size start = ir::max(wrapped(i), 0);
    return {sum_all(ir::slice(x, 0, start, ir::max(ir::min(wrapped(i + 3), length) - start, 0)))};
  });
  const Compiled compiled({{x, starts}, sums}, {noise({9}), vector_of({0, 3, 6, 7, 9, 20, -1, -3, -5, -30}, i64)});
  EXPECT_EQ(compiled.only("cond")->as<op::Cond>()->if_true[0].operand(0).shape(), Shape{3}) << compiled.text();
}

TEST(Pipeline, NothingThatCanFailLeavesAnEmptyLoop) {
  const Value x = symbolic("x", 1);
  const Value n = symbolic("n", 0, i64);
  const Size far = ir::as_size(checked(ir::from_size(50), x.shape()[0]));
  const Values results = scan(
      ir::max(ir::as_size(n), 0), {ir::from_size(0), x, number(1)},
      [&](const Size&, const Values& h) -> Values {
        return {h[0] + ir::from_size(far), ir::update(h[1], number(1), {{.offset = far}}, Combine::Add),
                h[2] * at(x, far), h[2]};
      },
      demand_parallel);
  EXPECT_EQ(Compiled({{x, n}, results}, {noise({3}), integer(0)}).error, "");
  EXPECT_EQ(Compiled({{x, n}, results}, {noise({3}), integer(1)}).error, "index 50, window 1, bound 3");
}

TEST(Pipeline, TakesAHundredStates) {
  const Value x = symbolic("x", 1);
  const Values results = scan(
      x.shape()[0], Values(100, number(0.5)),
      [&](const Size& t, const Values& h) {
        Values next = {h[0] + at(x, t)};
        for (std::size_t k = 1; k < h.size(); ++k) next.push_back(h[k] + call("sin", next.back()));
        return next;
      },
      demand_parallel);
  EXPECT_EQ(Compiled({{x}, {results.back()}}, {noise({3})}).count("prefix"), 99);
}

}  // namespace
}  // namespace abreast::passes
