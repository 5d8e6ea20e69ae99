// The order of the passes that depend on how a graph would be planned.
#pragma once

#include <string_view>
#include <vector>

#include "codegen/restructure/survey.h"
#include "ir/pass.h"

namespace abreast::codegen {

/// Those that `PassContext::disabled` may hold.
std::vector<std::string_view> restructuring_names();

/// Runs the passes until none has anything left to do.
ir::Program restructure(ir::Program program, const UnitAxes& unit_axes, const ir::Target& target,
                        const Options& options, SizeFacts& facts, ir::PassContext& context);

}  // namespace abreast::codegen
