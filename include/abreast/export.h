// A function as a C library that needs nothing of Abreast.
#pragma once

#include <string>
#include <vector>

#include "abreast/function.h"
#include "abreast/tensor.h"

namespace abreast {

struct ExportOptions {
  /// Lists of arguments. The library serves all lengths, and has code tuned for lengths like these.
  std::vector<std::vector<Tensor>> examples = {};
  /// "native" is this machine's. On x86-64 the others are "x86-64", "x86-64-v2", "x86-64-v3" and "x86-64-v4", and on
  /// AArch64 there is "armv8-a".
  std::string instruction_set = "native";
};

/// For the path "folder/filter", writes folder/filter.h and folder/libfilter.a. Throws Error, with the reason, for a
/// function that cannot be exported.
void export_function(const Function& function, const std::string& path, const ExportOptions& options = {});

}  // namespace abreast
