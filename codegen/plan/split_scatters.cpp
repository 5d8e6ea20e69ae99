// Long scatters whose elements may meet. Into a small result, each chunk of the patch first goes into a table in its
// block's shared memory. Into a large one, a GPU's warps first sum what they add to one place, and each of a CPU's
// cores writes only the rows that it owns.
#include "codegen/plan/split_scatters.h"

#include <algorithm>

#include "codegen/lower/room.h"
#include "codegen/lower/shared_adds.h"
#include "codegen/plan/planner.h"
#include "ir/build.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Core;

/// The axes of the patch that follow those of the indices.
Shape row_of(const ir::Node& scatter) {
  const Shape& patch = scatter.operands[1].shape();
  return {patch.begin() + scatter.operands[2].rank(), patch.end()};
}

Index place_of(Evaluator& evaluator, const ir::Node& scatter, const Index& index) {
  return indexed_position(evaluator, std::span(scatter.operands).subspan(2), index);
}

double cost_of_element(Routing& routing, const ir::Node& scatter) {
  double cost = 0;
  for (const ir::Value& operand : std::span(scatter.operands).subspan(1))
    cost += routing.storage().cost_to_read(operand);
  return cost;
}

/// Each position that begins with `leading`, by rows, on all lanes.
void visit_in_order(Builder& b, const Shape& shape, const Index& leading, const Group::Visit& visit) {
  if (leading.size() == shape.size()) return visit(leading);
  b.loop(shape[leading.size()], [&](const Size& k) { visit_in_order(b, shape, join(leading, Index{k}), visit); });
}

/// The elements of a part of the patch, which starts at `first` on one axis, each with its place in the flat result.
AddedElements elements_of(Evaluator& evaluator, const ir::Node& scatter, const Shape& part, std::size_t axis,
                          const Size& first) {
  const auto element = [&evaluator, &scatter, part, axis, first](const Size& position) {
    Index index = unflatten(position, part);
    index[axis] = index[axis] + first;
    return std::pair(flatten(place_of(evaluator, scatter, index), scatter.types[0].shape),
                     evaluator.element(scatter.operands[1], index));
  };
  return {scatter.as<op::Scatter>()->combine, ir::product(part), ir::product(row_of(scatter)),
          ir::product(scatter.types[0].shape), element};
}

/// What one group makes of its chunk. The copies of an entry lie side by side, and so in different banks.
class Table {
 public:
  Table(Group& group, ir::Combine how, DType dtype, const Size& entries, std::int64_t room, int copies)
      : group_(group),
        b_(group.builder()),
        how_(how),
        copies_(copies),
        cells_(group.in_memory(dtype, {room * copies})) {
    // Adding -0 changes nothing, not even a zero's sign.
    const Id nothing = b_.constant(how == ir::Combine::Add ? ir::Literal::real(dtype, -0.0)
                                                           : ir::identity_of(ir::Monoid::Max, {&dtype, 1})[0]);
    group.for_each({entries * copies}, [&](const Index& cell) { group.set(cells_, cell, nothing); });
    group.barrier();
  }

  void add(const Size& entry, const Size& turn, Id value) { b_.accumulate(cell(entry, turn), core_of(how_), value); }

  Id total(const Size& entry) {
    Id total = b_.load(cell(entry, 0));
    for (int turn = 1; turn < copies_; ++turn) total = combine(b_, how_, total, b_.load(cell(entry, turn)));
    return total;
  }

 private:
  /// At any one turn, neighbouring threads take different copies.
  Memory cell(const Size& entry, const Size& turn) {
    const Id copy = b_.both(b_.index(b_.thread() + turn), b_.index(copies_ - 1));
    return cells_.memory->at(Index{entry * copies_ + b_.position(copy, 0, copies_ - 1)});
  }

  Group& group_;
  Builder& b_;
  ir::Combine how_;
  int copies_;
  Tile cells_;
};

}  // namespace

cost::ScatterSplit scatter_split(Routing& routing, const ir::Node& patched) {
  const auto* scatter = patched.as<op::Scatter>();
  const ir::Type& whole = patched.types[0];
  if (scatter == nullptr || scatter->unique || patched.operands[2].rank() == 0 ||
      !has_atomic(routing.target(), scatter->combine, whole.dtype)) {
    return {};
  }
  const double patch = routing.elements(patched.operands[1].shape());
  if (patch <= cost::launch_work(routing.target())) return {};
  const std::int64_t room = room_for(routing.facts(), ir::product(whole.shape));
  // The magnitude of a size that depends on data is only a guess.
  if (!routing.facts().at_most(ir::product(whole.shape), room)) return {};
  return cost::split_scatter(routing.target(), {.dtype = whole.dtype,
                                                .whole = static_cast<double>(room),
                                                .patch = patch,
                                                .width = routing.elements(row_of(patched)),
                                                .cost = cost_of_element(routing, patched),
                                                .combines = scatter->combine != ir::Combine::Set});
}

bool is_better_through_tables(Routing& routing, const ir::Node& scatter) {
  if (scatter_split(routing, scatter).kind != cost::ScatterSplit::Kind::Tables) return false;
  const Shape& listed = scatter.operands[2].shape();
  return cost::stores_patch_for_tables(routing.target(), routing.elements(scatter.operands[1].shape()),
                                       routing.elements({listed.begin() + 1, listed.end()}));
}

void Planner::scatter_through_tables(const ir::Value& patched, const cost::ScatterSplit& split) {
  const ir::Node& node = patched.node();
  const ir::Value& patch = patched.operand(1);
  const ir::Combine how = node.as<op::Scatter>()->combine;
  const Memory whole = memories_.at(patched);
  const Size entries = ir::product(patched.shape());

  // The chunks are cut from the longest axis of the indices.
  const auto magnitude = [&](const Size& extent) { return facts_.magnitude(extent); };
  const Shape& listed = patched.operand(2).shape();
  const auto axis = static_cast<std::size_t>(std::ranges::max_element(listed, {}, magnitude) - listed.begin());
  Shape section = patch.shape();
  section[axis] = 1;
  const std::int64_t length =
      std::max<std::int64_t>(split.amount / static_cast<std::int64_t>(routing_.elements(section)), 1);
  const Size chunks = ir::ceil_div(listed[axis], length);

  // A GPU adds each table to the result at once. A CPU stores them, and then adds them in order.
  const bool keeps_order = !routing_.target().is_gpu();
  const Memory totals = keeps_order ? allocate({patched.dtype(), {chunks, entries}}, "scatter") : whole;
  const auto add_chunk = [&](Evaluator& evaluator, const Index& chunk) {
    Group& group = evaluator.group();
    Table table(group, how, patched.dtype(), entries, room_for(facts_, entries), split.copies);
    Shape part = patch.shape();
    part[axis] = ir::min(listed[axis] - chunk[0] * length, length);
    const auto add = [&](Index index) {
      index[axis] = index[axis] + chunk[0] * length;
      const Size entry = flatten(place_of(evaluator, node, index), patched.shape());
      table.add(entry, split.lanes == 1 ? index[axis] : Size(0), evaluator.element(patch, index));
    };
    if (split.merges_runs) {
      add_in_runs(group, elements_of(evaluator, node, part, axis, chunk[0] * length),
                  [&](const Size& entry, Id sum) { table.add(entry, 0, sum); });
    } else {
      group.for_each(part, add, cost_of_element(routing_, node));
    }
    group.barrier();
    group.spread(entries, 1, [&](const Index& entry) {
      const Id total = table.total(entry[0]);
      if (keeps_order) return group.store(totals, {chunk[0], entry[0]}, total);
      group.builder().accumulate(whole.at(unflatten(entry[0], patched.shape())), core_of(how), total);
    });
  };
  launch({.domain = {chunks},
          .step = add_chunk,
          .summary = "scatter: a table for each chunk",
          .lanes = split.lanes,
          .is_scalar = split.lanes == 1,
          .bytes = 2 * bytes_of(patch.type())});
  if (!keeps_order) return;

  const auto add_tables = [&](Evaluator& evaluator, const Index& entry) {
    Group& group = evaluator.group();
    Builder& b = group.builder();
    const Index place = unflatten(entry[0], patched.shape());
    const Id sum = b.variable(group.load(whole, place));
    b.loop(chunks, [&](const Size& chunk) {
      b.assign(sum, combine(b, how, b.read(sum), group.load(totals, {chunk, entry[0]})));
    });
    group.store(whole, place, b.read(sum));
  };
  launch({.domain = {entries},
          .step = add_tables,
          .summary = "scatter: the sum of the tables",
          .lanes = 1,
          .bytes = (chunks + 2) * bytes_of(patched.type())});
  release(totals.buffer);
}

void Planner::scatter_in_runs(const ir::Value& patched, const cost::ScatterSplit& split) {
  const ir::Value& patch = patched.operand(1);
  const Memory whole = memories_.at(patched);
  const Size count = ir::product(patch.shape());
  const auto add_chunk = [&](Evaluator& evaluator, const Index& chunk) {
    Builder& b = evaluator.group().builder();
    const AddedElements all = elements_of(evaluator, patched.node(), patch.shape(), 0, 0);
    const Size first = chunk[0] * split.amount;
    b.needs_range(count);
    add_in_runs(evaluator.group(),
                {all.how, ir::min(count - first, split.amount), all.width, all.places,
                 [&](const Size& k) { return all.at(first + k); }},
                [&](const Size& entry, Id sum) {
                  b.accumulate(whole.at(unflatten(entry, patched.shape())), core_of(all.how), sum);
                });
  };
  launch({.domain = {ir::ceil_div(count, split.amount)},
          .step = add_chunk,
          .summary = "scatter: an atomic for each run of equal indices",
          .lanes = split.lanes,
          .bytes = 3 * bytes_of(patch.type())});
}

// Each place has one owner, which writes to it in the order of the patch. So the number of owners changes no result.
void Planner::scatter_by_owners(const ir::Value& patched, const cost::ScatterSplit& split) {
  const ir::Node& node = patched.node();
  const ir::Value& patch = patched.operand(1);
  const ir::Combine how = node.as<op::Scatter>()->combine;
  const Memory whole = memories_.at(patched);
  const Shape& listed = patched.operand(2).shape();
  const Shape row = row_of(node);
  const Shape rows(patched.shape().begin(), patched.shape().end() - std::ssize(row));
  const Size share = ir::ceil_div(ir::product(rows), split.amount);

  const auto write_own_rows = [&](Evaluator& evaluator, const Index& owner) {
    Group& group = evaluator.group();
    Builder& b = group.builder();
    const auto write_if_owned = [&](const Index& index) {
      const Index place = place_of(evaluator, node, index);
      const Size within = flatten(place, rows) - owner[0] * share;
      const auto write = [&](const Index& inner) {
        const Id value = evaluator.element(patch, join(index, inner));
        if (how == ir::Combine::Set) return group.store(whole, join(place, inner), value);
        b.accumulate(whole.at(join(place, inner)), core_of(how), value);
      };
      const Id is_owned =
          split.amount == 1 ? b.constant(boolean, 1) : b.both(b.is_less(-1, within), b.is_less(within, share));
      b.when(is_owned, [&] { group.for_each(row, write); });
    };
    visit_in_order(b, listed, {}, write_if_owned);
  };
  launch({.domain = {split.amount},
          .step = write_own_rows,
          .summary = "scatter: a range of rows for each core",
          .lanes = split.lanes,
          .is_scalar = split.lanes == 1,
          .bytes = 3 * bytes_of(patch.type())});
}

}  // namespace abreast::codegen
