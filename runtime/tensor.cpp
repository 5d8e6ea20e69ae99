#include "abreast/tensor.h"

#include <fmt/format.h>

#include <map>

#include "abreast/error.h"
#include "abreast/interruption.h"
#include "runtime/processor.h"
#include "runtime/tensor_data.h"

namespace abreast {
namespace runtime {
namespace {

bool on_gpu(const TensorData& tensor) { return tensor.device.kind() == Device::Kind::cuda; }

/// Writes the values densely to host memory.
void read_values(void* to, const Tensor& tensor) {
  const TensorData& from = TensorData::of(tensor);
  Processor& processor = processor_of(from.device);
  Strided view = from.view();
  if (!from.pending.empty()) tensor.wait();
  if (view.is_dense()) {
    processor.download(to, view.data, view.bytes());
    return;
  }
  Buffer staged;
  if (on_gpu(from)) {
    const auto [before, bytes] = view.footprint();
    staged = host_processor().allocate("tensor", u8, std::array{static_cast<std::int64_t>(bytes)});
    processor.download(staged.data(), static_cast<const std::byte*>(view.data) - before, bytes);
    view.data = staged.as<std::byte>() + before;
  }
  host_processor().upload(to, view);
}

/// Holds a user's GPU memory until the kernels that may read it are done. If that wait is interrupted, until the next.
std::shared_ptr<const void> held_until_idle(std::shared_ptr<const void> owner, Processor& processor) {
  const void* address = owner.get();
  return {address, [owner = std::move(owner), &processor](const void* /*address*/) {
            thread_local std::multimap<const Processor*, std::shared_ptr<const void>>* left_behind = nullptr;
            try {
              processor.synchronise();
              if (left_behind != nullptr) left_behind->erase(&processor);
            } catch (const Interrupted&) {
              if (left_behind == nullptr) left_behind = new std::remove_pointer_t<decltype(left_behind)>;
              left_behind->emplace(&processor, owner);
            } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): a failed device reads nothing more
            }
          }};
}

}  // namespace

void TensorData::throw_empty() { throw Error("tensor: this Tensor is empty; it was never given values"); }

Tensor TensorData::dense(DType dtype, std::vector<std::int64_t> shape, Device device, Buffer buffer, Outcomes pending) {
  auto tensor = std::make_shared<TensorData>();
  tensor->dtype = dtype;
  tensor->device = device;
  tensor->strides = dense_strides(shape);
  tensor->shape = std::move(shape);
  tensor->data = buffer.data();
  tensor->buffer = std::move(buffer);
  tensor->pending = std::move(pending);
  return Tensor(std::move(tensor));
}

Tensor view_of(const Tensor& tensor, std::int64_t offset, DType dtype, std::vector<std::int64_t> shape,
               std::vector<std::int64_t> strides) {
  const TensorData& whole = TensorData::of(tensor);
  auto view = std::make_shared<TensorData>();
  view->dtype = dtype;
  view->device = whole.device;
  view->shape = std::move(shape);
  view->strides = std::move(strides);
  view->data = static_cast<std::byte*>(whole.data) + offset;
  view->owner = std::make_shared<Tensor>(tensor);
  view->pending = whole.pending;
  return TensorData::wrap(std::move(view));
}

Tensor slice_of(const Tensor& tensor, int axis, std::int64_t start, std::int64_t length) {
  std::vector<std::int64_t> shape = tensor.shape();
  shape[axis] = length;
  const std::int64_t offset = start * tensor.strides()[axis] * ir::byte_width(tensor.dtype());
  return view_of(tensor, offset, tensor.dtype(), std::move(shape), tensor.strides());
}

void copy_into(const Tensor& to, const Tensor& from) {
  const TensorData& target = TensorData::of(to);
  const TensorData& source = TensorData::of(from);
  if (!on_gpu(target)) {
    read_values(target.data, from);
  } else if (source.device == target.device && source.view().is_dense()) {
    if (!source.pending.empty()) from.wait();
    processor_of(target.device).copy(target.data, source.data, source.view().bytes());
  } else {
    const Tensor on_host = from.to(Device::cpu());
    processor_of(target.device).upload(target.data, TensorData::of(on_host).view());
  }
}

ir::Array to_array(const Tensor& tensor) {
  ir::Array array = ir::Array::zeros(tensor.dtype(), tensor.shape());
  read_values(array.bytes.data(), tensor);
  return array;
}

Tensor to_tensor(const ir::Array& array) {
  Tensor tensor = Tensor::empty(array.type, array.shape);
  host_processor().copy(tensor.data(), array.bytes.data(), array.bytes.size());
  return tensor;
}

ir::Literal to_literal(const Tensor& tensor) {
  std::uint64_t bits = 0;
  read_values(&bits, tensor);
  return ir::Literal::from_bits(tensor.dtype(), bits);
}

}  // namespace runtime

using runtime::TensorData;

Tensor Tensor::empty(DType dtype, Dims shape, Device device) {
  runtime::Processor& processor = runtime::processor_of(device);
  runtime::Buffer buffer = processor.allocate("tensor", dtype, shape.values_);
  return TensorData::dense(dtype, std::move(shape.values_), processor.device(), std::move(buffer));
}

Tensor Tensor::zeros(DType dtype, Dims shape, Device device) {
  Tensor tensor = empty(dtype, std::move(shape), device);
  runtime::processor_of(device).zero(tensor.data_->data, tensor.data_->buffer.bytes());
  return tensor;
}

Tensor Tensor::borrow(const void* data, DType dtype, Dims shape, Dims strides, Device device,
                      std::shared_ptr<const void> owner) {
  if (runtime::dense_bytes("tensor", dtype, shape.values_) > 0) {
    if (data == nullptr) throw Error("tensor: cannot borrow from a null pointer");
    if (reinterpret_cast<std::uintptr_t>(data) % static_cast<unsigned>(ir::byte_width(ir::part_type(dtype))) != 0) {
      throw Error(fmt::format("tensor: the address {} is not aligned for {} values", data, ir::name_of(dtype)));
    }
  }
  if (!strides.values_.empty() && strides.values_.size() != shape.values_.size()) {
    throw ShapeError(fmt::format("tensor: the strides {} do not match the shape {}",
                                 runtime::shape_text(strides.values_), runtime::shape_text(shape.values_)));
  }
  runtime::Processor& processor = runtime::processor_of(device);
  auto tensor = std::make_shared<TensorData>();
  tensor->dtype = dtype;
  tensor->device = processor.device();
  tensor->strides = strides.values_.empty() ? runtime::dense_strides(shape.values_) : std::move(strides.values_);
  tensor->shape = std::move(shape.values_);
  tensor->data = const_cast<void*>(data);
  const bool must_outlive_kernels = owner.use_count() > 0 && runtime::on_gpu(*tensor);
  tensor->owner = must_outlive_kernels ? runtime::held_until_idle(std::move(owner), processor) : std::move(owner);
  return Tensor(std::move(tensor));
}

Tensor Tensor::weak(DType dtype, const void* value) {
  Tensor tensor = copy_of(dtype, value, 1, {});
  std::const_pointer_cast<TensorData>(tensor.data_)->weak = true;
  return tensor;
}

Tensor Tensor::copy_of(DType dtype, const void* values, std::size_t count, Dims shape) {
  const std::size_t bytes = runtime::dense_bytes("tensor", dtype, shape.values_);
  if (const std::size_t room = bytes / static_cast<std::size_t>(ir::byte_width(dtype)); room != count) {
    throw ShapeError(fmt::format("tensor: the shape {} holds {} values, but {} were given",
                                 runtime::shape_text(shape.values_), room, count));
  }
  Tensor tensor = empty(dtype, std::move(shape));
  runtime::host_processor().copy(tensor.data_->data, values, bytes);
  return tensor;
}

DType Tensor::dtype() const { return TensorData::of(*this).dtype; }
const std::vector<std::int64_t>& Tensor::shape() const { return TensorData::of(*this).shape; }
const std::vector<std::int64_t>& Tensor::strides() const { return TensorData::of(*this).strides; }
int Tensor::rank() const { return static_cast<int>(shape().size()); }
std::int64_t Tensor::size() const { return TensorData::of(*this).view().count(); }
Device Tensor::device() const { return TensorData::of(*this).device; }
bool Tensor::is_contiguous() const { return TensorData::of(*this).view().is_dense(); }

void Tensor::wait() const {
  const TensorData& tensor = TensorData::of(*this);
  if (!runtime::on_gpu(tensor)) return;
  runtime::processor_of(tensor.device).synchronise();
  for (const auto& outcome : tensor.pending) outcome->check();
}

void* Tensor::data() const {
  wait();
  return data_->data;
}

void Tensor::read(DType dtype, void* values, std::size_t count) const {
  if (dtype != this->dtype()) {
    throw TypeError(fmt::format("tensor: cannot read {} values as {}", ir::name_of(this->dtype()), ir::name_of(dtype)));
  }
  if (count != static_cast<std::size_t>(size())) {
    throw ShapeError(
        fmt::format("item: a tensor of shape {} has {} values, not one", runtime::shape_text(shape()), size()));
  }
  runtime::read_values(values, *this);
}

Tensor Tensor::to(Device device) const {
  const Device home = runtime::processor_of(device).device();
  if (home == this->device() || device.kind() == Device::Kind::automatic) return *this;
  Tensor moved = empty(dtype(), shape(), home);
  runtime::copy_into(moved, *this);
  return moved;
}

Tensor Tensor::copy() const {
  Tensor twin = empty(dtype(), shape(), device());
  runtime::copy_into(twin, *this);
  return twin;
}

}  // namespace abreast
