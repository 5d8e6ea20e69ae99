// Elimination with each row in one lane's registers, for matrices too large for a single thread's.
//
// Rows never move: the pivot's lane posts its row for the others to read, and the order of the pivots unscrambles the
// result at the end. Each update also shifts a row one register to the left, so that the pivot column is always the
// first, and the loop over columns need not be unrolled.
#include <algorithm>

#include "codegen/lower/divisor.h"
#include "codegen/lower/linalg.h"
#include "codegen/lower/monoid.h"

namespace abreast::codegen {
namespace {

using ir::Core;

/// The candidate lane whose entry is largest, as far as its leading bits tell; and never a zero beside one that is not.
/// The lane's number follows those bits, so that one integer maximum finds it.
Size find_pivot_lane(Group& group, Id entry, Id is_candidate) {
  Builder& b = group.builder();
  const Id lane_bits = b.constant(i32, group.lanes() - 1);
  const Id word = b.type(entry) == f32
                      ? b.bitcast(entry, i32)
                      : b.cast(b.apply(Core::ShiftRight, {b.bitcast(entry, i64), b.constant(i64, 32)}), i32);
  const Id least = b.select(b.apply(Core::Equal, {entry, b.constant(b.type(entry), 0)}), b.constant(i32, 0),
                            b.constant(i32, group.lanes()));
  const Id magnitude = b.apply(Core::Max, {b.both(word, b.constant(ir::Literal::highest(i32))), least});
  const Id key = b.sub(b.either(magnitude, lane_bits), b.cast(b.integer(group.lane()), i32));
  const Id best = combine_lanes(group, {ir::Monoid::Max, {i32}}, {b.select(is_candidate, key, b.constant(i32, -1))})[0];
  return b.position(b.sub(lane_bits, b.both(best, lane_bits)), 0, group.lanes() - 1);
}

/// Lanes past the last row repeat it.
Tuple own_row(Group& group, const Tile& matrix) {
  const Size i = ir::min(group.lane(), matrix.shape[0] - 1);
  Tuple row;
  Group::unroll({matrix.shape[1]}, [&](const Index& j) { row.push_back(group.get(matrix, {i, j[0]})); });
  return row;
}

}  // namespace

// Gauss-Jordan. Pivot rows are scaled once, at the end.
Tile invert_by_rows(Group& group, const MatrixSource& source) {
  Builder& b = group.builder();
  const std::int64_t n = source.shape[0].offset();
  const Size lane = group.lane();
  const Id zero = b.constant(source.dtype, 0);
  const Id one = b.constant(source.dtype, 1);

  // Staging lets the lanes read and write the matrix in the order in which it lies.
  Tile staged = group.in_memory(source.dtype, source.shape, true);
  Tile posted = group.in_memory(source.dtype, {n});
  Tile pivot_lanes = group.in_memory(i32, {n});
  group.fill(staged, source.element, source.cost);
  const Tuple row = new_variables(b, own_row(group, staged));
  const Id has_row = b.is_less(lane, n);
  const Id is_candidate = b.variable(has_row);
  const Id own_column = b.variable(b.constant(i32, 0));
  const Id own_scale = b.variable(one);
  const Id singular = b.variable(b.constant(boolean, 0));

  const auto eliminate = [&](const Size& c) {
    const Tuple entries = read(b, row);
    const Id is_pivot = b.is_equal(find_pivot_lane(group, entries[0], b.read(is_candidate)), lane);
    group.barrier();
    b.when(is_pivot, [&] {
      for (std::int64_t j = 0; j < n; ++j) group.set(posted, {j}, entries[j]);
      group.set(pivot_lanes, {c}, b.cast(b.integer(lane), i32));
    });
    group.barrier();
    const Id diagonal = group.get(posted, {0});
    const Id scale = b.div(one, diagonal);
    const Id factor = b.select(is_pivot, zero, b.mul(entries[0], scale));
    for (std::int64_t j = 1; j < n; ++j) b.assign(row[j - 1], b.sub(entries[j], b.mul(factor, group.get(posted, {j}))));
    b.assign(row[n - 1], b.select(is_pivot, one, b.apply(Core::Neg, {factor})));
    b.assign(is_candidate, b.both(b.read(is_candidate), b.negate(is_pivot)));
    b.assign(own_column, b.select(is_pivot, b.cast(b.integer(c), i32), b.read(own_column)));
    b.assign(own_scale, b.select(is_pivot, scale, b.read(own_scale)));
    b.assign(singular, b.either(b.read(singular), b.apply(Core::Equal, {diagonal, zero})));
  };
  b.loop(n, eliminate, 2);

  b.when(has_row, [&] {
    const Size i = b.position(b.read(own_column), 0, n - 1);
    const Id scale = b.read(own_scale);
    std::vector<Size> columns;
    for (std::int64_t j = 0; j < n; ++j) columns.push_back(b.position(group.get(pivot_lanes, {j}), 0, n - 1));
    for (std::int64_t j = 0; j < n; ++j) group.set(staged, {i, columns[j]}, b.mul(b.read(row[j]), scale));
  });
  group.barrier();
  staged.failed = b.read(singular);
  return staged;
}

// Finished entries leave the registers for `lu`, where each row stays in its first place until the end. The rows so
// grow shorter, and a loop for every few columns lets the work shrink with them.
std::vector<Tile> factor_lu_by_rows(Group& group, const MatrixSource& source) {
  Builder& b = group.builder();
  const std::int64_t n = source.shape[0].offset();
  const Size lane = group.lane();
  const Id zero = b.constant(source.dtype, 0);
  const Id one = b.constant(source.dtype, 1);

  Tile lu = group.in_memory(source.dtype, source.shape, true);
  Tile posted = group.in_memory(source.dtype, {n});
  Tile rows = group.in_memory(i64, {n});
  group.fill(lu, source.element, source.cost);
  const Tuple row = new_variables(b, own_row(group, lu));
  const Id has_row = b.is_less(lane, n);
  const Id is_candidate = b.variable(has_row);
  const Id own_place = b.variable(b.constant(i32, 0));
  const Id times_overtaken = b.variable(b.constant(i32, 0));

  const auto eliminate = [&](const Size& c, std::int64_t width) {
    const Tuple entries = read(b, {row.begin(), row.begin() + width});
    const Size pivot = find_pivot_lane(group, entries[0], b.read(is_candidate));
    const Id is_pivot = b.is_equal(pivot, lane);
    group.barrier();
    b.when(is_pivot, [&] {
      for (std::int64_t j = 0; j < width; ++j) group.set(posted, {j}, entries[j]);
    });
    group.barrier();
    const Id diagonal = group.get(posted, {0});
    const Id factor = Divisor(b, b.select(b.apply(Core::Equal, {diagonal, zero}), one, diagonal)).divide(entries[0]);
    for (std::int64_t j = 1; j < width; ++j)
      b.assign(row[j - 1], b.sub(entries[j], b.mul(factor, group.get(posted, {j}))));
    const Id remains = b.both(b.read(is_candidate), b.negate(is_pivot));
    b.when(remains, [&] { group.set(lu, {lane, c}, factor); });
    b.when(b.is_less(c + lane, n), [&] { group.set(lu, {pivot, c + lane}, group.get(posted, {lane})); });
    b.assign(is_candidate, remains);
    b.assign(own_place, b.select(is_pivot, b.cast(b.integer(c), i32), b.read(own_place)));
    b.assign(times_overtaken, b.add(b.read(times_overtaken), b.cast(b.both(remains, b.is_less(lane, pivot)), i32)));
  };
  constexpr std::int64_t most_loops = 8, shortest_loop = 4;
  const std::int64_t columns = std::max(n / most_loops, shortest_loop);
  for (std::int64_t first = 0; first < n; first += columns)
    b.loop(std::min(columns, n - first), [&](const Size& k) { eliminate(first + k, n - first); }, 1);

  group.barrier();
  const Tuple finished = own_row(group, lu);
  group.barrier();
  b.when(has_row, [&] {
    const Size i = b.position(b.read(own_place), 0, n - 1);
    for (std::int64_t j = 0; j < n; ++j) group.set(lu, {i, j}, finished[j]);
    group.set(rows, {i}, b.integer(lane));
  });
  group.barrier();
  const Id inversions = combine_lanes(group, {ir::Monoid::Sum, {i32}}, {b.read(times_overtaken)})[0];
  const Id is_odd = b.cast(b.both(inversions, b.constant(i32, 1)), boolean);
  return {lu, rows, {lu.dtype, {}, {b.select(is_odd, b.apply(Core::Neg, {one}), one)}}};
}

}  // namespace abreast::codegen
