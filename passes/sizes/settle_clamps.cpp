#include "passes/sizes/settle_clamps.h"

#include <algorithm>
#include <unordered_set>

#include "ir/op_fields.h"
#include "ir/size_intricate.h"
#include "passes/sizes/resize.h"

namespace abreast::passes {
namespace {

/// The symbols of the program's intricate sizes.
std::unordered_set<std::uint64_t> tangled_symbols(const Program& program) {
  std::unordered_set<std::uint64_t> ids;
  const auto visit = [&](const Size& size) {
    if (!ir::is_intricate(size)) return;
    for (const ir::Symbol& symbol : size.symbols()) ids.insert(symbol.id);
  };
  for (const NodePtr& node : ir::reachable(program.outputs)) {
    ir::for_each_size(node->op, visit);
    for (const ir::Type& type : node->types) std::ranges::for_each(type.shape, visit);
  }
  return ids;
}

}  // namespace

Program settle_clamps(const Program& program, ir::Assumptions& sizes) {
  const std::unordered_set<std::uint64_t> tangled = tangled_symbols(program);
  if (tangled.empty()) return program;
  const auto is_tangled = [&](const Size& size) {
    return std::ranges::all_of(size.symbols(), [&](const ir::Symbol& symbol) { return tangled.contains(symbol.id); });
  };
  const auto at_most = [&](const Size& a, const Size& b) { return sizes.at_most(a, b); };
  return resolve_clamps(program, [&](const ir::Atom& clamp, const Size& left, const Size& right) {
    return is_tangled(left) && is_tangled(right) ? choose(clamp, left, right, at_most) : std::nullopt;
  });
}

}  // namespace abreast::passes
