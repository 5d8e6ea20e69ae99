// A chunk of a linear loop is itself a map h -> M h + b. Running it from zero gives b, and running it from each unit
// vector, without its constants, gives M. The chunks' starts then obey a shorter linear loop, which is solved in the
// same way. Last, all chunks run side by side from their starts, with the user's own arithmetic.
//
// Before that a trial run compares each chunk's end with the next one's start. Over (+, x) the gaps are carried through
// the maps and added to the starts. That removes the rounding of M, which is alike in all chunks and so would add up.
// If the starts are off by more than rounding explains, the plain loop finds them instead.
#include "passes/loops/superpose.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "passes/loops/affine.h"
#include "passes/loops/first_change.h"

namespace abreast::passes {
namespace {

/// From a step's index and the states, to the next states and then any outputs.
using Step = std::function<Values(const Size& index, const Values& states)>;

struct Recurrence {
  std::vector<ir::Type> states;
  Step step, without_constants;
  bool is_steady = false;
};

/// Matrices [chunk, from, to, batch...]. There is no axis for the chunk if all have the same.
struct Matrices {
  Value entries;
  bool is_steady = false;
  Value at(const Size& chunk) const { return is_steady ? entries : ir::pick(entries, 0, chunk); }
};

Value is_nan(const Value& x) { return ir::apply(Core::NotEqual, {x, x}); }
Value is_finite(const Value& x) { return ir::less(ir::apply(Core::Abs, {x}), ir::like(x, INFINITY)); }
Value is_same(const Value& a, const Value& b) {
  return ir::apply(Core::Or, {ir::equal(a, b), ir::apply(Core::And, {is_nan(a), is_nan(b)})});
}
Value all_of(const Value& x) { return x.rank() == 0 ? x : ir::reduce(Monoid::Min, {x}, x.rank())[0]; }
Value after_first(const Value& rows) { return ir::slice(rows, 0, 1, rows.shape()[0] - 1); }
Value with_first(const Value& first, const Value& rows) { return ir::concat({repeated(first, 0, 1), rows}, 0); }

/// [chunks, length, ...] as [chunks * length, ...].
Value joined(const Value& rows) {
  Shape shape(rows.shape().begin() + 1, rows.shape().end());
  shape[0] = shape[0] * rows.shape()[0];
  return ir::reshape(rows, shape);
}

/// The states of a cycle are held together as one vector [order, batch...], where the batch does not mix.
class Superposition {
 public:
  Superposition(const LoopSketch& loop, const Carried& carried, const LinearCycle& cycle, const cost::Chunks& chunks)
      : loop_(loop),
        carried_(carried),
        semiring_(cycle.semiring),
        chunks_(chunks),
        count_(ir::floor_div(loop.model.trips, chunks.length)) {
    Values initial;
    for (const int state : carried.states) {
      initial.push_back(loop.states[state].initial);
      next_.push_back(loop.states[state].next);
    }
    if (is_elementwise(carried)) batch_ = initial[0].shape();
    initial_ = pack(initial);
    linear_ = {ir::types_of(initial), step_of(cycle.next), step_of(cycle.without_constants), cycle.is_steady};
  }

  Values build(const Values& wanted) const {
    Values values = next_;
    values.insert(values.end(), wanted.begin(), wanted.end());
    const Value starts = checked_starts();
    const auto run_from = [&](const Size& chunk, const Size& steps) {
      return run(step_of(values), chunk * chunks_.length, steps, unpack(ir::pick(starts, 0, chunk), linear_.states));
    };
    const Values whole = side_by_side(count_, [&](const Size& chunk) { return run_from(chunk, chunks_.length); });
    Values results = run_from(count_, loop_.model.trips - count_ * chunks_.length);
    for (std::size_t k = next_.size(); k < results.size(); ++k)
      results[k] = ir::concat({joined(whole[k]), results[k]}, 0);
    return results;
  }

 private:
  Step step_of(const Values& values) const {
    return [this, values](const Size& index, const Values& states) {
      LoopSketch given = loop_;
      for (std::size_t k = 0; k < states.size(); ++k)
        given.definitions.emplace_back(loop_.states[carried_.states[k]].param, states[k]);
      return given.at_step(index, values);
    };
  }

  Size mixing(const Shape& state) const { return ir::product(std::span(state).first(state.size() - batch_.size())); }

  Value pack(const Values& states) const {
    Values parts;
    for (const Value& state : states) parts.push_back(ir::reshape(state, with_axis(batch_, 0, mixing(state.shape()))));
    return parts.size() == 1 ? parts[0] : ir::concat(parts, 0);
  }

  Values unpack(const Value& vector, const std::vector<ir::Type>& types) const {
    Values states;
    Size first = 0;
    for (const ir::Type& type : types) {
      states.push_back(ir::reshape(ir::slice(vector, 0, first, mixing(type.shape)), type.shape));
      first = first + mixing(type.shape);
    }
    return states;
  }

  /// The final states, and then the rows of the step's outputs.
  Values run(const Step& step, const Size& first, const Size& count, const Values& initial) const {
    op::Loop body = ir::begin_loop(count, ir::types_of(initial));
    const Values results = step(first + Size(ir::symbol_of(body.index)), body.states);
    body.next.assign(results.begin(), results.begin() + std::ssize(initial));
    body.outputs.assign(results.begin() + std::ssize(initial), results.end());
    body.role = op::Loop::Role::Chunks;
    return ir::loop(std::move(body), initial, loop_.name);
  }

  Values side_by_side(const Size& count, const std::function<Values(const Size&)>& step) const {
    return ir::map(count, step, loop_.name, op::Loop::Role::Chunks);
  }

  Value end_of(const Step& step, const Recurrence& of, const Size& chunk, std::int64_t length,
               const Value& start) const {
    return pack(run(step, chunk * length, length, unpack(start, of.states)));
  }

  /// Of each chunk, from its row of `starts`.
  Value ends_of(const Step& step, const Recurrence& of, const Size& count, std::int64_t length,
                const Value& starts) const {
    return side_by_side(count, [&](const Size& chunk) {
      return Values{end_of(step, of, chunk, length, ir::pick(starts, 0, chunk))};
    })[0];
  }

  Matrices matrices_of(const Recurrence& recurrence, const Size& count, std::int64_t length) const {
    const Size order = initial_.shape()[0];
    const Shape shape = with_axis(initial_.shape(), 0, order);
    const Value units = ir::select(ir::equal(ir::positions(shape, 0), ir::positions(shape, 1)), semiring_.one(shape),
                                   semiring_.zero(shape));
    const auto column = [&](const Size& chunk, const Size& from) {
      return Values{end_of(recurrence.without_constants, recurrence, chunk, length, ir::pick(units, 0, from))};
    };
    if (recurrence.is_steady) return {side_by_side(order, [&](const Size& from) { return column(0, from); })[0], true};
    if (chunks_.columns_apart || order == Size(1)) {
      const Values columns = side_by_side(
          count * order, [&](const Size& both) { return column(ir::floor_div(both, order), ir::mod(both, order)); });
      return {ir::reshape(columns[0], with_axis(shape, 0, count))};
    }
    const Step all_columns = [&](const Size& index, const Values& matrix) {
      return side_by_side(order, [&](const Size& from) {
        return Values{
            pack(recurrence.without_constants(index, unpack(ir::pick(matrix[0], 0, from), recurrence.states)))};
      });
    };
    return {
        side_by_side(count, [&](const Size& chunk) { return run(all_columns, chunk * length, length, {units}); })[0]};
  }

  /// The h with h[0] = 0 and h[c + 1] = M[c] h[c] + offsets[c]. Each of `groups` is the chunk length of one more level.
  Value solve(const Matrices& matrices, const Value& offsets, std::span<const std::int64_t> groups) const {
    const Size count = offsets.shape()[0];
    const Value zero = semiring_.zero(initial_.shape());
    const Step carry = [&](const Size& c, const Values& h) { return Values{semiring_.product(h[0], matrices.at(c))}; };
    const Step step = [&](const Size& c, const Values& h) {
      return Values{semiring_.plus(carry(c, h)[0], ir::pick(offsets, 0, c))};
    };
    const Step recorded = [&](const Size& c, const Values& h) {
      return Values{step(ir::min(c, count - 1), h)[0], h[0]};
    };
    if (groups.empty()) return run(recorded, 0, count + 1, {zero})[1];

    const Recurrence upper = {{zero.type()}, step, carry, matrices.is_steady};
    const std::int64_t length = groups[0];
    const Size whole = ir::floor_div(count, length);
    const Value starts = solve(matrices_of(upper, whole, length),
                               ends_of(step, upper, whole, length, repeated(zero, 0, whole)), groups.subspan(1));
    const Values rows = side_by_side(whole + 1, [&](const Size& group) {
      return Values{run(recorded, group * length, length, {ir::pick(starts, 0, group)})[1]};
    });
    return ir::slice(joined(rows[0]), 0, 0, count + 1);
  }

  /// For each start, whether it is known to be the initial state. The plain loop may hold that by its own rounding.
  Value is_initial() const {
    const Shape shape = with_axis(initial_.shape(), 0, count_ + 1);
    const Value step = ir::positions(shape, 0) * ir::from_size(chunks_.length);
    LoopSketch held = loop_;
    bool is_nothing = true;
    for (const int state : carried_.states) {
      held.definitions.emplace_back(loop_.states[state].param, loop_.states[state].initial);
      is_nothing = is_nothing && is_zero(loop_.states[state].initial);
    }
    if (is_nothing) return ir::equal(step, ir::like(step, 0));
    const Value changes = ir::reduce_axes(Monoid::Max, ir::apply(Core::NotEqual, {pack(next_), initial_}), {0});
    return ir::less_equal(step, ir::broadcast(first_change(held, changes), shape));
  }

  /// Whether starts that are off by `errors` are right but for rounding. What is not finite has to be met exactly.
  Value are_sound(const Value& starts, const Value& ends, const Value& errors, double tolerance) const {
    const Value zeros = ir::like(starts, 0), infinite = ir::like(starts, INFINITY);
    const Value doubts = ir::select(is_finite(starts), errors, ir::select(is_same(starts, ends), zeros, infinite));
    const auto greatest = [](const Value& x) {
      return ir::reduce_axes(Monoid::Max, ir::apply(Core::Abs, {x}), {0, 1});
    };
    const double least_normal = starts.dtype() == f32 ? 0x1p-126 : 0x1p-1022;
    const Value scale = greatest(ir::select(is_finite(starts), starts, zeros));
    return all_of(ir::less_equal(greatest(doubts), scale * tolerance + least_normal));
  }

  /// The state before each chunk, and after the last whole one.
  Value checked_starts() const {
    const Step plain = step_of(next_);
    const Value known = is_initial();
    const Value initial = repeated(initial_, 0, count_ + 1), zeros = semiring_.zero(initial.shape());
    const Matrices matrices = matrices_of(linear_, count_, chunks_.length);
    const Value offsets = ends_of(linear_.step, linear_, count_, chunks_.length, ir::select(known, initial, zeros));
    const Value unknown = ir::select(after_first(known), after_first(zeros), offsets);
    Value starts = ir::select(known, initial, solve(matrices, unknown, chunks_.groups));

    const Value ends = with_first(initial_, ends_of(plain, linear_, count_, chunks_.length, starts));
    const Value gaps = ir::select(is_same(ends, starts), ir::like(ends, 0), ends - starts);
    const double rounding = semiring_.dtype == f32 ? 0x1p-24 : 0x1p-53;
    Value is_sound;
    if (!ir::is_float(semiring_.dtype)) {
      is_sound = all_of(ir::equal(ends, starts));
    } else if (semiring_.kind != Semiring::Kind::PlusTimes) {
      is_sound = are_sound(starts, ends, gaps, 4 * rounding * static_cast<double>(chunks_.length));
    } else {
      // What a correction leaves is of the order of its square.
      const Value errors = ir::select(known, zeros, solve(matrices, after_first(gaps), chunks_.groups));
      is_sound = are_sound(starts, ends, errors, 4 * std::sqrt(rounding));
      starts = ir::select(is_finite(starts), starts + errors, starts);
    }
    const Step whole_chunk = [&](const Size& chunk, const Values& start) {
      return Values(2, end_of(plain, linear_, chunk, chunks_.length, start[0]));
    };
    // One block runs the branch, so it is not given the starts to copy.
    const Value in_order = run(whole_chunk, 0, count_, {initial_})[1];
    return ir::select(is_sound, starts,
                      with_first(initial_, ir::cond(is_sound, {ir::zeros(in_order.type())}, {in_order})[0]));
  }

  const LoopSketch& loop_;
  const Carried& carried_;
  Semiring semiring_;
  const cost::Chunks& chunks_;
  /// Of the whole chunks.
  Size count_;
  Shape batch_;
  Value initial_;
  Values next_;
  Recurrence linear_;
};

}  // namespace

Values superpose(const LoopSketch& loop, const Carried& carried, const LinearCycle& cycle, const cost::Chunks& chunks,
                 const Values& wanted) {
  return Superposition(loop, carried, cycle, chunks).build(wanted);
}

}  // namespace abreast::passes
