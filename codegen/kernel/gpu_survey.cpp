// A warp issues in order, and waits at every loop, branch and barrier. Only the trips that are unrolled overlap.
#include <algorithm>
#include <cmath>

#include "codegen/kernel/registers.h"
#include "codegen/kernel/survey.h"
#include "cost/model.h"

namespace abreast::codegen::kernel {
namespace {

class GpuSurvey {
 public:
  GpuSurvey(const Built& built, const ir::Target& target, TypicalSizes& sizes, const Spread& spread)
      : kernel_(built.kernel),
        target_(target),
        pipeline_(cost::pipeline(target)),
        walk_(built, target, sizes, spread, std::min(kernel_.threads, cost::warp)),
        usage_(walk_.usage()),
        has_lanes_(spread.lanes > 1) {}

  cost::Usage run() && {
    follow(kernel_.body, 1);
    return usage_;
  }

 private:
  /// In instructions on 32-bit floats.
  double instructions(Id id) const {
    const Instruction& instruction = kernel_[id];
    const DType type = walk_.working_type(id);
    if (instruction.code != Code::Scalar)
      return is_access(instruction) || instruction.code >= Code::Shuffle || instruction.code == Code::If ? words(type)
                                                                                                         : 0;
    if (type == f64) return walk_.operations(id) * target_.f64_slowdown;
    return walk_.operations(id) * words(type) * (ir::is_float(type) ? 1 : cost::integer_cost);
  }

  double latency(Id id) const {
    const Instruction& instruction = kernel_[id];
    const double unit = walk_.working_type(id) == f64 ? pipeline_.wide_latency : pipeline_.narrow_latency;
    switch (instruction.code) {
      case Code::Scalar: return walk_.operations(id) * unit;
      case Code::Load: return pipeline_.load_latency;
      case Code::Store:
      case Code::Accumulate: return unit;
      case Code::Shuffle:
      case Code::ShuffleXor: return pipeline_.shuffle_latency;
      case Code::Barrier: return instruction.count > cost::warp ? pipeline_.barrier_latency : pipeline_.narrow_latency;
      case Code::For:
      case Code::If: return pipeline_.branch_latency;
      default: return 0;
    }
  }

  /// CUDA's functions of f64 branch for rare arguments, and the assembler moves nothing across that.
  bool hides_branch(Id id) const {
    return kernel_[id].code == Code::Scalar && walk_.working_type(id) == f64 && !walk_.is_hoisted(id) &&
           walk_.operations(id) >= cost::branching_function;
  }

  /// The trips of an instruction's body that are under way at once.
  double overlap_in(Id id) const {
    constexpr int usual = 4;
    const Instruction& loop = kernel_[id];
    if (loop.code != Code::For || std::ranges::any_of(loop.body, [&](Id each) { return hides_branch(each); })) return 1;
    return std::clamp<double>(walk_.runs(id), 1, loop.count == 0 ? usual : loop.count);
  }

  /// Counts it, and gives the cycles for which the warp can issue no other.
  double count(Id id) {
    const double issued = instructions(id);
    const double cache_cycles = is_shuffle(kernel_[id]) ? issued : walk_.cache_cycles(id);
    usage_.instructions += walk_.times(id) * issued;
    // The tiles that a step's lanes share wait for the banks, which serve a word each while the cache finds four lines.
    constexpr double lines_a_cycle = 4;
    const bool moves = kernel_[id].code == Code::Load || kernel_[id].code == Code::Store;
    const bool is_tile = has_lanes_ && moves && kernel_.buffers[kernel_[id].number].shared;
    usage_.near_cache_cycles += walk_.times(id) * cache_cycles * (is_tile ? lines_a_cycle : 1);
    return std::max(issued, cache_cycles);
  }

  /// Adds the time of the body's own instructions, of which `overlap` trips run at once, and that of its parts.
  void follow(const Body& body, double overlap) {
    const double times = walk_.times(body);
    if (times == 0) return;
    Chain longest, fence;
    double busy = 0, carried = 0, misses = 0;
    for (const Id id : body) {
      const Instruction& instruction = kernel_[id];
      const double cycles = count(id);
      if (walk_.is_hoisted(id)) continue;
      const bool is_fence =
          instruction.code == Code::For || instruction.code == Code::Barrier || instruction.code == Code::If;
      const double miss_rate = instruction.code == Code::Load ? walk_.traffic().miss_rate(instruction.number) : 0;
      const Chain chain = walk_.extend(body, id, is_fence ? longest : fence, latency(id), miss_rate > 0);
      if (instruction.code == Code::Assign) carried = std::max(carried, chain.carried);
      misses += miss_rate;
      busy += cycles;
      longest.wait_for(chain);
      if (is_fence) fence = chain;
      follow(instruction.body, overlap_in(id));
      follow(instruction.otherwise, 1);
    }
    const double chain = carried + ((longest.cycles - carried + pipeline_.branch_latency) / overlap);
    usage_.latency += times * std::hypot(chain, busy);
    usage_.misses += times * std::min(misses, longest.far_loads / overlap);
  }

  const Kernel& kernel_;
  const ir::Target& target_;
  const cost::Pipeline& pipeline_;
  Walk walk_;
  cost::Usage usage_;
  bool has_lanes_;
};

}  // namespace

cost::Usage survey_for_gpu(const Built& built, const ir::Target& target, TypicalSizes& sizes, const Spread& spread) {
  return GpuSurvey(built, target, sizes, spread).run();
}

}  // namespace abreast::codegen::kernel
