#include "codegen/resident/choice.h"

#include <algorithm>

#include "codegen/rounded_sizes.h"

namespace abreast::codegen::resident {
namespace {

cost::ResidentStep::Sweep sweep_of(const Step& step, std::span<const Task> tasks, SizeFacts& facts) {
  // To find a place, and to test it.
  constexpr double overhead = 8;
  const Cut& cut = tasks[0].cut;
  cost::ResidentStep::Sweep sweep{.has_rows = cut.has_rows(),
                                  .columns = rounded_up(cut.period, facts),
                                  .work = overhead,
                                  .takes_a_warp = tasks[0].kind == Kind::Sums};
  for (const Task& task : tasks) {
    // A copy of a value that its own phase computes is only a store.
    const auto version = step.versions.find(task.value);
    const bool is_plain_copy = !task.defines && version != step.versions.end();
    sweep.work += is_plain_copy ? task.cut.bands : task.work;
    sweep.own_bytes += task.own_bytes;
    sweep.across_bytes += task.across_bytes;
    sweep.outer_bytes += task.outer_bytes + (task.output ? task.cut.bands * ir::byte_width(task.value.dtype()) : 0);
  }
  return sweep;
}

cost::ResidentStep profile_of(const Step& step, SizeFacts& facts) {
  cost::ResidentStep profile;
  profile.rows = rounded_up(step.rows, facts);
  profile.rows_mix = step.rows_mix;
  profile.may_stop = static_cast<bool>(step.loop().until);
  for (const Tensor& tensor : step.tensors) {
    const bool is_kept = tensor.is_state || tensor.is_read_by_owner || tensor.is_read_across || tensor.is_multiplied;
    const int copies = !is_kept || tensor.is_scalar() ? 0 : tensor.is_read_late || tensor.is_read_meanwhile ? 2 : 1;
    profile.tensors.push_back({tensor.cut.has_rows(), rounded_up(tensor.cut.period, facts),
                               std::int64_t{copies} * tensor.cut.bands * ir::byte_width(tensor.value.dtype()),
                               tensor.is_multiplied});
    profile.is_f64 = profile.is_f64 || (tensor.value.dtype() == f64 && !tensor.is_scalar());
  }
  std::vector<const Task*> products;
  for (const Phase& phase : step.phases) {
    profile.phases += phase.kind != Kind::Scalars ? 1 : 0;
    profile.totals += phase.kind == Kind::Totals ? static_cast<int>(phase.tasks.size()) : 0;
    if (phase.kind == Kind::Elements || phase.kind == Kind::Sums || phase.kind == Kind::Scalars)
      profile.sweeps.push_back(sweep_of(step, phase.tasks, facts));
    for (const Task& task : phase.tasks) {
      if (phase.kind == Kind::Totals) profile.sweeps.push_back(sweep_of(step, {&task, 1}, facts));
      if (phase.kind != Kind::Products) continue;
      auto& product = profile.products.emplace_back(cost::ResidentStep::Product{
          task.factors->depth, task.cut.period.offset(), task.cut.bands, ir::byte_width(task.value.dtype())});
      const auto twin = std::ranges::find_if(products, [&](const Task* earlier) { return are_twins(*earlier, task); });
      if (twin != products.end()) product.twin = twin - products.begin();
      products.push_back(&task);
    }
    const auto is_sent = [](const Task& task) { return task.factors->moves_whole_tensor; };
    profile.exchanges += phase.kind == Kind::Products && std::ranges::any_of(phase.tasks, is_sent) ? 1 : 0;
  }
  profile.meetings = static_cast<int>(std::ranges::count(step.meetings([](const Tensor&) { return true; }), true));
  return profile;
}

}  // namespace

std::shared_ptr<Choice> choose(const ir::Scope& scope, const ir::Node& loop, Rival rival, double work,
                               const ir::Target& target, SizeFacts& facts) {
  if (!target.is_gpu() || work < cost::least_resident_work) return nullptr;
  const double trips = facts.magnitude(loop.as<ir::op::Loop>()->trips);
  std::optional<double> otherwise;
  for (const bool holds_matrices : {true, false}) {
    std::optional<Step> step = study_step(scope, loop, holds_matrices, target, facts);
    if (!step) break;
    const cost::ResidentStep profile = profile_of(*step, facts);
    if (!otherwise) {
      otherwise = trips * (rival == Rival::HostLoop ? cost::launched_step_seconds(target, profile, work)
                                                    : cost::single_block_step_seconds(target, profile, work));
    }
    const std::optional<cost::ResidentLayout> layout = cost::resident_layout(target, profile, trips);
    if (layout && layout->seconds(trips) < *otherwise) {
      std::vector<std::int64_t> periods(profile.tensors.size());
      std::ranges::transform(profile.tensors, periods.begin(), &cost::ResidentStep::Tensor::columns);
      return std::make_shared<Choice>(
          Choice{std::move(*step), *layout, std::move(periods), *otherwise - layout->seconds(trips)});
    }
    if (profile.products.empty()) break;
  }
  return nullptr;
}

}  // namespace abreast::codegen::resident
