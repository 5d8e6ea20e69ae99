// The interpreter against values from NumPy and SciPy. tests/reference/generate.py describes the table.
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "ir/build.h"
#include "ir/interpreter.h"

namespace abreast::ir {
namespace {

Array read_array(std::istream& in) {
  std::string word;
  std::size_t rank = 0;
  in >> word >> rank;
  std::vector<std::int64_t> shape(rank);
  for (std::int64_t& extent : shape) in >> extent;
  Array array = Array::zeros(dtype_named(word).value(), shape);
  for (std::int64_t i = 0; i < array.count() && in >> word; ++i) {
    const double real = array.type == f32 ? std::strtof(word.c_str(), nullptr) : std::strtod(word.c_str(), nullptr);
    array.set(i, is_float(array.type) ? Literal::real(array.type, real)
                                      : Literal::integer(array.type, static_cast<std::int64_t>(std::stoull(word))));
  }
  return array;
}

struct Case {
  std::string op;
  bool exact = false;
  Values operands;
  std::vector<Array> results;
};

std::vector<Case> read_cases(std::string_view wanted) {
  std::ifstream file(ABREAST_REFERENCE_VALUES);
  std::map<std::string, Value> arrays;
  std::vector<Case> cases;
  for (std::string line; std::getline(file, line);) {
    std::istringstream in(line);
    std::string kind;
    std::string word;
    Case next;
    in >> kind >> next.op;
    if (kind == "let") arrays[next.op] = constant(read_array(in));
    if (kind != wanted) continue;
    if (kind == "scalar") next.exact = in >> word && word == "exact";
    while (in >> word && word != "=") next.operands.push_back(arrays.at(word));
    do {
      next.results.push_back(read_array(in));
    } while (in >> word);
    cases.push_back(next);
  }
  return cases;
}

/// Floats are within tolerance * max(|expected|, scale).
void expect_close(const Array& actual, const Array& expected, double tolerance, double scale) {
  ASSERT_EQ(actual.type, expected.type);
  ASSERT_EQ(actual.shape, expected.shape);
  for (std::int64_t i = 0; i < actual.count(); ++i) {
    const double a = actual.get(i).to_real();
    const double b = expected.get(i).to_real();
    const bool near =
        is_float(actual.type) && std::isfinite(b) && std::fabs(a - b) < tolerance * std::max(std::fabs(b), scale);
    EXPECT_TRUE(actual.get(i) == expected.get(i) || near || (std::isnan(a) && std::isnan(b)))
        << "element " << i << " is " << actual.get(i).to_string() << ", not " << expected.get(i).to_string();
  }
}

TEST(Reference, ScalarOps) {
  std::set<std::string_view> covered;
  for (const Case& test : read_cases("scalar")) {
    const ScalarOp& op = scalar_op(test.op);
    const Array& expected = test.results[0];
    SCOPED_TRACE(test.op + " in " + std::string(name_of(test.operands.back().dtype())));
    Values grid;
    for (const Value& operand : test.operands) {
      grid.push_back(
          broadcast(operand, {expected.shape.begin(), expected.shape.end()}, {static_cast<int>(grid.size())}));
    }
    const Value result = op.core == Core::Cast      ? cast(grid[0], expected.type)
                         : op.core == Core::Bitcast ? bitcast(grid[0], expected.type)
                                                    : ir::apply(op, grid);
    // The tolerance is that of SciPy's own functions. NumPy's choice between tied zeros depends on the processor.
    const bool any_zero = op.core == Core::Min || op.core == Core::Max;
    const double tolerance = test.exact ? (any_zero ? 1e-300 : 0) : expected.type == f32 ? 1.2e-7 : 4e-15;
    expect_close(interpret({{}, {result}}, {})[0], expected, tolerance, any_zero ? 1 : 1e-307);
    covered.insert(op.name);
  }
  for (const ScalarOp& op : scalar_ops()) {
    const bool is_internal = op.name.starts_with("bounded_") || op.name == "strong_multiply" ||
                             op.name == "zero_with_slope" || op.name == "after";
    EXPECT_TRUE(covered.contains(op.name) || is_internal) << op.name << " has no reference values";
  }
}

Values tensor_op(const std::string& name, const Values& x) {
  using enum op::Linalg::Kind;
  static const std::map<std::string, Monoid> monoids = {{"sum", Monoid::Sum},       {"prod", Monoid::Product},
                                                        {"min", Monoid::Min},       {"max", Monoid::Max},
                                                        {"argmin", Monoid::ArgMin}, {"argmax", Monoid::ArgMax}};
  static const std::map<std::string, op::Linalg> kinds = {{"inverse", {Inverse}},
                                                          {"solve", {Solve}},
                                                          {"solve_upper", {SolveTriangular}},
                                                          {"solve_lower", {SolveTriangular, true}},
                                                          {"solve_unit_upper", {SolveTriangular, false, true}},
                                                          {"cholesky", {Cholesky}},
                                                          {"det", {Det}},
                                                          {"log_det", {LogDet}},
                                                          {"lu", {Lu}},
                                                          {"qr", {Qr}},
                                                          {"eigh", {Eigh}},
                                                          {"svd", {Svd}}};
  if (kinds.contains(name)) return linalg(kinds.at(name), x);
  if (name == "matmul") return {matmul(x[0], x[1])};
  if (name == "argsort") return {argsort(x[0])};
  if (name == "sum_of_two_axes") return reduce(Monoid::Sum, x, 2);
  if (name == "moments") return reduce(Monoid::Moments, {like(x[0], 1), x[0], like(x[0], 0)}, 1);
  if (name.starts_with("cum")) return prefix(monoids.at(name.substr(3)), x);
  if (name.starts_with("arg"))
    return {reduce(monoids.at(name), {x[0], positions(x[0].shape(), x[0].rank() - 1)}, 1)[1]};
  return reduce(monoids.at(name), x, 1);
}

TEST(Reference, ReductionsSortingAndLinearAlgebra) {
  const std::vector<Case> cases = read_cases("tensor");
  ASSERT_FALSE(cases.empty());
  for (const Case& test : cases) {
    SCOPED_TRACE(test.op);
    const std::vector<Array> results = interpret({{}, tensor_op(test.op, test.operands)}, {});
    ASSERT_EQ(results.size(), test.results.size());
    for (std::size_t k = 0; k < results.size(); ++k) expect_close(results[k], test.results[k], 1e-13, 1);
  }
}

}  // namespace
}  // namespace abreast::ir
