#include "frontend/grad/cotangent.h"

#include <algorithm>
#include <utility>

#include "frontend/ops/size_choice.h"

namespace abreast::autodiff {
namespace {

std::ptrdiff_t uses_of_axis(const std::vector<AxisMap>& axes, int axis) {
  return std::count_if(axes.begin(), axes.end(), [&](const AxisMap& map) { return map.axis == axis; });
}

/// The transpose of a broadcast.
void sum_unused_axes(Window& window) {
  std::vector<int> summed;
  for (int axis = window.patch.rank() - 1; axis >= 0; --axis) {
    if (uses_of_axis(window.axes, axis) > 0) continue;
    for (AxisMap& map : window.axes) map.axis -= map.axis > axis ? 1 : 0;
    if (window.patch.shape()[axis] == 1) {
      window.patch = ir::pick(window.patch, axis, 0);
      for (int& later : summed) --later;
    } else {
      summed.insert(summed.begin(), axis);
    }
  }
  window.patch = ir::reduce_axes(Monoid::Sum, window.patch, summed);
}

bool checked_equal(const Value& target, const Size& a, const Size& b) {
  const std::vector<const op::Require*> checks = size_checks(target);
  return std::any_of(checks.begin(), checks.end(), [&](const op::Require* check) {
    return check->relation == op::Require::Relation::Equal &&
           ((check->left == a && check->right == b) || (check->left == b && check->right == a));
  });
}

/// The window as a view of its patch, if it covers every element of the target once.
Value as_dense(const Window& window, const Value& target) {
  std::vector<AxisMap> inverse(window.patch.shape().size());
  bool relies_on_checks = false;
  for (int axis = 0; axis < target.rank(); ++axis) {
    const AxisMap& map = window.axes[axis];
    const Size& extent = target.shape()[axis];
    const Size length = map.axis == AxisMap::fixed ? 1 : window.patch.shape()[map.axis];
    if (length != extent && (map.axis == AxisMap::fixed || !checked_equal(target, length, extent))) return {};
    if (map.axis == AxisMap::fixed) continue;
    const bool covers = (map.step == 1 && map.offset == 0) || (map.step == -1 && map.offset == length - 1);
    if (!covers || inverse[map.axis].axis != AxisMap::fixed) return {};
    inverse[map.axis] = {map.offset, axis, map.step};
    relies_on_checks = relies_on_checks || length != extent;
  }
  return ir::view(relies_on_checks ? checked_like(window.patch, target) : window.patch, inverse, target.shape());
}

Value add_picks(const Value& base, const Picks& picks, const Value& target) {
  std::vector<int> inverse(picks.order.size());
  for (std::size_t k = 0; k < inverse.size(); ++k) inverse[picks.order[k]] = static_cast<int>(k);
  const Value patch = checked_like(picks.patch, target);
  const Value permuted = ir::permute(or_zeros(base, target.type()), picks.order);
  Type roomy = permuted.type();
  for (std::size_t k = 0; picks.padded && k < picks.indices.size(); ++k) roomy.shape[k] = ir::max(roomy.shape[k], 1);
  const auto in_place = [&] { return Values{ir::permute(ir::scatter(permuted, patch, picks.indices, {}), inverse)}; };
  const auto with_room = [&] {
    const Value sums = ir::scatter(ir::zeros(roomy), patch, picks.indices, {});
    const Value within = ir::view(sums, ir::identity_axes(target.rank()), permuted.shape());
    return Values{plus(base, ir::permute(within, inverse))};
  };
  if (roomy == permuted.type()) return in_place()[0];
  return (base ? frontend::choose_by_size(0, ir::product(target.shape()), in_place, with_room) : with_room())[0];
}

}  // namespace

Window Window::at(int axis, const Size& position) const {
  std::vector<AxisMap> picking = ir::identity_axes(patch.rank() - 1);
  picking.insert(picking.begin() + axis, AxisMap{position});
  return {ir::pick(patch, axis, position), ir::compose(axes, picking), checked};
}

void Cotangent::add(Window window) {
  sum_unused_axes(window);
  if (const Value whole = as_dense(window, target)) {
    add(whole);
    return;
  }
  constexpr std::ptrdiff_t searched = 16;  // a bound keeps many different windows linear
  const auto end = windows.rbegin() + std::min(searched, std::ssize(windows));
  const auto same = std::find_if(windows.rbegin(), end, [&](const Window& other) {
    return other.axes == window.axes && other.patch.shape() == window.patch.shape();
  });
  if (same == end) {
    windows.push_back(std::move(window));
  } else {
    same->patch = same->patch + window.patch;
    same->checked = same->checked && window.checked;
  }
}

void Cotangent::add(const Cotangent& other) {
  add(other.dense);
  for (const Window& window : other.windows) add(window);
  picks.insert(picks.end(), other.picks.begin(), other.picks.end());
  products.insert(products.end(), other.products.begin(), other.products.end());
}

Value Cotangent::total(const Value& base) const {
  Value sum = dense;
  for (const Product& product : products) sum = plus(sum, ir::matmul(ir::transposed(product.left), product.right));
  sum = plus(base, sum);
  for (const Window& window : windows) {
    sum = ir::update(or_zeros(sum, target.type()), checked_like(window.patch, target), window.axes, Combine::Add);
  }
  for (const Picks& piece : picks) sum = add_picks(sum, piece, target);
  return sum;
}

Picks as_picks(const Shape& target, const Value& patch, const std::vector<AxisMap>& axes, const Values& offsets,
               bool padded) {
  const int batch = offsets[0].rank();
  Picks picks{.patch = {}, .indices = {}, .order = {}, .padded = padded};
  std::vector<int> whole_axes;  // of the target; they need no index
  std::vector<int> patch_order;
  for (int axis = 0; axis < batch; ++axis) patch_order.push_back(axis);
  const std::vector<int> batch_axes = patch_order;
  const auto place_of = [&](int axis) {
    return static_cast<int>(std::find(patch_order.begin(), patch_order.end(), batch + axis) - patch_order.begin());
  };
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    const AxisMap& map = axes[axis];
    const bool moves = map.axis != AxisMap::fixed;
    const bool is_only_choice = picks.order.empty() && axis + 1 == std::ssize(axes);
    if (moves && map == AxisMap{0, map.axis, 1} && patch.shape()[batch + map.axis] == target[axis] &&
        uses_of_axis(axes, map.axis) == 1 && !is_only_choice) {
      whole_axes.push_back(axis);
      continue;
    }
    picks.order.push_back(axis);
    if (moves && place_of(map.axis) == std::ssize(patch_order)) patch_order.push_back(batch + map.axis);
  }
  Shape shape;
  for (const int axis : patch_order) shape.push_back(patch.shape()[axis]);
  for (const int axis : picks.order) {
    const AxisMap& map = axes[axis];
    Value index = ir::broadcast(offsets[axis], shape, batch_axes);
    if (map.axis != AxisMap::fixed) index = index + ir::positions(shape, place_of(map.axis)) * ir::from_size(map.step);
    if (padded)
      index = ir::apply(Core::Max, {ir::apply(Core::Min, {index, ir::from_size(target[axis] - 1)}), ir::from_size(0)});
    picks.indices.push_back(index);
  }
  for (const int axis : whole_axes) {
    picks.order.push_back(axis);
    patch_order.push_back(batch + axes[axis].axis);
  }
  picks.patch = ir::permute(patch, patch_order);
  return picks;
}

Cotangent Cotangents::take(const Value& target) {
  auto entry = entries_.extract(target.id());
  return entry.empty() ? Cotangent{target} : std::move(entry.mapped());
}

std::vector<Cotangent> Cotangents::take_all() {
  std::vector<Cotangent> all;
  for (auto& entry : std::exchange(entries_, {})) {
    if (!entry.second.empty()) all.push_back(std::move(entry.second));
  }
  return all;
}

}  // namespace abreast::autodiff
