// A long prefix scan takes three kernels: the total of each chunk, a scan of those totals, and the scan of each chunk
// from its start. An affine one takes a fourth, which does nothing unless composing maps has strayed from the loop.
#include "codegen/plan/long_prefix.h"

#include <algorithm>

#include "codegen/plan/planner.h"
#include "ir/build.h"

namespace abreast::codegen {

cost::PrefixSplit split_of_prefix(Routing& routing, const ir::Node& prefix, double copies) {
  const Shape& shape = prefix.types[0].shape;
  const auto lies_across = [](const ir::Value& operand) {
    const std::optional<std::vector<int>> order = ir::permutation_of(operand);
    return order && order->back() != operand.rank() - 1;
  };
  const bool composes = prefix.as<ir::op::Prefix>()->monoid == ir::Monoid::Affine;
  return cost::split_prefix(
      routing.target(),
      {.rows = copies * routing.elements({shape.begin(), shape.end() - 1}),
       .extent = routing.facts().magnitude(shape.back()),
       .element_bytes = ir::byte_width(prefix.types[0].dtype),
       .order = composes ? static_cast<std::int64_t>(ir::order_of_affine_map(prefix.types.size())) : 0,
       .is_across_memory = std::ranges::any_of(prefix.operands, lies_across)});
}

void Planner::plan_long_prefix(const ir::NodePtr& node) {
  const Combiner combiner = Combiner::of(*node);
  const std::string name(ir::op_name(*node));
  Shape rows = node->types[0].shape;
  const Size extent = rows.back();
  rows.pop_back();
  const cost::PrefixSplit split = split_of_prefix(routing_, *node);
  const Size chunks = ir::ceil_div(extent, split.length);
  const Shape domain = join(rows, Index{chunks});
  // No chunk follows the last, so its total is not needed.
  const Size followed = ir::max(chunks - 1, 0);
  const bool is_checked = combiner.monoid == ir::Monoid::Affine;

  std::vector<Memory> totals;
  const std::vector<Destination> outputs = destinations_of({&node, 1});
  Size bytes_read = 0;
  Size bytes_written = 0;
  for (const DType type : combiner.types) totals.push_back(allocate({type, domain}, name));
  for (const ir::Type& type : node->types) bytes_read = bytes_read + bytes_of(type);
  for (const Destination& output : outputs) bytes_written = bytes_written + bytes_of(output.value.type());
  const Memory evidence = allocate({combiner.types[0], join(Index{is_checked ? 2 : 0}, domain)}, name);

  const auto total_at = [&](Group& group, const Index& row, const Size& chunk) {
    Tuple tuple;
    for (const Memory& memory : totals) tuple.push_back(group.load(memory, join(row, Index{chunk})));
    return tuple;
  };
  const auto set_total = [&](Group& group, const Index& index, const Tuple& tuple) {
    for (std::size_t k = 0; k < totals.size(); ++k) group.store(totals[k], index, tuple[k]);
  };
  const auto scan_range = [&](Evaluator& evaluator, const Index& row, const Size& first, const Size& count) {
    PrefixScan scan = scan_of(evaluator, *node, row, first, count);
    scan.emit = [&, row, first](const Size& position, const Tuple& tuple) {
      for (const auto& [value, memory] : outputs)
        evaluator.group().store(memory, join(row, Index{first + position}), tuple[value.index()]);
    };
    return scan;
  };
  const auto scan_chunk = [&](Evaluator& evaluator, const Index& step) {
    const Size first = step.back() * split.length;
    return scan_range(evaluator, {step.begin(), step.end() - 1}, first, ir::min(extent - first, split.length));
  };

  const auto sum_chunk = [&](Evaluator& evaluator, const Index& step) {
    Group& group = evaluator.group();
    const Index row(step.begin(), step.end() - 1);
    const PrefixScan scan = scan_of(evaluator, *node, row, step.back() * split.length, split.length);
    const Tuple total = total_of_chunk(group, scan);
    group.on_first_lane([&] { set_total(group, step, total); });
  };
  const auto scan_totals = [&](Evaluator& evaluator, const Index& row) {
    Group& group = evaluator.group();
    Builder& b = group.builder();
    prefix_scan(group, {.extent = followed,
                        .combiner = combiner,
                        .start = combiner.identity(b),
                        .term = [&](const Size& chunk) { return total_at(group, row, chunk); },
                        .emit = [&](const Size& chunk,
                                    const Tuple& tuple) { set_total(group, join(row, Index{chunk}), tuple); },
                        .terms_are_totals = true});
  };
  const auto finish_chunk = [&](Evaluator& evaluator, const Index& step) {
    Group& group = evaluator.group();
    Builder& b = group.builder();
    const Index row(step.begin(), step.end() - 1);
    PrefixScan scan = scan_chunk(evaluator, step);
    scan.start = select(b, b.is_equal(step.back(), 0), scan.start, total_at(group, row, ir::max(step.back() - 1, 0)));
    if (is_checked) {
      scan.report = [&](const Evidence& own) {
        const Evidence pooled = pool_evidence(group, own);
        group.on_first_lane([&] {
          group.store(evidence, join(Index{0}, step), pooled.greatest_term);
          group.store(evidence, join(Index{1}, step), pooled.greatest_state);
        });
      };
      scan.next_start = {b.is_less(step.back() + 1, chunks), total_at(group, row, step.back())};
    }
    prefix_scan(group, scan);
  };
  const auto run_plainly = [&](Evaluator& evaluator, const Index& row) {
    Group& group = evaluator.group();
    Builder& b = group.builder();
    const Tuple greatest = new_variables(b, Tuple(2, b.constant(evidence.dtype, 0)));
    const auto see_chunk = [&](const Index& chunk) {
      for (int k = 0; k < 2; ++k) {
        const Id seen = group.load(evidence, join(Index{k}, join(row, chunk)));
        b.assign(greatest[k], b.apply(ir::Core::Max, {b.read(greatest[k]), seen}));
      }
    };
    group.for_each({chunks}, see_chunk);
    repeat_if_strayed(group, scan_range(evaluator, row, 0, extent),
                      pool_evidence(group, {b.read(greatest[0]), b.read(greatest[1])}));
  };

  // Where the rows lie side by side in memory, so do the threads that take them.
  const auto launch_chunks = [&](const Size& count, const auto& step, const std::string& summary, const Size& bytes) {
    const auto chunk_first = [&](Evaluator& evaluator, const Index& at) {
      step(evaluator, join(std::span(at).subspan(1), std::span(at).first(1)));
    };
    if (split.is_across_memory) {
      launch({.domain = join(Index{count}, rows), .step = chunk_first, .summary = summary, .lanes = 1, .bytes = bytes});
    } else {
      launch(
          {.domain = join(rows, Index{count}), .step = step, .summary = summary, .lanes = split.lanes, .bytes = bytes});
    }
  };

  launch_chunks(followed, sum_chunk, name + ": chunk totals", bytes_read);
  launch({.domain = rows, .step = scan_totals, .summary = name + ": chunk starts", .lanes = split.lanes});
  launch_chunks(chunks, finish_chunk, name, bytes_read + bytes_written);
  if (is_checked)
    launch({.domain = rows,
            .step = run_plainly,
            .summary = name + ": the plain loop, if it differs",
            .lanes = split.lanes});

  for (const Memory& memory : totals) release(memory.buffer);
  release(evidence.buffer);
  for (const auto& [value, memory] : outputs) bind(value, memory);
}

}  // namespace abreast::codegen
