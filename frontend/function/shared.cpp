#include "frontend/function/shared.h"

#include <fmt/format.h>

#include "frontend/complex/parts.h"
#include "frontend/complex/tensors.h"
#include "frontend/expr_access.h"
#include "frontend/function/signature.h"
#include "runtime/tensor_data.h"

namespace abreast {
namespace frontend {
namespace {

/// Stands as the deleter of a second pointer to the node.
struct Keeper {
  ir::NodePtr node;
  SharedPart part;
  void operator()(const ir::Node* /*node*/) const {}
};

ir::Value kept(ir::Op op, ir::Type type, std::string name, SharedPart part) {
  const ir::NodePtr node = ir::make_node(std::move(op), {}, {std::move(type)}, std::move(name));
  return ir::Value(ir::NodePtr(node.get(), Keeper{node, std::move(part)}));
}

Tensor checked_copy(const SharedCell& cell, const Tensor& value) {
  Parameter parameter = {"shared", fmt::format("\"{}\"", cell.name), cell.dtype, cell.sizes};
  if (cell.is_complex) parameter.make_complex();
  return parameter.accept(value).value_or(value).copy();
}

}  // namespace

std::optional<SharedPart> shared_part(const ir::NodePtr& node) {
  const Keeper* keeper = std::get_deleter<Keeper>(node);
  return keeper != nullptr ? std::optional(keeper->part) : std::nullopt;
}

ir::Value shared_input(const std::shared_ptr<SharedCell>& cell, const ir::Values& extents) {
  ir::Shape shape;
  for (int axis = 0; const std::optional<std::int64_t>& fixed : cell->sizes) {
    if (fixed) {
      shape.emplace_back(*fixed);
    } else if (extents[axis]) {
      shape.emplace_back(ir::symbol_of(extents[axis]));
    } else {
      const std::string name = fmt::format("{}.shape[{}]", cell->name, axis);
      shape.emplace_back(ir::symbol_of(kept(ir::op::Extent{}, {i64, {}}, name, {cell, axis})));
    }
    ++axis;
  }
  return kept(ir::op::Input{}, {cell->dtype, std::move(shape)}, cell->name, {cell});
}

}  // namespace frontend

Shared shared(const Tensor& value, std::string name, const std::vector<Dim>& sizes) {
  auto cell = std::make_shared<frontend::SharedCell>();
  cell->name = name.empty() ? "shared" : std::move(name);
  cell->dtype = ir::part_type(value.dtype());
  cell->is_complex = ir::is_complex(value.dtype());
  for (const Dim& size : sizes) cell->sizes.push_back(size.length);
  if (sizes.empty()) cell->sizes.resize(value.shape().size());
  if (cell->is_complex) cell->sizes.emplace_back(2);
  cell->value = frontend::checked_copy(*cell, value);
  const ir::Value input = frontend::shared_input(cell, ir::Values(cell->sizes.size()));
  return {cell->is_complex ? frontend::unpacked(input) : frontend::wrap(input), cell};
}

Tensor Shared::get() const { return cell_->is_complex ? frontend::as_numbers(cell_->read()) : cell_->read(); }

void Shared::set(const Tensor& value) const {
  Tensor copy = frontend::checked_copy(*cell_, value);
  const std::scoped_lock lock(cell_->lock.get());
  cell_->replace(copy);
}

}  // namespace abreast
