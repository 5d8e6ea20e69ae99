// Replaces a loop by maps, reductions and prefix scans, where each thing that it carries has such a form.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/assumptions.h"
#include "ir/target.h"
#include "passes/loops/accumulation.h"
#include "passes/loops/dependences.h"

namespace abreast::passes {

class Distribution {
 public:
  /// For a sequential loop with no `until`.
  Distribution(const Node& loop, const ir::Target& target, ir::Assumptions& sizes);

  /// False if something is a true recurrence.
  bool is_possible() const { return pieces_.size() == dependences_.carried().size(); }
  /// The steps from which it beats the loop.
  std::int64_t steps_to_pay() const;
  /// The loops side by side from which they are better left whole.
  std::int64_t loops_to_stay_whole() const;
  /// Whether it would store a large history that the loop does not.
  bool needs_large_history() const;
  bool needs_prefix() const;
  bool has_products() const;
  /// What becomes of each state, for the user.
  std::string description() const;
  /// What stands for the loop's results.
  Values build() const;

 private:
  enum class Form : std::uint8_t { Delay, Total, Running, Affine };
  struct Piece {
    const Carried* carried;
    Form form;
    std::optional<Accumulation> accumulation = std::nullopt;
  };

  std::optional<Piece> classify(const Carried& carried) const;
  /// Whether the step has costly ops that no state has to wait for.
  bool has_dear_steps() const;
  std::string describe(const Piece& piece) const;
  /// The values of the piece's states after each step.
  Values histories(const Piece& piece, const LoopSketch& sketch, Stacker& stack) const;

  const Node& node_;
  const op::Loop& loop_;
  const ir::Target& target_;
  ir::Assumptions& sizes_;
  Dependences dependences_;
  std::vector<Piece> pieces_;
};

}  // namespace abreast::passes
