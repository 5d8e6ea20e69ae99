// Factorisations by cuBLAS and cuSOLVER. Their matrices lie by columns, so most are transposed on the way in, and on
// the way out by a copy that also turns failed items to NaN. The host never waits to learn which those are.
#include "runtime/cuda/factorise.h"

#include <algorithm>
#include <vector>

#include "runtime/cuda/replay.h"

namespace abreast::runtime::cuda {
namespace {

using Kind = command::Factorisation::Kind;
using std::int64_t;

constexpr int largest_unblocked = 128;

enum class Keep : std::int8_t { Upper = -1, All = 0, Lower = 1 };

/// Factors a run of items that is short enough for the libraries' 32-bit counts.
class Factoriser {
 public:
  Factoriser(const Factoring& job, int64_t first, int count, Gpu& gpu, const Toolchain& toolchain)
      : job_(job),
        gpu_(gpu),
        toolchain_(toolchain),
        dtype_(job.what->dtype),
        first_(first),
        batch_(count),
        m_(job.m),
        n_(job.n),
        size_(int64_t{m_} * n_),
        failed_(flags()) {}

  void factor() {
    switch (job_.what->kind) {
      case Kind::Inverse: invert(); break;
      case Kind::SolveTriangular: solve_triangular(); break;
      case Kind::Cholesky: cholesky(); break;
      case Kind::Lu: lu(); break;
      case Kind::Qr: qr(); break;
      case Kind::Eigh: eigh(); break;
      case Kind::Svd: svd(); break;
    }
  }

 private:
  void* advance(void* data, int64_t elements) const {
    return static_cast<std::byte*>(data) + (elements * ir::byte_width(dtype_));
  }
  void* operand(std::size_t number, int64_t item_size) const {
    return advance(job_.operands[number], first_ * item_size);
  }
  void* result(std::size_t number, int64_t item_size) const {
    return advance(job_.results[number], first_ * item_size);
  }
  BlasHandle blas_handle() { return gpu_.libraries().blas_on(main_stream); }
  SolverHandle solver_handle() { return gpu_.libraries().solver().handle; }

  /// A batched routine gives an item one block at most, so a loop over the whole GPU wins for few, large items.
  bool batched() const { return batch_ > 1 && std::max(m_, n_) / batch_ <= 128; }

  void* scratch(DType dtype, int64_t count) {
    return scratch_.emplace_back(gpu_.allocate("linalg", dtype, std::array{count})).data();
  }
  int* flags() {
    auto* data = static_cast<int*>(scratch(i32, batch_));
    gpu_.zero(data, sizeof(int) * static_cast<std::size_t>(batch_));
    return data;
  }

  /// Runs a helper's body `count` times.
  void help(Helper helper, int64_t count, std::initializer_list<void*> buffers, std::vector<int64_t> scalars) {
    constexpr int64_t most_blocks = 1 << 20;
    scalars.push_back(count);
    launch_kernel({.entry = gpu_.helpers().entry(helper, dtype_, toolchain_, gpu_),
                   .threads = helper_threads,
                   .blocks = std::min((count + helper_threads - 1) / helper_threads, most_blocks),
                   .buffers = buffers,
                   .scalars = scalars},
                  gpu_.unused_status(), main_stream);
  }

  /// The first operand, by columns.
  void* transposed_operand() {
    void* a = scratch(dtype_, batch_ * size_);
    help(Helper::Copy, batch_ * size_, {a, operand(0, size_), nullptr}, {n_, m_, size_, 1, n_, 0});
    return a;
  }

  /// The top left `rows` by `columns` of each item, from by columns to by rows.
  void deliver(void* to, void* from, int64_t rows, int64_t columns, Keep keep, int* failed) {
    help(Helper::Copy, batch_ * rows * columns, {to, from, failed},
         {rows, columns, size_, 1, m_, static_cast<int64_t>(keep)});
  }

  void** pointers(void* items, int64_t item_size) {
    void* list = scratch(u64, batch_);
    help(Helper::Pointers, batch_, {list, items}, {item_size});
    return static_cast<void**>(list);
  }

  /// cuBLAS's batched LU is slow on large items, so here most of the work is in batched products.
  void eliminate_in_panels(void* a, int* pivots) {
    const auto at = [&](int64_t row, int64_t column) { return advance(a, (column * n_) + row); };
    for (int first = 0; first < n_; first += panel_width) {
      help(Helper::FactorPanel, int64_t{batch_} * helper_threads, {a, pivots, failed_}, {n_, first});
      help(Helper::BesidePanel, int64_t{batch_} * n_, {a, pivots}, {n_, first});
      const int next = first + panel_width;
      if (next >= n_) break;
      check_blas(blas(dtype_).gemm_batched(blas_handle(), as_stored, as_stored, n_ - next, n_ - next, panel_width,
                                           minus_one(dtype_), at(next, first), n_, size_, at(first, next), n_, size_,
                                           one(dtype_), at(next, next), n_, size_, batch_),
                 "gemmStridedBatched");
    }
  }

  /// In place, by columns.
  void eliminate(void* a, void* rows, void* signs) {
    auto* pivots = static_cast<int*>(scratch(i32, int64_t{batch_} * n_));
    if (batched() && n_ > largest_unblocked) {
      eliminate_in_panels(a, pivots);
    } else if (batched()) {
      check_blas(blas(dtype_).getrf_batched(blas_handle(), n_, pointers(a, size_), n_, pivots, failed_, batch_),
                 "getrfBatched");
    } else {
      int size = 0;
      check_solver(solver(dtype_).getrf_size(solver_handle(), n_, n_, a, n_, &size), "getrf");
      void* work = scratch(dtype_, size);
      for (int64_t i = 0; i < batch_; ++i) {
        check_solver(solver(dtype_).getrf(solver_handle(), n_, n_, advance(a, i * size_), n_, work, pivots + (i * n_),
                                          failed_ + i),
                     "getrf");
      }
    }
    help(Helper::Rows, int64_t{batch_} * n_, {rows, signs, pivots}, {n_});
  }

  struct Triangle {
    int side, part, op, diagonal;
  };

  /// Solves in place for each b, of `rows` by `columns` and by columns.
  void substitute(Triangle how, void* a, void* b, int rows, int columns) {
    const int64_t b_size = int64_t{rows} * columns;
    if (batched()) {
      check_blas(blas(dtype_).trsm_batched(blas_handle(), how.side, how.part, how.op, how.diagonal, rows, columns,
                                           one(dtype_), pointers(a, size_), n_, pointers(b, b_size), rows, batch_),
                 "trsmBatched");
      return;
    }
    for (int64_t i = 0; i < batch_; ++i) {
      check_blas(blas(dtype_).trsm(blas_handle(), how.side, how.part, how.op, how.diagonal, rows, columns, one(dtype_),
                                   advance(a, i * size_), n_, advance(b, i * b_size), rows),
                 "trsm");
    }
  }

  void invert() {
    void* rows = scratch(i64, int64_t{batch_} * n_);
    void* factors = transposed_operand();
    eliminate(factors, rows, scratch(dtype_, batch_));
    void* x = scratch(dtype_, batch_ * size_);
    help(Helper::PermutedIdentity, batch_ * size_, {x, rows}, {n_});
    substitute({on_the_left, lower_triangle, as_stored, unit_diagonal}, factors, x, n_, n_);
    substitute({on_the_left, upper_triangle, as_stored, stored_diagonal}, factors, x, n_, n_);
    deliver(result(0, size_), x, n_, n_, Keep::All, failed_);
  }

  void lu() {
    const int64_t columns = int64_t{batch_} * n_;
    void* factors = transposed_operand();
    void* boosts = scratch(dtype_, columns);
    int* has_nan = flags();
    help(Helper::BoostColumns, columns * warp_threads, {factors, boosts, has_nan}, {n_});
    eliminate(factors, static_cast<int64_t*>(job_.results[1]) + (first_ * n_), result(2, 1));
    help(Helper::RestoreColumns, columns * warp_threads, {factors, boosts}, {n_});
    deliver(result(0, size_), factors, n_, n_, Keep::All, has_nan);
  }

  /// With no transposition: by columns, a x = b reads as x' a' = b'.
  void solve_triangular() {
    const int k = job_.k;
    const int64_t count = int64_t{n_} * k;
    void* a = operand(0, size_);
    void* x = result(0, count);
    gpu_.copy(x, operand(1, count), static_cast<std::size_t>(batch_ * count * ir::byte_width(dtype_)));
    const int part = job_.what->lower ? upper_triangle : lower_triangle;
    const int diagonal = job_.what->unit ? unit_diagonal : stored_diagonal;
    if (k == 1) {
      substitute({on_the_left, part, as_transposed, diagonal}, a, x, n_, 1);
    } else {
      substitute({on_the_right, part, as_stored, diagonal}, a, x, k, n_);
    }
    if (job_.what->unit) return;
    int* tiny = flags();
    help(Helper::FlagDiagonal, int64_t{batch_} * n_, {failed_, tiny, a}, {n_, 0});
    help(Helper::Substitute, int64_t{batch_} * k, {x, a, operand(1, count), tiny}, {n_, k, job_.what->lower ? 1 : 0});
    help(Helper::Copy, batch_ * count, {x, x, failed_}, {n_, k, count, k, 1, 0});
  }

  void cholesky() {
    void* a = transposed_operand();
    if (batch_ > 1) {
      check_solver(
          solver(dtype_).potrf_batched(solver_handle(), lower_triangle, n_, pointers(a, size_), n_, failed_, batch_),
          "potrfBatched");
    } else {
      int size = 0;
      check_solver(solver(dtype_).potrf_size(solver_handle(), lower_triangle, n_, a, n_, &size), "potrf");
      check_solver(
          solver(dtype_).potrf(solver_handle(), lower_triangle, n_, a, n_, scratch(dtype_, size), size, failed_),
          "potrf");
    }
    help(Helper::FlagDiagonal, int64_t{batch_} * n_, {failed_, nullptr, a}, {n_, 1});
    deliver(result(0, size_), a, n_, n_, Keep::Lower, failed_);
  }

  void qr() {
    const int k = std::min(m_, n_);
    void* a = transposed_operand();
    void* scales = scratch(dtype_, int64_t{batch_} * k);
    void* q = result(0, int64_t{m_} * k);
    reflect(a, scales, k);
    deliver(result(1, int64_t{k} * n_), a, k, n_, Keep::Upper, nullptr);
    // A thread to a column makes about m k steps in turn; orgqr has no batched form, and takes some 100 us an item.
    if (int64_t{m_} * k <= int64_t{batch_} * 1024) {
      help(Helper::FormQ, int64_t{batch_} * k, {q, a, scales}, {m_, n_, k});
      return;
    }
    int size = 0;
    check_solver(solver(dtype_).orgqr_size(solver_handle(), m_, k, k, a, m_, scales, &size), "orgqr");
    void* work = scratch(dtype_, size);
    for (int64_t i = 0; i < batch_; ++i) {
      check_solver(solver(dtype_).orgqr(solver_handle(), m_, k, k, advance(a, i * size_), m_, advance(scales, i * k),
                                        work, size, failed_),
                   "orgqr");
    }
    deliver(q, a, m_, k, Keep::All, nullptr);
  }

  void reflect(void* a, void* scales, int k) {
    if (batched()) {
      int info = 0;
      check_blas(
          blas(dtype_).geqrf_batched(blas_handle(), m_, n_, pointers(a, size_), m_, pointers(scales, k), &info, batch_),
          "geqrfBatched");
      return;
    }
    int size = 0;
    check_solver(solver(dtype_).geqrf_size(solver_handle(), m_, n_, a, m_, &size), "geqrf");
    void* work = scratch(dtype_, size);
    for (int64_t i = 0; i < batch_; ++i) {
      check_solver(solver(dtype_).geqrf(solver_handle(), m_, n_, advance(a, i * size_), m_, advance(scales, i * k),
                                        work, size, failed_),
                   "geqrf");
    }
  }

  void eigh() {
    help(Helper::FlagNonFinite, batch_ * size_, {failed_, operand(0, size_)}, {n_});
    // cuSOLVER may fail a whole call over one NaN, so it sees none, in either triangle.
    void* a = scratch(dtype_, batch_ * size_);
    help(Helper::Symmetrise, batch_ * size_, {a, operand(0, size_), failed_}, {n_});
    void* values = result(0, n_);
    int* infos = flags();
    if (batch_ == 1) {
      diagonalise_one(a, values, infos);
    } else {
      diagonalise_many(a, values, infos);
    }
    help(Helper::FixSigns, int64_t{batch_} * n_, {result(1, size_), values, a, failed_, infos}, {n_});
  }

  void diagonalise_one(void* a, void* values, int* infos) {
    int size = 0;
    check_solver(solver(dtype_).syevd_size(solver_handle(), with_vectors, lower_triangle, n_, a, n_, values, &size),
                 "syevd");
    check_solver(solver(dtype_).syevd(solver_handle(), with_vectors, lower_triangle, n_, a, n_, values,
                                      scratch(dtype_, size), size, infos),
                 "syevd");
  }

  void diagonalise_many(void* a, void* values, int* infos) {
    SolverOptions options = gpu_.libraries().solver().options;
    const int type = data_type(dtype_);
    std::size_t device_bytes = 0, host_bytes = 0;
    check_solver(batched_eigen().size(solver_handle(), options, with_vectors, lower_triangle, n_, type, a, n_, type,
                                      values, type, &device_bytes, &host_bytes, batch_),
                 "syevBatched");
    std::vector<std::byte> host_work(host_bytes);
    check_solver(batched_eigen().solve(solver_handle(), options, with_vectors, lower_triangle, n_, type, a, n_, type,
                                       values, type, scratch(u8, static_cast<int64_t>(device_bytes)), device_bytes,
                                       host_work.data(), host_bytes, infos, batch_),
                 "syevBatched");
    if (host_bytes > 0) gpu_.synchronise();
  }

  void svd() {
    const bool has_vectors = job_.results.size() > 1;
    const int64_t square = int64_t{n_} * n_;
    // Jacobi's method squares the entries, so they are brought near 1.
    int* exponents = flags();
    void* a = transposed_operand();
    help(Helper::FindExponent, batch_ * size_, {exponents, failed_, a}, {size_});
    help(Helper::Normalise, batch_ * size_, {a, exponents, failed_}, {size_});
    void* values = result(0, n_);
    void* u = scratch(dtype_, batch_ * size_);
    void* v = scratch(dtype_, batch_ * square);
    decompose(has_vectors ? with_vectors : without_vectors, a, values, u, v);
    help(Helper::FinishSvd, int64_t{batch_} * n_, {values, u, has_vectors ? v : nullptr, exponents, failed_}, {m_, n_});
    if (!has_vectors) return;
    deliver(result(1, size_), u, m_, n_, Keep::All, failed_);
    help(Helper::Copy, batch_ * square, {result(2, square), v, failed_}, {n_, n_, square, 1, n_, 0});
  }

  void decompose(int job, void* a, void* values, void* u, void* v) {
    constexpr int reduced = 1;
    JacobiOptions options = gpu_.libraries().solver().jacobi;
    int size = 0;
    check_solver(
        solver(dtype_).gesvdj_size(solver_handle(), job, reduced, m_, n_, a, m_, values, u, m_, v, n_, &size, options),
        "gesvdj");
    void* work = scratch(dtype_, size);
    int* info = flags();
    for (int64_t i = 0; i < batch_; ++i) {
      check_solver(solver(dtype_).gesvdj(solver_handle(), job, reduced, m_, n_, advance(a, i * size_), m_,
                                         advance(values, i * n_), advance(u, i * size_), m_, advance(v, i * n_ * n_),
                                         n_, work, size, info, options),
                   "gesvdj");
    }
  }

  const Factoring& job_;
  Gpu& gpu_;
  const Toolchain& toolchain_;
  DType dtype_;
  int64_t first_;
  int batch_, m_, n_;
  int64_t size_;
  std::vector<Buffer> scratch_;
  /// Not zero for each item that has failed. The libraries' own infos go here.
  int* failed_;
};

}  // namespace

void factorise(const Factoring& factoring, Gpu& gpu, const Toolchain& toolchain) {
  // The batched eigensolver asks for about a megabyte an item.
  const int64_t most_items = factoring.what->kind == Kind::Eigh ? 1024 : 65535;
  const int64_t item_size = int64_t{factoring.m} * std::max(factoring.n, factoring.k);
  const int64_t run = std::clamp<int64_t>((int64_t{1} << 28) / item_size, 1, most_items);
  for (int64_t first = 0; first < factoring.batch; first += run) {
    Factoriser(factoring, first, static_cast<int>(std::min(run, factoring.batch - first)), gpu, toolchain).factor();
  }
}

}  // namespace abreast::runtime::cuda
