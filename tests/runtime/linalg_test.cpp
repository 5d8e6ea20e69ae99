// The libraries' products and factorisations, against the interpreter.
#include <fmt/format.h>

#include "ir/build.h"
#include "ir/interpreter.h"
#include "runtime/cuda/cubin.h"
#include "runtime/cuda/helper_kernels.h"
#include "tests/runtime/harness.h"

namespace abreast::runtime {
namespace {

using Kind = command::Factorisation::Kind;
using Meaning = ir::op::Linalg::Kind;
using std::int64_t;
using support::Holds;

double tolerance(DType dtype) { return dtype == f32 ? 1e-3 : 1e-10; }

ir::Value constant_of(const Tensor& tensor) { return ir::constant(to_array(tensor)); }

struct Case {
  Kind kind;
  Meaning meaning;
  int64_t m, n, k = 1;
  bool lower = false, unit = false;
};

/// Well conditioned, with well separated eigenvalues, and with a different pivot order in each item if `shuffled`.
std::vector<double> matrices(int64_t batch, int64_t m, int64_t n, bool shuffled) {
  std::vector<double> values = support::random_values(batch * m * n);
  for (double& value : values) value /= std::sqrt(static_cast<double>(n));
  for (int64_t item = 0; item < batch; ++item) {
    for (int64_t i = 0; i < std::min(m, n); ++i) {
      const int64_t row = shuffled ? (i + item + 1) % m : i;
      values[(((item * m) + row) * n) + i] += 3 + static_cast<double>(2 * i);
    }
  }
  return values;
}

class Libraries : public DeviceTest {
 protected:
  void expect_as_interpreted(const Case& test, DType dtype, int64_t batch, const std::vector<double>& values) {
    SCOPED_TRACE(fmt::format("kind {}, {}, {} of {} x {}, k = {}, lower = {}, unit = {}", static_cast<int>(test.kind),
                             ir::name_of(dtype), batch, test.m, test.n, test.k, test.lower, test.unit));
    std::vector<Tensor> operands = {support::tensor_of(dtype, {batch, test.m, test.n}, values)};
    if (test.kind == Kind::SolveTriangular) {
      operands.push_back(
          support::tensor_of(dtype, {batch, test.n, test.k}, support::random_values(batch * test.n * test.k)));
    }
    command::Factorisation action = {test.kind, dtype, test.lower, test.unit, batch, test.m, test.n, test.k, {}, {}};
    Plan plan;
    ir::Values constants;
    for (Tensor& operand : operands) {
      constants.push_back(constant_of(operand));
      action.operands.push_back(plan.buffer_count++);
      operand = operand.to(device());
    }
    const ir::Values meaning = ir::linalg({test.meaning, test.lower, test.unit}, constants);
    for (const ir::Value& result : meaning) {
      plan.commands.push_back({command::Allocate{plan.buffer_count, result.dtype(), result.shape(), "test"}});
      plan.outputs.push_back({plan.buffer_count, result.dtype(), result.shape()});
      action.results.push_back(plan.buffer_count++);
    }
    plan.commands.push_back({action});

    Executable executable(plan, *kernels);
    const std::vector<Tensor> results = run(executable, operands);
    const std::vector<ir::Array> expected = ir::interpret({{}, meaning}, {});
    for (std::size_t i = 0; i < results.size(); ++i) {
      EXPECT_TRUE(testing::Value(results[i], Holds(support::values_of(to_tensor(expected[i])), tolerance(dtype))))
          << "result " << i;
    }
    EXPECT_EQ(to_array(operands[0]), *constants[0].as<ir::op::Constant>()->data) << "the operand changed";
  }

  static std::vector<Case> square_cases(int64_t n) {
    std::vector<Case> cases = {{Kind::Inverse, Meaning::Inverse, n, n},
                               {Kind::Cholesky, Meaning::Cholesky, n, n},
                               {Kind::Lu, Meaning::Lu, n, n},
                               {Kind::Eigh, Meaning::Eigh, n, n}};
    for (const int64_t k : {1, 3}) {
      for (const int form : {0, 1, 2, 3}) {
        cases.push_back({Kind::SolveTriangular, Meaning::SolveTriangular, n, n, k, form % 2 == 0, form < 2});
      }
    }
    return cases;
  }
};
ON_BOTH_DEVICES(Libraries);

TEST_P(Libraries, FactorAsTheInterpreterDoes) {
  for (const DType dtype : {f32, f64}) {
    for (const auto& [batch, n] : {std::pair{0, 3}, {2, 0}, {1, 1}, {1, 5}, {40, 4}, {1, 34}, {2, 34}}) {
      std::vector<Case> cases = square_cases(n);
      for (const int64_t m : {n / 2, n, 2 * n}) cases.push_back({Kind::Qr, Meaning::Qr, m, n});
      for (const Case& test : cases) {
        const bool pivots = test.kind == Kind::Inverse || test.kind == Kind::Lu;
        expect_as_interpreted(test, dtype, batch, matrices(batch, test.m, n, pivots));
      }
    }
  }
}

TEST_P(Libraries, FactorAFewLargeItemsInTurn) {
  expect_as_interpreted({Kind::Qr, Meaning::Qr, 400, 6}, f64, 2, matrices(2, 400, 6, false));
  constexpr int64_t n = 260;
  expect_as_interpreted({Kind::Lu, Meaning::Lu, n, n}, f64, 2, matrices(2, n, n, true));
  expect_as_interpreted({Kind::SolveTriangular, Meaning::SolveTriangular, n, n, 2}, f64, 2, matrices(2, n, n, false));
}

TEST_P(Libraries, FactorSeveralLargeItemsTogether) {
  for (const int64_t n : {160, 291}) {
    std::vector<double> values = support::random_values(3 * n * n);
    expect_as_interpreted({Kind::Lu, Meaning::Lu, n, n}, f64, 3, values);
    values = matrices(3, n, n, true);
    for (int64_t row = 0; row < n; ++row) values[((n + row) * n) + 70] = 0;
    expect_as_interpreted({Kind::Inverse, Meaning::Inverse, n, n}, f32, 3, values);
  }
}

TEST_P(Libraries, SolveForManyRightSides) {
  for (const int64_t n : {8, 9, 75}) {
    for (const int form : {0, 1, 2, 3}) {
      const Case test = {Kind::SolveTriangular, Meaning::SolveTriangular, n, n, 21, form % 2 == 0, form < 2};
      expect_as_interpreted(test, f64, 2, matrices(2, n, n, false));
    }
  }
}

TEST_P(Libraries, FailOnlyTheItemAtFault) {
  const double nan = support::not_a_number;
  // The upper triangle is ignored by those that read the lower.
  const std::vector<std::vector<double>> faulty = {
      {1, 2, 2, 4}, {1, 1, 1, 1}, {0, 0, 0, 0}, {0, 1, 0, 2}, {-1, 0, 0, 1}};
  for (const Case& test : square_cases(2)) {
    if (test.kind == Kind::Eigh) continue;
    for (std::vector<double> item : faulty) {
      expect_as_interpreted(test, f64, 1, item);
      item.insert(item.begin(), {4, 2, 2, 5});
      item.insert(item.end(), {2, 0, 0, 2});
      expect_as_interpreted(test, f32, 3, item);
    }
  }
  for (const auto& [kind, meaning] : {std::pair{Kind::Cholesky, Meaning::Cholesky}, {Kind::Eigh, Meaning::Eigh}}) {
    expect_as_interpreted({kind, meaning, 2, 2}, f64, 3, {4, nan, 2, 5, nan, nan, nan, nan, 4, 0, 2, nan});
    expect_as_interpreted({kind, meaning, 2, 2}, f32, 1, {4, 2, nan, 5});
  }
}

struct Shapes {
  int64_t batch, m, n, k;
};

/// With an offset, and with rows `padding` longer than they need be.
MatrixOperand laid_out(int buffer, int64_t rows, int64_t columns, bool transposed, int64_t padding, bool shared) {
  if (transposed) std::swap(rows, columns);
  return {buffer, 3, columns + padding, shared ? 0 : rows * (columns + padding), transposed};
}

double element(const std::vector<double>& values, const MatrixOperand& x, int64_t item, int64_t row, int64_t column) {
  if (x.transposed) std::swap(row, column);
  return values[x.offset.offset() + (item * x.batch_stride.offset()) + (row * x.leading.offset()) + column];
}

TEST_P(Libraries, MultiplyInEveryLayout) {
  const std::vector<Shapes> all = {{1, 5, 4, 3}, {3, 5, 4, 3},      {3, 1, 4, 6},    {3, 5, 1, 6},
                                   {2, 1, 1, 9}, {2, 4, 3, 1},      {2, 3, 4, 0},    {0, 3, 4, 2},
                                   {2, 0, 4, 2}, {1, 130, 70, 120}, {1, 1, 500, 300}};
  for (const auto& [batch, m, n, k] : all) {
    for (int form = 0; form < 32; form += m * n * k > 1000 ? 9 : 1) {
      const DType dtype = form % 3 == 0 ? f32 : f64;
      const int64_t padding = (form & 4) / 2;
      const MatrixOperand a = laid_out(0, m, k, (form & 1) != 0, padding, (form & 8) != 0);
      const MatrixOperand b = laid_out(0, k, n, (form & 2) != 0, padding, (form & 16) != 0);
      const int64_t room = 3 + (batch * (std::max(m, n) + 2) * (k + 2));
      const std::vector<double> values = support::random_values(room);
      std::vector<double> expected(static_cast<std::size_t>(batch * m * n));
      for (int64_t at = 0; at < batch * m * n; ++at) {
        for (int64_t i = 0; i < k; ++i) {
          expected[at] += element(values, a, at / n / m, at / n % m, i) * element(values, b, at / n / m, i, at % n);
        }
      }
      Plan plan;
      plan.buffer_count = 2;
      plan.commands = {{command::Allocate{1, dtype, {batch, m, n}, "test"}},
                       {command::MatrixProduct{dtype, batch, m, n, k, a, b, 1}}};
      plan.outputs = {{1, dtype, {batch, m, n}}};
      Executable executable(plan, *kernels);
      // TF32 would miss this tolerance.
      EXPECT_THAT(run(executable, {support::tensor_of(dtype, {room}, values)})[0],
                  Holds(expected, dtype == f32 ? 2e-5 : 1e-13))
          << fmt::format("{} of {} x {} x {}, form {}", batch, m, n, k, form);
    }
  }
}

TEST_P(Libraries, MultiplyInsideAReplayedLoop) {
  // (h0, h1) = (h0 + t h1, h1), by the matrix of step t.
  constexpr int steps = 200;
  std::vector<double> shears;
  for (int t = 0; t < steps; ++t) shears.insert(shears.end(), {1, 0, static_cast<double>(t), 1});
  const auto product = [](int from, const Size& offset) -> Command {
    return {command::MatrixProduct{f64, 1, 1, 2, 2, {from, 0, 2, 0}, {1, offset, 2, 0}, 3}};
  };
  const Command allocate = {command::Allocate{3, f64, {2}, "test"}}, keep = {command::Move{{3}, {2}}};
  Plan plan;
  plan.slot_count = 1;
  plan.buffer_count = 4;
  plan.commands = {allocate, product(0, 0), keep, {command::Loop{0, steps, {allocate, product(2, slot(0) * 4), keep}}}};
  plan.outputs = {{2, f64, {2}}};
  Executable loop(plan, *kernels);
  const Tensor matrices_of_steps = Tensor::from(shears).to(device());
  for (const double h1 : {1, 2, 3, 4, 5, 6, 7, 8}) {
    EXPECT_THAT(run(loop, {Tensor::from({0.0, h1}), matrices_of_steps})[0], Holds({h1 * steps * (steps - 1) / 2, h1}));
  }
  EXPECT_EQ(last.replays, on_gpu() ? 2 : 0);
}

std::shared_ptr<const Toolchain> nvrtc_if_present() {
  try {
    const std::shared_ptr<const Toolchain> toolchain = codegen::backend_for(ir::Target::cuda());
    return toolchain->identity().empty() ? nullptr : toolchain;
  } catch (const DeviceError&) {
    return nullptr;
  }
}

TEST(Cubins, OfTheHelperKernelsNeedNoLocalMemory) {
  const auto nvrtc = nvrtc_if_present();
  if (!nvrtc) GTEST_SKIP() << "no NVRTC";
  for (int helper = 0; helper < cuda::helper_count; ++helper) {
    for (const DType dtype : {f32, f64}) {
      const cuda::Resources used = cuda::resources_of(nvrtc->compile(helper_source(cuda::Helper(helper), dtype)));
      EXPECT_GT(used.registers, 0);
      EXPECT_EQ(used.local_bytes, 0);
    }
  }
}

TEST(Cubins, ShowAnArrayThatIsIndexedAtRunTime) {
  const auto nvrtc = nvrtc_if_present();
  if (!nvrtc) GTEST_SKIP() << "no NVRTC";
  const std::string cubin = nvrtc->compile(R"(extern "C" __global__ void abreast_kernel(int* p) {
    int table[100];
    for (int i = 0; i < p[0]; ++i) table[p[i]] = i;
    p[0] = table[p[1]];
  })");
  EXPECT_EQ(cuda::resources_of(cubin).local_bytes, 400);
}

}  // namespace
}  // namespace abreast::runtime
