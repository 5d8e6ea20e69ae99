#include "codegen/lower/shared_adds.h"

#include "codegen/lower/evaluator.h"

namespace abreast::codegen {
namespace {

using ir::Core;

/// One warp's elements, one in each lane. A lane that has none has a negative place.
void add_runs_of_warp(Builder& b, const AddedElements& elements, Id place, Id sum,
                      const std::function<void(const Size&, Id)>& add) {
  const Size lane = b.position(ir::mod(b.thread(), cost::warp), cost::warp - 1);
  const auto from_earlier = [&](Id value, const Size& distance) {
    return b.shuffle(value, ir::max(lane - distance, 0), cost::warp);
  };
  const Size& width = elements.width;
  const Id continues = b.both(b.is_less(width - 1, lane), b.apply(Core::Equal, {from_earlier(place, width), place}));
  // It holds while the run goes on beyond the lanes whose terms are in the sum.
  Id is_open = b.cast(continues, i32);
  const Id next_continues = b.cast(b.shuffle(is_open, ir::min(lane + width, cost::warp - 1), cost::warp), boolean);
  for (int rows = 1; !b.facts().at_most(cost::warp, width * rows) && rows < cost::warp; rows *= 2) {
    sum = b.select(b.cast(is_open, boolean), combine(b, elements.how, from_earlier(sum, width * rows), sum), sum);
    is_open = b.both(is_open, from_earlier(is_open, width * rows));
  }
  const Id ends_run = b.negate(b.both(b.is_less(lane + width, cost::warp), next_continues));
  b.when(b.both(ends_run, b.apply(Core::Less, {b.index(-1), place})),
         [&] { add(b.position(place, 0, elements.places - 1), sum); });
}

}  // namespace

bool has_atomic(const ir::Target& target, ir::Combine how, DType dtype) {
  if (!target.is_gpu()) return dtype != boolean;
  return ir::byte_width(dtype) >= 4 && (how == ir::Combine::Add || !ir::is_float(dtype));
}

Core core_of(ir::Combine how) { return how == ir::Combine::Add ? Core::Add : Core::Max; }

void add_in_runs(Group& group, const AddedElements& elements, const std::function<void(const Size& place, Id)>& add) {
  constexpr int in_flight = 4;
  Builder& b = group.builder();
  const int lanes = group.lanes();
  const Size lane = group.lane();
  const Size& count = elements.count;
  const auto add_from = [&](const Size& first, int turns, bool is_whole) {
    std::vector<std::pair<Id, Id>> loaded;
    for (int turn = 0; turn < turns; ++turn) {
      const Size position = first + turn * lanes + lane;
      const auto [place, value] =
          elements.at(is_whole ? position : b.position(ir::min(position, count - 1), count - 1));
      loaded.emplace_back(is_whole ? b.index(place) : b.select(b.is_less(position, count), b.index(place), b.index(-1)),
                          value);
    }
    for (const auto& [place, value] : loaded) add_runs_of_warp(b, elements, place, value, add);
  };
  group.tiled_loops(
      count, in_flight, 1, [&](const Size& first) { group.apart([&] { add_from(first, in_flight, true); }); },
      [&](const Size& first) { group.apart([&] { add_from(first, 1, false); }); });
}

void add_with_neighbours(Builder& b, const Memory& first, std::span<const Id> terms, Id next_has_step) {
  const Size lane = b.position(ir::mod(b.thread(), cost::warp), cost::warp - 1);
  const Size before = ir::max(lane - 1, 0);
  const Id place = b.index(first.offset);
  const Id one = b.constant(b.type(place), 1);
  const Id follows = b.apply(ir::Core::Equal, {b.shuffle(place, before, cost::warp), b.sub(place, one)});
  const Id next_place = b.shuffle(place, ir::min(lane + 1, cost::warp - 1), cost::warp);
  const Id leads = b.both(next_has_step, b.apply(ir::Core::Equal, {next_place, b.add(place, one)}));

  const auto add_at = [&](std::int64_t distance, Id sum) {
    Memory element = first;
    element.offset = element.offset + distance;
    b.accumulate(element, ir::Core::Add, sum);
  };
  Id sum = terms.back();
  for (std::int64_t k = std::ssize(terms) - 1; k > 0; --k) {
    b.when(b.negate(leads), [&] { add_at(k, sum); });
    sum = b.select(follows, b.add(terms[k - 1], b.shuffle(sum, before, cost::warp)), terms[k - 1]);
  }
  add_at(0, sum);
}

}  // namespace abreast::codegen
