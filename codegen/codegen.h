// From a specialised graph to a plan.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cost/schedule.h"
#include "ir/assumptions.h"
#include "ir/graph.h"
#include "ir/pass.h"
#include "ir/target.h"
#include "runtime/plan.h"

namespace abreast::codegen {

using cost::Schedule;

struct Options {
  Schedule schedule = Schedule::Automatic;
  /// If not, every op outside a kernel's loop gets a kernel of its own.
  bool fuse = true;
  /// Whether `Compiled::Launch::seconds` is wanted, which takes a survey of each kernel.
  bool estimate_launches = true;
  bool keeps_loops_resident = true;
};

/// The slots of a function's arguments, from its program before `specialise`.
std::vector<runtime::ArgumentSlots> argument_slots(const ir::Program& program);

/// The call that a plan is made for.
struct Call {
  /// The program's inputs before `specialise`, whose symbols the guards so far are over.
  ir::Values inputs;
  std::span<const runtime::ArgumentSlots> arguments;
  std::span<const std::int64_t> slots;
  /// Those whose values may not be assumed. One that is positive in `slots` is guarded to be at least that.
  std::set<int> open_slots = {};
  /// All arguments are dense, by rows, whatever the slots say.
  bool is_dense = false;

  bool knows(int slot) const { return slot < std::ssize(slots) && !open_slots.contains(slot); }
};

/// What `specialise` may assume about the call.
ir::Assumptions assumptions_for(const Call& call);

struct Compiled {
  /// The nodes that one kernel or library call stores. It computes whatever else they need on the way.
  struct Group {
    std::vector<ir::NodePtr> nodes;
    /// The plan's kernels that were made for it.
    std::vector<int> kernels;
  };
  /// A kernel or a library call, for explain().
  struct Launch {
    std::string title;
    /// The loops that it runs in or holds, outermost first.
    std::vector<std::string> loops = {};
    /// An estimate for the whole call that the plan was made for.
    double seconds = 0;
    /// Its tensors, in words.
    std::vector<std::string> reads = {}, writes = {};
    /// What it was made for, for its source line.
    std::vector<ir::NodePtr> nodes = {};
  };
  runtime::Plan plan;
  /// How each loop is run.
  std::vector<ir::Remark> remarks;
  std::vector<Launch> launches;
  /// For pictures: the outputs as they were planned, and how their graph was divided.
  ir::Values outputs;
  std::vector<Group> groups;
};

/// The passes of `make_plan` that its context may switch off.
std::vector<std::string_view> pass_names();

/// Restructures the graph, chooses kernels and schedules, and emits their source. The plan's guards include those of
/// `sizes`.
Compiled make_plan(const ir::Program& program, const Call& call, const ir::Assumptions& sizes, const ir::Target& target,
                   const Options& asked, ir::PassContext& context);

}  // namespace abreast::codegen
