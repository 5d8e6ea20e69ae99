// Times are in cycles, for the whole device.
#include "cost/tiling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {
namespace {

using Run = FactorLayout::Run;

constexpr double never = std::numeric_limits<double>::infinity();
/// To start a kernel that depends on the one before, and to pass from one stored value to the next within a block.
constexpr Figure<> launch_cycles = {.gpu = 6000, .cpu = 3000}, phase_cycles = {.gpu = 300, .cpu = 20};
/// From one term of a lone sum to the next.
constexpr Figure<> term_latency = {.gpu = 12, .cpu = 4};
/// For one processor, in a cycle.
constexpr Figure<> memory_bytes = {.gpu = 15, .cpu = 10}, far_cache_bytes = {.gpu = 40, .cpu = 24};

double parts(double whole, double part) { return std::ceil(whole / part); }

/// Instructions on one element that a processor completes in a cycle.
double arithmetic_rate(const ir::Target& target, DType dtype) {
  constexpr double gpu_lanes = 128, cpu_units = 2;
  return target.is_gpu() ? gpu_lanes / (dtype == f64 ? target.f64_slowdown : 1)
                         : cpu_units * access_width(target, dtype);
}

double traffic_cycles(const ir::Target& target, double bytes) {
  constexpr Figure<> far_cache_a_processor = {.gpu = 200e3, .cpu = 2e6};
  const double share = bytes / target.processors;
  return share / (share <= far_cache_a_processor.on(target) ? far_cache_bytes : memory_bytes).on(target);
}

ProductSize for_positions(const Tileable::Product& product, double positions) {
  ProductSize size = product.size;
  (product.sums_along_axis ? size.depth : size.rows) *= positions;
  return size;
}

double right_bytes(const ProductSize& size) { return size.depth * size.columns * ir::byte_width(size.dtype); }

double bytes_of(const ProductSize& size) {
  return right_bytes(size) + (size.rows * (size.depth + size.columns) * ir::byte_width(size.dtype));
}

/// One pass along a product's long axis, with the rest in registers.
double streamed_cycles(const ir::Target& target, const ProductSize& size) {
  // SIMD lanes that each load a row must transpose them.
  constexpr double plain_term = 1.5, transposed_term = 4;
  const double instructions =
      size.multiplications() * (size.columns == 1 && !target.is_gpu() ? transposed_term : plain_term);
  return launch_cycles.on(target) + traffic_cycles(target, bytes_of(size)) +
         (instructions / (arithmetic_rate(target, size.dtype) * target.processors));
}

/// A product that is computed by itself, and stored.
double product_alone_cycles(const ir::Target& target, const ProductSize& size) {
  if (size.rows == 1 || size.columns == 1 || size.rows * size.columns <= few_entries)
    return streamed_cycles(target, size);
  if (library_multiplies(target, 1, size)) return launch_cycles.on(target) + library_cycles(target, 1, size);
  return launch_cycles.on(target) + generated_cycles(target, 1, size) + traffic_cycles(target, bytes_of(size));
}

/// Each op runs for all positions, across the device.
double op_by_op_cycles(const ir::Target& target, const Tileable& work, bool may_cut_products = false) {
  double cycles = 0, product_runs = 0;
  for (const Tileable::Product& product : work.products) {
    const ProductSize size = for_positions(product, work.length);
    const double alone = product_alone_cycles(target, size);
    const bool is_cut = may_cut_products && std::max(size.depth, size.columns) > long_sums;
    cycles += product.runs * (is_cut ? std::min(alone, streamed_cycles(target, size)) : alone);
    product_runs += product.runs;
  }
  const double rate = arithmetic_rate(target, work.products[0].size.dtype) * target.processors;
  const double others = std::max(work.phases - product_runs, 0.0);
  const double bytes_a_phase = work.length * work.stored_bytes / std::max(work.phases, 1.0);
  constexpr Figure<> row_cycles = {.gpu = 0, .cpu = 3};  // to find a short row's place
  return cycles + (others * (launch_cycles.on(target) + (work.length * row_cycles.on(target) / target.processors))) +
         std::hypot(work.length * work.other_work / rate, others * traffic_cycles(target, 2 * bytes_a_phase));
}

double tiled_cycles(const ir::Target& target, const Tileable& work, double positions) {
  const DType dtype = work.products[0].size.dtype;
  const auto budget = static_cast<double>(factor_budget(target));
  constexpr double padding = 1.15, panel_bytes = 320;
  double on_chip = padding * positions * work.held_bytes;
  if (on_chip > budget) return never;

  const double tiles = parts(work.length, positions);
  int lanes = 1;
  for (const Tileable::Product& product : work.products)
    lanes = std::max(lanes, lanes_to_multiply(target, for_positions(product, positions), tiles <= target.processors));
  constexpr Figure<> row_cycles = {.gpu = 0.25, .cpu = 2};  // to find a row of a stored value, and to mask its end
  double busy = positions * work.phases * row_cycles.on(target);
  double partial_bytes = 0;
  for (const Tileable::Product& product : work.products) {
    const ProductSize size = for_positions(product, positions);
    const auto cycles = [&](FactorLayout right) {
      const Run left = product.sums_along_axis ? Run::AlongOwnAxis : Run::AlongSum;
      const bool flips = product.sums_along_axis && size.columns == 1;
      return flips ? block_product(target, {dtype, 1, size.rows, size.depth}, FactorLayout::packed(Run::AlongSum),
                                   FactorLayout::packed(left), lanes, 0)
                         .cycles
                   : block_product(target, size, FactorLayout::packed(left), right, lanes, 0).cycles;
    };
    if (product.sums_along_axis) {
      busy += cycles(FactorLayout::packed(Run::AlongOwnAxis));
      partial_bytes += size.rows * size.columns * ir::byte_width(dtype);
      continue;
    }
    // A library cuts a matrix up for the caches, where tiles would each fetch all of it from memory.
    if (!target.is_gpu() && size.columns > 1 && right_bytes(size) > budget) return never;
    // A CPU's nearest cache keeps no panel of a matrix that was not packed, so each block of rows fetches it again.
    constexpr double rows_a_block = 6;
    const double fetches = target.is_gpu() || size.columns == 1 ? 1 : parts(size.rows, rows_a_block);
    const double fetching =
        fetches * right_bytes(size) / (right_bytes(size) <= budget ? far_cache_bytes : memory_bytes).on(target);
    double fastest = std::hypot(cycles({product.run, true, false}), fetching);
    const Run run = best_run(target, size, product.run);
    const double copying = packing_cycles(target, dtype, size.depth * size.columns, run != product.run);
    if (packs_panels(target, size) && on_chip + (size.depth * panel_bytes) <= budget) {
      const double from_afar = std::max(copying, right_bytes(size) / memory_bytes.on(target));
      fastest = std::min(fastest, cycles(FactorLayout::packed(Run::AlongOwnAxis)) + from_afar);
    }
    if (on_chip + right_bytes(size) <= budget) {
      const double packed = cycles(FactorLayout::packed(run)) + (copying / product.runs_a_copy);
      if (packed < fastest) on_chip += right_bytes(size);
      fastest = std::min(fastest, packed);
    }
    busy += product.runs * fastest;
  }

  // Blocks that share a GPU's processor work while the others wait, for a barrier or for their operands.
  constexpr double resident_threads = 768, chain_latency = 6;
  constexpr Figure<> first_load = {.gpu = 1500, .cpu = 100};
  const double blocks = parts(tiles, target.processors);
  const double resident = target.is_gpu() ? std::floor(std::min(budget / on_chip, resident_threads / lanes)) : 1;
  const double waiting = parts(blocks, resident) * ((work.phases * phase_cycles.on(target)) + first_load.on(target));
  const double moving = traffic_cycles(target, work.length * work.moved_bytes);
  // A thread's scalar work is one chain of instructions, so few threads leave a GPU's units idle.
  const double chains = std::min(resident, blocks) * lanes / (dtype == f64 ? 2 * chain_latency : chain_latency);
  const double rate = std::min(arithmetic_rate(target, dtype), target.is_gpu() ? chains : never);
  const double computing = (blocks * (busy + (positions * work.other_work / rate))) + waiting;
  const double adding_up =
      partial_bytes > 0 ? launch_cycles.on(target) + traffic_cycles(target, 3 * tiles * partial_bytes) : 0;
  return launch_cycles.on(target) + (resident > 1 ? std::hypot(computing, moving) : computing + moving) + adding_up;
}

/// Each step has lanes of its own, which load an element of the matrix for every multiplication.
double whole_steps_cycles(const ir::Target& target, const Tileable& map) {
  constexpr Figure<> multiplication = {.gpu = 8, .cpu = 2.5};  // in instructions
  constexpr double most_in_a_chain = 64;                       // longer sums are shared among lanes
  double work = map.other_work, latency = map.phases * phase_cycles.on(target) / 2;
  for (const Tileable::Product& product : map.products) {
    work += product.runs * product.size.multiplications() * multiplication.on(target);
    latency += product.runs * std::min(product.size.depth, most_in_a_chain) * term_latency.on(target);
  }
  const DType dtype = map.products[0].size.dtype;
  const double abreast = target.is_gpu() ? 1 : access_width(target, dtype);
  const double steps = parts(map.length, abreast * target.processors) * abreast;
  return launch_cycles.on(target) + std::hypot(steps * work / arithmetic_rate(target, dtype), latency,
                                               traffic_cycles(target, map.length * map.moved_bytes));
}

/// The positions in the fastest tile, or 0 if none beats `least` cycles.
template <std::size_t count>
std::int64_t fastest_tile(const ir::Target& target, const Tileable& work, const std::array<std::int64_t, count>& sizes,
                          double least) {
  std::int64_t best = 0;
  for (const std::int64_t positions : sizes) {
    const double cycles = tiled_cycles(target, work, static_cast<double>(positions));
    if (cycles < least) best = positions;
    least = std::min(least, cycles);
    if (static_cast<double>(positions) >= work.length) break;
  }
  return best;
}

}  // namespace

// It works on whole tiles of entries, and takes some terms to reach its rate. A CPU's first packs the factors, while a
// GPU's loads as it multiplies.
double library_cycles(const ir::Target& target, double batch, const ProductSize& size) {
  constexpr Figure<> efficiency = {.gpu = 0.8, .cpu = 0.7}, least_side = {.gpu = 64, .cpu = 8};
  constexpr Figure<> batch_efficiency = {.gpu = 0.45, .cpu = 0.7};
  constexpr Figure<> call = {.gpu = 5000, .cpu = 0}, each_product = {.gpu = 0, .cpu = 600};
  constexpr Figure<> packing_an_element = {.gpu = 0, .cpu = 0.5};
  constexpr double first_terms = 16;
  const auto padded = [&](double side) { return parts(side, least_side.on(target)) * least_side.on(target); };
  const double arithmetic =
      padded(size.rows) * padded(size.columns) * (size.depth + first_terms) /
      ((batch > 1 ? batch_efficiency : efficiency).on(target) * arithmetic_rate(target, size.dtype));
  const double packing = size.depth * (size.rows + size.columns) * packing_an_element.on(target);
  const double computing = batch * (arithmetic + packing + each_product.on(target)) / target.processors;
  const double traffic = traffic_cycles(target, batch * bytes_of(size));
  return call.on(target) + (target.is_gpu() ? std::hypot(computing, traffic) : computing + traffic);
}

// Many small products are multiplied in blocks, which share their loads. Otherwise each lane walks one entry's sum.
double generated_cycles(const ir::Target& target, double batch, const ProductSize& size) {
  constexpr Figure<> in_blocks = {.gpu = 2.5, .cpu = 2.5}, by_entry = {.gpu = 10, .cpu = 8};  // instructions a term
  const bool has_blocks = batch >= steps_to_fill(target) && worth_a_tile(std::llround(size.rows * size.columns));
  const bool is_unrolled = !target.is_gpu() && size.depth <= unrolled_extent;
  const double instructions =
      batch * size.multiplications() * (has_blocks || is_unrolled ? in_blocks : by_entry).on(target);
  const double factor_bytes = batch * (right_bytes(size) + (size.rows * size.depth * ir::byte_width(size.dtype)));
  return std::hypot(instructions / (arithmetic_rate(target, size.dtype) * target.processors),
                    size.depth * term_latency.on(target), traffic_cycles(target, factor_bytes));
}

// Generated code fuses with what reads its entries, which after a library's call takes a launch and another pass.
bool library_multiplies(const ir::Target& target, double batch, const ProductSize& size, Factors factors) {
  // A product with a vector reads each element once, so blocking gains nothing.
  if (size.rows == 1 || size.columns == 1) return false;
  const double result_bytes = batch * size.rows * size.columns * ir::byte_width(size.dtype);
  const double reading = (target.is_gpu() ? launch_cycles.gpu : 0) + traffic_cycles(target, result_bytes);
  // On a CPU, stacking takes about as long as small products do.
  const bool stacks = factors == Factors::InSteps && !target.is_gpu();
  const double stacking = stacks ? traffic_cycles(target, 2 * (batch * bytes_of(size) - result_bytes)) : 0;
  return library_cycles(target, batch, size) + reading + stacking < generated_cycles(target, batch, size);
}

// A GPU keeps such a loop resident instead, and can then spread one row over several processors.
bool keeps_rows_apart(const ir::Target& target) { return !target.is_gpu(); }

MapForm form_of_map(const ir::Target& target, const Tileable& map, bool may_stay_whole) {
  const double whole = may_stay_whole ? whole_steps_cycles(target, map) : never;
  const double op_by_op = op_by_op_cycles(target, map, /*may_cut_products=*/true);
  return {fastest_tile(target, map, tile_sizes, std::min(whole, op_by_op)), op_by_op < whole};
}

// A longer chunk would need its sums compensated.
std::int64_t rows_a_chunk(const ir::Target& target, const Tileable& sums) {
  constexpr std::array<std::int64_t, 8> sizes = {8, 16, 32, 64, 128, 256, 512, 1024};
  // One pass over a matrix is all that a lone product with a vector takes anyway. But a CPU's lanes would otherwise
  // each take a row, and have to transpose what they load.
  const auto& [size, sums_along_axis, run, runs, runs_a_copy] = sums.products[0];
  if (sums.products.size() == 1 && (size.columns == 1 || (sums_along_axis && size.rows == 1)) &&
      (target.is_gpu() || sums_along_axis))
    return 0;
  // A GPU's thread holds a short row and all its sums in registers, and gains nothing from staging them.
  const auto is_narrow = [](const Tileable::Product& product) {
    const ProductSize& one = product.size;
    return product.sums_along_axis ? one.rows * one.columns <= few_entries && one.rows <= neighbouring_elements
                                   : one.depth <= neighbouring_elements && one.columns == 1;
  };
  if (target.is_gpu() && std::ranges::all_of(sums.products, is_narrow)) return 0;
  return fastest_tile(target, sums, sizes, op_by_op_cycles(target, sums));
}

// A CPU's cache keeps the rows as well as a copy would. The copy only spares short ones their masks.
bool copies_chunk(const ir::Target& target, DType dtype, double row) {
  constexpr double short_row = 4;  // vectors
  return target.is_gpu() || row < short_row * access_width(target, dtype);
}

}  // namespace abreast::cost
