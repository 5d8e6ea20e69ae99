// Adds that several lanes may make to one place.
#pragma once

#include <functional>
#include <span>
#include <utility>

#include "codegen/lower/group.h"

namespace abreast::codegen {

/// Whether the back end can combine elements that meet, each from a thread of its own.
bool has_atomic(const ir::Target& target, ir::Combine how, DType dtype);
/// The op with which it does.
ir::Core core_of(ir::Combine how);

struct AddedElements {
  ir::Combine how = ir::Combine::Add;
  /// They come in rows of `width`, and elements can meet only if they are in one column.
  Size count, width;
  Size places;
  /// An element's place and its value.
  std::function<std::pair<Size, Id>(const Size& position)> at;
};
/// Shares the elements out among whole warps of a GPU. A warp combines those of successive rows that have one place, as
/// sorted indices do, and calls `add` once for them all.
void add_in_runs(Group& group, const AddedElements& elements, const std::function<void(const Size& place, Id)>& add);

/// Adds the terms to the consecutive elements from `first`, atomically, for a GPU thread that has a step of its own.
/// Where the next thread's elements start one further on, as a sliding window's do, the two sum their terms first, and
/// so each element takes one atomic. Every thread that has a step must do this together.
void add_with_neighbours(Builder& builder, const Memory& first, std::span<const Id> terms, Id next_has_step);

}  // namespace abreast::codegen
