// An NVRTC of version MAJOR.MINOR for the GPUs in ARCHITECTURES. Its machine code is a line that names both. Like the
// real one, it asks the loader for its builtins library by name alone.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_OPTION = 5, BUILTIN_FAILURE = 7, OUTPUT_BYTES = 64 };
static const int architectures[] = {ARCHITECTURES};
static const int count = sizeof architectures / sizeof *architectures;

int nvrtcVersion(int* major, int* minor) { return *major = MAJOR, *minor = MINOR, SUCCESS; }
int nvrtcGetNumSupportedArchs(int* number) { return *number = count, SUCCESS; }
int nvrtcGetSupportedArchs(int* list) { return memcpy(list, architectures, sizeof architectures), SUCCESS; }
const char* nvrtcGetErrorString(int error) { return error == INVALID_OPTION ? "a bad option" : "no builtins"; }
int nvrtcCreateProgram(char** program) { return *program = calloc(OUTPUT_BYTES, 1), SUCCESS; }
int nvrtcDestroyProgram(char** program) { return free(*program), SUCCESS; }

int nvrtcCompileProgram(char* program, int option_count, const char* const* options) {
  char builtins[OUTPUT_BYTES];
  sprintf(builtins, "libnvrtc-builtins.so.%d.%d", MAJOR, MINOR);
  if (!dlopen(builtins, RTLD_NOW)) return BUILTIN_FAILURE;
  int wanted = 0;
  for (int i = 0; i < option_count; ++i) sscanf(options[i], "--gpu-architecture=sm_%d", &wanted);
  for (int i = 0; i < count; ++i) {
    if (architectures[i] == wanted) return sprintf(program, "CUDA %d sm_%d", MAJOR, wanted), SUCCESS;
  }
  return INVALID_OPTION;
}

#define OUTPUT(name)                                                                                           \
  int nvrtcGet##name##Size(const char* program, size_t* size) { return *size = strlen(program) + 1, SUCCESS; } \
  int nvrtcGet##name(const char* program, char* text) { return strcpy(text, program), SUCCESS; }
OUTPUT(ProgramLog)
OUTPUT(CUBIN)
OUTPUT(PTX)
