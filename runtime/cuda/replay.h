// Loops on the GPU without a launch from the host for each step.
//
// The host runs ahead through a loop, writing down each piece of work with its scalars and addresses. Every so often
// it issues that script. The first time that it sees a script, it launches the pieces one by one; the second time, it
// captures them as a CUDA graph; from then on, it launches that. Equal scripts are equal work, so a graph is never
// stale, and a loop that runs once pays nothing for capture. Pools hand out addresses in a way that repeats.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "runtime/cuda/context.h"
#include "runtime/cuda/libraries.h"
#include "runtime/processor.h"

namespace abreast::runtime::cuda {

/// The kernel takes the buffers, the scalars, and `status`.
void launch_kernel(const Launch& launch, Status* status, Stream stream);

class Script {
 public:
  void add_launch(const Launch& launch, Status* status);
  void add_zero(void* data, std::size_t bytes);
  void add_product(const Product& product);

  std::size_t size() const { return commands_.size(); }
  std::uint64_t hash() const;
  void clear();
  void issue(Libraries& libraries, Stream stream) const;
  bool operator==(const Script&) const = default;

 private:
  struct Command {
    enum class Kind : std::uint8_t { Launch, Zero, Product };
    Kind kind;
    /// The kernel, or the memory to clear.
    void* target = nullptr;
    Status* status = nullptr;
    std::int64_t blocks = 0, bytes = 0;
    int threads = 0;
    /// How many of the next in each list are its own.
    std::size_t buffers = 0, scalars = 0;
    bool is_cooperative = false;
    bool operator==(const Command&) const = default;
  };

  std::vector<Command> commands_;
  std::vector<void*> buffers_;
  std::vector<std::int64_t> scalars_;
  std::vector<Product> products_;
};

/// The scripts that one plan has issued. Guarded by the libraries' mutex.
class Replayer {
 public:
  explicit Replayer(Context& context) : context_(&context) {}

  /// Issues the script to the main stream, and says whether that was as a graph.
  bool issue(const Script& script, Libraries& libraries, Stream capture_stream);

 private:
  struct Entry {
    Script script;
    std::shared_ptr<OpaqueGraphExec> graph;
    bool tried = false;
    std::uint64_t last_used = 0;
  };

  std::shared_ptr<OpaqueGraphExec> capture(const Script& script, Libraries& libraries, Stream stream);
  bool make_room();

  Context* context_;
  std::unordered_map<std::uint64_t, Entry> entries_;
  std::uint64_t clock_ = 0;
};

}  // namespace abreast::runtime::cuda
