#include "passes/loops/parallelise.h"

#include "ir/text.h"
#include "passes/loops/cost.h"
#include "passes/loops/distribute.h"
#include "passes/loops/interchange.h"
#include "passes/loops/remarks.h"

namespace abreast::passes {
namespace {

/// The number of elements in the loop's states.
Size state_elements(const Node& loop) {
  Size elements = 0;
  for (const Value& state : loop.operands) elements = elements + ir::product(state.shape());
  return elements;
}

class Chooser {
 public:
  Chooser(const Node& loop, const Size& lanes, ir::Assumptions& sizes, Context& context)
      : node_(loop),
        loop_(*loop.as<op::Loop>()),
        lanes_(lanes),
        sizes_(sizes),
        context_(context),
        steps_(loop, lanes, context.target, sizes) {}

  std::optional<Values> choose() {
    if (!steps_.is_possible()) return loop_.must_be_parallel ? std::nullopt : across_rows();
    if (loop_.must_be_parallel) return across_steps();
    if (prefers_rows()) {
      if (auto results = across_rows()) return results;
    }
    const std::string_view objection = steps_.objection();
    if (objection.empty()) return across_steps();
    remark(context_, node_, "its steps could run in parallel, but " + std::string(objection));
    return across_rows();
  }

 private:
  bool fills_device(const Size& lanes) { return reaches(sizes_, lanes, cost::lanes_to_fill(context_.target)); }

  /// Enough rows fill the device with no extra pass over memory. Only a long reduction, the joining of the steps'
  /// products, or a prefix scan that is estimated to be faster, is better still.
  bool prefers_rows() {
    if (steps_.needs_chunks()) return true;  // each row's loop is then cut up, and has its states in registers
    if (!fills_device(lanes_ * state_elements(node_))) return false;
    if (steps_.needs_prefix()) return !steps_.objection().empty();
    return !steps_.has_products() && !fills_device(loop_.trips);
  }

  Values across_steps() {
    remark(context_, node_, "parallel: " + steps_.description());
    return steps_.build();
  }

  std::optional<Values> across_rows() {
    auto found = interchange(node_, context_.target, sizes_);
    if (!found) return std::nullopt;
    remark(context_, node_,
           "parallel across the state, whose " + ir::describe(found->rows) + " rows do not mix: each has its own loop");
    return std::move(found->results);
  }

  const Node& node_;
  const op::Loop& loop_;
  const Size& lanes_;
  ir::Assumptions& sizes_;
  Context& context_;
  Distribution steps_;
};

}  // namespace

Program parallelise(const Program& program, ir::Assumptions& sizes, Context& context) {
  Program result = program;
  for (int depth = 0;; ++depth) {
    const LoopNest nest(result);
    if (depth > nest.deepest_sequential()) return result;
    result = ir::rewrite(result, [&](const NodePtr& node, const Node& original) -> std::optional<Values> {
      const auto* loop = original.as<op::Loop>();
      if (!loop || loop->states.empty() || loop->until || nest.around(*loop).depth != depth) return std::nullopt;
      if (loop->role != op::Loop::Role::Plain) return std::nullopt;
      return Chooser(*node, nest.around(*loop).lanes, sizes, context).choose();
    });
  }
}

}  // namespace abreast::passes
