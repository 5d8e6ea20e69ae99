// LLVM would take this from glibc 2.36, and that alone would keep the wheel from Ubuntu 22.04.
#include <stdint.h>
#include <sys/random.h>

__attribute__((visibility("hidden"))) uint32_t arc4random(void) {
  uint32_t bits = 0;
  return getrandom(&bits, sizeof bits, 0) == sizeof bits ? bits : 0;
}
