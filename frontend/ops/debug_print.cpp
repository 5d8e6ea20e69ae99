#include "abreast/debugging.h"
#include "abreast/labels.h"
#include "frontend/complex/parts.h"
#include "frontend/ops/open_loops.h"
#include "frontend/ops/operand.h"
#include "ir/verify.h"

namespace abreast {

using namespace frontend;

Expr debug_print(const Expr& x, const std::string& label, const Expr& when) {
  const Operand shown("debug_print", is_complex(x) ? wrap(packed(x), is_weak(x)) : x);
  const Operand condition("debug_print", when.has_value() ? when : true, "when");
  if (condition.rank() != 0) {
    fail<ShapeError>("debug_print", "{} has shape {}, but must be a scalar", condition.label, condition.shape());
  }
  ir::Values operands = {shown.value, ir::cast(condition.value, boolean)};
  operands.insert(operands.end(), OpenLoop::indices().begin(), OpenLoop::indices().end());
  const ir::op::Print print = {label.empty() ? x.name() : label, is_complex(x)};
  const ir::Value printed(ir::make_node(print, operands, ir::result_types(print, operands)));
  const Expr result = is_complex(x) ? unpacked(printed) : wrap(printed);
  return shown.weak ? detail::weakened(result) : result;
}

}  // namespace abreast
