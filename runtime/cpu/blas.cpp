#include "runtime/cpu/blas.h"

#include <cblas.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <condition_variable>
#include <mutex>

#include "runtime/fork.h"

namespace abreast::runtime::cpu {
namespace {

/// OpenBLAS has two buffers for each thread that it was built for, and at least 50. Its own threads take up to half.
int most_callers() {
  constexpr std::string_view key = "MAX_THREADS=";
  const std::string config = blas_version();
  const std::size_t at = config.find(key);
  int threads = 0;
  if (at != std::string::npos) std::from_chars(&config[at + key.size()], config.data() + config.size(), threads);
  return std::max(threads, 25);
}

/// Who is using OpenBLAS. No one is at a fork.
struct Users {
  std::mutex mutex;
  std::condition_variable setting_released, seat_freed;
  int holders = 0, threads = 0, outside = 0;
  int free_seats = most_callers();
};

Users no_users() { return {}; }

/// Sets the number of OpenBLAS's threads while it lives, and then puts back what the rest of the program chose.
/// That number is global, so this waits for any that hold another.
class BlasThreads {
 public:
  BlasThreads(Users& users, int threads) : users_(users) {
    std::unique_lock lock(users.mutex);
    users.setting_released.wait(lock, [&] { return users.holders == 0 || users.threads == threads; });
    if (users.holders++ > 0) return;
    users.threads = threads;
    users.outside = openblas_get_num_threads();
    openblas_set_num_threads(threads);
  }
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads() {
    const std::scoped_lock lock(users_.mutex);
    if (--users_.holders > 0) return;
    openblas_set_num_threads(users_.outside);
    users_.setting_released.notify_all();
  }

 private:
  Users& users_;
};

/// One caller's place inside OpenBLAS.
class Seat {
 public:
  explicit Seat(Users& users) : users_(users) {
    std::unique_lock lock(users.mutex);
    users.seat_freed.wait(lock, [&] { return users.free_seats > 0; });
    --users.free_seats;
  }
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;
  ~Seat() {
    const std::scoped_lock lock(users_.mutex);
    ++users_.free_seats;
    users_.seat_freed.notify_one();
  }

 private:
  Users& users_;
};

/// Part of an operand, as the product sees it.
template <class T>
struct Block {
  Block(const Product::Operand& operand, std::int64_t item, std::int64_t row, std::int64_t column)
      : leading(static_cast<int>(operand.leading)),
        transposed(operand.transposed),
        row_step(transposed ? 1 : leading),
        column_step(transposed ? leading : 1),
        data(static_cast<const T*>(operand.data) + (item * operand.batch_stride) + (row * row_step) +
             (column * column_step)) {}

  int leading;
  bool transposed;
  int row_step, column_step;
  const T* data;
};

CBLAS_TRANSPOSE transpose_if(bool condition) { return condition ? CblasTrans : CblasNoTrans; }

/// y = matrix x, for a matrix of `rows` by `k` that is stored transposed or not.
template <class T>
void multiply_vector(const T* matrix, int leading, bool transposed, int rows, int k, const T* x, int x_step, T* y,
                     int y_step) {
  // Some versions of OpenBLAS multiply y by a zero beta, which would keep a NaN that happened to lie there.
  for (std::int64_t i = 0; i < rows; ++i) y[i * y_step] = 0;
  routine<T>(cblas_sgemv, cblas_dgemv)(CblasRowMajor, transpose_if(transposed), transposed ? k : rows,
                                       transposed ? rows : k, 1, matrix, leading, x, x_step, 1, y, y_step);
}

template <class T>
void multiply_block(const Block<T>& a, const Block<T>& b, int m, int n, int k, T* c, int c_leading) {
  if (m == 1 && n == 1) {
    *c = routine<T>(cblas_sdot, cblas_ddot)(k, a.data, a.column_step, b.data, b.row_step);
  } else if (n == 1) {
    multiply_vector(a.data, a.leading, a.transposed, m, k, b.data, b.row_step, c, c_leading);
  } else if (m == 1) {
    multiply_vector(b.data, b.leading, !b.transposed, n, k, a.data, a.column_step, c, 1);
  } else {
    routine<T>(cblas_sgemm, cblas_dgemm)(CblasRowMajor, transpose_if(a.transposed), transpose_if(b.transposed), m, n, k,
                                         1, a.data, a.leading, b.data, b.leading, 0, c, c_leading);
  }
}

std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Multiply-adds that are worth waking a thread for.
constexpr double work_per_task = 1 << 19;

struct Tiling {
  std::int64_t rows, columns;
};

/// Splits each c until every thread has a tile. Each tile packs its own operands, so the longer side is cut.
Tiling choose_tiling(const Product& product, double item_work, int threads) {
  constexpr std::int64_t multiple = 16;
  const auto affordable = static_cast<std::int64_t>(std::clamp<double>(item_work / work_per_task, 1, threads));
  std::int64_t tiles = std::min(affordable, ceil_div(threads, product.batch));
  std::int64_t down = ceil_div(product.m, INT_MAX / 2), across = 1;
  for (std::int64_t factor = 2; tiles > 1; ++factor) {
    for (; tiles % factor == 0; tiles /= factor) (product.m / down > product.n / across ? down : across) *= factor;
  }
  return {ceil_div(product.m, down * multiple) * multiple, ceil_div(product.n, across * multiple) * multiple};
}

template <class T>
void multiply_as(const Product& product, int threads) {
  const auto m = static_cast<double>(product.m), n = static_cast<double>(product.n);
  // A value read from memory costs about as much as eight multiply-adds.
  const double item_work = static_cast<double>(product.k) * ((m * n) + (8 * (m + n)));
  const Tiling tile = choose_tiling(product, item_work, threads);
  const std::int64_t across = ceil_div(product.n, tile.columns), tiles = across * ceil_div(product.m, tile.rows);
  const auto grain = static_cast<std::int64_t>(work_per_task * static_cast<double>(tiles) / item_work);
  parallel_for_blas(product.batch * tiles, grain, threads, 1, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t task = first; task < end; ++task) {
      const std::int64_t item = task / tiles;
      const std::int64_t row = task % tiles / across * tile.rows, column = task % across * tile.columns;
      T* c = static_cast<T*>(product.c) + (((item * product.m) + row) * product.n) + column;
      multiply_block(Block<T>(product.a, item, row, 0), Block<T>(product.b, item, 0, column),
                     static_cast<int>(std::min(tile.rows, product.m - row)),
                     static_cast<int>(std::min(tile.columns, product.n - column)), static_cast<int>(product.k), c,
                     static_cast<int>(product.n));
    }
  });
}

}  // namespace

void parallel_for_blas(std::int64_t count, std::int64_t grain, int threads, int own_threads, const RangeTask& task) {
  const ForkDelay delay;
  Users& users = made_once<no_users>();
  const BlasThreads setting(users, own_threads);
  parallel_for(count, grain, threads, [&](std::int64_t first, std::int64_t end) {
    const ForkDelay helping(&delay);
    const Seat seat(users);
    task(first, end);
  });
}

void multiply(const Product& product, int threads) {
  if (const std::int64_t most = std::max({product.n, product.k, product.a.leading, product.b.leading});
      most > INT_MAX) {
    throw ShapeError(fmt::format("matmul: a row or sum of {} values is past BLAS's limit of {}", most, INT_MAX));
  }
  (product.dtype == f32 ? multiply_as<float> : multiply_as<double>)(product, threads);
}

std::string blas_version() { return openblas_get_config(); }

}  // namespace abreast::runtime::cpu
