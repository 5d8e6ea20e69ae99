// Scalar ops in LLVM IR, on scalars or on all the lanes of vectors.
#pragma once

#include "codegen/cpu/writer.h"
#include "ir/scalar_op.h"
#include "ir/target.h"

namespace abreast::codegen::cpu {

/// `from` is the type of the last operand, and `to` that of the result. No operands, not even the leftovers in inactive
/// lanes, make it trap or give poison.
Value apply(Writer& out, const ir::ScalarOp& op, DType from, DType to, Values operands, const ir::Target& target);
/// On operands that have the same lanes.
Value integer_op(Writer& out, ir::Core core, const Values& x, bool is_signed);

}  // namespace abreast::codegen::cpu
