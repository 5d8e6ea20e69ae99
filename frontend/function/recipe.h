#pragma once

#include <optional>

#include "frontend/function/engine.h"
#include "runtime/stored_plans.h"

namespace abreast::frontend {

/// Whether the program has Fourier transforms, and the target a library for them.
bool can_use_fourier_library(const ir::Program& program, const ir::Target& target);

/// Where the plans of an optimised program are kept on disk. Nothing, if they are not to be.
std::optional<runtime::StoredPlans> stored_plans_of(const ir::Program& program, const Settings& settings,
                                                    const ir::Target& target, const runtime::Toolchain& toolchain);

}  // namespace abreast::frontend
