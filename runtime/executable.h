// A plan, and all that its calls share.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <limits>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "abreast/tensor.h"
#include "runtime/kernel_set.h"
#include "runtime/plan.h"
#include "runtime/processor.h"

namespace abreast::runtime {

/// One call of a plan.
struct Run {
  /// The arguments' slots and buffers.
  std::span<const std::int64_t> slots = {};
  std::span<void* const> arguments = {};
  /// The calls that the arguments came from. The results depend on these and on this one.
  Outcomes pending = {};
  /// None, or for each output a dense tensor apart from all arguments (or an empty one). An output is written
  /// straight there if it can be, which the result's address then shows.
  std::span<const Tensor> destinations = {};
  int threads = 1;
  /// The most that the plan may have allocated at once.
  std::size_t byte_limit = std::numeric_limits<std::size_t>::max();
  /// Another device has the faster plain loop, so NeverForgets is thrown where attempts at chunks are given up.
  bool leaves_plain_loops = false;
  /// If not, the caller sees to `pending`.
  bool results_carry_errors = true;

  std::vector<Tensor> results = {};
  std::int64_t launches = 0, replays = 0, read_backs = 0, temporary_bytes = 0, repeated_chunks = 0;
};

struct NeverForgets : std::exception {};

/// Safe to run from several threads at once.
class Executable {
 public:
  /// The set must outlive it.
  Executable(Plan plan, KernelSet& kernels);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  const Plan& plan() const { return plan_; }
  bool serves(std::span<const std::int64_t> slots) const;
  /// Compiles the kernels and puts the constants on the device. The first run does so if need be.
  void prepare(int threads);
  void run(Run& run);

  // For the processor and `execute`.

  KernelSet& kernels() const { return *kernels_; }
  Processor::Notes* notes() const { return notes_.get(); }
  void* entry(int kernel) const { return loaded_[kernel]->entry; }
  void* constant(std::size_t number) const { return constants_[number].data(); }
  /// Which output the buffer holds, or -1.
  int output_of(int buffer) const { return output_of_[buffer]; }

 private:
  Plan plan_;
  KernelSet* kernels_;
  std::vector<int> output_of_;
  /// Whether its commands nest so deeply that following them needs more than a small stack.
  bool is_deep_;
  std::mutex mutex_;
  std::atomic<bool> prepared_ = false;
  KernelSet::Kernels loaded_;
  std::vector<Buffer> constants_;
  std::unique_ptr<Processor::Notes> notes_;
};

/// Whether a plan with these guards serves the call.
bool pass_guards(std::span<const Size> guards, std::span<const std::int64_t> slots);
/// Follows the plan, giving its work to the queue.
void execute(const Executable& executable, Run& run, Queue& queue);
/// Makes the checks of the plan that need nothing from a device.
void check_sizes(const Plan& plan, std::span<const std::int64_t> slots);

}  // namespace abreast::runtime
