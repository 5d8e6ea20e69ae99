// Whether work that holds matrix products is cut into tiles, each for one block, or left to a launch for each op.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cost/products.h"

namespace abreast::cost {

/// The instructions for one term of a sum that shares no loads with others.
inline constexpr int unblocked_term = 6;

/// Work that can be cut along one axis: the steps of a map, or the rows that sums run over. All but `length` describe
/// one position of that axis, and count each run of an inner loop.
struct Tileable {
  struct Product {
    /// The extent that the axis multiplies: the rows, or else the depth.
    ProductSize size;
    bool sums_along_axis = false;
    /// Of the right factor.
    FactorLayout::Run run = FactorLayout::Run::AlongOwnAxis;
    double runs = 1;
    /// How many of those runs a copy of a right factor that all positions share would serve.
    double runs_a_copy = 1;
  };

  double length = 1;
  std::vector<Product> products = {};
  /// The instructions outside the products.
  double other_work = 0;
  /// The values that are stored one after another, their bytes, and the bytes that are held at once.
  double phases = 0, stored_bytes = 0, held_bytes = 0;
  /// Of operands and results, which any form moves.
  double moved_bytes = 0;
};

/// For a batch of products across the device, less the launch: by a library, and by code that has no tiles.
double library_cycles(const ir::Target& target, double batch, const ProductSize& size);
double generated_cycles(const ir::Target& target, double batch, const ProductSize& size);
/// Those of the steps of a map must first be stacked for a library.
enum class Factors : std::uint8_t { Stored, InSteps };
bool library_multiplies(const ir::Target& target, double batch, const ProductSize& size,
                        Factors factors = Factors::Stored);

/// Whether a loop whose rows never mix, but multiply by one matrix, is to become a map over them, which may be tiled.
bool keeps_rows_apart(const ir::Target& target);

/// The steps that a tile may have.
inline constexpr std::array<std::int64_t, 10> tile_sizes = {1, 2, 4, 8, 12, 16, 24, 32, 64, 128};

struct MapForm {
  /// The steps that a block takes together, or 0.
  std::int64_t tile = 0;
  /// With no tiles: whether one op after another for all steps beats giving each step its own lanes.
  bool op_by_op = false;
};
MapForm form_of_map(const ir::Target& target, const Tileable& map, bool may_stay_whole);
/// The rows that a block sums over, or 0 if each op is faster with a pass of its own.
std::int64_t rows_a_chunk(const ir::Target& target, const Tileable& sums);
/// Whether a chunk of rows of this length is copied on chip before several ops read it.
bool copies_chunk(const ir::Target& target, DType dtype, double row);

}  // namespace abreast::cost
