// The Expr handle, and the leaves of a graph: literals, inputs and constants.
#include "abreast/expr.h"

#include <limits>

#include "abreast/elementwise.h"
#include "abreast/labels.h"
#include "abreast/reductions.h"
#include "abreast/tensor.h"
#include "frontend/complex/parts.h"
#include "frontend/complex/tensors.h"
#include "frontend/expr_data.h"
#include "frontend/ops/operand.h"
#include "runtime/tensor_data.h"

namespace abreast {

using detail::ExprAccess;
using detail::ExprData;
using frontend::is_complex;
using frontend::Operand;
using frontend::unwrap;
using frontend::wrap;

namespace {

std::shared_ptr<const ExprData> literal_data(ir::Literal value) {
  return std::make_shared<const ExprData>(ExprData{.value = ir::constant(value), .weak = true});
}

/// Whether the node stands for something by being that very node, so that a copy would not do.
bool has_identity(const ir::Node& node) {
  return node.types.size() != 1 || node.as<ir::op::Input>() || node.as<ir::op::Extent>() || node.as<ir::op::Param>() ||
         node.as<ir::op::Loop>();
}

}  // namespace

const ExprData& ExprAccess::data(const Expr& x) {
  if (!x.data_) throw Error("Expr: this expression is empty; it was never assigned");
  return *x.data_;
}

namespace frontend {

ir::Value unwrap(const Expr& x) {
  if (is_complex(x)) fail<TypeError>("Expr", "this op does not take {}; take real, imag or abs first", x.dtype());
  return ExprAccess::data(x).value;
}

ir::Values unwrap(const std::vector<Expr>& list) {
  ir::Values values;
  for (const Expr& x : list) values.push_back(unwrap(x));
  return values;
}

Expr wrap(ir::Value value, bool weak) {
  std::string name = value.node().types.size() == 1 ? value.node().name : "";
  return ExprAccess::make({.value = std::move(value), .weak = weak, .name = std::move(name)});
}

Expr wrap(ir::Value value) { return wrap(std::move(value), false); }

std::vector<Expr> wrap(const ir::Values& values) {
  std::vector<Expr> list;
  list.reserve(values.size());
  for (const ir::Value& value : values) list.push_back(wrap(value));
  return list;
}

bool is_weak(const Expr& x) { return ExprAccess::data(x).weak; }

}  // namespace frontend

void Expr::set_literal(bool value) { data_ = literal_data(ir::Literal::integer(boolean, value ? 1 : 0)); }
void Expr::set_literal(double value) { data_ = literal_data(ir::Literal::real(f64, value)); }
void Expr::set_literal(std::int64_t value) { data_ = literal_data(ir::Literal::integer(i64, value)); }
void Expr::set_literal(std::uint64_t value) {
  data_ = literal_data(ir::Literal::from_bits(std::in_range<std::int64_t>(value) ? i64 : u64, value));
}
void Expr::set_literal(double real, double imaginary) {
  ExprData data = *literal_data(ir::Literal::real(f64, real));
  data.imaginary = imaginary;
  data_ = std::make_shared<const ExprData>(std::move(data));
}

DType Expr::dtype() const {
  const DType part = ExprAccess::data(*this).value.dtype();
  return is_complex(*this) ? ir::complex_type(part) : part;
}
int Expr::ndim() const { return ExprAccess::data(*this).value.rank(); }
std::string Expr::name() const { return ExprAccess::data(*this).name; }
Expr Expr::size() const { return wrap(ir::from_size(ir::product(ExprAccess::data(*this).value.shape()))); }

Expr Expr::shape(int axis) const {
  const Operand x("shape", frontend::real_part(*this));
  return wrap(ir::from_size(x.length(axis_of("shape", axis, x))));
}

std::vector<Expr> Expr::shape() const {
  std::vector<Expr> lengths(ndim());
  for (int axis = 0; axis < ndim(); ++axis) lengths[axis] = shape(axis);
  return lengths;
}

std::vector<std::optional<std::int64_t>> Expr::static_shape() const {
  std::vector<std::optional<std::int64_t>> lengths;
  for (const ir::Size& length : ExprAccess::data(*this).value.shape()) lengths.push_back(length.constant());
  return lengths;
}

Expr scalar(std::string name, DType dtype) { return tensor(std::move(name), dtype, {}); }
Expr vector(std::string name, DType dtype, Dim length) { return tensor(std::move(name), dtype, {length}); }
Expr matrix(std::string name, DType dtype, Dim rows, Dim columns) {
  return tensor(std::move(name), dtype, {rows, columns});
}

Expr tensor(std::string name, DType dtype, const std::vector<Dim>& shape) {
  std::vector<std::optional<std::int64_t>> extents;
  Sizes fixed;
  for (const Dim& dim : shape) {
    extents.push_back(dim.length);
    fixed.emplace_back(dim.length.value_or(1));
  }
  frontend::Extents("input " + name).shape(fixed);  // throws if a length is negative or the size overflows
  if (!ir::is_complex(dtype)) return wrap(ir::input(std::move(name), dtype, extents));
  extents.emplace_back(2);
  return frontend::unpacked(ir::input(std::move(name), ir::part_type(dtype), extents));
}

Expr constant(const Tensor& values) {
  if (ir::is_complex(values.dtype()))
    return frontend::unpacked(ir::constant(runtime::to_array(frontend::as_pairs(values))));
  return wrap(ir::constant(runtime::to_array(values)));
}

Expr constant(const Expr& literal, DType dtype) {
  if (is_complex(literal) || ir::is_complex(dtype)) return cast(literal, dtype);
  Operand x("constant", literal);
  convert("constant", x, dtype);
  return wrap(x.value);
}

Expr named(const Expr& x, std::string name) {
  ExprData data = ExprAccess::data(x);
  const ir::Node& node = data.value.node();
  if (!has_identity(node) && !is_complex(x))
    data.value = ir::Value(ir::make_node(node.op, node.operands, node.types, name));
  data.name = std::move(name);
  return ExprAccess::make(std::move(data));
}

Expr detail::labelled(const Expr& x, std::string label) {
  ExprData data = ExprAccess::data(x);
  data.name = std::move(label);
  return ExprAccess::make(std::move(data));
}

Expr detail::weakened(const Expr& x) {
  ExprData data = ExprAccess::data(x);
  data.weak = true;
  if (data.imaginary.has_value()) data.imaginary = weakened(data.imaginary);
  return ExprAccess::make(std::move(data));
}

std::optional<std::int64_t> detail::known_integer(const Expr& x) {
  if (x.ndim() != 0 || !ir::is_integer(x.dtype())) return std::nullopt;
  const std::optional<ir::Literal> literal = ir::uniform_value(unwrap(x));
  return literal ? literal->to_integer() : ir::as_size(unwrap(x)).constant();
}

Expr check(const Expr& x, const Expr& condition, const std::string& message) {
  if (is_complex(x)) return frontend::by_parts(check, x, condition, message);
  const Operand checked("check", x);
  const ir::Value holds = unwrap(all(wrap(Operand("check", condition, "the condition").value)));
  ir::op::Require requirement;
  requirement.left = ir::as_size(ir::cast(holds, i64));
  requirement.right = 1;
  requirement.failure = {ir::Failure::Kind::Assertion, "check: " + ir::escape_braces(message)};
  return wrap(ir::require(checked.value, std::move(requirement)), checked.weak);
}

}  // namespace abreast
