#pragma once

#include "codegen/cpu/writer.h"

namespace abreast::codegen::cpu {

/// x[0] x[1] + x[2], rounded once, for a processor with no such instruction. LLVM would call libm for each lane, which
/// takes some twenty times as long. The operands have one type.
Value software_fma(Writer& out, const Values& x);

}  // namespace abreast::codegen::cpu
