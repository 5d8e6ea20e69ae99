#include "frontend/complex/arithmetic.h"

#include "abreast/complex.h"
#include "abreast/elementwise.h"
#include "abreast/scan.h"
#include "abreast/shapes.h"
#include "frontend/ops/operand.h"

namespace abreast::frontend::on_complex {
namespace {

/// An empty Expr is a zero.
Expr plus(const Expr& a, const Expr& b) {
  if (a.has_value() && b.has_value()) return a + b;
  return a.has_value() ? a : b;
}
Expr minus(const Expr& a, const Expr& b) {
  if (!b.has_value()) return a;
  return a.has_value() ? a - b : -b;
}

/// Without a part that is known to be zero: that of a real number, or the real part of an imaginary literal.
Parts terms_of(const Expr& x) {
  if (!is_complex(x)) return {x, {}};
  Parts parts = parts_of(x);
  const std::optional<ir::Literal> re = is_weak(x) ? ir::uniform_value(unwrap(parts.re)) : std::nullopt;
  if (re && re->to_real() == 0) parts.re = {};
  return parts;
}

/// The operands before `next` are real by now.
Parts expand(std::vector<Expr> operands, std::size_t next, const std::function<Expr(const std::vector<Expr>&)>& op) {
  if (next == operands.size()) return {op(operands), {}};
  const Parts factor = terms_of(operands[next]);
  const auto with = [&](const Expr& part) {
    operands[next] = part;
    return part.has_value() ? expand(operands, next + 1, op) : Parts();
  };
  const Parts by_re = with(factor.re), by_im = with(factor.im);
  return {minus(by_re.re, by_im.im), plus(by_re.im, by_im.re)};
}

/// The running products along the first axis, or only the last of them.
Expr multiply_rows(const Expr& rows, detail::LoopKind kind, const char* name) {
  const auto step = [](const std::vector<Expr>& x) { return detail::step_result(x[1] * x[0]); };
  const std::vector<Expr> shape = rows.shape();
  const Expr one = ones(std::vector(shape.begin() + 1, shape.end()), rows.dtype());
  return detail::build_loop(kind, {2, step}, {.sequences = {rows}, .outputs_info = {one}, .name = name})[0];
}

}  // namespace

Expr add(const Expr& a, const Expr& b) {
  const auto [x, y] = std::pair(parts_of(a), parts_of(b));
  const Expr re = x.re + y.re;
  if (is_complex(a) && is_complex(b)) return from_parts(re, x.im + y.im);
  return from_parts(re, distinct(is_complex(a) ? x.im : y.im));
}

Expr subtract(const Expr& a, const Expr& b) {
  const auto [x, y] = std::pair(parts_of(a), parts_of(b));
  const Expr re = x.re - y.re;
  return from_parts(re, is_complex(b) ? (is_complex(a) ? x.im : 0) - y.im : distinct(x.im));
}

Expr multilinear(const std::vector<Expr>& operands, const std::function<Expr(const std::vector<Expr>&)>& op) {
  const auto [re, im] = expand(operands, 0, op);
  return from_parts(re.has_value() ? re : 0, im.has_value() ? im : 0);
}

Expr multiply(const Expr& a, const Expr& b) {
  return multilinear({a, b}, [](const std::vector<Expr>& x) { return x[0] * x[1]; });
}

// Smith's method, in which no square can overflow.
Expr divide(const Expr& a, const Expr& b) {
  if (!is_complex(b)) return by_parts(a, [&](const Expr& part) { return part / b; });
  const DType type = (a * b).dtype();
  const bool weak = is_weak(a) && is_weak(b);
  const Parts x = parts_of(weak ? a : abreast::cast(a, type)), y = parts_of(weak ? b : abreast::cast(b, type));
  const Expr is_flat = abreast::abs(y.re) >= abreast::abs(y.im);
  const auto choose = [&](const Expr& if_flat, const Expr& if_steep) {
    return wrap(unwrap(where(is_flat, if_flat, if_steep)), weak);
  };
  const Expr large = choose(y.re, y.im), small = choose(y.im, y.re);
  const Expr ratio = small / (large + (large == 0));
  const Expr divisor = large + small * ratio;
  const Expr p = choose(x.re, x.im), q = choose(x.im, x.re);
  return from_parts((p + q * ratio) / divisor, choose(q - p * ratio, p * ratio - q) / divisor);
}

Expr equal(const Expr& a, const Expr& b) { return real(a) == real(b) && imag(a) == imag(b); }

Expr cast(const Expr& x, DType dtype) {
  if (dtype == boolean) return x != 0;
  if (!ir::is_complex(dtype)) {
    fail<TypeError>("cast", "{} cannot become {}, which would lose its imaginary part; take real or abs", x.dtype(),
                    dtype);
  }
  if (x.dtype() == dtype && !is_weak(x)) return x;
  return by_parts(x, [&](const Expr& part) { return distinct(abreast::cast(part, ir::part_type(dtype))); });
}

Expr prod(const Expr& z, const Axes& axes, bool keepdims) {
  const Operand model("prod", real_part(z));
  const std::vector<int> reduced = axes_of("prod", axes, model.rank(), model.label);
  std::vector<int> order = reduced;
  ir::Shape shape = {ir::product(lengths_of(model.shape(), reduced))};
  for (const int axis : other_axes(reduced, model.rank())) {
    order.push_back(axis);
    shape.push_back(model.length(axis));
  }
  const Expr rows =
      by_parts(z, [&](const Expr& part) { return wrap(reshaped(ir::permute(unwrap(part), order), shape)); });
  const Expr product = multiply_rows(rows, detail::LoopKind::Foldl, "prod");
  return keepdims ? expand_dims(product, reduced) : product;
}

Expr cumprod(const Expr& z, std::optional<int> axis) {
  const Expr whole = axis ? z : flatten(z);
  const int along = axis_of("cumprod", axis.value_or(0), Operand("cumprod", real_part(whole)));
  return moveaxis(multiply_rows(moveaxis(whole, along, 0), detail::LoopKind::Scan, "cumprod"), 0, along);
}

}  // namespace abreast::frontend::on_complex
