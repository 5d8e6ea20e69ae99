// Symmetric eigenproblems. A matrix in registers takes Jacobi rotations, which need no run-time index. A larger one is
// reflected to a tridiagonal matrix and then takes QL steps with Wilkinson's shift, which is a fifth of the work.
#include <cmath>
#include <optional>

#include "codegen/lower/spectra.h"
#include "cost/model.h"

namespace abreast::codegen {
namespace {

using ir::Core;
using ir::Monoid;

/// Writes each eigenvalue at its rank, and its vector if there is one, with the vector's largest entry positive.
/// `sorted` has a tile for the values, and then one for the vectors.
void sort_pairs(Group& group, const std::function<Id(const Size&)>& value_at, const std::optional<Tile>& vectors,
                std::vector<Tile>& sorted) {
  Builder& b = group.builder();
  const Size n = sorted[0].shape[0];
  const auto place_pair = [&](const Index& column) {
    const Size& j = column[0];
    const Size place = rank_among(group, n, value_at, j);
    group.set(sorted[0], {place}, value_at(j));
    if (!vectors) return;
    const auto entry = [&](const Size& i) { return group.get(*vectors, {i, j}); };
    const Id sign = sign_of_largest(group, n, entry);
    group.repeat(n, [&](const Size& i) { group.set(sorted[1], {i, place}, b.mul(sign, entry(i))); });
  };
  group.for_each({n}, place_pair, cost::never_unrolled);
  group.barrier();
}

/// Rotates away a[p][q], and says whether it was large enough to matter.
Id rotate(Group& group, Tile& a, Tile& vectors, const Size& p, const Size& q) {
  Builder& b = group.builder();
  const auto number = [&](double value) { return b.constant(a.dtype, value); };
  const auto root = [&](Id x) { return b.apply(Core::Sqrt, {x}); };
  const Id pp = group.get(a, {p, p});
  const Id qq = group.get(a, {q, q});
  const Id pq = group.get(a, {p, q});
  const Id negligible = b.mul(b.mul(root(b.abs(pp)), root(b.abs(qq))), number(a.dtype == f32 ? 0x1p-25 : 0x1p-54));
  const Id is_small = b.apply(Core::LessEqual, {b.abs(pq), negligible});
  const Id cotangent = b.div(b.sub(qq, pp), b.add(pq, pq));
  const Id hypotenuse = root(b.add(b.mul(cotangent, cotangent), number(1)));
  const Id tangent = b.select(
      is_small, number(0), b.div(b.apply(Core::CopySign, {number(1), cotangent}), b.add(b.abs(cotangent), hypotenuse)));
  const Id cosine = b.div(number(1), root(b.add(b.mul(tangent, tangent), number(1))));
  const Id sine = b.mul(tangent, cosine);

  // Written as corrections, small rotations round far less (Rutishauser).
  const Id half_tangent = b.div(sine, b.add(cosine, number(1)));
  const auto turn = [&](Tile& tile, const Index& first, const Index& second) {
    const Id x = group.get(tile, first);
    const Id y = group.get(tile, second);
    group.set(tile, first, b.sub(x, b.mul(sine, b.add(y, b.mul(half_tangent, x)))));
    group.set(tile, second, b.add(y, b.mul(sine, b.sub(x, b.mul(half_tangent, y)))));
  };
  group.for_each({a.shape[0]}, [&](const Index& k) {
    turn(a, {k[0], p}, {k[0], q});
    turn(vectors, {k[0], p}, {k[0], q});
  });
  group.for_each({a.shape[0]}, [&](const Index& k) { turn(a, {p, k[0]}, {q, k[0]}); });
  group.set(a, {p, p}, b.sub(pp, b.mul(tangent, pq)));
  group.set(a, {q, q}, b.add(qq, b.mul(tangent, pq)));
  group.set(a, {p, q}, number(0));
  group.set(a, {q, p}, number(0));
  return b.negate(is_small);
}

std::vector<Tile> diagonalise_in_registers(Group& group, Workspace& workspace, const MatrixSource& source) {
  // Jacobi converges quadratically, within about ten sweeps; only a NaN reaches this.
  constexpr std::int64_t most_sweeps = 40;
  Builder& b = group.builder();
  const Size n = source.shape[0];
  Carried matrix(group, workspace.copy(source));
  Carried basis(group, workspace.identity(source.dtype, source.shape));
  std::vector sorted = {workspace.allocate(source.dtype, {n}), workspace.allocate(source.dtype, source.shape)};

  const auto sweep = [&](const Size&) {
    Tile a = matrix.current();
    Tile vectors = basis.current();
    Id changed = b.constant(boolean, 0);
    group.repeat(n, [&](const Size& q) {
      group.repeat(q, [&](const Size& p) { changed = b.either(changed, rotate(group, a, vectors, p, q)); });
    });
    matrix.assign(a);
    basis.assign(vectors);
    b.break_if(b.negate(changed));
  };
  workspace.run([&] {
    b.loop(most_sweeps, sweep, 1);
    const Tile a = matrix.current();
    sort_pairs(group, [&](const Size& k) { return group.get(a, {k, k}); }, basis.current(), sorted);
  });
  return sorted;
}

/// For tiles in memory.
class QlSolver {
 public:
  QlSolver(Group& group, Workspace& workspace, const MatrixSource& source)
      : group_(group),
        b_(group.builder()),
        workspace_(workspace),
        dtype_(source.dtype),
        n_(source.shape[0]),
        a_(workspace.copy(source)),
        diagonal_(new_vector()),
        beside_(new_vector()) {}

  std::vector<Tile> solve(bool with_vectors) {
    const Id unit = normalise(group_, a_);
    const Tile weights = tridiagonalise();
    if (with_vectors) basis_ = multiply_reflectors(weights);
    iterate();

    // These two have served their purpose.
    std::vector sorted = {weights};
    if (with_vectors) sorted.push_back(a_);
    sort_pairs(group_, [&](const Size& k) { return b_.mul(at(diagonal_, k), unit); }, basis_, sorted);
    for (Tile& result : sorted) result.failed = b_.negate(b_.apply(Core::Less, {unit, number(INFINITY)}));
    return sorted;
  }

 private:
  struct Rotation {
    Id cosine, sine, length;
  };

  Id number(double value) { return b_.constant(dtype_, value); }
  Id number(double in_f32, double in_f64) { return number(dtype_ == f32 ? in_f32 : in_f64); }
  Tile new_vector() { return workspace_.allocate(dtype_, {n_}); }
  Id at(const Tile& vector, const Size& k) { return group_.get(vector, {k}); }
  Size reflections() const { return ir::max(n_ - 2, 0); }

  /// Each position on a lane of its own, and then a barrier.
  void share(const Size& count, const std::function<void(const Size&)>& visit) {
    group_.for_each({count}, [&](const Index& k) { visit(k[0]); }, cost::never_unrolled);
    group_.barrier();
  }

  /// Leaves the reflectors' vectors in the matrix, and gives their weights.
  Tile tridiagonalise() {
    // What is left of a matrix of low rank shrinks with each column, and subnormals would give no true reflection.
    const double negligible = dtype_ == f32 ? 0x1p-100 : 0x1p-900;
    Tile weights = new_vector();
    group_.repeat(reflections(), [&](const Size& c) {
      const Reflector reflector = make_reflector(group_, a_, c + 1, c, negligible);
      group_.on_first_lane([&] { group_.set(weights, {c}, reflector.weight); });
      reflect_both_sides(reflector);
    });
    share(n_, [&](const Size& k) {
      group_.set(diagonal_, {k}, group_.get(a_, {k, k}));
      group_.set(beside_, {k}, group_.get(a_, {ir::min(k + 1, n_ - 1), k}));
    });
    return weights;
  }

  /// The block that follows the reflector's column loses v w^T + w v^T.
  void reflect_both_sides(const Reflector& reflector) {
    const Size& first = reflector.row;
    const Size count = n_ - first;
    Tile v = new_vector();
    Tile w = new_vector();
    const auto dot_with_v = [&](const std::function<Id(const Size&)>& entry) {
      const auto term = [&](const Size& k) { return b_.mul(at(v, k), entry(k)); };
      return b_.mul(reflector.weight, reduce(group_, Monoid::Sum, dtype_, count, term));
    };
    share(count, [&](const Size& k) {
      group_.set(v, {k}, b_.select(b_.is_equal(k, 0), number(1), group_.get(a_, {first + k, reflector.column})));
    });
    share(count, [&](const Size& j) {
      group_.set(w, {j}, dot_with_v([&](const Size& i) { return group_.get(a_, {first + i, first + j}); }));
    });
    const Id half = b_.mul(number(0.5), dot_with_v([&](const Size& k) { return at(w, k); }));
    group_.barrier();
    share(count, [&](const Size& k) { group_.set(w, {k}, b_.sub(at(w, k), b_.mul(half, at(v, k)))); });
    share(count, [&](const Size& j) {
      const Id own_v = at(v, j);
      const Id own_w = at(w, j);
      group_.repeat(count, [&](const Size& i) {
        const Index place = {first + i, first + j};
        const Id loss = b_.add(b_.mul(at(v, i), own_w), b_.mul(at(w, i), own_v));
        group_.set(a_, place, b_.sub(group_.get(a_, place), loss));
      });
    });
  }

  Tile multiply_reflectors(const Tile& weights) {
    Tile product = workspace_.identity(dtype_, a_.shape);
    group_.repeat(reflections(), [&](const Size& k) {
      const Size c = n_ - 3 - k;
      reflect(group_, a_, {c + 1, c, at(weights, c)}, product, c + 1);
    });
    return product;
  }

  /// Clears the entries beside the diagonal, from the first. Each takes two or three steps.
  void iterate() {
    // A small block gets the accuracy of its own entries. If it stalls, because their products underflow, then that of
    // the whole matrix must do.
    constexpr std::int64_t patience = 16, most_steps = 48;
    const Id rounding = number(0x1p-24, 0x1p-53);
    Tile cosines = new_vector();
    Tile sines = new_vector();
    group_.repeat(n_ - 1, [&](const Size& first) {
      const auto step = [&](const Size& tries) {
        const Id floor = b_.select(b_.is_less(tries, patience), number(0x1p-60, 0x1p-500), rounding);
        const Size last = end_of_block(first, rounding, floor);
        b_.break_if(b_.is_equal(last, first));
        group_.barrier();
        group_.on_first_lane([&] { chase(first, last, cosines, sines); });
        group_.barrier();
        if (basis_) share(n_, [&](const Size& row) { rotate_row(*basis_, row, first, cosines, sines); });
      };
      b_.loop(most_steps, step, 1);
    });
    group_.barrier();
  }

  /// The first row from `first` on that is as good as uncoupled from the next. A NaN couples nothing.
  Size end_of_block(const Size& first, Id rounding, Id floor) {
    const auto candidate = [&](const Size& k) {
      const Size i = first + k;
      const Id scale = b_.add(b_.abs(at(diagonal_, i)), b_.abs(at(diagonal_, i + 1)));
      const Id couples = b_.apply(Core::Less, {b_.add(b_.mul(scale, rounding), floor), b_.abs(at(beside_, i))});
      return b_.select(couples, b_.cast(b_.index(n_ - 1), i32), b_.cast(b_.index(i), i32));
    };
    return b_.position(reduce(group_, Monoid::Min, i32, n_ - 1 - first, candidate), first, n_ - 1);
  }

  /// Turns (x, y) onto the first axis. Tiny ones are scaled up first, since their squares would lose digits.
  Rotation rotation_of(Id x, Id y) {
    const Id extent = b_.add(b_.abs(x), b_.abs(y));
    const Id is_tiny = b_.apply(Core::Less, {extent, number(0x1p-40, 0x1p-400)});
    const Id boost = b_.select(is_tiny, number(0x1p100, 0x1p800), number(1));
    const Id along = b_.select(b_.apply(Core::Equal, {extent, number(0)}), number(1), b_.mul(x, boost));
    const Id across = b_.mul(y, boost);
    const Id length = b_.apply(Core::Sqrt, {b_.add(b_.mul(along, along), b_.mul(across, across))});
    const Id scale = b_.div(number(1), length);
    const Id cosine = b_.mul(along, scale);
    const Id sine = b_.mul(across, scale);
    return {cosine, sine, b_.select(is_tiny, b_.add(b_.mul(cosine, x), b_.mul(sine, y)), length)};
  }

  /// The eigenvalue of the leading 2 x 2 block that is nearer to its first entry.
  Id shift_at(const Size& first) {
    const Id head = at(diagonal_, first);
    const Id coupling = at(beside_, first);
    const Id gap = b_.div(b_.sub(at(diagonal_, first + 1), head), b_.add(coupling, coupling));
    const Id root = b_.apply(Core::Sqrt, {b_.add(b_.mul(gap, gap), number(1))});
    return b_.sub(head, b_.div(coupling, b_.add(gap, b_.apply(Core::CopySign, {root, gap}))));
  }

  /// One QL step on the rows from `first` to `last`, which chases a bulge upwards and notes its rotations. It passes
  /// over the rows below too, so that SIMD lanes with a matrix each keep to the same row.
  void chase(const Size& first, const Size& last, Tile& cosines, Tile& sines) {
    const Id lead = b_.variable(b_.sub(at(diagonal_, last), shift_at(first)));
    const Id moved = b_.variable(number(0));
    const Id cosine = b_.variable(number(1));
    const Id sine = b_.variable(number(1));
    const auto turn = [&](const Size& i) {
      const Id coupling = at(beside_, i);
      const Id kept = b_.mul(b_.read(cosine), coupling);
      const Rotation next = rotation_of(b_.read(lead), b_.mul(b_.read(sine), coupling));
      const Id lower = b_.sub(at(diagonal_, i + 1), b_.read(moved));
      const Id change =
          b_.add(b_.mul(b_.sub(at(diagonal_, i), lower), next.sine), b_.mul(b_.add(kept, kept), next.cosine));
      b_.assign(moved, b_.mul(next.sine, change));
      b_.assign(lead, b_.sub(b_.mul(next.cosine, change), kept));
      b_.assign(cosine, next.cosine);
      b_.assign(sine, next.sine);
      group_.set(diagonal_, {i + 1}, b_.add(lower, b_.read(moved)));
      group_.set(beside_, {i + 1}, b_.select(b_.is_equal(i + 1, last), number(0), next.length));
    };
    const auto pass_row = [&](const Size& k) {
      const Size i = n_ - 2 - k;
      const Id is_in_block = b_.is_less(i, last);
      b_.when(is_in_block, [&] { turn(i); });
      if (!basis_) return;
      group_.set(cosines, {i}, b_.read(cosine));
      group_.set(sines, {i}, b_.select(is_in_block, b_.read(sine), number(0)));
    };
    b_.loop(n_ - 1 - first, pass_row, 1);
    group_.set(diagonal_, {first}, b_.sub(at(diagonal_, first), b_.read(moved)));
    group_.set(beside_, {first}, b_.read(lead));
  }

  void rotate_row(Tile& basis, const Size& row, const Size& first, const Tile& cosines, const Tile& sines) {
    const Id carried = b_.variable(group_.get(basis, {row, n_ - 1}));
    group_.repeat(n_ - 1 - first, [&](const Size& k) {
      const Size i = n_ - 2 - k;
      const Id left = group_.get(basis, {row, i});
      const Id right = b_.read(carried);
      const Id cosine = at(cosines, i);
      const Id sine = at(sines, i);
      b_.assign(carried, b_.sub(b_.mul(cosine, left), b_.mul(sine, right)));
      group_.set(basis, {row, i + 1}, b_.add(b_.mul(sine, left), b_.mul(cosine, right)));
    });
    group_.set(basis, {row, first}, b_.read(carried));
  }

  Group& group_;
  Builder& b_;
  Workspace& workspace_;
  DType dtype_;
  Size n_;
  Tile a_;
  /// The tridiagonal matrix: entry k beside the diagonal couples rows k and k + 1.
  Tile diagonal_, beside_;
  /// Its columns become the eigenvectors.
  std::optional<Tile> basis_;
};

}  // namespace

std::vector<Tile> diagonalise(Group& group, const MatrixSource& source, bool with_vectors) {
  const Size n = source.shape[0];
  MatrixSource symmetric = source;
  symmetric.element = [&](const Index& at) { return source.element({ir::max(at[0], at[1]), ir::min(at[0], at[1])}); };
  // An unrolled sweep grows with the cube of the order, so it counts as a larger tile.
  const Shape sweep = {n, n, n};
  Workspace workspace(group, {sweep});
  return group.fits_registers(sweep) ? diagonalise_in_registers(group, workspace, symmetric)
                                     : QlSolver(group, workspace, symmetric).solve(with_vectors);
}

}  // namespace abreast::codegen
