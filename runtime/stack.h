// Walks recurse on the nesting of loops and branches, and LLVM and NVRTC on much else. They all need a stack of the
// usual size, which the caller's thread may not have.
#pragma once

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

namespace abreast::runtime {

/// Runs `work` on this thread, moving to a stack of its own if this one is short. Exceptions pass through.
void run_with_deep_stack(const std::function<void()>& work);

/// The same, for what `work` returns.
template <class Work>
auto with_deep_stack(const Work& work) {
  std::optional<std::invoke_result_t<Work>> result;
  run_with_deep_stack([&] { result.emplace(work()); });
  return std::move(*result);
}

/// For recursion through the user's code, which has to stay on the user's stack.
bool stack_is_nearly_full();

}  // namespace abreast::runtime
