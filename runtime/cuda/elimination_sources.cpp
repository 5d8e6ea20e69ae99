// Items that are being factored lie by columns. A panel is the `panel` columns from the diagonal entry `first` on.
#include "runtime/cuda/helper_sources.h"

namespace abreast::runtime::cuda::sources {

/// As getrf, on one panel. A block takes an item.
const Source factor_panel = {.parameters = "T* items, int* pivots, int* failed, I n, I first",
                             .body = R"(
  __shared__ T pivot_row[panel];
  const I item = i / threads, width = min(I(panel), n - first);
  const int thread = threadIdx.x;
  T* columns = items + (item * n + first) * n;
  for (int c = 0; c < width; ++c) {
    const I diagonal = first + c;
    const int pivot = row_of_largest(columns + c * n, diagonal, n);
    if (thread < width) {
      T* column = columns + thread * n;
      exchange(column[diagonal], column[pivot]);
      pivot_row[thread] = column[diagonal];
    }
    if (thread == 0) pivots[item * n + diagonal] = pivot + 1;
    __syncthreads();
    if (pivot_row[c] != 0) {
      for (I row = diagonal + 1 + thread; row < n; row += threads) eliminate(columns + row, n, pivot_row, c, width);
    } else if (thread == 0) {
      failed[item] = 1;
    }
    __syncthreads();
  })",
                             .functions = R"(
struct Candidate {
  T size;
  int row;
};

__device__ Candidate better(Candidate a, Candidate b) {
  return b.size > a.size || (b.size == a.size && b.row < a.row) ? b : a;
}

// The whole block searches rows [top, n), and every thread gets the answer.
__device__ int row_of_largest(const T* column, I top, I n) {
  __shared__ Candidate of_warps[threads / warp];
  Candidate best = {-1, int(top)};
  for (I row = top + threadIdx.x; row < n; row += threads) best = better(best, {fabs(column[row]), int(row)});
  for (int half = warp / 2; half > 0; half /= 2) {
    best = better(best, {__shfl_xor_sync(~0u, best.size, half), __shfl_xor_sync(~0u, best.row, half)});
  }
  if (threadIdx.x % warp == 0) of_warps[threadIdx.x / warp] = best;
  __syncthreads();
  for (int k = 0; k < threads / warp; ++k) best = better(best, of_warps[k]);
  return best.row;
}

// Clears entry c of one row of the panel, leaving the multiplier there. All loads come first, so that they overlap.
__device__ void eliminate(T* row, I stride, const T* pivot_row, int c, I width) {
  const T factor = row[c * stride] / pivot_row[c];
  T before[panel];
  #pragma unroll
  for (int k = 0; k < panel; ++k) before[k] = k > c && k < width ? row[k * stride] : 0;
  #pragma unroll
  for (int k = 0; k < panel; ++k) {
    if (k >= c && k < width) row[k * stride] = k == c ? factor : before[k] - factor * pivot_row[k];
  }
}
)"};

/// That panel's swaps in column i. To its right, also the substitution that makes its rows those of U.
const Source beside_panel = {.parameters = "T* items, const int* pivots, I n, I first",
                             .body = R"(
  const I item = i / n, column = i % n, end = min(first + panel, n);
  if (column >= first && column < end) return;
  T* entries = items + i * n;
  for (I row = first; row < end; ++row) exchange(entries[row], entries[pivots[item * n + row] - 1]);
  if (column >= end) solve_unit_lower(items + (item * n + first) * n + first, n, entries + first);)",
                             .functions = R"(
// What is left to solve moves up a place with each row. So it stays in registers, though the outer loop, which is slow
// to compile, is not unrolled.
__device__ void solve_unit_lower(const T* diagonal, I stride, T* x) {
  T rest[panel];
  #pragma unroll
  for (int k = 0; k < panel; ++k) rest[k] = x[k];
  #pragma unroll 1
  for (int k = 0; k < panel; ++k, diagonal += stride + 1) {
    const T solved = x[k] = rest[0];
    #pragma unroll
    for (int j = 1; j < panel; ++j) rest[j - 1] = k + j < panel ? rest[j] - diagonal[j] * solved : 0;
  }
}
)"};

/// The libraries do not promise to divide by a subnormal pivot, whose reciprocal overflows. So each column that has
/// room is scaled up by a power of two, which changes neither L nor the choice of pivots. A warp takes a column.
/// Their search for a pivot may pass over a NaN and find a zero, so items that hold one are flagged.
const Source boost_columns = {"T* items, T* boosts, int* has_nan, I n", R"(
  T* column = items + i / warp * n;
  T largest = 0;
  for (I row = i % warp; row < n; row += warp) largest = fmax(largest, fabs(column[row]));
  for (int half = warp / 2; half > 0; half /= 2) largest = fmax(largest, __shfl_xor_sync(~0u, largest, half));
  const T boost = largest >= T(sizeof(T) == 4 ? 0x1p64 : 0x1p900) ? 1 : T(sizeof(T) == 4 ? 0x1p24 : 0x1p53);
  for (I row = i % warp; row < n; row += warp) {
    if (column[row] != column[row]) has_nan[i / warp / n] = 1;
    column[row] *= boost;
  }
  if (i % warp == 0) boosts[i / warp] = boost;)"};

/// Takes those boosts out of U.
const Source restore_columns = {"T* items, const T* boosts, I n", R"(
  T* column = items + i / warp * n;
  const T inverse = 1 / boosts[i / warp];
  for (I row = i % warp; row <= i / warp % n; row += warp) column[row] *= inverse;)"};

/// Solves again for column i of the items that are `tiny`, with true divisions. All three lie by rows.
const Source substitute = {"T* solutions, const T* triangles, const T* rights, const int* tiny, I n, I k, I lower", R"(
  const I item = i / k, start = item * n * k + i % k;
  if (!tiny[item]) return;
  for (I done = 0; done < n; ++done) {
    const I row = lower ? done : n - 1 - done;
    const T* weights = triangles + (item * n + row) * n;
    T rest = rights[start + row * k];
    for (I j = lower ? 0 : row + 1; j < (lower ? row : n); ++j) rest -= weights[j] * solutions[start + j * k];
    solutions[start + row * k] = rest / weights[row];
  })"};

}  // namespace abreast::runtime::cuda::sources
