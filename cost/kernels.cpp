#include <algorithm>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {
namespace {

// Times are in instructions of one lane.
constexpr Figure<> launch = {.gpu = 1500, .cpu = 4096}, store_and_load = {.gpu = 100, .cpu = recompute};

/// How many steps each lane takes, when all run that the device can serve at full rate.
double rounds_of(const ir::Target& target, double steps) {
  constexpr double threads_at_full_rate = 512;
  const double lanes = target.is_gpu() ? threads_at_full_rate : simd_lanes(target, sizeof(double));
  return std::max(steps / (lanes * target.processors), 1.0);
}

}  // namespace

// What one group does in the few microseconds of a GPU's launch, and in the fraction of one that a CPU's takes.
double launch_work(const ir::Target& target) { return Figure<>{.gpu = 1 << 14, .cpu = 1 << 12}.on(target); }

double steps_to_fill(const ir::Target& target) {
  // Cores take steps as they come free, and end together only if each has several.
  constexpr Figure<> steps_a_processor = {.gpu = 1.5, .cpu = 4};
  return steps_a_processor.on(target) * target.processors;
}

double device_wide_work(const ir::Target& target) {
  // Such a step has several kernels, and each must wait for the whole device.
  constexpr Figure<> launches = {.gpu = 32, .cpu = 16};
  return launches.on(target) * launch_work(target);
}

double work_to_serialise_map(const ir::Target& target) {
  constexpr double groups_given_up = 64;  // about as many as would have had a step each
  return groups_given_up * device_wide_work(target);
}

bool deserves_own_lanes(const ir::Target& target, double steps, double work_a_step) {
  // A reduction gives each of a GPU's lanes so many terms, and each core so many, before it takes more of them.
  constexpr Figure<> terms_together = {.gpu = 8, .cpu = 1024};
  // A stored map has a schedule of its own, which is worth this much even with no more lanes.
  constexpr double own_schedule = 1.05;
  const double width = target.is_gpu() ? 1 : simd_lanes(target, sizeof(double));
  const double rounds = rounds_of(target, steps);
  const double stored = launch.on(target) + (rounds * (work_a_step + store_and_load.on(target)));
  const double fused = std::max(rounds, std::min(steps, terms_together.on(target)) / width) * work_a_step;
  return stored < own_schedule * fused;
}

// Left in the nest, few inner steps run one after another, and many have a lane each, whether or not they fit it.
bool is_worth_flattening(const ir::Target& target, const NestedMaps& nest) {
  const double work = nest.work / nest.inner_steps;
  const double storing = store_and_load.on(target) * nest.stored_elements / nest.inner_steps;
  if (work < std::max(launch.on(target), storing)) return false;
  const double lanes = nest.inner_steps > unrolled_extent ? std::min<double>(nest.inner_steps, warp) : 1;
  const double nested = rounds_of(target, nest.outer_steps * lanes) * nest.work / lanes;
  const double flat = launch.on(target) + (rounds_of(target, nest.outer_steps * nest.inner_steps) * (work + storing));
  return !nest.fits_a_lane || flat < nested;
}

// Writing a larger part costs nearly as much as computing the whole anew, which can be fused.
bool is_small_patch(double patch_elements, double whole_elements) {
  constexpr double largest_part = 0.25;
  return patch_elements <= largest_part * whole_elements;
}

bool scatters_from_steps(const ir::Target& target, double steps, double work, double patch_elements) {
  // Storing the patches is all that is saved, so with more work than this for each element, the lost lanes cost more.
  constexpr Figure<> work_an_element = {.gpu = 256, .cpu = 64};
  const double warp_for_each_processor = static_cast<double>(warp) * target.processors;
  return steps >= warp_for_each_processor && work <= work_an_element.on(target) * patch_elements;
}

std::int64_t distributed_steps(double bytes_a_step) {
  constexpr double budget = 1 << 30;  // a small part of any device's memory, and still work for all of it
  return static_cast<std::int64_t>(std::max(budget / bytes_a_step, 1.0));
}

// A magnitude may be nearly four times the size.
bool distributes_in_chunks(double steps, std::int64_t chunk) { return steps > 4 * static_cast<double>(chunk); }

}  // namespace abreast::cost
