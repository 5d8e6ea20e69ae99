// The one list of where ops keep sizes, and the names of their variants.
#pragma once

#include <array>
#include <string_view>

#include "ir/graph.h"

namespace abreast::ir {

/// In the order of the enumerators.
inline constexpr std::array<std::string_view, 10> linalg_names = {
    "inverse", "solve", "solve_triangular", "cholesky", "det", "logdet", "lu", "qr", "eigh", "svd"};
inline constexpr std::array<std::string_view, 4> fourier_names = {"forward", "backward", "from_real", "to_real"};
inline constexpr std::array<std::string_view, 8> monoid_names = {"sum",    "product", "min",     "max",
                                                                 "argmin", "argmax",  "moments", "affine"};
inline constexpr std::array<std::string_view, 3> combine_names = {"set", "add", "max"};
inline constexpr std::array<std::string_view, 5> role_names = {"plain", "chunks", "tiles", "rounds", "attempts"};
inline constexpr std::array<std::string_view, 3> failure_names = {"shape_error", "index_error", "assertion_error"};

/// Calls `visit` on each Size in an Op or a const Op.
template <class AnyOp, class Visit>
void for_each_size(AnyOp& op, const Visit& visit) {
  if (auto* value = std::get_if<op::SizeValue>(&op)) {
    visit(value->size);
  } else if (auto* view = std::get_if<op::View>(&op)) {
    for (auto& axis : view->axes) visit(axis.offset);
  } else if (auto* update = std::get_if<op::Update>(&op)) {
    for (auto& axis : update->axes) visit(axis.offset);
  } else if (auto* index = std::get_if<op::Index>(&op)) {
    visit(index->bound);
    visit(index->window);
    for (auto& step : index->steps) visit(step);
  } else if (auto* fourier = std::get_if<op::Fourier>(&op)) {
    visit(fourier->length);
  } else if (auto* require = std::get_if<op::Require>(&op)) {
    visit(require->left);
    visit(require->right);
    for (auto& detail : require->details) visit(detail);
  } else if (auto* loop = std::get_if<op::Loop>(&op)) {
    visit(loop->trips);
  }
}

/// Calls `visit` on each Param and result of the op's regions.
template <class AnyOp, class Visit>
void for_each_region_value(AnyOp& op, const Visit& visit) {
  if (auto* loop = std::get_if<op::Loop>(&op)) {
    visit(loop->index);
    for (auto* values : {&loop->states, &loop->next, &loop->outputs}) {
      for (auto& value : *values) visit(value);
    }
    if (loop->until) visit(loop->until);
  } else if (auto* cond = std::get_if<op::Cond>(&op)) {
    for (auto* values : {&cond->if_true, &cond->if_false}) {
      for (auto& value : *values) visit(value);
    }
  }
}

/// Calls `visit` on each value that the node mentions, perhaps more than once.
template <class Visit>
void for_each_mention(const Node& node, const Visit& visit) {
  for (const Value& value : strict_inputs(node)) visit(value);
  for_each_region_value(node.op, visit);
}

inline bool is_leaf(const Node& node) {
  return node.as<op::Input>() != nullptr || node.as<op::Extent>() != nullptr || node.as<op::Param>() != nullptr;
}

/// One that no loop has yet.
Binder new_binder();

}  // namespace abreast::ir
