#include "ir/pass.h"

#include <utility>

#include "ir/verify.h"

namespace abreast::ir {

bool PassContext::accept(std::string_view pass, Program result, Program& program) const {
  if (result.outputs == program.outputs && result.inputs == program.inputs) return false;
  program = std::move(result);
  try {
    verify(program);
  } catch (const InternalError& error) {
    throw InternalError(std::string(pass) + ": " + error.what());
  }
  if (after_pass) after_pass(pass, program);
  return true;
}

}  // namespace abreast::ir
