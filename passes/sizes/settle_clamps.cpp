#include "passes/sizes/settle_clamps.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/op_fields.h"
#include "ir/size_intricate.h"
#include "passes/sizes/resize.h"

namespace abreast::passes {
namespace {

/// A few stencils with edges leave fewer sums of clamps than this, and keep one plan for all lengths.
constexpr int many_sums = 32;

bool is_sum_of_clamps(const Size& size) {
  const auto is_clamp = [](const ir::Term& term) { return term.factors[0]->kind >= ir::Atom::Kind::Min; };
  return std::ranges::count_if(size.terms(), is_clamp) > 1;
}

/// The symbols that are in an intricate size, or in many sums of clamps.
std::unordered_set<std::uint64_t> tangled_symbols(const Program& program) {
  std::unordered_set<std::uint64_t> ids;
  std::unordered_map<std::uint64_t, int> sums;
  const auto visit = [&](const Size& size) {
    const bool intricate = ir::is_intricate(size);
    if (!intricate && !is_sum_of_clamps(size)) return;
    for (const ir::Symbol& symbol : size.symbols()) {
      if (intricate || ++sums[symbol.id] >= many_sums) ids.insert(symbol.id);
    }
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
  const auto settle = [&](const ir::Atom& clamp, const Size& left, const Size& right) -> std::optional<Size> {
    if (!is_tangled(left) || !is_tangled(right)) return std::nullopt;
    const std::optional<Size> chosen = choose(clamp, left, right, at_most);
    // Every slice of nothing is the whole of it, so joining such slices would double the length's formula each time.
    return chosen && sizes.estimate(*chosen) == 0 && sizes.equal(*chosen, 0) ? Size(0) : chosen;
  };
  return resolve_clamps(program, settle);
}

}  // namespace abreast::passes
