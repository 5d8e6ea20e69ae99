// The copies of a loop that the maps around it make, numbered so that they can be run outside those maps.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "passes/support/graph.h"

namespace abreast::passes {

class Series {
 public:
  /// Outermost first. With none there is one series.
  using Maps = std::vector<const op::Loop*>;

  /// What the loop takes from the maps' steps is computed once for each series. Nothing if its shape differs among
  /// them.
  static std::optional<Series> of(Maps maps, const Values& captures);

  static Size count(const Maps& maps);
  Size count() const { return count(maps_); }
  bool is_under_maps() const { return !maps_.empty(); }
  /// What the captures are read from, outside the maps.
  const Values& sources() const { return sources_; }

  /// Values that are written in the maps' indices and the captures, as they are in one series.
  Values in(const Size& series, const Values& values) const;
  /// The values of each series. They have a new first axis, if there are maps.
  Values gathered(const std::function<Values(const Size& series)>& values, const std::string& name = {}) const;
  /// The same from a tensor that has a row for each series in any case.
  Value gathered(const Value& rows) const { return maps_.empty() ? ir::pick(rows, 0, 0) : rows; }
  /// The part of what was gathered that belongs to the maps' present step.
  Value own(const Value& gathered) const;

 private:
  Maps maps_;
  Values sources_;
  /// For each value that is computed in the maps' steps, its rows from all of them.
  ir::Substitution stacks_;
};

}  // namespace abreast::passes
