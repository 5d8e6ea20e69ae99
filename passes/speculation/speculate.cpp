#include "passes/speculation/speculate.h"

#include <algorithm>
#include <utility>

#include "passes/loops/remarks.h"
#include "passes/loops/step.h"
#include "passes/loops/summed_products.h"
#include "passes/speculation/attempts.h"
#include "passes/speculation/lasting_states.h"

namespace abreast::passes {
namespace {

/// The chunks' states would take gigabytes, where the plain loop needs no memory.
constexpr std::int64_t most_steps = std::int64_t{1} << 38;

enum class Outputs : std::uint8_t { Counted, Ignored };

/// Finds the long recurrences that the host could run: those with only maps between them and its own scopes.
class LongLoops {
 public:
  using Rule = std::function<std::optional<Values>(const NodePtr& loop, const Series::Maps& maps)>;

  LongLoops(const Program& program, ir::Assumptions& sizes, const ir::Target& target)
      : program_(program), sizes_(sizes), target_(target) {
    if (std::ranges::any_of(ir::reachable(program.outputs), [&](const NodePtr& node) { return is_long(*node); }))
      find(ir::arrange(program.outputs, {.runs = [&](const Size& trips) { return sizes.at_most(1, trips); }}), {});
  }

  /// Null if the node is not one of them.
  const Series::Maps* maps_around(const Node& node) const {
    const auto place = places_.find(&node);
    return place != places_.end() && place->second ? &*place->second : nullptr;
  }

  Program rewrite(const Rule& rule) const {
    if (places_.empty()) return program_;
    return ir::rewrite(program_, [&](const NodePtr& node, const Node& original) {
      return maps_around(original) ? rule(node, *maps_around(original)) : std::nullopt;
    });
  }

  struct Choice {
    HarmlessStep step;
    cost::Speculation how;
  };

  /// Nothing if the loop is better left as it is.
  std::optional<Choice> choose(const NodePtr& node, const Series::Maps& maps, Outputs outputs = Outputs::Counted) {
    const op::Loop& loop = *node->as<op::Loop>();
    Ranges ranges({{}, ir::results_of(node)}, sizes_, Ranges::Empty::ProvesAnything);
    Size elements = 0;
    bool is_f64 = false;
    for (const Value& state : loop.states) {
      elements = elements + ir::product(state.shape());
      is_f64 = is_f64 || ir::byte_width(state.dtype()) == sizeof(double);
    }
    const auto series = rounded_up(ranges, Series::count(maps), cost::most_speculated_series);
    const auto state_elements = series ? rounded_up(ranges, elements, cost::largest_speculated_state) : std::nullopt;
    std::optional<HarmlessStep> step = state_elements ? HarmlessStep::of(node, sizes_, ranges) : std::nullopt;
    const auto work = step ? rounded_up(ranges, step->work(), cost::largest_speculated_step) : std::nullopt;
    if (!work) return std::nullopt;
    const bool has_outputs = outputs == Outputs::Counted && !loop.outputs.empty();
    const auto how = cost::speculation(target_, {*series, *work, *state_elements, has_outputs, is_f64});
    if (!how || !sizes_.at_most(how->steps_to_pay, loop.trips)) return std::nullopt;
    return Choice{std::move(*step), *how};
  }

 private:
  /// To a power of two, if it is known not to pass the limit.
  static std::optional<double> rounded_up(Ranges& ranges, const Size& size, std::int64_t limit) {
    if (!ranges.at_most(size, limit)) return std::nullopt;
    while (limit > 1 && ranges.at_most(size, limit / 2)) limit /= 2;
    return static_cast<double>(limit);
  }

  bool is_long(const Node& node) {
    const auto* loop = node.as<op::Loop>();
    return loop && !loop->states.empty() && !loop->until && loop->role == op::Loop::Role::Plain &&
           sizes_.at_most(cost::fewest_speculated_steps, loop->trips) && sizes_.at_most(loop->trips, most_steps) &&
           has_recurrence(*loop);
  }

  void find(const ir::Scope& scope, const Series::Maps& maps) {
    for (const NodePtr& node : scope.nodes) {
      if (!scope.regions.contains(node.get())) continue;
      if (is_long(*node)) {
        const auto [place, is_new] = places_.emplace(node.get(), maps);
        if (!is_new && place->second != maps) place->second.reset();
      }
      const auto* loop = node->as<op::Loop>();
      if (loop && loop->role != op::Loop::Role::Plain) continue;
      Series::Maps inside = maps;
      if (loop && loop->parallel) {
        if (!sizes_.at_most(1, loop->trips)) continue;
        inside.push_back(loop);
      } else if (!maps.empty()) {
        continue;
      }
      for (const ir::Scope& region : scope.regions.at(node.get())) find(region, inside);
    }
  }

  const Program& program_;
  ir::Assumptions& sizes_;
  const ir::Target& target_;
  /// The maps around each. Nothing for one that stands in unlike places.
  std::unordered_map<const Node*, std::optional<Series::Maps>> places_;
};

}  // namespace

bool may_forget(const Node& node) {
  const auto* loop = node.as<op::Loop>();
  if (!loop || loop->states.empty() || loop->until || !has_recurrence(*loop)) return false;
  const auto is_ragged = [&](const ir::Type& type) { return varies(type.shape, *loop); };
  bool is_driven = false;
  for (const NodePtr& inner : ir::reachable(loop->next, [&](const Node& n) { return n.varies_in(loop->binder()); })) {
    if (std::ranges::any_of(inner->types, is_ragged)) return false;
    is_driven = is_driven || inner.get() == &loop->index.node();
  }
  return is_driven;
}

Program split_for_speculation(const Program& program, ir::Assumptions& sizes, Context& context) {
  LongLoops loops(program, sizes, context.target);
  return loops.rewrite([&](const NodePtr& node, const Series::Maps& maps) -> std::optional<Values> {
    std::optional<Values> parts = cut_at_accumulations(*node, sizes);
    if (!parts) return std::nullopt;
    const auto pays = [&](const NodePtr& part) {
      const auto* loop = part->as<op::Loop>();
      return loop && loop->trips == node->as<op::Loop>()->trips && has_recurrence(*loop) && loops.choose(part, maps);
    };
    if (std::ranges::none_of(ir::reachable(*parts, [&](const Node& made) { return made.id > node->id; }), pays))
      return std::nullopt;
    remark(context, *node, "what accumulates over its recurrence is split off, since that never forgets");
    return parts;
  });
}

Program sum_for_speculation(const Program& program, ir::Assumptions& sizes, Context& context) {
  LongLoops loops(program, sizes, context.target);
  return sum_products_in_steps(program, [&](const NodePtr& node) {
    return loops.maps_around(*node) && loops.choose(node, *loops.maps_around(*node), Outputs::Ignored);
  });
}

Program speculate(const Program& program, ir::Assumptions& sizes, Context& context) {
  LongLoops loops(program, sizes, context.target);
  return loops.rewrite([&](const NodePtr& plain, const Series::Maps& maps) -> std::optional<Values> {
    const NodePtr node = with_accumulations_ahead(plain);
    const auto choice = node ? loops.choose(node, maps) : std::nullopt;
    if (!choice) return std::nullopt;
    Values captures = choice->step.captures();
    captures.insert(captures.end(), node->operands.begin(), node->operands.end());
    const std::optional<Series> series = Series::of(maps, captures);
    if (!series) return std::nullopt;
    remark(context, *plain,
           "speculated: chunks of its steps run side by side, each from a guess and after a warm-up, and their joins "
           "are checked; it runs in order only if it does not forget where it started");
    return attempt_in_chunks(plain, *node, choice->step, *series, choice->how);
  });
}

}  // namespace abreast::passes
