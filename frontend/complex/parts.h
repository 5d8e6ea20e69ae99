// A complex Expr is a pair of real ones, so no graph has a complex value, and the passes and back ends know of none.
//
// An op that takes complex numbers begins by handing them to a function of this folder, which calls it again on their
// parts. Every other op refuses them, since an Operand cannot be made from one.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "abreast/expr.h"
#include "ir/graph.h"

namespace abreast::frontend {

/// False for an empty Expr.
bool is_complex(const Expr& x);
inline bool any_complex(const std::vector<Expr>& list) { return std::ranges::any_of(list, is_complex); }

struct Parts {
  Expr re, im;
};

/// A real x has zeros for its second part, and an empty Expr has empty parts.
Parts parts_of(const Expr& x);
/// With the name of x, for errors. It is x itself unless that is complex.
Expr real_part(const Expr& x);
/// Promotes the two to one float type, and broadcasts them.
Expr from_parts(const Expr& re, const Expr& im);
/// x as a value of its own. A part that two complex numbers shared could not be told apart by a derivative.
Expr distinct(const Expr& x);
/// x as a complex number, which is weak if x is.
Expr as_complex(const Expr& x);

/// For an op that is linear over the reals in its first operand.
template <class Op>
Expr by_parts(const Expr& z, const Op& op) {
  const auto [re, im] = parts_of(z);
  const Expr first = op(re);
  return from_parts(first, op(im));
}
template <class... Parameters>
Expr by_parts(Expr (*op)(const Expr&, Parameters...), const Expr& z, std::type_identity_t<Parameters>... arguments) {
  return by_parts(z, [&](const Expr& part) { return op(part, arguments...); });
}

/// For an op that is linear in all of a list at once, as joining them is.
template <class Op>
Expr jointly_by_parts(const std::vector<Expr>& list, const Op& op) {
  std::vector<Expr> res;
  std::vector<Expr> ims;
  for (const Expr& z : list) {
    const auto [re, im] = parts_of(z);
    res.push_back(re);
    ims.push_back(im);
  }
  const Expr first = op(res);
  return from_parts(first, op(ims));
}

/// As it lies in memory: with the two parts along a new last axis.
ir::Value packed(const Expr& z);
Expr unpacked(const ir::Value& pairs);

/// A list of expressions, with each complex one as two real ones.
class RealList {
 public:
  explicit RealList(const std::vector<Expr>& list);

  const std::vector<Expr>& reals() const { return reals_; }
  /// Another list, taken apart as this one was. An empty Expr gives empty parts, and any surplus is kept.
  std::vector<Expr> split(const std::vector<Expr>& others) const;
  /// The inverse of `split`.
  std::vector<Expr> join(const std::vector<Expr>& reals) const;

 private:
  std::vector<bool> is_complex_;
  std::vector<Expr> reals_;
};

}  // namespace abreast::frontend
