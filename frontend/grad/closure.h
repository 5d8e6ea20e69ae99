#pragma once

#include <vector>

#include "abreast/derivatives.h"
#include "frontend/grad/common.h"

namespace abreast::autodiff {

/// A function of one tensor, traced once, with the floats that it takes from outside made into parameters.
class Closure {
 public:
  Closure(const ExprFunction& f, const Type& argument);

  /// The values of the parameters that the function was written with.
  const std::vector<Expr>& captured() const { return captured_; }
  Expr operator()(const Expr& x, const std::vector<Expr>& parameters) const;

 private:
  Value argument_, result_;
  Values parameters_;
  std::vector<Expr> captured_;
};

}  // namespace abreast::autodiff
