// The two halves of `layouts`, and what both ask of a step.
#pragma once

#include "cost/model.h"

namespace abreast::cost {

std::vector<Layout> gpu_layouts(const ir::Target& target, double steps, const StepProfile& step, Schedule forced);
std::vector<Layout> cpu_layouts(const ir::Target& target, double steps, const StepProfile& step, Schedule forced);

inline bool has_tiles_in_memory(const StepProfile& step) { return step.largest_in_memory > 0; }
/// With more, some would never have work.
int most_busy_lanes(const StepProfile& step);
/// One or two: the ways in which so many lanes can hold a step's tiles.
std::vector<std::int64_t> register_limits(const StepProfile& step, int lanes);

}  // namespace abreast::cost
