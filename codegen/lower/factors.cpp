// The products of a step that is built around them: where their factors lie, which are copied on chip ahead of a loop,
// and what is computed from their entries before those are stored.
#include <algorithm>
#include <utility>

#include "codegen/lower/evaluator.h"
#include "codegen/lower/products.h"
#include "codegen/typical_sizes.h"
#include "cost/model.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using Run = cost::FactorLayout::Run;

const std::vector<ir::AxisMap>& swapped_axes() {
  static const std::vector<ir::AxisMap> axes = {{.axis = 1}, {.axis = 0}};
  return axes;
}

/// Whether `reader` reads the product at its own index, through scalar ops that are not stored.
bool reads_entries(const ir::NodePtr& reader, const ir::Node& product, const Storage& storage) {
  const auto enters = [&](const ir::Node& node) {
    const bool is_inline = &node == reader.get() || !storage.stored.contains(&node);
    return &node == &product || (node.id > product.id && node.as<op::Scalar>() != nullptr && is_inline);
  };
  const std::vector<ir::NodePtr> nodes = ir::reachable(ir::results_of(reader), enters);
  return !nodes.empty() && nodes.front().get() == &product;
}

/// The memory in another shape, if that has the same rows and they lie evenly.
std::optional<Memory> reshaped(Memory memory, const Shape& from, const Shape& to) {
  if (from.size() < 2 || to.empty() || from.back() != to.back()) return std::nullopt;
  std::optional<Size> pitch;
  Size rows = 1;
  for (std::size_t axis = from.size() - 1; axis-- > 0;) {
    if (from[axis] == Size(1)) continue;
    if (!pitch) pitch = memory.strides[axis];
    if (memory.strides[axis] != *pitch * rows) return std::nullopt;
    rows = rows * from[axis];
  }
  std::vector<Size> strides = dense_strides(std::span(to).first(to.size() - 1));
  for (Size& stride : strides) stride = stride * pitch.value_or(0);
  strides.push_back(memory.strides.back());
  memory.strides = std::move(strides);
  return memory;
}

void find_products(const ir::Scope& scope, std::vector<const ir::Node*>& products) {
  for (const ir::NodePtr& node : scope.nodes) {
    if (is_matrix_product(*node)) products.push_back(node.get());
    if (node->as<op::Loop>() != nullptr && as_map(*node) == nullptr)
      find_products(scope.regions.at(node.get())[0], products);
  }
}

}  // namespace

bool is_matrix_product(const ir::Node& node) {
  return node.as<op::MatMul>() != nullptr && node.types[0].shape.size() == 2 && ir::is_float(node.types[0].dtype);
}

std::vector<const ir::Node*> matrix_products_in(const ir::Scope& scope) {
  std::vector<const ir::Node*> products;
  find_products(scope, products);
  return products;
}

std::optional<Memory> Evaluator::place_of(const Value& value) {
  if (const Held* held = find(value))
    return held->leading == 0 && !held->tile.failed ? held->tile.memory : std::nullopt;
  if (std::optional<Memory> memory = surroundings_.memory_of(value)) return memory;
  std::optional<Memory> whole = is_view(value.node()) ? place_of(value.operand(0)) : std::nullopt;
  if (!whole || value.as<op::Require>() != nullptr) return whole;
  if (const auto* view = value.as<op::View>()) return whole->view(lower_axes(*this, view->axes), value.rank());
  return reshaped(*whole, shape(value.operand(0).shape()), shape(value.shape()));
}

Factor Evaluator::factor(const ir::Node& product, std::size_t position) {
  const Value& operand = product.operands[position];
  Factor factor = {operand.dtype(), shape(operand.shape()), part(operand, {}), place_of(operand)};
  if (position == 0) return factor;
  std::swap(factor.shape[0], factor.shape[1]);
  factor.element = [this, operand](const Index& index) { return element(operand, {index[1], index[0]}); };
  if (factor.memory) factor.memory = factor.memory->view(swapped_axes(), 2);
  return factor;
}

// Where a matrix and its transpose are both factors, and both lie best as they do, one copy serves them.
void Evaluator::pack_invariant_factors(const ir::Scope& body) {
  if (!group_.holds_factors()) return;
  TypicalSizes typical(b_.facts());
  for (const ir::Node* product : matrix_products_in(body)) {
    const Value& right = product->operands[1];
    if (std::ranges::find(body.captures, right) == body.captures.end()) continue;
    const Factor given = factor(*product, 1);
    const cost::FactorLayout layout = layout_of(group_, given);
    const Shape& result = product->types[0].shape;
    const cost::ProductSize size = {given.dtype, typical(result[0]), typical(result[1]), typical(right.shape()[0])};
    const Run run = cost::best_run(b_.target(), size, layout.run);
    if (layout.is_on_chip && layout.run == run) continue;
    const std::optional<Tile> copy = packed(group_, given, run);
    if (!copy) continue;
    const Tile tile = copy->view(swapped_axes(), shape(right.shape()));
    hold(right, {}, tile);
    const Permuted permuted = as_permutation(right);
    if (layout.run == run && permuted.source != right && find(permuted.source) == nullptr)
      hold(permuted.source, {}, tile.view(permuted.inverse, shape(permuted.source.shape())));
  }
}

bool Evaluator::is_tiled_product(const Task& task) {
  const auto is_bounded = [&](const Size& extent) { return b_.facts().host_bound(extent).has_value(); };
  return group_.holds_factors() && task.leading.empty() && is_matrix_product(*task.node) &&
         std::ranges::all_of(shape(task.node->types[0].shape), is_bounded);
}

std::optional<Evaluator::Task> Evaluator::take_only_reader(std::vector<Task>& tasks, std::size_t first) {
  const Task& product = tasks[first];
  if (!product.storage->read_once.contains(product.node.get()) || homes_.contains(Value(product.node)))
    return std::nullopt;
  std::unordered_map<const ir::Node*, bool> ready = {{product.node.get(), true}};
  for (std::size_t k = first + 1; k < std::min(tasks.size(), first + cost::sibling_search); ++k) {
    Task& task = tasks[k];
    if (task.node == nullptr) continue;
    const bool is_stored = task.storage->stored.contains(task.node.get());
    if (is_stored && task.storage == product.storage && reads_entries(task.node, *product.node, *task.storage)) {
      const auto is_at_hand = [&](const Value& input) { return is_ready(input, ready); };
      if (!std::ranges::all_of(task.node->operands, is_at_hand)) return std::nullopt;
      return std::exchange(task, {});
    }
    if (is_stored || task.node->as<op::Require>() != nullptr) ready[task.node.get()] = false;
  }
  return std::nullopt;
}

void Evaluator::run_tiled_product(std::vector<Task>& tasks, std::size_t first) {
  const Value product(tasks[first].node);
  const std::optional<Task> reader = take_only_reader(tasks, first);
  const Value stored = reader ? Value(reader->node) : product;
  const auto finish = [&](const Index& index, Id sum) {
    within(new_frame(), [&] {
      frame_->elements[product][index] = sum;
      sum = element(stored, index);
    });
    return sum;
  };
  const Tile result = allocate_in_memory(stored, {});
  multiply(group_, factor(product.node(), 0), factor(product.node(), 1), result,
           {finish, reader ? storage_.cost_to_compute(stored.node()) : 0});
  hold(stored, {}, result);
}

}  // namespace abreast::codegen
