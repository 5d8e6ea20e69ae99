// What is checked of each random program. A failed check throws Fault.
#pragma once

#include <optional>
#include <string>

#include "tests/fuzz/oracle.h"
#include "tests/fuzz/sample.h"

namespace abreast::fuzz {

struct Settings {
  /// With no device, only the passes are checked, by interpreting what they give.
  std::optional<Device> device;
  bool compile_only = false;
  bool gradients = false;
  bool only_long_loops = false;
  /// The most that planning and compiling one call may take; 0 for no limit.
  double compile_seconds = 5;
};

enum class Outcome : std::uint8_t {
  Agreed,
  Raised,          // the program raises an error in some call, as a few are meant to
  IllConditioned,  // rounding alone changes some result in its leading digits
};

/// Such a seed is a long recurrence in place of the generator's program. It needs a device.
inline bool is_recurrence(const Recipe& recipe, const Settings& settings) {
  return settings.device && focus_of(recipe) == Focus::Recurrence;
}

Outcome check(const Recipe& recipe, const Settings& settings);

void compile_in_time(const Function& f, const std::vector<Tensor>& arguments, const Settings& settings);

/// The program as IR, with its options and arguments.
std::string describe(const Recipe& recipe, const Settings& settings);

/// As the interpreter sees it.
ir::Program program_of(const std::vector<Expr>& inputs, const std::vector<Expr>& outputs);
Arrays values_of(const Arguments& arguments);

// gradients.cpp

/// The sample with the gradient of a cost made from its outputs in their place.
Sample differentiated(Sample sample);
/// Compares grad with jvp and with finite differences, to second order.
void check_gradients(const Sample& sample);

}  // namespace abreast::fuzz
