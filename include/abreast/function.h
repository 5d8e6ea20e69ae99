#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "abreast/device.h"
#include "abreast/expr.h"
#include "abreast/tensor.h"

namespace abreast {

namespace frontend {
class FunctionState;
class SharedCell;
}  // namespace frontend

/// An expression with a value of its own, which functions read without being passed it and change by `updates`.
/// The value moves to the device of the functions that use it, and stays there.
class Shared : public Expr {
 public:
  Tensor get() const;
  /// Takes a copy. The dtype and rank cannot change; lengths can, unless they were fixed.
  void set(const Tensor& value) const;

 private:
  friend Shared shared(const Tensor& value, std::string name, const std::vector<Dim>& sizes);
  friend class Function;
  Shared(const Expr& expr, std::shared_ptr<frontend::SharedCell> cell) : Expr(expr), cell_(std::move(cell)) {}

  std::shared_ptr<frontend::SharedCell> cell_;
};

/// Takes a copy of `value`. Lengths are symbolic, except those that `sizes` (one entry for each axis) fixes.
Shared shared(const Tensor& value, std::string name = {}, const std::vector<Dim>& sizes = {});

/// How many lanes serve one step of a parallel loop.
enum class Schedule : std::uint8_t { automatic, thread, subwarp, warp, block, device };

struct FunctionOptions {
  Device device = {};
  /// {variable, new value}. All are computed from the old values, and take effect only if the call succeeds.
  std::vector<std::pair<Expr, Expr>> updates = {};
  /// {expression, what stands for it}, in the outputs and updates.
  std::vector<std::pair<Expr, Expr>> givens = {};
  /// Sums of f32 are accumulated in f64.
  bool accumulate_in_f64 = false;
  /// Any of pass_names().
  std::vector<std::string> disabled_passes = {};
  Schedule schedule = Schedule::automatic;
  /// The most CPU threads that a call uses; 0 for one to each core.
  int threads = 0;
  /// The most GPU memory, in bytes, that a call allocates; 0 for all that is free. Host data past it is streamed.
  std::int64_t memory_limit = 0;
  /// For debugging: a call throws AssertionError at the first op that makes a NaN or an infinity.
  bool check_finite = false;
};

/// Whether a call waits for its work on a GPU.
enum class Wait : std::uint8_t {
  /// Only to check indices and assertions before it writes to `outputs` or to shared variables.
  if_needed,
  always,
  /// An error that a kernel finds is thrown by a later such call of the function. Sizes that depend on data still wait.
  never,
};

struct CallOptions {
  /// If not empty, a dense tensor for each output, which receives it and is returned.
  std::vector<Tensor> outputs = {};
  /// A CUstream or cudaStream_t. The call runs after the work that is in it now, and before what is added later.
  void* stream = nullptr;
  Wait wait = Wait::if_needed;
};

/// Totals since the function was made.
struct Stats {
  std::int64_t calls = 0;
  /// Kernels run and library routines called.
  std::int64_t launches = 0;
  /// Runs of a GPU loop's launches that were issued at once, as a CUDA graph.
  std::int64_t replays = 0;
  /// Kernels compiled, and kernels found in the disk cache instead.
  std::int64_t compilations = 0, cache_hits = 0;
  /// One for each device and class of sizes.
  std::int64_t plans = 0;
  /// The most memory that one call has held at once, apart from its arguments and results.
  std::int64_t temporary_bytes = 0;
  /// Copies between the host and a GPU during calls.
  std::int64_t transfers_to_device = 0, bytes_to_device = 0, transfers_to_host = 0, bytes_to_host = 0;
  /// Chunks of long recurrences that were run again, because some had not begun where the one before ended.
  std::int64_t repeated_chunks = 0;
};

/// A compiled graph. It is a cheap handle, and any number of threads may call it at once.
class Function {
 public:
  template <std::convertible_to<Tensor>... Arguments>
  std::vector<Tensor> operator()(const Arguments&... arguments) const {
    return call(std::array<Tensor, sizeof...(Arguments)>{Tensor(arguments)...});
  }
  std::vector<Tensor> operator()(const std::vector<Tensor>& arguments) const { return call(arguments); }
  std::vector<Tensor> call(std::span<const Tensor> arguments, const CallOptions& options = {}) const;

  /// Plans and compiles for such arguments, without running. For CUDA it needs NVRTC but no GPU.
  template <std::convertible_to<Tensor>... Arguments>
  void compile(const Arguments&... arguments) const {
    compile(std::vector<Tensor>{Tensor(arguments)...});
  }
  void compile(const std::vector<Tensor>& arguments) const;

  /// Its outputs as expressions of these arguments, to be a part of a larger graph. It must have no updates.
  std::vector<Expr> apply(const std::vector<Expr>& arguments) const;

  /// The expressions that it takes and gives.
  std::vector<Expr> inputs() const;
  std::vector<Expr> outputs() const;
  /// Those that it reads or updates.
  std::vector<Shared> shared_variables() const;

  // The reports describe the latest call or compile(), or before any, a call with large sizes.

  /// The graph as text.
  std::string ir(bool optimised = true) const;
  /// The kernels' source: CUDA C or LLVM IR.
  std::string kernels() const;
  /// The kernels as PTX or the host's assembly.
  std::string assembly() const;
  /// The graph for Graphviz, with each kernel as a cluster.
  std::string graphviz() const;
  /// What became of each loop, and why.
  std::string explain() const;
  Stats stats() const;

 private:
  friend class frontend::FunctionState;
  explicit Function(std::shared_ptr<frontend::FunctionState> state) : state_(std::move(state)) {}

  std::shared_ptr<frontend::FunctionState> state_;
};

Function function(const std::vector<Expr>& inputs, const std::vector<Expr>& outputs,
                  const FunctionOptions& options = {});

/// The names that `disabled_passes` may hold.
std::vector<std::string> pass_names();

/// From now on, each op remembers the line of the program that built it, for `check_finite` to report.
/// Bindings to another language pass `current_line`, which gives "file:line", or nothing if it cannot tell.
void record_source_lines(bool on = true, std::string (*current_line)() = nullptr);

}  // namespace abreast
