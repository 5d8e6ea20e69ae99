#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "abreast/scan.h"

namespace abreast::frontend {

using RealLoop = std::function<std::vector<Expr>(const detail::Step&, const ScanOptions&)>;

/// Builds a loop that may have complex sequences, states and outputs, by `build`, which knows only real ones.
std::vector<Expr> loop_by_parts(std::string_view op, const detail::Step& step, const ScanOptions& options,
                                const RealLoop& build);

}  // namespace abreast::frontend
