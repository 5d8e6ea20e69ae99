// The CUDA driver API, loaded at first use. The declarations are our own, so that no toolkit is needed to build.
#pragma once

#include <cstddef>
#include <string>

#include "ir/target.h"

namespace abreast::runtime::cuda {

using Result = int;
using ContextHandle = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Stream = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using Graph = struct OpaqueGraph*;
using GraphExec = struct OpaqueGraphExec*;

inline constexpr Result success = 0, out_of_memory = 2, not_ready = 600;

/// All work goes to the default stream, as that of most CUDA programs and of PyTorch does. So it is ordered with
/// theirs, and memory can be reused as soon as the last work on it has been issued.
inline constexpr Stream main_stream = nullptr;  // NOLINT(misc-misplaced-const)
inline constexpr unsigned non_blocking_stream = 1, untimed_event = 2, portable_and_mapped = 3;
inline constexpr int relaxed_capture = 2;
/// Those past it are not used.
inline constexpr int most_gpus = 64;

namespace attribute {
inline constexpr int multiprocessors = 16, major = 75, minor = 76, f32_to_f64_speed = 87, most_shared_bytes = 97;
inline constexpr int kernel_static_shared_bytes = 1, kernel_dynamic_shared_bytes = 8;
}  // namespace attribute

/// A CUdeviceptr is passed as a pointer, which it is in all but name.
struct Driver {
  Result (*init)(unsigned flags);
  Result (*version)(int* version);
  Result (*error_name)(Result error, const char** name);
  Result (*error_text)(Result error, const char** text);
  Result (*device_count)(int* count);
  Result (*device)(int* device, int index);
  Result (*device_name)(char* name, int room, int device);
  Result (*device_attribute)(int* value, int attribute, int device);

  Result (*retain_primary_context)(ContextHandle* context, int device);
  Result (*current_context)(ContextHandle* context);
  Result (*set_context)(ContextHandle context);

  Result (*memory_info)(std::size_t* free, std::size_t* total);
  Result (*allocate)(void** data, std::size_t bytes);
  Result (*free)(void* data);
  Result (*allocate_pinned)(void** data, std::size_t bytes, unsigned flags);
  Result (*copy_to_device)(void* to, const void* from, std::size_t bytes, Stream stream);
  Result (*copy_to_host)(void* to, const void* from, std::size_t bytes, Stream stream);
  Result (*copy_on_device)(void* to, const void* from, std::size_t bytes, Stream stream);
  Result (*fill)(void* data, unsigned char value, std::size_t bytes, Stream stream);

  Result (*load_module)(Module* module, const void* image);
  Result (*unload_module)(Module module);
  Result (*find_kernel)(void** kernel, Module module, const char* name);
  Result (*kernel_attribute)(int* value, int attribute, void* kernel);
  Result (*set_kernel_attribute)(void* kernel, int attribute, int value);
  Result (*launch)(void* kernel, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, unsigned threads_x,
                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, Stream stream, void** parameters,
                   void** extra);
  Result (*launch_cooperatively)(void* kernel, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                                 unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                                 Stream stream, void** parameters);

  Result (*create_stream)(Stream* stream, unsigned flags);
  Result (*query_stream)(Stream stream);
  Result (*synchronise_stream)(Stream stream);
  Result (*stream_wait)(Stream stream, EventHandle event, unsigned flags);
  Result (*create_event)(EventHandle* event, unsigned flags);
  Result (*destroy_event)(EventHandle event);
  Result (*record_event)(EventHandle event, Stream stream);
  Result (*synchronise_event)(EventHandle event);
  Result (*elapsed_milliseconds)(float* milliseconds, EventHandle start, EventHandle end);

  Result (*begin_capture)(Stream stream, int mode);
  Result (*end_capture)(Stream stream, Graph* graph);
  Result (*instantiate_graph)(GraphExec* exec, Graph graph, unsigned long long flags);
  Result (*launch_graph)(GraphExec exec, Stream stream);
  Result (*destroy_graph)(Graph graph);
  Result (*destroy_graph_exec)(GraphExec exec);
};

/// Loaded and initialised. Throws DeviceError, saying what is missing, if it cannot be.
const Driver& driver();
/// Whether the driver's library is there. It stays uninitialised: that takes long, and is lost to forked children.
bool driver_installed();
/// 12040 for CUDA 12.4. It must be installed, and stays uninitialised.
int driver_version();
/// 0 if there is no driver.
int gpu_count();
/// These make no context. They throw DeviceError if there is no such GPU.
int device_of(int index);
ir::Target target_of(int index);
std::string name_of(int index);

[[noreturn]] void raise(Result result, const char* doing);
inline void check(Result result, const char* doing) {
  if (result != success) raise(result, doing);
}

}  // namespace abreast::runtime::cuda
