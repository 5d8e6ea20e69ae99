// Every blocking that fits in registers is priced by the busiest of a processor's units, and the cheapest is taken.
#include "cost/products.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {
namespace {

using Run = FactorLayout::Run;

constexpr Blocking none = {.cycles = std::numeric_limits<double>::infinity()};
/// From one multiply-add to the next on the same sum.
constexpr double chain_cycles = 4;

double parts(double whole, double part) { return std::ceil(whole / part); }

void keep_faster(Blocking& best, const Blocking& candidate) {
  if (candidate.cycles < best.cycles) best = candidate;
}

/// Slices are added up in rounds. In each, a lane gives away half of its sums if they can be halved.
struct Exchange {
  double shuffles = 0, sums_left = 0;
};

Exchange exchange_of(const Blocking& block) {
  int rows = block.height, columns = block.width;
  double shuffles = 0;
  for (int slices = block.slices; slices > 1; slices /= 2) {
    if (rows % (2 * block.row_granule) == 0) {
      rows /= 2;
    } else if (columns % (2 * block.column_granule) == 0) {
      columns /= 2;
    }
    shuffles += rows * columns;
  }
  return {shuffles, static_cast<double>(rows * columns)};
}

class GpuProduct {
 public:
  GpuProduct(const ir::Target& target, const ProductSize& size, FactorLayout left, FactorLayout right, int lanes,
             double finishing)
      : size_(size),
        left_(left),
        right_(right),
        lanes_(lanes),
        finishing_(finishing),
        wide_(access_width(target, size.dtype)),
        words_(ir::byte_width(size.dtype) / 4.0),
        slowdown_(size.dtype == f64 ? target.f64_slowdown : 1) {}

  Blocking fastest() const {
    constexpr int longest_side = 8;
    Blocking best = none;
    for (int height = 1; height <= longest_side && height < size_.rows + wide_; ++height) {
      for (int width = 1; width <= longest_side && width < size_.columns + wide_; ++width) {
        for (int slices = 1; slices <= warp && slices < 2 * size_.depth; slices *= 2) {
          Blocking block = {height, width, granule(left_, height), granule(right_, width), slices};
          keep_faster(best, priced(block));
          block.run = wide_;
          if (takes_runs(left_) || takes_runs(right_)) keep_faster(best, priced(block));
        }
      }
    }
    return best;
  }

 private:
  /// What one term of a block's sums asks of one factor: load instructions, and turns of the nearest cache.
  struct Loads {
    double instructions = 0, turns = 0;
  };

  static bool takes_runs(FactorLayout factor) { return factor.run == Run::AlongSum && factor.is_aligned; }
  int granule(FactorLayout factor, int side) const {
    return factor.run == Run::AlongOwnAxis && factor.is_aligned && side % wide_ == 0 ? wide_ : 1;
  }

  /// A warp reads the factor for so many different `blocks`. A turn serves a word from each bank, or one line.
  Loads loads_of(FactorLayout factor, const Blocking& block, int side, double blocks) const {
    const int together = takes_runs(factor) ? block.run : granule(factor, side);
    const double words = together * words_;
    double turns = std::max(parts(blocks * block.slices * words, warp), parts(words, 2));
    if (factor.is_on_chip) {
      // Rows are an odd number of wide accesses long, so only eight in succession lie in different banks.
      constexpr double rows_apart = 8;
      const double rows = factor.run == Run::AlongSum ? blocks : block.slices * block.run;
      const double rows_a_turn = factor.run == Run::AlongSum ? rows / words : rows / std::max(words, 1.0);
      turns = std::max(turns, parts(rows_a_turn, rows_apart) * (rows_a_turn > rows_apart ? words : 1));
    } else if (factor.run == Run::AlongSum) {
      turns = std::max(turns, blocks * parts(block.slices * block.run * words_, warp));
    } else {
      turns = std::max(turns, block.slices * (factor.run == Run::Nowhere ? blocks : parts(blocks * words, warp)));
    }
    const double instructions = static_cast<double>(side) / together;
    return {instructions, instructions * turns};
  }

  Blocking priced(Blocking block) const {
    constexpr double register_file = 65536, most_registers = 128, other_registers = 32;
    constexpr double schedulers = 4, near_latency = 35, far_latency = 200, shuffle_latency = 30;
    constexpr double unrolled_terms = 128, most_copies = 8, block_setup = 30, loop_overhead = 4;
    const double sums = block.height * block.width;
    const double operands = block.run * (block.height + block.width);
    const double spare = (std::min(register_file / lanes_, most_registers) - other_registers) / words_ - sums;
    if (operands > spare) return none;
    block.unroll = static_cast<int>(std::bit_floor(static_cast<unsigned>(
        std::clamp(std::min(spare / operands, unrolled_terms / (sums * block.run)), 1.0, most_copies))));

    const double across = parts(size_.columns, block.width), down = parts(size_.rows, block.height);
    const double blocks_a_warp = static_cast<double>(warp) / block.slices;
    const double warps = parts(across * down, blocks_a_warp);
    block.pairs_rows = std::fmod(down, 2) == 0 && blocks_a_warp > 2;
    const double pair = block.pairs_rows ? 2 : 1;
    const Loads left = loads_of(left_, block, block.height, std::min(pair * parts(blocks_a_warp / pair, across), down));
    const Loads right = loads_of(right_, block, block.width, std::min(blocks_a_warp / pair, across));
    const double terms = parts(size_.depth, block.slices * block.run) * block.run;
    const double trips = parts(terms, block.run * block.unroll);
    const Exchange exchange = exchange_of(block);

    const double instructions = (terms * ((sums * slowdown_) + left.instructions + right.instructions)) +
                                (trips * loop_overhead) + (exchange.shuffles * 4 * words_) +
                                (exchange.sums_left * (finishing_ + 2)) + block_setup;
    const double turns = (terms * (left.turns + right.turns)) + ((exchange.shuffles + exchange.sums_left) * words_);
    const double wait = left_.is_on_chip && right_.is_on_chip ? near_latency : far_latency;
    const double latency =
        std::max(instructions, terms * chain_cycles) + (trips * wait) + (std::log2(block.slices) * shuffle_latency);
    block.cycles =
        std::hypot(parts(warps, schedulers) * instructions, warps * turns, parts(warps * warp, lanes_) * latency);
    return block;
  }

  ProductSize size_;
  FactorLayout left_, right_;
  int lanes_;
  double finishing_;
  int wide_;
  double words_, slowdown_;
};

/// SIMD lanes either take neighbouring columns, or neighbouring terms of each sum.
Blocking block_for_simd(const ir::Target& target, const ProductSize& size, FactorLayout left, FactorLayout right,
                        int lanes, double finishing) {
  constexpr double units = 2;  // for multiply-adds, and as many for loads
  constexpr double block_setup = 8, shuffle_cycles = 1.5;
  constexpr int longest_side = 16, short_run = 4;
  const int registers = target.vector_bytes == 64 ? 32 : 16;
  const auto load_cycles = [&](FactorLayout factor, Run along) {
    const double crossing_lines = factor.is_on_chip ? 1 : 2;
    return (factor.run == along ? crossing_lines : 2.0 * lanes) / units;
  };

  Blocking best = none;
  for (int height = 1; height <= longest_side && height < 2 * size.rows; ++height) {
    for (int width = 1; (height * width) + width + 2 <= registers && width <= size.columns; ++width) {
      const double sums = height * width;
      const double down = parts(size.rows, height);
      // Few sums would each wait for their last addition, so they add up a run of terms apart.
      const int run = sums < chain_cycles * units ? short_run : 1;
      const double arithmetic = std::max(sums * (run > 1 ? 1 + (1.0 / run) : 1) / units, chain_cycles / run);
      const double by_columns =
          std::hypot(arithmetic, ((height / units) + width * load_cycles(right, Run::AlongOwnAxis)) / 1.5);
      keep_faster(best, {.height = height,
                         .width = width,
                         .run = run,
                         .cycles = down * parts(size.columns, width * lanes) *
                                   ((size.depth * by_columns) + (sums * (finishing + 2) / units) + block_setup)});

      Blocking block = {.height = height, .width = width, .slices = lanes};
      const Exchange exchange = exchange_of(block);
      const double by_terms =
          std::max({sums / units, chain_cycles,
                    (height * load_cycles(left, Run::AlongSum)) + (width * load_cycles(right, Run::AlongSum))});
      const double storing = size.columns == 1 && height == lanes ? 1 : lanes;
      block.cycles = down * parts(size.columns, width) *
                     ((parts(size.depth, lanes) * by_terms) + (exchange.shuffles * shuffle_cycles) +
                      (exchange.sums_left * ((finishing / units) + storing)) + block_setup);
      keep_faster(best, block);
    }
  }
  return best;
}

}  // namespace

int access_width(const ir::Target& target, DType dtype) {
  return std::max(target.vector_bytes / std::max(ir::byte_width(dtype), 4), 1);
}

Blocking block_product(const ir::Target& target, const ProductSize& size, FactorLayout left, FactorLayout right,
                       int lanes, double finishing) {
  return target.is_gpu() ? GpuProduct(target, size, left, right, lanes, finishing).fastest()
                         : block_for_simd(target, size, left, right, lanes, finishing);
}

double packing_cycles(const ir::Target& target, DType dtype, double elements, bool transposes) {
  constexpr Figure<> start = {.gpu = 400, .cpu = 10}, bytes_a_cycle = {.gpu = 40, .cpu = 24};
  constexpr double gathering = 1.5;
  return start.on(target) + (elements * (transposes ? gathering : ir::byte_width(dtype) / bytes_a_cycle.on(target)));
}

std::int64_t factor_budget(const ir::Target& target) {
  constexpr std::int64_t own_cache = 768 << 10;  // most of a core's second cache
  return target.is_gpu() ? target.shared_bytes : own_cache;
}

// A GPU's lanes read rows and columns equally well. SIMD lanes take columns, if there are enough.
Run best_run(const ir::Target& target, const ProductSize& size, Run given) {
  if (target.is_gpu()) return given == Run::Nowhere ? Run::AlongOwnAxis : given;
  const auto cycles = [&](Run run) {
    const FactorLayout left = FactorLayout::packed(Run::AlongSum);
    return block_product(target, size, left, FactorLayout::packed(run), access_width(target, size.dtype), 0).cycles;
  };
  return cycles(Run::AlongSum) < cycles(Run::AlongOwnAxis) ? Run::AlongSum : Run::AlongOwnAxis;
}

// Rows that lie far apart meet in the same sets of a CPU's caches, and its prefetcher does not follow them.
bool packs_panels(const ir::Target& target, const ProductSize& size) {
  constexpr double rows_to_repay = 24;
  return !target.is_gpu() && size.rows >= rows_to_repay && size.columns >= access_width(target, size.dtype);
}

// A block that has a processor to itself needs all the lanes that hide its latencies. Many blocks hide each other's,
// if their registers leave room for several.
int lanes_to_multiply(const ir::Target& target, const ProductSize& size, bool is_alone) {
  if (!target.is_gpu()) return access_width(target, size.dtype);
  constexpr double terms_a_lane = 128, loads_a_lane = 16;  // take as long as a barrier and the exchange of sums
  constexpr int fewest = 4 * warp, most = 16 * warp;
  const double lanes = std::max(size.multiplications() / terms_a_lane, size.rows * size.depth / loads_a_lane);
  if (is_alone) return std::clamp(round_up(lanes), fewest, most);
  return std::clamp(round_up(lanes / 2), fewest, most / 2);
}

// The batches are made equal, so that the last wastes few loads.
CopyBatch copy_batch(const ir::Target& target, DType dtype, double elements, int lanes) {
  constexpr double most_runs = 12;  // of four registers each
  const int run = elements > 2.0 * lanes ? access_width(target, dtype) : 1;
  const double runs = std::max(parts(std::floor(elements / run), lanes), 1.0);
  return {run, static_cast<std::int64_t>(parts(runs, parts(runs, most_runs)))};
}

}  // namespace abreast::cost
