// Turns the scopes that the host runs into the commands of a plan.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "codegen/plan/fusion.h"
#include "codegen/plan/launcher.h"
#include "cost/scatters.h"

namespace abreast::codegen {

class Planner : private Surroundings {
 public:
  Planner(Routing& routing, SlotMap& slots, Compiled& compiled);

  void bind(const ir::Value& value, const Memory& memory) { memories_[value] = memory; }

  /// Plans a scope into `commands`. A result that has a destination is stored there; each other gets a dense buffer of
  /// its own, which is returned in its place. The buffers of `owned` are released, or reused, within the scope.
  std::vector<int> plan(const ir::Scope& scope, const std::vector<std::optional<Memory>>& destinations,
                        const ir::Values& owned, runtime::Commands& commands);

 private:
  /// A result of the scope, as a permutation of the value that is computed for it.
  struct Result {
    ir::Value value;
    Permuted permuted;
    std::optional<Memory> destination;
    int buffer = -1;
    bool is_stored = false;
  };
  /// The scope that is being planned.
  struct Open {
    Open* outer = nullptr;
    const ir::Scope* scope = nullptr;
    runtime::Commands* commands = nullptr;
    const Storage* storage = nullptr;
    const Fusion* fusion = nullptr;
    std::vector<Result> results = {};
    /// The units that have yet to read each value.
    std::unordered_map<ir::Value, int> readers = {};
    /// The values whose buffers are to be released after their last reader, by id.
    std::map<std::uint64_t, ir::Value> temporaries = {};
  };

  std::optional<Memory> memory_of(const ir::Value& value) override;
  int failure_number(const ir::Failure& failure) override;
  const std::vector<ir::Scope>& regions_of(const ir::Node& node) override;

  // planner.cpp: buffers and kernels.
  template <class Action>
  void emit(Action action) {
    open_->commands->push_back({std::move(action)});
  }
  void launch(const Job& job) { launcher_.launch(job, *open_->commands); }
  int new_buffer() { return compiled_.plan.buffer_count++; }
  Memory allocate(const ir::Type& type, std::string_view op, bool zeroed = false);
  void release(int buffer) { emit(runtime::command::Release{buffer}); }
  void copy(const ir::Type& type, const Memory& target, const std::function<Id(Evaluator&, const Index&)>& element);
  void copy(const ir::Value& value, const Memory& target);
  Memory dense_copy(const ir::Value& value);
  /// Makes a dense buffer that holds a value the value's own.
  void adopt(const ir::Value& value, const Memory& memory);
  void plan_unit(const Unit& unit);
  void plan_kernel(const Unit& unit);
  std::vector<Memory> destinations_of(const ir::Value& value);
  std::vector<Destination> destinations_of(std::span<const ir::NodePtr> nodes);
  /// If a result joins or reshapes the rows of loops, has those write them in their places, as further results.
  void join_in_place(std::size_t place);
  void release_unread();

  // host_commands.cpp: sizes, checks, loops and branches.
  std::unordered_set<const ir::Node*> find_host_values(const ir::Scope& scope);
  std::optional<Size> host_expression(const ir::Value& value, int depth);
  /// The value of a scalar, read back from the device if it must be.
  Size on_host(const ir::Value& value, std::string_view purpose);
  Size read_back(const Memory& scalar);
  Size read_back(const std::function<Id(Evaluator&)>& scalar);
  void plan_host_value(const ir::NodePtr& node);
  /// Memory for a stack, and the commands that make room in it for each step's row.
  Memory allocate_growing(const ir::Type& stack, const Size& row, runtime::Commands& each_step);
  void plan_loop(const ir::NodePtr& node);
  void plan_branch(const ir::NodePtr& node);

  // resident_loops.cpp
  void plan_resident_loop(const ir::NodePtr& node);

  // notes.cpp: what explain() says of the plan.
  /// "f32[X.shape[0], 3]". A length with a long formula is given roughly, as a number.
  std::string describe(const ir::Type& type) const;
  void note_copy(const ir::Value& value) override;
  /// Each step of the innermost loop that the host is in waits for the device.
  void note_read_back(std::string_view purpose);
  void note_library_call(const ir::Node& node);
  /// The launches from the `first` on were made for the unit.
  void note_launches(const Unit& unit, std::size_t first);

  // library_calls.cpp
  /// Where a value lies, if it is a view of something stored.
  std::optional<Memory> view_in_memory(const ir::Value& value);
  runtime::MatrixOperand matrix_operand(const ir::Value& value, std::vector<int>& copies);
  void plan_product(const ir::NodePtr& node);
  void plan_factorisation(const ir::NodePtr& node);
  void plan_transform(const ir::NodePtr& node);
  void plan_library_call(const ir::NodePtr& node);
  /// The buffer in which the value lies densely, which is added to `copies` if it had to be made.
  int dense_buffer(const ir::Value& value, std::vector<int>& copies);

  // patches.cpp and long_prefix.cpp
  bool can_patch_in_place(const Unit& unit);
  /// Gives a patched value its old value's buffer. Returns the inputs that read the old value, which it has copied.
  ir::Values take_over_old_value(const ir::Value& patched);
  void copy_old_value(const ir::Value& patched);
  void plan_patch(const Unit& unit);
  /// For each result of a loop or cond, the old value whose buffer is now the node's to change, or an empty one.
  ir::Values take_buffers(const ir::Node& node);
  void plan_region_in_place(const Unit& unit);
  void plan_long_prefix(const ir::NodePtr& node);

  // split_scatters.cpp and radix_sort.cpp
  void scatter_through_tables(const ir::Value& patched, const cost::ScatterSplit& split);
  void scatter_in_runs(const ir::Value& patched, const cost::ScatterSplit& split);
  void scatter_by_owners(const ir::Value& patched, const cost::ScatterSplit& split);
  void plan_radix_sort(const ir::NodePtr& node);

  Routing& routing_;
  SizeFacts& facts_;
  SlotMap& slots_;
  Compiled& compiled_;
  Launcher launcher_;
  std::unordered_map<ir::Value, Memory> memories_;
  std::unordered_set<ir::Value> wanted_on_host_;
  Open* open_ = nullptr;
  /// The loops that the host is in, outermost first.
  std::vector<const ir::Node*> host_loops_;
};

Size bytes_of(const ir::Type& type);

}  // namespace abreast::codegen
