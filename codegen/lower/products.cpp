#include "codegen/lower/products.h"

#include <algorithm>
#include <utility>

#include "codegen/lower/monoid.h"
#include "codegen/typical_sizes.h"

namespace abreast::codegen {
namespace {

using Run = cost::FactorLayout::Run;

Tile transposed(const Tile& tile) {
  const std::vector<ir::AxisMap> swapped = {{.axis = 1}, {.axis = 0}};
  return tile.view(swapped, {tile.shape[1], tile.shape[0]});
}

bool is_multiple(SizeFacts& facts, const Size& size, std::int64_t unit) {
  return size.offset() % unit == 0 && facts.terms_divisible(size, unit);
}

/// The rows of a lane's block, or its columns, in granules of neighbours.
struct Side {
  Size extent;
  int count = 1, granule = 1;
  /// The first granule's number, and the distance to the next.
  Size first = 0, step = 1;
  /// Granules past this one read it instead, and are not stored.
  std::optional<Size> last = std::nullopt;
  /// SIMD lanes are this far past the granule's own place.
  Size lane = 0;

  Size granule_of(int place) const { return first + step * (place / granule); }
  Size position(int place) const { return granule_of(place) * granule + place % granule + lane; }
};

class Multiplication {
 public:
  Multiplication(Group& group, const Factor& left, const Factor& right, const Tile& result, const Finish& finish,
                 const cost::Blocking& blocking)
      : group_(group),
        b_(group.builder()),
        left_(left),
        right_(right),
        result_(result),
        finish_(finish),
        blocking_(blocking) {}

  /// Neighbouring lanes take neighbouring granules, so a block's own lie as far apart as there are blocks.
  void by_threads() {
    const int slices = blocking_.slices;
    const int blocks_a_warp = cost::warp / slices;
    const std::int64_t pair = blocking_.pairs_rows ? 2 : 1;
    const Size bands = ir::ceil_div(left_.shape[0], pair * blocking_.height), down = bands * pair;
    const Size across = ir::ceil_div(right_.shape[0], blocking_.width);
    const Size blocks = down * across;
    const int warps = group_.lanes() / cost::warp;
    const Size warp = b_.position(ir::floor_div(group_.lane(), cost::warp), warps - 1);
    const Size in_warp = b_.position(group_.lane() - warp * cost::warp, cost::warp - 1);
    slice_ = slices == 1 ? 0 : b_.position(ir::floor_div(in_warp, blocks_a_warp), slices - 1);
    slice_bit_ = blocks_a_warp;

    const auto take_round = [&](const Size& round) {
      const Size first = (round * warps + warp) * blocks_a_warp;
      b_.when(b_.is_less(first, blocks), [&] {
        // Lanes past the last block repeat it, which keeps the warp together for its shuffles.
        const Size wanted = first + b_.position(in_warp - slice_ * blocks_a_warp, blocks_a_warp - 1);
        const Size block = b_.position(ir::min(wanted, blocks - 1), blocks - 1);
        const Size place = ir::floor_div(block, pair);
        const Size band = bands == Size(1) ? 0 : b_.position(ir::floor_div(place, ir::max(across, 1)), bands - 1);
        const Size row = down == Size(1) ? 0 : b_.position(band * pair + ir::mod(block, pair), down - 1);
        const Size column = across == Size(1) ? 0 : b_.position(place - band * across, across - 1);
        multiply_block(side(left_, blocking_.height, blocking_.row_granule, row, down),
                       side(right_, blocking_.width, blocking_.column_granule, column, across),
                       b_.is_less(wanted, blocks));
      });
    };
    repeat(ir::ceil_div(blocks, std::int64_t{warps} * blocks_a_warp), take_round);
  }

  /// All rows pass one panel of columns, which so stays in the nearest cache.
  void by_vectors(bool packs_panels) {
    const bool shares_terms = blocking_.slices > 1;
    const int lanes = shares_terms ? 1 : group_.lanes();
    slice_ = shares_terms ? group_.lane() : 0;
    const std::int64_t panel = std::int64_t{blocking_.width} * lanes;
    const Size& depth = right_.shape[1];
    std::optional<Tile> copy;
    if (packs_panels && !shares_terms) copy = group_.in_spare_room(right_.dtype, {depth, panel});
    repeat(ir::ceil_div(right_.shape[0], panel), [&](const Size& across) {
      Side columns = run_of(right_, blocking_.width, across, lanes);
      if (!shares_terms) columns.lane = group_.lane();
      if (copy) pack_panel(columns, *copy);
      repeat(ir::ceil_div(left_.shape[0], blocking_.height), [&](const Size& down) {
        multiply_block(run_of(left_, blocking_.height, down, 1), columns, b_.constant(boolean, 1));
      });
    });
  }

 private:
  void repeat(const Size& trips, const Group::Body& body) {
    if (trips == Size(1)) {
      body(0);
    } else {
      b_.loop(trips, body, 1);
    }
  }

  static Side side(const Factor& factor, int count, int granule, const Size& block, const Size& blocks) {
    Side side = {factor.shape[0], count, granule, block, blocks};
    const Size granules = ir::ceil_div(side.extent, granule);
    if (granules != blocks * (count / granule)) side.last = granules - 1;
    return side;
  }

  /// So many positions, `lanes` apart. The last block overlaps the one before, unless that would read too far.
  Side run_of(const Factor& factor, int count, const Size& block, int lanes) {
    const Size& extent = factor.shape[0];
    const cost::FactorLayout layout = layout_of(group_, factor);
    const bool is_padded = lanes > 1 && layout.run == Run::AlongOwnAxis && layout.is_aligned;
    const Size readable = is_padded ? ir::ceil_div(extent, lanes) * lanes : extent;
    const std::int64_t length = std::int64_t{count} * lanes;
    Side side = {extent, count, 1, block * length, lanes};
    if (ir::mod(readable, length) == Size(0)) return side;
    if (b_.facts().at_most(length, readable)) {
      side.first = b_.position(ir::min(side.first, readable - length), readable - length);
    } else {
      side.last = extent - 1;
    }
    return side;
  }

  /// Where each row or column is read.
  std::vector<Size> places_of(const Side& side) {
    std::vector<Size> places;
    for (int place = 0; place < side.count; place += side.granule) {
      Size granule = side.granule_of(place) + side.lane;
      if (side.last && !b_.facts().provably_nonnegative(*side.last - granule))
        granule = b_.position(ir::min(granule, *side.last), *side.last);
      for (int k = 0; k < side.granule; ++k) places.push_back(granule * side.granule + k);
    }
    return places;
  }

  Id load(const Factor& factor, const Size& place, const Size& term) {
    return factor.memory ? group_.load(*factor.memory, {place, term}) : factor.element({place, term});
  }

  void pack_panel(const Side& columns, Tile& copy) {
    const std::vector<Size> places = places_of(columns);
    const Size lane = group_.lane();
    const std::int64_t lanes = group_.lanes();
    group_.apart([&] {
      b_.loop(right_.shape[1], [&](const Size& term) {
        for (std::int64_t k = 0; k < columns.count; ++k)
          group_.set(copy, {term, k * lanes + lane}, load(right_, places[k], term));
      });
    });
    panel_ = copy.memory;
    panel_->offset = panel_->offset + lane;
    panel_->strides[1] = lanes;
  }

  void add_terms(const Tuple& variables, std::span<const Size> rows, std::span<const Size> columns, const Size& first,
                 int run) {
    const bool adds_run_apart = !b_.target().is_gpu() && run > 1;
    const Tuple before = read(b_, variables);
    Tuple sums = before;
    for (int k = 0; k < run; ++k) {
      Tuple rights;
      for (const Size& column : columns) {
        rights.push_back(panel_ ? group_.load(*panel_, {first + k, std::ssize(rights)})
                                : load(right_, column, first + k));
      }
      auto sum = sums.begin();
      for (const Size& row : rows) {
        const Id left = load(left_, row, first + k);
        for (const Id right : rights) {
          *sum = adds_run_apart && k == 0 ? b_.mul(left, right) : b_.add(*sum, b_.mul(left, right));
          ++sum;
        }
      }
    }
    for (std::size_t k = 0; adds_run_apart && k < sums.size(); ++k) sums[k] = b_.add(before[k], sums[k]);
    assign(b_, variables, sums);
  }

  /// This lane's slice of the sums of a block, by rows.
  Tuple sum_slice(const Side& rows, const Side& columns) {
    const std::vector<Size> in_left = places_of(rows);
    const std::vector<Size> in_right = places_of(columns);
    const Tuple variables = new_variables(b_, Tuple(in_left.size() * in_right.size(), b_.constant(left_.dtype, 0)));
    const Size& depth = left_.shape[1];
    const int run = blocking_.run;
    const std::int64_t stride = std::int64_t{blocking_.slices} * run;
    const Size trips = ir::floor_div(depth, stride);
    const auto add_run = [&](const Size& trip) {
      add_terms(variables, in_left, in_right, trip * stride + slice_ * run, run);
    };
    b_.loop(trips, add_run, blocking_.unroll);

    const Size done = trips * stride;
    const int last_run = ir::mod(depth, run) == Size(0) ? run : 1;
    repeat(ir::ceil_div(depth - done, std::int64_t{blocking_.slices} * last_run), [&](const Size& trip) {
      const Size term = done + (trip * blocking_.slices + slice_) * last_run;
      b_.when(b_.is_less(term, depth), [&] { add_terms(variables, in_left, in_right, term, last_run); });
    });
    return read(b_, variables);
  }

  /// Adds up the slices. While a side can be halved, each round leaves a lane with half of its sums, which saves both
  /// shuffles and the work after them. Gives the condition under which this lane is the one to store what it has left.
  Id add_slices(Tuple& sums, Side& rows, Side& columns) {
    const int width = group_.shuffle_lanes();
    int slices = blocking_.slices;
    for (Side* side : {&rows, &columns}) {
      const int before = slices;
      for (; slices > 1 && side->count % (2 * side->granule) == 0; slices /= 2) {
        const Id is_upper = b_.is_less((slices / 2) - 1, ir::mod(slice_, slices));
        const std::size_t half = side == &rows ? sums.size() / 2 : columns.count / 2;
        Tuple kept;
        for (std::size_t k = 0; k < sums.size(); ++k) {
          if (k / half % 2 == 1) continue;
          const Id given = b_.select(is_upper, sums[k], sums[k + half]);
          kept.push_back(b_.add(b_.select(is_upper, sums[k + half], sums[k]),
                                b_.shuffle_xor(given, slice_bit_ * slices / 2, width)));
        }
        sums = std::move(kept);
        side->count /= 2;
      }
      const Size part = ir::floor_div(before == blocking_.slices ? slice_ : ir::mod(slice_, before), slices);
      if (slices < before) side->first = side->first + part * side->step * (side->count / side->granule);
    }
    for (int bit = slices / 2; bit > 0; bit /= 2)
      sums = transform(sums, [&](Id sum) { return b_.add(sum, b_.shuffle_xor(sum, slice_bit_ * bit, width)); });
    return b_.is_equal(ir::mod(slice_, slices), 0);
  }

  /// The same for a whole granule, if the extent allows that.
  Id is_inside(const Side& side, int place) {
    const bool is_whole = ir::mod(side.extent, side.granule) == Size(0);
    if (is_whole && !side.last && side.lane == Size(0)) return b_.constant(boolean, 1);
    return b_.is_less(side.position(is_whole ? place - (place % side.granule) : place), side.extent);
  }

  // With no load between them, the stores of neighbouring entries become one.
  void store(const Tuple& sums, const Side& rows, const Side& columns) {
    const auto condition = [&](int entry) {
      return b_.both(is_inside(rows, entry / columns.count), is_inside(columns, entry % columns.count));
    };
    for (int first = 0, end = 0; first < std::ssize(sums); first = end) {
      while (end < std::ssize(sums) && condition(end) == condition(first)) ++end;
      b_.when(condition(first), [&] {
        std::vector<std::pair<Index, Id>> entries;
        for (int entry = first; entry < end; ++entry) {
          const Index index = {rows.position(entry / columns.count), columns.position(entry % columns.count)};
          entries.emplace_back(index, finish_.value(index, sums[entry]));
        }
        for (const auto& [index, value] : entries) group_.set(result_, index, value);
      });
    }
  }

  void multiply_block(Side rows, Side columns, Id is_wanted) {
    Tuple sums;
    group_.apart([&] { sums = sum_slice(rows, columns); });
    const Id stores = b_.both(is_wanted, add_slices(sums, rows, columns));
    b_.when(stores, [&] { group_.apart([&] { store(sums, rows, columns); }); });
  }

  Group& group_;
  Builder& b_;
  const Factor& left_;
  const Factor& right_;
  Tile result_;
  const Finish& finish_;
  cost::Blocking blocking_;
  /// This lane's slice of the terms, and the distance between the lanes of neighbouring slices.
  Size slice_;
  int slice_bit_ = 1;
  /// A copy of this lane's columns of the right factor, by term and column.
  std::optional<Memory> panel_;
};

/// Packs each factor whose copy saves more time than it takes, and gives the blocking for what is then read.
cost::Blocking prepare(Group& group, Factor& left, Factor& right, const cost::ProductSize& size, double finishing) {
  const ir::Target& target = group.builder().target();
  const auto blocking = [&](cost::FactorLayout of_left, cost::FactorLayout of_right) {
    return cost::block_product(target, size, of_left, of_right, group.lanes(), finishing);
  };
  cost::Blocking best = blocking(layout_of(group, left), layout_of(group, right));
  for (Factor* factor : {&right, &left}) {
    const cost::FactorLayout given = layout_of(group, *factor);
    const Run as_left = given.run == Run::Nowhere ? Run::AlongSum : given.run;
    const Run run = factor == &right ? cost::best_run(target, size, given.run) : as_left;
    if (given.is_on_chip && given.is_aligned && given.run == run) continue;
    const cost::FactorLayout copied = cost::FactorLayout::packed(run);
    const cost::Blocking other =
        factor == &right ? blocking(layout_of(group, left), copied) : blocking(copied, layout_of(group, right));
    const bool transposes = given.run != run && given.run != Run::Nowhere;
    const double copying = cost::packing_cycles(target, size.dtype,
                                                size.depth * (factor == &right ? size.columns : size.rows), transposes);
    if (factor->memory && other.cycles + copying >= best.cycles) continue;
    if (const std::optional<Tile> copy = packed(group, *factor, run)) {
      factor->memory = copy->memory;
      best = blocking(layout_of(group, left), layout_of(group, right));
    }
  }
  return best;
}

}  // namespace

// An aligned access that holds one element of a tile on chip lies within the tile's room. Elsewhere it might not.
cost::FactorLayout layout_of(Group& group, const Factor& factor) {
  if (!factor.memory) return {};
  const Memory& memory = *factor.memory;
  const auto runs = [&](int axis) { return memory.strides[axis] == Size(1) && factor.shape[axis] != Size(1); };
  const bool is_on_chip = memory.space == Memory::Space::Shared;
  if (!runs(0) && !runs(1)) return {.is_on_chip = is_on_chip};

  const int along = runs(1) ? 1 : 0;
  SizeFacts& facts = group.builder().facts();
  const ir::Target& target = group.builder().target();
  const int width = cost::access_width(target, factor.dtype);
  const bool is_aligned =
      (is_on_chip || (target.is_gpu() && is_multiple(facts, factor.shape[along], width))) &&
      (factor.shape[1 - along] == Size(1) || is_multiple(facts, memory.strides[1 - along], width)) &&
      is_multiple(facts, memory.offset, width) && is_multiple(facts, memory.misalignment, 16);
  return {along == 1 ? Run::AlongSum : Run::AlongOwnAxis, is_aligned, is_on_chip};
}

std::optional<Tile> packed(Group& group, const Factor& factor, Run run) {
  const bool flips = run == Run::AlongOwnAxis;
  std::optional<Tile> copy =
      group.in_spare_room(factor.dtype, flips ? Shape{factor.shape[1], factor.shape[0]} : factor.shape);
  if (!copy) return std::nullopt;
  group.fill(*copy, [&](const Index& index) { return factor.element(flips ? Index{index[1], index[0]} : index); });
  return flips ? transposed(*copy) : copy;
}

void multiply(Group& group, Factor left, Factor right, Tile result, const Finish& finish) {
  const ir::Target& target = group.builder().target();
  // SIMD lanes take columns, so a matrix whose columns lie in order multiplies a vector from the right.
  if (!target.is_gpu() && right.shape[0] == Size(1) && layout_of(group, left).run == Run::AlongOwnAxis) {
    const auto flipped = [&](const Index& index, Id sum) { return finish.value({index[1], index[0]}, sum); };
    multiply(group, std::move(right), std::move(left), transposed(result), {flipped, finish.cost});
    return;
  }
  TypicalSizes typical(group.builder().facts());
  const cost::ProductSize size = {left.dtype, typical(left.shape[0]), typical(right.shape[0]), typical(left.shape[1])};
  cost::Blocking blocking = prepare(group, left, right, size, finish.cost);
  const bool packs_panels = !layout_of(group, right).is_on_chip && cost::packs_panels(target, size);
  if (packs_panels) {
    const cost::FactorLayout panel = cost::FactorLayout::packed(Run::AlongOwnAxis);
    blocking = cost::block_product(target, size, layout_of(group, left), panel, group.lanes(), finish.cost);
  }
  Multiplication multiplication(group, left, right, result, finish, blocking);
  group.barrier();
  target.is_gpu() ? multiplication.by_threads() : multiplication.by_vectors(packs_panels);
  group.barrier();
}

}  // namespace abreast::codegen
