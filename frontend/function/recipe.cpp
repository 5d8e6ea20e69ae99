// All that a plan depends on, but for the sizes of the call.
#include "frontend/function/recipe.h"

#include <algorithm>

#include "ir/text.h"
#include "runtime/encoding.h"
#include "runtime/fourier_library.h"

namespace abreast::frontend {
namespace {

/// A plan holds its constants. Larger ones would push kernels out of the cache, and take longer to store than to plan.
constexpr std::size_t most_constant_bytes = std::size_t{16} << 20;

std::size_t constant_bytes(const ir::Program& program) {
  std::size_t bytes = 0;
  for (const ir::NodePtr& node : ir::reachable(program.outputs)) {
    if (const auto* constant = node->as<ir::op::Constant>()) bytes += constant->data->bytes.size();
  }
  return bytes;
}

}  // namespace

bool can_use_fourier_library(const ir::Program& program, const ir::Target& target) {
  const auto is_transform = [](const ir::NodePtr& node) { return node->as<ir::op::Fourier>() != nullptr; };
  return std::ranges::any_of(ir::reachable(program.outputs), is_transform) &&
         (target.is_gpu() || runtime::has_fourier_library());
}

std::optional<runtime::StoredPlans> stored_plans_of(const ir::Program& program, const Settings& settings,
                                                    const ir::Target& target, const runtime::Toolchain& toolchain) {
  const auto cache = runtime::DiskCache::from_environment();
  const bool passes_are_watched = settings.passes.after_pass != nullptr;
  if (!cache.enabled() || passes_are_watched || constant_bytes(program) > most_constant_bytes) return std::nullopt;

  static_assert(runtime::count_fields<ir::PassContext>() == 3 && runtime::count_fields<passes::Context>() == 4,
                "a new option of the passes belongs in the recipe");
  // The CPU's emitter also asks what the host's instructions are.
  const std::string host = target.is_gpu() ? "" : toolchain.identity();
  return runtime::StoredPlans(
      cache, runtime::encode(ir::print(program, ir::Constants::AsBytes), settings.passes.disabled,
                             settings.passes.accumulate_in_f64, can_use_fourier_library(program, target),
                             settings.codegen, target, host));
}

}  // namespace abreast::frontend
