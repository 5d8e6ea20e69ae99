#include "codegen/lower/monoid.h"

#include "codegen/lower/affine_maps.h"
#include "ir/build.h"

namespace abreast::codegen {
namespace {

using ir::Core;
using ir::Monoid;

Tuple combine_extremes(Builder& b, bool greatest, const Tuple& x, const Tuple& y) {
  const auto is_nan = [&](Id value) {
    return ir::is_float(b.type(value)) ? b.apply(Core::NotEqual, {value, value}) : b.constant(boolean, 0);
  };
  const Id beats = b.apply(Core::Less, greatest ? Tuple{x[0], y[0]} : Tuple{y[0], x[0]});
  const Id better = b.either(beats, b.both(is_nan(y[0]), b.negate(is_nan(x[0]))));
  const Id tied = b.either(b.apply(Core::Equal, {x[0], y[0]}), b.both(is_nan(x[0]), is_nan(y[0])));
  return select(b, b.either(better, b.both(tied, b.apply(Core::Less, {y[1], x[1]}))), y, x);
}

bool has_rising_positions(const ir::Node& node) {
  const auto* reduce = node.as<ir::op::Reduce>();
  if (reduce == nullptr || reduce->axes != 1) return false;
  if (reduce->monoid != Monoid::ArgMin && reduce->monoid != Monoid::ArgMax) return false;
  const ir::Value& positions = node.operands[1];
  const auto* view = positions.as<ir::op::View>();
  if (view == nullptr) return positions.as<ir::op::Iota>() != nullptr;
  return positions.operand(0).as<ir::op::Iota>() != nullptr && view->axes[0].axis == positions.rank() - 1 &&
         view->axes[0].step > 0;
}

/// Chan's update. Where the counts are constants, as within an unrolled run, the division folds away.
Tuple combine_moments(Builder& b, const Tuple& x, const Tuple& y) {
  const Id zero = b.constant(b.type(x[0]), 0);
  const auto add_squares = [&](Id sum, Id more) { return more == zero ? sum : b.add(sum, more); };
  const Id count = b.add(x[0], y[0]);
  const Id share = b.select(b.apply(Core::Equal, {count, zero}), zero, b.div(y[0], count));
  const Id gap = b.sub(y[1], x[1]);
  const Id shift = b.mul(gap, share);
  return {count, b.add(x[1], shift), add_squares(add_squares(b.mul(b.mul(gap, x[0]), shift), x[2]), y[2])};
}

}  // namespace

Combiner Combiner::of(const ir::Node& node) {
  Combiner combiner;
  if (const auto* reduce = node.as<ir::op::Reduce>()) combiner.monoid = reduce->monoid;
  if (const auto* prefix = node.as<ir::op::Prefix>()) combiner.monoid = prefix->monoid;
  for (const ir::Type& type : node.types) combiner.types.push_back(type.dtype);
  if (combiner.monoid == Monoid::Affine)
    combiner.types.assign(AffineMap::entries(ir::order_of_affine_map(node.types.size())), node.types[0].dtype);
  combiner.positions_rise = has_rising_positions(node);
  return combiner;
}

Tuple Combiner::identity(Builder& builder) const {
  Tuple tuple;
  for (const ir::Literal& literal : ir::identity_of(monoid, std::span(types).first(operands())))
    tuple.push_back(builder.constant(literal));
  return term(builder, tuple);
}

Tuple Combiner::term(Builder& builder, const Tuple& operands) const {
  return monoid == Monoid::Affine ? AffineMap::of_step(builder, operands).tuple() : operands;
}

Tuple Combiner::append(Builder& builder, const Tuple& earlier, const Tuple& term) const {
  if (monoid != Monoid::Affine) return (*this)(builder, earlier, term);
  return append_step(builder, AffineMap::of_tuple(earlier), AffineMap::of_tuple(term)).tuple();
}

Tuple Combiner::operator()(Builder& builder, const Tuple& earlier, const Tuple& later) const {
  const auto each = [&](Core on_numbers, Core on_bools) {
    Tuple tuple;
    for (std::size_t k = 0; k < types.size(); ++k) {
      tuple.push_back(builder.apply(types[k] == boolean ? on_bools : on_numbers, {earlier[k], later[k]}));
    }
    return tuple;
  };
  switch (monoid) {
    case Monoid::Sum: return each(Core::Add, Core::Or);
    case Monoid::Product: return each(Core::Mul, Core::And);
    case Monoid::Min: return each(Core::Min, Core::And);
    case Monoid::Max: return each(Core::Max, Core::Or);
    case Monoid::ArgMin: return combine_extremes(builder, false, earlier, later);
    case Monoid::ArgMax: return combine_extremes(builder, true, earlier, later);
    case Monoid::Moments: return combine_moments(builder, earlier, later);
    case Monoid::Affine: return compose(builder, AffineMap::of_tuple(earlier), AffineMap::of_tuple(later)).tuple();
  }
  ir::bug("an unknown monoid");
}

// With no tie to settle, the value is a plain minimum or maximum, which a reduction beside this one may share.
Tuple Combiner::in_order(Builder& b, const Tuple& earlier, const Tuple& later) const {
  if (!positions_rise || types[0] == boolean) return (*this)(b, earlier, later);
  const bool greatest = monoid == Monoid::ArgMax;
  Id stays = b.apply(Core::LessEqual, greatest ? Tuple{later[0], earlier[0]} : Tuple{earlier[0], later[0]});
  if (ir::is_float(types[0])) stays = b.either(stays, b.apply(Core::NotEqual, {earlier[0], earlier[0]}));
  return {b.apply(greatest ? Core::Max : Core::Min, {earlier[0], later[0]}), b.select(stays, earlier[1], later[1])};
}

Tuple transform(const Tuple& tuple, const std::function<Id(Id)>& function) {
  Tuple result;
  result.reserve(tuple.size());
  for (const Id value : tuple) result.push_back(function(value));
  return result;
}

Tuple select(Builder& builder, Id condition, const Tuple& if_true, const Tuple& if_false) {
  Tuple chosen;
  for (std::size_t k = 0; k < if_true.size(); ++k) chosen.push_back(builder.select(condition, if_true[k], if_false[k]));
  return chosen;
}

Tuple new_variables(Builder& builder, const Tuple& initial) {
  return transform(initial, [&](Id value) { return builder.variable(value); });
}

Tuple read(Builder& builder, const Tuple& variables) {
  return transform(variables, [&](Id variable) { return builder.read(variable); });
}

void assign(Builder& builder, const Tuple& variables, const Tuple& values) {
  for (std::size_t k = 0; k < variables.size(); ++k) builder.assign(variables[k], values[k]);
}

std::function<Tuple(const Size&)> exchange_between_warps(Group& group, const Tuple& tuple, int from) {
  Builder& b = group.builder();
  const int width = group.shuffle_lanes();
  const int warps = group.lanes() / width;
  std::vector<Tile> posts;
  for (const Id value : tuple) posts.push_back(group.in_memory(b.type(value), {warps}));

  group.barrier();
  b.when(b.is_equal(ir::mod(group.lane(), width), from), [&] {
    for (std::size_t k = 0; k < tuple.size(); ++k) group.set(posts[k], {ir::floor_div(group.lane(), width)}, tuple[k]);
  });
  group.barrier();
  return [&group, posts](const Size& warp) {
    Tuple posted;
    for (const Tile& post : posts) posted.push_back(group.get(post, {warp}));
    return posted;
  };
}

Tuple combine_lanes(Group& group, const Combiner& combiner, Tuple tuple) {
  Builder& b = group.builder();
  const int width = group.shuffle_lanes();
  if (width == 1) return tuple;
  for (int bit = width / 2; bit > 0; bit /= 2) {
    tuple = combiner(b, tuple, transform(tuple, [&](Id value) { return b.shuffle_xor(value, bit, width); }));
  }
  if (width < group.lanes()) {
    const auto of_warp = exchange_between_warps(group, tuple, 0);
    std::vector<Tuple> parts(group.lanes() / width);
    for (int warp = 0; warp < std::ssize(parts); ++warp) parts[warp] = of_warp(warp);
    for (std::size_t half = parts.size() / 2; half > 0; half /= 2) {
      for (std::size_t k = 0; k < half; ++k) parts[k] = combiner(b, parts[k], parts[k + half]);
    }
    return parts[0];
  }
  // Lanes that combined floats in different orders may have rounded differently, and must not branch differently.
  // On the CPU this also tells the emitter that the value is uniform.
  if (b.target().is_gpu() && !ir::is_float(combiner.types[0])) return tuple;
  return transform(tuple, [&](Id value) { return b.shuffle(value, 0, width); });
}

}  // namespace abreast::codegen
