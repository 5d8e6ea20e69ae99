// A long Argsort makes a stable pass for each byte of its keys, from the lowest. A pass takes three kernels: each chunk
// counts its digits, each digit's counts are summed along the chunks, and each chunk moves its keys. A row of one chunk
// needs only the last.
#include "codegen/lower/radix.h"
#include "codegen/plan/planner.h"
#include "cost/sorts.h"

namespace abreast::codegen {

void Planner::plan_radix_sort(const ir::NodePtr& node) {
  const ir::Value& operand = node->operands[0];
  const Shape& shape = operand.shape();
  const Shape rows(shape.begin(), shape.end() - 1);
  const Size& length = shape.back();
  const ir::Type key_type{radix_type(operand.dtype()), shape};
  const ir::Type position_type{i32, shape};
  const cost::RadixPlan plan =
      cost::plan_radix_sort(routing_.target(), facts_.magnitude(length), ir::byte_width(key_type.dtype));
  const bool is_one_chunk = facts_.at_most(length, plan.chunk);
  const Size chunks = is_one_chunk ? ir::min(length, 1) : ir::ceil_div(length, plan.chunk);
  const Shape domain = join(rows, Index{chunks});

  // The keys are computed once, since two kernels that rounded differently would disagree on the counts.
  RadixPass::Row source{allocate(key_type, "argsort"), std::nullopt};
  copy(key_type, *source.keys, [&](Evaluator& evaluator, const Index& index) {
    return ordered_bits(evaluator.group().builder(), evaluator.element(operand, index));
  });
  const Size counted_digits = is_one_chunk ? 0 : cost::digits;
  const Memory counts = allocate({i32, join(domain, Index{counted_digits})}, "argsort");
  const Memory totals = allocate({i32, join(rows, Index{counted_digits})}, "argsort");

  const auto row_of = [](const Index& step) { return Index(step.begin(), step.end() - 1); };
  const auto part_of = [&](RadixPass::Row whole, const Index& step) {
    if (whole.keys) whole.keys = whole.keys->at(row_of(step));
    if (whole.positions) whole.positions = whole.positions->at(row_of(step));
    return whole;
  };
  // The shift is an argument, so that the passes share their kernels' source.
  ir::Symbol shift;
  const auto pass_of = [&](Group& group, const Index& step) {
    return RadixPass(group, part_of(source, step), length, step.back() * plan.chunk, plan.chunk, Size(shift));
  };

  const auto count_chunk = [&](Evaluator& evaluator, const Index& step) {
    Group& group = evaluator.group();
    const Tile own = pass_of(group, step).count_digits();
    group.for_each({cost::digits},
                   [&](const Index& digit) { group.store(counts, join(step, digit), group.get(own, digit)); });
  };
  const auto sum_counts = [&](Evaluator& evaluator, const Index& step) {
    Group& group = evaluator.group();
    Builder& b = group.builder();
    const auto cell = [&](const Size& chunk) { return join(row_of(step), Index{chunk, step.back()}); };
    const auto count = [&](const Size& chunk) { return Tuple{group.load(counts, cell(chunk))}; };
    const auto replace = [&](const Size& chunk, const Tuple& end) {
      group.store(counts, cell(chunk), b.sub(end[0], count(chunk)[0]));
    };
    const Tuple total = prefix_scan(group, {chunks, {ir::Monoid::Sum, {i32}}, {b.constant(i32, 0)}, count, replace});
    group.on_first_lane([&] { group.store(totals, step, total[0]); });
  };
  RadixPass::Row target;
  const auto move_chunk = [&](Evaluator& evaluator, const Index& step) {
    Group& group = evaluator.group();
    RadixPass pass = pass_of(group, step);
    const Tile in_row = is_one_chunk ? pass.count_digits() : Tile::in_memory(totals.at(row_of(step)), {cost::digits});
    const auto earlier = [&](const Index& digit) {
      return is_one_chunk ? group.builder().constant(i32, 0) : group.load(counts, join(step, digit));
    };
    pass.move([&](const Index& digit) { return group.get(in_row, digit); }, earlier, part_of(target, step));
  };

  const int bits = 8 * ir::byte_width(operand.dtype());
  for (int lowest = 0; lowest < bits; lowest += cost::digit_bits) {
    shift = facts_.new_symbol(true);
    slots_.define(shift, lowest);
    if (!is_one_chunk) {
      launch({.domain = domain,
              .step = count_chunk,
              .summary = "argsort: counts of digits",
              .lanes = plan.lanes,
              .is_scalar = plan.lanes == 1,
              .bytes = bytes_of(key_type)});
      launch({.domain = join(rows, Index{cost::digits}),
              .step = sum_counts,
              .summary = "argsort: sums of counts",
              .lanes = cost::lanes_to_count(routing_.target(), facts_.magnitude(chunks))});
    }
    const bool is_last = lowest + cost::digit_bits == bits;
    target = is_last ? RadixPass::Row{std::nullopt, allocate(node->types[0], "argsort")}
                     : RadixPass::Row{allocate(key_type, "argsort"), allocate(position_type, "argsort")};
    launch({.domain = domain,
            .step = move_chunk,
            .summary = "argsort: a move by one digit",
            .lanes = plan.lanes,
            .is_scalar = plan.lanes == 1,
            .bytes = 2 * (bytes_of(key_type) + bytes_of(position_type))});
    release(source.keys->buffer);
    if (source.positions) release(source.positions->buffer);
    source = target;
  }
  release(counts.buffer);
  release(totals.buffer);
  adopt(ir::Value(node), *source.positions);
}

}  // namespace abreast::codegen
