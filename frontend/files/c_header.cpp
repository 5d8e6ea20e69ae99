#include "frontend/files/c_header.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

namespace abreast::frontend {
namespace {

using codegen::standalone::Argument;
using codegen::standalone::Library;
using Kind = Argument::Kind;

std::string c_type(DType dtype) {
  if (dtype == boolean) return "bool";
  if (ir::is_float(dtype)) return dtype == f32 ? "float" : "double";
  return fmt::format("{}int{}_t", ir::is_signed(dtype) ? "" : "u", 8 * ir::byte_width(dtype));
}

struct Parameter {
  std::string type, name, remark = {};
};

std::string listed(const std::vector<Parameter>& parameters) {
  std::string text;
  for (const Parameter& parameter : parameters) {
    text += fmt::format("\n    {} {}{}", parameter.type, parameter.name, &parameter == &parameters.back() ? "" : ",");
    if (!parameter.remark.empty()) text += fmt::format(" /* {} */", parameter.remark);
  }
  return text;
}

class HeaderWriter {
 public:
  HeaderWriter(const Library& library, const std::vector<std::string>& names) : library_(library) {
    for (std::size_t k = 0; k < names.size(); ++k) add(library.arguments[k], names[k]);
  }

  std::string text() const {
    std::string fields;
    std::vector<Parameter> of_measure = lengths_, of_call = lengths_;
    of_measure.insert(of_measure.end(), integers_.begin(), integers_.end());
    of_measure.push_back({library_.name + "_sizes*", "sizes"});
    of_call.insert(of_call.end(), inputs_.begin(), inputs_.end());
    for (std::size_t k = 0; k < library_.output_count; ++k) {
      const runtime::Plan::Output& output = library_.plans.back().outputs[k];
      of_call.push_back({c_type(output.dtype) + '*', fmt::format("out_{}", k), shape_text(output.shape, of_slots_)});
      if (!output.shape.empty()) fields += fmt::format("  int64_t out_{}[{}];\n", k, output.shape.size());
    }
    of_call.insert(of_call.end(), {{"void*", "workspace"}, {"int64_t", "workspace_bytes"}});
    const std::string start = fmt::format(
        "\n/* Gives the states the values that they had at the export. Each call that succeeds replaces them. */\n"
        "void {}_start({});\n",
        library_.name, listed(states_));
    return fmt::format(
        R"(/* A function exported by Abreast, for the instruction set {set}. Link with lib{name}.a and -lm.
 *
 * Arrays are dense, by rows. No output may overlap another array. A call allocates nothing and runs on the caller's
 * thread; calls may run at once if each has its own workspace. A result of 0 is success.
 */
#ifndef ABREAST_EXPORTED_{name}
#define ABREAST_EXPORTED_{name}

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* The least workspace for a call, which needs no alignment, and the shape of each output that has one. */
typedef struct {name}_sizes {{
  int64_t workspace_bytes;
{fields}}} {name}_sizes;

int {name}_measure({measure});

int {name}_call({call});
{start}
/* What a result other than 0 means. */
const char* {name}_message(int code);

#ifdef __cplusplus
}}
#endif

#endif
)",
        fmt::arg("name", library_.name), fmt::arg("set", library_.instruction_set), fmt::arg("fields", fields),
        fmt::arg("measure", listed(of_measure)), fmt::arg("call", listed(of_call)),
        fmt::arg("start", states_.empty() ? "" : start));
  }

 private:
  using Names = std::map<std::uint64_t, std::string>;

  /// The prefixes keep the user's names apart from C's keywords and macros.
  std::string identifier(std::string name) {
    std::ranges::replace_if(name, [](unsigned char c) { return c >= 128 || std::isalnum(c) == 0; }, '_');
    std::string unique = name;
    for (int number = 2; !taken_.insert(unique).second; ++number) unique = fmt::format("{}_{}", name, number);
    return unique;
  }

  static std::string shape_text(const ir::Shape& shape, const Names& names) {
    std::string text;
    for (const ir::Size& extent : shape) {
      text += '[' + extent.to_string([&](const ir::Symbol& symbol) { return names.at(symbol.id); }) + ']';
    }
    return text;
  }

  void add(const Argument& argument, const std::string& name) {
    for (int axis = 0; const ir::Size& extent : argument.shape) {
      const ir::Symbol* length = extent.symbol();
      if (length != nullptr && !of_lengths_.contains(length->id)) {
        lengths_.push_back({"int64_t", of_lengths_[length->id] = identifier(fmt::format("n_{}_{}", name, axis))});
      }
      of_slots_[argument.slots.extent(axis++)] =
          length != nullptr ? of_lengths_[length->id] : std::to_string(extent.offset());
    }
    const bool is_state = argument.kind == Kind::State;
    Parameter parameter = {c_type(argument.dtype), identifier((is_state ? "state_" : "in_") + name),
                           shape_text(argument.shape, of_lengths_)};
    of_slots_[argument.slots.detail()] = parameter.name;
    if (argument.kind == Kind::Fixed) return;
    if (is_state || !argument.shape.empty()) parameter.type = (is_state ? "" : "const ") + parameter.type + '*';
    inputs_.push_back(parameter);
    if (is_state) states_.push_back(parameter);
    if (argument.slots.by_value) integers_.push_back(parameter);
  }

  const Library& library_;
  std::vector<Parameter> lengths_, inputs_, integers_, states_;
  std::set<std::string> taken_;
  /// What the symbols are called, of the arguments' shapes and of the plans' sizes.
  Names of_lengths_, of_slots_;
};

}  // namespace

std::string c_header(const Library& library, const std::vector<std::string>& names) {
  return HeaderWriter(library, names).text();
}

}  // namespace abreast::frontend
