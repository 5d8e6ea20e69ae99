// Printing, by a second function that runs before the user's.
//
// That function takes the steps of every loop that prints one after another, and appends a record to a log for each
// line. So the lines come in order on every device, and the user's function is compiled as if there were none.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "abreast/function.h"
#include "ir/graph.h"

namespace abreast::frontend {

class PrintLog {
 public:
  /// Null if the program prints nothing.
  static std::unique_ptr<PrintLog> make(const ir::Program& program, FunctionOptions options);
  PrintLog(std::vector<ir::NodePtr> prints, Function logger) : prints_(std::move(prints)), logger_(std::move(logger)) {}

  /// Writes the lines of a call to the standard error. If it would fail, those that come before.
  void write(std::span<const Tensor> arguments) const;

 private:
  /// The count of records and the log, or nothing if the call fails before it has made `limit` of them.
  std::vector<Tensor> run(std::span<const Tensor> arguments, std::int64_t limit) const;
  std::vector<Tensor> run_until_failure(std::span<const Tensor> arguments) const;

  /// A record begins with a position in this list.
  std::vector<ir::NodePtr> prints_;
  Function logger_;
};

}  // namespace abreast::frontend
