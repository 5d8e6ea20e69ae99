#include "runtime/processor.h"

#include <fmt/format.h>

#include "runtime/cuda/gpu.h"

namespace abreast::runtime {

Buffer Processor::allocate(std::string_view op, DType dtype, Extents shape) {
  Buffer buffer = memory().allocate(dense_bytes(op, dtype, shape));
  if (!buffer) out_of_memory(op, dtype, shape);
  return buffer;
}

void Processor::out_of_memory(std::string_view op, DType dtype, Extents shape) {
  throw MemoryError(fmt::format(
      "{}: out of memory on {}: a tensor of type {} and shape {} needs {} bytes, and {} are available", op,
      device().name(), ir::name_of(dtype), shape_text(shape), dense_bytes(op, dtype, shape), memory().available()));
}

Processor& processor_of(Device device) {
  if (device.kind() == Device::Kind::cuda) return cuda::Gpu::open(device.index());
  return host_processor();
}

}  // namespace abreast::runtime
