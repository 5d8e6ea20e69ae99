// Lowers graph values inside a kernel. A tensor is a function from an index to a scalar, until it has to be stored.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "codegen/lower/fold.h"
#include "codegen/lower/prefix.h"
#include "codegen/lower/storage.h"
#include "ir/size_intricate.h"

namespace abreast::codegen {

struct Factor;

/// What a kernel sees of the plan around it.
class Surroundings {
 public:
  virtual ~Surroundings() = default;
  /// Where an input, a constant or an earlier kernel's result lies.
  virtual std::optional<Memory> memory_of(const ir::Value& value) = 0;
  /// An element of a value that the kernel itself keeps, outside the evaluator.
  virtual std::optional<Id> element_of(const ir::Value& /*value*/, const Index& /*index*/) { return std::nullopt; }
  virtual int failure_number(const ir::Failure& failure) = 0;
  /// The regions of a loop or cond in a scope that the host runs.
  virtual const std::vector<ir::Scope>& regions_of(const ir::Node& node) = 0;
  /// The whole value is copied. For explain(), if it is a loop's state.
  virtual void note_copy(const ir::Value& value) = 0;
};

/// A value, and memory of its whole shape that it is to be stored in.
struct Destination {
  ir::Value value;
  Memory memory;
};

class Evaluator {
 public:
  Evaluator(Group& group, StoragePlanner& storage, Surroundings& surroundings);

  Group& group() { return group_; }
  /// The graph's size in terms of the kernel's values.
  Size size(const Size& graph_size);
  Shape shape(const Shape& graph_shape);
  Id element(const ir::Value& value, const Index& index);
  double cost(const ir::Value& value) const { return storage_.cost_to_read(value); }

  /// Computes the nodes at one position of their leading axes, and stores that part of each destination. The nodes read
  /// one another at that position only, and so may `afterwards`.
  void run_step(const std::vector<ir::NodePtr>& nodes, const Storage& storage, const Index& step,
                const std::vector<Destination>& destinations, const Builder::Action& afterwards = nullptr);
  /// Runs a loop or a cond that overwrites the `lent` values where they lie, and stores its other results.
  void run_in_place(const ir::NodePtr& node, const Storage& storage, const ir::Values& lent,
                    const std::vector<Destination>& destinations);

  /// The loops that have been lowered, outermost first.
  const std::vector<const ir::Node*>& loops() const { return loops_; }

 private:
  /// A node to run, at a position of its leading axes.
  struct Task {
    ir::NodePtr node;
    Index leading;
    const Storage* storage = nullptr;
  };
  /// A value at the position that its task had: held in a tile, or equal to the output of a map's step.
  struct Held {
    std::size_t leading = 0;
    Tile tile;
    ir::Value step_output = {};
  };
  /// Memory that a value will be stored in anyway, and so may as well be computed into.
  struct Home {
    Memory memory;
    std::size_t destination = 0;
  };
  struct IndexHash {
    std::size_t operator()(const Index& index) const;
  };
  /// What is known within one step of a loop, or one branch.
  struct Frame {
    Frame* parent = nullptr;
    Id marker = 0;
    std::vector<const ir::Scope*> scopes = {};
    std::unordered_map<ir::Value, Held> held = {};
    /// The values whose memory this frame has to give away.
    std::unordered_set<ir::Value> owned = {};
    std::unordered_map<ir::Value, std::unordered_map<Index, Id, IndexHash>> elements = {};
    std::unordered_map<const ir::Node*, std::unordered_map<Size, Frame*>> map_steps = {};
  };

  // evaluator.cpp: frames, tasks and storage.
  Frame& new_frame();
  void within(Frame& frame, const Builder::Action& action);
  const Held* find(const ir::Value& value) const;
  const std::vector<ir::Scope>& regions_of(const ir::Node& node);
  void hold(const ir::Value& value, const Index& leading, Tile tile);
  void compute_into(const std::vector<ir::NodePtr>& nodes, const Storage& storage, const Index& step,
                    const std::vector<Destination>& destinations);
  void add_tasks(const ir::Scope& scope, const Index& leading, std::vector<Task>& tasks);
  void add_task(const Task& task, std::vector<Task>& tasks);
  bool is_computed_at_once(const ir::Node& node) const;
  bool has_stored_step(const ir::Node& map);
  void run(const ir::Scope& scope);
  void run(std::vector<Task> tasks);
  void run_task(const Task& task);
  void check(const ir::op::Require& requirement);
  Size lower_symbol(const ir::Symbol& symbol);
  Shape part_shape(const ir::Value& value, const Index& leading);
  Group::Element part(const ir::Value& value, const Index& leading);
  bool stays_lazy(const Task& task, double cost);
  /// Registers if they suffice, or else the value's home or scratch memory.
  Tile allocate(const ir::Value& value, const Index& leading, double cost);
  Tile allocate_in_memory(const ir::Value& value, const Index& leading);
  /// The value in a tile that nothing else changes.
  Tile copy_of(const ir::Value& value);
  void run_elementwise(const Task& task);
  /// Visits rows of work one after another with all lanes, or side by side with a lane each.
  void for_each_row(const Shape& rows, const Size& length, const Group::Visit& visit);
  void run_prefix(const Task& task);
  void run_argsort(const Task& task);
  void run_linalg(const Task& task);

  // writes.cpp: changing a tile in place.
  void own(const ir::Value& value, Tile tile);
  /// For each of the node's results, the tile of an old value, if it may be overwritten from now on.
  std::vector<std::optional<Tile>> take_over(const Task& task);
  void write_patch(const ir::Value& update, const Tile& whole, const Group::Element& patch, double cost);
  void run_update(const Task& task);
  void run_scatter(const Task& task);
  /// Gives each state its next value, all at once.
  void advance(const ir::Values& next, std::deque<Carried>& states);

  // elements.cpp: one element of an op that is computed by index.
  Id compute(const ir::Value& value, const Index& index);
  Id concat_element(const ir::Value& value, const Index& index, std::span<const ir::Value> parts, const Size& start);
  Id update_element(const ir::Value& value, const Index& index);
  Id checked_index(const ir::op::Index& op, Id raw);

  // contractions.cpp: reductions and matrix products.
  /// One element of such a node.
  struct Entry {
    const ir::Node* node = nullptr;
    Index index;
  };
  Shape reduced_shape(const ir::Node& node);
  /// It refers to the entries.
  Fold fold_of(const std::vector<Entry>& entries);
  std::vector<Tuple> contract(const std::vector<Entry>& entries);
  bool is_register_contraction(const Task& task);
  bool is_ready(const ir::Value& value, std::unordered_map<const ir::Node*, bool>& known);
  /// Runs tasks[first], and with it the later contractions that can share its loop, which it empties.
  void run_contractions(std::vector<Task>& tasks, std::size_t first);
  void run_large_contraction(const Task& task);
  void multiply_in_blocks(const Task& task, Tile& result);

  // sweeps.cpp: one loop for the elementwise values of a shape.
  struct Sweep {
    std::vector<Task> values, sums;
  };
  /// Whether the task stores a scalar op's result, and not in registers.
  bool fills_memory(const Task& task);
  /// Empties and gives tasks[first], and the later tasks that can share its loop. It runs the scalars among them.
  Sweep gather_sweep(std::vector<Task>& tasks, std::size_t first);
  void run_sweep(std::vector<Task>& tasks, std::size_t first);

  // factors.cpp: products in a group that holds factors.
  /// Where a value lies, if it is a view of something stored.
  std::optional<Memory> place_of(const ir::Value& value);
  Factor factor(const ir::Node& product, std::size_t position);
  void pack_invariant_factors(const ir::Scope& body);
  bool is_tiled_product(const Task& task);
  /// Empties and gives the later task that alone reads the product tasks[first], entry by entry, if it could run now.
  std::optional<Task> take_only_reader(std::vector<Task>& tasks, std::size_t first);
  void run_tiled_product(std::vector<Task>& tasks, std::size_t first);

  // regions.cpp: maps, loops and branches.
  Frame& map_step(const ir::Node& node, const Size& position);
  void note_loop(const ir::Node& node);
  void run_map(const Task& task);
  void fetch_captures(const ir::Scope& body);
  /// Whether every lane would hold and compute all that the scope stores.
  bool has_nothing_to_share(const ir::Scope& scope);
  void run_loop(const Task& task);
  void run_all_steps(const ir::Node& node, const Size& trips, std::deque<Carried>& states, std::vector<Tile>& stacks);
  void prefetch_sequences(const ir::Node& node, int distance);
  void run_loop_step(const ir::Node& node, const Size& counter, std::deque<Carried>& states, std::vector<Tile>& stacks,
                     int prefetch_distance = 0);
  void run_cond(const Task& task);

  Group& group_;
  Builder& b_;
  StoragePlanner& storage_;
  Surroundings& surroundings_;
  std::deque<Frame> frames_;
  Frame* frame_ = nullptr;
  /// What the graph's symbols stood for when last met. While that holds, so does what the rewriter has worked out.
  std::unordered_map<std::uint64_t, Size> symbols_;
  std::optional<ir::SizeRewriter> size_rewriter_;
  std::unordered_map<ir::Value, Home> homes_;
  std::vector<bool> destination_filled_;
  std::vector<const ir::Node*> loops_;
  bool reports_failures_ = true;
};

/// Whether the node multiplies two matrices of floats, with no batch.
bool is_matrix_product(const ir::Node& node);
/// Those in a scope and in its sequential loops.
std::vector<const ir::Node*> matrix_products_in(const ir::Scope& scope);
/// The element of x that the window's element `index` is.
Index apply_axes(std::span<const ir::AxisMap> axes, const Index& index);
/// The axes with their offsets in terms of the kernel's values.
std::vector<ir::AxisMap> lower_axes(Evaluator& evaluator, std::vector<ir::AxisMap> axes);
/// The element of x that the element `index` of a gather's result, or of a scatter's patch, stands for.
Index indexed_position(Evaluator& evaluator, std::span<const ir::Value> indices, const Index& index);
Id combine(Builder& builder, ir::Combine how, Id old_value, Id new_value);
/// The scan of `count` positions of one row of a Prefix node, from `first`.
PrefixScan scan_of(Evaluator& evaluator, const ir::Node& prefix, const Index& row, const Size& first,
                   const Size& count);
/// The memory of `permuted.source`, given that of its permutation.
Memory unpermute(const Memory& memory, const Permuted& permuted);

}  // namespace abreast::codegen
