// Factorisations of large matrices, an item at a time. LAPACK's matrices lie by columns, so those that go to it are
// transposed on the way in and out.
#include <lapacke.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "runtime/cpu/blas.h"
#include "runtime/cpu/elimination.h"

namespace abreast::runtime::cpu {
namespace {

using Kind = command::Factorisation::Kind;
using std::int64_t;

constexpr int by_columns = LAPACK_COL_MAJOR;

/// `from` has `rows` by `columns`.
template <class T>
void transpose(T* to, const T* from, int64_t rows, int64_t columns) {
  constexpr int64_t tile = 16;
  for (int64_t top = 0; top < rows; top += tile) {
    const int64_t bottom = std::min(top + tile, rows);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = top; row < bottom; ++row) to[(column * rows) + row] = from[(row * columns) + column];
    }
  }
}

template <class T>
void poison(T* values, int64_t count) {
  std::fill_n(values, count, std::numeric_limits<T>::quiet_NaN());
}

template <class T>
bool all_finite(const T* values, int64_t count) {
  return std::all_of(values, values + count, [](T value) { return std::isfinite(value); });
}

template <class T>
bool greatest_is_negative(const T* vector, int64_t length) {
  return *std::max_element(vector, vector + length, [](T a, T b) { return std::abs(a) < std::abs(b); }) < 0;
}

template <class T>
void negate(T* vector, int64_t length) {
  std::transform(vector, vector + length, vector, std::negate<>());
}

/// Factors items in turn, with one workspace.
template <class T>
class Factoriser {
 public:
  explicit Factoriser(const Factoring& job)
      : job_(job),
        m_(job.m),
        n_(job.n),
        size_(int64_t{m_} * n_),
        scratch_(host_processor().allocate("linalg", job.what->dtype, std::array{size_})),
        a_(scratch_.as<T>()) {}

  void factor(int64_t item) {
    item_ = item;
    const T* matrix = operand(0, size_);
    switch (job_.what->kind) {
      case Kind::Inverse: invert(matrix); break;
      case Kind::SolveTriangular: solve(matrix); break;
      case Kind::Cholesky: cholesky(matrix); break;
      case Kind::Lu: lu(matrix); break;
      case Kind::Qr: qr(matrix); break;
      case Kind::Eigh: eigh(matrix); break;
      case Kind::Svd: svd(matrix); break;
    }
  }

 private:
  const T* operand(std::size_t number, int64_t item_size) const {
    return static_cast<const T*>(job_.operands[number]) + (item_ * item_size);
  }
  template <class U = T>
  U* result(std::size_t number, int64_t item_size) const {
    return static_cast<U*>(job_.results[number]) + (item_ * item_size);
  }
  T diagonal(const T* matrix, int64_t i) const { return matrix[i * (n_ + 1)]; }

  /// Calls a routine that ends in (work, lwork), first to ask how much it needs.
  template <class Routine>
  int with_workspace(const Routine& call) {
    T wanted = 0;
    call(&wanted, -1);
    // A float may round the answer down.
    work_.resize(std::max(work_.size(), static_cast<std::size_t>(wanted * 1.001) + 1));
    return call(work_.data(), static_cast<int>(work_.size()));
  }

  bool is_singular(const T* triangle) const {
    for (int i = 0; i < n_; ++i) {
      if (diagonal(triangle, i) == 0) return true;
    }
    return false;
  }

  void invert(const T* matrix) {
    std::vector<int64_t> rows(static_cast<std::size_t>(n_));
    std::copy_n(matrix, size_, a_);
    factor_lu(a_, rows);
    if (is_singular(a_)) return poison(result(0, size_), size_);
    invert_factored(a_, rows, result(0, size_));
  }

  void solve(const T* triangle) {
    const int64_t count = int64_t{n_} * job_.k;
    T* x = result(0, count);
    if (!job_.what->unit && is_singular(triangle)) return poison(x, count);
    std::copy_n(operand(1, count), count, x);
    solve_triangular({.lower = job_.what->lower, .unit = job_.what->unit}, triangle, n_, x, job_.k);
  }

  void cholesky(const T* matrix) {
    T* factor = result(0, size_);
    transpose(a_, matrix, n_, n_);
    bool factored = routine<T>(LAPACKE_spotrf_work, LAPACKE_dpotrf_work)(by_columns, 'L', n_, a_, n_) == 0;
    // OpenBLAS lets a NaN pivot pass.
    for (int i = 0; i < n_; ++i) factored = factored && diagonal(a_, i) > 0;
    if (!factored) return poison(factor, size_);
    transpose(factor, a_, n_, n_);
    for (int64_t row = 0; row < n_; ++row) std::fill(factor + (row * n_) + row + 1, factor + ((row + 1) * n_), T{0});
  }

  void lu(const T* matrix) {
    T* factors = result(0, size_);
    std::copy_n(matrix, size_, factors);
    *result(2, 1) = factor_lu(factors, std::span(result<int64_t>(1, n_), static_cast<std::size_t>(n_)));
  }

  void qr(const T* matrix) {
    const int k = std::min(m_, n_);
    std::vector<T> scales(static_cast<std::size_t>(k));
    transpose(a_, matrix, m_, n_);
    with_workspace([&](T* work, int size) {
      return routine<T>(LAPACKE_sgeqrf_work, LAPACKE_dgeqrf_work)(by_columns, m_, n_, a_, m_, scales.data(), work,
                                                                  size);
    });
    T* r = result(1, int64_t{k} * n_);
    for (int64_t row = 0; row < k; ++row) {
      for (int64_t column = 0; column < n_; ++column) *r++ = column < row ? 0 : a_[(column * m_) + row];
    }
    with_workspace([&](T* work, int size) {
      return routine<T>(LAPACKE_sorgqr_work, LAPACKE_dorgqr_work)(by_columns, m_, k, k, a_, m_, scales.data(), work,
                                                                  size);
    });
    transpose(result(0, int64_t{m_} * k), a_, k, m_);
  }

  bool lower_is_finite(const T* matrix) const {
    for (int64_t row = 0; row < n_; ++row) {
      if (!all_finite(matrix + (row * n_), row + 1)) return false;
    }
    return true;
  }

  bool diagonalise(T* values) {
    std::vector<int> integers((5 * static_cast<std::size_t>(n_)) + 3);
    return with_workspace([&](T* work, int size) {
             return routine<T>(LAPACKE_ssyevd_work, LAPACKE_dsyevd_work)(by_columns, 'V', 'L', n_, a_, n_, values, work,
                                                                         size, integers.data(),
                                                                         static_cast<int>(integers.size()));
           }) == 0;
  }

  void eigh(const T* matrix) {
    T* values = result(0, n_);
    T* vectors = result(1, size_);
    transpose(a_, matrix, n_, n_);
    // LAPACK prints a complaint if it meets a NaN here.
    if (!lower_is_finite(matrix) || !diagonalise(values)) {
      poison(values, n_);
      return poison(vectors, size_);
    }
    for (T* vector = a_; vector < a_ + size_; vector += n_) {
      if (greatest_is_negative(vector, n_)) negate(vector, n_);
    }
    transpose(vectors, a_, n_, n_);
  }

  /// U and the transpose of V, by columns, unless they are null.
  bool decompose(T* values, T* u, T* vt) {
    std::vector<int> integers(8 * static_cast<std::size_t>(n_));
    return with_workspace([&](T* work, int size) {
             return routine<T>(LAPACKE_sgesdd_work, LAPACKE_dgesdd_work)(by_columns, u == nullptr ? 'N' : 'S', m_, n_,
                                                                         a_, m_, values, u, m_, vt, n_, work, size,
                                                                         integers.data());
           }) == 0;
  }

  void svd(const T* matrix) {
    const bool with_vectors = job_.results.size() > 1;
    const int64_t square = int64_t{n_} * n_;
    T* values = result(0, n_);
    T* u = with_vectors ? result(1, size_) : nullptr;
    T* v = with_vectors ? result(2, square) : nullptr;  // By rows, it is its transpose by columns.
    transpose(a_, matrix, m_, n_);
    if (m_ < n_ || !all_finite(matrix, size_) || !decompose(values, u, v)) {
      poison(values, n_);
      poison(u, with_vectors ? size_ : 0);
      return poison(v, with_vectors ? square : 0);
    }
    if (!with_vectors) return;
    transpose(a_, v, n_, n_);
    for (int64_t column = 0; column < n_; ++column) {
      if (!greatest_is_negative(a_ + (column * n_), n_)) continue;
      negate(a_ + (column * n_), n_);
      negate(u + (column * m_), m_);
    }
    transpose(v, a_, n_, n_);
    std::copy_n(u, size_, a_);
    transpose(u, a_, n_, m_);
  }

  const Factoring& job_;
  int m_, n_;
  int64_t size_, item_ = 0;
  Buffer scratch_;
  /// The item as it is worked on.
  T* a_;
  std::vector<T> work_;
};

template <class T>
void factor_items(const Factoring& job, int64_t first, int64_t end) {
  Factoriser<T> factoriser(job);
  for (int64_t item = first; item < end; ++item) factoriser.factor(item);
}

}  // namespace

void factorise(const Factoring& factoring, int threads) {
  constexpr double work_per_task = 1 << 16, work_for_own_threads = 1 << 25;
  const int depth = factoring.what->kind == Kind::SolveTriangular ? factoring.k : std::min(factoring.m, factoring.n);
  const double item_work = static_cast<double>(factoring.m) * factoring.n * depth;
  const bool few_and_large = 2 * factoring.batch <= threads && item_work >= work_for_own_threads;
  parallel_for_blas(factoring.batch, static_cast<int64_t>(work_per_task / item_work), few_and_large ? 1 : threads,
                    few_and_large ? threads : 1, [&](int64_t first, int64_t end) {
                      (factoring.what->dtype == f32 ? factor_items<float> : factor_items<double>)(factoring, first,
                                                                                                  end);
                    });
}

}  // namespace abreast::runtime::cpu
