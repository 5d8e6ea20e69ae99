// A core runs out of order within a window of instructions. So the trips of a short body overlap, as far as no value
// passes from one to the next, and the chains of a long one do not.
#include <cmath>
#include <utility>

#include "codegen/divergence.h"
#include "codegen/kernel/survey.h"

namespace abreast::codegen::kernel {
namespace {

class CpuSurvey {
 public:
  CpuSurvey(const Built& built, const ir::Target& target, TypicalSizes& sizes, const Spread& spread)
      : kernel_(built.kernel),
        lanes_(kernel_.threads),
        vector_bytes_(target.vector_bytes),
        pipeline_(cost::pipeline(target)),
        walk_(built, target, sizes, spread, lanes_),
        divergence_(kernel_, lanes_),
        usage_(walk_.usage()) {}

  cost::Usage run() && {
    follow(kernel_.body, true);
    return usage_;
  }

 private:
  /// What a body leaves to the one around it: its instructions in all, and the cycles for its last trip to end.
  struct Part {
    double instructions = 0, tail = 0;
  };

  bool varies(Id id) const { return lanes_ > 1 && divergence_.varies(id); }
  double registers(double elements, DType type) const {
    return std::ceil(elements * ir::byte_width(type) / vector_bytes_);
  }
  static bool divides(const Instruction& scalar) {
    return scalar.op->core == Core::Div || scalar.op->core == Core::Sqrt;
  }

  /// An offset that rises evenly across the lanes is kept as a scalar.
  bool is_vector(Id id) const {
    const Core core = kernel_[id].op->core;
    const bool is_offset =
        !ir::is_float(walk_.working_type(id)) && !walk_.sample(id).is_data && (core == Core::Add || core == Core::Mul);
    return varies(id) && !is_offset;
  }

  bool is_contiguous(const Sample& offset) const {
    const auto is_apart = [](std::int64_t a, std::int64_t b) { return a - 1 != b && b - 1 != a; };
    return !offset.is_made_up && std::ranges::adjacent_find(offset.values, is_apart) == offset.values.end();
  }

  static double elements_of(const Instruction& access) {
    return access.code == Code::Load ? access.count : static_cast<double>(access.operands.size() - 1);
  }

  /// The forms are those of cpu/access.cpp.
  double access_cost(const Instruction& access) const {
    const double count = elements_of(access), vectors = count * registers(lanes_, access.type);
    if (!varies(access.operands[0])) return cost::simd.access * count;
    if (is_contiguous(walk_.sample(access.operands[0])) && (count == 1 || access.code == Code::Load))
      return cost::simd.access * vectors;
    if (count == 1) return cost::simd.gathered_lane * lanes_;
    const double rounds = std::log2(std::min(count, count * lanes_ / vectors));
    return cost::simd.transposing * ((lanes_ * registers(count, access.type)) + (rounds * vectors));
  }

  /// In instructions on whole vectors.
  double instructions(Id id) const {
    const Instruction& instruction = kernel_[id];
    if (is_access(instruction)) return access_cost(instruction);
    if (is_shuffle(instruction)) return registers(lanes_, instruction.type);
    if (instruction.code != Code::Scalar) return 0;
    if (!is_vector(id))
      return cost::simd.scalar * (divides(instruction) ? cost::simd.scalar_division : walk_.operations(id));
    return walk_.operations(id) * registers(lanes_, walk_.working_type(id));
  }

  double latency(Id id, double cost) const {
    const Instruction& instruction = kernel_[id];
    if (instruction.code == Code::Load)
      return pipeline_.load_latency + (cost > cost::simd.gathered_lane * 4 ? cost::simd.gather_latency : 0);
    if (instruction.code == Code::Barrier) return pipeline_.barrier_latency;
    if (is_shuffle(instruction)) return pipeline_.shuffle_latency;
    if (instruction.code != Code::Scalar) return 0;
    if (divides(instruction)) return cost::simd.division_latency;
    const bool is_arithmetic = ir::is_float(walk_.working_type(id)) && instruction.op->core != Core::Select;
    return walk_.operations(id) * (is_arithmetic ? pipeline_.narrow_latency : 1);
  }

  double count(Id id) {
    const Instruction& instruction = kernel_[id];
    const double cost = instructions(id);
    usage_.instructions += walk_.times(id) * cost;
    if (is_access(instruction) && kernel_.buffers[instruction.number].shared) {
      const double lanes = varies(instruction.operands[0]) ? lanes_ : 1;
      usage_.tile_bytes += walk_.times(id) * elements_of(instruction) * lanes * ir::byte_width(instruction.type);
    }
    return cost;
  }

  Part follow(const Body& body, bool repeats) {
    const double times = walk_.times(body);
    if (times == 0) return {};
    Chain longest, fence;
    double issued = 0, carried = 0;
    bool passes_through_memory = false;
    // After each instruction: how many have been issued, and when all of those have ended.
    std::vector<std::pair<double, double>> ends = {{0, 0}};
    std::size_t oldest = 0;
    for (const Id id : body) {
      const Instruction& instruction = kernel_[id];
      const double cost = count(id);
      if (walk_.is_hoisted(id)) continue;
      const bool is_fence = instruction.code == Code::For || instruction.code == Code::Barrier ||
                            (instruction.code == Code::If && walk_.runs(id) > 0);
      passes_through_memory |= instruction.code == Code::Barrier;
      while (oldest + 1 < ends.size() && ends[oldest + 1].first + cost::simd.window < issued) ++oldest;
      Chain start = is_fence ? longest : fence;
      start.cycles = std::max(start.cycles, ends[oldest].second);
      const Part first = follow(instruction.body, instruction.code == Code::For),
                 second = follow(instruction.otherwise, false);
      const Chain chain = walk_.extend(body, id, start, latency(id, cost) + first.tail + second.tail);
      if (instruction.code == Code::Assign) carried = std::max(carried, chain.carried);
      issued += cost + ((first.instructions + second.instructions) / times);
      longest.wait_for(chain);
      if (is_fence) fence = chain;
      ends.emplace_back(issued, longest.cycles);
    }
    const double exposed = passes_through_memory ? 1 : std::min(issued / cost::simd.window, 1.0);
    const double trip = repeats ? std::max(carried, exposed * longest.cycles) : 0;
    usage_.latency += times * trip;
    return {times * issued, longest.cycles - trip};
  }

  const Kernel& kernel_;
  int lanes_, vector_bytes_;
  const cost::Pipeline& pipeline_;
  Walk walk_;
  Divergence divergence_;
  cost::Usage usage_;
};

}  // namespace

cost::Usage survey_for_cpu(const Built& built, const ir::Target& target, TypicalSizes& sizes, const Spread& spread) {
  return CpuSurvey(built, target, sizes, spread).run();
}

}  // namespace abreast::codegen::kernel
