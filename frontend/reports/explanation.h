// The parts of explain() that describe a plan.
#pragma once

#include <span>
#include <string>

#include "codegen/codegen.h"

namespace abreast::frontend {

/// The loops in the order of their first remarks, each with what was decided for it.
std::string explain_loops(std::span<const ir::Remark> remarks);
std::string explain_launches(std::span<const codegen::Compiled::Launch> launches);

}  // namespace abreast::frontend
