// The gradient of a cond is a cond on the same condition, so nothing of the branch not taken is evaluated.
//
// Within a loop, a piece of a captured tensor's cotangent leaves the branch as a piece, with zeros from the other
// branch. Its place may be in range only when its own branch is taken; then its indices leave with it.
#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "frontend/grad/reverse.h"

namespace abreast::autodiff {
namespace {

bool shape_known_outside(const Value& x, const Value& target) {
  return std::all_of(x.shape().begin(), x.shape().end(), [&](const Size& size) { return known_outside(size, target); });
}

/// Whether the branch only reads parts of a tensor that may be large, such as a loop's buffer.
bool is_only_sampled(const Cotangent& cotangent) {
  constexpr std::int64_t few_elements = 64;
  return !cotangent.dense && ir::product(cotangent.target.shape()).constant().value_or(INT64_MAX) > few_elements;
}

class BranchCotangents {
 public:
  explicit BranchCotangents(const Node& cond) : cond_(cond) {}

  void add(std::size_t side, Cotangent cotangent) {
    const bool is_captured = cotangent.target.node().open_binders != cond_.open_binders;
    if (is_captured || (!cond_.open_binders.empty() && is_only_sampled(cotangent))) keep_pieces(side, cotangent);
    if (cotangent.empty()) return;
    const Value total = cotangent.total();
    const auto [entry, is_new] = dense_places_.try_emplace(cotangent.target, values_[0].size());
    if (is_new) {
      leave(side, {total},
            [target = cotangent.target](const Value* left, Cotangents& outer) { outer[target].add(*left); });
    } else {
      values_[side][entry->second] = total;
    }
  }

  void finish(Cotangents& outer) const {
    if (values_[0].empty()) return;
    const Values results = ir::cond(cond_.operands[0], values_[0], values_[1]);
    for (const auto& [place, arrive] : arrivals_) arrive(&results[place], outer);
  }

 private:
  /// Is given the first of the cond's results for the values that left together.
  using Arrival = std::function<void(const Value* left, Cotangents& outer)>;

  void leave(std::size_t side, const Values& values, Arrival arrive) {
    arrivals_.emplace_back(values_[0].size(), std::move(arrive));
    for (const Value& value : values) {
      values_[side].push_back(value);
      values_[1 - side].push_back(ir::zeros(value.type()));
    }
  }

  /// Takes from the cotangent the pieces that can leave as they are.
  void keep_pieces(std::size_t side, Cotangent& cotangent) {
    const Value target = cotangent.target;
    std::erase_if(cotangent.windows, [&](const Window& window) {
      if (!shape_known_outside(window.patch, target)) return false;
      const auto is_safe = [&](const AxisMap& map) { return known_outside(map.offset, target); };
      if (window.checked || !std::all_of(window.axes.begin(), window.axes.end(), is_safe)) {
        Values offsets;
        for (const AxisMap& map : window.axes) offsets.push_back(ir::from_size(map.offset));
        cotangent.add(as_picks(target.shape(), window.patch, window.axes, offsets, false));
      } else {
        leave(side, {window.patch},
              [=](const Value* left, Cotangents& outer) { outer[target].add(Window{*left, window.axes}); });
      }
      return true;
    });
    std::erase_if(cotangent.picks, [&](const Picks& picks) {
      if (!shape_known_outside(picks.patch, target)) return false;
      Values values = picks.indices;
      values.insert(values.begin(), picks.patch);
      leave(side, values, [=](const Value* left, Cotangents& outer) {
        outer[target].add(Picks{*left, {left + 1, left + 1 + picks.indices.size()}, picks.order, true});
      });
      return true;
    });
    std::erase_if(cotangent.products, [&](const Product& product) {
      if (!shape_known_outside(product.left, target)) return false;
      leave(side, {product.left, product.right},
            [=](const Value* left, Cotangents& outer) { outer[target].add(Product{left[0], left[1]}); });
      return true;
    });
  }

  const Node& cond_;
  std::array<Values, 2> values_;
  std::unordered_map<Value, std::size_t> dense_places_;
  std::vector<std::pair<std::size_t, Arrival>> arrivals_;
};

}  // namespace

void pull_back_cond(const NodePtr& node, const std::vector<ir::Scope>& branches, const std::vector<Cotangent>& results,
                    const Activity& activity, Cotangents& outer) {
  Values totals;
  for (const Cotangent& result : results) totals.push_back(result.total());
  BranchCotangents leaving(*node);
  for (std::size_t side = 0; side < 2; ++side) {
    const ir::Scope& branch = branches[side];
    Cotangents inner;
    for (std::size_t k = 0; k < totals.size(); ++k) {
      if (activity.is_active(branch.results[k])) inner[branch.results[k]].add(totals[k]);
    }
    sweep(branch, activity, inner);
    for (Cotangent& captured : inner.take_all()) leaving.add(side, std::move(captured));
  }
  leaving.finish(outer);
}

}  // namespace abreast::autodiff
