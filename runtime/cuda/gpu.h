#pragma once

#include <memory>
#include <string>

#include "runtime/cuda/context.h"
#include "runtime/cuda/helper_kernels.h"
#include "runtime/cuda/libraries.h"
#include "runtime/cuda/staging.h"
#include "runtime/cuda/status_board.h"
#include "runtime/processor.h"

namespace abreast::runtime::cuda {

/// One GPU, open from its first use until the process ends.
class Gpu final : public Processor {
 public:
  /// Throws DeviceError if there is no such GPU.
  static Gpu& open(int index);

  Device device() const override { return Device::cuda(index_); }
  ir::Target target() const override { return target_; }
  Pool& memory() override { return *memory_; }
  LoadedKernel load(const Toolchain& toolchain, const std::string& binary) override;
  std::unique_ptr<Notes> make_notes(const Plan& plan) override;
  void run(Executable& executable, Run& run) override;

  void upload(void* to, const Strided& from) override;
  void download(void* to, const void* from, std::size_t bytes) override;
  void copy(void* to, const void* from, std::size_t bytes) override;
  void zero(void* data, std::size_t bytes) override;
  void synchronise() override;
  void upload_beside(void* to, const Strided& from) override;
  std::function<void()> mark_uploads() override;
  void follow_stream(void* stream) override;
  void lead_stream(void* stream) override;

  Context& context() { return context_; }
  StatusBoard& statuses() { return statuses_; }
  /// For the kernels of plans that cannot fail.
  Status* unused_status() const { return unused_status_; }
  Libraries& libraries() { return libraries_; }
  /// Guarded by the libraries' mutex, as the capture stream is.
  HelperKernels& helpers() { return helpers_; }
  Stream capture_stream() const { return capture_stream_; }

 private:
  explicit Gpu(int index);
  void upload_on(Stream stream, void* to, const Strided& from);

  int index_;
  Context context_;
  ir::Target target_;
  std::unique_ptr<Pool> memory_;
  StatusBoard statuses_;
  Status* unused_status_ = nullptr;
  /// Copies on the upload stream have their own, so that results can come back meanwhile.
  std::unique_ptr<Staging> staging_, side_staging_;
  Libraries libraries_;
  HelperKernels helpers_;
  Stream upload_stream_ = nullptr, capture_stream_ = nullptr;
};

}  // namespace abreast::runtime::cuda
