// A rough time for one launch, which serves placement and what explain() says of library calls.
#pragma once

#include "cost/model.h"

namespace abreast::cost {

/// Of one kernel or library call among many, so without the wait for its end.
double launch_seconds(const ir::Target& target, const CallProfile& launch);

}  // namespace abreast::cost
