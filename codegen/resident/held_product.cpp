// Threads past the layout's grid repeat the last one's work and store nothing, which keeps warps whole for shuffles.
// Depth and columns are padded with zeros, in the matrix and in the staged rows alike.
#include "codegen/resident/held_product.h"

namespace abreast::codegen::resident {
namespace {

Id balanced_sum(Builder& b, std::span<const Id> terms) {
  if (terms.size() == 1) return terms[0];
  const Id left = balanced_sum(b, terms.first(terms.size() / 2));
  return b.add(left, balanced_sum(b, terms.subspan(terms.size() / 2)));
}

}  // namespace

HeldProduct::HeldProduct(Team& team, const Task& task, const cost::HeldMatrix& layout)
    : team_(team), b_(team.builder()), task_(task), factors_(*task.factors), layout_(layout) {
  const Size thread = b_.position(ir::min(team.thread(), layout.threads() - 1), layout.threads() - 1);
  const Shape grid = {layout.row_groups, layout.slices, layout.groups, layout.lanes};
  Index place = unflatten(thread, grid);
  for (std::size_t axis = 0; axis < grid.size(); ++axis) place[axis] = b_.position(place[axis], grid[axis] - 1);
  std::tie(row_group_, slice_, group_, lane_) = std::tie(place[0], place[1], place[2], place[3]);

  const DType dtype = task.value.dtype();
  const Id zero = b_.constant(dtype, 0);
  const std::int64_t rows = team.layout().rows;
  staged_ = team.reserve_shared(dtype, {rows, layout.padded_depth()});
  partial_sums_ = team.reserve_shared(dtype, {rows, layout.slices, layout.padded_columns()});
  const Size count = rows * layout.padded_depth();
  b_.loop(ir::ceil_div(count, b_.threads()), [&](const Size& round) {
    Memory element = staged_;
    const Size position = round * b_.threads() + team.thread();
    element.offset = element.offset + position;
    b_.when(b_.is_less(position, count), [&] { b_.store(element, zero); });
  });
}

void HeldProduct::load_matrix(const Group::Element& matrix) {
  const Cut& cut = task_.cut;
  const Size share = team_.share(cut.period);
  const Size columns = cut.period * cut.bands;
  for (int k = 0; k < layout_.run; ++k) {
    const Size depth = b_.position(ir::min(depth_of(k), factors_.depth - 1), factors_.depth - 1);
    for (int c = 0; c < layout_.width; ++c) {
      const Index local = unflatten(group_ * layout_.width + c, Shape{cut.bands, share});
      const Size column = local[0] * cut.period + team_.member() * share + local[1];
      const Index index = cut.index(0, b_.position(ir::min(column, columns - 1), columns - 1));
      const Id weight = matrix(factors_.in_fixed(index, depth));
      weights_.push_back(
          b_.select(b_.is_less(depth_of(k), factors_.depth), weight, b_.constant(task_.value.dtype(), 0)));
    }
  }
}

// Neighbouring lanes read neighbouring 16 bytes of a row.
Size HeldProduct::depth_of(int k) const {
  const int vector = 16 / ir::byte_width(task_.value.dtype());
  return (((k / vector) * layout_.slices + slice_) * layout_.lanes + lane_) * vector + k % vector;
}

void HeldProduct::stage(bool is_sent, const std::function<Id(const Index&)>& moving) {
  constexpr std::int64_t most_in_flight = 8;
  const Cut rows = {.shape = {}, .row_axis = task_.cut.row_axis, .period = factors_.depth};
  const std::int64_t count = team_.rows_of(rows) * factors_.depth;
  const std::int64_t rounds = ir::ceil_div(count, b_.threads()).offset();
  const std::int64_t batches = ir::ceil_div(rounds, most_in_flight).offset();
  const std::int64_t run = ir::ceil_div(rounds, batches).offset();

  const auto stage_batch = [&](const Size& batch) {
    const auto for_each_round = [&](const std::function<void(std::int64_t, const Place&)>& visit) {
      for (std::int64_t k = 0; k < run; ++k) {
        team_.at_place(rows, (batch * run + k) * b_.threads() + team_.thread(), 0, factors_.depth,
                       [&](const Place& place) { visit(k, place); });
      }
    };
    // With no store between them, the loads are all under way at once.
    const Tuple values = new_variables(b_, Tuple(run, b_.constant(staged_.dtype, 0)));
    const auto load = [&] {
      for_each_round([&](std::int64_t k, const Place& place) {
        b_.assign(values[k], moving(factors_.in_moving(task_.cut.index(place.row, 0), place.column)));
      });
    };
    is_sent ? team_.await(load) : load();
    for_each_round([&](std::int64_t k, const Place& place) {
      b_.store(staged_.at(Index{place.local_row, place.local_column}), b_.read(values[k]));
    });
  };
  batches == 1 ? stage_batch(0) : b_.loop(batches, stage_batch, 1);
}

Tuple HeldProduct::sums_of_row(const Size& row) {
  Tuple sums(layout_.width);
  for (int k = 0; k < layout_.run; ++k) {
    const Id factor = b_.load(staged_.at(Index{row, depth_of(k)}));
    for (int c = 0; c < layout_.width; ++c) {
      const Id term = b_.mul(factor, weights_[(k * layout_.width) + c]);
      sums[c] = k == 0 ? term : b_.add(sums[c], term);
    }
  }
  return sums;
}

// While the sums are even in number, two lanes each take half of them, which takes half the shuffles.
void HeldProduct::store_sums(const Size& row, Tuple sums) {
  Size column = group_ * layout_.width;
  Id stores = b_.is_less(team_.thread(), layout_.threads());
  for (int bit = layout_.lanes / 2; bit > 0; bit /= 2) {
    const Size side = b_.position(ir::mod(ir::floor_div(lane_, bit), 2), 1);
    const Id is_first = b_.is_equal(side, 0);
    if (sums.size() % 2 != 0) {
      for (Id& sum : sums) sum = b_.add(sum, b_.shuffle_xor(sum, bit, layout_.lanes));
      stores = b_.both(stores, is_first);
      continue;
    }
    const std::size_t half = sums.size() / 2;
    for (std::size_t c = 0; c < half; ++c) {
      const Id given = b_.select(is_first, sums[half + c], sums[c]);
      sums[c] = b_.add(b_.select(is_first, sums[c], sums[half + c]), b_.shuffle_xor(given, bit, layout_.lanes));
    }
    sums.resize(half);
    column = column + side * std::ssize(sums);
  }
  b_.when(stores, [&] {
    for (int c = 0; c < std::ssize(sums); ++c) b_.store(partial_sums_.at(Index{row, slice_, column + c}), sums[c]);
  });
}

void HeldProduct::multiply() {
  const std::int64_t rows = task_.cut.has_rows() ? team_.layout().rows / layout_.row_groups : 1;
  const auto multiply_rows = [&](const Size& first, std::int64_t count) {
    std::vector<Tuple> sums;
    for (std::int64_t k = 0; k < count; ++k) sums.push_back(sums_of_row(row_group_ * rows + first + k));
    for (std::int64_t k = 0; k < count; ++k) store_sums(row_group_ * rows + first + k, sums[k]);
  };
  // Two rows at a time hide each other's latency.
  const std::int64_t together = rows % 2 == 0 && layout_.width <= 4 ? 2 : 1;
  if (rows == together) return multiply_rows(0, together);
  b_.loop(rows / together, [&](const Size& turn) { multiply_rows(turn * together, together); }, 1);
}

Id HeldProduct::sum(const Place& place, int band) {
  const Size column = team_.share(task_.cut.period) * band + place.local_column;
  Tuple parts;
  for (int slice = 0; slice < layout_.slices; ++slice)
    parts.push_back(b_.load(partial_sums_.at(Index{place.local_row, slice, column})));
  return balanced_sum(b_, parts);
}

}  // namespace abreast::codegen::resident
