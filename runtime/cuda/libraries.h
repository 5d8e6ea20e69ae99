// cuBLAS and cuSOLVER, each loaded at its first use. Their matrices lie by columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>

#include "runtime/cuda/driver.h"
#include "runtime/processor.h"

namespace abreast::runtime::cuda {

using BlasHandle = struct OpaqueBlas*;
using SolverHandle = struct OpaqueSolver*;
using SolverOptions = struct OpaqueSolverOptions*;
using JacobiOptions = struct OpaqueJacobiOptions*;

inline constexpr int as_stored = 0, as_transposed = 1;
inline constexpr int lower_triangle = 0, upper_triangle = 1;
inline constexpr int stored_diagonal = 0, unit_diagonal = 1;
inline constexpr int on_the_left = 0, on_the_right = 1;
inline constexpr int without_vectors = 0, with_vectors = 1;

// The routines for one element type, which each `void*` here points to.

struct BlasRoutines {
  using Int = std::int64_t;
  int (*gemm)(BlasHandle, int a_op, int b_op, Int m, Int n, Int k, const void* alpha, const void* a, Int lda,
              const void* b, Int ldb, const void* beta, void* c, Int ldc);
  int (*gemm_batched)(BlasHandle, int a_op, int b_op, Int m, Int n, Int k, const void* alpha, const void* a, Int lda,
                      Int a_stride, const void* b, Int ldb, Int b_stride, const void* beta, void* c, Int ldc,
                      Int c_stride, Int batch);
  int (*trsm)(BlasHandle, int side, int triangle, int op, int diagonal, int m, int n, const void* alpha, const void* a,
              int lda, void* b, int ldb);
  int (*trsm_batched)(BlasHandle, int side, int triangle, int op, int diagonal, int m, int n, const void* alpha,
                      void* const* a, int lda, void* const* b, int ldb, int batch);
  int (*getrf_batched)(BlasHandle, int n, void* const* a, int lda, int* pivots, int* infos, int batch);
  int (*geqrf_batched)(BlasHandle, int m, int n, void* const* a, int lda, void* const* scales, int* host_info,
                       int batch);
};

struct SolverRoutines {
  int (*getrf_size)(SolverHandle, int m, int n, void* a, int lda, int* size);
  int (*getrf)(SolverHandle, int m, int n, void* a, int lda, void* work, int* pivots, int* info);
  int (*potrf_size)(SolverHandle, int triangle, int n, void* a, int lda, int* size);
  int (*potrf)(SolverHandle, int triangle, int n, void* a, int lda, void* work, int size, int* info);
  int (*potrf_batched)(SolverHandle, int triangle, int n, void** a, int lda, int* infos, int batch);
  int (*geqrf_size)(SolverHandle, int m, int n, void* a, int lda, int* size);
  int (*geqrf)(SolverHandle, int m, int n, void* a, int lda, void* scales, void* work, int size, int* info);
  int (*orgqr_size)(SolverHandle, int m, int n, int k, const void* a, int lda, const void* scales, int* size);
  int (*orgqr)(SolverHandle, int m, int n, int k, void* a, int lda, const void* scales, void* work, int size,
               int* info);
  int (*syevd_size)(SolverHandle, int job, int triangle, int n, const void* a, int lda, const void* values, int* size);
  int (*syevd)(SolverHandle, int job, int triangle, int n, void* a, int lda, void* values, void* work, int size,
               int* info);
  int (*gesvdj_size)(SolverHandle, int job, int reduced, int m, int n, const void* a, int lda, const void* values,
                     const void* u, int ldu, const void* v, int ldv, int* size, JacobiOptions);
  int (*gesvdj)(SolverHandle, int job, int reduced, int m, int n, void* a, int lda, void* values, void* u, int ldu,
                void* v, int ldv, void* work, int size, int* info, JacobiOptions);
};

/// These take the element type as an argument, and need CUDA 12.6.2.
struct BatchedEigenRoutines {
  using Int = std::int64_t;
  int (*size)(SolverHandle, SolverOptions, int job, int triangle, Int n, int a_type, const void* a, Int lda,
              int values_type, const void* values, int compute_type, std::size_t* device_bytes, std::size_t* host_bytes,
              Int batch);
  int (*solve)(SolverHandle, SolverOptions, int job, int triangle, Int n, int a_type, void* a, Int lda, int values_type,
               void* values, int compute_type, void* device_work, std::size_t device_bytes, void* host_work,
               std::size_t host_bytes, int* infos, Int batch);
};

const BlasRoutines& blas(DType dtype);
const SolverRoutines& solver(DType dtype);
const BatchedEigenRoutines& batched_eigen();
inline int data_type(DType dtype) { return dtype == f32 ? 0 : 1; }
/// Numbers on the host, as an alpha or a beta.
const void* one(DType dtype);
const void* minus_one(DType dtype);

void check_blas(int status, const char* routine);
void check_solver(int status, const char* routine);

/// One GPU's handles. Their work shares one workspace, so a user holds `mutex` until all its work is issued.
struct Libraries {
  struct Solver {
    SolverHandle handle = nullptr;
    SolverOptions options = nullptr;
    JacobiOptions jacobi = nullptr;
  };

  explicit Libraries(Processor& gpu) : gpu_(&gpu) {}
  BlasHandle blas_on(Stream stream);
  /// On the main stream.
  const Solver& solver();
  void multiply(const Product& product, Stream stream);

  std::mutex mutex;

 private:
  Processor* gpu_;
  BlasHandle blas_ = nullptr;
  Stream blas_stream_ = main_stream;
  Buffer workspace_;
  Solver solver_;
};

/// These load the library. They throw DeviceError if it is missing.
std::string blas_version();
std::string solver_version();

}  // namespace abreast::runtime::cuda
