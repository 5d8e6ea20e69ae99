#include "codegen/plan/launcher.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/kernel/dead_code.h"

namespace abreast::codegen {
namespace {

using Visit = std::function<void(const Index&)>;

bool divides(const kernel::Kernel& kernel) {
  return std::ranges::any_of(kernel::instructions_in_order(kernel), [&](Id id) {
    return kernel[id].code == kernel::Code::Scalar && kernel[id].op->core == ir::Core::FloorDiv;
  });
}

std::string describe(const cost::Layout& layout, const ir::Target& target) {
  if (!target.is_gpu()) {
    if (layout.lanes > 1) return fmt::format("{} SIMD lanes a step", layout.lanes);
    return layout.threads == 1 ? "one thread" : fmt::format("a SIMD lane a step, {} abreast", layout.threads);
  }
  if (layout.lanes == 1)
    return layout.steps_a_thread > 1 ? fmt::format("{} steps a thread", layout.steps_a_thread) : "a thread a step";
  if (layout.lanes == cost::warp) return "a warp a step";
  return fmt::format(
      fmt::runtime(layout.lanes < cost::warp ? "{} lanes of a warp a step" : "a block of {} threads a step"),
      layout.lanes);
}

/// For the thread's column in that part of a row, if there is one.
void at_column(Builder& b, const Shape& domain, const Size& part, const Visit& visit) {
  const Size column = part * b.threads() + b.thread();
  b.when(b.is_less(column, domain.back()), [&] { visit({b.position(column, domain.back() - 1)}); });
}

/// Gives the number of the block's band of rows.
Size visit_column(Builder& b, const Shape& domain, const Size& block, int rows, const Visit& visit) {
  const Shape outer(domain.begin(), domain.end() - 1);
  const Size all_rows = ir::product(outer);
  const Size blocks_a_band = ir::ceil_div(domain.back(), b.threads());
  const Size band = b.position(ir::floor_div(block, ir::max(blocks_a_band, 1)), ir::ceil_div(all_rows, rows) - 1);
  at_column(b, domain, block - band * blocks_a_band, [&](const Index& last) {
    if (rows == 1) return visit(join(unflatten(band, outer), last));
    b.loop(ir::min(all_rows - band * rows, rows),
           [&](const Size& k) { visit(join(unflatten(b.position(band * rows + k, all_rows - 1), outer), last)); });
  });
  return band;
}

void visit_row(Builder& b, const Shape& domain, const Size& block, const Visit& visit) {
  const Shape outer(domain.begin(), domain.end() - 1);
  const Index row = unflatten(b.position(block, ir::product(outer) - 1), outer);
  const auto visit_part = [&](const Size& part) {
    at_column(b, domain, part, [&](const Index& last) { visit(join(row, last)); });
  };
  b.loop(ir::ceil_div(domain.back(), b.threads()), visit_part, 1);
}

void visit_runs(Builder& b, const Shape& domain, const Size& thread, int run, const Visit& visit) {
  const Size count = ir::product(domain);
  const Size first = b.position(thread, ir::ceil_div(count, run) + b.threads()) * run;
  if (domain.size() > 1 && b.facts().terms_divisible(domain.back(), run) && domain.back().offset() % run == 0) {
    // No run crosses the end of a row, so one division serves it.
    b.when(b.is_less(first, count), [&] {
      Index index = unflatten(first, domain);
      for (int k = 0; k < run; ++k, index.back() = index.back() + 1) visit(index);
    });
    return;
  }
  const auto whole_run = [&] {
    for (int k = 0; k < run; ++k) visit(unflatten(first + k, domain));
  };
  const auto last_run = [&] {
    b.loop(ir::min(count - first, run), [&](const Size& k) { visit(unflatten(first + k, domain)); }, 1);
  };
  b.when(b.is_less(first + run - 1, count), whole_run, last_run);
}

void visit_step(Group& group, const Size& count, const Size& step, const std::function<void(const Size&)>& visit) {
  Builder& b = group.builder();
  if (group.lanes() == b.threads()) {
    visit(b.position(step, count - 1));
  } else if (group.lanes() > 1) {
    // Groups past the end repeat the last step, which keeps whole warps together for their shuffles.
    visit(b.position(ir::min(step, count - 1), count - 1));
  } else {
    b.when(b.is_less(step, count), [&] { visit(b.position(step, count - 1)); });
  }
}

}  // namespace

Launcher::Launcher(Routing& routing, SlotMap& slots, Surroundings& surroundings, Compiled& compiled)
    : routing_(routing),
      facts_(routing.facts()),
      target_(routing.target()),
      slots_(slots),
      surroundings_(surroundings),
      compiled_(compiled),
      backend_(backend_for(target_)) {}

std::optional<Launcher::Lowered> Launcher::lower(const Job& job, const Traversal& traversal) {
  const cost::Layout& layout = traversal.layout;
  Builder b(target_, facts_, layout.threads, traversal.index_type);
  Group group(b, layout, traversal.ragged_length);
  if (job.multiplies) group.hold_factors(traversal.spare_bytes);
  Evaluator evaluator(group, routing_.storage(), surroundings_);
  const Shape domain(job.domain.begin(), job.domain.begin() + static_cast<std::ptrdiff_t>(traversal.axes));
  const Shape inside(job.domain.begin() + std::ssize(domain), job.domain.end());
  const Visit visit = [&](const Index& step) {
    Group::unroll(inside, [&](const Index& rest) { job.step(evaluator, join(step, rest)); });
  };

  const int groups = layout.threads / layout.lanes;
  const Size blocks = [&] {
    if (traversal.tiles) return ir::product(traversal.tiles->grid());
    if (traversal.rows == 0) return ir::ceil_div(ir::product(domain), std::int64_t{groups} * layout.steps_a_thread);
    const Size bands = ir::ceil_div(ir::product(std::span(domain).first(domain.size() - 1)), traversal.rows);
    return traversal.takes_whole_rows ? bands : bands * ir::ceil_div(domain.back(), groups);
  }();
  b.needs_range(ir::product(domain));
  Size step_number;
  const auto run_steps = [&](const Size& block, const std::function<void(const Size&)>& begin_step) {
    visit_step(group, ir::product(domain), block * groups + group.place(), [&](const Size& step) {
      begin_step(step);
      visit(unflatten(step, domain));
    });
  };
  const auto run_block = [&](const Size& block) {
    if (traversal.tiles) {
      traversal.tiles->visit(group, block, visit);
    } else if (traversal.takes_whole_rows) {
      visit_row(b, domain, block, visit);
    } else if (traversal.rows > 0) {
      step_number = visit_column(b, domain, block, traversal.rows, visit);
    } else if (layout.steps_a_thread > 1) {
      visit_runs(b, domain, block * groups + group.place(), layout.steps_a_thread, visit);
    } else if (!traversal.staged.empty()) {
      with_staging(group, traversal.staged, block * groups, ir::product(domain),
                   [&](const auto& begin_step) { run_steps(block, begin_step); });
    } else {
      run_steps(block, [&](const Size& step) { step_number = step; });
    }
  };
  Size launched = blocks;
  if (traversal.takes_turns) {
    const Size turns = b.position(ir::ceil_div(blocks - b.block(), b.block_count()), blocks);
    b.loop(turns, [&](const Size& turn) { run_block(b.block() + turn * b.block_count()); }, 1, Size(1));
    Size bytes = 1;
    for (const Scratch::Array& array : group.scratch().arrays)
      bytes = bytes + array.count * ir::byte_width(array.dtype);
    b.needs_range(bytes);
    launched = ir::min(
        blocks, ir::max(ir::min(ir::floor_div(cost::scratch_budget, bytes), cost::most_scratch_blocks(target_)), 1));
  } else {
    run_block(b.block());
  }
  if (!b.index_type_suffices()) return std::nullopt;

  group.profile().work = b.work();
  Lowered lowered{std::move(b).finish(), launched,          blocks,     group.scratch(),
                  group.profile(),       evaluator.loops(), step_number};
  lowered.profile.divides = divides(lowered.built.kernel);
  return lowered;
}

Launcher::Lowered Launcher::lower_to_fit(const Job& job, Traversal traversal) {
  while (true) {
    std::optional<Lowered> lowered = lower(job, traversal);
    if (!lowered) {
      traversal.index_type = i64;
    } else if (!lowered->scratch.arrays.empty() && !traversal.takes_turns) {
      traversal.takes_turns = true;
    } else {
      return std::move(*lowered);
    }
  }
}

void Launcher::report(const Job& job, const Candidate& chosen, int kernel) {
  const auto& [traversal, lowered] = chosen;
  const std::string schedule = describe(traversal.layout, target_);
  compiled_.launches.push_back({.title = fmt::format("kernel {}: {}; {}", kernel, job.summary, schedule)});
  if (routing_.options().estimate_launches) {
    TypicalSizes sizes = TypicalSizes::of_present_call(facts_);
    compiled_.launches.back().seconds = cost::estimate(target_, survey(job, chosen, sizes)).seconds;
  }
  for (const ir::Node* loop : lowered.loops) {
    if (loop->name.empty() || loop->as<ir::op::Loop>()->role != ir::op::Loop::Role::Plain) continue;
    compiled_.launches.back().loops.push_back(loop->name);
    if (as_map(*loop) == nullptr) {
      compiled_.remarks.push_back({loop->name, fmt::format("runs step by step inside kernel {}", kernel)});
    } else if (job.domain.empty() || as_map(*loop)->trips != job.domain[0]) {
      compiled_.remarks.push_back({loop->name, fmt::format("is fused into the steps of kernel {}", kernel)});
    } else {
      compiled_.remarks.push_back(
          {loop->name, fmt::format("runs as kernel {}, {}: {}", kernel, schedule, traversal.layout.reason)});
    }
  }
}

void Launcher::launch(const Job& job, runtime::Commands& commands) {
  if (ir::product(job.domain) == Size(0)) return;
  Candidate chosen = choose(job);
  auto& [traversal, lowered] = chosen;
  kernel::Kernel& kernel = lowered.built.kernel;
  kernel.summary = fmt::format("{}; {}", job.summary, describe(traversal.layout, target_));

  runtime::Plan& plan = compiled_.plan;
  const int number = static_cast<int>(plan.kernels.size());
  plan.kernels.push_back({backend_->emit(kernel), kernel.threads});
  report(job, chosen, number);

  const Size blocks = slots_(lowered.blocks);
  runtime::command::Launch launch{.kernel = number,
                                  .blocks = blocks,
                                  .shared_bytes = slots_(lowered.scratch.shared_bytes),
                                  .buffers = {},
                                  .scalars = slots_(lowered.built.arguments),
                                  .grain = job.in_order ? ir::max(blocks, 1) : cost::grain(lowered.profile.work),
                                  .bytes = slots_(job.bytes),
                                  .description = kernel.summary};
  std::vector<int> scratch;
  for (const Memory& memory : lowered.built.buffers) {
    if (memory.space == Memory::Space::Plan) launch.buffers.push_back(memory.buffer);
    if (memory.space != Memory::Space::Scratch) continue;
    const Size count = slots_(lowered.scratch.arrays[memory.buffer].count);
    scratch.push_back(launch.buffers.emplace_back(plan.buffer_count++));
    commands.push_back({runtime::command::Allocate{scratch.back(), memory.dtype, {blocks, count}, job.summary}});
  }
  commands.push_back({std::move(launch)});
  for (const int buffer : scratch) commands.push_back({runtime::command::Release{buffer}});
}

}  // namespace abreast::codegen
