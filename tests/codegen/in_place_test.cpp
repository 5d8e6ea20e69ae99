// Writes to a loop's state are made in place, and reads of the old value stay right.
#include <regex>

#include "tests/codegen/checked.h"
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using testing::HasSubstr;
using testing::Not;

/// A step on the vector s, which has an even length. The positions i and j are at least 8 from its end.
using Step = Expr (*)(const Expr& s, const Expr& i, const Expr& j);

Expr swapped(const Expr& s, const Expr& i, const Expr& j) { return set_subtensor(set_subtensor(s[i], s[j])[j], s[i]); }
Expr energy(const Expr& s, const Expr& i, const Expr& j) { return exp(sin(s[i] * s[i + 1])) + s[j] * s[j - 1]; }

Expr swept(const Expr& s, const Expr& i, const Expr& /*j*/) {
  return foldl([](Expr k, Expr v) { return set_subtensor(v[k], 0.5 * v[k - 1] + 0.25 * v[k + 1]); },
               {.sequences = {i + arange(6)}, .outputs_info = {s}});
}

Expr inserted(const Expr& s, const Expr& i, const Expr& /*j*/) {
  const Expr key = s[i];
  const auto shift = [&](Expr v, Expr k) {
    const Expr moves = k > 0 && v[k - 1] > key;
    return until(!moves, Exprs{where(moves, set_subtensor(v[k], v[k - 1]), v), where(moves, k - 1, k)});
  };
  const Exprs shifted = foldl(shift, {.outputs_info = {s, i}, .n_steps = 5});
  return set_subtensor(shifted[0][shifted[1]], key);
}

/// The inner loop may be empty, and reads the old value only under a condition.
Expr relaxed(const Expr& s, const Expr& i, const Expr& j) {
  const auto relax = [&](Expr k, Expr v) { return cond(v[k] > 0.3, set_subtensor(v[k], s[j + 1] / 2), v); };
  return foldl(relax, {.sequences = {i + arange(j % 4)}, .outputs_info = {s}});
}

Expr swapped_if_large(const Expr& s, const Expr& i, const Expr& j) {
  const Expr half_done = set_subtensor(s[i], s[j]);
  return cond(half_done[i + 1] > 0.5, set_subtensor(half_done[j], s[i] + s[j + 2] / 4), half_done);
}

struct Form {
  const char* name;
  Step step;
  /// Or else estimates must suppose that it writes the whole state.
  bool has_known_size = true;
};

using E = const Expr&;
const Form forms[] = {
    {"swap", swapped},
    {"swap by a list", [](E s, E i, E j) { return set_subtensor(s[stack({i, j})], s[stack({j, i})]); }},
    {"under cond", [](E s, E i, E j) { return cond(s[i] > 0.5, set_subtensor(s[i], s[j] / 2), s); }},
    {"under where",
     [](E s, E i, E j) { return where(s[i] > 0.5, set_subtensor(s[i], s[j] / 2), inc_subtensor(s[j], s[i])); }},
    {"on trial",
     [](E s, E i, E j) {
       const Expr proposal = swapped(s, i, j);
       return cond(energy(proposal, i, j) < energy(s, i, j), proposal, s);
     }},
    {"overlapping slices",
     [](E s, E i, E j) {
       const Expr shifted = set_subtensor(slice(s, 0, i + 1, 7), slice(s, 0, i, 7));
       return inc_subtensor(slice(shifted, 0, j, 3), slice(s, 0, i, 3) / 8);
     }},
    {"slices of any length",
     [](E s, E i, E j) {
       const Slice part(i, i + j % 7);
       return inc_subtensor(set_subtensor(s[part], flip(s[part], 0))[j], s[i]);
     },
     false},
    {"indexed add", [](E s, E i, E j) { return inc_subtensor(s[i + arange(9) * j % 5], sin(s[i + arange(9) % 4])); }},
    {"indexed set", [](E s, E i, E j) { return set_subtensor(s[i + arange(9) * j % 5], s[j + arange(9) % 7]); }},
    {"through a reshape",
     [](E s, E i, E j) {
       const Expr pairs = reshape(s, {floor_divide(s.shape(0), 2), 2});
       return reshape(set_subtensor(pairs[i % 50], pairs[j % 50] / 2), {s.shape(0)});
     }},
    {"under where and through a reshape",
     [](E s, E i, E j) {
       const Expr halves = reshape(s, {2, -1}), entry = halves[i % 2][j];
       const Expr flipped = inc_subtensor(subtensor(set_subtensor(subtensor(halves, {i % 2, j}), -entry), {0, i}), 1);
       return reshape(where(entry * halves[j % 2][i] > 0, flipped, halves), {s.shape(0)});
     }},
    {"between checks",
     [](E s, E i, E j) {
       const Expr written = set_subtensor(check(s, s[i] < 1e9, "before")[i], s[j] + 1);
       return check(written, written[j] < 1e9, "after");
     }},
    {"inner loop", swept},
    {"inner loop under cond", [](E s, E i, E j) { return cond(s[j] > 0.3, swept(s, i, j), swapped(s, i, j)); }},
    {"inner loop under where", [](E s, E i, E j) { return where(s[j] > 0.3, swept(s, i, j), s); }},
    {"inner loop with until", inserted},
};

Expr folded(Step step, const Expr& s, const Expr& places) {
  return foldl([&](Expr at, Expr state) { return step(state, at[0], at[1]); },
               {.sequences = {places}, .outputs_info = {named(s, "table")}});
}

/// The same beside a large product, which makes the host run the loop.
Expr folded_on_host(Step step, const Expr& s, const Expr& places, const Expr& W) {
  const auto both = [&](Expr at, Expr state, Expr h) {
    const Expr product = tanh(dot(h, W) / 100 + state[at[0]]);
    return Exprs{step(state, at[0] + cast(sum(product) > 1e9, i64), at[1]), product};
  };
  return foldl(both, {.sequences = {places}, .outputs_info = {named(s, "table"), W}})[0];
}

/// They crowd together, so that steps often read what the last few wrote.
Tensor random_places(const Extents& shape) {
  std::vector<double> values = values_of(random_tensor(shape));
  for (double& value : values) value = std::floor(std::abs(value) * 12);
  return tensor_of(i64, shape, values);
}

class InPlace : public CheckedTest {
 protected:
  const Expr x = vector("x"), X = matrix("X"), W = matrix("W");
  const Expr places = tensor("places", i64, {symbolic, 2});
};
ON_COMPILED_BACKENDS(InPlace);

TEST_P(InPlace, EveryFormIsRightInAKernel) {
  for (const Form& form : forms) {
    SCOPED_TRACE(form.name);
    const Expr rows = each(X, [&](Expr row) { return folded(form.step, row, places); });
    for (const Schedule schedule : {Schedule::thread, on_cuda() ? Schedule::block : Schedule::warp}) {
      const Compiled f =
          checked({X, places}, {rows}, {random_tensor({5, 200}), random_places({30, 2})}, {.schedule = schedule});
      EXPECT_THAT(f.function().explain(), Not(HasSubstr("copies")));
    }
  }
}

TEST_P(InPlace, ManyStepsWithLargeStatesDivideAProcessorToRunAtOnce) {
  const Expr tables = tensor("tables", f64, {symbolic, 40, 100}), rows = vector("rows", i64);
  const auto step = [](Expr i, Expr A, Expr B) {
    return Exprs{set_subtensor(A[i], sin(B[i] + A[0])), set_subtensor(B[i], A[i] * mean(B[0]))};
  };
  const auto revised = [&](Expr table) {
    const Exprs last = foldl(step, {.sequences = {rows}, .outputs_info = {table, table * 2}});
    return sum(last[0]) + sum(last[1]);
  };
  const std::regex crowd(R"(__launch_bounds__\(\d+, \d+\))");
  for (const std::int64_t steps : {60, 1024}) {
    const Compiled f =
        checked({tables, rows}, {each(tables, revised)}, {random_tensor({steps, 40, 100}), random_places({20})});
    EXPECT_EQ(std::regex_search(f.function().kernels(), crowd), on_cuda() && steps > 60);
  }
}

TEST_P(InPlace, EveryFormIsRightInALoopThatTheHostRuns) {
  for (const Form& form : forms) {
    SCOPED_TRACE(form.name);
    const Compiled f = checked({x, places, W}, {folded_on_host(form.step, x, places, W)},
                               {random_tensor({20000}), random_places({4, 2}), random_tensor({70, 70})},
                               {.schedule = Schedule::device});
    EXPECT_THAT(f.function().explain(), HasSubstr("launched across the device"));
    EXPECT_THAT(f.function().explain(), Not(HasSubstr("copies")));
  }
}

TEST_P(InPlace, AKernelReadsAheadWhatItsLoopsAndBranchesNeedOfAnOldValue) {
  for (const Step step : {relaxed, swapped_if_large}) {
    const Expr rows = each(X, [&](Expr row) { return folded(step, row, places); });
    for (const Schedule schedule : {Schedule::thread, on_cuda() ? Schedule::block : Schedule::warp}) {
      const Compiled f =
          checked({X, places}, {rows}, {random_tensor({5, 200}), random_places({30, 2})}, {.schedule = schedule});
      EXPECT_THAT(f.function().explain(), Not(HasSubstr("copies")));
    }
    checked({x, places, W}, {folded_on_host(step, x, places, W)},
            {random_tensor({20000}), random_places({4, 2}), random_tensor({70, 70})}, {.schedule = Schedule::device});
  }
}

TEST_P(InPlace, AnInnerLoopReadsARowOrAColumnOfTheTableAsItWasBefore) {
  const auto step = [](Expr at, Expr T) {
    const Expr row = T[at[0]], column = subtensor(T, {Slice(), at[1]});
    const auto cell = [&](Expr k, Expr U) {
      const Expr entry = subtensor(U, {at[1], k});
      return set_subtensor(entry, (row[k - 1] + column[k - 1] + entry) / 3);
    };
    return foldl(cell, {.sequences = {arange(1, 15)}, .outputs_info = {T}});
  };
  for (const Schedule schedule : schedules()) {
    const Compiled f = checked({X, places}, {foldl(step, {.sequences = {places}, .outputs_info = {X}})},
                               {random_tensor({140, 150}), random_places({20, 2})}, {.schedule = schedule});
    if (schedule != Schedule::device) {
      EXPECT_THAT(f.function().explain(), Not(HasSubstr("copies")));
    }
  }
}

TEST_P(InPlace, AReadThatIsMadeAheadFailsOnlyIfItsBranchIsTaken) {
  const Expr limit = scalar("limit");
  const auto step = [&](Expr at, Expr s) {
    const Expr written = inc_subtensor(s[at[0]], 1e-3);
    return cond(written[at[1]] > limit, set_subtensor(written[at[1]], s[at[0] + (1LL << 40)]), written);
  };
  const Expr last = foldl(step, {.sequences = {places}, .outputs_info = {x}});
  const Tensor start = random_tensor({200}), at = random_places({9, 2});
  const Compiled f = checked({x, places, limit}, {last}, {start, at, tensor_of(f64, {}, {100})});
  EXPECT_THAT(f.function().explain(), Not(HasSubstr("copies")));
  EXPECT_THROW(f(start, at, tensor_of(f64, {}, {-100})), IndexError);
}

TEST_P(InPlace, NothingIsReadAheadOfTheCheckOfItsShape) {
  const Expr limit = scalar("limit");
  const auto step = [&](Expr at, Expr s) {
    const Expr written = inc_subtensor(s[at[0]], 1e-3);
    const Expr far = reshape(s, {1LL << 20, 1LL << 20})[-1][-1];
    return cond(written[at[1]] > limit, set_subtensor(written[at[1]], far), written);
  };
  const Expr last = foldl(step, {.sequences = {places}, .outputs_info = {x}});
  const Tensor start = random_tensor({200}), at = random_places({9, 2});
  const Compiled f = checked({x, places, limit}, {last}, {start, at, tensor_of(f64, {}, {100})});
  EXPECT_THROW(f(start, at, tensor_of(f64, {}, {-100})), ShapeError);
}

TEST_P(InPlace, ACheckOfTheStateStillFails) {
  const Step steps[] = {
      [](E s, E i, E j) { return set_subtensor(check(s, s[i] > 100, "too small")[i], s[j]); },
      [](E s, E i, E j) { return check(swapped(s, i, j), s[i] > 100, "too small"); },
  };
  for (const Step step : steps) {
    const Compiled f = compile({x, places}, {folded(step, x, places)});
    EXPECT_ERROR(f(random_tensor({200}), random_places({3, 2})), AssertionError, "too small");
  }
}

TEST_P(InPlace, TheInitialValueIsLeftAsItWas) {
  const Tensor start = random_tensor({20000});
  const std::vector<double> before = values_of(start);
  const Expr doubled = 2 * x;
  checked({x, places}, {folded(swept, x, places), folded(swapped, doubled, places), doubled},
          {start, random_places({30, 2})});
  EXPECT_EQ(values_of(start), before);
}

TEST_P(InPlace, AnOldValueThatIsReadWholeAfterAWriteIsCopied) {
  const Step steps[] = {
      [](E s, E i, E j) { return inc_subtensor(swept(s, i, j)[j], sum(s * swept(s, i, j)) / 1e5); },
      [](E s, E i, E j) { return cond(swept(s, i, j)[i] > s[i], swept(s, i, j), s); },
      [](E s, E i, E j) { return swapped(swept(s, i, j), i, cast(s[cast(swept(s, i, j)[i] > 0.5, i64)] > 0.5, i64)); },
      [](E s, E i, E j) { return flip(swept(flip(s, 0), i, j), 0); },
  };
  for (const Step step : steps) {
    const Compiled f = checked({x, places}, {folded(step, x, places)}, {random_tensor({200}), random_places({30, 2})});
    EXPECT_THAT(f.function().explain(), HasSubstr("a step copies all of table"));
    checked({x, places, W}, {folded_on_host(step, x, places, W)},
            {random_tensor({20000}), random_places({4, 2}), random_tensor({70, 70})}, {.schedule = Schedule::device});
  }
}

TEST_P(InPlace, StatesExchangeTheirRowsAndTheirWholes) {
  const auto step = [](Expr at, Expr A, Expr B) {
    const Exprs rows = {set_subtensor(A[at[0]], B[at[1]] + B[at[0]][0]), inc_subtensor(B[at[1]], sin(sum(A[at[0]])))};
    const Exprs next = cond(A[at[0]][0] > 0.5, rows, Exprs{B, A});
    return Exprs{next[0], next[1], A[at[0]]};
  };
  const Exprs outputs = scan(step, {.sequences = {places}, .outputs_info = {X, X / 2, std::nullopt}});
  for (const Schedule schedule : schedules()) {
    checked({X, places}, {outputs[0][-1], outputs[1][-1], outputs[2]},
            {random_tensor({20, 37}), random_places({30, 2})}, {.schedule = schedule});
  }
}

TEST_P(InPlace, TheHostHandsAStateToItsInnerLoopsAndBranches) {
  const auto heavy = [&](Expr k, Expr v) { return set_subtensor(v[k], sin(sum(dot(W * v[k - 1], W)))); };
  const auto step = [&](Expr at, Expr s) {
    return cond(s[at[0]] > 0.4, foldl(heavy, {.sequences = {at}, .outputs_info = {s}}), s);
  };
  const Compiled f = checked({x, places, W}, {foldl(step, {.sequences = {places}, .outputs_info = {x}})},
                             {random_tensor({20000}), random_places({6, 2}), random_tensor({20, 20})},
                             {.schedule = Schedule::device}, 1e-6);
  EXPECT_THAT(f.function().explain(), HasSubstr("a step reads the condition of a cond back to the host"));
  EXPECT_THAT(f.function().explain(), Not(HasSubstr("copies")));
  EXPECT_LT(f.stats().temporary_bytes, 2 * 20000 * 8);
}

TEST_P(InPlace, AMapOfLoopsThatIsDistributedWritesOnlyThePatches) {
  const auto step = [&](Expr at, Expr s) {
    const Expr part = slice(s, 0, at[0], 8);
    return swapped(set_subtensor(slice(s, 0, at[1], 8), tanh(dot(part, W))), at[0], at[1]);
  };
  const Expr rows = each(X, [&](Expr row) { return foldl(step, {.sequences = {places}, .outputs_info = {row}}); });
  const Compiled f =
      checked({X, places, W}, {rows}, {random_tensor({3, 10000}), random_places({6, 2}), random_tensor({8, 8})},
              {.schedule = Schedule::device});
  EXPECT_THAT(f.function().explain(), HasSubstr(": scatter; "));
  EXPECT_THAT(f.function().explain(), Not(HasSubstr("copies")));
}

TEST_P(InPlace, AnIndexOutOfRangeFailsOnTheSideThatWhereDoesNotChoose) {
  const Step step = [](E s, E i, E j) { return where(s[i] > 2, set_subtensor(s[j + 1000], 1), s); };
  const Compiled f = compile({x, places}, {folded(step, x, places)});
  EXPECT_THROW(f(random_tensor({200}), random_places({3, 2})), IndexError);
}

/// The estimates count the instructions of the kernels as they were lowered.
template <class Fixture>
class StepCost : public Fixture {};
using Targets = testing::Types<GpuPlan, CpuPlan>;
TYPED_TEST_SUITE(StepCost, Targets);

TYPED_TEST(StepCost, DoesNotGrowWithTheState) {
  const Expr places = tensor("places", i64, {symbolic, 2});
  for (const Form& form : forms) {
    if (!form.has_known_size) continue;
    const auto growth = [&](const Expr& output) {
      const auto seconds = [&](std::int64_t length) {
        return this->plan({{this->x, {length}}, {places, {10'000'000, 2}}, {this->W, {200, 200}}}, {output}).seconds;
      };
      return seconds(100'000'000) / seconds(100'000);
    };
    // The larger state is out of the cache. Copying it would take a thousand times longer.
    EXPECT_LT(growth(folded(form.step, this->x, places)), 10) << form.name;
    EXPECT_LT(growth(folded_on_host(form.step, this->x, places, this->W)), 1.1) << form.name;
  }
}

// The lanes of a block all read the state, and then one of them writes it.
TEST_F(GpuPlan, EachWriteInPlaceLiesBetweenBarriers) {
  const Expr places = tensor("places", i64, {symbolic, 2});
  const Planned planned =
      plan({{x, {100000}}, {places, {1000, 2}}}, {folded(swapped, x, places)}, {.schedule = codegen::Schedule::Block});
  const std::regex guarded_write(R"(__syncthreads\(\);\s*if \(\w+\) \{\s*\*\([^;]*;\s*\}\s*(?=__syncthreads\(\);))");
  const std::string& source = planned.source;
  EXPECT_GE(std::distance(std::sregex_iterator(source.begin(), source.end(), guarded_write), {}), 2) << source;
}

}  // namespace
}  // namespace abreast::support
