#include "runtime/cuda/helper_sources.h"

namespace abreast::runtime::cuda::sources {

/// Into dense items by rows, keeping all (0), the lower triangle (1) or the upper (-1). A failed item becomes NaN.
/// `failed` may be null, and `to` may be `from`.
const Source copy = {
    "T* to, const T* from, const int* failed, I rows, I columns, I item_step, I row_step, I column_step, I keep", R"(
  const Place at = by_rows(i, rows, columns);
  const bool is_kept = keep * (at.row - at.column) >= 0;
  const T value = is_kept ? from[at.item * item_step + at.row * row_step + at.column * column_step] : T(0);
  to[i] = failed && failed[at.item] ? not_a_number() : value;)"};

/// The address of item i.
const Source pointers = {"T** pointers, T* first, I item_step", R"(
  pointers[i] = first + i * item_step;)"};

/// Fails the items with a zero on the diagonal, or if `positive`, with anything not above zero. Marks those with a
/// subnormal there in `tiny`, which may be null.
const Source flag_diagonal = {"int* failed, int* tiny, const T* a, I n, I positive", R"(
  const I item = i / n;
  const T value = a[i * n + i % n];
  if (positive ? !(value > 0) : value == 0) {
    failed[item] = 1;
  } else if (tiny && fabs(value) < least_normal) {
    tiny[item] = 1;
  })"};

/// Fails the items with a NaN or an infinity in the lower triangle.
const Source flag_non_finite = {"int* failed, const T* a, I n", R"(
  const Place at = by_rows(i, n, n);
  if (at.column <= at.row && !isfinite(a[i])) failed[at.item] = 1;)"};

/// The lower triangle on both sides of the diagonal. A failed item becomes zero.
const Source symmetrise = {"T* to, const T* from, const int* failed, I n", R"(
  const Place at = by_rows(i, n, n);
  const I source = at.row >= at.column ? i : (at.item * n + at.column) * n + at.row;
  to[i] = failed[at.item] ? T(0) : from[source];)"};

/// Where row i came from, by undoing the swaps that could have moved it. An item's last row also gives its sign.
/// LAPACK's pivots count from 1.
const Source rows = {"I* rows, T* signs, const int* pivots, I n", R"(
  const I item = i / n, place = i % n;
  I row = place;
  T sign = 1;
  for (I k = place; k >= 0; --k) {
    const I other = pivots[item * n + k] - 1;
    row = row == k ? other : row == other ? k : row;
    if (other != k) sign = -sign;
  }
  rows[i] = row;
  if (place == n - 1) signs[item] = sign;)"};

/// Those rows of the identity, by columns.
const Source permuted_identity = {"T* to, const I* rows, I n", R"(
  const Place at = by_columns(i, n, n);
  to[i] = rows[at.item * n + at.row] == at.column ? 1 : 0;)"};

/// Column i of the Qs, which lie by rows, by applying the reflectors that geqrf left in `a` to that of the identity.
const Source form_q = {"T* q, const T* a, const T* scales, I m, I n, I k", R"(
  const I item = i / k, column = i % k;
  const auto x = [&](I row) -> T& { return q[(item * m + row) * k + column]; };
  for (I row = 0; row < m; ++row) x(row) = row == column ? 1 : 0;
  for (I j = column; j >= 0; --j) {
    const T* reflector = a + (item * n + j) * m;  // its entry j is 1, and is not stored
    T along = x(j);
    for (I row = j + 1; row < m; ++row) along += reflector[row] * x(row);
    along *= scales[item * k + j];
    x(j) -= along;
    for (I row = j + 1; row < m; ++row) x(row) -= along * reflector[row];
  })"};

/// Eigenvector i, from `a` (by columns) to `vectors` (by rows), with its greatest entry made positive.
const Source fix_signs = {"T* vectors, T* values, const T* a, const int* failed, const int* infos, I n", R"(
  const I item = i / n, column = i % n;
  const T* vector = a + i * n;
  T greatest = 0;
  for (I row = 0; row < n; ++row) {
    if (fabs(vector[row]) > fabs(greatest)) greatest = vector[row];
  }
  T factor = greatest < 0 ? -1 : 1;
  if (failed[item] || infos[item]) factor = values[i] = not_a_number();
  for (I row = 0; row < n; ++row) vectors[(item * n + row) * n + column] = factor * vector[row];)"};

/// Exponents are kept with this added, so that 0 is below them all.
constexpr std::string_view exponent_bias = "constexpr int bias = 2048;";

/// The exponent of each item's greatest entry. Fails the items with a NaN or an infinity.
const Source find_exponent = {"int* exponents, int* failed, const T* a, I item_size", R"(
  const I item = i / item_size;
  if (!isfinite(a[i])) {
    failed[item] = 1;
  } else if (a[i] != 0 && ilogb(a[i]) + bias > exponents[item]) {
    atomicMax(exponents + item, ilogb(a[i]) + bias);
  })",
                              exponent_bias};

/// Scales each item so that its greatest entry is near 1. A failed item becomes zero.
const Source normalise = {"T* a, const int* exponents, const int* failed, I item_size", R"(
  const I item = i / item_size;
  a[i] = failed[item] ? T(0) : scalbn(a[i], bias - exponents[item]);)",
                          exponent_bias};

/// Scales singular value i back. Unless they are null, turns its vectors, which lie by columns, so that the right one's
/// greatest entry is positive.
const Source finish_svd = {"T* values, T* u, T* v, const int* exponents, const int* failed, I m, I n", R"(
  const I item = i / n;
  values[i] = failed[item] ? not_a_number() : scalbn(values[i], exponents[item] - bias);
  if (!v) return;
  T greatest = 0;
  for (I row = 0; row < n; ++row) {
    if (fabs(v[i * n + row]) > fabs(greatest)) greatest = v[i * n + row];
  }
  if (greatest >= 0) return;
  for (I row = 0; row < n; ++row) v[i * n + row] = -v[i * n + row];
  for (I row = 0; row < m; ++row) u[i * m + row] = -u[i * m + row];)",
                           exponent_bias};

}  // namespace abreast::runtime::cuda::sources
