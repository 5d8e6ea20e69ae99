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
#include <vector>

#include "frontend/function/engine.h"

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

  /// An argument whose values the program never reads is swapped for an empty one that has its lengths.
  Bound bind(ir::Program program, std::vector<Tensor> arguments);

 private:
  const Engine& whole_;
  std::atomic<Engine*> latest_ = nullptr;
  std::mutex mutex_;
  /// By the text of their programs, which are derived anew at each call.
  std::map<std::string, std::unique_ptr<Engine>> engines_;
};

}  // namespace abreast::frontend
