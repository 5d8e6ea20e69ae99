// For LD_PRELOAD: a slow product in place of OpenBLAS's, which counts how many callers are inside it at once.
#include <stdatomic.h>
#include <unistd.h>

static atomic_int inside;
atomic_int most_inside;

void cblas_dgemm(void) {
  const int now = ++inside;
  for (int most = most_inside; most < now && !atomic_compare_exchange_weak(&most_inside, &most, now);) {
  }
  usleep(200000);
  --inside;
}
