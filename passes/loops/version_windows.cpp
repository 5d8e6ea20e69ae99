// Which way each clamp goes when the window fits is found by trying a few starts: it fits where it is longest. That is
// only a guess at what is common, and needs no guard, since each step tests for itself whether its clamps go that way.
#include "passes/loops/version_windows.h"

#include <algorithm>

#include "passes/loops/remarks.h"
#include "passes/loops/sketch.h"
#include "passes/loops/step.h"
#include "passes/sizes/resize.h"

namespace abreast::passes {
namespace {

class Versioner {
 public:
  Versioner(const Node& loop, const ir::Assumptions& sizes) : node_(loop), loop_(*loop.as<op::Loop>()), sizes_(sizes) {}

  std::optional<Values> run() {
    const Values results = ir::region_results(node_)[0];
    const auto sure = surely_evaluated(results, loop_);
    std::unordered_set<Size> tried;
    for (const NodePtr& node : ir::reachable(results, [&](const Node& inner) { return sure.contains(&inner); })) {
      const auto* view = node->as<op::View>();
      if (!view) continue;
      for (const AxisMap& map : view->axes) {
        if (map.axis == AxisMap::fixed) continue;
        const Size& extent = node->types[0].shape[map.axis];
        if (varies(extent, loop_) && tried.insert(extent).second) consider(map.offset, extent);
      }
    }
    if (choices_.empty()) return std::nullopt;

    const auto chosen = [&](const ir::Atom& clamp, const Size& left, const Size& right) -> std::optional<Size> {
      const auto choice = choices_.find(size_of(clamp));
      return choice == choices_.end() ? std::nullopt : std::optional(choice->second ? left : right);
    };
    if (unbounds_a_join(results, chosen)) return std::nullopt;
    // The copy gives inner loops binders of their own.
    const Values fitting = resolve_clamps(Program{{}, StepCopy(loop_)(results)}, chosen).outputs;
    const Values either = ir::cond(fits(), fitting, results);
    op::Loop body = loop_;
    const auto first_output = either.begin() + std::ssize(body.next);
    body.next.assign(either.begin(), first_output);
    body.outputs.assign(first_output, first_output + std::ssize(body.outputs));
    if (body.until) body.until = either.back();
    return ir::loop(std::move(body), node_.operands, node_.name);
  }

 private:
  /// The two sides of a clamp as it was written. Their difference could overflow, since a bound may be any integer.
  struct Order {
    Size lesser, greater;
  };

  /// Only the test says that a start is not negative, so the version may have no room to store a chain of joins in.
  bool unbounds_a_join(const Values& results, const ClampRule& chosen) const {
    const auto range_of = [&](const ir::Symbol& symbol) {
      return symbol.nonnegative || !varies(Size(symbol), loop_) ? std::nullopt : std::optional(ir::Bounds{});
    };
    const auto is_inside = [&](const Node& node) { return node.varies_in(loop_.binder()); };
    return std::ranges::any_of(ir::reachable(results, is_inside), [&](const NodePtr& node) {
      const auto* join = node->as<op::Concat>();
      return join && !ir::bounds(resolve_clamps(node->types[0].shape[join->axis], chosen), range_of).upper;
    });
  }

  /// The size with `start` for each symbol that varies.
  std::optional<std::int64_t> sample(const Size& size, std::int64_t start) const {
    return sizes_.estimate(size.substitute([&](const ir::Symbol& symbol) {
      return sizes_.estimate(Size(symbol)) ? std::nullopt : std::optional<Size>(start);
    }));
  }

  /// The size with its varying clamps going as they do at `start`. With `record`, that is how they go in the version.
  Size unclamped(const Size& size, std::int64_t start, bool record) {
    return resolve_clamps(size, [&](const ir::Atom& clamp, const Size& left, const Size& right) -> std::optional<Size> {
      if (!varies(clamp.left, loop_) && !varies(clamp.right, loop_)) return std::nullopt;
      const bool is_min = clamp.kind == ir::Atom::Kind::Min;
      const Size margin = is_min ? right - left : left - right;
      const auto known = choices_.find(size_of(clamp));
      if (known != choices_.end()) return known->second ? left : right;
      // At a tie, the side that holds for the next start too.
      const std::int64_t here = sample(margin, start).value_or(0);
      const bool takes_left = here != 0 ? here > 0 : sample(margin, start + 1).value_or(0) >= 0;
      if (record) {
        choices_.emplace(size_of(clamp), takes_left);
        const bool left_is_less = takes_left == is_min;
        if (!(takes_left ? margin : -margin).is_nonnegative())
          tests_.push_back(left_is_less ? Order{clamp.left, clamp.right} : Order{clamp.right, clamp.left});
      }
      return takes_left ? left : right;
    });
  }

  void consider(const Size& offset, const Size& extent) {
    constexpr std::int64_t max_start = std::int64_t{1} << 20;
    std::int64_t end = max_start;
    if (extent.depends_on(ir::symbol_of(loop_.index))) end = std::min(end, sizes_.estimate(loop_.trips).value_or(end));
    std::vector<std::int64_t> best;
    std::int64_t longest = 1;
    for (std::int64_t start = 0; start < end; start = std::max<std::int64_t>(1, 2 * start)) {
      const std::int64_t length = sample(extent, start).value_or(0);
      if (length < longest || varies(unclamped(extent, start, false), loop_)) continue;
      if (length > longest) best.clear();
      longest = length;
      best.push_back(start);
    }
    if (best.empty()) return;
    unclamped(extent, best[best.size() / 2], true);
    unclamped(offset, best[best.size() / 2], true);
  }

  Value fits() const {
    Value all = ir::constant(Literal::integer(boolean, 1));
    for (const Order& test : tests_)
      all = ir::apply(Core::And, {all, ir::less_equal(ir::from_size(test.lesser), ir::from_size(test.greater))});
    return all;
  }

  const Node& node_;
  const op::Loop& loop_;
  const ir::Assumptions& sizes_;
  /// For each clamp, whether it is its left argument in the new version. That holds if all tests pass.
  std::unordered_map<Size, bool> choices_;
  std::vector<Order> tests_;
};

}  // namespace

Program version_windows(const Program& program, ir::Assumptions& sizes, Context& context) {
  return ir::rewrite(program, [&](const NodePtr& node, const Node& /*original*/) -> std::optional<Values> {
    const auto* loop = node->as<op::Loop>();
    if (!loop || loop->role != op::Loop::Role::Plain) return std::nullopt;
    auto results = Versioner(*node, sizes).run();
    if (results) remark(context, *node, "a slice may clamp, so the steps in which it does not have code of their own");
    return results;
  });
}

}  // namespace abreast::passes
