// What all lists of passes share: how one is switched off, verified and printed, and how it explains itself.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace abreast::ir {

/// One decision, for explain(). `loop` is empty for work outside any loop.
struct Remark {
  std::string loop;
  std::string text;
};

struct PassContext {
  std::set<std::string, std::less<>> disabled;
  /// Called after each pass that changed the program.
  std::function<void(std::string_view pass, const Program&)> after_pass;
  std::vector<Remark> remarks;

  /// Puts what a pass made of `program` in its place, verified and reported. False if the pass changed nothing.
  bool accept(std::string_view pass, Program result, Program& program) const;
};

}  // namespace abreast::ir
