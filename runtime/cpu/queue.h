#pragma once

#include <span>

#include "runtime/processor.h"

namespace abreast::runtime::cpu {

/// Does each piece of work as it comes.
class HostQueue final : public Queue {
 public:
  HostQueue(std::span<const ir::Failure> failures, int threads) : failures_(failures), threads_(threads) {}

  Buffer allocate(std::size_t bytes) override { return host_memory().allocate(bytes); }
  void release(Buffer /*buffer*/) override {}
  void zero(void* data, std::size_t bytes) override;
  void launch(const Launch& launch) override;
  void multiply(const Product& product) override;
  void factorise(const Factoring& factoring) override;
  void transform(const Transform& transform) override;
  std::int64_t read(const void* scalar) override { return *static_cast<const std::int64_t*>(scalar); }
  double time(const std::function<void()>& work) override;

 private:
  std::span<const ir::Failure> failures_;
  int threads_;
  Status status_;
};

}  // namespace abreast::runtime::cpu
