// The kernel that runs a whole sequential loop. All its blocks must be on the GPU at once if a team has several.
#pragma once

#include "codegen/resident/choice.h"
#include "codegen/resident/team.h"

namespace abreast::codegen::resident {

struct Lowered {
  kernel::Built built;
  Workspace workspace;
  Size blocks;
};

/// `results` holds memory for each of the loop's results. That of a stack is zero already if the loop may end early.
Lowered lower(Choice& choice, const std::vector<Memory>& results, Surroundings& surroundings, const ir::Target& target,
              SizeFacts& facts);

}  // namespace abreast::codegen::resident
