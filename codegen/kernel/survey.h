// Counts what a finished kernel asks of the machine, for the estimate of its time.
#pragma once

#include "codegen/kernel/samples.h"
#include "cost/machine.h"

namespace abreast::codegen::kernel {

cost::Usage survey(const Built& built, const ir::Target& target, TypicalSizes& sizes, const Spread& spread);

}  // namespace abreast::codegen::kernel
