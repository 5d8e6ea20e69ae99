// The header of an exported function.
#pragma once

#include <string>
#include <vector>

#include "codegen/standalone/library.h"

namespace abreast::frontend {

/// `names` has the user's name for each of the library's arguments.
std::string c_header(const codegen::standalone::Library& library, const std::vector<std::string>& names);

}  // namespace abreast::frontend
