// Evaluates a graph on demand: a node runs only when something that runs needs it.
//
// Each node has a slot that holds its latest results. They are current until a loop in which the node varies begins
// another step, so an invariant is computed once, and only if some step reaches it. Pending nodes wait on an explicit
// stack. None of this uses ir/scope.h, whose decisions it is there to check.
#include "ir/interpreter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <unordered_map>
#include <utility>

#include "ir/interpreter/kernels.h"
#include "ir/interruption.h"
#include "ir/text.h"

namespace abreast::ir {
namespace interpreter {
namespace {

using ArrayPtr = std::shared_ptr<const Array>;
using Time = std::uint64_t;

struct Slot;

/// Where a value is found.
struct Source {
  Slot* slot;
  int index;
};

struct Slot {
  const Node* node = nullptr;
  /// An Input, Extent or Param, whose results are set from outside.
  bool given = false;
  std::vector<Source> operands;
  std::vector<Slot*> inputs;
  std::vector<std::vector<Source>> regions;
  /// The loops in which it varies.
  std::vector<const Slot*> loops;
  /// The slots that wait for this one to finish before they are freed, and how many this one waits for.
  std::vector<Slot*> holds;
  int holders = 0;

  std::vector<ArrayPtr> results;
  int holders_left = 0;
  Time computed = 0;
  /// Of a loop.
  Time step_began = 0;

  bool is_current() const {
    if (results.empty()) return false;
    for (const Slot* loop : loops) {
      if (computed < loop->step_began) return false;
    }
    return true;
  }
};

/// A node that is being evaluated.
struct Task {
  Slot* slot;
  /// How many of its inputs, and of the results of its running region, are ready.
  std::size_t inputs_ready = 0, results_ready = 0;
  const std::vector<Source>* region = nullptr;
  // Of a loop.
  std::int64_t step = 0, trips = 0;
  std::vector<ArrayPtr> states = {};
  std::vector<Array> outputs = {};
};

const ArrayPtr& read(const Source& source) { return source.slot->results[source.index]; }
bool is_true(const ArrayPtr& flag) { return flag->get(0).bits() != 0; }
ArrayPtr share(Array x) { return std::make_shared<const Array>(std::move(x)); }
ArrayPtr integer(std::int64_t value) { return share(Array::scalar(Literal::integer(i64, value))); }

std::string shape_text(const std::vector<std::int64_t>& shape) { return fmt::format("({})", fmt::join(shape, ", ")); }

Array allocate(const Node& node, DType type, const std::vector<std::int64_t>& shape) {
  static const std::int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const auto complaint = [&](std::string_view fault) {
    return fmt::format("{}: a result of type {} and shape {} {}", op_name(node), name_of(type), shape_text(shape),
                       fault);
  };
  std::int64_t bytes = byte_width(type);
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) throw ShapeError(complaint("has a negative size"));
    empty = empty || extent == 0;
    if (extent > 0 && __builtin_mul_overflow(bytes, extent, &bytes)) throw ShapeError(complaint("overflows 64 bits"));
  }
  const auto too_large = [&] { return MemoryError(complaint(fmt::format("needs {} bytes: out of memory", bytes))); };
  if (!empty && bytes > memory) throw too_large();
  try {
    return Array::zeros(type, shape);
  } catch (const std::bad_alloc&) {
    throw too_large();
  }
}

class Machine {
 public:
  explicit Machine(const Program& program) : program_(program) {
    Values roots = program.inputs;
    roots.insert(roots.end(), program.outputs.begin(), program.outputs.end());
    const std::vector<NodePtr> nodes = reachable(roots);
    for (const NodePtr& node : nodes) add_slot(*node);
    for (const NodePtr& node : nodes) connect(slots_.at(node->id));
    for (const Value& output : program.outputs) ++source_of(output).slot->holders;
  }

  std::vector<Array> operator()(std::span<const Array> arguments) {
    if (arguments.size() != program_.inputs.size()) {
      throw Error(fmt::format("interpret: the program takes {} arguments, but got {}", program_.inputs.size(),
                              arguments.size()));
    }
    for (std::size_t k = 0; k < arguments.size(); ++k) bind(program_.inputs[k], arguments[k]);
    std::vector<Array> results;
    results.reserve(program_.outputs.size());
    for (const Value& output : program_.outputs) {
      demand(source_of(output).slot);
      while (!tasks_.empty()) advance(tasks_.back());
      results.push_back(*read(source_of(output)));
    }
    return results;
  }

 private:
  Source source_of(const Value& value) { return {&slots_.at(value.node().id), value.index()}; }

  void add_slot(const Node& node) {
    Slot& slot = slots_[node.id];
    slot.node = &node;
    slot.given = node.as<op::Input>() != nullptr || node.as<op::Extent>() != nullptr || node.as<op::Param>() != nullptr;
    if (const auto* loop = node.as<op::Loop>()) loops_[loop->binder()] = &slot;
  }

  void connect(Slot& slot) {
    if (slot.given) return;
    const Node& node = *slot.node;
    for (const Binder binder : node.open_binders) {
      expect(loops_.contains(binder), "a loop's parameter is used outside it");
      slot.loops.push_back(loops_[binder]);
    }
    for (const Value& operand : node.operands) slot.operands.push_back(source_of(operand));
    for (const Value& input : strict_inputs(node)) {
      slot.inputs.push_back(source_of(input).slot);
      hold(slot, *slot.inputs.back());
    }
    for (const Values& region : region_results(node)) {
      slot.regions.emplace_back();
      for (const Value& result : region) {
        slot.regions.back().push_back(source_of(result));
        hold(slot, *source_of(result).slot);
      }
    }
  }

  /// A user that runs again for each step of some loop does not free a value that is the same in all: the loop does.
  void hold(Slot& user, Slot& used) {
    if (used.given) return;
    Slot* holder = &user;
    while (true) {
      const std::vector<Binder>& binders = holder->node->open_binders;
      const auto extra =
          std::find_if(binders.begin(), binders.end(), [&](Binder b) { return !used.node->varies_in(b); });
      if (extra == binders.end()) break;
      holder = loops_.at(*extra);
    }
    holder->holds.push_back(&used);
    ++used.holders;
  }

  void bind(const Value& input, const Array& argument) {
    const auto complaint = [&] {
      return fmt::format("interpret: the input '{}' is {}, but its argument is {} of shape {}", input.node().name,
                         describe(input.type()), name_of(argument.type), shape_text(argument.shape));
    };
    if (argument.type != input.dtype()) throw TypeError(complaint());
    if (argument.shape.size() != input.shape().size()) throw ShapeError(complaint());
    if (std::cmp_not_equal(argument.bytes.size(), argument.count() * byte_width(argument.type))) {
      throw ShapeError(fmt::format("{} and holds {} bytes", complaint(), argument.bytes.size()));
    }
    for (std::size_t axis = 0; axis < argument.shape.size(); ++axis) {
      if (const Symbol* symbol = input.shape()[axis].symbol()) {
        Slot& extent = *source_of(value_of(*symbol)).slot;
        if (extent.results.empty()) extent.results = {integer(argument.shape[axis])};
      }
      if (const std::int64_t wanted = evaluate(input.shape()[axis]); wanted != argument.shape[axis]) {
        throw ShapeError(fmt::format("{}, whose axis {} should have length {}", complaint(), axis, wanted));
      }
    }
    source_of(input).slot->results = {ArrayPtr(ArrayPtr(), &argument)};
  }

  std::int64_t evaluate(const Size& size) {
    if (size.terms().empty()) return size.offset();
    return size.evaluate([&](const Symbol& symbol) { return read(source_of(value_of(symbol)))->get(0).to_integer(); });
  }

  Array allocate_result(const Node& node, const Type& type) {
    std::vector<std::int64_t> shape;
    shape.reserve(type.shape.size());
    for (const Size& extent : type.shape) shape.push_back(evaluate(extent));
    return allocate(node, type.dtype, shape);
  }

  /// Whether the slot is ready. If not, it becomes the top task, and references to other tasks are void.
  bool demand(Slot* slot) {
    if (slot->is_current()) return true;
    if (slot->given) throw Error(fmt::format("interpret: '{}' is needed, but is not an input", slot->node->name));
    tasks_.push_back({slot});
    return false;
  }

  void advance(Task& task) {
    Slot& slot = *task.slot;
    while (task.inputs_ready < slot.inputs.size()) {
      if (!demand(slot.inputs[task.inputs_ready++])) return;
    }
    while (task.region != nullptr && task.results_ready < task.region->size()) {
      if (!demand((*task.region)[task.results_ready++].slot)) return;
    }
    std::visit([&](const auto& op) { proceed(op, task); }, slot.node->op);
  }

  void finish(std::vector<ArrayPtr> results) {
    Slot& slot = *tasks_.back().slot;
    tasks_.pop_back();
    slot.results = std::move(results);
    slot.computed = now_;
    slot.holders_left = slot.holders;
    for (Slot* held : slot.holds) {
      if (--held->holders_left == 0) held->results.clear();
    }
  }

  template <class Op>
  void proceed(const Op& op, Task& task) {
    if constexpr (requires(Call call) { run(op, call); }) {
      const Node& node = *task.slot->node;
      call_.operands.clear();
      call_.results.clear();
      for (const Source& operand : task.slot->operands) call_.operands.push_back(read(operand).get());
      for (const Type& type : node.types) call_.results.push_back(allocate_result(node, type));
      run(op, call_);
      std::vector<ArrayPtr> results;
      results.reserve(call_.results.size());
      for (Array& result : call_.results) results.push_back(share(std::move(result)));
      finish(std::move(results));
    } else {
      bug("a leaf or an annotation has no value");
    }
  }

  void proceed(const op::Constant& op, Task& /*task*/) { finish({op.data}); }
  void proceed(const op::StopGradient& /*op*/, Task& task) { finish({read(task.slot->operands[0])}); }

  void proceed(const op::Require& op, Task& task) {
    const std::int64_t left = evaluate(op.left);
    const std::int64_t right = evaluate(op.right);
    if (op.relation == op::Require::Relation::Equal ? left != right : left > right) {
      std::vector<std::int64_t> details;
      details.reserve(op.details.size());
      for (const Size& detail : op.details) details.push_back(evaluate(detail));
      op.failure.raise(details);
    }
    finish({read(task.slot->operands[0])});
  }

  void proceed(const op::Cond& /*op*/, Task& task) {
    if (task.region == nullptr) {
      task.region = &task.slot->regions[is_true(read(task.slot->operands[0])) ? 0 : 1];
      return;
    }
    std::vector<ArrayPtr> results;
    for (const Source& result : *task.region) results.push_back(read(result));
    finish(std::move(results));
  }

  void proceed(const op::Loop& loop, Task& task) {
    if (task.region == nullptr) {
      begin_loop(loop, task);
    } else {
      end_step(loop, task);
    }
    if (task.step < task.trips) return begin_step(loop, task);

    std::vector<ArrayPtr> results = std::move(task.states);
    for (Array& output : task.outputs) results.push_back(share(std::move(output)));
    if (loop.until) results.push_back(integer(task.step));
    for (const Value& state : loop.states) source_of(state).slot->results.clear();
    finish(std::move(results));
  }

  void begin_loop(const op::Loop& loop, Task& task) {
    const Node& node = *task.slot->node;
    task.region = task.slot->regions.data();
    task.trips = evaluate(loop.trips);
    expect(task.trips >= 0, "a loop has a negative number of steps");
    for (const Source& initial : task.slot->operands) task.states.push_back(read(initial));
    for (std::size_t k = 0; k < loop.outputs.size(); ++k) {
      task.outputs.push_back(allocate_result(node, node.types[loop.states.size() + k]));
    }
  }

  void begin_step(const op::Loop& loop, Task& task) {
    heed_interruption();
    task.slot->step_began = ++now_;
    task.results_ready = 0;
    source_of(loop.index).slot->results = {integer(task.step)};
    for (std::size_t k = 0; k < loop.states.size(); ++k) source_of(loop.states[k]).slot->results = {task.states[k]};
  }

  static void end_step(const op::Loop& loop, Task& task) {
    auto result = task.region->begin();
    for (ArrayPtr& state : task.states) state = read(*result++);
    for (Array& output : task.outputs) {
      const Array& row = *read(*result++);
      expect(std::equal(row.shape.begin(), row.shape.end(), output.shape.begin() + 1), "a step's output changes shape");
      copy(row, 0, output, task.step * row.count(), row.count());
    }
    ++task.step;
    if (loop.until && is_true(read(*result))) task.trips = task.step;
  }

  const Program& program_;
  std::unordered_map<std::uint64_t, Slot> slots_;
  std::unordered_map<Binder, Slot*> loops_;
  std::vector<Task> tasks_;
  Time now_ = 0;
  Call call_{{}, {}, [this](const Size& size) { return evaluate(size); }};
};

}  // namespace
}  // namespace interpreter

std::vector<Array> interpret(const Program& program, std::span<const Array> arguments) {
  return interpreter::Machine(program)(arguments);
}

}  // namespace abreast::ir
