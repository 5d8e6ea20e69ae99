#include <numeric>

#include "codegen/restructure/passes.h"
#include "ir/build.h"

namespace abreast::codegen {

namespace op = ir::op;
using ir::Value;

namespace {

/// Each entry takes the row of the last entry with its place, so the order of the writes no longer matters,
/// just as if the places were unique.
ir::Values agree_on_rows(const ir::NodePtr& set) {
  const Value& patch = set->operands[1];
  const ir::Values indices(set->operands.begin() + 2, set->operands.end());
  const Size count = ir::product(indices[0].shape());
  Shape rows(patch.shape().begin() + indices[0].rank(), patch.shape().end());
  rows.insert(rows.begin(), count);
  const Value agreed = ir::gather(ir::reshape(patch, rows), {ir::last_with_same_place(indices)});
  return {
      ir::scatter(set->operands[0], ir::reshape(agreed, patch.shape()), indices, {ir::Combine::Set, /*unique=*/true})};
}

}  // namespace

std::optional<Rewrite> order_scatters(Survey& survey, const ir::Scope& /*scope*/, const ir::Node& node) {
  const auto* scatter = node.as<op::Scatter>();
  const bool may_set_twice = scatter != nullptr && !scatter->unique && scatter->combine == ir::Combine::Set;
  if (!may_set_twice || !survey.routing().target().is_gpu()) return std::nullopt;
  if (viewed(node.operands[1]).rank() == 0) return std::nullopt;  // All write the same.
  // Comparing the entries leaves the rest of the tensor alone, so that a loop can write to its state in place.
  const double entries = survey.routing().elements(node.operands[2].shape());
  if (entries * entries <= survey.routing().elements(node.types[0].shape)) return agree_on_rows;
  return [](const ir::NodePtr& set) -> ir::Values {
    const Value& whole = set->operands[0];
    const Value& patch = set->operands[1];
    const ir::Values indices(set->operands.begin() + 2, set->operands.end());
    const Shape& listed = indices[0].shape();
    const Size count = ir::product(listed);
    const Shape places(whole.shape().begin(), whole.shape().begin() + std::ssize(indices));
    const Value writers = ir::scatter(ir::full(places, ir::Literal::integer(i64, 0)),
                                      ir::reshape(ir::iota(count) + 1, listed), indices, {ir::Combine::Max});

    // Row 0 stands for "no writer", and keeps the gather in range even if there are no writers at all.
    Shape rows(whole.shape().begin() + std::ssize(indices), whole.shape().end());
    rows.insert(rows.begin(), count);
    const Value listed_rows = ir::reshape(patch, rows);
    rows[0] = 1;
    const Value written = ir::gather(ir::concat({ir::zeros({patch.dtype(), rows}), listed_rows}, 0), {writers});
    std::vector<int> leading(places.size());
    std::iota(leading.begin(), leading.end(), 0);
    return {ir::select(ir::broadcast(ir::cast(writers, boolean), whole.shape(), leading), written, whole)};
  };
}

}  // namespace abreast::codegen
