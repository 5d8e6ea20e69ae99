#include "codegen/restructure/row_chunks.h"

#include <algorithm>
#include <utility>

#include "codegen/lower/evaluator.h"
#include "ir/build.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;

/// The scope's nodes that nothing but the readers needs, and the readers.
std::unordered_set<const ir::Node*> needed_only_by(const ir::Scope& scope, std::span<const ir::NodePtr> readers) {
  std::unordered_set<const ir::Node*> nodes;
  for (const ir::NodePtr& node : scope.nodes) nodes.insert(node.get());
  const auto is_other = [&](const ir::Node& node) {
    return std::ranges::find(readers, &node, &ir::NodePtr::get) == readers.end();
  };
  for (const ir::NodePtr& needed : ir::reachable(scope.results, is_other)) nodes.erase(needed.get());
  return nodes;
}

}  // namespace

bool is_known_shape(const Shape& shape, const SizeFacts& facts) {
  return std::ranges::all_of(shape, [&](const Size& extent) { return facts.on_host(extent); });
}

bool Rows::operator<(const Rows& other) const {
  return std::pair(value.id(), axis) < std::pair(other.value.id(), other.axis);
}

RowChunks::RowChunks(Routing& routing, const ir::Scope& scope, std::span<const ir::NodePtr> readers,
                     std::vector<Rows> wanted)
    : routing_(routing), scope_(scope), length_(wanted[0].value.shape()[wanted[0].axis]), typical_(routing.facts()) {
  const std::unordered_set<const ir::Node*> own = needed_only_by(scope, readers);
  if (wanted[0].value.node_ptr() == readers[0]) result_ = wanted[0].value;
  while (!wanted.empty()) {
    const Rows rows = std::move(wanted.back());
    wanted.pop_back();
    if (readers_[rows]++ > 0) continue;
    const ir::Node& node = rows.value.node();
    const bool is_by_rows =
        node.as<op::Scalar>() != nullptr || node.as<op::Reduce>() != nullptr || is_matrix_product(node);
    std::vector<int>& axes = terms_[rows];
    if (node.as<op::View>() != nullptr || (is_by_rows && own.contains(&node)))
      axes = ir::operand_axes(node, rows.axis).value_or(axes);
    for (std::size_t k = 0; k < axes.size(); ++k) {
      if (axes[k] != ir::whole_operand) wanted.push_back({node.operands[k], axes[k]});
    }
  }
}

bool RowChunks::computes(const Rows& rows) const { return terms_.contains(rows) && !terms_.at(rows).empty(); }

bool RowChunks::overlaps(const RowChunks& other) const {
  return std::ranges::any_of(terms_, [&](const auto& term) { return other.terms_.contains(term.first); });
}

double RowChunks::row_of(const Rows& rows) {
  Shape row = rows.value.shape();
  row[rows.axis] = 1;
  return typical_(ir::product(row));
}

bool RowChunks::is_copied(const Rows& rows) {
  return readers_.at(rows) > 1 && rows.value.rank() == 2 && row_of(rows) > 1 &&
         cost::copies_chunk(routing_.target(), rows.value.dtype(), row_of(rows));
}

std::optional<cost::Tileable> RowChunks::measure() {
  cost::Tileable work = {.length = typical_(length_)};
  const Storage storage = routing_.storage_of(scope_, scope_.results);
  for (const auto& [rows, axes] : terms_) {
    const ir::Node& node = rows.value.node();
    if (!is_known_shape(rows.value.shape(), routing_.facts())) return std::nullopt;
    const double bytes = row_of(rows) * ir::byte_width(rows.value.dtype());
    if (axes.empty()) {
      work.moved_bytes += bytes;
      work.held_bytes += bytes;
      continue;
    }
    if (storage.stored.contains(&node) && !is_view(node)) {
      work.phases += 1;
      work.stored_bytes += bytes;
      // A product's entries go straight to what reads them, and the results to memory.
      const bool passes_on = is_matrix_product(node) ? storage.read_once.contains(&node) : rows.value == result_;
      if (!passes_on) work.held_bytes += bytes;
    }
    if (is_matrix_product(node)) {
      work.products.push_back({.size = {rows.value.dtype(), 1, row_of(rows), typical_(node.operands[0].shape()[1])},
                               .run = run_of_factor(node, 1 - rows.axis)});
    } else if (!is_view(node)) {
      work.other_work += typical_(instructions_of(node)) / work.length;
    }
  }
  return work;
}

std::map<Rows, Value> RowChunks::parts(const Size& number, std::int64_t chunk) {
  const Size count = ir::mod(length_, chunk) == Size(0) ? Size(chunk) : ir::min(chunk, length_ - number * chunk);
  std::map<Rows, Value> parts;
  for (const auto& [rows, axes] : terms_) {
    if (axes.empty()) {
      const Value slice = ir::slice(rows.value, rows.axis, number * chunk, count);
      parts[rows] = is_copied(rows) ? ir::hold(slice) : slice;
      continue;
    }
    const ir::Node& node = rows.value.node();
    ir::Values operands = node.operands;
    for (std::size_t k = 0; k < axes.size(); ++k) {
      if (axes[k] != ir::whole_operand) operands[k] = parts.at({operands[k], axes[k]});
    }
    std::vector<ir::Type> types = node.types;
    for (ir::Type& type : types) type.shape[rows.axis] = count;
    const auto* view = node.as<op::View>();
    parts[rows] = view != nullptr ? ir::view(operands[0], view->axes, types[0].shape)
                                  : Value(ir::make_node(node.op, operands, types), rows.value.index());
  }
  return parts;
}

cost::FactorLayout::Run run_of_factor(const ir::Node& product, std::size_t position) {
  const auto* view = product.operands[position].as<op::View>();
  const bool is_transposed = view != nullptr && view->axes.size() > 1 && view->axes.back().axis == 0;
  const bool is_vector = product.types[0].shape[position] == Size(1);
  using Run = cost::FactorLayout::Run;
  return is_vector || is_transposed == (position == 1) ? Run::AlongSum : Run::AlongOwnAxis;
}

Size instructions_of(const ir::Node& node) {
  const bool is_sum = node.as<op::MatMul>() != nullptr || node.as<op::Reduce>() != nullptr;
  return is_sum ? ir::terms(node) * cost::unblocked_term : ir::additions(node);
}

}  // namespace abreast::codegen
