// A group's loops. Its tiles are in tile.cpp.
#include "codegen/lower/group.h"

#include <algorithm>
#include <utility>

#include "codegen/typical_sizes.h"
#include "ir/size_intricate.h"

namespace abreast::codegen {

Group::Group(Builder& builder, const cost::Layout& layout, std::optional<Size> ragged_length)
    : builder_(builder),
      layout_(layout),
      lanes_(layout.lanes),
      register_limit_(layout.register_limit),
      ragged_length_(std::move(ragged_length)) {
  const int lanes = lanes_;
  const Size thread = builder.thread();
  if (lanes == 1 || lanes == builder.threads()) {
    (lanes == 1 ? place_ : lane_) = thread;
  } else {
    place_ = builder.position(ir::floor_div(thread, lanes), (builder.threads() / lanes) - 1);
    lane_ = builder.position(thread - place_ * lanes, lanes - 1);
  }
}

int Group::shuffle_lanes() const { return builder_.target().is_gpu() ? std::min(lanes_, cost::warp) : lanes_; }

void Group::apart(const Builder::Action& action) {
  const int lanes = std::exchange(lanes_, 1);
  action();
  lanes_ = lanes;
}

void Group::unrolled(const Builder::Action& action) {
  const bool was_unrolling = std::exchange(unrolling_, true);
  apart(action);
  unrolling_ = was_unrolling;
}

void Group::on_first_lane(const Builder::Action& action) {
  builder_.when(builder_.is_equal(lane(), 0), [&] { apart(action); });
}

void Group::unroll(const Shape& shape, const Visit& visit) {
  const std::optional<std::int64_t> count = ir::product(shape).constant();
  if (!count) ir::bug("unrolling a shape that is not constant");
  for (std::int64_t position = 0; position < *count; ++position) visit(unflatten(position, shape));
}

void Group::repeat(const Size& trips, const std::function<void(const Size&)>& body) {
  if (unrolling_ && trips.constant()) {
    unroll({trips}, [&](const Index& index) { body(index[0]); });
  } else {
    builder_.loop(trips, body);
  }
}

void Group::profile_spread(const Size& extent, const Builder::Action& action) {
  if (std::exchange(spreading_, true)) {
    action();
    return;
  }
  action();
  spreading_ = false;
  profile_.longest_spread = std::max(profile_.longest_spread, builder_.facts().magnitude(extent));
}

void Group::profile_access(const Memory& element) {
  profile_.widest_element = std::max(profile_.widest_element, ir::byte_width(element.dtype));
  if (!is_ragged_ || element.space != Memory::Space::Plan || counters_.empty() || ir::is_intricate(element.offset))
    return;
  const Size next = element.offset.substitute([&](const ir::Symbol& symbol) {
    return Size(symbol) == counters_.back() ? std::optional(Size(symbol) + 1) : std::nullopt;
  });
  const std::int64_t stride = std::abs((next - element.offset).constant().value_or(0));
  if (stride > 0 && stride <= cost::neighbouring_elements)
    profile_.ragged_elements = std::max(profile_.ragged_elements, TypicalSizes(builder_.facts())(element.span));
}

void Group::profile_walk(const Tile& tile, const Index& index) {
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    const auto moves_it = [&](const Size& counter) {
      return counter.symbol() != nullptr && index[axis].depends_on(*counter.symbol());
    };
    if (tile.shape[axis].offset() > cost::largest_walked_tile && std::ranges::any_of(counters_, moves_it))
      profile_.walks_registers = true;
  }
}

void Group::tiled_loops(const Size& extent, int run, std::optional<int> unroll, const Body& whole, const Body& rest) {
  tiled_loops(extent, std::span(&run, run > 1 ? 1 : 0), unroll, [&](const Size& first, int) { whole(first); }, rest);
}

void Group::tiled_loops(const Size& extent, std::span<const int> runs, std::optional<int> unroll,
                        const std::function<void(const Size&, int)>& whole, const Body& rest) {
  const std::int64_t lanes = lanes_;
  const bool was_ragged = std::exchange(is_ragged_, builder_.facts().depends_on_data(extent));
  const Size expected = is_ragged_ ? ragged_length_.value_or(extent) : extent;
  // The run of the loop before, which left less than that for each lane.
  int longer = 0;
  const auto done = [&](const Size& length) {
    return longer > 0 ? ir::floor_div(length, longer * lanes) * (longer * lanes) : Size(0);
  };
  const auto trips = [&](const Size& length, int run) {
    const Size left = length - done(length);
    const Size all = run > 1 ? ir::floor_div(left, run * lanes) : ir::ceil_div(left, lanes);
    return longer > 0 ? ir::min(all, longer / run) : all;
  };
  const auto loop = [&](int run, const Body& body) {
    if (trips(extent, run) == Size(1) && (run == 1 || longer > 0)) return body(done(extent));
    const auto counted_body = [&](const Size& counter) {
      counters_.push_back(counter);
      body(done(extent) + counter * (run * lanes));
      counters_.pop_back();
    };
    profile_spread(expected, [&] {
      builder_.loop(trips(extent, run), counted_body, longer > 0 ? 1 : unroll, trips(expected, run));
    });
  };

  for (const int run : runs) {
    loop(run, [&](const Size& first) { whole(first, run); });
    longer = run;
  }
  loop(1, rest);
  is_ragged_ = was_ragged;
}

void Group::spread(const Size& extent, int run, const std::function<void(const std::vector<Size>&)>& visit) {
  const int lanes = lanes_;
  const Size lane = this->lane();
  const auto visit_run = [&](const Size& first, int length) {
    // A GPU lane takes its elements in fours, for 16-byte accesses; SIMD lanes take neighbouring elements.
    const int adjacent = builder_.target().is_gpu() ? std::min(length, 4) : 1;
    std::vector<Size> positions(length);
    for (std::int64_t k = 0; k < length; ++k)
      positions[k] = first + (lane + k / adjacent * lanes) * adjacent + k % adjacent;
    apart([&] { visit(positions); });
  };
  const auto visit_one = [&](const Size& first) {
    const bool all_in_range = ir::mod(extent, lanes) == Size(0);
    builder_.when(all_in_range ? builder_.constant(boolean, 1) : builder_.is_less(first + lane, extent),
                  [&] { apart([&] { visit({first + lane}); }); });
  };
  tiled_loops(extent, cost::falling_runs(run), std::nullopt, visit_run, visit_one);
}

void Group::nest(const Shape& shape, Index& index, const Visit& visit, double cost) {
  const Shape rest(shape.begin() + std::ssize(index), shape.end());
  const std::optional<std::int64_t> count = ir::product(rest).constant();
  if (count && (*count <= 1 || unrolling_ || cost::unrolls_loop(*count, cost))) {
    unroll(rest, [&](const Index& inner) { visit(join(index, inner)); });
    return;
  }
  spread(rest[0], 1, [&](const std::vector<Size>& positions) {
    index.push_back(positions[0]);
    nest(shape, index, visit, cost);
    index.pop_back();
  });
}

void Group::for_each(const Shape& shape, const Visit& visit, double cost) {
  for_each_run(shape, [&](std::span<const Index> run) { std::ranges::for_each(run, visit); }, cost);
}

void Group::for_each_at_least_once(const Shape& shape, const Visit& visit) {
  const std::int64_t count = ir::product(shape).constant().value_or(0);
  if (!builder_.target().is_gpu() || lanes_ == 1 || count < 1 || count > lanes_)
    return for_each(shape, visit, cost::never_unrolled);
  const Size position = builder_.position(ir::min(lane(), count - 1), count - 1);
  apart([&] { visit(unflatten(position, shape)); });
}

void Group::for_each_run(const Shape& shape, const VisitRun& visit_run, double cost) {
  const Visit visit = [&](const Index& index) { visit_run({&index, 1}); };
  const Size count = ir::product(shape);
  const auto is_short = [](const Size& extent) { return extent.constant().value_or(INT64_MAX) <= cost::short_axis; };
  if (lanes_ == 1 && !unrolling_ && shape.size() == 2 && is_short(shape[0]) && !is_short(shape[1])) {
    for_each({shape[1], shape[0]}, [&](const Index& index) { visit({index[1], index[0]}); }, cost);
    return;
  }
  if (lanes_ == 1) {
    Index index;
    if (unrolling_) {
      nest(shape, index, visit, cost);
    } else {
      profile_spread(count, [&] { nest(shape, index, visit, cost); });
    }
    return;
  }
  SizeFacts& facts = builder_.facts();
  const Shape row(shape.end() - (shape.empty() ? 0 : 1), shape.end());
  // SIMD lanes would have to gather across padded rows, however short.
  const bool is_padded = holds_factors() && !builder_.target().is_gpu() && row != Shape{1};
  const bool rows_fill_lanes = shape.size() > 1 && (is_padded || 2 * facts.magnitude(shape.back()) > lanes_);
  // On the GPU, dividing by a constant is cheaper than idle lanes at the end of each row.
  if (rows_fill_lanes && !(builder_.target().is_gpu() && row[0].constant())) {
    const Shape outer(shape.begin(), shape.end() - 1);
    builder_.loop(ir::product(outer), [&](const Size& position) {
      const auto visit_in_row = [&](std::span<const Index> run) {
        std::vector<Index> indices;
        for (const Index& inner : run) indices.push_back(join(unflatten(position, outer), inner));
        visit_run(indices);
      };
      for_each_run(row, visit_in_row, cost);
    });
    return;
  }
  const int run = cost::elements_at_once(builder_.target(), facts.magnitude(count) / lanes_, cost);
  spread(count, run, [&](const std::vector<Size>& positions) {
    std::vector<Index> indices;
    indices.reserve(positions.size());
    for (const Size& position : positions) indices.push_back(unflatten(position, shape));
    visit_run(indices);
  });
}

}  // namespace abreast::codegen
