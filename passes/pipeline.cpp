#include "passes/pipeline.h"

#include <algorithm>
#include <span>
#include <variant>

#include "ir/rewrite.h"
#include "passes/loops/batch_ragged_adds.h"
#include "passes/loops/bound_histories.h"
#include "passes/loops/closed_forms.h"
#include "passes/loops/defer_broadcasts.h"
#include "passes/loops/find_maps.h"
#include "passes/loops/grow_histories.h"
#include "passes/loops/join_products.h"
#include "passes/loops/keep_last_rows.h"
#include "passes/loops/merge_loops.h"
#include "passes/loops/name_loops.h"
#include "passes/loops/narrow_histories.h"
#include "passes/loops/parallelise.h"
#include "passes/loops/report_sequential.h"
#include "passes/loops/split_loops.h"
#include "passes/loops/stack_slots.h"
#include "passes/loops/summed_products.h"
#include "passes/loops/version_windows.h"
#include "passes/lower/drop_stop_gradient.h"
#include "passes/lower/lower_argsort.h"
#include "passes/lower/lower_fourier.h"
#include "passes/lower/lower_linalg.h"
#include "passes/lower/map_right_sides.h"
#include "passes/lower/widen_sums.h"
#include "passes/simplify/common_subexpressions.h"
#include "passes/simplify/dead_code.h"
#include "passes/simplify/fold_constants.h"
#include "passes/simplify/prefer_solve.h"
#include "passes/simplify/simplify.h"
#include "passes/sizes/equate_extents.h"
#include "passes/sizes/pin_extents.h"
#include "passes/sizes/remove_checks.h"
#include "passes/sizes/settle_clamps.h"
#include "passes/speculation/speculate.h"

namespace abreast::passes {
namespace {

namespace op = ir::op;
using ir::Program;

template <class... Ops>
bool has(const ir::Node& node) {
  return (node.as<Ops>() || ...);
}

bool anything(const ir::Node& /*node*/) { return true; }
constexpr auto loops = has<op::Loop>;
bool may_stop_early(const ir::Node& node) { return loops(node) && node.as<op::Loop>()->until; }

struct Pass {
  std::string_view name;
  std::variant<Program (*)(const Program&), Program (*)(const Program&, Context&),
               Program (*)(const Program&, ir::Assumptions&), Program (*)(const Program&, ir::Assumptions&, Context&),
               Program (*)(const Program&, ir::Assumptions&, const ir::Target&)>
      run;
  /// It has nothing to do unless some node is of this kind.
  bool (*concerns)(const ir::Node&) = anything;
  /// Codegen or the user's options need it, so it cannot be switched off.
  bool is_required = false;
};

constexpr bool required = true;

/// These open the way for each other. They run after every pass that changes the program, until it settles.
constexpr Pass tidying[] = {
    {"simplify", simplify},
    {"fold_constants", fold_constants},
    {"common_subexpressions", common_subexpressions},
    {"remove_checks", remove_checks},
    {"dead_code", dead_code, has<op::Loop, op::Cond>},
};

constexpr Pass optimising[] = {
    {"release_views", ir::release_views, has<op::View>, required},
    {"drop_stop_gradient", drop_stop_gradient, has<op::StopGradient>, required},
    {"name_loops", name_loops, loops, required},
    {"prefer_solve", prefer_solve_outside_recurrences, has<op::Linalg>},
    {"closed_forms", closed_forms, loops},
    {"find_maps", find_maps, loops},
    {"reject_recurrences", reject_recurrences, loops, required},
};

constexpr Pass specialising[] = {
    {"equate_extents", equate_extents, has<op::Require>},
    {"settle_clamps", settle_clamps},
    {"prefer_solve", prefer_solve_outside_recurrences, has<op::Linalg>},
    {"closed_forms", closed_forms, loops},  // again, now that the checks on the states' shapes are gone
    {"keep_last_rows", keep_last_rows, loops},
    {"stack_slots", stack_slots, loops},
    {"batch_ragged_adds", batch_ragged_adds, loops},
    {"find_maps", find_maps, loops},
    {"parallelise", parallelise, loops},
    {"split_loops", split_loops, loops},
    {"speculate", split_for_speculation, loops},
    {"find_maps", find_maps, loops},
    {"parallelise", parallelise, loops},  // for the parts of the loops that were split
    {"join_products", join_products, loops},
    {"defer_broadcasts", defer_broadcasts, loops},
    {"report_sequential", report_sequential, loops, required},
    {"merge_loops", merge_loops, loops},
    {"prefer_solve", prefer_solve, has<op::Linalg>},
    {"version_windows", version_windows, loops},
    {"pin_extents", pin_extents},
    {"narrow_histories", narrow_histories, loops},
    {"sum_products", sum_products_in_maps, loops},
    {"sum_products", sum_products_in_mapped_loops, loops},
    {"speculate", sum_for_speculation, loops},
    {"speculate", speculate, loops},
    {"bound_histories", bound_histories, may_stop_early},
    {"grow_histories", grow_histories, may_stop_early},
    {"lower_fourier", lower_fourier, has<op::Fourier>, required},
    {"map_right_sides", map_right_sides, has<op::Linalg>},
    {"lower_linalg", lower_linalg, has<op::Linalg>, required},
    {"lower_argsort", lower_argsort, has<op::Argsort>, required},
    {"widen_sums", widen_sums, has<op::Reduce, op::Prefix>, required},
};

class Runner {
 public:
  Runner(Program program, ir::Assumptions& sizes, Context& context)
      : program_(std::move(program)), nodes_(ir::reachable(program_.outputs)), sizes_(sizes), context_(context) {}

  /// The first pass sees the program as it came, and the others see it tidy.
  Program run(std::span<const Pass> passes) {
    for (const Pass& pass : passes) {
      if (changes(pass) || &pass == passes.data()) tidy();
    }
    return program_;
  }

 private:
  void tidy() {
    constexpr std::size_t max_rounds = 8;
    constexpr std::size_t count = std::size(tidying);
    std::size_t unchanged = 0;
    for (std::size_t k = 0; unchanged < count && k < max_rounds * count; ++k) {
      unchanged = changes(tidying[k % count]) ? 0 : unchanged + 1;
    }
  }

  bool changes(const Pass& pass) {
    if (!pass.is_required && context_.disabled.contains(pass.name)) return false;
    if (std::none_of(nodes_.begin(), nodes_.end(), [&](const ir::NodePtr& node) { return pass.concerns(*node); }))
      return false;
    Program result = std::visit([&](auto function) { return call(function); }, pass.run);
    if (!context_.accept(pass.name, std::move(result), program_)) return false;
    nodes_ = ir::reachable(program_.outputs);
    return true;
  }

  Program call(Program (*pass)(const Program&)) { return pass(program_); }
  Program call(Program (*pass)(const Program&, Context&)) { return pass(program_, context_); }
  Program call(Program (*pass)(const Program&, ir::Assumptions&)) { return pass(program_, sizes_); }
  Program call(Program (*pass)(const Program&, ir::Assumptions&, Context&)) { return pass(program_, sizes_, context_); }
  Program call(Program (*pass)(const Program&, ir::Assumptions&, const ir::Target&)) {
    return pass(program_, sizes_, context_.target);
  }

  Program program_;
  std::vector<ir::NodePtr> nodes_;
  ir::Assumptions& sizes_;
  Context& context_;
};

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  for (const std::span<const Pass> passes : {std::span<const Pass>(tidying), {optimising}, {specialising}}) {
    for (const Pass& pass : passes) {
      if (!pass.is_required && std::find(names.begin(), names.end(), pass.name) == names.end())
        names.push_back(pass.name);
    }
  }
  return names;
}

bool is_retired(std::string_view name) { return name == "fold_quadratic_forms"; }

Program optimise(const Program& program, Context& context) {
  ir::Assumptions nothing_known;
  return Runner(program, nothing_known, context).run(optimising);
}

Program specialise(const Program& program, ir::Assumptions& sizes, Context& context) {
  return Runner(program, sizes, context).run(specialising);
}

}  // namespace abreast::passes
