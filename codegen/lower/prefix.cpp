// The range is taken a tile at a time. Each lane combines a run of consecutive terms, the lanes scan their totals
// among themselves, and each lane then walks its run again from its own start.
#include "codegen/lower/prefix.h"

#include "cost/model.h"

namespace abreast::codegen {
namespace {

using ir::Core;

/// The combination of all that precedes a lane's run, of that and the run, and of the whole tile.
struct LaneSums {
  Tuple before, after, total;
};

class Scanner {
 public:
  Scanner(Group& group, const PrefixScan& scan)
      : group_(group),
        b_(group.builder()),
        scan_(scan),
        carry_(new_variables(b_, scan.start)),
        last_end_(new_variables(b_, scan.start)),
        last_scale_(b_.variable(b_.constant(scan.combiner.types[0], 0))) {}

  Tuple run() {
    const int lanes = group_.lanes();
    const int run = cost::prefix_run(b_.target(), b_.facts().magnitude(scan_.extent) / lanes,
                                     scan_.cost * static_cast<double>(scan_.combiner.types.size()));
    const std::int64_t tile = std::int64_t{run} * lanes;
    const Size whole_tiles = run > 1 ? ir::floor_div(scan_.extent, tile) : Size(0);
    group_.shared_loop(scan_.extent, whole_tiles, 1,
                       [&](const Size& counter) { scan_tile(counter * tile, run, false); });
    const Size done = whole_tiles * tile;
    const Size rounds = ir::ceil_div(scan_.extent - done, lanes);
    group_.shared_loop(scan_.extent, run > 1 ? ir::min(rounds, run) : rounds, 1,
                       [&](const Size& counter) { scan_tile(done + counter * lanes, 1, lanes > 1); });

    if (scan_.next_start) {
      const auto& [exists, start] = *scan_.next_start;
      check(b_.both(exists, b_.is_equal(group_.lane(), lanes - 1)), read(b_, last_end_), start, b_.read(last_scale_));
    }
    return read(b_, carry_);
  }

 private:
  Tuple combine(const Tuple& earlier, const Tuple& later) { return scan_.combiner(b_, earlier, later); }

  Tuple term_if(Id in_range, const Size& position) {
    if (b_.constant_of(in_range)) return scan_.term(position);
    const Tuple variables = new_variables(b_, scan_.combiner.identity(b_));
    b_.when(in_range, [&] { assign(b_, variables, scan_.term(position)); });
    return read(b_, variables);
  }

  void scan_tile(const Size& tile_start, int run, bool is_partial) {
    const Size first = tile_start + group_.lane() * run;
    const Id in_range = is_partial ? b_.is_less(first, scan_.extent) : b_.constant(boolean, 1);
    if (b_.constant_of(in_range) == ir::Literal()) return;
    std::vector<Tuple> terms(run);
    group_.apart([&] {
      for (int k = 0; k < run; ++k) terms[k] = term_if(in_range, first + k);
    });

    const bool alone = group_.lanes() == 1;
    LaneSums sums{read(b_, carry_), {}, {}};
    if (!alone) {
      Tuple own = terms[0];
      for (int k = 1; k < run; ++k) own = combine(own, terms[k]);
      sums = scan_lanes(sums.before, own);
    }
    std::vector<Tuple> results = {sums.before};
    for (const Tuple& term : terms) results.push_back(combine(results.back(), term));
    assign(b_, carry_, alone ? results.back() : sums.total);

    if (!scan_.emit) return;
    b_.when(in_range, [&] {
      for (int k = 0; k < run; ++k) scan_.emit(first + k, results[k + 1]);
    });
    if (scan_.on_disagreement && !alone) {
      const Id scale = greatest_state(results);
      check(in_range, results.back(), sums.after, scale);
      assign(b_, last_end_, results.back());
      b_.assign(last_scale_, scale);
    }
  }

  LaneSums scan_lanes(const Tuple& carry, Tuple own) {
    const int width = group_.shuffle_lanes();
    const Size lane = width == group_.lanes() ? group_.lane() : b_.position(ir::mod(group_.lane(), width), width - 1);
    const auto from_lane = [&](const Tuple& tuple, const Size& source) {
      return transform(tuple, [&](Id value) { return b_.shuffle(value, source, width); });
    };
    for (int distance = 1; distance < width; distance *= 2) {
      const Tuple earlier = from_lane(own, ir::max(lane - distance, 0));
      own = select(b_, b_.is_less(lane, distance), own, combine(earlier, own));
    }

    Tuple warp_start = carry;
    Tuple total = carry;
    if (width < group_.lanes()) {
      std::int64_t lanes_done = 0;
      for (const Tuple& warp_total : exchange_between_warps(group_, own, width - 1)) {
        total = combine(total, warp_total);
        lanes_done += width;
        warp_start = select(b_, b_.is_less(group_.lane(), lanes_done), warp_start, total);
      }
    }
    const Tuple after = combine(warp_start, own);
    const Tuple before = select(b_, b_.is_equal(lane, 0), warp_start, from_lane(after, ir::max(lane - 1, 0)));
    return {before, after, width < group_.lanes() ? total : from_lane(after, width - 1)};
  }

  std::span<const Id> state(const Tuple& tuple) const { return std::span(tuple).last(scan_.combiner.state_size()); }

  Id greatest_state(const std::vector<Tuple>& results) {
    Id greatest = b_.constant(scan_.combiner.types[0], 0);
    for (const Tuple& result : results) {
      for (const Id entry : state(result)) greatest = b_.apply(Core::Max, {greatest, b_.abs(entry)});
    }
    return greatest;
  }

  void check(Id applies, const Tuple& stepped, const Tuple& composed, Id scale) {
    const DType dtype = scan_.combiner.types[0];
    const Id allowed = b_.mul(scale, b_.constant(dtype, dtype == f32 ? 0x1p-14 : 0x1p-40));
    Id agree = b_.constant(boolean, 1);
    for (std::size_t k = 0; k < scan_.combiner.state_size(); ++k) {
      const Id x = state(stepped)[k];
      const Id y = state(composed)[k];
      const Id both_nan = b_.both(b_.apply(Core::NotEqual, {x, x}), b_.apply(Core::NotEqual, {y, y}));
      const Id close = b_.apply(Core::Less, {b_.abs(b_.sub(x, y)), allowed});
      agree = b_.both(agree, b_.either(close, b_.either(b_.apply(Core::Equal, {x, y}), both_nan)));
    }
    b_.when(b_.both(applies, b_.negate(agree)), scan_.on_disagreement);
  }

  Group& group_;
  Builder& b_;
  const PrefixScan& scan_;
  Tuple carry_, last_end_;
  Id last_scale_;
};

}  // namespace

Tuple prefix_scan(Group& group, const PrefixScan& scan) { return Scanner(group, scan).run(); }

void checked_prefix_scan(Group& group, PrefixScan scan) {
  if (scan.combiner.monoid != ir::Monoid::Affine || group.lanes() == 1) {
    prefix_scan(group, scan);
    return;
  }
  Builder& b = group.builder();
  const Id disagrees = b.variable(b.constant(i32, 0));
  scan.on_disagreement = [&] { b.assign(disagrees, b.constant(i32, 1)); };
  prefix_scan(group, scan);
  const Id any_disagrees = combine_lanes(group, {ir::Monoid::Max, {i32}}, {b.read(disagrees)})[0];
  group.barrier();
  b.when(b.cast(any_disagrees, boolean), [&] { group.on_first_lane([&] { prefix_scan(group, scan); }); });
}

}  // namespace abreast::codegen
