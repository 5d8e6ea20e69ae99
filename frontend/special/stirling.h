// Quotients of powers and gamma functions, as logarithms in f64. Stirling's formula takes out the large terms that
// would cancel (Loader, 2000), so these keep their digits at any size.
#pragma once

#include "abreast/expr.h"

namespace abreast::frontend {

/// lgamma(a) less Stirling's (a - 1/2) log(a) - a + log(2 pi) / 2, for a > 0.
Expr stirling_error(const Expr& a);

/// a log(a / m) - (a - m), given that `gap` a - m too, which may be known better than m. `log_m` serves where m or the
/// quotient is out of range.
Expr deviance(const Expr& a, const Expr& m, const Expr& gap, const Expr& log_m);

/// log(m^a exp(-m) / gamma(a)), with `gap` as above.
Expr log_gamma_kernel(const Expr& a, const Expr& m, const Expr& gap);

/// log(x^a gamma(a + b) / gamma(b)), with an error in proportion to a, however small that is.
Expr log_rising_power(const Expr& a, const Expr& b, const Expr& x);

}  // namespace abreast::frontend
