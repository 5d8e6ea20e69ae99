#include "passes/support/after.h"

#include <algorithm>
#include <unordered_set>

#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

/// The first element, if there is one.
Value corner(const Value& x) {
  Shape shape;
  for (const Size& extent : x.shape()) shape.push_back(ir::min(extent, 1));
  return ir::view(x, ir::identity_axes(x.rank()), shape);
}

bool rearranges(const Value& x) {
  return x.as<op::View>() || x.as<op::Reshape>() || x.as<op::Concat>() || x.as<op::Update>() || x.as<op::Require>();
}

}  // namespace

Value after(const Value& x, const Values& earlier) {
  Value probe;
  for (const Value& value : earlier) {
    Value element = ir::cast(corner(value), f64);
    if (value.rank() > 0) element = ir::reduce(Monoid::Sum, {element}, value.rank())[0];
    probe = probe ? probe + element : element;
  }
  if (!probe) return x;
  const Value tied = ir::apply("after", {corner(x), ir::cast(probe, x.dtype())});
  return x.rank() == 0 ? tied : ir::update(x, tied, ir::identity_axes(x.rank()), Combine::Set);
}

Values sources_of(const Values& values) {
  Values sources;
  std::unordered_set<Value> seen;
  for (Values pending = values; !pending.empty();) {
    const Value x = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(x).second) continue;
    const Values& operands = x.node().operands;
    if (rearranges(x)) {
      pending.insert(pending.end(), operands.begin(), operands.end());
    } else if (!operands.empty() || x.as<op::Loop>()) {
      sources.push_back(x);
    }
  }
  std::ranges::sort(sources, {}, &Value::id);
  return sources;
}

Values sure_captures(const op::Loop& loop) {
  Values read = loop.next;
  read.insert(read.end(), loop.outputs.begin(), loop.outputs.end());
  for (const Node* node : surely_evaluated(read, loop))
    read.insert(read.end(), node->operands.begin(), node->operands.end());
  std::erase_if(read, [&](const Value& x) { return varies(x, loop); });
  return sources_of(read);
}

}  // namespace abreast::passes
