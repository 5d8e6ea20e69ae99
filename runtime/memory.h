// Memory on a device, and the pool that saves going back to the system for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "abreast/error.h"

namespace abreast::runtime {

inline constexpr std::size_t buffer_alignment = 64;

class Memory;

/// Owns a block of a Memory, or just points at someone else's.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(void* data, std::size_t bytes = 0, Memory* home = nullptr)
      : data_(data), bytes_(bytes), home_(home) {}
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer();

  explicit operator bool() const { return data_ != nullptr; }
  void* data() const { return data_; }
  template <class T>
  T* as() const {
    return static_cast<T*>(data_);
  }
  std::size_t bytes() const { return bytes_; }
  bool owns() const { return home_ != nullptr; }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    std::swap(home_, other.home_);
  }

  void* data_ = nullptr;
  std::size_t bytes_ = 0;
  Memory* home_ = nullptr;
};

class Memory {
 public:
  virtual ~Memory() = default;
  /// Empty if there is no room. Even a buffer of no bytes has an address.
  virtual Buffer allocate(std::size_t bytes) = 0;
  virtual void release(void* data, std::size_t bytes) noexcept = 0;
  /// About how much more could be allocated.
  virtual std::size_t available() = 0;
};

inline Buffer::~Buffer() {
  if (home_ != nullptr) home_->release(data_, bytes_);
}

/// Keeps released blocks for reuse. Those unused for longest go back to the system when the idle ones exceed a limit,
/// or twice the most that was ever in use; all of them do when the system has no room.
class Pool : public Memory {
 public:
  struct Usage {
    std::size_t in_use = 0, idle = 0;
  };

  explicit Pool(std::size_t idle_limit) : idle_limit_(idle_limit) {}
  Buffer allocate(std::size_t bytes) override;
  void release(void* data, std::size_t bytes) noexcept override;
  void trim();
  Usage usage();
  /// Held across fork(), so that the child finds the pool in one piece.
  std::mutex& mutex() { return mutex_; }

 private:
  struct Idle {
    void* data;
    std::uint64_t since;
  };

  /// Null if there is no room.
  virtual void* take_from_system(std::size_t bytes) = 0;
  virtual void return_to_system(void* data, std::size_t bytes) noexcept = 0;
  void* reuse(std::size_t size);
  void shrink_to(std::size_t idle_bytes);

  std::mutex mutex_;
  /// By size, then by falling address. Handing out the lowest makes repeated calls see the same addresses.
  std::map<std::size_t, std::vector<Idle>> idle_;
  Usage usage_;
  std::size_t idle_limit_, peak_ = 0;
  std::uint64_t clock_ = 0;
};

/// Only large blocks are pooled: malloc is faster for the others.
Pool& host_memory();

}  // namespace abreast::runtime
