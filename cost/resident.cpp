// Times are in cycles. A resident kernel has one block on each multiprocessor, so nothing hides a phase's latency.
#include "cost/resident.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cost/model.h"

namespace abreast::cost {
namespace {

constexpr double cycle_seconds = 1 / 1.75e9;
/// In seconds: one launch among many, and the host's wait for a value.
constexpr double next_launch = 2.2e-6, read_back = 14e-6;
constexpr double schedulers = 4, block_barrier = 40, shared_latency = 30, shuffle_latency = 26, far_latency = 500;
/// From one instruction of a thread to its next, where few are independent.
constexpr double instruction_latency = 3;
/// A value that one block sends and another awaits, a barrier of several blocks, and what each block adds to either.
constexpr double exchange = 700, meeting = 1900, each_member = 5;
/// Bytes in a cycle for each multiprocessor: from the far cache, and from memory with a resident kernel's few threads.
constexpr double far_rate = 20, memory_rate = 10, far_cache_bytes = 240e3;
/// The most that one multiprocessor takes in a cycle, and what one thread has under way at once.
constexpr double lone_rate = 56, bytes_in_flight = 64;
constexpr int vector_bytes = 16, register_bytes = 4, registers = 1 << 16;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
double real(std::int64_t count) { return static_cast<double>(count); }

/// The registers that a thread can give to matrices. The rest serve its sums and the other phases.
std::int64_t held_words(int threads) {
  constexpr int most = 255, others = 40;
  return (std::min(registers / threads, most) - others) * 7 / 8;
}

/// For a mix of instructions, of which about a quarter work on floats, beside the others.
double slowdown(const ir::Target& target, bool is_f64) { return is_f64 ? std::max(target.f64_slowdown / 4.0, 1.0) : 1; }

class Pricer {
 public:
  Pricer(const ir::Target& target, const ResidentStep& step, ResidentLayout layout)
      : target_(target), step_(step), layout_(std::move(layout)), warps_(real(layout_.threads / warp)) {}

  std::optional<ResidentLayout> price() {
    const std::optional<double> products = hold_matrices();
    if (!products || shared_bytes_ > real(target_.shared_bytes)) return std::nullopt;
    double cycles = *products + (step_.phases * block_barrier) + sweep_cycles();
    cycles += step_.totals * ((10 * shuffle_latency) + (2 * (block_barrier + shared_latency)));
    if (layout_.members > 1) {
      const double crowd = each_member * layout_.members;
      cycles += ((step_.exchanges + step_.totals) * (exchange + crowd)) + (step_.meetings * (meeting + crowd));
    }
    const double turns = real(divide_up(step_.rows, layout_.rows * layout_.teams));
    constexpr double launch = 4e-6, cooperative_launch = 6e-6;
    layout_.step_seconds = turns * cycles * cycle_seconds;
    layout_.setup_seconds =
        launch + (layout_.members > 1 ? cooperative_launch : 0) + (held_bytes_ / memory_rate * cycle_seconds);
    return layout_;
  }

 private:
  std::int64_t share(std::int64_t columns) const { return divide_up(columns, layout_.members); }
  double places(bool has_rows, std::int64_t columns) const {
    return real(has_rows ? layout_.rows : 1) * real(share(columns));
  }
  double bytes_of(const ResidentStep::Product& product) const {
    return real(product.depth * share(product.columns) * product.bands * product.element_bytes);
  }

  double sweep_cycles() const {
    double tensor_bytes = 0;
    for (const auto& tensor : step_.tensors)
      tensor_bytes += places(tensor.has_rows, tensor.columns) * real(tensor.column_bytes);
    const double spilled = std::max(1 - ((real(target_.shared_bytes) - shared_bytes_) / (tensor_bytes + 1)), 0.0);
    // The blocks share among them what idle multiprocessors leave.
    const double idle = real(target_.processors) / (layout_.members * layout_.teams);
    double cycles = 0;
    for (const ResidentStep::Sweep& sweep : step_.sweeps) {
      const double count = places(sweep.has_rows, sweep.columns);
      const double lanes = sweep.takes_a_warp ? warp : 1;
      const double work = sweep.work / lanes;
      const double rounds = std::ceil(count * lanes / layout_.threads);
      // What is read across members is also written to where they can read it.
      const double across = layout_.members > 1 ? 2 * sweep.across_bytes : 0;
      const double bytes = std::max(spilled * sweep.own_bytes, across) + sweep.outer_bytes;
      const bool is_loaded_ahead = rounds <= most_unrolled_rounds && !sweep.takes_a_warp && bytes == sweep.outer_bytes;
      const double waits =
          bytes == 0 || (is_loaded_ahead && bytes <= bytes_in_flight) ? 0 : std::ceil(bytes / lanes / bytes_in_flight);
      const double chain = (work * instruction_latency) + shared_latency + (waits * far_latency);
      const double issue = std::ceil(count * lanes / warp / schedulers) * work * slowdown(target_, step_.is_f64);
      const bool is_cached = (spilled * tensor_bytes) + (count * sweep.outer_bytes) < far_cache_bytes * idle;
      // A wait for memory is too long for a few of them to keep it busy.
      const double rate = std::min(is_cached ? far_rate * idle : memory_rate * std::sqrt(idle), lone_rate);
      cycles += std::max({rounds * chain, issue, count * bytes / rate});
    }
    return cycles;
  }

  /// Gives each matrix registers in proportion to its size.
  std::optional<double> hold_matrices() {
    shared_bytes_ = real(step_.totals * shared_bytes_a_total);
    for (const ResidentStep::Product& product : step_.products) held_bytes_ += product.twin ? 0 : bytes_of(product);
    const double room = real(held_words(layout_.threads) * register_bytes);
    if (held_bytes_ > room * layout_.threads) return std::nullopt;
    double cycles = 0;
    for (const ResidentStep::Product& product : step_.products) {
      const std::optional<HeldMatrix> matrix =
          product.twin ? layout_.matrices[*product.twin] : best_matrix(product, room * bytes_of(product) / held_bytes_);
      if (!matrix) return std::nullopt;
      layout_.matrices.push_back(*matrix);
      cycles += product_cycles(product, *matrix);
      const std::int64_t row = matrix->padded_depth() + (matrix->slices * matrix->padded_columns());
      shared_bytes_ += real((layout_.rows * row * product.element_bytes) + (2 * vector_bytes));
    }
    return cycles;
  }

  std::optional<HeldMatrix> best_matrix(const ResidentStep::Product& product, double bytes_a_thread) const {
    const int vector = vector_bytes / product.element_bytes;
    std::optional<HeldMatrix> best;
    double least = 0;
    for (const int width : {1, 2, 3, 4, 6, 8}) {
      const std::int64_t groups = divide_up(share(product.columns) * product.bands, width);
      for (int lanes = 1; lanes <= warp; lanes *= 2) {
        for (int row_groups = 1; layout_.rows % row_groups == 0; row_groups *= 2) {
          const std::int64_t most_slices = layout_.threads / (groups * lanes * row_groups);
          if (most_slices == 0) break;
          const std::int64_t run = divide_up(product.depth, most_slices * lanes * vector) * vector;
          if (real(run * width * product.element_bytes) > bytes_a_thread) break;
          const HeldMatrix matrix = {.row_groups = row_groups,
                                     .slices = static_cast<int>(divide_up(product.depth, run * lanes)),
                                     .groups = static_cast<int>(groups),
                                     .lanes = lanes,
                                     .run = static_cast<int>(run),
                                     .width = width};
          const double cycles = product_cycles(product, matrix);
          if (best && cycles >= least) continue;
          best = matrix;
          least = cycles;
        }
      }
    }
    return best;
  }

  double product_cycles(const ResidentStep::Product& product, const HeldMatrix& matrix) const {
    const double words = real(product.element_bytes / register_bytes);
    double shuffles = 0;
    int sums = matrix.width;
    for (int bit = matrix.lanes / 2; bit > 0; bit /= 2) {
      if (sums % 2 == 0) sums /= 2;
      shuffles += sums * words;
    }
    const double rows = real(layout_.rows / matrix.row_groups);
    const double loads = real(matrix.run * product.element_bytes / vector_bytes);
    const double multiplies = matrix.run * matrix.width * (words > 1 ? target_.f64_slowdown : 1);
    const double issue = warps_ / schedulers * (multiplies + loads + (4 * shuffles) + sums + 4);
    // A load of 16 bytes takes two cycles if neighbouring threads share them, and else four.
    const double traffic = warps_ * ((loads * (matrix.lanes == 1 ? 2 : 4)) + shuffles + (sums * words));
    const double rounds = std::countr_zero(static_cast<unsigned>(matrix.lanes));
    const double chain = shared_latency + (matrix.run * instruction_latency) + (rounds * (shuffle_latency + 10));
    const double multiplying = (rows * std::max({issue, traffic, chain / 2})) + (chain / 2);

    const double staged = real(layout_.rows * product.depth);
    const double staging = (std::ceil(staged / layout_.threads) * (warps_ * 4 + shared_latency)) +
                           (layout_.members > 1 ? staged * words * 8 / (2 * far_rate) : 0);
    const double count = places(true, product.columns);
    const double adding = matrix.slices * product.bands *
                          std::max(std::ceil(count / warp) * words, std::ceil(count / layout_.threads) * 6);
    return staging + block_barrier + multiplying + adding;
  }

  const ir::Target& target_;
  const ResidentStep& step_;
  ResidentLayout layout_;
  double warps_;
  double shared_bytes_ = 0, held_bytes_ = 0;
};

/// Small teams, and for each number of teams the largest that leaves room for them. An exchange needs every member to
/// have a part of what is sent.
std::vector<int> team_sizes(const ir::Target& target, const ResidentStep& step) {
  std::vector<int> sizes;
  for (int count = 1; count <= target.processors; count += std::max(count / 4, 1))
    sizes.insert(sizes.end(), {count, target.processors / count});
  for (int& size : sizes) {
    for (const ResidentStep::Tensor& tensor : step.tensors) {
      if (tensor.is_sent) size = static_cast<int>(divide_up(tensor.columns, divide_up(tensor.columns, size)));
    }
  }
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

struct Totals {
  double work = 0, bytes = 0;
};

/// Other forms may write in place what a resident kernel copies, and so do no more than the `work` of the graph's ops.
Totals totals_of(const ResidentStep& step, double work) {
  Totals totals;
  for (const ResidentStep::Sweep& sweep : step.sweeps) {
    const double places = real(sweep.has_rows ? step.rows : 1) * real(sweep.columns);
    totals.work += places * sweep.work;
    totals.bytes += places * (sweep.own_bytes + sweep.outer_bytes);
  }
  for (const ResidentStep::Product& product : step.products) {
    const double elements = real(product.depth * product.columns * product.bands);
    // A library reaches about half the peak.
    totals.work += real(step.rows) * elements * 2;
    totals.bytes += elements * product.element_bytes;
  }
  constexpr double instructions_an_op = 8;
  const double part = std::min(work * instructions_an_op / (totals.work + 1), 1.0);
  return {totals.work * part, totals.bytes * part};
}

}  // namespace

std::optional<ResidentLayout> resident_layout(const ir::Target& target, const ResidentStep& step, double trips) {
  std::optional<ResidentLayout> best;
  for (const int members : team_sizes(target, step)) {
    const std::int64_t most_teams = step.rows_mix ? 1 : target.processors / members;
    for (const int threads : {128, 256, 512, 1024}) {
      // The most rows at a time that shared memory has room for.
      constexpr std::int64_t most_rows = 256;
      for (std::int64_t turns = step.rows_mix ? 1 : divide_up(step.rows, most_teams * most_rows);; turns *= 2) {
        std::int64_t rows = divide_up(step.rows, most_teams * turns);
        if (rows > 4) rows += rows % 2;
        const auto teams = static_cast<int>(std::min(most_teams, divide_up(step.rows, rows)));
        const std::optional<ResidentLayout> layout =
            Pricer(target, step, {.threads = threads, .members = members, .teams = teams, .rows = rows}).price();
        if (layout && (!best || layout->seconds(trips) < best->seconds(trips))) best = layout;
        if (layout || rows == 1 || step.rows_mix) break;
      }
    }
  }
  return best;
}

double launched_step_seconds(const ir::Target& target, const ResidentStep& step, double work) {
  constexpr double launched_far_rate = 32, launched_memory_rate = 14;
  const Totals totals = totals_of(step, work);
  const double bytes = totals.bytes / target.processors;
  const double issue = totals.work * slowdown(target, step.is_f64) / (target.processors * schedulers * warp);
  const double cycles = std::max(issue, bytes / (bytes < far_cache_bytes ? launched_far_rate : launched_memory_rate));
  return ((step.phases + step.totals) * next_launch) + (step.may_stop ? read_back : 0) + (cycles * cycle_seconds);
}

// Its block was chosen with no regard to the step's latency, keeps tensors in memory, and loads its matrices anew.
double single_block_step_seconds(const ir::Target& target, const ResidentStep& step, double work) {
  constexpr double phase = 350, instructions_a_cycle = 56;
  const Totals totals = totals_of(step, work);
  const double issue = totals.work * slowdown(target, step.is_f64) / instructions_a_cycle;
  // A thread walks each entry's sum, and waits for a load at every term.
  double sums = 0;
  for (const ResidentStep::Product& product : step.products) sums += real(product.depth) * shared_latency;
  return (((step.phases + step.totals) * phase) + std::max({issue, sums, totals.bytes / lone_rate})) * cycle_seconds;
}

// Each state and result takes about one more, to be copied.
double host_region_seconds(double launches) { return read_back + ((launches + 2) * next_launch); }

std::int64_t largest_held_matrix(const ir::Target& target) {
  constexpr int threads = 256;
  return target.is_gpu() ? target.processors * threads * held_words(threads) : 0;
}

}  // namespace abreast::cost
