// Makes one kernel: lowers its step once to see what it does, chooses a schedule, lays the steps over threads, and adds
// the launch to the plan.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "codegen/backend.h"
#include "codegen/lower/evaluator.h"
#include "codegen/plan/routing.h"
#include "codegen/plan/slot_map.h"
#include "codegen/plan/staging.h"
#include "codegen/plan/transposes.h"
#include "codegen/typical_sizes.h"
#include "cost/machine.h"

namespace abreast::codegen {

/// A kernel's work.
struct Job {
  /// Its steps, which are independent.
  Shape domain;
  std::function<void(Evaluator&, const Index& step)> step;
  /// The ops in it, for people.
  std::string summary;
  /// If not 0, the lanes that serve a step, which are then a whole block.
  int lanes = 0;
  /// A step is built around matrix products, which its `lanes` multiply in tiles.
  bool multiplies = false;
  /// A step is scalar code, and so a block of one thread. That suits a CPU, where lanes would only take turns.
  bool is_scalar = false;
  /// The step holds no op on whole tensors, so its axes may be traded for loops within it.
  bool is_elementwise = false;
  /// On the CPU, steps run in order.
  bool in_order = false;
  /// Read and written, at the least.
  Size bytes = 0;
};

class Launcher {
 public:
  Launcher(Routing& routing, SlotMap& slots, Surroundings& surroundings, Compiled& compiled);

  void launch(const Job& job, runtime::Commands& commands);

 private:
  struct Traversal {
    cost::Layout layout;
    /// Only this many of the job's axes are steps; a step loops over the others.
    std::size_t axes = 0;
    /// If not 0, a thread keeps to one column of so many rows. It then need not divide, nor load again what they share.
    int rows = 0;
    /// With one row a thread: a block goes along all of its row.
    bool takes_whole_rows = false;
    /// Blocks take turns at the steps, since each needs scratch memory.
    bool takes_turns = false;
    DType index_type = i64;
    std::vector<StagedWindow> staged = {};
    std::optional<TransposedTiles> tiles = std::nullopt;
    /// What estimates take a loop's length to be, if it is read from data.
    std::optional<Size> ragged_length = std::nullopt;
    /// What a step that multiplies may take for copies of its factors.
    Size spare_bytes = 0;
  };
  struct Lowered {
    kernel::Built built;
    /// Those that are launched, and the turns that they take between them.
    Size blocks, turns;
    Scratch scratch;
    cost::StepProfile profile;
    std::vector<const ir::Node*> loops;
    /// The step's number, where a group takes one step; the row's, where a thread keeps to a column.
    Size step;
  };

  /// A finished kernel.
  struct Candidate {
    Traversal traversal;
    Lowered lowered;
  };

  Candidate choose(const Job& job);
  /// Lowers a step that multiplies once to see what its tiles take, and again with the rest for its factors.
  Candidate with_packed_factors(const Job& job);
  /// Lowers a step for one thread, to see what it holds.
  Candidate try_out(const Job& job);
  Candidate fastest(const Job& job, const Candidate& trial, const std::vector<cost::Layout>& layouts);
  /// Adds to a layout what helps its accesses.
  Traversal arrange(const Job& job, const Candidate& tried, cost::Layout chosen);
  Candidate finish(const Job& job, const Traversal& traversal);
  cost::Launch survey(const Job& job, const Candidate& candidate, TypicalSizes& sizes);
  /// The geometric mean over the calls that the plan serves.
  cost::Estimate estimate(const Job& job, const Candidate& candidate);
  /// Nothing, if the index type is too narrow.
  std::optional<Lowered> lower(const Job& job, const Traversal& traversal);
  Lowered lower_to_fit(const Job& job, Traversal traversal);
  void report(const Job& job, const Candidate& chosen, int kernel);

  Routing& routing_;
  SizeFacts& facts_;
  const ir::Target& target_;
  SlotMap& slots_;
  Surroundings& surroundings_;
  Compiled& compiled_;
  std::shared_ptr<const Backend> backend_;
};

}  // namespace abreast::codegen
