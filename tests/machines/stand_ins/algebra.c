// A cuBLAS, or a cuSOLVER, of version MAJOR.MINOR whose routines do nothing.
int cublasGetProperty(int part, int* value) { return *value = part == 0 ? MAJOR : part == 1 ? MINOR : 0, 0; }
int cusolverGetProperty(int part, int* value) { return cublasGetProperty(part, value); }
int cublasCreate_v2(void** handle) { return *handle = (void*)1, 0; }
int cublasSetStream_v2(void) { return 0; }
int cublasSetWorkspace_v2(void) { return 0; }

#define DOES_NOTHING(name)              \
  int cublasS##name(void) { return 0; } \
  int cublasD##name(void) { return 0; }
DOES_NOTHING(gemm_v2_64)
DOES_NOTHING(gemmStridedBatched_64)
DOES_NOTHING(trsm_v2)
DOES_NOTHING(trsmBatched)
DOES_NOTHING(getrfBatched)
DOES_NOTHING(geqrfBatched)
