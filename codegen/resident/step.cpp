// What a task reads is found by lowering it once for a symbolic place, and seeing which elements it asks for. So no op
// needs a rule here, and a wrong guess at the rows or the bands costs only speed.
#include "codegen/resident/step.h"

#include <algorithm>

#include "codegen/plan/routing.h"
#include "cost/resident.h"
#include "ir/variation.h"

namespace abreast::codegen::resident {
namespace {

namespace op = ir::op;
using ir::Value;

bool is_contraction(const ir::Node& node) {
  return node.as<op::Reduce>() != nullptr || node.as<op::MatMul>() != nullptr;
}

Shape terms_of(const ir::Node& contraction) {
  const Shape& whole = contraction.operands[0].shape();
  const auto* reduce = contraction.as<op::Reduce>();
  return {whole.end() - (reduce != nullptr ? reduce->axes : 1), whole.end()};
}

bool moves_along(const op::View& view, int axis) {
  return std::ranges::any_of(view.axes, [&](const ir::AxisMap& map) { return map.axis == axis && map.step != 0; });
}

/// Whether the value holds each element of what it views exactly once.
bool is_rearrangement(const Value& value) {
  if (!is_view(value.node())) return true;
  if (const auto* view = value.as<op::View>()) {
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (value.shape()[axis] != Size(1) && !moves_along(*view, axis)) return false;
    }
  }
  return ir::product(value.shape()) == ir::product(value.operand(0).shape()) && is_rearrangement(value.operand(0));
}

class Study {
 public:
  Study(const ir::Scope& scope, const ir::Node& node, const ir::Target& target, SizeFacts& facts)
      : scope_(scope), loop_(*node.as<op::Loop>()), body_(scope.regions.at(&node)[0]), target_(target), facts_(facts) {
    step_.node = &node;
    step_.body = &body_;
  }

  std::optional<Step> run(bool holds_matrices) && {
    if (!has_plain_ops() || may_end_threads()) return std::nullopt;
    if (holds_matrices) find_products();
    for (const Value& state : loop_.states) add_tensor(state, true);
    add_stored_values();
    for (int k = 0; k < std::ssize(loop_.states); ++k) add(copy_of(loop_.next[k], k, std::nullopt));
    for (int k = 0; k < std::ssize(loop_.outputs); ++k) add(copy_of(loop_.outputs[k], std::nullopt, k));
    if (loop_.until && !step_.versions.contains(loop_.until)) define(loop_.until);
    if (!is_feasible_) return std::nullopt;
    share_memory_with_states();
    note_uses();
    return std::move(step_);
  }

 private:
  bool has_plain_ops() {
    const auto is_plain = [&](const ir::NodePtr& node) {
      if (as_map(*node) == nullptr) return !takes_whole_tensors(*node) || is_contraction(*node);
      const auto is_vector = [](const ir::Type& type) { return type.shape.size() == 1; };
      return step_.storage.is_elementwise(body_, *node) || std::ranges::all_of(node->types, is_vector);
    };
    return std::ssize(body_.nodes) <= cost::most_resident_nodes && std::ranges::all_of(body_.nodes, is_plain);
  }

  /// A thread that ended at a failed check would leave its team waiting.
  bool may_end_threads() {
    bool may_end = false;
    const auto look = [&](const ir::Node& node) {
      const auto* index = node.as<op::Index>();
      may_end = may_end || (index != nullptr && !facts_.at_most(index->window, index->bound));
    };
    for_each_inner_node(scope_, *step_.node, [&](const ir::Scope&, const ir::Node& node) {
      may_end = may_end || node.as<op::Require>() != nullptr || node.as<op::Argsort>() != nullptr ||
                node.as<op::Fourier>() != nullptr;
      look(node);
    });
    const auto may_be_lazy = [](const ir::Node& node) { return !takes_whole_tensors(node) || as_map(node) != nullptr; };
    for (const ir::NodePtr& node : ir::reachable(ir::inputs_in(scope_, *step_.node), may_be_lazy)) look(*node);
    return may_end;
  }

  bool is_captured(const Value& value) const {
    return std::ranges::find(body_.captures, value) != body_.captures.end();
  }

  /// The factors of a product with a matrix that all its rows share, and the axis of those rows.
  std::optional<std::pair<Factors, int>> as_product(const ir::Node& node) const {
    const Shape& shape = node.types[0].shape;
    if (node.as<op::MatMul>() == nullptr || !ir::is_float(node.types[0].dtype)) return std::nullopt;
    const bool is_left = !is_captured(node.operands[1]) || (is_captured(node.operands[0]) && shape.back() == Size(1));
    const int rank = static_cast<int>(shape.size());
    const int column_axis = rank - (is_left ? 2 : 1);
    const Value& fixed = node.operands[is_left ? 0 : 1];
    const std::optional<std::int64_t> depth = node.operands[0].shape().back().constant();
    if (!is_captured(fixed) || !depth || *depth == 0 || shape[column_axis].constant().value_or(0) <= 1)
      return std::nullopt;

    int row_axis = Cut::no_rows;
    for (int axis = 0; axis < rank; ++axis) {
      if (axis == column_axis || shape[axis] == Size(1)) continue;
      const auto* view = fixed.as<op::View>();
      const bool is_shared = axis >= rank - 2 || (view != nullptr && !moves_along(*view, axis));
      if (!is_shared || row_axis != Cut::no_rows) return std::nullopt;
      row_axis = axis;
    }
    return std::pair(Factors{node.operands[is_left ? 1 : 0], fixed, is_left, *depth}, row_axis);
  }

  /// The first product with rows decides what the step's rows are.
  void find_products() {
    for (const ir::NodePtr& node : body_.nodes) {
      const auto found = as_product(*node);
      if (!found) continue;
      if (const int axis = found->second; axis != Cut::no_rows) {
        if (step_.rows == Size(1)) {
          step_.rows = node->types[0].shape[axis];
          rows_come_last_ = axis + 1 == std::ssize(node->types[0].shape);
        }
        if (step_.rows != node->types[0].shape[axis]) continue;
      }
      products_[node.get()] = *found;
    }
  }

  Cut cut_along(const Shape& shape, int row_axis) {
    Cut cut{shape, row_axis};
    cut.period = ir::product(cut.column_shape());
    for (const Size& extent : shape)
      is_feasible_ = is_feasible_ && facts_.assumptions().estimate(extent) && facts_.assumptions().at_most(1, extent);
    const std::int64_t columns = cut.period.constant().value_or(1);
    for (const Tensor& state : step_.tensors) {
      const std::int64_t period = state.is_state ? state.cut.period.constant().value_or(1) : 1;
      if (period == 1 || columns % period != 0 || columns / period > cost::most_bands) continue;
      if (columns / period > cut.bands) cut = {shape, row_axis, period, static_cast<int>(columns / period)};
    }
    return cut;
  }

  Cut cut_of(const Shape& shape) {
    int row_axis = Cut::no_rows;
    for (int axis = 0; axis < std::ssize(shape) && step_.rows != Size(1); ++axis) {
      if (shape[axis] == step_.rows && (row_axis == Cut::no_rows || rows_come_last_)) row_axis = axis;
    }
    return cut_along(shape, row_axis);
  }

  int add_tensor(const Value& value, bool is_state) {
    const auto product = products_.find(&value.node());
    const Cut cut =
        product != products_.end() ? cut_along(value.shape(), product->second.second) : cut_of(value.shape());
    const int number = static_cast<int>(step_.tensors.size());
    step_.tensors.push_back({value, cut, is_state});
    step_.versions[value] = {number, !is_state};
    return number;
  }

  void add_stored_values() {
    std::unordered_set<const ir::Node*> factors;
    for (const auto& [node, product] : products_) factors.insert(&viewed(product.first.moving).node());
    const auto is_factor = [&](const ir::Node& node) { return factors.contains(&node) && !node.operands.empty(); };
    const Storage storage = step_.storage.of(body_, {body_.results, is_factor, [](const ir::Node&) { return false; }});
    for (const ir::NodePtr& node : body_.nodes) {
      if (!storage.stored.contains(node.get()) || is_view(*node) || node->as<op::Index>() != nullptr) continue;
      for (const Value& value : ir::results_of(node)) {
        if (storage.used.contains(value) && is_feasible_) define(value);
      }
    }
  }

  void define(const Value& value) {
    const ir::Node& node = value.node();
    const int tensor = add_tensor(value, false);
    const bool is_scalar = step_.tensors[tensor].is_scalar();
    Task task{.kind = is_scalar ? Kind::Scalars : Kind::Elements,
              .value = value,
              .cut = step_.tensors[tensor].cut,
              .defines = true,
              .tensor = tensor};
    if (products_.contains(&node) && !is_captured(value)) {
      task.factors = products_.at(&node).first;
      const Value& moving = task.factors->moving;
      const auto source = step_.versions.find(viewed(moving));
      task.factors->moves_whole_tensor = source != step_.versions.end() && is_rearrangement(moving) &&
                                         !step_.tensors[source->second.tensor].is_scalar() &&
                                         step_.tensors[source->second.tensor].cut.has_rows() == task.cut.has_rows();
      const std::size_t phase = add({.kind = Kind::Products, .value = value, .cut = task.cut, .factors = task.factors});
      task.work = task.cut.bands;
      put(std::move(task), phase + 1);
      return;
    }
    if (is_contraction(node) && is_scalar && !is_captured(value)) {
      // Blocks would combine their moments about different origins.
      const Combiner combiner = Combiner::of(node);
      is_feasible_ = is_feasible_ && combiner.monoid != ir::Monoid::Moments;
      task.kind = Kind::Totals;
      task.cut = cut_of(terms_of(node));
      step_.rows_mix = step_.rows_mix || task.cut.has_rows();
    } else if (is_contraction(node) && facts_.magnitude(ir::product(terms_of(node))) >= cost::warp) {
      task.kind = is_scalar ? Kind::Scalars : Kind::Sums;
    }
    add(std::move(task));
  }

  Task copy_of(const Value& value, std::optional<int> state, std::optional<int> output) {
    return {.kind = ir::product(value.shape()) == Size(1) ? Kind::Scalars : Kind::Elements,
            .value = value,
            .cut = state ? step_.tensors[*state].cut : cut_of(value.shape()),
            .tensor = state,
            .output = output};
  }

  void note_read(Task& task, const Place& place, const Version& version, const Index& index) {
    const Tensor& tensor = step_.tensors[version.tensor];
    const bool may_own = task.kind == Kind::Elements || task.kind == Kind::Totals;
    const bool is_own = tensor.is_scalar() || (may_own && tensor.cut.own_band(index, task.cut, place));
    if (tensor.cut.has_rows() && (!task.cut.has_rows() || tensor.cut.row_of(index) != place.row)) step_.rows_mix = true;
    const auto is_same = [&](const Read& read) { return read.version == version && read.is_own == is_own; };
    if (std::ranges::any_of(task.reads, is_same)) return;
    task.reads.push_back({version, is_own});
    // Neighbours find one another's elements in the near cache.
    if (!tensor.is_scalar()) task.own_bytes += ir::byte_width(tensor.value.dtype());
    if (!is_own) task.across_bytes += ir::byte_width(tensor.value.dtype());
  }

  void probe(Task& task) {
    Builder b(target_, facts_, cost::warp, i64);
    Group group(b, 1, cost::register_tile, Size(cost::neighbouring_elements));
    const auto unknown = [&](DType dtype) { return b.read(b.variable(b.constant(dtype, 0))); };
    const auto position = [&](const Size& count) {
      return count == Size(1) ? Size(0) : b.position(unknown(i64), 0, count - 1);
    };
    const Place place = {task.cut.has_rows() ? position(step_.rows) : 0, position(task.cut.period)};
    const Id counter = unknown(i64);
    StepSurroundings surroundings(body_, nullptr, [&](const Value& value, const Index& index) -> std::optional<Id> {
      if (value == loop_.index) return counter;
      const auto version = step_.versions.find(value);
      if (version != step_.versions.end() && !(task.defines && &value.node() == &task.value.node())) {
        note_read(task, place, version->second, index);
      } else if (!is_captured(value) && value.as<op::Constant>() == nullptr) {
        return std::nullopt;
      } else if (viewed(value).rank() > 0) {
        task.outer_bytes += ir::byte_width(value.dtype()) * b.frequency();
      }
      return unknown(value.dtype());
    });
    Evaluator evaluator(group, step_.storage, surroundings);
    const double before = b.work();
    for (int band = 0; band < task.cut.bands; ++band) {
      const Index index = task.cut.index(place, band);
      if (task.kind == Kind::Totals) {
        term_of_total(evaluator, task.value.node(), index);
      } else if (task.factors) {
        evaluator.element(task.factors->moving, task.factors->in_moving(index, position(task.factors->depth)));
      } else {
        evaluator.element(task.value, index);
      }
    }
    task.work = b.work() - before;
    const bool needs_memory = group.scratch().shared_bytes != Size(0) || !group.scratch().arrays.empty();
    is_feasible_ = is_feasible_ && !needs_memory;
  }

  /// Whether the task can take the value from its own thread's registers, in the phase that computes it.
  bool follows_in_thread(const Task& task, const Read& read) const {
    const Kind kind = step_.phases[step_.tensors[read.version.tensor].phase].kind;
    return read.is_own && kind == task.kind && (kind == Kind::Elements || kind == Kind::Scalars);
  }

  std::size_t add(Task task) {
    if (!is_feasible_) return 0;
    probe(task);
    std::size_t earliest = 0;
    for (const Read& read : task.reads) {
      if (!read.version.is_new) continue;
      earliest = std::max(earliest, step_.tensors[read.version.tensor].phase + (follows_in_thread(task, read) ? 0 : 1));
    }
    return put(std::move(task), earliest);
  }

  /// In the first phase from `earliest` on that visits the same places.
  std::size_t put(Task task, std::size_t earliest) {
    if (!is_feasible_) return 0;
    const auto suits = [&](const Phase& phase) {
      const bool has_places = task.kind == Kind::Elements || task.kind == Kind::Sums;
      return phase.kind == task.kind && (!has_places || task.cut.has_places_of(phase.tasks[0].cut));
    };
    std::size_t phase = earliest;
    while (phase < step_.phases.size() && !suits(step_.phases[phase])) ++phase;
    if (phase == step_.phases.size()) step_.phases.push_back({task.kind, {}});
    if (task.tensor) step_.tensors[*task.tensor].phase = phase;
    step_.phases[phase].tasks.push_back(std::move(task));
    return phase;
  }

  /// A tensor that becomes a state in the phase that computes it needs no memory of its own.
  void share_memory_with_states() {
    for (int state = 0; state < std::ssize(loop_.states); ++state) {
      const auto found = step_.versions.find(loop_.next[state]);
      if (found == step_.versions.end()) continue;
      const Version own = found->second;
      const Tensor &next = step_.tensors[own.tensor], &kept = step_.tensors[state];
      if (next.is_state || next.is_scalar() || next.phase != kept.phase || next.cut.row_axis != kept.cut.row_axis)
        continue;
      found->second = {state, true};
      for (Phase& phase : step_.phases) {
        for (Task& task : phase.tasks) {
          for (Read& read : task.reads) read.version = read.version == own ? found->second : read.version;
        }
      }
    }
  }

  void note_uses() {
    for (std::size_t phase = 0; phase < step_.phases.size(); ++phase) {
      for (const Task& task : step_.phases[phase].tasks) {
        for (const Read& read : task.reads) {
          Tensor& tensor = step_.tensors[read.version.tensor];
          if (read.version.is_new && tensor.phase == phase) continue;
          const bool is_factor = task.kind == Kind::Products && task.factors->moves_whole_tensor;
          (is_factor ? tensor.is_multiplied : read.is_own ? tensor.is_read_by_owner : tensor.is_read_across) = true;
          if (read.version.is_new) continue;
          tensor.is_read_late = tensor.is_read_late || phase > tensor.phase;
          tensor.is_read_meanwhile = tensor.is_read_meanwhile || (phase == tensor.phase && !read.is_own);
        }
      }
    }
  }

  const ir::Scope& scope_;
  const op::Loop& loop_;
  const ir::Scope& body_;
  const ir::Target& target_;
  SizeFacts& facts_;
  Step step_;
  std::unordered_map<const ir::Node*, std::pair<Factors, int>> products_;
  bool rows_come_last_ = false;
  bool is_feasible_ = true;
};

}  // namespace

Index Factors::in_moving(Index in_product, const Size& k) const {
  in_product.end()[is_left ? -2 : -1] = k;
  return in_product;
}

Index Factors::in_fixed(Index in_product, const Size& k) const {
  in_product.end()[is_left ? -1 : -2] = k;
  return in_product;
}

bool are_twins(const Task& a, const Task& b) {
  return a.factors && b.factors && a.factors->fixed == b.factors->fixed && a.factors->is_left == b.factors->is_left &&
         a.cut.has_places_of(b.cut);
}

// A meeting that new versions need may serve the old ones too, so those come second.
std::vector<bool> Step::meetings(const std::function<bool(const Tensor&)>& is_sent) const {
  std::vector<bool> meets(phases.size());
  const auto any_in = [&](std::size_t first, std::size_t end) {
    return std::count(meets.begin() + static_cast<std::ptrdiff_t>(first),
                      meets.begin() + static_cast<std::ptrdiff_t>(end), true) > 0;
  };
  for (const bool is_new : {true, false}) {
    for (std::size_t phase = 0; phase < phases.size(); ++phase) {
      for (const Task& task : phases[phase].tasks) {
        for (const Read& read : task.reads) {
          const Tensor& tensor = tensors[read.version.tensor];
          const bool is_factor = task.kind == Kind::Products && task.factors->moves_whole_tensor;
          if (read.is_own || read.version.is_new != is_new || (is_factor && is_sent(tensor))) continue;
          const bool has_met = is_new ? any_in(tensor.phase + 1, phase + 1)
                                      : any_in(tensor.phase + 1, phases.size()) || any_in(0, phase + 1);
          if (!has_met) meets[phase] = true;
        }
      }
    }
  }
  return meets;
}

std::optional<Step> study_step(const ir::Scope& scope, const ir::Node& loop, bool holds_matrices,
                               const ir::Target& target, SizeFacts& facts) {
  return Study(scope, loop, target, facts).run(holds_matrices);
}

Tuple term_of_total(Evaluator& evaluator, const ir::Node& total, const Index& index) {
  const Index result(total.types[0].shape.size(), 0);
  Tuple tuple;
  if (total.as<op::Reduce>() != nullptr) {
    for (const Value& operand : total.operands) tuple.push_back(evaluator.element(operand, join(result, index)));
    return tuple;
  }
  Index in_left = result;
  Index in_right = result;
  in_left.back() = in_right.end()[-2] = index[0];
  tuple = {evaluator.element(total.operands[0], in_left), evaluator.element(total.operands[1], in_right)};
  return {evaluator.group().builder().apply(total.types[0].dtype == boolean ? ir::Core::And : ir::Core::Mul, tuple)};
}

}  // namespace abreast::codegen::resident
