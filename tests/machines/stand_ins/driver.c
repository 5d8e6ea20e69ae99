// A CUDA driver whose memory is the host's, and whose kernels do nothing. Like the real one, it refuses work from a
// thread with no context, and code that is too new for it or is for another GPU.
//
//   STAND_IN_CUDA        its version, such as 12040
//   STAND_IN_GPUS        the architecture of each GPU, such as "70 90"
//   STAND_IN_F64         how many times slower f64 is than f32
//   STAND_IN_FREE        the largest block that it can allocate
//   STAND_IN_NO_CONTEXT  if set, it makes no context
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, OUT_OF_MEMORY = 2, UNAVAILABLE = 46, NO_DEVICE = 100, BAD_IMAGE = 200, NO_CONTEXT = 201 };

static long setting(const char* name) { return atol(getenv(name)); }

/// 0 past the last GPU.
static int architecture(int device) {
  char* rest = getenv("STAND_IN_GPUS");
  int value = 0;
  for (int i = 0; i <= device; ++i) value = strtol(rest, &rest, 10);
  return value;
}

/// A context is its GPU's number plus one.
static _Thread_local intptr_t context;
#define IN_CONTEXT(result) (context ? (result) : NO_CONTEXT)

int cuInit(unsigned flags) { return architecture(0) ? SUCCESS : NO_DEVICE; }
int cuDriverGetVersion(int* version) { return *version = setting("STAND_IN_CUDA"), SUCCESS; }
/// A real NVRTC 13 asks for this, and crashes if there is no such function.
int cuGetExportTable(void) { return UNAVAILABLE; }
int cuGetErrorName(int error, const char** name) { return *name = "STAND_IN_ERROR", SUCCESS; }

int cuGetErrorString(int error, const char** text) {
  *text = error == OUT_OF_MEMORY ? "out of memory"
          : error == UNAVAILABLE ? "the device is busy"
          : error == NO_DEVICE   ? "no device is detected"
          : error == BAD_IMAGE   ? "the kernel image is invalid"
                                 : "there is no context";
  return SUCCESS;
}

int cuDeviceGetCount(int* count) {
  for (*count = 0; architecture(*count);) ++*count;
  return SUCCESS;
}

int cuDeviceGet(int* device, int index) { return *device = index, SUCCESS; }
int cuDeviceGetName(char* name, int room, int device) { return snprintf(name, room, "Stand-in"), SUCCESS; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  switch (attribute) {
    case 16: *value = 132; break;
    case 75: *value = architecture(device) / 10; break;
    case 76: *value = architecture(device) % 10; break;
    case 87: *value = setting("STAND_IN_F64"); break;
    case 97: *value = 64 << 10; break;
    default: abort();
  }
  return SUCCESS;
}

int cuDevicePrimaryCtxRetain(intptr_t* made, int device) {
  *made = device + 1;
  return getenv("STAND_IN_NO_CONTEXT") ? UNAVAILABLE : SUCCESS;
}

int cuCtxGetCurrent(intptr_t* current) { return *current = context, SUCCESS; }
int cuCtxSetCurrent(intptr_t current) { return context = current, SUCCESS; }

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  *free = setting("STAND_IN_FREE");
  *total = (size_t)16 << 30;
  return IN_CONTEXT(SUCCESS);
}

int cuMemHostAlloc(void** data, size_t bytes) {
  if (posix_memalign(data, 256, bytes) != 0) return OUT_OF_MEMORY;
  memset(*data, 0, bytes);
  return IN_CONTEXT(SUCCESS);
}

int cuMemAlloc_v2(void** data, size_t bytes) {
  return bytes > (size_t)setting("STAND_IN_FREE") ? OUT_OF_MEMORY : cuMemHostAlloc(data, bytes);
}

int cuMemFree_v2(void* data) { return IN_CONTEXT((free(data), SUCCESS)); }
int cuMemsetD8Async(void* data, unsigned char x, size_t bytes) { return IN_CONTEXT((memset(data, x, bytes), SUCCESS)); }

#define COPIES(name) \
  int name(void* to, const void* from, size_t bytes) { return IN_CONTEXT((memmove(to, from, bytes), SUCCESS)); }
COPIES(cuMemcpyHtoDAsync_v2)
COPIES(cuMemcpyDtoHAsync_v2)
COPIES(cuMemcpyDtoDAsync_v2)

/// The stand-in NVRTC's code names its version and its GPU. Any other is taken on trust.
int cuModuleLoadData(void** module, const char* image) {
  int major = 0, wanted = 0;
  *module = (void*)1;
  if (!context) return NO_CONTEXT;
  if (sscanf(image, "CUDA %d sm_%d", &major, &wanted) != 2) return SUCCESS;
  return major <= setting("STAND_IN_CUDA") / 1000 && wanted == architecture(context - 1) ? SUCCESS : BAD_IMAGE;
}

int cuStreamQuery(void) { return getenv("STAND_IN_BUSY") ? 600 : IN_CONTEXT(SUCCESS); }
int cuFuncGetAttribute(int* value) { return *value = 0, IN_CONTEXT(SUCCESS); }
int cuEventElapsedTime(float* milliseconds) { return *milliseconds = 1, IN_CONTEXT(SUCCESS); }
int cuStreamEndCapture(void* stream, void** graph) { return *graph = (void*)1, IN_CONTEXT(SUCCESS); }

#define MAKES_HANDLE(name) \
  int name(void** handle) { return *handle = (void*)1, IN_CONTEXT(SUCCESS); }
MAKES_HANDLE(cuModuleGetFunction)
MAKES_HANDLE(cuStreamCreate)
MAKES_HANDLE(cuEventCreate)
MAKES_HANDLE(cuGraphInstantiateWithFlags)

#define DOES_NOTHING(name) \
  int name(void) { return IN_CONTEXT(SUCCESS); }
DOES_NOTHING(cuModuleUnload)
DOES_NOTHING(cuFuncSetAttribute)
DOES_NOTHING(cuLaunchKernel)
DOES_NOTHING(cuLaunchCooperativeKernel)
DOES_NOTHING(cuStreamSynchronize)
DOES_NOTHING(cuStreamWaitEvent)
DOES_NOTHING(cuEventDestroy_v2)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuEventSynchronize)
DOES_NOTHING(cuStreamBeginCapture_v2)
DOES_NOTHING(cuGraphLaunch)
DOES_NOTHING(cuGraphDestroy)
DOES_NOTHING(cuGraphExecDestroy)
