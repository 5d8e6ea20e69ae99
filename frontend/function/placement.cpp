// The model has two measures of a program. Its work is about the number of scalar operations. Its depth is the number
// that must follow one another in sequential loops, at which a GPU is many times slower than a CPU. A long
// recurrence has little depth if it is a prefix scan, or if it forgets where it started, which only running it shows.
#include "frontend/function/placement.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "cost/model.h"
#include "cost/recurrences.h"
#include "cost/speculation.h"
#include "ir/op_traits.h"
#include "ir/scope.h"
#include "passes/loops/distribute.h"
#include "passes/speculation/speculate.h"

namespace abreast::frontend {
namespace {

using ir::Size;

struct Cost {
  Size work, depth;
  /// The part of `work` that is in f64.
  Size f64_work = 0;
  /// The part of `depth` that goes if long recurrences run in chunks.
  Size spared_depth = 0;

  Cost operator+(const Cost& other) const {
    return {work + other.work, depth + other.depth, f64_work + other.f64_work, spared_depth + other.spared_depth};
  }
};

bool involves_f64(const ir::Node& node) {
  const auto is_f64 = [](const ir::Value& value) { return value.dtype() == f64; };
  return node.types[0].dtype == f64 || std::ranges::any_of(node.operands, is_f64);
}

class Estimator {
 public:
  Estimator(const ir::Values& inputs, std::span<const runtime::ArgumentSlots> layout) {
    const auto slot = [](int number) { return Size(ir::Symbol{static_cast<std::uint64_t>(number)}); };
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (layout[i].by_value) guesses_.emplace(inputs[i].id(), slot(layout[i].detail()));
      for (int axis = 0; axis < inputs[i].rank(); ++axis) {
        if (const ir::Symbol* extent = inputs[i].shape()[axis].symbol()) {
          guesses_.emplace(extent->id, slot(layout[i].extent(axis)));
        }
      }
    }
  }

  Size count(const ir::Value& value) const { return over_slots(ir::product(value.shape())); }

  Size bytes(std::span<const ir::Value> values) const {
    Size total;
    for (const ir::Value& value : values) total = total + count(value) * ir::byte_width(value.dtype());
    return total;
  }

  Cost cost(const ir::Scope& scope, bool in_sequence) {
    Cost total;
    for (const ir::NodePtr& node : scope.nodes) {
      if (const auto regions = scope.regions.find(node.get()); regions != scope.regions.end()) {
        total = total + cost_of_regions(*node, regions->second, in_sequence);
        continue;
      }
      Cost one = cost_of_op(*node, in_sequence);
      if (involves_f64(*node)) one.f64_work = one.work;
      total = total + one;
    }
    return total;
  }

 private:
  Size over_slots(const Size& size) const {
    return size.substitute([&](const ir::Symbol& symbol) {
      // An integer argument of another type than i64 is a symbol under a cast.
      const ir::Value value = ir::value_of(symbol);
      const bool is_cast = value.as<ir::op::Scalar>() != nullptr && value.node().operands.size() == 1;
      const auto guess = guesses_.find(is_cast ? value.operand(0).id() : symbol.id);
      return guess != guesses_.end() ? guess->second : Size(cost::unknown_length);
    });
  }

  Cost cost_of_op(const ir::Node& node, bool in_sequence) const {
    const Size work = over_slots(ir::additions(node));
    if (!in_sequence || work == 0) return {work, 0};
    const auto* scalar = node.as<ir::op::Scalar>();
    return {work, scalar != nullptr ? scalar->op->cost : 1};
  }

  Cost cost_of_regions(const ir::Node& node, const std::vector<ir::Scope>& regions, bool in_sequence) {
    const auto* loop = node.as<ir::op::Loop>();
    if (loop == nullptr) {
      const Cost a = cost(regions[0], in_sequence), b = cost(regions[1], in_sequence);
      return a + b;
    }
    const Size trips = loop->until ? ir::min(over_slots(loop->trips), cost::unknown_length) : over_slots(loop->trips);
    guesses_.insert_or_assign(loop->index.id(), ir::floor_div(trips, 2));
    const Cost step = cost(regions[0], in_sequence || !loop->parallel);
    if (!loop->parallel && passes::has_parallel_form(*loop)) {
      const Size in_order = ir::min(trips, cost::fewest_superposed_steps);
      const Size steps = in_order + (trips - in_order) * cost::passes_of_a_scan;
      return {steps * step.work, in_order * step.depth, steps * step.f64_work};
    }
    const Size spared = loop->parallel ? step.spared_depth * at_most(trips, cost::most_speculated_series)
                                       : trips * step.spared_depth + spared_steps(node, step) * step.depth;
    return {trips * step.work, loop->parallel ? step.depth : trips * step.depth, trips * step.f64_work, spared};
  }

  /// 1 or 0.
  static Size at_most(const Size& size, std::int64_t limit) { return ir::min(ir::max(limit + 1 - size, 0), 1); }

  Size spared_steps(const ir::Node& node, const Cost& step) const {
    if (step.spared_depth != 0 || !passes::may_forget(node)) return 0;
    Size elements = 0;
    for (const ir::Value& state : node.operands) elements = elements + count(state);
    const Size trips = over_slots(node.as<ir::op::Loop>()->trips);
    return (trips - cost::usual_chunk_steps) * (1 - at_most(trips, cost::surely_speculated_steps)) *
           at_most(elements, cost::largest_speculated_state) * at_most(step.work, cost::largest_speculated_step / 2);
  }

  std::unordered_map<std::uint64_t, Size> guesses_;
};

double evaluate(const Size& size, std::span<const std::int64_t> slots) {
  try {
    return static_cast<double>(size.evaluate(slots));
  } catch (const ShapeError&) {
    return static_cast<double>(std::numeric_limits<std::int64_t>::max());
  }
}

}  // namespace

Placement::Placement(const ir::Program& program, std::span<const runtime::ArgumentSlots> layout, std::size_t resident,
                     std::size_t updates, int threads, bool speculates)
    : threads_(threads) {
  Estimator estimator(program.inputs, layout);
  const std::span inputs = program.inputs, outputs = program.outputs;
  try {
    touched_bytes_ = estimator.bytes(inputs) + estimator.bytes(outputs);
    transferred_bytes_ =
        estimator.bytes(inputs.first(resident)) + estimator.bytes(outputs.first(outputs.size() - updates));
    const Cost cost = estimator.cost(ir::arrange(outputs), false);
    work_ = cost.work;
    f64_work_ = cost.f64_work;
    depth_ = cost.depth;
    chunked_depth_ = speculates ? cost.depth - cost.spared_depth : cost.depth;
  } catch (const ShapeError&) {
    work_ = std::numeric_limits<std::int64_t>::max();
  }
}

Estimate Placement::estimate(std::span<const std::int64_t> slots, const ir::Target& gpu) const {
  cost::CallProfile call = {.work = evaluate(work_, slots),
                            .f64_work = evaluate(f64_work_, slots),
                            .depth = evaluate(depth_, slots),
                            .touched_bytes = evaluate(touched_bytes_, slots)};
  const double transfers = cost::transfer_seconds(threads_, evaluate(transferred_bytes_, slots));
  const auto of_call = [&] {
    return Estimate{.cpu = cost::cpu_seconds(threads_, call),
                    .gpu = transfers + cost::gpu_seconds(gpu, call),
                    .transfers = transfers};
  };
  const Estimate in_order = of_call();
  if (in_order.favours_gpu() || chunked_depth_ == depth_) return in_order;
  call.depth = evaluate(chunked_depth_, slots);
  Estimate in_chunks = of_call();
  // If the loop does not forget, the time on the GPU is lost.
  constexpr double gain_worth_trying = 2;
  in_chunks.rests_on_forgetting = gain_worth_trying * in_chunks.gpu < in_chunks.cpu;
  return in_chunks.rests_on_forgetting || !in_chunks.favours_gpu() ? in_chunks : in_order;
}

}  // namespace abreast::frontend
