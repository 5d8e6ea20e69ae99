// Calls on memory that PyTorch or XLA owns. They are ordered in the owner's stream, which keeps that memory valid.
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "callable.h"
#include "xla.h"

namespace abreast::python {
namespace {

using Integers = std::vector<std::int64_t>;

/// A function for one device.
class ForeignCall {
 public:
  explicit ForeignCall(Function function) : function_(std::move(function)) {
    for (const Expr& input : function_.inputs()) inputs_.push_back(input.dtype());
    for (const Expr& output : function_.outputs()) outputs_.push_back(output.dtype());
  }

  /// An argument is (address, shape, strides, whether on the GPU), and a result is (address, shape).
  void on_addresses(const nb::list& arguments, const nb::list& results, Device device, std::uintptr_t stream) const {
    std::vector<Tensor> tensors;
    for (const nb::handle argument : arguments) {
      const DType dtype = inputs_.at(tensors.size());
      const auto [address, shape, strides, is_there] =
          nb::cast<std::tuple<std::uintptr_t, Integers, Integers, bool>>(argument);
      tensors.push_back(Tensor::borrow(pointer(address), dtype, shape, strides, is_there ? device : Device::cpu()));
    }
    CallOptions options = {.stream = pointer(stream), .wait = Wait::never};
    for (const nb::handle result : results) {
      const auto [address, shape] = nb::cast<std::tuple<std::uintptr_t, Integers>>(result);
      options.outputs.push_back(
          Tensor::borrow(pointer(address), outputs_.at(options.outputs.size()), shape, {}, device));
    }
    without_gil([&] { function_.call(tensors, options); });
  }

  void on_buffers(const xla::CallFrame& frame, Device device, void* stream) const {
    const auto borrowed = [&](const xla::Buffers& list, const std::vector<DType>& types) {
      std::vector<Tensor> tensors;
      for (const xla::Buffer* buffer : std::span(list.buffers, list.count)) {
        const Integers shape(buffer->lengths, buffer->lengths + buffer->rank);
        tensors.push_back(Tensor::borrow(buffer->data, types.at(tensors.size()), shape, {}, device));
      }
      return tensors;
    };
    function_.call(borrowed(frame.arguments, inputs_), {borrowed(frame.results, outputs_), stream, Wait::never});
  }

  /// The same function for another device.
  ForeignCall moved_to(Device device, FunctionOptions options) const {
    options.device = device;
    return ForeignCall(function(function_.inputs(), function_.outputs(), options));
  }

 private:
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python's libraries hand out addresses as numbers
  static void* pointer(std::uintptr_t address) { return reinterpret_cast<void*>(address); }

  Function function_;
  std::vector<DType> inputs_, outputs_;
};

/// A function on whichever device it is called for. XLA's programs name it by its number, and may run at any later
/// time, so it lasts as long as the process.
class Op {
 public:
  static std::int64_t add(const Callable& f) {
    const std::scoped_lock lock(mutex());
    all().push_back(new Op(f));
    return std::ssize(all()) - 1;
  }

  static const ForeignCall& find(std::int64_t number, Device device) {
    const std::scoped_lock lock(mutex());
    if (number < 0 || number >= std::ssize(all())) throw Error("wrap: this program was traced in another process");
    Op& op = *all()[number];
    const auto made = std::ranges::find(op.calls_, device, [](const auto& entry) { return entry.first; });
    if (made != op.calls_.end()) return *made->second;
    return *op.calls_.emplace_back(device, std::make_unique<ForeignCall>(op.model_.moved_to(device, op.options_)))
                .second;
  }

 private:
  explicit Op(const Callable& f) : model_(f.function()), options_(f.options()) {}

  static std::mutex& mutex() {
    static auto* const guard = new std::mutex;
    return *guard;
  }
  static std::vector<Op*>& all() {
    static auto* const ops = new std::vector<Op*>;
    return *ops;
  }

  ForeignCall model_;
  FunctionOptions options_;
  std::vector<std::pair<Device, std::unique_ptr<ForeignCall>>> calls_;
};

bool answers_metadata_request(const xla::CallFrame& frame) {
  xla::Extension* const extension = frame.header.extensions;
  if (extension == nullptr || extension->type != xla::metadata_extension) return false;
  auto& metadata = *reinterpret_cast<xla::MetadataRequest*>(extension)->metadata;
  // XLA refuses a handler that claims to be newer than itself.
  const int minor = std::min(xla::minor_version, frame.api->version.minor);
  metadata.version = {{sizeof(xla::Version)}, xla::major_version, minor};
  metadata.traits = 0;
  metadata.state_type = 0;
  return true;
}

/// Its one attribute is the number of an Op.
template <bool OnGpu>
void* xla_handler(xla::CallFrame* frame) noexcept {
  if (answers_metadata_request(*frame)) return nullptr;
  xla::Query<void*> stream = {{sizeof(stream)}, frame->context};
  xla::Query<std::int32_t> gpu = {{sizeof(gpu)}, frame->context};
  if constexpr (OnGpu) {
    if (void* error = frame->api->stream(&stream)) return error;
    if (void* error = frame->api->device(&gpu)) return error;
  }
  try {
    const Device device = OnGpu ? Device::cuda(gpu.answer) : Device::cpu();
    const auto number = *static_cast<const std::int64_t*>(frame->attributes.values[0]->value);
    Op::find(number, device).on_buffers(*frame, device, stream.answer);
    return nullptr;
  } catch (const std::exception& error) {
    xla::ErrorRequest request = {{sizeof(request)}, error.what(), xla::invalid_argument};
    return frame->api->make_error(&request);
  }
}

}  // namespace

void bind_foreign_calls(nb::module_& m) {
  m.def("_add_op", &Op::add, "See abreast/_ops.py.");
  m.def("_call_op",
        [](std::int64_t number, const nb::list& arguments, const nb::list& results, int gpu, std::uintptr_t stream) {
          const Device device = gpu < 0 ? Device::cpu() : Device::cuda(gpu);
          Op::find(number, device).on_addresses(arguments, results, device, stream);
        });
  m.def(
      "_xla_handler",
      [](bool on_gpu) { return nb::capsule(reinterpret_cast<void*>(on_gpu ? xla_handler<true> : xla_handler<false>)); },
      nb::sig("def _xla_handler(on_gpu: bool, /) -> object"));
}

}  // namespace abreast::python
