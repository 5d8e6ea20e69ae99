#pragma once

#include <functional>
#include <optional>

#include "codegen/lower/monoid.h"

namespace abreast::codegen {

/// What says whether an affine scan's results are the plain loop's. Composing maps can overflow or cancel where
/// applying them one by one would not. The evidence of several ranges combines by its maxima.
struct Evidence {
  /// Infinite if a lane, applying its own maps one by one, did not arrive at the next lane's composed start.
  Id greatest_term;
  /// Among those that are finite.
  Id greatest_state;
};

/// A running combination over a range.
struct PrefixScan {
  Size extent;
  Combiner combiner;
  /// The combination of all that precedes the range.
  Tuple start;
  std::function<Tuple(const Size&)> term;
  /// Takes each position's inclusive result. If it is null, only the total is computed.
  std::function<void(const Size&, const Tuple&)> emit = nullptr;
  /// Of one term.
  double cost = 1;
  /// Each term is itself the total of a scan.
  bool terms_are_totals = false;

  /// Affine only: takes each lane's evidence, after the scan.
  std::function<void(const Evidence&)> report = nullptr;
  /// The composed start of the next range, if the condition holds.
  std::optional<std::pair<Id, Tuple>> next_start = std::nullopt;
};

/// Runs the scan with the group's lanes, in a fixed order of combination, and gives every lane the total.
Tuple prefix_scan(Group& group, const PrefixScan& scan);

/// Only the total, of a scan from the identity. Its extent and the lanes are powers of two, and it is no less than
/// they.
Tuple total_of_chunk(Group& group, const PrefixScan& scan);

/// The evidence of all lanes, on each.
Evidence pool_evidence(Group& group, const Evidence& own);
/// Has one lane run an affine scan step by step, if the pooled evidence is against its results.
void repeat_if_strayed(Group& group, const PrefixScan& scan, const Evidence& pooled);

/// Runs a whole scan, and repeats an affine one if it strayed.
void checked_prefix_scan(Group& group, const PrefixScan& scan);

}  // namespace abreast::codegen
