#include "frontend/complex/parts.h"

#include "abreast/complex.h"
#include "abreast/elementwise.h"
#include "abreast/shapes.h"
#include "frontend/expr_data.h"
#include "frontend/ops/operand.h"

namespace abreast {

using detail::ExprAccess;
using detail::ExprData;

namespace frontend {
namespace {

/// The tensor along whose last axis x is this position, if x is all of that.
ir::Value pairs_behind(const ir::Value& x, int position) {
  const auto* view = x.as<ir::op::View>();
  if (view == nullptr) return {};
  const ir::Value& source = x.operand(0);
  std::vector<ir::AxisMap> axes = ir::identity_axes(x.rank());
  axes.push_back({.offset = position});
  ir::Shape shape = x.shape();
  shape.emplace_back(2);
  return view->axes == axes && source.shape() == shape ? source : ir::Value();
}

}  // namespace

bool is_complex(const Expr& x) { return x.has_value() && ExprAccess::data(x).imaginary.has_value(); }

Parts parts_of(const Expr& x) {
  if (!x.has_value()) return {};
  if (!is_complex(x)) return {x, is_weak(x) && x.ndim() == 0 ? Expr(0) : zeros_like(x)};
  ExprData re = ExprAccess::data(x);
  ExprData im = ExprAccess::data(std::exchange(re.imaginary, {}));
  im.name = re.name;
  return {ExprAccess::make(std::move(re)), ExprAccess::make(std::move(im))};
}

Expr real_part(const Expr& x) { return is_complex(x) ? parts_of(x).re : x; }

Expr from_parts(const Expr& re, const Expr& im) {
  std::vector<Operand> both = {{"complex", re, "the real part"}, {"complex", im, "the imaginary part"}};
  const bool weak = both[0].weak && both[1].weak;
  const DType common = common_type(both);
  convert("complex", both, weak ? f64 : float_or_f64(common));
  broadcast_together("complex", both);
  const auto part = [&](const Expr& given, const Operand& x) {
    return ExprData{.value = x.value, .weak = weak, .selection = ExprAccess::data(given).selection};
  };
  ExprData data = part(re, both[0]);
  data.imaginary = ExprAccess::make(part(im, both[1]));
  return ExprAccess::make(std::move(data));
}

Expr distinct(const Expr& x) {
  const Operand source("complex", x);
  if (source.weak || !ir::is_float(source.dtype())) return x;
  const ir::op::View all = {ir::identity_axes(source.rank()), /*held=*/true};
  return wrap(ir::Value(ir::make_node(all, {source.value}, {source.value.type()})));
}

Expr as_complex(const Expr& x) { return is_complex(x) ? x : from_parts(distinct(x), 0); }

ir::Value packed(const Expr& z) {
  const Parts parts = parts_of(as_complex(z));
  const ir::Value re = unwrap(parts.re), im = unwrap(parts.im);
  if (ir::Value pairs = pairs_behind(re, 0); pairs && pairs == pairs_behind(im, 1)) return pairs;
  return ir::concat({with_new_axis(re, re.rank()), with_new_axis(im, re.rank())}, re.rank());
}

Expr unpacked(const ir::Value& pairs) {
  const int last = pairs.rank() - 1;
  return ExprAccess::make({.value = ir::pick(pairs, last, 0),
                           .name = pairs.as<ir::op::Input>() != nullptr ? pairs.node().name : "",
                           .imaginary = wrap(ir::pick(pairs, last, 1))});
}

RealList::RealList(const std::vector<Expr>& list) {
  for (const Expr& x : list) is_complex_.push_back(is_complex(x));
  reals_ = split(list);
}

std::vector<Expr> RealList::split(const std::vector<Expr>& others) const {
  std::vector<Expr> reals;
  for (std::size_t k = 0; k < others.size(); ++k) {
    if (k >= is_complex_.size() || !is_complex_[k]) {
      reals.push_back(others[k]);
      continue;
    }
    const Parts parts = parts_of(others[k]);
    reals.insert(reals.end(), {parts.re, parts.im});
  }
  return reals;
}

std::vector<Expr> RealList::join(const std::vector<Expr>& reals) const {
  std::vector<Expr> list;
  for (auto next = reals.begin(); const bool is_pair : is_complex_) {
    list.push_back(is_pair ? from_parts(next[0], next[1]) : *next);
    next += is_pair ? 2 : 1;
  }
  return list;
}

}  // namespace frontend

using namespace frontend;

namespace {

Expr plain(const Expr& part) { return wrap(unwrap(part), is_weak(part)); }

}  // namespace

Expr complex(const Expr& real, const Expr& imag) { return from_parts(distinct(real), distinct(imag)); }
Expr real(const Expr& z) { return is_complex(z) ? plain(parts_of(z).re) : z; }
Expr imag(const Expr& z) { return plain(parts_of(z).im); }
Expr conj(const Expr& z) { return is_complex(z) ? from_parts(distinct(real(z)), -imag(z)) : z; }
Expr angle(const Expr& z) { return atan2(imag(z), real(z)); }

}  // namespace abreast
