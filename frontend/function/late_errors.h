// The checks of calls on a GPU that nobody waits for.
#pragma once

#include <mutex>
#include <vector>

#include "abreast/device.h"
#include "runtime/fork.h"
#include "runtime/status.h"

namespace abreast::frontend {

class LateErrors {
 public:
  void add(Device device, const runtime::Outcomes& outcomes);
  /// Throws the oldest error that a kernel has reported so far, and forgets the calls made until now.
  void raise();

 private:
  struct Call {
    Device device;
    std::shared_ptr<const runtime::Outcome> outcome;
  };

  runtime::RenewedLock<std::mutex> lock_;
  std::vector<Call> calls_;
};

}  // namespace abreast::frontend
