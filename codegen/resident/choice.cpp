#include "codegen/resident/choice.h"

#include <algorithm>
#include <bit>

namespace abreast::codegen::resident {
namespace {

/// The size if it is constant, or else the next of 1, 2, 3, 4, 6, 8, 12 and so on, with that range guarded. Magnitudes
/// are too coarse for a kernel that has one block on each multiprocessor.
std::int64_t rounded_up(const Size& size, SizeFacts& facts) {
  if (const std::optional<std::int64_t> exact = size.constant()) return *exact;
  const std::int64_t value = facts.assumptions().estimate(size).value_or(1);
  std::int64_t below = 0;
  std::int64_t rounded = 1;
  while (rounded < value) {
    below = rounded;
    rounded +=
        std::max<std::int64_t>(static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(rounded))) / 2, 1);
  }
  facts.assumptions().add_guard(rounded - size);
  facts.assumptions().add_guard(size - below - 1);
  return rounded;
}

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
  for (const Phase& phase : step.phases) {
    profile.phases += phase.kind != Kind::Scalars ? 1 : 0;
    profile.totals += phase.kind == Kind::Totals ? static_cast<int>(phase.tasks.size()) : 0;
    if (phase.kind == Kind::Elements || phase.kind == Kind::Sums || phase.kind == Kind::Scalars)
      profile.sweeps.push_back(sweep_of(step, phase.tasks, facts));
    for (const Task& task : phase.tasks) {
      if (phase.kind == Kind::Totals) profile.sweeps.push_back(sweep_of(step, {&task, 1}, facts));
      if (phase.kind != Kind::Products) continue;
      profile.products.push_back(
          {task.factors->depth, task.cut.period.offset(), task.cut.bands, ir::byte_width(task.value.dtype())});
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
  for (const bool holds_matrices : {true, false}) {
    std::optional<Step> step = study_step(scope, loop, holds_matrices, target, facts);
    if (!step) return nullptr;
    const double trips = facts.magnitude(step->loop().trips);
    const cost::ResidentStep profile = profile_of(*step, facts);
    const std::optional<cost::ResidentLayout> layout = cost::resident_layout(target, profile, trips);
    if (!layout) continue;
    const double other = rival == Rival::HostLoop ? cost::launched_step_seconds(target, profile, work)
                                                  : cost::single_block_step_seconds(target, profile, work);
    if (layout->setup_seconds + (trips * layout->step_seconds) >= trips * other) return nullptr;
    std::vector<std::int64_t> periods;
    periods.reserve(profile.tensors.size());
    for (const auto& tensor : profile.tensors) periods.push_back(tensor.columns);
    return std::make_shared<Choice>(std::move(*step), *layout, std::move(periods));
  }
  return nullptr;
}

}  // namespace abreast::codegen::resident
