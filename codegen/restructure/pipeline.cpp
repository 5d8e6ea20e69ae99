#include "codegen/restructure/pipeline.h"

#include <algorithm>

#include "codegen/restructure/passes.h"

namespace abreast::codegen {
namespace {

struct Pass {
  std::string_view name;
  std::optional<Rewrite> (*rule)(Survey&, const ir::Scope&, const ir::Node&);
  /// What explain() says of a loop that it replaces.
  std::string_view remark = {};
  /// The results would be wrong without it, so it cannot be switched off.
  bool is_required = false;
};

constexpr bool required = true;
constexpr std::string_view first_pass = "expose_writes";

/// A pass runs only when those above it have nothing to do, so loops have their final form before their ops are cut up.
constexpr Pass restructuring[] = {
    {"flatten_maps", flatten_maps, "a map within it has long steps, so those of both run side by side"},
    {"part_maps", part_maps},
    {"tile_maps", tile_maps, "its steps share a matrix, so a tile of them at a time is one matrix product"},
    {"distribute_maps", distribute_maps,
     "its steps are large, so each of their ops runs for all steps at once, across the device"},
    {"tile_stencils", tile_stencils,
     "it is a stencil, so overlapping tiles of the state each run many steps in one kernel"},
    {"sweep_rows", sweep_rows},
    {"tile_products", tile_products},
    {"split_products", split_products},
    {"order_reductions", order_reductions},
    {"split_reductions", split_reductions},
    {"order_scatters", order_scatters, {}, required},
};

ir::Program run(const Pass& pass, Survey& survey, std::vector<ir::Remark>& remarks) {
  return survey.rewrite([&](const ir::Scope& scope, const ir::Node& node) {
    std::optional<Rewrite> rewrite = pass.rule(survey, scope, node);
    if (rewrite && !pass.remark.empty() && !node.name.empty()) remarks.push_back({node.name, std::string(pass.remark)});
    return rewrite;
  });
}

}  // namespace

std::vector<std::string_view> restructuring_names() {
  std::vector<std::string_view> names = {first_pass};
  for (const Pass& pass : restructuring) {
    if (!pass.is_required) names.push_back(pass.name);
  }
  return names;
}

ir::Program restructure(ir::Program program, const UnitAxes& unit_axes, const ir::Target& target,
                        const Options& options, SizeFacts& facts, ir::PassContext& context) {
  if (!context.disabled.contains(first_pass)) context.accept(first_pass, expose_writes(program), program);
  while (true) {
    Survey survey(program, unit_axes, target, options, facts);
    const auto changes = [&](const Pass& pass) {
      if (!pass.is_required && context.disabled.contains(pass.name)) return false;
      return context.accept(pass.name, run(pass, survey, context.remarks), program);
    };
    if (std::ranges::none_of(restructuring, changes)) return program;
  }
}

}  // namespace abreast::codegen
