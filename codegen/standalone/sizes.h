// Sizes as LLVM IR that computes them.
#pragma once

#include <functional>
#include <unordered_map>

#include "codegen/cpu/writer.h"
#include "ir/size.h"

namespace abreast::codegen::standalone {

/// For one stretch of straight-line code, in which the symbols keep their values.
class SizeWriter {
 public:
  SizeWriter(cpu::Writer& out, std::function<cpu::Value(const ir::Symbol&)> value_of);

  cpu::Value operator()(const ir::Size& size);
  /// Whether any size so far has overflowed, in which case their values mean nothing.
  const cpu::Value& overflowed() const { return overflowed_; }

 private:
  cpu::Value of_atom(const std::shared_ptr<const ir::Atom>& atom);
  cpu::Value checked(std::string_view opcode, const cpu::Value& a, const cpu::Value& b);

  cpu::Writer& out_;
  std::function<cpu::Value(const ir::Symbol&)> value_of_;
  cpu::Value overflowed_;
  std::unordered_map<std::shared_ptr<const ir::Atom>, cpu::Value> known_;
};

}  // namespace abreast::codegen::standalone
