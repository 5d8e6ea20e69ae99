#pragma once

#include <string>

#include "ir/graph.h"

namespace abreast::passes {

/// How many elements of an ascending vector, less its last, are at most the scalar `point`. The vector is not empty.
ir::Value bisect(const ir::Value& ascending, const ir::Value& point, std::string name = {});

}  // namespace abreast::passes
