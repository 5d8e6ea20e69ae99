#include "passes/support/bisect.h"

#include <utility>

#include "passes/support/graph.h"

namespace abreast::passes {

Value bisect(const Size& count, const std::function<Value(const Size&)>& passes, std::string name) {
  constexpr int most_halvings = 64;
  op::Loop halvings = ir::begin_loop(most_halvings, {{i64, {}}, {i64, {}}}, {"first", "candidates"});
  const Size first = ir::as_size(halvings.states[0]);
  const Size candidates = ir::as_size(halvings.states[1]);
  const Size half = ir::floor_div(candidates, 2);
  const Value is_later = passes(ir::max(first + half - 1, 0));
  halvings.next = {ir::select(is_later, ir::from_size(first + half), ir::from_size(first)),
                   ir::from_size(candidates - half)};
  halvings.until = ir::less_equal(halvings.next[1], ir::from_size(1));
  return ir::loop(std::move(halvings), {ir::from_size(0), ir::from_size(count)}, std::move(name))[0];
}

Value bisect(const Value& ascending, const Value& point, std::string name) {
  const auto is_passed = [&](const Size& k) { return ir::less_equal(ir::pick(ascending, 0, k), point); };
  return bisect(ascending.shape()[0], is_passed, std::move(name));
}

}  // namespace abreast::passes
