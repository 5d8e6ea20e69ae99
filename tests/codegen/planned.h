// Plans for a fixed target, so that a test of a choice means the same on every machine. Nothing is compiled or run.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <string_view>
#include <vector>

#include "abreast/abreast.h"
#include "codegen/codegen.h"

namespace abreast::support {

using Exprs = std::vector<Expr>;

int occurrences(std::string_view text, std::string_view part);

template <class Step>
Expr each(const Expr& sequence, Step step) {
  return map(step, {.sequences = {sequence}});
}

/// An input, and its shape in the call that is planned for. It lies by rows.
struct Sized {
  Expr input;
  std::vector<std::int64_t> shape;
};

struct PlanOptions {
  std::string disabled = {};
  codegen::Schedule schedule = codegen::Schedule::Automatic;
};

struct Planned {
  /// A line for each remark, as in explain().
  std::string remarks;
  /// Of all kernels.
  std::string source;
  runtime::Plan plan;
  /// The estimate for all its launches.
  double seconds = 0;
  /// Those that changed the graph, and the graph after the last.
  std::vector<std::string> passes;
  ir::Program program;

  int count(std::string_view code) const { return occurrences(source, code); }
};

class PlanningFor : public testing::Test {
 protected:
  explicit PlanningFor(const ir::Target& target) : target_(target) {}
  void SetUp() override;
  Planned plan(const std::vector<Sized>& arguments, const Exprs& outputs, const PlanOptions& options = {}) const;

  const Expr X = matrix("X"), W = matrix("W"), x = vector("x");
  const Expr stacked = tensor("stacked", f64, {symbolic, symbolic, symbolic});

 private:
  ir::Target target_;
};

/// An H100.
class GpuPlan : public PlanningFor {
 protected:
  GpuPlan() : PlanningFor(ir::Target::cuda()) {}
};

/// Eight cores with AVX-512.
class CpuPlan : public PlanningFor {
 protected:
  CpuPlan() : PlanningFor({.processors = 8, .vector_bytes = 64}) {}
};

}  // namespace abreast::support
