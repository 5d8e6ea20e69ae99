#include "frontend/function/slot_values.h"

#include "runtime/tensor_data.h"

namespace abreast::frontend {
namespace {

using runtime::ArgumentSlots;
using runtime::TensorData;

bool keeps_layout(const TensorData& tensor, Device device) {
  const runtime::Strided view = tensor.view();
  return tensor.device == Device::cpu() && device.kind() == Device::Kind::cuda && !view.is_dense() &&
         view.footprint().bytes <= view.bytes();
}

}  // namespace

SlotValues::SlotValues(std::span<const ArgumentSlots> layout, std::span<const Tensor> arguments, Device device)
    : values_(layout.empty() ? 0 : static_cast<std::size_t>(layout.back().end())) {
  for (std::size_t i = 0; i < layout.size(); ++i) {
    const ArgumentSlots& slots = layout[i];
    if (slots.by_value) {
      values_[slots.detail()] = runtime::to_literal(arguments[i]).cast(i64).to_integer();
      continue;
    }
    const TensorData& tensor = TensorData::of(arguments[i]);
    const bool there = tensor.device == device;
    const bool as_it_lies = there || keeps_layout(tensor, device);
    std::int64_t dense = 1;
    for (int axis = slots.rank; axis-- > 0; dense *= tensor.shape[axis]) {
      values_[slots.extent(axis)] = tensor.shape[axis];
      // A stride that is never stepped along should not call for a plan of its own.
      values_[slots.stride(axis)] = as_it_lies && tensor.shape[axis] > 1 ? tensor.strides[axis] : dense;
    }
    const std::uintptr_t address = there        ? reinterpret_cast<std::uintptr_t>(tensor.data)
                                   : as_it_lies ? tensor.view().footprint().before
                                                : 0;
    values_[slots.detail()] = static_cast<std::int64_t>(address % 16);
  }
}

SlotValues::SlotValues(std::span<const ArgumentSlots> layout, const ir::Values& inputs, std::int64_t length)
    : values_(layout.empty() ? 0 : static_cast<std::size_t>(layout.back().end())) {
  for (std::size_t i = 0; i < layout.size(); ++i) {
    const ArgumentSlots& slots = layout[i];
    std::vector<std::int64_t> shape;
    for (const ir::Size& extent : inputs[i].shape()) shape.push_back(extent.constant().value_or(length));
    runtime::dense_bytes("function", inputs[i].dtype(), shape);
    const std::vector<std::int64_t> strides = runtime::dense_strides(shape);
    for (int axis = 0; axis < slots.rank; ++axis) {
      values_[slots.extent(axis)] = shape[axis];
      values_[slots.stride(axis)] = strides[axis];
    }
    if (slots.by_value) values_[slots.detail()] = length;
  }
}

std::size_t bytes_to_bring(const Tensor& tensor, Device device) {
  const TensorData& source = TensorData::of(tensor);
  if (source.device == device) return 0;
  return keeps_layout(source, device) ? source.view().footprint().bytes : source.view().bytes();
}

Tensor bring(const Tensor& tensor, Device device) {
  const TensorData& source = TensorData::of(tensor);
  if (!keeps_layout(source, device)) return tensor.to(device);
  const auto [before, bytes] = source.view().footprint();
  const Tensor block = Tensor::borrow(static_cast<const std::byte*>(source.data) - before, u8, {bytes}).to(device);
  return runtime::view_of(block, static_cast<std::int64_t>(before), source.dtype, source.shape, source.strides);
}

}  // namespace abreast::frontend
