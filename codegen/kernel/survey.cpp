// One walk counts the instructions and the traffic. A second, which then knows how often each buffer's loads miss the
// cache, follows the longest chain of dependent instructions in each body.
#include "codegen/kernel/survey.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "codegen/kernel/dead_code.h"
#include "codegen/kernel/registers.h"
#include "codegen/kernel/traffic.h"
#include "cost/model.h"

namespace abreast::codegen::kernel {
namespace {

bool is_access(const Instruction& instruction) {
  return instruction.code == Code::Load || instruction.code == Code::Store || instruction.code == Code::Accumulate;
}

class Surveyor {
 public:
  Surveyor(const Built& built, const ir::Target& target, TypicalSizes& sizes, const Spread& spread)
      : built_(built),
        kernel_(built.kernel),
        sizes_(sizes),
        target_(target),
        pipeline_(cost::pipeline(target)),
        threads_(target.is_gpu() ? std::min(kernel_.threads, cost::warp) : kernel_.threads),
        samples_(take_samples(built, sizes, threads_, spread)),
        traffic_(built, target, sizes, spread.blocks * kernel_.threads / threads_, spread.lanes),
        hoisted_(find_hoisted(kernel_, pipeline_.hoisted_words)),
        notes_(kernel_.instructions.size()) {}

  cost::Usage run() && {
    std::vector<int> threads(threads_);
    std::iota(threads.begin(), threads.end(), 0);
    count(kernel_.body, threads, 1);
    follow(kernel_.body, 1);
    traffic_.report(usage_);
    usage_.live_words = live_words(kernel_, hoisted_);
    return usage_;
  }

 private:
  /// The end of a chain of dependent instructions within one body.
  struct Chain {
    double cycles = 0;
    /// Its cycles since a variable was read, which the next trip of a loop must wait for.
    double carried = -1;
    int far_loads = 0;

    void wait_for(const Chain& other) {
      *this = {std::max(cycles, other.cycles), std::max(carried, other.carried), std::max(far_loads, other.far_loads)};
    }
  };
  struct Note {
    /// How often a warp runs the instruction, and the cycles for which it can then issue no other.
    double times = 0, busy = 0;
    Chain chain;
    const Body* body = nullptr;
  };

  double runs(Id id) const { return built_.runs.contains(id) ? std::max(sizes_(built_.runs.at(id)), 0.0) : 1; }

  bool has_constant_operand(const Instruction& instruction) const {
    return std::ranges::any_of(instruction.operands, [&](Id id) { return kernel_[id].code == Code::Constant; });
  }

  DType working_type(const Instruction& instruction) const {
    return instruction.code == Code::Scalar && instruction.op->predicate ? kernel_[instruction.operands[0]].type
                                                                         : instruction.type;
  }

  /// The machine's instructions for it, on one register.
  double operations(const Instruction& instruction) const {
    if (instruction.code != Code::Scalar) {
      return is_access(instruction) || instruction.code >= Code::Shuffle || instruction.code == Code::If ? 1 : 0;
    }
    const Core core = instruction.op->core;
    const bool adds = core == Core::Add || core == Core::Sub;
    if (ir::is_integer(instruction.type) && has_constant_operand(instruction)) return adds ? 0 : 1;
    const auto is_product = [&](Id id) { return kernel_[id].op != nullptr && kernel_[id].op->core == Core::Mul; };
    return adds && std::ranges::any_of(instruction.operands, is_product) ? 0 : instruction.op->cost;
  }

  /// How many times longer than its least an operation keeps the machine busy.
  double width(Id id) const {
    const DType type = working_type(kernel_[id]);
    const bool computes = kernel_[id].code == Code::Scalar;
    const double rate = computes && !ir::is_float(type) ? pipeline_.integer_cost : 1;
    if (target_.is_gpu()) return computes && type == f64 ? target_.f64_slowdown : rate * words(type);
    const bool is_vector = ir::is_float(type) || samples_[id].is_data;
    return rate * (is_vector ? std::ceil(4.0 * words(type) * threads_ / target_.vector_bytes) : 1);
  }

  /// The trips of a body that are under way at once. A CPU runs ahead by itself, and a GPU as far as it is unrolled.
  double overlap_in(Id id) const {
    constexpr int usual = 4;
    if (!target_.is_gpu()) return usual;
    const Instruction& loop = kernel_[id];
    return loop.code == Code::For ? std::clamp<double>(runs(id), 1, loop.count == 0 ? usual : loop.count) : 1;
  }

  double latency(const Instruction& instruction) const {
    switch (instruction.code) {
      case Code::Load: return pipeline_.load_latency;
      case Code::Shuffle:
      case Code::ShuffleXor: return pipeline_.shuffle_latency;
      case Code::Barrier: return instruction.count > cost::warp ? pipeline_.barrier_latency : pipeline_.narrow_latency;
      default:
        return operations(instruction) *
               (working_type(instruction) == f64 ? pipeline_.wide_latency : pipeline_.narrow_latency);
    }
  }

  void count(const Body& body, const std::vector<int>& active, double entries, double trips = 1) {
    if (active.empty() || entries * trips == 0) return;
    for (const Id id : body) {
      const double times = hoisted_[id] ? entries : entries * trips;
      const Instruction& instruction = kernel_[id];
      const double instructions = operations(instruction) * width(id);
      double cache_cycles =
          instruction.code == Code::Shuffle || instruction.code == Code::ShuffleXor ? instructions : 0;
      if (is_access(instruction))
        cache_cycles = traffic_.add(instruction, samples_[instruction.operands[0]], active, times, {body[0], entries});
      usage_.instructions += times * instructions;
      usage_.near_cache_cycles += times * cache_cycles;
      notes_[id].times = entries * trips;
      notes_[id].busy = std::max(instructions / pipeline_.warp_issue, cache_cycles);
      if (instruction.code == Code::For) count(instruction.body, active, times, runs(id));
      if (instruction.code == Code::If) count_branches(id, active, times);
    }
  }

  void count_branches(Id id, const std::vector<int>& active, double times) {
    const Instruction& branch = kernel_[id];
    const Sample& condition = samples_[branch.operands[0]];
    std::vector<int> takers;
    std::vector<int> others;
    for (const int thread : active) {
      if (condition.is_data || condition.values[thread] != 0) takers.push_back(thread);
      if (condition.is_data || condition.values[thread] == 0) others.push_back(thread);
    }
    count(branch.body, takers, times * runs(id));
    count(branch.otherwise, others, times);
  }

  /// Adds the time of the body's own instructions, of which `overlap` trips run at once, and then that of its parts.
  void follow(const Body& body, double overlap) {
    if (body.empty() || notes_[body[0]].times == 0) return;
    Chain longest;
    Chain fence;
    double busy = 0;
    double carried = 0;
    double misses = 0;
    for (const Id id : body) {
      const Instruction& instruction = kernel_[id];
      if (hoisted_[id]) continue;
      const bool is_fence =
          instruction.code == Code::For || instruction.code == Code::Barrier || instruction.code == Code::If;
      Chain chain = is_fence && target_.is_gpu() ? longest : fence;
      for (const Id operand : instruction.operands) {
        if (notes_[operand].body == &body) chain.wait_for(notes_[operand].chain);
      }
      const bool branches = instruction.code == Code::For || instruction.code == Code::If;
      const double delay = branches ? pipeline_.branch_latency : latency(instruction);
      chain.cycles += delay;
      if (instruction.code == Code::Read) chain.carried = 0;
      if (chain.carried >= 0) chain.carried += delay;
      if (instruction.code == Code::Assign) carried = std::max(carried, chain.carried);
      if (const double rate = instruction.code == Code::Load ? traffic_.miss_rate(instruction.number) : 0; rate > 0) {
        misses += rate;
        ++chain.far_loads;
      }
      notes_[id].chain = chain;
      notes_[id].body = &body;
      busy += notes_[id].busy;
      longest.wait_for(chain);
      if (is_fence && target_.is_gpu()) fence = chain;
      follow(instruction.body, overlap_in(id));
      follow(instruction.otherwise, 1);
    }
    const double times = notes_[body[0]].times;
    const double chain = carried + ((longest.cycles - carried + pipeline_.branch_latency) / overlap);
    usage_.latency += times * std::hypot(chain, busy);
    usage_.misses += times * std::min(misses, longest.far_loads / overlap);
  }

  const Built& built_;
  const Kernel& kernel_;
  TypicalSizes& sizes_;
  const ir::Target& target_;
  const cost::Pipeline& pipeline_;
  int threads_;
  std::vector<Sample> samples_;
  Traffic traffic_;
  std::vector<bool> hoisted_;
  std::vector<Note> notes_;
  cost::Usage usage_;
};

}  // namespace

cost::Usage survey(const Built& built, const ir::Target& target, TypicalSizes& sizes, const Spread& spread) {
  return Surveyor(built, target, sizes, spread).run();
}

}  // namespace abreast::codegen::kernel
