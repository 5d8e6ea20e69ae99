#include "frontend/reports/source_line.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include ABREAST_BACKTRACE_HEADER

namespace abreast::frontend {
namespace {

void ignore_error(void* /*data*/, const char* /*message*/, int /*number*/) {}

const void* module_of(const void* address) {
  Dl_info info = {};
  return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

struct Search {
  std::optional<std::string> line;
};

/// Sees each function inlined at an address, innermost first. Returns nonzero to end the search.
int visit_frame(void* search, std::uintptr_t /*address*/, const char* file, int line, const char* /*function*/) {
  if (file == nullptr) return 0;
  // Our headers and the standard library's are compiled into the user's program.
  const std::string_view path = file;
  if (path.find("include/abreast/") != std::string_view::npos || path.find("/c++/") != std::string_view::npos) return 0;
  static_cast<Search*>(search)->line = fmt::format("{}:{}", path, line);
  return 1;
}

}  // namespace

std::optional<std::string> source_line(const ir::Origin& origin) {
  if (!origin) return std::nullopt;
  if (const auto* line = std::get_if<std::string>(origin.get())) return *line;
  static backtrace_state* const state = backtrace_create_state(nullptr, /*threaded=*/1, ignore_error, nullptr);
  static const void* const library = module_of(reinterpret_cast<const void*>(&ignore_error));
  const void* caller = nullptr;
  bool entered_library = false;
  Search search;
  for (const void* address : std::get<std::vector<void*>>(*origin)) {
    const void* module = module_of(address);
    entered_library = entered_library || module == library;
    if (!entered_library || module == library) continue;
    // Only the module that called us counts: any further out, such as the C library, knows nothing of the model.
    if (caller == nullptr) caller = module;
    if (module != caller) break;
    // A return address lies just past its call.
    backtrace_pcinfo(state, reinterpret_cast<std::uintptr_t>(address) - 1, visit_frame, ignore_error, &search);
    if (search.line) break;
  }
  return search.line;
}

}  // namespace abreast::frontend
