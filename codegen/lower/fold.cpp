#include "codegen/lower/fold.h"

#include <algorithm>
#include <map>

#include "cost/model.h"

namespace abreast::codegen {
namespace {

using ir::Core;

/// For each combiner, the combination of the terms at the positions: as a balanced tree, or in order, in which case
/// products fuse into the additions.
std::vector<Tuple> combine_run(Builder& b, const Fold& fold, std::span<const Size> positions, bool balanced) {
  if (positions.size() == 1) return fold.terms(positions[0]);
  const std::size_t split = balanced ? positions.size() / 2 : positions.size() - 1;
  std::vector<Tuple> left = combine_run(b, fold, positions.first(split), balanced);
  const std::vector<Tuple> right = combine_run(b, fold, positions.subspan(split), balanced);
  for (std::size_t k = 0; k < left.size(); ++k) left[k] = fold.combiners[k].in_order(b, left[k], right[k]);
  return left;
}

class Accumulator {
 public:
  Accumulator(Builder& b, const Combiner& combiner, bool is_long)
      : b_(b), combiner_(combiner), totals_(new_variables(b, combiner.identity(b))) {
    if (is_long && combiner.monoid == ir::Monoid::Sum && ir::is_float(combiner.types[0])) {
      errors_ = new_variables(b, combiner.identity(b));
    }
  }

  void add(const Tuple& term) {
    const Tuple before = read(b_, totals_);
    const Tuple after = combiner_(b_, before, term);
    assign(b_, totals_, after);
    for (std::size_t k = 0; k < errors_.size(); ++k) {
      // Knuth's two-sum: exactly what the addition rounded away.
      const Id taken = b_.sub(after[k], before[k]);
      const Id lost = b_.add(b_.sub(before[k], b_.sub(after[k], taken)), b_.sub(term[k], taken));
      b_.assign(errors_[k], b_.add(b_.read(errors_[k]), lost));
    }
  }

  Tuple result() {
    Tuple totals = read(b_, totals_);
    for (std::size_t k = 0; k < errors_.size(); ++k) {
      // The error is NaN once the total is infinite.
      const Id error = b_.read(errors_[k]);
      totals[k] = b_.select(b_.apply(Core::Equal, {error, error}), b_.add(totals[k], error), totals[k]);
    }
    return totals;
  }

 private:
  Builder& b_;
  const Combiner& combiner_;
  Tuple totals_, errors_;
};

std::vector<Tuple> fold_unrolled(Builder& b, const Fold& fold, std::int64_t extent) {
  std::vector<Size> positions;
  for (std::int64_t position = 0; position < extent; ++position) positions.emplace_back(position);
  if (fold.beside) fold.beside(positions);
  if (extent > 0) return combine_run(b, fold, positions, !fold.is_product);
  std::vector<Tuple> identities;
  identities.reserve(fold.combiners.size());
  for (const Combiner& combiner : fold.combiners) identities.push_back(combiner.identity(b));
  return identities;
}

/// For each reduction, the first that has the same terms.
std::vector<std::size_t> find_twins(const Fold& fold, const std::vector<Tuple>& terms) {
  std::map<std::pair<ir::Monoid, Tuple>, std::size_t> firsts;
  std::vector<std::size_t> twins;
  for (std::size_t k = 0; k < terms.size(); ++k) {
    twins.push_back(firsts.try_emplace({fold.combiners[k].monoid, terms[k]}, k).first->second);
  }
  return twins;
}

std::vector<Tuple> fold_as_given(Group& group, const Fold& reductions) {
  Builder& b = group.builder();
  const std::optional<std::int64_t> known = reductions.extent.constant();
  if (known && (*known <= 1 || group.is_unrolling() || cost::unrolls_fold(*known, reductions.cost, group.lanes()))) {
    return fold_unrolled(b, reductions, *known);
  }

  const cost::FoldPlan plan = cost::plan_fold(b.target(), b.facts().magnitude(reductions.extent), group.lanes(),
                                              reductions.cost, reductions.is_product);
  std::vector<Accumulator> accumulators;
  accumulators.reserve(reductions.combiners.size());
  for (const Combiner& combiner : reductions.combiners) accumulators.emplace_back(b, combiner, plan.compensated);

  const std::size_t a_pass = cost::accumulators_a_pass(b.target(), b.threads(), reductions.combiners[0].types[0],
                                                       reductions.cost / static_cast<double>(accumulators.size()));
  std::vector<std::size_t> twins, distinct;
  std::size_t done = 0;
  do {
    group.spread(reductions.extent, plan.run, [&](const std::vector<Size>& positions) {
      const std::vector<Tuple> terms = combine_run(b, reductions, positions, !reductions.is_product);
      if (reductions.beside && done == 0) reductions.beside(positions);
      // Terms that are the same at a position that is not known are the same at all positions.
      if (twins.empty()) {
        twins = find_twins(reductions, terms);
        for (std::size_t k = 0; k < twins.size(); ++k) {
          if (twins[k] == k) distinct.push_back(k);
        }
      }
      for (const std::size_t k : std::span(distinct).subspan(done).first(std::min(a_pass, distinct.size() - done)))
        accumulators[k].add(terms[k]);
    });
    done += std::min(a_pass, distinct.size() - done);
  } while (done < distinct.size());

  std::vector<Tuple> results;
  for (std::size_t k = 0; k < accumulators.size(); ++k) {
    const bool is_twin = !twins.empty() && twins[k] != k;
    results.push_back(is_twin ? results[twins[k]]
                              : combine_lanes(group, reductions.combiners[k], accumulators[k].result()));
  }
  return results;
}

/// The place of the mean in a tuple of Moments.
constexpr std::size_t mean = 1;

bool is_moments(const Combiner& combiner) { return combiner.monoid == ir::Monoid::Moments; }

/// For each reduction of Moments, by its number, the mean of its first term, or 0 if there is none.
std::map<std::size_t, Id> first_means(Group& group, const Fold& fold) {
  Builder& b = group.builder();
  std::map<std::size_t, Id> means;
  for (std::size_t k = 0; k < fold.combiners.size(); ++k) {
    if (is_moments(fold.combiners[k])) means[k] = b.variable(b.constant(fold.combiners[k].types[mean], 0));
  }
  const auto take_first_terms = [&] {
    const std::vector<Tuple> terms = fold.terms(0);
    for (const auto& [k, variable] : means) b.assign(variable, terms[k][mean]);
  };
  b.when(b.is_less(0, fold.extent), [&] { group.apart(take_first_terms); });
  for (auto& [k, value] : means) value = b.read(value);
  return means;
}

}  // namespace

std::vector<Tuple> fold(Group& group, const Fold& reductions) {
  if (std::ranges::none_of(reductions.combiners, is_moments)) return fold_as_given(group, reductions);

  // A running mean that is far from zero has too few digits for the spread, so moments are taken about a sample.
  Builder& b = group.builder();
  const std::map<std::size_t, Id> origins = first_means(group, reductions);
  Fold centred = reductions;
  centred.terms = [&](const Size& position) {
    std::vector<Tuple> terms = reductions.terms(position);
    for (const auto& [k, origin] : origins) terms[k][mean] = b.sub(terms[k][mean], origin);
    return terms;
  };
  std::vector<Tuple> results = fold_as_given(group, centred);
  for (const auto& [k, origin] : origins) results[k][mean] = b.add(results[k][mean], origin);
  return results;
}

}  // namespace abreast::codegen
