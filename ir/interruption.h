// The library's side of Interruptible. Any work that can take long calls `heed_interruption` as it goes.
#pragma once

#include <atomic>

#include "abreast/interruption.h"

namespace abreast::ir {

/// That of this thread's Interruptible, or else one that is never set.
const std::atomic<bool>& stop_flag();
bool is_interruptible();

inline void heed_interruption() {
  if (stop_flag().load(std::memory_order_relaxed)) throw Interrupted();
}

}  // namespace abreast::ir
