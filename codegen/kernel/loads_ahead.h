#pragma once

#include "codegen/kernel/kernel.h"

namespace abreast::codegen::kernel {

/// Lets each trip of a loop that counts from 0 make the next one's loads, so that none waits for memory. That holds for
/// up to `most` loads from buffers that the kernel does not change, which every trip makes at places that follow from
/// its counter.
void load_a_trip_ahead(Kernel& kernel, Id loop, int most);

}  // namespace abreast::codegen::kernel
