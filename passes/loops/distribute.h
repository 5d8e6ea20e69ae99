// Replaces a loop by maps, reductions and prefix scans, where each thing that it carries has such a form.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cost/recurrences.h"
#include "ir/assumptions.h"
#include "ir/target.h"
#include "passes/loops/accumulation.h"
#include "passes/loops/dependences.h"
#include "passes/loops/semiring.h"

namespace abreast::passes {

/// Whether a sequential loop has a parallel form, if its steps are many and what its states' types leave open is small.
bool has_parallel_form(const op::Loop& loop);

class Distribution {
 public:
  /// For a sequential loop with no `until`, of which `loops` run side by side.
  Distribution(const Node& loop, const Size& loops, const ir::Target& target, ir::Assumptions& sizes);

  /// False if something is a true recurrence.
  bool is_possible() const { return pieces_.size() == dependences_.carried().size(); }
  /// Why the plain loop is faster, for the user. Empty if it is not.
  std::string_view objection() const;
  bool needs_prefix() const;
  bool needs_chunks() const { return has(Form::Superposed); }
  bool has_products() const;
  /// What becomes of each state, for the user.
  std::string description() const;
  /// What stands for the loop's results.
  Values build() const;

 private:
  enum class Form : std::uint8_t { Delay, Total, Running, Affine, Superposed };
  struct Piece {
    const Carried* carried;
    Form form;
    std::optional<Accumulation> accumulation = std::nullopt;
    std::optional<LinearCycle> linear = std::nullopt;
    /// The values that mix.
    std::int64_t order = 0;
  };

  std::optional<Piece> classify(const Carried& carried) const;
  /// The steps from which it may beat the loop.
  std::int64_t steps_to_pay() const;
  /// Whether the step has a factorisation or an inner loop. Side by side, those repay a prefix scan at once.
  bool has_slow_steps() const;
  bool has(Form form) const;
  /// The elements of a piece's states that have a scan each.
  double width(const Piece& piece) const;
  cost::Series series_of(const Values& results, const Values& outputs, double width) const;
  cost::Series series_of(const Piece& piece) const;
  cost::Chunks chunks_of(const Piece& piece) const;
  double seconds(const Piece& piece) const;
  bool beats_loop() const;
  /// Whether it would store a large history that the loop does not.
  bool needs_large_history() const;
  /// What a piece's chunks give for every step: its states' next values, and then the outputs and small terms that
  /// read no other states but those that are `solved`.
  Values given_by_chunks(const Piece& piece, const std::vector<int>& solved) const;
  std::string describe(const Piece& piece) const;
  /// The values of the piece's states after each step.
  Values histories(const Piece& piece, const LoopSketch& sketch, Stacker& stack) const;

  const Node& node_;
  const op::Loop& loop_;
  Size loops_;
  const ir::Target& target_;
  ir::Assumptions& sizes_;
  Dependences dependences_;
  std::vector<Piece> pieces_;
};

}  // namespace abreast::passes
