// The `abreast` command: runs and inspects saved functions. docs/tool.md describes it.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <fstream>
#include <iostream>

#include "abreast/abreast.h"
#include "frontend/complex/tensors.h"
#include "ir/literal.h"
#include "passes/pipeline.h"
#include "runtime/disk_cache.h"
#include "runtime/tensor_data.h"
#include "tools/abreast/doctor.h"

namespace abreast::tool {
namespace {

constexpr int failed = 1, misused = 2;

struct Arguments {
  std::string function, device = "auto", form, trace, library, instruction_set = ExportOptions().instruction_set;
  std::vector<std::string> inputs, outputs, passes;
  FunctionOptions options;
  int repeats = 20;
};

struct Loaded {
  Function function;
  std::vector<Tensor> inputs;
};

Loaded load(Arguments arguments) {
  arguments.options.device = Device::named(arguments.device);
  for (const std::string& pass : pass_names()) {
    if (!arguments.passes.empty() && std::ranges::count(arguments.passes, pass) == 0) {
      arguments.options.disabled_passes.push_back(pass);
    }
  }
  Loaded loaded = {load_function(arguments.function, arguments.options), {}};
  for (const std::string& path : arguments.inputs) loaded.inputs.push_back(load_tensor(path));
  return loaded;
}

/// Planned for the inputs, if there are any.
Function planned(const Arguments& arguments) {
  const auto [function, inputs] = load(arguments);
  if (!inputs.empty()) function.compile(inputs);
  return function;
}

std::string summary_of(const Tensor& tensor) {
  constexpr std::int64_t most_shown = 10;
  const bool is_complex = ir::is_complex(tensor.dtype());
  const ir::Array array = runtime::to_array(is_complex ? frontend::as_pairs(tensor) : tensor);
  std::string text = fmt::format("{} {}:", ir::name_of(tensor.dtype()), runtime::shape_text(tensor.shape()));
  for (std::int64_t i = 0; i < std::min(tensor.size(), most_shown); ++i) {
    text += is_complex ? fmt::format(" ({}, {})", array.get(2 * i).to_string(), array.get((2 * i) + 1).to_string())
                       : " " + array.get(i).to_string();
  }
  return text + (tensor.size() > most_shown ? " ...\n" : "\n");
}

void run(const Arguments& arguments) {
  const auto [function, inputs] = load(arguments);
  if (const std::size_t count = function.outputs().size();
      !arguments.outputs.empty() && arguments.outputs.size() != count) {
    throw Error(
        fmt::format("run: the function has {} outputs, but --output names {} files", count, arguments.outputs.size()));
  }
  const std::vector<Tensor> results = function(inputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (arguments.outputs.empty()) {
      std::cout << summary_of(results[i]);
    } else {
      save(results[i], arguments.outputs[i]);
    }
  }
}

void emit(Arguments arguments) {
  const bool for_gpu = arguments.form == "cuda" || arguments.form == "ptx";
  if (!for_gpu || !arguments.device.starts_with("cuda")) arguments.device = for_gpu ? "cuda" : "cpu";
  const Function function = planned(arguments);
  std::cout << (arguments.form == "cuda" || arguments.form == "llvm" ? function.kernels() : function.assembly());
}

void profile(const Arguments& arguments) {
  const auto [function, inputs] = load(arguments);
  {
    const Profiler profiler;
    for (const Tensor& result : function(inputs)) result.to(Device::cpu());
    std::cout << profiler.table();
    if (!arguments.trace.empty() && !(std::ofstream(arguments.trace) << profiler.chrome_trace() << std::flush)) {
      throw Error(fmt::format("profile: cannot write {}", arguments.trace));
    }
  }
  const Timing timing = time_calls(function, inputs, arguments.repeats);
  std::cout << fmt::format("\nA warm call on these host inputs takes {:.4g} ms (median of {}; least {:.4g} ms).\n",
                           timing.median * 1e3, arguments.repeats, timing.least * 1e3);
}

void export_library(Arguments arguments) {
  arguments.device = "cpu";
  const auto [function, inputs] = load(arguments);
  ExportOptions options = {.instruction_set = arguments.instruction_set};
  if (!inputs.empty()) options.examples.push_back(inputs);
  export_function(function, arguments.library, options);
}

CLI::App* add_function_command(CLI::App& app, Arguments& arguments, const std::string& name, const std::string& purpose,
                               const std::function<void(const Arguments&)>& action) {
  CLI::App* command = app.add_subcommand(name, purpose);
  FunctionOptions& options = arguments.options;
  command->add_option("function", arguments.function, "A saved function, or any IR text")->required();
  command->add_option("inputs", arguments.inputs, "A .npy file for each input");
  command->add_option("-d,--device", arguments.device, "auto, cpu, cuda, cuda:N or interpreter");
  const CLI::Validator is_listed = CLI::IsMember(pass_names());
  const CLI::Validator is_pass([=](std::string& name) { return passes::is_retired(name) ? "" : is_listed(name); },
                               is_listed.get_description());
  const auto add_pass_list = [&](const char* flag, std::vector<std::string>& list, const char* help) {
    command->add_option(flag, list, help)->delimiter(',')->allow_extra_args(false)->check(is_pass);
  };
  add_pass_list("--passes", arguments.passes, "Run only these of the optional passes");
  add_pass_list("--disable", options.disabled_passes, "Leave out these passes");
  command->add_option("--threads", options.threads, "The most CPU threads to use")->check(CLI::NonNegativeNumber);
  command->add_option("--memory-limit", options.memory_limit, "The most GPU memory to use, such as 512M")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false));
  command->add_flag("--check-finite", options.check_finite, "Stop at the first op that makes a NaN or infinity");
  return command->callback([&arguments, action] { action(arguments); });
}

void add_commands(CLI::App& app, Arguments& arguments) {
  const auto add = [&](const char* name, const char* purpose, const std::function<void(const Arguments&)>& action) {
    return add_function_command(app, arguments, name, purpose, action);
  };
  add("run", "Run a function on .npy files", run)
      ->add_option("-o,--output", arguments.outputs, "A .npy file to write, once for each output")
      ->allow_extra_args(false);
  add("opt", "Print the optimised IR", [](const Arguments& given) { std::cout << planned(given).ir(); });
  add("emit", "Print the kernels", emit)
      ->add_option("--as", arguments.form, "The form to print")
      ->required()
      ->check(CLI::IsMember({"cuda", "ptx", "llvm", "asm"}));
  add("explain", "Say what became of each loop", [](const Arguments& given) { std::cout << planned(given).explain(); });
  add("graph", "Print the graph for Graphviz", [](const Arguments& given) { std::cout << planned(given).graphviz(); });
  CLI::App* profiling = add("profile", "Show where a call's time goes", profile);
  profiling->add_option("--trace", arguments.trace, "Also write a Chrome trace to this file");
  profiling->add_option("--repeats", arguments.repeats, "Warm calls to time")->check(CLI::PositiveNumber);
  CLI::App* exporting = add("export", "Write a C header and a library, tuned for the inputs if any", export_library);
  exporting->add_option("-o,--output", arguments.library, "FOLDER/NAME, for NAME.h and libNAME.a")->required();
  exporting->add_option("--instruction-set", arguments.instruction_set, "native, or such as x86-64-v3");

  app.add_subcommand("doctor", "List devices and libraries, and what is missing")->callback([] {
    std::cout << diagnose();
  });
  CLI::App* cache = app.add_subcommand("cache", "Look after the cache of kernels and plans")->require_subcommand(1);
  cache->add_subcommand("info", "Show its folder and size")->callback([] { std::cout << describe_cache() << '\n'; });
  cache->add_subcommand("clear", "Empty it")->callback([] { runtime::DiskCache::from_environment().clear(); });
}

}  // namespace
}  // namespace abreast::tool

int main(int argc, char** argv) {
  namespace tool = abreast::tool;
  CLI::App app("Runs and inspects functions saved by Abreast.", "abreast");
  tool::Arguments arguments;
  try {
    app.set_version_flag("--version", "abreast " ABREAST_VERSION);
    app.require_subcommand(1);
    tool::add_commands(app, arguments);
    app.parse(argc, argv);
    if (!std::cout.flush()) throw abreast::Error("cannot write to the standard output");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : tool::misused;
  } catch (const std::exception& error) {
    std::cerr << "abreast: " << error.what() << '\n';
    return tool::failed;
  }
  return 0;
}
