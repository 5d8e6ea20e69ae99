#include "runtime/cuda/driver.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "abreast/error.h"
#include "runtime/fork.h"
#include "runtime/shared_library.h"

namespace abreast::runtime::cuda {
namespace {

Driver bind_driver() {
  if (ABREAST_CUDA == 0) {
    throw DeviceError("device: this build of Abreast has no CUDA back end; build it with -DABREAST_CUDA=ON");
  }
  const SharedLibrary library("the CUDA driver", {"libcuda.so.1"}, "install NVIDIA's driver, or run on the CPU");
  Driver api = {};
  library.bind(api.init, "cuInit");
  library.bind(api.version, "cuDriverGetVersion");
  library.bind(api.error_name, "cuGetErrorName");
  library.bind(api.error_text, "cuGetErrorString");
  library.bind(api.device_count, "cuDeviceGetCount");
  library.bind(api.device, "cuDeviceGet");
  library.bind(api.device_name, "cuDeviceGetName");
  library.bind(api.device_attribute, "cuDeviceGetAttribute");
  library.bind(api.retain_primary_context, "cuDevicePrimaryCtxRetain");
  library.bind(api.current_context, "cuCtxGetCurrent");
  library.bind(api.set_context, "cuCtxSetCurrent");
  library.bind(api.memory_info, "cuMemGetInfo_v2");
  library.bind(api.allocate, "cuMemAlloc_v2");
  library.bind(api.free, "cuMemFree_v2");
  library.bind(api.allocate_pinned, "cuMemHostAlloc");
  library.bind(api.copy_to_device, "cuMemcpyHtoDAsync_v2");
  library.bind(api.copy_to_host, "cuMemcpyDtoHAsync_v2");
  library.bind(api.copy_on_device, "cuMemcpyDtoDAsync_v2");
  library.bind(api.fill, "cuMemsetD8Async");
  library.bind(api.load_module, "cuModuleLoadData");
  library.bind(api.unload_module, "cuModuleUnload");
  library.bind(api.find_kernel, "cuModuleGetFunction");
  library.bind(api.kernel_attribute, "cuFuncGetAttribute");
  library.bind(api.set_kernel_attribute, "cuFuncSetAttribute");
  library.bind(api.launch, "cuLaunchKernel");
  library.bind(api.launch_cooperatively, "cuLaunchCooperativeKernel");
  library.bind(api.create_stream, "cuStreamCreate");
  library.bind(api.query_stream, "cuStreamQuery");
  library.bind(api.synchronise_stream, "cuStreamSynchronize");
  library.bind(api.stream_wait, "cuStreamWaitEvent");
  library.bind(api.create_event, "cuEventCreate");
  library.bind(api.destroy_event, "cuEventDestroy_v2");
  library.bind(api.record_event, "cuEventRecord");
  library.bind(api.synchronise_event, "cuEventSynchronize");
  library.bind(api.elapsed_milliseconds, "cuEventElapsedTime");
  library.bind(api.begin_capture, "cuStreamBeginCapture_v2");
  library.bind(api.end_capture, "cuStreamEndCapture");
  library.bind(api.instantiate_graph, "cuGraphInstantiateWithFlags");
  library.bind(api.launch_graph, "cuGraphLaunch");
  library.bind(api.destroy_graph, "cuGraphDestroy");
  library.bind(api.destroy_graph_exec, "cuGraphExecDestroy");
  return api;
}

std::string describe(const Driver& api, Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (api.error_name(result, &name) != success || api.error_text(result, &text) != success) {
    return fmt::format("CUDA error {}", result);
  }
  return fmt::format("{} ({})", text, name);
}

struct Attempt {
  Driver api = {};
  /// Empty if it worked.
  std::string problem;
  /// Of the process that started the driver, which alone can use it.
  int generation = fork_generation();
};

Attempt load() {
  try {
    return {bind_driver(), ""};
  } catch (const DeviceError& error) {
    return {{}, error.what()};
  }
}

Attempt initialise() {
  const Attempt& loaded = made_once<load>();
  if (!loaded.problem.empty()) return loaded;
  const Result error = loaded.api.init(0);
  return {loaded.api, error == success ? "" : "device: the CUDA driver does not start: " + describe(loaded.api, error)};
}

}  // namespace

const Driver& driver() {
  const Attempt& attempt = made_once<initialise>();
  if (!attempt.problem.empty()) throw DeviceError(attempt.problem);
  if (attempt.generation != fork_generation()) {
    throw DeviceError("device: CUDA does not work in the forked child of a process that used it; run on the CPU");
  }
  return attempt.api;
}

bool driver_installed() { return made_once<load>().problem.empty(); }

int driver_version() {
  int version = 0;
  made_once<load>().api.version(&version);
  return version;
}

int gpu_count() {
  const Attempt& attempt = made_once<initialise>();
  int count = 0;
  const bool usable = attempt.problem.empty() && attempt.generation == fork_generation();
  return usable && attempt.api.device_count(&count) == success ? count : 0;
}

int device_of(int index) {
  const Driver& api = driver();
  if (index < 0 || index >= std::min(gpu_count(), most_gpus)) {
    throw DeviceError(fmt::format("device: there is no cuda:{}; this process has {} GPUs", index, gpu_count()));
  }
  int device = 0;
  check(api.device(&device, index), "finding the GPU");
  return device;
}

ir::Target target_of(int index) {
  const auto ask = [device = device_of(index)](int which) {
    int value = 0;
    check(driver().device_attribute(&value, which, device), "asking about the GPU");
    return value;
  };
  ir::Target target = ir::Target::cuda();
  target.processors = ask(attribute::multiprocessors);
  target.compute_capability = (10 * ask(attribute::major)) + ask(attribute::minor);
  target.shared_bytes = ask(attribute::most_shared_bytes);
  target.f64_slowdown = ask(attribute::f32_to_f64_speed);
  return target;
}

std::string name_of(int index) {
  std::array<char, 256> name = {};
  check(driver().device_name(name.data(), name.size() - 1, device_of(index)), "asking the GPU's name");
  return name.data();
}

void raise(Result result, const char* doing) {
  throw DeviceError(fmt::format("device: {} failed: {}", doing, describe(driver(), result)));
}

}  // namespace abreast::runtime::cuda
