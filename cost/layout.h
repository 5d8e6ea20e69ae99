// The two halves of choose_layout, and what both ask of a step.
#pragma once

#include "cost/model.h"

namespace abreast::cost {

Layout gpu_layout(const ir::Target& target, double steps, const StepProfile& step, Schedule forced);
Layout cpu_layout(const ir::Target& target, double steps, const StepProfile& step, Schedule forced);

/// With a lane for each step, most loads would then touch as many cache lines as there are lanes.
inline bool walks_rows(const StepProfile& step) { return step.accesses_along_step > step.accesses_across_steps; }

/// Lanes that share a step all repeat the work outside its loops, so that must be the smaller part.
inline bool has_work_to_share(const StepProfile& step) {
  return step.longest_spread > unrolled_extent && step.spreadable_work > step.work - step.spreadable_work;
}

inline bool has_tiles_in_memory(const StepProfile& step) { return step.largest_in_memory > 0; }

}  // namespace abreast::cost
