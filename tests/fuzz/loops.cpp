// Loops and branches. States come in each form that the scan analysis looks for, and in near misses of those forms.
#include <algorithm>

#include "tests/fuzz/generator.h"

namespace abreast::fuzz {
namespace {

constexpr int greatest_depth = 3;
constexpr std::int64_t most_steps = 3000;

using Taps = std::vector<Expr>;

}  // namespace

/// An output of a loop.
struct Generator::State {
  Tapped initial = std::nullopt;
  Shape shape;
  /// Called at the end of the step, with the output's own taps.
  std::function<Expr(const Taps&)> next;

  int tap_count() const { return initial.taps ? static_cast<int>(initial.taps->size()) : initial.value.has_value(); }
};

/// A tensor of which each step sets or adds to a part.
Generator::State Generator::make_buffer(const Extent& trips) {
  const int kind = dice_.below(6);
  const DType type = dice_.percent(70) ? float_type() : i64;
  const Shape row = any_shape(0, 1);
  const Extent rows = kind <= 2 && !trips.varies ? trips : any_extent(row);
  const Shape shape = joined({rows}, row);
  const bool has_own_slot = rows.id == trips.id;
  if (!affordable(shape) || (!has_own_slot && rows.least == 0)) return make_recurrence();
  const Expr initial = dice_.percent(50) ? zeros(sizes_of(shape), type) : operand(shape, type);
  return {initial, shape, [=, this](const Taps& taps) {
            const Expr& buffer = taps[0];
            const Expr value = tame(operand(row, type));
            const Expr i = has_own_slot && kind <= 2 ? indices_.back() : positions({}, maximum(rows.size, 1));
            if (kind == 1 && has_own_slot) return set_subtensor(buffer[i], value + buffer[i - 1]);
            if (kind == 4) return inc_subtensor(buffer[Slice(i, i + 2)], value);
            if (kind == 5) return inc_subtensor(buffer[stack({i, i, 0})], value);
            return (kind == 0 || dice_.percent(30) ? set_subtensor : inc_subtensor)(buffer[i], value);
          }};
}

/// It holds integers, so that the places and conditions which are read from it are the same on every device.
Generator::State Generator::make_table() {
  const Shape row = any_shape(0, 1);
  const Shape shape = joined({dice_.percent(60) ? extents_[0] : any_extent(row)}, row);
  if (!affordable(shape) || shape[0].least == 0) return make_recurrence();
  const Expr numbers = arange(shape[0].size);
  const Expr initial = operand(shape, i64) + (row.empty() ? numbers : expand_dims(numbers, 1));
  return {initial, shape, [=, this](const Taps& taps) {
            std::vector<Expr> versions = {taps[0]};
            return write_to(taps[0], shape, versions, 0);
          }};
}

/// An affine recurrence, or one that is nearly so.
Generator::State Generator::make_recurrence() {
  const int kind = dice_.below(10);
  const DType type = float_type();
  if (kind == 0) {
    const Shape shape = {fixed(dice_.between(2, 3))};
    return {operand(shape, type), shape, [=, this](const Taps& h) {
              const Expr matrix = tame(operand({shape[0], shape[0]}, type)) / 4;
              return dot(matrix, h[0]) + tame(operand(shape, type));
            }};
  }
  if (kind == 8 && repeats_ <= 100) {  // a recurrent network, with a projection of the step's own input
    const Extent width = extents_[1].most <= 70 ? extents_[1] : fixed(3);
    const Extent features = dice_.percent(50) ? width : any_extent({width});
    const Expr weights = tame(operand({width, width}, type)) / cast(width.size + 1, type);
    const Expr projection = tame(operand({features, width}, type));
    return {operand({width}, type), {width}, [=, this](const Taps& h) {
              const Expr drive = dot(tame(operand({features}, type)) * cast(indices_.back() % 3, type), projection);
              return tanh(dot(h[0], weights) + drive / 8);
            }};
  }
  const Shape shape = any_shape(0, dice_.between(0, 2));
  const auto term = [=, this] { return tame(operand(shape, type, /*may_broadcast=*/true)); };
  if (kind <= 2) {
    const std::vector<int> taps = dice_.among<std::vector<int>>({{-2, -1}, {-1, -2}, {-3, -1}, {-2}});
    const Expr initial = operand(joined({fixed(-std::ranges::min(taps))}, shape), type);
    return {{initial, taps}, shape, [=](const Taps& h) {
              const Expr weight = term() / 2;
              return 0.5 * h.front() + weight * (kind == 1 ? h.back() : abs(h.back())) + term();
            }};
  }
  // Composing h + a (b - h) collects the terms in h, so an infinite h stays so where the loop would make it NaN.
  const Expr initial = operand(shape, type);
  return {kind == 3 ? clip(initial, -8, 8) : initial, shape, [=, this](const Taps& taps) {
            const Expr& h = taps[0];
            const Expr a = dice_.percent(30) ? Expr(dice_.among({0.5, -1.0, 0.875})) : term();
            const Expr b = term();
            if (kind == 3) return h + 0.25 * (b - h);
            if (kind == 4) return where(condition(shape), b, h * a);
            if (kind == 5) return maximum(a * h, b);
            if (kind == 6) return tanh(a * h + b);
            if (kind == 7) return b + h * tame(h) / 2;
            return a * h + b;
          }};
}

Generator::State Generator::make_state(const Extent& trips, bool folds) {
  if (!recipe_.smooth && dice_.percent(theme_.table_chance)) return make_table();
  const int kind = dice_.below(12);
  if (kind <= 3 && !folds) {
    return {std::nullopt, {}, nullptr};
  }
  if (kind <= 5) return make_recurrence();
  if (kind <= 7) return make_buffer(trips);
  if (kind == 8) {
    const int step = dice_.between(-2, 3);
    const Expr start = dice_.percent(50) ? constant(dice_.below(3), i64) : operand({}, i64);
    return {start, {}, [=](const Taps& count) { return count[0] + step; }};
  }
  const Shape shape = any_shape(0, 2);
  const Expr initial = as_number(operand(shape));
  const DType type = initial.dtype();
  if (kind == 10 && shape.size() == 2 && dice_.percent(50)) {  // as in the gradient of a weight matrix
    return {initial, shape, [=, this](const Taps& total) {
              const Expr left = tame(operand({shape[0]}, type));
              const Expr right = tame(operand({shape[1]}, type));
              return total[0] + matmul(expand_dims(left, 1), expand_dims(right, 0));
            }};
  }
  if (kind == 9) return {initial, shape, [=, this](const Taps& /*old*/) { return tame(operand(shape, type)); }};
  return {initial, shape, [=, this](const Taps& total) {
            const Expr term = tame(operand(shape, type, /*may_broadcast=*/true));
            const int way = dice_.below(8);
            if (way == 0) return maximum(total[0], term);
            if (way == 1) return minimum(term, total[0]);
            if (way == 2) return total[0] * (ir::is_float(type) ? 1 + term / 1024 : term);
            if (way == 3) return term - total[0];
            return way == 4 ? total[0] - term : total[0] + term;
          }};
}

void Generator::loop() {
  if (depth_ >= greatest_depth) return arithmetic();
  const bool folds = dice_.percent(25);
  const bool stops = dice_.percent(15);
  const int state_count = dice_.among({1, 1, 1, 2, 2, 3});
  const int body_length = dice_.between(0, 4 - depth_);
  ScanOptions options{.go_backwards = dice_.percent(20)};
  options.checkpoint = dice_.percent(15) && !stops;

  Item sequence = operand(1);
  if (sequence.shape[0].most * repeats_ > most_steps)
    sequence = input({fixed(repeats_ * 3 > most_steps ? 1 : 3)}, any_type());
  Extent trips = sequence.shape[0];
  std::vector<int> taps = dice_.among<std::vector<int>>({{0}, {0}, {0}, {0}, {-1, 0}, {0, 2}, {1, -1}, {-2, -1}});
  const int span = std::max(std::ranges::max(taps), 0) - std::min(std::ranges::min(taps), 0);
  if (span > trips.least) {
    taps = {0};
  } else if (span > 0) {
    trips = derived(trips.size - span, trips.least - span, trips.most - span, trips.varies);
  }
  options.sequences = {arange(trips.size), {sequence.expr, taps}};
  if (dice_.percent(15)) options.n_steps = trips.size;

  const std::int64_t repeats = repeats_;
  repeats_ *= std::max<std::int64_t>(trips.most, 1);
  std::vector<State> states;
  for (int k = 0; k < state_count; ++k) {
    State state = make_state(trips, folds);
    if (!keep(mix(statement_, 100 + k))) continue;
    options.outputs_info.push_back(state.initial);
    states.push_back(std::move(state));
  }

  const auto step = [&](const std::vector<Expr>& arguments) {
    Until<std::vector<Expr>> result;
    nested([&] {
      auto argument = arguments.begin();
      indices_.push_back(*argument);
      add(*argument++, {});
      weight_ *= 2;
      for (std::size_t k = 0; k < taps.size(); ++k) add(*argument++, without(sequence.shape, 0));
      std::vector<Taps> old;
      for (const State& state : states) {
        old.emplace_back(argument, argument + state.tap_count());
        argument += state.tap_count();
        // A state that the rest of the step may read can spoil its own form, or another's.
        if (!old.back().empty() && dice_.percent(35)) add(old.back().back(), state.shape);
      }
      statements(body_length);
      for (std::size_t k = 0; k < states.size(); ++k) {
        State& state = states[k];
        if (state.next) {
          result.outputs.push_back(state.next(old[k]));
          if (dice_.percent(50)) add(result.outputs.back(), state.shape);
          continue;
        }
        const Item item = operand();
        std::ranges::copy_if(item.shape, std::back_inserter(state.shape), [](const Extent& e) { return !e.varies; });
        result.outputs.push_back(conform(item, state.shape, /*may_broadcast=*/false));
      }
      if (stops) result.condition = condition({}) && indices_.back() >= dice_.below(3);
    });
    return result;
  };
  std::vector<Expr> results;
  if (!states.empty()) results = folds ? reduce(step, options) : scan(step, options);
  repeats_ = repeats;

  if (stops && !folds && !results.empty()) {
    trips = derived(results[0].shape(0), std::min<std::int64_t>(trips.least, 1), trips.most, !indices_.empty());
  }
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (folds) {
      add(results[k], states[k].shape);
    } else if (trips.least > 0 && dice_.percent(25)) {
      add(results[k][-1], states[k].shape);
    } else {
      add(results[k], joined({trips}, states[k].shape));
    }
  }
}

void Generator::branch() {
  if (depth_ >= greatest_depth) return choice();
  const Expr test = condition({});
  const Item model = operand();
  const auto arm = [&] {
    Expr result;
    nested([&] {
      statements(dice_.between(0, 2));
      result = operand(model.shape, model.dtype());
    });
    return result;
  };
  const Expr if_true = arm();
  add(cond(test, if_true, dice_.percent(30) ? model.expr : arm()), model.shape);
}

/// A read that would fail if it left its branch, or now and then one that has no branch and does fail.
void Generator::guarded_read() {
  const Item x = operand(1);
  const Expr i = positions({}, 12);
  const Shape row = without(x.shape, 0);
  const Expr length = x.shape[0].size;
  if (dice_.percent(10) && !recipe_.smooth) return add(x.expr[i], row);
  add(cond(i < length && i >= -length, x.expr[i], operand(row, x.dtype())), row);
}

}  // namespace abreast::fuzz
