// Reductions and matrix products. A small result is computed whole, in one loop with its siblings; a large one in
// blocks, or an element at a time.
#include <algorithm>

#include "codegen/lower/evaluator.h"
#include "cost/model.h"
#include "ir/build.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;

bool is_product(const ir::Node& node) { return node.as<op::MatMul>() != nullptr; }

/// Whether the product is some Y^T Y, and so symmetric.
bool is_gram(const ir::Node& product) {
  const auto unviewed = [](const Value& value) {
    const auto* view = value.as<op::View>();
    return view != nullptr ? std::pair(value.operand(0), view->axes)
                           : std::pair(value, ir::identity_axes(value.rank()));
  };
  const Value left = ir::transposed(product.operands[0]);
  return left.shape() == product.operands[1].shape() && unviewed(left) == unviewed(product.operands[1]);
}

}  // namespace

Shape Evaluator::reduced_shape(const ir::Node& node) {
  const Shape& whole = node.operands[0].shape();
  return shape({whole.end() - (is_product(node) ? 1 : node.as<op::Reduce>()->axes), whole.end()});
}

Fold Evaluator::fold_of(const std::vector<Entry>& entries) {
  const Shape reduced = reduced_shape(*entries[0].node);
  Fold reductions{.extent = ir::product(reduced), .combiners = {}, .terms = nullptr, .cost = 0};
  for (const Entry& entry : entries) {
    reductions.combiners.push_back(Combiner::of(*entry.node));
    reductions.is_product = reductions.is_product || is_product(*entry.node);
    for (const Value& operand : entry.node->operands) reductions.cost += std::max(cost(operand), 1.0);
  }
  const auto term = [this](const Entry& entry, const Index& along) {
    const ir::Values& operands = entry.node->operands;
    Tuple tuple;
    if (!is_product(*entry.node)) {
      for (const Value& operand : operands) tuple.push_back(element(operand, join(entry.index, along)));
      return tuple;
    }
    Index in_left = entry.index;
    Index in_right = entry.index;
    in_left.back() = in_right.end()[-2] = along[0];
    const Id left = element(operands[0], in_left);
    const Id right = element(operands[1], in_right);
    return Tuple{operands[0].dtype() == boolean ? b_.both(left, right) : b_.mul(left, right)};
  };
  reductions.terms = [&entries, reduced, term](const Size& position) {
    const Index along = unflatten(position, reduced);
    std::vector<Tuple> tuples;
    tuples.reserve(entries.size());
    for (const Entry& entry : entries) tuples.push_back(term(entry, along));
    return tuples;
  };
  return reductions;
}

std::vector<Tuple> Evaluator::contract(const std::vector<Entry>& entries) { return fold(group_, fold_of(entries)); }

bool Evaluator::is_register_contraction(const Task& task) {
  return (task.node->as<op::Reduce>() != nullptr || is_product(*task.node)) &&
         group_.fits_registers(part_shape(Value(task.node), task.leading), storage_.cost_to_compute(*task.node));
}

bool Evaluator::is_ready(const Value& value, std::unordered_map<const ir::Node*, bool>& known) {
  const ir::Node& node = value.node();
  if (const auto found = known.find(&node); found != known.end()) return found->second;
  if (find(value) != nullptr || b_.facts().host_value(value) || node.as<op::Constant>() != nullptr ||
      surroundings_.memory_of(value)) {
    return true;
  }
  if (node.as<op::Param>() != nullptr) return true;
  ir::Values inputs = ir::strict_inputs(node);
  if (as_map(node) != nullptr) {
    const ir::Values& captures = regions_of(node)[0].captures;
    inputs.insert(inputs.end(), captures.begin(), captures.end());
  }
  return known[&node] = std::ranges::all_of(inputs, [&](const Value& input) { return is_ready(input, known); });
}

void Evaluator::run_contractions(std::vector<Task>& tasks, std::size_t first) {
  const Shape reduced = reduced_shape(*tasks[first].node);
  const auto result_count = [&](const Task& task) {
    return ir::product(part_shape(Value(task.node), task.leading)).offset();
  };
  std::vector<Task> siblings = {tasks[first]};
  std::int64_t accumulators = result_count(tasks[first]);

  // A task that has not run yet holds back whatever reads it, unless it is a scalar that can be computed on demand.
  std::unordered_map<const ir::Node*, bool> ready = {{tasks[first].node.get(), false}};
  const bool is_a_loop = ir::product(reduced).constant().value_or(cost::register_tile) > cost::neighbouring_elements;
  const std::size_t end = is_a_loop ? std::min(tasks.size(), first + cost::sibling_search) : first;
  for (std::size_t k = first + 1; k < end; ++k) {
    Task& task = tasks[k];
    if (task.node == nullptr ||
        (!task.storage->stored.contains(task.node.get()) && task.node->as<op::Require>() == nullptr))
      continue;
    const bool is_free =
        std::ranges::all_of(ir::strict_inputs(*task.node), [&](const Value& input) { return is_ready(input, ready); });
    ready[task.node.get()] = false;
    if (is_free && is_register_contraction(task) && reduced_shape(*task.node) == reduced &&
        accumulators + result_count(task) <= cost::most_accumulators) {
      accumulators += result_count(task);
      siblings.push_back(std::exchange(task, {}));
    }
  }

  std::vector<Entry> entries;
  for (const Task& task : siblings) {
    Group::unroll(part_shape(Value(task.node), task.leading),
                  [&](const Index& index) { entries.push_back({task.node.get(), join(task.leading, index)}); });
  }
  const std::vector<Tuple> tuples = entries.empty() ? std::vector<Tuple>() : contract(entries);
  std::size_t next = 0;
  for (const Task& task : siblings) {
    for (const Value& result : ir::results_of(task.node)) {
      Tile tile = group_.in_registers(result.dtype(), part_shape(result, task.leading));
      for (std::size_t k = 0; k < tile.registers.size(); ++k) tile.registers[k] = tuples[next + k][result.index()];
      hold(result, task.leading, tile);
    }
    next += result_count(task);
  }
}

void Evaluator::run_large_contraction(const Task& task) {
  if (stays_lazy(task, cost::never_unrolled)) return;
  const ir::Values results = ir::results_of(task.node);
  std::map<int, Tile> tiles;
  for (const Value& result : results) {
    if (task.storage->used.contains(result)) tiles[result.index()] = allocate_in_memory(result, task.leading);
  }
  const Shape extents = part_shape(results[0], task.leading);

  group_.barrier();
  if (is_product(*task.node) && extents.size() >= 2 && constant_shape(std::span(extents).last(2))) {
    multiply_in_blocks(task, tiles[0]);
  } else {
    for_each_row(extents, ir::product(reduced_shape(*task.node)), [&](const Index& index) {
      const Tuple tuple = contract({{task.node.get(), join(task.leading, index)}})[0];
      group_.on_first_lane([&] {
        for (auto& [k, tile] : tiles) group_.set(tile, index, tuple[k]);
      });
    });
  }
  group_.barrier();
  for (const auto& [k, tile] : tiles) hold(results[k], task.leading, tile);
}

// A lane computes a block at a time, which reads each operand element once for several products. The last block of a
// row or column overlaps the one before it, so that none is partial.
void Evaluator::multiply_in_blocks(const Task& task, Tile& result) {
  const std::size_t row_axis = result.shape.size() - 2;
  const std::int64_t rows = result.shape[row_axis].offset();
  const std::int64_t columns = result.shape[row_axis + 1].offset();
  const auto [height, width] = cost::product_block(b_.target(), rows, columns, group_.lanes());
  const Shape block = {height, width};
  // With lanes to itself, a group would save no time by leaving some idle.
  const bool mirrors = is_gram(*task.node) && height == width && group_.lanes() == 1;

  Shape blocks = result.shape;
  for (const std::size_t k : {0, 1}) blocks[row_axis + k] = ir::ceil_div(blocks[row_axis + k], block[k]);
  const auto multiply_block = [&](const Index& which) {
    Index corner = which;
    for (const std::size_t k : {0, 1}) {
      const Size& extent = result.shape[row_axis + k];
      const Size start = which[row_axis + k] * block[k];
      corner[row_axis + k] = ir::mod(extent, block[k]) == Size(0)
                                 ? start
                                 : b_.position(ir::min(start, extent - block[k]), extent - block[k]);
    }
    std::vector<Index> places;
    std::vector<Entry> entries;
    Group::unroll(block, [&](const Index& inside) {
      Index& place = places.emplace_back(corner);
      for (const std::size_t k : {0, 1}) place[row_axis + k] = place[row_axis + k] + inside[k];
      entries.push_back({task.node.get(), join(task.leading, place)});
    });
    const std::vector<Tuple> sums = contract(entries);
    for (std::size_t k = 0; k < places.size(); ++k) group_.set(result, places[k], sums[k][0]);
    for (std::size_t k = 0; mirrors && k < places.size(); ++k) {
      std::swap(places[k][row_axis], places[k][row_axis + 1]);
      group_.set(result, places[k], sums[k][0]);
    }
  };
  const auto visit = [&](const Index& which) {
    const Id is_needed = mirrors ? b_.is_less(which[row_axis + 1], which[row_axis] + 1) : b_.constant(boolean, 1);
    b_.when(is_needed, [&] { multiply_block(which); });
  };
  group_.for_each_at_least_once(blocks, visit);
}

}  // namespace abreast::codegen
