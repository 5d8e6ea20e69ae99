// Python runs a signal's handler only between its own instructions, and tells no one else. So a handler of ours stands
// in front of its C one, and sets the flag that the library's calls watch.
#pragma once

#include <atomic>

#include "abreast/interruption.h"

namespace abreast::python {

/// Once, at import.
void note_main_thread();

/// On the main thread, a flag that the next SIGINT sets. Null on others.
const std::atomic<bool>* watch_for_ctrl_c();

}  // namespace abreast::python
