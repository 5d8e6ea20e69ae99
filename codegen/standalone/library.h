// Plans as a static library for C. It has three functions, which frontend/files/c_header.cpp declares:
//
//   int NAME_measure(int64_t lengths..., integers..., int64_t* sizes);
//   int NAME_call(int64_t lengths..., inputs..., outputs..., void* workspace, int64_t workspace_bytes);
//   const char* NAME_message(int code);
//
// and NAME_start(states...) if there are states. `sizes` gets the workspace's bytes and then every output's lengths.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/literal.h"
#include "ir/target.h"
#include "runtime/plan.h"

namespace abreast::codegen::standalone {

/// An argument of the plans.
struct Argument {
  enum class Kind : std::uint8_t {
    /// The caller passes it: by value if it has no axes.
    Given,
    /// The library holds its value.
    Fixed,
    /// The caller keeps it, and one of the plans' results replaces it.
    State,
  };

  Kind kind = Kind::Given;
  DType dtype = f64;
  runtime::ArgumentSlots slots;
  /// Over symbols whose ids are the numbers of the library's lengths.
  ir::Shape shape;
  /// Of one that is not given.
  std::shared_ptr<const ir::Array> value = nullptr;
  /// For a state, the result that replaces it.
  std::size_t result = 0;
};

struct Library {
  std::string name;
  std::string instruction_set;
  int length_count = 0;
  std::vector<Argument> arguments;
  /// The plans' first results, which the caller receives.
  std::size_t output_count = 0;
  /// A call follows the first whose guards it passes. They were made for `target_for(instruction_set)`.
  std::vector<runtime::Plan> plans;
};

/// The codes that every library returns. Those of its own checks follow.
enum Code : std::uint8_t { success, bad_length, small_workspace, first_check };

/// Throws Error for a name that is not known, and DeviceError in a build with no CPU back end.
ir::Target target_for(const std::string& instruction_set);
/// Whether its memory can be laid out from the arguments' lengths alone.
bool has_fixed_memory(const runtime::Plan& plan, int argument_slots);
/// The bytes of an archive. All plans must have fixed memory.
std::string archive_of(const Library& library);

}  // namespace abreast::codegen::standalone
