// The tails of the gamma and the beta distribution, for f64 scalars strictly inside their domains.
#pragma once

#include "abreast/expr.h"

namespace abreast::frontend {

/// The tail that lies away from the bulk. Its logarithm is accurate enough to give the other one too.
struct Tail {
  Expr is_upper;
  Expr log_mass;
  /// That of the density of log(x), or for the beta distribution of log(x / (1 - x)).
  Expr log_density;

  Expr mass(const Expr& upper) const;
  Expr log_of_mass(const Expr& upper) const;
};

Tail gamma_tail(const Expr& a, const Expr& x);

/// A point of the beta distribution, with two values that would lose digits if they were found from x alone.
struct BetaPoint {
  /// y is 1 - x, and the gap is a y - b x.
  Expr x, y, gap;

  static BetaPoint at(const Expr& a, const Expr& b, const Expr& x);
};
Tail beta_tail(const Expr& first, const Expr& second, const BetaPoint& point);

}  // namespace abreast::frontend
