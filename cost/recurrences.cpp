// Every form is a few kernels, in each of which some lanes take some steps in order. A step lasts as long as its chain
// of instructions, until the lanes are so many that the machine's rate of arithmetic or of memory binds.
#include "cost/recurrences.h"

#include <algorithm>
#include <cmath>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {
namespace {

constexpr double nanosecond = 1e-9;
constexpr Figure<> launch_nanoseconds = {.gpu = 3000, .cpu = 500};

constexpr double bytes_a_processor = 20;  // in a nanosecond

double memory_nanoseconds(const ir::Target& target, double bytes) {
  return bytes / (bytes_a_processor * target.processors);
}

double gpu_step_nanoseconds(const ir::Target& target, double lanes, int element_bytes, const StepCost& step) {
  constexpr double overhead = 15, latency = 4, issue = 1, additions_a_processor = 150;
  const double slowdown = element_bytes == 8 ? target.f64_slowdown : 1;
  // A few elements are loaded steps ahead. For more there are no registers.
  constexpr double few_reads = 8, read_wait = 15;
  const double alone = overhead + (std::max(step.reads - few_reads, 0.0) * read_wait) +
                       std::max(step.chain * latency, step.work * issue * std::max(slowdown / 4, 1.0));
  const double arithmetic = lanes * step.work * slowdown / (additions_a_processor * target.processors);
  return std::max({alone, arithmetic, memory_nanoseconds(target, lanes * (step.reads + step.writes) * element_bytes)});
}

double cpu_step_nanoseconds(const ir::Target& target, double lanes, int element_bytes, const StepCost& step) {
  constexpr double latency = 0.7, scalar_issue = 0.25, vector_issue = 0.4;
  const double issue = lanes > 1 ? vector_issue : scalar_issue;
  // SIMD lanes that each walk a series must transpose what they load and store.
  constexpr double transposed_byte = 0.05;
  const double vectors = std::ceil(lanes / simd_lanes(target, element_bytes));
  const double cores = std::min<double>(vectors, target.processors);
  const double moving = lanes * (step.reads + step.writes) * element_bytes * transposed_byte;
  return std::max(step.chain * latency, ((vectors * step.work * issue) + moving) / cores);
}

double kernel_seconds(const ir::Target& target, double lanes, double steps, int element_bytes, const StepCost& step) {
  const double each =
      (target.is_gpu() ? gpu_step_nanoseconds : cpu_step_nanoseconds)(target, lanes, element_bytes, step);
  return (launch_nanoseconds.on(target) + (steps * each)) * nanosecond;
}

/// For each element of a scan that combines or composes its terms, on one processor.
double element_nanoseconds(const ir::Target& target, int element_bytes, std::int64_t order) {
  // In f32: for a running sum, and for each product in composing two maps.
  constexpr Figure<> sum = {.gpu = 0.1, .cpu = 0.25}, product = {.gpu = 0.3, .cpu = 0.65};
  const double arithmetic =
      (sum.on(target) + (product.on(target) * std::pow(order, 3))) * std::max(element_bytes / 4, 1);
  return std::max(arithmetic, 2 * element_bytes / bytes_a_processor);
}

/// With a group of lanes for each row.
double whole_rows_nanoseconds(const ir::Target& target, const PrefixShape& shape, double processors) {
  constexpr Figure<> lone_row = {.gpu = 1.8, .cpu = 1};  // one block cannot keep a multiprocessor busy
  const double element = element_nanoseconds(target, shape.element_bytes, shape.order);
  return launch_nanoseconds.on(target) +
         (shape.extent * element * std::max(shape.rows / processors, lone_row.on(target)));
}

/// The chunks are read twice, and their totals are scanned in between.
double split_rows_nanoseconds(const ir::Target& target, const PrefixShape& shape, double processors) {
  constexpr double launches = 5, passes = 1.55;
  const double element = element_nanoseconds(target, shape.element_bytes, shape.order);
  return (launches * launch_nanoseconds.on(target)) + (passes * shape.rows * shape.extent * element / processors);
}

class ChunkPlanner {
 public:
  ChunkPlanner(const ir::Target& target, const Series& series, const Linearity& linearity)
      : target_(target), series_(series), linearity_(linearity), order_(static_cast<double>(linearity.order)) {}

  Chunks with_length(std::int64_t length) const {
    const double count = series_.steps / static_cast<double>(length);
    Chunks chunks = over_chunks(count);
    chunks.length = length;
    chunks.columns_apart = target_.is_gpu();
    StepCost silent = series_.step, writing = series_.step;
    silent.writes = 0;
    // Lanes write far apart, and the rows of several series are then copied to their places.
    writing.writes *= series_.count > 1 ? 4 : 2;
    // The offsets, the trial, the results, and the steps left over.
    chunks.seconds += matrices(count, length, silent, linearity_.cycle_work) + (2 * kernel(count, length, silent)) +
                      kernel(count, length, writing) + kernel(1, length / 2, series_.step);
    constexpr double checks = 6;  // small kernels
    chunks.seconds += checks * launch_nanoseconds.on(target_) * nanosecond;
    // Other work may have the cores that this counts on, and `speculate` may do better with the loop.
    constexpr Figure<> margin = {.gpu = 1, .cpu = 1.3};
    chunks.seconds *= margin.on(target_);
    return chunks;
  }

 private:
  double kernel(double lanes, std::int64_t steps, const StepCost& step) const {
    return kernel_seconds(target_, series_.count * lanes, static_cast<double>(steps), series_.element_bytes, step);
  }

  double matrices(double count, std::int64_t length, StepCost step, double cycle_work) const {
    if (linearity_.is_steady) return kernel(order_, length, {cycle_work, step.chain});
    if (target_.is_gpu()) return kernel(count * order_, length, {step.work, step.chain, step.reads});
    step.work += (order_ - 1) * cycle_work;
    return kernel(count, length, step);
  }

  /// The best way to solve the loop over so many chunks.
  Chunks over_chunks(double count) const {
    constexpr Figure<> load_chain = {.gpu = 32, .cpu = 0};  // a GPU waits for each step's matrix
    const double work = (order_ * order_ + order_) * linearity_.term_work;
    // A GPU's lanes share out the rows.
    const double share = target_.is_gpu() ? order_ : 1;
    const StepCost step = {work / share, load_chain.on(target_) + order_ + (2 * linearity_.term_work),
                           (linearity_.is_steady ? order_ : order_ * (order_ + 1)) / share};
    const double solves = linearity_.is_refined ? 2 : 1;
    Chunks best = {.groups = {}, .seconds = solves * kernel(1, std::llround(count), step)};
    for (const std::int64_t length : {8, 16, 32}) {
      const double groups = count / static_cast<double>(length);
      if (groups < 2) break;
      Chunks upper = over_chunks(groups);
      upper.groups.insert(upper.groups.begin(), length);
      upper.seconds += matrices(groups, length, step, work) + (2 * solves * kernel(groups, length, step));
      constexpr double margin = 1.1;  // each level is more to compile
      if (margin * upper.seconds < best.seconds) best = upper;
    }
    return best;
  }

  const ir::Target& target_;
  const Series& series_;
  const Linearity& linearity_;
  double order_;
};

}  // namespace

double loop_seconds(const ir::Target& target, const Series& series) {
  return kernel_seconds(target, series.count, series.steps, series.element_bytes, series.step);
}

double map_seconds(const ir::Target& target, const Series& series) {
  return kernel_seconds(target, series.count * series.steps, 1, series.element_bytes, {series.step.work});
}

double composed_seconds(const ir::Target& target, const Series& series, std::int64_t order) {
  // The rounds in which a GPU's lanes combine their totals take this long for each product, however few the steps.
  constexpr Figure<> rounds_nanoseconds = {.gpu = 600, .cpu = 0};
  const PrefixShape shape = {series.count, series.steps, series.element_bytes, order};
  const double scan = (split_prefix(target, shape).length > 0 ? split_rows_nanoseconds : whole_rows_nanoseconds)(
      target, shape, target.processors);
  return (scan + (rounds_nanoseconds.on(target) * std::pow(order, 3))) * nanosecond;
}

PrefixSplit split_prefix(const ir::Target& target, const PrefixShape& shape) {
  constexpr int block = 256;  // a run or two for each thread
  // A lone scan rounds alike on any number of cores.
  const double processors = std::max(target.processors, 2);
  const double split = split_rows_nanoseconds(target, shape, processors);

  // Neighbouring threads take neighbouring rows, if those fill a sector. Whole, each row would then have one thread.
  constexpr double sector_bytes = 32, threads_in_all = 1 << 18;
  if (target.is_gpu() && shape.is_across_memory && shape.rows * shape.element_bytes >= sector_bytes) {
    constexpr int shortest = 32, longest = 256;  // in which a thread's roundings stay well within what a join allows
    const Series whole = {
        shape.rows, shape.extent, shape.element_bytes, {.work = 2, .chain = 2, .reads = 1, .writes = 1}};
    if (loop_seconds(target, whole) <= split * nanosecond) return {};
    const int length = std::clamp(round_up(shape.rows * shape.extent / threads_in_all), shortest, longest);
    return {length, shape.extent > block * length ? block : warp, true};
  }
  constexpr Figure<std::int64_t> chunk = {.gpu = 4096, .cpu = 16384};
  constexpr double fewest_chunks = 4;
  if (shape.extent <= fewest_chunks * static_cast<double>(chunk.on(target))) return {};
  if (whole_rows_nanoseconds(target, shape, processors) <= split) return {};
  return {chunk.on(target), target.is_gpu() ? block : simd_lanes(target, shape.element_bytes)};
}

Chunks plan_chunks(const ir::Target& target, const Series& series, const Linearity& linearity) {
  // A CPU's lanes would be too far apart for its prefetcher and its cache.
  constexpr Figure<std::int64_t> shortest = {.gpu = 16, .cpu = 64}, longest = {.gpu = 1024, .cpu = 256};
  const ChunkPlanner planner(target, series, linearity);
  Chunks best = planner.with_length(shortest.on(target));
  for (std::int64_t length = 2 * best.length; length <= longest.on(target); length *= 2) {
    if (series.steps < 2 * static_cast<double>(length)) break;
    if (Chunks longer = planner.with_length(length); longer.seconds < best.seconds) best = std::move(longer);
  }
  return best;
}

}  // namespace abreast::cost
