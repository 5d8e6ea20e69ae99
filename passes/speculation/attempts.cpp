// An attempt is one map. Each chunk starts some steps early, from a guess, and notes its state where its own steps
// begin and end. A second map compares the two at each join. If all agree, then by induction from the first chunk,
// which starts from the initial state, all have followed the plain loop. A last map then gives the outputs.
//
// The first guess is the initial state. Later ones are the ends from the attempt before, so warm-ups add up.
//
// A state that never forgets, but moves very slowly, would agree at every join and still end far off. So every other
// chunk is nudged early in its first warm-up, and a join agrees only if that has been forgotten too.
#include "passes/speculation/attempts.h"

#include <algorithm>
#include <utility>

#include "passes/loops/accumulation.h"
#include "passes/loops/step.h"
#include "passes/speculation/joins.h"
#include "passes/speculation/rounding.h"
#include "passes/speculation/scalars.h"
#include "passes/support/after.h"

namespace abreast::passes {
namespace {

using Role = op::Loop::Role;

/// A chunk runs in phases, so that its kernel has one copy of the step. Its states are noted at the end of each.
enum Phase : std::uint8_t { BeforeNudge, WarmUp, Body, RecentSteps, FinalSteps, phase_count };
/// An attempt's stage is one of these, or else later.
enum Stage : std::uint8_t { Probing, First };

/// The steps of each Reach. Every tap adds one to the first.
constexpr std::int64_t last_steps = 4, most_last_steps = 16, recent_steps = 256, distant_steps = 512;
/// In units of rounding: far more than a join allows, and far less than a guess is off by.
constexpr double nudge = 256 * agreeing_roundings;
/// An attempt at which at most this part of the joins failed is worth one more, whatever the budget.
constexpr std::int64_t few_joins = 8;

/// Back towards the guess, so that a state which settles from one side still does.
Value nudged(const Value& x, const Value& guess) {
  const Value step = finite_or(magnitude(x) * (nudge * epsilon_of(x.dtype())), ir::like(x, 0));
  return ir::select(ir::less(x, guess), x + step, ir::select(ir::less(guess, x), x - step, x));
}

class Attempts {
 public:
  Attempts(const Node& node, const HarmlessStep& step, const Series& series, const cost::Speculation& how)
      : node_(node),
        loop_(*node.as<op::Loop>()),
        step_(step),
        series_(series),
        how_(how),
        length_(chunk_length(loop_.trips, how)),
        chunks_(ir::ceil_div(loop_.trips, length_)),
        all_chunks_(series.count() * chunks_) {
    const Dependences dependences(loop_);
    for (const Carried& carried : dependences.carried()) {
      const auto total = carried.is_read ? std::nullopt : find_accumulation(loop_, dependences, carried);
      for (const int k : carried.states) {
        if (total && !total->write) {
          totals_.push_back({k, total->monoid});
          continue;
        }
        const bool matters = (carried.is_cycle || carried.is_read) && loop_.next[k] != loop_.states[k];
        if (matters) checked_.push_back(k);
        if (matters && loop_.next[k].as<op::Param>()) last_steps_ = std::min(last_steps_ + 1, most_last_steps);
        noted_.push_back(k);
      }
    }
  }

  Values build(const NodePtr& plain) const {
    const Values tried = try_until_done();
    const Values notes = notes_by_state(tried);
    Values results(loop_.states.size());
    for (const int k : noted_)
      results[k] = series_.gathered(ir::pick(by_series(ir::pick(notes[k], 1, +FinalSteps)), 1, chunks_ - 1));
    for (std::size_t k = 0; k < totals_.size(); ++k) results[totals_[k].state] = tried[noted_.size() + k];
    for (Value& output : outputs(notes)) results.push_back(std::move(output));

    const auto in_order = [&](const Size& one) { return series_.in(one, ir::results_of(plain)); };
    results = ir::cond(ir::less(integer(0), tried.end()[-2]), results, series_.gathered(in_order, plain->name));
    for (Value& result : results) result = series_.own(result);
    return results;
  }

 private:
  struct Total {
    int state = 0;
    Monoid monoid = Monoid::Sum;
  };
  /// What an attempt is told by the one before. All are scalars.
  struct Control {
    Value stage, warm_up, spent, repeated, verdict;

    static Control at_end_of(const Values& all) {
      const auto last = all.end();
      return {last[-5], last[-4], last[-3], last[-2], last[-1]};
    }
    void append_to(Values& all) const { all.insert(all.end(), {stage, warm_up, spent, repeated, verdict}); }
  };
  /// A chunk, among those of all series and within its own.
  struct Chunk {
    Size row, number;
  };
  /// The steps at which its warm-up begins, and its own steps begin and end.
  struct Span {
    Size early, first, end;
  };

  static Size chunk_length(const Size& trips, const cost::Speculation& how) {
    const Size granules = ir::ceil_div(trips, how.chunks * how.granule);
    return ir::min(ir::max(granules * how.granule, how.shortest_chunk), how.longest_chunk) + how.skew;
  }

  Values map_chunks(const std::function<Values(const Chunk&)>& of_chunk) const {
    const auto step = [&](const Size& row) {
      const Size series = series_.count() == 1 ? Size(0) : ir::floor_div(row, chunks_);
      return series_.in(series, of_chunk({row, row - series * chunks_}));
    };
    return ir::map(all_chunks_, step, node_.name, Role::Chunks);
  }

  Value by_series(const Value& rows) const {
    Shape shape = with_axis(rows.shape(), 0, series_.count());
    shape[1] = chunks_;
    return ir::reshape(rows, shape);
  }

  /// Empty for a total.
  Values notes_by_state(const Values& notes) const {
    Values by_state(loop_.states.size());
    for (std::size_t k = 0; k < noted_.size(); ++k) by_state[noted_[k]] = notes[k];
    return by_state;
  }

  Value identity(const Total& total) const {
    const ir::Type& type = loop_.states[total.state].type();
    return ir::full(type.shape, ir::identity_of(total.monoid, {&type.dtype, 1})[0]);
  }

  /// The states after a phase of the chunk in that row, with totals of nothing.
  Values noted(const Values& notes, const Size& row, const Size& phase) const {
    Values states(loop_.states.size());
    for (const int k : noted_) states[k] = ir::pick(ir::pick(notes[k], 0, ir::max(row, 0)), 0, phase);
    for (const Total& total : totals_) states[total.state] = identity(total);
    return states;
  }

  /// The same after the last phase, unless `is_initial`.
  Values end_or_initial(const Values& notes, const Size& row, const Value& is_initial) const {
    Values states = noted(notes, row, +FinalSteps);
    for (const int k : noted_) states[k] = ir::select(is_initial, node_.operands[k], states[k]);
    return states;
  }

  Value is_probing(const Value& stage) const { return how_.probes > 0 ? is(stage, Probing) : truth(false); }

  /// Probes are short, and the other chunks are empty meanwhile.
  Span span_of(const Chunk& chunk, const Control& control) const {
    const Value probing = is_probing(control.stage);
    const Value is_idle = both(probing, ir::less_equal(integer(how_.probes), integer(chunk.number)));
    const Size warm_up = ir::as_size(control.warm_up);
    const Size length = choose(probing, ir::floor_div(warm_up, 2), length_);
    const auto step = [&](const Size& wanted) { return choose(is_idle, 0, ir::min(ir::max(wanted, 0), loop_.trips)); };
    const Size first = chunk.number * length;
    return {step(first - warm_up), step(first), step(first + length)};
  }

  Size end_of(const Span& span, Phase phase) const {
    switch (phase) {
      case BeforeNudge: return span.early + ir::floor_div(span.first - span.early, 4);
      case WarmUp: return span.first;
      case Body: return ir::max(span.end - recent_steps, span.first);
      case RecentSteps: return ir::max(span.end - last_steps_, span.first);
      default: return span.end;
    }
  }

  /// The states after those steps. A last one tells if any has strayed. A warm-up leaves it and the totals as they are.
  Values advance(const Size& first, const Size& end, const Value& is_warm_up, Values states) const {
    op::Loop steps = ir::begin_loop(ir::max(end - first, 0), ir::types_of(states));
    HarmlessStep::Results step = step_.at(first + step_index(steps), steps.states);
    steps.next = std::move(step.next);
    steps.next.push_back(either(steps.states.back(), both(negated(is_warm_up), step.strayed)));
    Values before, after;
    for (const Total& total : totals_) {
      before.push_back(steps.states[total.state]);
      after.push_back(steps.next[total.state]);
    }
    if (!totals_.empty()) after = ir::cond(is_warm_up, before, after);
    for (std::size_t k = 0; k < totals_.size(); ++k) steps.next[totals_[k].state] = after[k];
    steps.role = Role::Chunks;
    return ir::loop(std::move(steps), std::move(states));
  }

  /// Its notes, its totals, and whether it strayed.
  Values run(const Chunk& chunk, const Control& control, const Values& old_notes) const {
    const Span span = span_of(chunk, control);
    const Value is_fresh = ir::less_equal(control.stage, integer(First));
    const Value is_true = is(integer(span.early), 0);
    const Size rows_back = chunk.number - ir::min(ir::floor_div(span.early, length_), chunk.number) + 1;
    Values initial = end_or_initial(old_notes, chunk.row - rows_back, either(is_fresh, is_true));
    initial.push_back(truth(false));

    op::Loop phases = ir::begin_loop(std::int64_t{phase_count}, ir::types_of(initial));
    Size first = span.early, end = end_of(span, BeforeNudge);
    for (const Phase phase : {WarmUp, Body, RecentSteps, FinalSteps}) {
      first = choose(is(phases.index, phase), end_of(span, static_cast<Phase>(phase - 1)), first);
      end = choose(is(phases.index, phase), end_of(span, phase), end);
    }

    Values states = phases.states;
    const Value is_odd = is(integer(ir::mod(chunk.number, 2)), 1);
    const Value nudges = both(is(phases.index, WarmUp), both(both(is_fresh, is_odd), negated(is_true)));
    for (const int k : checked_) {
      if (ir::is_float(states[k].dtype())) states[k] = ir::select(nudges, nudged(states[k], initial[k]), states[k]);
    }
    phases.next = advance(first, end, ir::less(phases.index, integer(+Body)), std::move(states));
    for (const int k : noted_) phases.outputs.push_back(phases.next[k]);
    phases.role = Role::Chunks;

    const Values all = ir::loop(std::move(phases), initial);
    Values results(all.begin() + std::ssize(initial), all.end());
    for (const Total& total : totals_) results.push_back(all[total.state]);
    results.push_back(all[initial.size() - 1]);
    return results;
  }

  Join join_before(const Chunk& chunk, const Control& control, const Values& notes) const {
    const auto earlier = [=, this](const Value& reach) {
      const Size rows = choose(is(reach, Distant), ir::min(ir::ceil_div(distant_steps, length_), chunk.number), 1);
      const Span span = span_of({chunk.row - rows, chunk.number - rows}, control);
      const Value is_near = is(reach, LastSteps);
      return Join::Earlier{choose(is_near, end_of(span, RecentSteps), end_of(span, Body)),
                           noted(notes, chunk.row - rows, choose(is_near, +RecentSteps, +Body))};
    };
    return {.begun = noted(notes, chunk.row, +WarmUp),
            .ended = noted(notes, chunk.row - 1, +FinalSteps),
            .step = span_of(chunk, control).first,
            .checked = checked_,
            .last_steps = last_steps_,
            .earlier = earlier,
            .most_reach = most_reach(control)};
  }

  /// The last attempt that can be afforded tries everything.
  Size most_reach(const Control& control) const {
    Size furthest = +Recent + ir::min(ir::max(recent_steps - length_, 0), 1);
    if (how_.tracing_warm_up == 0) return furthest;
    const Value is_short = ir::less(control.warm_up, integer(how_.tracing_warm_up));
    const Value next_price = price_of(control.stage, control.warm_up * how_.growth);
    return choose(both(is_short, is_affordable(control.spent + next_price)), +LastSteps, furthest);
  }

  /// As an i64 scalar. The first chunk has no join, and nor has one that is idle.
  Value has_failed(const Chunk& chunk, const Control& control, const Values& ran) const {
    const Join join = join_before(chunk, control, notes_by_state(ran));
    const Value apart = ir::cond(is(integer(join.step), 0), {truth(false)}, {is_apart(join, step_)})[0];
    return ir::cast(either(ir::pick(ran.back(), 0, chunk.row), apart), i64);
  }

  Value combined(const Total& total, const Value& of_chunks) const {
    const auto initial = [&](const Size& one) { return series_.in(one, {node_.operands[total.state]}); };
    const Value sum = series_.gathered(ir::reduce_axes(total.monoid, by_series(of_chunks), {1}));
    return combine(total.monoid, series_.gathered(initial)[0], sum);
  }

  Value price_of(const Value& stage, const Value& warm_up) const {
    const Value steps = ir::cast(warm_up, f64);
    return how_.attempt_price + ir::select(is_probing(stage), (1.5 * how_.probe_price) * steps,
                                           how_.chunk_price * (steps + ir::cast(integer(length_), f64)));
  }

  Value is_affordable(const Value& spent) const {
    return ir::less_equal(spent, how_.budget * ir::cast(integer(loop_.trips), f64));
  }

  /// Probes that agree are followed by chunks with a longer warm-up, since there are more joins to agree.
  Control after_attempt(const Control& old, const Value& failures) const {
    const Value probing = is_probing(old.stage);
    const Value agrees = is(failures, 0);
    const Size longer = ir::as_size(old.warm_up) * how_.growth;
    Control next;
    next.stage = ir::select(both(probing, negated(agrees)), old.stage, old.stage + 1);
    next.warm_up = integer(choose(probing, longer, ir::floor_div(longer, length_) * length_));
    next.spent = old.spent + price_of(next.stage, next.warm_up);

    const Value is_done = both(agrees, negated(probing));
    const Value is_near = ir::less_equal(failures * few_joins, integer(how_.probes > 0 ? all_chunks_ : 0));
    const Value gives_up =
        negated(either(either(agrees, is_affordable(next.spent)), both(is(old.stage, First), is_near)));
    const Value repeats = either(gives_up, negated(either(agrees, probing)));
    next.repeated = old.repeated + integer(choose(repeats, all_chunks_, 0));
    next.verdict = ir::select(is_done, next.repeated + 1, ir::select(gives_up, -next.repeated - 1, integer(0)));
    return next;
  }

  /// The last attempt's notes and totals, its Control, and the number of attempts.
  Values try_until_done() const {
    Values initial;
    for (const int k : noted_) {
      const ir::Type& type = loop_.states[k].type();
      initial.push_back(ir::zeros({type.dtype, with_axis(with_axis(type.shape, 0, +phase_count), 0, all_chunks_)}));
    }
    for (const Total& total : totals_)
      initial.push_back(series_.gathered(ir::repeated(identity(total), 0, series_.count())));
    const Value stage = integer(how_.probes > 0 ? Probing : First);
    const Value warm_up = integer(how_.warm_up);
    // What can fail is not moved out of a loop with `until`, and would be computed again in every step.
    Control{after(stage, series_.sources()), warm_up, price_of(stage, warm_up), integer(0), integer(0)}.append_to(
        initial);

    // Each attempt costs more than a step, so the budget ends the loop.
    op::Loop attempts = ir::begin_loop(loop_.trips, ir::types_of(initial));
    const Control control = Control::at_end_of(attempts.states);
    const Values ran =
        map_chunks([&](const Chunk& chunk) { return run(chunk, control, notes_by_state(attempts.states)); });
    const Value failed = map_chunks([&](const Chunk& chunk) { return Values{has_failed(chunk, control, ran)}; })[0];

    attempts.next = {ran.begin(), ran.begin() + std::ssize(noted_)};
    for (const Total& total : totals_) attempts.next.push_back(combined(total, ran[attempts.next.size()]));
    after_attempt(control, ir::reduce(Monoid::Sum, {failed}, 1)[0]).append_to(attempts.next);
    attempts.until = negated(is(attempts.next.back(), 0));
    attempts.role = Role::Attempts;
    return ir::loop(std::move(attempts), std::move(initial));
  }

  /// Each chunk goes on from the end of the one before. The last repeats its last step, to be as long as the others.
  Values outputs(const Values& notes) const {
    if (loop_.outputs.empty()) return {};
    Values stacks = map_chunks([&](const Chunk& chunk) {
      const Values initial = end_or_initial(notes, chunk.row - 1, is(integer(chunk.number), 0));
      op::Loop steps = ir::begin_loop(length_, ir::types_of(initial));
      HarmlessStep::Results step =
          step_.at(ir::min(chunk.number * length_ + step_index(steps), loop_.trips - 1), steps.states);
      steps.next = std::move(step.next);
      steps.outputs = std::move(step.outputs);
      steps.role = Role::Chunks;
      const Values all = ir::loop(std::move(steps), initial);
      return Values(all.begin() + std::ssize(initial), all.end());
    });
    for (Value& stack : stacks) {
      Shape shape = stack.shape();
      shape[0] = series_.count();
      shape[1] = chunks_ * length_;
      if (!series_.is_under_maps()) shape.erase(shape.begin());
      stack = ir::slice(ir::reshape(stack, shape), series_.is_under_maps() ? 1 : 0, 0, loop_.trips);
    }
    return stacks;
  }

  const Node& node_;
  const op::Loop& loop_;
  const HarmlessStep& step_;
  const Series& series_;
  const cost::Speculation& how_;
  Size length_, chunks_, all_chunks_;
  /// The states that only accumulate, of which each chunk has its own part; all others; and those that later steps
  /// read.
  std::vector<Total> totals_;
  std::vector<int> noted_, checked_;
  std::int64_t last_steps_ = last_steps;
};

}  // namespace

Values attempt_in_chunks(const NodePtr& plain, const Node& loop, const HarmlessStep& step, const Series& series,
                         const cost::Speculation& how) {
  return Attempts(loop, step, series, how).build(plain);
}

}  // namespace abreast::passes
