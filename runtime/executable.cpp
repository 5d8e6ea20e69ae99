#include "runtime/executable.h"

#include <algorithm>

#include "ir/size_evaluate.h"
#include "runtime/fork.h"
#include "runtime/stack.h"

namespace abreast::runtime {
namespace {

constexpr int shallow_depth = 16;

bool nests_past(const Commands& commands, int depth) {
  return depth < 0 || std::ranges::any_of(
                          commands,
                          [&](const Command& command) {
                            if (const auto* loop = std::get_if<command::Loop>(&command.action))
                              return nests_past(loop->body, depth - 1);
                            const auto* branch = std::get_if<command::Branch>(&command.action);
                            return branch != nullptr && (nests_past(branch->if_nonzero, depth - 1) ||
                                                         nests_past(branch->if_zero, depth - 1));
                          });
}

/// With no recursion, which their own destructors would need.
void dismantle(Commands commands) {
  while (!commands.empty()) {
    Command last = std::move(commands.back());
    commands.pop_back();
    const auto adopt = [&](Commands& inner) { std::ranges::move(inner, std::back_inserter(commands)); };
    if (auto* loop = std::get_if<command::Loop>(&last.action)) adopt(loop->body);
    if (auto* branch = std::get_if<command::Branch>(&last.action)) {
      adopt(branch->if_nonzero);
      adopt(branch->if_zero);
    }
  }
}

}  // namespace

Executable::Executable(Plan plan, KernelSet& kernels)
    : plan_(std::move(plan)),
      kernels_(&kernels),
      output_of_(static_cast<std::size_t>(plan_.buffer_count), -1),
      is_deep_(nests_past(plan_.commands, shallow_depth)) {
  for (int number = 0; const Plan::Output& output : plan_.outputs) output_of_[output.buffer] = number++;
}

Executable::~Executable() {
  dismantle(std::move(plan_.commands));
  // Unloading a kernel takes LLVM's locks.
  const ForkDelay delay;
  loaded_.clear();
}

bool pass_guards(std::span<const Size> guards, std::span<const std::int64_t> slots) {
  try {
    return std::ranges::all_of(guards, [&](const Size& guard) { return ir::evaluate_saturated(guard, slots) >= 0; });
  } catch (const ShapeError&) {
    return false;
  }
}

bool Executable::serves(std::span<const std::int64_t> slots) const { return pass_guards(plan_.guards, slots); }

void Executable::prepare(int threads) {
  const ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  if (prepared_) return;
  loaded_ = with_deep_stack([&] { return kernels_->prepare(plan_.kernels, threads); });
  if (Processor* processor = kernels_->processor()) {
    constants_.clear();
    for (const Plan::Constant& constant : plan_.constants) {
      const ir::Array& array = *constant.data;
      constants_.push_back(processor->allocate("constant", array.type, array.shape));
      processor->upload(constants_.back().data(),
                        {array.bytes.data(), array.type, array.shape, dense_strides(array.shape)});
    }
    notes_ = processor->make_notes(plan_);
  }
  prepared_ = true;
}

void Executable::run(Run& run) {
  if (!prepared_.load(std::memory_order_acquire)) {
    check_sizes(plan_, run.slots);
    prepare(run.threads);
  }
  const auto follow = [&] { kernels_->processor()->run(*this, run); };
  is_deep_ ? run_with_deep_stack(follow) : follow();
}

}  // namespace abreast::runtime
