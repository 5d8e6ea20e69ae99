// The range is taken a tile at a time. Each lane combines a run of consecutive terms, the lanes scan their totals
// among themselves, and each lane then walks its run again from its own start.
#include "codegen/lower/prefix.h"

#include <bit>
#include <cmath>

#include "codegen/lower/affine_maps.h"
#include "cost/model.h"

namespace abreast::codegen {
namespace {

using ir::Core;

bool is_scalar_affine(const Combiner& combiner) {
  return combiner.monoid == ir::Monoid::Affine && combiner.types.size() == AffineMap::entries(1);
}

/// The combination of all that precedes a lane's run, of that and the run, and of the whole tile.
struct LaneSums {
  Tuple before, after, total;
};

/// Compares what each lane of an affine scan reaches step by step with what composing gives.
class Witness {
 public:
  Witness(Builder& b, const Tuple& start)
      : b_(b),
        zero_(b.constant(b.type(start[0]), 0)),
        infinity_(b.constant(b.type(start[0]), INFINITY)),
        last_end_(new_variables(b, AffineMap::of_tuple(start).offset)),
        last_scale_(b.variable(zero_)),
        greatest_{b.variable(zero_), b.variable(zero_)} {}

  /// A lane's results from the start of its run to the end, and the composed end.
  void see_run(Id applies, const std::vector<Tuple>& stepped, const Tuple& composed) {
    Tuple states;
    for (const Tuple& result : stepped) std::ranges::copy(AffineMap::of_tuple(result).offset, back_inserter(states));
    const Id scale = greatest_magnitude(b_, states);
    const Id is_finite = b_.apply(Core::Less, {scale, infinity_});
    raise(greatest_.greatest_state, is_finite, scale);
    assign(b_, last_end_, AffineMap::of_tuple(stepped.back()).offset);
    b_.assign(last_scale_, scale);
    see_join(applies, composed);
  }

  /// The composed state at the end of the latest run.
  void see_join(Id applies, const Tuple& composed) {
    const DType dtype = b_.type(zero_);
    const Id allowed = b_.mul(b_.read(last_scale_), b_.constant(dtype, dtype == f32 ? 0x1p-14 : 0x1p-40));
    const Tuple state = AffineMap::of_tuple(composed).offset;
    Id agree = b_.constant(boolean, 1);
    for (std::size_t k = 0; k < state.size(); ++k) {
      const Id x = b_.read(last_end_[k]);
      const Id y = state[k];
      const Id both_nan = b_.both(b_.apply(Core::NotEqual, {x, x}), b_.apply(Core::NotEqual, {y, y}));
      const Id close = b_.apply(Core::Less, {b_.abs(b_.sub(x, y)), allowed});
      agree = b_.both(agree, b_.either(close, b_.either(b_.apply(Core::Equal, {x, y}), both_nan)));
    }
    raise(greatest_.greatest_term, b_.both(applies, b_.apply(Core::Less, {b_.read(last_scale_), infinity_})),
          greatest_magnitude(b_, AffineMap::of_tuple(composed).greatest_term));
    raise(greatest_.greatest_term, b_.both(applies, b_.negate(agree)), infinity_);
  }

  Evidence evidence() { return {b_.read(greatest_.greatest_term), b_.read(greatest_.greatest_state)}; }

 private:
  void raise(Id variable, Id applies, Id value) {
    const Id old = b_.read(variable);
    b_.assign(variable, b_.select(b_.both(applies, b_.apply(Core::Less, {old, value})), value, old));
  }

  Builder& b_;
  Id zero_, infinity_;
  // Variables.
  Tuple last_end_;
  Id last_scale_;
  Evidence greatest_;
};

class Scanner {
 public:
  Scanner(Group& group, const PrefixScan& scan)
      : group_(group), b_(group.builder()), scan_(scan), carry_(new_variables(b_, scan.start)) {
    if (scan.report) witness_.emplace(b_, scan.start);
  }

  Tuple run() {
    const int lanes = group_.lanes();
    const int run = run_length();
    group_.tiled_loops(
        scan_.extent, run, 1, [&](const Size& first) { scan_tile(first, run, false); },
        [&](const Size& first) { scan_tile(first, 1, lanes > 1); });

    if (witness_) {
      if (const auto& next = scan_.next_start)
        witness_->see_join(b_.both(next->first, b_.is_equal(group_.lane(), lanes - 1)), next->second);
      scan_.report(witness_->evidence());
    }
    return read(b_, carry_);
  }

  /// Each lane takes one stretch of the range, so the lanes combine their totals only once. They divide it evenly.
  Tuple total_by_stretches(std::int64_t stretch) {
    const int run = static_cast<int>(std::min<std::int64_t>(run_length(), stretch));
    const Tuple own = new_variables(b_, scan_.combiner.identity(b_));
    const auto add_run = [&](const Size& counter) {
      const Size first = group_.lane() * stretch + counter * run;
      std::vector<Tuple> terms(run);
      group_.apart([&] {
        for (int k = 0; k < run; ++k) terms[k] = scan_.term(first + k);
      });
      assign(b_, own, combine(read(b_, own), total_of(terms)));
    };
    b_.loop(stretch / run, add_run, 1);
    return group_.lanes() == 1 ? read(b_, own) : scan_lanes(scan_.start, read(b_, own)).total;
  }

 private:
  bool is_light() const { return cost::repeats_combination(scan_.combiner.types.size()); }

  int run_length() const {
    if (scan_.terms_are_totals && !is_light()) return 1;
    return cost::prefix_run(b_.target(), b_.facts().magnitude(scan_.extent) / group_.lanes(),
                            scan_.cost * static_cast<double>(scan_.combiner.operands()));
  }

  Tuple combine(const Tuple& earlier, const Tuple& later) { return scan_.combiner(b_, earlier, later); }
  Tuple append(const Tuple& earlier, const Tuple& term) {
    return scan_.terms_are_totals ? combine(earlier, term) : scan_.combiner.append(b_, earlier, term);
  }

  // Where a state is negated at each step, the plain loop's roundings cancel, and those of a run's total would add up.
  // Two such steps make one that keeps the sign, and whose offset is small.
  Tuple total_of(const std::vector<Tuple>& terms) {
    const bool in_pairs = is_scalar_affine(scan_.combiner) && terms.size() % 2 == 0;
    const auto part = [&](std::size_t k) { return in_pairs ? append(terms[k], terms[k + 1]) : terms[k]; };
    const std::size_t stride = in_pairs ? 2 : 1;
    Tuple total = part(0);
    for (std::size_t k = stride; k < terms.size(); k += stride) total = append(total, part(k));
    return total;
  }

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
    if (!alone) sums = scan_lanes(sums.before, total_of(terms));
    std::vector<Tuple> results = {sums.before};
    for (const Tuple& term : terms) results.push_back(append(results.back(), term));
    assign(b_, carry_, alone ? results.back() : sums.total);

    if (!scan_.emit) return;
    b_.when(in_range, [&] {
      for (int k = 0; k < run; ++k) scan_.emit(first + k, results[k + 1]);
    });
    if (witness_) witness_->see_run(in_range, results, alone ? results.back() : sums.after);
  }

  Tuple from_lane(const Tuple& tuple, const Size& source) {
    return transform(tuple, [&](Id value) { return b_.shuffle(value, source, group_.shuffle_lanes()); });
  }

  /// The running combination over the first `count` lanes of a warp.
  Tuple scan_warp(Tuple own, const Size& lane, int count) {
    const auto with_earlier = [&](const Tuple& tuple, const Size& distance) {
      const Tuple earlier = from_lane(tuple, ir::max(lane - distance, 0));
      return select(b_, b_.is_less(lane, distance), tuple, combine(earlier, tuple));
    };
    if (is_light()) {
      for (int distance = 1; distance < count; distance *= 2) own = with_earlier(own, distance);
      return own;
    }
    const Tuple variables = new_variables(b_, own);
    const auto round = [&](const Size& counter) {
      const Id distance = b_.apply(Core::ShiftLeft, {b_.index(1), b_.index(counter)});
      assign(b_, variables, with_earlier(read(b_, variables), b_.position(distance, 1, count)));
    };
    b_.loop(std::countr_zero(static_cast<unsigned>(count)), round, 1);
    return read(b_, variables);
  }

  LaneSums scan_lanes(const Tuple& carry, Tuple own) {
    const int width = group_.shuffle_lanes();
    const int warps = group_.lanes() / width;
    const Size lane = warps == 1 ? group_.lane() : b_.position(ir::mod(group_.lane(), width), width - 1);
    own = scan_warp(own, lane, width);

    Tuple warp_start = carry;
    Tuple total;
    if (warps > 1) {
      const Tuple warp_total = exchange_between_warps(group_, own, width - 1)(ir::min(lane, warps - 1));
      const Tuple warp_end = combine(carry, scan_warp(warp_total, lane, warps));
      const Size warp = ir::floor_div(group_.lane(), width);
      warp_start = select(b_, b_.is_equal(warp, 0), carry, from_lane(warp_end, ir::max(warp - 1, 0)));
      total = from_lane(warp_end, warps - 1);
    }
    const Tuple after = combine(warp_start, own);
    const Tuple before = select(b_, b_.is_equal(lane, 0), warp_start, from_lane(after, ir::max(lane - 1, 0)));
    return {before, after, warps > 1 ? total : from_lane(after, width - 1)};
  }

  Group& group_;
  Builder& b_;
  const PrefixScan& scan_;
  Tuple carry_;
  std::optional<Witness> witness_;
};

/// How far a term may exceed every state. It is at most twice one in a stable scalar recurrence. With several states,
/// terms grow for a while in stable ones too, such as a high-pass filter, and so do the plain loop's roundings.
double tolerated_cancellation(const Combiner& combiner) {
  if (is_scalar_affine(combiner)) return 8;
  return combiner.types[0] == f32 ? 0x1p12 : 0x1p26;
}

}  // namespace

Tuple prefix_scan(Group& group, const PrefixScan& scan) { return Scanner(group, scan).run(); }

Tuple total_of_chunk(Group& group, const PrefixScan& scan) {
  // A GPU's neighbouring lanes have to read neighbouring memory.
  if (group.builder().target().is_gpu() && group.lanes() > 1) return prefix_scan(group, scan);
  return Scanner(group, scan).total_by_stretches(scan.extent.offset() / group.lanes());
}

Evidence pool_evidence(Group& group, const Evidence& own) {
  const DType dtype = group.builder().type(own.greatest_term);
  const Tuple all = combine_lanes(group, {ir::Monoid::Max, {dtype, dtype}}, {own.greatest_term, own.greatest_state});
  return {all[0], all[1]};
}

void repeat_if_strayed(Group& group, const PrefixScan& scan, const Evidence& pooled) {
  Builder& b = group.builder();
  const Id share = b.constant(scan.combiner.types[0], 1 / tolerated_cancellation(scan.combiner));
  group.barrier();
  b.rarely(b.apply(Core::Less, {pooled.greatest_state, b.mul(pooled.greatest_term, share)}),
           [&] { group.on_first_lane([&] { prefix_scan(group, scan); }); });
}

void checked_prefix_scan(Group& group, const PrefixScan& scan) {
  PrefixScan watched = scan;
  if (scan.combiner.monoid == ir::Monoid::Affine && group.lanes() > 1)
    watched.report = [&](const Evidence& own) { repeat_if_strayed(group, scan, pool_evidence(group, own)); };
  prefix_scan(group, watched);
}

}  // namespace abreast::codegen
