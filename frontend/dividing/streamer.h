// Runs a program whose host data does not fit on the device, a chunk at a time.
#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "frontend/dividing/stage.h"
#include "frontend/function/engine.h"
#include "runtime/recent.h"

namespace abreast::frontend {

/// An input and its argument that have the lengths of these, and a last axis of length 0 in place of their values.
std::pair<ir::Value, Tensor> lengths_alone(const ir::Value& input, const Tensor& argument);

class Streamer {
 public:
  /// A program with its arguments.
  struct Bound {
    Engine* engine = nullptr;
    std::vector<Tensor> arguments;
  };

  explicit Streamer(const Engine& whole) : whole_(whole) {}

  /// With at most `budget` bytes on the device at once. The results are on the host. Nothing if the program needs a
  /// large argument all at once.
  std::optional<std::vector<Tensor>> run(std::span<const Tensor> arguments, Device device, std::size_t budget);

  /// What ran the latest chunk, if any.
  Engine* latest() const { return latest_; }
  void set_latest(Engine* chunks) { latest_ = chunks; }

  /// As `plan_stage`, which takes as long as sending some chunks, so recent answers are kept.
  std::optional<Stage> stage(const ir::Program& program, std::span<const Tensor> arguments,
                             const ir::Values& large_inputs);
  /// An argument whose values the program never reads is swapped for an empty one that has its lengths.
  Bound bind(ir::Program program, std::vector<Tensor> arguments);

 private:
  /// The outputs, the large inputs, and the arguments' lengths and integers.
  using StageKey = std::tuple<ir::Values, ir::Values, std::vector<std::int64_t>>;

  const Engine& whole_;
  std::atomic<Engine*> latest_ = nullptr;
  std::mutex mutex_;
  runtime::Recent<StageKey, std::optional<Stage>, 4> stages_;
  /// By the text of their programs, which are derived anew for other sizes.
  std::map<std::string, std::unique_ptr<Engine>> engines_;
};

}  // namespace abreast::frontend
