// Chooses a job's layout. Each candidate is lowered to a finished kernel, whose time is then estimated.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "codegen/kernel/dead_code.h"
#include "codegen/kernel/early_loads.h"
#include "codegen/kernel/merge_accesses.h"
#include "codegen/kernel/survey.h"
#include "codegen/plan/launcher.h"
#include "cost/products.h"

namespace abreast::codegen {
namespace {

DType narrowest_index(const ir::Target& target) { return target.is_gpu() ? i32 : i64; }

/// The loads of what never changes whose places do not depend on `row`, a symbol.
std::int64_t count_shared_loads(const kernel::Built& built, const Size& row) {
  if (row.symbol() == nullptr) return 0;
  return std::ranges::count_if(kernel::instructions_in_order(built.kernel), [&](Id id) {
    const kernel::Instruction& load = built.kernel[id];
    return load.code == kernel::Code::Load && !built.kernel.buffers[load.number].written &&
           !built.offsets.at(id).depends_on(*row.symbol());
  });
}

}  // namespace

Launcher::Candidate Launcher::try_out(const Job& job) {
  Traversal traversal{.layout = {.threads = 2}, .axes = job.domain.size()};
  // Lanes keep to the last axis, which must then have something for them.
  while (!job.is_elementwise && traversal.axes > 1 && job.domain[traversal.axes - 1] == Size(1)) --traversal.axes;
  Lowered trial = lower_to_fit(job, traversal);
  if (trial.profile.walks_registers) {
    traversal.layout.register_limit = cost::largest_walked_tile;
    trial = lower_to_fit(job, traversal);
  }
  const auto is_small_tail = [&](std::size_t axes) {
    const std::optional<std::int64_t> count = ir::product(std::span(job.domain).subspan(axes)).constant();
    return axes > 0 && count && *count <= cost::neighbouring_elements;
  };
  const bool feels_division = trial.profile.divides && trial.profile.work <= cost::cheap_step;
  if (job.is_elementwise && feels_division && traversal.axes > 1 && is_small_tail(traversal.axes - 1)) {
    while (is_small_tail(traversal.axes - 1)) --traversal.axes;
    trial = lower_to_fit(job, traversal);
  }
  // The steps are taken to share out the tensor that they walk, as the rows of a sparse matrix do.
  if (const double elements = trial.profile.ragged_elements; elements > 0) {
    const double steps = TypicalSizes(facts_)(ir::product(job.domain));
    traversal.ragged_length = std::llround(std::ceil(elements / std::max(steps, 1.0)));
    trial = lower_to_fit(job, traversal);
  }
  traversal.index_type = narrowest_index(target_);
  return {traversal, std::move(trial)};
}

Launcher::Traversal Launcher::arrange(const Job& job, const Candidate& tried, cost::Layout chosen) {
  const Lowered& trial = tried.lowered;
  Traversal traversal = tried.traversal;
  const Shape domain(job.domain.begin(), job.domain.begin() + static_cast<std::ptrdiff_t>(traversal.axes));
  const double steps = routing_.elements(domain);
  cost::Layout& layout = traversal.layout;
  const std::int64_t register_limit = layout.register_limit;
  layout = std::move(chosen);
  layout.register_limit = std::min(layout.register_limit, register_limit);
  if (layout.lanes > 1) return traversal;

  if (job.is_elementwise && domain.size() == job.domain.size() &&
      cost::may_tile_transposes(target_, steps, trial.profile))
    traversal.tiles = find_transposed_tiles(routing_, surroundings_, domain, job.step);
  if (traversal.tiles) {
    layout.threads = traversal.tiles->tile.threads;
    layout.steps_a_thread = traversal.tiles->tile.run;
    layout.reason = "an operand lies transposed, so each block takes a tile";
    return traversal;
  }
  if (trial.profile.divides && domain.size() > 1) {
    const double row = facts_.magnitude(domain.back());
    traversal.rows = 1;
    if (cost::may_walk_rows(target_, steps, row, trial.profile)) {
      const cost::Layout narrow = {.threads = 2, .register_limit = register_limit};
      const Lowered by_rows = lower_to_fit(job, {.layout = narrow, .axes = traversal.axes, .rows = 1});
      if (count_shared_loads(by_rows.built, by_rows.step) >= cost::loads_worth_keeping) {
        traversal.rows = cost::rows_a_thread;
        layout.reason += fmt::format("; each walks {} rows, and loads what they share once", traversal.rows);
      }
    }
    if (traversal.rows > 1 || cost::keeps_to_columns(target_, row)) {
      layout = cost::by_columns(target_, layout, row);
      traversal.takes_whole_rows = traversal.rows == 1 && cost::has_rows_to_share(target_, steps / row);
      return traversal;
    }
    traversal.rows = 0;
  }
  if (steps > cost::launch_work(target_)) {
    traversal.staged = find_staged_windows(trial.built, trial.step, target_, facts_);
  }
  if (!traversal.staged.empty()) layout = cost::with_staging(target_, layout);
  return traversal;
}

Launcher::Candidate Launcher::finish(const Job& job, const Traversal& traversal) {
  Lowered lowered = lower_to_fit(job, traversal);
  lowered.built.kernel.crowd = traversal.layout.crowd;
  kernel::merge_accesses(lowered.built, target_, facts_);
  if (target_.is_gpu()) kernel::issue_loads_early(lowered.built.kernel);
  return {traversal, std::move(lowered)};
}

cost::Launch Launcher::survey(const Job& job, const Candidate& candidate, TypicalSizes& sizes) {
  const auto& [traversal, lowered] = candidate;
  const double blocks = std::max(sizes(lowered.turns), 1.0);
  const kernel::Spread spread = {traversal.layout.lanes, blocks, traversal.ragged_length.value_or(1).offset()};
  return {.usage = (target_.is_gpu() ? kernel::survey_for_gpu : kernel::survey_for_cpu)(lowered.built, target_, sizes,
                                                                                        spread),
          .blocks = blocks,
          .threads = static_cast<double>(traversal.layout.threads),
          .shared_bytes = sizes(lowered.scratch.shared_bytes),
          .bytes = sizes(job.bytes),
          .crowd = std::max<double>(traversal.layout.crowd, 1)};
}

cost::Estimate Launcher::estimate(const Job& job, const Candidate& candidate) {
  cost::Estimate mean = {.seconds = 1, .least_seconds = 1};
  const double weight = 1.0 / cost::parts_of_magnitude.size();
  for (const double part : cost::parts_of_magnitude) {
    TypicalSizes sizes(facts_, part);
    const cost::Estimate one = cost::estimate(target_, survey(job, candidate, sizes));
    if (sizes.are_exact()) return one;
    mean.seconds *= std::pow(one.seconds, weight);
    mean.least_seconds *= std::pow(one.least_seconds, weight);
  }
  return mean;
}

Launcher::Candidate Launcher::fastest(const Job& job, const Candidate& trial,
                                      const std::vector<cost::Layout>& layouts) {
  const cost::StepProfile& step = trial.lowered.profile;
  std::optional<Candidate> chosen;
  std::vector<cost::Attempt> attempts;
  cost::Attempt best;
  for (const cost::Layout& layout : layouts) {
    if (chosen && !cost::may_improve(target_, step, attempts, best, layout)) continue;
    Candidate candidate = finish(job, arrange(job, trial, layout));
    attempts.push_back({layout, estimate(job, candidate), candidate.lowered.scratch.shared_bytes.offset()});
    if (chosen && !cost::improves(target_, step, best, attempts.back())) continue;
    chosen = std::move(candidate);
    best = attempts.back();
  }
  if (!chosen) ir::bug("a step has no layout");
  return std::move(*chosen);
}

Launcher::Candidate Launcher::with_packed_factors(const Job& job) {
  Traversal traversal = {.layout = {.lanes = job.lanes,
                                    .threads = job.lanes,
                                    .register_limit = cost::largest_shared_tile,
                                    .reason = "it multiplies matrices"},
                         .axes = job.domain.size(),
                         .index_type = narrowest_index(target_)};
  traversal.spare_bytes = cost::factor_budget(target_) - lower_to_fit(job, traversal).scratch.shared_bytes;
  Candidate candidate = finish(job, traversal);
  if (target_.is_gpu()) {
    TypicalSizes sizes(facts_);
    const bool is_alone = routing_.has_processors_for(ir::product(job.domain));
    candidate.lowered.built.kernel.crowd = is_alone ? 1 : cost::assured_crowd(target_, survey(job, candidate, sizes));
  }
  return candidate;
}

Launcher::Candidate Launcher::choose(const Job& job) {
  if (job.multiplies) return with_packed_factors(job);
  if (job.lanes > 1 || job.is_scalar) {
    const cost::Layout whole_block = {.lanes = job.lanes,
                                      .threads = job.lanes,
                                      .register_limit = cost::largest_shared_tile,
                                      .reason = "the scan is long"};
    return finish(job, {.layout = whole_block, .axes = job.domain.size(), .index_type = narrowest_index(target_)});
  }
  const Candidate trial = try_out(job);
  const Schedule asked = routing_.options().schedule;
  const bool is_forced = asked != Schedule::Automatic && asked != Schedule::Device && !job.is_elementwise;
  const Schedule schedule = job.lanes == 1 ? Schedule::Thread : is_forced ? asked : Schedule::Automatic;
  const double steps = facts_.magnitude(ir::product(std::span(job.domain).first(trial.traversal.axes)));
  std::vector<cost::Layout> layouts = cost::layouts(target_, steps, trial.lowered.profile, schedule);
  for (cost::Layout& layout : layouts) {
    layout.reason = layouts.size() > 1 ? "that is estimated to be the fastest" : "a step has little work to share";
    if (is_forced) layout.reason = "the schedule was forced";
    if (job.lanes == 1) layout.reason = "each step adds its own part of a result";
  }
  return layouts.size() == 1 ? finish(job, arrange(job, trial, layouts[0])) : fastest(job, trial, layouts);
}

}  // namespace abreast::codegen
