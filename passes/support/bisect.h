#pragma once

#include <functional>
#include <string>

#include "ir/graph.h"

namespace abreast::passes {

/// The first of `count` > 0 positions that fails a test which all before it pass. The last is taken to fail, and is
/// tested only if it is alone.
ir::Value bisect(const ir::Size& count, const std::function<ir::Value(const ir::Size&)>& passes, std::string name = {});

/// How many elements of an ascending vector, less its last, are at most the scalar `point`. The vector is not empty.
ir::Value bisect(const ir::Value& ascending, const ir::Value& point, std::string name = {});

}  // namespace abreast::passes
