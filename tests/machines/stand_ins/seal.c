// For LD_AUDIT: hides every library of NVIDIA's that lies outside the folder STAND_IN_ROOT.
#define _GNU_SOURCE
#include <link.h>
#include <stdlib.h>
#include <string.h>

unsigned la_version(unsigned version) { return version; }

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  const char* file = strrchr(name, '/');
  const int is_nvidias = file && (strncmp(file, "/libcu", 6) == 0 || strncmp(file, "/libnv", 6) == 0);
  const char* root = getenv("STAND_IN_ROOT");
  return is_nvidias && strncmp(name, root, strlen(root)) != 0 ? NULL : (char*)name;
}
