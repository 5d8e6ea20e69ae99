// How a group of lanes multiplies matrices, and how long that takes. Sizes are typical ones, and times are in cycles of
// one processor unless they are named seconds.
#pragma once

#include <cstdint>

#include "ir/literal.h"
#include "ir/target.h"

namespace abreast::cost {

struct ProductSize {
  DType dtype = f32;
  double rows = 1, columns = 1, depth = 1;

  double multiplications() const { return rows * columns * depth; }
};

/// How a factor's elements lie. Its own axis is that of the product's rows, or of its columns.
struct FactorLayout {
  enum class Run : std::uint8_t { AlongSum, AlongOwnAxis, Nowhere };
  /// Where its neighbours in memory are.
  Run run = Run::Nowhere;
  /// Such neighbours may be loaded a whole `access_width` at a time.
  bool is_aligned = false;
  bool is_on_chip = false;

  static FactorLayout packed(Run run) { return {run, true, true}; }
};

/// The elements in the widest access: of a GPU's thread, or of all SIMD lanes.
int access_width(const ir::Target& target, DType dtype);

/// Each lane holds the sums of a block of entries in registers.
struct Blocking {
  int height = 1, width = 1;
  /// The rows of a block, and its columns, that are neighbours and are loaded as one.
  int row_granule = 1, column_granule = 1;
  /// The lanes that share out each block's sums, and the neighbouring terms that each takes at a time.
  int slices = 1, run = 1;
  int unroll = 1;
  /// Neighbouring threads take blocks one above the other, and so load the same columns, in half the time.
  bool pairs_rows = false;
  double cycles = 0;
};
/// The fastest for a whole block of `lanes`. Each entry then takes `finishing` more instructions.
Blocking block_product(const ir::Target& target, const ProductSize& size, FactorLayout left, FactorLayout right,
                       int lanes, double finishing);
/// To copy a factor into fast memory.
double packing_cycles(const ir::Target& target, DType dtype, double elements, bool transposes);
/// The bytes that a block's tiles and its copies of factors may take together.
std::int64_t factor_budget(const ir::Target& target);
/// The order in which a copy of the right factor is best kept, if it lies in `given` order.
FactorLayout::Run best_run(const ir::Target& target, const ProductSize& size, FactorLayout::Run given);
/// Whether a panel of a right factor that is too large to copy whole is copied before all rows pass it.
bool packs_panels(const ir::Target& target, const ProductSize& size);
/// The lanes of a block for a product, with a processor to itself or not.
int lanes_to_multiply(const ir::Target& target, const ProductSize& size, bool is_alone);

/// What each of a GPU's lanes loads at once when they copy a tile: so many runs of so many neighbours.
struct CopyBatch {
  int run = 1;
  std::int64_t runs = 1;
};
CopyBatch copy_batch(const ir::Target& target, DType dtype, double elements, int lanes);

}  // namespace abreast::cost
