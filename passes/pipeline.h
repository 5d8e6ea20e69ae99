// The order of the graph passes.
#pragma once

#include <string_view>
#include <vector>

#include "ir/assumptions.h"
#include "ir/graph.h"
#include "ir/pass.h"
#include "ir/target.h"

namespace abreast::passes {

using ir::Remark;

/// What the passes are told, and what they report.
struct Context : ir::PassContext {
  /// Sums of f32 are accumulated in f64.
  bool accumulate_in_f64 = false;
  /// What `specialise` is for. `optimise` never looks at it.
  ir::Target target;
  /// Without one, every Fourier transform becomes generated code.
  bool has_fourier_library = true;
};

/// The names that `Context::disabled` may hold.
std::vector<std::string_view> pass_names();
/// Whether this was a pass in an earlier release. Switching it off is accepted, and does nothing.
bool is_retired(std::string_view name);

/// Stability rewrites. They change results, so they come before gradients and the interpreter.
ir::Values stabilise(const ir::Values& outputs);

/// The passes that hold for every size and device.
ir::Program optimise(const ir::Program& program, Context& context);

/// Takes an optimised program to what codegen accepts, for the calls that pass the guards it adds to `sizes` (which
/// knows the program's Extents and integer scalar inputs). The result has the same inputs, in order, though their
/// types may now have constant or shared extents. It has no StopGradient, Solve, Det or LogDet, and only long Argsorts.
ir::Program specialise(const ir::Program& program, ir::Assumptions& sizes, Context& context);

}  // namespace abreast::passes
