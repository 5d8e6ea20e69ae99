#include "ir/op_traits.h"

#include <span>
#include <string_view>

#include "ir/op_fields.h"

namespace abreast::ir {
namespace {

// How axes map.

using Axis = std::optional<int>;

Axis no_axis(const Node& /*node*/, std::size_t /*operand*/, int /*axis*/) { return std::nullopt; }
Axis same_axis(const Node& /*node*/, std::size_t /*operand*/, int axis) { return axis; }

/// For an op that works on the last `core` axes of its first operand.
template <int core>
Axis batch_axis(const Node& node, std::size_t /*operand*/, int axis) {
  return axis < node.operands[0].rank() - core ? Axis(axis) : std::nullopt;
}

/// The axis of a tensor that runs with this axis, of this extent, of a window into it.
Axis followed_axis(const std::vector<AxisMap>& window, const Shape& tensor, int axis, const Size& extent) {
  int found = whole_operand;
  for (int k = 0; k < std::ssize(window); ++k) {
    if (window[k].axis != axis) continue;
    if (found != whole_operand || window[k] != AxisMap{.axis = axis} || tensor[k] != extent) return std::nullopt;
    found = k;
  }
  return found;
}

Axis view_axis(const Node& node, std::size_t /*operand*/, int axis) {
  return followed_axis(node.as<op::View>()->axes, node.operands[0].shape(), axis, node.types[0].shape[axis]);
}

Axis reshape_axis(const Node& node, std::size_t /*operand*/, int axis) {
  const std::span<const Size> source = node.operands[0].shape(), result = node.types[0].shape;
  const auto matches = [&](int k) {
    return source[k] == result[axis] && product(source.first(k)) == product(result.first(axis));
  };
  // Several axes of extent 1 may match.
  if (axis < std::ssize(source) && matches(axis)) return axis;
  for (int k = 0; k < std::ssize(source); ++k) {
    if (matches(k)) return k;
  }
  return std::nullopt;
}

Axis concat_axis(const Node& node, std::size_t /*operand*/, int axis) {
  return axis != node.as<op::Concat>()->axis ? Axis(axis) : std::nullopt;
}

Axis update_axis(const Node& node, std::size_t operand, int axis) {
  if (operand == 0) return axis;
  const std::vector<AxisMap>& window = node.as<op::Update>()->axes;
  const int of_patch = window[axis].axis;
  if (of_patch == AxisMap::fixed) return std::nullopt;
  const Size& extent = node.operands[1].shape()[of_patch];
  return followed_axis(window, node.types[0].shape, of_patch, extent) == axis ? Axis(of_patch) : std::nullopt;
}

Axis gather_axis(const Node& node, std::size_t operand, int axis) {
  if (axis >= node.operands.back().rank()) return std::nullopt;
  return operand == 0 ? whole_operand : axis;
}

/// A row of the product needs all of the right factor, and a column all of the left.
Axis matmul_axis(const Node& node, std::size_t operand, int axis) {
  const int from_end = node.operands[0].rank() - axis;
  return from_end == (operand == 0 ? 1 : 2) ? whole_operand : axis;
}

// What ops cost.

Size each_result(const Node& node) { return product(node.types[0].shape); }
Size each_operand(const Node& node) { return product(node.operands[0].shape()); }
Size matrix_terms(const Node& node) { return each_operand(node) * node.operands.back().shape().back(); }

template <int per_term>
Size times(const Node& node) {
  return terms(node) * per_term;
}

Size nothing(const Node& /*node*/) { return 0; }
Size scalar_additions(const Node& node) { return terms(node) * node.as<op::Scalar>()->op->cost; }
Size tuple_additions(const Node& node) { return terms(node) * std::ssize(node.operands); }
Size scatter_additions(const Node& node) { return product(node.operands[1].shape()) * 16; }
/// Its multiply-adds run nearer to the peak than other work does.
Size matmul_additions(const Node& node) { return floor_div(terms(node), 2); }
/// That of factoring the matrix.
Size linalg_additions(const Node& node) { return each_operand(node) * node.operands[0].shape().back() * 4; }

// The table. An op without a row does not compile.

struct Traits {
  std::string_view name;
  OpKind kind;
  Axis (*axis)(const Node& node, std::size_t operand, int axis) = no_axis;
  Size (*terms)(const Node& node) = each_result;
  Size (*additions)(const Node& node) = nothing;
};

using enum OpKind;

Traits row(const op::Input&) { return {"input", Leaf}; }
Traits row(const op::Extent&) { return {"extent", Leaf}; }
Traits row(const op::Param&) { return {"param", Leaf}; }
Traits row(const op::Constant&) { return {"constant", Leaf}; }
Traits row(const op::SizeValue&) { return {"size", Leaf}; }
Traits row(const op::Iota&) { return {"iota", Leaf}; }
Traits row(const op::Scalar&) { return {"scalar", ByIndex, same_axis, each_result, scalar_additions}; }
Traits row(const op::View&) { return {"view", View, view_axis}; }
Traits row(const op::Reshape&) { return {"reshape", View, reshape_axis}; }
Traits row(const op::Concat&) { return {"concat", ByIndex, concat_axis}; }
Traits row(const op::Update&) { return {"update", ByIndex, update_axis}; }
Traits row(const op::Index&) { return {"index", ByIndex, same_axis}; }
Traits row(const op::Gather&) { return {"gather", ByIndex, gather_axis, each_result, times<8>}; }
Traits row(const op::Require&) { return {"require", View, same_axis}; }
Traits row(const op::StopGradient&) { return {"stop_gradient", ByIndex, same_axis}; }
Traits row(const op::Rules&) { return {"rules", Whole}; }
Traits row(const op::Print&) { return {"print", Whole}; }
Traits row(const op::Scatter&) { return {"scatter", Whole, no_axis, each_result, scatter_additions}; }
Traits row(const op::Reduce&) { return {"reduce", Whole, same_axis, each_operand, tuple_additions}; }
Traits row(const op::Prefix&) { return {"prefix", Whole, batch_axis<1>, each_operand, tuple_additions}; }
Traits row(const op::Argsort&) { return {"argsort", Whole, batch_axis<1>, each_operand, times<256>}; }
Traits row(const op::Fourier&) { return {"fourier", Whole, batch_axis<2>, each_operand, times<24>}; }
Traits row(const op::MatMul&) { return {"matmul", Whole, matmul_axis, matrix_terms, matmul_additions}; }
Traits row(const op::Linalg&) { return {"linalg", Whole, batch_axis<2>, matrix_terms, linalg_additions}; }
Traits row(const op::Loop&) { return {"loop", Regions}; }
Traits row(const op::Cond&) { return {"cond", Regions}; }

Traits traits_of(const Node& node) {
  return std::visit([](const auto& op) { return row(op); }, node.op);
}

}  // namespace

std::string_view op_name(const Node& node) {
  if (const auto* scalar = node.as<op::Scalar>()) return scalar->op->name;
  if (const auto* linalg = node.as<op::Linalg>()) return linalg_names[static_cast<std::size_t>(linalg->kind)];
  if (const auto* loop = node.as<op::Loop>(); loop != nullptr && loop->parallel) return "map";
  return traits_of(node).name;
}

OpKind kind_of(const Node& node) { return traits_of(node).kind; }

std::optional<int> operand_axis(const Node& node, std::size_t operand, int axis) {
  return traits_of(node).axis(node, operand, axis);
}

std::optional<std::vector<int>> operand_axes(const Node& node, int axis) {
  if (node.operands.empty()) return std::nullopt;
  std::vector<int> axes;
  for (std::size_t operand = 0; operand < node.operands.size(); ++operand) {
    const Axis found = operand_axis(node, operand, axis);
    if (!found) return std::nullopt;
    axes.push_back(*found);
  }
  return axes;
}

Size terms(const Node& node) { return traits_of(node).terms(node); }
Size additions(const Node& node) { return traits_of(node).additions(node); }

}  // namespace abreast::ir
