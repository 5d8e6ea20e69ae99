// The singular value decomposition, by Hestenes's method: pairs of columns are rotated until all are orthogonal. Their
// lengths are then the singular values, and the product of the rotations is V. U comes from a QR factorisation of the
// columns, which unlike a division by their lengths is orthonormal at any rank.
#include <cmath>
#include <optional>
#include <utility>

#include "codegen/lower/spectra.h"
#include "cost/model.h"

namespace abreast::codegen {
namespace {

using ir::Core;
using ir::Monoid;

/// Convergence is quadratic, and takes up to about a dozen.
constexpr std::int64_t most_sweeps = 40;

class SvdSolver {
 public:
  SvdSolver(Group& group, const MatrixSource& source, bool with_vectors)
      : group_(group),
        b_(group.builder()),
        workspace_(group, {source.shape}),
        dtype_(source.dtype),
        m_(source.shape[0]),
        n_(source.shape[1]),
        a_(workspace_.copy(source)) {
    if (with_vectors) v_ = workspace_.identity(dtype_, {n_, n_});
  }

  std::vector<Tile> solve() {
    Id unit = 0;
    std::vector<Tile> results;
    workspace_.run([&] {
      unit = normalise(group_, a_);
      orthogonalise();
      results = sorted(unit);
    });
    if (v_) results[1] = directions_of(results[1]);
    for (Tile& result : results) result.failed = b_.negate(b_.apply(Core::Less, {unit, number(INFINITY)}));
    return results;
  }

 private:
  Id number(double value) { return b_.constant(dtype_, value); }
  Id square(Id x) { return b_.mul(x, x); }
  Id root(Id x) { return b_.apply(Core::Sqrt, {x}); }
  Id down_a_column(Monoid monoid, const Entries& term) { return reduce(group_, monoid, dtype_, m_, term); }

  /// Each position on a lane of its own, and then a barrier.
  void share(const Size& count, const Group::Body& visit) {
    group_.for_each({count}, [&](const Index& k) { visit(k[0]); }, cost::never_unrolled);
    group_.barrier();
  }

  /// Says whether the two columns were far enough from orthogonal to matter. Those of a NaN are not.
  Id rotate(const Size& p, const Size& q) {
    const auto product = [&](const Size& first, const Size& second) {
      return down_a_column(
          Monoid::Sum, [&](const Size& i) { return b_.mul(group_.get(a_, {i, first}), group_.get(a_, {i, second})); });
    };
    const Id pp = product(p, p);
    const Id qq = product(q, q);
    const Id pq = product(p, q);
    // The second term ends the work on columns that are only the rounding of larger ones.
    const double rounding = dtype_ == f32 ? 0x1p-24 : 0x1p-53;
    const Id tolerance = b_.mul(b_.cast(b_.integer(m_ + 2), dtype_), number(rounding * rounding));
    const Id negligible = b_.add(b_.mul(tolerance, b_.mul(pp, qq)), number(std::pow(rounding, 4)));
    const Id matters = b_.apply(Core::Less, {negligible, square(pq)});

    const Id gap = b_.sub(qq, pp);
    const Id rise = b_.add(pq, pq);
    const Id run = b_.add(gap, b_.apply(Core::CopySign, {root(b_.add(square(gap), square(rise))), gap}));
    const Id scale = b_.apply(Core::CopySign, {b_.div(number(1), root(b_.add(square(run), square(rise)))), gap});
    const Id cosine = b_.select(matters, b_.mul(run, scale), number(1));
    const Id sine = b_.select(matters, b_.mul(rise, scale), number(0));
    const auto turn = [&](Tile& tile) {
      group_.repeat(tile.shape[0], [&](const Size& i) {
        const Id x = group_.get(tile, {i, p});
        const Id y = group_.get(tile, {i, q});
        group_.set(tile, {i, p}, b_.sub(b_.mul(cosine, x), b_.mul(sine, y)));
        group_.set(tile, {i, q}, b_.add(b_.mul(cosine, y), b_.mul(sine, x)));
      });
    };
    turn(a_);
    if (v_) turn(*v_);
    return matters;
  }

  // Columns meet as the players of a tournament do, so that the pairs of a round are independent. An odd number of
  // them sit in a circle, and the one who is left out of a round meets the last column, if that has no seat.
  Size rounds() const { return ir::floor_div(ir::max(n_ - 1, 0), 2) * 2 + 1; }
  Size pairs() const { return ir::floor_div(n_, 2); }

  std::pair<Size, Size> players(const Size& round, const Size& pair) {
    const Size seats = rounds();
    const auto column = [&](const Size& k) { return k.constant() ? k : b_.position(k, n_ - 1); };
    const auto seat = [&](const Size& k) { return k - ir::floor_div(k, seats) * seats; };
    const Size in_circle = column(1 - ir::floor_div(2 * pair + 2, seats + 1));
    const Size distance = (pair + 1) * in_circle;
    return {column(seat(round + distance)),
            column(in_circle * seat(round + seats - distance) + (1 - in_circle) * (n_ - 1))};
  }

  void orthogonalise() {
    Tile rotated = workspace_.allocate(i32, {pairs()});
    Carried a(group_, a_);
    std::optional<Carried> v;
    if (v_) v.emplace(group_, *v_);
    const auto recall = [&] {
      a_ = a.current();
      if (v) v_ = v->current();
    };
    const auto sweep = [&](const Size&) {
      recall();
      share(pairs(), [&](const Size& pair) { group_.set(rotated, {pair}, b_.constant(i32, 0)); });
      group_.repeat(rounds(), [&](const Size& round) {
        share(pairs(), [&](const Size& pair) {
          const auto [p, q] = players(round, pair);
          const Id mattered = b_.cast(rotate(p, q), i32);
          group_.set(rotated, {pair}, b_.either(group_.get(rotated, {pair}), mattered));
        });
      });
      if (!a.in_memory()) a.assign(a_);
      if (v && !v->in_memory()) v->assign(*v_);
      const Id busy =
          reduce(group_, Monoid::Sum, i32, pairs(), [&](const Size& k) { return group_.get(rotated, {k}); });
      group_.barrier();
      b_.break_if(b_.apply(Core::Equal, {busy, b_.constant(i32, 0)}));
    };
    b_.loop(most_sweeps, sweep, 1);
    recall();
  }

  /// With no square that underflows.
  Id length_of(const Size& column) {
    const auto entry = [&](const Size& i) { return group_.get(a_, {i, column}); };
    const Id unit = power_of_two_below(b_, down_a_column(Monoid::Max, [&](const Size& i) { return b_.abs(entry(i)); }));
    const Id scale = b_.div(number(1), unit);
    return b_.mul(unit,
                  root(down_a_column(Monoid::Sum, [&](const Size& i) { return square(b_.mul(entry(i), scale)); })));
  }

  /// The values, and perhaps the columns and V, in their final order and with their final signs.
  std::vector<Tile> sorted(Id unit) {
    Tile lengths = workspace_.allocate(dtype_, {n_});
    share(n_, [&](const Size& j) { group_.set(lengths, {j}, length_of(j)); });
    std::vector results = {workspace_.allocate(dtype_, {n_})};
    if (v_)
      results.insert(results.end(), {workspace_.allocate(dtype_, a_.shape), workspace_.allocate(dtype_, v_->shape)});
    share(n_, [&](const Size& j) {
      const auto key = [&](const Size& k) { return b_.apply(Core::Neg, {group_.get(lengths, {k})}); };
      const Size place = rank_among(group_, n_, key, j);
      group_.set(results[0], {place}, b_.mul(group_.get(lengths, {j}), unit));
      if (!v_) return;
      const Id sign = sign_of_largest(group_, n_, [&](const Size& i) { return group_.get(*v_, {i, j}); });
      const auto move = [&](const Tile& from, Tile& to) {
        group_.repeat(from.shape[0],
                      [&](const Size& i) { group_.set(to, {i, place}, b_.mul(sign, group_.get(from, {i, j}))); });
      };
      move(a_, results[1]);
      move(*v_, results[2]);
    });
    return results;
  }

  /// For orthogonal columns of descending length, which it overwrites. They take the room of the unsorted ones.
  Tile directions_of(Tile& columns) {
    Tile weights = workspace_.allocate(dtype_, {n_});
    workspace_.run([&] {
      // Subnormals would give no true reflection.
      const double negligible = dtype_ == f32 ? 0x1p-100 : 0x1p-900;
      group_.repeat(n_, [&](const Size& c) {
        const Reflector reflector = make_reflector(group_, columns, c, c, negligible);
        group_.on_first_lane([&] { group_.set(weights, {c}, reflector.weight); });
        reflect(group_, columns, reflector, columns, c + 1);
      });
      group_.fill(a_, [&](const Index& at) {
        const Id sign = b_.apply(Core::CopySign, {number(1), group_.get(columns, {at[1], at[1]})});
        return b_.select(b_.is_equal(at[0], at[1]), sign, number(0));
      });
      group_.repeat(n_, [&](const Size& k) {
        const Size c = n_ - 1 - k;
        reflect(group_, columns, {c, c, group_.get(weights, {c})}, a_, c);
      });
    });
    return a_;
  }

  Group& group_;
  Builder& b_;
  Workspace workspace_;
  DType dtype_;
  Size m_, n_;
  Tile a_;
  std::optional<Tile> v_;
};

}  // namespace

std::vector<Tile> factor_svd(Group& group, const MatrixSource& source, bool with_vectors) {
  return SvdSolver(group, source, with_vectors).solve();
}

}  // namespace abreast::codegen
