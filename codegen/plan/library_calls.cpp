// Large products, factorisations and transforms, which BLAS, LAPACK and FFTW, or their GPU counterparts, do best.
#include <utility>

#include "codegen/plan/planner.h"
#include "ir/build.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using runtime::command::Factorisation;

Size batch_of(const Value& matrices) { return ir::product(std::span(matrices.shape()).first(matrices.rank() - 2)); }

/// The memory as BLAS takes it, if it has a unit stride on one matrix axis and one stride between matrices.
std::optional<runtime::MatrixOperand> as_blas_operand(SizeFacts& facts, const Memory& memory, const Shape& shape) {
  const std::size_t rows = shape.size() - 2;
  runtime::MatrixOperand operand{.buffer = memory.buffer, .offset = memory.offset};
  Size matrices = 1;
  for (std::size_t axis = rows; axis-- > 0;) {
    if (shape[axis] == Size(1)) continue;
    if (matrices == Size(1)) operand.batch_stride = memory.strides[axis];
    if (memory.strides[axis] != operand.batch_stride * matrices) return std::nullopt;
    matrices = matrices * shape[axis];
  }
  for (const bool transposed : {false, true}) {
    const std::size_t along = transposed ? rows : rows + 1;
    const std::size_t across = transposed ? rows + 1 : rows;
    operand.transposed = transposed;
    operand.leading = shape[across] == Size(1) ? shape[along] : memory.strides[across];
    const bool is_unit = memory.strides[along] == Size(1) || shape[along] == Size(1);
    if (is_unit && facts.at_most(shape[along], operand.leading) && facts.at_most(0, operand.batch_stride))
      return operand;
  }
  return std::nullopt;
}

Factorisation::Kind routine_for(op::Linalg::Kind kind) {
  switch (kind) {
    case op::Linalg::Kind::Inverse: return Factorisation::Kind::Inverse;
    case op::Linalg::Kind::SolveTriangular: return Factorisation::Kind::SolveTriangular;
    case op::Linalg::Kind::Cholesky: return Factorisation::Kind::Cholesky;
    case op::Linalg::Kind::Lu: return Factorisation::Kind::Lu;
    case op::Linalg::Kind::Qr: return Factorisation::Kind::Qr;
    case op::Linalg::Kind::Eigh: return Factorisation::Kind::Eigh;
    case op::Linalg::Kind::Svd: return Factorisation::Kind::Svd;
    default: ir::bug("linear algebra that the passes should have lowered");
  }
}

}  // namespace

std::optional<Memory> Planner::view_in_memory(const Value& value) {
  if (std::optional<Memory> memory = memory_of(value)) return memory;
  if (!is_view(value.node())) return std::nullopt;
  std::optional<Memory> memory = view_in_memory(value.operand(0));
  if (!memory || value.as<op::Require>() != nullptr) return memory;
  if (const auto* view = value.as<op::View>()) {
    const Memory window = memory->view(view->axes, value.rank());
    return facts_.on_host(window.offset) ? std::optional(window) : std::nullopt;
  }
  if (memory->strides != dense_strides(value.operand(0).shape())) return std::nullopt;
  memory->strides = dense_strides(value.shape());
  return memory;
}

runtime::MatrixOperand Planner::matrix_operand(const Value& value, std::vector<int>& copies) {
  const std::optional<Memory> in_place = view_in_memory(value);
  if (const auto operand = in_place ? as_blas_operand(facts_, *in_place, value.shape()) : std::nullopt) return *operand;
  const Shape& shape = value.shape();
  // What a reshape reads is copied in its own shape, which takes no divisions.
  const bool flips = value.rank() == 2 && ir::permutation_of(value) && value.operand(0).as<op::Reshape>() != nullptr;
  const Value& rows = flips ? value.operand(0) : value;
  const Memory copy = dense_copy(rows.as<op::Reshape>() != nullptr ? rows.operand(0) : rows);
  return {.buffer = copies.emplace_back(copy.buffer),
          .leading = rows.shape().back(),
          .batch_stride = shape.back() * shape.end()[-2],
          .transposed = flips};
}

void Planner::plan_product(const ir::NodePtr& node) {
  const Value result(node);
  std::vector<int> copies;
  runtime::command::MatrixProduct product{.dtype = result.dtype(),
                                          .batch = batch_of(result),
                                          .m = result.shape().end()[-2],
                                          .n = result.shape().back(),
                                          .k = node->operands[0].shape().back(),
                                          .a = matrix_operand(node->operands[0], copies),
                                          .b = matrix_operand(node->operands[1], copies)};
  // A batch that shares one factor is one larger product, if the other factor's rows (or columns) run on evenly.
  runtime::MatrixOperand& a = product.a;
  runtime::MatrixOperand& b = product.b;
  if (product.batch != Size(1) && product.n == Size(1) && a.batch_stride == Size(0) && b.batch_stride == product.k &&
      (b.transposed || b.leading == Size(1))) {
    a.transposed = !a.transposed;
    b = std::exchange(a, {.buffer = b.buffer, .offset = b.offset, .leading = product.k, .batch_stride = product.k});
    product.n = std::exchange(product.m, 1);
  }
  if (b.batch_stride == Size(0) && !a.transposed && a.batch_stride == product.m * a.leading) {
    product.m = product.m * std::exchange(product.batch, 1);
  }

  const Memory memory = allocate(result.type(), "matmul");
  product.c = memory.buffer;
  for (Size* size : {&product.batch, &product.m, &product.n, &product.k, &a.offset, &a.leading, &a.batch_stride,
                     &b.offset, &b.leading, &b.batch_stride}) {
    *size = slots_(*size);
  }
  emit(product);
  for (const int buffer : copies) release(buffer);
  adopt(result, memory);
  note_library_call(*node);
}

int Planner::dense_buffer(const Value& value, std::vector<int>& copies) {
  const std::optional<Memory> memory = view_in_memory(value);
  const Shape& shape = value.shape();
  const Shape strides = dense_strides(shape);
  bool is_dense = memory && memory->offset == Size(0);
  for (std::size_t axis = 0; is_dense && axis < shape.size(); ++axis) {
    is_dense = shape[axis] == Size(1) || memory->strides[axis] == strides[axis];
  }
  return is_dense ? memory->buffer : copies.emplace_back(dense_copy(value).buffer);
}

void Planner::plan_factorisation(const ir::NodePtr& node) {
  const auto& linalg = *node->as<op::Linalg>();
  const Value& first = node->operands[0];
  Factorisation call{.kind = routine_for(linalg.kind),
                     .dtype = first.dtype(),
                     .lower = linalg.lower,
                     .unit = linalg.unit,
                     .batch = slots_(batch_of(first)),
                     .m = slots_(first.shape().end()[-2]),
                     .n = slots_(first.shape().back()),
                     .k = slots_(node->operands.back().shape().back()),
                     .operands = {},
                     .results = {}};
  std::vector<int> copies;
  for (const Value& operand : node->operands) call.operands.push_back(dense_buffer(operand, copies));
  ir::Values results = ir::results_of(node);
  const auto is_used = [&](const Value& result) { return open_->storage->used.contains(result); };
  if (linalg.kind == op::Linalg::Kind::Svd && !is_used(results[1]) && !is_used(results[2])) results.resize(1);
  for (const Value& result : results) {
    const Memory memory = allocate(result.type(), ir::op_name(*node));
    call.results.push_back(memory.buffer);
    adopt(result, memory);
  }
  emit(std::move(call));
  for (const int buffer : copies) release(buffer);
  note_library_call(*node);
}

void Planner::plan_transform(const ir::NodePtr& node) {
  const auto& fourier = *node->as<op::Fourier>();
  const Value result(node);
  std::vector<int> copies;
  const int operand = fourier.kind == op::Fourier::Kind::ToReal  // which overwrites it
                          ? copies.emplace_back(dense_copy(node->operands[0]).buffer)
                          : dense_buffer(node->operands[0], copies);
  const Memory memory = allocate(result.type(), "fft");
  emit(runtime::command::Fourier{.kind = static_cast<runtime::command::Fourier::Kind>(fourier.kind),
                                 .dtype = result.dtype(),
                                 .batch = slots_(batch_of(result)),
                                 .length = slots_(fourier.length),
                                 .operand = operand,
                                 .result = memory.buffer});
  for (const int buffer : copies) release(buffer);
  adopt(result, memory);
  note_library_call(*node);
}

void Planner::plan_library_call(const ir::NodePtr& node) {
  if (node->as<op::MatMul>() != nullptr) return plan_product(node);
  node->as<op::Fourier>() != nullptr ? plan_transform(node) : plan_factorisation(node);
}

}  // namespace abreast::codegen
