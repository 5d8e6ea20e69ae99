#include "abreast/debugging.h"
#include "frontend/ops/open_loops.h"
#include "frontend/ops/operand.h"
#include "ir/verify.h"

namespace abreast {

using namespace frontend;

Expr debug_print(const Expr& x, const std::string& label, const Expr& when) {
  const Operand shown("debug_print", x);
  const Operand condition("debug_print", when.has_value() ? when : true, "when");
  if (condition.rank() != 0) {
    fail<ShapeError>("debug_print", "{} has shape {}, but must be a scalar", condition.label, condition.shape());
  }
  ir::Values operands = {shown.value, ir::cast(condition.value, boolean)};
  operands.insert(operands.end(), OpenLoop::indices().begin(), OpenLoop::indices().end());
  const ir::op::Print print = {label.empty() ? x.name() : label};
  return wrap(ir::Value(ir::make_node(print, operands, ir::result_types(print, operands))), shown.weak);
}

}  // namespace abreast
