#pragma once

#include <unordered_map>

#include "codegen/codegen.h"
#include "codegen/kernel/memory.h"
#include "codegen/size_facts.h"

namespace abreast::codegen {

/// The symbols whose values the host has, and the slots of the plan that they come from.
class SlotMap {
 public:
  SlotMap(const Call& call, SizeFacts& facts);

  /// Where argument `number` lies, given the input's type after specialisation.
  Memory argument_memory(std::size_t number, const ir::Type& type);
  /// Gives the symbol a slot that a command of the plan fills.
  int add(const ir::Symbol& symbol);
  /// Makes the symbol stand for a size that the host can evaluate.
  void define(const ir::Symbol& symbol, const Size& value);

  /// The size over slot numbers, as a plan holds it.
  Size operator()(const Size& size) const;
  std::vector<Size> operator()(const std::vector<Size>& sizes) const;
  int count() const { return count_; }

 private:
  Size bind(const ir::Symbol& symbol, int slot);
  Size bind_new(int slot, bool nonnegative) { return bind(facts_.new_symbol(nonnegative), slot); }

  const Call& call_;
  SizeFacts& facts_;
  std::unordered_map<std::uint64_t, Size> meanings_;
  int count_;
};

}  // namespace abreast::codegen
