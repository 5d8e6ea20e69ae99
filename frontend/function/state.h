// What a Function is a handle to.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "abreast/function.h"
#include "frontend/dividing/streamer.h"
#include "frontend/function/definition.h"
#include "frontend/function/engine.h"
#include "frontend/function/placer.h"
#include "frontend/function/print_log.h"
#include "frontend/function/signature.h"

namespace abreast::frontend {

class FunctionState {
 public:
  FunctionState(Definition definition, const FunctionOptions& options);
  static Function make(Definition definition, const FunctionOptions& options);
  static FunctionState& of(const Function& function) { return *function.state_; }

  std::vector<Tensor> call(std::span<const Tensor> arguments, const CallOptions& options);
  void compile(std::span<const Tensor> arguments);

  const Definition& definition() const { return definition_; }
  const FunctionOptions& options() const { return options_; }
  const Totals& totals() const { return totals_; }
  /// What the interpreter runs.
  const ir::Program& stabilised() const { return stabilised_; }
  bool prints() const { return print_log_ != nullptr; }
  /// Null in the interpreter.
  Engine* engine() { return engine_.get(); }

  /// The latest call, or one with large sizes.
  struct Subject {
    /// That made the variant.
    Engine* engine = nullptr;
    std::shared_ptr<const Variant> variant;
    bool is_example = false;
    /// Why it is on that device, if there was a choice.
    std::optional<Placer::Reason> reason;

    const Account& account() const { return engine->account_of(*variant); }
  };
  bool latest_was_streamed() const { return streamed_; }
  /// Not in the interpreter.
  Subject subject();

 private:
  /// What `work(request)` returns, for the device of a call with these arguments and the variables' present values.
  template <class Work>
  auto placed(std::span<const Tensor> arguments, const CallOptions& options, const Work& work);
  /// The device of every call, where there is no choice.
  Device fixed_device() const;
  std::vector<Tensor> with_variables(std::span<const Tensor> arguments) const;
  std::vector<Tensor> run_with_variables(std::span<const Tensor> arguments, const Request& request,
                                         const CallOptions& options);
  std::vector<Tensor> run(std::span<const Tensor> arguments, Request request, const CallOptions& options);
  std::vector<Tensor> run_into(std::span<const Tensor> arguments, Request request, const std::vector<Tensor>& outputs);
  std::vector<Tensor> compute(std::span<const Tensor> arguments, Request request);
  std::vector<Tensor> stream(std::span<const Tensor> arguments, const Request& request, std::string_view shortage);
  std::vector<Tensor> interpret(std::span<const Tensor> arguments);

  Definition definition_;
  /// With the default device resolved, and no expressions.
  FunctionOptions options_;
  Signature signature_;
  ir::Program stabilised_;
  /// Only if it prints.
  std::unique_ptr<PrintLog> print_log_;
  Totals totals_;
  LateErrors late_errors_;
  std::unique_ptr<Engine> engine_;
  std::optional<Streamer> streamer_;
  std::atomic<bool> streamed_ = false;
  /// Only where there may be a choice.
  std::unique_ptr<Placer> placer_;
};

}  // namespace abreast::frontend
