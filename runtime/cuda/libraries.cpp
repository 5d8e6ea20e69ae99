#include "runtime/cuda/libraries.h"

#include <fmt/format.h>

#include "runtime/cuda/toolkit.h"

namespace abreast::runtime::cuda {
namespace {

const SharedLibrary& blas_library() {
  static const SharedLibrary* const library = new SharedLibrary(Toolkit::chosen().load_blas());
  return *library;
}

const SharedLibrary& solver_library() {
  static const SharedLibrary* const library = [] {
    // It is linked to cuBLAS, and must share ours.
    blas_library();
    return new SharedLibrary(Toolkit::chosen().load_solver());
  }();
  return *library;
}

BlasRoutines bind_blas(char type) {
  const auto bind = [&](auto& routine, const char* name) {
    blas_library().bind(routine, fmt::format("cublas{}{}", type, name).c_str());
  };
  BlasRoutines routines = {};
  bind(routines.gemm, "gemm_v2_64");
  bind(routines.gemm_batched, "gemmStridedBatched_64");
  bind(routines.trsm, "trsm_v2");
  bind(routines.trsm_batched, "trsmBatched");
  bind(routines.getrf_batched, "getrfBatched");
  bind(routines.geqrf_batched, "geqrfBatched");
  return routines;
}

SolverRoutines bind_solver(char type) {
  const auto bind = [&](auto& routine, const char* name) {
    solver_library().bind(routine, fmt::format("cusolverDn{}{}", type, name).c_str());
  };
  SolverRoutines routines = {};
  bind(routines.getrf_size, "getrf_bufferSize");
  bind(routines.getrf, "getrf");
  bind(routines.potrf_size, "potrf_bufferSize");
  bind(routines.potrf, "potrf");
  bind(routines.potrf_batched, "potrfBatched");
  bind(routines.geqrf_size, "geqrf_bufferSize");
  bind(routines.geqrf, "geqrf");
  bind(routines.orgqr_size, "orgqr_bufferSize");
  bind(routines.orgqr, "orgqr");
  bind(routines.syevd_size, "syevd_bufferSize");
  bind(routines.syevd, "syevd");
  bind(routines.gesvdj_size, "gesvdj_bufferSize");
  bind(routines.gesvdj, "gesvdj");
  return routines;
}

template <class... Arguments>
void call_blas(const char* name, Arguments... arguments) {
  check_blas(blas_library().symbol<int (*)(Arguments...)>(name)(arguments...), name);
}

template <class... Arguments>
void call_solver(const char* name, Arguments... arguments) {
  check_solver(solver_library().symbol<int (*)(Arguments...)>(name)(arguments...), name);
}

template <int Value>
const void* number(DType dtype) {
  static constexpr float as_f32 = Value;
  static constexpr double as_f64 = Value;
  return dtype == f32 ? static_cast<const void*>(&as_f32) : &as_f64;
}

std::string version_of(const SharedLibrary& library, const char* get_property) {
  // Properties 0 to 2 are the major version, the minor one and the patch level.
  std::array<int, 3> parts = {};
  for (int part = 0; part < 3; ++part) library.symbol<int (*)(int, int*)>(get_property)(part, &parts[part]);
  return fmt::format("{} ({})", fmt::join(parts, "."), library.path().native());
}

}  // namespace

const BlasRoutines& blas(DType dtype) {
  static const BlasRoutines for_f32 = bind_blas('S'), for_f64 = bind_blas('D');
  return dtype == f32 ? for_f32 : for_f64;
}

const SolverRoutines& solver(DType dtype) {
  static const SolverRoutines for_f32 = bind_solver('S'), for_f64 = bind_solver('D');
  return dtype == f32 ? for_f32 : for_f64;
}

const BatchedEigenRoutines& batched_eigen() {
  static const BatchedEigenRoutines routines = [] {
    BatchedEigenRoutines bound = {};
    solver_library().bind(bound.size, "cusolverDnXsyevBatched_bufferSize");
    solver_library().bind(bound.solve, "cusolverDnXsyevBatched");
    return bound;
  }();
  return routines;
}

const void* one(DType dtype) { return number<1>(dtype); }
const void* minus_one(DType dtype) { return number<-1>(dtype); }

void check_blas(int status, const char* routine) {
  if (status == 0) return;
  const char* text = blas_library().symbol<const char* (*)(int)>("cublasGetStatusString")(status);
  throw DeviceError(fmt::format("device: cuBLAS's {} failed: {}", routine, text));
}

void check_solver(int status, const char* routine) {
  if (status != 0) throw DeviceError(fmt::format("device: cuSOLVER's {} failed with status {}", routine, status));
}

BlasHandle Libraries::blas_on(Stream stream) {
  // What NVIDIA advises for Hopper. With one of ours, cuBLAS allocates nothing while a graph is being captured.
  constexpr std::int64_t workspace_bytes = std::int64_t{32} << 20;
  if (blas_ != nullptr && stream == blas_stream_) return blas_;
  if (!workspace_) workspace_ = gpu_->allocate("matmul", u8, std::array{workspace_bytes});
  // A new handle's math mode is the default one, which never uses TF32.
  if (blas_ == nullptr) call_blas("cublasCreate_v2", &blas_);
  call_blas("cublasSetStream_v2", blas_, stream);
  call_blas("cublasSetWorkspace_v2", blas_, workspace_.data(), workspace_.bytes());
  blas_stream_ = stream;
  return blas_;
}

const Libraries::Solver& Libraries::solver() {
  if (solver_.handle == nullptr) call_solver("cusolverDnCreate", &solver_.handle);
  if (solver_.options == nullptr) call_solver("cusolverDnCreateParams", &solver_.options);
  if (solver_.jacobi == nullptr) call_solver("cusolverDnCreateGesvdjInfo", &solver_.jacobi);
  return solver_;
}

void Libraries::multiply(const Product& product, Stream stream) {
  // A matrix by rows is its transpose by columns, and the transpose of a b is b' a'.
  const auto& [dtype, batch, m, n, k, a, b, c] = product;
  const int a_op = a.transposed ? as_transposed : as_stored, b_op = b.transposed ? as_transposed : as_stored;
  static constexpr double zero = 0;  // in either type
  BlasHandle handle = blas_on(stream);
  if (batch == 1) {
    check_blas(
        blas(dtype).gemm(handle, b_op, a_op, n, m, k, one(dtype), b.data, b.leading, a.data, a.leading, &zero, c, n),
        "gemm");
  } else {
    check_blas(blas(dtype).gemm_batched(handle, b_op, a_op, n, m, k, one(dtype), b.data, b.leading, b.batch_stride,
                                        a.data, a.leading, a.batch_stride, &zero, c, n, m * n, batch),
               "gemmStridedBatched");
  }
}

std::string blas_version() { return version_of(blas_library(), "cublasGetProperty"); }
std::string solver_version() { return version_of(solver_library(), "cusolverGetProperty"); }

}  // namespace abreast::runtime::cuda
