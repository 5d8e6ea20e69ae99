// How the special functions that need loops are put together. Each is an algorithm on f64 scalars, with branches and
// loops that end on convergence, mapped over the elements. Its derivatives are stated beside it.
#pragma once

#include <functional>
#include <limits>
#include <string_view>
#include <vector>

#include "abreast/expr.h"

namespace abreast::frontend {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

using Exprs = std::vector<Expr>;
/// Of f64 scalars.
using Algorithm = std::function<Expr(const Exprs& arguments)>;
/// The derivative by one argument, in f64 scalars.
using Slope = std::function<Expr(const Exprs& arguments, const Expr& result, std::size_t by)>;

/// Promotes and broadcasts the arguments as any function of real numbers does, and applies the algorithm to each
/// element.
Expr special_function(std::string_view op, const Exprs& arguments, const Algorithm& algorithm, const Slope& slope);

/// The algorithm's own derivative, by forward mode. That keeps no history of its loops, as reverse mode would.
Expr slope_of(const Algorithm& algorithm, Exprs arguments, std::size_t by);

/// Step k of a series or a fraction, from 1. `size` is at least the factor's magnitude, and stays away from zero where
/// the factor happens to vanish, since its derivatives do not.
struct Multiplier {
  Expr value, size;
};

/// The sum over k >= 1 of weight(k) times the product of the first k factors, to the precision of `scale` plus itself.
Expr series(const std::function<Multiplier(const Expr& k)>& factor, const std::function<Expr(const Expr& k)>& weight,
            const Expr& scale);

/// denominator(0) + numerator(1) / (denominator(1) + numerator(2) / ...), whose first term is given.
Expr continued_fraction(const Expr& first, const std::function<Multiplier(const Expr& k)>& numerator,
                        const std::function<Expr(const Expr& k)>& denominator);

/// Of a positive function, from 0 to `end`, by Gauss's rule. That is exact to rounding for a bell that falls by 20
/// digits on the way.
Expr integral(const std::function<Expr(const Expr& t)>& integrand, const Expr& end);

/// With the constant term first.
Expr polynomial(const Expr& x, const std::vector<double>& coefficients);

}  // namespace abreast::frontend
