// Unrolling gives a lane independent work, above all loads, to do while it waits. It costs registers and compile time,
// so the dearer a body is, the fewer copies it gets.
#include <algorithm>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {
namespace {

/// Instructions in a body that mostly waits for memory, and in one that takes about as long as its loads.
constexpr double light_body = 32, medium_body = 64;
/// A body of more instructions hides the latency of its loads by itself.
constexpr double heavy_body = 160;
/// The run that gains most of what there is to gain, and the one that keeps a GPU's memory busy.
constexpr int short_run = 4, long_run = 16;

double unrolled_size(std::int64_t copies, double cost) { return static_cast<double>(copies) * cost; }

/// The terms that are combined as a tree, for a lane that has `chain` of them.
int fold_run(const ir::Target& target, double chain, double cost) {
  constexpr Figure<int> light_run = {.gpu = long_run, .cpu = 8};
  // The terms after the last whole run are taken one by one, and a CPU feels that more.
  constexpr Figure<> chain_for_light_run = {.gpu = 16, .cpu = 64};
  constexpr double shortest_chain = 16;
  if (cost > medium_body || chain < shortest_chain) return 1;
  return cost <= light_body && chain >= chain_for_light_run.on(target) ? light_run.on(target) : short_run;
}

}  // namespace

// The budgets bound compile time. A tile must be unrolled to lie in registers, so it gets the largest; a loop only
// saves its counter.
bool unrolls_tile(std::int64_t elements, double cost) {
  constexpr double budget = 8192;
  return unrolled_size(elements, cost) <= budget;
}

bool unrolls_loop(std::int64_t trips, double cost) {
  constexpr double budget = 256;
  return trips <= unrolled_extent && unrolled_size(trips, cost) <= budget;
}

bool unrolls_fold(std::int64_t extent, double cost, int lanes) {
  constexpr double budget = 4096;
  constexpr double plain_term = 4;  // a product of two elements, which may lie in registers
  const bool is_short = extent <= unrolled_extent || (lanes == 1 && extent <= register_tile && cost <= plain_term);
  return is_short && unrolled_size(extent, cost) <= budget;
}

int elements_at_once(const ir::Target& target, double elements_a_lane, double cost) {
  // On the CPU the only gain is that whole runs need no mask.
  constexpr Figure<int> light_run = {.gpu = long_run, .cpu = short_run}, other_run = {.gpu = short_run, .cpu = 1};
  if (elements_a_lane < short_run || cost > medium_body) return 1;
  return (elements_a_lane >= long_run && cost <= light_body ? light_run : other_run).on(target);
}

// Each trip waits for memory, so what a long run leaves must not be taken one by one.
std::vector<int> falling_runs(int run) {
  std::vector<int> runs;
  for (; run > 1; run /= short_run) runs.push_back(run);
  return runs;
}

int unroll_factor(const ir::Target& target, std::int64_t operations, std::int64_t loads) {
  constexpr std::int64_t loads_in_flight = 32;  // each holds a register or two
  constexpr std::int64_t budget = 256, most_copies = 8;
  if (!target.is_gpu() || static_cast<double>(operations) > heavy_body) return 1;
  if (loads == 0) return 0;
  const std::int64_t copies = std::min(loads_in_flight / loads, budget / (operations + 1));
  return static_cast<int>(std::clamp<std::int64_t>(copies, 1, most_copies));
}

int steps_at_once(const ir::Target& target, double trips, double cost) {
  constexpr double many_trips = long_run * long_run;  // the steps left over are then a small part
  if (trips <= unrolled_extent || cost > heavy_body) return 1;
  if (!target.is_gpu() || cost > heavy_body / 2) return short_run;
  return trips >= many_trips ? long_run : long_run / 2;
}

// A CPU runs ahead by itself.
int prefetch_distance(const ir::Target& target, double trips) {
  return target.is_gpu() && trips > unrolled_extent ? short_run : 0;
}

int prefix_run(const ir::Target& target, double elements_a_lane, double cost) {
  constexpr double dear_element = 256, dearest_element = 4096;  // as in unrolls_loop and unrolls_fold
  if (elements_a_lane < long_run || cost > dearest_element) return 1;
  if (cost > dear_element) return short_run;
  // A run's results wait in registers for the lanes before it. On the CPU, combining the lanes is the dearer part.
  return target.is_gpu() || cost > heavy_body ? long_run / 2 : long_run;
}

// An affine map of one state has so many. Composing those of two takes ten times the code.
bool repeats_combination(std::size_t entries) { return entries <= 4; }

FoldPlan plan_fold(const ir::Target& target, double extent, int lanes, double cost, bool is_product) {
  // Sums of more terms than this are promised the accuracy of pairwise summation. Of a lane's additions to its total,
  // so many lose no more than that.
  constexpr double short_sum = 1024, harmless_additions = 16;
  const double chain = extent / lanes;
  const bool is_short = extent <= short_sum;

  if (is_product && is_short) {
    // A lone dot product has nothing to do while it waits for memory, but ask for more.
    constexpr double two_loads = 2;
    constexpr int dot_run = 64;
    if (cost > two_loads) return {};
    // SIMD lanes that each have a row load runs of it, which is much cheaper than gathering each element. Where they
    // share a row, whole runs need no mask.
    constexpr int two_vectors = 2;
    if (!target.is_gpu() && lanes == 1) return {.run = chain > short_run ? short_run : 1};
    if (!target.is_gpu()) return {.run = chain > two_vectors ? two_vectors : 1};
    return {.run = chain >= long_row ? dot_run : 1};
  }
  constexpr double plain_chain_alone = 32, plain_chain_of_a_lane = 4;  // too short to gain from runs
  if (!is_product && chain <= (lanes == 1 ? plain_chain_alone : plain_chain_of_a_lane)) return {};
  const int run = fold_run(target, chain, cost);
  return {.run = run, .compensated = chain > harmless_additions * (is_short ? run : 1)};
}

std::size_t accumulators_a_pass(const ir::Target& target, int threads, DType dtype, double cost_a_sum) {
  constexpr double cheap_term = 4;  // computing a dearer one again costs more than a spill
  constexpr int fewest_sums = 8;    // keep two multiply-add units busy through their latency
  if (target.is_gpu() || cost_a_sum > cheap_term) return SIZE_MAX;
  const bool has_avx512 = target.vector_bytes == 64;
  const int registers = has_avx512 ? 32 : 16;
  const int left_for_terms = registers / 4;
  const int registers_a_sum = std::max(threads * ir::byte_width(dtype) / target.vector_bytes, 1);
  return std::max((registers - left_for_terms) / registers_a_sum, fewest_sums);
}

}  // namespace abreast::cost
