#include "cost/distribution.h"

#include <cmath>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {
namespace {

/// How much longer work takes when each op stores its result for all steps.
constexpr double through_memory = 1.25;

}  // namespace

// Whole steps leave processors idle in their last round. Ops that are spread out pay for launches and for memory, but
// on a GPU they also get more lanes than a block has.
bool spreads_steps(const ir::Target& target, double steps, double work_a_step) {
  if (steps >= steps_to_fill(target) || work_a_step <= device_wide_work(target)) return false;
  const double spread = device_wide_work(target) + (through_memory * steps * work_a_step / target.processors);
  return target.is_gpu() || spread < std::ceil(steps / target.processors) * work_a_step;
}

// A GPU's step loads a factor for every term. A CPU's lanes share that load.
double saved_by_library(const ir::Target& target, double terms) {
  return terms * Figure<>{.gpu = 7, .cpu = 3}.on(target);
}

bool repays_distribution(double saved, double work) { return saved > (through_memory - 1) * work; }

}  // namespace abreast::cost
