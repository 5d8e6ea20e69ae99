#include "codegen/lower/spectra.h"

#include <cmath>

#include "cost/model.h"

namespace abreast::codegen {

using ir::Core;
using ir::Monoid;

Size rank_among(Group& group, const Size& count, const Entries& value_at, const Size& j) {
  Builder& b = group.builder();
  const auto key = [&](const Size& k) {
    const Id value = value_at(k);
    return b.select(b.apply(Core::Equal, {value, value}), value, b.constant(ir::Literal::highest(b.type(value))));
  };
  const Id rank = reduce(group, Monoid::Sum, i32, count, [&](const Size& k) {
    const Id ties = b.both(b.apply(Core::Equal, {key(k), key(j)}), b.is_less(k, j));
    return b.cast(b.either(b.apply(Core::Less, {key(k), key(j)}), ties), i32);
  });
  return b.position(rank, 0, count - 1);
}

Id sign_of_largest(Group& group, const Size& count, const Entries& entry) {
  Builder& b = group.builder();
  const Id largest = entry(find_largest(group, 0, count, entry));
  return b.apply(Core::CopySign, {b.constant(b.type(largest), 1), largest});
}

Id power_of_two_below(Builder& b, Id magnitude) {
  const DType dtype = b.type(magnitude);
  const DType bits = dtype == f32 ? i32 : i64;
  const Id power = b.bitcast(b.both(b.bitcast(magnitude, bits), b.bitcast(b.constant(dtype, INFINITY), bits)), dtype);
  return b.apply(Core::Max, {power, b.constant(dtype, dtype == f32 ? 0x1p-126 : 0x1p-1022)});
}

Id normalise(Group& group, Tile& a) {
  Builder& b = group.builder();
  const Id largest = reduce(group, Monoid::Max, a.dtype, a.shape[1], [&](const Size& j) {
    return reduce(group, Monoid::Max, a.dtype, a.shape[0], [&](const Size& i) { return b.abs(group.get(a, {i, j})); });
  });
  const Id unit = power_of_two_below(b, largest);
  const Id scale = b.div(b.constant(a.dtype, 1), unit);
  const auto scale_column = [&](const Index& j) {
    group.repeat(a.shape[0], [&](const Size& i) { group.set(a, {i, j[0]}, b.mul(group.get(a, {i, j[0]}), scale)); });
  };
  group.barrier();
  group.for_each({a.shape[1]}, scale_column, cost::never_unrolled);
  group.barrier();
  return unit;
}

}  // namespace abreast::codegen
