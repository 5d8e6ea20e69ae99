// The frame of a random program: its sizes, statements, operands, outputs and options.
#include "tests/fuzz/generator.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "frontend/expr_access.h"

namespace abreast::fuzz {
namespace {

/// Kinds of parts, to be mixed with an identity.
enum Part : std::uint8_t { LongAxis, Output, Option, Call, Computation };

bool can_be_input(const Shape& shape) {
  return std::ranges::none_of(shape, [](const Extent& extent) { return extent.lengths.empty(); });
}

void drop_unused_inputs(Sample& sample) {
  std::unordered_set<std::uint64_t> needed;
  for (const ir::NodePtr& node : ir::reachable(frontend::unwrap(sample.outputs))) needed.insert(node->id);
  const auto is_needed = [&](const ir::Value& value) { return needed.contains(value.id()); };
  for (auto k = std::ssize(sample.inputs) - 1; k >= 0; --k) {
    const ir::Value input = frontend::unwrap(sample.inputs[k]);
    if (is_needed(input) || std::ranges::any_of(ir::strict_inputs(input.node()), is_needed)) continue;
    sample.inputs.erase(sample.inputs.begin() + k);
    for (Arguments& call : sample.calls) call.erase(call.begin() + k);
  }
}

}  // namespace

Extent fixed(std::int64_t length) {
  return {length, length, length, static_cast<std::uint64_t>(length), false, std::vector(call_count, length)};
}

Sizes sizes_of(const Shape& shape) {
  Sizes sizes;
  for (const Extent& extent : shape) sizes.push_back(extent.size);
  return sizes;
}

std::int64_t most_elements(const Shape& shape) {
  std::int64_t count = 1;
  for (const Extent& extent : shape) count *= std::max<std::int64_t>(extent.most, 1);
  return count;
}

Shape without(Shape shape, int axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Expr along(const Expr& x, int axis, const Index& index) {
  std::vector<Index> indices(axis, Slice());
  indices.push_back(index);
  return subtensor(x, indices);
}

Sample generate(const Recipe& recipe) { return Generator(recipe).run(); }

Sample Generator::run() {
  sample_.calls.resize(call_count);
  choose_options();
  choose_theme();
  const int count = dice_.between(1, recipe_.smooth ? std::min(theme_.statements, 4) : theme_.statements);
  choose_extents();
  statements(count);
  choose_outputs();
  drop_unused_inputs(sample_);
  if (!keep(mix(Call, 1))) {
    sample_.calls.pop_back();
  } else if (!keep(mix(Call, 0))) {
    sample_.calls.erase(sample_.calls.begin());
  }
  return sample_;
}

bool Generator::keep(std::uint64_t part) {
  if (recipe_.dropped.contains(part)) return false;
  sample_.parts.push_back(part);
  return true;
}

void Generator::choose_options() {
  using enum Schedule;
  const Schedule schedule = dice_.among({thread, subwarp, warp, block, device, device});
  const bool needs_estimates = focus_of(recipe_) == Focus::WideLoop || focus_of(recipe_) == Focus::Products;
  if (dice_.percent(35) && !needs_estimates && keep(mix(Option, 0))) sample_.options.schedule = schedule;
  if (dice_.percent(10) && keep(mix(Option, 1))) sample_.options.accumulate_in_f64 = true;
  const int chance = dice_.among({0, 0, 0, 10, 50});
  Dice switches(dice_.word());  // so that a new pass changes no seed's program
  std::uint64_t option = 2;
  for (const std::string& pass : pass_names()) {
    if (switches.percent(chance) && keep(mix(Option, option))) sample_.options.disabled_passes.push_back(pass);
    ++option;
  }
}

void Generator::choose_extents() {
  for (int k = 0; k < 3; ++k) {
    std::vector<std::int64_t> lengths;
    const bool may_be_empty = dice_.percent(20);
    const int long_length = dice_.among(theme_.long_lengths[k]);
    const bool is_long = dice_.percent(theme_.long_chance) && keep(mix(LongAxis, k));
    for (std::size_t call = 0; call < call_count; ++call) {
      const int length = dice_.among({may_be_empty ? 0 : 4, 1, 2, 3, 3, 4, 5, 6, 7, 9});
      lengths.push_back(is_long ? long_length + (call == 0 ? 0 : length) : length);
    }
    const bool is_fixed = dice_.percent(30);
    const bool is_scalar = dice_.percent(20);
    const DType type = any_type();
    if (is_fixed) {
      extents_.push_back(fixed(lengths[0]));
      continue;
    }
    const auto [least, most] = std::ranges::minmax(lengths);
    Extent extent{{}, least, most, dice_.word(), false, lengths};
    const Item carrier = input({extent}, type);
    extent.size = carrier.expr.shape(0);
    if (is_scalar) {
      extent.size = scalar("n" + std::to_string(k), i64);
      sample_.inputs.push_back(extent.size);
      for (std::size_t call = 0; call < call_count; ++call) {
        sample_.calls[call].push_back(
            {ir::Array::scalar(ir::Literal::integer(i64, lengths[call])), Tensor::scalar(lengths[call])});
      }
    }
    extents_.push_back(extent);
    add(carrier.expr, {extent});
    pool_.back().used = true;
  }
}

void Generator::choose_outputs() {
  for (const Entry& entry : pool_) {
    const std::uint64_t part = mix(Output, entry.id);
    if ((!entry.used || part % 10 == 0) && keep(part)) sample_.outputs.push_back(entry.item.expr);
  }
}

void Generator::statements(int count) {
  const std::uint64_t list = dice_.word();
  const auto outer = std::tuple(dice_, statement_, added_);
  for (int k = 0; k < count; ++k) {
    weight_ *= 1.6;
    statement_ = mix(list, k);
    added_ = 0;
    dice_ = Dice(statement_);
    const Statement statement = choose_statement();
    if (keep(statement_)) (this->*statement)();
  }
  std::tie(dice_, statement_, added_) = outer;
}

void Generator::nested(const std::function<void()>& build) {
  const auto outer = std::tuple(weight_, depth_, repeats_, indices_);
  const std::size_t mark = pool_.size();
  weight_ *= 2;
  ++depth_;
  build();
  pool_.resize(mark);
  std::tie(weight_, depth_, repeats_, indices_) = outer;
}

void Generator::add(const Expr& expr, Shape shape) {
  ir::expect(expr.ndim() == std::ssize(shape), "the generator has lost track of a shape");
  // A weak literal would take its type from each use.
  Expr value = frontend::is_weak(expr) ? constant(expr, expr.dtype()) : expr;
  const std::uint64_t id = mix(statement_, ++added_);
  if (can_be_input(shape) && !keep(mix(Computation, id))) {
    const Dice outer = std::exchange(dice_, Dice(id));
    value = input(shape, value.dtype()).expr;
    dice_ = outer;
  }
  if (shape.size() <= 4) pool_.push_back({{value, std::move(shape)}, id, weight_});
}

bool Generator::affordable(const Shape& shape) const { return most_elements(shape) * repeats_ <= theme_.budget; }

Extent Generator::derived(const Expr& size, std::int64_t least, std::int64_t most, bool varies) {
  return {size, std::max<std::int64_t>(least, 0), std::max<std::int64_t>(most, 0), dice_.word(), varies};
}

Extent Generator::any_extent(const Shape& beside) {
  const Extent small = fixed(dice_.between(1, 4));
  Extent extent = dice_.percent(75) ? dice_.among(extents_) : small;
  if (affordable(joined(beside, {extent}))) return extent;
  return affordable(joined(beside, {small})) ? small : fixed(1);
}

Shape Generator::any_shape(int least_rank, int most_rank) {
  const int rank = std::clamp(dice_.among({0, 1, 1, 1, 2, 2, 2, 3}), least_rank, most_rank);
  Shape shape;
  while (std::ssize(shape) < rank) shape.push_back(any_extent(shape));
  return shape;
}

DType Generator::float_type() { return dice_.percent(40) && !recipe_.smooth ? f32 : f64; }

DType Generator::any_type() {
  if (dice_.percent(recipe_.smooth ? 90 : 60)) return float_type();
  // Narrower integers would promote to f32.
  return recipe_.smooth ? i64 : dice_.among({boolean, i8, i16, i32, i32, i64, i64, i64, u8, u16, u32, u64});
}

Item Generator::operand(int least_rank) {
  const std::uint64_t roll = dice_.word();
  Entry* best = nullptr;
  double best_score = 0;
  for (Entry& entry : pool_) {
    if (entry.item.rank() < least_rank || !affordable(entry.item.shape)) continue;
    const double score = -std::log(std::fabs(Dice(mix(roll, entry.id)).real())) / entry.weight;
    if (best == nullptr || score < best_score) std::tie(best, best_score) = std::tuple(&entry, score);
  }
  if (dice_.percent(15) || best == nullptr) {
    const Shape shape = any_shape(least_rank);
    return input(shape, any_type());
  }
  best->used = true;
  return best->item;
}

Expr Generator::operand(const Shape& shape, std::optional<DType> type, bool may_broadcast) {
  if (dice_.percent(shape.size() > 1 ? 35 : 15) && can_be_input(shape))
    return input(shape, type ? *type : any_type()).expr;
  const Expr x = conform(operand(), shape, may_broadcast);
  return type ? cast(x, *type) : x;
}

Expr Generator::remove_axis(const Item& item, int axis) {
  const Extent& extent = item.shape[axis];
  if (extent.least > 0 && dice_.percent(50)) return along(item.expr, axis, dice_.among({0, -1}));
  if (extent.least > 0 && dice_.percent(30)) return max(item.expr, axis);
  return cast(sum(item.expr, axis), item.dtype());
}

Expr Generator::conform(Item item, const Shape& shape, bool may_broadcast) {
  std::vector<int> pattern(shape.size(), 'x');
  for (int axis = 0; axis < item.rank();) {
    std::size_t place = 0;
    while (place < shape.size() && (pattern[place] != 'x' || shape[place].id != item.shape[axis].id)) ++place;
    if (place < shape.size()) {
      pattern[place] = axis++;
    } else {
      item = {remove_axis(item, axis), without(item.shape, axis)};
    }
  }
  if (may_broadcast) return item.shape.empty() ? item.expr : dimshuffle(item.expr, pattern);
  return item.shape.size() == shape.size() ? dimshuffle(item.expr, pattern)
                                           : broadcast_to(dimshuffle(item.expr, pattern), sizes_of(shape));
}

Expr Generator::as_float(const Expr& x) { return ir::is_float(x.dtype()) ? x : cast(x, float_type()); }
Expr Generator::as_number(const Expr& x) { return x.dtype() == boolean ? cast(x, i32) : x; }

Expr Generator::tame(const Expr& x) {
  const int way = dice_.below(3);
  if (!ir::is_float(x.dtype())) return x;
  return way == 0 ? tanh(x) : way == 1 ? clip(x, -1, 1) : clip(x / 4, -1, 1);
}

Expr Generator::condition(const Shape& shape) {
  Expr x = operand(shape);
  if (x.dtype() == boolean) return x;
  if (!ir::is_float(x.dtype())) return dice_.percent(50) ? x % 2 == 0 : x > 1;
  return x < dice_.among({0.25, -0.5, 1.0});
}

Expr Generator::positions(const Shape& shape, const Expr& bound, bool may_be_negative) {
  Expr raw =
      dice_.percent(60) && !indices_.empty() ? broadcast_to(dice_.among(indices_), sizes_of(shape)) : operand(shape);
  if (ir::is_float(raw.dtype())) raw = raw * 4;
  raw = cast(raw, i64);
  if (!shape.empty() && dice_.percent(60)) raw = raw + arange(shape.back().size) * dice_.among({1, 1, 2, -1});
  return may_be_negative && dice_.percent(25) ? raw % bound - bound : raw % bound;
}

}  // namespace abreast::fuzz
