// How the runtime turns a kernel's source into something to run, and how it calls it.
//
// Every kernel is a function named `abreast_kernel`. On the GPU its parameters are a pointer for each buffer, a 64-bit
// integer for each scalar, and the status pointer; it uses dynamic shared memory. On the CPU it is a HostEntry.
//
// The status is 1 + Failure::max_details 64-bit integers, zero at first. The first thread to fail claims status[0]
// by compare-and-swap with its failure's number plus one, and writes the details after it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace abreast::runtime {

inline constexpr const char* kernel_symbol = "abreast_kernel";

struct KernelSource {
  /// CUDA C or LLVM IR.
  std::string text;
  int threads = 1;
  /// Its blocks wait for one another, so the GPU must run all of them at once, or none.
  bool is_cooperative = false;
};

/// Runs the blocks [first, end) of `blocks`, in order. `shared` is this caller's own, and is aligned to 64 bytes.
/// It returns early, with its work half done, once `stop` is set.
using HostEntry = void (*)(void* const* buffers, const std::int64_t* scalars, std::int64_t* status, std::byte* shared,
                           std::int64_t first, std::int64_t end, std::int64_t blocks, const std::atomic<bool>* stop);

/// Machine code in this process, unloaded with its last owner.
struct HostCode {
  HostEntry entry = nullptr;
  std::shared_ptr<void> owner;
};

/// Safe to use from several threads at once.
class Toolchain {
 public:
  virtual ~Toolchain() = default;
  /// The compiler's version, options and target: with the source, it determines the binary.
  virtual std::string identity() const = 0;
  /// A cubin, or an object file.
  virtual std::string compile(const std::string& source) const = 0;
  /// PTX, or the host's assembly.
  virtual std::string assembly(const std::string& source) const = 0;
  /// Links an object file into this process. CPU toolchains only.
  virtual HostCode link(const std::string& binary) const;
};

}  // namespace abreast::runtime
