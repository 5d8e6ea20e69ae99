// The two halves of `layouts`, and what both ask of a step.
#pragma once

#include "cost/model.h"

namespace abreast::cost {

std::vector<Layout> gpu_layouts(const ir::Target& target, double steps, const StepProfile& step, Schedule forced);
Layout cpu_layout(const ir::Target& target, double steps, const StepProfile& step, Schedule forced);

inline bool has_tiles_in_memory(const StepProfile& step) { return step.largest_in_memory > 0; }

}  // namespace abreast::cost
