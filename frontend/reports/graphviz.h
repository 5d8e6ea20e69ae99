#pragma once

#include <span>
#include <string>

#include "codegen/codegen.h"
#include "ir/graph.h"

namespace abreast::frontend {

/// In the DOT language. A node that several kernels compute is drawn in one of them.
std::string draw(const ir::Values& outputs, std::span<const codegen::Compiled::Group> groups);

}  // namespace abreast::frontend
