// From the user's expressions and options to one closed program.
#pragma once

#include <cstddef>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "abreast/function.h"
#include "frontend/function/shared.h"
#include "ir/graph.h"

namespace abreast::frontend {

struct Definition {
  /// Its inputs are the user's and then one for each of `reads`; its outputs, the user's and then one for each of
  /// `writes`.
  ir::Program program;
  Cells reads, writes;
  /// Those of the user's that are complex. In the program they have their parts along one more axis.
  std::set<std::size_t> complex_inputs = {}, complex_outputs = {};
  /// It is a part of a program that has had its stability rewrites, which might not know their own work in it.
  bool is_stable = false;

  /// Each once, those that are read first.
  Cells variables() const;
  std::span<const ir::Value> user_inputs() const {
    return std::span(program.inputs).first(program.inputs.size() - reads.size());
  }
  std::span<const ir::Value> user_outputs() const {
    return std::span(program.outputs).first(program.outputs.size() - writes.size());
  }
};

/// Holds all of a function's shared variables still.
class LockedVariables {
 public:
  explicit LockedVariables(const Definition& definition);
  void release() { locks_.clear(); }

 private:
  std::vector<std::unique_lock<std::mutex>> locks_;
};

/// As Function::apply.
std::vector<Expr> applied(const Definition& definition, const std::vector<Expr>& arguments);

/// With the givens in place, and nothing else rewritten.
Definition define(const std::vector<Expr>& inputs, const std::vector<Expr>& outputs, const FunctionOptions& options);

}  // namespace abreast::frontend
