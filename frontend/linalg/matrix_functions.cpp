// Powers and the exponential, the Lyapunov equation, and the Kronecker and cross products.
#include <algorithm>
#include <cmath>
#include <limits>

#include "abreast/elementwise.h"
#include "abreast/grad.h"
#include "abreast/linalg.h"
#include "abreast/matrices.h"
#include "abreast/reductions.h"
#include "abreast/scan.h"
#include "abreast/shapes.h"
#include "frontend/complex/arithmetic.h"
#include "frontend/complex/matrices.h"
#include "frontend/linalg/systems.h"
#include "frontend/ops/items.h"
#include "frontend/ops/size_choice.h"

namespace abreast {

using namespace frontend;
using Exprs = std::vector<Expr>;

namespace {

/// From this order on, a Lyapunov equation is too large to solve as one linear system.
constexpr std::int64_t least_doubled_order = 10;

/// From this order on, the exponentials of a batch are squared together, as often as any needs. The products can then
/// go to a library, which they cannot while each has a loop of its own length.
constexpr std::int64_t least_batched_order = 49;

/// A value for each matrix, as one that broadcasts to its entries.
Expr for_each_entry(const Expr& x) { return expand_dims(x, {-2, -1}); }

Expr one_norm(const Expr& a) { return stop_gradient(greatest(sum(abs(a), -2), -1)); }

/// 2^-n, exactly, for a whole float n within the range of exponents.
Expr halved(const Expr& n) {
  const bool is_single = n.dtype() == f32;
  return bitcast(((is_single ? 127 : 1023) - cast(n, is_single ? i32 : i64)) << (is_single ? 23 : 52), n.dtype());
}

/// 1 + change, squared so often. Each 1 of the diagonal is kept apart until its entry has decayed, since a slow rate
/// beside a fast one would otherwise be lost in its rounding.
Expr squared(const Expr& change, const Expr& times) {
  const Expr on_diagonal = cast(wrap(identity_like(unwrap(change))), boolean);
  const auto plus_diagonal = [&](const Expr& x, const Expr& entries) {
    return where(on_diagonal, x + expand_dims(entries, -1), x);
  };
  const auto step = [&](const Expr& turn, const Expr& x, const Expr& ones) {
    const Expr decayed = where(diagonal(x, 0, -2, -1) < -0.5, ones, 0);
    const Expr rest = plus_diagonal(x, decayed), kept = ones - decayed;
    const Expr square = matmul(rest, rest) + rest * (expand_dims(kept, -1) + expand_dims(kept, -2));
    return Exprs{times.ndim() == 0 ? square : where(for_each_entry(turn < times), square, rest), kept};
  };
  const Expr turns = arange(times.ndim() == 0 ? times : greatest(flatten(times), 0));
  const Exprs last = foldl(
      step,
      {.sequences = {turns}, .outputs_info = {change, ones_like(diagonal(change, 0, -2, -1))}, .name = "squaring"});
  return plus_diagonal(last[0], last[1]);
}

/// Each matrix is halved until Taylor's polynomial is exact to rounding, and that is then squared as often. The
/// polynomial is one in the cube (Paterson and Stockmeyer), so it needs no solve and few products.
Expr exponential_of(const Expr& a) {
  const bool is_single = a.dtype() == f32;
  const int degree = is_single ? 12 : 18;
  const double reach = is_single ? 1.46 : 1.09;
  const int most_halvings = is_single ? 126 : 1022;
  const auto halvings_for = [&](const Expr& excess) {
    return where(excess > 0, minimum(ceil(excess), most_halvings), 0);
  };
  // The first halvings only keep the cube in range.
  const Expr first_halvings = halvings_for(log2(one_norm(a)) - (is_single ? 40 : 330));
  const Expr first = a * for_each_entry(halved(first_halvings));
  const Expr second = matmul(first, first);
  const Expr third = matmul(second, first);
  // Each term that is left out is a product of squares and at most one cube. Their norms may be far below the powers of
  // the matrix's own (Al-Mohy and Higham, 2009).
  const Expr log_root = log2(one_norm(second)) / 2;
  const Expr log_size = maximum(log_root, ((degree - 2) * log_root + log2(one_norm(third))) / (degree + 1));
  const Expr halvings = halvings_for(log_size - std::log2(reach));
  const Expr scale = for_each_entry(halved(halvings));
  const Exprs powers = {wrap(identity_like(unwrap(a))), first * scale, second * (scale * scale),
                        third * (scale * scale * scale)};

  const auto term = [&](int k, int power) { return powers[power] * (1 / std::tgamma(k + power + 1)); };
  Expr total = term(degree - 3, 3);
  for (int k = degree - 3; k > 0; k -= 3) total = matmul(total + term(k, 2) + term(k, 1) + term(k, 0), powers[3]);
  return squared(total + term(0, 2) + term(0, 1), clip(cast(first_halvings + halvings, i64), 0, most_halvings + 2));
}

Expr known_power(Expr base, std::uint64_t n) {
  Expr result;
  for (; n > 0; n /= 2, base = matmul(base, base)) {
    if (n % 2 == 1) result = result.has_value() ? matmul(result, base) : base;
  }
  return result.has_value() ? result : wrap(identity_like(unwrap(base)));
}

/// For a u64 scalar n.
Expr power_by_bits(const Expr& base, const Expr& n) {
  const auto step = [](const Expr& result, const Expr& square, const Expr& bits) {
    return until(bits < 2, {cond((bits & 1) == 1, matmul(result, square), result),
                            cond(bits < 2, square, matmul(square, square)), bits >> 1});
  };
  return foldl(
      step, {.outputs_info = {wrap(identity_like(unwrap(base))), base, n}, .n_steps = 64, .name = "matrix_power"})[0];
}

/// The Kronecker product over the last `axes` axes.
ir::Value interleaved(const ir::Value& a, const ir::Value& b, int axes) {
  const int batch = a.rank() - axes;
  ir::Shape pairs(a.shape().begin(), a.shape().begin() + batch);
  ir::Shape merged = pairs;
  std::vector<int> of_a = other_axes({}, batch);
  std::vector<int> of_b = of_a;
  for (int axis = batch; axis < a.rank(); ++axis) {
    of_a.push_back(static_cast<int>(pairs.size()));
    of_b.push_back(of_a.back() + 1);
    pairs.insert(pairs.end(), {a.shape()[axis], b.shape()[axis]});
    merged.push_back(a.shape()[axis] * b.shape()[axis]);
  }
  return reshaped(unwrap(wrap(ir::broadcast(a, pairs, of_a)) * wrap(ir::broadcast(b, pairs, of_b))), merged);
}

/// (1 - a (x) a) x = q, with x and q as long columns.
ir::Value lyapunov_as_one_system(const ir::Value& a, const ir::Value& q) {
  const ir::Value product = interleaved(a, a, 2);
  ir::Shape column = product.shape();
  column.back() = 1;
  return reshaped(unwrap(solve(wrap(identity_like(product) - product), wrap(reshaped(q, column)))), q.shape());
}

/// Smith's method: the sum of a^k q a^k', of which each step doubles the number of terms.
ir::Value lyapunov_by_doubling(const ir::Value& a, const ir::Value& q) {
  const auto has_died = [&](const Expr& power) { return one_norm(power) < epsilon_of(a.dtype()); };
  const auto step = [&](const Expr& x, const Expr& power) {
    const Expr square = matmul(power, power);
    return until(all(has_died(square) || !isfinite(one_norm(square))),
                 {x + matmul(matmul(power, x), matrix_transpose(power)), square});
  };
  const Exprs last = foldl(step, {.outputs_info = {wrap(q), wrap(a)}, .n_steps = 64, .name = "doubling"});
  return unwrap(where(for_each_entry(has_died(last[1])), last[0], std::numeric_limits<double>::quiet_NaN()));
}

}  // namespace

Expr expm(const Expr& a) {
  if (is_complex(a)) return on_complex::of_blocks("expm", on_complex::squares_of("expm", a), expm);
  const ir::Value x = in_floats(squares_of("expm", a));
  if (x.rank() == 2) return exponential_of(wrap(x));
  const auto of_item = [](const Expr& /*place*/, const Exprs& item) { return exponential_of(item[0]); };
  const auto one_by_one = [&] { return ir::Values{unwrap(map_items(batch_of(x), {wrap(x)}, of_item, "expm"))}; };
  const auto together = [&] { return ir::Values{unwrap(exponential_of(wrap(x)))}; };
  return wrap(choose_by_size(rows_of(x), least_batched_order, one_by_one, together)[0]);
}

Expr matrix_power(const Expr& a, const Expr& n) {
  if (is_complex(a))
    return on_complex::of_blocks("matrix_power", on_complex::squares_of("matrix_power", a),
                                 [&](const Expr& x) { return matrix_power(x, n); });
  const Expr base = wrap(squares_of("matrix_power", a).value);
  const ir::Size exponent = size_of("matrix_power", n, "n");
  if (const std::optional<std::int64_t> known = exponent.constant()) {
    const auto bits = static_cast<std::uint64_t>(*known);
    return *known < 0 ? known_power(matrix_inverse(base), -bits) : known_power(base, bits);
  }
  const Expr count = wrap(ir::from_size(exponent));
  if (!ir::is_float(base.dtype())) {
    const Message message("matrix_power", "n is {}, but a matrix of integers has no negative power", exponent);
    return power_by_bits(wrap(Demand::at_most(0, exponent, message).on(unwrap(base))), cast(count, u64));
  }
  return power_by_bits(exponent.is_nonnegative() ? base : cond(count < 0, matrix_inverse(base), base),
                       cast(abs(count), u64));
}

Expr solve_discrete_lyapunov(const Expr& a, const Expr& q) {
  constexpr std::string_view op = "solve_discrete_lyapunov";
  const System system(op, squares_of(op, a), wrap(squares_of(op, q).value));
  const ir::Size& order = rows_of(system.a);
  const ir::Value right = with_known_length(system.b, -1, order);
  return wrap(choose_by_size(
      order, least_doubled_order, [&] { return ir::Values{lyapunov_as_one_system(system.a, right)}; },
      [&] { return ir::Values{lyapunov_by_doubling(system.a, right)}; })[0]);
}

Expr kron(const Expr& a, const Expr& b) {
  if (any_complex({a, b})) return on_complex::multilinear({a, b}, [](const auto& x) { return kron(x[0], x[1]); });
  std::vector<Operand> both = operands_of("kron", {a, b});
  convert("kron", both, common_type(both));
  const int rank = std::max(both[0].rank(), both[1].rank());
  for (Operand& x : both) {
    while (x.rank() < rank) x.value = with_new_axis(x.value, 0);
  }
  return wrap(interleaved(both[0].value, both[1].value, rank));
}

Expr cross(const Expr& a, const Expr& b, int axis) {
  if (any_complex({a, b}))
    return on_complex::multilinear({a, b}, [&](const auto& x) { return cross(x[0], x[1], axis); });
  std::vector<Operand> both = operands_of("cross", {a, b});
  for (Operand& x : both) {
    const int along = axis_of("cross", axis, x);
    const Message message("cross", "{} has shape {}, but axis {} must have length 3", x.label, x.shape(), axis);
    x.value = ir::move_axis(with_length(x.value, along, 3, message), along, x.rank() - 1);
  }
  broadcast_together("cross", both, 1);
  const auto part = [&](int operand, int k) { return wrap(ir::pick(both[operand].value, both[0].rank() - 1, k % 3)); };
  Exprs parts;
  for (int k = 1; k <= 3; ++k) parts.push_back(part(0, k) * part(1, k + 1) - part(0, k + 1) * part(1, k));
  return stack(parts, axis);
}

}  // namespace abreast
