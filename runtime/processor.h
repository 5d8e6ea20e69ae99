// What the runtime needs of a device. runtime/cpu/ and runtime/cuda/ provide it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "abreast/device.h"
#include "ir/target.h"
#include "runtime/layout.h"
#include "runtime/memory.h"
#include "runtime/plan.h"
#include "runtime/status.h"

namespace abreast::runtime {

/// Machine code on a device, unloaded with its last owner.
struct LoadedKernel {
  void* entry = nullptr;
  std::shared_ptr<void> owner;
};

// The commands of a plan, with their sizes and addresses filled in.

struct Launch {
  void* entry = nullptr;
  int threads = 1;
  std::int64_t blocks = 0, shared_bytes = 0, grain = 1;
  std::span<void* const> buffers;
  std::span<const std::int64_t> scalars;
  bool is_cooperative = false;
};

/// No extent is 0, and each `leading` is at least the length of a stored row.
struct Product {
  struct Operand {
    const void* data = nullptr;
    std::int64_t leading = 0, batch_stride = 0;
    bool transposed = false;
    bool operator==(const Operand&) const = default;
  };
  DType dtype = f64;
  std::int64_t batch = 0, m = 0, n = 0, k = 0;
  Operand a, b;
  void* c = nullptr;
  bool operator==(const Product&) const = default;
};

/// No extent that the kind uses is 0.
struct Factoring {
  const command::Factorisation* what = nullptr;
  std::int64_t batch = 0;
  int m = 0, n = 0, k = 0;
  std::span<void* const> operands, results;
};

/// Neither the batch nor the length is 0.
struct Transform {
  using Kind = command::Fourier::Kind;

  Kind kind = Kind::Forward;
  DType dtype = f64;
  std::int64_t batch = 0, length = 0;
  void *operand = nullptr, *result = nullptr;

  /// The real or complex numbers in a row.
  std::int64_t operand_row() const { return kind == Kind::ToReal ? (length / 2) + 1 : length; }
  std::int64_t result_row() const { return kind == Kind::FromReal ? (length / 2) + 1 : length; }
  std::int64_t operand_row_bytes() const { return operand_row() * bytes_of_number(kind == Kind::FromReal); }
  std::int64_t result_row_bytes() const { return result_row() * bytes_of_number(kind == Kind::ToReal); }
  std::int64_t bytes_of_number(bool is_real) const { return std::int64_t{is_real ? 1 : 2} * ir::byte_width(dtype); }
};

/// The work of one call, done in order: at once on the CPU, and some time later on a GPU. Any member may throw the
/// failure of an earlier kernel.
class Queue {
 public:
  virtual ~Queue() = default;
  /// Empty if there is no room.
  virtual Buffer allocate(std::size_t bytes) = 0;
  virtual void release(Buffer buffer) = 0;
  virtual void zero(void* data, std::size_t bytes) = 0;
  virtual void launch(const Launch& launch) = 0;
  virtual void multiply(const Product& product) = 0;
  virtual void factorise(const Factoring& factoring) = 0;
  virtual void transform(const Transform& transform) = 0;
  virtual std::int64_t read(const void* scalar) = 0;
  /// Around an outermost loop, whose work is likely to come again.
  virtual void begin_loop() {}
  virtual void end_loop() {}
  /// The seconds that the device spends on what `work` gives it.
  virtual double time(const std::function<void()>& work) = 0;
};

class Executable;
class KernelSet;
struct Run;

class Processor {
 public:
  /// What a processor keeps from one call of a plan to the next.
  struct Notes {
    virtual ~Notes() = default;
  };

  virtual ~Processor() = default;
  virtual Device device() const = 0;
  virtual ir::Target target() const = 0;
  virtual Pool& memory() = 0;
  virtual LoadedKernel load(const Toolchain& toolchain, const std::string& binary) = 0;
  virtual std::unique_ptr<Notes> make_notes(const Plan& /*plan*/) { return nullptr; }
  /// Calls `execute` with a queue of its own kind.
  virtual void run(Executable& executable, Run& run) = 0;

  // These are ordered with the work of all queues. Host memory is the caller's again as soon as they return.

  /// Makes a dense copy of host memory.
  virtual void upload(void* to, const Strided& from) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void zero(void* data, std::size_t bytes) = 0;
  virtual void synchronise() = 0;

  /// An upload to memory that no work is using, which overlaps other work.
  virtual void upload_beside(void* to, const Strided& from) { upload(to, from); }
  /// Calling the result makes later work wait for those uploads that have begun by now.
  virtual std::function<void()> mark_uploads() {
    return [] {};
  }
  /// Later work waits for what is in a user's stream now, and the other way round.
  virtual void follow_stream(void* /*stream*/) {}
  virtual void lead_stream(void* /*stream*/) {}

  /// Throws ShapeError or DeviceError, naming `op`, if the size overflows or there is no room.
  Buffer allocate(std::string_view op, DType dtype, Extents shape);
  [[noreturn]] void out_of_memory(std::string_view op, DType dtype, Extents shape);
};

/// The host serves every device that is not a GPU. Throws DeviceError for a GPU that is not there.
Processor& processor_of(Device device);
Processor& host_processor();
/// Throws DeviceError in a build with no CPU back end.
std::string host_blas_version();

}  // namespace abreast::runtime
