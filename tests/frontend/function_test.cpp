#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <thread>

#include "frontend/function/state.h"
#include "runtime/cuda/gpu.h"
#include "tests/support/backends.h"
#include "tests/support/scratch.h"
#include "tests/support/tensors.h"

namespace abreast {
namespace {

using support::Holds;
using testing::HasSubstr;

const FunctionOptions plainly = {.device = Device::interpreter()};

Tensor random_tensor(const support::Extents& shape) {
  return Tensor::from(
      support::random_values(std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>())), shape);
}

Tensor counting(std::size_t count) {
  std::vector<std::int64_t> values(count);
  std::iota(values.begin(), values.end(), 0);
  return Tensor::from(values);
}

Expr gram_sums(const Expr& data, const Expr& starts) {
  const auto step = [&](const Expr& i) {
    const Expr window = slice(data, 1, i, 3);
    return sum(matrix_inverse(dot(transpose(window), window)));
  };
  return scan(step, {.sequences = {starts}, .name = "gram"});
}

/// Runs on each device that is really there.
class Calls : public support::BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (compiles_only()) GTEST_SKIP() << "no GPU";
  }
  static Function make(const std::vector<Expr>& inputs, const std::vector<Expr>& outputs,
                       FunctionOptions options = {}) {
    options.device = device();
    return function(inputs, outputs, options);
  }
  static Device home() { return on_cuda() ? device() : Device::cpu(); }

  Expr x = vector("x");
};
ON_EVERY_BACKEND(Calls);

TEST_P(Calls, TakeAnyStridesAndWeakScalars) {
  const Expr m = matrix("m"), scale = scalar("scale", f32), n = scalar("n", i32);
  const Function f = make({m, scale, n}, {m * scale, ones(n)});
  const std::vector<double> values = {0, 1, 2, 3, 4, 5};
  const std::vector<Tensor> out = f(Tensor::borrow(values.data(), f64, {3, 2}, {1, 3}), 2, 3);
  EXPECT_THAT(out[0], Holds({0, 6, 2, 8, 4, 10}).shaped({3, 2}));
  EXPECT_THAT(out[1], Holds({1, 1, 1}));
  EXPECT_EQ(out[0].device(), home());
  EXPECT_THAT(f(Tensor::borrow(&values[5], f64, {2, 2}, {0, -1}), 0.5, 0)[0], Holds({2.5, 2, 2.5, 2}));
  EXPECT_THAT(f(Tensor::borrow(&values[1], f64, {2, 1}, {3, 1}), 1, 0)[0], Holds({1, 4}));
}

TEST_P(Calls, UpdateFromTheOldValuesAndOnlyOnSuccess) {
  const Shared a = shared(Tensor::from({1.0, 2.0}), "a"), b = shared(Tensor::from({10.0, 20.0}), "b");
  const Expr i = vector("i", i64);
  const Function f = make({i}, {take(a, i, 0)}, {.updates = {{a, b}, {b, a + b}}});
  EXPECT_THAT(f(counting(1))[0], Holds({1}));
  EXPECT_ERROR(f(counting(3)), IndexError, "take: ");
  EXPECT_THAT(a.get(), Holds({10, 20}));
  EXPECT_THAT(b.get(), Holds({11, 22}));
  EXPECT_EQ(a.get().device(), home());
  a.set(Tensor::from({1.0, 2.0, 3.0}));
  b.set(Tensor::from({1.0, 1.0, 1.0}));
  EXPECT_THAT(f(counting(3))[0], Holds({1, 2, 3}));
  EXPECT_THAT(b.get(), Holds({2, 3, 4}));
}

TEST_P(Calls, KeepVariablesAliveAndSubstituteGivens) {
  const Expr w = shared(Tensor::from({1.0, 2.0, 3.0}));
  const Expr length = shared(Tensor::from({0.0, 0.0})).shape(0), hidden = exp(x), n = scalar("n", i64);
  const Function f = make({n}, {sum(x * x), x.shape(0) + length}, {.givens = {{x, w[Slice(n)]}}});
  EXPECT_THAT(f(1), testing::ElementsAre(Holds({13}), Holds({4})));
  const Function g = make({x}, {hidden + x}, {.givens = {{hidden, w}}});
  EXPECT_THAT(g(Tensor::from({1.0, 1.0, 1.0}))[0], Holds({2, 3, 4}));
  EXPECT_ERROR(g(Tensor::from({1.0})), ShapeError, "function: the given for exp has shape (3");
}

TEST_P(Calls, WriteIntoTheCallersTensors) {
  const Function f = make({x}, {flip(x), x + 1});
  const Tensor input = Tensor::from({1.0, 2.0, 3.0}).to(home()), other = Tensor::zeros(f64, {3}, home());
  EXPECT_EQ(f.call({&input, 1}, {.outputs = {input, other}})[1].data(), other.data());
  EXPECT_THAT(input, Holds({3, 2, 1}));
  EXPECT_THAT(other, Holds({2, 3, 4}));
  EXPECT_ERROR(f.call({&input, 1}, {.outputs = {other, Tensor::zeros(f64, {2})}}), ShapeError,
               "output 1 has shape (3,), but was given a tensor of shape (2,)");
  EXPECT_ERROR(f.call({&input, 1}, {.outputs = {other, other}}), Error, "overlaps that of another");
  EXPECT_ERROR(f.call({&input, 1}, {.outputs = {other}}), TypeError, "has 2 outputs, but was given 1");
}

TEST_P(Calls, AreSafeFromManyThreads) {
  const Shared count = shared(Tensor::scalar(0.0));
  const Function f = make({x}, {sum(x)}, {.updates = {{count, count + 1}}}), pure = make({x}, {x * 2});
  {
    std::vector<std::jthread> threads(4);
    for (std::size_t length = 0; std::jthread & thread : threads) {
      thread = std::jthread([&, n = length += 20] {
        const Tensor ones = Tensor::from(std::vector<double>(n, 1));
        EXPECT_THAT(make({x}, {sum(x + n)})(ones)[0], Holds({1.0 * n * (n + 1)}));
        for (int call = 0; call < 50; ++call) EXPECT_THAT(f(pure(ones))[0], Holds({2.0 * n}));
      });
    }
  }
  EXPECT_THAT(count.get(), Holds({200}));
  EXPECT_EQ(f.stats().calls, 200);
}

TEST_P(Calls, FindTheFirstNaNAndItsLine) {
  record_source_lines();
  const int line = __LINE__ + 1;
  const Expr roots = scan([](const Expr& v) { return exp(sqrt(v - 1)); }, {.sequences = {x}, .name = "{r}"});
  record_source_lines(false);
  const Function f = make({x}, {sum(roots)}, {.check_finite = true});
  EXPECT_THAT(f(Tensor::from({1.0, 1.0}))[0], Holds({2}));
  const Tensor bad = Tensor::from({1.0, 2.0, 0.0});
  EXPECT_ERROR(f(bad)[0].wait(), AssertionError,
               "sqrt: made 1 NaN or infinite value(s) from finite operands, in step 2 of {r}");
  EXPECT_ERROR(f(bad)[0].wait(), AssertionError, "function_test.cpp:" + std::to_string(line));
}

TEST(Function, RefusesArgumentsThatDoNotFit) {
  const Expr m = matrix("m", f64, symbolic, 3), n = scalar("n", u8);
  const Function f = function({m, n}, {m * n}, plainly);
  const Tensor good = Tensor::zeros(f64, {2, 3});
  EXPECT_ERROR(f(good), TypeError, "function: takes 2 arguments, but was given 1; input 1 (\"n\") is missing");
  EXPECT_ERROR(f(good, 1, 1), TypeError, "takes 2 arguments, but was given 3");
  EXPECT_ERROR(f(Tensor::zeros(f32, {2, 3}), 1), TypeError,
               "input 0 (\"m\") has type f64, but was given a tensor of type f32");
  EXPECT_ERROR(f(Tensor::zeros(f64, {2, 4}), 1), ShapeError,
               "shape (?, 3), but was given a tensor of rank 2 and shape (2, 4)");
  EXPECT_ERROR(f(Tensor::zeros(f64, {3}), 1), ShapeError,
               "has rank 2 and shape (?, 3), but was given a tensor of rank 1");
  EXPECT_ERROR(f(Tensor(), 1), Error, "was given an empty Tensor");
  EXPECT_ERROR(f(good, 1.5), TypeError, "has type u8, which cannot take the float 1.5");
  EXPECT_ERROR(f(good, -1), TypeError, "cannot take the integer -1");
}

TEST(Function, RefusesDefinitionsThatMakeNoSense) {
  const Expr x = vector("x"), y = vector("y");
  const Shared w = shared(Tensor::from({1.0, 2.0}), "w", {2});
  EXPECT_ERROR(function({x}, {x + y}), Error, "function: the outputs need \"y\", which is not among the inputs");
  EXPECT_ERROR(function({x}, {y.shape(0)}), Error, "the outputs need y.shape[0]");
  EXPECT_ERROR(function({x, x}, {x}), Error, "\"x\" is both input 0 and input 1");
  EXPECT_ERROR(function({x + 1}, {x}), Error, "input 0 is the result of add, not an input");
  EXPECT_ERROR(function({w}, {w}), Error, "is a shared variable");
  EXPECT_ERROR(function({x}, {}, {.updates = {{x, x}}}), Error, "only a shared variable can be updated");
  EXPECT_ERROR(function({}, {}, {.updates = {{w, w}, {w, w}}}), Error, "\"w\" has two updates");
  EXPECT_ERROR(function({}, {}, {.updates = {{w, ones(2, f32)}}}), TypeError,
               "the update of \"w\" has type f32, but must have f64");
  EXPECT_ERROR(function({}, {}, {.updates = {{w, ones(3)}}}), ShapeError, "axis 0 must have length 2");
  EXPECT_ERROR(function({x}, {x}, {.disabled_passes = {"fusion"}}), Error, "there is no pass \"fusion\"");
  EXPECT_ERROR(w.set(Tensor::from({1.0})), ShapeError, "shared: \"w\" has rank 1 and shape (2,)");
  const support::ScopedVariable device("ABREAST_DEVICE", "tpu");
  EXPECT_ERROR(function({x}, {x}), DeviceError,
               "\"tpu\" is none of auto, cpu, cuda, cuda:N and interpreter (from ABREAST_DEVICE)");
}

using Reports = support::BackendTest;
ON_COMPILED_BACKENDS(Reports);

TEST_P(Reports, WorkBeforeTheFirstCallAndCompileNothing) {
  const Expr data = matrix("X\"];\\\n"), starts = vector("starts", i64);
  const Function f = function({data, starts}, {gram_sums(data, starts)}, {.device = device()});
  EXPECT_THAT(f.ir(), HasSubstr("map"));
  EXPECT_THAT(f.ir(false), HasSubstr("loop"));
  EXPECT_THAT(f.kernels(), HasSubstr(on_cuda() ? "__global__" : "define "));
  EXPECT_THAT(f.explain(), testing::AllOf(HasSubstr("Plan: 1 kernel, for large sizes"), HasSubstr("Loop gram:\n  - ")));
  EXPECT_THAT(f.graphviz(), testing::AllOf(HasSubstr("label=\"kernel 0\""), HasSubstr("input X&quot;];\\\\ \\n")));
  EXPECT_EQ(f.stats().compilations, 0);
  f.compile(random_tensor({4, 5}), counting(3));
  EXPECT_THAT(f.explain(), HasSubstr("the sizes of the latest call"));
  EXPECT_EQ(f.stats().compilations, 1);
  EXPECT_EQ(f.stats().launches, 0);
}

/// Everything here runs on the CPU.
class Host : public testing::Test {
 protected:
  void SetUp() override {
    if (!Device::cpu().available()) GTEST_SKIP() << "no CPU back end";
  }
  Expr x = vector("x");
  FunctionOptions on_cpu = {.device = Device::cpu()};
  support::ScratchFolder scratch;
};

/// Whether `test` holds in each of `count` children at once.
bool holds_in_children(int count, const std::function<bool()>& test) {
  std::vector<pid_t> children(static_cast<std::size_t>(count));
  for (pid_t& child : children) {
    child = fork();
    if (child != 0) continue;
    alarm(120);
    try {
      _exit(test() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  return std::ranges::count_if(children, [](pid_t child) {
           int status = 1;
           return waitpid(child, &status, 0) == child && status == 0;
         }) == count;
}

TEST_F(Host, ProcessesShareOneCacheAndSurviveItsDamage) {
  const support::ScopedVariable folder("ABREAST_CACHE_DIR", scratch.path()), size("ABREAST_CACHE_SIZE", "1M");
  const auto compilations = [&] {
    const Function f = function({x}, {2 * x + 1}, on_cpu);
    return f(Tensor::from({3.0}))[0].item<double>() == 7 ? f.stats().compilations : -1;
  };
  EXPECT_TRUE(holds_in_children(16, [&] { return compilations() >= 0; }));
  EXPECT_EQ(compilations(), 0);
  for (const auto& entry : std::filesystem::directory_iterator(scratch.path())) {
    std::filesystem::resize_file(entry, entry.file_size() / 2);
  }
  EXPECT_EQ(compilations(), 1);
  EXPECT_EQ(compilations(), 0);
}

TEST_F(Host, AForkedChildStillRuns) {
  const Expr m = matrix("m");
  const Function f = function({m}, {sum(exp(dot(m, m)))}, on_cpu);
  const Tensor zeros = Tensor::zeros(f64, {600, 600});
  const auto works = [&] { return f(zeros)[0].item<double>() == 360'000; };
  ASSERT_TRUE(works());
  EXPECT_TRUE(holds_in_children(2, works));
}

std::int64_t resident_kilobytes() {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE) / 1024;
}

/// With ABREAST_LONG_TESTS set, over 2,000 functions and 100,000 calls.
TEST_P(Calls, LeaveMemoryFlat) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer holds on to freed memory";
#endif
  const int functions = std::getenv("ABREAST_LONG_TESTS") != nullptr ? 2000 : 40;
  const Tensor input = Tensor::from({1.0, 2.0}).to(home());
  const auto churn = [&](int count) {
    for (int i = 0; i < count; ++i) {
      const Function f = make({x}, {x + (i + 0.5)});
      for (int call = 0; call < 50; ++call) f(input)[0].wait();
    }
  };
  churn(10);
  runtime::Pool& pool = runtime::processor_of(device()).memory();
  const std::int64_t resident = resident_kilobytes();
  const runtime::Pool::Usage before = pool.usage();
  churn(functions);
  EXPECT_LT(resident_kilobytes() - resident, 4096);
  EXPECT_EQ(pool.usage().in_use, before.in_use);
  EXPECT_LE(pool.usage().idle, before.idle);
}

TEST_F(Host, TheProfilerSeesCompilesAndKernels) {
  const Function f = function({x}, {x + 1}, on_cpu);
  const Tensor input = random_tensor({1000});
  const Profiler profiler;
  EXPECT_GT(time_calls(f, {input}, 3).median, 0);
  EXPECT_THAT(profiler.table(), testing::ContainsRegex("compile +1 .*\nkernel 0 +5 .*% +80000 "));
  EXPECT_THAT(profiler.chrome_trace(), HasSubstr(R"({"name": "kernel 0", "cat": "kernel", "ph": "X")"));
}

TEST_F(Host, PlacementWeighsWorkAgainstTransfersAndLatency) {
  const auto favours_gpu = [&](const Expr& output, std::int64_t length) {
    const Function f = function({x}, {output}, on_cpu);
    const frontend::Engine& engine = *frontend::FunctionState::of(f).engine();
    const frontend::Placement placement(engine.program(), engine.layout(), 1, 0, 16);
    return placement.estimate(std::array<std::int64_t, 3>{length, 1, 0}).favours_gpu();
  };
  const auto sine = [](const Expr& h) { return sin(h); };
  EXPECT_FALSE(favours_gpu(mean(x), 100));
  EXPECT_FALSE(favours_gpu(mean(x), 100'000'000));
  EXPECT_TRUE(favours_gpu(reduce(sine, {.outputs_info = {x}, .n_steps = 10'000}), 100'000));
  EXPECT_FALSE(favours_gpu(reduce(sine, {.outputs_info = {x[0]}, .n_steps = 10'000'000}), 1));
}

TEST_F(Host, SavedFunctionsKeepTheirVariablesAndUpdates) {
  const Shared w = shared(Tensor::from({0.1, 1e-310}), "w\n#! x"), last = shared(Tensor::scalar(0.0), "last");
  save(function({x}, {w * x}, {.updates = {{w, w + w}, {last, x[0]}}}), scratch / "f.ir");
  const Function f = load_function(scratch / "f.ir", plainly);
  EXPECT_THAT(f(Tensor::from({3.0, 1.0})), testing::ElementsAre(Holds({0.1 * 3, 1e-310})));
  ASSERT_EQ(f.shared_variables().size(), 2);
  EXPECT_THAT(f.shared_variables()[0].get(), Holds({0.2, 2 * 1e-310}));
  EXPECT_THAT(f.shared_variables()[1].get(), Holds({3}));
  EXPECT_THAT(w.get(), Holds({0.1, 1e-310}));

  std::ofstream(scratch / "bad.ir") << "\r\n#! update input 0 value 0\r\n" << function({x}, {x}).ir(false);
  EXPECT_ERROR(load_function(scratch / "bad.ir"), Error, "bad.ir: line 2, column 1: input 0 is not shared");
  EXPECT_ERROR(load_function(scratch / "none.ir"), Error, "none.ir: No such file or directory");
}

/// The host can stand in for a GPU here, since streaming needs nothing but a budget.
using Streaming = Calls;
ON_COMPILED_BACKENDS(Streaming);

TEST_P(Streaming, GivesTheResultsOfOnePiece) {
  const Expr m = matrix("m"), starts = vector("starts", i64), tall = transpose(m), y = sin(x);
  const auto gathered = [&](const Expr& i) { return sum(take(x, stack({i, i * i % 3 + i}), 0)); };
  const std::vector<std::vector<Expr>> programs = {
      {gram_sums(m, starts)},
      {y[Slice(1)] - y[Slice({}, -1)], flip(x)},
      {x - mean(x), argmax(x), var(x)},
      {sum(m, 0), sum(m, 1), m * 2, dot(m, tall)},
      {sum(scan(gathered, {.sequences = {starts}}))},
      {inc_subtensor(m[2], m[0] * m[1])},
  };
  const std::vector<Tensor> arguments = {random_tensor({6, 3000}), random_tensor({20'000}), counting(2998)};
  constexpr std::size_t budget = 40'000;
  for (const std::vector<Expr>& outputs : programs) {
    SCOPED_TRACE(&outputs - programs.data());
    const Function f = make({m, x, starts}, outputs, {.memory_limit = budget});
    frontend::Streamer streamer(*frontend::FunctionState::of(f).engine());
    const auto results = on_cuda() ? f(arguments) : streamer.run(arguments, device(), budget);
    ASSERT_TRUE(results);
    EXPECT_GT(f.stats().launches, 8);
    const std::vector<Tensor> expected = function({m, x, starts}, outputs, plainly)(arguments);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(
          testing::Value((*results)[i], Holds(support::values_of(expected[i]), 1e-9).shaped(expected[i].shape())))
          << i;
    }
  }
}

TEST_P(Streaming, CopiesOnlyTheWindowsThatAreReadAndChecksThemFirst) {
  const Expr m = matrix("m"), starts = vector("starts", i64);
  const Expr sums = scan([&](const Expr& i) { return sum(slice(m, 1, i, 3)); }, {.sequences = {starts}});
  const Function f = make({m, starts}, {sums});
  frontend::Streamer streamer(*frontend::FunctionState::of(f).engine());
  const Tensor ones = Tensor::from(std::vector<double>(18'000, 1), {6, 3000});
  const auto streamed = [&](const std::vector<std::int64_t>& at) {
    return streamer.run(std::array{ones, Tensor::from(at)}, device(), 40'000).value()[0];
  };
  EXPECT_THAT(streamed({5}), Holds({18}));
  EXPECT_THAT(streamed({2997, 0, -4}), Holds({18, 18, 18}));
  EXPECT_ERROR(streamed({0, 2999}), IndexError, "slice: index 2999 is out of range");
}

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!Device::cuda().available()) GTEST_SKIP() << "no GPU";
  }
  Expr x = vector("x");
};

TEST_F(OnGpu, DataThatCannotBeStreamedIsRefused) {
  const Function f = function({x}, {sort(x)}, {.device = Device::cuda(), .memory_limit = 40'000});
  EXPECT_ERROR(f(random_tensor({20'000})), DeviceError, "the arguments need 160000 bytes, and 40000 are available");
  EXPECT_THAT(f(Tensor::from({2.0, 1.0}))[0], Holds({1, 2}));
}

TEST_F(OnGpu, TheDefaultDeviceFollowsTheData) {
  const support::ScopedVariable unset("ABREAST_DEVICE", "");
  const Function f = function({x}, {x + 1});
  const Tensor input = Tensor::from({1.0});
  if (Device::cpu().available()) {
    EXPECT_EQ(f(input)[0].device(), Device::cpu());
    EXPECT_THAT(f.explain(), HasSubstr("Device: cpu (estimates: "));
  }
  const Device last = Device::cuda(Device::cuda_count() - 1);
  const Tensor result = f(input.to(last))[0];
  EXPECT_EQ(result.device(), last);
  EXPECT_THAT(result, Holds({2}));
  EXPECT_THAT(f.explain(), HasSubstr("where its data lies"));
  EXPECT_EQ(f.stats().transfers_to_device, 0);
}

TEST_F(OnGpu, TransfersAreCountedAndProfiled) {
  const Function f = function({x}, {x + 1}, {.device = Device::cuda()});
  const Profiler profiler;
  f(random_tensor({100}))[0].to(Device::cpu());
  EXPECT_EQ(f.stats().bytes_to_device, 800);
  EXPECT_THAT(profiler.table(), testing::ContainsRegex("to device +1 .*% +800 .*kernel 0.*to host +1 .*% +800 "));
}

TEST_F(OnGpu, ACallIsOrderedWithTheUsersStream) {
  namespace cuda = runtime::cuda;
  const cuda::Context::Scope scope(cuda::Gpu::open(0).context());
  cuda::Stream stream = cuda::Context::make_side_stream();
  const Function f = function({x}, {x + 1}, {.device = Device::cuda()});
  const Tensor input = random_tensor({100'000}).to(Device::cuda()), output = input.copy();
  f.compile(input);
  const auto* address = static_cast<const double*>(output.data());
  cuda::check(cuda::driver().fill(input.data(), 0, 800'000, stream), "fill");
  f.call({&input, 1}, {.outputs = {output}, .stream = stream});
  double last = 0;
  cuda::check(cuda::driver().copy_to_host(&last, address + 99'999, sizeof last, stream), "copy");
  cuda::check(cuda::driver().synchronise_stream(stream), "wait");
  EXPECT_EQ(last, 1);
}

TEST_F(OnGpu, AForkedChildFindsNone) {
  EXPECT_TRUE(holds_in_children(1, [] { return Device::cuda_count() == 0; }));
}

}  // namespace
}  // namespace abreast
