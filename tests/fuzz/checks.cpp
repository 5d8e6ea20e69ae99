#include "tests/fuzz/checks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <ctime>

#include "abreast/files.h"
#include "frontend/expr_access.h"
#include "frontend/function/annotations.h"
#include "ir/interpreter.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/pipeline.h"
#include "runtime/tensor_data.h"
#include "tests/fuzz/dice.h"
#include "tests/fuzz/long_loops.h"
#include "tests/fuzz/recurrences.h"
#include "tests/fuzz/semirings.h"
#include "tests/support/sizes.h"

namespace abreast::fuzz {
namespace {

/// Runs something that must not throw.
template <class F>
auto in_stage(const std::string& stage, const F& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Fault(stage, error.what());
  }
}

void check_text(const ir::Program& program) {
  const std::string text = ir::print(program);
  const std::string again = in_stage("parse", [&] { return ir::print(ir::parse(text)); });
  if (again != text) throw Fault("text", fmt::format("this:\n{}reads back as:\n{}", text, again));
}

std::vector<Tensor> tensors_of(const Arguments& arguments) {
  std::vector<Tensor> tensors;
  for (const Argument& argument : arguments) tensors.push_back(argument.tensor);
  return tensors;
}

Arrays results_of(const Function& f, const Arguments& arguments) {
  Arrays results;
  for (const Tensor& result : f(tensors_of(arguments))) results.push_back(runtime::to_array(result));
  return results;
}

/// The saved function loads and gives the same results, and no part of its text loads.
void check_saving(const Sample& sample, Oracle& first_call, Dice dice) {
  const FunctionOptions options = {.device = Device::interpreter()};
  const std::string text = in_stage("save", [&] { return to_text(function(sample.inputs, sample.outputs, options)); });
  const Function loaded = in_stage("load", [&] { return from_text(text, options); });
  first_call.check("loaded", [&] { return results_of(loaded, sample.calls[0]); });
  const std::size_t kept = text.size() - 2 - dice.below(dice.percent(50) ? 12 : std::ssize(text) - 1);
  try {
    from_text(text.substr(0, kept), options);
  } catch (const InternalError& error) {
    throw Fault("cut short", error.what());
  } catch (const Error&) {
    return;
  }
  throw Fault("cut short", fmt::format("the first {} of its {} bytes load", kept, text.size()));
}

/// Verifies the program after each pass. If the last is wrong, the fault names the first pass whose result is.
void check_passes(const ir::Program& program, const FunctionOptions& options, std::vector<Oracle>& oracles) {
  std::vector<std::pair<std::string, ir::Program>> history;
  passes::Context context;
  context.disabled = {options.disabled_passes.begin(), options.disabled_passes.end()};
  context.accumulate_in_f64 = options.accumulate_in_f64;
  context.after_pass = [&](std::string_view pass, const ir::Program& result) {
    history.emplace_back(pass, result);
    in_stage("verify after " + std::string(pass), [&] { ir::verify(result); });
  };
  const ir::Program optimised = in_stage("optimise", [&] { return passes::optimise(program, context); });
  const std::size_t common = history.size();
  for (Oracle& oracle : oracles) {
    history.resize(common);
    ir::Assumptions sizes = support::sizes_of(optimised, oracle.arguments());
    const ir::Program last = in_stage("specialise", [&] { return passes::specialise(optimised, sizes, context); });
    if (&oracle == oracles.data()) check_text(last);
    try {
      oracle.check("passes", [&] { return ir::interpret(last, oracle.arguments()); });
    } catch (const Fault&) {
      for (const auto& entry : history)
        oracle.check(entry.first, [&] { return ir::interpret(entry.second, oracle.arguments()); });
      throw;
    }
  }
}

void check_device(const Sample& sample, const Settings& settings, std::vector<Oracle>& oracles) {
  FunctionOptions options = sample.options;
  options.device = *settings.device;
  const Function f = in_stage("function", [&] { return function(sample.inputs, sample.outputs, options); });
  for (std::size_t call = 0; call < oracles.size(); ++call) {
    if (!oracles[call].fails()) compile_in_time(f, tensors_of(sample.calls[call]), settings);
    if (settings.compile_only) continue;
    oracles[call].check(options.device.name(), [&] { return results_of(f, sample.calls[call]); });
    for (const Argument& argument : sample.calls[call]) {
      if (runtime::to_array(argument.tensor) != argument.values)
        throw Fault("arguments", "the call changed an argument");
    }
  }
}

std::string describe(const Expr& input, const Argument& argument) {
  constexpr std::int64_t shown = 24;
  std::vector<std::string> values;
  for (std::int64_t i = 0; i < std::min(argument.values.count(), shown); ++i)
    values.push_back(argument.values.get(i).to_string());
  if (argument.values.count() > shown) values.emplace_back("...");
  return fmt::format("  {}: shape {}, strides {}: {}\n", input.name(), argument.values.shape, argument.tensor.strides(),
                     fmt::join(values, " "));
}

}  // namespace

ir::Program program_of(const std::vector<Expr>& inputs, const std::vector<Expr>& outputs) {
  return {frontend::unwrap(inputs), passes::stabilise(frontend::without_annotations(frontend::unwrap(outputs)))};
}

Arrays values_of(const Arguments& arguments) {
  Arrays values;
  for (const Argument& argument : arguments) values.push_back(argument.values);
  return values;
}

// Processor time leaves out a busy machine's delays, but counts every thread, so both clocks must pass the limit.
void compile_in_time(const Function& f, const std::vector<Tensor>& arguments, const Settings& settings) {
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t processor_start = std::clock();
  in_stage("compile", [&] { f.compile(arguments); });
  const double seconds = std::min(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                                  static_cast<double>(std::clock() - processor_start) / CLOCKS_PER_SEC);
  if (settings.compile_seconds > 0 && seconds > settings.compile_seconds)
    throw Fault("slow compilation", fmt::format("it took {:.1f} s", seconds));
}

Outcome check(const Recipe& recipe, const Settings& settings) {
  if (is_long_loop(recipe, settings)) return check_long_loop(recipe.seed, settings);
  if (is_in_semiring(recipe, settings)) return check_semiring_recurrence(recipe.seed, settings);
  if (is_recurrence(recipe, settings)) return check_recurrence(recipe.seed, settings);
  Sample sample = in_stage("build", [&] { return generate(recipe); });
  if (settings.gradients && !sample.outputs.empty()) {
    in_stage("grad", [&] {
      if (!settings.device) check_gradients(sample);
      sample = differentiated(sample);
    });
  }
  if (sample.outputs.empty()) return Outcome::Agreed;
  const ir::Program program = in_stage("stabilise", [&] { return program_of(sample.inputs, sample.outputs); });
  in_stage("verify", [&] { ir::verify(program); });
  std::vector<Oracle> oracles;
  for (const Arguments& call : sample.calls) oracles.emplace_back(program, values_of(call));
  check_saving(sample, oracles[0], Dice(recipe.seed));

  if (settings.device) {
    try {
      check_device(sample, settings, oracles);
    } catch (const Fault&) {
      check_passes(program, sample.options, oracles);  // to say which, if one of them is to blame
      throw;
    }
  } else {
    check_text(program);
    check_passes(program, sample.options, oracles);
  }

  for (const Oracle& oracle : oracles) {
    if (oracle.ill_conditioned()) return Outcome::IllConditioned;
    if (oracle.fails()) return Outcome::Raised;
  }
  return Outcome::Agreed;
}

std::string describe(const Recipe& recipe, const Settings& settings) {
  if (is_long_loop(recipe, settings)) return describe_long_loop(recipe.seed, settings);
  if (is_in_semiring(recipe, settings)) return describe_semiring_recurrence(recipe.seed);
  if (is_recurrence(recipe, settings)) return describe_recurrence(recipe.seed);
  static constexpr std::array schedules = {"automatic", "thread", "subwarp", "warp", "block", "device"};
  const Sample sample = generate(recipe);
  const FunctionOptions& options = sample.options;
  std::string text = settings.gradients ? "the gradient of:\n" : "";
  text += ir::print({frontend::unwrap(sample.inputs), frontend::unwrap(sample.outputs)});
  text += fmt::format("schedule {}, accumulate_in_f64 {}, disabled passes {}\n",
                      schedules.at(static_cast<std::size_t>(options.schedule)), options.accumulate_in_f64,
                      options.disabled_passes);
  for (const Arguments& call : sample.calls) {
    text += "called with:\n";
    for (std::size_t k = 0; k < call.size(); ++k) text += describe(sample.inputs[k], call[k]);
  }
  return text;
}

}  // namespace abreast::fuzz
