#include "codegen/kernel/samples.h"

#include <algorithm>

#include "codegen/kernel/dead_code.h"

namespace abreast::codegen::kernel {
namespace {

/// Scatters its arguments over a million values.
std::int64_t mix(std::int64_t a, std::int64_t b) {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  const auto scramble = [](std::int64_t x) { return (static_cast<std::uint64_t>(x) + 1) * golden_ratio; };
  return static_cast<std::int64_t>(((scramble(a) >> 7U) ^ scramble(b)) * golden_ratio >> 44U);
}

bool keeps_distances(Core core) {
  return core == Core::Add || core == Core::Sub || core == Core::Mul || core == Core::Cast;
}

class Sampler {
 public:
  Sampler(const Built& built, TypicalSizes& sizes, int threads, const Spread& spread)
      : built_(built), sizes_(sizes), threads_(threads), spread_(spread), samples_(built.kernel.instructions.size()) {}

  std::vector<Sample> run() && {
    for (const Id id : instructions_in_order(built_.kernel)) samples_[id] = sample(id);
    return std::move(samples_);
  }

 private:
  Sample sample(Id id) {
    const Instruction& instruction = built_.kernel[id];
    if (ir::is_float(instruction.type) || instruction.code == Code::If) return {};
    switch (instruction.code) {
      case Code::Constant: return uniform(instruction.literal.to_integer());
      case Code::Argument: return argument(built_.arguments[instruction.number]);
      case Code::Thread: return {each_thread([](int thread) { return thread; })};
      case Code::Block: return {.values = uniform(0).values, .differs_between_blocks = true};
      case Code::BlockCount: return uniform(1);
      case Code::For: return uniform(bounded((sizes_(built_.runs.at(id)) - 1) / 2));
      case Code::Scalar: return computed(id);
      case Code::Load: return listed(id, instruction.operands[0], 0);
      case Code::Element: return listed(id, built_.kernel[instruction.operands[0]].operands[0], instruction.number);
      default: return {each_thread([&](int thread) { return mix(id, thread / spread_.lanes); }), true, true, true};
    }
  }

  static std::int64_t bounded(double value) { return static_cast<std::int64_t>(std::clamp(value, -0x1p62, 0x1p62)); }

  Sample argument(const Size& size) { return uniform(bounded(sizes_(size))); }

  Sample uniform(std::int64_t value) const { return {std::vector(threads_, value)}; }

  template <class Value>
  std::vector<std::int64_t> each_thread(const Value& value) const {
    std::vector<std::int64_t> values(threads_);
    for (int thread = 0; thread < threads_; ++thread) values[thread] = value(thread);
    return values;
  }

  Sample made_up(Id id) const {
    const auto value = [&](int thread) {
      std::int64_t mixed = id;
      for (const Id operand : built_.kernel[id].operands) {
        const std::vector<std::int64_t>& values = samples_[operand].values;
        mixed = mix(mixed, values.empty() ? thread : values[thread]);
      }
      return mixed;
    };
    return {each_thread(value), true, true, true};
  }

  Sample listed(Id id, Id offset, int past) const {
    Sample sample = samples_[offset];
    if (sample.is_data) return made_up(id);
    sample.is_data = true;
    for (std::int64_t& value : sample.values)
      value = bounded((static_cast<double>(value) + past) * static_cast<double>(spread_.index_spacing));
    return sample;
  }

  Sample computed(Id id) const {
    const Instruction& instruction = built_.kernel[id];
    Sample result;
    for (const Id operand : instruction.operands) {
      if (samples_[operand].values.empty()) return made_up(id);
      result.is_data |= samples_[operand].is_data;
      result.is_made_up |= samples_[operand].is_made_up;
      result.differs_between_blocks |= samples_[operand].differs_between_blocks;
    }
    if (result.is_made_up && !keeps_distances(instruction.op->core)) return made_up(id);
    result.values = evaluated(instruction);
    return result;
  }

  std::vector<std::int64_t> evaluated(const Instruction& instruction) const {
    const std::vector<std::int64_t>& first = samples_[instruction.operands.front()].values;
    const std::vector<std::int64_t>& last = samples_[instruction.operands.back()].values;
    // Most of a kernel's integers are addresses, which are sums.
    if (instruction.op->core == Core::Add && (instruction.type == i32 || instruction.type == i64)) {
      return each_thread([&](int thread) {
        const auto sum = static_cast<std::int64_t>(static_cast<std::uint64_t>(first[thread]) + last[thread]);
        return instruction.type == i32 ? static_cast<std::int32_t>(sum) : sum;
      });
    }
    std::vector<ir::Literal> operands(instruction.operands.size());
    std::int64_t value = 0;
    return each_thread([&](int thread) {
      const auto repeats = [&](Id id) { return samples_[id].values[thread] == samples_[id].values[thread - 1]; };
      if (thread > 0 && std::ranges::all_of(instruction.operands, repeats)) return value;
      std::ranges::transform(instruction.operands, operands.begin(), [&](Id operand) {
        return ir::Literal::integer(built_.kernel[operand].type, samples_[operand].values[thread]);
      });
      return value = instruction.op->evaluate(operands, instruction.type).to_integer();
    });
  }

  const Built& built_;
  TypicalSizes& sizes_;
  int threads_;
  Spread spread_;
  std::vector<Sample> samples_;
};

}  // namespace

std::vector<Sample> take_samples(const Built& built, TypicalSizes& sizes, int threads, const Spread& spread) {
  return Sampler(built, sizes, threads, spread).run();
}

}  // namespace abreast::codegen::kernel
