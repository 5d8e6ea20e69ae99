// Counts what a finished kernel asks of the machine, for the estimate of its time.
#pragma once

#include "codegen/kernel/walk.h"
#include "cost/machine.h"

namespace abreast::codegen::kernel {

cost::Usage survey_for_gpu(const Built& built, const ir::Target& target, TypicalSizes& sizes, const Spread& spread);
cost::Usage survey_for_cpu(const Built& built, const ir::Target& target, TypicalSizes& sizes, const Spread& spread);

}  // namespace abreast::codegen::kernel
