// One warp's way through a kernel in a typical call, which the surveys of both kinds of machine start from.
#pragma once

#include <algorithm>
#include <vector>

#include "codegen/kernel/samples.h"
#include "codegen/kernel/traffic.h"

namespace abreast::codegen::kernel {

/// The end of a chain of dependent instructions within one body.
struct Chain {
  double cycles = 0;
  /// Its cycles since a variable was read, which the next trip of a loop must wait for; negative if none was.
  double carried = -1;
  int far_loads = 0;

  void wait_for(const Chain& other) {
    *this = {std::max(cycles, other.cycles), std::max(carried, other.carried), std::max(far_loads, other.far_loads)};
  }
};

class Walk {
 public:
  /// A warp has so many of the block's `threads`.
  Walk(const Built& built, const ir::Target& target, TypicalSizes& sizes, const Spread& spread, int threads);

  /// How often the warp enters the body, and runs the instruction.
  double times(const Body& body) const { return body.empty() ? 0 : notes_[body[0]].body_times; }
  double times(Id id) const { return notes_[id].times; }
  /// How often the body of a For or an If runs when it is reached.
  double runs(Id id) const;
  /// The back end moves it out of its loop.
  bool is_hoisted(Id id) const { return hoisted_[id]; }
  /// The GPU's near cache is busy for so many cycles with an access.
  double cache_cycles(Id id) const { return notes_[id].cache_cycles; }
  const Sample& sample(Id id) const { return samples_[id]; }
  const Traffic& traffic() const { return traffic_; }

  DType working_type(Id id) const;
  /// The machine's instructions for a Scalar, on one register.
  double operations(Id id) const;

  /// The chain that ends in an instruction of the body, which starts no sooner than `start` and takes `delay`.
  /// Instructions must be given in order.
  Chain extend(const Body& body, Id id, Chain start, double delay, bool is_far_load = false);
  /// With the traffic and the live values.
  cost::Usage usage() const;

 private:
  struct Note {
    double times = 0, body_times = 0, cache_cycles = 0;
    /// That of a Variable is the chain of its latest value, in the body that gave it.
    Chain chain;
    const Body* body = nullptr;
  };

  void count(const Body& body, const std::vector<int>& active, double entries, double trips = 1);
  void count_branches(Id id, const std::vector<int>& active);

  const Built& built_;
  const Kernel& kernel_;
  TypicalSizes& sizes_;
  std::vector<Sample> samples_;
  Traffic traffic_;
  std::vector<bool> hoisted_;
  std::vector<Note> notes_;
};

inline bool is_access(const Instruction& instruction) {
  return instruction.code == Code::Load || instruction.code == Code::Store || instruction.code == Code::Accumulate;
}

inline bool is_shuffle(const Instruction& instruction) {
  return instruction.code == Code::Shuffle || instruction.code == Code::ShuffleXor;
}

}  // namespace abreast::codegen::kernel
