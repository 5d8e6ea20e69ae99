// Large blocks are mapped on huge-page boundaries and pooled, so that a steady call takes no page faults.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime/fork.h"
#include "runtime/memory.h"

namespace abreast::runtime {
namespace {

constexpr std::size_t least_pooled = std::size_t{32} << 10;
constexpr std::size_t huge_page = std::size_t{2} << 20;

std::size_t in_bytes(long pages) { return static_cast<std::size_t>(pages * sysconf(_SC_PAGESIZE)); }

std::size_t gap_to(std::size_t alignment, void* address) {
  return -reinterpret_cast<std::uintptr_t>(address) % alignment;
}

class HostMemory final : public Pool {
 public:
  HostMemory() : Pool(in_bytes(sysconf(_SC_PHYS_PAGES)) / 4) { hold_across_forks(mutex()); }

  Buffer allocate(std::size_t bytes) override {
    if (bytes >= least_pooled) return Pool::allocate(bytes);
    // Several times faster than aligned_alloc. The byte before the block says where malloc's own began.
    auto* start = static_cast<unsigned char*>(std::malloc(bytes + buffer_alignment));
    if (start == nullptr) return {};
    const std::size_t skipped = 1 + gap_to(buffer_alignment, start + 1);
    start[skipped - 1] = static_cast<unsigned char>(skipped);
    return Buffer(start + skipped, bytes, this);
  }

  void release(void* data, std::size_t bytes) noexcept override {
    if (bytes >= least_pooled) {
      Pool::release(data, bytes);
    } else {
      auto* block = static_cast<unsigned char*>(data);
      std::free(block - block[-1]);
    }
  }

  std::size_t available() override { return in_bytes(sysconf(_SC_AVPHYS_PAGES)) + usage().idle; }

 private:
  void* take_from_system(std::size_t bytes) override {
    const std::size_t slack = bytes >= huge_page ? huge_page : 0;
    void* mapped = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    if (slack == 0) return mapped;
    const std::size_t gap = gap_to(huge_page, mapped);
    std::byte* block = static_cast<std::byte*>(mapped) + gap;
    if (gap > 0) munmap(mapped, gap);
    munmap(block + bytes, slack - gap);
    madvise(block, bytes, MADV_HUGEPAGE);
    return block;
  }

  void return_to_system(void* data, std::size_t bytes) noexcept override { munmap(data, bytes); }
};

HostMemory make_host_memory() { return {}; }

}  // namespace

// Never destroyed, since a user's static tensors may outlive ours.
Pool& host_memory() { return made_once<make_host_memory>(); }

}  // namespace abreast::runtime
