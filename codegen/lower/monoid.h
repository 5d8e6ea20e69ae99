#pragma once

#include <vector>

#include "codegen/lower/group.h"

namespace abreast::codegen {

using Tuple = std::vector<Id>;

/// A monoid on tuples of given types.
struct Combiner {
  ir::Monoid monoid = ir::Monoid::Sum;
  std::vector<DType> types;
  /// ArgMin and ArgMax: later terms have higher positions.
  bool positions_rise = false;

  /// That of a Reduce, Prefix or MatMul.
  static Combiner of(const ir::Node& node);

  /// The entries of a tuple that every term has of its own.
  std::size_t operands() const { return monoid == ir::Monoid::Affine ? types.size() / 2 : types.size(); }
  Tuple identity(Builder& builder) const;
  Tuple operator()(Builder& builder, const Tuple& earlier, const Tuple& later) const;
  /// The same, where both are made of terms alone, and all of the first come before all of the second.
  Tuple in_order(Builder& builder, const Tuple& earlier, const Tuple& later) const;
  /// The tuple for one element of a Prefix's operands. It starts with them; see AffineMap for what may follow.
  Tuple term(Builder& builder, const Tuple& operands) const;
  /// The combination where the later is one such term.
  Tuple append(Builder& builder, const Tuple& earlier, const Tuple& term) const;
};

/// The combination of all lanes' tuples, the same on every lane.
Tuple combine_lanes(Group& group, const Combiner& combiner, Tuple tuple);

Tuple transform(const Tuple& tuple, const std::function<Id(Id)>& function);
Tuple select(Builder& builder, Id condition, const Tuple& if_true, const Tuple& if_false);
Tuple new_variables(Builder& builder, const Tuple& initial);
Tuple read(Builder& builder, const Tuple& variables);
void assign(Builder& builder, const Tuple& variables, const Tuple& values);

/// Where the group spans several warps: shares the tuple of each warp's lane `from`, and gives a way to read a warp's.
std::function<Tuple(const Size& warp)> exchange_between_warps(Group& group, const Tuple& tuple, int from);

}  // namespace abreast::codegen
