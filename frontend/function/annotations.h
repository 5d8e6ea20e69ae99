// What a function does with the ops that only annotate values, and the notes that it adds itself.
#pragma once

#include "ir/graph.h"

namespace abreast::frontend {

/// With every op::Rules, and every op::Print unless `keep_prints`, replaced by its values.
ir::Values without_annotations(const ir::Values& outputs, bool keep_prints = false);

/// Each index check is told the steps of the loops around it, and its source line if that was recorded.
ir::Values with_index_places(const ir::Values& outputs);

}  // namespace abreast::frontend
