// Triangular solves for lanes that would otherwise wait for each other at every row.
#include "codegen/lower/divisor.h"
#include "codegen/lower/linalg.h"
#include "codegen/lower/monoid.h"

namespace abreast::codegen {
namespace {

/// A triangle seen as a lower one, so that its rows are solved from the first.
class Triangle {
 public:
  Triangle(Group& group, const ir::op::Linalg& op, const MatrixSource& source)
      : group_(group), b_(group.builder()), op_(op), source_(source) {}

  /// Where the k-th row lies. The last one stands in for those past the end.
  Size row(const Size& k) const {
    const Size last = source_.shape[0] - 1;
    const Size within = b_.facts().provably_nonnegative(last - k) ? k : b_.position(ir::min(k, last), last);
    return op_.lower ? within : last - within;
  }

  Id diagonal(const Size& row) const { return op_.unit ? b_.constant(source_.dtype, 1) : source_.element({row, row}); }

  std::optional<Id> is_singular() const {
    if (op_.unit) return std::nullopt;
    const auto is_zero = [&](const Size& k) {
      return b_.cast(b_.apply(ir::Core::Equal, {diagonal(k), b_.constant(source_.dtype, 0)}), i32);
    };
    return b_.apply(ir::Core::Less,
                    {b_.constant(i32, 0), reduce(group_, ir::Monoid::Max, i32, source_.shape[0], is_zero)});
  }

 private:
  Group& group_;
  Builder& b_;
  const ir::op::Linalg& op_;
  const MatrixSource& source_;
};

}  // namespace

// The lanes of one warp keep the right side's rows in turn, and hand each to the others by shuffles once it is solved.
Tile solve_triangular_by_rows(Group& group, const ir::op::Linalg& op, const MatrixSource& triangle,
                              const MatrixSource& right) {
  Builder& b = group.builder();
  const Triangle lower(group, op, triangle);
  const std::int64_t n = triangle.shape[0].offset();
  const int lanes = group.shuffle_lanes();
  const Size lane = group.lane();
  Tile x = group.in_memory(right.dtype, right.shape);

  const auto solve = [&] {
    std::vector<Size> places;
    std::vector<Tuple> rows;
    for (std::int64_t first = 0; first < n; first += lanes) {
      const Size& i = places.emplace_back(lower.row(first + lane));
      Tuple& row = rows.emplace_back();
      Group::unroll({right.shape[1]}, [&](const Index& j) { row.push_back(b.variable(right.element({i, j[0]}))); });
    }
    for (std::size_t turn = 0; turn < rows.size(); ++turn) {
      const auto first = static_cast<std::int64_t>(turn) * lanes;
      const Id diagonal = lower.diagonal(places[turn]);
      const Divisor divisor(b, diagonal);
      b.loop(std::min<std::int64_t>(lanes, n - first - 1), [&](const Size& k) {
        const Tuple solved = transform(
            read(b, rows[turn]), [&](Id rest) { return b.shuffle(op.unit ? rest : divisor.divide(rest), k, lanes); });
        for (std::size_t later = turn; later < rows.size(); ++later) {
          const Id is_unsolved = later > turn ? b.constant(boolean, 1) : b.is_less(k, lane);
          const Id factor = triangle.element({places[later], lower.row(first + (later > turn ? k : ir::min(k, lane)))});
          for (std::size_t j = 0; j < solved.size(); ++j) {
            const Id rest = b.read(rows[later][j]);
            b.assign(rows[later][j], b.select(is_unsolved, b.sub(rest, b.mul(factor, solved[j])), rest));
          }
        }
      });
      b.when(b.is_less(first + lane, n), [&] {
        for (std::int64_t j = 0; j < std::ssize(rows[turn]); ++j)
          group.set(x, {places[turn], j}, b.div(b.read(rows[turn][j]), diagonal));
      });
    }
  };
  x.failed = lower.is_singular();
  group.barrier();
  b.when(b.is_less(lane, lanes), [&] { group.apart(solve); });
  group.barrier();
  return x;
}

// Each lane finishes a few rows of its column at a time, which share their loads of the rows before.
Tile solve_triangular_by_columns(Group& group, const ir::op::Linalg& op, const MatrixSource& triangle,
                                 const MatrixSource& right) {
  constexpr int height = 4;
  Builder& b = group.builder();
  const Triangle lower(group, op, triangle);
  const Size& n = triangle.shape[0];
  Tile x = group.in_memory(right.dtype, right.shape, true);

  const auto solve_rows = [&](const Size& first, const Size& j) {
    std::vector<Size> places;
    Tuple rests;
    for (int h = 0; h < height; ++h)
      rests.push_back(b.variable(right.element({places.emplace_back(lower.row(first + h)), j})));
    const auto subtract = [&](int from, const Size& column, Id solved) {
      for (int h = from; h < height; ++h)
        b.assign(rests[h], b.sub(b.read(rests[h]), b.mul(triangle.element({places[h], column}), solved)));
    };
    b.loop(
        ir::floor_div(first, height),
        [&](const Size& earlier) {
          for (int h = 0; h < height; ++h) {
            const Size k = earlier * height + h;
            const Size column = op.lower ? k : n - 1 - k;
            subtract(0, column, group.get(x, {column, j}));
          }
        },
        1);
    Tuple solved;
    for (int h = 0; h < height; ++h) {
      solved.push_back(op.unit ? b.read(rests[h]) : Divisor(b, lower.diagonal(places[h])).divide(b.read(rests[h])));
      subtract(h + 1, places[h], solved[h]);
    }
    for (int h = 0; h < height; ++h) b.when(b.is_less(first + h, n), [&] { group.set(x, {places[h], j}, solved[h]); });
  };
  const auto solve_column = [&](const Index& j) {
    b.loop(ir::ceil_div(n, height), [&](const Size& block) { solve_rows(block * height, j[0]); });
  };
  group.barrier();
  group.for_each({right.shape[1]}, solve_column, cost::never_unrolled);
  group.barrier();
  x.failed = lower.is_singular();
  return x;
}

}  // namespace abreast::codegen
