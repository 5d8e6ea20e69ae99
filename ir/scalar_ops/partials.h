// The derivatives that are too long for a row of the table. x holds the operands and y is the result.
// Each is finite wherever the true derivative is, though the textbook's formula may overflow or cancel there.
#pragma once

#include "ir/graph.h"
#include "ir/scalar_op.h"

namespace abreast::ir::partials {

using Operands = ScalarOp::Operands;

Values power(Operands x, const Value& y);
Values arctan(Operands x, const Value& y);
Values arctan2(Operands x, const Value& y);
Values hypot(Operands x, const Value& y);
Values arcsinh(Operands x, const Value& y);
Values erfcx(Operands x, const Value& y);
Values i0e(Operands x, const Value& y);
Values i1e(Operands x, const Value& y);
Values j1(Operands x, const Value& y);
Values logaddexp(Operands x, const Value& y);

}  // namespace abreast::ir::partials
