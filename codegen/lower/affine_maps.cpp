// Compilers may fuse a product with a sum, so no product whose rounding matters here is an operand of one.
#include "codegen/lower/affine_maps.h"

#include <cmath>

#include "ir/build.h"

namespace abreast::codegen {
namespace {

using ir::Core;
using kernel::Builder;
using kernel::Id;
using Entries = AffineMap::Entries;

struct TwoFloats {
  Id rounded, remainder;
};

/// A sum of products, in which some are smaller than a rounding of the others.
class Products {
 public:
  Products(Builder& b, DType dtype) : b_(b), nothing_(b.constant(dtype, -0.0)) {}

  void add(Id x, Id y) { keep(large_, x, y); }
  void add_small(Id x, Id y) { keep(small_, x, y); }

  Id plain(Id addend) { return sum(large_, addend); }

  Id with_small(Id addend) { return plain(corrected(addend)); }

  Id rounded_once(Id addend) {
    if (large_.empty()) return corrected(addend);
    if (large_.size() == 1) return fma(large_[0].first, large_[0].second, corrected(addend));
    Products all = *this;
    all.add(addend, number(1));
    const Id rounded = all.exact().rounded;
    return b_.select(exceeds(rounded, 0), rounded, plain(addend));
  }

  TwoFloats rounded() { return {plain(nothing_), zero()}; }

  /// The remainder may be a few roundings, which shortens the chain of dependent instructions.
  TwoFloats loose() {
    if (large_.size() != 1) return exact();
    const auto [x, y] = large_[0];
    const Id rounded = b_.mul(x, y);
    return {rounded, sum(small_, fma(x, y, b_.apply(Core::Neg, {rounded})))};
  }

  TwoFloats exact() {
    if (large_.empty()) return {zero(), zero()};
    Id rest = sum(small_, nothing_);
    if (large_.size() == 1) {
      const auto [x, y] = large_[0];
      const Id rounded = fma(x, y, rest);
      return {rounded, b_.add(fma(x, y, b_.apply(Core::Neg, {rounded})), rest)};
    }
    // On top of a base that outweighs the products, one partial sum less the next is exact.
    Id magnitudes = nothing_;
    for (const auto& [x, y] : large_) magnitudes = fma(b_.abs(x), b_.abs(y), magnitudes);
    const Id base = b_.mul(magnitudes, number(4));
    Id partial = base;
    for (const auto& [x, y] : large_) {
      const Id next = fma(x, y, partial);
      rest = b_.add(rest, fma(x, y, b_.sub(partial, next)));
      partial = next;
    }
    const Id leading = b_.sub(partial, base);
    const Id rounded = b_.add(leading, rest);
    return {rounded, b_.add(b_.sub(leading, rounded), rest)};
  }

 private:
  using Factors = std::vector<std::pair<Id, Id>>;

  Id number(double value) { return b_.constant(b_.type(nothing_), value); }
  Id zero() { return number(0); }
  Id exceeds(Id x, double magnitude) { return b_.apply(Core::Less, {number(magnitude), b_.abs(x)}); }
  Id fma(Id x, Id y, Id z) { return b_.apply(Core::Fma, {x, y, z}); }

  // A correction would turn an infinity into NaN, and lose the sign of a zero.
  Id corrected(Id addend) {
    if (small_.empty()) return addend;
    const Id correction = sum(small_, nothing_);
    const Id helps = b_.both(exceeds(correction, 0), b_.apply(Core::Less, {b_.abs(correction), number(INFINITY)}));
    return b_.add(addend, b_.select(helps, correction, nothing_));
  }

  // A constant zero in A means that the loop never read that entry, which may be infinite.
  void keep(Factors& factors, Id x, Id y) {
    if (x != zero()) factors.emplace_back(x, y);
  }

  Id sum(const Factors& factors, Id total) {
    for (const auto& [x, y] : factors) total = b_.add(total, b_.mul(x, y));
    return total;
  }

  Builder& b_;
  Id nothing_;
  Factors large_, small_;
};

/// A row of the map's A times a vector.
Products row_times(Builder& b, const AffineMap& map, std::size_t row, const Entries& vector) {
  Products products(b, b.type(vector[0]));
  for (std::size_t j = 0; j < vector.size(); ++j) {
    products.add(map.matrix[(row * vector.size()) + j], vector[j]);
    products.add_small(map.remainder[(row * vector.size()) + j], vector[j]);
  }
  return products;
}

/// The composition's A alone.
AffineMap multiply(Builder& b, const AffineMap& earlier, const AffineMap& later, TwoFloats (Products::*sum)()) {
  const std::size_t order = earlier.offset.size();
  const DType dtype = b.type(earlier.offset[0]);
  AffineMap both;
  for (std::size_t entry = 0; entry < order * order; ++entry) {
    Products products(b, dtype);
    for (std::size_t j = 0; j < order; ++j) {
      const std::size_t in_row = (entry / order * order) + j;
      const std::size_t in_column = (j * order) + (entry % order);
      if (later.matrix[in_row] == b.constant(dtype, 0)) continue;
      products.add(earlier.matrix[in_column], later.matrix[in_row]);
      products.add_small(earlier.remainder[in_column], later.matrix[in_row]);
      products.add_small(later.remainder[in_row], earlier.matrix[in_column]);
    }
    const TwoFloats product = (products.*sum)();
    both.matrix.push_back(product.rounded);
    both.remainder.push_back(product.remainder);
  }
  return both;
}

/// A CPU takes a hundred times longer over a subnormal number. So where a product of matrices is too small for its
/// remainder to be normal, or to matter, it is computed plainly, and the rest of the arithmetic is given zeros.
AffineMap multiply_normally(Builder& b, const AffineMap& earlier, const AffineMap& later) {
  if (b.target().is_gpu()) return multiply(b, earlier, later, &Products::exact);
  const DType dtype = b.type(later.offset[0]);
  const Id least = b.constant(dtype, dtype == f32 ? 0x1p-40 : 0x1p-400);
  Id is_normal = b.constant(boolean, 1);
  for (const AffineMap* map : {&earlier, &later}) {
    Id has_large_entry = b.constant(boolean, 0);
    for (const Id entry : map->matrix)
      has_large_entry = b.either(has_large_entry, b.apply(Core::Less, {least, b.abs(entry)}));
    is_normal = b.both(is_normal, has_large_entry);
  }
  const auto if_normal = [&](AffineMap map) {
    for (Entries* part : {&map.matrix, &map.remainder}) {
      for (Id& entry : *part) entry = b.select(is_normal, entry, b.constant(dtype, 0));
    }
    return map;
  };
  AffineMap both = multiply(b, if_normal(earlier), if_normal(later), &Products::exact);
  const AffineMap plain = multiply(b, earlier, later, &Products::rounded);
  for (std::size_t k = 0; k < both.matrix.size(); ++k)
    both.matrix[k] = b.select(is_normal, both.matrix[k], plain.matrix[k]);
  return both;
}

}  // namespace

AffineMap AffineMap::of_tuple(std::span<const Id> tuple) {
  const std::span<const Id> first = tuple.first(tuple.size() / 2);
  const std::span<const Id> second = tuple.last(tuple.size() / 2);
  const auto order = static_cast<std::ptrdiff_t>(ir::order_of_affine_map(first.size()));
  return {.matrix = {first.begin(), first.end() - order},
          .offset = {first.end() - order, first.end()},
          .remainder = {second.begin(), second.end() - order},
          .greatest_term = {second.end() - order, second.end()}};
}

AffineMap AffineMap::of_step(Builder& b, std::span<const Id> operands) {
  Entries tuple(operands.begin(), operands.end());
  tuple.resize(entries(ir::order_of_affine_map(operands.size())), b.constant(b.type(operands[0]), 0));
  AffineMap map = of_tuple(tuple);
  map.greatest_term = map.offset;
  return map;
}

Entries AffineMap::tuple() const {
  Entries all;
  for (const Entries* part : {&matrix, &offset, &remainder, &greatest_term})
    all.insert(all.end(), part->begin(), part->end());
  return all;
}

AffineMap compose(Builder& b, const AffineMap& earlier, const AffineMap& later) {
  AffineMap both = multiply_normally(b, earlier, later);
  const Id nothing = b.constant(b.type(later.offset[0]), -0.0);
  Entries carried;
  for (std::size_t row = 0; row < later.offset.size(); ++row) {
    both.offset.push_back(row_times(b, later, row, earlier.offset).rounded_once(later.offset[row]));
    carried.push_back(row_times(b, later, row, earlier.greatest_term).plain(nothing));
  }
  const Id is_greater =
      b.apply(Core::Less, {greatest_magnitude(b, later.greatest_term), greatest_magnitude(b, carried)});
  for (std::size_t row = 0; row < carried.size(); ++row)
    both.greatest_term.push_back(b.select(is_greater, carried[row], later.greatest_term[row]));
  return both;
}

AffineMap append_step(Builder& b, const AffineMap& earlier, const AffineMap& step) {
  AffineMap both = multiply(b, earlier, step, &Products::loose);
  for (std::size_t row = 0; row < step.offset.size(); ++row)
    both.offset.push_back(row_times(b, step, row, earlier.offset).with_small(step.offset[row]));
  both.greatest_term = both.offset;
  return both;
}

Id greatest_magnitude(Builder& b, std::span<const Id> values) {
  Id greatest = b.abs(values[0]);
  for (const Id value : values.subspan(1)) greatest = b.apply(Core::Max, {greatest, b.abs(value)});
  return greatest;
}

}  // namespace abreast::codegen
