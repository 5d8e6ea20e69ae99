// What a scan is given, checked and put in the form that its loop needs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "abreast/scan.h"
#include "frontend/ops/operand.h"

namespace abreast::frontend {

struct Sequence {
  Operand rows;
  std::vector<int> taps;
  /// The least of 0 and the taps.
  int lowest = 0;
  /// How many steps it can serve.
  ir::Size steps;

  /// What a tap reads at a step.
  ir::Value at(const ir::Size& step, int tap, bool backwards) const;
};

/// An output that is fed back. Each of the past values that its taps reach is one state of the loop.
struct Feedback {
  /// Which of the step's outputs it is.
  std::size_t output = 0;
  /// Its name in reports, and in errors.
  std::string name, label;
  std::vector<int> taps;
  /// Oldest first.
  ir::Values initial;
  /// It starts from a literal, or an input that is as weak as one, so its type is found from the step.
  bool literal = false;
  ir::Type type;
  bool weak = false;
};

struct ScanInputs {
  ScanInputs(std::string_view op, const ScanOptions& options);

  /// What the step receives, as the user would write it: "x[t-1]".
  std::vector<std::string> argument_names() const;

  std::vector<Sequence> sequences;
  std::vector<Feedback> feedback;
  std::vector<Operand> non_sequences;
  ir::Size trips;
  /// On the number of steps. They go on every result, since a step that reads nothing would otherwise drop them.
  std::vector<Demand> demands;
};

std::string tap_name(const std::string& name, int tap);

}  // namespace abreast::frontend
