#pragma once

#include <optional>
#include <string>

#include "ir/origin.h"

namespace abreast::frontend {

/// "model.cpp:12": the innermost call that lies in the user's own code. Nothing if that has no debug information.
std::optional<std::string> source_line(const ir::Origin& origin);

}  // namespace abreast::frontend
