// Counter-based random numbers, on Philox4x32-10.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "abreast/expr.h"

namespace abreast {

/// Makes draws, each independent of the others. A draw is a pure function of the seed, the counter, its place among
/// the stream's draws, its element, and the indices of the scans whose steps were being built when it was made.
///
/// Parameters broadcast to `shape`, which by default is their own. Floats are of the parameters' type, or f64,
/// unless `dtype` says otherwise. A copy of a stream continues the same series of draws.
class RandomStream {
 public:
  using FloatType = std::optional<DType>;

  /// Both are integer scalars. For fresh numbers at each call, let `counter` be an input, or a shared variable that
  /// the function increments. Without `by_step` the scans' indices take no part, so a loop must carry the counter; it
  /// then draws the same numbers however it is divided among calls.
  explicit RandomStream(const Expr& seed, const Expr& counter = 0, bool by_step = true);

  Expr uniform(const Expr& low = 0, const Expr& high = 1, const Sizes& shape = {}, FloatType dtype = {}) const;
  Expr normal(const Expr& loc = 0, const Expr& scale = 1, const Sizes& shape = {}, FloatType dtype = {}) const;
  Expr exponential(const Expr& scale = 1, const Sizes& shape = {}, FloatType dtype = {}) const;
  Expr gamma(const Expr& alpha, const Expr& scale = 1, const Sizes& shape = {}, FloatType dtype = {}) const;
  Expr beta(const Expr& a, const Expr& b, const Sizes& shape = {}, FloatType dtype = {}) const;
  Expr student_t(const Expr& df, const Expr& loc = 0, const Expr& scale = 1, const Sizes& shape = {},
                 FloatType dtype = {}) const;
  Expr cauchy(const Expr& loc = 0, const Expr& scale = 1, const Sizes& shape = {}, FloatType dtype = {}) const;
  /// The normal distribution, given that its value is from low to high. Either may be infinite.
  Expr truncated_normal(const Expr& low, const Expr& high, const Expr& loc = 0, const Expr& scale = 1,
                        const Sizes& shape = {}, FloatType dtype = {}) const;
  /// An angle from -pi to pi, about mu with concentration kappa.
  Expr vonmises(const Expr& mu, const Expr& kappa, const Sizes& shape = {}, FloatType dtype = {}) const;

  /// From low to high - 1.
  Expr integers(const Expr& low, const Expr& high, const Sizes& shape = {}, DType dtype = i64) const;
  /// True with probability p.
  Expr bernoulli(const Expr& p, const Sizes& shape = {}) const;
  /// An i64 position along the last axis of p, in proportion to the weight there.
  Expr categorical(const Expr& p, const Sizes& shape = {}) const;

  // Counts, as i64. A parameter out of range is an error.
  Expr poisson(const Expr& lam = 1, const Sizes& shape = {}) const;
  Expr binomial(const Expr& n, const Expr& p, const Sizes& shape = {}) const;
  /// The failures before success number n.
  Expr negative_binomial(const Expr& n, const Expr& p, const Sizes& shape = {}) const;
  /// The trials up to the first success, so at least 1.
  Expr geometric(const Expr& p, const Sizes& shape = {}) const;
  /// The good ones among `nsample` that are taken without replacement.
  Expr hypergeometric(const Expr& ngood, const Expr& nbad, const Expr& nsample, const Sizes& shape = {}) const;
  /// How n trials fall on the last axis of `pvals`, in proportion to the weight there. That axis follows `shape`.
  Expr multinomial(const Expr& n, const Expr& pvals, const Sizes& shape = {}) const;

  // For an integer scalar x, these take from `arange(x)`.
  /// x, shuffled along the axis.
  Expr permutation(const Expr& x, int axis = 0) const;
  /// Positions of the axis of x, which `shape` replaces; evenly, or in proportion to the vector p.
  Expr choice(const Expr& x, const Sizes& shape = {}, bool replace = true, const Expr& p = {}, int axis = 0) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace abreast
