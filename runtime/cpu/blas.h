// Linear algebra by OpenBLAS and LAPACK.
//
// OpenBLAS has threads of its own, which spin between calls and would fight oneTBB's for the cores. So it runs on one
// thread, inside our tasks, except when it factors a matrix so large that a little spinning does not matter.
#pragma once

#include <string>

#include "runtime/parallel.h"
#include "runtime/processor.h"

namespace abreast::runtime::cpu {

void multiply(const Product& product, int threads);
void factorise(const Factoring& factoring, int threads);
std::string blas_version();

/// As `parallel_for`, for a task that calls OpenBLAS, which has `own_threads` for each call meanwhile. Only so many
/// tasks of the whole process run at once as OpenBLAS has buffers for.
void parallel_for_blas(std::int64_t count, std::int64_t grain, int threads, int own_threads, const RangeTask& task);

/// Picks the routine for T.
template <class T, class Single, class Double>
constexpr auto routine(Single for_f32, Double for_f64) {
  if constexpr (std::is_same_v<T, float>) {
    return for_f32;
  } else {
    return for_f64;
  }
}

}  // namespace abreast::runtime::cpu
